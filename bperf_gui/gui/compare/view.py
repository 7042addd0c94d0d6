"""The Compare tab."""

import dataclasses
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QStackedWidget, QTabBar, QWidget

from bperf_gui.gui.compare.summary import SummaryPage
from bperf_gui.gui.compare.timelines import TwoTimelines
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import Library, OpenStudy
from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.widgets.parts import button, centred, column, label, panel, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.comparison.studies import Comparison, compare_analyses
from bperf_gui.inference.prediction.gain import predicted_gain
from bperf_gui.report.regressions import level_label
from bperf_gui.study.comparing import with_unread
from bperf_gui.study.study import Study
from bperf_gui.support.units import printable

_NEEDS_TWO = "Open the study from before a change and the one from after it, to see what the change did."
_CHOOSE = "No other open study looks like a version of this one. Choose both above, or open another."
_VERSIONS = {"before", "after", "old", "new", "baseline", "fixed"}


class CompareView(QWidget):
    study_wanted = Signal()

    def __init__(self, library: Library, theme: Theme) -> None:
        super().__init__()
        self._library = library
        self.comparison: Comparison | None = None
        self._pair: list[OpenStudy] = []
        self._current: OpenStudy | None = None
        """When another study becomes current, the pair follows it."""
        self._compared: list[Reading] = []
        self._listed: list[tuple[OpenStudy, str]] = []
        self.before, self.after, self.load = (_chooser(name) for name in ("Before", "After", "Load"))
        self.views = QTabBar(expanding=False)
        self.views.setAccessibleName("View of the comparison")
        self.summary, self.timelines = SummaryPage(theme), TwoTimelines(theme)
        self.message = label(_NEEDS_TWO, "muted", wrap=True)
        self.open_button = button("Open another study…", self.study_wanted.emit, "primary")
        self._pages = QStackedWidget()
        for name, page in ("Summary", self.summary), ("Timelines", self.timelines):
            self.views.addTab(name)
            self._pages.addWidget(page)
        self._empty = panel(centred(column(self.message, row(self.open_button, None), spacing=12), 420))
        self._pages.addWidget(self._empty)
        self.swap_button = button("Swap", self._swap)
        line = row(
            *(label("Before", "muted"), self.before, label("After", "muted"), self.after, self.swap_button),
            *(None, self.load, self.views),
        )
        line.setContentsMargins(16, 4, 8, 4)
        self._bar = panel(line)
        self.setLayout(column(self._bar, self._pages, spacing=0))
        # Even while hidden, two timelines would make the window taller than a small screen.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.before.activated.connect(self._chosen)
        self.after.activated.connect(self._chosen)
        self.load.currentIndexChanged.connect(self._show)
        self.views.currentChanged.connect(self._show)
        self.summary.load_clicked.connect(self._show_timelines)
        library.changed.connect(self._refresh)

    def shown(self) -> QWidget:
        return self._pages.currentWidget() or self

    @property
    def compared_studies(self) -> list[Study]:
        """Before and after."""
        return [reading.study for reading in self._compared if reading.study]

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def _swap(self) -> None:
        self._pair.reverse()
        self._refresh()

    def _chosen(self) -> None:
        if min(self.before.currentIndex(), self.after.currentIndex()) < 0:
            return
        before, after = (self._listed[box.currentIndex()][0] for box in (self.before, self.after))
        self._pair = self._pair[::-1] if before is after else [before, after]
        self._refresh()

    def _refresh(self) -> None:
        studies = self._library.studies
        if not all(study in studies for study in self._pair):
            self._pair = []
        if self._current not in studies:
            self._current = None
        if self.isVisible():
            before, self._current = self._current, self._library.current
            if not self._pair or self._current not in (before, *self._pair):
                # A study that is opened from here is meant to be compared, whatever its name.
                is_new = self._current not in [study for study, _ in self._listed]
                asked_for = [before, self._current] if before and self._current and is_new else []
                self._pair = _likely_pair(studies, self._current) or asked_for
        self._list_studies()
        readings = [study.reading for study in self._pair if study.analysis]
        if readings != self._compared:
            self._compare(readings if len(readings) == 2 and self.isVisible() else [])
        for study in self._pair if self.isVisible() else []:
            self._library.read_now(study)
        self._show()

    def _list_studies(self) -> None:
        studies = self._library.studies
        listed = [(study, _distinct_name(study, studies)) for study in studies]
        for box in (self.before, self.after) if listed != self._listed else ():
            box.clear()
            box.addItems([name for _, name in listed])
        self._listed = listed
        shown: Sequence[OpenStudy | None] = self._pair or (self._current, None)
        for box, study in zip((self.before, self.after), shown, strict=True):
            box.setCurrentIndex(studies.index(study) if study else -1)

    def _predict(self, comparison: Comparison) -> None:
        def ended(job: Job) -> None:
            if job.result and self.comparison is comparison:
                self.comparison = dataclasses.replace(comparison, predicted=job.result)
                self._show_summary()

        before, after = comparison.before, comparison.after
        self._library.jobs.start("Predicting", lambda _: predicted_gain(before, after), ended)

    def _compare(self, readings: list[Reading]) -> None:
        self._compared = readings
        analyses = [reading.analysis for reading in readings if reading.analysis]
        self.comparison = (
            compare_analyses(analyses[0], analyses[1], with_prediction=False) if analyses else None
        )
        if self.comparison:
            self.comparison = with_unread(self.comparison, *self.compared_studies)
        if self.comparison:
            self._predict(self.comparison)
        self.timelines.clear()
        with QSignalBlocker(self.load):
            self.load.clear()
            for level in self.comparison.levels if self.comparison else []:
                self.load.addItem(f"At load {level_label(level)}", level.load)
            if self.comparison and self.comparison.top:
                self.load.setCurrentIndex(self.load.findData(self.comparison.top.load))

    def _show(self) -> None:
        comparison = self.comparison
        levels = comparison.levels if comparison else []
        self._bar.setVisible(len(self._listed) > 1)
        self.open_button.setVisible(not self._pair)
        self.load.setVisible(bool(levels))
        self.views.setVisible(bool(levels))
        unpaired = _CHOOSE if len(self._listed) > 1 else _NEEDS_TWO
        self.message.setText("Waiting for both studies to be analysed…" if self._pair else unpaired)
        self._show_summary()
        if not comparison:
            self._pages.setCurrentWidget(self._empty)
            return
        self._pages.setCurrentIndex(self.views.currentIndex() if levels else 0)
        if levels and self.timelines.isVisible():
            self.timelines.show_level(comparison, levels[self.load.currentIndex()], self._pair)

    def _show_summary(self) -> None:
        levels = self.comparison.levels if self.comparison else []
        self.summary.show_comparison(self.comparison, levels[self.load.currentIndex()] if levels else None)

    def _show_timelines(self, load: int) -> None:
        if (at := self.load.findData(load)) >= 0:
            self.load.setCurrentIndex(at)
            self.views.setCurrentIndex(1)


def _chooser(name: str) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    box.setMaximumWidth(240)
    return box


def _distinct_name(study: OpenStudy, studies: list[OpenStudy]) -> str:
    shared = sum(other.name == study.name for other in studies) > 1
    return printable(f"{study.name} (in {study.paths[0].parent.name})" if shared else study.name)


def _likely_pair(studies: list[OpenStudy], current: OpenStudy | None) -> list[OpenStudy]:
    """The current study and the related one that is named most like it, in the order of their opening."""
    others = [
        study for study in reversed(studies) if current and study is not current and _related(study, current)
    ]
    if not current or not others:
        return []
    partner = max(
        others, key=lambda other: SequenceMatcher(None, other.name, current.name).find_longest_match().size
    )
    return sorted([current, partner], key=studies.index)


def _related(one: OpenStudy, other: OpenStudy) -> bool:
    """They are of one program, and named like `shop` and `shop-fixed`, or `before` and `after`."""
    if one.analysis and other.analysis and one.analysis.process != other.analysis.process:
        return False
    stems = [
        [word for word in re.findall(r"[^\W\d_]+", study.name.casefold()) if word not in _VERSIONS]
        for study in (one, other)
    ]
    return stems[0][:1] == stems[1][:1]
