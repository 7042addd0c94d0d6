"""The machines of one run, and how each one's clock stands to the first's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.schema import MISSING


class Clock(NamedTuple):
    """Converts a host's times to those of the first host."""

    origin_ns: int = 0
    """The time, on its own clock, at which `offset_ns` holds."""
    offset_ns: int = 0
    drift: float = 0.0
    """What the offset gains in each nanosecond."""
    error_ns: int | None = 0
    """The most by which a converted time can be wrong, while packets flow. None if they do not bound it."""
    packets: int = 0
    """How many were seen at both ends."""

    def convert(self, times: Instants) -> np.ndarray:
        known = np.where(times == MISSING, self.origin_ns, times)
        drifted = np.rint((known - self.origin_ns) * self.drift).astype(np.int64)
        return np.where(times == MISSING, MISSING, known + self.offset_ns + drifted)

    def recorded(self, time_ns: int) -> int:
        """The host's own time that converts to this one."""
        near = self.origin_ns + round((time_ns - self.offset_ns - self.origin_ns) / (1 + self.drift))
        candidates = near + np.array([0, -1, 1])
        return int(candidates[np.abs(self.convert(candidates) - time_ns).argmin()])


class Host(NamedTuple):
    name: str
    format: str
    clock: Clock
    first_thread: int
    """Its rows of each table run from here to the next host's."""
    first_process: int
    first_cpu: int
    first_type: int


@dataclass(frozen=True)
class Hosts:
    """Empty for the trace of one machine. A host is known by its place here, and 0 is that one machine."""

    each: Sequence[Host] = ()

    def __len__(self) -> int:
        return len(self.each)

    def __getitem__(self, place: int) -> Host:
        return self.each[place]

    def of_threads(self, threads: np.ndarray | int) -> np.ndarray:
        return self._of("first_thread", threads)

    def of_processes(self, processes: np.ndarray | int) -> np.ndarray:
        return self._of("first_process", processes)

    def of_cpus(self, cpus: np.ndarray | int) -> np.ndarray:
        return self._of("first_cpu", cpus)

    def of_types(self, types: np.ndarray | int) -> np.ndarray:
        return self._of("first_type", types)

    def name(self, place: int | np.ndarray) -> str:
        return self.each[int(place)].name if self.each else ""

    def name_of_thread(self, thread: int) -> str:
        return self.name(self.of_threads(thread)) if thread >= 0 else ""

    def cpu_label(self, cpu: int) -> str:
        return f"CPU {self.own_cpu(cpu)}" + (f" on {self.name(self.of_cpus(cpu))}" if self.each else "")

    def own_cpu(self, cpu: int) -> int:
        """Its number on its own host."""
        return cpu - self.each[int(self.of_cpus(cpu))].first_cpu if self.each else cpu

    def key(self, thread: int) -> dict[str, str | None]:
        """What a listing's record adds where there are several."""
        return {"host": self.name_of_thread(thread) or None} if self.each else {}

    def _of(self, first: str, rows: np.ndarray | int) -> np.ndarray:
        return np.asarray(np.searchsorted([getattr(host, first) for host in self.each[1:]], rows, "right"))
