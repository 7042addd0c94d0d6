"""Where in each sampled request a station is taken and released, and how much of its time is no queue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.blame.assessment import same_resource
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.steps import STEP
from bperf_gui.inference.prediction.stations import HELD_WHILE_PARKED, Holding, Station, steps_of
from bperf_gui.support.thresholds.fixed import (
    ALWAYS_CONTENDED,
    OFTEN_CONTENDED,
    OWN_PATTERNS_SHARE,
    SHORTEST_WAIT_SHARE,
)

_SIMILAR_REQUESTS = 5


def _steps(starts: np.ndarray, ends: np.ndarray, requests: np.ndarray) -> np.ndarray:
    steps = np.zeros(len(starts), STEP)
    steps["start"], steps["end"], steps["request"] = starts, ends, requests
    return steps


class Sample:
    """One level's requests, with the waits for the model's stations taken out. What is left is their own."""

    def __init__(self, run: Run, lightest: Run, top: Run, stations: Sequence[Station]) -> None:
        self.run, self.top, self.steps = run, top, steps_of(run)
        self.segments = segments = self.steps.segments
        self.count, self.edges = self.steps.count, np.append(segments["start"], segments["end"][-1])
        self.own = lengths(segments)
        """By segment."""
        for station in stations:
            waits = self.on(station.resource)
            if station.holding == Holding.UNSEEN:
                self.own[waits] *= self._service_shares(waits, Sample(lightest, lightest, top, []), station)
            elif station.holding != Holding.TURNS or np.isfinite(station.lanes):
                self.own[waits] = 0
        self._own_until = np.append(0, np.cumsum(self.own))

    def on(self, resource: Resource) -> np.ndarray:
        """By segment."""
        ours = same_resource(resource, self.top, self.run)
        return np.array([listed == ours for listed in self.steps.resources])[self.segments["of"]]

    def of_kind(self, *kinds: ResourceKind) -> np.ndarray:
        return np.array([listed.kind in kinds for listed in self.steps.resources])[self.segments["of"]]

    def totals(self, chosen: np.ndarray) -> np.ndarray:
        """By request: its measured time in these segments."""
        return np.bincount(self.segments["request"], lengths(self.segments) * chosen, self.count)

    def _service_shares(self, waits: np.ndarray, lightest: "Sample", station: Station) -> np.ndarray:
        """Each request's service time is that of the request of the same rank at the lightest load."""
        totals, unloaded = self.totals(waits), np.sort(lightest.totals(lightest.on(station.resource)))
        ranks = (totals.argsort().argsort() + 0.5) / self.count
        service = unloaded[(ranks * len(unloaded)).astype(int)]
        requests = self.segments["request"][waits]
        return service[requests] / totals[requests]

    def own_time(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self.edges, self._own_until)

    def time_of(self, own: np.ndarray) -> np.ndarray:
        return np.interp(own, self._own_until, self.edges)

    def turns(self, process: str, is_dispatcher: bool | None = None) -> np.ndarray:
        pools = [
            pool.process == process and is_dispatcher in (None, pool.is_dispatcher)
            for pool in self.steps.pools
        ]
        return self.steps.turns[np.array(pools, bool)[self.steps.turns["of"]]]

    def stays(self, process: str) -> tuple[np.ndarray, np.ndarray]:
        """By request: the own time at which a program first has it, and for how long. 0 if it never does."""
        turns, first, last = self.turns(process), np.full(self.count, np.inf), np.zeros(self.count)
        np.minimum.at(first, turns["request"], self.own_time(turns["start"]))
        np.maximum.at(last, turns["request"], self.own_time(turns["end"]))
        return np.minimum(first, last), (last - first).clip(0)

    def lives(self) -> tuple[np.ndarray, np.ndarray]:
        """By request: the own time at which it begins, and how much it has."""
        own = np.bincount(self.segments["request"], self.own, self.count)
        return np.cumsum(own) - own, own


def find_holds(station: Station, samples: Sequence[Sample]) -> list[np.ndarray]:
    """For each level."""
    resource = station.resource
    if station.holding == Holding.TURNS:
        return [sample.turns(resource.process, station.is_dispatcher) for sample in samples]
    if station.holding == Holding.COMPUTING:
        running = Resource(ResourceKind.RUNNING, resource.process)
        return [sample.segments[sample.on(running)] for sample in samples]
    if station.holding == Holding.HANDED_ON:
        return _lock_holds(resource, samples)
    if resource.kind in HELD_WHILE_PARKED:
        return [_between_turns(sample, resource) for sample in samples]
    return [sample.segments[sample.on(resource)] for sample in samples]


def _between_turns(sample: Sample, resource: Resource) -> np.ndarray:
    """A limit inside a runtime covers all that a request does off its threads: timers, and back ends."""
    turns = sample.turns(resource.process)
    first, last = np.full(sample.count, np.inf), np.zeros(sample.count)
    np.minimum.at(first, turns["request"], turns["end"])
    np.maximum.at(last, turns["request"], turns["start"])
    parked = np.flatnonzero(last > first)
    return _steps(first[parked], last[parked], parked)


class _Signs(NamedTuple):
    """What one level shows of a lock."""

    holds: np.ndarray
    """From a wait to the last hand-on before the next wait, of the requests whose last wait has one."""
    waits: np.ndarray
    hand_ons: np.ndarray


