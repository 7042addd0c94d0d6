"""Divides a run's requests by how often they invoke each entity. What is kept does not grow with the run.

A program can have 100,000 functions or locks, so one table holds the partitions of many, in order of entity.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.projections.entities import Entity, Invocations
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import SMALLEST_PARTITION
from bperf_gui.tables.arrays import joined_rows, record

_SUMS = ("requests", "slow", "slowness", "slowness_squared", "time", "time_squared")
PARTITION = record(entity="i8", run="i8", count="f8", **dict.fromkeys(_SUMS, "f8"))
"""The requests of one run that invoke an entity `count` times. The other fields are sums over them."""

POINT = record(entity="i8", run="i8", request="i8", count="i8", time="f8", slow="?")
"""One request, by its id."""

_SLOWEST_SHOWN = 3
_INVOCATIONS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Tally:
    """One run. Its times are milliseconds above the yardstick's origin."""

    whole: np.ndarray
    """All its requests as one partition, with a count of 0."""
    points: np.ndarray
    """A sample of them. Each that invokes an entity is among that entity's points too."""
    kinds: frozenset[str]
    """Those that were recorded: of another, a count is unknown and not 0."""
    entities: list[Entity]
    """Those that it invokes. The rest goes by their places here, and covers the requests that invoke them."""
    own_ns: np.ndarray
    partitions: np.ndarray
    invoking_points: np.ndarray

    def partitions_of(self, places: np.ndarray) -> np.ndarray:
        """With the requests that never invoke each. Its place in `places` is the entity; -1 is none."""
        begins, ends = (self.partitions["entity"].searchsorted(places, side) for side in ("left", "right"))
        owners = np.repeat(np.arange(len(places)), ends - begins)
        invoking = self.partitions.take(np.arange(len(owners)) + (ends - np.cumsum(ends - begins))[owners])
        rest = self.whole.take(np.zeros(len(places), np.int64))
        invoking["entity"], rest["entity"] = owners, np.arange(len(places))
        for name in _SUMS:
            rest[name] -= np.bincount(owners, invoking[name], len(places))
        return by_entity([rest.take(np.flatnonzero(rest["requests"])), invoking])

    def points_of(self, place: int) -> np.ndarray:
        owners = self.invoking_points["entity"]
        invoking = self.invoking_points[bisect_left(owners, place) : bisect_right(owners, place)]
        return joined_rows(self.points[~np.isin(self.points["request"], invoking["request"])], invoking)


