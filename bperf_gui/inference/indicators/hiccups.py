"""Hiccups: recurring pauses in which requests are under way and none ends."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.code import pause_sentence, site_details, stack_during
from bperf_gui.inference.findings import Check, Example, Finding, Table
from bperf_gui.inference.indicator import Evidence, Indicator
from bperf_gui.inference.observation import MS, Observation, median, share
from bperf_gui.inference.plots import Plot, Series
from bperf_gui.inference.wording import name_of
from bperf_gui.state.losses import Windows
from bperf_gui.support.thresholds.fixed import (
    IRREGULAR_PERIODS,
    MOST_STALLED_SHARE,
    PAUSE_WAIT_SHARE,
    PAUSES_EXTENT,
)
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent
from bperf_gui.tables.arrays import sorted_times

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
    computing: bool
    resource: Resource | None
    thread: str | None
    """The other thread that the stalled requests' path is in."""
    times_s: list[float]
    responses_ms: list[float]
    ids: list[int]
    example: Example | None
    stack: Typical = NO_STACK


def _find_pauses(seen: Observation) -> tuple[np.ndarray, np.ndarray]:
    """The stretches without an ending request, from when one was under way."""
    ends = sorted_times(seen.requests["end"])
    times, under_way = seen.behaviour.under_way
    idle_until = np.append(times[1:][under_way[:-1] == 0], ends[-1:])
    starts = ends[:-1].copy()
    was_idle = under_way[times.searchsorted(starts, "right") - 1] == 0
    starts[was_idle] = idle_until[np.minimum(idle_until.searchsorted(starts[was_idle]), len(idle_until) - 1)]
    long = ends[1:] - starts >= max(
        seen.limits.pause_factor * median(seen.responses), seen.limits.pause_ms * MS
    )
    gaps = Windows.of_losses(seen.trace.losses)
    starts, ends = starts[long], ends[1:][long]
    whole = gaps.known_until(starts, ends) == ends
    return starts[whole], ends[whole]


def measure(seen: Observation) -> Pauses:
    requests = seen.requests
    starts, ends = _find_pauses(seen)
    middles = np.append((starts + ends) // 2, np.iinfo(np.int64).max)
    stalled = middles[middles.searchsorted(requests["start"])] < requests["end"]
    computing = bool(2 * requests["running"][stalled].sum() > seen.responses[stalled].sum())
    # A lone request that computes for long is just a heavy one.
    if stalled.sum() < 2 * len(starts) and computing:
        starts, ends, stalled = starts[:0], ends[:0], stalled & False
    resource = thread = example = None
    if len(starts) >= seen.limits.pause_count:
        waits = seen.behaviour.account_of(np.flatnonzero(stalled)).totals
        resource = next(
            (
                one
                for one, time in waits.items()
                if one.kind != ResourceKind.RUNNING
                and time >= PAUSE_WAIT_SHARE * seen.latencies[stalled].sum()
            ),
            None,
        )
    if resource and resource.kind == ResourceKind.CLIENT:  # it is the load generator that pauses
        starts, ends, stalled, resource = starts[:0], ends[:0], stalled & False, None
    if len(starts) >= seen.limits.pause_count:
        lock = resource.address if resource else None
        example = seen.typical(stalled, seen.responses, "requests", "path", "threads", lock=lock)
        own = example and seen.trace.thread_label(
            int(requests["thread"][seen.behaviour.row_of(example.request or 0)])
        )
        thread = (
            next((name for name, _, _ in example.path_time[:1] if name != own), None) if example else None
        )
    periods = np.diff(starts)
    stride = len(requests) // _POINTS + 1
    shown = np.union1d(np.arange(0, len(requests), stride), np.flatnonzero(stalled)[:_POINTS])
    return Pauses(
        ((starts[:_PAUSES_LISTED] - seen.trace.start_ns) / 1e9).tolist(),
        ((ends - starts)[:_PAUSES_LISTED] / MS).tolist(),
        len(starts),
        median(ends - starts) / MS,
        median(periods) / MS,
        share(periods.std(), periods.mean()) if len(periods) else 0.0,
        share(stalled.sum(), len(stalled)),
        min(share(len(starts) * median(periods), seen.behaviour.active.duration), 1.0),
        share((ends - starts).sum(), seen.behaviour.active.duration),
        seen.per_request((seen.responses[stalled] - median(seen.responses)).sum()) / MS,
        computing,
        resource,
        thread,
        ((requests["start"][shown] - seen.trace.start_ns) / 1e9).tolist(),
        (seen.responses[shown] / MS).tolist(),
        seen.requests["id"][shown].tolist(),
        example,
        stack_during(seen.behaviour, np.flatnonzero(stalled)) if example else NO_STACK,
    )


def _checks(found: Pauses, limits: Thresholds) -> list[Check]:
    return [
        Check.at_least("Pauses", found.count, limits.pause_count),
        Check.at_least("The part of the run over which they recur", found.extent, PAUSES_EXTENT, percent),
        Check.at_most("Requests that meet one", found.stalled_share, MOST_STALLED_SHARE, percent),
        Check.at_least("Their share of the time under load", found.time_share, limits.pause_share, percent),
        Check.at_most("Variation of the period", found.irregularity, IRREGULAR_PERIODS, percent),
    ]


def judge(evidence: Evidence) -> Finding:
    limits = evidence.limits
    evidence.longest_run(limits.series_requests)
    runs = [run for run in evidence.runs if run.requests >= limits.series_requests]
    run = max(runs, key=lambda run: (all(check.met for check in _checks(run.measures[ID], limits)), run.load))
    found: Pauses = run.measures[ID]
    checks = _checks(found, limits)
    if detected := all(check.met for check in checks):
        behind = " Their threads are busy meanwhile" if found.computing else " No one resource explains it"
        behind = f" They wait for {evidence.describe(found.resource)}" if found.resource else behind
        summary = (
            f"Every {milliseconds(found.period_ms)}, all requests stall for {milliseconds(found.length_ms)}: "
            f"{percent(found.time_share)} of the time at load {run.load}."
            f"{behind}{f', behind the thread {found.thread}' if found.thread else ''}."
        ) + pause_sentence(found.stack)
    else:
        summary = f"No recurring pause stalls the requests, in {number(run.active_s)} s at load {run.load}."
    points = Series(
        "requests", found.times_s, found.responses_ms, "points", [(run.index, one) for one in found.ids]
    )
    listed = [
        [f"{start:.3f} s", milliseconds(length)]
        for start, length in zip(found.starts_s, found.lengths_ms, strict=True)
    ]
    return INDICATOR.finding(
        detected,
        summary,
        f"Hiccups: a pause of {milliseconds(found.length_ms)} every {milliseconds(found.period_ms)}",
        checks=checks,
        plots=[Plot(f"Response time at load {run.load}", "Time (s)", "ms", [points], by_load=False)],
        table=Table(["Pause at", "Length"], listed) if detected else None,
        example=found.example,
        cost_ms=found.cost_ms,
        details={
            "pauses": found.count,
            "period_ms": found.period_ms or None,
            "pause_ms": found.length_ms or None,
            "resource": found.resource
            and {"kind": str(found.resource.kind), "name": name_of(found.resource)},
            "thread": found.thread,
        }
        | site_details(found.stack),
    )


INDICATOR = Indicator(
    ID,
    8,
    "Hiccups",
    "Hiccups",
    "Find the periodic job behind the pause (garbage collection, a checkpoint, a reload). Do its work in "
    "small steps, or on a copy outside the lock, and swap the result in.",
    (),
    measure,
    judge,
)
