"""What to record. A plan that exists is a valid one: its checks run when it is made."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bperf_gui.support.errors import BperfError

TRACER_NAMES = ("lttng", "perf", "ftrace")
LOAD_MARK = "{load}"
LARGEST_BUFFER_MIB = 4096


class Run(NamedTuple):
    """One traced run of the command, and its trace's name before any suffix."""

    load: int
    name: str


@dataclass(frozen=True)
class RecordingPlan:
    loads: tuple[int, ...]
    output: Path
    """The study's folder, which must be new or empty."""
    command: tuple[str, ...]
    """The workload. Each `{load}` in it is filled in; no shell sees it."""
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

    def __post_init__(self) -> None:
        for wrong, message in self._faults():
            if wrong:
                raise BperfError(message)
        if self.requests:
            from bperf_gui.behaviour.requests.rules import parse_rule  # It brings NumPy along.

            parse_rule(self.requests)

    def _faults(self) -> list[tuple[bool, str]]:
        marked = any(LOAD_MARK in word for word in self.command)
        words = (*self.command, *self.server, *self.user_events, str(self.output))
        return [
            (not self.loads or min(self.loads) < 1, "--loads takes whole numbers from 1, such as 1,2,4,8"),
            (len(set(self.loads)) < len(self.loads), "--loads names a load twice; use --repeats for that"),
            (not self.command, "there is no command to record; give it after --"),
            (len(self.loads) > 1 and not marked, "the command has no {load}, so every run would be the same"),
            (any("\0" in word for word in words), "an argument holds a NUL character"),
            (self.tracer not in (None, *TRACER_NAMES), f"--tracer is one of {', '.join(TRACER_NAMES)}"),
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

    def command_at(self, load: int) -> tuple[str, ...]:
        return tuple(word.replace(LOAD_MARK, str(load)) for word in self.command)

    def runs(self) -> list[Run]:
        """Repeats go round all the loads in turn, so that a drift of the machine does not pose as load."""
        return [
            Run(load, f"load-{load}" + (f"-run-{repeat}" if self.repeats > 1 else ""))
            for repeat in range(1, self.repeats + 1)
            for load in self.loads
        ]


def parse_loads(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(word) for word in text.replace(",", " ").split())
    except ValueError:
        raise BperfError(f"--loads takes whole numbers, such as 1,2,4,8, not {text!r}") from None


def split_command(text: str) -> tuple[str, ...]:
    """A typed command line as an argument list. Quotes group words; nothing is expanded or run."""
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise BperfError(f"cannot split the command {text!r}: {str(error).lower()}") from None
