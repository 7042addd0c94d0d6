"""Turns a level's sampled requests into scripts that the simulation can follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.resources import QUEUES, Resource, ResourceKind
from bperf_gui.inference.blame.queues import Queue, queues_of
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.cpus import Cpus
from bperf_gui.inference.prediction.holds import Sample
from bperf_gui.inference.prediction.simulation import INSTRUCTION, Action
from bperf_gui.inference.prediction.stations import HELD_WHILE_PARKED, Holding, Quota, Station
from bperf_gui.tables.arrays import record

# Between two holds, short steps are added up by kind. A longer one keeps its place in the order.
_LONG_STEP_SHARE = 0.1
_ONLY_COMPUTING = 0.9
_NOTHING = -1

STRETCH = record(
    computing="f8",
    in_quota="f8",
    sleeping="f8",
    cpu_wait="f8",
    other_waits="f8",
    held="i8",
    action="i4",
    station="i4",
)
"""An action and the time that follows it. `held` has a bit for each station that is held meanwhile."""


class Scripts(NamedTuple):
    stretches: np.ndarray
    """Each request's end with `Action.ANSWER`."""

    @property
    def requests(self) -> int:
        return int(np.count_nonzero(self.stretches["action"] == Action.ANSWER))

    def mean(self, *columns: str) -> float:
        """Milliseconds for each request."""
        return float(sum(self.stretches[column].sum() for column in columns)) / self.requests

    def _computing(self) -> tuple[np.ndarray, np.ndarray]:
        """By stretch its request, and by request its CPU time."""
        answers = self.stretches["action"] == Action.ANSWER
        requests = np.cumsum(answers) - answers
        return requests, np.bincount(requests, self.stretches["computing"] + self.stretches["in_quota"])

    def no_costlier_than(self, other: "Scripts") -> "Scripts":
        """No request computes for longer than the costliest of the others."""
        (requests, own), stretches = self._computing(), self.stretches.copy()
        factors = np.minimum(other._computing()[1].max() / own.clip(1e-9), 1)[requests]
        stretches["computing"] *= factors
        stretches["in_quota"] *= factors
        return Scripts(stretches)

    def hold_ms(self, station: int) -> float:
        held = self.stretches[self.stretches["held"] >> station & 1 == 1]
        return (
            float(sum(held[column].sum() for column in ("computing", "in_quota", "sleeping"))) / self.requests
        )


class Scaling(NamedTuple):
    """Factors on the times of a script."""

    holds: Sequence[float]
    """By station."""
    computing: float = 1.0
    in_quota: float = 1.0
    cpu_wait: float = 1.0
    other_waits: float = 1.0


def write_scripts(
    sample: Sample, stations: Sequence[Station], holds: Sequence[np.ndarray], quota: Quota | None, cpus: Cpus
) -> Scripts:
    """`holds` are by station."""
    segments = sample.segments
    last = np.flatnonzero(np.diff(segments["request"], append=-1))
    begins, ends = segments["start"][np.append(0, last[:-1] + 1)], segments["end"][last]
    own = np.bincount(segments["request"], sample.own)
    long = segments[sample.own >= _LONG_STEP_SHARE * own[segments["request"]]]
    everyone = np.arange(sample.count)
    # Each with its rank among those at the same instant: a thread is released before a lock is waited for.
    marks = [
        (everyone, begins, 0, _NOTHING, 0),
        (long["request"], long["start"], 0, _NOTHING, 0),
        (long["request"], long["end"], 0, _NOTHING, 0),
        (everyone, ends, 5, Action.ANSWER, 0),
    ]
    apart = [
        _apart(sample, held, station.turnaround_ms) for station, held in zip(stations, holds, strict=True)
    ]
    for number, station in enumerate(stations):
        requests, starts, stops = apart[number]
        for lock, (_, taken, _) in zip(stations, apart, strict=True):
            if (
                lock.frees_thread
                and station.holding == Holding.TURNS
                and lock.resource.process == station.resource.process
            ):
                requests, starts, stops = _broken_at(taken, requests, starts, stops)
        starts, stops = (times.clip(begins[requests], ends[requests]) for times in (starts, stops))
        kept = stops > starts
        marks.append((requests[kept], starts[kept], _rank(station), Action.TAKE, number))
        marks.append((requests[kept], stops[kept], 1, Action.RELEASE, number))
    requests, times, ranks, actions, numbers = (
        np.concatenate([np.broadcast_to(mark[column], len(mark[0])) for mark in marks]) for column in range(5)
    )
    order = np.lexsort((ranks, times, requests))
    stretches, times = np.zeros(len(order), STRETCH), times[order]
    stretches["action"], stretches["station"] = actions[order], numbers[order]
    change = (actions == Action.TAKE).astype(np.int64) - (actions == Action.RELEASE)
    stretches["held"] = np.cumsum((change << numbers)[order])
    for column, chosen in _columns(sample, quota, cpus).items():
        until = np.interp(times, sample.edges, np.append(0, np.cumsum(sample.own * chosen)))
        stretches[column] = np.diff(until, append=until[-1]).clip(0)
    return _within_the_cpus(Scripts(stretches), sample.run) if cpus.programs is None else Scripts(stretches)


