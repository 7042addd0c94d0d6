"""Hiccups: recurring pauses in which something holds up all requests, so that none is answered.

Requests that are slow by their own work leave gaps between answers too, whenever all clients have drawn one.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Check, Example, Finding, all_met, at_least, at_most
from bperf_gui.inference.findings.plots import Series
from bperf_gui.inference.findings.wording import Namer
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.code import stack_during
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.inference.measures.pauses import NO_CAUSE, PauseCause, find_cause, find_pauses
from bperf_gui.support.thresholds.fixed import IRREGULAR_PERIODS, MOST_STALLED_SHARE, PAUSES_EXTENT
from bperf_gui.support.thresholds.settable import Thresholds

ID = "hiccups"

_POINTS = 300
_PAUSES_LISTED = 8


@dataclass(frozen=True)
class Pauses:
    starts_s: list[float]
    """Of the first few, from the trace's start."""
    lengths_ms: list[float]
    count: int
    length_ms: float
    period_ms: float
    irregularity: float
    stalled_share: float
    extent: float
    time_share: float
    cost_ms: float
    points: Series = field(repr=False)
    cause: PauseCause = NO_CAUSE
    example: Example | None = None
    stack: Typical = NO_STACK


def measure(seen: Observation) -> Pauses:
    behaviour, latencies, origin = seen.behaviour, seen.latencies, seen.trace.start_ns
    pauses = find_pauses(seen)
    stalled = pauses.overlaps(behaviour.arrivals, behaviour.departures) > 0
    rows, lengths = np.flatnonzero(stalled), pauses.ends - pauses.starts
    cause, example, stack = NO_CAUSE, None, NO_STACK
    if len(lengths) >= seen.limits.pause_count:
        cause, stack = find_cause(behaviour, pauses, rows), stack_during(behaviour, rows)
        lock = cause.resource.address if cause.resource else None
        example = seen.typical(stalled, latencies, "requests", "path", "threads", lock=lock)
    # A pause seems to begin when the next request happens to come, but its end is its own.
    periods = np.diff(pauses.ends)
    shown = np.union1d(np.arange(0, len(stalled), len(stalled) // _POINTS + 1), rows[:_POINTS])
    return Pauses(
        ((pauses.starts[:_PAUSES_LISTED] - origin) / 1e9).tolist(),
        (lengths[:_PAUSES_LISTED] / MS).tolist(),
        len(lengths),
        median(lengths) / MS,
        median(periods) / MS,
        share(periods.std(), periods.mean()) if len(periods) else 0.0,
        share(len(rows), len(stalled)),
        min(share(len(lengths) * median(periods), behaviour.active.duration), 1.0),
        share(pauses.duration, behaviour.active.duration),
        seen.per_request((latencies[rows] - median(latencies)).clip(0).sum()) / MS,
        seen.request_points(shown, (behaviour.arrivals[shown] - origin) / 1e9, latencies[shown]),
        cause,
        example,
        stack,
    )


class Hiccups(NamedTuple):
    run: Run
    pauses: Pauses
    names: Namer


def _checks(found: Pauses, limits: Thresholds) -> dict[str, Check]:
    checks = {
        "count": at_least(found.count, limits.pause_count),
        "extent": at_least(found.extent, PAUSES_EXTENT),
        "share": at_least(found.time_share, limits.pause_share),
        "irregularity": at_most(found.irregularity, IRREGULAR_PERIODS),
    }
    if not found.cause.is_from_outside:
        checks["stalled"] = at_most(found.stalled_share, MOST_STALLED_SHARE)
    return checks


def judge(evidence: Evidence) -> Finding:
    limits = evidence.limits
    evidence.longest_run(limits.series_requests)
    runs = [run for run in evidence.runs if run.requests >= limits.series_requests]
    run = max(runs, key=lambda run: (all_met(_checks(run.measures[ID], limits)), run.load))
    found: Pauses = run.measures[ID]
    checks = _checks(found, limits)
    names = (
        evidence.namer(found.cause.resource, found.cause.activity) if all_met(checks) else evidence.namer()
    )
    return evidence.finding(
        Hiccups(run, found, names), checks, example=found.example, cost_ms=found.cost_ms, cost_load=run.load
    )


INDICATOR = Indicator(
    ID,
    8,
    (),
    measure,
    judge,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
    clears_without=(Doubt.CUT_REQUESTS, Doubt.UNANSWERED_REQUESTS, Doubt.MISSING_TIME),
)
