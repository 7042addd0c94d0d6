"""The timelines of two studies at one load, one above the other."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSplitter, QWidget

from bperf_gui.gui.model.describe import lost_words
from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.model.library import OpenStudy
from bperf_gui.gui.timeline.view import TRACKS, TimelineView
from bperf_gui.gui.widgets.parts import OneLine, column, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.comparison.kind_changes import typical_pair
from bperf_gui.inference.comparison.studies import Comparison, LevelChange
from bperf_gui.inference.levels.level import Run
from bperf_gui.support.units import duration, printable

_USUAL_TRACKS = ("path", "requests")
_MOST_TRACKS = 2


class Side(QWidget):
    """It has a focus of its own, so that exploring it leaves the other tabs where they are."""

    def __init__(self, theme: Theme, *controls: QWidget) -> None:
        super().__init__()
        self.focus = Focus(self)
        self.title, self._selected = OneLine(role="strong"), OneLine(role="muted")
        self.timeline = TimelineView(self.focus, theme)
        line = row(self.title, self._selected, None, *controls)
        line.setContentsMargins(10, 2, 8, 2)
        layout = column(line, spacing=0)
        layout.addWidget(self.timeline, 1)
        self.setLayout(layout)
        self.focus.selection_changed.connect(self._describe)

    def show_run(
        self, when: str, study: OpenStudy, run: Run, request: int | None, tracks: tuple[str, ...]
    ) -> None:
        """At the request with this id."""
        level = study.reading.levels.get(run.index)
        note = " (not read yet)" if not level else f" ({lost_words(run)})" if run.has_gaps else ""
        self.title.setText(printable(f"{when}: {study.name}, load {run.load}{note}"))
        if level is self.focus.level:
            return
        self.focus.clear()
        if level:
            self.focus.add_level(level)
            self.timeline.set_function_names(study.reading.function_names[run.index])
            if request is not None:
                self.focus.select_request(level.behaviour.row_of(request))
            self.timeline.restore_layout({"folded": [name for name in TRACKS if name not in tracks]})
            self.timeline.show_tracks(tracks)

    def _describe(self) -> None:
        level, row = self.focus.level, self.focus.selection.request
        if not level or row is None:
            self._selected.setText("")
        else:
            request, latency = level.behaviour.requests["id"][row], level.behaviour.latencies[row]
            self._selected.setText(f"request {request}: {duration(latency)}")


class TwoTimelines(QSplitter):
    """It makes its timelines when it is first shown."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self.setChildrenCollapsible(False)
        self._theme = theme
        self.sides: list[Side] = []
        self.same_scale = QCheckBox("Same time scale")
        self.same_scale.setChecked(True)
        self.same_scale.toggled.connect(self._match_the_wider)
        self._following = False

    def clear(self) -> None:
        for side in self.sides:
            side.focus.clear()

    def show_level(self, comparison: Comparison, level: LevelChange, pair: list[OpenStudy]) -> None:
        if not self.sides:
            self.sides = [Side(self._theme, self.same_scale), Side(self._theme)]
            for side, other in self.sides, self.sides[::-1]:
                self.addWidget(side)
                side.focus.view_changed.connect(partial(self._match, side, other))
        detected = [*comparison.before.detected, *comparison.after.detected]
        tracks = next((finding.example.tracks for finding in detected if finding.example), _USUAL_TRACKS)
        tracks = tuple(name for name in tracks if name != "threads")[:_MOST_TRACKS]
        shown = [side.focus.level for side in self.sides]
        runs: list[tuple[Run, int | None]] = [(level.before.main, None), (level.after.main, None)]
        if typical := typical_pair(comparison, level.load):
            examples = (comparison.before, typical.before), (comparison.after, typical.after)
            runs = [(analysis.run(example.run), example.request) for analysis, example in examples]
        self._following = True
        for side, when, study, run in zip(self.sides, ("Before", "After"), pair, runs, strict=True):
            side.show_run(when, study, *run, tracks)
        self._following = False
        if shown != [side.focus.level for side in self.sides]:
            if not self._requests_fit():
                self.same_scale.setChecked(False)
            self._match_the_wider()

    def _requests_fit(self) -> bool:
        """A view is never wider than its trace, so one scale could cut the slower request."""
        shown = [(level, side.focus.selection.request) for side in self.sides if (level := side.focus.level)]
        longest = max((level.behaviour.latencies[row] for level, row in shown if row is not None), default=0)
        return all(longest <= level.trace.end_ns - level.trace.start_ns for level, _ in shown)

    def _match_the_wider(self) -> None:
        self._match(*sorted(self.sides, key=lambda side: side.focus.view[0] - side.focus.view[1]))

    def _match(self, leader: Side, follower: Side) -> None:
        if self._following or not self.same_scale.isChecked() or not leader.focus.level:
            return
        self._following = True
        for source, target in (leader, follower), (follower, leader):  # The shorter trace limits both.
            if source.focus.level:
                width, (start, end) = source.focus.view[1] - source.focus.view[0], target.focus.view
                start += (end - start - width) // 2
                target.focus.set_view(start, start + width)
        self._following = False
