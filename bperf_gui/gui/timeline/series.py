"""Instants, with or without a value, summed up by column."""

import numpy as np

from bperf_gui.support.compiled import compiled

_BLOCK = 32
_POINTS_IN_A_COLUMN = 4


class Marks:
    """Things that happen at an instant, in order of time. `rows` says where each is in its own table."""

    def __init__(self, times: np.ndarray, threads: np.ndarray, rows: np.ndarray) -> None:
        order = np.argsort(times, kind="stable")
        self.times, self.threads, self.rows = times[order], threads[order], rows[order]
        self._by_thread = np.argsort(self.threads, kind="stable")
        self._sorted_threads, self._times_by_thread = (
            self.threads[self._by_thread],
            self.times[self._by_thread],
        )
        self._last_counts = b"", np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.times)

    def counts(self, edges: np.ndarray, thread: int | None = None) -> np.ndarray:
        """One paint asks for the same counts for its scale, its bars and its title."""
        if thread is not None:
            return np.diff(self._times_by_thread[self._part_of(thread)].searchsorted(edges))
        if self._last_counts[0] != (asked := edges.tobytes()):
            self._last_counts = asked, np.diff(self.times.searchsorted(edges))
        return self._last_counts[1]

    def of_thread(self, thread: int, start_ns: int, end_ns: int) -> np.ndarray:
        """The places of a thread's marks within a range."""
        part = self._part_of(thread)
        low, high = self._times_by_thread[part].searchsorted([start_ns, end_ns])
        return self._by_thread[part][low:high]

    def between(self, start_ns: int, end_ns: int) -> slice:
        return slice(*self.times.searchsorted([start_ns, end_ns]).tolist())

    def _part_of(self, thread: int) -> slice:
        # A key of another type would make NumPy convert the whole array.
        keys = np.array([thread, thread + 1], self._sorted_threads.dtype)
        return slice(*self._sorted_threads.searchsorted(keys).tolist())


class Values:
    """A value at each of some times, which are in order."""

    def __init__(self, times: np.ndarray, values: np.ndarray) -> None:
        self.times, self.values = np.array(times, np.int64), np.array(values, np.int64)
        blocks = self.values[: len(values) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
        firsts = np.arange(len(blocks)) * _BLOCK
        self._least, self._most = firsts + blocks.argmin(axis=1), firsts + blocks.argmax(axis=1)
        self.highest = int(self.values.max(initial=0))

    def at(self, time_ns: int) -> int:
        """Where each value holds until the next, and zero holds before the first."""
        after = int(self.times.searchsorted(time_ns, "right"))
        return int(self.values[after - 1]) if after else 0

    def steps(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By column: the least and the most that `at` is there."""
        if not len(self.values):
            return np.zeros(len(edges) - 1, np.int64), np.zeros(len(edges) - 1, np.int64)
        firsts = self.times.searchsorted(edges, "right")
        least, most = self._extremes(firsts)
        entering = np.where(firsts[:-1] > 0, self.values[firsts[:-1] - 1], 0)
        return (
            np.where(least < 0, entering, np.minimum(self.values[least], entering)),
            np.where(most < 0, entering, np.maximum(self.values[most], entering)),
        )

    def sample(self, edges: np.ndarray) -> np.ndarray:
        """The places of the points to draw: all, or in a crowded column its extremes and a few between."""
        firsts = self.times.searchsorted(edges)
        count, room = firsts[-1] - firsts[0], _POINTS_IN_A_COLUMN * (len(edges) - 1)
        if count <= room:
            return np.arange(firsts[0], firsts[-1])
        places = np.empty(room, np.int64)
        return places[: _pick(firsts, *self._extremes(firsts), places)]

    def _extremes(self, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        least, most = np.full((2, len(firsts) - 1), -1)
        _find_extremes(self.values, self._least, self._most, firsts, least, most)
        return least, most


@compiled
def _find_extremes(
    values: np.ndarray,
    block_least: np.ndarray,
    block_most: np.ndarray,
    firsts: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> None:
    for column in range(len(least)):
        at, stop = firsts[column], firsts[column + 1]
        if at == stop:
            continue
        lowest = highest = at
        while at < stop:
            if at % _BLOCK == 0 and at + _BLOCK <= stop:
                low, high = block_least[at // _BLOCK], block_most[at // _BLOCK]
                at += _BLOCK
            else:
                low = high = at
                at += 1
            lowest = low if values[low] < values[lowest] else lowest
            highest = high if values[high] > values[highest] else highest
        least[column], most[column] = lowest, highest


@compiled
def _pick(firsts: np.ndarray, least: np.ndarray, most: np.ndarray, places: np.ndarray) -> int:
    count = 0
    for column in range(len(least)):
        size = firsts[column + 1] - firsts[column]
        taken = min(size, _POINTS_IN_A_COLUMN)
        for step in range(taken):
            places[count + step] = firsts[column] + step * size // taken
        if size > taken:
            places[count], places[count + 1] = least[column], most[column]
        count += taken
    return count
