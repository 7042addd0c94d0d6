"""Reads a table of requests with pandas, from CSV or from lines of JSON."""

import itertools
from typing import Any

import pandas as pd

from bperf_gui.results import testers
from bperf_gui.results.columns import Columns
from bperf_gui.results.json_lines import JsonLines
from bperf_gui.results.model import Results, Unreadable
from bperf_gui.results.tables import K6_GRPC, K6_HTTP, Form, TableLayout, is_cut
from bperf_gui.results.text import Text
from bperf_gui.support.thresholds.results import MOST_ROWS

_ROWS_AT_ONCE = 100_000
_TOO_MANY = f"it has over {MOST_ROWS:,} requests; run the load for a shorter time"


def read_json_lines(text: Text, form: JsonLines) -> Results:
    pieces, count = [], 0
    rows = form.rows(text)
    while piece := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        pieces.append(pd.DataFrame(piece, range(count, count + len(piece)), form.columns))
        if (count := count + len(piece)) > MOST_ROWS:
            raise Unreadable(_TOO_MANY)
    if not pieces:
        raise Unreadable("it lists no request")
    results: Results = getattr(testers, form.meaning)(Columns(pd.concat(pieces)))
    return results


def read_table(text: Text, layout: TableLayout) -> Results:
    form, places = layout.form, layout.places
    text.skip_lines(layout.lines_above)
    pieces, count = [], 0
    try:
        for piece in pd.read_csv(
            text,
            sep=layout.delimiter,
            header=None,
            index_col=False,
            usecols=list(places),
            dtype={place: object for place, name in places.items() if name in form.texts.split(",")},
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=_ROWS_AT_ONCE,
        ):
            pieces.append(_requests_in(piece.rename(columns=places), form))
            if (count := count + len(pieces[-1])) > MOST_ROWS:
                raise Unreadable(_TOO_MANY)
    except pd.errors.EmptyDataError:
        if form.meaning == "locust_errors":
            return Results("Locust", 0, {}, None, None)
        raise Unreadable("it lists no request") from None
    except ValueError:
        raise Unreadable("it is cut short, or its rows do not fit its header") from None
    if not text.tail.endswith("\n") and is_cut(text.tail, layout):
        raise Unreadable("it is cut short, in its last row")
    table = Columns(pd.concat(pieces), decimal_comma=layout.delimiter != ",")
    results: Results = getattr(testers, form.meaning)(table)
    return results


def _requests_in(piece: Any, form: Form) -> Any:
    """Without k6's other metrics, and without the empty rows that a spreadsheet leaves."""
    first = form.needed.partition(",")[0]
    if piece[first].dtype.kind in "if":
        return piece
    cells = piece[first].unique()
    if any(str(cell).strip().casefold() == first for cell in cells):
        raise Unreadable("it holds several runs, one after another; keep only that of its trace")
    if form.meaning == "k6":
        return piece[piece[first].isin([K6_HTTP, K6_GRPC])]
    return piece[(piece != "").any(axis="columns")] if "" in cells else piece
