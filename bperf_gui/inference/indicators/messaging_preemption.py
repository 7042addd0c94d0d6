"""Messaging preemption: the interrupts and the lost CPU that come with runs of small sends."""

from dataclasses import dataclass

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Example, Finding, all_met, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.observation import MS, Observation, share
from bperf_gui.inference.measures.runs_of_sends import NO_SIZES, avoidable_sends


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
    facts, limits = evidence.by_level(Disturbance), evidence.limits
    first, top = facts.measures[0], facts.found
    if (sends := facts.level.stats("sends")) and sends.mean and not facts.level.stats("payload_bytes"):
        raise CannotTell(NO_SIZES)
    checks = {
        "avoidable": at_least(top.avoidable_sends, limits.avoidable_sends),
        "lost": at_least(top.lost_share, limits.network_time_share),
    }
    if all_met(checks):
        # On a shared connection, the sends that follow each other belong to different requests.
        evidence.require_none_of(Doubt.SHARED_CALLS)
        evidence.require_levels(2, top)
    # Once the CPUs are full the rate cannot rise, but each request loses more.
    growth = max(share(top.per_second, first.per_second), share(top.lost_ms, first.lost_ms))
    grows = growth * limits.falling_behind >= 1 or (top.per_second > 0 and not first.per_second)
    checks["growth"] = at_least(growth, 1 / limits.falling_behind)._replace(met=grows)
    facts = facts.fitted([disturbance.per_second for disturbance in facts.measures])
    return evidence.finding(facts, checks, example=top.example, cost_ms=top.lost_ms)


INDICATOR = Indicator(
    "messaging-preemption",
    5,
    ("schedule", "messages", "interrupts"),
    measure,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
)
