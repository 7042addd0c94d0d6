"""Before and after a change: whether more requests fail, and whether the two do the same work at all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.kinds.traits import Family, Trait
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.kind_pairs import paired_kinds
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.outcomes import Outcomes, outcomes_of
from bperf_gui.support.thresholds import results as limits
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE

_ANSWER = Trait(Family.ANSWER)
Pairs = Sequence[tuple[Level, Level]]


class MoreFailures(NamedTuple):
    load: int
    before: Outcomes
    after: Outcomes


class SizeShift(NamedTuple):
    """Answers of about this many bytes have become far commoner, or far rarer."""

    size: float
    share_before: float
    share_after: float


class VanishedKind(NamedTuple):
    name: str


def _pairs(before: Analysis, after: Analysis) -> Pairs:
    later = {level.load: level for level in after.levels}
    return [(level, later[level.load]) for level in before.levels if level.load in later]


def _chance_of_more(count: int, among: int, before: int, among_before: int) -> float:
    """The probability that the share of failures grows this much by chance."""
    if count * among_before <= before * among:
        return 1.0
    from scipy.special import betainc

    # Given their sum, two counts of rare events divide as the numbers of requests do. This errs to "chance".
    return float(betainc(count, before + 1, among / (among + among_before)))


def more_failures(before: Analysis, after: Analysis) -> MoreFailures | None:
    known = [
        MoreFailures(level.load, old, new)
        for level, later in _pairs(before, after)
        if (old := outcomes_of(level))
        and (new := outcomes_of(later))
        and old.has_statuses == new.has_statuses
    ]

    def is_worse(old: Sequence[Outcomes], new: Sequence[Outcomes]) -> bool:
        (was, among_before), (now, among) = (
            (sum(side.failed for side in sides), sum(side.requests for side in sides)) for sides in (old, new)
        )
        least = max(after.thresholds.failure_share, (1 + RUN_TO_RUN_NOISE) * was / max(among_before, 1))
        return now >= least * among and _chance_of_more(now, among, was, among_before) < limits.CHANCE

    worse = [level for level in known if is_worse([level.before], [level.after])]
    if not worse and known and is_worse([old for _, old, _ in known], [new for _, _, new in known]):
        worse = [max(known, key=lambda level: level.after.share - level.before.share)]
    return worse[-1] if worse else None


def sign_of_failures(before: Analysis, after: Analysis) -> SizeShift | VanishedKind | None:
    """What suggests that a gain is none: without statuses, an error looks like any other fast answer."""
    blind = [
        (old, new)
        for old, new in _pairs(before, after)
        if not ((outcomes := outcomes_of(new)) and outcomes.has_statuses)
    ]
    return next(_changes_of_size(blind), None) or _vanished_kind(before, after, blind)


def _answers(levels: Sequence[Level]) -> np.ndarray:
    samples = [run.sample for level in levels for run in level.runs if run.sample]
    sizes = [
        sample.traits[_ANSWER][sample.members["counted"]] for sample in samples if _ANSWER in sample.traits
    ]
    # Where several answers leave in one send, only one of them has a size.
    return np.concatenate([np.zeros(0), *(some[some > 0] for some in sizes)])


def _alike(sizes: np.ndarray, among: np.ndarray, margins: int) -> np.ndarray:
    """For each size, how many of the others are about as large."""
    ordered, margin = np.sort(among), margins * (limits.SAME_SIZE * sizes + limits.SAME_SIZE_BYTES)
    return ordered.searchsorted(sizes + margin, "right") - ordered.searchsorted(sizes - margin)


def _changes_of_size(pairs: Pairs) -> Iterator[SizeShift]:
    """A build may refuse requests at every load, or only at the heaviest."""
    for some in (pairs, pairs[-1:]) if pairs else ():
        old, new = (_answers([pair[side] for pair in some]) for side in (0, 1))
        if not (len(old) and len(new)):
            continue
        if found := _commoner(new, old):
            yield SizeShift(found.size, found.share_after, found.share_before)
        if found := _commoner(old, new):
            yield found


def _commoner(sizes: np.ndarray, others: np.ndarray) -> SizeShift | None:
    """A size that is far commoner among the first than among the others."""
    distinct = np.unique(sizes)
    # Among the others a wider margin counts, so that a size that has only shifted a little has not gone.
    counts, theirs = _alike(distinct, sizes, 1), _alike(distinct, others, 2)
    gains = counts / len(sizes) - limits.UNLIKE * theirs / len(others)
    at, tries = int(gains.argmax()), float((1 / _alike(distinct, distinct, 1)).sum())
    chance = _chance_of_more(int(counts[at]), len(sizes), int(theirs[at]), len(others))
    if gains[at] < limits.CHANGED_SHARE or chance * tries >= limits.CHANCE:
        return None
    return SizeShift(float(distinct[at]), counts[at] / len(sizes), theirs[at] / len(others))


def _vanished_kind(before: Analysis, after: Analysis, pairs: Pairs) -> VanishedKind | None:
    """A kind with answers of its own size is still served if those still come, whatever work they take."""
    if not pairs or not pairs[-1][1].requests:
        return None
    load = pairs[-1][0].load
    sizes = np.array([kind.profile.get(_ANSWER, 0) for kind in before.kinds if load in kind.levels])
    for old, new in paired_kinds(before, after, load):
        if old and not new and old.levels[load].share >= limits.CHANGED_SHARE:
            answer = np.array([old.profile.get(_ANSWER, 0)])
            if _alike(answer, sizes, 2)[0] > 1:
                return VanishedKind(old.name)
    return None
