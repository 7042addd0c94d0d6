"""Folded stacks, as flamegraph.pl, difffolded.pl, inferno and speedscope read them."""

from collections.abc import Iterator

from bperf_gui.behaviour.flames.tree import Flame, FrameRole
from bperf_gui.support.units import printable


def folded_lines(flame: Flame) -> Iterator[str]:
    """Frames from the outermost, then nanoseconds: first those before, where there are two graphs."""
    names = [
        printable(label.name).replace(";", ":") + ("_[k]" if label.role == FrameRole.KERNEL else "")
        for label in flame.labels
    ]
    sums: dict[str, tuple[float, float]] = {}
    for path, own, before in flame.stacks():
        stack = ";".join(names[label] for label in flame.label[path].tolist())
        so_far = sums.get(stack, (0.0, 0.0))
        sums[stack] = so_far[0] + before, so_far[1] + own
    for stack, both in sorted(sums.items()):
        figures = [round(ns) for ns in both[flame.own_before is None :]]
        if stack and any(figures):
            yield " ".join([stack, *map(str, figures)])


def flame_json(flame: Flame) -> dict[str, object]:
    stacks = [
        {"frames": [flame.label_of(node).name for node in path], "ns": round(own)}
        | ({} if flame.own_before is None else {"before_ns": round(before)})
        for path, own, before in flame.stacks()
    ]
    return {"stacks": stacks, "notes": list(flame.notes)}
