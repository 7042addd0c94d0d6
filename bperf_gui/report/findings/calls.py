"""Findings on what a request does again and again: polling, round trips and new connections."""

from bperf_gui.behaviour.projections.handshakes import SetUpStep
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.evidence import ByLevel
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.findings.wording import listed
from bperf_gui.inference.indicators.connection_churn import Reconnecting
from bperf_gui.inference.indicators.polling import Polling
from bperf_gui.inference.indicators.round_trips import RoundTrips
from bperf_gui.inference.levels.level import Level
from bperf_gui.report.findings.code import site_details, site_sentence
from bperf_gui.report.findings.figures import against_latency, plot_by_load, table_by_load
from bperf_gui.report.findings.words import Topic, Words, conditions
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import milliseconds, number, percent, plural

_UNQUEUED_SHARE = "Their share of the latency, without the wait for a free thread", percent
_PEERS_NAMED = 3
_SIDE_BY_SIDE = (
    "Call the back ends that do not depend on each other side by side, so that a request waits only for the "
    "slowest. Cache the answers that seldom change."
)


def _share_sentence(found: Polling | RoundTrips, level: Level) -> str:
    whole = "latency" if level.has_arrivals else "time in the program"
    sentence = f"That is {percent(found.time_share)} of its {whole} at load {level.load}"
    if found.unqueued_share - found.time_share >= SMALL_COST_SHARE:
        sentence += f", or {percent(found.unqueued_share)} without the wait for a free thread"
    return f"{sentence}."


