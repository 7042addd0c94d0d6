"""Connection churn: setting up a new connection for each request takes much of its time, or of the CPUs."""

from dataclasses import dataclass

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections.handshakes import SetUpStep
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Check, Example, Finding, all_met, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.measures.code import stack_of_round_trips
from bperf_gui.inference.measures.observation import MS, Observation
from bperf_gui.inference.measures.reconnects import costliest_reconnects
from bperf_gui.support.thresholds.settable import Thresholds


@dataclass(frozen=True)
class Reconnecting:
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


def measure(seen: Observation) -> Reconnecting:
    if not (found := costliest_reconnects(seen.behaviour)):
        return Reconnecting()
    counts = seen.behaviour.tally(found.rows)
    return Reconnecting(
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


def _checks(level: Level, found: Reconnecting, limits: Thresholds) -> dict[str, Check]:
    """On full CPUs their time is the limit, however long a request waits for other things."""
    are_full = level.mean(lambda run: run.cpu_use) >= limits.cpu_saturation
    if are_full and found.cpu_share > found.own_share:
        return {"cpu_share": at_least(found.cpu_share, limits.set_up_share)}
    return {"own_share": at_least(found.own_share, limits.set_up_share)}


def judge(evidence: Evidence) -> Finding:
    facts = evidence.by_level(Reconnecting)
    levels, measures = facts.levels, facts.measures
    checks = [_checks(*pair, evidence.limits) for pair in zip(levels, measures, strict=True)]
    detected, worst = max(
        (all_met(checks[at]) and bool(measures[at].server), at) for at in range(len(levels))
    )
    return evidence.finding(
        facts._replace(at=worst),
        checks[worst],
        detected,
        example=measures[worst].example,
        cost_ms=measures[-1].set_up_ms,
    )


INDICATOR = Indicator(
    "connection-churn",
    12,
    ("schedule", "calls", "messages"),
    measure,
    judge,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
