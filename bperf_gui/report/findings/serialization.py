"""The finding on execution serialization: the limit and its cost, or why none is named."""

from dataclasses import replace

from bperf_gui.behaviour.counters import MEANINGS, Doubt
from bperf_gui.behaviour.waits.resources import LOCKS, ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import as_queue, queues_of
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.findings.wording import activity, of_host
from bperf_gui.inference.indicators.serialization import Case, Queueing
from bperf_gui.inference.levels.level import Run
from bperf_gui.report.findings.code import lock_by_its_code, queue_evidence, queue_sentence
from bperf_gui.report.findings.figures import plot_by_load
from bperf_gui.report.findings.limits import (
    holder_shares,
    queue_phrase,
    remedy,
    short_name,
    use_sentence,
    with_container,
)
from bperf_gui.report.findings.scaling import with_trend
from bperf_gui.report.findings.words import Condition, Topic, Words, conditions
from bperf_gui.support.units import milliseconds, number, percent

_RECORD_CALLS = (
    "Record system calls too (`lttng enable-event -k --syscall --all`), to see what they wait for."
)
_LEAST_SHARE_NAMED = 0.05
_THROUGHPUT = "Throughput for each unit of load, against the lightest level"


def _tell(finding: Finding, facts: Queueing, _: Analysis) -> Words:
    assessment = facts.assessment
    if facts.case == Case.BRIDGE:
        words = _bridge(facts, finding.knee_load)
    elif facts.case == Case.UNSEEN_QUEUE:
        unseen = "The requests share their connections, so how long they wait is not known."
        words = replace(_limit(facts, finding.knee_load), unseen=unseen)
    elif facts.case == Case.BUSY_GENERATOR:
        words = _busy_generator(assessment.top.main)
    elif assessment.has_requests:
        words = Words(_why_no_bridge(facts, "behind" in finding.checks and finding.checks["behind"].met))
    elif facts.case == Case.BYTES_KEEP_UP:
        words = Words("Requests do not queue: the bytes that are answered follow the load.")
    else:
        words = Words(
            "The bytes that are answered fall behind the load, and no CPU, quota or thread is full. "
            f"{assessment.top.main.doubt(Doubt.INSEPARABLE_REQUESTS)}"
        )
    if "bytes_behind" in finding.checks:
        rates = [queues_of(level.main).answered_bytes_per_s / 1e3 for level in assessment.levels]
        words = replace(words, plots=[plot_by_load("Answers", "kB/s", assessment.levels, {"sent": rates})])
    return replace(with_trend(words, facts, finding.knee_load), conditions=_conditions(finding))


def _conditions(finding: Finding) -> list[Condition]:
    return conditions(
        finding.checks,
        slower=lambda check: Condition(
            "Latency, heaviest level against lightest",
            f"{number(check.value)} times",
            f"at least {number(check.bound)} times, and a rising fit",
            check.met,
        ),
        backlog=("Latency lost to a full backlog", percent),
        behind=(_THROUGHPUT, percent),
        bytes_behind=(f"{_THROUGHPUT}, in bytes", percent),
        full=lambda check: Condition(
            "The resource's use at the heaviest level", percent(check.value), "full", True
        ),
        waiting=("Added time spent waiting for a few resources", percent),
        use=("The resource's use", percent),
        queueing=("Latency spent queueing for it", percent),
    )


def _busy_generator(top: Run) -> Words:
    generator = queues_of(top).generator
    assert generator
    return Words(
        f"The load generator {generator.program} is the limit, so nothing was learnt about {top.process}.",
        why=f"At load {top.load} its threads are busy {percent(generator.busy)} of the time, while "
        f"{top.process} has only {number(top.in_flight)} requests under way. "
        f"{MEANINGS[Doubt.BUSY_GENERATOR].advice}",
    )


