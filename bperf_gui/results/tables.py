"""Tells a table by its header, or by the shape of its rows, and reads the columns that matter."""

import csv
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bperf_gui.results.model import Results, Unreadable
from bperf_gui.results.text import Text
from bperf_gui.support.thresholds.results import MOST_ROWS, MOST_TITLE_LINES

_DELIMITERS = ",\t;|"
_LONGEST_HEADER = 4096
_ROWS_AT_ONCE = 50_000


class Form(NamedTuple):
    meaning: str
    """Its function in `testers.py`, which is imported late for the sake of pandas."""
    needed: str
    optional: str = ""
    texts: str = ""
    """Those of either that are never numbers. All three are names with commas between."""


_JMETER = Form(
    "jmeter",
    "timestamp,elapsed,label,success",
    "responsecode,responsemessage,url,connect",
    "label,success,responsecode,responsemessage,url",
)
_VEGETA = Form("vegeta", "timestamp,code,latency", "error,method,url", "error,method,url")
_H2LOAD = Form("h2load", "start,status,duration")
_BY_HEADER = (
    Form("hey", "response-time,status-code,offset", "dns+dialup"),
    _JMETER,
    _VEGETA,
    Form(
        "k6",
        "metric_name,timestamp,metric_value",
        "status,expected_response,method,name,url",
        "metric_name,status,expected_response,method,name,url",
    ),
    Form(
        "locust",
        "timestamp,request_type,name,response_time_ms,exception",
        "status_code",
        "request_type,name,exception",
    ),
    Form(
        "locust_totals",
        "type,name,request count,failure count,average response time,requests/s",
        "",
        "type,name",
    ),
    Form("locust_errors", "method,name,error,occurrences", "", "method,name,error"),
    Form(
        "plain",
        "start_ns,end_ns",
        "connect_ns,status,failed,method,name,url,path",
        "failed,method,name,url,path",
    ),
)
_BY_SHAPE = (
    (_H2LOAD, r"\d{16},-?\d{1,3},\d+,*", "start,status,duration"),
    (
        _VEGETA,
        r"\d{19},\d{1,3},\d+,\d+,\d+,.*",
        "timestamp,code,latency,out,in,error,body,attack,seq,method,url",
    ),
    (
        _JMETER,
        r"(?i)\d{13},\d+,([^,]*,){5}(true|false)\b.*",
        "timestamp,elapsed,label,responsecode,responsemessage,thread,type,success",
    ),
)


class Layout(NamedTuple):
    form: Form
    delimiter: str
    names: list[str]
    """Of all its columns, in order."""
    lines_above: int


def _cells(line: str, delimiter: str) -> list[str]:
    """Bodies are shortened first, as the csv module refuses long cells."""
    short = re.sub(r"([\w+/=]{256})[\w+/=]+", r"\1", line)[: csv.field_size_limit()]
    return [
        cell.strip() for cell in next(csv.reader([short], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _layouts(head: str) -> Iterator[Layout]:
    for number, line in enumerate(head.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            names = [cell.casefold() for cell in cells]
            for form in _BY_HEADER:
                if set(form.needed.split(",")) <= set(names):
                    yield Layout(form, delimiter, names, number + 1)
            row = ",".join(cell.replace(",", " ") for cell in cells)[:_LONGEST_HEADER]
            for form, shape, columns in _BY_SHAPE:
                if re.fullmatch(shape, row):
                    yield Layout(
                        form, delimiter, (columns.split(",") + [""] * len(cells))[: len(cells)], number
                    )


def layout_of(head: str) -> Layout | None:
    return next(_layouts(head), None)


def read_table(text: Text, layout: Layout) -> Results:
    import pandas as pd

    from bperf_gui.results import testers
    from bperf_gui.results.columns import Columns

    form = layout.form
    wanted = {*form.needed.split(","), *form.optional.split(",")} - {""}
    places = {layout.names.index(name): name for name in wanted if name in layout.names}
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
                raise Unreadable(f"it has over {MOST_ROWS:,} requests; run the load for a shorter time")
    except pd.errors.EmptyDataError:
        if form.meaning == "locust_errors":
            return Results("Locust", 0, {}, None, None)
        raise Unreadable("it lists no request") from None
    except ValueError:
        raise Unreadable("it is cut short, or its rows do not fit its header") from None
    if not text.tail.endswith("\n") and _is_cut(text.tail, layout):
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
        return piece[piece[first].isin([cell for cell in cells if cell.endswith("_req_duration")])]
    return piece[(piece != "").any(axis="columns")] if "" in cells else piece


def _is_cut(tail: str, layout: Layout) -> bool:
    """An editor may drop the last line's end, so that alone does not tell."""
    *_, before, last = [[], *(_cells(line, layout.delimiter) for line in tail.rsplit("\n", 2)[-2:])]
    if not any(last):
        return False
    if len(last) < len(layout.names):
        return True
    if layout.form.meaning == "hey":
        offsets = [cells[layout.names.index("offset")] for cells in (before, last) if len(cells) == len(last)]
        times = last[layout.names.index("response-time")]
        return len(offsets[-1]) < len(times) == len(offsets[0])
    if layout.form is _H2LOAD and all(cell.lstrip("-").isdecimal() for cell in before[:3] + last[:3]):
        ends = [int(cells[0]) + int(cells[2]) for cells in (before, last) if len(cells) > 2]
        return ends[-1] < ends[0] and len(last[2]) < len(before[2])
    return False
