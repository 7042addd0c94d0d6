"""A row for each request, and the totals that follow from them."""

from collections import Counter

import numpy as np

from bperf_gui.results.model import Failure, Results, Unreadable, status_label
from bperf_gui.support.compiled import compiled

ROW = np.dtype(
    [("start", "i8"), ("end", "i8"), ("connect", "i8"), ("name", "i4"), ("status", "i2"), ("failed", "?")],
    align=True,
)
"""Nanoseconds on the tester's clock. `connect` is the first part of that time. A status of 0 is none."""


def tick_of(rows: np.ndarray) -> int:
    """The resolution of the tester's times, in nanoseconds."""
    some = rows[:: len(rows) // 1000 + 1]
    ticks = (np.gcd.reduce(np.diff(some[edge])) for edge in ("start", "end"))
    return int(max(*ticks, np.gcd.reduce(some["end"] - some["start"]), 1)) if len(rows) > 2 else 1


def most_at_once(rows: np.ndarray) -> int:
    # Rounded times make one client's requests seem to overlap.
    ends = np.sort(np.maximum(rows["start"], rows["end"] - 2 * tick_of(rows)))
    return int(
        (np.arange(1, len(rows) + 1) - ends.searchsorted(np.sort(rows["start"]), "right")).max(initial=1)
    )


@compiled
def _add_up(
    rows: np.ndarray, uses: np.ndarray, failures: np.ndarray, times: np.ndarray
) -> tuple[int, int, bool]:
    """Gives the number of failures, the first start, and whether the rows are in order of end."""
    failed, first, is_in_order = 0, rows[0].start, True
    for index in range(len(rows)):
        row = rows[index]
        uses[row.name] += 1
        first = min(first, row.start)
        is_in_order &= index == 0 or rows[index - 1].end <= row.end
        if row.failed:
            failures[failed] = np.int64(row.name) << 16 | row.status
            failed += 1
        else:
            times[0] += row.end - row.start
            times[1] += row.connect
    return failed, first, is_in_order


def from_rows(tester: str, rows: np.ndarray, names: tuple[str, ...]) -> Results:
    if not len(rows):
        raise Unreadable("it lists no request")
    uses, keys, times = np.zeros(len(names), np.int64), np.empty(len(rows), np.int64), np.zeros(2)
    failed, first, is_in_order = _add_up(rows, uses, keys, times)
    if not is_in_order:
        rows = rows.take(np.argsort(rows["end"], kind="stable"))
    failures: Counter[Failure] = Counter()
    for key, count in np.transpose(np.unique(keys[:failed], return_counts=True)).tolist():
        failures[Failure(names[key >> 16], status_label(key & 0xFFFF))] += count
    latency_ms, connect_ms = (
        (times / 1e6 / (len(rows) - failed)).tolist() if failed < len(rows) else (None, None)
    )
    return Results(
        tester,
        len(rows),
        dict(failures),
        latency_ms,
        int(rows["end"][-1] - first) / 1e9 or None,
        connect_ms=connect_ms or None,
        endpoints={name: count for name, count in zip(names, uses.tolist(), strict=True) if name and count},
        rows=rows,
        names=names,
    )
