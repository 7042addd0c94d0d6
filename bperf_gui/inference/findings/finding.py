"""What an indicator says, as fields from which `report/` makes every form of a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.plots import AnyPlot
from bperf_gui.inference.findings.waterfall import Row
from bperf_gui.support.notices import Notice
from bperf_gui.support.units import number


class Verdict(StrEnum):
    DETECTED = "detected"
    NOT_DETECTED = "not-detected"
    CANNOT_TELL = "cannot-tell"


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


class Check(NamedTuple):
    """One condition of a verdict, in words."""

    what: str
    measured: str
    needed: str
    met: bool

    @staticmethod
    def at_least(what: str, value: float, least: float, show: Callable[[float], str] = number) -> "Check":
        return Check._against(
            what, show(float(value)), "at least", show(least), bool(value >= least), "under"
        )

    @staticmethod
    def at_most(what: str, value: float, most: float, show: Callable[[float], str] = number) -> "Check":
        return Check._against(what, show(float(value)), "at most", show(most), bool(value <= most), "over")

    @staticmethod
    def _against(what: str, measured: str, bound: str, limit: str, met: bool, side: str) -> "Check":
        rounded_onto_it = measured == limit and not met
        return Check(what, f"just {side} {limit}" if rounded_onto_it else measured, f"{bound} {limit}", met)


class PathStep(NamedTuple):
    thread: str
    state: str
    """As `bperf path` names it."""
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class Example:
    """Where to look: a typical affected request, or a stretch of time."""

    run: int
    """The `index` of a run; `Analysis.run` finds it."""
    request: int | None
    """Its id."""
    start_ns: int
    end_ns: int
    tracks: tuple[str, ...]
    """Of: resources, threads, path, requests, waits, heap-calls, heap, fragmentation, messages."""
    path: list[PathStep] = field(default_factory=list)
    """The request's critical path for drawing. In a long one, the shortest steps are merged into others."""
    lock: int | None = None
    """The futex whose waits and wakes matter."""
    waterfall: list[Row] = field(default_factory=list)
    """The request and its calls to other tiers."""


@dataclass(frozen=True)
class Blame:
    kind: str
    name: str
    lanes: int
    share: float | None
    """Of the latency at the heaviest load, with the queues that it causes in front of it."""
    symbol: str | None = None
    process: str = ""
    resource: Resource | None = None
    """None where the queue itself is not in the trace."""
    host: str | None = None
    """Where several machines were traced: the one that it is on, or a list of them with commas."""
    container: str | None = None
    """Its name, or else its short id."""
    waits_in: list[str] | None = None
    """The functions of the stack in which requests mostly wait, innermost first. None without stacks."""
    holder_in: list[str] | None = None
    """The same of its holder or worker meanwhile."""
    site: str | None = None
    """The program's own innermost function in `waits_in`, or else in `holder_in`."""
    site_file: str | None = None
    site_line: int | None = None


@dataclass(frozen=True)
class Finding:
    id: str
    antipattern: str
    """Its name, such as "One-Lane Bridge"."""
    verdict: Verdict
    what: str
    """A sentence for anyone. With `cannot-tell`: what is missing, and how to record it."""
    headline: str
    """A few words: "One-Lane Bridge on futex 0x404120, from load 2", or else the indicator's title."""
    remedy: str
    why: str = ""
    """What brings it about. This and the next four are sentences too, or empty."""
    code: str = ""
    cost: str = ""
    whom: str = ""
    """The endpoints and queries that cause it, or suffer from it."""
    unseen: str = ""
    """What the traces do not show of it."""
    further: list[str] = field(default_factory=list)
    """More on the cost and the endpoints, which a report leaves until after the answer."""
    evidence: list[str] = field(default_factory=list)
    fits: list[str] = field(default_factory=list)
    """What the curves that were fitted say."""
    stacks: list[str] = field(default_factory=list)
    """The call stacks behind `code` in full, and what they lack."""
    checks: list[Check] = field(default_factory=list)
    table: Table | None = None
    plots: Sequence[AnyPlot] = field(default_factory=list)
    resources: list[Blame] = field(default_factory=list)
    knee_load: int | None = None
    example: Example | None = None
    cost_ms: float | None = None
    """What it adds to a request at the heaviest load, where that can be told."""
    cost_load: int | None = None
    """Where `cost_ms` is that of another load."""
    comes_first: bool = False
    """Where it is detected, it matters more than any cost in time."""
    costs_cpu_time: bool = False
    """Where it cannot: whether the cost is part of the requests' CPU time, which then bounds it."""
    details: dict[str, object] = field(default_factory=dict)
    """The indicator's own figures, as JSON values."""
    process: str | None = None
    """The tier in which it was found, where that is not the program under study."""
    warning: Notice | None = None
    """For the whole analysis: something seen beside the program under study."""

    @property
    def summary(self) -> str:
        parts = self.what, self.why, self.cost, self.code, self.whom, *self.further, self.unseen
        return " ".join(filter(None, parts))


def is_alike(first: Blame | Resource, second: Blame | Resource) -> bool:
    """A lock's address changes with a restart, and one study may show it where another does not."""
    kinds = {ResourceKind.LOCK if side.kind == ResourceKind.FUTEX else side.kind for side in (first, second)}
    return len(kinds) == 1 and (first.process == second.process or first.kind == ResourceKind.CPU)
