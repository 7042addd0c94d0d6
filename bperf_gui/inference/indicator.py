"""What an indicator is, and what all of them need before they may say anything."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.findings.finding import Finding, Table, Verdict
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.findings.wording import LockNamer, describe
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.levels.trends import Line, fit_line
from bperf_gui.inference.measures.observation import Observation
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import number, plural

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


_OF_A_DETECTION = {"resources", "knee_load", "cost_ms", "antipattern", "why", "code", "cost"}
_NO_REQUESTS_TO_TRUST = Doubt.UNSEEN_SERVER, Doubt.UNEXPLAINED_BYTES


class CannotTell(Exception):
    """The message says what is missing, and how to record it."""


@dataclass(frozen=True)
class Indicator:
    """One file in `inference/indicators/` defines one, as `INDICATOR`."""

    id: str
    order: int
    title: str
    antipattern: str
    remedy: str
    needs: tuple[str, ...]
    """Of `Run.recorded`."""
    measure: Callable[[Observation], Any]
    """Runs on each trace, and returns a small dataclass."""
    judge: Callable[["Evidence"], Finding]
    """Runs on the study. It may raise `CannotTell`."""
    in_every_tier: bool = False
    """Whether the programs behind the one under study are measured and judged too."""
    depends_on: tuple[Doubt, ...] = ()
    """Where the heaviest run raises one of these counters, there is no verdict."""
    clears_without: tuple[Doubt, ...] = ()
    """Where it raises one of these, the antipattern may be detected, but not ruled out."""
    rests_on_traces: bool = True
    """Otherwise no level is left out for what its trace lacks, and `judge` sees to its `needs` itself."""

    def finding(self, detected: bool, what: str, headline: str = "", **rest: Any) -> Finding:
        """`headline`, the blame, the cause and the cost count only where it is detected."""
        if not detected:
            rest = {key: rest[key] for key in rest.keys() - _OF_A_DETECTION}
        return Finding(
            self.id,
            rest.pop("antipattern", self.antipattern),
            Verdict.DETECTED if detected else Verdict.NOT_DETECTED,
            what,
            headline if detected else self.title,
            rest.pop("remedy", self.remedy),
            **rest,
        )

    def cannot_tell(self, reason: str, **rest: Any) -> Finding:
        return Finding(
            self.id, self.antipattern, Verdict.CANNOT_TELL, reason, self.title, self.remedy, **rest
        )

    def conclude(self, levels: list[Level], limits: Thresholds, lock_name: LockNamer) -> Finding:
        try:
            evidence = Evidence(self, levels, limits, lock_name)
            if self.rests_on_traces:
                evidence.require_none_of(*_NO_REQUESTS_TO_TRUST, *self.depends_on)
            finding = self.judge(evidence)
            if finding.verdict == Verdict.NOT_DETECTED and self.rests_on_traces:
                evidence.require_heaviest()
                evidence.require_none_of(*self.clears_without)
            return finding
        except CannotTell as missing:
            return self.cannot_tell(str(missing))


@functools.cache
def all_indicators() -> list[Indicator]:
    package = importlib.import_module("bperf_gui.inference.indicators")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    found = [importlib.import_module(f"{package.__name__}.{name}").INDICATOR for name in names]
    return sorted(found, key=lambda indicator: indicator.order)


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
        self, indicator: Indicator, levels: list[Level], limits: Thresholds, lock_name: LockNamer
    ) -> None:
        self.limits, self.lock_name, self._id, self._all = limits, lock_name, indicator.id, levels
        runs = [run for level in levels for run in level.runs]
        for need in indicator.needs if indicator.rests_on_traces else ():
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
        if not self.readable and indicator.rests_on_traces:
            raise CannotTell(self._why_lost())

    @property
    def every_level(self) -> list[Level]:
        return self._all

    def describe(self, resource: Resource) -> str:
        return describe(resource, self._all[-1].main.process, self.lock_name)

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
        heaviest = self.readable[-1].main
        for doubt in filter(heaviest.raises, doubts):
            raise CannotTell(heaviest.doubt(doubt))

    def require_levels(self, count: float, seen: str = "") -> None:
        """`seen` is a sentence on what the levels at hand do show."""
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
        raise CannotTell(
            f"{seen} {have} no trend; record at least {number(count)}, as with {_RECORD}.".strip()
        )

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
        heaviest = self._all[-1].load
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

    def measures(self, kind: type[Any], levels: Sequence[Level] | None = None) -> list[Any]:
        return [level.pooled(self._id, kind) for level in (self.levels if levels is None else levels)]


def plot_by_load(
    title: str,
    y_label: str,
    levels: Sequence[Level],
    series: Mapping[str, Sequence[float]],
    threshold: float | None = None,
) -> Plot:
    loads = [float(level.load) for level in levels]
    drawn = [Series(label, loads, list(values)) for label, values in series.items()]
    if threshold is not None:
        drawn.append(Series("threshold", [loads[0], loads[-1]], [threshold] * 2, "reference"))
    return Plot(title, "Load", y_label, drawn)


def trend_by_load(
    title: str, y_label: str, levels: Sequence[Level], label: str, values: Sequence[float]
) -> tuple[Plot, Line | None]:
    plot = plot_by_load(title, y_label, levels, {label: values})
    line = fit_line([level.load for level in levels], values) if any(values) else None
    return line.drawn_on(plot) if line else plot, line


def table_by_load(levels: Sequence[Level], columns: Mapping[str, Sequence[str]]) -> Table:
    loads = [f"{level.load}{' !' if level.has_gaps else ''}" for level in levels]
    return Table(["Load", *columns], [list(row) for row in zip(loads, *columns.values(), strict=True)])
