"""One-Lane and N-Lane Bridge: requests queue for a resource that serves only so many at once.

Under a closed loop the response time of a textbook bridge grows linearly, so growth that is merely
superlinear is not the test. The marks are a response time that rises, a throughput that stops following
the load, and added time that is spent waiting for one resource or a few.
"""

from dataclasses import replace
from typing import Any

from bperf_gui.behaviour.execution import CPUS, Resource
from bperf_gui.inference.findings import Blame, Check, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load
from bperf_gui.inference.queue_plots import shown_with
from bperf_gui.inference.queue_trends import ID, LOCKS, QUEUED_MAJORITY, QueueTrends, queues_of
from bperf_gui.inference.queues import measure_queues
from bperf_gui.support.units import milliseconds, number, percent, plural

_POOL = Resource("thread", "the pool of workers")
_RECORD_CALLS = (
    "Record system calls too (`lttng enable-event -k --syscall --all`), to see what they wait for."
)
_REMEDIES = {
    "futex": (
        "Hold the lock for less time: move sleeps, I/O and long computations out from under it. Then split "
        "it by key, let readers share it, or raise the size of the pool that it guards."
    ),
    "file-lock": (
        "Hold the file lock for less time, batch the work done under it, or give each writer its own file."
    ),
    "cpu": (
        "Do less work for each request (profile it, cache results), or add CPUs. More threads will not help."
    ),
    "thread": (
        "Add workers, or free them sooner: do not let one sleep or wait on I/O while it holds a request."
    ),
    "disk": "Write less often, commit several requests in one sync, cache reads, or use a faster device.",
    "network": (
        "The queue is in the peer: trace that next. Cache its answers, call it less often, or give it more "
        "workers."
    ),
}


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(max(evidence.limits.min_levels, 2))
    trends = QueueTrends(evidence)
    limits, growth = trends.limits, trends.growth
    shares = trends.added_waits()
    blamed = [
        one
        for one, share in shares.items()
        if share >= limits.resource_share and (one != CPUS or trends.saturated)
    ]
    explained = min(sum(shares[one] for one in blamed), 1.0)
    what = "Throughput for each unit of load, against the lightest level"
    behind = Check.at_most(what, trends.efficiency[-1], limits.falling_behind, percent)
    slower = Check(
        "Response time, heaviest level against lightest",
        f"{number(growth.ratio)} times",
        f"at least {number(limits.response_growth)} times, and a rising fit",
        growth.ratio >= limits.response_growth and growth.line.rises,
    )
    waiting = Check.at_least(
        "Added time spent waiting for a few resources", explained, limits.blame_share, percent
    )
    checks = [slower, behind, waiting]
    if all(check.met for check in checks):
        return _queue_inside(trends, blamed, checks)
    if behind.met and (pool := _queue_in_front(trends, behind)):
        return pool
    span = f"from load {trends.loads[0]} to {trends.loads[-1]}"
    change = f"from {milliseconds(trends.responses[0])} to {milliseconds(trends.responses[-1])}"
    shown: dict[str, Any] = shown_with(trends, None, None) | {
        "checks": checks,
        "example": queues_of(trends.top.main).example,
    }
    if slower.met and behind.met:
        return INDICATOR.cannot_tell(
            f"The response time grows {change} {span} and throughput falls behind, but the added time is not "
            f"spent queueing for one resource. {_where_else(trends)}",
            **shown,
        )
    if slower.met and waiting.met:
        grows = f"The response time grows {change} {span}, as requests wait for {blamed[0]}"
        if explained * trends.added_ms > limits.blame_share * trends.responses[-1]:
            return INDICATOR.cannot_tell(
                f"{grows}. Throughput still follows the load, as it does under think time or a fixed rate; "
                "record heavier loads, or a fixed number of clients that do not pause.",
                **shown,
            )
        return INDICATOR.finding(False, f"{grows}, but throughput still follows the load.", **shown)
    kept = (
        "throughput follows the load"
        if not behind.met
        else "the program has time to spare, so look at the load generator"
    )
    return INDICATOR.finding(
        False, f"Requests do not queue: the response time goes {change} {span}, and {kept}.", **shown
    )


def _where_else(trends: QueueTrends) -> str:
    def added(state: str) -> float:
        return trends.top.mean(lambda run: run.path_ms[state]) - trends.levels[0].mean(
            lambda run: run.path_ms[state]
        )

    if "calls" not in trends.top.main.recorded:
        return _RECORD_CALLS
    state = max(trends.top.main.path_ms, key=added)
    if state == "timer":
        return "They sleep for longer: they may be polling for a lock that the kernel does not see."
    if state == "preempted":
        busy = percent(trends.top.mean(lambda run: run.cpu_use))
        return (
            f"They wait longer for a CPU, though those are only {busy} busy. Look for a CPU quota (a "
            "container's `cpu.max`), pinned threads or CPUs that were not traced; or else record heavier "
            "loads."
        )
    return (
        f"On the critical path, '{state}' grows most; record with `bperf record --functions` to see in which "
        "code."
    )


