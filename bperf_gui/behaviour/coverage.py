"""Lays ranges of time over each thread's intervals. The cost is linear however much the ranges overlap."""

import numpy as np

from bperf_gui.tables.arrays import Grouped, sorted_times


def concurrency(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at which the number of open intervals changes, and that number from each on."""
    times = np.concatenate([sorted_times(ends), sorted_times(starts)])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(2 * (order >= len(ends)) - 1).clip(0)


class Coverage:
    def __init__(self, intervals: Grouped, groups: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        rows = intervals.rows
        self._starts = np.append(rows["start"], 0)
        self._durations = np.append(rows["end"], 0) - self._starts
        self._from, self._head = self._position(intervals, groups, starts)
        self._to, self._tail = self._position(intervals, groups, np.maximum(starts, ends))

    def _position(
        self, intervals: Grouped, groups: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The interval at each time, or the last one before it, and how much of it has passed by then."""
        found = intervals.latest(groups, times)
        passed = np.minimum(times - self._starts[found], self._durations[found])
        early = np.flatnonzero(found < 0)
        found[early] = intervals.offsets[np.clip(groups[early], 0, len(intervals.offsets) - 1)]
        passed[early] = 0
        return found, passed

    @property
    def sizes(self) -> np.ndarray:
        """By range: about how many intervals it covers."""
        return self._to - self._from + 1

    def total(self, chosen: np.ndarray) -> np.ndarray:
        """By range: its time within the chosen intervals."""
        chosen = np.append(chosen, False)
        counted = self._durations * chosen
        before = np.cumsum(counted) - counted
        until_end = before[self._to] + self._tail * chosen[self._to]
        return until_end - before[self._from] - self._head * chosen[self._from]

    def total_of(self, rows: np.ndarray) -> np.ndarray:
        """`total`, for a few intervals given by their rows in order. It does not go through the others."""
        before, marks = np.append(0, np.cumsum(self._durations[rows])), np.append(rows, -1)
        first, last = rows.searchsorted(self._from), rows.searchsorted(self._to)
        until_end = before[last] + self._tail * (marks[last] == self._to)
        return until_end - before[first] - self._head * (marks[first] == self._from)

    def weights(self) -> np.ndarray:
        """By interval: its time within ranges, counted once for each."""
        size = len(self._durations)
        depth = np.cumsum(np.bincount(self._from, minlength=size) - np.bincount(self._to, minlength=size))
        partial = np.bincount(self._to, self._tail, size) - np.bincount(self._from, self._head, size)
        return (depth * self._durations + partial)[:-1]

    def pairs(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(range, interval) for each chosen interval that a range may touch."""
        marked = np.flatnonzero(chosen)
        firsts = marked.searchsorted(self._from)
        counts = marked.searchsorted(self._to, "right") - firsts
        ranges = np.repeat(np.arange(len(counts)), counts)
        return ranges, marked[np.arange(len(ranges)) + (firsts - (np.cumsum(counts) - counts))[ranges]]
