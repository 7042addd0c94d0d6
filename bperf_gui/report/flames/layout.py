"""Where a flame graph's frames lie, and their colours and words. The window, the SVG and the PDF share it."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.tree import ROOT, Flame, FrameRole
from bperf_gui.support.units import duration, percent, printable
from bperf_gui.tables.interning import nearest_marked

COLOURS = {
    FrameRole.PROGRAM: "#f5b85c",
    FrameRole.SERVER: "#d9c3a5",
    FrameRole.LIBRARY: "#f3dfa6",
    FrameRole.RUNTIME: "#c5d5e4",
    FrameRole.KERNEL: "#d5c9e6",
    FrameRole.UNNAMED: "#dcdee1",
    FrameRole.PROCESS: "#aab6c4",
    FrameRole.NAME: "#c9dfa0",
    FrameRole.STEP: "#f0b3cf",
    FrameRole.RUNNING: "#8fd6bd",
    FrameRole.RUN_QUEUE: "#f59f7f",
    FrameRole.BLOCKED: "#92c9f0",
}
"""All are light, and take `INK` in either theme."""
INK = "#1b2129"
ROLE_NAMES = {
    FrameRole.PROGRAM: "the program's own code",
    FrameRole.SERVER: "packaged server",
    FrameRole.LIBRARY: "library",
    FrameRole.RUNTIME: "runtime",
    FrameRole.KERNEL: "kernel",
    FrameRole.UNNAMED: "no name",
    FrameRole.PROCESS: "process",
    FrameRole.NAME: "endpoint or query",
    FrameRole.STEP: "waits for",
    FrameRole.RUNNING: "on a CPU",
    FrameRole.RUN_QUEUE: "run queue",
    FrameRole.BLOCKED: "blocked",
}


class Box(NamedTuple):
    node: int
    depth: int
    left: float
    right: float
    """In the units of the width that was asked for."""


class FlameLayout:
    """Callers lie above their callees, and the widest callee comes first.

    A graph that is held against another shows what was added: a frame is as wide as its growth.
    """

    def __init__(self, flame: Flame) -> None:
        self.flame = flame
        self.widths = np.maximum(flame.total - flame.total_before, 0)
        self.starts = np.zeros(len(flame))
        self._rows = [np.array([ROOT])]
        order = np.argsort(flame.depth, kind="stable")
        for nodes in np.split(order, np.flatnonzero(np.diff(flame.depth[order])) + 1)[1:]:
            self.widths[nodes] *= self.widths[flame.parents[nodes]] > 0
            if len(nodes := nodes[self.widths[nodes] > 0]):
                self._rows.append(self._place(nodes))
        self._row_starts = [self.starts[nodes] for nodes in self._rows]

    def widest_own_frame(self) -> int:
        """The user's function that has most of the width to itself and to others' code below it; or ROOT."""
        flame = self.flame
        below = np.bincount(flame.parents[1:], self.widths[1:], len(flame))
        owners = nearest_marked(flame.parents, flame.with_roles(FrameRole.PROGRAM))
        widths = np.bincount(owners[owners >= 0], (self.widths - below)[owners >= 0], len(flame))
        if not (widths > 0).any():
            return ROOT
        return int(np.where(flame.label == np.bincount(flame.label, widths).argmax(), widths, 0).argmax())

    def _place(self, nodes: np.ndarray) -> np.ndarray:
        parents = self.flame.parents[nodes]
        order = np.lexsort((-self.widths[nodes], parents, self.starts[parents]))
        nodes, parents = nodes[order], parents[order]
        firsts = np.flatnonzero(np.diff(parents, prepend=-1))
        counts = np.diff(firsts, append=len(nodes))
        # Where one callee grew and another shrank, the callees grew by more than their caller.
        wanted = np.add.reduceat(self.widths[nodes], firsts)
        self.widths[nodes] *= np.minimum(self.widths[parents[firsts]] / wanted, 1).repeat(counts)
        before = np.cumsum(self.widths[nodes]) - self.widths[nodes]
        self.starts[nodes] = self.starts[parents] + before - before[firsts].repeat(counts)
        return nodes

    @property
    def is_empty(self) -> bool:
        return not self.widths[ROOT] > 0

    def boxes(self, zoom: int, width: float, narrowest: float = 1) -> list[Box]:
        """The zoomed node across the whole width, with its callers and callees. The cost follows `width`."""
        if not self.widths[zoom] > 0:
            return []
        above = [ROOT, *self.flame.path(zoom)]
        boxes = [Box(node, depth, 0, width) for depth, node in enumerate(above)]
        scale, origin = width / self.widths[zoom], self.starts[zoom]
        probes = origin + np.arange(narrowest / 2, width, narrowest) / scale
        for depth in range(len(above), len(self._rows)):
            found = np.unique(self._row_starts[depth].searchsorted(probes, "right") - 1)
            nodes = self._rows[depth][found[found >= 0]]
            lefts, sizes = (self.starts[nodes] - origin) * scale, self.widths[nodes] * scale
            shown = (sizes >= narrowest) & (lefts + sizes > narrowest / 2)
            if not shown.any():
                break
            columns = nodes[shown].tolist(), lefts[shown].tolist(), (lefts + sizes)[shown].tolist()
            boxes += [Box(node, depth, left, right) for node, left, right in zip(*columns, strict=True)]
        return boxes

    def children(self, node: int) -> list[int]:
        """From left to right."""
        depth = int(self.flame.depth[node]) + 1
        nodes = self._rows[depth] if depth < len(self._rows) else self._rows[0][:0]
        return nodes[self.flame.parents[nodes] == node].tolist()


def name_of(flame: Flame, node: int) -> str:
    return printable(flame.label_of(node).name)


def is_qualified(name: str) -> bool:
    """Whether a name that does not fit should lose its start, as one in a namespace should."""
    return not name.startswith(("[", "(")) and ("::" in name or "." in name)


def source_of(flame: Flame, node: int) -> str | None:
    file, line = flame.label_of(node).file, flame.line[node]
    return file and printable(f"{file}:{line}" if line > 0 else file)


def time_of(flame: Flame, node: int) -> str:
    now, before = flame.total[node], flame.total_before[node]
    if flame.own_before is None:
        return f"{duration(now)}, {percent(now / (flame.total[ROOT] or 1))}"
    return (
        f"{duration(before)} → {duration(now)} ({'+' if now >= before else '−'}{duration(abs(now - before))})"
    )


def description(flame: Flame, node: int) -> str:
    label = flame.label_of(node)
    return "\n".join(
        filter(
            None,
            [name_of(flame, node), source_of(flame, node) or printable(label.binary), time_of(flame, node)],
        )
    )
