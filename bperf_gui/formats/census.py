"""How many events of each type a trace holds, found in the quickest way that its reader has."""

from typing import NamedTuple

import numpy as np

from bperf_gui.formats.reader import Reader, Wanted
from bperf_gui.support.progress import Progress


class Census(NamedTuple):
    counts: np.ndarray
    """By index into `Reader.types`."""
    first_ns: int | None
    """As recorded, so with the type's skew. None where there are no events."""
    last_ns: int | None
    cpus: list[int]


def count_events(reader: Reader, progress: Progress) -> Census:
    """Reads the whole trace, which also fills the reader's losses and warnings."""
    if census := getattr(reader, "census", None):
        return census(progress)
    counts = np.zeros(0, np.int64)
    extremes: list[int] = []
    cpus: set[int] = set()
    for rows in reader.batches(lambda _: Wanted(), progress):
        if not extremes:
            counts = np.zeros(len(reader.types), np.int64)
            skews = np.array([kind.skew_ns for kind in reader.types], np.int64)
        counts += np.bincount(rows["type"], minlength=len(counts))
        times = rows["time"] + skews[rows["type"]]
        extremes += [int(times.min()), int(times.max())]
        cpus.update(np.flatnonzero(np.bincount(rows["cpu"] + 1)[1:]).tolist())
    if not extremes:
        return Census(np.zeros(len(reader.types), np.int64), None, None, [])
    return Census(counts, min(extremes), max(extremes), sorted(cpus))
