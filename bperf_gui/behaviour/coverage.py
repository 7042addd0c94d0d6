"""Lays ranges of time over each thread's intervals. The cost is linear however much the ranges overlap."""

from typing import NamedTuple

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.arrays import Grouped, count_until, sorted_times


def concurrency(starts: Instants, ends: Instants) -> tuple[np.ndarray, np.ndarray]:
    """The times at which the number of open intervals changes, and that number from each on."""
    times = np.concatenate([sorted_times(ends), sorted_times(starts)])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(2 * (order >= len(ends)) - 1).clip(0)


class _Edges(NamedTuple):
    """For one end of each range."""

    row: np.ndarray
    """The interval at that time, or the last one before it."""
    passed: np.ndarray
    """How much of that interval has passed by then."""


class Coverage:
    def __init__(self, intervals: Grouped, groups: np.ndarray, starts: Instants, ends: Instants) -> None:
        self._rows = intervals.rows
        self._from = _edges(intervals, groups, starts)
        self._to = _edges(intervals, groups, np.maximum(starts, ends))

    def total(self, chosen: np.ndarray) -> np.ndarray:
        """By range: its time within the chosen intervals."""
        before, totals = np.zeros(len(self._rows) + 1, np.int64), np.empty(len(self._to.row), np.int64)
        _total(self._rows, np.append(chosen, False), self._from, self._to, before, totals)
        return totals

    def total_of(self, rows: np.ndarray) -> np.ndarray:
        """`total`, for a few intervals given by their rows in order. It does not go through the others."""
        durations = self._rows["end"][rows] - self._rows["start"][rows]
        before, marks = np.append(0, np.cumsum(durations)), np.append(rows, -1)

        def until(edges: _Edges) -> np.ndarray:
            at = count_until(rows, edges.row - 1)
            return before[at] + edges.passed * (marks[at] == edges.row)

        return until(self._to) - until(self._from)

    def weights(self) -> np.ndarray:
        """By interval: its time within ranges, counted once for each."""
        weights = np.zeros(len(self._rows) + 1, np.int64)
        _weigh(self._rows, self._from, self._to, np.zeros(len(weights), np.int32), weights)
        return weights[:-1]


def _edges(intervals: Grouped, groups: np.ndarray, times: Instants) -> _Edges:
    edges = _Edges(intervals.latest(groups, times), times.astype(np.int64))
    _place(intervals, np.ascontiguousarray(groups, np.int32), edges)
    return edges


@compiled
def _place(intervals: Grouped, groups: np.ndarray, edges: _Edges) -> None:
    """Turns the times in `edges.passed` into time passed. One before all intervals moves to the first."""
    for at in range(len(groups)):
        if edges.row[at] >= 0:
            interval = intervals.rows[edges.row[at]]
            edges.passed[at] = min(edges.passed[at], interval.end) - interval.start
        else:
            edges.row[at] = intervals.offsets[min(max(groups[at], 0), len(intervals.offsets) - 1)]
            edges.passed[at] = 0


@compiled
def _total(
    rows: np.ndarray, chosen: np.ndarray, begins: _Edges, ends: _Edges, before: np.ndarray, totals: np.ndarray
) -> None:
    for at in range(len(rows)):
        before[at + 1] = before[at] + (rows[at].end - rows[at].start) * chosen[at]
    for at in range(len(totals)):
        first, last = begins.row[at], ends.row[at]
        partial = ends.passed[at] * chosen[last] - begins.passed[at] * chosen[first]
        totals[at] = before[last] - before[first] + partial


@compiled
def _weigh(rows: np.ndarray, begins: _Edges, ends: _Edges, opened: np.ndarray, weights: np.ndarray) -> None:
    for at in range(len(begins.row)):
        opened[begins.row[at]] += 1
        opened[ends.row[at]] -= 1
        weights[begins.row[at]] -= begins.passed[at]
        weights[ends.row[at]] += ends.passed[at]
    depth = 0
    for at in range(len(rows)):
        depth += opened[at]
        weights[at] += depth * (rows[at].end - rows[at].start)
