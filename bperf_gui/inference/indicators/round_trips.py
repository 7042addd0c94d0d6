"""Circuitous Treasure Hunt: one request sends a back end many queries, each after the last response."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections.handshakes import LOGIN_PORTS
from bperf_gui.inference.explanations.code import site_details, site_sentence
from bperf_gui.inference.explanations.costs import UNQUEUED_SHARE, share_sentence
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.measures.code import stack_of_round_trips
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.inference.measures.peers import count_peers
from bperf_gui.support.thresholds.fixed import MOST_LOGIN_TRIPS
from bperf_gui.support.units import milliseconds, number, percent, plural
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING

_PEERS_NAMED = 3
_SIDE_BY_SIDE = (
    "Call the back ends that do not depend on each other side by side, so that a request waits only for the "
    "slowest. Cache the answers that seldom change."
)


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


def _to_whom(found: RoundTrips) -> tuple[str, str]:
    """Completes "9 round trips to …": in a few words, and in full."""
    if len(found.peers) < 2:
        name = next(iter(found.peers), "")
        return name, name
    listed = [f"{number(trips)} to {name}" for name, trips in found.peers.items()][:_PEERS_NAMED]
    if len(found.peers) > _PEERS_NAMED:
        listed.append(f"{number(sum(list(found.peers.values())[_PEERS_NAMED:]))} to the others")
    several = f"{len(found.peers)} back ends"
    return several, f"{several} ({', '.join(listed)})"


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(RoundTrips)
    top: RoundTrips = measures[-1]
    checks = [
        Check.at_least(
            "Round trips in a request, one after another, beyond a login's",
            max(top.trips - top.set_up_trips, 0),
            limits.round_trips,
        ),
        Check.at_least(
            UNQUEUED_SHARE,
            max(measure.unqueued_share for measure in measures),
            limits.waiting_share,
            percent,
        ),
    ]
    briefly, in_full = _to_whom(top)
    is_scattered = bool(top.peers) and 2 * max(top.peers.values()) < top.trips
    if detected := all(check.met for check in checks):
        summary = (
            f"A request makes {number(top.trips)} round trips to {in_full}, one after another, of "
            f"{milliseconds(top.total_ms / top.trips)} each."
        )
    elif top.trips:
        summary = (
            f"For a request, {levels[-1].main.process or 'the program'} makes "
            f"{plural(top.trips, 'round trip')} to a back end, in {percent(top.time_share)} of its time."
        )
    else:
        summary = "Requests make no round trips to a back end."
    times = {
        "latency": [level.latency.mean if level.latency else 0.0 for level in levels],
        "in round trips": [measure.total_ms for measure in measures],
    }
    return INDICATOR.finding(
        detected,
        summary,
        f"Circuitous Treasure Hunt: {number(top.trips)} calls to {briefly} for each request",
        cost=share_sentence(top.time_share, top.unqueued_share, levels[-1]),
        code=site_sentence(top.stack, "They are made in"),
        remedy=_SIDE_BY_SIDE if is_scattered else INDICATOR.remedy,
        checks=checks,
        plots=[plot_by_load("Time in round trips", "ms", levels, times)] if top.trips else [],
        table=table_by_load(
            levels,
            {
                "Trips a request": [number(measure.trips) for measure in measures],
                "Median trip": [milliseconds(measure.trip_ms) for measure in measures],
                "All of them": [milliseconds(measure.total_ms) for measure in measures],
                "Of the latency": [percent(measure.time_share) for measure in measures],
            },
        ),
        example=top.example,
        cost_ms=max(top.total_ms - top.trip_ms, 0),
        details={
            "round_trips_per_request": top.trips,
            "peer": next(iter(top.peers), None),
            "peers": top.peers,
            "trip_ms": top.trip_ms or None,
        }
        | site_details(top.stack),
    )


INDICATOR = Indicator(
    "chatty-round-trips",
    10,
    "Chatty round trips",
    "Circuitous Treasure Hunt",
    "Make fewer round trips: batch the queries (a join, a multi-get, a bulk endpoint), pipeline those "
    "that do not depend on each other, or cache the results.",
    ("calls", "messages"),
    measure,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CALLS,),
    clears_without=(Doubt.SHARED_CONNECTIONS, Doubt.SEARCHES_GIVEN_UP),
)
