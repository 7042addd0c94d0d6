"""k6's and vegeta's JSON, with an object on each line."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from bperf_gui.results import testers
from bperf_gui.results.columns import Columns
from bperf_gui.results.model import Results, Unreadable
from bperf_gui.results.text import Text
from bperf_gui.support.thresholds.results import MOST_ROWS

_K6_TAGS = ("status", "expected_response", "method", "name", "url")
_VEGETA_TEXTS = ("error", "method", "url")


def _objects(text: Text, wanted: Callable[[str], bool]) -> Iterator[list[Any]]:
    """In batches, as one call parses many lines much faster than many calls do."""
    count = 0
    for chunk in text:
        lines = list(filter(wanted, chunk.split("\n")))
        if (count := count + len(lines)) > MOST_ROWS:
            raise Unreadable(f"it has over {MOST_ROWS:,} requests; run the load for a shorter time")
        if not text.tail.rstrip().endswith("}"):
            raise Unreadable("it is cut short, or has a line that is not JSON")
        try:
            yield json.loads(f"[{','.join(lines)}]")
        except (ValueError, RecursionError):
            raise Unreadable("it is cut short, or has a line that is not JSON") from None


def _table(rows: Iterator[tuple[Any, ...]], columns: tuple[str, ...]) -> Columns:
    try:
        return Columns(pd.DataFrame(list(rows), columns=columns))
    except (KeyError, TypeError, AttributeError, ValueError):
        raise Unreadable("a line lacks the time or the duration of its request") from None


def read_k6(text: Text) -> Results:
    def rows() -> Iterator[tuple[Any, ...]]:
        for batch in _objects(text, lambda line: '_req_duration"' in line):
            for point in batch:
                if point["type"] == "Point":
                    data = point["data"]
                    tags = data.get("tags") or {}
                    yield (
                        point["metric"],
                        data["time"],
                        data["value"],
                        *[str(tags.get(tag, "")) for tag in _K6_TAGS],
                    )

    return testers.k6(_table(rows(), ("metric_name", "timestamp", "metric_value", *_K6_TAGS)))


def read_vegeta(text: Text) -> Results:
    rows = (
        (
            row["timestamp"],
            int(row["code"]),
            row["latency"],
            *[str(row.get(key) or "") for key in _VEGETA_TEXTS],
        )
        for batch in _objects(text, lambda line: bool(line.strip()))
        for row in batch
    )
    return testers.vegeta(_table(rows, ("timestamp", "code", "latency", *_VEGETA_TEXTS)))