def _within_the_cpus(scripts: Scripts, run: Run) -> Scripts:
    """A path can lead through another request's computing. What the CPUs cannot have done was a wait."""
    if run.machine and (computing := scripts.mean("computing")):
        used_ms = run.machine.use * run.machine.cpus * 1e3 / run.throughput
        excess = scripts.stretches["computing"] * max(1 - used_ms / computing, 0)
        scripts.stretches["computing"] -= excess
        scripts.stretches["cpu_wait"] += excess
    return scripts


def _rank(station: Station) -> int:
    """A runtime's limit is taken before the back end's thread, and a thread before its locks."""
    is_parked = station.frees_thread or station.resource.kind in HELD_WHILE_PARKED
    return 2 if is_parked else 3 if station.holding == Holding.TURNS else 4


def _broken_at(
    times: np.ndarray, requests: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Makes two holds of each that has one of these times inside it."""
    rows = starts.searchsorted(times) - 1
    inside = (rows >= 0) & (times < np.append(stops, 0)[rows])
    rows, times = rows[inside], times[inside]
    return (
        np.insert(requests, rows, requests[rows]),
        np.insert(starts, rows + 1, times),
        np.insert(stops, rows, times),
    )


def _apart(sample: Sample, holds: np.ndarray, turnaround_ms: float) -> tuple[np.ndarray, ...]:
    """A request has one lane at a time: of calls that it makes side by side, only one is on its path."""
    holds = holds[np.argsort(holds["start"], kind="stable")]
    starts, ends = holds["start"], np.maximum.accumulate(holds["end"])
    if turnaround_ms < 0:
        ends = sample.time_of(sample.own_time(ends) + turnaround_ms).clip(starts, ends)
    return holds["request"], np.maximum(starts, np.append(0, ends[:-1])[: len(ends)]), ends


def _columns(sample: Sample, quota: Quota | None, cpus: Cpus) -> dict[str, np.ndarray]:
    """By column of a stretch: the segments that count towards it."""
    running, cpu_wait = sample.of_kind(ResourceKind.RUNNING), sample.of_kind(ResourceKind.CPU)
    if cpus.programs is not None:
        here = np.array([one.process in cpus.programs for one in sample.steps.resources])[
            sample.segments["of"]
        ]
        running, cpu_wait = running & here, cpu_wait & here
    in_quota = throttled = np.zeros(len(running), bool)
    if quota:
        in_quota = sample.on(Resource(ResourceKind.RUNNING, quota.resource.process))
        throttled = sample.on(quota.resource)
    unseen = ResourceKind.RUNTIME, ResourceKind.DISK, ResourceKind.NETWORK, ResourceKind.LINK
    waits = sample.of_kind(*QUEUES.difference(unseen))
    # A thread that does nothing but compute, as one that forks for each connection, waits for the CPUs too.
    for resource, queue in queues_of(sample.top).on.items():
        if resource.kind == ResourceKind.THREAD and _only_computes(queue, cpus):
            cpu_wait = cpu_wait | sample.on(resource)
    return {
        "computing": running & ~in_quota,
        "in_quota": in_quota,
        "sleeping": ~running & ~in_quota & ~waits,
        "cpu_wait": cpu_wait,
        "other_waits": waits & ~cpu_wait & ~throttled,
    }


def _only_computes(queue: Queue, cpus: Cpus) -> bool:
    computing = (ResourceKind.RUNNING, ResourceKind.CPU)
    share = sum(part for doing, part in queue.holder.items() if doing.kind in computing)
    return cpus.programs is None and share >= _ONLY_COMPUTING


def assemble(
    scripts: Scripts, stations: Sequence[Station], scaling: Scaling, overhead_ms: float
) -> tuple[np.ndarray, np.ndarray]:
    """The instructions, and the first of each script. `overhead_ms` is computed after each answer."""
    stretches = scripts.stretches
    factors = np.ones(len(stretches))
    for station, factor in enumerate(scaling.holds):
        if factor != 1:
            factors[stretches["held"] >> station & 1 == 1] *= factor
    answers, releases = stretches["action"] == Action.ANSWER, stretches["action"] == Action.RELEASE
    code = np.zeros((len(stretches), 4), INSTRUCTION)
    code["action"] = 0, Action.COMPUTE, Action.COMPUTE_IN_QUOTA, Action.DELAY
    code["action"][:, 0], code["station"][:, 0] = stretches["action"], stretches["station"]
    code["action"][answers, 3] = Action.STOP
    turnarounds = np.array([*(max(station.turnaround_ms, 0) for station in stations), 0])
    waits = stretches["cpu_wait"] * scaling.cpu_wait + stretches["other_waits"] * scaling.other_waits
    times = code["ms"]
    times[:, 0] = releases * turnarounds[stretches["station"]]
    times[:, 1] = np.where(answers, overhead_ms, stretches["computing"] * factors * scaling.computing)
    times[:, 2] = stretches["in_quota"] * factors * scaling.computing * scaling.in_quota
    times[:, 3] = (stretches["sleeping"] + waits) * factors
    code = code[(code["action"] >= Action.TAKE) | (times > 1e-9)]
    return code, np.append(0, np.flatnonzero(code["action"] == Action.STOP)[:-1] + 1)
