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
from bperf_gui.inference.findings.finding import Check, Example, Finding, Table
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.findings.wording import activity, part_label
from bperf_gui.inference.indicator import CannotTell, Evidence, Indicator
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.levels.trends import fit_line
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.thresholds.fixed import RAMP_CORRELATION, RAMP_LATE_RISE, SMALL_COST_SHARE
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent
from bperf_gui.tables.arrays import sorted_times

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
    answered = sorted_times(behaviour.departures).searchsorted(behaviour.arrivals[order], "right")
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


def _checks(found: Ageing, limits: Thresholds) -> list[Check]:
    medians, steps = found.medians_ms, np.diff(found.medians_ms)
    rise = steps.clip(0).sum()
    checks = [
        Check.at_least(
            "The last fifth of the requests against the first",
            share(medians[-1], medians[0]),
            limits.ramp_growth,
        ),
        Check.at_least("Rank correlation of latency with age", found.correlation, RAMP_CORRELATION),
        Check.at_least(
            "The part of the rise outside its largest step",
            1 - share(steps.max(), rise),
            RAMP_LATE_RISE,
            percent,
        ),
        Check.at_least(
            "The part of the rise in the second half",
            share(steps[2:].sum(), rise),
            RAMP_LATE_RISE,
            percent,
        ),
    ]
    # At a fixed rate, slower work brings more requests under way too. But a mere queue adds no work.
    if not (found.growth and found.growth.resource.kind in _WORK):
        crowding, most = share(found.in_flight[-1], found.in_flight[1]), 1 / limits.falling_behind
        checks.append(Check.at_most("Requests under way, late against early", crowding, most, percent))
    return checks


def _growth_sentence(growth: Growth | None, process: str) -> str:
    if not growth or growth.resource.kind == ResourceKind.UNKNOWN:
        return ""
    where = "" if growth.resource.process in ("", process) else f" in {growth.resource.process}"
    return (
        f"The time spent {activity(growth.resource)}{where} grows from {milliseconds(growth.first_ms)} to "
        f"{milliseconds(growth.last_ms)}."
    )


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
        return all(check.met for check in _checks(run.measures[ID], limits)), run.requests

    run = max(runs, key=strength)
    found: Ageing = run.measures[ID]
    checks, first, last = _checks(found, limits), found.medians_ms[0], found.medians_ms[-1]
    # A ramp shows most in the longest run; a short one may drift by chance.
    detected = strength(run)[0] and 2 * run.requests >= max(run.requests for run in runs)
    line = fit_line(found.points.x, found.points.y) if detected else None
    plot = Plot(f"A request's own time at load {run.load}", "Request", "ms", [found.points], by_load=False)
    what = "latency"
    if found.left_out >= SMALL_COST_SHARE:
        what = "latency without the waits for a thread or a CPU"
    change = (
        f"from {milliseconds(first)} to {milliseconds(last)} over {number(run.requests)} requests at load "
        f"{run.load}"
    )
    if not detected and all(check.met for check in checks[1:]) and last >= first * limits.ramp_growth**0.5:
        why = f"The {what} climbs steadily {change}, too little to tell from drift. Run the load for longer."
        return INDICATOR.cannot_tell(why, checks=checks, plots=[plot], example=found.example)
    return INDICATOR.finding(
        detected,
        f"The program slows down as it ages: the {what} climbs {change}."
        if detected
        else f"The {what} does not climb steadily with age: it goes {change}.",
        f"The Ramp: a request's own time climbs from {milliseconds(first)} to {milliseconds(last)}",
        why=_growth_sentence(found.growth, run.process),
        cost_load=run.load,
        fits=[f"Each request takes {line.describe('ms')} longer than the one before."] if line else [],
        checks=checks,
        plots=[line.drawn_on(plot) if line else plot],
        table=Table(
            ["Fifth of the run", "Median own time", "Under way"],
            [
                [str(at + 1), milliseconds(found.medians_ms[at]), number(found.in_flight[at])]
                for at in range(_PARTS)
            ],
        ),
        example=found.example,
        cost_ms=float(np.mean(found.medians_ms)) - first,
        details={
            "load": run.load,
            "first_ms": first,
            "last_ms": last,
            "slope_ms": line and line.slope,
            "growing": part_label(found.growth.resource) if found.growth else None,
        },
    )


INDICATOR = Indicator(
    ID,
    7,
    "Ramp",
    "The Ramp",
    "Look for what grows with each request and is searched or copied by the next: a list, a log, a table "
    "with no index. Use a structure that scales, or trim it. `bperf suspects` may name the function.",
    (),
    measure,
    judge,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
    clears_without=(Doubt.CUT_REQUESTS, Doubt.UNANSWERED_REQUESTS),
)
