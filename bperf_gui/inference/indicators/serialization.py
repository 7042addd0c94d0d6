"""One-Lane and N-Lane Bridge: requests queue for a resource that serves only so many at once.

Under a closed loop the latency of a textbook bridge grows linearly, so growth that is merely superlinear is
not the test. The marks are a latency that rises, a throughput that stops following the load or a resource
that is full, and added time that is spent waiting for it. The blame goes to the innermost full resource.
"""

from typing import Any

from bperf_gui.behaviour.counters import MEANINGS, Doubt
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment, Limit, assess
from bperf_gui.inference.blame.queues import ID, as_queue, measure_queues, queues_of
from bperf_gui.inference.explanations.code import lock_by_its_code, queue_evidence, queue_sentence
from bperf_gui.inference.explanations.limits import (
    holder_shares,
    queue_phrase,
    remedy,
    short_name,
    use_sentence,
    with_container,
)
from bperf_gui.inference.explanations.plots import latency_samples, shown_with
from bperf_gui.inference.findings.finding import Blame, Check, Finding
from bperf_gui.inference.findings.wording import activity, name_of, of_host
from bperf_gui.inference.indicator import CannotTell, Evidence, Indicator, plot_by_load
from bperf_gui.inference.levels.trends import response_growth
from bperf_gui.support.thresholds.fixed import NEARLY
from bperf_gui.support.units import milliseconds, number, percent

_RECORD_CALLS = (
    "Record system calls too (`lttng enable-event -k --syscall --all`), to see what they wait for."
)
_LEAST_SHARE_NAMED = 0.05
_THROUGHPUT = "Throughput for each unit of load, against the lightest level"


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
    explained = min(sum(limit.share for limit in blamed), 1.0)
    slower = Check(
        "Latency, heaviest level against lightest",
        f"{number(growth.ratio)} times",
        f"at least {number(limits.response_growth)} times, and a rising fit",
        growth.ratio >= limits.response_growth and growth.line.rises,
    )
    if not slower.met and blamed and (first := blamed[0].resource).kind == ResourceKind.BACKLOG:
        # It delays a few clients by a second, which the mean hides.
        lost = assessment.queues[first].wait_ms / assessment.latencies[-1]
        slower = Check.at_least("Latency lost to a full backlog", lost, limits.resource_share, percent)
    bounded = behind = Check.at_most(_THROUGHPUT, assessment.efficiency[-1], limits.falling_behind, percent)
    if not behind.met and blamed and assessment.is_full(blamed[0].resource):
        # Throughput follows a rate, and clients that pause for long, right up to the capacity.
        use = percent(assessment.queues[blamed[0].resource].fullness)
        bounded = Check("The resource's use at the heaviest level", use, "full", True)
    waiting = Check.at_least(
        "Added time spent waiting for a few resources", explained, limits.blame_share, percent
    )
    checks = [slower, bounded, waiting]
    if all(check.met for check in checks):
        _require_sight_of(evidence, assessment, blamed[0].resource)
        return _bridge(evidence, assessment, blamed, checks, assessment.knee(blamed[0]))

    top = assessment.top.main
    what = "latency" if top.has_arrivals else "response time"
    change = (
        f"from {milliseconds(assessment.latencies[0])} to {milliseconds(assessment.latencies[-1])} "
        f"between load {assessment.loads[0]} and {assessment.loads[-1]}"
    )
    shown: dict[str, Any] = shown_with(assessment, None, None) | {
        "checks": checks,
        "example": queues_of(top).example,
    }
    if behind.met and (generator := queues_of(top).generator) and top.raises(Doubt.BUSY_GENERATOR):
        return INDICATOR.cannot_tell(
            f"The load generator {generator.program} is the limit, so nothing was learnt about "
            f"{top.process}.",
            why=f"At load {top.load} its threads are busy {percent(generator.busy)} of the time, while "
            f"{top.process} has only {number(top.in_flight)} requests under way. "
            f"{MEANINGS[Doubt.BUSY_GENERATOR].advice}",
            **shown,
        )
    if slower.met and behind.met:
        return INDICATOR.cannot_tell(
            f"The {what} grows {change} and throughput falls behind, but the added time is not spent "
            f"queueing for one resource. {_where_else(assessment)}",
            **shown,
        )
    if slower.met and waiting.met:
        grows = f"The {what} grows {change}, as requests wait for {evidence.describe(blamed[0].resource)}"
        if explained * assessment.added_ms > limits.blame_share * assessment.latencies[-1]:
            return INDICATOR.cannot_tell(
                f"{grows}. That is not full yet, and throughput follows the load; record heavier loads.",
                **shown,
            )
        return INDICATOR.finding(False, f"{grows}, but throughput still follows the load.", **shown)
    is_near = growth.ratio >= NEARLY * limits.response_growth
    if is_near and behind.met and waiting.met and assessment.is_full(blamed[0].resource):
        return INDICATOR.cannot_tell(
            f"Throughput falls behind and requests wait for {evidence.describe(blamed[0].resource)}, but the "
            f"{what} grows only {change}. Record heavier loads.",
            **shown,
        )
    if behind.met and not top.has_arrivals and top.raises(Doubt.SHARED_CONNECTIONS):
        raise CannotTell(
            "Throughput falls behind the load, and nothing is seen to be full. "
            f"{top.doubt(Doubt.SHARED_CONNECTIONS)}"
        )
    counting = ", if the requests that fail are counted" if top.without_failures else ""
    throughput = "" if behind.met else f" Throughput follows the load{counting}."
    return INDICATOR.finding(False, f"Requests do not queue: the {what} goes {change}.{throughput}", **shown)


