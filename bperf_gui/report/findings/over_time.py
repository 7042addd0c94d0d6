"""Findings on the course of one long run: a ramp, and hiccups."""

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.inference.findings.plots import Plot
from bperf_gui.inference.findings.wording import Namer, activity, name_of, part_label
from bperf_gui.inference.indicators.hiccups import Hiccups
from bperf_gui.inference.indicators.ramp import Growth, Ramp
from bperf_gui.inference.measures.pauses import PauseCause
from bperf_gui.report.document import Table
from bperf_gui.report.findings.code import pause_sentence, site_details
from bperf_gui.report.findings.figures import slope_of
from bperf_gui.report.findings.words import Topic, Words, conditions
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import milliseconds, number, percent


def _growth_sentence(growth: Growth | None, process: str) -> str:
    if not growth or growth.resource.kind == ResourceKind.UNKNOWN:
        return ""
    where = "" if growth.resource.process in ("", process) else f" in {growth.resource.process}"
    return (
        f"The time spent {activity(growth.resource)}{where} grows from {milliseconds(growth.first_ms)} to "
        f"{milliseconds(growth.last_ms)}."
    )


def _ramp(finding: Finding, facts: Ramp, _: Analysis) -> Words:
    run, found, line = facts
    first, last = found.medians_ms[0], found.medians_ms[-1]
    plot = Plot(f"A request's own time at load {run.load}", "Request", "ms", [found.points], by_load=False)
    what = "latency"
    if found.left_out >= SMALL_COST_SHARE:
        what = "latency without the waits for a thread or a CPU"
    change = (
        f"from {milliseconds(first)} to {milliseconds(last)} over {number(run.requests)} requests at load "
        f"{run.load}"
    )
    rows = conditions(
        finding.checks,
        growth=("The last fifth of the requests against the first", number),
        correlation=("Rank correlation of latency with age", number),
        gradual=("The part of the rise outside its largest step", percent),
        late=("The part of the rise in the second half", percent),
        crowding=("Requests under way, late against early", percent),
    )
    if finding.verdict == Verdict.CANNOT_TELL:
        why = f"The {what} climbs steadily {change}, too little to tell from drift. Run the load for longer."
        return Words(why, conditions=rows, plots=[plot])
    return Words(
        f"The program slows down as it ages: the {what} climbs {change}."
        if finding.is_detected
        else f"The {what} does not climb steadily with age: it goes {change}.",
        f"The Ramp: a request's own time climbs from {milliseconds(first)} to {milliseconds(last)}",
        why=_growth_sentence(found.growth, run.process),
        fits=[f"Each request takes {slope_of(line, 'ms')} longer than the one before."] if line else [],
        conditions=rows,
        plots=[line.drawn_on(plot) if line else plot],
        table=Table(
            ["Fifth of the run", "Median own time", "Under way"],
            [
                [str(at + 1), milliseconds(found.medians_ms[at]), number(found.in_flight[at])]
                for at in range(len(found.medians_ms))
            ],
        ),
        details={
            "load": run.load,
            "first_ms": first,
            "last_ms": last,
            "slope_ms": line and line.slope,
            "growing": part_label(found.growth.resource) if found.growth else None,
        },
    )


def _cause_sentence(cause: PauseCause, names: Namer) -> str:
    def doing(resource: Resource) -> str:
        return f"waiting for {names.describe(resource)}" if resource.is_queue else activity(resource)

    if not cause.resource:
        return "No one resource explains it."
    sentence = f"They wait for {names.describe(cause.resource)}"
    if cause.activity and (cause.is_one_request or cause.thread):
        who = "one of them" if cause.is_one_request else f"the thread {cause.thread}"
        sentence += f", while {who} is {doing(cause.activity)}"
    return f"{sentence}."


def _pause_remedy(cause: PauseCause) -> str:
    if cause.resource and cause.resource.kind == ResourceKind.QUOTA:
        return "Raise the CPU quota: the program uses it up early in a period, and is then stopped."
    if cause.is_one_request:
        return (
            "One request at a time holds up the others. If it is of a slow kind, do its work outside the "
            "lock, or on another thread. If any request may be the one, look for a job that runs within "
            "requests, such as garbage collection or the refresh of a cache."
        )
    return ""


def _hiccups(finding: Finding, facts: Hiccups, _: Analysis) -> Words:
    run, found, names = facts
    resource = found.cause.resource
    if finding.is_detected:
        summary = (
            f"Every {milliseconds(found.period_ms)}, all requests stall for {milliseconds(found.length_ms)}: "
            f"{percent(found.time_share)} of the time at load {run.load}."
        )
    else:
        summary = f"No recurring pause stalls the requests, in {number(run.active_s)} s at load {run.load}."
    pauses = [
        [f"{start:.3f} s", milliseconds(length)]
        for start, length in zip(found.starts_s, found.lengths_ms, strict=True)
    ]
    return Words(
        summary,
        f"Hiccups: a pause of {milliseconds(found.length_ms)} every {milliseconds(found.period_ms)}",
        why=_cause_sentence(found.cause, names),
        code=pause_sentence(found.stack),
        remedy=_pause_remedy(found.cause),
        conditions=conditions(
            finding.checks,
            count=("Pauses", number),
            extent=("The part of the run over which they recur", percent),
            share=("Their share of the time under load", percent),
            irregularity=("Variation of the period", percent),
            stalled=("Requests that meet one", percent),
        ),
        plots=[Plot(f"Latency at load {run.load}", "Time (s)", "ms", [found.points], by_load=False)],
        table=Table(["Pause at", "Length"], pauses) if finding.is_detected else None,
        details={
            "pauses": found.count,
            "period_ms": found.period_ms or None,
            "pause_ms": found.length_ms or None,
            "resource": resource and {"kind": str(resource.kind), "name": name_of(resource)},
            "thread": found.cause.thread,
        }
        | site_details(found.stack),
    )


RAMP = Topic(
    "Ramp",
    "The Ramp",
    "Look for what grows with each request and is searched or copied by the next: a list, a log, a table "
    "with no index. Use a structure that scales, or trim it. `bperf suspects` may name the function.",
    _ramp,
)
HICCUPS = Topic(
    "Hiccups",
    "Hiccups",
    "Find the periodic job behind the pause (garbage collection, a checkpoint, a reload, a timer on the "
    "event loop). Do its work in small steps, or on another thread and a copy, and swap the result in.",
    _hiccups,
)
