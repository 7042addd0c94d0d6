"""The one stack that best stands for many, and the program's own frame in it."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.builder import FlameBuilder
from bperf_gui.behaviour.flames.tree import ROOT, Flame, FrameRole
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import SHARE_OF_ITS_CALLER
from bperf_gui.tables.interning import Pairs, summed_up
from bperf_gui.tables.schema import NULL


class CodePlace(NamedTuple):
    function: str
    role: FrameRole
    file: str | None = None
    line: int | None = None

    @property
    def source(self) -> str | None:
        """Such as `catalogue.cpp:19`."""
        return self.file and PurePosixPath(self.file).name + (f":{self.line}" if self.line else "")


class Typical(NamedTuple):
    places: tuple[CodePlace, ...] = ()
    """Innermost first. The kernel's frames are there only if the program has none."""
    share: float = 0.0
    """Of the time that has stacks."""
    notes: tuple[str, ...] = ()

    @property
    def functions(self) -> list[str]:
        return [place.function for place in self.places]


NO_STACK = Typical()


def typical_stack(trace: Trace, call_sites: np.ndarray, ns: np.ndarray) -> Typical:
    """Follows the heaviest callee from the outermost frame. Frames without a name are left out."""
    call_sites, ns = call_sites[call_sites >= 0], ns[call_sites >= 0]
    if not ns.sum():
        return Typical()
    builder = FlameBuilder(trace, "")
    flame = builder.flame(builder.stacks(builder.roots(len(ns)), call_sites, ns), ns)
    if flame.names_user_code:
        flame = flame.without(FrameRole.KERNEL)
    node = _heaviest_way(flame.parents, flame.own, _programs_typical_frame(flame))
    labels = ((flame.label_of(on_path), int(flame.line[on_path])) for on_path in reversed(flame.path(node)))
    places = (
        CodePlace(*label[:3], line if line > 0 else None) for label, line in labels if label.name[0] != "["
    )
    return Typical(tuple(places), float(flame.total[node] / flame.total[ROOT]), flame.notes)


def _heaviest_way(parents: np.ndarray, own: np.ndarray, node: int) -> int:
    """Down from a node, for as long as one callee has much of the time."""
    total = summed_up(parents, own)
    while len(children := np.flatnonzero(parents == node)):
        heaviest = int(children[total[children].argmax()])
        if node != ROOT and total[heaviest] < max(SHARE_OF_ITS_CALLER * total[node], own[node]):
            break
        node = heaviest
    return node


def _programs_typical_frame(flame: Flame) -> int:
    """Or ROOT. It goes by the program's frames alone, as a framework reaches one function in many ways."""
    is_programs = flame.with_roles(FrameRole.PROGRAM, FrameRole.SERVER)
    items = np.where(is_programs, flame.label, NULL)
    items[ROOT] = flame.label[ROOT]
    tree = Pairs()
    nodes = tree.merged(flame.parents, items, np.zeros(len(flame), bool))
    own = np.bincount(nodes, flame.own, len(tree))
    if own[ROOT] > own[ROOT + 1 :].sum():
        return ROOT
    return int((flame.total * (is_programs & (nodes == _heaviest_way(tree.firsts, own, ROOT)))).argmax())


def own_frame(places: Sequence[CodePlace]) -> CodePlace | None:
    """The innermost that the user wrote."""
    return next((place for place in places if place.role == FrameRole.PROGRAM), None)


def programs_frames(places: Sequence[CodePlace]) -> list[CodePlace]:
    """Those that are neither a library's nor the runtime's: the user's, or a packaged server's."""
    return [place for place in places if place.role in (FrameRole.PROGRAM, FrameRole.SERVER)]
