"""`bperf query`."""

import math
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_table, progress_bar, warn

_ROWS_FOR_PEOPLE = 100


def query(
    paths: flags.StudyPaths,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT; or SHOW TABLES, or DESCRIBE calls.")],
    load: Annotated[int | None, typer.Option(metavar="N", help="Only this level. Default: all.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"So many rows. Default: {_ROWS_FOR_PEOPLE}; in JSON and CSV all."
        ),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows there.", readable=False)
    ] = None,
    loads: flags.Loads = None,
    split: flags.Split = False,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Ask a study anything, in SQL over its threads, system calls, waits and messages."""
    from bperf_gui.query.engine import ask, check_statement
    from bperf_gui.query.studies import opened_runs
    from bperf_gui.report.csv_report import write_rows
    from bperf_gui.report.files import check_writable
    from bperf_gui.study.study import Study

    check_statement(sql)
    if csv:
        check_writable(csv, *paths)
    options = flags.study_options(
        flags.named(process, container, port), requests, reader, no_cache, loads, split, kind=kind
    )
    with progress_bar() as progress, Study(paths, options, progress) as study:
        analysis = study.analyse(progress.part(0, 0.7))
        with opened_runs(study, analysis, load, progress.part(0.7, 0.9)) as runs:
            progress.report("Running the query", 0.9)
            answer = ask(sql, runs, progress, limit or (None if as_json or csv else _ROWS_FOR_PEOPLE))
    cut = [f"These are the first {len(answer.rows):,} rows; --limit lists more."] if answer.is_cut else []
    warn([*analysis.warnings, *cut])
    if csv:
        write_rows(csv, answer.columns, answer.rows)
    if as_json:
        rows = {"columns": answer.columns, "rows": _as_json(answer.rows), "truncated": answer.is_cut}
        print_json({"schema": 1, **rows, "warnings": analysis.warnings})
    elif not csv:
        texts = {at for row in answer.rows for at, cell in enumerate(row) if isinstance(cell, str)}
        print_table(answer.columns, answer.rows, left=sorted(texts))


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else str(value)
