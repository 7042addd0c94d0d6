"""Estimates what a recording cost: its events, times what one takes on this machine under this tracer."""

import contextlib
import os
import time
from typing import NamedTuple

from bperf_gui.recording import machine
from bperf_gui.support.units import duration, percent

# What each takes, in plain events. `benchmarks/overhead.sh` holds the estimate against measurements.
_CHAIN, _COPIED_KIB = 4.0, 0.15
_BATCHES, _CALLS = 8, 16
# /proc/stat counts hundredths of a second.
_LEAST_BUSY_S = 0.1
# It misses threads that run between two ticks, so on an idle machine the share can come out near 1 or above.
_LARGEST_SHARE = 0.8


class Volume(NamedTuple):
    """What a trace holds."""

    events: int
    stacks: int = 0
    copied_bytes: int = 0


class Cost(NamedTuple):
    events: int
    cpu_s: float
    share: float | None
    """Of the CPU time that the whole machine used meanwhile. None where that was too little to measure."""

    def __str__(self) -> str:
        events = float(f"{self.events:.2g}")
        share = "" if self.share is None else f", {percent(self.share)} of all that the machine used"
        return f"about {events:,.0f} events, and {duration(round(self.cpu_s * 1e9))} of CPU time{share}"


class Meter:
    """Make it before the tracer starts. `begin` and `end` come while that records."""

    def __init__(self) -> None:
        self._untraced_call_s = _call_seconds()

    def begin(self) -> None:
        self._began = machine.busy_seconds(machine.proc_text("stat")), _own_seconds()

    def end(self) -> None:
        self._busy_s = machine.busy_seconds(machine.proc_text("stat")) - self._began[0]
        self._own_s = max(_own_seconds() - self._began[1], 0)
        self._event_s = max(_call_seconds() - self._untraced_call_s, 0) / 2

    def cost(self, volume: Volume) -> Cost:
        weight = volume.events + _CHAIN * volume.stacks + _COPIED_KIB * volume.copied_bytes / 1024
        cpu_s = weight * self._event_s + self._own_s
        is_measured = self._busy_s >= max(_LEAST_BUSY_S, cpu_s / _LARGEST_SHARE)
        return Cost(volume.events, cpu_s, cpu_s / self._busy_s if is_measured else None)


def _call_seconds() -> float:
    """Of a system call that does nothing. The quickest batch is one that was not preempted."""
    batches = []
    for _ in range(_BATCHES):
        began = time.perf_counter()
        for _ in range(_CALLS):
            os.getppid()
        batches.append(time.perf_counter() - began)
    return min(batches) / _CALLS


def _own_seconds() -> float:
    """The CPU time of this process and its helpers. The workload and the server are not its children."""
    total = time.process_time()
    with contextlib.suppress(OSError, ValueError, IndexError):
        for task in (machine.PROC / "self/task").iterdir():
            for child in machine.proc_text(f"self/task/{task.name}/children").split():
                total += int(machine.proc_text(f"{child}/schedstat").split()[0]) / 1e9
    return total
