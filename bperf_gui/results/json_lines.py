"""k6's and vegeta's JSON, with an object on each line, as the rows that their CSV would have."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bperf_gui.results.model import Unreadable
from bperf_gui.results.tables import K6_GRPC, K6_HTTP
from bperf_gui.results.text import Text

_K6_TAGS = ("status", "expected_response", "method", "name", "url")
_VEGETA_TEXTS = ("error", "method", "url")


class JsonLines(NamedTuple):
    meaning: str
    """Its function in `testers.py`."""
    keys: frozenset[str]
    """Every line has them."""
    mark: str
    """Only lines that hold it are parsed: k6 writes a dozen others for each request."""
    columns: tuple[str, ...]
    row: Callable[[Any], tuple[Any, ...] | None]

    def rows(self, text: Text) -> Iterator[tuple[Any, ...]]:
        for chunk in text:
            lines = [line for line in chunk.split("\n") if self.mark in line]
            try:
                # One call parses many lines much faster than many calls do.
                objects = json.loads(f"[{','.join(lines)}]")
            except (ValueError, RecursionError):
                objects = None
            if objects is None or not text.tail.rstrip().endswith("}"):
                raise Unreadable("it is cut short, or has a line that is not JSON")
            try:
                rows = list(filter(None, map(self.row, objects)))
            except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
                raise Unreadable("a line lacks the time or the duration of its request") from None
            yield from rows


def _k6_row(point: Any) -> tuple[Any, ...] | None:
    if point["type"] != "Point" or point["metric"] not in (K6_HTTP, K6_GRPC):
        return None
    data = point["data"]
    tags = data.get("tags") or {}
    return (
        point["metric"],
        str(data["time"]),
        float(data["value"]),
        *[str(tags.get(tag, "")) for tag in _K6_TAGS],
    )


def _vegeta_row(row: Any) -> tuple[Any, ...]:
    texts = [str(row.get(key) or "") for key in _VEGETA_TEXTS]
    return str(row["timestamp"]), int(row["code"]), int(row["latency"]), *texts


_FORMS = (
    JsonLines(
        "k6",
        frozenset({"metric", "type", "data"}),
        '_req_duration"',
        ("metric_name", "timestamp", "metric_value", *_K6_TAGS),
        _k6_row,
    ),
    JsonLines(
        "vegeta",
        frozenset({"code", "timestamp", "latency"}),
        "{",
        ("timestamp", "code", "latency", *_VEGETA_TEXTS),
        _vegeta_row,
    ),
)


def json_form_of(head: str) -> JsonLines | None:
    line = head.lstrip().partition("\n")[0]
    keys = set(re.findall(r'"(\w+)"\s*:', line)) if line.startswith("{") else set()
    return next((form for form in _FORMS if form.keys <= keys), None)
