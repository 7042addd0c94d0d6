"""The model of a service, and what it does under a load."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.clients import Clients, Load
from bperf_gui.inference.prediction.cpus import Cpus
from bperf_gui.inference.prediction.scripts import Scaling, Scripts, assemble
from bperf_gui.inference.prediction.simulation import Action, Machine, Workload, simulate
from bperf_gui.inference.prediction.stations import Quota, Station

_MOST_TESTS = 16
# The kernel ends a slice, and notices a used-up quota, at a tick. Most have 250 a second.
_TICK_MS = 4.0
_COMPUTING = Action.COMPUTE, Action.COMPUTE_IN_QUOTA


@dataclass(frozen=True)
class Change:
    """What is done to the service. The CPUs are a resource too, and a quota's lanes are CPUs."""

    lanes: Mapping[Resource, float] = field(default_factory=dict)
    """With infinitely many, nobody has to wait."""
    holds: Mapping[Resource, float] = field(default_factory=dict)
    """A factor on all that a request does while it has the resource."""

    def __bool__(self) -> bool:
        return bool(self.lanes or self.holds)

    def and_then(self, other: "Change") -> "Change":
        return Change({**self.lanes, **other.lanes}, {**self.holds, **other.holds})


UNCHANGED = Change()


class Work(NamedTuple):
    """What requests and clients do at one measured level."""

    run: Run
    scripts: Scripts
    clients: Clients
    cpu_wait: float = 0.0
    """The share of the measured wait for a CPU that sharing them does not explain. It is kept as a delay."""

    @property
    def own_ms(self) -> float:
        """A request's time outside the model's queues."""
        own = self.scripts.mean("computing", "in_quota", "sleeping", "other_waits")
        return own + self.cpu_wait * self.scripts.mean("cpu_wait")

    @property
    def load(self) -> int:
        return self.run.load


class Figures(NamedTuple):
    """Latencies are in milliseconds. All are NaN if the requests deadlock."""

    latency: float
    p95: float
    p99: float
    throughput: float


class Result(NamedTuple):
    figures: Figures
    spread: Figures
    """The standard deviation from one simulated test to the next."""
    waits_ms: dict[Resource, float]
    """For each request."""
    use: dict[Resource, float]
    """The share of its lanes' time that is taken."""


@dataclass(frozen=True)
class Model:
    stations: list[Station]
    quota: Quota | None
    cpus: Cpus
    work: list[Work]
    """By measured level."""

    def lanes(self) -> dict[Resource, float]:
        """Of all that can be changed. A program's threads are its workers, where it has a dispatcher too."""
        stations = sorted(self.stations, key=lambda station: not station.is_dispatcher)
        quota = {self.quota.resource: self.quota.allowed_ms / self.quota.period_ms} if self.quota else {}
        return (
            {station.resource: station.lanes for station in stations}
            | quota
            | {self.cpus.resource: self.cpus.lanes}
        )

    def nearest(self, load: int) -> Work:
        return min(reversed(self.work), key=lambda work: abs(math.log(max(work.load, 0.5) / load)))

    def _changed(self, values: Mapping[Resource, float], usual: list[float]) -> list[float]:
        """By station."""
        return [
            value if station.is_dispatcher else values.get(station.resource, value)
            for station, value in zip(self.stations, usual, strict=True)
        ]

    def _machine(self, work: Work, change: Change) -> Machine:
        cpus = change.lanes.get(self.cpus.resource, self.cpus.lanes)
        cpus = max(cpus - self.cpus.background[work.load], cpus / 2)
        if not self.quota:
            return Machine(cpus)
        resource, period, allowed = self.quota
        return Machine(cpus, change.lanes.get(resource, allowed / period) * period, period)

    def run(
        self,
        work: Work,
        load: int,
        change: Change,
        requests: int,
        crowding: float = 1.0,
        replay: bool = False,
    ) -> Result:
        """Repeats the test until it has seen so many requests. `crowding` scales the waits for no station."""
        lanes = np.array(self._changed(change.lanes, [station.lanes for station in self.stations]))
        machine, more_cpus = (
            self._machine(work, change),
            max(change.lanes.get(self.cpus.resource, 0) / self.cpus.lanes, 1),
        )
        scaling = Scaling(
            self._changed(change.holds, [1.0] * len(lanes)),
            change.holds.get(self.cpus.resource, 1.0),
            change.holds.get(self.quota.resource, 1.0) if self.quota else 1.0,
            work.cpu_wait * crowding / more_cpus,
            crowding,
        )
        code, scripts = assemble(work.scripts, self.stations, scaling, self.cpus.overhead_ms)
        computing_ms = code["ms"][np.isin(code["action"], _COMPUTING)].sum() / len(scripts)
        slice_ms = min(computing_ms, 2 * _TICK_MS) if work.clients.kind == Load.CLIENTS else 0.0
        random, figures, seen, elapsed = np.random.default_rng(0), list[Figures](), 0, 0.0
        waited, held = np.zeros((2, len(lanes) + 2))
        while seen < requests and len(figures) < _MOST_TESTS:
            workload, counted, idle_ms = work.clients.test(load, scripts, random, replay)
            if self.quota:
                overrun_ms, gone_ms = random.uniform(0, (_TICK_MS, machine.period_ms))
                machine = machine._replace(overrun_ms=overrun_ms, period_gone_ms=gone_ms)
            outcome = simulate(code, lanes, machine, _out_of_step(workload, slice_ms, machine.cpus))
            outcome.arrived[: len(workload.arrivals_ms)] = workload.arrivals_ms
            figures.append(_figures(outcome.arrived, outcome.answered, counted, idle_ms))
            seen, elapsed = (
                seen + len(workload.scripts),
                elapsed + idle_ms + outcome.answered.max() - outcome.arrived.min(),
            )
            waited, held = waited + outcome.waited, held + outcome.held
        resources = [
            *(station.resource for station in self.stations),
            self.cpus.resource,
            self.quota and self.quota.resource,
        ]
        capacities = [*lanes, machine.cpus, machine.quota_ms / machine.period_ms]
        waits, use = dict[Resource, float](), dict[Resource, float]()
        for resource, wait, hold, capacity in zip(resources, waited, held, capacities, strict=True):
            if resource:
                waits[resource] = waits.get(resource, 0.0) + float(wait / seen)
                use[resource] = max(use.get(resource, 0.0), float(hold / elapsed / capacity))
        return Result(
            Figures(*np.mean(figures, axis=0).tolist()),
            Figures(*np.std(figures, axis=0).tolist()),
            waits,
            use,
        )


def _out_of_step(workload: Workload, slice_ms: float, cpus: float) -> Workload:
    """A real CPU gives each a slice in turn. Shared equally, it would keep the clients in step for ever."""
    turns = np.arange(len(workload.arrivals_ms)) // np.ceil(cpus)
    return workload._replace(arrivals_ms=np.maximum(workload.arrivals_ms, turns * slice_ms))


def _figures(arrived: np.ndarray, answered: np.ndarray, counted: slice, idle_ms: float) -> Figures:
    latencies = np.sort((answered - arrived)[counted])
    if np.isnan(answered).any():
        return Figures(*[math.nan] * 4)
    if counted.start:
        ends = np.sort(answered)
        elapsed = ends[counted.stop - 1] - ends[counted.start - 1]
    else:
        elapsed = answered.max() - arrived.min() + idle_ms
    p95, p99 = np.interp(np.array([0.95, 0.99]) * (len(latencies) - 1), np.arange(len(latencies)), latencies)
    return Figures(latencies.mean(), p95, p99, 1e3 * len(latencies) / max(elapsed, 1e-9))
