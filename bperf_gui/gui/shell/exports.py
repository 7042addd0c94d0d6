"""Asks where a report should go, and has a worker write it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import shiboken6
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.dialogs.cover import CoverDialog
from bperf_gui.gui.dialogs.files import ask_where_to_save
from bperf_gui.gui.model.jobs import Job
from bperf_gui.gui.model.library import OpenStudy
from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.shell.workspace import Workspace
from bperf_gui.gui.widgets.pictures import save_picture
from bperf_gui.report.content.comparison import comparison_document
from bperf_gui.report.content.material import gather
from bperf_gui.report.content.study import study_document
from bperf_gui.report.csv_report import write_levels_csv
from bperf_gui.report.files import check_writable, text_file
from bperf_gui.report.flames.files import SUFFIXES, write_flame
from bperf_gui.report.forms import Form, with_cover, write_forms
from bperf_gui.report.json_report import analysis_json
from bperf_gui.report.trace_events import write_trace_events
from bperf_gui.study.comparing import with_paths
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

Writer = Callable[[Reading, Path, Progress], None]


class Exports:
    def __init__(self, window: Workspace) -> None:
        self._window = window

    def report(self, form: Form, full: bool = False) -> None:
        """Of the comparison while that is on show, and else of the current study."""
        tabs, cover = self._window.tabs, self._study.cover
        comparison = tabs.compare.comparison if tabs.currentWidget() is tabs.compare else None
        studies = tabs.compare.compared_studies if comparison else []

        def write(reading: Reading, file: Path, progress: Progress) -> None:
            if comparison:
                document = comparison_document(with_paths(comparison, studies[0], studies[1], progress))
            else:
                assert reading.study and reading.analysis
                step, with_appendix = progress.part(0, 0.9), full or form == Form.HTML
                material = gather(reading.study, reading.analysis, step, with_appendix, reading.suspects)
                document = study_document(reading.analysis, material)
            progress.report("Writing", 0.9)
            write_forms(with_cover(document, cover), {form: file}, full)

        name = f"{comparison.before.name} vs {comparison.after.name}" if comparison else self._study.name
        self._export(f"Export the {'comparison' if comparison else 'report'}", name, form.value, write)

    def cover(self) -> None:
        CoverDialog(self._window, self._study.cover, partial(setattr, self._study, "cover")).open()

    def csv(self) -> None:
        self._export("Export the levels", self._study.name, "csv", _csv)

    def json(self) -> None:
        self._export("Export the findings", self._study.name, "json", _json)

    def trace_events(self) -> None:
        level = self._window.focus.level
        assert level

        def write(_reading: Reading, file: Path, _progress: Progress) -> None:
            write_trace_events(level.behaviour, file)

        self._export("Export for Perfetto", f"{self._study.name}-load-{level.run.load}", "json", write)

    def flame(self) -> None:
        if graph := self._window.tabs.flame.shown:
            title = f"{self._study.name}: {graph.title}"

            def write(_reading: Reading, file: Path, _progress: Progress) -> None:
                write_flame(graph.layout.flame, title, file)

            self._export("Export the flame graph", f"{self._study.name}-flame", SUFFIXES, write)

    def picture(self, view: QWidget, what: str) -> None:
        window, study = self._window, self._window.library.current

        def save(file: Path) -> None:
            try:
                _check_place(file, window.library.studies)
                if not shiboken6.isValid(view):
                    raise BperfError(f"{file}: not saved, as the view has changed meanwhile")
                save_picture(view, file)
            except BperfError as error:
                window.messages.add(str(error))
            else:
                window.say(f"Saved {file}")

        name = f"{study.name if study else 'bperf'}-{what.lower().replace(' ', '-')}"
        ask_where_to_save(window, window.settings, "Save a picture", name, ("png", "svg"), save)

    @property
    def _study(self) -> OpenStudy:
        assert self._window.library.current
        return self._window.library.current

    def _export(self, title: str, name: str, suffix: str | tuple[str, ...], write: Writer) -> None:
        window, study = self._window, self._study

        def start(file: Path) -> None:
            reading, studies = study.reading, list(window.library.studies)

            def work(job: Job) -> None:
                _check_place(file, studies)
                job.progress.report("Writing", 0)
                write(reading, file, job.progress)

            window.library.work_on(reading, file.name, work, partial(self._ended, file))

        ask_where_to_save(
            window, window.settings, title, name, (suffix,) if isinstance(suffix, str) else suffix, start
        )

    def _ended(self, file: Path, job: Job) -> None:
        if job.failure:
            self._window.messages.add(job.failure)
        else:
            self._window.say(f"Cancelled: {file} was not written" if job.error else f"Saved {file}")


def _check_place(file: Path, studies: list[OpenStudy]) -> None:
    opened = [study.reading.study for study in studies if study.reading.study]
    parts = [part for study in opened for trace in study.layout.traces for part in trace.source.parts]
    check_writable(file, *parts, *(path for study in studies for path in study.paths))


def _csv(reading: Reading, file: Path, _progress: Progress) -> None:
    assert reading.analysis
    write_levels_csv(reading.analysis, file)


def _json(reading: Reading, file: Path, _progress: Progress) -> None:
    assert reading.analysis
    with text_file(file) as stream:
        stream.write(json.dumps(analysis_json(reading.analysis), indent=2) + "\n")
