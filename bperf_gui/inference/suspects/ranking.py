"""From the runs' tallies to the suspects, in order."""

import dataclasses
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any, overload

import numpy as np

from bperf_gui.behaviour.projections.entities import KINDS, Entity
from bperf_gui.inference.suspects import scores
from bperf_gui.inference.suspects.model import Suspect, Variant
from bperf_gui.inference.suspects.partitions import Tally, alike, by_count, by_entity, without_small
from bperf_gui.inference.suspects.plots import plot_suspect
from bperf_gui.inference.suspects.polynomials import Curve, Fits, lowest_order_fits
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.fixed import FALSE_ALARM_CHANCE, SIGNIFICANT_COST
from bperf_gui.tables.arrays import joined_rows, record

PLOTS_OF_A_KIND = 100

# Scores that differ only by rounding are a tie.
_SCORE_DIGITS = 9
_ENTITIES_AT_ONCE = 4096

_VARIANTS = tuple(Variant)
_JUDGEMENT = record(
    **{variant.name: "f8" for variant in _VARIANTS},
    requests="i8",
    most_calls="i8",
    order="i8",  # -1 where the count hardly varies
    monotone="?",
    cost_ms="f8",  # 0 where it cannot be told
    stands_out="?",
    sloped="?",
)


class Suspects(Sequence[Suspect]):
    """A ranking in columns. It can be long, so each suspect is made when it is asked for."""

    def __init__(self, entities: list[Entity], judged: np.ndarray, variant: Variant) -> None:
        self._entities, self._judged, self._variant = entities, judged, variant
        self.plotted: dict[int, Suspect] = {}

    def __len__(self) -> int:
        return len(self._entities)

    @overload
    def __getitem__(self, place: int) -> Suspect: ...
    @overload
    def __getitem__(self, place: slice) -> list[Suspect]: ...
    def __getitem__(self, place: int | slice) -> Suspect | list[Suspect]:
        if isinstance(place, slice):
            return list(map(self._suspect, range(len(self))[place], self._judged[place].tolist()))
        return self._suspect(range(len(self))[place], self._judged[place].item())

    def __iter__(self) -> Iterator[Suspect]:
        for begin in range(0, len(self), PLOTS_OF_A_KIND):
            yield from self[begin : begin + PLOTS_OF_A_KIND]

    def first_standing_out(self) -> Suspect | None:
        places = np.flatnonzero(self._judged["stands_out"])
        return self[int(places[0])] if len(places) else None

    def _suspect(self, place: int, judged: tuple[Any, ...]) -> Suspect:
        if place in self.plotted:
            return self.plotted[place]
        kind, name, symbol = self._entities[place]
        by_variant = dict(zip(_VARIANTS, judged, strict=False))
        requests, most_calls, order, monotone, cost_ms, stands_out, _ = judged[len(_VARIANTS) :]
        trend = None if order < 0 else order, monotone, cost_ms or None
        score = by_variant[self._variant]
        return Suspect(kind, name, score, by_variant, requests, most_calls, *trend, symbol, stands_out)


