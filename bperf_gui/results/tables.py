"""Tells a table by its header, or by the shape of its rows."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from bperf_gui.support.thresholds.results import MOST_TITLE_LINES

_DELIMITERS = ",\t;|"
_LONGEST_HEADER = 4096
K6_HTTP, K6_GRPC = "http_req_duration", "grpc_req_duration"
JMETER_TRANSACTION = "Number of samples in transaction"


class Form(NamedTuple):
    meaning: str
    """Its function in `testers.py`."""
    needed: str
    optional: str = ""
    texts: str = ""
    """Those of either that are never numbers. All three are names with commas between."""


_JMETER = Form(
    "jmeter",
    "timestamp,elapsed,label,success",
    "responsecode,responsemessage,url,connect",
    "label,responsemessage,url",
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
        "metric_name,expected_response,method,name,url",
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


class TableLayout(NamedTuple):
    form: Form
    delimiter: str
    names: list[str]
    """Of all its columns, in order."""
    lines_above: int

    @property
    def places(self) -> dict[int, str]:
        """The columns that matter."""
        wanted = {*self.form.needed.split(","), *self.form.optional.split(",")} - {""}
        return dict(sorted((self.names.index(name), name) for name in wanted if name in self.names))


def _cells(line: str, delimiter: str) -> list[str]:
    """Bodies are shortened first, as the csv module refuses long cells."""
    short = re.sub(r"([\w+/=]{256})[\w+/=]+", r"\1", line)[: csv.field_size_limit()]
    return [
        cell.strip() for cell in next(csv.reader([short], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _layouts(head: str) -> Iterator[TableLayout]:
    lines = head.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES]
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            for form in _BY_HEADER:
                known = {_letters(name): name for name in f"{form.needed},{form.optional}".split(",")}
                names = [known.get(_letters(cell), "") for cell in cells]
                if set(form.needed.split(",")) <= set(names):
                    yield TableLayout(form, delimiter, names, number + 1)
            row = ",".join(cell.replace(",", " ") for cell in cells)[:_LONGEST_HEADER]
            for form, shape, columns in _BY_SHAPE:
                if re.fullmatch(shape, row):
                    names = (columns.split(",") + [""] * len(cells))[: len(cells)]
                    # A damaged first row must not pass for a title.
                    above = (_cells(title, delimiter)[1:2] for title in lines[:number])
                    first = next((at for at, cell in enumerate(above) if "".join(cell).isdecimal()), number)
                    yield TableLayout(form, delimiter, names, first)


def layout_of(head: str) -> TableLayout | None:
    return next(_layouts(head), None)


def is_cut(tail: str, layout: TableLayout) -> bool:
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
