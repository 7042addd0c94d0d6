"""The machine as a whole, with or without requests: who uses the CPUs, and who waits for them."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import SpanRows
from bperf_gui.tables.arrays import record
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.state import State

_PROGRAMS_KEPT, _FUNCTIONS_KEPT = 8, 6
_TOTALS = record(running="i8", queued="i8", longest="i8", waits="i8", threads="i8")


class CpuUser(NamedTuple):
    process: str
    threads: int
    """Those that ran."""
    cpus: float
    """The mean number that it keeps busy."""
    waiting: float | None
    """The mean number of its threads in the run queue. None where there are only CPU samples."""
    mean_wait_ms: float | None
    longest_wait_ms: float | None


class HotCode(NamedTuple):
    process: str
    function: str
    """The innermost frame; with no symbol, its file in brackets."""
    share: float
    """Of the CPU samples, by their periods."""


class Machine(NamedTuple):
    seconds: float
    cpus: int
    use: float
    """Of all CPUs, from 0 to 1."""
    waiting: float | None
    """The mean number of threads in the run queues."""
    has_wake_ups: bool
    """Without them, a thread is seen in the run queue only after a preemption."""
    users: list[CpuUser]
    """The few that use or want the CPUs most."""
    hot_code: list[HotCode]
    """Only where there are no requests."""
    is_whole: bool = True
    """False for a profile of chosen programs, which leaves out what else the CPUs do."""
    knows_cpus: bool = True
    """Else `cpus` is only the fewest that there can be."""


def loaded_range(behaviour: Behaviour) -> tuple[int, int]:
    active, trace = behaviour.active, behaviour.trace
    return (
        (int(active.starts[0]), int(active.ends[-1])) if active.duration else (trace.start_ns, trace.end_ns)
    )


def measure_machine(behaviour: Behaviour) -> Machine | None:
    """While it is under load. None where the trace has neither the scheduler's events nor CPU samples."""
    trace, resources = behaviour.trace, behaviour.service.resources
    start, end = loaded_range(behaviour)
    scheduled, length = bool(len(trace.spans.rows)), max(end - start, 1)
    totals = np.zeros(len(resources.programs), _TOTALS)
    if scheduled:
        _add_up(trace.spans.rows, resources.program_of, start, end, totals)
    elif len(trace.stack_events):
        samples = trace.stacks.samples.rows
        samples = samples[(samples["start"] >= start) & (samples["start"] <= end)]
        threads = samples["thread"]
        totals["running"] = np.bincount(resources.program_of[threads], samples["ns"], len(totals))
        totals["threads"] = np.bincount(resources.program_of[np.unique(threads)], minlength=len(totals))
    if not totals["running"].any():
        return None

    def user(program: int) -> CpuUser:
        running, queued, longest, waits, threads = totals[program].item()
        name = resources.programs[program]
        if not scheduled:
            return CpuUser(name, threads, running / length, None, None, None)
        return CpuUser(
            name, threads, running / length, queued / length, queued / max(waits, 1) / 1e6, longest / 1e6
        )

    ranked = np.argsort(-(totals["running"] + totals["queued"]), kind="stable")[:_PROGRAMS_KEPT]
    stated = max(len(trace.cpus), trace.recording.cpus or 0)
    cpus = stated or math.ceil(totals["running"].sum() / length)
    return Machine(
        length / 1e9,
        cpus,
        min(float(totals["running"].sum()) / (cpus * length), 1.0),
        float(totals["queued"].sum()) / length if scheduled else None,
        trace.records(Kind.WAKING, Kind.WAKEUP),
        sorted(
            (user(program) for program in ranked.tolist() if totals["running"][program]),
            key=lambda cpu_user: -cpu_user.cpus,
        ),
        _hot_code(trace, resources.programs, resources.program_of)
        if len(trace.stack_events) and not len(behaviour.requests)
        else [],
        is_whole=bool(trace.cpus),
        knows_cpus=bool(stated),
    )


@compiled
def _add_up(spans: SpanRows, program_of: np.ndarray, start: int, end: int, totals: np.ndarray) -> None:
    counted = -1
    for span in spans:
        time = min(span.end, end) - max(span.start, start)
        if time <= 0:
            continue
        total = totals[program_of[span.thread]]
        if span.state == State.RUNNING:
            total.running += time
            total.threads += span.thread != counted
            counted = span.thread
        elif span.state == State.PREEMPTED:
            total.queued += time
            total.waits += 1
            total.longest = max(total.longest, time)


def _hot_code(trace: Trace, programs: list[str], program_of: np.ndarray) -> list[HotCode]:
    stacks = trace.stacks
    samples = stacks.samples.rows[stacks.samples.rows["call_site"] >= 0]
    frames = stacks.call_sites["frame"][samples["call_site"]].astype(np.int64)
    keys, which = np.unique(frames * len(programs) + program_of[samples["thread"]], return_inverse=True)
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for key, ns in zip(keys.tolist(), np.bincount(which, samples["ns"]).tolist(), strict=True):
        frame = stacks.frame(key // len(programs))
        shares[
            programs[key % len(programs)], "[kernel]" if frame.origin == Origin.KERNEL else frame.name
        ] += ns
    whole, hottest = (
        float(samples["ns"].sum()),
        sorted(shares, key=lambda place: -shares[place])[:_FUNCTIONS_KEPT],
    )
    return [HotCode(*place, shares[place] / whole) for place in hottest]