def _polling(finding: Finding, facts: ByLevel[Polling], analysis: Analysis) -> Words:
    levels, measures, top = facts.levels, facts.measures, facts.found
    loop, rounds = ", ".join(top.calls), {"for each request": [measure.rounds for measure in measures]}
    return Words(
        f"A request sleeps for {milliseconds(top.sleep_ms)}, checks and sleeps again, {number(top.rounds)} "
        f"times over ({loop})."
        if finding.is_detected
        else "Requests do not spend their time in rounds of sleeping and checking.",
        f"Are We There Yet: {number(top.rounds)} rounds of {loop} a request",
        cost=_share_sentence(top, facts.level),
        code=site_sentence(top.stack, "It sleeps in"),
        conditions=conditions(
            finding.checks,
            rounds=("Rounds of the same check and sleep in a request", number),
            share=_UNQUEUED_SHARE,
        ),
        plots=[
            plot_by_load("Rounds of polling", "Rounds", levels, rounds, analysis.thresholds.polling_cycles)
        ]
        if top.rounds
        else [],
        table=table_by_load(
            levels,
            {
                "Rounds a request": [number(measure.rounds) for measure in measures],
                "Time in them": [milliseconds(measure.polling_ms) for measure in measures],
                "Of the latency": [percent(measure.time_share) for measure in measures],
            },
        ),
        details={"rounds_per_request": top.rounds, "calls": top.calls, "sleep_ms": top.sleep_ms or None}
        | site_details(top.stack),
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


def _round_trips(finding: Finding, facts: ByLevel[RoundTrips], _: Analysis) -> Words:
    levels, measures, top = facts.levels, facts.measures, facts.found
    briefly, in_full = _to_whom(top)
    is_scattered = bool(top.peers) and 2 * max(top.peers.values()) < top.trips
    if finding.is_detected:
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
    times = [measure.total_ms for measure in measures]
    return Words(
        summary,
        f"Circuitous Treasure Hunt: {number(top.trips)} calls to {briefly} for each request",
        cost=_share_sentence(top, facts.level),
        code=site_sentence(top.stack, "They are made in"),
        remedy=_SIDE_BY_SIDE if is_scattered else "",
        conditions=conditions(
            finding.checks,
            trips=("Round trips in a request, one after another, beyond a login's", number),
            share=_UNQUEUED_SHARE,
        ),
        plots=[against_latency("Time in round trips", levels, "in round trips", times)] if top.trips else [],
        table=table_by_load(
            levels,
            {
                "Trips a request": [number(measure.trips) for measure in measures],
                "Median trip": [milliseconds(measure.trip_ms) for measure in measures],
                "All of them": [milliseconds(measure.total_ms) for measure in measures],
                "Of the latency": [percent(measure.time_share) for measure in measures],
            },
        ),
        details={
            "round_trips_per_request": top.trips,
            "peer": next(iter(top.peers), None),
            "peers": top.peers,
            "trip_ms": top.trip_ms or None,
        }
        | site_details(top.stack),
    )


def _reconnects(found: Reconnecting) -> str:
    what = f"a new connection to {found.server} for each request"
    if found.connections > 1.1:
        what = f"{number(found.connections)} new connections to {found.server} for each request"
    elif found.connections < 0.9:
        what = f"a new connection to {found.server} for every {number(1 / found.connections)} requests"
    who = f"{found.client} opens" if found.client else "Clients open"
    return f"{who} {what}."


def _set_up_cost(found: Reconnecting, load: int) -> str:
    cpu = f", and {percent(found.cpu_share)} of its CPU time" if found.cpu_share >= 0.1 else ""
    return (
        f"Setting up ({listed(found.steps)}) takes a "
        f"request at least {milliseconds(found.set_up_ms)} at load {load}: {percent(found.own_share)} of its "
        f"time without the queues{cpu}."
    )


def _keep_connections(found: Reconnecting) -> str:
    if not found.server:
        return ""
    if found.client:
        pooler = (
            " If it cannot, put a pooler such as pgbouncer in between."
            if SetUpStep.LOGIN in found.steps
            else ""
        )
        return (
            f"Have {found.client} keep its connections to {found.server}: one pool or session for the whole "
            f"process, with as many idle connections as requests run at once.{pooler}"
        )
    remedy = (
        f"Let clients keep their connections: turn keep-alive on, in {found.server} and in them (a load "
        "tester may have it off), or give them a pool."
    )
    if SetUpStep.TLS in found.steps:
        remedy += " Where clients really are new each time, resume TLS sessions and use an ECDSA certificate."
    if SetUpStep.FORK in found.steps:
        remedy += " Or start the workers beforehand."
    return remedy


def _reconnecting(finding: Finding, facts: ByLevel[Reconnecting], _: Analysis) -> Words:
    levels, measures, found = facts.levels, facts.measures, facts.found
    if finding.is_detected:
        summary = _reconnects(found)
    elif found.server:
        summary = (
            f"New connections to {found.server} take {percent(found.own_share)} of a request's own time."
        )
    else:
        summary = "No costly connection is seen to be set up again and again."
    times = [measure.set_up_ms for measure in measures]
    return Words(
        summary,
        f"Connection churn: new connections to {found.server} take {percent(found.own_share)} of the work",
        cost=_set_up_cost(found, facts.level.load),
        code=site_sentence(found.stack, "The first message is sent from"),
        remedy=_keep_connections(found),
        conditions=conditions(
            finding.checks,
            own_share=("Setting up connections, of a request's time, without the queues", percent),
            cpu_share=("Setting up connections, of a request's CPU time", percent),
        ),
        plots=[against_latency("Setting up connections", levels, "setting up", times)]
        if found.server
        else [],
        table=table_by_load(
            levels,
            {
                "Connections a request": [number(measure.connections) for measure in measures],
                "Setting up": [milliseconds(measure.set_up_ms) for measure in measures],
                "Of its own time": [percent(measure.own_share) for measure in measures],
                "Of its CPU time": [percent(measure.cpu_share) for measure in measures],
            },
        )
        if found.server
        else None,
        details={
            "client": found.client or None,
            "server": found.server or None,
            "steps": [step.name.lower() for step in found.steps],
            "connections_per_request": found.connections,
            "set_up_ms": found.set_up_ms,
        }
        | site_details(found.stack),
    )


POLLING = Topic(
    "Polling",
    "Are We There Yet",
    "Block until the event comes, with a condition variable, a blocking lock, `inotify`, an `eventfd` or "
    "`poll` on the descriptor. Where there is nothing to block on, use exponential back-off.",
    _polling,
)
ROUND_TRIPS = Topic(
    "Chatty round trips",
    "Circuitous Treasure Hunt",
    "Make fewer round trips: batch the queries (a join, a multi-get, a bulk endpoint), pipeline those "
    "that do not depend on each other, or cache the results.",
    _round_trips,
)
RECONNECTING = Topic(
    "Connection churn",
    "Connection churn",
    "Keep connections open and use them again: keep-alive towards clients, and a pool towards back ends.",
    _reconnecting,
)
