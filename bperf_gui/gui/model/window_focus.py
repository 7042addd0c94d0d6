"""The window has one set of views, so its one focus moves from study to study."""

from dataclasses import dataclass, field, replace

from bperf_gui.gui.model.focus import Focus, Marked, OpenLevel, Selection, _Step, _under_load, _within


@dataclass
class Whereabouts:
    """Where the user was in a study, and how they got there."""

    now: _Step = field(default_factory=_Step)
    past: list[_Step] = field(default_factory=list)
    future: list[_Step] = field(default_factory=list)
    baseline: Marked | None = None


class WindowFocus(Focus):
    def place(self) -> Whereabouts:
        return Whereabouts(self._now, self._past, self._future, self._baseline)

    def enter(self, levels: dict[int, OpenLevel], place: Whereabouts) -> None:
        self.levels, self._past, self._future = levels, place.past, place.future
        self._baseline = place.baseline
        self._arrive(place.now)

    def start_at(self, run: int) -> None:
        """Shows a level without a step that Back would undo."""
        if (level := self.levels[run]) is not self.level:
            self._arrive(_Step(level, _under_load(level)))

    def show_moment(self, run: int, time_ns: int) -> None:
        """Puts the cursor there, and brings the timeline forward."""
        level = self.levels[run]
        start, end = self.view if level is self.level else _under_load(level)
        if not start <= time_ns <= end:
            half = (end - start) // 2
            start, end = _within(level, time_ns - half, time_ns + half)
        kept = self.selection if level is self.level else Selection()
        self._go(_Step(level, (start, end), replace(kept, cursor=time_ns)))
        self.timeline_wanted.emit(())
