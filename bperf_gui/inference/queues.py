"""What one run shows of a service's queues: on which resources requests wait, and how full each is."""

from dataclasses import dataclass, field

import numpy as np

from bperf_gui.behaviour.execution import cpu_use, reached_in_flight, waited_for_work
from bperf_gui.behaviour.hosts import cpus_of_host, hosts_of_programs
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.holds import Use, holds_of, lock_use, pool_use, retried_lock_use
from bperf_gui.behaviour.waits.paths import joined, sums
from bperf_gui.behaviour.waits.resources import LOCKS, QUEUES, Resource, ResourceKind
from bperf_gui.inference.code import Code, code_of_queue, code_on_cpus
from bperf_gui.inference.findings import Example
from bperf_gui.inference.observation import MS, Observation, share
from bperf_gui.inference.steps import Steps, sample_steps
from bperf_gui.state.losses import Windows
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.requests import QUEUE_STAGES, Stage
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, Wait

CPUS = Resource(ResourceKind.CPU, "")
"""All programs wait for the same ones. Of several machines, each has its own, under its `name`."""

_TRACK_THAT_SHOWS = {
    ResourceKind.CPU: "resources",
    ResourceKind.QUOTA: "resources",
    ResourceKind.THREAD: "requests",
}
_RESOURCES_KEPT = 8
_SAMPLED_HOLDS = 500


@dataclass(frozen=True)
class Queue:
    wait_ms: float
    """For each request."""
    queued: float
    """The share of the requests that wait long enough to count."""
    fullness: float = 0.0
    """The share of the time under load in which someone waits for it, or else the use of its lanes."""
    lanes: int | None = None
    """None where one run cannot tell."""
    hold_ms: float | None = None
    visits: float | None = None
    """The share of the requests that hold it, as far as the trace shows; in a back end it may exceed 1."""
    holder: dict[Resource, float] = field(default_factory=dict)
    """What its holders spend their time on, as shares, the largest first."""
    takes_all_cpus: bool = False
    """It is a pool with a thread for each CPU, and they mostly compute."""
    is_event_loop: bool = False
    is_interpreter_lock: bool = False
    example: Example | None = None
    code: Code | None = None
    """None without call stacks."""


