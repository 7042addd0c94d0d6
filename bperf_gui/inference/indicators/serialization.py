"""One-Lane and N-Lane Bridge: requests queue for a resource that serves only so many at once.

Under a closed loop the latency of a textbook bridge grows linearly, so growth that is merely superlinear is
not the test. The marks are a latency that rises, a throughput that stops following the load or a resource
that is full, and added time that is spent waiting for it. The blame goes to the innermost full resource.
"""

from typing import Any

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.code import queue_evidence, queue_sentence
from bperf_gui.inference.findings import Blame, Check, Finding
from bperf_gui.inference.indicator import Evidence, Indicator
from bperf_gui.inference.queue_in_front import UnseenQueue, find_unseen_queue
from bperf_gui.inference.queue_plots import shown_with
from bperf_gui.inference.queue_trends import ID, Limit, QueueTrends, queues_of
from bperf_gui.inference.queue_words import holder_shares, queue_phrase, remedy, short_name
from bperf_gui.inference.queues import Queue, as_queue, measure_queues
from bperf_gui.inference.wording import activity, name_of, of_host
from bperf_gui.support.units import milliseconds, number, percent, plural

_RECORD_CALLS = (
    "Record system calls too (`lttng enable-event -k --syscall --all`), to see what they wait for."
)
_LEAST_SHARE_NAMED = 0.05


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(max(evidence.limits.min_levels, 2))
    trends = QueueTrends(evidence)
    limits, growth = trends.limits, trends.growth
    blamed = [
        limit
        for limit in trends.find_limits()
        if limit.share >= limits.resource_share
        and (limit.resource.kind != ResourceKind.CPU or trends.is_full(limit.resource))
    ]
    explained = min(sum(limit.share for limit in blamed), 1.0)
    slower = Check(
        "Latency, heaviest level against lightest",
        f"{number(growth.ratio)} times",
        f"at least {number(limits.response_growth)} times, and a rising fit",
        growth.ratio >= limits.response_growth and growth.line.rises,
    )
    what = "Throughput for each unit of load, against the lightest level"
    bounded = behind = Check.at_most(what, trends.efficiency[-1], limits.falling_behind, percent)
    if not behind.met and blamed and trends.is_full(blamed[0].resource):
        # Where the load is a rate, throughput follows it right up to the capacity.
        fullness = trends.queues[blamed[0].resource].fullness
        bounded = Check.at_least(
            "The resource's use at the heaviest level", fullness, limits.resource_saturation, percent
        )
    waiting = Check.at_least(
        "Added time spent waiting for a few resources", explained, limits.blame_share, percent
    )
    checks = [slower, bounded, waiting]
    if all(check.met for check in checks):
        return _bridge(trends, blamed, checks)
    if behind.met and (unseen := find_unseen_queue(trends, behind)):
        return _bridge_in_front(trends, unseen)

    change = (
        f"from {milliseconds(trends.latencies[0])} to {milliseconds(trends.latencies[-1])} "
        f"between load {trends.loads[0]} and {trends.loads[-1]}"
    )
    shown: dict[str, Any] = shown_with(trends, None, None) | {
        "checks": checks,
        "example": queues_of(trends.top.main).example,
    }
    if slower.met and behind.met:
        return INDICATOR.cannot_tell(
            f"The latency grows {change} and throughput falls behind, but the added time is not spent "
            f"queueing for one resource. {_where_else(trends)}",
            **shown,
        )
    if slower.met and waiting.met:
        grows = f"The latency grows {change}, as requests wait for {evidence.describe(blamed[0].resource)}"
        if explained * trends.added_ms > limits.blame_share * trends.latencies[-1]:
            return INDICATOR.cannot_tell(
                f"{grows}. That is not full yet, and throughput follows the load; record heavier loads.",
                **shown,
            )
        return INDICATOR.finding(False, f"{grows}, but throughput still follows the load.", **shown)
    return INDICATOR.finding(
        False,
        f"Requests do not queue: the latency goes {change}. {_throughput(trends, behind)}".strip(),
        **shown,
    )


def _throughput(trends: QueueTrends, behind: Check) -> str:
    if not behind.met:
        return "Throughput follows the load."
    between_requests = trends.cycles_ms[-1] - trends.cycles_ms[0] - trends.added_ms
    if between_requests < trends.cycles_ms[0]:
        return ""
    return "Throughput falls behind, as the clients take over twice as long between requests."


def _where_else(trends: QueueTrends) -> str:
    if "calls" not in trends.top.main.recorded:
        return _RECORD_CALLS
    before, after = trends.levels[0].time_ms, trends.top.time_ms
    most = max(after, key=lambda resource: after[resource] - before.get(resource, 0))
    if most.kind == ResourceKind.TIMER:
        return "They sleep for longer: they may be polling for a lock that the kernel does not see."
    if most.kind == ResourceKind.CPU:
        use = (
            trends.of(as_queue(most), "fullness")[-1]
            if most.name
            else trends.top.mean(lambda run: run.cpu_use)
        )
        return (
            f"They wait longer for a CPU{of_host(most)}, though those are only {percent(use)} busy. Look for "
            "pinned threads, or CPUs that were not traced; or else record heavier loads."
        )
    return f"Most of it is {activity(most)} in {most.process}; `bperf flame --against` shows in which code."


def _name(lanes: int) -> str:
    return "One-Lane Bridge" if lanes == 1 else f"N-Lane Bridge ({lanes} lanes)"


def _process_of(trends: QueueTrends, resource: Resource) -> str:
    """For the CPUs, the program that uses them most."""
    if resource.kind != ResourceKind.CPU:
        return resource.process
    there = (one for one in trends.top.time_ms if not resource.name or resource.name in trends.hosts_of(one))
    return next((one.process for one in there if one.kind == ResourceKind.RUNNING), trends.top.main.process)


