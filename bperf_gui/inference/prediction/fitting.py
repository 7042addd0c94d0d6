"""Takes the model from a study's levels, and holds it against them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.clients import Clients, Load, kind_of_closed_load
from bperf_gui.inference.prediction.cpus import find_cpus
from bperf_gui.inference.prediction.holds import Sample, find_holds
from bperf_gui.inference.prediction.model import UNCHANGED, Figures, Model, Result, Work
from bperf_gui.inference.prediction.scripts import write_scripts
from bperf_gui.inference.prediction.stations import (
    Holding,
    Station,
    find_pools,
    find_queues,
    find_quota,
)
from bperf_gui.support.thresholds.fixed import TOUCHED_LOCK_FACTOR, WAIT_FOR_EACH_HOLD
from bperf_gui.support.thresholds.settable import Thresholds

_REQUESTS = 800
_SEARCH_STEPS = 8
_MOST_TOUCHED = 3


class Reproduction(NamedTuple):
    """One level, as measured and as the model has it."""

    load: int
    measured: Figures
    simulated: Figures
    spread: Figures
    clients_left: float = 1.0
    """The mean share of the clients that have not finished yet. The model keeps them all to the end."""

    def error(self, figure: str) -> float:
        error = getattr(self.simulated, figure) / getattr(self.measured, figure) - 1
        return math.inf if math.isnan(error) else float(error)

    def beyond_chance(self, figure: str) -> float:
        """The part of the error that two simulated tests would not differ by."""
        chance = 2 * getattr(self.spread, figure) / getattr(self.measured, figure)
        # By Little's law, fewer clients see a shorter latency at the same throughput.
        if figure == "latency" and self.error(figure) > 0:
            chance += 1 / self.clients_left - 1
        return max(abs(self.error(figure)) - (0 if math.isnan(chance) else chance), 0.0)


def _replay(model: Model, work: Work) -> Result:
    return model.run(work, max(work.load, 1), UNCHANGED, _REQUESTS, replay=True)


def reproduce(model: Model) -> list[Reproduction]:
    found = []
    for work in model.work:
        run, result = work.run, _replay(model, work)
        assert run.latency
        measured = Figures(run.latency.mean, run.latency.p95, run.latency.p99, run.throughput)
        active = run.throughput * (run.latency.mean + work.clients.pause_ms) / 1e3
        clients_left = min(active / work.load, 1.0) if work.clients.finish_unevenly else 1.0
        found.append(Reproduction(work.load, measured, result.figures, result.spread, clients_left))
    return found


def fit_model(assessment: Assessment) -> Model:
    """It has two levels or more. Each has requests, and its main run has steps."""
    runs, limits = [level.main for level in assessment.levels], assessment.limits
    clear, touched = find_queues(assessment)
    stations, quota = find_pools(assessment) + clear, find_quota(runs[-1], limits)
    kind = Load.RATE if assessment.is_rate else kind_of_closed_load(runs)
    cpus = find_cpus(runs, limits)

    def built(stations: list[Station]) -> Model:
        samples = [Sample(run, runs[0], runs[-1], stations) for run in runs]
        holds = [find_holds(station, samples) for station in stations]
        work = [
            Work(
                sample.run,
                write_scripts(sample, stations, [one[at] for one in holds], quota, cpus),
                Clients(sample.run, kind),
            )
            for at, sample in enumerate(samples)
        ]
        model = Model(stations, quota, cpus, work)
        return dataclasses.replace(model, work=[_with_cpu_wait(model, one) for one in work])

    model = built(stations)
    for station in touched[:_MOST_TOUCHED]:
        if _explains_its_wait(wider := built([*model.stations, station]), runs, limits):
            model = wider
    return _fit_quota(_fit_unseen(model, built))


def _with_cpu_wait(model: Model, work: Work) -> Work:
    """A real scheduler lets threads wait while a CPU idles, and takes time to wake them."""
    measured, result = work.scripts.mean("cpu_wait"), _replay(model, work)
    # The model may have that wait in another queue, such as an interpreter's lock on one CPU.
    missing = min(
        measured - result.waits_ms[model.cpus.resource],
        sum(work.run.time_ms.values()) - result.figures.latency,
    )
    return work._replace(cpu_wait=missing / measured if missing > 0 else 0.0)


def _explains_its_wait(model: Model, runs: Sequence[Run], limits: Thresholds) -> bool:
    """Whether the model reproduces the measured wait at its last station."""
    station, top = model.stations[-1], Sample(runs[-1], runs[0], runs[-1], [])
    waits, hold = (
        lengths(top.segments[top.on(station.resource)]),
        model.work[-1].scripts.hold_ms(len(model.stations) - 1),
    )
    if (
        hold < limits.least_wait_share * sum(runs[0].time_ms.values())
        or not len(waits)
        or (waits**2).sum() / waits.sum() < WAIT_FOR_EACH_HOLD * hold / station.lanes
    ):
        return False
    ratio = _replay(model, model.work[-1]).waits_ms[station.resource] / (waits.sum() / top.count)
    return bool(1 / TOUCHED_LOCK_FACTOR <= ratio <= TOUCHED_LOCK_FACTOR)


def _matching(model_at: Callable[[float], Model], fastest: float, slowest: float) -> Model:
    """The model between these two that has the latency of the heaviest level."""
    for _ in range(_SEARCH_STEPS):
        middle = (fastest + slowest) / 2
        model = model_at(middle)
        work = model.work[-1]
        if _replay(model, work).figures.latency > sum(work.run.time_ms.values()):
            slowest = middle
        else:
            fastest = middle
    return model


def _fit_unseen(model: Model, built: Callable[[list[Station]], Model]) -> Model:
    """Where holds are out of sight, the heaviest level shows their length, within what the lanes allow."""
    stations = model.stations
    at = next((at for at, station in enumerate(stations) if station.holding == Holding.UNSEEN), None)
    if at is None:
        return model
    hold = model.work[-1].scripts.hold_ms(at)
    reach = hold / (2 * stations[at].lanes)
    return _matching(
        lambda ms: built([*stations[:at], stations[at]._replace(turnaround_ms=ms), *stations[at + 1 :]]),
        -reach,
        reach,
    )


def _fit_quota(model: Model) -> Model:
    if not (quota := model.quota):
        return model
    return _matching(
        lambda ms: dataclasses.replace(model, quota=quota._replace(allowed_ms=ms)),
        1.5 * quota.allowed_ms,
        0.8 * quota.allowed_ms,
    )
