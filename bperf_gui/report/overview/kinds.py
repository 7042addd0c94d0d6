"""The overview of the kinds of request, their slow ones, and their failed calls."""

from collections.abc import Sequence

from bperf_gui.behaviour.projections.failed_calls import FailedCalls
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.chosen_kind import kind_label
from bperf_gui.inference.findings.plots import AnyPlot, Plot, Series
from bperf_gui.inference.findings.wording import activity_seen_from
from bperf_gui.inference.levels.kinds import KindAtLevel, RequestKind
from bperf_gui.inference.levels.level import Run
from bperf_gui.names.brief import brief
from bperf_gui.report.document import Section, Table
from bperf_gui.report.overview.time_charts import time_bars
from bperf_gui.support.thresholds.fixed import NEARLY_EVERY_REQUEST
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent

_PARTS_SAID, _PART_SAID = 2, 0.15
_FAILURES_LISTED = 8


def _at(kinds: Sequence[RequestKind], load: int) -> list[tuple[int, KindAtLevel]]:
    return [(place, kind.levels[load]) for place, kind in enumerate(kinds) if load in kind.levels]


def kind_title(kinds: Sequence[RequestKind], place: int) -> str:
    name = brief(kinds[place].name) if kinds[place].is_named else kinds[place].name
    return f"{kind_label(place)}: {name}" if len(kinds) > 1 else name


def mostly(times: dict[Resource, float], whole: float, process: str) -> str:
    return "; ".join(
        f"{milliseconds(ms)} {activity_seen_from(resource, process)}"
        for at, (resource, ms) in enumerate(list(times.items())[:_PARTS_SAID])
        if not at or ms >= _PART_SAID * whole
    )


def kinds_section(kinds: Sequence[RequestKind], run: Run) -> Section:
    present = _at(kinds, run.load)
    rows = [
        [
            kind_title(kinds, place),
            mostly(own.time_ms, own.latency.mean, run.process),
            number(own.requests),
            percent(own.share),
            *map(milliseconds, (own.latency.mean, own.latency.p50, own.latency.p95)),
        ]
        for place, own in present
    ]
    labels = [kind_label(place) for place, _ in present]
    plots: list[AnyPlot] = [
        time_bars("Where each kind's time goes", "Kind", labels, [own.time_ms for _, own in present])
    ]
    if any(len(kind.levels) > 1 for kind in kinds):
        series = [
            Series(
                kind_title(kinds, at),
                [*map(float, kind.levels)],
                [at_load.latency.mean for at_load in kind.levels.values()],
            )
            for at, kind in enumerate(kinds)
        ]
        plots.append(Plot("Mean latency of each kind", "Load", "ms", series))
    sampled = int(run.sample.members["counted"].sum()) if run.sample else 0
    note = (
        [f"The figures are those of a sample of {number(sampled)} requests."]
        if sampled < run.requests
        else []
    )
    table = Table(["Kind", "Its time goes to", "Requests", "Share", "Mean", "Median", "p95"], rows)
    return Section(
        "kinds",
        "Kinds of request",
        note,
        plots,
        table,
        2,
        kinds=[kinds[place].name for place, _ in present],
        examples=[own.example for _, own in present],
    )


def slow_section(kinds: Sequence[RequestKind], run: Run, limits: Thresholds) -> Section | None:
    tails = [
        (place, own.tail)
        for place, own in _at(kinds, run.load)
        if own.tail and own.tail.slow_ms >= limits.response_growth * own.tail.usual_ms
    ]
    rows = [
        [
            kind_title(kinds, place),
            mostly(tail.added_ms, tail.slow_ms - tail.usual_ms, run.process),
            milliseconds(tail.usual_ms),
            milliseconds(tail.slow_ms),
        ]
        for place, tail in tails
    ]
    table = Table(["Kind", "The slow ones spend more", "Around the median", "Slowest tenth"], rows)
    section = Section("slow", "Why the slow ones are slow", table=table, text_columns=2)
    return section._replace(examples=[tail.example for _, tail in tails]) if rows else None


def held_up_section(kinds: Sequence[RequestKind], run: Run, limits: Thresholds) -> Section | None:
    rows = [
        [
            kind_title(kinds, place),
            kind_title(kinds, holder),
            milliseconds(ms),
            percent(min(ms / own.latency.mean, 1)),
        ]
        for place, own in _at(kinds, run.load)
        for holder, ms in own.behind_ms.items()
        if ms >= limits.queued_share * own.latency.mean
    ]
    table = Table(["Kind", "Queues behind", "For each request", "Of its latency"], rows)
    return Section("held-up", "Which kind holds up which", table=table, text_columns=2) if rows else None


def kind_sentences(kinds: Sequence[RequestKind], run: Run, limits: Thresholds) -> list[str]:
    """The kind that takes most of the time, and the one behind which most of the queueing is."""
    present = dict(_at(kinds, run.load))
    if len(present) < 2:
        return []
    times = {place: own.share * own.latency.mean for place, own in present.items()}
    caused = {
        place: sum(own.share * own.behind_ms.get(place, 0) for own in present.values()) for place in present
    }
    whole, costliest = sum(times.values()) or 1, max(times, key=times.__getitem__)
    holder = max(caused, key=caused.__getitem__)

    def those(place: int) -> str:
        name = (
            f"`{brief(kinds[place].name)}`"
            if kinds[place].is_named
            else f'the kind that "{kinds[place].name}"'
        )
        return f"{name} ({percent(present[place].share)} of the requests)"

    opening = "" if kinds[costliest].is_named else f"Of {len(present)} kinds of request, "
    said = f"{opening}{those(costliest)} takes "
    said += f"{percent(times[costliest] / whole)} of the time"
    if caused[holder] >= limits.queued_share * whole:
        behind = "it" if holder == costliest else those(holder)
        share = caused[holder] / sum(caused.values())
        said += f"; {percent(share)} of the queueing for locks and threads is behind {behind}"
    return [said + "."]


def is_flagged(failed: FailedCalls) -> bool:
    return not failed.is_routine and failed.requests >= NEARLY_EVERY_REQUEST


def failure_sentences(run: Run) -> list[str]:
    def count(one: FailedCalls) -> str:
        some = "all" if one.failures == one.calls else f"{number(one.failures)} of"
        return f"{some} {number(one.calls)} calls"

    flagged = [
        f"`{calls.call}` with {calls.error} ({count(calls)})"
        for calls in run.failed_calls
        if is_flagged(calls)
    ]
    if not flagged:
        return []
    return [
        f"Nearly every request has a call that fails: {', '.join(flagged[:_PARTS_SAID])}. "
        "Make sure that the test does not measure an error page."
    ]


def failures_section(run: Run) -> Section | None:
    listed = sorted(run.failed_calls, key=lambda calls: calls.is_routine)[:_FAILURES_LISTED]
    rows = [
        [
            calls.call,
            calls.error,
            "in nearly every request" if is_flagged(calls) else "routine" if calls.is_routine else "",
            number(calls.failures),
            number(calls.calls),
            percent(calls.requests),
        ]
        for calls in listed
    ]
    table = Table(["Call", "Error", "Note", "Failures", "Calls", "Requests with one"], rows)
    return Section("failed-calls", "Failed calls", table=table, text_columns=3) if rows else None
