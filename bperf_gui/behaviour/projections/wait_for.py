"""The wait-for graph, from the scheduler's events alone, and the knot at which its edges end.

A knot is a set of nodes that wait only for each other. Threads of one program and one name are one node.
The CPUs in turn wait for those that keep them busy.
"""

import re
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.subject import is_tracer
from bperf_gui.behaviour.service import Service
from bperf_gui.support.thresholds.fixed import ACTIVE_THREAD_SHARE, HEAVY_EDGE_SHARE
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.state import Cause, State, Wait

CPUS, DISK, NETWORK = DEVICES = "CPUs", "disk", "network"

_MOST_NODES = 7
# An edge with less of its node's running and waiting time is not drawn.
_DRAWN_SHARE = 0.05
_LEAST_WAITERS, _AGAINST_THE_HEAVIEST = 0.05, 0.1


class Party(NamedTuple):
    """Threads, or a device. Its figures are mean numbers of threads."""

    name: str
    threads: int
    """0 for a device."""
    running: float
    asleep: float
    """For a timer, for a client, or for something that the trace does not name."""
    in_knot: bool


class Waiting(NamedTuple):
    waiter: int
    awaited: int
    """Places among the parties."""
    threads: float
    """The mean number that wait. From the CPUs: the part of the run queue that this party causes."""


class WaitFor(NamedTuple):
    parties: list[Party]
    waits: list[Waiting]

    @property
    def knot(self) -> list[Party]:
        return [party for party in self.parties if party.in_knot]


def wait_for_graph(service: Service, start_ns: int, end_ns: int) -> WaitFor:
    trace = service.trace
    names, node_of = _nodes(service)
    count, spans = len(names), trace.spans.rows
    rows = np.flatnonzero((spans["end"] > start_ns) & (spans["start"] < end_ns))
    spans, holders = rows_at(spans, rows), service.use.holder[rows]
    share = (spans["end"].clip(max=end_ns) - spans["start"].clip(start_ns)) / max(end_ns - start_ns, 1)
    nodes, runs = node_of[spans["thread"]], spans["state"] == State.RUNNING
    running = np.bincount(nodes, share * runs, count)
    threads = np.bincount(node_of[np.unique(spans["thread"][runs])], minlength=count)

    awaited = np.full(len(spans), -1)
    blocked = (spans["state"] == State.BLOCKED) & (spans["wait"] != Wait.ACCEPT)
    awaited[blocked & (spans["cause"] == Cause.NETWORK)] = names.index(NETWORK)
    awaited[blocked & ((spans["cause"] == Cause.DISK) | (spans["wait"] == Wait.DISK))] = names.index(DISK)
    woken = blocked & (holders >= 0) & (awaited != names.index(DISK))
    awaited[woken] = node_of[holders[woken]]
    awaited[spans["state"] == State.PREEMPTED] = cpus = names.index(CPUS)
    asleep = np.bincount(nodes, share * ((spans["state"] == State.BLOCKED) & (awaited < 0)), count)

    pairs, pair = np.unique((nodes * count + awaited)[awaited >= 0], return_inverse=True)
    edges: dict[int, dict[int, float]] = {}
    for key, waiters in zip(pairs.tolist(), np.bincount(pair, share[awaited >= 0]).tolist(), strict=True):
        edges.setdefault(key // count, {})[key % count] = waiters
    active = [
        node
        for node in np.argsort(-running, kind="stable")[:_MOST_NODES].tolist()
        if running[node] > ACTIVE_THREAD_SHARE * running.sum() and not is_tracer(names[node])
    ]
    queue = sum(targets.get(cpus, 0) for targets in edges.values())
    edges[cpus] = {node: queue * running[node] / running.sum() for node in active}

    def heavier_than(least: float, node: int) -> dict[int, float]:
        targets = edges.get(node, {})
        floor = max(least * (running[node] + sum(targets.values())), _LEAST_WAITERS)
        return {target: waiters for target, waiters in targets.items() if waiters >= floor}

    kept = active[: _MOST_NODES - 2]
    for node in kept:  # Breadth first: the list grows during the loop.
        kept += [target for target in heavier_than(_DRAWN_SHARE, node) if target not in kept][
            : _MOST_NODES - len(kept)
        ]
    knot = _knot({node: heavier_than(HEAVY_EDGE_SHARE, node) for node in kept})
    drawn = {
        (node, target): waiters
        for node in kept
        if node != cpus or cpus in knot
        for target, waiters in heavier_than(HEAVY_EDGE_SHARE if node == cpus else _DRAWN_SHARE, node).items()
        if target in kept
    }
    least = _AGAINST_THE_HEAVIEST * max(drawn.values(), default=0)
    drawn = {pair: waiters for pair, waiters in drawn.items() if waiters >= least or pair[1] in knot}
    kept = [node for node in kept if any(node in pair for pair in drawn)]
    return WaitFor(
        [
            Party(names[node], int(threads[node]), float(running[node]), float(asleep[node]), node in knot)
            for node in kept
        ],
        [
            Waiting(kept.index(node), kept.index(target), float(count))
            for (node, target), count in drawn.items()
        ],
    )


def _nodes(service: Service) -> tuple[list[str], np.ndarray]:
    """Their names, and each thread's."""
    resources, numbers = service.resources, {name: at for at, name in enumerate(DEVICES)}
    node_of = []
    for program, name in zip(resources.program_of.tolist(), service.trace.thread_names, strict=False):
        process, role = (re.sub(r"[\W_]*\d.*", "", text) for text in (resources.programs[program], name))
        process = process if "/" in resources.programs[program] else resources.programs[program]
        label = f"{process}: {role}" if role and process and not process.startswith(role) else process or role
        node_of.append(numbers.setdefault(f"{label} threads" if label in DEVICES else label, len(numbers)))
    return [name or "unnamed threads" for name in numbers], np.array(node_of, np.int64)


def _knot(edges: dict[int, dict[int, float]]) -> set[int]:
    """Of the sets that no edge leaves, the one that most threads wait for."""

    def reach(node: int) -> frozenset[int]:
        found = [node]
        for reached in found:
            found += [target for target in edges.get(reached, ()) if target not in found]
        return frozenset(found)

    def waiters(nodes: frozenset[int]) -> float:
        return sum(
            count for targets in edges.values() for target, count in targets.items() if target in nodes
        )

    reached = {node: reach(node) for node in edges}
    closed = [nodes for nodes in reached.values() if all(reached.get(target) == nodes for target in nodes)]
    return set(max(filter(waiters, closed), key=waiters, default=()))
