"""One run's behaviour as the indicators see it, with what several of them need worked out once."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections import messaging
from bperf_gui.behaviour.projections.execution import cpu_use, residency
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.finding import Example, PathStep
from bperf_gui.inference.findings.plots import Series
from bperf_gui.inference.findings.waterfall import has_waterfall, waterfall
from bperf_gui.support.cores import shared_property
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.schema import NULL

MS = 1e6

_MOST_STEPS = 400
_RESIDENCY_SAMPLE = 20_000


class Observation:
    def __init__(
        self, behaviour: Behaviour, run: int, limits: Thresholds, front: Behaviour | None = None
    ) -> None:
        """Where `behaviour` is a tier behind the program under study, `front` is that program."""
        self.behaviour, self.run, self.limits, self._front = behaviour, run, limits, front or behaviour
        self.trace, self.requests = behaviour.trace, behaviour.requests
        self.latencies = behaviour.latencies

    @shared_property
    def network_cost(self) -> messaging.NetworkCost:
        return messaging.network_cost(self.behaviour)

    @shared_property
    def residency(self) -> dict[int, np.ndarray]:
        """Of many requests, that of evenly spaced ones."""
        stride = len(self.requests) // _RESIDENCY_SAMPLE + 1
        return residency(self.behaviour, np.arange(0, len(self.requests), stride))

    @shared_property
    def cpus(self) -> list[int]:
        """Those that the requests ran on, in any tier: a program may be confined to a few."""
        cpus = self.trace.spans.rows["cpu"][self.behaviour.account.waited[:-1]]
        return np.flatnonzero(np.bincount(cpus[cpus >= 0])).tolist()

    @shared_property
    def cpu_use(self) -> float | None:
        return cpu_use(self.trace, self.cpus, self.behaviour.active)

    @shared_property
    def small_sends(self) -> np.ndarray:
        """By message of the trace."""
        return messaging.is_small(self.trace.messages, self.limits.small_message_bytes)

    @shared_property
    def unqueued_ns(self) -> int:
        """All the latencies, less the waits for a free thread of the program.

        Those waits are spent behind like requests, so they shrink with whatever else is saved.
        """
        service, rows = self.behaviour.service, self.behaviour.rows
        programs = {service.resources.programs[at] for at in np.unique(service.program_of[rows]).tolist()}
        totals = self.behaviour.account.totals
        queued = sum(totals.get(Resource(ResourceKind.THREAD, program), 0) for program in programs)
        return int(self.latencies.sum() - queued)

    def within_lives(self, rows: np.ndarray, starts: Instants, ends: Instants) -> np.ndarray:
        """For each interval: how much of it lies between the arrival and the answer of that request."""
        arrivals, departures = self.behaviour.arrivals[rows], self.behaviour.departures[rows]
        return ends.clip(arrivals, departures) - starts.clip(arrivals, departures)

    def request_points(self, rows: np.ndarray, x: np.ndarray, times_ns: np.ndarray) -> Series:
        """For a plot in which each point leads to its request."""
        requests = [(self.run, number) for number in self.requests["id"][rows].tolist()]
        return Series("requests", x.tolist(), (times_ns / MS).tolist(), "points", requests)

    def count_messages(self, chosen: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """By request: how many of the chosen messages are its own, or the sum of their weights."""
        return self.behaviour.tally(np.where(chosen, self.behaviour.message_requests, NULL), weights)

    def per_request(self, total: float) -> float:
        return float(total) / max(len(self.requests), 1)

    def per_second(self, total: float) -> float:
        return float(total) * 1e9 / max(self.behaviour.active.duration, 1)

    def typical(
        self, affected: np.ndarray, by: np.ndarray, *tracks: str, lock: int | None = None
    ) -> Example | None:
        """An affected request with a usual figure and latency. Both arrays are by request."""
        rows = np.flatnonzero(affected)
        if not len(rows):
            return None
        # Of those near the median figure, the one whose latency is nearest to theirs.
        figures, quartiles = by[rows], [len(rows) // 4, 3 * len(rows) // 4]
        low, high = np.partition(figures, quartiles)[quartiles]
        alike = rows[(figures >= low) & (figures <= high)]
        distances = np.abs(self.latencies[alike] - np.median(self.latencies[rows]))
        nearest = alike[distances == distances.min()]
        row = int(nearest[by[nearest].argmin()])
        if self._front is not self.behaviour:
            row = int(self._front.front_rows(self.behaviour.rows[[row]])[0])
        return example_of(self._front, self.run, row, tracks, lock)


def example_of(
    behaviour: Behaviour, run: int, row: int, tracks: tuple[str, ...], lock: int | None = None
) -> Example:
    """One request, with its critical path."""
    segments, label = behaviour.path(row), behaviour.trace.thread_label
    drawn = _simplified(segments)[["start", "end", "thread", "state"]].tolist()
    return Example(
        run,
        int(behaviour.requests["id"][row]),
        *behaviour.life(row),
        tracks,
        [PathStep(label(thread), PathState(state).label, start, end) for start, end, thread, state in drawn],
        lock,
        waterfall(behaviour, row) if "path" in tracks and has_waterfall(behaviour, row) else [],
    )


def _simplified(segments: np.ndarray) -> np.ndarray:
    """Where there are too many to draw: the one at the middle of each of so many equal parts of the time."""
    if len(segments) <= _MOST_STEPS:
        return segments
    start, end = int(segments["start"][0]), int(segments["end"][-1])
    middles = start + ((np.arange(_MOST_STEPS) + 0.5) * ((end - start) / _MOST_STEPS)).astype(np.int64)
    kept = rows_at(segments, np.unique(segments["end"].searchsorted(middles, "right")))
    kept["start"][0], kept["end"] = start, np.append(kept["start"][1:], end)
    return kept


def median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 0.0


def share(part: float | np.integer, whole: float) -> float:
    return float(part / whole) if whole else 0.0
