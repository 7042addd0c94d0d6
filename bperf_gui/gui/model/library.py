"""The studies that are open, and which of them the views show."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from bperf_gui.gui.model.interpreter import full_collection_wanted
from bperf_gui.gui.model.jobs import Job, Jobs
from bperf_gui.gui.model.loading import Preparers, Reading, group_paths, read
from bperf_gui.gui.model.samples import caption_of, samples
from bperf_gui.gui.model.window_focus import Whereabouts, WindowFocus
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inputs.file_names import stem_of
from bperf_gui.report.forms import Cover
from bperf_gui.study.study import Options


@dataclass(eq=False)
class OpenStudy:
    paths: list[Path]
    reading: Reading
    successor: Reading | None = None
    """The same with other options. It takes over once it has been analysed."""
    job: Job | None = None
    waiting: bool = True
    """Other studies are being read first."""
    announced: bool = False
    cover: Cover = field(default_factory=Cover)

    @property
    def name(self) -> str:
        study = self.reading.study
        if study:
            return study.name
        return self.reading.options.name or stem_of(self.paths[0].name) or str(self.paths[0])

    @property
    def analysis(self) -> Analysis | None:
        return self.reading.analysis


class Library(QObject):
    changed = Signal()
    """A study came, went, grew or became the current one."""
    opened = Signal(object)
    """A study has its first analysis."""
    failed = Signal(object, object)
    """The study, and the error."""

    def __init__(self, jobs: Jobs, preparers: Preparers, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.studies: list[OpenStudy] = []
        self.current: OpenStudy | None = None
        self.focus = WindowFocus(self)
        self.jobs, self._preparers = jobs, preparers
        self._shown: Reading | None = None
        self._pending_visit: tuple[int, Callable[[], None]] | None = None
        self._users: dict[Job, Reading] = {}

    @property
    def analysis(self) -> Analysis | None:
        return self.current.analysis if self.current else None

    def open(self, paths: Sequence[Path], options: Options) -> None:
        """Several paths that are levels make one study; several that are studies open side by side."""
        paths = list(dict.fromkeys(path.absolute() for path in paths))
        if len(paths) == 1 or options.loads:
            self.open_each([paths], options)
            return

        def grouped(job: Job) -> None:
            if not job.progress.cancelled:
                self.open_each(job.result or [paths], options)

        self.jobs.start("Looking for traces", lambda job: group_paths(paths, options, job.progress), grouped)

    def open_each(self, studies: Sequence[list[Path]], options: Options) -> None:
        """The first is shown. One that is open already is not read again."""
        opened = [self._add(paths, options) for paths in studies]
        self.show(opened[0])

    def open_samples(self, names: Sequence[str], options: Options) -> None:
        """The same for bundled studies, which go by titles that say what they show."""
        paths = samples()
        opened = [
            self._add([paths[name]], dataclasses.replace(options, name=caption_of(name).title))
            for name in names
        ]
        self.show(opened[0])

    def show(self, study: OpenStudy | None) -> None:
        self.current = study
        self._update()

    def visit(self, run: int, action: Callable[[], None] | None = None) -> None:
        """Shows a level of the current study, or runs the action there: now, or as soon as it is open."""
        assert self.current
        self._pending_visit = run, action or partial(self.focus.show_level, run)
        self.current.reading.wanted_run = run
        if run not in self.current.reading.levels:
            self.resume()
        self._update()

    def resume(self) -> None:
        """Finishes what a Cancel cut short."""
        if (study := self.current) and not study.job:
            self._start(study, study.reading)

    def read_now(self, study: OpenStudy) -> None:
        """Starts reading it without waiting for the others."""
        if study.waiting:
            self._start(study, study.reading)

    def reanalyse(self, **changes: Any) -> None:
        """`changes` are fields of `Options`. If that fails, the study stays as it is."""
        study, level = self.current, self.focus.level
        assert study
        if changes.keys() & {"process", "requests", "container", "port"}:
            changes["kind"] = None  # Other requests have other kinds.
        options = dataclasses.replace((study.successor or study.reading).options, **changes)
        self._stop(study)
        same_levels = level and not changes.keys() & {"loads", "split"}
        study.successor = Reading(options, start_run=level.run.index if level and same_levels else None)
        self._start(study, study.successor)
        self._update()

    def work_on(
        self, reading: Reading, title: str, work: Callable[[Job], object], ended: Callable[[Job], None]
    ) -> Job:
        """The reading stays usable until the work ends, even if its study is closed meanwhile."""

        def leave(job: Job) -> None:
            ended(job)
            del self._users[job]
            if not any(reading in (study.reading, study.successor) for study in self.studies):
                self._release(reading)

        job = self.jobs.start(title, work, leave)
        self._users[job] = reading
        return job

    def cancel(self) -> None:
        """Stops all reading. A study that has no analysis yet is closed."""
        for study in self.studies:
            study.waiting = False
            self._stop(study)
        for study in [study for study in self.studies if not study.analysis]:
            self.close(study)
        self._update()

    def close(self, study: OpenStudy) -> None:
        self._stop(study)
        position = self.studies.index(study)
        self.studies.remove(study)
        if study is self.current:
            self.current = self.studies[min(position, len(self.studies) - 1)] if self.studies else None
        self._update()
        self._release(study.reading)

    def close_all(self) -> None:
        self.cancel()
        self.show(None)
        while self.studies:
            self.close(self.studies[-1])

    def _add(self, paths: list[Path], options: Options) -> OpenStudy:
        if not (study := next((study for study in self.studies if study.paths == paths), None)):
            study = OpenStudy(paths, Reading(dataclasses.replace(options, with_events=True)))
            self.studies.append(study)
        return study

    def _start(self, study: OpenStudy, reading: Reading) -> None:
        study.waiting = False
        study.job = self.work_on(
            reading,
            study.name,
            lambda job: read(study.paths, reading, job, self._preparers, self._update),
            partial(self._ended, study),
        )

    def _stop(self, study: OpenStudy) -> None:
        if study.job:
            study.job.progress.cancel()
        study.job = study.successor = None

    def _ended(self, study: OpenStudy, job: Job) -> None:
        if job is study.job:
            study.job = study.successor = None
            if job.failure:
                self.failed.emit(study, job.error)
            if not study.analysis:
                self.close(study)
                return
        self._update()

    def _release(self, reading: Reading) -> None:
        if reading not in self._users.values():
            reading.close()
            full_collection_wanted.set()

    def _update(self) -> None:
        replaced = []
        for study in self.studies:
            if study.successor and study.successor.analysis:
                replaced.append(study.reading)
                study.reading, study.successor = study.successor, None
            if study.analysis and not study.announced:
                study.announced = True
                self.opened.emit(study)
        self._start_next()
        self._move_focus()
        self.changed.emit()
        for reading in replaced:
            self._release(reading)

    def _start_next(self) -> None:
        """Reads one study at a time, as that fills the cores. The current one starts at once."""
        idle = not any(study.job for study in self.studies)
        for study in [self.current, *(self.studies if idle else [])]:
            if study and study.waiting:
                self._start(study, study.reading)
                return

    def _move_focus(self) -> None:
        reading, focus = self.current.reading if self.current else None, self.focus
        if reading is not self._shown:
            if self._shown:
                self._shown.place = focus.place()
            self._shown, self._pending_visit = reading, None
            focus.enter(dict(reading.levels) if reading else {}, reading.place if reading else Whereabouts())
        if not reading:
            return
        focus.levels = dict(reading.levels)
        if reading.analysis and reading.start_run in focus.levels:
            start, reading.start_run = reading.start_run, None
            if start is not None and not focus.can_go_back and reading.wanted_run is None:
                focus.start_at(start)
        if focus.levels and not focus.level:
            focus.start_at(next(iter(focus.levels)))
        if self._pending_visit and self._pending_visit[0] in focus.levels:
            (_, action), self._pending_visit = self._pending_visit, None
            action()
