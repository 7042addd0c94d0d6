"""Measures the load where none is given: the number of concurrent clients, or their request rate."""

import itertools

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.execution import reached_in_flight
from bperf_gui.state.losses import Windows
from bperf_gui.support.thresholds.fixed import (
    FEWEST_RATES,
    FEWEST_REQUESTS_OF_A_LEVEL,
    FEWEST_ROUNDS_OF_A_LEVEL,
    FEWEST_SLICES_OF_A_LEVEL,
    LONGEST_DIP,
    MORE_THAN_AN_OVERLAP,
    SAME_LOAD,
    SOON_AFTER_AN_ANSWER,
)
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.arrays import count_until, sorted_times

_SLICES = 96
# Random arrivals in a slice vary by their square root, which must stay well within `SAME_LOAD`.
_ARRIVALS_IN_A_SLICE = 40

Parts = list[tuple[int, np.ndarray]]


def measured_load(behaviour: Behaviour) -> int:
    return max(reached_in_flight(behaviour, MORE_THAN_AN_OVERLAP), 1)


def split_by_load(behaviour: Behaviour) -> Parts:
    """(load, rows of its requests), lightest first. A level is a stretch of time with a steady offered load.

    That is the number of clients; where they do not wait for their answers, the requests a second. Requests
    on the way between two levels are left out.
    """
    if len(behaviour.requests) < FEWEST_REQUESTS_OF_A_LEVEL:
        return []
    starts = np.minimum(behaviour.arrivals, behaviour.requests["start"])
    if not _wait_for_answers(starts, behaviour.departures):
        rates = _levels(starts, *_rates(starts))
        if len(rates) >= FEWEST_RATES:
            return rates
    parts = _levels(starts, *_clients(behaviour, starts))
    return [(load, rows) for load, rows in parts if len(rows) >= FEWEST_ROUNDS_OF_A_LEVEL * load]


def _wait_for_answers(starts: Instants, ends: Instants) -> bool:
    """Whether most requests come right after an answer, as in a closed loop."""
    ends = sorted_times(ends)
    last = count_until(ends, starts) - 1
    inner = (last >= 0) & (last < len(ends) - 1)
    soon = starts[inner] - ends[last[inner]] <= SOON_AFTER_AN_ANSWER * np.diff(ends)[last[inner]]
    return 2 * int(np.count_nonzero(soon)) >= len(soon)


def _rates(starts: Instants) -> tuple[np.ndarray, np.ndarray]:
    """The edges of slices with equally many arrivals, and each one's arrivals a second."""
    step = max(len(starts) // _SLICES, _ARRIVALS_IN_A_SLICE)
    edges = sorted_times(starts)[::step]
    return edges, step * 1e9 / np.diff(edges).clip(1)


def _clients(behaviour: Behaviour, starts: Instants) -> tuple[np.ndarray, np.ndarray]:
    """The edges of equal slices of time, and how many clients each has.

    One that keeps its connection counts from its first request to its last. The others count as the most that
    have a request in flight at once.
    """
    ends, connections = behaviour.departures, behaviour.requests["descriptor"]
    if connections.min() >= 0 and np.bincount(connections).max() > 1:
        _, connection = np.unique(connections, return_inverse=True)
        first, last = np.full(connection.max() + 1, ends.max()), np.full(connection.max() + 1, starts.min())
        np.minimum.at(first, connection, starts)
        np.maximum.at(last, connection, ends)
        starts, ends = first, last
    edges = starts.min() + np.arange(_SLICES + 1) * ((ends.max() - starts.min()) // _SLICES + 1)
    times = np.concatenate([sorted_times(ends), edges, sorted_times(starts)])
    order = np.argsort(times, kind="stable")
    counts = np.cumsum(np.repeat([-1, 0, 1], [len(ends), len(edges), len(starts)])[order]).clip(0)
    lengths, clients = np.diff(times[order]), []
    for earlier, following in itertools.pairwise(
        np.flatnonzero((order >= len(ends)) & (order <= len(ends) + _SLICES))
    ):
        time_at = np.cumsum(np.bincount(counts[earlier:following], lengths[earlier:following])[1:])
        clients.append(
            time_at.searchsorted((1 - MORE_THAN_AN_OVERLAP) * time_at[-1]) + 1 if len(time_at) else 0
        )
    # Clients that are slow to send again leave dips. Fill those without moving the steps between levels.
    most = _sliding(np.pad(clients, LONGEST_DIP), LONGEST_DIP).max(axis=1)
    filled = _sliding(most, LONGEST_DIP).min(axis=1)[LONGEST_DIP:-LONGEST_DIP]
    # At the end, the last clients finish one after another. That is no lighter load.
    last = np.flatnonzero(filled * SAME_LOAD > filled.max())[-1:].sum()
    if last + LONGEST_DIP >= _SLICES:
        filled[last + 1 :] = 0
    return edges, filled * (np.array(clients) > 0)


def _sliding(values: np.ndarray, width: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, width // 2, mode="edge"), width)


def _levels(starts: Instants, edges: np.ndarray, loads: np.ndarray) -> Parts:
    """Greedy: the load that most slices are near becomes a level, and the search repeats on the rest."""
    busy = np.flatnonzero(loads)
    if len(busy) < FEWEST_SLICES_OF_A_LEVEL:
        return []
    smooth = np.median(_sliding(loads[busy], 3), axis=1)
    near = np.maximum.outer(smooth, smooth) < SAME_LOAD * np.minimum.outer(smooth, smooth)
    free, level_of = np.ones(len(busy), bool), np.zeros(len(loads) + 1, int)
    while free.any():
        chosen = near[((near & free).sum(axis=1) * free).argmax()] & free
        free &= ~chosen
        load = round(float(np.median(smooth[chosen])))
        runs = np.split(np.flatnonzero(chosen), np.flatnonzero(np.diff(np.flatnonzero(chosen)) > 1) + 1)
        for run in runs:
            level_of[busy[run]] = load * (len(run) >= FEWEST_SLICES_OF_A_LEVEL)
    levels = level_of[count_until(edges, starts) - 1]
    parts = [(load, np.flatnonzero(levels == load)) for load in np.unique(level_of[level_of > 0]).tolist()]
    return [(load, rows) for load, rows in parts if len(rows) >= FEWEST_REQUESTS_OF_A_LEVEL]


def part_of(behaviour: Behaviour, rows: np.ndarray) -> Behaviour:
    """Only these requests. The part counts as under load throughout each run of consecutive ones."""
    firsts = np.append(0, np.flatnonzero(np.diff(rows) > 1) + 1)
    starts, ends = behaviour.arrivals[rows], behaviour.departures[rows]
    return behaviour.part(
        rows, Windows.union(np.minimum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts))
    )
