"""Circuitous Treasure Hunt: one request sends a back end many queries, each after the last response."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.requests.rules import FIRST_EPHEMERAL_PORT
from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.code import site_details, site_sentence, stack_of_round_trips
from bperf_gui.inference.findings import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.observation import MS, Observation, median, share
from bperf_gui.support.units import milliseconds, number, percent, plural
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import NULL


@dataclass(frozen=True)
class RoundTrips:
    trips: float
    """For each request."""
    trip_ms: float
    total_ms: float
    time_share: float
    peer: str
    example: Example | None
    stack: Typical = NO_STACK


def measure(seen: Observation) -> RoundTrips:
    behaviour, service = seen.behaviour, seen.behaviour.service
    rows = np.flatnonzero(behaviour.includes(service.round_trips.rows["request"]))
    trips = rows_at(service.round_trips.rows, rows)
    # Queries that go out together, to one peer or several, make one trip.
    together = (np.diff(trips["request"]) == 0) & (trips["start"][1:] < trips["end"][:-1])
    first = np.append(True, ~together)[: len(trips)]
    lengths = trips["end"][np.roll(first, -1)] - trips["start"][first]
    counts = behaviour.tally(behaviour.rows.searchsorted(trips["request"][first]))
    return RoundTrips(
        seen.per_request(len(lengths)),
        median(lengths) / MS,
        seen.per_request(lengths.sum()) / MS,
        share(lengths.sum(), seen.responses.sum()),
        _peer(seen, trips) if len(trips) else "",
        seen.typical(counts > 0, counts, "path", "messages", "threads"),
        stack_of_round_trips(behaviour, trips),
    )


def _peer(seen: Observation, trips: np.ndarray) -> str:
    service = seen.behaviour.service
    ports = seen.trace.descriptors["peer_port"][trips["descriptor"]]
    port = int(np.bincount(ports).argmax())
    callees = trips["callee"][(ports == port) & (trips["callee"] != NULL)]
    if len(callees):
        name = service.resources.programs[np.bincount(service.program_of[callees]).argmax()]
    else:
        peers = (
            one for one in seen.behaviour.account.totals if one.kind == ResourceKind.NETWORK and one.name
        )
        name = next((one.name for one in peers), "a peer")
    return f"{name} (port {port})" if 0 < port < FIRST_EPHEMERAL_PORT and str(port) not in name else name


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
        ) + site_sentence(top.stack, "They are made in")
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
        f"Circuitous Treasure Hunt: {number(top.trips)} calls to {top.peer} for each request",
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
)
