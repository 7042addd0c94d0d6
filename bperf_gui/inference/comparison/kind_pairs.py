"""Which kind of request before a change is which kind after it."""

import math

from bperf_gui.behaviour.kinds.traits import Family
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.kinds import RequestKind
from bperf_gui.support.thresholds.fixed import FARTHEST_SAME_KIND, WEIGHT_OF_SIZES


def paired_kinds(
    before: Analysis, after: Analysis, load: int
) -> list[tuple[RequestKind | None, RequestKind | None]]:
    old, new = ([kind for kind in side.kinds if load in kind.levels] for side in (before, after))
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    partners: dict[RequestKind, RequestKind] = {}
    for earlier, later in sorted(((a, b) for a in old for b in new), key=lambda pair: _distance(*pair)):
        if (
            earlier not in partners
            and later not in partners.values()
            and _distance(earlier, later) <= FARTHEST_SAME_KIND
        ):
            partners[earlier] = later
    pairs = [(kind, partners.get(kind)) for kind in old]
    added = [(None, other) for other in new if other not in partners.values()]
    return [*pairs, *added]


def _distance(one: RequestKind, other: RequestKind) -> float:
    """From 0 to 1: how much their traits differ, each family counting once. Endpoints go by their names."""
    if one.is_named and other.is_named:
        return 0 if one.name == other.name else math.inf
    gaps: dict[Family, list[float]] = {}
    for trait in one.profile.keys() | other.profile.keys():
        low, high = sorted(kind.profile.get(trait, 0) for kind in (one, other))
        if high:
            gaps.setdefault(trait.family, []).append(1 - low / high)
    weights = {family: WEIGHT_OF_SIZES if family >= Family.ANSWER else 1 for family in gaps}
    return sum(weights[family] * sum(own) / len(own) for family, own in gaps.items()) / (
        sum(weights.values()) or 1
    )
