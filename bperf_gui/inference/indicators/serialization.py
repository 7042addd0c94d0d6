"""One-Lane and N-Lane Bridge: requests queue for a resource that serves only so many at once.

Under a closed loop the latency of a textbook bridge grows linearly, so growth that is merely superlinear is
not the test. The marks are a latency that rises, a throughput that stops following the load or a resource
that is full, and added time that is spent waiting for it. The blame goes to the innermost full resource.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment, Limit, assess
from bperf_gui.inference.blame.queues import ID, measure_queues, queues_of
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Blame, Check, Finding, all_met, at_least, at_most
from bperf_gui.inference.findings.wording import Namer, name_of
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.trends import Growth, Scalability, fit_scalability, response_growth
from bperf_gui.support.thresholds.fixed import NEARLY


class Case(Enum):
    """How the verdict came about."""

    BRIDGE = auto()
    UNSEEN_QUEUE = auto()  # Something is full, but requests cannot be told apart.
    NO_QUEUE = auto()
    KEEPS_UP = auto()  # Requests wait a little longer, and throughput follows the load.
    BYTES_KEEP_UP = auto()
    # The rest give no verdict.
    BUSY_GENERATOR = auto()
    NO_ONE_RESOURCE = auto()
    NOT_FULL_YET = auto()
    NARROW_MISS = auto()  # All but the growth of the latency is there.
    OUT_OF_SIGHT = auto()  # A counter casts doubt on what the requests seem to wait for.
    BYTES_FALL_BEHIND = auto()


class Trend(NamedTuple):
    from_load: int
    """The last that does not queue. Before it, the line is flat."""
    growth: Growth
    law: Scalability | None
    """Only past a knee."""


class Queueing(NamedTuple):
    case: Case
    assessment: Assessment
    blamed: list[Limit]
    names: Namer
    trend: Trend | None = None
    doubt: Doubt | None = None


def latency_samples(assessment: Assessment) -> list[np.ndarray]:
    """By level, with any queueing before requests begin."""
    pairs = zip(assessment.levels, assessment.unseen_ms, strict=True)
    return [level.latency.sample + unseen for level, unseen in pairs if level.latency]


def judge(evidence: Evidence) -> Finding:
    least, limits = max(evidence.limits.min_levels, 2), evidence.limits
    assessment = assess(evidence.readable, limits)
    if assessment and not assessment.has_requests and len(assessment.levels) >= least:
        return _without_requests(evidence, assessment)
    if assessment and len(assessment.levels) < least and (finding := _without_trend(evidence, assessment)):
        return finding
    evidence.require_levels(least)
    assert assessment
    blamed, growth = assessment.blamed(), response_growth(assessment.loads, latency_samples(assessment))
    checks = _checks(assessment, blamed, growth)
    if all_met(checks):
        return _bridge(evidence, assessment, blamed, checks, assessment.knee(blamed[0]))
    case = _case_without_bridge(assessment, blamed, checks, growth)
    facts = _facts(evidence, case, assessment, blamed)._replace(
        trend=Trend(assessment.loads[0], growth, None)
    )
    example = queues_of(assessment.top.main).example
    if case in (Case.NO_QUEUE, Case.KEEPS_UP):
        return evidence.finding(facts, checks, example=example)
    return evidence.undecided(facts, checks, example=example)


def _facts(evidence: Evidence, case: Case, assessment: Assessment, blamed: list[Limit]) -> Queueing:
    names = evidence.namer(*(resource for limit in blamed for resource in (limit.resource, *limit.symptoms)))
    return Queueing(case, assessment, blamed, names)


def _checks(assessment: Assessment, blamed: list[Limit], growth: Growth) -> dict[str, Check]:
    """Three: requests are slower, the service is bounded, and the added time is waiting."""
    limits, first = assessment.limits, blamed[0].resource if blamed else None
    slower = at_least(growth.ratio, limits.response_growth)
    checks = {"slower": slower._replace(met=slower.met and growth.line.rises)}
    if not all_met(checks) and first and first.kind == ResourceKind.BACKLOG:
        # It delays a few clients by a second, which the mean hides.
        lost = assessment.queues[first].wait_ms / assessment.latencies[-1]
        checks = {"backlog": at_least(lost, limits.resource_share)}
    behind = at_most(assessment.efficiency[-1], limits.falling_behind)
    if not behind.met and first and assessment.is_full(first):
        # Throughput follows a rate, and clients that pause for long, right up to the capacity.
        checks["full"] = at_least(assessment.queues[first].fullness, 0)
    else:
        checks["behind"] = behind
    checks["waiting"] = at_least(min(sum(limit.share for limit in blamed), 1.0), limits.blame_share)
    return checks


def _case_without_bridge(
    assessment: Assessment, blamed: list[Limit], checks: dict[str, Check], growth: Growth
) -> Case:
    top, limits, waiting = assessment.top.main, assessment.limits, checks["waiting"]
    is_slower = (checks.get("slower") or checks["backlog"]).met
    is_behind = "behind" in checks and checks["behind"].met
    if is_behind and queues_of(top).generator and top.raises(Doubt.BUSY_GENERATOR):
        return Case.BUSY_GENERATOR
    if is_slower and is_behind:
        return Case.NO_ONE_RESOURCE
    if is_slower and waiting.met:
        matters = waiting.value * assessment.added_ms > limits.blame_share * assessment.latencies[-1]
        return Case.NOT_FULL_YET if matters else Case.KEEPS_UP
    is_near = growth.ratio >= NEARLY * limits.response_growth
    if is_near and is_behind and waiting.met and assessment.is_full(blamed[0].resource):
        return Case.NARROW_MISS
    if is_behind and not top.has_arrivals and top.raises(Doubt.SHARED_CONNECTIONS):
        raise CannotTell(
            "Throughput falls behind the load, and nothing is seen to be full. "
            f"{top.doubt(Doubt.SHARED_CONNECTIONS)}"
        )
    return Case.NO_QUEUE


def _without_trend(evidence: Evidence, assessment: Assessment) -> Finding | None:
    """A resource that is full throughout is the limit, though the load from which it is full is not known."""
    top, blamed, limits = assessment.top.main, assessment.blamed(), assessment.limits
    # Without system calls, any program that starts threads seems to serve requests.
    is_sound = "calls" in top.recorded and not top.raises(Doubt.BUSY_GENERATOR) and not top.incidents
    is_heaviest = top.load == evidence.every_level[-1].load
    if not (is_sound and is_heaviest and blamed and assessment.is_full(blamed[0].resource)):
        return None
    checks = {"use": at_least(assessment.use(blamed[0].resource) or 0.0, limits.resource_saturation)}
    if assessment.has_requests:
        # Something that is always in use is no limit unless requests also wait for it: so much that the
        # latency is `response_growth` times what it would be with no queue.
        waiting = blamed[0].waits_ms[-1] / assessment.latencies[-1]
        checks["queueing"] = at_least(waiting, 1 - 1 / limits.response_growth)
    if not all_met(checks):
        return None
    blamed = [limit for limit in blamed if assessment.is_full(limit.resource)]
    detect = _bridge if assessment.has_requests else _unseen_queue
    return detect(evidence, assessment, blamed, checks, None)


def _without_requests(evidence: Evidence, assessment: Assessment) -> Finding:
    """The bytes that are answered stand for the throughput."""
    blamed = assessment.blamed()
    checks = {"bytes_behind": at_most(assessment.efficiency[-1], evidence.limits.falling_behind)}
    if not all_met(checks):
        return evidence.finding(_facts(evidence, Case.BYTES_KEEP_UP, assessment, []), checks)
    if not blamed:
        return evidence.undecided(_facts(evidence, Case.BYTES_FALL_BEHIND, assessment, []), checks)
    return _unseen_queue(evidence, assessment, blamed, checks, assessment.knee(blamed[0]))


def _unseen_queue(
    evidence: Evidence,
    assessment: Assessment,
    blamed: list[Limit],
    checks: dict[str, Check],
    knee: int | None,
) -> Finding:
    facts = _facts(evidence, Case.UNSEEN_QUEUE, assessment, blamed[:1])
    return evidence.finding(facts, checks, resources=[_blame(facts, blamed[0])], knee_load=knee)


def _bridge(
    evidence: Evidence,
    assessment: Assessment,
    blamed: list[Limit],
    checks: dict[str, Check],
    knee: int | None,
) -> Finding:
    facts, first = _facts(evidence, Case.BRIDGE, assessment, blamed), blamed[0]
    if doubt := _doubt_of(assessment, first.resource):
        return evidence.undecided(facts._replace(case=Case.OUT_OF_SIGHT, doubt=doubt), {})
    return evidence.finding(
        facts._replace(trend=_trend_from(assessment, knee) if knee else None),
        checks,
        resources=[_blame(facts, limit) for limit in blamed],
        knee_load=knee,
        queues_in_front=bool(assessment.in_front),
        example=assessment.queues[first.resource].example or queues_of(assessment.top.main).example,
        cost_ms=first.waits_ms[-1],
    )


def _doubt_of(assessment: Assessment, resource: Resource) -> Doubt | None:
    """What a request seems to wait for inside a program may be its call on a shared connection."""
    queue = assessment.queues[resource]
    is_vague = resource.kind == ResourceKind.RUNTIME or (
        resource.kind in (*LOCKS, ResourceKind.THREAD) and not queue.hold_ms
    )
    doubts = [Doubt.SHARED_CALLS] if is_vague else []
    if resource.kind in LOCKS and not queue.lanes:
        doubts.append(Doubt.UNSEEN_HOLDS)
    return next(filter(assessment.top.main.raises, doubts), None)


def _trend_from(assessment: Assessment, knee: int) -> Trend:
    flat = max(assessment.loads.index(knee) - 1, 0)
    runs = [run for level in assessment.levels for run in level.runs if run.throughput and run.load]
    return Trend(
        assessment.loads[flat],
        response_growth(assessment.loads[flat:], latency_samples(assessment)[flat:]),
        fit_scalability([run.load for run in runs], [run.throughput for run in runs]),
    )


def _blame(facts: Queueing, limit: Limit) -> Blame:
    assessment, resource, front = facts.assessment, limit.resource, facts.assessment.in_front
    program, code = (
        assessment.top.main.programs[assessment.program_of(resource)],
        assessment.queues[resource].code,
    )
    is_unseen = not assessment.has_requests or (front and front.resource in (resource, *limit.symptoms))
    return Blame(
        resource.kind,
        name_of(resource),
        assessment.lanes(resource),
        limit.waits_ms[-1] / assessment.latencies[-1] if assessment.has_requests else None,
        facts.names.symbols[resource.address] if resource.address is not None else None,
        program.name,
        None if is_unseen else resource,
        ", ".join(assessment.hosts_of(resource)) or None,
        program.container,
        **(code.fields if code else {}),
    )


INDICATOR = Indicator(
    ID,
    1,
    ("schedule",),
    measure_queues,
    judge,
    depends_on=(Doubt.CUT_REQUESTS,),
    clears_without=(
        Doubt.QUEUE_OUTSIDE,
        Doubt.MISSING_TIME,
        Doubt.UNANSWERED_REQUESTS,
        Doubt.SEARCHES_GIVEN_UP,
    ),
)