def _signs(sample: Sample, resource: Resource, shortest: float) -> _Signs:
    segments, hand_ons = sample.segments, sample.steps.hand_ons
    on = sample.on(resource)
    waits = segments[on & (lengths(segments) >= shortest)]
    hand_ons = hand_ons[np.isin(hand_ons["of"], segments["of"][on]) & (hand_ons["waited"] >= shortest)]
    released = np.zeros(len(waits))
    wait = waits["end"].searchsorted(hand_ons["time"]) - 1
    paired = np.append(waits["request"], -1)[wait] == hand_ons["request"]
    released[wait[paired]] = hand_ons["time"][paired]
    last = np.diff(waits["request"], append=-1) != 0
    whole = (released > 0) & np.isin(waits["request"], waits["request"][last & (released > 0)])
    return _Signs(_steps(waits["end"][whole], released[whole], waits["request"][whole]), waits, hand_ons)


class _Pattern(NamedTuple):
    """A request's holds, as shares of its own time in the lock's program."""

    stay_ms: float
    starts: np.ndarray
    ends: np.ndarray


def _lock_holds(resource: Resource, samples: Sequence[Sample]) -> list[np.ndarray]:
    """An uncontended lock leaves no event. Such a request gets the holds of the most similar one."""
    waits = np.concatenate([lengths(sample.segments[sample.on(resource)]) for sample in samples])
    shortest = SHORTEST_WAIT_SHARE * (waits**2).sum() / waits.sum() if len(waits) else 0.0
    signs = [_signs(sample, resource, shortest) for sample in samples]
    stays = [sample.stays(resource.process) for sample in samples]
    held = samples[-1].own_time(signs[-1].holds["end"]) - samples[-1].own_time(signs[-1].holds["start"])
    if held.sum() > 2 * stays[-1][1].sum():
        # A transaction keeps the lock while the request is in other programs, so go by its whole life.
        stays = [sample.lives() for sample in samples]
    patterns = [_patterns(*level) for level in zip(samples, signs, stays, strict=True)]
    everywhere = [pattern for some in patterns for pattern in some] or _pieced_together(samples, signs, stays)
    if not everywhere:
        return [level.holds for level in signs]
    takers, users = _users(samples[-1], signs[-1], stays[-1][1])
    found = []
    for sample, level, (begins, stay), own in zip(samples, signs, stays, patterns, strict=True):
        models = own if len(own) >= OWN_PATTERNS_SHARE * sample.count else everywhere
        takes = users.copy() if sample is samples[-1] else _most_similar_do(stay, takers, users)
        takes[level.waits["request"]] = takes[level.hand_ons["request"]] = True
        takes[level.holds["request"]] = False
        similar, holds = np.array([pattern.stay_ms for pattern in models]), [level.holds]
        for request in np.flatnonzero(takes & (stay > 0)).tolist():
            pattern = models[np.abs(similar - stay[request]).argmin()]
            starts, ends = (sample.time_of(begins[request] + stay[request] * at) for at in pattern[1:])
            holds.append(_steps(starts, ends, np.full(len(starts), request)))
        found.append(np.concatenate(holds, dtype=STEP))
    return found


def _users(top: Sample, signs: _Signs, stay: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By request of the heaviest level: its time in the lock's program, and whether it takes the lock."""
    seen = np.zeros(top.count, bool)
    seen[signs.waits["request"]] = seen[signs.hand_ons["request"]] = True
    waiters = lengths(signs.waits).sum() / top.count * top.run.throughput / 1e3
    if waiters >= ALWAYS_CONTENDED:
        return stay, seen
    return stay, seen | _most_similar_do(stay, stay, seen) | (waiters < OFTEN_CONTENDED)


def _most_similar_do(stays: np.ndarray, known_stays: np.ndarray, takes_lock: np.ndarray) -> np.ndarray:
    """Whether the known requests with the nearest stays take the lock. One alone may have found it free."""
    similar = np.abs(stays[:, None] - known_stays).argsort(axis=1)[:, :_SIMILAR_REQUESTS]
    return takes_lock[similar].mean(axis=1) >= 0.5


def _shares(
    sample: Sample, stays: tuple[np.ndarray, ...], requests: np.ndarray, times: np.ndarray
) -> np.ndarray:
    begins, stay = (column[requests] for column in stays)
    return ((sample.own_time(times) - begins) / stay.clip(1e-9)).clip(1e-6, 1 - 1e-6)


def _patterns(sample: Sample, signs: _Signs, stays: tuple[np.ndarray, np.ndarray]) -> list[_Pattern]:
    requests = signs.holds["request"]
    starts, ends = (_shares(sample, stays, requests, signs.holds[edge]) for edge in ("start", "end"))
    return [
        _Pattern(stays[1][request], starts[requests == request], ends[requests == request])
        for request in np.unique(requests)
    ]


def _pieced_together(
    samples: Sequence[Sample], signs: list[_Signs], stays: list[tuple[np.ndarray, np.ndarray]]
) -> list[_Pattern]:
    """Of a lock that is seldom contended, one request shows the start of the hold, and another its end."""
    levels = list(zip(samples, signs, stays, strict=True))
    starts = np.concatenate(
        [_shares(sample, stay, of.waits["request"], of.waits["end"]) for sample, of, stay in levels]
    )
    ends = np.concatenate(
        [_shares(sample, stay, of.hand_ons["request"], of.hand_ons["time"]) for sample, of, stay in levels]
    )
    if not len(starts) or not len(ends) or np.median(starts) >= np.median(ends):
        return []
    return [_Pattern(0.0, np.median(starts, keepdims=True), np.median(ends, keepdims=True))]
