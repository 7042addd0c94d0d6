"""What the user is looking at in one study. Views change it and listen to it, and never call each other."""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.inference.comparison.stretches import Stretch
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.levels.level import Run
from bperf_gui.state.trace import Trace

SHORTEST_VIEW_NS = 100

_MARGIN = 0.08
_AROUND_A_MOMENT_NS = 1_000_000
_LONGEST_HISTORY = 200
_GESTURE_PAUSE_S = 0.7


@dataclass(frozen=True, eq=False)
class OpenLevel:
    """A run that is ready to be explored: its events are indexed, and nothing here reads a whole trace."""

    run: Run
    behaviour: Behaviour

    @property
    def trace(self) -> Trace:
        return self.behaviour.trace


@dataclass(frozen=True)
class Selection:
    """Several parts may be set at once: an interval comes with its thread."""

    request: int | None = None
    """A row of the behaviour's requests."""
    thread: int | None = None
    span: int | None = None
    """A row of the trace's spans."""
    event: int | None = None
    """A row of the trace's events."""
    range: tuple[int, int] | None = None
    cursor: int | None = None
    lock: int | None = None
    """The futex to which the wait and wake counts are narrowed."""


class Marked(NamedTuple):
    """A range of one level."""

    level: OpenLevel
    start_ns: int
    end_ns: int

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.level.behaviour, self.start_ns, self.end_ns)


@dataclass(frozen=True)
class _Step:
    level: OpenLevel | None = None
    view: tuple[int, int] = (0, 1)
    selection: Selection = Selection()


