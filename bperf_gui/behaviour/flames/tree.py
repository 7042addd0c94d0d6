"""A flame graph: a tree of labelled frames, each with the time that is spent in it."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from bperf_gui.tables.arrays import record
from bperf_gui.tables.interning import Pairs, depths_in, summed_down, summed_up
from bperf_gui.tables.schema import NULL

ROOT = 0
SHARE = record(request="i8", node="i8", ns="f8")
"""What one request, by its row, adds to one node's own time."""


class FrameRole(Enum):
    """What a frame stands for. The first six are functions."""

    PROGRAM = auto()
    SERVER = auto()  # a packaged one, such as PostgreSQL
    LIBRARY = auto()
    RUNTIME = auto()
    KERNEL = auto()
    UNNAMED = auto()
    PROCESS = auto()
    NAME = auto()  # an endpoint or a query
    STEP = auto()  # from a waiter into the holder, or from one tier into the next
    RUNNING = auto()
    RUN_QUEUE = auto()
    BLOCKED = auto()


class Label(NamedTuple):
    name: str
    role: FrameRole
    file: str | None = None
    binary: str = ""


class Function(NamedTuple):
    """One label's time over the whole graph. A recursive call counts once."""

    label: int
    total: float
    own: float
    before: float


@dataclass(frozen=True, eq=False)
class Flame:
    """Nodes are columns. A parent comes before its children, and the first node is the whole."""

    labels: list[Label]
    parents: np.ndarray
    label: np.ndarray
    line: np.ndarray
    """The source line that has most of the node's time, or NULL."""
    own: np.ndarray
    """Nanoseconds in the node and in none of its children: for each request, where there are requests."""
    own_before: np.ndarray | None = None
    """The same in the graph that this one is held against."""
    shares: np.ndarray = field(default_factory=lambda: np.zeros(0, SHARE))
    notes: tuple[str, ...] = ()
    """What is missing from its stacks, and how to record it."""

    def __len__(self) -> int:
        return len(self.parents)

    @functools.cached_property
    def total(self) -> np.ndarray:
        return summed_up(self.parents, self.own)

    @functools.cached_property
    def total_before(self) -> np.ndarray:
        return np.zeros(len(self)) if self.own_before is None else summed_up(self.parents, self.own_before)

    @functools.cached_property
    def depth(self) -> np.ndarray:
        return depths_in(self.parents)

    @property
    def names_user_code(self) -> bool:
        roles = FrameRole.PROGRAM, FrameRole.SERVER, FrameRole.LIBRARY, FrameRole.RUNTIME
        return any(label.role in roles and not label.name.startswith("[") for label in self.labels)

    def label_of(self, node: int) -> Label:
        return self.labels[self.label[node]]

    def path(self, node: int) -> list[int]:
        """From below the root down to the node."""
        nodes = []
        while node > ROOT:
            nodes.append(node)
            node = int(self.parents[node])
        return nodes[::-1]

    def stacks(self) -> Iterator[tuple[list[int], float, float]]:
        """Each path that has time of its own, with that time, and with the time before."""
        before = np.zeros(len(self)) if self.own_before is None else self.own_before
        for node in np.flatnonzero((self.own > 0) | (before > 0)).tolist():
            yield self.path(node), float(self.own[node]), float(before[node])

    def with_roles(self, *roles: FrameRole) -> np.ndarray:
        """A mask of nodes."""
        return np.array([label.role in roles for label in self.labels])[self.label]

    def outermost(self, chosen: np.ndarray) -> np.ndarray:
        """Of a mask of nodes, those that lie inside no other."""
        return chosen & (summed_down(self.parents, chosen) == 1)

    def without(self, *roles: FrameRole) -> "Flame":
        """The time of those frames goes to their callers."""
        return rebuilt(self, np.where(self.with_roles(*roles), NULL, self.label), self.labels)

    def against(self, before: "Flame") -> "Flame":
        """One tree that has both graphs' frames."""
        # A fix moves files and lines, and may rename the binary. But two tiers each have their own `main`.
        labels = list(self.labels)
        exact = {(label.name, label.role, label.binary): at for at, label in enumerate(labels)}
        by_name = {(label.name, label.role): at for at, label in enumerate(labels)}
        binaries = {label.binary for label in labels}

        def number(label: Label) -> int:
            found = exact.get((label.name, label.role, label.binary))
            if found is None and label.binary not in binaries:
                found = by_name.get((label.name, label.role))
            if found is None:
                labels.append(label)
            return len(labels) - 1 if found is None else found

        theirs = np.array(list(map(number, before.labels)))[before.label]
        theirs[ROOT] = self.label[ROOT]
        both = Flame(
            labels,
            np.append(self.parents, np.where(before.parents < 0, NULL, before.parents + len(self))),
            np.append(self.label, theirs),
            np.append(self.line, before.line),
            np.append(self.own, np.zeros(len(before))),
            np.append(np.zeros(len(self)), before.own),
            self.shares,
            self.notes,
        )
        return rebuilt(both, both.label, labels)

    def functions(self) -> list[Function]:
        """The largest first."""
        is_first = ~_recurs(self)
        is_first[ROOT] = False
        columns = (self.total * is_first, self.own, self.total_before * is_first)
        sums = [np.bincount(self.label, column, len(self.labels)) for column in columns]
        order = np.argsort(-sums[0], kind="stable")
        order = order[(sums[0][order] > 0) | (sums[2][order] > 0)]
        return [
            Function(*row)
            for row in zip(order.tolist(), *(column[order].tolist() for column in sums), strict=True)
        ]

    def callers(self, label: int) -> list[Function]:
        """Each with the time that this function has when it calls it."""
        nodes = np.flatnonzero(self.outermost(self.label == label) & (self.parents > ROOT))
        return self._by_label(self.label[self.parents[nodes]], nodes)

    def callees(self, label: int) -> list[Function]:
        called = np.append(self.label == label, False)[self.parents] & (self.label != label)
        nodes = np.flatnonzero(self.outermost(called))
        return self._by_label(self.label[nodes], nodes)

    def _by_label(self, labels: np.ndarray, nodes: np.ndarray) -> list[Function]:
        distinct, which = np.unique(labels, return_inverse=True)
        sums = (
            np.bincount(which, column[nodes]).tolist() for column in (self.total, self.own, self.total_before)
        )
        return sorted(map(Function, distinct.tolist(), *sums), key=lambda function: -function.total)

    def requests_in(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the requests that have time in a mask of nodes, and how much; the most first."""
        shares = self.shares[summed_down(self.parents, chosen)[self.shares["node"]] > 0]
        requests, which = np.unique(shares["request"], return_inverse=True)
        times = np.bincount(which, shares["ns"], len(requests))
        order = np.argsort(-times, kind="stable")
        return requests[order], times[order]


def rebuilt(flame: Flame, items: np.ndarray, labels: Sequence[Label]) -> Flame:
    """With new labels for its nodes, NULL to leave one out. Nodes that now have the same path become one."""
    tree = Pairs()
    folds = np.array([*(label.name.startswith("[") for label in labels), False])[items]
    nodes = tree.merged(flame.parents, items, folds)
    line = np.full(len(tree), NULL)
    order = np.argsort(flame.total, kind="stable")
    order = order[(flame.line[order] > 0) & (items[order] >= 0)]
    line[nodes[order]] = flame.line[order]
    shares = flame.shares.copy()
    shares["node"] = nodes[shares["node"]]
    before = None if flame.own_before is None else np.bincount(nodes, flame.own_before, len(tree))
    own = np.bincount(nodes, flame.own, len(tree))
    return Flame(
        list(labels), tree.firsts.copy(), tree.seconds.copy(), line, own, before, shares, flame.notes
    )


def _recurs(flame: Flame) -> np.ndarray:
    """Whether each node has an ancestor with its label."""
    recurs, nodes = np.zeros(len(flame), bool), np.arange(1, len(flame))
    above = flame.parents[nodes]
    while len(nodes):
        same = flame.label[above] == flame.label[nodes]
        recurs[nodes[same]] = True
        going = ~same & (above > ROOT)
        nodes, above = nodes[going], flame.parents[above[going]]
    return recurs