@dataclass(frozen=True)
class Queues:
    on: dict[Resource, Queue]
    """The longest wait first."""
    workers: int
    """How many requests it works on at once when it is full."""
    found_idle: float
    """The share of the requests whose thread had been waiting for work."""
    example: Example | None
    hosts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By program, where several machines were traced."""
    steps: Steps | None = field(default=None, repr=False, compare=False)
    """What predictions are made from. None where there are no requests."""


def as_queue(resource: Resource) -> Resource:
    return CPUS._replace(name=resource.name) if resource.kind == ResourceKind.CPU else resource


def measure_queues(seen: Observation) -> Queues:
    account, groups = seen.behaviour.account, dict[Resource, list[Resource]]()
    for resource in account.totals:
        if resource.kind == ResourceKind.CPU or (resource.kind in QUEUES and len(groups) < _RESOURCES_KEPT):
            groups.setdefault(as_queue(resource), []).append(resource)
    queues = {one: _queue(seen, one, account.by_request(*group)) for one, group in groups.items()}
    everyone = np.ones(len(seen.requests), bool)
    in_front = not seen.behaviour.has_arrivals
    return Queues(
        dict(sorted(queues.items(), key=lambda item: -item[1].wait_ms)),
        max(min(reached_in_flight(seen.behaviour, seen.limits.pool_full_share), _busy_threads(seen)), 1)
        if in_front
        else 0,
        share(waited_for_work(seen.behaviour).sum(), len(seen.requests)) if in_front else 1.0,
        seen.typical(everyone, seen.latencies, "requests", "threads", "path"),
        hosts_of_programs(seen.behaviour.service),
        sample_steps(seen.behaviour),
    )


def _busy_threads(seen: Observation) -> int:
    """The threads that serve a fair part of the requests."""
    served = np.bincount(seen.requests["thread"] + 1)
    return int((served >= seen.limits.worker_share * served.max(initial=1)).sum())


def _busiest_program(seen: Observation, host: str) -> str | None:
    hosts = hosts_of_programs(seen.behaviour.service)
    running = (one.process for one in seen.behaviour.account.totals if one.kind == ResourceKind.RUNNING)
    return next((program for program in running if host in hosts.get(program, ())), None)


def _queue(seen: Observation, resource: Resource, waits: np.ndarray) -> Queue:
    queued = (waits > 0) & (waits >= seen.limits.queued_share * seen.latencies)
    wait_ms, queued_share = seen.per_request(waits.sum()) / MS, share(queued.sum(), len(waits))
    # Its use is costly to work out, and matters only where it could be blamed, if only from beneath another.
    if (
        waits.sum() < seen.limits.least_wait_share * seen.latencies.sum()
        and resource.kind != ResourceKind.CPU
    ):
        return Queue(wait_ms, queued_share)
    tracks = "path", _TRACK_THAT_SHOWS.get(resource.kind, "waits"), "threads"
    example = seen.typical(queued if queued.any() else waits > 0, waits, *tracks, lock=resource.address)
    if resource.kind == ResourceKind.CPU:
        cpus = cpus_of_host(seen.behaviour.service, resource.name) if resource.name else seen.cpus
        busy, code = (
            cpu_use(seen.trace, cpus, seen.behaviour.active),
            code_on_cpus(seen.behaviour, _busiest_program(seen, resource.name)),
        )
        return Queue(wait_ms, queued_share, busy or 0.0, len(cpus), example=example, code=code)
    behaviour = seen.behaviour
    spans, use = (
        behaviour.service.spans_on(resource, behaviour.account),
        use_of(behaviour, resource, seen.limits.pool_full_share),
    )
    active = behaviour.active
    in_use = share(
        active.overlaps(use.holds["start"], use.holds["end"]).sum(), (use.lanes or 1) * active.duration
    )
    contended = share(active.overlaps(*use.queue).sum(), active.duration)
    holder = _holder(behaviour, resource, use)
    computing = sum(
        part for doing, part in holder.items() if doing.kind in (ResourceKind.RUNNING, ResourceKind.CPU)
    )
    timed_out = share(np.count_nonzero(seen.trace.spans.rows["cause"][spans] == Cause.TIMER), len(spans))
    # An interpreter's waiters time out every few milliseconds, to make the running thread drop the lock.
    seems_so = (
        resource.kind == ResourceKind.FUTEX and min(timed_out, computing) >= seen.limits.interpreter_share
    )
    code = code_of_queue(behaviour, resource, spans, use.holds)
    return Queue(
        wait_ms,
        queued_share,
        min(max(contended, in_use if use.hold_ns else 0), 1.0),
        use.lanes,
        use.hold_ns and use.hold_ns / MS,
        seen.per_request((use.holds["end"] - use.holds["start"]).sum() / use.hold_ns)
        if use.hold_ns
        else None,
        holder,
        takes_all_cpus=resource.kind == ResourceKind.THREAD
        and computing > 0.5
        and (use.lanes or 0) >= _cpus_beneath(seen, resource),
        is_event_loop=resource.kind == ResourceKind.THREAD
        and _are_event_loops(behaviour, use.holds["thread"]),
        is_interpreter_lock=code.is_interpreter_lock(seems_so) if code else seems_so,
        example=example,
        code=code,
    )


def _cpus_beneath(seen: Observation, resource: Resource) -> int:
    service = seen.behaviour.service
    hosts = hosts_of_programs(service).get(resource.process, ())
    return sum(len(cpus_of_host(service, host)) for host in hosts) or len(seen.trace.cpus)


def use_of(behaviour: Behaviour, resource: Resource, full_share: float) -> Use:
    service, trace = behaviour.service, behaviour.trace
    if resource.kind in (ResourceKind.THREAD, ResourceKind.RUNTIME) and not resource.name:
        stages = service.stages.rows
        program = service.resources.programs.index(resource.process)
        ours = (service.program_of == program) & (
            behaviour.front_rows(np.arange(len(service.requests))) != NULL
        )
        kinds, ours = stages["kind"].copy(), ours[stages["request"]]

        def chosen(*wanted: int) -> np.ndarray:
            return rows_at(stages, np.flatnonzero(ours & among(kinds, wanted)))

        if resource.kind == ResourceKind.THREAD:
            return pool_use(*_on_one_port(behaviour, chosen(*QUEUE_STAGES), chosen(Stage.SERVED)), full_share)
        waits = chosen(Stage.PARKED)
    else:
        rows = behaviour.service.spans_on(resource, behaviour.account)
        waits = rows_at(trace.spans.rows, rows)
        if resource.kind == ResourceKind.FILE_LOCK and (waits["wait"] == Wait.SLEEP).any():
            return retried_lock_use(waits, service.retries, np.isin(service.retries.spans, rows))
        if resource.kind in LOCKS or resource.kind == ResourceKind.THREAD:
            return lock_use(trace, service.assignments, waits)
    return Use(Windows.of(waits), holds_of(waits["start"], waits["end"], waits["thread"])[:0], None, None)


def _on_one_port(
    behaviour: Behaviour, waiting: np.ndarray, served: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Programs of one name can be several tiers. The pool is that of the port at which requests wait most."""
    ports = np.append(behaviour.trace.descriptors["local_port"], 0)[behaviour.service.requests["descriptor"]]
    if not len(waiting) or not (behaviour.service.requests["caller"] != NULL).any():
        return waiting, served
    port = np.bincount(ports[waiting["request"]], waiting["end"] - waiting["start"]).argmax()
    there = ports == port
    return waiting[there[waiting["request"]]], served[there[served["request"]]]


def _holder(behaviour: Behaviour, resource: Resource, use: Use) -> dict[Resource, float]:
    """From the holds; where none is seen, from what the waiters' paths lead to."""
    service = behaviour.service
    if len(use.holds):
        holds = use.holds[:: len(use.holds) // _SAMPLED_HOLDS + 1]
        segments = joined(list(service.thread_paths(holds["thread"], holds["start"], holds["end"]))).segments
        times = sums(segments["resource"], segments)
    else:
        segments = behaviour.sampled_paths.segments
        segments = segments[segments["resource"] == service.resources.number(resource)]
        times = sums(segments["behind"], segments)
    whole = sum(times.values())
    return {service.resources[number]: time / whole for number, time in times.items() if number != NULL}


def _are_event_loops(behaviour: Behaviour, threads: np.ndarray) -> bool:
    """Whether they poll for work, and each has several connections open at once."""
    loops, requests = behaviour.service.loops, behaviour.service.requests
    if not len(threads) or loops.runs_loop[threads].mean() < 0.5:
        return False
    own = rows_at(requests, np.flatnonzero(requests["thread"] == np.bincount(threads).argmax()))
    opened = behaviour.trace.descriptors["opened"][own["descriptor"]]
    overlapping = (own["descriptor"][1:] != own["descriptor"][:-1]) & (opened[1:] < own["end"][:-1])
    return 2 * int(np.count_nonzero(overlapping)) > len(overlapping)
