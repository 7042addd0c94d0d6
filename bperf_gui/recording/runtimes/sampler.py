"""A program that reads the stacks of one interpreter's process from its memory, and never stops it."""

import contextlib
import time
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from bperf_gui.recording import machine
from bperf_gui.recording.processes import Process
from bperf_gui.state.stacks.script_file import ScriptFrame


class Reading(NamedTuple):
    after: int
    before: int
    tid: int
    stack: bytes
    """As its sampler wrote it."""


class Sampler(ABC):
    tool: ClassVar[str]
    language: ClassVar[str]
    tid: int
    """Of the sampler's thread that reads."""

    def __init__(self, process: Process) -> None:
        self.process, self.name, self.has_read = process, process.name, False
        self._image = self._current_image()
        self._is_contained = len(process.status("NSpid")) > 1
        self._tids: dict[int, int] = {}
        self._last_seen = time.monotonic_ns()

    def _current_image(self) -> bytes:
        """The kernel's auxiliary vector has addresses that each exec draws anew. An exit empties it."""
        with contextlib.suppress(OSError):
            return (machine.PROC / str(self.process.pid) / "auxv").read_bytes()
        return b""

    @property
    def has_lost_its_process(self) -> bool:
        return self._current_image() != self._image

    def _still_has_its_process(self) -> bool:
        now = time.monotonic_ns()
        if self.has_lost_its_process:
            return False
        self._last_seen = now
        return True

    def _trusted(self, readings: list[Reading]) -> list[Reading]:
        """After an exec, a sampler may put the old program's names on the new one's code."""
        self._still_has_its_process()
        return [reading for reading in readings if reading.before <= self._last_seen]

    def _note_threads(self) -> None:
        """A process knows its threads by the ids of its own namespace."""
        new = set(self.process.threads()) - set(self._tids.values())
        self._tids |= {Process(tid).own_pid if self._is_contained else tid: tid for tid in new}

    @property
    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def readings(self) -> list[Reading]:
        """Some that it has not given yet. Call it every so often."""

    @abstractmethod
    def frames(self, stack: bytes) -> list[ScriptFrame] | None:
        """The outermost first. None for a stack that changed while it was read."""

    @abstractmethod
    def stop(self) -> None:
        """After this, `readings` gives the last ones."""

    @abstractmethod
    def close(self) -> None: ...


def wall_clocks_lead() -> int:
    """Over the monotonic clock. Being preempted between the two readings only ever makes it smaller."""
    return max(time.time_ns() - time.monotonic_ns() for _ in range(3))
