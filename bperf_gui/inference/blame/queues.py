"""What one run shows of a service's queues: on which resources requests wait, and how full each is."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.projections.execution import cpu_use, reached_in_flight, waited_for_work
from bperf_gui.behaviour.projections.generator import Generator, find_generator
from bperf_gui.behaviour.projections.hosts import cpus_of_host, hosts_of_programs
from bperf_gui.behaviour.projections.machine import loaded_range
from bperf_gui.behaviour.waits.holds import holds_of
from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import LOCKS, QUEUES, Resource, ResourceKind
from bperf_gui.inference.blame.uses import (
    Transaction,
    are_event_loops,
    helped_program,
    holder_of,
    transaction_of,
    use_of,
)
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.code import Code, code_of_interpreter_lock, code_of_queue, code_on_cpus
from bperf_gui.inference.measures.observation import MS, Observation, share
from bperf_gui.inference.measures.steps import Steps, sample_steps
from bperf_gui.state.endpoints import peer_name
from bperf_gui.state.losses import Windows
from bperf_gui.support.thresholds.fixed import MINOR_WAKER
from bperf_gui.support.thresholds.stacks import RUBY_LOCK_COMPUTING
from bperf_gui.tables.aliases import ThreadNumbers
from bperf_gui.tables.requests import Evidence, Role
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, State

ID = "execution-serialization"
CPUS = Resource(ResourceKind.CPU, "")
"""All programs wait for the same ones. Of several machines, each has its own, under its `name`."""

_TRACK_THAT_SHOWS = {
    ResourceKind.CPU: "resources",
    ResourceKind.QUOTA: "resources",
    ResourceKind.THREAD: "requests",
    ResourceKind.CONNECTIONS: "requests",
    ResourceKind.BACKLOG: "requests",
    ResourceKind.LINK: "messages",
}
_COMPUTING = ResourceKind.RUNNING, ResourceKind.CPU
# Ruby names a thread after the line that starts it, unless its server does.
_RUBY_THREAD = re.compile(r"ruby[\d.]*|puma( .*)?|sidekiq\b.*|.+\.rb:\d*\*?")
_TELLING_WAIT = 0.25  # Of the mean wait.
# Beyond so many, only those with enough of the latency to be a limit are kept.
_RESOURCES_KEPT = 8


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
    holder: dict[Resource, float] = field(default_factory=dict)
    """What its holders spend their time on, as shares, the largest first."""
    takes_all_cpus: bool = False
    """It has a lane for each CPU, and its holders mostly compute."""
    is_event_loop: bool = False
    is_interpreter_lock: bool = False
    helps: str | None = None
    """Of helper threads or consumers: the program, or the broker, that hands them their work."""
    transaction: Transaction | None = None
    example: Example | None = None
    code: Code | None = None
    """None without call stacks."""


class InFront(NamedTuple):
    """In a run without arrivals: the pool whose queue, if it has one, forms before requests begin."""

    resource: Resource
    queue: Queue
    found_busy: float
    """The share of the requests whose thread had not been waiting for work."""


@dataclass(frozen=True)
class Queues:
    on: dict[Resource, Queue]
    """The longest wait first."""
    in_front: InFront | None
    generator: Generator | None
    answered_bytes_per_s: float
    """Where requests cannot be told apart, this stands for the throughput."""
    example: Example | None
    hosts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By program, where several machines were traced."""
    steps: Steps | None = field(default=None, repr=False, compare=False)
    """What predictions are made from. None where there are no requests."""


def queues_of(run: Run) -> Queues:
    return run.measures[ID]


def as_queue(resource: Resource) -> Resource:
    return CPUS._replace(name=resource.name) if resource.kind == ResourceKind.CPU else resource


