"""The flame graph of threads over a range of time, whatever they serve."""

from enum import StrEnum

import numpy as np

from bperf_gui.behaviour.flames.builder import FlameBuilder
from bperf_gui.behaviour.flames.tree import Flame
from bperf_gui.behaviour.flames.weights import Weighted, taken_within, weigh_intervals
from bperf_gui.state.trace import Trace
from bperf_gui.tables.state import State


class Time(StrEnum):
    ON_CPU = "on-cpu"
    OFF_CPU = "off-cpu"
    ALL = "all"


def usual_time(trace: Trace) -> Time:
    """Idle threads would hide all else, so time off the CPU is shown only where there is no other."""
    return Time.ON_CPU if len(trace.stacks.samples.rows) else Time.OFF_CPU


def flame_of_threads(
    trace: Trace,
    time: Time,
    start_ns: int | None = None,
    end_ns: int | None = None,
    threads: np.ndarray | None = None,
) -> Flame:
    """By process. Its times are sums over the threads."""
    threads = np.arange(len(trace.threads)) if threads is None else threads
    starts = np.full(len(threads), trace.start_ns if start_ns is None else start_ns)
    ends = np.full(len(threads), trace.end_ns + 1 if end_ns is None else end_ns)
    stacks = trace.stacks
    if len(trace.spans.rows):
        weighted = weigh_intervals(trace, threads, starts, ends)
    else:
        source, rows = taken_within(stacks.samples, threads, starts, ends)
        running, ns = np.full(len(rows), State.RUNNING), stacks.samples.rows["ns"][rows]
        weighted = Weighted(source, stacks.samples.rows["call_site"][rows], running, ns)
    is_running = weighted.state == State.RUNNING
    # A wait without a stack began before the trace did, in a thread that may have been idle for days.
    is_waiting = ~is_running & (weighted.state != State.UNKNOWN) & ((weighted.call_site >= 0) | (not stacks))
    kept = {Time.ON_CPU: is_running, Time.OFF_CPU: is_waiting, Time.ALL: is_running | is_waiting}[time]
    source, sites, states, ns = (column[kept] for column in weighted)
    builder = FlameBuilder(trace, "all")
    nodes = builder.processes(builder.roots(len(ns)), trace.process_of(threads[source]))
    return builder.flame(builder.states(builder.stacks(nodes, sites, ns), sites, states), ns)