def _checks_without_trend(assessment: Assessment, limit: Limit) -> list[Check]:
    """Something that is always in use is no limit unless requests also wait for it."""
    limits, use = assessment.limits, assessment.use(limit.resource) or 0.0
    checks = [Check.at_least("The resource's use", use, limits.resource_saturation, percent)]
    if assessment.has_requests:
        waiting = limit.waits_ms[-1] / assessment.latencies[-1]
        # So much of it makes the latency `response_growth` times what it would be with no queue.
        least = 1 - 1 / limits.response_growth
        checks.append(Check.at_least("Latency spent queueing for it", waiting, least, percent))
    return checks


def _without_trend(evidence: Evidence, assessment: Assessment) -> Finding | None:
    """A resource that is full throughout is the limit, though the load from which it is full is not known."""
    top, blamed = assessment.top.main, assessment.blamed()
    # Without system calls, any program that starts threads seems to serve requests.
    is_sound = "calls" in top.recorded and not top.raises(Doubt.BUSY_GENERATOR) and not top.incidents
    is_heaviest = top.load == evidence.every_level[-1].load
    if not (is_sound and is_heaviest and blamed and assessment.is_full(blamed[0].resource)):
        return None
    checks = _checks_without_trend(assessment, blamed[0])
    if not all(check.met for check in checks):
        return None
    blamed = [limit for limit in blamed if assessment.is_full(limit.resource)]
    if not assessment.has_requests:
        return _unseen_queue(evidence, assessment, blamed[0], None, {"checks": checks})
    _require_sight_of(evidence, assessment, blamed[0].resource)
    return _bridge(evidence, assessment, blamed, checks, None)


def _require_sight_of(evidence: Evidence, assessment: Assessment, resource: Resource) -> None:
    """What a request seems to wait for inside a program may be its call on a shared connection."""
    top, queue = assessment.top.main, assessment.queues[resource]
    is_vague = resource.kind == ResourceKind.RUNTIME or (
        resource.kind in (*LOCKS, ResourceKind.THREAD) and not queue.hold_ms
    )
    doubts = [Doubt.SHARED_CALLS] if is_vague else []
    if resource.kind in LOCKS and not queue.lanes:
        doubts.append(Doubt.UNSEEN_HOLDS)
    for doubt in filter(top.raises, doubts):
        first, last = milliseconds(assessment.latencies[0]), milliseconds(assessment.latencies[-1])
        latency = f"grows from {first} to {last}" if len(assessment.levels) > 1 else f"is {last}"
        raise CannotTell(
            f"The latency {latency}, as requests wait for {evidence.describe(resource)}. {top.doubt(doubt)}"
        )


