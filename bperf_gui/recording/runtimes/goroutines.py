"""`--stacks`: probes each Go process of this machine during a run, and says which it cannot."""

import contextlib
import errno
import mmap
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.processes import Process, cpu_times
from bperf_gui.recording.runtimes import bpf
from bperf_gui.recording.runtimes.go_probes import Probes, decoded
from bperf_gui.recording.runtimes.go_sites import CannotProbe, Site, find_sites
from bperf_gui.state.stacks.goroutine_file import MOST_EVENTS, GoProcess, GoProcesses
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable
from bperf_gui.symbols.elf import Elf, read_elf
from bperf_gui.symbols.go_files import is_go
from bperf_gui.tables.goroutine_kinds import Primitive

MOST_PROCESSES = 16
MOST_TRAPS_PER_CPU_S = 12_000
"""For each second that a process computes, and at least for each second. More would slow it noticeably."""

# What runs containers, and load testers. The kernel cuts a name at 15 letters.
_BYSTANDERS = re.compile(
    r"dockerd?|docker-(compose|buildx)|containerd(-shim.*)?|runc|crio|podman|buildkitd|kubelet|kube-proxy|k3s.*"
    r"|snapd|k6|hey|vegeta|ghz|bombardier"
)
_TRAPPED = Primitive.SEMAPHORE, Primitive.CHANNEL, Primitive.CONDITION, Primitive.SLEEP
_WORDS = dict(zip(_TRAPPED, ("mutexes", "channels", "sync.Cond", "timers"), strict=True))
_ROUND_S = 0.2
_RING_BYTES = 8 << 20
_REFUSALS = {
    errno.EPERM: "the kernel allows no probes; record as root, on a kernel that is not locked down",
    errno.EMFILE: "too many files are open; raise `ulimit -n`",
}
_REFUSALS[errno.EACCES] = _REFUSALS[errno.EPERM]
_NEEDED = "it takes Linux 5.8 or later, with CONFIG_UPROBE_EVENTS and CONFIG_BPF_EVENTS"


class _Probed:
    def __init__(self, process: Process, elf: Elf, probes: Probes) -> None:
        self.process, self.name, self.probes = process, process.name, probes
        self.partial: set[Primitive] = set()
        self.content: list[bytes] = []
        self.inode = elf.path.stat().st_ino
        path = os.readlink(machine.PROC / f"{process.pid}/exe").removesuffix(" (deleted)")  # noqa: PTH115
        edges = [
            int(edge, 16) for file in process.files() if file.path == path for edge in file.link.split("-")
        ]
        offset = min(segment.offset for segment in elf.segments if segment.is_code)
        self.path, self.offset = path, offset - offset % mmap.PAGESIZE
        self.code = range(min(edges, default=0), max(edges, default=0))
        self._looked = time.monotonic(), self._cpu_s(), probes.counts()

    def _cpu_s(self) -> float:
        ticks = machine.proc_text(f"{self.process.pid}/stat").rpartition(") ")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def has_another_program(self) -> bool:
        with contextlib.suppress(OSError):
            return (machine.PROC / f"{self.process.pid}/exe").stat().st_ino != self.inode
        return False

    def too_frequent(self) -> list[Primitive]:
        """Since the last look: the busiest primitives, without which the rest would be affordable."""
        before, self._looked = self._looked, (time.monotonic(), self._cpu_s(), self.probes.counts())
        now = self._looked
        affordable = MOST_TRAPS_PER_CPU_S * max(now[0] - before[0], now[1] - before[1], _ROUND_S)
        traps = {kind: now[2][kind] - before[2][kind] for kind in _TRAPPED if kind not in self.partial}
        busiest = []
        while sum(traps.values()) > affordable:
            busiest.append(max(traps, key=traps.__getitem__))
            del traps[busiest[-1]]
        return busiest


