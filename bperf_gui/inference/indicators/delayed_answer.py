"""Nagle's algorithm holds back the end of a message until a delayed acknowledgement comes."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.nagle import held_back
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Example, Finding, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.observation import MS, Observation, median, share


@dataclass(frozen=True)
class Delays:
    affected: float
    """The share of the requests that have one."""
    delay_ms: float
    """The median."""
    total_ms: float
    """For each request."""
    to_client: bool
    """Most are in responses, not in queries to a back end."""
    example: Example | None


def measure(seen: Observation) -> Delays:
    behaviour, messages = seen.behaviour, seen.trace.messages
    silences = held_back(seen.trace)
    held = np.flatnonzero((silences >= seen.limits.delayed_ack_ms * MS) & (behaviour.message_requests >= 0))
    delays = silences[held]
    rows = behaviour.message_requests[held]
    by_request = behaviour.tally(rows, delays)
    return Delays(
        share(np.count_nonzero(by_request), len(by_request)),
        median(delays) / MS,
        seen.per_request(delays.sum()) / MS,
        2 * int(np.count_nonzero(messages["descriptor"][held] == seen.requests["descriptor"][rows]))
        >= len(held),
        seen.typical(by_request > 0, by_request, "path", "messages"),
    )


def judge(evidence: Evidence) -> Finding:
    facts, least = evidence.by_level(Delays), evidence.limits.delayed_share
    _, worst = max((delays.affected >= least, at) for at, delays in enumerate(facts.measures))
    facts = facts._replace(at=worst)
    return evidence.finding(
        facts,
        {"affected": at_least(facts.found.affected, least)},
        example=facts.found.example,
        cost_ms=facts.found.total_ms,
        cost_load=facts.level.load,
    )


INDICATOR = Indicator(
    "delayed-answer",
    11,
    ("calls", "tcp"),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
