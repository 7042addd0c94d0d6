"""What every tracer offers, and how its tools are called."""

import contextlib
import os
import secrets
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers.cost import Volume
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

# Stopping a tracer flushes its buffers, which can be gigabytes.
TOOL_PATIENCE_S = 300


@dataclass(frozen=True)
class Diagnosis:
    """Whether one way of recording works on this machine, for this user."""

    name: str
    works: bool
    detail: str
    remedy: str = ""


class Tracer(ABC):
    """Within `prepared`, each run is `start`, `stop`, `save`; `release` follows whatever happened."""

    name: ClassVar[str]
    suffix: ClassVar[str] = ""
    usual_buffer_mib: ClassVar[int] = 32
    usual_event_bytes: ClassVar[int] = 110

    def __init__(self, plan: RecordingPlan) -> None:
        self.plan = plan
        self.buffer_mib = machine.buffer_mib(
            plan.buffer_mib, self.usual_buffer_mib, machine.proc_text("meminfo"), os.cpu_count() or 1
        )
        self.session = f"bperf-{os.getpid()}-{secrets.token_hex(3)}"
        self.warnings: list[str] = []

    @staticmethod
    @abstractmethod
    def diagnose() -> Diagnosis:
        """It traces nothing, and leaves the machine as it was."""

    @abstractmethod
    def script(self, trace: Path, workload: str) -> list[str]:
        """The shell's equivalent of one run."""

    @contextlib.contextmanager
    def prepared(self, progress: Progress) -> Iterator[None]:
        """Holds what all runs share."""
        yield

    def preloads(self) -> list[str]:
        """Libraries for the program under study."""
        return []

    def environment(self) -> dict[str, str]:
        """What else the program under study needs in order to be traced."""
        return {}

    @abstractmethod
    def start(self, trace: Path, progress: Progress) -> None:
        """Returns once events are being recorded."""

    def tend(self) -> None:  # noqa: B027 - Most tracers need none.
        """Is called some times a second while events are recorded."""

    def volume(self, trace: Path) -> Volume:
        """By the finished trace's size."""
        files = trace.rglob("*") if trace.is_dir() else [trace]
        return Volume(sum(file.stat().st_size for file in files if file.is_file()) // self.usual_event_bytes)

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def save(self, trace: Path, progress: Progress) -> str:
        """Completes the trace, and says what was lost ("57 events"), if anything."""

    @abstractmethod
    def release(self) -> None:
        """Undoes as much of `start` as took place. What it cannot undo goes into `warnings`."""


def last_line(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return "".join(filter(str.isprintable, lines[-1]))[:300] if lines else ""


def run_tool(
    command: Sequence[str], environment: Mapping[str, str] | None = None, patience: float = TOOL_PATIENCE_S
) -> str:
    """The tool's output. It runs in a session of its own, so that Ctrl-C cannot cut a clean-up short."""
    try:
        done = subprocess.run(
            command,
            env=os.environ | dict(environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=patience,
            start_new_session=True,
        )
    except OSError as error:
        raise BperfError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BperfError(f"`{shlex.join(command)}` gave no answer in {patience:g} s") from None
    if done.returncode:
        cause = last_line(done.stderr) or last_line(done.stdout) or f"status {done.returncode}"
        raise BperfError(f"`{shlex.join(command)}` failed: {cause}")
    return done.stdout
