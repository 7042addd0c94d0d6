"""The levels that an indicator may rely on, and what it says is missing where they will not do."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.findings.finding import Check, Finding, Verdict, all_met
from bperf_gui.inference.findings.wording import LockNamer, Namer
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.levels.trends import Line, fit_line
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import number, plural

Measure = TypeVar("Measure")

_RECORD = "`bperf record --loads 1,2,4,8 --output DIR -- COMMAND`"
LARGER_BUFFERS = (
    "Record again with larger buffers (`lttng enable-channel --subbuf-size=8M --num-subbuf=16`, "
    "`perf record -m 16M`, or ftrace's `buffer_size_kb`)."
)
_WHY_NO_REQUESTS = (
    "See with `bperf threads` whether the program hung or was not running, and record it again."
)
# What was not recorded: in words, as LTTng is asked for it, and as perf and ftrace are.
_HOW_TO_RECORD = {
    "schedule": (
        "The scheduler's events",
        "lttng enable-event -k 'sched_*'",
        "-e sched:sched_switch -e sched:sched_waking",
    ),
    "calls": (
        "System calls",
        "lttng enable-event -k --syscall --all",
        "-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit",
    ),
    "interrupts": ("Interrupts", "lttng enable-event -k 'irq_*'", "-e irq:softirq_entry -e irq:softirq_exit"),
    "tcp": (
        "TCP's events",
        "lttng enable-event -k net_dev_queue,net_if_receive_skb",
        "-e tcp:tcp_probe -e tcp:tcp_rcv_space_adjust -e sock:inet_sock_set_state",
    ),
    "page-fallbacks": (
        "The kernel's page fallbacks",
        "lttng enable-event -k kmem_mm_page_alloc_extfrag",
        "-e kmem:mm_page_alloc_extfrag",
    ),
}
_HOW_TO_RECORD["messages"] = ("Sends on sockets", *_HOW_TO_RECORD["calls"][1:])


class CannotTell(Exception):
    """The message says what is missing, and how to record it."""

    def __init__(self, lack: str, seen: object = None) -> None:
        super().__init__(lack)
        self.seen = seen
        """The measure that would be detected, if only there were more levels."""


class ByLevel(NamedTuple, Generic[Measure]):
    """An indicator's measure at each level."""

    levels: Sequence[Level]
    measures: Sequence[Measure]
    at: int = -1
    """The level that the verdict goes by."""
    trend: Sequence[float] = ()
    """One figure at each level, and the line through them."""
    line: Line | None = None

    @property
    def level(self) -> Level:
        return self.levels[self.at]

    @property
    def found(self) -> Measure:
        return self.measures[self.at]

    def fitted(self, trend: Sequence[float]) -> "ByLevel[Measure]":
        line = fit_line([level.load for level in self.levels], trend) if any(trend) else None
        return self._replace(trend=trend, line=line)


def not_recorded(what: str, run: Run) -> str:
    if what == "heap":
        return (
            "The program's malloc and free calls were not recorded. Use `bperf record --malloc`, or "
            "`lttng enable-event -u 'lttng_ust_libc:*'` and start it with "
            "LD_PRELOAD=liblttng-ust-libc-wrapper.so.1."
        )
    words, lttng, tracepoints = _HOW_TO_RECORD[what]
    if run.format.startswith("ctf"):
        return f"{words} were not recorded. Add `{lttng}`, or use {_RECORD}."
    tool = "perf record -a" if run.format.startswith("perf") else "trace-cmd record"
    return f"{words} were not recorded, or none occurred. Add `{tracepoints}` to `{tool}`, or use {_RECORD}."