def _without_requests(evidence: Evidence, assessment: Assessment) -> Finding:
    """The bytes that are answered stand for the throughput."""
    top, blamed = assessment.top.main, assessment.blamed()
    behind = Check.at_most(
        f"{_THROUGHPUT}, in bytes", assessment.efficiency[-1], evidence.limits.falling_behind, percent
    )
    rates = [queues_of(level.main).answered_bytes_per_s / 1e3 for level in assessment.levels]
    shown: dict[str, Any] = {
        "checks": [behind],
        "plots": [plot_by_load("Answers", "kB/s", assessment.levels, {"sent": rates})],
    }
    if not behind.met:
        return INDICATOR.finding(
            False, "Requests do not queue: the bytes that are answered follow the load.", **shown
        )
    if not blamed:
        return INDICATOR.cannot_tell(
            "The bytes that are answered fall behind the load, and no CPU, quota or thread is full. "
            f"{top.doubt(Doubt.INSEPARABLE_REQUESTS)}",
            **shown,
        )
    return _unseen_queue(evidence, assessment, blamed[0], assessment.knee(blamed[0]), shown)


def _unseen_queue(
    evidence: Evidence, assessment: Assessment, limit: Limit, knee: int | None, shown: dict[str, Any]
) -> Finding:
    return INDICATOR.finding(
        True,
        **_in_words(evidence, assessment, limit.resource, knee),
        unseen="The requests share their connections, so how long they wait is not known.",
        resources=[_blame(evidence, assessment, limit)],
        knee_load=knee,
        **shown,
    )


def _where_else(assessment: Assessment) -> str:
    if "calls" not in assessment.top.main.recorded:
        return _RECORD_CALLS
    before, after = assessment.levels[0].time_ms, assessment.top.time_ms
    most = max(after, key=lambda resource: after[resource] - before.get(resource, 0))
    if most.kind == ResourceKind.TIMER:
        return "Requests sleep for longer: they may be polling for a lock that the kernel does not see."
    if most.kind == ResourceKind.CPU:
        return (
            f"Requests wait longer for a CPU{of_host(most)}, though the CPUs are only "
            f"{percent(assessment.use(as_queue(most)) or 0)} busy. Look for pinned threads, or CPUs that "
            "were not traced; or else record heavier loads."
        )
    return f"Most of it is {activity(most)} in {most.process}; `bperf flame --against` shows in which code."


def _name(lanes: int) -> str:
    return "One-Lane Bridge" if lanes == 1 else f"N-Lane Bridge ({lanes} lanes)"


def _blame(evidence: Evidence, assessment: Assessment, limit: Limit) -> Blame:
    resource, front = limit.resource, assessment.in_front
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
        evidence.lock_name(resource.address) if resource.address is not None else None,
        program.name,
        None if is_unseen else resource,
        ", ".join(assessment.hosts_of(resource)) or None,
        program.container,
        **(code.fields if code else {}),
    )


def _in_words(
    evidence: Evidence, assessment: Assessment, resource: Resource, knee: int | None
) -> dict[str, Any]:
    """Fields of the finding."""
    top, queue, lanes = assessment.top.main, assessment.queues[resource], assessment.lanes(resource)
    place, hosts = with_container(resource.process, top), ", ".join(assessment.hosts_of(resource))
    where = "" if place in ("", top.process) else f" in {place}"
    if hosts and resource.kind != ResourceKind.CPU:
        where += f" on {hosts}"
    described = evidence.describe(resource._replace(process=top.process))
    has_symbol = resource.address is not None and evidence.lock_name(resource.address)
    is_nameless_lock = resource.kind in LOCKS and lanes == 1 and not has_symbol
    named = (is_nameless_lock and queue.code and lock_by_its_code(queue.code)) or described
    since = f"From load {knee}" if knee else f"At load {top.load}" if assessment.loads[1:] else ""
    phrase = queue_phrase(resource, queue, lanes, described, where)
    headline = f"{_name(lanes)} on {short_name(resource, queue, lanes, named)}{where}"
    return {
        "what": f"{since or 'In this trace'}, requests queue {phrase}.",
        "headline": f"{headline}, {since.lower()}" if since else headline,
        "antipattern": _name(lanes),
        "why": use_sentence(assessment, resource),
        "code": queue_sentence(resource, queue.code, queue.is_event_loop),
        "remedy": remedy(assessment, resource),
    }


