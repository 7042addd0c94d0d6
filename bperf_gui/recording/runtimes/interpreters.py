"""`--stacks`: samples each Python and Ruby process of this machine during a run, and says which it cannot."""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence

from bperf_gui.recording import machine
from bperf_gui.recording.processes import Process, cpu_times
from bperf_gui.recording.runtimes.austin import VERSIONS, Austin, austin_command
from bperf_gui.recording.runtimes.rbspy import Rbspy
from bperf_gui.recording.runtimes.sampler import Sampler
from bperf_gui.recording.waiting import wait_until
from bperf_gui.state.stacks.script_file import DEEPEST, MOST_SAMPLES, Sample, ScriptFrame, ScriptStacks
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable

MOST_PROCESSES = 32
_PYTHON = re.compile(r"/(?:lib)?python(?P<major>\d)\.(?P<minor>\d+)(?P<build>[a-z]*)(\.so[\d.]*)?$")
_RUBY = re.compile(r"/(lib)?ruby[\d.-]*(\.so[\d.]*)?$")
# perf is linked with Python for its scripts.
_OUR_OWN = re.compile(r"bperf_gui|/bperf\0|^([^\0]*/)?perf(_[\d.]+)?\0")
_FIRST_WITH_MAPS = 3, 12
_ATTACH_PATIENCE_S = 10
_ROUND_S = 0.2
# A new process may be about to exec, or still be loading its interpreter.
_LOOKS_AT_A_NEWCOMER = 3


def _can_be_sampled(python: re.Match[str]) -> bool:
    return python["major"] == "3" and int(python["minor"]) in VERSIONS and not python["build"]