def measure_queues(seen: Observation) -> Queues:
    behaviour, groups = seen.behaviour, dict[Resource, list[Resource]]()
    account, least = behaviour.account, seen.limits.least_wait_share * seen.latencies.sum()
    for resource, time in account.totals.items():
        has_room = len(groups) < _RESOURCES_KEPT or time >= least or resource.kind == ResourceKind.CPU
        if resource.kind in QUEUES and has_room:
            groups.setdefault(as_queue(resource), []).append(resource)
    queues = {queue: _queue(seen, queue, account.by_request(*group)) for queue, group in groups.items()}
    example = seen.typical(np.ones(len(seen.requests), bool), seen.latencies, "requests", "threads", "path")
    is_inseparable = behaviour.service.requests["role"] == Role.INSEPARABLE
    return Queues(
        dict(sorted(queues.items(), key=lambda item: -item[1].wait_ms))
        | (_without_requests(seen) if is_inseparable.any() else {}),
        _in_front(seen, example) if len(seen.requests) and not behaviour.has_arrivals else None,
        find_generator(behaviour),
        _answered_bytes_per_s(seen, is_inseparable | behaviour.includes(np.arange(len(is_inseparable)))),
        example,
        hosts_of_programs(behaviour.service),
        sample_steps(behaviour),
    )


def _answered_bytes_per_s(seen: Observation, exchanges: np.ndarray) -> float:
    messages = seen.trace.messages
    answers = messages["sent"] & np.append(exchanges, False)[seen.behaviour.service.owners]
    return seen.per_second(messages["size"][answers].clip(1).sum())


def _without_requests(seen: Observation) -> dict[Resource, Queue]:
    """What can be seen to be full with no request in sight: the CPUs, a quota, or one busy thread."""
    behaviour, trace, service = seen.behaviour, seen.trace, seen.behaviour.service
    spans, active = trace.spans.rows, behaviour.active
    if not len(spans):
        return {}
    program = service.resources.programs[service.program_of[service.requests["role"] == Role.INSEPARABLE][0]]
    code, computing = code_on_cpus(behaviour, program), {Resource(ResourceKind.RUNNING, program): 1.0}
    found = {CPUS: Queue(0, 0, cpu_use(trace, trace.cpus, active) or 0.0, len(trace.cpus), code=code)}
    quota = Resource(ResourceKind.QUOTA, program)
    if len(throttled := spans[service.use.resource == service.resources.number(quota)]):
        found[quota] = Queue(
            0, 0, share(active.overlaps(*Windows.of(throttled)).sum(), active.duration), code=code
        )
    threads, (start, end) = np.flatnonzero(behaviour.members[:-2]), loaded_range(behaviour)
    coverage = Coverage(trace.spans, threads, np.full(len(threads), start), np.full(len(threads), end))
    running = coverage.total(spans["state"] == State.RUNNING) / max(end - start, 1)
    if (busy := running >= seen.limits.cpu_saturation).any():
        lanes = int(np.count_nonzero(busy))
        found[Resource(ResourceKind.THREAD, program)] = Queue(
            0,
            0,
            float(running[busy].mean()),
            lanes,
            holder=computing,
            takes_all_cpus=lanes >= len(trace.cpus),
            is_event_loop=bool(service.loops.runs_loop[threads[busy]].all()),
            code=code,
        )
    return found


