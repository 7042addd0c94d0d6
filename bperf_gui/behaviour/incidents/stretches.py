"""Finds when requests were slow. The rest of the trace says what is usual."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.support.thresholds import incidents as limits
from bperf_gui.tables.schema import MISSING, NULL


class Stretch(NamedTuple):
    rows: np.ndarray
    """Its slow requests, in order."""
    start_ns: int
    end_ns: int
    usual_ns: float
    """What requests of their kinds take."""
    arrivals: int
    """All that came while the slow ones did."""
    stands_out: bool
    """Most requests in it are slow, and such stretches do not recur throughout the trace."""


def usual_latencies(behaviour: Behaviour) -> np.ndarray:
    """By request: the median of its endpoint, or else of all."""
    latencies = behaviour.latencies
    usual = np.full(len(latencies), np.median(latencies))
    names = names_of(behaviour.service).of_requests[behaviour.rows] + 1
    for name in np.flatnonzero(np.bincount(names)[1:]) + 1:
        own = names == name
        # An endpoint that is too rare to have a usual time is never slow.
        usual[own] = np.median(latencies[own]) if own.sum() >= limits.FEWEST_SLOW else latencies[own]
    return usual


def _was_under_way(behaviour: Behaviour, rows: np.ndarray) -> bool:
    """Whether most of these requests came on connections from before the trace, as in a ring's snapshot."""
    descriptors = behaviour.requests["descriptor"][rows]
    opened = behaviour.trace.descriptors["opened"][descriptors[descriptors != NULL]]
    return 2 * int(np.count_nonzero(opened == MISSING)) > len(rows)


def find_stretches(behaviour: Behaviour) -> list[Stretch]:
    """The costliest few."""
    if len(behaviour.requests) < limits.FEWEST_REQUESTS:
        return []
    latencies, usual = behaviour.latencies, usual_latencies(behaviour)
    is_slow = latencies >= limits.SLOW_FACTOR * usual
    slow = np.flatnonzero(is_slow)
    if len(slow) < limits.FEWEST_SLOW:
        return []
    slow = slow[np.argsort(behaviour.arrivals[slow], kind="stable")]
    starts, reach = behaviour.arrivals[slow], np.maximum.accumulate(behaviour.departures[slow])
    quick = np.sort(behaviour.arrivals[~is_slow])
    between = quick.searchsorted(starts[1:]) - quick.searchsorted(reach[:-1])
    firsts = np.append(0, np.flatnonzero(between > limits.MOST_QUICK_BETWEEN) + 1)
    lasts = np.append(firsts[1:], len(slow)) - 1
    costs = np.add.reduceat((latencies - usual)[slow], firsts)
    order = np.argsort(-costs, kind="stable")
    recurring = costs[order[limits.RECURRING - 1]] if len(order) >= limits.RECURRING else 0

    found = []
    for at in order[: limits.MOST_INCIDENTS].tolist():
        rows, start, end = np.sort(slow[firsts[at] : lasts[at] + 1]), starts[firsts[at]], reach[lasts[at]]
        is_first = quick.searchsorted(start) <= limits.MOST_QUICK_BETWEEN
        is_warm_up = is_first and not _was_under_way(behaviour, rows)
        shortest = limits.LONGEST_WARM_UP_NS if is_warm_up else limits.SHORTEST_NS
        if len(rows) >= limits.FEWEST_SLOW and end - start >= shortest and costs[at] >= limits.LEAST_COST_NS:
            arrivals = len(rows) + int(quick.searchsorted(starts[lasts[at]]) - quick.searchsorted(start))
            stands_out = 2 * len(rows) >= arrivals and costs[at] >= limits.RARE_FACTOR * recurring
            found.append(Stretch(rows, int(start), int(end), usual[rows].mean(), arrivals, bool(stands_out)))
    return found
