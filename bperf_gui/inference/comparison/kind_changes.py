"""Pairs the kinds of request before and after a change, so that like is compared with like."""

import math
from typing import NamedTuple

from bperf_gui.inference.comparison.kind_pairs import paired_kinds
from bperf_gui.inference.comparison.studies import Change, Comparison, TypicalPair
from bperf_gui.inference.levels.kinds import KindAtLevel, RequestKind
from bperf_gui.inference.levels.level import Stats
from bperf_gui.support.thresholds.results import PRESSING_FAILURE_SHARE


class KindChange(NamedTuple):
    names: tuple[str | None, str | None]
    before: KindAtLevel | None
    after: KindAtLevel | None
    """One is None where the kind has no counterpart."""
    mean: Change | None
    """None also where it fails more or less often, as a failure is often quick."""


def kind_changes(comparison: Comparison) -> list[KindChange]:
    """At its top level. Empty where neither side has more than one kind."""
    if not comparison.top:
        return []
    pairs = paired_kinds(comparison.before, comparison.after, comparison.top.load)
    return [_change(comparison.top.load, *pair) for pair in pairs] if len(pairs) > 1 else []


def typical_pair(comparison: Comparison, load: int) -> TypicalPair | None:
    """The median request on each side, of the kind whose change moves the mean latency most."""
    pairs = paired_kinds(comparison.before, comparison.after, load)
    both = [(old.name, old.levels[load], new.levels[load]) for old, new in pairs if old and new]
    if not both:
        return None
    name, before, after = max(
        both, key=lambda kind: kind[1].share * abs(kind[2].latency.mean - kind[1].latency.mean)
    )
    return TypicalPair(name if len(pairs) > 1 else None, before.example, after.example)


def _change(load: int, old: RequestKind | None, new: RequestKind | None) -> KindChange:
    before, after = (kind.levels[load] if kind else None for kind in (old, new))
    mean = None
    if before and after and abs(after.failed_share - before.failed_share) < PRESSING_FAILURE_SHARE:
        mean = _of_means(before.latency, after.latency)
    return KindChange((old.name if old else None, new.name if new else None), before, after, mean)


def _of_means(old: Stats, new: Stats) -> Change:
    """The interval comes from the standard error of the ratio's logarithm."""
    from scipy.special import stdtrit

    if min(old.count, new.count) < 2 or not old.mean * new.mean:
        return Change(old.mean, new.mean, None)
    error = math.hypot(*(side.deviation / side.mean / math.sqrt(side.count - 1) for side in (old, new)))
    spread = math.exp(stdtrit(min(old.count, new.count) - 1, 0.975) * error)
    return Change(old.mean, new.mean, (new.mean / old.mean / spread, new.mean / old.mean * spread))