class Samplers:
    """Made by `sampling`. `tell` gets each warning as soon as it is known, from any thread."""

    def __init__(self, pids: Sequence[int], tell: Callable[[str], None]) -> None:
        self._pids, self._tell, self._command = pids, tell, austin_command()
        self._rbspy = shutil.which("rbspy")
        self._samplers: list[Sampler] = []
        self._looks: dict[int, int] = {}
        self._frames: dict[ScriptFrame, int] = {}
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
            return all(sampler.has_read for sampler in self._samplers)

        wait_until(all_are_read, progress, _ATTACH_PATIENCE_S)
        for sampler in self._samplers:
            if not sampler.has_read:
                self._note_of(sampler, f"it has run no code that {sampler.tool} can read so far")

    def look_for_newcomers(self) -> None:
        listed = () if self._pids else os.listdir(machine.PROC)  # noqa: PTH208 - Paths cost the traced CPUs.
        for pid in map(int, filter(str.isdigit, listed)):
            if (looks := self._looks.get(pid, 0)) < _LOOKS_AT_A_NEWCOMER:
                self._looks[pid] = _LOOKS_AT_A_NEWCOMER if self._consider(Process(pid)) else looks + 1

    def _consider(self, process: Process) -> bool:
        """Whether it is an interpreter."""
        paths = [file.path for file in process.files()]
        python = next(filter(None, map(_PYTHON.search, paths)), None)
        if not python and not any(map(_RUBY.search, paths)):
            return False
        if process.pid == os.getpid() or _OUR_OWN.search(machine.proc_text(f"{process.pid}/cmdline")):
            return True
        if python and not _can_be_sampled(python) and os.path.lexists(process.jit_map):
            return True  # It runs with -X perf.
        try:
            if len(self._samplers) >= MOST_PROCESSES:
                raise BperfError(f"only {MOST_PROCESSES} processes are sampled; choose them with --pid")
            self._samplers.append(self._of_python(process, python) if python else self._of_ruby(process))
        except (BperfError, OSError) as error:
            why = f"its sampler cannot be started ({error.strerror})" if isinstance(error, OSError) else error
            self._note("Python" if python else "Ruby", process.name, str(why))
        return True

    def _of_python(self, process: Process, python: re.Match[str]) -> Sampler:
        version = int(python["major"]), int(python["minor"])
        if not _can_be_sampled(python):
            remedy = f"run it on a standard build of 3.{VERSIONS[0]} to 3.{VERSIONS[-1]}"
            if version >= _FIRST_WITH_MAPS:
                remedy = f"start it with -X perf, or {remedy}"
            raise BperfError(f"Python {version[0]}.{version[1]}{python['build']} cannot be sampled; {remedy}")
        if not self._command:
            raise BperfError("install Austin (pip install 'austin-dist==3.7.*') and coreutils' stdbuf")
        return Austin(self._command, process)

    def _of_ruby(self, process: Process) -> Sampler:
        if not self._rbspy:
            raise BperfError("install rbspy, in a folder that is on root's PATH")
        return Rbspy(self._rbspy, process)

    def collect(self) -> None:
        for sampler in list(self._samplers):
            has_ended, is_lost = sampler.has_ended, sampler.has_lost_its_process
            if is_lost:
                sampler.stop()
            self._keep(sampler)
            if is_lost:
                self._looks.pop(sampler.process.pid, None)
                if sampler.has_read:
                    self._notes.append(f"{printable(sampler.name)} exited or ran another program meanwhile")
            elif not has_ended:
                continue
            elif sampler.has_read:
                self._note_of(sampler, f"{sampler.tool} ended before the run did; record again")
            elif machine.is_root():
                why = f"{sampler.tool} finds no interpreter that it knows in it, or lacks CAP_SYS_PTRACE"
                self._note_of(sampler, why)
            else:
                self._note_of(sampler, f"{sampler.tool} cannot read it; run bperf record under sudo")
            self._samplers.remove(sampler)
            sampler.close()

    def finish(self) -> None:
        self.collect()
        for sampler in self._samplers:
            sampler.stop()
            self._keep(sampler)

    def _keep(self, sampler: Sampler) -> None:
        for after, before, tid, text in sampler.readings():
            if len(self._samples) >= MOST_SAMPLES:
                self._note_of(sampler, f"only the first {MOST_SAMPLES:,} samples are kept; record less")
                return
            if text not in self._numbers:
                self._numbers[text] = self._new_stack(sampler.frames(text) or [])
            if (stack := self._numbers[text]) is not None:
                self._samples.append(Sample(after, before, sampler.process.pid, tid, sampler.tid, stack))

    def _new_stack(self, frames: list[ScriptFrame]) -> int | None:
        """None for one with stray bytes, which changed while it was read."""
        texts = [text for frame in frames for text in (frame.file, frame.function)]
        is_legible = all(text and text.isprintable() and "\ufffd" not in text for text in texts)
        if not is_legible or not 0 < len(frames) <= DEEPEST:
            return None
        self._stacks.append([self._frames.setdefault(frame, len(self._frames)) for frame in frames])
        return len(self._stacks) - 1

    def _note_of(self, sampler: Sampler, why: str) -> None:
        self._note(sampler.language, sampler.name, why)

    def _note(self, language: str, name: str, why: str) -> None:
        if (note := f"{printable(name)}: {why}") not in self._notes:
            self._notes.append(note)
            self._tell(f"{language}'s functions will be missing from the stacks of {note}")

    def taken(self) -> ScriptStacks:
        return ScriptStacks(list(self._frames), self._stacks, self._samples, list(dict.fromkeys(self._notes)))

    def close(self) -> None:
        while self._samplers:
            self._samplers.pop().close()


@contextlib.contextmanager
def sampling(pids: Sequence[int], tell: Callable[[str], None], progress: Progress) -> Iterator[Samplers]:
    """Of these processes, or of all. What they gave is `taken` after leaving."""
    is_over = threading.Event()
    with contextlib.closing(Samplers(pids, tell)) as samplers:

        def follow() -> None:
            while not is_over.wait(_ROUND_S):
                samplers.collect()
                samplers.look_for_newcomers()
            samplers.finish()

        samplers.attach(progress)
        follower = threading.Thread(target=follow, name="samplers", daemon=True)
        follower.start()
        try:
            yield samplers
        finally:
            is_over.set()
            follower.join()
