"""A row for each request, and the totals that follow from them."""

from collections import Counter

import numpy as np

from bperf_gui.results.model import Failure, Results, Unreadable, status_label

ROW = np.dtype(
    [("start", "i8"), ("end", "i8"), ("connect", "i8"), ("name", "i4"), ("status", "i2"), ("failed", "?")]
)
"""Nanoseconds on the tester's clock. `connect` is the first part of that time. A status of 0 is none."""


def from_rows(tester: str, rows: np.ndarray, names: tuple[str, ...]) -> Results:
    if not len(rows):
        raise Unreadable("it lists no request")
    rows = rows.take(np.argsort(rows["end"], kind="stable"))
    succeeded = ~rows["failed"]
    keys, counts = np.unique(
        rows["name"][~succeeded].astype(np.int64) << 16 | rows["status"][~succeeded], return_counts=True
    )
    failures: Counter[Failure] = Counter()
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        failures[Failure(names[key >> 16], status_label(key & 0xFFFF))] += count
    uses = np.bincount(rows["name"], minlength=len(names)).tolist()

    def mean_ms(times: np.ndarray) -> float | None:
        return float(times[succeeded].mean()) / 1e6 if succeeded.any() else None

    return Results(
        tester,
        len(rows),
        dict(failures),
        mean_ms(rows["end"] - rows["start"]),
        int(rows["end"][-1] - rows["start"].min()) / 1e9 or None,
        connect_ms=mean_ms(rows["connect"]) or None,
        endpoints={name: count for name, count in zip(names, uses, strict=True) if name and count},
        rows=rows,
        names=names,
    )