def _why_no_bridge(facts: Queueing, is_behind: bool) -> str:
    assessment, top = facts.assessment, facts.assessment.top.main
    first, last = milliseconds(assessment.latencies[0]), milliseconds(assessment.latencies[-1])
    what = "latency" if top.has_arrivals else "response time"
    change = f"from {first} to {last} between load {assessment.loads[0]} and {assessment.loads[-1]}"
    waiting = f"requests wait for {facts.names.describe(facts.blamed[0].resource)}" if facts.blamed else ""
    match facts.case:
        case Case.OUT_OF_SIGHT if facts.doubt:
            latency = f"grows from {first} to {last}" if assessment.levels[1:] else f"is {last}"
            return f"The latency {latency}, as {waiting}. {top.doubt(facts.doubt)}"
        case Case.NO_ONE_RESOURCE:
            return (
                f"The {what} grows {change} and throughput falls behind, but the added time is not spent "
                f"queueing for one resource. {_where_else(assessment)}"
            )
        case Case.NOT_FULL_YET:
            return (
                f"The {what} grows {change}, as {waiting}. That is not full yet, and throughput follows the "
                "load; record heavier loads."
            )
        case Case.KEEPS_UP:
            return f"The {what} grows {change}, as {waiting}, but throughput still follows the load."
        case Case.NARROW_MISS:
            return (
                f"Throughput falls behind and {waiting}, but the {what} grows only {change}. "
                "Record heavier loads."
            )
    counting = ", if the requests that fail are counted" if top.without_failures else ""
    throughput = "" if is_behind else f" Throughput follows the load{counting}."
    return f"Requests do not queue: the {what} goes {change}.{throughput}"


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


def _limit(facts: Queueing, knee: int | None) -> Words:
    assessment, resource = facts.assessment, facts.blamed[0].resource
    top, queue, lanes = assessment.top.main, assessment.queues[resource], assessment.lanes(resource)
    place, hosts = with_container(resource.process, top), ", ".join(assessment.hosts_of(resource))
    where = "" if place in ("", top.process) else f" in {place}"
    if hosts and resource.kind != ResourceKind.CPU:
        where += f" on {hosts}"
    described = facts.names.describe(resource._replace(process=top.process))
    has_symbol = resource.address is not None and facts.names.symbols[resource.address]
    is_nameless_lock = resource.kind in LOCKS and lanes == 1 and not has_symbol
    named = (is_nameless_lock and queue.code and lock_by_its_code(queue.code)) or described
    since = f"From load {knee}" if knee else f"At load {top.load}" if assessment.loads[1:] else ""
    phrase = queue_phrase(resource, queue, lanes, described, where)
    headline = f"{_name(lanes)} on {short_name(resource, queue, lanes, named)}{where}"
    return Words(
        f"{since or 'In this trace'}, requests queue {phrase}.",
        f"{headline}, {since.lower()}" if since else headline,
        _name(lanes),
        remedy(assessment, resource),
        why=use_sentence(assessment, resource),
        code=queue_sentence(resource, queue.code, queue.is_event_loop),
    )


def _cost(facts: Queueing) -> list[str]:
    """The whole wait, and then how it squares with the chart of the time."""
    assessment, limit = facts.assessment, facts.blamed[0]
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
    tiers, name = " in all tiers together" if is_sum else "", facts.names.describe(limit.resource)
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


def _notes(facts: Queueing) -> list[str]:
    assessment, blamed = facts.assessment, facts.blamed
    first, describe, latency = blamed[0], facts.names.describe, assessment.latencies[-1]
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


def _bridge(facts: Queueing, knee: int | None) -> Words:
    assessment, resource = facts.assessment, facts.blamed[0].resource
    queue, (cost, *further) = assessment.queues[resource], _cost(facts)
    details = {"hold_ms": queue.hold_ms, "holder": holder_shares(resource, queue), "use": queue.fullness}
    return replace(
        _limit(facts, knee),
        cost=cost,
        further=further,
        evidence=_notes(facts),
        stacks=queue_evidence(queue.code),
        details=details | ({"unseen_wait_ms": assessment.unseen_ms[-1]} if assessment.in_front else {}),
    )


TOPIC = Topic(
    "Execution serialization",
    "One-Lane or N-Lane Bridge",
    "Shorten the time for which the resource is held, or give it more lanes.",
    _tell,
)
