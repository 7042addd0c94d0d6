"""A row for each request, and the totals that follow from them."""

from collections import Counter

import numpy as np

from bperf_gui.results.model import Failure, Results, Unreadable, status_label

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


def from_rows(tester: str, rows: np.ndarray, names: tuple[str, ...]) -> Results:
    if not len(rows):
        raise Unreadable("it lists no request")
    if (rows["end"][1:] < rows["end"][:-1]).any():
        rows = rows.take(np.argsort(rows["end"], kind="stable"))
    failed = rows.take(np.flatnonzero(rows["failed"]))
    keys, counts = np.unique(failed["name"].astype(np.int64) << 16 | failed["status"], return_counts=True)
    failures: Counter[Failure] = Counter()
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        failures[Failure(names[key >> 16], status_label(key & 0xFFFF))] += count
    uses = np.bincount(rows["name"], minlength=len(names)).tolist() if any(names) else [0] * len(names)

    def mean_ms(of_all: np.ndarray, of_failed: np.ndarray) -> float | None:
        succeeded = len(rows) - len(failed)
        return (
            float(of_all.sum(dtype=float) - of_failed.sum(dtype=float)) / succeeded / 1e6
            if succeeded
            else None
        )

    return Results(
        tester,
        len(rows),
        dict(failures),
        mean_ms(rows["end"] - rows["start"], failed["end"] - failed["start"]),
        int(rows["end"][-1] - rows["start"].min()) / 1e9 or None,
        connect_ms=mean_ms(rows["connect"], failed["connect"]) or None,
        endpoints={name: count for name, count in zip(names, uses, strict=True) if name and count},
        rows=rows,
        names=names,
    )