def _cost(evidence: Evidence, assessment: Assessment, limit: Limit) -> list[str]:
    """The whole wait, and then how it squares with the chart of the time."""
    top, latency, queueing = assessment.top, assessment.latencies[-1], limit.waits_ms[-1]
    if assessment.in_front:
        return [
            f"They queue before they begin, out of the trace's sight. By the throughput, a client at load "
            f"{top.load} waits about {milliseconds(queueing)} for it, and {milliseconds(latency)} in all."
        ]
    own = assessment.of(limit.resource, "wait_ms")[-1]
    service = own - assessment.queueing_ms(limit.resource)[-1]
    wait, failed = queueing + service, ", failed requests included" if top.main.without_failures else ""
    at_load = f"At load {top.load}, " if assessment.loads[1:] else ""
    said = [
        f"{at_load}{percent(wait / latency)} of the latency ({milliseconds(wait)} of "
        f"{milliseconds(latency)}{failed}) is spent waiting for it."
    ]
    for_cpus = max((time for part, time in top.time_ms.items() if part.kind == ResourceKind.CPU), default=0)
    is_sum = limit.resource.kind == ResourceKind.CPU and percent(for_cpus / latency) != percent(own / latency)
    tiers, name = " in all tiers together" if is_sum else "", evidence.describe(limit.resource)
    if percent(wait / latency) != percent(own / latency):
        said.append(f"Of those {milliseconds(wait)}, {milliseconds(own)} is directly for {name}{tiers}.")
    elif is_sum:
        said.append(f"Those {milliseconds(wait)} are the waits for {name}{tiers}.")
    if percent(wait / latency) != percent(queueing / latency):
        said.append(
            f"Of the {milliseconds(wait)}, {milliseconds(queueing)} is queueing, and the rest is there "
            "without load too."
        )
    return said


def _notes(evidence: Evidence, assessment: Assessment, blamed: list[Limit]) -> list[str]:
    first, describe, latency = blamed[0], evidence.describe, assessment.latencies[-1]
    queue, notes = assessment.queues[first.resource], []
    if queue.hold_ms and (holder := holder_shares(first.resource, queue)):
        doing = [f"{percent(part)} {words}" for words, part in holder.items() if part >= _LEAST_SHARE_NAMED]
        if doing[1:]:  # The finding itself names the largest part.
            notes.append(f"While a request holds it: {', '.join(doing)}.")
    for symptom in first.symptoms:
        if (wait := assessment.queueing_ms(symptom)[-1]) >= _LEAST_SHARE_NAMED * latency:
            gain = "more workers" if symptom.kind == ResourceKind.THREAD else "widening that"
            notes.append(
                f"Of the wait, {milliseconds(wait)} is for {describe(symptom)}, whose holders "
                f"wait for {describe(first.resource)}: {gain} would gain nothing."
            )
    if "calls" not in assessment.top.main.recorded and first.resource.kind != ResourceKind.CPU:
        notes.append(_RECORD_CALLS)
    return notes + [
        f"Another {percent(limit.waits_ms[-1] / latency)} is spent waiting for {describe(limit.resource)}."
        for limit in blamed[1:]
    ]


def _bridge(
    evidence: Evidence, assessment: Assessment, blamed: list[Limit], checks: list[Check], knee: int | None
) -> Finding:
    first, top = blamed[0], assessment.top
    resource, queue, wait = first.resource, assessment.queues[first.resource], first.waits_ms[-1]
    shown: dict[str, Any] = {"details": {}}
    if knee:
        shown = shown_with(assessment, knee, (first.waits_ms, assessment.queued(first)))
    shown["evidence"] = _notes(evidence, assessment, blamed)
    shown["stacks"] = queue_evidence(queue.code)
    shown["details"] |= {
        "hold_ms": queue.hold_ms,
        "holder": holder_shares(resource, queue),
        "use": queue.fullness,
    }
    if assessment.in_front:
        shown["details"]["unseen_wait_ms"] = assessment.unseen_ms[-1]
    cost, *further = _cost(evidence, assessment, first)
    return INDICATOR.finding(
        True,
        **_in_words(evidence, assessment, resource, knee),
        cost=cost,
        further=further,
        resources=[_blame(evidence, assessment, limit) for limit in blamed],
        knee_load=knee,
        checks=checks,
        example=queue.example or queues_of(top.main).example,
        cost_ms=wait,
        **shown,
    )


INDICATOR = Indicator(
    ID,
    1,
    "Execution serialization",
    "One-Lane or N-Lane Bridge",
    "Shorten the time for which the resource is held, or give it more lanes.",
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
