"""Divides a run's requests by how often they invoke each entity. What is kept does not grow with the run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.entities import Entity, Invocations
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.tables.arrays import record

_SUMS = ("requests", "slow", "slowness", "slowness_squared", "time", "time_squared")
PARTITION = record(run="i8", count="f8", **dict.fromkeys(_SUMS, "f8"))
"""The requests of one run that invoke an entity `count` times. The other fields are sums over them."""

POINT = record(run="i8", request="i8", count="i8", time="f8", slow="?")
"""One request, by its id."""

# A share of fewer requests is mostly chance.
_SMALLEST_PARTITION = 5
_SLOWEST_SHOWN = 3


class Usage(NamedTuple):
    """One entity in one run, over the requests that invoke it."""

    entity: Entity
    partitions: np.ndarray
    points: np.ndarray
    own_ns: float


@dataclass(frozen=True)
class Tally:
    """One run. Its times are milliseconds above the yardstick's origin."""

    whole: np.ndarray
    """All its requests as one partition, with a count of 0."""
    points: np.ndarray
    """A sample of them. Each that invokes an entity is among that entity's points too."""
    kinds: frozenset[str]
    """Those that were recorded: of another, a count is unknown and not 0."""
    usages: dict[tuple[str, str], Usage]

    def partitions_of(self, key: tuple[str, str]) -> np.ndarray:
        """With the requests that never invoke the entity."""
        if key not in self.usages:
            return self.whole
        invoking, rest = self.usages[key].partitions, self.whole.copy()
        _sums(rest)[:] -= _sums(invoking).sum(axis=0)
        return joined([rest, invoking]) if rest["requests"][0] else invoking

    def points_of(self, key: tuple[str, str]) -> np.ndarray:
        if key not in self.usages:
            return self.points
        invoking = self.usages[key].points
        return joined([self.points[~np.isin(self.points["request"], invoking["request"])], invoking])


def tally_run(
    run: int,
    ids: np.ndarray,
    response_ms: np.ndarray,
    counted: np.ndarray,
    invocations: dict[str, Invocations],
    yardstick: Yardstick,
    sample_size: int,
) -> Tally:
    """`ids` and `response_ms` are by request; only the rows in `counted` are tallied."""
    order = _sampling_order(counted, response_ms)
    place = np.full(len(ids), -1)
    place[order] = np.arange(len(order))
    ids, response_ms = ids[order], response_ms[order]
    slow, time = yardstick.is_slow(response_ms), response_ms - yardstick.origin_ms
    figures = np.column_stack([slow, yardstick.slowness(response_ms), time])

    def points(requests: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
        some = np.zeros(len(requests), POINT)
        some["run"], some["request"], some["count"] = run, ids[requests], counts
        some["time"], some["slow"] = time[requests], slow[requests]
        return some

    usages = {}
    for entities, entity, request, own_ns in invocations.values():
        own = np.bincount(entity, own_ns, len(entities))
        for index, requests, calls in _counts(len(entities), entity, place[request], len(ids)):
            partitions = _partition(run, calls, figures.take(requests, axis=0))
            sample = points(requests[:sample_size], calls[:sample_size])
            usages[entities[index].key] = Usage(entities[index], partitions, sample, float(own[index]))
    whole = _partition(run, np.zeros(len(ids), np.int64), figures)
    kinds = frozenset(invocations if len(ids) else ())
    return Tally(whole, points(np.arange(min(len(ids), sample_size)), 0), kinds, usages)


def by_count(partitions: np.ndarray) -> np.ndarray:
    """The same with all runs together, in order of count."""
    ordered = partitions.take(np.argsort(partitions["count"], kind="stable"))
    firsts = np.flatnonzero(np.diff(ordered["count"], prepend=-1))
    pooled = ordered.take(firsts)
    pooled["run"], _sums(pooled)[:] = 0, np.add.reduceat(_sums(ordered), firsts)
    return pooled


def without_small(pooled: np.ndarray) -> np.ndarray:
    """Each small partition joins the next, and a small remainder the last, at their requests' mean count."""
    firsts, held = [0], 0.0
    for index, size in enumerate(pooled["requests"].tolist()):
        held += size
        if held >= _SMALLEST_PARTITION:
            firsts.append(index + 1)
            held = 0
    firsts = firsts[:-1] or firsts
    if len(firsts) == len(pooled):
        return pooled
    merged = pooled.take(firsts)
    _sums(merged)[:] = np.add.reduceat(_sums(pooled), firsts)
    merged["count"] = np.add.reduceat(pooled["count"] * pooled["requests"], firsts) / merged["requests"]
    return merged


def joined(tables: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, without its slow comparison of the records' fields."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def _sums(partitions: np.ndarray) -> np.ndarray:
    """A view of the fields that add up, as a matrix."""
    return partitions.view(np.float64).reshape(len(partitions), -1)[:, -len(_SUMS) :]


def _sampling_order(rows: np.ndarray, response_ms: np.ndarray) -> np.ndarray:
    """The slowest few and then the rest, shuffled: the first of any subset are a sample of it."""
    slowest = np.argsort(-response_ms[rows])[:_SLOWEST_SHOWN]
    return np.concatenate([rows[slowest], np.random.default_rng(0).permutation(np.delete(rows, slowest))])


def _counts(
    entities: int, entity: np.ndarray, request: np.ndarray, requests: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each entity: the requests that invoke it, in order, and how often. Negative ones are left out."""
    pairs = entity * requests
    pairs += request
    pairs[request < 0] = -1
    pairs.sort()
    bounds = pairs.searchsorted(np.arange(entities + 1) * requests)
    for index in np.flatnonzero(np.diff(bounds)).tolist():
        own = pairs[bounds[index] : bounds[index + 1]]
        firsts = np.flatnonzero(np.diff(own, prepend=-1))
        yield index, own[firsts] - index * requests, np.diff(firsts, append=len(own))


def _partition(run: int, counts: np.ndarray, figures: np.ndarray) -> np.ndarray:
    slow, slowness, time = figures.T
    present = np.flatnonzero(np.bincount(counts))
    partitions = np.zeros(len(present), PARTITION)
    partitions["run"], partitions["count"] = run, present
    for name, values in zip(_SUMS, (None, slow, slowness, slowness**2, time, time**2), strict=True):
        partitions[name] = np.bincount(counts, values)[present]
    return partitions