def _in_front(seen: Observation, example: Example | None) -> InFront:
    behaviour, service, requests = seen.behaviour, seen.behaviour.service, seen.requests
    program = service.resources.programs[np.bincount(service.program_of[behaviour.rows]).argmax()]
    is_shared = bool((requests["evidence"] == Evidence.WAY_BACK).any())
    lanes = reached_in_flight(behaviour, seen.limits.pool_full_share)
    resource = Resource(ResourceKind.THREAD, program)
    if is_shared and service.loops.runs_loop[requests["starter"]].mean() > 0.5:
        # An event loop holds no thread while it waits, so it is the calls that are limited.
        resource = Resource(ResourceKind.CONNECTIONS, program, name=_usual_back_end(seen))
    else:
        served = np.bincount(requests["starter" if is_shared else "thread"] + 1)
        lanes = min(lanes, int((served >= seen.limits.worker_share * served.max()).sum()))
    lanes, whole = max(lanes, 1), max(float(seen.latencies.sum()), 1)
    holder = {doing: time / whole for doing, time in behaviour.account.totals.items()}
    holds = holds_of(requests["start"], requests["end"], requests["starter"])
    queue = Queue(
        0,
        0,
        min(share(whole, lanes * behaviour.active.duration), 1.0),
        lanes,
        seen.per_request(whole) / MS,
        holder,
        takes_all_cpus=_computing(holder) > 0.5 and lanes >= len(seen.cpus),
        example=example,
        code=code_of_queue(behaviour, resource, np.zeros(0, np.int64), holds),
    )
    found_idle = 0 if is_shared else share(waited_for_work(behaviour).sum(), len(requests))
    return InFront(resource, queue, 1 - found_idle)


def _usual_back_end(seen: Observation) -> str:
    service = seen.behaviour.service
    trips = service.round_trips.rows[seen.behaviour.includes(service.round_trips.rows["request"])]
    trip = trips[np.bincount(trips["descriptor"], lengths(trips))[trips["descriptor"]].argmax()]
    if trip["callee"] == NULL:
        return peer_name(seen.trace, int(trip["descriptor"]))
    return service.resources.programs[service.program_of[trip["callee"]]]


def _computing(holder: dict[Resource, float]) -> float:
    return sum(part for doing, part in holder.items() if doing.kind in _COMPUTING)


def _busiest_program(seen: Observation, host: str) -> str | None:
    hosts = hosts_of_programs(seen.behaviour.service)
    running = (part.process for part in seen.behaviour.account.totals if part.kind == ResourceKind.RUNNING)
    return next((program for program in running if host in hosts.get(program, ())), None)


def _queue(seen: Observation, resource: Resource, waits: np.ndarray) -> Queue:
    behaviour, active = seen.behaviour, seen.behaviour.active
    queued = (waits > 0) & (waits >= seen.limits.queued_share * seen.latencies)
    queue = Queue(seen.per_request(waits.sum()) / MS, share(queued.sum(), len(waits)))
    # Working out the use is costly, so skip it for a resource with too little waiting to be blamed.
    if (
        waits.sum() < seen.limits.least_wait_share * seen.latencies.sum()
        and resource.kind != ResourceKind.CPU
    ):
        return queue
    tracks = "path", _TRACK_THAT_SHOWS.get(resource.kind, "waits"), "threads"
    affected = queued if queued.any() else waits > 0
    # Many quick requests may queue for a moment, and have next to nothing of the waiting.
    affected = affected & (waits >= _TELLING_WAIT * waits.sum() / max(affected.sum(), 1))
    example = seen.typical(affected, waits, *tracks, lock=resource.address)
    if resource.kind == ResourceKind.CPU:
        cpus = cpus_of_host(behaviour.service, resource.name) if resource.name else seen.cpus
        code = code_on_cpus(behaviour, _busiest_program(seen, resource.name))
        busy = cpu_use(seen.trace, cpus, active) or 0.0
        return replace(queue, fullness=busy, lanes=len(cpus), example=example, code=code)

    spans = behaviour.service.spans_on(resource, behaviour.account)
    use = use_of(behaviour, resource, seen.limits.pool_full_share)
    held = active.overlaps(use.holds["start"], use.holds["end"]).sum() if use.hold_ns else 0
    contended = share(active.overlaps(*use.queue).sum(), active.duration)
    holder, is_pool = holder_of(behaviour, resource, use), resource.kind == ResourceKind.THREAD
    # A loop's calls do not wait in its thread, so its stacks say nothing of them.
    holds = use.holds[:0] if resource.kind == ResourceKind.CONNECTIONS else use.holds
    code = code_of_queue(behaviour, resource, spans, holds)
    queue = replace(
        queue,
        fullness=min(max(contended, share(held, (use.lanes or 1) * active.duration)), 1.0),
        lanes=use.lanes,
        hold_ms=use.hold_ns and use.hold_ns / MS,
        holder=holder,
        takes_all_cpus=(is_pool or bool(code and code.in_goroutines))
        and _computing(holder) > 0.5
        and (use.lanes or 0) >= _cpus_beneath(seen, resource),
        is_event_loop=is_pool and are_event_loops(behaviour, use.holds["thread"]),
        helps=helped_program(behaviour, use.holds) if is_pool else None,
        transaction=transaction_of(behaviour, use.holds) if resource.kind in LOCKS else None,
        example=example,
        code=code,
    )
    return _as_interpreter_lock(seen, resource, queue, spans) if resource.kind in LOCKS else queue


