"""Which tracers work on this machine, and which one a plan gets."""

from collections.abc import Iterator

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers.ftrace import Ftrace
from bperf_gui.recording.tracers.lttng import Lttng
from bperf_gui.recording.tracers.perf import AttachedPerf, Perf
from bperf_gui.recording.tracers.tracer import Diagnosis, Tracer
from bperf_gui.support.errors import BperfError

# In order of preference: LTTng's traces are the richest and the quickest to read.
TRACERS: dict[str, type[Tracer]] = {tracer.name: tracer for tracer in (Lttng, Perf, Ftrace)}


def diagnose() -> list[Diagnosis]:
    """One for each kernel tracer, then "lttng-ust" for user-space events."""
    return [*(tracer.diagnose() for tracer in TRACERS.values()), Lttng.diagnose_user_space()]


def named_tracer(plan: RecordingPlan) -> Tracer | None:
    """The tracer that the plan asks for or implies, whether or not it works here."""
    if plan.pids:
        return AttachedPerf(plan)
    name = "lttng" if plan.traces_user_space else "perf" if plan.stacks else plan.tracer
    return TRACERS[name](plan) if name else None


def working_tracer(plan: RecordingPlan) -> Tracer:
    return next(working_tracers(plan))


def working_tracers(plan: RecordingPlan) -> Iterator[Tracer]:
    """Those that may record this plan, the best first. With none, it raises."""
    for pid in plan.pids:
        if not machine.is_running(pid):
            raise BperfError(f"--pid: there is no process {pid}")
    named = named_tracer(plan)
    if named is None:
        yield from _all_working(plan)
        return
    needs = [Lttng.diagnose_user_space()] if plan.traces_user_space else []
    needs += [] if plan.user_space_only else [named.diagnose()]
    for need in needs:
        if not need.works:
            raise BperfError(f"cannot record with {need.name}: {need.detail}; {need.remedy}")
    yield named


def _all_working(plan: RecordingPlan) -> Iterator[Tracer]:
    causes = []
    for tracer in TRACERS.values():
        diagnosis = tracer.diagnose()
        if diagnosis.works:
            yield tracer(plan)
        else:
            causes.append(f"{diagnosis.name}: {diagnosis.detail}")
    if len(causes) == len(TRACERS):
        raise BperfError(f"no tracer works here ({'; '.join(causes)}); `bperf doctor` says what to do")
