"""`--stacks`: samples each Python process of this machine during a run, and says which it cannot."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence

from bperf_gui.recording import machine
from bperf_gui.recording.austin import VERSIONS, Austin, Reading, austin_command
from bperf_gui.recording.processes import Process, cpu_times
from bperf_gui.recording.waiting import wait_until
from bperf_gui.state.stacks.python_file import DEEPEST, MOST_SAMPLES, PythonFrame, PythonStacks, Sample
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable

MOST_PROCESSES = 32
_PYTHON = re.compile(r"/(?:lib)?python(?P<major>\d)\.(?P<minor>\d+)(?P<build>[a-z]*)(\.so[\d.]*)?$")
_FRAME = re.compile(r"(.+):([^:]+):(\d{1,9})")
# perf is linked with Python for its scripts.
_OUR_OWN = re.compile(r"bperf_gui|/bperf\0|^([^\0]*/)?perf(_[\d.]+)?\0")
_FIRST_WITH_MAPS = 3, 12
_ATTACH_PATIENCE_S = 10
_ROUND_S = 0.2
# A new process may be about to exec, or still be loading its interpreter.
_LOOKS_AT_A_NEWCOMER = 3


class PythonSamplers:
    """Made by `sampling`. `tell` gets each warning as soon as it is known, from any thread."""

    def __init__(self, pids: Sequence[int], tell: Callable[[str], None]) -> None:
        self._pids, self._tell, self._command = pids, tell, austin_command()
        self._austins: list[Austin] = []
        self._looks: dict[int, int] = {}
        self._frames: dict[PythonFrame, int] = {}
        self._numbers: dict[bytes, int | None] = {}
        self._stacks: list[list[int]] = []
        self._samples: list[Sample] = []
        self._notes: list[str] = []

    def attach(self, progress: Progress) -> None:
        """To the processes that run now, the busiest first. Returns once each is read or has failed."""
        times = cpu_times()
        for pid in self._pids or sorted(times, key=lambda pid: -times[pid]):
            self._consider(Process(pid))
            self._looks[pid] = _LOOKS_AT_A_NEWCOMER

        def all_are_read() -> bool:
            self.collect()
            return all(austin.has_read for austin in self._austins)

        wait_until(all_are_read, progress, _ATTACH_PATIENCE_S)
        for austin in self._austins:
            if not austin.has_read:
                self._note(austin.name, "it has run no Python code that Austin can read so far")
        self._samples.clear()

    def look_for_newcomers(self) -> None:
        listed = () if self._pids else os.listdir(machine.PROC)  # noqa: PTH208 - Paths cost the traced CPUs.
        for pid in map(int, filter(str.isdigit, listed)):
            if (looks := self._looks.get(pid, 0)) < _LOOKS_AT_A_NEWCOMER:
                self._looks[pid] = _LOOKS_AT_A_NEWCOMER if self._consider(Process(pid)) else looks + 1

    def _consider(self, process: Process) -> bool:
        """Whether it is Python."""
        python = next(filter(None, (_PYTHON.search(file.path) for file in process.files())), None)
        if not python:
            return False
        if process.pid == os.getpid() or _OUR_OWN.search(machine.proc_text(f"{process.pid}/cmdline")):
            return True
        version = int(python["major"]), int(python["minor"])
        if version[0] != 3 or version[1] not in VERSIONS or python["build"]:
            remedy = f"run it on a standard build of 3.{VERSIONS[0]} to 3.{VERSIONS[-1]}"
            if version >= _FIRST_WITH_MAPS:
                remedy = f"start it with -X perf, or {remedy}"
            cause = f"Python {version[0]}.{version[1]}{python['build']} cannot be sampled"
            self._note(process.name, f"{cause}; {remedy}")
        elif not self._command:
            self._note(
                process.name, "install Austin (pip install 'austin-dist==3.7.*') and coreutils' stdbuf"
            )
        elif len(self._austins) >= MOST_PROCESSES:
            self._note(process.name, f"only {MOST_PROCESSES} processes are sampled; choose them with --pid")
        else:
            try:
                self._austins.append(Austin(self._command, process))
            except OSError as error:
                self._note(process.name, f"Austin cannot be started ({error.strerror})")
        return True

    def collect(self) -> None:
        for austin in list(self._austins):
            has_ended = austin.has_ended
            for reading in austin.readings():
                self._keep(austin, reading)
            if austin.has_lost_its_process:
                self._looks.pop(austin.process.pid, None)
                if austin.has_read:
                    self._notes.append(f"{printable(austin.name)} exited or ran another program meanwhile")
            elif not has_ended:
                continue
            elif austin.has_read:
                self._note(austin.name, "Austin ended before the run did; record again")
            elif machine.is_root():
                self._note(austin.name, "Austin finds no interpreter in it, or lacks CAP_SYS_PTRACE")
            else:
                self._note(austin.name, "Austin cannot read it; run bperf record under sudo")
            self._austins.remove(austin)
            austin.close()

    def _keep(self, austin: Austin, reading: Reading) -> None:
        if len(self._samples) >= MOST_SAMPLES:
            self._note(austin.name, f"only the first {MOST_SAMPLES:,} samples are kept; record a shorter run")
            return
        if reading.stack not in self._numbers:
            self._numbers[reading.stack] = self._new_stack(reading.stack.decode(errors="replace"))
        if (stack := self._numbers[reading.stack]) is not None:
            times = reading.after, reading.before
            self._samples.append(Sample(*times, austin.process.pid, reading.tid, austin.pid, stack))

    def _new_stack(self, text: str) -> int | None:
        """None for one that changed while it was read: Austin then marks a frame, or prints stray bytes."""
        found = [_FRAME.fullmatch(frame) for frame in text.split(";")]
        if not all(found) or len(found) > DEEPEST or not text.isprintable() or "\ufffd" in text:
            return None
        frames = (PythonFrame(frame[1], frame[2], int(frame[3])) for frame in found if frame)
        self._stacks.append([self._frames.setdefault(frame, len(self._frames)) for frame in frames])
        return len(self._stacks) - 1

    def _note(self, name: str, why: str) -> None:
        if (note := f"{printable(name)}: {why}") not in self._notes:
            self._notes.append(note)
            self._tell(f"Python's functions will be missing from the stacks of {note}")

    def taken(self) -> PythonStacks:
        return PythonStacks(list(self._frames), self._stacks, self._samples, list(dict.fromkeys(self._notes)))

    def close(self) -> None:
        while self._austins:
            self._austins.pop().close()


@contextlib.contextmanager
def sampling(
    pids: Sequence[int], tell: Callable[[str], None], progress: Progress
) -> Iterator[PythonSamplers]:
    """Of these processes, or of all. What they gave is `taken` after leaving."""
    is_over = threading.Event()
    with contextlib.closing(PythonSamplers(pids, tell)) as samplers:

        def follow() -> None:
            while not is_over.wait(_ROUND_S):
                samplers.collect()
                samplers.look_for_newcomers()
            samplers.collect()

        samplers.attach(progress)
        follower = threading.Thread(target=follow, name="python-stacks", daemon=True)
        follower.start()
        try:
            yield samplers
        finally:
            is_over.set()
            follower.join()