def _runs_ruby(seen: Observation, threads: ThreadNumbers, code: Code | None) -> bool:
    """By its stacks, or else by its threads' names, which JRuby, having no such lock, shares."""
    if code and code.is_in_ruby:
        return True
    trace = seen.trace
    processes = {trace.process_names[process] for process in np.unique(trace.process_of(threads)).tolist()}
    names = {trace.thread_names[thread] for thread in np.unique(threads).tolist()}
    return "java" not in processes and any(map(_RUBY_THREAD.fullmatch, processes | names))


def _computing_meanwhile(seen: Observation, waits: np.ndarray) -> float:
    """The share of these spans' time in which their process has a thread that is on a CPU or wants one."""
    rows, covered = seen.trace.spans.rows, 0
    ready = rows[(rows["state"] == State.RUNNING) | (rows["state"] == State.PREEMPTED)]
    of_waits, of_ready = seen.trace.process_of(waits["thread"]), seen.trace.process_of(ready["thread"])
    for process in np.unique(of_waits).tolist():
        own = waits[of_waits == process]
        covered += Windows.of(ready[of_ready == process]).overlaps(own["start"], own["end"]).sum()
    return share(covered, lengths(waits).sum())


def _as_interpreter_lock(seen: Observation, resource: Resource, queue: Queue, spans: np.ndarray) -> Queue:
    """It changes hands unseen, so the holds say nothing. Each process has one, held while it computes."""
    rows, computing = seen.trace.spans.rows, _computing(queue.holder)
    # Python's waiters time out every few milliseconds, to make the running thread drop it.
    timed_out = share(np.count_nonzero(rows["cause"][spans] == Cause.TIMER), len(spans))
    looks_like_gil = (
        resource.kind == ResourceKind.FUTEX and min(timed_out, computing) >= seen.limits.interpreter_share
    )
    # Ruby's threads compute under no lock without holding that one too.
    if _runs_ruby(seen, rows["thread"][spans], queue.code):
        looks_like_gil |= _computing_meanwhile(seen, rows[spans]) >= RUBY_LOCK_COMPUTING
    if not (queue.code.is_interpreter_lock(looks_like_gil) if queue.code else looks_like_gil):
        return queue
    waits = np.unique(seen.trace.process_of(rows["thread"][spans]), return_counts=True)[1]
    lanes, running = (
        int(np.count_nonzero(waits >= MINOR_WAKER * waits.max())),
        Resource(ResourceKind.RUNNING, resource.process),
    )
    return replace(
        queue,
        lanes=lanes,
        hold_ms=seen.per_request(seen.behaviour.account.totals.get(running, 0)) / MS or None,
        holder={running: 1.0},
        takes_all_cpus=lanes >= _cpus_beneath(seen, resource),
        is_interpreter_lock=True,
        transaction=None,
        code=queue.code and code_of_interpreter_lock(seen.behaviour, queue.code, resource.process),
    )


def _cpus_beneath(seen: Observation, resource: Resource) -> int:
    service = seen.behaviour.service
    hosts = hosts_of_programs(service).get(resource.process, ())
    return sum(len(cpus_of_host(service, host)) for host in hosts) or len(seen.trace.cpus)
