"""Where each request's time goes: its segments, summed up by resource."""

from collections.abc import Iterable

import numpy as np

from bperf_gui.behaviour.waits.paths import Paths
from bperf_gui.behaviour.waits.resources import Resource, Resources
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import SegmentRows
from bperf_gui.tables.arrays import joined_rows, record
from bperf_gui.tables.schema import NULL

PART = record(time="i8", request="i4", resource="i4")


class Account:
    def __init__(self, batches: Iterable[Paths], resources: Resources, rows: np.ndarray, spans: int) -> None:
        """`batches` are the paths of these rows of the service's requests."""
        self._resources, self._count = resources, len(rows)
        self.waited = np.zeros(spans + 1, bool)
        """By span: whether it is part of one of these requests' own time."""
        place = np.full(len(resources), NULL, np.int64)
        parts = [np.zeros(0, PART)]
        for batch in batches:
            room = np.zeros(len(batch.segments), PART)
            parts.append(joined_rows(room[: _sum_up(batch.segments, place, self.waited, room)]))
        self.parts = joined_rows(*parts)
        """A row for each request and each resource that it spends time on. Requests count as in `rows`."""
        place_of = np.zeros(rows.max(initial=0) + 1, np.int32)
        place_of[rows] = np.arange(len(rows))
        self.parts["request"] = place_of[self.parts["request"]]
        times = np.bincount(self.parts["resource"], self.parts["time"])
        used = np.flatnonzero(times)
        self.totals: dict[Resource, float] = {
            resources[number]: float(times[number])
            for number in used[np.argsort(-times[used], kind="stable")].tolist()
        }
        """Nanoseconds over all the requests, the longest first. They add up to the latencies."""

    def by_request(self, *resources: Resource) -> np.ndarray:
        """Nanoseconds that each request spends on any of these."""
        chosen = np.zeros(len(self._resources), bool)
        chosen[[self._resources.number(resource) for resource in resources]] = True
        rows = np.flatnonzero(chosen[self.parts["resource"]])
        return np.bincount(self.parts["request"][rows], self.parts["time"][rows], self._count).astype(
            np.int64
        )


@compiled
def _sum_up(segments: SegmentRows, place: np.ndarray, waited: np.ndarray, parts: np.ndarray) -> int:
    count = 0
    for segment in segments:
        at = place[segment.resource]
        if (
            not 0 <= at < count
            or parts[at].request != segment.request
            or parts[at].resource != segment.resource
        ):
            at = place[segment.resource] = count
            parts[at].request, parts[at].resource = segment.request, segment.resource
            count += 1
        parts[at].time += segment.end - segment.start
        waited[segment.span] = True
    return count
