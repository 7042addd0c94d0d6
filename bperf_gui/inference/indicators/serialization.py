"""One-Lane and N-Lane Bridge: requests queue for a resource that serves only so many at once.

Under a closed loop the response time of a textbook bridge grows linearly, so growth that is merely
superlinear is not the test. The marks are a response time that rises, a throughput that stops following
the load, and added time that is spent waiting for one resource or a few.
"""

import math
from dataclasses import replace
from typing import Any

from bperf_gui.behaviour.execution import CPUS, Resource
from bperf_gui.behaviour.locks import WAITING_FOR_CPU
from bperf_gui.inference.findings import Blame, Check, Finding, Plot, Series
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.levels import Level, Run
from bperf_gui.inference.queues import Queue, Queues, measure_queues
from bperf_gui.inference.trends import fit_scalability, response_growth
from bperf_gui.support.units import milliseconds, number, percent, plural

ID = "execution-serialization"

_POOL = Resource("thread", "the pool of workers")
# In a wave of two at one lock, exactly half of the requests queue.
_MOST = 0.45
_LOCKS = ("futex", "file-lock")
# A lock whose holders mostly wait for a CPU would be no bottleneck with more of them.
_CONVOY = 0.6
_PAGE_OFFSET = 3  # hexadecimal digits

_REMEDIES = {
    "futex": "Hold the lock for less time: move sleeps, I/O and long computations out from under it. Then split it "
    "by key, let readers share it, or raise the size of the pool that it guards.",
    "file-lock": "Hold the file lock for less time, batch the work done under it, or give each writer its own file.",
    "cpu": "Do less work for each request (profile it, cache results), or add CPUs. More threads will not help.",
    "thread": "Add workers, or free them sooner: do not let one sleep or wait on I/O while it holds a request.",
    "disk": "Write less often, commit several requests in one sync, cache reads, or use a faster device.",
    "network": "The queue is in the peer: trace that next. Cache its answers, call it less often, or give it more workers.",
}


def _queues(run: Run) -> Queues:
    return run.measures[ID]


def _queue_on(run: Run, resource: Resource, rank: int) -> Queue | None:
    """A restarted program's locks move, keeping their offset in the page; failing that, go by rank."""
    queues = _queues(run).on
    if resource in queues or resource.kind != "futex":
        return queues.get(resource)
    futexes = [one for one in queues if one.kind == "futex"]
    moved = [one for one in futexes if one.name[-_PAGE_OFFSET:] == resource.name[-_PAGE_OFFSET:]]
    return next((queues[one] for one in moved or futexes[rank:]), None)


class _Trends:
    """The figures by level that the verdict rests on."""

    def __init__(self, evidence: Evidence) -> None:
        self.levels, self.limits = evidence.levels, evidence.limits
        self.top = self.levels[-1]
        self.loads = [level.load for level in self.levels]
        self.stats = [stats for level in self.levels if (stats := level.response)]
        self.responses = [stats.mean for stats in self.stats]
        self.throughputs = [level.throughput for level in self.levels]
        each = [rate / max(load, 1) for rate, load in zip(self.throughputs, self.loads, strict=True)]
        self.efficiency = [rate / each[0] if each[0] else 1.0 for rate in each]
        # In a closed loop, each client comes round once in this time.
        self.cycles_ms = [1e3 / rate if rate else math.inf for rate in each]
        self.growth = response_growth(self.loads, [stats.sample for stats in self.stats])
        self.added_ms = self.responses[-1] - self.responses[0]
        self.saturated = self.top.mean(lambda run: run.cpu_use) >= self.limits.cpu_saturation

    def of(self, resource: Resource, figure: str) -> list[float]:
        rank = [one for one in _queues(self.top.main).on if one.kind == resource.kind].index(resource)

        def value(run: Run) -> float:
            return getattr(_queue_on(run, resource, rank), figure, 0.0)

        return [level.mean(value) for level in self.levels]

    def added_waits(self) -> dict[Resource, float]:
        """Each resource's share of the added time, the largest first."""
        queues = _queues(self.top.main).on
        waits = {one: self.of(one, "wait_ms") for one in queues}
        added = {one: by_level[-1] - by_level[0] for one, by_level in waits.items()}
        for one, queue in queues.items():
            # While a peer or a lock's holder waits for a CPU, those behind it really wait for the CPUs too.
            starved = queue.use.holder.get(WAITING_FOR_CPU, 0)
            if CPUS in added and (one.kind not in _LOCKS or (self.saturated and starved > _CONVOY)):
                moved = min(max(added[one], 0), starved * waits[one][-1])
                added[one], added[CPUS] = added[one] - moved, added[CPUS] + moved
        shares = {one: time / self.added_ms for one, time in added.items()} if self.added_ms > 0 else {}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def lanes(self, resource: Resource) -> int:
        """Where its holds are out of sight, the wait at the lightest load stands for the time of service."""
        by_little = self.throughputs[-1] * self.of(resource, "wait_ms")[0] / 1e3
        return _queues(self.top.main).on[resource].use.lanes or max(round(by_little), 1)

    def knee(self, queued: list[float], waits_ms: list[float], lanes: int) -> int:
        """The first level from which, for good, most requests queue and throughput falls behind."""
        # The lightest level may itself be slow, or queue. The part of a client's cycle that it waits does not care.
        behind = [
            min(efficiency, 1 - wait / cycle) <= self.limits.falling_behind
            for efficiency, wait, cycle in zip(self.efficiency, waits_ms, self.cycles_ms, strict=True)
        ]
        past = [
            late and share >= _MOST and load > lanes
            for late, share, load in zip(behind, queued, self.loads, strict=True)
        ]
        return next((load for at, load in enumerate(self.loads) if all(past[at:])), self.top.load)

    @property
    def in_service(self) -> list[float]:
        return [level.mean(lambda run: run.in_flight) for level in self.levels]

    @property
    def following(self) -> float:
        """The requests in service for each unit of load, heaviest level against lightest."""
        first, *_, last = (
            count / max(load, 1) for count, load in zip(self.in_service, self.loads, strict=True)
        )
        return last / (first or 1)


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(max(evidence.limits.min_levels, 2))
    trends = _Trends(evidence)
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
    shown = _shown(trends, None, None) | {"checks": checks, "example": _queues(trends.top.main).example}
    if slower.met and behind.met:
        return INDICATOR.cannot_tell(
            f"The response time grows {change} {span} and throughput falls behind, but the added time is not "
            f"spent queueing for one resource. {_where_else(trends)}",
            **shown,
        )
    kept = (
        "throughput follows the load"
        if not behind.met
        else "the program has time to spare, so look at the load generator"
    )
    return INDICATOR.finding(
        False, f"Requests do not queue: the response time goes {change} {span}, and {kept}.", **shown
    )


