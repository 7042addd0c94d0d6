"""Divides requests into kinds, by one trait at a time.

A difference counts only if it is large, and if an independent trait tells the same two groups apart. So the
noise in CPU time, a log that is flushed now and then, or an id of one more digit makes no kind.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.kinds.traits import Family, Trait, Traits, traits_of
from bperf_gui.behaviour.names.figures import endpoints_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.support.thresholds.fixed import (
    FEWEST_OF_A_KIND,
    RATIO_OF_SIZES,
    RATIO_OF_WORK,
    SMALLEST_KIND_SHARE,
    STRAY_SHARE,
)

_MOST_KINDS = 8
_SIZES = Family.QUESTION, Family.ANSWER
_TIMES = Family.SLEEPS, Family.COMPUTES


class Condition(NamedTuple):
    trait: Trait
    threshold: float
    above: bool


Conditions = tuple[Condition, ...]


def meeting(conditions: Conditions, traits: Traits, count: int) -> np.ndarray:
    """By request: whether it is of that kind."""
    met = np.ones(count, bool)
    for trait, threshold, above in conditions:
        met &= (traits.get(trait, 0) > threshold) == above
    return met


class Endpoints(NamedTuple):
    """The requests with one of these names, or else all others."""

    names: frozenset[str]
    are_left_out: bool = False

    def hold(self, names: np.ndarray) -> np.ndarray:
        return np.fromiter((name in self.names for name in names), bool, len(names)) != self.are_left_out


KindRule = Conditions | Endpoints


def rows_of_kind(behaviour: Behaviour, rule: KindRule) -> np.ndarray:
    """Of all its requests, and not only of a sample."""
    rows = np.arange(len(behaviour.requests))
    if isinstance(rule, Endpoints):
        return rows[rule.hold(endpoints_of(behaviour, rows))]
    return rows[meeting(rule, traits_of(behaviour, rows) if len(rows) else {}, len(rows))]


def find_kinds(traits: Traits, count: int) -> list[Conditions]:
    """Each request meets exactly one of them."""
    fewest = max(FEWEST_OF_A_KIND, round(SMALLEST_KIND_SHARE * count))
    settled: list[Conditions] = []
    waiting: list[Conditions] = [()]
    while waiting and len(settled) + len(waiting) < _MOST_KINDS:
        conditions = waiting.pop(0)
        rows = np.flatnonzero(meeting(conditions, traits, count))
        own = {trait: values[rows] for trait, values in sorted(traits.items())}
        own = {trait: values for trait, values in own.items() if len(rows) and np.ptp(values)}
        if cut := _best_cut(own, fewest):
            waiting += [(*conditions, Condition(*cut, above)) for above in (True, False)]
        else:
            settled.append(conditions)
    return settled + waiting


def _best_cut(traits: Traits, fewest: int) -> tuple[Trait, float] | None:
    best, fewest_strays = None, STRAY_SHARE + 1e-9
    for trait, values in traits.items():
        for threshold in _cuts(trait, values, fewest):
            above = values > threshold
            strays = (
                _strays(traits[other], above, other.family) for other in traits if _confirms(other, trait)
            )
            if (least := min(strays, default=1)) < fewest_strays:
                best, fewest_strays = (trait, threshold), least
    return best


def _confirms(other: Trait, trait: Trait) -> bool:
    """Whether `other` is independent evidence: sizes confirm work and the reverse; time confirms a call."""
    if trait.family in _SIZES:
        return other.family != trait.family
    return other.family in _SIZES or (trait.family == Family.PEER and other.family in _TIMES)


def _cuts(trait: Trait, values: np.ndarray, fewest: int) -> Iterator[float]:
    """Between none and some; and where the logarithms fall best into two groups."""
    ordered = np.sort(values)
    zeros = int(ordered.searchsorted(0, "right"))
    if fewest <= zeros <= len(ordered) - fewest:
        yield 0.0
    ordered = ordered[zeros:]
    below = np.flatnonzero(np.diff(ordered)) + 1
    below = below[(below + zeros >= fewest) & (below <= len(ordered) - fewest)]
    if not len(below):
        return
    logs = np.log(ordered, dtype=float)
    sums = np.cumsum(logs - logs.mean())[below - 1]
    at = int(below[(sums**2 / (below * (len(ordered) - below))).argmax()])
    ratio = RATIO_OF_SIZES if trait.family in _SIZES else RATIO_OF_WORK
    if ordered[(at + len(ordered)) // 2] >= ratio * ordered[at // 2]:
        yield float(np.sqrt(float(ordered[at - 1]) * float(ordered[at])))


def _strays(values: np.ndarray, above: np.ndarray, family: Family) -> float:
    """The share of one group that lies within the other's usual range, whichever way round is less."""
    groups, least = (np.sort(values[above]), np.sort(values[~above])), 1.0
    low, high = sorted(float(group[len(group) // 2]) for group in groups)
    if family not in _SIZES and (high < RATIO_OF_WORK * low or not high):
        return least
    for side, other in groups, groups[::-1]:
        trimmed = int(len(side) * STRAY_SHARE / 2)
        inside = other.searchsorted(side[-1 - trimmed], "right") - other.searchsorted(side[trimmed])
        least = min(least, inside / len(other))
    return least
