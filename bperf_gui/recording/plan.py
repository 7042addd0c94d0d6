"""What to record. A plan that exists is a valid one: its checks run when it is made."""

import math
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bperf_gui.support.errors import BperfError

TRACER_NAMES = ("lttng", "perf", "ftrace")
LOAD_MARK, RESULTS_MARK = "{load}", "{results}"
LARGEST_BUFFER_MIB = 4096
LARGEST_STACK_KIB = 64
_HOST_NAME = re.compile(r"\w[\w.-]{0,62}", re.ASCII)


class Run(NamedTuple):
    """One traced run of the command, and its trace's name before any suffix."""

    load: int | None
    name: str


class Host(NamedTuple):
    """Another machine to trace, and the command that runs a program there, such as `ssh back`."""

    name: str
    command: tuple[str, ...]


@dataclass(frozen=True)
class RecordingPlan:
    loads: tuple[int, ...]
    output: Path
    """The study's folder, which must be new or empty."""
    command: tuple[str, ...]
    """The workload. `{load}` and `{results}` are filled in; no shell sees it. Empty with a `duration`."""
    tracer: str | None = None
    """One of TRACER_NAMES, or None for the first that works here."""
    repeats: int = 1
    warm_up: int = 0
    """Untraced runs of the command before each load's first traced one."""
    time_limit: float | None = None
    """Seconds after which a run is stopped. Its trace is kept."""
    server: tuple[str, ...] = ()
    """Started before the first run and stopped after the last."""
    server_port: int | None = None
    """The server is ready once it listens on this TCP port; with none, after `server_wait` seconds."""
    server_wait: float = 1.0
    malloc: bool = False
    functions: bool = False
    user_events: tuple[str, ...] = ()
    """Patterns of the program's own LTTng-UST events."""
    user_space_only: bool = False
    buffer_mib: int | None = None
    """For each CPU. With None, it follows the machine's free memory."""
    process: str | None = None
    requests: str | None = None
    duration: float | None = None
    """Seconds for which to record what is running anyway. Cancelling ends it early, and keeps the trace."""
    pids: tuple[int, ...] = ()
    """Only these processes are traced, by perf."""
    hosts: tuple[Host, ...] = ()
    remote_only: bool = False
    stacks: bool | None = None
    """With None, perf records the cheap ones; see `stacks.py`. True needs perf."""
    stack_kib: int = 8
    """How much of a stack is copied."""
    every_wait: bool = False
    """Each wait gives its stack, however often the machine switches."""
    names: bool = False
    """Reduce the messages that pass to endpoints, statuses and queries."""
    auto_loads: bool = False
    """Go through `loads` only while throughput follows them; see `auto_loads.py`."""

    def __post_init__(self) -> None:
        for wrong, message in (*self._faults_of_scope(), *self._faults()):
            if wrong:
                raise BperfError(message)
        if self.requests:
            from bperf_gui.behaviour.requests.rules import parse_rule  # Late, as it imports NumPy.

            parse_rule(self.requests)

    def _faults_of_scope(self) -> list[tuple[bool, str]]:
        timed, names = self.duration is not None, [host.name for host in self.hosts]
        return [
            (
                not self.command and not timed,
                "there is no command to record; give it after --, or give a --duration",
            ),
            (bool(self.command) and timed, "--duration takes no command; stop a command with --time-limit"),
            (
                timed and not 0 < (self.duration or 0) < math.inf,
                "--duration must be a positive number of seconds",
            ),
            (
                timed and (len(self.loads) > 1 or self.repeats > 1 or self.warm_up > 0),
                "--duration records once; give at most one load, and no repeats or warm-up runs",
            ),
            (timed and self.time_limit is not None, "--time-limit is for a command; --duration is enough"),
            (
                timed and (self.malloc or self.functions) and not self.server,
                "--malloc and --functions work only in a program that is started here; add --server",
            ),
            (any(pid < 1 for pid in self.pids), "--pid takes the id of a running process"),
            (
                bool(self.pids) and (self.tracer not in (None, "perf") or self.traces_user_space),
                "--pid needs perf, which records no user-space events; else trace all and use --process",
            ),
            (
                not all(_HOST_NAME.fullmatch(host.name) and host.command for host in self.hosts),
                "--on takes a plain name and a command, such as 'back=ssh back'",
            ),
            (len(set(names)) < len(names), "--on names a host twice"),
            (self.remote_only and not self.hosts, "--remote-only would record nothing; add --on"),
            (
                self.remote_only and (bool(self.pids) or self.traces_user_space),
                "--remote-only leaves this machine out, so --pid and user-space events cannot be recorded",
            ),
        ]

    def _faults(self) -> list[tuple[bool, str]]:
        marked = any(LOAD_MARK in word for word in self.command)
        words = (*self.command, *self.server, *self.user_events, str(self.output))
        words += tuple(word for host in self.hosts for word in host.command)
        return [
            (
                min(self.loads, default=not self.command) < 1,
                "--loads takes whole numbers from 1, such as 1,2,4,8",
            ),
            (len(set(self.loads)) < len(self.loads), "--loads names a load twice; use --repeats for that"),
            (len(self.loads) > 1 and not marked, "the command has no {load}, so every run would be the same"),
            (any("\0" in word for word in words), "an argument holds a NUL character"),
            (self.tracer not in (None, *TRACER_NAMES), f"--tracer is one of {', '.join(TRACER_NAMES)}"),
            (
                bool(self.stacks) and (self.tracer not in (None, "perf") or self.traces_user_space),
                "--stacks needs perf, the only tracer that can copy a stack; it records no user-space events",
            ),
            (self.every_wait and not self.stacks, "--every-wait needs --stacks"),
            (not 1 <= self.stack_kib <= LARGEST_STACK_KIB, f"--stack-kib is 1 to {LARGEST_STACK_KIB}"),
            (self.repeats < 1, "--repeats must be at least 1"),
            (self.warm_up < 0, "--warm-up must not be negative"),
            (
                self.time_limit is not None and not 0 < self.time_limit < math.inf,
                "--time-limit must be a positive number of seconds",
            ),
            (not 0 <= self.server_wait < math.inf, "--server-wait must be a number of seconds from 0"),
            (self.server_port is not None and not self.server, "--server-port needs --server"),
            (
                self.server_port is not None and not 0 < self.server_port < 65536,
                "--server-port is 1 to 65535",
            ),
            (
                any(LOAD_MARK in word for word in self.server),
                "--server cannot use {load}: one server takes all the loads",
            ),
            (
                self.buffer_mib is not None and not 1 <= self.buffer_mib <= LARGEST_BUFFER_MIB,
                f"--buffer-mib is 1 to {LARGEST_BUFFER_MIB}",
            ),
            (
                self.user_space_only and not self.traces_user_space,
                "--user-space-only would record nothing; add --malloc, --functions or --user-event",
            ),
            (
                self.traces_user_space and self.tracer not in (None, "lttng"),
                f"{self.tracer} cannot record user-space events; use --tracer lttng",
            ),
        ]

    @property
    def traces_user_space(self) -> bool:
        return self.malloc or self.functions or bool(self.user_events)

    def command_at(self, load: int | None, results: Path) -> tuple[str, ...]:
        return tuple(
            word.replace(LOAD_MARK, str(load)).replace(RESULTS_MARK, str(results)) for word in self.command
        )

    @property
    def asks_for_results(self) -> bool:
        return any(RESULTS_MARK in word for word in self.command)

    def runs(self) -> list[Run]:
        """Repeats go round all the loads in turn, so that a drift of the machine does not pose as load."""
        if not self.loads:
            return [Run(None, "trace")]
        return [
            Run(load, f"load-{load}" + (f"-run-{repeat}" if self.repeats > 1 else ""))
            for repeat in range(1, self.repeats + 1)
            for load in self.loads
        ]


def parse_host(text: str) -> Host:
    name, _, command = text.partition("=")
    return Host(name.strip(), split_command(command))


def split_command(text: str) -> tuple[str, ...]:
    """A typed command line as an argument list. Quotes group words; nothing is expanded or run."""
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise BperfError(f"cannot split the command {text!r}: {str(error).lower()}") from None
