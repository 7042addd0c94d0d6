"""Rows of intervals, summed up by column. The cost follows the number of columns, not of intervals."""

from typing import NamedTuple

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import Grouped, as_words

_BLOCK = 4
_START, _END = 0, 1
# A large group has running sums at evenly spaced ticks. They cost about as much memory as its blocks' sums.
_ROWS_FOR_A_TICK, _FEWEST_TICKS, _MOST_TICKS = 4, 6000, 32_000
# Moving a column's edges to the nearest ticks then shifts them by an eighth of a pixel at most.
_TICKS_IN_A_COLUMN = 4


class Summary(NamedTuple):
    times: np.ndarray
    """Nanoseconds by kind and column. However short an interval is, it counts for one."""
    owners: np.ndarray
    """By column: the interval that fills it, or -1."""


class _Ticks(NamedTuple):
    first_ns: int
    step_ns: int
    sums: np.ndarray
    """By tick and kind: the time before it."""
    holders: np.ndarray
    """By tick: the interval that lasts until the next one, or -1."""

    def summarise(self, edges: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Fills `times`, and returns the owners."""
        ticks = (edges - self.first_ns + self.step_ns // 2) // self.step_ns
        sums = self.sums.take(ticks, axis=0, mode="clip")
        times[:] = np.rint((sums[1:] - sums[:-1]).T * (np.diff(edges) / (np.diff(ticks) * self.step_ns)))
        firsts, lasts = self.holders.take([ticks[:-1], ticks[1:] - 1], mode="clip")
        return np.where(firsts == lasts, firsts, -1)


class Intervals:
    """Groups of intervals. Within a group they are in order and do not overlap. Each has a kind."""

    def __init__(self, intervals: Grouped, kinds: np.ndarray, kind_count: int) -> None:
        """The records must begin with `start` and `end`."""
        self.rows, self.offsets = intervals
        self.kinds = kinds.astype(np.uint8)
        self._words = as_words(self.rows)
        self._block_starts = self._words[::_BLOCK, _START].copy()
        self._before = np.zeros((len(self.rows) // _BLOCK + 1, kind_count), np.int64)
        _sum_blocks(self._words, self.kinds, self._before)
        self._ticks: dict[int, _Ticks] = {}
        for group in np.flatnonzero(np.diff(self.offsets) >= _ROWS_FOR_A_TICK * _FEWEST_TICKS).tolist():
            self._ticks[group] = self._ticks_of(group)

    def _ticks_of(self, group: int) -> _Ticks:
        """They reach one step beyond each end, so that what lies outside is empty."""
        low, high = self.bounds(group)
        count = min((high - low) // _ROWS_FOR_A_TICK, _MOST_TICKS)
        start, end = int(self.rows["start"][low]), int(self.rows["end"][high - 1])
        step = (end - start) // count + 1
        times, owners = self.summary(group, start + step * np.arange(-1, count + 2))
        sums = np.zeros((count + 3, len(times)), np.int64)
        np.cumsum(times.T, axis=0, out=sums[1:])
        return _Ticks(start - step, step, sums, owners)

    def bounds(self, group: int) -> tuple[int, int]:
        if not 0 <= group < len(self.offsets) - 1:
            return 0, 0
        return int(self.offsets[group]), int(self.offsets[group + 1])

    def summary(self, group: int, edges: np.ndarray, into: np.ndarray | None = None) -> Summary:
        """`into` is zeros for the times."""
        times = np.zeros((self._before.shape[1], len(edges) - 1), np.int64) if into is None else into
        # The search reads all over a large trace, and so waits for memory at each column.
        ticks = self._ticks.get(group) if len(edges) > 2 else None
        if ticks and edges[1] - edges[0] >= _TICKS_IN_A_COLUMN * ticks.step_ns:
            return Summary(times, ticks.summarise(edges, times))
        owners = np.empty(len(edges) - 1, np.int64)
        tables = self._words, self._block_starts, self.kinds, self._before
        _summarise(*tables, *self.bounds(group), edges, np.empty_like(edges), times, owners)
        return Summary(times, owners)

    def nearest(self, group: int, time_ns: int, reach_ns: int) -> int | None:
        """The interval that holds this instant, or else the nearest within reach."""
        low, high = self.bounds(group)
        after = low + int(self.rows["start"][low:high].searchsorted(time_ns, "right"))
        distances = {}
        if after > low:
            distances[after - 1] = time_ns + 1 - int(self.rows["end"][after - 1])
        if after < high:
            distances[after] = int(self.rows["start"][after]) - time_ns
        row = min(distances, key=distances.__getitem__, default=None)
        return row if row is not None and distances[row] <= reach_ns else None


def long_runs(owners: np.ndarray, least: int) -> list[list[int]]:
    """[first column, end column, owner] for each owner of at least so many columns in a row."""
    runs = np.empty((len(owners) // least + 1, 3), np.int64)
    found: list[list[int]] = runs[: _find_runs(owners, least, runs)].tolist()
    return found


@compiled
def _find_runs(owners: np.ndarray, least: int, runs: np.ndarray) -> int:
    count, first = 0, 0
    for column in range(1, len(owners) + 1):
        if column == len(owners) or owners[column] != owners[first]:
            if column - first >= least and owners[first] != -1:
                runs[count, 0], runs[count, 1], runs[count, 2] = first, column, owners[first]
                count += 1
            first = column
    return count


@compiled
def _sum_blocks(words: np.ndarray, kinds: np.ndarray, before: np.ndarray) -> None:
    for block in range(1, len(before)):
        for kind in range(before.shape[1]):
            before[block, kind] = before[block - 1, kind]
        for row in range((block - 1) * _BLOCK, block * _BLOCK):
            before[block, kinds[row]] += max(words[row, _END] - words[row, _START], 1)


@compiled
def _find_firsts(
    words: np.ndarray, block_starts: np.ndarray, low: int, high: int, edges: np.ndarray, firsts: np.ndarray
) -> None:
    """By edge: the first row that starts at or after it.

    The search is in the small table. The reads of the wide one depend on no other, so the CPU overlaps them.
    """
    block, stop = low // _BLOCK, (high - 1) // _BLOCK + 1
    for at in range(len(edges)):
        stride = 1
        while block + stride < stop and block_starts[block + stride] < edges[at]:
            block += stride
            stride *= 2
        while stride > 1:
            stride //= 2
            if block + stride < stop and block_starts[block + stride] < edges[at]:
                block += stride
        firsts[at] = block * _BLOCK
    for at in range(len(edges)):
        first = max(firsts[at], low)
        for row in range(first, min(firsts[at] + _BLOCK, high)):
            first += words[row, _START] < edges[at]
        firsts[at] = first


@compiled
def _summarise(
    words: np.ndarray,
    block_starts: np.ndarray,
    kinds: np.ndarray,
    before: np.ndarray,
    low: int,
    high: int,
    edges: np.ndarray,
    firsts: np.ndarray,
    times: np.ndarray,
    owners: np.ndarray,
) -> None:
    _find_firsts(words, block_starts, low, high, edges, firsts)
    for column in range(len(owners)):
        begin, end, first, stop = edges[column], edges[column + 1], firsts[column], firsts[column + 1]
        if end == begin:  # A column narrower than a nanosecond shows the whole of it.
            end += 1
            while stop < high and words[stop, _START] < end:
                stop += 1
        row = first - 1 if first > low and words[first - 1, _END] > begin else first
        fills = row + 1 == stop and words[row, _START] <= begin and words[row, _END] >= end
        owners[column] = row if fills else -1
        while row < stop:
            if row % _BLOCK == 0 and row >= first and row + _BLOCK < stop:
                block = (stop - 1) // _BLOCK
                for kind in range(len(times)):
                    times[kind, column] += before[block, kind] - before[row // _BLOCK, kind]
                row = block * _BLOCK
            times[kinds[row], column] += max(min(words[row, _END], end) - max(words[row, _START], begin), 1)
            row += 1
