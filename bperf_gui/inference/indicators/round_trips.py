"""Circuitous Treasure Hunt: one request asks a back end many questions, each after the last one's answer."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.requests.rules import PlainRule
from bperf_gui.inference.findings import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.observation import MS, Observation, median, share
from bperf_gui.support.units import milliseconds, number, percent, plural
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.state import FdKind

# From here on the kernel picks ports, so the number says nothing of the peer.
_FIRST_PASSING_PORT = 32768


@dataclass(frozen=True)
class RoundTrips:
    trips: float
    """For each request."""
    trip_ms: float
    total_ms: float
    time_share: float
    peer: str
    example: Example | None


def measure(seen: Observation) -> RoundTrips:
    behaviour, descriptors = seen.behaviour, seen.trace.descriptors
    outgoing = np.append(descriptors["kind"] != FdKind.ACCEPTED, False)
    if behaviour.subject.rule == PlainRule.MESSAGE:
        outgoing[seen.requests["descriptor"]] = False
    at = np.flatnonzero(outgoing[seen.trace.messages["descriptor"]] & (behaviour.message_requests >= 0))
    at = at[np.argsort(behaviour.message_requests[at], kind="stable")]
    messages, rows = rows_at(seen.trace.messages, at), behaviour.message_requests[at]
    # Questions that go out together, to one peer or several, make one trip.
    asks = np.flatnonzero(messages["sent"][:-1] & ~messages["sent"][1:] & (np.diff(rows) == 0))
    lengths = messages["end"][asks + 1] - messages["start"][asks]
    trips = behaviour.tally(rows[asks])
    return RoundTrips(
        seen.per_request(len(asks)),
        median(lengths) / MS,
        seen.per_request(lengths.sum()) / MS,
        share(lengths.sum(), seen.responses.sum()),
        _peer(seen, descriptors["peer_port"][messages["descriptor"][asks]]) if len(asks) else "",
        seen.typical(trips > 0, trips, "path", "messages", "threads"),
    )


def _peer(seen: Observation, ports: np.ndarray) -> str:
    name = next((one.name for one in seen.contention.totals if one.kind == "network"), "a peer")
    port = int(np.bincount(ports).argmax())
    return f"{name} (port {port})" if 0 < port < _FIRST_PASSING_PORT else name


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(RoundTrips)
    top: RoundTrips = measures[-1]
    checks = [
        Check.at_least("Round trips in a request, one after another", top.trips, limits.round_trips),
        Check.at_least(
            "Their share of the response time",
            max(m.time_share for m in measures),
            limits.waiting_share,
            percent,
        ),
    ]
    if detected := all(check.met for check in checks):
        summary = (
            f"A request makes {number(top.trips)} round trips to {top.peer}, one after another, of "
            f"{milliseconds(top.trip_ms)} each. That is {percent(top.time_share)} of its time at load "
            f"{levels[-1].load}."
        )
    elif top.trips:
        summary = (
            f"A request makes {plural(top.trips, 'round trip')} to a back end, in {percent(top.time_share)} "
            "of its time."
        )
    else:
        summary = "Requests make no round trips to a back end."
    times = {
        "response": [level.response.mean if level.response else 0.0 for level in levels],
        "in round trips": [one.total_ms for one in measures],
    }
    return INDICATOR.finding(
        detected,
        summary,
        f"Circuitous Treasure Hunt: {number(top.trips)} round trips to {top.peer} a request",
        checks=checks,
        plots=[plot_by_load("Time in round trips", "ms", levels, times)] if top.trips else [],
        table=table_by_load(
            levels,
            {
                "Trips a request": [number(one.trips) for one in measures],
                "One trip": [milliseconds(one.trip_ms) for one in measures],
                "All of them": [milliseconds(one.total_ms) for one in measures],
                "Of the response": [percent(one.time_share) for one in measures],
            },
        ),
        example=top.example,
        cost_ms=max(top.total_ms - top.trip_ms, 0),
        details={
            "round_trips_per_request": top.trips,
            "peer": top.peer or None,
            "trip_ms": top.trip_ms or None,
        },
    )


INDICATOR = Indicator(
    "chatty-round-trips",
    10,
    "Chatty round trips",
    "Circuitous Treasure Hunt",
    "Ask once: batch the questions (a join, a multi-get, a bulk endpoint), pipeline those that do not "
    "depend on each other, or cache the answers.",
    ("calls", "messages"),
    measure,
    judge,
)
