"""The flame graph of critical paths. It goes on from a waiter into the holder, and from tier into tier."""

from dataclasses import replace

import numpy as np

from bperf_gui.behaviour.flames.builder import FlameBuilder
from bperf_gui.behaviour.flames.tree import ROOT, Flame, FrameRole, Label
from bperf_gui.behaviour.flames.weights import weigh_spans
from bperf_gui.behaviour.names.table import Names, names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import Paths, lengths
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.names.brief import brief
from bperf_gui.tables.aliases import SegmentRows, ThreadNumbers
from bperf_gui.tables.interning import Pairs, depths_in
from bperf_gui.tables.schema import NULL

_WAITS = {
    **dict.fromkeys(LOCKS, Label("[waiting for a lock]", FrameRole.BLOCKED)),
    ResourceKind.RUNNING: Label("[on a CPU, not sampled]", FrameRole.RUNNING),
    ResourceKind.CPU: Label("[waiting for a CPU]", FrameRole.RUN_QUEUE),
    ResourceKind.QUOTA: Label("[throttled by the CPU quota]", FrameRole.RUN_QUEUE),
    ResourceKind.THREAD: Label("[waiting for a thread]", FrameRole.BLOCKED),
    ResourceKind.RUNTIME: Label("[parked in the runtime]", FrameRole.BLOCKED),
    ResourceKind.DISK: Label("[waiting for the disk]", FrameRole.BLOCKED),
    ResourceKind.NETWORK: Label("[waiting for the network]", FrameRole.BLOCKED),
    ResourceKind.LINK: Label("[on the network]", FrameRole.BLOCKED),
    ResourceKind.CONNECTIONS: Label("[waiting for a connection]", FrameRole.BLOCKED),
    ResourceKind.BACKLOG: Label("[turned away by a full backlog]", FrameRole.BLOCKED),
    ResourceKind.MEMORY: Label("[short of memory]", FrameRole.BLOCKED),
    ResourceKind.COLLECTOR: Label("[stopped by the garbage collector]", FrameRole.BLOCKED),
    ResourceKind.PIPE: Label("[waiting for a pipe's reader]", FrameRole.BLOCKED),
    ResourceKind.TIMER: Label("[sleeping]", FrameRole.BLOCKED),
    ResourceKind.CLIENT: Label("[waiting for the client]", FrameRole.BLOCKED),
    ResourceKind.DELAYED_ACK: Label("[waiting for a delayed acknowledgement]", FrameRole.BLOCKED),
    ResourceKind.UNKNOWN: Label("[not in the trace]", FrameRole.UNNAMED),
}
_BLOCKED = Label("[blocked]", FrameRole.BLOCKED)
# Deeper nested waits are left out, to keep a stack readable.
_MOST_STEPS = 8


def flame_of_requests(behaviour: Behaviour, rows: np.ndarray | None = None) -> Flame:
    """Of these requests, or of all. Its times are for each request, and add up to their mean latency."""
    paths = behaviour.sampled_paths if rows is None else behaviour.sample_paths(rows)
    trace, segments, resources = behaviour.trace, paths.segments, behaviour.service.resources
    builder = FlameBuilder(trace, "a request")
    ends, programs = _waiters(behaviour, paths, builder)
    roots = _endpoints(behaviour, builder, segments["request"])
    above = np.where(ends[segments["link"]] == ROOT, roots, ends[segments["link"]])
    nodes, _ = _enter_programs(behaviour, builder, above, programs[segments["link"]], segments["thread"])
    nodes = _statements(behaviour, builder, nodes, segments)

    in_span, spanless = np.flatnonzero(segments["span"] != NULL), np.flatnonzero(segments["span"] == NULL)
    inside = segments[in_span]
    weighted = weigh_spans(trace, inside["span"], inside["start"], inside["end"], nodes[in_span])
    source = np.append(in_span[weighted.source], spanless)
    sites = np.append(weighted.call_site, np.full(len(spanless), NULL))
    ns = np.append(weighted.ns, lengths(segments)[spanless])
    activities, which = np.unique(segments["activity"][source], return_inverse=True)
    labels = [_WAITS.get(resources[activity].kind, _BLOCKED) for activity in activities.tolist()]
    is_sampled = np.array([label.role == FrameRole.RUNNING for label in labels], bool)[which] & (sites >= 0)
    nodes = builder.below(builder.stacks(nodes[source], sites, ns), labels, np.where(is_sampled, NULL, which))
    flame = builder.flame(nodes, ns, behaviour.front_rows(segments["request"][source]))
    # The paths may be a sample, whose own mean is a little off.
    latencies = behaviour.latencies if rows is None else behaviour.latencies[rows]
    return replace(flame, own=flame.own * (latencies.mean() / ns.sum())) if ns.sum() else flame


