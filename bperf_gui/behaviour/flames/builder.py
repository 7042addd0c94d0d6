"""Builds a flame graph from a trace's stacks, and from frames for programs, waits and states."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from bperf_gui.behaviour.flames.advice import what_is_missing
from bperf_gui.behaviour.flames.tree import ROOT, SHARE, Flame, FrameRole, Label, rebuilt
from bperf_gui.state.stacks.model import Frame
from bperf_gui.state.trace import Trace
from bperf_gui.tables.interning import Pairs, ancestries
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State

_ROLES = {
    Origin.PROGRAM: FrameRole.PROGRAM,
    Origin.LIBRARY: FrameRole.LIBRARY,
    Origin.RUNTIME: FrameRole.RUNTIME,
    Origin.KERNEL: FrameRole.KERNEL,
}
_STATES = {
    State.RUNNING: Label("[on a CPU, not sampled]", FrameRole.RUNNING),
    State.PREEMPTED: Label("[waiting for a CPU]", FrameRole.RUN_QUEUE),
    State.BLOCKED: Label("[blocked]", FrameRole.BLOCKED),
    State.UNKNOWN: Label("[events lost]", FrameRole.UNNAMED),
}


def label_of(frame: Frame) -> Label:
    is_known = frame.function or frame.origin in (Origin.KERNEL, Origin.RUNTIME, Origin.LIBRARY)
    role = _ROLES.get(frame.origin, FrameRole.UNNAMED) if is_known else FrameRole.UNNAMED
    if role == FrameRole.PROGRAM and not frame.is_own:
        role = FrameRole.SERVER
    binary = PurePosixPath(frame.binary).name
    return Label(frame.name, role, frame.file, "" if binary.endswith(".map") else binary)


class FlameBuilder:
    """Each method takes nodes, adds frames below them, and gives the innermost."""

    def __init__(self, trace: Trace, title: str) -> None:
        self._trace, self._stacks = trace, trace.stacks
        self._tree = Pairs()
        self._items: dict[tuple[Label, int], int] = {}
        self._item_of_frame = np.full(len(self._stacks.frames), NULL)
        self._ns_by_site = np.zeros(len(self._stacks.call_sites) + 1)
        self.below(np.array([NULL]), [Label(title, FrameRole.PROCESS)], np.array([0]))

    def _item(self, label: Label, line: int | None = None) -> int:
        return self._items.setdefault((label, line or NULL), len(self._items))

    def below(self, nodes: np.ndarray, labels: Sequence[Label], which: np.ndarray) -> np.ndarray:
        """A node whose `which` is negative stays as it is."""
        items, chosen, ends = (
            np.array([self._item(label) for label in labels], np.int64),
            which >= 0,
            nodes.copy(),
        )
        ends[chosen] = self._tree.numbers(nodes[chosen], items[which[chosen]])
        return ends

    def processes(self, nodes: np.ndarray, processes: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(processes, return_inverse=True)
        names = [self._trace.process_names[process] if process >= 0 else "" for process in distinct.tolist()]
        labels = [Label(name or "unknown process", FrameRole.PROCESS) for name in names]
        return self.below(nodes, labels, np.where(processes >= 0, which, NULL))

    def stacks(self, nodes: np.ndarray, call_sites: np.ndarray, ns: np.ndarray | None = None) -> np.ndarray:
        """`ns` tells how much it matters if a stack is incomplete."""
        if ns is not None:
            self._ns_by_site += np.bincount(call_sites % len(self._ns_by_site), ns, len(self._ns_by_site))
        distinct = Pairs()
        which = distinct.numbers(nodes, call_sites)
        ends, sites = distinct.firsts.copy(), self._stacks.call_sites
        for some, depths, callers in ancestries(sites["caller"], distinct.seconds):
            frames = sites["frame"][callers]
            for row in np.unique(frames[self._item_of_frame[frames] < 0]).tolist():
                frame = self._stacks.frame(row)
                self._item_of_frame[row] = self._item(label_of(frame), frame.line)
            ends[some] = self._tree.paths(ends[some], depths, self._item_of_frame[frames])
        return ends[which]

    def states(self, nodes: np.ndarray, call_sites: np.ndarray, states: np.ndarray) -> np.ndarray:
        """A CPU sample needs no mark."""
        places = np.full(256, NULL)
        places[list(_STATES)] = np.arange(len(_STATES))
        is_sampled = (states == State.RUNNING) & (call_sites >= 0)
        return self.below(nodes, list(_STATES.values()), np.where(is_sampled, NULL, places[states]))

    def flame(
        self, nodes: np.ndarray, ns: np.ndarray, requests: np.ndarray | None = None, count: int = 1
    ) -> Flame:
        """Gives each of `nodes` that time, divided by `count`."""
        shares = np.zeros(0, SHARE)
        if requests is not None:
            distinct = Pairs()
            times = np.bincount(distinct.numbers(requests, nodes), ns)
            shares = np.zeros(len(distinct), SHARE)
            shares["request"], shares["node"], shares["ns"] = distinct.firsts, distinct.seconds, times
        # Frames differ by line so far. They now become one for each function.
        numbers: dict[tuple[str, FrameRole, str], tuple[int, Label]] = {}
        for label, _ in self._items:
            number, known = numbers.setdefault((label.name, label.role, label.binary), (len(numbers), label))
            numbers[label.name, label.role, label.binary] = number, known if known.file else label
        labels = [label for _, label in numbers.values()]
        merged = np.array([numbers[label.name, label.role, label.binary][0] for label, _ in self._items])
        lines = np.array(
            [
                line if label.file == labels[at].file else NULL
                for (label, line), at in zip(self._items, merged, strict=True)
            ]
        )
        items, own = self._tree.seconds, np.bincount(nodes, ns, len(self._tree)) / max(count, 1)
        notes = tuple(what_is_missing(self._stacks, self._ns_by_site))
        by_line = Flame(labels, self._tree.firsts, merged[items], lines[items], own, None, shares, notes)
        return rebuilt(by_line, by_line.label, labels)

    @staticmethod
    def roots(count: int) -> np.ndarray:
        return np.full(count, ROOT)