def tally_run(
    run: int,
    ids: np.ndarray,
    latency_ms: np.ndarray,
    counted: np.ndarray,
    invocations: dict[str, Invocations],
    yardstick: Yardstick,
    sample_size: int,
) -> Tally:
    """`ids` and `latency_ms` are by request; only the rows in `counted` are tallied."""
    order = _sampling_order(counted, latency_ms)
    place = np.full(len(ids), -1)
    place[order] = np.arange(len(order))
    ids, latency_ms = ids[order], latency_ms[order]
    slow, time = yardstick.is_slow(latency_ms), latency_ms - yardstick.origin_ms
    figures = np.column_stack([slow, yardstick.slowness(latency_ms), time])

    def points(requests: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
        some = np.zeros(len(requests), POINT)
        some["run"], some["request"], some["count"] = run, ids[requests], counts
        some["time"], some["slow"] = time[requests], slow[requests]
        return some

    entities: list[Entity] = []
    owns, partitions, samples = [np.zeros(0)], [np.zeros(0, PARTITION)], [np.zeros(0, POINT)]
    for named, entity, request, own_ns in invocations.values():
        own = np.bincount(entity, own_ns, len(named))
        for invoked, requests, calls in _counts(entity, place[request], len(ids)):
            firsts = np.diff(invoked, prepend=-1) > 0
            nth = np.cumsum(firsts) - 1
            partitions.append(_partition(run, nth, calls, figures.take(requests, axis=0)))
            shown = np.flatnonzero(np.arange(len(nth)) - np.flatnonzero(firsts)[nth] < sample_size)
            samples.append(points(requests[shown], calls[shown]))
            samples[-1]["entity"] = nth[shown] + len(entities)
            partitions[-1]["entity"] += len(entities)
            owns.append(own[invoked[firsts]])
            entities += [named[index] for index in invoked[firsts].tolist()]
    none = np.zeros(len(ids), np.int64)
    return Tally(
        _partition(run, none, none, figures),
        points(np.arange(min(len(ids), sample_size)), 0),
        frozenset(invocations if len(ids) else ()),
        entities,
        np.concatenate(owns),
        joined_rows(*partitions),
        joined_rows(*samples),
    )


def by_entity(tables: list[np.ndarray]) -> np.ndarray:
    table = joined_rows(*tables)
    return table.take(np.argsort(table["entity"], kind="stable"))


def by_count(partitions: np.ndarray) -> np.ndarray:
    """The same with all runs together, each entity's in order of count."""
    counts = partitions["count"].astype(np.int64)
    keys = partitions["entity"] * (counts.max() + 1) + counts
    order = np.argsort(keys, kind="stable")
    pooled = _added(partitions.take(order), np.diff(keys[order], prepend=-1) > 0)
    pooled["run"] = 0
    return pooled


def without_small(pooled: np.ndarray) -> np.ndarray:
    """Each small partition joins the next, and a small remainder the last, at their requests' mean count."""
    begins = np.zeros(len(pooled), np.bool_)
    _mark_large_enough(pooled, begins)
    merged = _added(pooled, begins)
    calls = np.bincount(np.cumsum(begins) - 1, pooled["count"] * pooled["requests"])
    merged["count"] = calls / merged["requests"]
    return merged


@compiled
def _mark_large_enough(pooled: np.ndarray, begins: np.ndarray) -> None:
    first, held = 0, 0.0
    for index in range(len(pooled)):
        if index == 0 or pooled[index].entity != pooled[index - 1].entity:
            first, held, begins[index] = index, 0.0, True
        held += pooled[index].requests
        if held >= SMALLEST_PARTITION:
            begins[first] = True
            first, held = index + 1, 0.0


def _added(partitions: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """Each stretch of partitions as one."""
    merged, stretch = partitions.take(np.flatnonzero(begins)), np.cumsum(begins) - 1
    for name in _SUMS:
        merged[name] = np.bincount(stretch, partitions[name])
    return merged


def alike(partitions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The entities that have equally many partitions, and a matrix with a row of partitions for each."""
    sizes = np.bincount(partitions["entity"])
    firsts = np.cumsum(sizes) - sizes
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        entities = np.flatnonzero(sizes == size)
        yield entities, partitions.take(firsts[entities, None] + np.arange(size))


def for_each_entity(partitions: np.ndarray, score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`score` gets the matrices of `alike`. One point has no trend, and gets 0."""
    scores = np.zeros(partitions["entity"][-1] + 1)
    for entities, matrix in alike(partitions):
        if matrix.shape[1] > 1:
            scores[entities] = score(matrix)
    return scores


def _sampling_order(rows: np.ndarray, latency_ms: np.ndarray) -> np.ndarray:
    """The slowest few and then the rest, shuffled: the first of any subset are a sample of it."""
    slowest = np.argsort(-latency_ms[rows])[:_SLOWEST_SHOWN]
    return np.concatenate([rows[slowest], np.random.default_rng(0).permutation(np.delete(rows, slowest))])


def _counts(
    entity: np.ndarray, request: np.ndarray, requests: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each entity with each request that invokes it, in order, and how often. Negative ones are left out.

    They come some whole entities at a time, which bounds the memory.
    """
    pairs = entity * requests
    pairs += request
    pairs[request < 0] = -1
    pairs.sort()
    begin = int(pairs.searchsorted(0))
    while begin < len(pairs):
        last = pairs[min(begin + _INVOCATIONS_AT_ONCE, len(pairs)) - 1] // requests
        end = int(pairs.searchsorted((last + 1) * requests))
        some, begin = pairs[begin:end], end
        firsts = np.flatnonzero(np.diff(some, prepend=-1))
        yield some[firsts] // requests, some[firsts] % requests, np.diff(firsts, append=len(some))


def _partition(run: int, entity: np.ndarray, counts: np.ndarray, figures: np.ndarray) -> np.ndarray:
    """The entities are numbered from 0, and ascend."""
    slow, slowness, time = figures.T
    widths = np.maximum.reduceat(counts, np.flatnonzero(np.diff(entity, prepend=-1))) + 1
    offsets = np.cumsum(widths) - widths
    bins = offsets[entity] + counts
    present = np.flatnonzero(np.bincount(bins))
    partitions = np.zeros(len(present), PARTITION)
    partitions["entity"] = offsets.searchsorted(present, "right") - 1
    partitions["run"], partitions["count"] = run, present - offsets[partitions["entity"]]
    for name, values in zip(_SUMS, (None, slow, slowness, slowness**2, time, time**2), strict=True):
        partitions[name] = np.bincount(bins, values)[present]
    return partitions