def _name(lanes: int) -> str:
    return "One-Lane Bridge" if lanes == 1 else f"N-Lane Bridge ({lanes} lanes)"


def _queue_inside(trends: QueueTrends, blamed: list[Resource], checks: list[Check]) -> Finding:
    first, queues = blamed[0], queues_of(trends.top.main).on
    queue, waits = queues[first], trends.of(first, "wait_ms")
    service_ms = 0 if queue.use.lanes else waits[0]
    lanes, top = trends.lanes(first), trends.top.load
    knee = trends.knee(trends.of(first, "queued"), [wait - service_ms for wait in waits], lanes)
    blames = [
        Blame(*one, trends.lanes(one), trends.of(one, "wait_ms")[-1] / trends.responses[-1]) for one in blamed
    ]
    is_lock = first.kind in LOCKS
    where = f"on one lock ({first})" if is_lock else f"for {first}"
    worth = [
        f"At load {top}, {percent(blames[0].share)} of the response time ({milliseconds(waits[-1])} of "
        f"{milliseconds(trends.responses[-1])}) is spent waiting for it."
    ]
    if queue.use.hold_ns:
        doing = ", ".join(f"{percent(s)} {words}" for words, s in queue.use.holder.items() if s >= 0.05)
        worth.append(f"It is held for {milliseconds(queue.use.hold_ns / 1e6)} at a time: {doing}.")
    if "calls" not in trends.top.main.recorded and first.kind == "thread":
        worth.append(_RECORD_CALLS)
    if first == CPUS:
        worth.append(f"The CPUs are busy {percent(trends.top.mean(lambda run: run.cpu_use))} of the time.")
    worth += [
        f"Another {percent(one.share)} is spent waiting for {Resource(one.kind, one.name)}."
        for one in blames[1:]
    ]
    if trends.following <= QUEUED_MAJORITY and top > 2 * trends.in_service[-1] and first == CPUS:
        worth.append(
            "Most requests queue before they are taken in, so clients wait longer than these figures show."
        )
    shown = shown_with(trends, knee, first)
    shown["evidence"][:0] = worth[1:]
    shown["details"] |= {"hold_ms": queue.use.hold_ns and queue.use.hold_ns / 1e6, "holder": queue.use.holder}
    return INDICATOR.finding(
        True,
        f"Requests queue {where}, {'one' if lanes == 1 else lanes} at a time, from load {knee}. {worth[0]}",
        f"{_name(lanes)} on {first}, from load {knee}",
        antipattern=_name(lanes),
        remedy=_REMEDIES["futex" if first.kind == "thread" and queue.use.hold_ns else first.kind],
        resources=blames,
        knee_load=knee,
        checks=checks,
        example=queue.example,
        cost_ms=waits[-1],
        **shown,
    )


def _queue_in_front(trends: QueueTrends, behind: Check) -> Finding | None:
    """A bounded pool's queue forms before the requests begin, so their measured time stays flat."""
    limits, top = trends.limits, trends.top
    found_busy = [1 - level.mean(lambda run: queues_of(run).found_idle) for level in trends.levels]
    checks = [
        behind,
        Check.at_most(
            "Requests in service for each unit of load, likewise",
            trends.following,
            limits.falling_behind,
            percent,
        ),
        Check.at_least(
            "Requests that were waiting when a worker came for them",
            found_busy[-1],
            limits.falling_behind,
            percent,
        ),
    ]
    if not all(check.met for check in checks):
        return None
    workers = queues_of(top.main).workers
    on_cpus = trends.saturated and workers >= top.main.cpus
    resource, lanes = (CPUS, top.main.cpus) if on_cpus else (_POOL, workers)
    in_front_ms = [
        cycle * max(1 - lanes / max(load, 1), 0)
        for cycle, load in zip(trends.cycles_ms, trends.loads, strict=True)
    ]
    knee = trends.knee(found_busy, in_front_ms, lanes)
    unseen_ms = max(trends.cycles_ms[-1] - trends.cycles_ms[0] - trends.added_ms, 0)
    shown = shown_with(trends, knee, None)
    shown["plots"].insert(0, shown["plots"].pop(1))
    served = plot_by_load("Requests in service", "Requests", trends.levels, {"in service": trends.in_service})
    shown["plots"].insert(1, replace(served, knee=knee))
    shown["details"] |= {"unseen_wait_ms": unseen_ms}
    return INDICATOR.finding(
        True,
        f"From load {knee}, requests queue before they are taken in: {resource} can serve only "
        f"{plural(lanes, 'request')} at a time. Clients wait longer than these figures show, by about "
        f"{milliseconds(unseen_ms)} at load {top.load}.",
        f"{_name(lanes)} on {resource}, from load {knee}",
        antipattern=_name(lanes),
        remedy=_REMEDIES[resource.kind],
        resources=[Blame(*resource, lanes, unseen_ms / (unseen_ms + trends.responses[-1]))],
        knee_load=knee,
        checks=checks,
        example=queues_of(top.main).example,
        cost_ms=unseen_ms,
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
)
