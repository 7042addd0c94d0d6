"""Answers from a model that has reproduced the measured levels, each with an interval."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import ID
from bperf_gui.inference.levels.tiers import disturbed_loads
from bperf_gui.inference.prediction.clients import MOST_LOAD, Load
from bperf_gui.inference.prediction.fitting import fit_model, reproduce
from bperf_gui.inference.prediction.model import UNCHANGED, Change, Figures, Model, Result, Work
from bperf_gui.inference.prediction.validity import (
    NoPrediction,
    require_queues,
    require_reproduction,
    usable_levels,
)
from bperf_gui.inference.prediction.words import Names
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.fixed import ALIKE_LEVELS, CROWDING_FACTOR, LEAST_MODEL_ERROR

_REQUESTS, _REQUESTS_FOR_A_BOUND = 1200, 300
# Times the load at which the fullest resource would just be full.
_SATURATING = 3
# Times the heaviest level: the search for the load that keeps a latency ends there.
_FURTHEST = 256
_MOST_CPUS = 1024


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def holds(self, measured: float) -> bool:
        return self.low <= measured <= self.high


class Bound(NamedTuple):
    """A resource that bounds the throughput."""

    resource: Resource
    lanes: float
    is_certain: bool
    """If not, it was never full in the traces, and may have more lanes."""


@dataclass(frozen=True)
class Prediction:
    load: int
    change: Change
    latency_ms: Estimate
    p95_ms: Estimate
    p99_ms: Estimate
    throughput_per_s: Estimate
    unseen: dict[Resource, int]
    """Pools that were never full, and whose size matters here, with the threads that were seen."""


class Predictor:
    """Making one raises `NoPrediction` if the model does not fit. Any thread may call its methods."""

    def __init__(self, analysis: Analysis) -> None:
        self.name, self.limits = analysis.name, analysis.thresholds
        self.levels = usable_levels(analysis)
        self.disturbed = list(disturbed_loads(analysis.levels, self.limits))
        """The loads that the model leaves out."""
        assessment = Assessment(self.levels, self.limits)
        require_queues(self.name, assessment)
        self.model = fit_model(assessment)
        self.reproduced = reproduce(self.model)
        finding = analysis.finding(ID)
        self.names = Names(self.model, assessment, finding.resources)
        require_reproduction(self.name, self.model, self.reproduced, self.limits)
        self.lanes = self.model.lanes()
        """Of each resource that can be changed."""
        self.blamed = finding.resources[0].resource if finding.resources else None
        if self.blamed and self.blamed not in self.lanes:
            raise NoPrediction(
                self.name, f"The model has no queue for {self.names.of(self.blamed)}, the limit."
            )
        self._knee_load = finding.knee_load
        self.top_load, self.kind_of_load = self.levels[-1].load, self.model.work[0].clients.kind
        self.is_rate = self.kind_of_load == Load.RATE
        misses = [[level.error(figure) for figure in Figures._fields] for level in self.reproduced]
        self._errors = np.sqrt(np.mean(np.log1p(misses) ** 2, axis=0) + LEAST_MODEL_ERROR**2)
        self._best_throughput = max(level.throughput for level in analysis.levels)
        self._unchanged: dict[int, Result] = {}

    def _check(self, load: int, change: Change) -> None:
        if not 1 <= load <= MOST_LOAD:
            raise BperfError(f"{self.name}: the load must be from 1 to {MOST_LOAD:,}, not {load}")
        for resource in (*change.lanes, *change.holds):
            if resource not in self.lanes:
                raise BperfError(f"{self.name}: the model has no such resource: {resource}")
        for resource, lanes in change.lanes.items():
            whole = resource.kind == ResourceKind.QUOTA or math.isinf(lanes) or lanes % 1 == 0
            if not (lanes >= 0.01 and whole):
                raise BperfError(f"{self.name}: {self.names.of(resource)} cannot have {lanes:g} lanes")
        for factor in change.holds.values():
            if not 0.01 <= factor <= 100:
                raise BperfError(
                    f"{self.name}: the factor on a hold must be from 0.01 to 100, not {factor:g}"
                )

    def _work_for(self, load: int, change: Change) -> Work:
        """The requests of the nearest level; or, if they take less time, those of one that queued as little.

        Queueing itself costs CPU time (sleeps, wake-ups, retries), and noise only ever adds time.
        """
        nearest = self.model.nearest(load)
        if not change:
            return nearest
        waits = self.model.run(nearest, load, change, _REQUESTS_FOR_A_BOUND).waits_ms
        stretch = 1 + sum(waits.values()) / nearest.own_ms

        def distance(work: Work) -> float:
            return abs(math.log(sum(work.run.time_ms.values()) / work.own_ms / stretch)) // ALIKE_LEVELS

        by_load = sorted(self.model.work, key=lambda work: abs(work.load - load))
        alike = min(by_load, key=distance) if stretch >= 1 else nearest
        if alike.own_ms >= nearest.own_ms:
            return nearest
        # A study's first requests also fill the caches, which the later levels found full.
        return alike._replace(
            clients=nearest.clients, scripts=alike.scripts.no_costlier_than(nearest.scripts)
        )

    def simulate(self, load: int, change: Change = UNCHANGED) -> Result:
        """With no interval."""
        self._check(load, change)
        result = self._run(self._work_for(load, change), load, change)
        corrected = np.array(result.figures) * self._correction(load, result)
        return result._replace(figures=Figures(*corrected.tolist()))

    def _correction(self, load: int, result: Result) -> np.ndarray:
        """By figure: a factor that takes out the model's error at a measured load.

        So a change that does nothing gives what was measured, and each gain is one against that. The error
        lies in the queues and fades with them. It says nothing of half or twice the load.
        """
        work = self.model.nearest(load)
        nearness = 1 - abs(math.log2(max(work.load, 0.5) / load))
        if nearness <= 0:
            return np.ones(len(Figures._fields))
        if work.load not in self._unchanged:
            self._unchanged[work.load] = self._run(work, work.load, UNCHANGED)
        unchanged = self._unchanged[work.load]
        measured = next(level.measured for level in self.reproduced if level.load == work.load)
        now, then = (sum(run.waits_ms.values()) / run.figures.latency for run in (unchanged, result))
        left = min(then / now, 1) if now >= self.limits.queued_share else 1
        return (np.array(measured) / np.array(unchanged.figures)) ** (nearness * left)

    def _run(self, work: Work, load: int, change: Change) -> Result:
        result = self.model.run(work, load, change, _REQUESTS)
        if math.isnan(result.figures.latency):
            raise NoPrediction(
                self.name, f"At load {load}, the model's requests wait for each other for ever."
            )
        return result

    def predict(self, load: int, change: Change = UNCHANGED) -> Prediction:
        """The interval spans what the traces leave open, widened by twice the model's error and chance."""
        self._check(load, change)
        model, work = self.model, self._work_for(load, change)
        central = self._run(work, load, change)
        value = np.array(central.figures)

        def outcome(model: Model = model, work: Work = work, crowding: float = 1.0) -> np.ndarray:
            return np.array(model.run(work, load, change, _REQUESTS_FOR_A_BOUND, crowding).figures)

        # The interval covers the other levels' request costs, and small waits that grow with throughput.
        levels = {
            level_work.load: level_work
            for level_work in (model.work[0], *model.work[-2:])
            if level_work.load != work.load
        }
        others = [outcome(work=level_work._replace(clients=work.clients)) for level_work in levels.values()]
        if (crowding := central.figures.throughput / work.run.throughput) > CROWDING_FACTOR:
            others.append(outcome(crowding=crowding))
        unseen = {}
        for at, station in enumerate(model.stations):
            if (
                station.at_least
                and station.resource not in change.lanes
                and (self.is_rate or load > station.at_least)
            ):
                other = station._replace(lanes=station.at_least if math.isinf(station.lanes) else math.inf)
                others.append(
                    outcome(
                        dataclasses.replace(
                            model, stations=[*model.stations[:at], other, *model.stations[at + 1 :]]
                        )
                    )
                )
                if abs(others[-1][0] / value[0] - 1) >= self.limits.least_gain:
                    unseen[station.resource] = station.at_least
        margin = np.exp(2 * np.hypot(self._errors, np.array(central.spread) / value))
        low, high = np.nanmin([value, *others], axis=0) / margin, np.nanmax([value, *others], axis=0) * margin
        corrected = value * self._correction(load, central)
        corrected[2] = corrected[1:3].max()  # The two percentiles have a factor each.
        value, low, high = corrected, np.minimum(low, corrected), np.maximum(high, corrected)
        mean, p95, p99, throughput = map(Estimate, value.tolist(), low.tolist(), high.tolist())
        return Prediction(load, change, mean, p95, p99, throughput, unseen)

    def limit(self, load: int, change: Change = UNCHANGED) -> Bound | None:
        self._check(load, change)
        return self._limit(self._work_for(load, change), load, change)

    def _limit(self, work: Work, load: int, change: Change) -> Bound | None:
        """Of the resources that are full, the blamed one if its queue matters; else the costliest.

        Its own queue may be short: the rest then waits in front, for the workers that wait for it.
        """
        if self.blamed and self._knee_load and load >= self._knee_load and not change:
            return Bound(self.blamed, self.lanes[self.blamed], True)
        result, limits = self._run(work, load, change), self.limits
        latency, use = result.figures.latency, result.use
        waits = {resource: wait for resource, wait in result.waits_ms.items() if wait > 0}
        full = [resource for resource in waits if use[resource] >= limits.resource_saturation]
        if sum(waits[resource] for resource in full) < limits.least_wait_share * latency:
            full = [resource for resource, wait in waits.items() if wait >= latency / 2]
        if not full:
            return None

        def without(resource: Resource) -> tuple[bool, int, float]:
            then = self._run(work, load, change.and_then(Change({resource: math.inf}))).figures.latency
            gain = int((1 - then / latency) / limits.least_gain)
            return gain > 0 and resource == self.blamed, gain, use[resource]

        resource = max(full, key=without) if len(full) > 1 else full[0]
        unseen = any(
            station.at_least and station.resource == resource and not station.is_dispatcher
            for station in self.model.stations
        )
        lanes = change.lanes.get(resource, self.lanes[resource])
        if math.isinf(lanes):  # With unlimited workers, the event loop in front is the limit.
            lanes = min(
                station.lanes
                for station in self.model.stations
                if station.resource == resource and station.is_dispatcher
            )
        return Bound(resource, lanes, resource in change.lanes or not unseen)

    def ceiling(self, load: int, change: Change = UNCHANGED) -> tuple[Bound, float] | None:
        """What bounds the throughput of this load's requests however many come, and at what rate."""
        self._check(load, change)
        work = self._work_for(load, change)
        now = self._run(work, load, change)
        fullest = max(now.use.values())
        if not fullest > 0:
            return None
        heavy = max(min(round(_SATURATING * load / fullest), MOST_LOAD), load)
        bound = self._limit(work, heavy, change)
        most = max(
            self._run(work, heavy, change).figures.throughput, self.simulate(load, change).figures.throughput
        )
        takes_away = any(lanes < self.lanes[resource] for resource, lanes in change.lanes.items())
        if not takes_away and max(change.holds.values(), default=1) <= 1:
            most = max(most, self._best_throughput)
        return (bound, most) if bound else None

    def fix(self, load: int) -> Change:
        """Nobody waits for the first blamed resource; where none is blamed, for the limit at this load."""
        resource = self.subject(load)
        return Change({resource: self.without_queue(resource, load)}) if resource else UNCHANGED

    def _enough_cpus(self, load: int) -> int:
        """Doubled until hardly anyone waits. Nobody can have any number of them."""
        cpus, count = self.model.cpus.resource, 2 * self.model.cpus.lanes
        while count < _MOST_CPUS:
            result = self.simulate(load, Change({cpus: count}))
            if result.waits_ms[cpus] < self.limits.least_wait_share * result.figures.latency:
                break
            count *= 2
        return count

    def without_queue(self, resource: Resource, load: int) -> float:
        """The lanes with which nobody has to wait for it."""
        return self._enough_cpus(load) if resource == self.model.cpus.resource else math.inf

    def subject(self, load: int) -> Resource | None:
        return self.blamed or ((bound := self.limit(load)) and bound.resource) or None

    def heaviest_load(
        self, latency_ms: float, change: Change = UNCHANGED, figure: str = "latency_ms"
    ) -> Estimate:
        """That keeps this figure within the time. 0 if none does, and infinite if all that are tried do."""
        if not 0 < latency_ms < math.inf:
            raise BperfError(
                f"{self.name}: the latency to keep must be a positive number, not {latency_ms:g}"
            )
        known: dict[int, Estimate] = {}

        def within(end: str) -> Callable[[int], bool]:
            def test(load: int) -> bool:
                known[load] = known.get(load) or getattr(self.predict(load, change), figure)
                return bool(getattr(known[load], end) <= latency_ms)

            return test

        most = min(_FURTHEST * max(self.top_load, 1), MOST_LOAD)
        value, low, high = (_last(within(end), most) for end in ("value", "high", "low"))
        return Estimate(value, min(low, value), max(high, value))


def _last(holds: Callable[[int], bool], most: int) -> float:
    good, bad = 0, 1
    while holds(bad):
        if bad >= most:
            return math.inf
        good, bad = bad, min(2 * bad, most)
    while bad - good > max(good // 100, 1):
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
