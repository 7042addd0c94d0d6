"""A study's kinds of request: their figures at each load, their slow ones, and who holds them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.kinds.grouping import Endpoints, KindRule, find_kinds, meeting
from bperf_gui.behaviour.kinds.names import Profile, name_kinds
from bperf_gui.behaviour.kinds.sample import RequestSample
from bperf_gui.behaviour.kinds.traits import Traits
from bperf_gui.behaviour.names.figures import UNNAMED
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.levels.level import Level, Run, Stats
from bperf_gui.support.thresholds.fixed import FEWEST_FOR_A_TAIL

MOST_NAMED_KINDS = 12
OTHER_ENDPOINTS = "(other endpoints)"

_MOST_TO_GROUP = 6000


class Tail(NamedTuple):
    """The slowest tenth of a kind, against the fifth around its median."""

    usual_ms: float
    slow_ms: float
    added_ms: dict[Resource, float]
    """The largest first."""
    example: Example


class KindAtLevel(NamedTuple):
    load: int
    requests: int
    """Where they were sampled, an estimate."""
    share: float
    latency: Stats
    time_ms: dict[Resource, float]
    """Where its mean latency goes, the largest part first."""
    behind_ms: dict[int, float]
    """By the place of a kind: how long a request queues behind requests of that one."""
    tail: Tail | None
    example: Example
    """The one with the median latency."""
    failed_share: float


@dataclass(frozen=True, eq=False)
class RequestKind:
    name: str
    rule: KindRule
    profile: Profile
    levels: dict[int, KindAtLevel]
    """By load, wherever it occurs."""

    @property
    def is_named(self) -> bool:
        """It is an endpoint, and was not inferred from what its requests do."""
        return isinstance(self.rule, Endpoints)


class _Part(NamedTuple):
    run: Run
    sample: RequestSample
    kinds: np.ndarray
    """By member."""


def kinds_of(levels: Sequence[Level]) -> list[RequestKind]:
    """Endpoints in order of their time, inferred kinds in order of their number.

    All levels are grouped together, so that a kind is the same in each.
    """
    samples = [run.sample for level in levels for run in level.runs if run.sample]
    if not samples:
        return []
    traits, endpoints = _pooled(samples)
    named = _by_name(samples)
    rules: list[KindRule] = [*named] if named else [*find_kinds(traits, len(endpoints))]
    members = {rule: _members(rule, traits, endpoints) for rule in rules}
    if not named:
        rules.sort(key=lambda rule: -members[rule].sum())
    profiles = [
        {trait: float(np.median(values[met])) for trait, values in traits.items() if met.any()}
        for met in map(members.__getitem__, rules)
    ]
    by_load = {
        level.load: [_Part(run, run.sample, _classify(rules, run.sample)) for run in level.runs if run.sample]
        for level in levels
    }
    names = list(named.values()) or name_kinds(profiles)
    return [
        RequestKind(
            name,
            rules[kind],
            profiles[kind],
            {load: own for load, parts in by_load.items() if (own := _at_level(kind, load, parts))},
        )
        for kind, name in enumerate(names)
    ]


def _by_name(samples: Sequence[RequestSample]) -> dict[Endpoints, str]:
    """The endpoints that take most time, and the rest as one. Empty unless most requests have a name."""
    names = np.concatenate([sample.endpoints for sample in samples])
    if 2 * np.count_nonzero(names == UNNAMED) > len(names):
        return {}
    distinct, which = np.unique(names, return_inverse=True)
    times = np.bincount(which, np.concatenate([sample.latencies_ms for sample in samples]))
    chosen = distinct[np.argsort(-times, kind="stable")[:MOST_NAMED_KINDS]].tolist()
    kinds = {Endpoints(frozenset([name])): name for name in chosen}
    if len(distinct) > len(chosen):
        kinds[Endpoints(frozenset(chosen), are_left_out=True)] = OTHER_ENDPOINTS
    return kinds


def _pooled(samples: Sequence[RequestSample]) -> tuple[Traits, np.ndarray]:
    counts = [len(sample.members) for sample in samples]
    stride = sum(counts) // _MOST_TO_GROUP + 1
    picks = np.random.default_rng(0).permutation(sum(counts))[::stride]
    traits = {
        trait: np.concatenate(
            [sample.traits.get(trait, np.zeros(len(sample.members), np.float32)) for sample in samples]
        )[picks]
        for trait in dict.fromkeys(trait for sample in samples for trait in sample.traits)
    }
    return traits, np.concatenate([sample.endpoints for sample in samples])[picks]


def _members(rule: KindRule, traits: Traits, endpoints: np.ndarray) -> np.ndarray:
    return rule.hold(endpoints) if isinstance(rule, Endpoints) else meeting(rule, traits, len(endpoints))


def _classify(rules: Sequence[KindRule], sample: RequestSample) -> np.ndarray:
    return np.argmax([_members(rule, sample.traits, sample.endpoints) for rule in rules], axis=0)


def _at_level(kind: int, load: int, parts: Sequence[_Part]) -> KindAtLevel | None:
    own = [(part, np.flatnonzero((part.kinds == kind) & part.sample.members["counted"])) for part in parts]
    if not any(len(rows) for _, rows in own):
        return None
    latencies = np.concatenate([part.sample.latencies_ms[rows] for part, rows in own])
    order = np.argsort(latencies, kind="stable")
    times = {
        resource: np.concatenate(
            [part.sample.time_ms.get(resource, np.zeros(len(part.kinds)))[rows] for part, rows in own]
        )[order]
        for resource in dict.fromkeys(resource for part in parts for resource in part.sample.time_ms)
    }
    runs = np.repeat([part.run.index for part in parts], [len(rows) for _, rows in own])[order]
    members = np.concatenate([part.sample.members[rows] for part, rows in own])[order]

    def example(rank: int) -> Example:
        request, start, end = members[["id", "arrived", "answered"]][rank].item()
        return Example(int(runs[rank]), request, start, end, ("path", "requests", "threads"))

    count, tail, latency = len(order), None, Stats.of(latencies)
    assert latency
    if count >= FEWEST_FOR_A_TAIL:
        usual, slow = slice(count * 2 // 5, -(count * 2 // 5)), slice(count - max(count // 10, 2), None)
        tail = Tail(
            float(latencies[order[usual]].mean()),
            float(latencies[order[slow]].mean()),
            _largest_first({resource: ms[slow].mean() - ms[usual].mean() for resource, ms in times.items()}),
            example((slow.start + count) // 2),
        )
    requests = sum(part.run.requests * len(rows) / part.sample.members["counted"].sum() for part, rows in own)
    return KindAtLevel(
        load,
        round(requests),
        float(requests / sum(part.run.requests for part in parts)),
        latency,
        _largest_first({resource: ms.mean() for resource, ms in times.items()}),
        _behind(kind, parts),
        tail,
        example(count // 2),
        float(members["failed"].mean()),
    )


def _largest_first(times: dict[Resource, float]) -> dict[Resource, float]:
    return {
        resource: float(ms) for resource, ms in sorted(times.items(), key=lambda item: -item[1]) if ms > 0
    }


def _behind(kind: int, parts: Sequence[_Part]) -> dict[int, float]:
    walked = sum(int(part.sample.members["walked"][part.kinds == kind].sum()) for part in parts)
    behind: dict[int, float] = {}
    for _, sample, kinds in parts:
        own = sample.hold_ups[kinds[sample.hold_ups["waiter"]] == kind]
        for holder, ms in enumerate(np.bincount(kinds[own["holder"]], own["ms"]).tolist()):
            behind[holder] = behind.get(holder, 0) + ms / walked
    return {holder: ms for holder, ms in sorted(behind.items(), key=lambda item: -item[1]) if ms}
