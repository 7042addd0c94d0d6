"""What a run keeps of each incident."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.incidents.causes import IncidentCause, find_cause
from bperf_gui.behaviour.incidents.stretches import find_stretches
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.findings.plots import Series
from bperf_gui.inference.measures.observation import MS, Observation, share
from bperf_gui.tables.requests import Evidence

_POINTS = 300


class Incident(NamedTuple):
    start_ns: int
    end_ns: int
    requests: int
    """The slow ones."""
    arrivals: int
    """All that came while they did."""
    latency_ms: float
    """The mean of the slow ones."""
    longest_ms: float
    usual_ms: float
    rate_ratio: float
    """How often requests came, against the rest of the trace."""
    cause: IncidentCause
    example: Example | None
    points: Series
    """The latency of some of the slow requests and some of all, by the seconds since the trace began."""


def find_incidents(seen: Observation) -> list[Incident]:
    """In order of time."""
    behaviour, found = seen.behaviour, []
    if (seen.requests["evidence"] == Evidence.WAY_BACK).any():
        return []
    for stretch in find_stretches(behaviour):
        cause = find_cause(behaviour, stretch.rows, stretch.start_ns, stretch.end_ns)
        if not (stretch.stands_out or cause.is_from_outside):
            continue
        is_slow, latencies = np.zeros(len(seen.requests), bool), seen.latencies[stretch.rows]
        is_slow[stretch.rows] = True
        length = stretch.end_ns - stretch.start_ns
        during = np.count_nonzero(
            (behaviour.arrivals >= stretch.start_ns) & (behaviour.arrivals < stretch.end_ns)
        )
        usual_rate = share(len(is_slow) - during, behaviour.active.duration - length)
        found.append(
            Incident(
                stretch.start_ns,
                stretch.end_ns,
                len(stretch.rows),
                stretch.arrivals,
                float(latencies.mean()) / MS,
                float(latencies.max()) / MS,
                float(stretch.usual_ns) / MS,
                share(during / length, usual_rate),
                cause,
                seen.typical(is_slow, seen.latencies, "path", "requests", "threads"),
                _points(seen, stretch.rows),
            )
        )
    return sorted(found, key=lambda incident: incident.start_ns)


def _points(seen: Observation, slow: np.ndarray) -> Series:
    rows = np.union1d(*(rows[:: len(rows) // _POINTS + 1] for rows in (np.arange(len(seen.requests)), slow)))
    rows = np.union1d(rows, [slow[seen.latencies[slow].argmax()]])
    seconds = (seen.behaviour.arrivals[rows] - seen.trace.start_ns) / 1e9
    return seen.request_points(rows, seconds, seen.latencies[rows])
