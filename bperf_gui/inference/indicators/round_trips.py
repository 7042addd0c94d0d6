"""Circuitous Treasure Hunt: one request sends a back end many queries, each after the last response."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections.handshakes import LOGIN_PORTS
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Example, Finding, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.code import stack_of_round_trips
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.inference.measures.peers import count_peers
from bperf_gui.support.thresholds.fixed import MOST_LOGIN_TRIPS
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING


@dataclass(frozen=True)
class RoundTrips:
    trips: float
    """For each request."""
    set_up_trips: float
    """How many of those may belong to the login on a new connection."""
    trip_ms: float
    total_ms: float
    time_share: float
    unqueued_share: float
    peers: dict[str, float]
    """The trips of a request to each, the most first."""
    example: Example | None
    stack: Typical = NO_STACK


def measure(seen: Observation) -> RoundTrips:
    behaviour, service = seen.behaviour, seen.behaviour.service
    trips = rows_at(
        service.round_trips.rows, np.flatnonzero(behaviour.includes(service.round_trips.rows["request"]))
    )
    owners = behaviour.rows.searchsorted(trips["request"])
    before_answer = np.flatnonzero(trips["start"] < behaviour.departures[owners])
    trips, owners = rows_at(trips, before_answer), owners[before_answer]
    # Queries that go out together, to one peer or several, make one trip.
    together = (np.diff(owners) == 0) & (trips["start"][1:] < trips["end"][:-1])
    first = np.append(True, ~together)[: len(trips)]
    # An answer that waits in its socket waits for a free thread, and no longer for the back end.
    lengths = seen.within_lives(owners[first], trips["start"][first], trips["arrived"][np.roll(first, -1)])
    counts = behaviour.tally(owners[first])
    logs_in = np.isin(seen.trace.descriptors["peer_port"][trips["descriptor"]], LOGIN_PORTS)
    logs_in &= trips["connected"] != MISSING
    return RoundTrips(
        seen.per_request(len(lengths)),
        seen.per_request(MOST_LOGIN_TRIPS * int(logs_in.sum())),
        median(lengths) / MS,
        seen.per_request(lengths.sum()) / MS,
        share(lengths.sum(), seen.latencies.sum()),
        min(share(lengths.sum(), seen.unqueued_ns), 1.0),
        {name: seen.per_request(count) for name, count in count_peers(behaviour, trips[first]).items()},
        seen.typical(counts > 0, counts, "path", "messages", "threads"),
        stack_of_round_trips(behaviour, trips),
    )


def judge(evidence: Evidence) -> Finding:
    facts = evidence.by_level(RoundTrips)
    top, limits = facts.found, evidence.limits
    checks = {
        "trips": at_least(max(top.trips - top.set_up_trips, 0), limits.round_trips),
        "share": at_least(max(trips.unqueued_share for trips in facts.measures), limits.waiting_share),
    }
    return evidence.finding(facts, checks, example=top.example, cost_ms=max(top.total_ms - top.trip_ms, 0))


INDICATOR = Indicator(
    "chatty-round-trips",
    10,
    ("calls", "messages"),
    measure,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CALLS,),
    clears_without=(Doubt.SHARED_CONNECTIONS, Doubt.SEARCHES_GIVEN_UP),
)
