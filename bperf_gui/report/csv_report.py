"""CSV that a spreadsheet opens without running anything from a trace."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from bperf_gui.inference.analysis import Analysis
from bperf_gui.report.files import text_file
from bperf_gui.report.records import level_record


def as_text(value: object) -> object:
    """A spreadsheet takes a cell that starts like this for a formula, unless it follows an apostrophe."""
    if isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return value


def write_rows(file: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None is an empty cell."""
    with text_file(file) as stream:
        writer = csv.writer(stream)
        writer.writerow(map(as_text, columns))
        writer.writerows(map(as_text, row) for row in rows)


def write_levels_csv(analysis: Analysis, file: Path) -> None:
    records = [level_record(level) for level in analysis.levels]
    write_rows(file, list(records[0]), (list(record.values()) for record in records))