def _blame(trends: QueueTrends, limit: Limit) -> Blame:
    resource = limit.resource
    symbol = trends.evidence.lock_name(resource.address) if resource.address is not None else None
    share = trends.waits(limit)[-1] / trends.latencies[-1]
    process = _process_of(trends, resource)
    lanes, code = trends.lanes(resource), trends.queues[resource].code
    return Blame(
        resource.kind,
        name_of(resource),
        lanes,
        share,
        symbol,
        process,
        resource,
        ", ".join(trends.hosts_of(resource)) or None,
        **(code.fields if code else {}),
    )


def _holding(resource: Resource, queue: Queue) -> str:
    doing = next(iter(holder_shares(resource, queue)), None)
    if not doing or not queue.hold_ms:
        return ""
    if resource.kind in LOCKS:
        return f" A request holds it for {milliseconds(queue.hold_ms)}, mostly {doing}."
    return f" Each request keeps a thread for {milliseconds(queue.hold_ms)}, mostly {doing}."


def _bridge(trends: QueueTrends, blamed: list[Limit], checks: list[Check]) -> Finding:
    first, top, describe = blamed[0], trends.top, trends.evidence.describe
    resource, queue, waits = first.resource, trends.queues[first.resource], trends.waits(first)
    blames = [_blame(trends, limit) for limit in blamed]
    lanes = blames[0].lanes
    queued = [
        max(shares)
        for shares in zip(*(trends.of(one, "queued") for one in (resource, *first.symptoms)), strict=True)
    ]
    knee = trends.knee(queued, waits, trends.of(resource, "fullness"), lanes)
    where = f" in {resource.process}" if resource.process not in ("", top.main.process) else ""
    if blames[0].host and resource.kind != ResourceKind.CPU:
        where += f" on {blames[0].host}"
    described = describe(resource._replace(process=top.main.process))
    holder = holder_shares(resource, queue)

    notes = []
    if queue.hold_ms and holder:
        doing = ", ".join(
            f"{percent(part)} {words}" for words, part in holder.items() if part >= _LEAST_SHARE_NAMED
        )
        notes.append(f"While a request holds it: {doing}.")
    for symptom in first.symptoms:
        if (wait := trends.of(symptom, "wait_ms")[-1]) >= _LEAST_SHARE_NAMED * trends.latencies[-1]:
            gain = "more workers" if symptom.kind == ResourceKind.THREAD else "widening that"
            notes.append(
                f"Of the wait, {milliseconds(wait)} is for {describe(symptom)}, whose holders "
                f"wait for {describe(resource)}: {gain} would gain nothing."
            )
    if "calls" not in top.main.recorded and resource.kind != ResourceKind.CPU:
        notes.append(_RECORD_CALLS)
    if resource.kind == ResourceKind.CPU:
        notes.append(
            f"The CPUs{of_host(resource)} are busy {percent(queue.fullness)} of the time; "
            f"{blames[0].process} uses them most."
        )
    if resource.kind == ResourceKind.QUOTA:
        used = (
            trends.throughputs[-1]
            * top.time_ms.get(Resource(ResourceKind.RUNNING, resource.process), 0)
            / 1e3
        )
        notes.append(f"Its requests get {number(used)} of a CPU.")
    notes += [
        f"Another {percent(blame.share)} is spent waiting for {describe(limit.resource)}."
        for limit, blame in zip(blamed[1:], blames[1:], strict=True)
    ]

    shown = shown_with(trends, knee, (waits, queued))
    shown["evidence"][:0] = notes + queue_evidence(queue.code)
    is_nameless_lock = resource.kind in LOCKS and lanes == 1 and not blames[0].symbol
    named = (is_nameless_lock and queue.code and queue.code.lock_name) or described
    shown["details"] |= {"hold_ms": queue.hold_ms, "holder": holder, "use": queue.fullness}
    return INDICATOR.finding(
        True,
        f"From load {knee}, requests queue {queue_phrase(resource, queue, lanes, described, where)}."
        f"{queue_sentence(resource, queue.code)}{_holding(resource, queue)} "
        f"At load {top.load}, {percent(blames[0].share)} of the latency "
        f"({milliseconds(waits[-1])} of {milliseconds(trends.latencies[-1])}) is spent waiting for it.",
        f"{_name(lanes)} on {short_name(resource, queue, lanes, named)}{where}, from load {knee}",
        antipattern=_name(lanes),
        remedy=(queue.code and queue.code.remedy) or remedy(resource, queue, lanes),
        resources=blames,
        knee_load=knee,
        checks=checks,
        example=queue.example or queues_of(top.main).example,
        cost_ms=waits[-1],
        **shown,
    )


def _bridge_in_front(trends: QueueTrends, unseen: UnseenQueue) -> Finding:
    blame, knee = unseen.blame, unseen.knee
    return INDICATOR.finding(
        True,
        f"From load {knee}, requests queue before they are read: {blame.name} can serve only "
        f"{plural(blame.lanes, 'request')} at a time. Clients wait longer than these figures show, by about "
        f"{milliseconds(unseen.wait_ms)} at load {trends.top.load}.",
        f"{_name(blame.lanes)} on {blame.name}, from load {knee}",
        antipattern=_name(blame.lanes),
        remedy=remedy(Resource(ResourceKind(blame.kind), blame.process), Queue(0, 0), blame.lanes),
        resources=[blame],
        knee_load=knee,
        checks=unseen.checks,
        example=queues_of(trends.top.main).example,
        cost_ms=unseen.wait_ms,
        **unseen.shown,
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
)
