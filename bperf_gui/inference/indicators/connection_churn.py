"""Connection churn: setting up a new connection for each request takes much of its time, or of the CPUs."""

from dataclasses import dataclass

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections.handshakes import SetUpStep
from bperf_gui.inference.explanations.code import site_details, site_sentence
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.findings.wording import listed
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.measures.code import stack_of_round_trips
from bperf_gui.inference.measures.observation import MS, Observation
from bperf_gui.inference.measures.reconnects import costliest_reconnects
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent


@dataclass(frozen=True)
class Churn:
    client: str = ""
    """Empty for the service's own clients."""
    server: str = ""
    steps: tuple[SetUpStep, ...] = ()
    connections: float = 0.0
    set_up_ms: float = 0.0
    """Both for each request."""
    own_share: float = 0.0
    cpu_share: float = 0.0
    example: Example | None = None
    stack: Typical = NO_STACK


def measure(seen: Observation) -> Churn:
    if not (found := costliest_reconnects(seen.behaviour)):
        return Churn()
    counts = seen.behaviour.tally(found.rows)
    return Churn(
        found.client,
        found.server,
        tuple(found.steps),
        seen.per_request(len(found.rows)),
        found.own_ns / MS,
        found.own_share,
        found.cpu_share,
        seen.typical(counts > 0, counts, "path", "messages", "threads"),
        stack_of_round_trips(seen.behaviour, found.trips),
    )


def _check(level: Level, found: Churn, limits: Thresholds) -> Check:
    """On full CPUs their time is the limit, however long a request waits for other things."""
    are_full = level.mean(lambda run: run.cpu_use) >= limits.cpu_saturation
    what, part = "time, without the queues", found.own_share
    if are_full and found.cpu_share > part:
        what, part = "CPU time", found.cpu_share
    return Check.at_least(
        f"Setting up connections, of a request's {what}", part, limits.set_up_share, percent
    )


def _habit(found: Churn) -> str:
    what = f"a new connection to {found.server} for each request"
    if found.connections > 1.1:
        what = f"{number(found.connections)} new connections to {found.server} for each request"
    elif found.connections < 0.9:
        what = f"a new connection to {found.server} for every {number(1 / found.connections)} requests"
    who = f"{found.client} opens" if found.client else "Clients open"
    return f"{who} {what}."


def _cost(found: Churn, load: int) -> str:
    cpu = f", and {percent(found.cpu_share)} of its CPU time" if found.cpu_share >= 0.1 else ""
    return (
        f"Setting up ({listed(found.steps)}) takes a "
        f"request at least {milliseconds(found.set_up_ms)} at load {load}: {percent(found.own_share)} of its "
        f"time without the queues{cpu}."
    )


def _remedy(found: Churn) -> str:
    if not found.server:
        return INDICATOR.remedy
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


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(1)
    levels, measures = evidence.levels, evidence.measures(Churn)
    checks = [_check(*pair, evidence.limits) for pair in zip(levels, measures, strict=True)]
    worst = max(range(len(levels)), key=lambda at: (checks[at].met and bool(measures[at].server), at))
    found: Churn = measures[worst]
    if detected := checks[worst].met and bool(found.server):
        summary = _habit(found)
    elif found.server:
        summary = (
            f"New connections to {found.server} take {percent(found.own_share)} of a request's own time."
        )
    else:
        summary = "No costly connection is seen to be set up again and again."
    times = {
        "latency": [level.latency.mean if level.latency else 0.0 for level in levels],
        "setting up": [measure.set_up_ms for measure in measures],
    }
    return INDICATOR.finding(
        detected,
        summary,
        f"Connection churn: new connections to {found.server} take {percent(found.own_share)} of the work",
        cost=_cost(found, levels[worst].load),
        code=site_sentence(found.stack, "The first message is sent from"),
        remedy=_remedy(found),
        checks=[checks[worst]],
        plots=[plot_by_load("Setting up connections", "ms", levels, times)] if found.server else [],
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
        example=found.example,
        cost_ms=measures[-1].set_up_ms,
        details={
            "client": found.client or None,
            "server": found.server or None,
            "steps": [step.name.lower() for step in found.steps],
            "connections_per_request": found.connections,
            "set_up_ms": found.set_up_ms,
        }
        | site_details(found.stack),
    )


INDICATOR = Indicator(
    "connection-churn",
    12,
    "Connection churn",
    "Connection churn",
    "Keep connections open and use them again: keep-alive towards clients, and a pool towards back ends.",
    ("schedule", "calls", "messages"),
    measure,
    judge,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
