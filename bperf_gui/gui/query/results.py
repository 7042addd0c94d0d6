"""A query's answer as a table, and the place in the timeline that each of its rows stands for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bperf_gui.gui.model.focus import Selection
from bperf_gui.gui.tables.sheet import Sheet, SheetColumn, ranks
from bperf_gui.query.catalogue import KEYS_A_RUN
from bperf_gui.query.engine import Answer
from bperf_gui.query.sources import OpenRun
from bperf_gui.support.units import printable

_ROWS_THAT_SET_WIDTHS, _WIDEST = 50, 40
_LONGEST_CELL = 1000


def answer_sheet(answer: Answer) -> Sheet:
    columns = [_column(answer, at) for at in range(len(answer.columns))]
    return Sheet(columns, len(answer.rows), "The query gives no rows.")


def _column(answer: Answer, at: int) -> SheetColumn:
    rows, title = answer.rows, printable(answer.columns[at])

    def text(row: int) -> str:
        value = rows[row][at]
        shown = "NULL" if value is None else f"{value:.9g}" if isinstance(value, float) else str(value)
        return printable(shown[:_LONGEST_CELL])

    first = range(min(len(rows), _ROWS_THAT_SET_WIDTHS))
    numeric = not any(isinstance(rows[row][at], str) for row in first)
    width = min(max((len(text(row)) + 1 for row in first), default=0), _WIDEST)
    exported = title if title not in answer.columns[:at] else f"{title}_{at}"
    return SheetColumn(
        title, text, partial(_ranks, rows, at), {exported: lambda row: rows[row][at]}, width, numeric
    )


def _ranks(rows: Sequence[tuple[Any, ...]], at: int) -> np.ndarray:
    try:
        return ranks([(row[at] is None, row[at]) for row in rows])
    except TypeError:  # Structures have no order.
        return ranks([str(row[at]) for row in rows])


def place_of(answer: Answer, row: int, runs: Sequence[OpenRun]) -> tuple[OpenRun, Selection] | None:
    """None unless the row names a time, a thread or a request, and only one run fits it."""
    cells = {
        name: cell for name, cell in zip(answer.columns, answer.rows[row], strict=True) if type(cell) is int
    }
    start = cells.get("start_ns", cells.get("time_ns"))
    keys = {name: divmod(cells[name], KEYS_A_RUN) for name in ("thread", "request") if name in cells}
    fitting = [
        run
        for place, run in enumerate(runs)
        if (cells.get("run", run.number), cells.get("load", run.load)) == (run.number, run.load)
        and all(of_run == place for of_run, _ in keys.values())
        and (start is None or run.behaviour.trace.start_ns <= start <= run.behaviour.trace.end_ns)
    ]
    if len(fitting) != 1:
        return None
    behaviour = fitting[0].behaviour
    known = {}
    if "thread" in keys and keys["thread"][1] < len(behaviour.trace.threads):
        known["thread"] = keys["thread"][1]
    # The timeline lists the requests of the program under study, not those of the tiers behind it.
    if "request" in keys and len(rows := np.flatnonzero(behaviour.rows == keys["request"][1])):
        known["request"] = int(rows[0])
    if start is None and not known:
        return None
    end = min(cells.get("end_ns", (start or 0) + cells.get("duration_ns", 0)), behaviour.trace.end_ns)
    stretch = (start, end) if start is not None and end > start else None
    return fitting[0], Selection(known.get("request"), known.get("thread"), range=stretch, cursor=start)