class Focus(QObject):
    """Times are the trace's own nanoseconds, as Python integers."""

    level_changed = Signal()
    view_changed = Signal()
    selection_changed = Signal()
    """Each comes after all three have their new values, and in this order."""
    history_changed = Signal()
    timeline_wanted = Signal(tuple)
    """The timeline should come to the front, with the tracks of these names unfolded."""
    growth_wanted = Signal()
    """The flame graph of what grew in the selected range should come to the front."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.levels: dict[int, OpenLevel] = {}
        """By the run's index."""
        self._baseline: Marked | None = None
        self._now = _Step()
        self._past: list[_Step] = []
        self._future: list[_Step] = []
        self._gesture: tuple[str, float] | None = None
        """The last one: its kind and its time."""

    @property
    def level(self) -> OpenLevel | None:
        return self._now.level

    @property
    def view(self) -> tuple[int, int]:
        return self._now.view

    @property
    def selection(self) -> Selection:
        return self._now.selection

    @property
    def marked(self) -> Marked | None:
        """The selected range."""
        bounds = self.selection.range
        return Marked(self.level, min(bounds), max(bounds)) if self.level and bounds else None

    @property
    def baseline(self) -> Marked | None:
        """The range that a selected one is held against. It may lie in another level of the study."""
        return self._baseline

    def keep_baseline(self) -> None:
        """The selected range becomes the baseline. With none selected, the baseline is forgotten."""
        self._baseline = self.marked
        if self._baseline:
            self.amend(range=None)
        else:
            self.selection_changed.emit()

    def forget_baseline(self) -> None:
        self._baseline = None
        self.selection_changed.emit()

    @property
    def can_go_back(self) -> bool:
        return bool(self._past)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._future)

    def add_level(self, level: OpenLevel) -> None:
        self.levels[level.run.index] = level
        if self.level is None:
            self._arrive(_Step(level, _under_load(level)))

    def clear(self) -> None:
        """Drops every level."""
        self.levels, self._past, self._future, self._baseline = {}, [], [], None
        self._arrive(_Step())

    def show_level(self, run: int) -> None:
        if (level := self.levels[run]) is not self.level:
            self._go(_Step(level, _under_load(level)))

    def set_view(self, start_ns: int, end_ns: int) -> None:
        """Without a step of the history."""
        if self.level:
            self._arrive(replace(self._now, view=_within(self.level, start_ns, end_ns)))

    def move_view(self, start_ns: int, end_ns: int, gesture: str) -> None:
        """Back undoes it. Moves of one kind with no pause between them, as of the wheel, are one step."""
        if not self.level:
            return
        step, now = replace(self._now, view=_within(self.level, start_ns, end_ns)), time.monotonic()
        if step != self._now:
            last = self._gesture
            goes_on = last and last[0] == gesture and now - last[1] < _GESTURE_PAUSE_S
            (self._arrive if goes_on else self._go)(step)
            self._gesture = gesture, now

    def fit(self, start_ns: int, end_ns: int) -> None:
        if self.level:
            self._go(replace(self._now, view=_around(self.level, start_ns, end_ns)))

    def select(self, selection: Selection, remember: bool = True) -> None:
        """Brings its cursor into view. A drag remembers only its first change."""
        if not self.level:
            return
        start, end = self.view
        if selection.cursor is not None and not start <= selection.cursor <= end:
            half = (end - start) // 2
            start, end = _within(self.level, selection.cursor - half, selection.cursor - half + end - start)
        (self._go if remember else self._arrive)(_Step(self.level, (start, end), selection))

    def select_request(
        self, row: int, run: int | None = None, fit: bool = True, lock: int | None = None
    ) -> None:
        level = self.level if run is None else self.levels[run]
        assert level
        request = level.behaviour.requests[row]
        (start, end), thread = level.behaviour.life(row), int(request["thread"])
        same = level is self.level
        view = self.view if same and not fit else _around(level, start, end)
        lock = self.selection.lock if same and lock is None else lock
        self._go(_Step(level, view, Selection(row, thread if thread >= 0 else None, lock=lock)))

    def select_event(self, row: int) -> None:
        assert self.level
        event = self.level.trace.events[row]
        thread = int(event["thread"]) if event["thread"] >= 0 else None
        self.amend(event=row, thread=thread, span=None, cursor=int(event["time"]))

    def select_span(self, row: int, cursor: int | None = None) -> None:
        assert self.level
        thread = int(self.level.trace.spans.rows["thread"][row])
        self.amend(span=row, thread=thread, event=None, cursor=cursor)

    def amend(self, **parts: Any) -> None:
        """Changes these parts of the selection, and keeps the rest."""
        self.select(replace(self.selection, **parts))

    def go_to_waker(self) -> bool:
        """From the selected wait to the thread that ended it, at that moment. False if no thread did."""
        if not self.level or self.selection.span is None:
            return False
        spans = self.level.trace.spans
        wait = spans.rows[self.selection.span]
        if (waker := int(wait["waker"])) < 0:
            return False
        moment = int(wait["end"] - wait["flight"])
        row = spans.offsets[waker] + spans.of(waker)["start"].searchsorted(moment) - 1
        self.amend(
            span=int(row) if row >= spans.offsets[waker] else None, thread=waker, event=None, cursor=moment
        )
        return True

    def show_example(self, example: Example, from_afar: bool = False) -> None:
        level = self.levels[example.run]
        if example.request is None:
            stretch = example.start_ns, example.end_ns
            self._go(_Step(level, _around(level, *stretch), Selection(range=stretch, lock=example.lock)))
        else:
            self.select_request(level.behaviour.row_of(example.request), example.run, lock=example.lock)
        if from_afar:
            self.set_view(*_under_load(level))
        self.timeline_wanted.emit(example.tracks)

    def show_selection(self, run: int, selection: Selection) -> None:
        """Brings the timeline forward, fitted to the selection's range, moment or request."""
        level = self.levels[run]
        if selection.range:
            view = _around(level, *selection.range)
        elif selection.cursor is not None:
            view = _around(
                level, selection.cursor - _AROUND_A_MOMENT_NS, selection.cursor + _AROUND_A_MOMENT_NS
            )
        elif selection.request is not None:
            view = _around(level, *level.behaviour.life(selection.request))
        else:
            view = _under_load(level)
        self._go(_Step(level, view, selection))
        self.timeline_wanted.emit(("threads",) if selection.request is None else ("path", "threads"))

    def back(self) -> None:
        if self._past:
            self._future.append(self._now)
            self._arrive(self._past.pop())

    def forward(self) -> None:
        if self._future:
            self._past.append(self._now)
            self._arrive(self._future.pop())

    def _go(self, step: _Step) -> None:
        if step != self._now:
            self._past, self._future = [*self._past[-_LONGEST_HISTORY:], self._now], []
            self._arrive(step)

    def _arrive(self, step: _Step) -> None:
        before, self._now, self._gesture = self._now, step, None
        if moved := step.level is not before.level:
            self.level_changed.emit()
        if moved or step.view != before.view:
            self.view_changed.emit()
        if moved or step.selection != before.selection:
            self.selection_changed.emit()
        self.history_changed.emit()


def _within(level: OpenLevel, start_ns: int, end_ns: int) -> tuple[int, int]:
    trace = level.trace
    width = max(min(int(end_ns - start_ns), trace.end_ns - trace.start_ns), SHORTEST_VIEW_NS)
    start = max(min(int(start_ns), trace.end_ns - width), trace.start_ns)
    return start, start + width


def _around(level: OpenLevel, start_ns: int, end_ns: int) -> tuple[int, int]:
    margin = int((end_ns - start_ns) * _MARGIN)
    return _within(level, start_ns - margin, end_ns + margin)


def _under_load(level: OpenLevel) -> tuple[int, int]:
    active = level.behaviour.active
    if not len(active.starts):
        return _within(level, level.trace.start_ns, level.trace.end_ns)
    return _around(level, int(active.starts[0]), int(active.ends[-1]))
