"""What an indicator has found, as figures. `report/findings/` puts them into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.waterfall import Row
from bperf_gui.support.notices import Notice


class Verdict(StrEnum):
    DETECTED = "detected"
    NOT_DETECTED = "not-detected"
    CANNOT_TELL = "cannot-tell"


class Check(NamedTuple):
    """One condition of a verdict."""

    value: float
    bound: float
    is_least: bool
    """Otherwise the bound is the most that is allowed."""
    met: bool


def at_least(value: float, least: float) -> Check:
    return Check(float(value), least, True, bool(value >= least))


def at_most(value: float, most: float) -> Check:
    return Check(float(value), most, False, bool(value <= most))


def all_met(checks: Mapping[str, Check]) -> bool:
    return all(check.met for check in checks.values())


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
    verdict: Verdict
    facts: Any = None
    """What the verdict rests on, in a type of the indicator's own."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    lack: str = ""
    """Where the indicator could not judge at all: what is missing, and how to record it."""
    resources: list[Blame] = field(default_factory=list)
    knee_load: int | None = None
    queues_in_front: bool = False
    """Requests wait before they begin, so the measured times say nothing of what clients see."""
    example: Example | None = None
    cost_ms: float | None = None
    """What it adds to a request at the heaviest load, where that can be told."""
    cost_load: int | None = None
    """Where `cost_ms` is that of another load."""
    costs_cpu_time: bool = False
    """Where there is no `cost_ms`: whether the cost is part of the requests' CPU time, which bounds it."""
    comes_first: bool = False
    """Where it is detected, it matters more than any cost in time."""
    process: str | None = None
    """The tier in which it was found, where that is not the program under study."""
    warning: Notice | None = None
    """For the whole analysis: something seen beside the program under study."""

    @property
    def is_detected(self) -> bool:
        return self.verdict == Verdict.DETECTED


def is_alike(first: Blame | Resource, second: Blame | Resource) -> bool:
    """A lock's address changes with a restart, and one study may show it where another does not."""
    kinds = {ResourceKind.LOCK if side.kind == ResourceKind.FUTEX else side.kind for side in (first, second)}
    return len(kinds) == 1 and (first.process == second.process or first.kind == ResourceKind.CPU)
