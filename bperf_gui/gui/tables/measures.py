"""The statistics of a range of time, each as a sheet."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bperf_gui.behaviour.projections import memory, messaging
from bperf_gui.gui.tables.columns import thread_column, time_column
from bperf_gui.gui.tables.locks import locks
from bperf_gui.gui.tables.measure import NO_SCHEDULE, Histograms, Measure, Scope, nothing
from bperf_gui.gui.tables.sheet import Sheet, figures, words
from bperf_gui.state.endpoints import connection_name
from bperf_gui.state.usage import time_on_cpu
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import duration, number, percent, size
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import WHOLE, FdKind, State

_POWERS = 64


def _selects_thread(
    threads: np.ndarray, moments: np.ndarray | None = None
) -> Callable[[int], dict[str, Any]]:
    def parts(row: int) -> dict[str, Any]:
        thread = {"thread": int(threads[row]) if threads[row] >= 0 else None, "span": None, "event": None}
        return thread if moments is None else thread | {"cursor": int(moments[row])}

    return parts


def _powers(values: np.ndarray) -> np.ndarray:
    return np.frexp(values.clip(1) - 1)[1].clip(max=_POWERS - 1)


def cpu_by_thread(scope: Scope) -> Measure:
    trace = scope.behaviour.trace
    if not trace.records(Kind.SWITCH):
        return nothing(NO_SCHEDULE)
    spans, running = trace.spans.rows, time_on_cpu(trace, scope.start_ns, scope.end_ns)
    inside = scope.inside(spans)
    threads = np.flatnonzero((running > 0) & scope.has(np.arange(len(running))))
    threads = threads[np.argsort(-running[threads], kind="stable")]

    def total(values: np.ndarray) -> np.ndarray:
        return np.diff(np.append(0, np.cumsum(values))[trace.spans.offsets])[threads]

    def process(row: int) -> str:
        owner = trace.threads["process"][threads[row]]
        return f"{trace.process_names[owner]} {trace.processes['pid'][owner]}"

    share = running[threads] / max(scope.end_ns - scope.start_ns, 1)
    columns = [
        thread_column(trace, threads),
        words("Process", "process", process, len(threads)),
        figures("On a CPU", "running_ns", running[threads], duration),
        figures("Of one CPU", "cpu_share", share, percent),
        figures("Preempted", "preempted_ns", total(inside * (spans["state"] == State.PREEMPTED)), duration),
        figures("Blocked", "blocked_ns", total(inside * (spans["state"] == State.BLOCKED)), duration),
        figures("Turns on a CPU", "turns", total((inside > 0) & (spans["state"] == State.RUNNING)), number),
    ]
    sheet = Sheet(columns, len(threads), "No thread ran in this time.")
    return Measure(sheet, _selects_thread(threads), {"thread": threads})


def system_calls(scope: Scope) -> Measure:
    """Of the calls whose entry and exit both lie in the range."""
    trace = scope.behaviour.trace
    if not trace.records(Kind.CALL_ENTRY):
        return nothing("This trace has no system calls.")
    calls = trace.calls.rows
    whole = (calls["flags"] & WHOLE == WHOLE) & (calls["start"] >= scope.start_ns)
    chosen = np.flatnonzero(whole & (calls["end"] <= scope.end_ns) & scope.has(calls["thread"]))
    by_name = group_rows(chosen, calls["name"][chosen], len(trace.call_names))
    taken = {
        name: calls["end"][by_name.of(name)] - calls["start"][by_name.of(name)]
        for name in np.flatnonzero(np.diff(by_name.offsets)).tolist()
    }
    used = sorted(taken, key=lambda name: -taken[name].sum())
    times, names = [taken[name] for name in used], [trace.call_names[name] for name in used]
    slowest = np.array([by_name.of(name)[taken[name].argmax()] for name in used], np.int64)
    spread = np.array([np.percentile(some, [0, 50, 99, 100]) for some in times]).reshape(-1, 4)
    shortest, median, tail, longest = spread.round().astype(np.int64).T
    counts, totals = (np.array([figure(some) for some in times], np.int64) for figure in (len, np.sum))
    columns = [
        words("System call", "call", names.__getitem__, len(names), 14),
        figures("Calls", "calls", counts, number, 7),
        figures("Total", "total_ns", totals, duration, 7),
        figures("Mean", "mean_ns", totals // counts, duration, 7),
        figures("Min", "min_ns", shortest, duration, 7),
        figures("Median", "p50_ns", median, duration, 7),
        figures("99th", "p99_ns", tail, duration, 7),
        figures("Max", "max_ns", longest, duration, 7, "A click on a row goes to its slowest call"),
    ]
    bars = np.array([np.bincount(_powers(some), minlength=_POWERS) for some in times]).reshape(-1, _POWERS)
    sheet = Sheet(columns, len(names), "No system call both began and ended in this time.")
    selects = _selects_thread(calls["thread"][slowest], calls["start"][slowest])
    return Measure(sheet, selects, histograms=Histograms(bars, "calls by latency", duration, names))


def allocations(scope: Scope) -> Measure:
    trace = scope.behaviour.trace
    if not len(trace.heap_events):
        return nothing("This trace has no malloc events. They come from LTTng-UST's libc wrapper.")
    blocks = trace.blocks
    chosen = (blocks["start"] >= scope.start_ns) & (blocks["start"] <= scope.end_ns)
    blocks = rows_at(blocks, np.flatnonzero(chosen & scope.has(blocks["thread"])))
    by_power = group_rows(blocks, _powers(blocks["size"]), _POWERS)
    counts = np.diff(by_power.offsets)
    powers = np.flatnonzero(counts)

    def each(figure: Callable[[np.ndarray], float]) -> np.ndarray:
        return np.array([figure(by_power.of(power)) for power in powers.tolist()])

    def median_life(some: np.ndarray) -> int:
        lives = memory.lifetimes(some)
        return int(np.median(lives)) if len(lives) else NULL

    columns = [
        figures("Size up to", "up_to_bytes", np.uint64(1) << powers.astype(np.uint64), "{:,} B".format),
        figures("Allocations", "allocations", counts[powers], number),
        figures("Bytes", "bytes", each(lambda some: some["size"].sum()), size),
        figures("Reused address", "reused_share", each(lambda some: some["reused"].mean()), percent),
        figures("Median life", "median_life_ns", each(median_life), duration),
        figures("Never freed", "never_freed", each(lambda some: (some["end"] == MISSING).sum()), number),
    ]
    sheet = Sheet(columns, len(powers), "Nothing was allocated in this time.")
    return Measure(sheet, histograms=Histograms(counts[None], "allocations by size", "{:,.0f} B".format, []))


def connections(scope: Scope) -> Measure:
    trace = scope.behaviour.trace
    if not trace.records(Op.SEND, Op.WRITE, Kind.SOCKET_SEND):
        return nothing("This trace has no calls that send or receive.")
    messages, small = trace.messages, Thresholds().small_message_bytes
    chosen = (messages["end"] >= scope.start_ns) & (messages["start"] <= scope.end_ns)
    messages = rows_at(messages, np.flatnonzero(chosen & scope.has(messages["thread"])))
    found = messaging.connections(trace, messages, small)
    found = rows_at(found, np.argsort(-found["sends"], kind="stable"))
    descriptors = rows_at(trace.descriptors, found["descriptor"])
    users = np.zeros(len(trace.descriptors), np.int32)
    users[messages["descriptor"]] = messages["thread"]
    threads = users[found["descriptor"]]
    sized = np.bincount(messages["descriptor"], messages["size"] < 0, len(users))[found["descriptor"]] == 0
    kinds = {FdKind.ACCEPTED.value: "accepted", FdKind.CONNECTED.value: "outgoing"}

    def name(row: int) -> str:
        one, ends = descriptors[row], connection_name(trace, int(found["descriptor"][row]))
        return f"{ends or kinds.get(int(one['kind']), 'socket')}, fd {one['fd']}"

    def where(known: bool | np.ndarray, name: str) -> np.ndarray:
        return np.where(known, found[name], NULL)

    resent = where(trace.records(Kind.RETRANSMIT, Kind.SOCKET_STATE), "retransmissions")
    columns = [
        words("Connection", "connection", name, len(found), 42),
        thread_column(trace, threads),
        time_column(trace, "Opened", "opened_ns", found["start"]),
        figures("Lifetime", "lifetime_ns", found["end"] - found["start"], duration, 8),
        figures("Sends", "sends", found["sends"], number, 6),
        figures("Small", "small_sends", where(sized, "small_sends"), number, 6, f"Below {small:,} bytes"),
        figures("Sent", "bytes_sent", where(sized, "bytes_sent"), size, 7),
        figures("Receives", "receives", found["receives"], number, 6),
        figures("Received", "bytes_received", where(sized, "bytes_received"), size, 7),
        figures("Retransmissions", "retransmissions", resent, number, 6, "In its whole lifetime"),
    ]
    return Measure(
        Sheet(columns, len(found), "No message was sent or received in this time."),
        _selects_thread(threads, found["start"].clip(scope.start_ns)),
    )


MEASURES: dict[str, Callable[[Scope], Measure]] = {
    "CPU by thread": cpu_by_thread,
    "System calls": system_calls,
    "Locks": locks,
    "Allocations": allocations,
    "Connections": connections,
}
