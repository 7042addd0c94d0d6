"""Studies and their comparison, for a notebook."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import pandas as pd

from bperf_gui.api import reports
from bperf_gui.api.arguments import OnProgress, PathLike, as_path, as_process, as_reader
from bperf_gui.api.closeable import Closeable
from bperf_gui.api.frames import frame_of, requests_frame
from bperf_gui.api.predictions import Model
from bperf_gui.inference.comparison.studies import compare_analyses
from bperf_gui.inference.suspects.model import DEFAULT_VARIANT, Variant
from bperf_gui.query.engine import ask_for_frame
from bperf_gui.query.studies import opened_runs
from bperf_gui.report.change_words import summary_of
from bperf_gui.report.content.comparison import comparison_document
from bperf_gui.report.content.material import gather
from bperf_gui.report.content.study import study_document
from bperf_gui.report.csv_report import write_levels_csv
from bperf_gui.report.document import Document
from bperf_gui.report.files import check_writable
from bperf_gui.report.findings.topics import headline_of
from bperf_gui.report.json_report import analysis_json, comparison_json
from bperf_gui.report.records import level_record
from bperf_gui.report.regressions import blind_spots_of, regressions_of
from bperf_gui.report.suspects import suspects_json
from bperf_gui.study.comparing import with_paths, with_unread
from bperf_gui.study.study import Options, Study
from bperf_gui.study.suspects import find_suspects
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


class Analysis(Closeable):
    """What `analyze` returns."""

    write_pdf = reports.write_pdf
    write_html = reports.write_html
    write_markdown = reports.write_markdown

    def __init__(self, study: Study, progress: Progress, executor: Executor | None = None) -> None:
        super().__init__(study.close)
        self._study, self._found = study, study.analyse(progress, executor=executor)
        self.process: str | None = self._found.process
        self.request_rule: str = self._found.request_rule
        self.warnings: list[str] = list(self._found.warnings)
        self.verdicts: dict[str, str] = {finding.id: str(finding.verdict) for finding in self._found.findings}
        """By the indicator's id, the costliest first."""

    def __repr__(self) -> str:
        detected = "; ".join(headline_of(self._found, finding) for finding in self._found.detected)
        return f"<Analysis of {self._found.name}: {detected or 'nothing detected'}>"

    def to_dict(self) -> dict[str, Any]:
        """As `bperf analyze --json`."""
        return json.loads(json.dumps(analysis_json(self._found)))

    def levels(self) -> pd.DataFrame:
        """A row for each level, with the columns of the CSV."""
        return pd.DataFrame([level_record(level) for level in self._found.levels])

    def requests(self) -> pd.DataFrame:
        """Those of all levels, each with its `load` and the name of its `trace`."""
        runs = [run for level in self._found.levels for run in level.runs]
        frames = self._study.each_run(runs, lambda _, found: requests_frame(found), Progress())
        for run, frame in zip(runs, frames, strict=True):
            frame.insert(0, "load", run.load)
            frame.insert(1, "trace", run.name)
        return pd.concat(frames, ignore_index=True)

    def query(self, sql: str, *, load: int | None = None) -> pd.DataFrame:
        """As `bperf query`: one SELECT over the tables of one level, or of all."""
        with opened_runs(self._study, self._found, load, Progress()) as runs:
            return ask_for_frame(sql, runs, Progress())

    def suspects(self, *, slow_ms: float | None = None, variant: str = DEFAULT_VARIANT.value) -> pd.DataFrame:
        """The functions, system calls and locks of the slow requests, the most suspicious first."""
        if variant not in list(Variant):
            raise BperfError(f"there is no variant {variant!r}; choose from {', '.join(Variant)}")
        ranking = find_suspects(self._study, self._found, Progress(), slow_ms, Variant(variant))
        records: Any = suspects_json(ranking)["suspects"]
        return frame_of(
            (record | {"score": float(record["score"])} for record in records),
            kind="object",
            name="object",
            symbol="object",
            score="float64",
            stands_out="bool",
            cost_per_call_ms="float64",
            polynomial_order="Int64",
            requests="Int64",
        )

    def model(self) -> Model:
        """For predictions, as `bperf predict`. Raises `BperfError` if it does not reproduce the levels."""
        return Model(self._found)

    def _document(self, file: Path, with_appendix: bool) -> Document:
        check_writable(file, *self._study.paths)
        return study_document(self._found, gather(self._study, self._found, Progress(), with_appendix))

    def write_csv(self, file: PathLike) -> None:
        check_writable(as_path(file), *self._study.paths)
        write_levels_csv(self._found, as_path(file))


class Comparison:
    """What `compare` returns."""

    write_pdf = reports.write_pdf
    write_html = reports.write_html
    write_markdown = reports.write_markdown

    def __init__(self, before: Analysis, after: Analysis) -> None:
        self.before, self.after = before, after
        self._found = with_unread(compare_analyses(before._found, after._found), before._study, after._study)
        self.summary: str = summary_of(self._found)
        self.regressions: list[str] = regressions_of(self._found)
        """In words; empty if there is none."""
        self.blind_spots: list[str] = blind_spots_of(self._found)
        """Why there may be a regression though none is listed."""

    def __repr__(self) -> str:
        return f"<Comparison: {self.summary}>"

    def to_dict(self) -> dict[str, Any]:
        """As `bperf compare --json`."""
        return json.loads(json.dumps(comparison_json(self._found)))

    def levels(self) -> pd.DataFrame:
        """A row for each load that both have."""
        return frame_of(
            comparison_json(self._found)["levels"],
            load="int64",
            latency_ratio="float64",
            response_ratio="float64",
            change="object",
            p95_ratio="float64",
            p95_change="object",
            flaw="object",
        )

    def _document(self, file: Path, with_appendix: bool) -> Document:
        check_writable(file, *self.before._study.paths, *self.after._study.paths)
        return comparison_document(with_paths(self._found, self.before._study, self.after._study, Progress()))


def analyze(
    *paths: PathLike,
    process: str | int | None = None,
    requests: str | None = None,
    loads: Sequence[int] | None = None,
    split: bool = False,
    thresholds: Mapping[str, float] | None = None,
    symbols: PathLike | None = None,
    reader: str = "auto",
    cache: bool = True,
    progress: OnProgress | None = None,
    symfs: PathLike | None = None,
    executor: Executor | None = None,
    container: str | None = None,
    port: int | None = None,
    kind: str | None = None,
) -> Analysis:
    """Judges a study. The arguments are the command line's flags; bad input raises `BperfError`.

    An `executor` reads the levels, one to a job. Its workers must find the traces at the same paths.
    """
    options = Options(
        process=as_process(process),
        container=container,
        port=port,
        requests=requests,
        loads=None if loads is None else [int(load) for load in loads],
        thresholds=dict(thresholds or {}),
        symbols=None if symbols is None else as_path(symbols),
        symfs=None if symfs is None else as_path(symfs),
        split=split,
        kind=kind,
        reader=as_reader(reader),
        cache=cache,
    )
    steps = Progress(progress)
    study = Study([as_path(path) for path in paths], options, steps.part(0, 0.05))
    try:
        return Analysis(study, steps.part(0.05, 1), executor)
    except BaseException:
        study.close()
        raise


def compare(before: Analysis | PathLike, after: Analysis | PathLike) -> Comparison:
    """What a change did. A path is analysed with the defaults."""
    return Comparison(*(side if isinstance(side, Analysis) else analyze(side) for side in (before, after)))