class Evidence:
    """The levels that one indicator may rely on: those that have its events, and have not lost too many."""

    def __init__(
        self,
        indicator: str,
        levels: list[Level],
        limits: Thresholds,
        lock_name: LockNamer,
        needs: Sequence[str],
    ) -> None:
        self.limits, self._lock_name, self._id, self.every_level = limits, lock_name, indicator, levels
        runs = [run for level in levels for run in level.runs]
        for need in needs:
            # A text trace cannot list an event that never occurred; another level of the study may.
            silent = need == "page-fallbacks" and any(need in run.recorded for run in runs)
            if not (having := [run for run in runs if silent or need in run.recorded]):
                raise CannotTell(not_recorded(need, runs[0]))
            runs = having
        whole = {run.index for run in runs if run.unknown_share <= limits.max_unknown_share}
        self._lossy = [run for run in runs if run.index not in whole]
        kept = (Level(level.load, [run for run in level.runs if run.index in whole]) for level in levels)
        self.readable = [level for level in kept if level.runs]
        """With or without requests."""
        self.levels = [level for level in self.readable if level.requests >= limits.min_requests]

    def finding(
        self, facts: object, checks: Mapping[str, Check], detected: bool | None = None, **rest: Any
    ) -> Finding:
        """By default it is detected if all checks are met. Only then does it have a cost."""
        if all_met(checks) if detected is None else detected:
            return Finding(self._id, Verdict.DETECTED, facts, checks, **rest)
        rest.pop("cost_ms", None)
        return Finding(self._id, Verdict.NOT_DETECTED, facts, checks, **rest)

    def undecided(self, facts: object, checks: Mapping[str, Check], **rest: Any) -> Finding:
        return Finding(self._id, Verdict.CANNOT_TELL, facts, checks, **rest)

    def namer(self, *resources: Resource | None) -> Namer:
        """Looks up the symbols of these now, as the study's files may be gone when a report is written."""
        addresses = {resource.address for resource in resources if resource}
        symbols = {address: self._lock_name(address) for address in addresses if address is not None}
        return Namer(self.every_level[-1].main.process, symbols)

    def _why_lost(self) -> str:
        loads = ", ".join(dict.fromkeys(str(run.load) for run in self._lossy))
        if not any(run.has_gaps for run in self._lossy):
            return (
                f"Much of the requests' time at load {loads} is not in the trace. Trace all CPUs, as "
                f"{_RECORD} does."
            )
        count = sum(run.lost_events for run in self._lossy)
        verb = "was" if count == 1 else "were"
        lost = f"{plural(count, 'event')} {verb} lost" if count else "Events are missing"
        return f"{lost} at load {loads}, enough to change the answer. {LARGER_BUFFERS}"

    def require_none_of(self, *doubts: Doubt) -> None:
        if not self.readable:
            raise CannotTell(self._why_lost())
        heaviest = self.readable[-1].main
        for doubt in filter(heaviest.raises, doubts):
            raise CannotTell(heaviest.doubt(doubt))

    def require_levels(self, count: float, seen: object = None) -> None:
        self.require_none_of(Doubt.INSEPARABLE_REQUESTS)
        if len(self.levels) >= count:
            return
        if self._lossy:
            raise CannotTell(self._why_lost())
        if not any(level.requests for level in self.readable):
            raise CannotTell(
                "No requests were found. Choose the process and the rule (`--process`, `--requests`), "
                f"and record their start and end with system calls and `sched_process_*`, as {_RECORD} does."
            )
        if len(self.readable) >= count:
            if empty := [str(level.load) for level in self.readable if not level.requests]:
                raise CannotTell(f"No request was found at load {', '.join(empty)}. {_WHY_NO_REQUESTS}")
            raise CannotTell(
                f"Too few requests: {plural(count, 'level')} with at least "
                f"{number(self.limits.min_requests)} each would show it. Run the load for longer."
            )
        have = "One load level shows" if len(self.readable) == 1 else f"{len(self.readable)} load levels show"
        raise CannotTell(f"{have} no trend; record at least {number(count)}, as with {_RECORD}.", seen)

    @property
    def runs(self) -> list[Run]:
        return [run for level in self.levels for run in level.runs]

    def longest_run(self, least_requests: float) -> Run:
        """For a trend within one level."""
        self.require_levels(1)
        run = max(self.runs, key=lambda run: run.requests)
        if run.requests < least_requests:
            raise CannotTell(
                f"The longest run has {plural(run.requests, 'request')}; this takes {number(least_requests)} "
                "or more. Run the load for longer."
            )
        return run

    def require_heap_whole(self) -> None:
        """A lost free looks like a leak, and lost allocations hide churn."""
        if lossy := [run for run in self.runs if run.lost_user_events]:
            raise CannotTell(f"User-space events were lost at load {lossy[-1].load}. {LARGER_BUFFERS}")

    def require_heaviest(self) -> None:
        """`not-detected` needs the heaviest level, where an antipattern shows most."""
        heaviest = self.every_level[-1].load
        if self.readable[-1].load < heaviest:
            raise CannotTell(
                self._why_lost()
                if self._lossy
                else f"Load {heaviest} lacks events that the others have; record it again."
            )
        if self.levels and self.levels[-1].load < heaviest and not self.readable[-1].main.is_inseparable:
            ended = self.readable[-1].requests
            raise CannotTell(
                f"The heaviest load, {heaviest}, has only {plural(ended, 'request')}. Run it for longer."
                if ended
                else f"No request was found at the heaviest load, {heaviest}. {_WHY_NO_REQUESTS}"
            )

    def by_level(self, kind: type[Measure]) -> ByLevel[Measure]:
        self.require_levels(1)
        return ByLevel(self.levels, [level.pooled(self._id, kind) for level in self.levels])
