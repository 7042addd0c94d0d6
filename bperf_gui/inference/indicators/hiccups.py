"""Hiccups: recurring pauses in which something holds up all requests, so that none is answered.

Requests that are slow by their own work leave gaps between answers too, whenever all clients have drawn one.
"""

from dataclasses import dataclass, field

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.explanations.code import pause_sentence, site_details
from bperf_gui.inference.findings.finding import Check, Example, Finding, Table
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.findings.wording import activity, name_of
from bperf_gui.inference.indicator import Evidence, Indicator
from bperf_gui.inference.measures.code import stack_during
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.inference.measures.pauses import NO_CAUSE, PauseCause, find_cause, find_pauses
from bperf_gui.support.thresholds.fixed import IRREGULAR_PERIODS, MOST_STALLED_SHARE, PAUSES_EXTENT
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent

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


def _checks(found: Pauses, limits: Thresholds) -> list[Check]:
    checks = [
        Check.at_least("Pauses", found.count, limits.pause_count),
        Check.at_least("The part of the run over which they recur", found.extent, PAUSES_EXTENT, percent),
        Check.at_least("Their share of the time under load", found.time_share, limits.pause_share, percent),
        Check.at_most("Variation of the period", found.irregularity, IRREGULAR_PERIODS, percent),
    ]
    if not found.cause.is_from_outside:
        checks.append(
            Check.at_most("Requests that meet one", found.stalled_share, MOST_STALLED_SHARE, percent)
        )
    return checks


def _cause_sentence(cause: PauseCause, evidence: Evidence) -> str:
    def doing(resource: Resource) -> str:
        return f"waiting for {evidence.describe(resource)}" if resource.is_queue else activity(resource)

    if not cause.resource:
        return "No one resource explains it."
    sentence = f"They wait for {evidence.describe(cause.resource)}"
    if cause.activity and (cause.is_one_request or cause.thread):
        who = "one of them" if cause.is_one_request else f"the thread {cause.thread}"
        sentence += f", while {who} is {doing(cause.activity)}"
    return f"{sentence}."


def judge(evidence: Evidence) -> Finding:
    limits = evidence.limits
    evidence.longest_run(limits.series_requests)
    runs = [run for run in evidence.runs if run.requests >= limits.series_requests]
    run = max(runs, key=lambda run: (all(check.met for check in _checks(run.measures[ID], limits)), run.load))
    found: Pauses = run.measures[ID]
    checks, resource = _checks(found, limits), found.cause.resource
    if detected := all(check.met for check in checks):
        summary = (
            f"Every {milliseconds(found.period_ms)}, all requests stall for {milliseconds(found.length_ms)}: "
            f"{percent(found.time_share)} of the time at load {run.load}."
        )
    else:
        summary = f"No recurring pause stalls the requests, in {number(run.active_s)} s at load {run.load}."
    listed = [
        [f"{start:.3f} s", milliseconds(length)]
        for start, length in zip(found.starts_s, found.lengths_ms, strict=True)
    ]
    return INDICATOR.finding(
        detected,
        summary,
        f"Hiccups: a pause of {milliseconds(found.length_ms)} every {milliseconds(found.period_ms)}",
        why=_cause_sentence(found.cause, evidence) if detected else "",
        code=pause_sentence(found.stack),
        cost_load=run.load,
        remedy=_remedy(found.cause),
        checks=checks,
        plots=[Plot(f"Latency at load {run.load}", "Time (s)", "ms", [found.points], by_load=False)],
        table=Table(["Pause at", "Length"], listed) if detected else None,
        example=found.example,
        cost_ms=found.cost_ms,
        details={
            "pauses": found.count,
            "period_ms": found.period_ms or None,
            "pause_ms": found.length_ms or None,
            "resource": resource and {"kind": str(resource.kind), "name": name_of(resource)},
            "thread": found.cause.thread,
        }
        | site_details(found.stack),
    )


def _remedy(cause: PauseCause) -> str:
    if cause.resource and cause.resource.kind == ResourceKind.QUOTA:
        return "Raise the CPU quota: the program uses it up early in a period, and is then stopped."
    if cause.is_one_request:
        return (
            "One request at a time holds up the others. If it is of a slow kind, do its work outside the "
            "lock, or on another thread. If any request may be the one, look for a job that runs within "
            "requests, such as garbage collection or the refresh of a cache."
        )
    return INDICATOR.remedy


INDICATOR = Indicator(
    ID,
    8,
    "Hiccups",
    "Hiccups",
    "Find the periodic job behind the pause (garbage collection, a checkpoint, a reload, a timer on the "
    "event loop). Do its work in small steps, or on another thread and a copy, and swap the result in.",
    (),
    measure,
    judge,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
    clears_without=(Doubt.CUT_REQUESTS, Doubt.UNANSWERED_REQUESTS, Doubt.MISSING_TIME),
)
