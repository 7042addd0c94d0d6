"""The program under study, and which processes are meant by it."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.programs import Program, find_programs
from bperf_gui.behaviour.requests.rules import Rule
from bperf_gui.state.containers import container_id
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError

_TRACERS = ("lttng", "perf", "perf-exec", "trace-cmd", "bperf", "austin", "rbspy", "atrace")
_SHORTEST_ID = 4


class Named(NamedTuple):
    """What the user has said of it."""

    process: str | None = None
    container: str | None = None
    port: int | None = None


class Subject(NamedTuple):
    process: str | None
    """A name or a pid. None where the trace names no process: then all of it is taken."""
    rule: Rule
    container: str | None = None
    """A container's name or id, or a control group's name. None for any."""
    port: int | None = None

    @property
    def named(self) -> Named:
        return Named(self.process, self.container, self.port)


def is_tracer(name: str) -> bool:
    return name in _TRACERS or name.startswith("lttng-")


def processes_of(trace: Trace, named: Named) -> np.ndarray:
    """By process: whether it is meant."""
    meant = _with_name(trace, named.process)
    if named.container is not None:
        meant &= _in_container(trace, named.container)
    if named.port is not None:
        meant &= _behind_port(trace, named.port)
    return meant


def _with_name(trace: Trace, process: str | None) -> np.ndarray:
    """A name is cut as the kernel cuts it."""
    if process is None:
        return np.ones(len(trace.processes), bool)
    cut = process.encode(errors="replace")[:15].decode(errors="replace")
    named = np.array([name in (process, cut) for name in trace.process_names], bool)
    if named.any() or not (process.isascii() and process.isdigit() and len(process) < 10):
        return named
    return trace.processes["pid"] == int(process)


def _in_container(trace: Trace, container: str) -> np.ndarray:
    """By its name, by its pod's, or by the start of its id."""
    programs = find_programs(trace)
    by_name = np.array(
        [container in (program.group, program.group.partition("/")[0]) for program in programs.each], bool
    )
    if by_name.any() or len(container) < _SHORTEST_ID:
        return by_name[programs.of_process]
    ids = {path: container_id(path) or "" for path in set(trace.control_groups)}
    return np.array([ids[path].startswith(container) for path in trace.control_groups], bool)


def _behind_port(trace: Trace, port: int) -> np.ndarray:
    programs, descriptors = find_programs(trace), trace.descriptors
    messages = trace.messages[descriptors["local_port"][trace.messages["descriptor"]] == port]
    serving = programs.of_process[np.unique(trace.process_of(messages["thread"]))]
    return np.isin(programs.of_process, serving)


def threads_of(trace: Trace, named: Named) -> np.ndarray:
    """By thread, with places for IDLE and NULL at the end: whether it is meant."""
    check_named([trace], named)
    return np.append(processes_of(trace, named)[trace.threads["process"]], [named == Named()] * 2)


def check_named(traces: Sequence[Trace], named: Named) -> None:
    """Refuses what none of the traces has. Any name goes where they have no names at all."""
    shown_as = traces[-1].source.shown_as

    def is_missing(part: Named) -> bool:
        return part != Named() and not any(processes_of(trace, part).any() for trace in traces)

    def programs() -> list[Program]:
        return [program for trace in traces for program in find_programs(trace).each]

    if is_missing(Named(process=named.process)):
        names = sorted({name for trace in traces for name in trace.process_names if name})
        if not names:
            return
        near = difflib.get_close_matches(named.process or "", names)
        hint = f"did you mean {' or '.join(map(repr, near))}?" if near else "`bperf threads` lists them"
        raise BperfError(f"{shown_as}: has no process {named.process!r}; {hint}")
    if is_missing(Named(container=named.container)):
        known = ", ".join(sorted({program.group for program in programs() if program.is_container}))
        hint = f"it has {known}" if known else "`bperf record` and `perf record --all-cgroups` record them"
        raise BperfError(f"{shown_as}: has no container {named.container!r}; {hint}")
    if is_missing(Named(port=named.port)):
        known = ", ".join(map(str, sorted({program.port for program in programs() if program.port})))
        hint = (
            f"it has requests on {known}"
            if known
            else "ports need TCP's events, which `bperf record` records"
        )
        raise BperfError(f"{shown_as}: nothing in it serves port {named.port}; {hint}")
    if is_missing(named):
        given = (f"--{flag} {value}" for flag, value in named._asdict().items() if value is not None)
        raise BperfError(f"{shown_as}: no process fits all of {' '.join(given)}")
