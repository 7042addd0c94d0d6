"""Writes a load tester's file again with no URL, header, body or message in it.

It uses neither NumPy nor pandas, which may not run on the machine that is traced.
"""

import csv
import functools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bperf_gui.names.routes import GRPC, generalised
from bperf_gui.results.json_lines import json_form_of
from bperf_gui.results.model import NO_ANSWER, Unreadable
from bperf_gui.results.summaries import locust_status
from bperf_gui.results.tables import JMETER_TRANSACTION, K6_GRPC, K6_HTTP, layout_of
from bperf_gui.results.text import Text
from bperf_gui.results.totals import masked
from bperf_gui.support.thresholds.results import LONGEST_LINE

_NAMES = ("name", "url", "path", "label")
_METHODS = ("method", "request_type", "type")
_ERRORS = ("error", "exception")
_FIGURE = re.compile(rf"[-+\d.,:/ TZeE]{{0,40}}|(?i:true|false)|{K6_HTTP}|{K6_GRPC}")
_UNREDUCED = ("", "null", "Aggregated")
_masked = functools.lru_cache(maxsize=4096)(masked)


def reduce_table(text: Text, into: Path) -> bool:
    """False where it is no table. The copy has the tester's own columns, and so reads as its file would."""
    rows: Iterable[Sequence[object]]
    if form := json_form_of(text.head):
        columns, rows = list(form.columns), form.rows(text)
    elif layout := layout_of(text.head):
        columns = list(layout.places.values())
        text.skip_lines(layout.lines_above)
        rows = _rows(text, layout.delimiter, list(layout.places), len(layout.names))
    else:
        return False
    uses: Counter[str] = Counter()
    # Which words of a path are values shows only when all paths have been seen.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as draft:
        csv.writer(draft).writerows(_reduced(columns, rows, uses))
        draft.seek(0)
        general = generalised(uses)
        with into.open("w", encoding="utf-8", newline="") as output:
            writer = csv.writer(output, lineterminator="\n")
            writer.writerow(columns)
            writer.writerows([general.get(cell, cell) for cell in row] for row in csv.reader(draft))
    return True


def _rows(text: Text, delimiter: str, places: list[int], width: int) -> Iterator[list[str]]:
    """A tester that is stopped at the time limit leaves half a row, which is dropped."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines = (line + "\n" for chunk in text for line in chunk.split("\n")[:-1])
    try:
        for row in csv.reader(lines, delimiter=delimiter):
            if len(row) >= width:
                yield [row[place] for place in places]
    except csv.Error:
        raise Unreadable("its rows do not fit its header") from None


def _reduced(columns: list[str], rows: Iterable[Sequence[object]], uses: Counter[str]) -> Iterator[list[str]]:
    for row in rows:
        cells = dict(zip(columns, map(str, row), strict=True))
        metric = cells.get("metric_name", K6_HTTP)
        if metric not in (K6_HTTP, K6_GRPC):
            continue
        method = GRPC if metric == K6_GRPC else next(filter(None, map(cells.get, _METHODS)), "")
        kept = {column: _cell(column, value, method) for column, value in cells.items()}
        uses.update({kept[column] for column in _NAMES if column in kept})
        yield list(kept.values())


def _cell(column: str, value: str, method: str) -> str:
    if column in _NAMES:
        if column == "label" and value.endswith("-0"):  # It marks the first part of a JMeter sample.
            return f"{_masked(method, value[:-2])}-0"
        return value if value in _UNREDUCED else _masked(method, value)
    if column in _METHODS:  # The name begins with it now.
        return ""
    if column in _ERRORS:
        status = locust_status(value)
        return value and ("Connection" if status == NO_ANSWER else f"code={status}" if status else "error")
    if column == "responsemessage":
        return JMETER_TRANSACTION if JMETER_TRANSACTION in value else ""
    return value if _FIGURE.fullmatch(value) else "?"
