"""perf's options for call stacks.

A copy of a thread's stack can be unwound through any code, but it takes kilobytes. A chain of frame pointers
takes some tens of words, but it ends in a libc that keeps none. So unasked, only the CPU samples take copies.
"""

import contextlib
import platform
import re

from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracer import run_tool
from bperf_gui.support.errors import BperfError

SAMPLES_PER_S = 99
# A wake-up's stack only has to reach the call that released the lock.
_WAKER_KIB = 2
# The largest that fits in a record of perf.
_LARGEST_COPY = 65528
_FIRST_WITH_BUILD_IDS = 5, 12


def stack_terms(plan: RecordingPlan, event: str) -> str:
    """What goes between the slashes after an event's name."""
    if plan.stacks is False:
        return ""
    copied = {"cpu-clock": plan.stack_kib}
    if plan.stacks:
        copied |= {
            "sched:sched_switch": plan.stack_kib,
            "sched:sched_waking": min(_WAKER_KIB, plan.stack_kib),
        }
    if event in copied:
        return f"call-graph=dwarf,stack-size={min(copied[event] << 10, _LARGEST_COPY)}"
    return "call-graph=fp" if event == "sched:sched_switch" else ""


def with_stacks(plan: RecordingPlan, event: str) -> str:
    terms = [f"freq={SAMPLES_PER_S}" * (event == "cpu-clock"), stack_terms(plan, event)]
    return f"{event}/{','.join(filter(None, terms))}/" if any(terms) else event


def compression() -> list[str]:
    """Copies of stacks compress well. But perf then has only the build ids that the kernel gives it."""
    with contextlib.suppress(BperfError):
        built = run_tool(["perf", "version", "--build-options"], patience=20)
        if (
            re.search(r"zstd: *\[ *on", built)
            and min(map(_version, (built, platform.release()))) >= _FIRST_WITH_BUILD_IDS
        ):
            return ["--compression-level=1", "--buildid-mmap"]
    return []


def _version(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else (0, 0)
