"""The prediction card: change a resource, and see the predicted curve beside the measured one."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QSlider, QSpinBox, QWidget
from shiboken6 import isValid

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.gui.model.jobs import Job, Jobs
from bperf_gui.gui.trends.cards import Card, plot_grid
from bperf_gui.gui.widgets.parts import column, grid_table, label, panel, row
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.plots import Plot
from bperf_gui.inference.prediction.clients import MOST_LOAD
from bperf_gui.inference.prediction.fixes import rank_fixes
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Predictor
from bperf_gui.inference.prediction.validity import NoPrediction
from bperf_gui.report import outlook
from bperf_gui.report.document import Table
from bperf_gui.support.units import printable

_GIST = "Try more lanes, a shorter hold, more CPUs or another load."
_MOST_LANES, _LONGEST_TARGET_MS = 100_000, 3_600_000


class Question(NamedTuple):
    change: Change
    load: int
    target_ms: float
    """0 for none."""


class Answer(NamedTuple):
    text: str
    plots: list[Plot]


def _answer(predictor: Predictor, question: Question, _job: Job) -> Answer:
    change, load, target_ms = question
    prediction = predictor.predict(load, change)
    sentences = [
        outlook.paragraph(predictor, prediction),
        f"The 95th percentile would be {outlook.time_range(prediction.p95_ms)}.",
    ]
    if target_ms:
        heaviest = predictor.heaviest_load(target_ms, change)
        sentences.append(outlook.target_sentence(predictor, "mean latency", target_ms, change, heaviest))
    return Answer(" ".join(sentences), outlook.curves(predictor, change, max(load, predictor.top_load)))


def _model(analysis: Analysis, _job: Job) -> tuple[Predictor, Table] | str:
    try:
        predictor = Predictor(analysis)
        return predictor, outlook.fixes_table(predictor, rank_fixes(predictor, max(predictor.top_load, 1)))
    except NoPrediction as refusal:
        return f"No prediction can be made. {refusal.reason}"


class Controls(QWidget):
    """They begin with the blamed queue gone or with twice the CPUs, at the heaviest load."""

    def __init__(self, predictor: Predictor, changed: Callable[[], None]) -> None:
        super().__init__()
        self._predictor, self._changed, self._cpus = predictor, changed, predictor.model.cpus
        self._resources = list(predictor.lanes)
        self.resource, self.no_queue = QComboBox(), QCheckBox("No queue")
        self.lanes, self.cpus, self.load, self.target = (
            QDoubleSpinBox(),
            QSpinBox(),
            QSpinBox(),
            QDoubleSpinBox(),
        )
        self.hold, self._hold_text = QSlider(Qt.Orientation.Horizontal), label("")
        self.resource.addItems([printable(predictor.names.of(resource)) for resource in self._resources])
        self.resource.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.resource.setMinimumContentsLength(22)
        self.hold.setRange(5, 200)
        self.hold.setSingleStep(5)
        self.hold.setFixedWidth(140)
        self._hold_text.setMinimumWidth(self.fontMetrics().horizontalAdvance("200%"))
        self.cpus.setRange(1, _MOST_LANES)
        self.cpus.setValue(self._cpus.lanes)
        self.load.setRange(1, MOST_LOAD)
        self.load.setValue(predictor.top_load)
        self.target.setRange(0, _LONGEST_TARGET_MS)
        self.target.setDecimals(1)
        self.target.setSingleStep(10)
        self.target.setSuffix(" ms")
        self.target.setSpecialValueText("none")
        subject = predictor.blamed or self._resources[0]
        self.resource.setCurrentIndex(self._resources.index(subject))
        self._reset()
        if subject == self._cpus.resource:
            self.cpus.setValue(2 * self._cpus.lanes)
        else:
            self.no_queue.setChecked(predictor.blamed is not None)
        self._show_state()

        def named(name: str, control: QWidget) -> list[QWidget]:
            control.setAccessibleName(name)
            return [label(name, "muted"), control]

        load = predictor.kind_of_load.replace("-", " ").capitalize()
        first = row(
            *named("Change", self.resource),
            self.no_queue,
            *named("Lanes", self.lanes),
            *named("Hold", self.hold),
            self._hold_text,
            None,
        )
        second = row(
            *named(load, self.load),
            *named("CPUs", self.cpus),
            *named("Mean latency to keep", self.target),
            None,
        )
        self.setLayout(column(first, second))
        self.resource.currentIndexChanged.connect(self._choose)
        self.no_queue.toggled.connect(self._edit)
        for control in self.lanes, self.hold, self.cpus, self.load, self.target:
            control.valueChanged.connect(self._edit)

    @property
    def _chosen(self) -> Resource:
        return self._resources[self.resource.currentIndex()]

    def _reset(self) -> None:
        lanes, is_quota = self._predictor.lanes[self._chosen], self._chosen.kind == ResourceKind.QUOTA
        with QSignalBlocker(self.lanes), QSignalBlocker(self.hold), QSignalBlocker(self.no_queue):
            self.lanes.setDecimals(2 if is_quota else 0)
            self.lanes.setSingleStep(0.25 if is_quota else 1)
            self.lanes.setRange(0.01 if is_quota else 1, _MOST_LANES)
            self.lanes.setValue(lanes if math.isfinite(lanes) else self._predictor.top_load)
            self.hold.setValue(100)
            self.no_queue.setChecked(math.isinf(lanes))
        self._usual_lanes = self.lanes.value() if math.isfinite(lanes) else lanes

    def _show_state(self) -> None:
        is_cpus = self._chosen == self._cpus.resource
        self.no_queue.setEnabled(not is_cpus)
        self.lanes.setEnabled(not self.no_queue.isChecked() and not is_cpus)
        self._hold_text.setText(f"{self.hold.value()}%")

    def _choose(self) -> None:
        self._reset()
        self._edit()

    def _edit(self) -> None:
        self._show_state()
        self._changed()

    def question(self) -> Question:
        lanes: dict[Resource, float] = {}
        if self.cpus.value() != self._cpus.lanes:
            lanes[self._cpus.resource] = self.cpus.value()
        if (wanted := math.inf if self.no_queue.isChecked() else self.lanes.value()) != self._usual_lanes:
            lanes[self._chosen] = wanted
        holds = {self._chosen: self.hold.value() / 100} if self.hold.value() != 100 else {}
        return Question(Change(lanes, holds), self.load.value(), self.target.value())


class PredictionCard(Card):
    """Nothing is simulated until it is opened."""

    def __init__(self, analysis: Analysis, jobs: Jobs, theme: Theme) -> None:
        super().__init__("What would a fix gain?", _GIST, theme)
        self._analysis, self._jobs, self._working = analysis, jobs, False
        self.controls: Controls | None = None
        self.text = label("Fitting a model to the levels…", wrap=True)
        self._predictor: Predictor | None = None
        self._asked: Question | None = None

    def _build(self) -> Iterator[None]:
        self._slot = column()
        self._add(self._slot)
        self._add(self.text)
        self._start(partial(_model, self._analysis), self._show_model)
        yield

    def _start(self, work: Callable[[Job], object], show: Callable[..., None]) -> None:
        def ended(job: Job) -> None:
            if isValid(self) and not job.progress.cancelled:
                self._working = False
                if job.failure:
                    self.text.setText(printable(job.failure))
                else:
                    show(job.result)
                self._ask()

        self._working = True
        self._jobs.start("Predicting", work, ended)

    def _show_model(self, found: tuple[Predictor, Table] | str) -> None:
        if isinstance(found, str):
            self.text.setText(printable(found.replace("`", "")))
            return
        self._predictor, fixes = found
        self.controls = Controls(self._predictor, self._ask)
        self._slot.addWidget(panel(column(self.controls, margin=9), "advice"))
        self.text.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.plots = list(plot_grid([Plot("", "", "", [])] * 2, self._theme, self._add))
        rows = [[printable(cell) for cell in cells] for cells in fixes.rows]
        title = label(f"Fixes at load {self._predictor.top_load}, each on its own", "section")
        self._add(column(title, grid_table(fixes.columns, rows), spacing=4))

    def _ask(self) -> None:
        """One question at a time; what is changed meanwhile is asked next."""
        if (
            self._predictor
            and self.controls
            and not self._working
            and self.controls.question() != self._asked
        ):
            self._asked = self.controls.question()
            self._start(partial(_answer, self._predictor, self._asked), self._show_answer)

    def _show_answer(self, answer: Answer) -> None:
        self.text.setText(printable(answer.text))
        for view, plot in zip(self.plots, answer.plots, strict=True):
            view.set_plot(plot, self.lossy_loads)
