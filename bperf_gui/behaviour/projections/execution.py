"""The execution projection: where requests run, and how many are under way."""

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import among, column_at, rows_at
from bperf_gui.tables.state import IDLE, Wait


def residency(behaviour: Behaviour, rows: np.ndarray) -> dict[int, np.ndarray]:
    """By CPU, and then for each of these requests: the nanoseconds that it runs there."""
    requests, spans = rows_at(behaviour.requests, rows), behaviour.trace.spans
    phases = (("starter", "thread"), ("start", "handover"), ("handover", "end"))
    coverage = Coverage(spans, *(np.concatenate([requests[a], requests[b]]) for a, b in phases))
    running = np.flatnonzero((coverage.weights() > 0) & (spans.rows["cpu"] >= 0))
    cpus = spans.rows["cpu"][running]
    counts = np.bincount(cpus)
    by_cpu = np.split(running[np.argsort(cpus, kind="stable")], np.cumsum(counts))
    return {
        cpu: coverage.total_of(by_cpu[cpu]).reshape(2, -1).sum(axis=0)
        for cpu in np.flatnonzero(counts).tolist()
    }


def cpu_use(trace: Trace, cpus: list[int], during: Windows) -> float | None:
    """The share of their known time in which these CPUs are not idle."""
    ranges = (np.tile(times, len(cpus)) for times in during)
    coverage = Coverage(trace.slices, np.repeat(cpus, len(during.starts)).astype(int), *ranges)
    known = coverage.weights()
    return float(known[trace.slices.rows["thread"] != IDLE].sum() / known.sum()) if known.any() else None


def reached_in_flight(behaviour: Behaviour, share: float) -> int:
    """The highest number of requests that is under way for at least this share of the busy time."""
    times, counts = behaviour.under_way
    time_at = np.bincount(counts[:-1], np.diff(times))[1:]
    return int(np.cumsum(time_at).searchsorted((1 - share) * time_at.sum())) + 1 if time_at.any() else 0


def waited_for_work(behaviour: Behaviour) -> np.ndarray:
    """By request: whether the thread that took it in had been idle. If not, it had queued unseen."""
    requests, spans = behaviour.requests, behaviour.trace.spans
    assignments = behaviour.service.assignments
    earlier = assignments.latest(requests["starter"], requests["start"] - 1)
    free_since = column_at(assignments.rows["end"], earlier)
    # An event loop's assignment lasts until the next begins, idle time and all.
    in_loop = np.flatnonzero(free_since >= requests["start"])
    free_since[in_loop] = column_at(assignments.rows["start"], earlier[in_loop])
    for_work = among(spans.rows["wait"], (Wait.ACCEPT, Wait.POLL, Wait.SOCKET, Wait.FUTEX))
    idle = Coverage(spans, requests["starter"], free_since, requests["start"]).total(for_work)
    return (idle > 0) | (earlier < 0)