def _where_else(trends: _Trends) -> str:
    def added(state: str) -> float:
        return trends.top.mean(lambda run: run.path_ms[state]) - trends.levels[0].mean(
            lambda run: run.path_ms[state]
        )

    if "calls" not in trends.top.main.recorded:
        return "Record system calls too (`lttng enable-event -k --syscall --all`), to see what they wait for."
    state = max(trends.top.main.path_ms, key=added)
    if state == "timer":
        return "They sleep for longer: they may be polling for a lock that the kernel does not see."
    if state == "preempted":
        busy = percent(trends.top.mean(lambda run: run.cpu_use))
        return f"They wait longer for a CPU, though those are only {busy} busy; record heavier loads to settle it."
    return f"On the critical path, '{state}' grows most; record with `bperf record --functions` to see in which code."


def _name(lanes: int) -> str:
    return "One-Lane Bridge" if lanes == 1 else f"N-Lane Bridge ({lanes} lanes)"


def _queue_inside(trends: _Trends, blamed: list[Resource], checks: list[Check]) -> Finding:
    first, queues = blamed[0], _queues(trends.top.main).on
    queue, waits = queues[first], trends.of(first, "wait_ms")
    service_ms = 0 if queue.use.lanes else waits[0]
    lanes, top = trends.lanes(first), trends.top.load
    knee = trends.knee(trends.of(first, "queued"), [wait - service_ms for wait in waits], lanes)
    blames = [
        Blame(*one, trends.lanes(one), trends.of(one, "wait_ms")[-1] / trends.responses[-1]) for one in blamed
    ]
    is_lock = first.kind in _LOCKS
    where = f"on one lock ({first})" if is_lock else f"for {first}"
    worth = [
        f"At load {top}, {percent(blames[0].share)} of the response time ({milliseconds(waits[-1])} of "
        f"{milliseconds(trends.responses[-1])}) is spent waiting for it."
    ]
    if queue.use.hold_ns:
        doing = ", ".join(f"{percent(s)} {words}" for words, s in queue.use.holder.items() if s >= 0.05)
        worth.append(f"It is held for {milliseconds(queue.use.hold_ns / 1e6)} at a time: {doing}.")
    if first == CPUS:
        worth.append(f"The CPUs are busy {percent(trends.top.mean(lambda run: run.cpu_use))} of the time.")
    worth += [
        f"Another {percent(one.share)} is spent waiting for {Resource(one.kind, one.name)}."
        for one in blames[1:]
    ]
    if trends.following <= _MOST and top > 2 * trends.in_service[-1] and first == CPUS:
        worth.append(
            "Most requests queue before they are taken in, so clients wait longer than these figures show."
        )
    shown = _shown(trends, knee, first)
    shown["evidence"][:0] = worth[1:]
    shown["details"] |= {"hold_ms": queue.use.hold_ns and queue.use.hold_ns / 1e6, "holder": queue.use.holder}
    return INDICATOR.finding(
        True,
        f"Requests queue {where}, {'one' if lanes == 1 else lanes} at a time, from load {knee}. {worth[0]}",
        f"{_name(lanes)} on {first}, from load {knee}",
        antipattern=_name(lanes),
        remedy=_REMEDIES[first.kind],
        resources=blames,
        knee_load=knee,
        checks=checks,
        example=queue.example,
        cost_ms=waits[-1],
        **shown,
    )


