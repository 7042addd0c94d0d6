"""What /proc says of a running process's code, which the host can read for a container too."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from bperf_gui.recording import machine

_MAPPING = re.compile(r"([0-9a-f]+)-([0-9a-f]+) ..x. \S+ (\S+) (\d+) +(/.*?)(?: \(deleted\))?")


class MappedFile(NamedTuple):
    path: str
    """As the process knows it."""
    device: str
    inode: int
    link: str
    """Its name in `map_files`."""


def mapped_files(maps: str) -> list[MappedFile]:
    """Those with code, from the text of a process's `maps`."""
    lines = filter(None, map(_MAPPING.fullmatch, maps.splitlines()))
    return [
        MappedFile(line[5], line[3], int(line[4]), f"{int(line[1], 16):x}-{int(line[2], 16):x}")
        for line in lines
    ]


class Process(NamedTuple):
    pid: int

    @property
    def root(self) -> Path:
        return machine.PROC / str(self.pid) / "root"

    @property
    def name(self) -> str:
        return machine.proc_text(f"{self.pid}/comm").strip()

    def status(self, field: str) -> list[int]:
        found = re.search(rf"^{field}:([\d\t ]+)$", machine.proc_text(f"{self.pid}/status"), re.MULTILINE)
        return list(map(int, found[1].split())) if found else []

    @property
    def own_pid(self) -> int:
        """In its innermost namespace."""
        return [self.pid, *self.status("NSpid")][-1]

    def files(self) -> list[MappedFile]:
        return mapped_files(machine.proc_text(f"{self.pid}/maps"))

    @property
    def jit_map(self) -> Path:
        return self.root / "tmp" / f"perf-{self.own_pid}.map"

    def threads(self) -> list[int]:
        """In the order of their births."""
        with contextlib.suppress(OSError):
            return [int(task.name) for task in (machine.PROC / str(self.pid) / "task").iterdir()]
        return []

    def listens(self) -> bool:
        """On a TCP port, in whichever network namespace."""
        sockets = set()
        with contextlib.suppress(OSError):
            for descriptor in (machine.PROC / str(self.pid) / "fd").iterdir():
                with contextlib.suppress(OSError):
                    sockets.add(str(descriptor.readlink()))
        return any(f"socket:[{row[9]}]" in sockets for row in machine.listeners(f"{self.pid}/net"))

    def reach(self, file: MappedFile) -> Path | None:
        """The very file that it runs, though it may have been replaced since."""
        with contextlib.suppress(OSError):
            if (link := machine.PROC / str(self.pid) / "map_files" / file.link).is_file():
                return link
        with contextlib.suppress(OSError):  # map_files is closed to all but root.
            if (path := self.root / file.path[1:]).stat().st_ino == file.inode and path.is_file():
                return path
        return None


def cpu_times() -> dict[int, int]:
    """Nanoseconds on a CPU so far, by pid, of all processes but this one."""
    times = {}
    for folder in machine.PROC.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            threads = (
                machine.proc_text(f"{folder.name}/task/{one.name}/schedstat")
                for one in (folder / "task").iterdir()
            )
            counts = [int(text.split()[0]) for text in threads if text]
            ticks = machine.proc_text(f"{folder.name}/stat").rpartition(") ")[2].split()[11:13]
            # The ticks are coarse, but they include the threads that have ended.
            times[int(folder.name)] = sum(counts) + sum(map(int, ticks)) * 10**9 // os.sysconf("SC_CLK_TCK")
    times.pop(os.getpid(), None)
    return times
