"""From the runs' tallies to the suspects, in order."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from bperf_gui.behaviour.entities import KINDS, Entity
from bperf_gui.inference.suspects import scores
from bperf_gui.inference.suspects.model import Suspect, Variant
from bperf_gui.inference.suspects.partitions import Tally, by_count, joined, without_small
from bperf_gui.inference.suspects.plots import plot_suspect
from bperf_gui.inference.suspects.polynomials import Curve, lowest_order_fit
from bperf_gui.support.progress import Progress

PLOTS_OF_A_KIND = 100

# That any of a study's harmless entities stands out.
_FALSE_ALARM_CHANCE = 0.01
# Standard errors: a cost is given only where its 95% interval leaves out zero.
_TELLABLE_COST = 2
# Scores that differ only by rounding are a tie.
_SCORE_DIGITS = 9


def rank(
    tallies: Sequence[Tally], variant: Variant, relative: bool, above_median: bool, progress: Progress
) -> list[Suspect]:
    """`relative`: slowness is by load level. `above_median`: so are the tallies' times.

    Of entities that are always invoked together, the one that takes the most time itself comes first.
    """
    entities: dict[tuple[str, str], Entity] = {}
    own_ns: dict[tuple[str, str], float] = {}
    for tally in tallies:
        for key, usage in tally.usages.items():
            entities[key], own_ns[key] = usage.entity, own_ns.get(key, 0) + usage.own_ns
    recording = {kind: [tally for tally in tallies if kind in tally.kinds] for kind in KINDS}
    chance = -NormalDist().inv_cdf(_FALSE_ALARM_CHANCE / max(len(entities), 1))

    judged: dict[tuple[str, str], tuple[Suspect, Curve | None]] = {}
    for key, entity in entities.items():
        progress.report("Ranking suspects", len(judged) / len(entities))
        partitions = joined([tally.partitions_of(key) for tally in recording[entity.kind]])
        judged[key] = _judge(entity, partitions, variant, relative, chance)

    suspects, seen = [], Counter[str]()
    for key in sorted(judged, key=lambda key: (-judged[key][0].score, -own_ns[key], key)):
        suspect, curve = judged[key]
        seen[suspect.kind] += 1
        if seen[suspect.kind] <= PLOTS_OF_A_KIND:
            points = joined([tally.points_of(key) for tally in recording[suspect.kind]])
            plot, requests = plot_suspect(suspect, points, curve, above_median)
            suspect = dataclasses.replace(suspect, plot=plot, points=requests)
        suspects.append(suspect)
    return suspects


def _judge(
    entity: Entity, partitions: np.ndarray, variant: Variant, relative: bool, chance: float
) -> tuple[Suspect, Curve | None]:
    pooled = by_count(partitions)
    by_variant = {
        Variant.WEIGHTED: scores.weighted_trend(partitions if relative else pooled, "slowness").score,
        Variant.RATE: scores.rate_score(pooled),
        Variant.ANOMALOUS: scores.anomalous_score(pooled),
        Variant.LABEL_FREE: scores.label_free_score(pooled),
    }
    if (settled := scores.without_evidence(pooled)) is not None:
        by_variant |= dict.fromkeys((Variant.WEIGHTED, Variant.RATE, Variant.ANOMALOUS), settled)
    by_variant = {name: round(score, _SCORE_DIGITS) + 0.0 for name, score in by_variant.items()}
    stands_out = by_variant[Variant.WEIGHTED] >= chance
    cost = scores.weighted_trend(partitions, "time")
    curve = lowest_order_fit(without_small(pooled), sloped=stands_out or abs(cost.score) >= chance)
    suspect = Suspect(
        entity.kind,
        entity.name,
        by_variant[variant],
        by_variant,
        requests=int(pooled["requests"][pooled["count"] > 0].sum()),
        most_calls=int(pooled["count"][-1]),
        order=curve.order if curve else None,
        monotone=bool(curve and curve.rises),
        cost_ms=cost.slope if stands_out and cost.score >= _TELLABLE_COST else None,
        symbol=entity.symbol,
        stands_out=stands_out,
    )
    return suspect, curve