def rank(
    tallies: Sequence[Tally], variant: Variant, relative: bool, above_median: bool, progress: Progress
) -> Suspects:
    """`relative`: slowness is by load level. `above_median`: so are the tallies' times.

    Of entities that are always invoked together, the one that takes the most time itself comes first.
    """
    entities, places = _united(tallies)
    kinds = np.array([KINDS.index(entity.kind) for entity in entities])
    chance = -NormalDist().inv_cdf(FALSE_ALARM_CHANCE / max(len(entities), 1))

    def recording(entity: int) -> list[tuple[Tally, np.ndarray]]:
        return [pair for pair in zip(tallies, places, strict=True) if entities[entity].kind in pair[0].kinds]

    def partitions_of(some: np.ndarray) -> np.ndarray:
        return by_entity([tally.partitions_of(place[some]) for tally, place in recording(some[0])])

    judged, own_ns = np.zeros(len(entities), _JUDGEMENT), np.zeros(len(entities))
    for tally, place in zip(tallies, places, strict=True):
        own_ns += np.append(tally.own_ns, 0)[place]
    for kind in range(len(KINDS)):
        of_kind = np.flatnonzero(kinds == kind)
        for begin in range(0, len(of_kind), _ENTITIES_AT_ONCE):
            progress.report("Ranking suspects", (kind + begin / len(of_kind)) / len(KINDS))
            some = of_kind[begin : begin + _ENTITIES_AT_ONCE]
            judged[some] = _judge(partitions_of(some), relative, chance)

    order = np.lexsort((-own_ns, -judged[variant.name]))
    suspects = Suspects([entities[index] for index in order.tolist()], judged.take(order), variant)
    for kind in np.unique(kinds):
        progress.check()
        heads = np.flatnonzero(kinds[order] == kind)[:PLOTS_OF_A_KIND]
        curves = _curves(partitions_of(order[heads]), judged["sloped"][order[heads]])
        for nth, (head, entity) in enumerate(zip(heads.tolist(), order[heads].tolist(), strict=True)):
            points = joined_rows(*(tally.points_of(place[entity]) for tally, place in recording(entity)))
            plot, requests = plot_suspect(suspects[head], points, curves.get(nth), above_median)
            suspects.plotted[head] = dataclasses.replace(suspects[head], plot=plot, points=requests)
    return suspects


def _united(tallies: Sequence[Tally]) -> tuple[list[Entity], np.ndarray]:
    """All runs' entities in order of key, and by run the place of each there, or -1."""
    keys = [[entity.key for entity in tally.entities] for tally in tallies]
    by_key: dict[tuple[str, str], Entity] = {}
    for own, tally in zip(keys, tallies, strict=True):
        by_key.update(zip(own, tally.entities, strict=True))
    index_of = dict(zip(sorted(by_key), range(len(by_key)), strict=True))
    places = np.full((len(tallies), len(by_key)), -1)
    for own, place in zip(keys, places, strict=True):
        place[np.fromiter(map(index_of.__getitem__, own), np.int64)] = np.arange(len(own))
    return list(map(by_key.__getitem__, index_of)), places


def _judge(partitions: np.ndarray, relative: bool, chance: float) -> np.ndarray:
    pooled = by_count(partitions)
    labelled = {
        Variant.WEIGHTED: scores.weighted_trend(partitions if relative else pooled, "slowness").score,
        Variant.RATE: scores.rate_score(pooled),
        Variant.ANOMALOUS: scores.anomalous_score(pooled),
    }
    by_variant = {variant: scores.with_evidence(pooled, score) for variant, score in labelled.items()}
    by_variant[Variant.LABEL_FREE] = scores.label_free_score(pooled)
    judged = np.zeros(pooled["entity"][-1] + 1, _JUDGEMENT)
    for variant, score in by_variant.items():
        judged[variant.name] = score.round(_SCORE_DIGITS) + 0.0
    cost = scores.weighted_trend(partitions, "time")
    judged["stands_out"] = judged[Variant.WEIGHTED.name] >= chance
    judged["sloped"] = judged["stands_out"] | (np.abs(cost.score) >= chance)
    judged["cost_ms"] = np.where(judged["stands_out"] & (cost.score >= SIGNIFICANT_COST), cost.slope, 0)
    judged["requests"] = np.bincount(pooled["entity"], pooled["requests"] * (pooled["count"] > 0))
    judged["most_calls"] = pooled["count"][np.cumsum(np.bincount(pooled["entity"])) - 1]
    judged["order"] = -1
    for entities, fits in _fits(pooled, judged["sloped"]):
        judged["order"][entities], judged["monotone"][entities] = fits.orders, fits.rise()
    return judged


def _fits(pooled: np.ndarray, sloped: np.ndarray) -> Iterator[tuple[np.ndarray, Fits]]:
    """Of the entities whose count varies."""
    for entities, matrix in alike(without_small(pooled)):
        if matrix.shape[1] > 1:
            yield entities, lowest_order_fits(matrix, sloped[entities])


def _curves(partitions: np.ndarray, sloped: np.ndarray) -> dict[int, Curve]:
    return {
        entity: fits.curve(row)
        for entities, fits in _fits(by_count(partitions), sloped)
        for row, entity in enumerate(entities.tolist())
    }
