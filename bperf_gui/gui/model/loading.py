"""What a worker does to open a study. Nothing here touches a widget."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bperf_gui.behaviour.requests.programs import find_programs
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.window_focus import Whereabouts
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.state.trace import Trace
from bperf_gui.state.usage import time_on_cpu
from bperf_gui.study.layout import find_levels, trace_names
from bperf_gui.study.study import Options, Study
from bperf_gui.study.suspects import find_suspects
from bperf_gui.study.symbols import function_namer
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

Preparers = Sequence[Callable[[OpenLevel], object]]
"""What the views have the worker do for each level, before they show it."""

_MOST_PROCESSES = 40
_ANALYSED, _OPENED = 0.8, 0.92


@dataclass(eq=False)
class Reading:
    """A study as read with one set of options. The worker fills it in, and only ever adds to it."""

    options: Options
    study: Study | None = None
    analysis: Analysis | None = None
    levels: dict[int, OpenLevel] = field(default_factory=dict)
    """By the run's index."""
    function_names: dict[int, Callable[[int, int], str]] = field(default_factory=dict)
    programs: dict[str, Named] = field(default_factory=dict)
    """What the user may choose to study, by its label. The services come first, and then the busiest."""
    suspects: Ranking | None = None
    start_run: int | None = None
    """The level to show until the user chooses one."""
    wanted_run: int | None = None
    """The level that the user is waiting for."""
    place: Whereabouts = field(default_factory=Whereabouts)

    @property
    def runs(self) -> list[Run]:
        opened = sorted((level.run for level in list(self.levels.values())), key=lambda run: run.index)
        return self.analysis.runs if self.analysis else opened

    def rank_suspects(self, progress: Progress) -> Ranking:
        assert self.study and self.analysis
        self.suspects = self.suspects or find_suspects(self.study, self.analysis, progress)
        return self.suspects

    def close(self) -> None:
        for level in self.levels.values():
            level.trace.close()
        if self.study:
            self.study.close()


def read(
    paths: Sequence[Path], reading: Reading, job: Job, preparers: Preparers, grew: Callable[[], None]
) -> None:
    """Does whatever is still missing, starting with what the user sees first."""
    if not reading.analysis:
        _analyse(paths, reading, job, preparers, grew)
    study, analysis = reading.study, reading.analysis
    assert study and analysis
    while waiting := {run.index: run for run in analysis.runs if run.index not in reading.levels}:
        first = next(index for index in (reading.wanted_run, reading.start_run, *waiting) if index in waiting)
        assert first is not None
        done = _ANALYSED + (_OPENED - _ANALYSED) * len(reading.levels) / len(analysis.runs)
        job.progress.report(f"Preparing load {waiting[first].load}", done)
        _open_level(reading, waiting[first], preparers, job.progress)
        job.post(grew)


def _analyse(
    paths: Sequence[Path], reading: Reading, job: Job, preparers: Preparers, grew: Callable[[], None]
) -> None:
    reading.study = study = Study(paths, reading.options, job.progress.part(0, 0.05))
    job.post(grew)
    first = threading.Lock()

    def open_the_first(run: Run) -> None:
        if first.acquire(blocking=False):
            _open_level(reading, run, preparers, job.progress)
            job.post(grew)

    analysis = study.analyse(job.progress.part(0.05, _ANALYSED), open_the_first)
    if reading.start_run not in {run.index for run in analysis.runs}:
        examples = [finding.example.run for finding in analysis.detected if finding.example]
        reading.start_run = examples[0] if examples else analysis.levels[-1].main.index
    job.progress.check()
    reading.analysis = analysis
    job.post(grew)


def _open_level(reading: Reading, run: Run, preparers: Preparers, progress: Progress) -> None:
    assert reading.study
    level = OpenLevel(run, reading.study.behaviour(run, progress.relayed(lambda *_: None)))
    for prepare in preparers:
        progress.check()
        prepare(level)
    reading.function_names[run.index] = function_namer(reading.study.options.symbols, level.trace)
    reading.programs = dict(list((reading.programs | _choices(level.trace)).items())[:_MOST_PROCESSES])
    reading.levels[run.index] = level


def _choices(trace: Trace) -> dict[str, Named]:
    programs, of_process = find_programs(trace)
    time = time_on_cpu(trace, trace.start_ns, trace.end_ns)
    busy = np.bincount(of_process[trace.threads["process"]], time, len(programs))
    order = np.argsort(-busy, kind="stable")[: max(np.count_nonzero(busy), 1)].tolist()
    return {
        program.label: Named(program.name, program.container, program.port or None)
        for program in sorted((programs[place] for place in order), key=lambda program: not program.port)
        if program.name
    }


def group_paths(paths: Sequence[Path], options: Options, progress: Progress) -> list[list[Path]]:
    """A path that holds several traces is a study by itself. The others together are one more."""
    studies: list[list[Path]] = []
    with Cache(options.cache) as cache:
        for path in paths:
            with contextlib.suppress(BperfError):  # It is reported when the path is opened.
                if len({trace.load for trace in find_levels([path], None, cache, progress).traces}) > 1:
                    studies.append([path])
    levels = [path for path in paths if [path] not in studies]
    return studies + ([levels] if levels else [])


def traces_in_order(paths: Sequence[Path], options: Options, progress: Progress) -> list[str]:
    with Cache(options.cache) as cache:
        return trace_names(paths, cache, progress)
