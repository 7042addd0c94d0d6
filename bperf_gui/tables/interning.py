"""Numbers distinct pairs of integers, and with that the nodes of a tree of stacks."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import first_slot, hash_slots

_FRAMES_AT_ONCE = 1 << 20


class Pairs:
    """Each distinct pair gets the next number. In a tree it is (parent, item); roots have no parent."""

    def __init__(self) -> None:
        self._pairs = np.zeros((0, 2), np.int64)
        self._slots = np.zeros(1, np.int32)  # number + 1
        self._count = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return int(self._count[0])

    @property
    def firsts(self) -> np.ndarray:
        return self._pairs[: len(self), 0]

    @property
    def seconds(self) -> np.ndarray:
        return self._pairs[: len(self), 1]

    def numbers(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        self._reserve(len(firsts))
        numbers = np.empty(len(firsts), np.int64)
        _number_all(self._pairs, self._slots, self._count, _words(firsts), _words(seconds), numbers)
        return numbers

    def paths(self, roots: np.ndarray, depths: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Adds a path below each root, and gives its last node. `items` has each path's, the last first."""
        self._reserve(len(items))
        ends = np.array(roots, np.int64)
        _add_paths(self._pairs, self._slots, self._count, _words(depths), _words(items), ends)
        return ends

    def merged(self, parents: np.ndarray, items: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Adds a whole tree, and gives each of its nodes' new number.

        A node with a negative item counts as its parent, as does one that `folds` and has its parent's item.
        """
        self._reserve(len(items))
        numbers = np.empty(len(items), np.int64)
        _merge(self._pairs, self._slots, self._count, _words(parents), _words(items), _words(folds), numbers)
        return numbers

    def _reserve(self, more: int) -> None:
        if len(self) + more > len(self._pairs):
            firsts, seconds = self.firsts, self.seconds
            room = 2 * len(self) + more
            self._pairs, self._slots = np.empty((room, 2), np.int64), np.zeros(hash_slots(room), np.int32)
            self._count[0] = 0
            self.numbers(firsts, seconds)


def ancestries(parents: np.ndarray, nodes: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For some of `nodes` at a time: which, their depths, and each with its ancestors, itself first."""
    parents, nodes = _words(parents), _words(nodes)
    depths = np.append(depths_in(parents) + 1, 0)[np.maximum(nodes, -1)]
    totals, first = np.cumsum(depths), 0
    while first < len(nodes):
        last = max(int(totals.searchsorted(totals[first] + _FRAMES_AT_ONCE)), first + 1)
        lines = np.empty(int(depths[first:last].sum()), np.int64)
        _list_ancestors(parents, nodes[first:last], lines)
        yield slice(first, last), depths[first:last], lines
        first = last


def depths_in(parents: np.ndarray) -> np.ndarray:
    """Roots have 0. Parents come before their children."""
    return summed_down(parents, np.ones(len(parents), np.int64)) - 1


def summed_down(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each node's value with those of its ancestors."""
    sums = np.array(values, np.int64)
    _sum_down(_words(parents), sums)
    return sums


def summed_up(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each node's value with those of its descendants."""
    sums = np.array(values, np.float64)
    _sum_up(_words(parents), sums)
    return sums


def nearest_marked(parents: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each node: itself if it is marked, or else its nearest ancestor that is, or -1."""
    tree = Pairs()
    nodes = tree.merged(parents, np.where(marked, np.arange(len(marked)), -1), np.zeros(len(marked)))
    return np.append(tree.seconds, -1)[nodes]


def kept_depths(depths: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The depths of paths whose items each become `counts` items; a mask serves too."""
    totals = np.concatenate([[0], np.cumsum(counts)])
    return np.diff(totals[np.concatenate([[0], np.cumsum(depths)])])


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The numbers of all these ranges, one after another."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(int(counts.sum()))


def _words(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.int64, ["C", "W"])


@compiled
def _number(pairs: np.ndarray, slots: np.ndarray, count: np.ndarray, first: int, second: int) -> int:
    mixed = first * 0x2545F4914F6CDD1D + second
    slot = first_slot(mixed ^ (mixed >> 31), len(slots))
    while slots[slot]:
        number = np.int64(slots[slot]) - 1
        if pairs[number, 0] == first and pairs[number, 1] == second:
            return number  # type: ignore[return-value]
        slot = (slot + 1) & (len(slots) - 1)
    pairs[count[0], 0], pairs[count[0], 1] = first, second
    count[0] += 1
    slots[slot] = count[0]
    return count[0] - 1


@compiled
def _number_all(
    pairs: np.ndarray,
    slots: np.ndarray,
    count: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    numbers: np.ndarray,
) -> None:
    for index in range(len(firsts)):
        numbers[index] = _number(pairs, slots, count, firsts[index], seconds[index])


@compiled
def _add_paths(
    pairs: np.ndarray,
    slots: np.ndarray,
    count: np.ndarray,
    depths: np.ndarray,
    items: np.ndarray,
    ends: np.ndarray,
) -> None:
    first = 0
    for path in range(len(depths)):
        for at in range(first + depths[path] - 1, first - 1, -1):
            ends[path] = _number(pairs, slots, count, ends[path], items[at])
        first += depths[path]


@compiled
def _merge(
    pairs: np.ndarray,
    slots: np.ndarray,
    count: np.ndarray,
    parents: np.ndarray,
    items: np.ndarray,
    folds: np.ndarray,
    numbers: np.ndarray,
) -> None:
    for node in range(len(items)):
        parent = numbers[parents[node]] if parents[node] >= 0 else -1
        is_repeat = folds[node] != 0 and parent >= 0 and pairs[parent, 1] == items[node]
        numbers[node] = (
            parent if items[node] < 0 or is_repeat else _number(pairs, slots, count, parent, items[node])
        )


@compiled
def _list_ancestors(parents: np.ndarray, nodes: np.ndarray, lines: np.ndarray) -> None:
    at = 0
    for node in nodes:
        while node >= 0:
            lines[at], node = node, parents[node]
            at += 1


@compiled
def _sum_down(parents: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(parents)):
        if parents[node] >= 0:
            sums[node] += sums[parents[node]]


@compiled
def _sum_up(parents: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] >= 0:
            sums[parents[node]] += sums[node]
