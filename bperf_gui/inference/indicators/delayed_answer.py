"""Nagle's algorithm holds back the end of a message until a delayed acknowledgement comes."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.nagle import held_back
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.units import milliseconds, percent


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
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(Delays)
    worst = max(range(len(levels)), key=lambda at: (measures[at].affected >= limits.delayed_share, at))
    found: Delays = measures[worst]
    checks = [
        Check.at_least(
            "Requests with a send that is held back", found.affected, limits.delayed_share, percent
        )
    ]
    message = "answer" if found.to_client else "question to a back end"
    latencies = [level.latency.mean if level.latency else 0.0 for level in levels]
    times = {"latency": latencies, "held back": [measure.total_ms for measure in measures]}
    return INDICATOR.finding(
        checks[0].met,
        f"Each {message} is sent in parts, and Nagle's algorithm holds the last part back for "
        f"{milliseconds(found.delay_ms)}, until the peer's delayed acknowledgement comes."
        if checks[0].met
        else "Sends leave without waiting for a delayed acknowledgement.",
        f"Delayed answer: Nagle's algorithm adds {milliseconds(found.delay_ms)}",
        cost=f"That is {percent(share(found.total_ms, latencies[worst]))} of the latency at load "
        f"{levels[worst].load}.",
        cost_load=levels[worst].load,
        checks=checks,
        plots=[plot_by_load("Time held back", "ms", levels, times)] if found.affected else [],
        table=table_by_load(
            levels,
            {
                "Requests held back": [percent(measure.affected) for measure in measures],
                "For each request": [milliseconds(measure.total_ms) for measure in measures],
            },
        ),
        example=found.example,
        cost_ms=found.total_ms,
        details={"delay_ms": found.delay_ms or None, "affected": found.affected},
    )


INDICATOR = Indicator(
    "delayed-answer",
    11,
    "Delayed answer",
    "Delayed answer",
    "Set `TCP_NODELAY` on the socket (in the JDK's HTTP server, `-Dsun.net.httpserver.nodelay=true`), or "
    "send the head and the body in one call.",
    ("calls", "tcp"),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
