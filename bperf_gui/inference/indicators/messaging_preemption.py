"""Messaging preemption: the interrupts and the lost CPU that come with runs of small sends."""

from dataclasses import dataclass

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import (
    CannotTell,
    Evidence,
    Indicator,
    plot_by_load,
    table_by_load,
    trend_by_load,
)
from bperf_gui.inference.measures.observation import MS, Observation, share
from bperf_gui.inference.measures.runs_of_sends import NO_SIZES, avoidable_sends
from bperf_gui.support.units import milliseconds, number, percent


@dataclass(frozen=True)
class Disturbance:
    """Of the requests that have runs of small sends; the means are over all requests."""

    avoidable_sends: float
    interrupts: float
    preemptions: float
    per_second: float
    lost_ms: float
    lost_share: float
    """Of their time on a CPU or waiting for one."""
    example: Example | None


def measure(seen: Observation) -> Disturbance:
    avoidable, cost = seen.count_messages(avoidable_sends(seen)), seen.network_cost
    affected = avoidable >= seen.limits.avoidable_sends
    lost = cost.interrupted_ns + cost.preempted_ns
    return Disturbance(
        seen.per_request(avoidable.sum()),
        seen.per_request(cost.interrupts[affected].sum()),
        seen.per_request(cost.preemptions[affected].sum()),
        seen.per_second((cost.interrupts + cost.preemptions)[affected].sum()),
        seen.per_request(lost[affected].sum()) / MS,
        share(lost[affected].sum(), (seen.requests["running"] + seen.requests["preempted"])[affected].sum()),
        seen.typical(affected, lost, "path", "resources", "messages"),
    )


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(Disturbance)
    first, top = measures[0], measures[-1]
    if (sends := levels[-1].stats("sends")) and sends.mean and not levels[-1].stats("payload_bytes"):
        raise CannotTell(NO_SIZES)
    checks = [
        Check.at_least(
            "Small sends in a request that could have joined the one before",
            top.avoidable_sends,
            limits.avoidable_sends,
        ),
        Check.at_least(
            "CPU time of those requests lost to the network",
            top.lost_share,
            limits.network_time_share,
            percent,
        ),
    ]
    habit = (
        f"A request is interrupted {number(top.interrupts)} times by the network and loses its CPU "
        f"{number(top.preemptions)} times"
    )
    if all(check.met for check in checks):
        # On a shared connection, the sends that follow each other belong to different requests.
        evidence.require_none_of(Doubt.SHARED_CALLS)
        evidence.require_levels(2, f"{habit}.")
    # Once the CPUs are full the rate cannot rise, but each request loses more.
    growth = max(share(top.per_second, first.per_second), share(top.lost_ms, first.lost_ms))
    grows = growth * limits.falling_behind >= 1 or (top.per_second > 0 and not first.per_second)
    needed = f"at least {number(1 / limits.falling_behind)} times"
    checks.append(
        Check("Their rate or cost, heaviest level against lightest", f"{number(growth)} times", needed, grows)
    )
    if detected := all(check.met for check in checks):
        summary = f"{habit} after its small sends."
    elif not checks[0].met:
        summary = "There are no runs of small sends, so no interrupts or preemptions come with them."
    else:
        summary = (
            f"The runs of small sends cost a request {milliseconds(top.lost_ms)} in interrupts and "
            "preemptions, which is little, or does not grow with the load."
        )
    rates, line = trend_by_load(
        "Network interrupts and preemptions", "Events/s", levels, "measured", [m.per_second for m in measures]
    )
    lost = plot_by_load(
        "Time lost by a request", "ms", levels, {"measured": [measure.lost_ms for measure in measures]}
    )
    return INDICATOR.finding(
        detected,
        summary,
        f"Empty Semi-Trucks: network work takes {percent(top.lost_share)} of the requests' CPU time",
        cost=f"At load {levels[-1].load} that costs it {milliseconds(top.lost_ms)}, "
        f"{percent(top.lost_share)} of its time on or waiting for a CPU.",
        fits=[f"Each unit of load adds {line.describe('events a second')}."] if line else [],
        checks=checks,
        plots=[rates, lost] if top.per_second else [],
        table=table_by_load(
            levels,
            {
                "Interrupts a request": [number(measure.interrupts) for measure in measures],
                "Preemptions": [number(measure.preemptions) for measure in measures],
                "Events/s": [number(measure.per_second) for measure in measures],
                "Time lost": [milliseconds(measure.lost_ms) for measure in measures],
                "Of CPU time": [percent(measure.lost_share) for measure in measures],
            },
        ),
        example=top.example,
        cost_ms=top.lost_ms,
        details={"interrupts_per_request": top.interrupts, "preemptions_per_request": top.preemptions},
    )


INDICATOR = Indicator(
    "messaging-preemption",
    5,
    "Messaging preemption",
    "Empty Semi-Trucks",
    "Send fewer, larger messages: each send runs the network stack and may wake the reader. Leave Nagle's "
    "algorithm on for bulk data, and let the reader take more at a time (`SO_RCVLOWAT`).",
    ("schedule", "messages", "interrupts"),
    measure,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
)
