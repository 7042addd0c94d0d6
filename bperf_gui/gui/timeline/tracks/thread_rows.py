"""Which rows the track of threads has."""

from typing import NamedTuple

import numpy as np

from bperf_gui.gui.timeline.prepare import Prepared

_DEEPEST_STACK = 64
_STACKS_OPEN_AT_FIRST = 8


class Row(NamedTuple):
    thread: int
    """For a heading, the first thread under it."""
    is_heading: bool = False
    depth: int | None = None
    """For a row of its call stack."""
    is_pinned: bool = False
    is_host: bool = False
    """The heading is a host's."""


class Choices:
    """What the user has chosen for one level."""

    def __init__(self) -> None:
        self.pinned: list[int] = []
        self.folded_processes: set[int] = set()
        self.folded_hosts: set[int] = set()
        self.stacks: dict[int, bool] = {}
        """By thread: whether its call stack is open. Unless it says otherwise, the selected thread's is."""


class ThreadRows:
    """The pinned threads, and then the others under their hosts and processes."""

    def __init__(self, data: Prepared, listed: np.ndarray, choices: Choices, selected: int | None) -> None:
        """`listed` says by place in the thread_order whether a thread passes the filters."""
        self._thread_order = thread_order = data.thread_order
        self._pinned = list(choices.pinned)
        if selected is not None and thread_order.place[selected] >= 0:
            listed[thread_order.place[selected]] = True
        listed[thread_order.place[self._pinned]] = False
        self._places = places = np.flatnonzero(listed)
        self.count = len(places) + len(self._pinned)
        processes = thread_order.processes[places]
        firsts = np.flatnonzero(np.append(True, processes[1:] != processes[:-1])) if len(places) else places
        # A process with one thread in the whole trace needs no heading.
        self._headed = firsts[thread_order.has_company[places[firsts]]]
        self._sizes = np.ones(len(places), np.int64)
        # Where a trace has no states, call stacks are all that there is to see.
        stacks_only = (
            [] if len(data.spans.rows) else np.flatnonzero(data.depths)[:_STACKS_OPEN_AT_FIRST].tolist()
        )
        self._stacks = {
            thread: min(int(data.depths[thread]), _DEEPEST_STACK)
            for thread, is_open in (dict.fromkeys([selected, *stacks_only], True) | choices.stacks).items()
            if is_open and thread is not None and data.depths[thread]
        }
        for thread, depth in self._stacks.items():
            if (at := self._index(thread)) is not None:
                self._sizes[at] += depth
        if choices.folded_processes:
            self._sizes[np.isin(processes, list(choices.folded_processes))] = 0
        self._opens_host = np.zeros(len(places), bool)
        if thread_order.hosts is not None:
            hosts = thread_order.hosts[places]
            self._opens_host[np.unique(hosts, return_index=True)[1]] = True
            folded = np.isin(hosts, list(choices.folded_hosts))
            self._sizes[folded], self._headed = 0, self._headed[~folded[self._headed]]
        self._leading = [
            Row(thread, depth=depth, is_pinned=True)
            for thread in self._pinned
            for depth in (None, *range(self._stacks.get(thread, 0)))
        ]
        with_headings = self._sizes + self._opens_host
        with_headings[self._headed] += 1
        with_headings[:1] += len(self._leading)
        self._ends = np.cumsum(with_headings)

    def __len__(self) -> int:
        return int(self._ends[-1]) if len(self._ends) else len(self._leading)

    def __getitem__(self, row: int) -> Row:
        if row < len(self._leading):
            return self._leading[row]
        at = int(self._ends.searchsorted(row, "right"))
        thread, below = (
            int(self._thread_order.threads[self._places[at]]),
            int(row - self._ends[at] + self._sizes[at]),
        )
        is_first = row == (self._ends[at - 1] if at else len(self._leading))
        is_host = bool(is_first and self._opens_host[at])
        return Row(thread, below < 0, below - 1 if below > 0 else None, is_host=is_host)

    def has_stack_open(self, thread: int) -> bool:
        return thread in self._stacks

    def rows_of(self, threads: np.ndarray) -> np.ndarray:
        """-1 for a thread that has no row."""
        rows = np.full(len(threads), -1)
        if len(self._places):
            places = self._thread_order.place[threads]
            at = np.minimum(self._places.searchsorted(places), len(self._places) - 1)
            rows = np.where(
                (self._places[at] == places) & (self._sizes[at] > 0), self._ends[at] - self._sizes[at], -1
            )
        for row, leader in enumerate(self._leading):
            if leader.depth is None:
                rows[threads == leader.thread] = row
        return rows

    def row_of(self, thread: int) -> int | None:
        row = int(self.rows_of(np.array([thread]))[0])
        return row if row >= 0 else None

    def row_near(self, thread: int) -> int:
        """Where it is, or would be."""
        at = int(self._places.searchsorted(self._thread_order.place[thread]))
        return int(self._ends[at] - self._sizes[at]) if at < len(self._places) else len(self)

    def _index(self, thread: int) -> int | None:
        at = int(self._places.searchsorted(place := self._thread_order.place[thread]))
        return at if at < len(self._places) and self._places[at] == place else None