class GoProbes:
    """Made by `probing`. `tell` gets each warning as soon as it is known, from any thread."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._probed: list[_Probed] = []
        self._notes: list[str] = []

    def attach(self, pids: Sequence[int], held: contextlib.ExitStack, progress: Progress) -> None:
        """To the processes that run now, the busiest first."""
        times, known = cpu_times(), dict[tuple[int, int], list[Site] | None]()
        for process in map(Process, pids or sorted(times, key=lambda pid: -times[pid])):
            progress.check()
            if pids or not _BYSTANDERS.fullmatch(process.name):
                try:
                    with contextlib.suppress(OSError):  # It has ended, or is another user's.
                        self._consider(process, known, held)
                except CannotProbe as cause:
                    self._note(process.name, str(cause))

    def _consider(
        self, process: Process, known: dict[tuple[int, int], list[Site] | None], held: contextlib.ExitStack
    ) -> None:
        """The file that is examined is the one that is probed, whatever becomes of its path."""
        with (machine.PROC / f"{process.pid}/exe").open("rb") as file:
            status = os.fstat(file.fileno())
            key = status.st_dev, status.st_ino
            elf = known.get(key, True) and read_elf(Path(f"/proc/self/fd/{file.fileno()}"))
            if not isinstance(elf, Elf) or not is_go(elf):
                known[key] = None
                return
            if len(self._probed) >= MOST_PROCESSES:
                raise CannotProbe(f"only the {MOST_PROCESSES} busiest Go processes are probed; run fewer")
            if any(process.status("TracerPid")):
                raise CannotProbe("a debugger has it, whose breakpoints would clash with probes; detach that")
            sites = known[key] = known.get(key) or find_sites(elf, file)
            if not bpf.UPROBES.exists():
                raise CannotProbe(f"this kernel has no uprobes, or /sys is not mounted; {_NEEDED}")
            try:
                probes = Probes(process.pid, file.fileno(), sites, _RING_BYTES)
            except ProcessLookupError:
                return
            except OSError as error:
                unknown = f"the kernel refuses probes ({error.strerror}); {_NEEDED}"
                raise CannotProbe(_REFUSALS.get(error.errno or 0, unknown)) from None
            held.callback(probes.close)
            self._probed.append(_Probed(process, elf, probes))

    @property
    def has_any(self) -> bool:
        return bool(self._probed)

    def collect(self) -> None:
        is_full = sum(sum(probed.probes.counts()) for probed in self._probed) > MOST_EVENTS
        for probed in self._probed:
            probed.content.append(probed.probes.ring.take())
            if is_full:
                self._give_up(probed, f"only the first {MOST_EVENTS:,} events are kept; record a shorter run")
            elif probed.probes.lost:
                self._give_up(probed, "its events came faster than they could be read; record a lighter load")
            for primitive in probed.too_frequent():
                probed.partial.add(primitive)
                probed.probes.detach(primitive)
                why = f"it blocks on {_WORDS[primitive]} so often that those probes were taken out, for speed"
                # net/http itself waits on a sync.Cond for each request, so that is no news.
                self._note(probed.name, f"{why}; record a lighter load too", primitive != Primitive.CONDITION)

    def _give_up(self, probed: _Probed, why: str) -> None:
        probed.partial.update(Primitive)
        probed.probes.detach(*Primitive)
        self._note(probed.name, why)

    def finish(self) -> None:
        for probed in self._probed:
            probed.content += probed.probes.ring.take(), probed.probes.ring.take()
            if probed.has_another_program():
                probed.content.clear()
                self._note(probed.name, "it ran another program meanwhile; record again")

    def _note(self, name: str, why: str, is_urgent: bool = True) -> None:
        if (note := f"{printable(name)}: {why}") not in self._notes:
            self._notes.append(note)
            if is_urgent:
                self._tell(f"Goroutines' waits will be missing from the stacks of {note}")

    def taken(self) -> GoProcesses:
        processes = []
        for probed in self._probed:
            stacks, events = decoded(bpf.records_in(b"".join(probed.content)), probed.code, probed.offset)
            identity = probed.process.pid, printable(probed.path), probed.inode % 2**63
            processes += [GoProcess(*identity, stacks, events, sorted(probed.partial))] if events else []
        return GoProcesses(processes, self._notes)


@contextlib.contextmanager
def probing(pids: Sequence[int], tell: Callable[[str], None], progress: Progress) -> Iterator[GoProbes]:
    """Of these processes, or of all. What they gave is `taken` after leaving."""
    is_over, probes = threading.Event(), GoProbes(tell)

    def follow() -> None:
        while probes.has_any and not is_over.wait(_ROUND_S):
            probes.collect()

    with contextlib.ExitStack() as held:
        probes.attach(pids, held, progress)
        follower = threading.Thread(target=follow, name="goroutines", daemon=True)
        follower.start()
        try:
            yield probes
        finally:
            is_over.set()
            follower.join()
        probes.finish()