def _queue_in_front(trends: _Trends, behind: Check) -> Finding | None:
    """A bounded pool's queue forms before the requests begin, so their measured time stays flat."""
    limits, top = trends.limits, trends.top
    found_busy = [1 - level.mean(lambda run: _queues(run).found_idle) for level in trends.levels]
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
    workers = _queues(top.main).workers
    on_cpus = trends.saturated and workers >= top.main.cpus
    resource, lanes = (CPUS, top.main.cpus) if on_cpus else (_POOL, workers)
    in_front_ms = [
        cycle * max(1 - lanes / max(load, 1), 0)
        for cycle, load in zip(trends.cycles_ms, trends.loads, strict=True)
    ]
    knee = trends.knee(found_busy, in_front_ms, lanes)
    unseen_ms = max(trends.cycles_ms[-1] - trends.cycles_ms[0] - trends.added_ms, 0)
    shown = _shown(trends, knee, None)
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
        example=_queues(top.main).example,
        cost_ms=unseen_ms,
        **shown,
    )


def _shown(trends: _Trends, knee: int | None, blamed: Resource | None) -> dict[str, Any]:
    """The plots, table, evidence and details that every verdict has."""
    levels = trends.levels
    # The fit starts at the last level that does not queue: before it, the line is flat.
    flat = max(trends.loads.index(knee) - 1, 0) if knee else 0
    growth = response_growth(trends.loads[flat:], [stats.sample for stats in trends.stats[flat:]])
    curves: dict[str, Any] = {
        "mean": trends.responses,
        "95th percentile": [stats.p95 for stats in trends.stats],
    }
    columns = {
        "Requests": [number(level.requests) for level in levels],
        "Response": [milliseconds(mean) for mean in trends.responses],
        "Requests/s": [number(rate) for rate in trends.throughputs],
        "Of linear scaling": [percent(share) for share in trends.efficiency],
        "In service": [number(count) for count in trends.in_service],
    }
    if blamed:
        curves["waiting for it"] = trends.of(blamed, "wait_ms")
        columns["Waiting for it"] = [milliseconds(wait) for wait in curves["waiting for it"]]
        columns["Queued"] = [percent(share) for share in trends.of(blamed, "queued")]
    response = replace(growth.line.drawn_on(plot_by_load("Response time", "ms", levels, curves)), knee=knee)
    pace = ", faster than the load does" if growth.superlinear else ""
    evidence = [
        f"From load {trends.loads[flat]} on, each unit of load adds {growth.line.describe('ms')}{pace}."
    ]
    details: dict[str, object] = {
        "slope_ms": growth.line.slope,
        "slope_interval_ms": growth.line.slope_interval,
        "exponent": growth.exponent,
        "superlinear": growth.superlinear,
    }
    throughput = _throughput_plot(levels, knee, evidence, details)
    return {
        "plots": [response, throughput],
        "table": table_by_load(levels, columns),
        "evidence": evidence,
        "details": details,
    }


def _throughput_plot(
    levels: list[Level], knee: int | None, evidence: list[str], details: dict[str, object]
) -> Plot:
    """Past a knee, with the scalability law; what that says is added to `evidence` and `details`."""
    plot = plot_by_load(
        "Throughput", "Requests/s", levels, {"measured": [level.throughput for level in levels]}
    )
    runs = [run for level in levels for run in level.runs if run.throughput and run.load]
    law = fit_scalability([run.load for run in runs], [run.throughput for run in runs]) if knee else None
    if law is None:
        ends = [float(levels[0].load), float(levels[-1].load)]
        linear = [levels[0].throughput * load / max(ends[0], 1) for load in ends]
        return replace(
            plot, series=[*plot.series, Series("linear scaling", ends, linear, "reference")], knee=knee
        )
    ends, (low, high) = [law.curve.x[0], law.curve.x[-1]], law.ceiling_interval
    bounded = math.isfinite(high)
    margin = f"{number(low)} to {number(high)}" if bounded else f"{number(low)} or more"
    evidence.append(
        f"The Universal Scalability Law puts the ceiling at {number(law.ceiling)} requests a second up to load "
        f"{number(ends[1])} (95% interval {margin}), with contention {number(law.contention)} and coherency "
        f"{number(round(law.coherency, 5))}."
    )
    details["scalability"] = {
        "contention": law.contention,
        "coherency": law.coherency,
        "ceiling_per_s": law.ceiling,
        "ceiling_interval_per_s": [low, high if bounded else None],
    }
    ceiling = Series("ceiling", ends, [law.ceiling] * 2, "reference")
    return replace(plot, series=[*plot.series, law.curve, ceiling], bands=[law.band], knee=knee)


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