def _waiters(behaviour: Behaviour, paths: Paths, builder: FlameBuilder) -> tuple[np.ndarray, np.ndarray]:
    """By link, with a place for NULL: the node below which its path goes on, and its program."""
    links, resources = paths.links, behaviour.service.resources
    # In a convoy the holder has itself waited for the same lock, which is one wait to the request.
    outer = np.append(links["resource"], NULL)[links["parent"]]
    repeats = (links["resource"] == outer) & (outer != NULL)
    tree = Pairs()
    kept = tree.merged(links["parent"], np.where(repeats, NULL, np.arange(len(links))), np.zeros(len(links)))
    parents, steps, depths = tree.firsts, links[tree.seconds], depths_in(tree.firsts)
    ends, programs = np.full(len(steps) + 1, ROOT), np.full(len(steps) + 1, NULL)
    sites = np.append(behaviour.trace.stacks.of_spans["call_site"], NULL)
    parked_in = np.append(behaviour.trace.stacks.of_goroutines["call_site"], NULL)
    order = np.argsort(depths, kind="stable")
    for depth, at in enumerate(np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)):
        ends[at], programs[at] = ends[parents[at]], programs[parents[at]]
        if not depth:
            ends[at] = _endpoints(behaviour, builder, steps["request"][at])
        if depth < _MOST_STEPS:
            # A request that no thread has yet waits in the program of the thread that will end it.
            own = np.append(behaviour.service.requests["thread"], NULL)[steps["request"][at]]
            threads = np.where(steps["thread"][at] == NULL, own, steps["thread"][at])
            nodes, programs[at] = _enter_programs(behaviour, builder, ends[at], programs[at], threads)
            numbers, which = np.unique(steps["resource"][at], return_inverse=True)
            labels = [
                _step(resources[resource] if resource != NULL else None) for resource in numbers.tolist()
            ]
            parks = steps["park"][at]
            waiting = np.where(parks == NULL, sites[steps["span"][at]], parked_in[parks])
            ends[at] = builder.below(
                builder.stacks(nodes, waiting), labels, np.where(parks == NULL, which, NULL)
            )
    return np.append(ends[kept], ROOT), np.append(programs[kept], NULL)


def _named(builder: FlameBuilder, nodes: np.ndarray, names: Names, numbers: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(numbers, return_inverse=True)
    labels = [Label(brief(names.text(number)), FrameRole.NAME) for number in distinct.tolist()]
    return builder.below(nodes, labels, np.where(numbers == NULL, NULL, which))


def _endpoints(behaviour: Behaviour, builder: FlameBuilder, requests: np.ndarray) -> np.ndarray:
    """For requests of any tier: the frame of the endpoint that each is made for, or else the root."""
    names, nodes = names_of(behaviour.service), builder.roots(len(requests))
    if not names.texts:
        return nodes
    roots = np.append(behaviour.service.roots, NULL)[requests]
    return _named(builder, nodes, names, np.append(names.of_requests, NULL)[roots])


def _statements(
    behaviour: Behaviour, builder: FlameBuilder, nodes: np.ndarray, segments: SegmentRows
) -> np.ndarray:
    """Adds a frame for the query that a database's thread is serving."""
    service, names = behaviour.service, names_of(behaviour.service)
    if not names.texts:
        return nodes
    served = service.request_at(segments["thread"], segments["start"])
    served = np.where(segments["behind"] == NULL, segments["tier_request"], served)
    numbers = np.append(names.of_requests, NULL)[np.where(served < service.front_count, NULL, served)]
    is_query = np.array([*(name.is_query for name in names.texts), False])
    return _named(builder, nodes, names, np.where(is_query[numbers], numbers, NULL))


def _enter_programs(
    behaviour: Behaviour,
    builder: FlameBuilder,
    nodes: np.ndarray,
    programs: np.ndarray,
    threads: ThreadNumbers,
) -> tuple[np.ndarray, np.ndarray]:
    """Adds a frame for the threads' program where the path comes into another one."""
    resources = behaviour.service.resources
    entered = np.where(threads >= 0, resources.program_of[threads], programs)
    labels = [Label(name or "unknown process", FrameRole.PROCESS) for name in resources.programs]
    return builder.below(nodes, labels, np.where(entered == programs, NULL, entered)), entered


def _step(resource: Resource | None) -> Label:
    if resource and resource.kind in LOCKS:
        return Label("[behind the lock's holder]", FrameRole.STEP)
    if resource and resource.kind == ResourceKind.THREAD and not resource.name:
        return Label("[behind a busy thread]", FrameRole.STEP)
    return Label("[waiting for]", FrameRole.STEP)
