"""The Ramp: the latency grows with the program's age, at constant load.

Warm-up levels off, and a queue that builds up brings more requests under way; neither is a ramp.
The waits for a thread or a CPU are left out: they only multiply the work, and blur its trend.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Check, Example, Finding, all_met, at_least, at_most
from bperf_gui.inference.findings.plots import Series
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.levels.trends import Line, fit_line
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.thresholds.fixed import RAMP_CORRELATION, RAMP_LATE_RISE
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.tables.arrays import count_until, sorted_times

ID = "ramp"

_PARTS = 5
_POINTS = 300
_WORK = ResourceKind.RUNNING, ResourceKind.TIMER
_OUT_OF_SIGHT = ResourceKind.DISK, ResourceKind.NETWORK, ResourceKind.LINK
_RESOURCES_TRIED = 8


class Growth(NamedTuple):
    """A request's median time on one resource, in the first and in the last fifth."""

    resource: Resource
    first_ms: float
    last_ms: float


@dataclass(frozen=True)
class Ageing:
    medians_ms: list[float]
    """In each fifth of the requests."""
    in_flight: list[float]
    """Likewise, the number under way when a request arrives."""
    correlation: float
    left_out: float
    """The share of the latency in waits for a thread or a CPU."""
    growth: Growth | None
    points: Series
    example: Example | None


def _rank_correlation(values: np.ndarray) -> float:
    """Spearman's, with their order. Equal values count against a rise."""
    count = len(values)
    shifts = count - 1.0 - np.argsort(values[::-1], kind="stable") - np.arange(count)
    return 1 - share(6 * (shifts**2).sum(), count * (count**2 - 1.0)) if count > 1 else 0.0


def _is_left_out(resource: Resource) -> bool:
    """A named thread is a helper, which does the request's own work."""
    return resource.kind == ResourceKind.CPU or (resource.kind == ResourceKind.THREAD and not resource.name)


def _growth(seen: Observation, first: np.ndarray, last: np.ndarray, least_ms: float) -> Growth | None:
    """The part of the latency that grows most. Work that grows by `least_ms` goes before any queue."""
    account, parts = seen.behaviour.account, []
    counted = (resource for resource in account.totals if not _is_left_out(resource))
    for resource in itertools.islice(counted, _RESOURCES_TRIED):
        times = account.by_request(resource)
        parts.append(Growth(resource, median(times[first]) / MS, median(times[last]) / MS))
    parts.sort(key=lambda part: part.first_ms - part.last_ms)
    work = (
        part
        for part in parts
        if part.resource.kind in (*_WORK, *_OUT_OF_SIGHT)
        and part.last_ms >= seen.limits.ramp_growth * part.first_ms
        and part.last_ms - part.first_ms >= least_ms > 0
    )
    return next(itertools.chain(work, parts), None)


def measure(seen: Observation) -> Ageing:
    behaviour, count = seen.behaviour, len(seen.requests)
    order = np.argsort(behaviour.arrivals, kind="stable")
    queued = behaviour.account.by_request(*filter(_is_left_out, behaviour.account.totals))
    times = seen.latencies - queued
    latencies, parts = times[order], np.array_split(np.arange(count), _PARTS)
    answered = count_until(sorted_times(behaviour.departures), behaviour.arrivals[order])
    in_flight = [share((part + 1 - answered[part]).sum(), len(part)) for part in parts]
    medians = [median(latencies[part]) / MS for part in parts]
    correlation, growth = _rank_correlation(latencies), None
    if correlation >= RAMP_CORRELATION:
        # At a lock, each request also waits for the added work of all that are under way.
        enough_ms = (medians[-1] - medians[0]) / (2 * max(in_flight[-1], 1))
        growth = _growth(seen, order[parts[0]], order[parts[-1]], enough_ms)
    shown, is_late = np.arange(0, count, count // _POINTS + 1), np.zeros(count, bool)
    is_late[order[parts[-1]]] = True
    return Ageing(
        medians,
        in_flight,
        correlation,
        share(queued.sum(), seen.latencies.sum()),
        growth,
        seen.request_points(order[shown], shown + 1.0, latencies[shown]),
        seen.typical(is_late, times, "requests", "path"),
    )


class Ramp(NamedTuple):
    run: Run
    ageing: Ageing
    line: Line | None
    """Where it is detected."""


def _checks(found: Ageing, limits: Thresholds) -> dict[str, Check]:
    medians, steps = found.medians_ms, np.diff(found.medians_ms)
    rise = steps.clip(0).sum()
    checks = {
        "growth": at_least(share(medians[-1], medians[0]), limits.ramp_growth),
        "correlation": at_least(found.correlation, RAMP_CORRELATION),
        "gradual": at_least(1 - share(steps.max(), rise), RAMP_LATE_RISE),
        "late": at_least(share(steps[2:].sum(), rise), RAMP_LATE_RISE),
    }
    # At a fixed rate, slower work brings more requests under way too. But a mere queue adds no work.
    if not (found.growth and found.growth.resource.kind in _WORK):
        crowding = share(found.in_flight[-1], found.in_flight[1])
        checks["crowding"] = at_most(crowding, 1 / limits.falling_behind)
    return checks


def judge(evidence: Evidence) -> Finding:
    limits = evidence.limits
    evidence.longest_run(limits.series_requests)
    # Within one wave of requests the later ones are slower, so it takes a wave or more for each part.
    runs = [
        run for run in evidence.runs if run.requests >= max(limits.series_requests, _PARTS * run.in_flight)
    ]
    if not runs:
        raise CannotTell(
            f"The runs are too short to show ageing. Let each client make {_PARTS} requests or more."
        )

    def strength(run: Run) -> tuple[bool, int]:
        return all_met(_checks(run.measures[ID], limits)), run.requests

    run = max(runs, key=strength)
    found: Ageing = run.measures[ID]
    checks, first, last = _checks(found, limits), found.medians_ms[0], found.medians_ms[-1]
    # A ramp shows most in the longest run; a short one may drift by chance.
    detected = strength(run)[0] and 2 * run.requests >= max(run.requests for run in runs)
    facts = Ramp(run, found, fit_line(found.points.x, found.points.y) if detected else None)
    is_steady = all(check.met for name, check in checks.items() if name != "growth")
    if not detected and is_steady and last >= first * limits.ramp_growth**0.5:
        return evidence.undecided(facts, checks, example=found.example)
    cost_ms = float(np.mean(found.medians_ms)) - first
    return evidence.finding(
        facts, checks, detected, example=found.example, cost_ms=cost_ms, cost_load=run.load
    )


INDICATOR = Indicator(
    ID,
    7,
    (),
    measure,
    judge,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
    clears_without=(Doubt.CUT_REQUESTS, Doubt.UNANSWERED_REQUESTS),
)
