"""perf in its ring mode: the kernel overwrites the oldest events, and perf sleeps until it is signalled."""

import dataclasses
import shlex
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.remote import perf_command_there
from bperf_gui.recording.shell import Refused
from bperf_gui.recording.tracers.stacks import SAMPLES_PER_S
from bperf_gui.recording.tracers.tracer import TOOL_PATIENCE_S
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.watching.target import Target

# Names and mappings are overwritten like events, so perf lists them anew with each dump. Its notes of BPF
# programs would grow without end.
_RING_MODE = ["--overwrite", "--switch-output=signal", "--tail-synthesize", "--no-buildid", "--no-bpf-event"]
_USUAL_MIB, _USUAL_TOTAL_MIB = 64, 1024
_FIRST_DESCRIPTOR = 5
# Listing every process's mappings is most of a dump's work, and only stacks need them.
_NO_MAPPINGS = "--synth=task,cgroup"
_TRY_NO_MAPPINGS = f"perf record --event=dummy {_NO_MAPPINGS} --no-buildid --output=/dev/null -- true"


def usual_ring_mib(target: Target, asked: int | None) -> int:
    """For each CPU."""
    (meminfo,) = target.read([target.proc / "meminfo"])
    usual = max(min(_USUAL_MIB, _USUAL_TOTAL_MIB // target.cpus), 1)
    return machine.buffer_mib(asked, usual, meminfo, target.cpus)


def _without_copies_in_kernel(words: list[str]) -> list[str]:
    """Takes CPU samples in the kernel with frame pointers, by an event of their own.

    Where Linux 6.1 is asked to copy the stack of an exiting task, it writes beyond the record. In a ring
    that is written backwards, that wipes the record before it, and perf finds nothing that is older.
    """
    in_kernel = f"--event=cpu-clock/freq={SAMPLES_PER_S},call-graph=fp/k"
    return [
        part
        for word in words
        for part in ([f"{word}u", in_kernel] if word.startswith("--event=cpu-clock/") else [word])
    ]


def _command(target: Target, plan: RecordingPlan, name: str, progress: Progress) -> list[str]:
    perf, record, *options = perf_command_there(target.shell, plan, Path(f"{name}.data"), progress)
    mode = list(_RING_MODE)
    if plan.stacks is False and target.shell.succeeds(_TRY_NO_MAPPINGS, progress):
        mode.append(_NO_MAPPINGS)
    return [perf, record, *mode, *_without_copies_in_kernel(options), "cat"]


class Ring:
    """It ends with the target's shell. `number` tells apart the rings of one target."""

    def __init__(
        self, target: Target, plan: RecordingPlan, mib: int, number: int, progress: Progress
    ) -> None:
        self._target, self._name, self.mib = target, f"ring{number}", mib
        name, held = self._name, _FIRST_DESCRIPTOR + number
        try:
            plan = dataclasses.replace(plan, buffer_mib=mib)
            command = shlex.join(_command(target, plan, name, progress))
            # If perf ended by itself, it would first write its rings. `cat` ends it if the shell is killed.
            target.shell.at_exit(f"kill -9 ${name}; exec {held}>&-; wait ${name}", progress)
            self._pid = target.run(
                f"mkfifo {name}.in {name}.out && "
                f"{{ {command} <{name}.in >{name}.out 2>>{name}.said & "
                f"{name}=$!; exec {held}>{name}.in 4<{name}.out; echo ${name}; }}"
            ).strip()
            target.shell.run(
                f"(echo >&{held}); read -r echo <&4 || {{ {name}=; cat {name}.said; false; }}", progress
            )
        except Refused as refusal:
            raise BperfError(f"perf did not start: {refusal}") from None
        self.status_file = Path("/proc", self._pid, "stat")

    @property
    def bytes_each(self) -> int:
        return self.mib << 20

    def require_running(self, status: str) -> None:
        """`status` is the text of `status_file`."""
        if status.rpartition(") ")[2][:1] in ("", "Z"):
            said = " ".join(self._target.run(f"{self._name}=; cat {self._name}.said || :").split())[:300]
            raise BperfError(f"perf ended: {said or 'it was killed'}")

    def dump(self, file: Path) -> None:
        """What came since the last dump, as far as the ring still has it."""
        name, target = self._name, self._target

        def is_written() -> bool:
            self.require_running(*target.read([self.status_file]))
            # perf gives the file a name with the time once it is whole.
            found = f'set -- {name}.data.[0-9]*; [ -e "$1" ] && mv "$1" {name}.dump'
            return target.shell.succeeds(found, Progress())

        target.run(f": >{name}.said; kill -USR2 {self._pid} || :")
        if not wait_until(is_written, Progress(), TOOL_PATIENCE_S):
            raise BperfError(f"perf did not write its ring in {TOOL_PATIENCE_S} s")
        target.move_here(f"{name}.dump", file)
