"""perf's options for call stacks, and how many of the waits give one.

A copy of a thread's stack can be unwound through any code, but it takes kilobytes. A chain of frame pointers
takes some tens of words, but it ends in a libc that keeps none. So unasked, only the CPU samples take copies.

Either costs as much as many plain events. So switches and wake-ups are recorded plain, and a second time with
a stack, at one of a few periods. The kernel can adapt a period itself, but in older kernels it never comes
back down to 1 (perf_adjust_period). So there is an event for each period, and all but one are off.
"""

import re
import time

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers import tracefs

SAMPLES_PER_S = 99
SWITCH, WAKING = "sched:sched_switch", "sched:sched_waking"
PERIODS = 1, 5, 23, 101
"""Primes, so that a sample does not fall on the same wait of each request."""
STACKS_PER_CPU_S = 800
"""Of waits, for each CPU that is busy."""
FIRST_STACKS = 500
"""So many waits of a run all give their stack, since a short run has no more."""

# A wake-up's stack only has to reach the call that released the lock.
_WAKER_KIB = 2
# The largest that fits in a record of perf.
_LARGEST_COPY = 65528
# The idle task has no stack to speak of. States from 16 to 255 are those of dead, parked and idle threads.
_WORTH_A_STACK = {SWITCH: "prev_pid != 0 && (prev_state < 16 || prev_state > 255)", WAKING: "common_pid != 0"}
_SHORTEST_LOOK_S = 0.04


def _copy(kib: int) -> str:
    return f"call-graph=dwarf,stack-size={min(kib << 10, _LARGEST_COPY)}"


def cpu_samples(plan: RecordingPlan) -> str:
    return f"cpu-clock/freq={SAMPLES_PER_S}" + ("/" if plan.stacks is False else f",{_copy(plan.stack_kib)}/")


def wait_stacks(plan: RecordingPlan) -> dict[str, str]:
    """By tracepoint: perf's terms for its stacks."""
    if plan.stacks:
        return {SWITCH: _copy(plan.stack_kib), WAKING: _copy(min(_WAKER_KIB, plan.stack_kib))}
    return {SWITCH: "call-graph=fp"} if plan.stacks is None else {}


def _name(tracepoint: str, period: int) -> str:
    return f"{tracepoint.rpartition('_')[2]}_stack_{period}"


def sampled_events(plan: RecordingPlan) -> list[str]:
    """perf's options; none if tracefs is silent. Only by its number does a tracepoint take a period."""
    options = []
    for tracepoint, terms in wait_stacks(plan).items():
        if (number := tracefs.number_of(tracepoint)) is None:
            return []
        for period in PERIODS:
            event = f"tracepoint/config={number},period={period},name={_name(tracepoint, period)},{terms}/"
            options += [f"--event={event}", f"--filter={_WORTH_A_STACK[tracepoint]}"]
    return options


def _orders(plan: RecordingPlan, verb: str, period: int) -> str:
    return "".join(f"{verb} {_name(tracepoint, period)}\n" for tracepoint in wait_stacks(plan))


def first_orders(plan: RecordingPlan) -> str:
    return "".join(_orders(plan, "disable", period) for period in PERIODS[1:])


class Pace:
    """Chooses the period during one run, by how often the machine switches. It gives perf's orders."""

    def __init__(self, plan: RecordingPlan) -> None:
        self._plan, self._period = plan, PERIODS[0]
        self._looked, self._switches_seen = _activity(), 0

    def orders(self) -> str:
        """Since the last call."""
        if time.monotonic() - self._looked[0] < _SHORTEST_LOOK_S:
            return ""
        before, self._looked = self._looked, _activity()
        seconds, busy_s, switches = (now - then for now, then in zip(self._looked, before, strict=True))
        self._switches_seen += int(switches)
        affordable = STACKS_PER_CPU_S * max(seconds, busy_s)
        period = next((period for period in PERIODS if switches <= period * affordable), PERIODS[-1])
        if period == self._period or self._switches_seen <= FIRST_STACKS:
            return ""
        earlier, self._period = self._period, period
        return _orders(self._plan, "enable", period) + _orders(self._plan, "disable", earlier)


def _activity() -> tuple[float, float, float]:
    """So far: the seconds, those that the CPUs were busy, and the context switches."""
    stat = machine.proc_text("stat")
    switches = re.search(r"\nctxt (\d+)", stat)
    return time.monotonic(), machine.busy_seconds(stat), int(switches[1]) if switches else 0
