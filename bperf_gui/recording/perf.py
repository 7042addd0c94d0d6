"""Records with `perf record`, on all CPUs.

perf's own workload is `cat`: its echo tells that the events are on, and the end of its input ends the
recording, even if this program is killed. The real workload runs beside it, as the calling user.
"""

import contextlib
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
from io import FileIO
from pathlib import Path

from bperf_gui.recording import machine, tracefs
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracer import TOOL_PATIENCE_S, Diagnosis, Tracer, last_line, run_tool
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_INSTALL = "install perf (Debian: linux-perf; Ubuntu: linux-tools-generic; Fedora: perf)"


def _has_capabilities(program: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(os.getxattr(program, "security.capability"))
    return False


class Perf(Tracer):
    name = "perf"
    suffix = ".data"

    def __init__(self, plan: RecordingPlan) -> None:
        super().__init__(plan)
        self._held = contextlib.ExitStack()

    @staticmethod
    def diagnose() -> Diagnosis:
        program = shutil.which("perf")
        if program is None:
            return Diagnosis("perf", False, "perf is not installed", _INSTALL)
        try:
            version = last_line(run_tool(["perf", "--version"], patience=20))
        except BperfError:  # Ubuntu's perf is a wrapper, which fails without the running kernel's package.
            return Diagnosis("perf", False, "perf is installed but does not run", _INSTALL)
        if obstacle := tracefs.obstacle("perf"):
            return obstacle
        paranoid = machine.proc_text("sys/kernel/perf_event_paranoid").strip()
        if not paranoid:
            return Diagnosis(
                "perf", False, "this kernel has no perf events", "boot one with CONFIG_PERF_EVENTS"
            )
        if not (machine.is_root() or int(paranoid) < 0 or _has_capabilities(program)):
            remedy = "run bperf record under sudo, or: sudo sysctl kernel.perf_event_paranoid=-1"
            return Diagnosis("perf", False, f"kernel.perf_event_paranoid is {paranoid}", remedy)
        return Diagnosis("perf", True, version)

    def _command(self, trace: Path) -> list[str]:
        command = ["perf", "record", "--all-cpus", "--clockid=CLOCK_MONOTONIC", "--no-buildid-cache"]
        command += [f"--mmap-pages={self.buffer_mib}M", f"--output={trace}"]
        command += [f"--event={name}" for name in tracefs.present(tracefs.TRACEPOINTS)]
        for name in tracefs.present(tracefs.RAW_SYSCALLS):
            command += [f"--event={name}", "--exclude-perf"]  # Or it would record its own writes without end.
        return [*command, "--"]

    def script(self, trace: Path, workload: str) -> list[str]:
        return [f"{shlex.join(self._command(trace))} {workload}"]

    def start(self, trace: Path, progress: Progress) -> None:
        self._messages = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        perf_input, self._input = self._pipe()
        echo, perf_output = self._pipe()
        self._input.write(b"\n")
        with perf_input, perf_output:
            self._process = subprocess.Popen(
                [*self._command(trace), "cat"],
                stdin=perf_input,
                stdout=perf_output,
                stderr=self._messages,
                start_new_session=True,
            )
        self._held.callback(self._kill)
        if not wait_until(lambda: bool(select.select([echo], [], [], 0)[0]), progress, TOOL_PATIENCE_S):
            raise BperfError(f"perf did not start in {TOOL_PATIENCE_S} s")
        if not echo.read(1):
            raise self._failure()

    def _pipe(self) -> tuple[FileIO, FileIO]:
        reading, writing = os.pipe()
        return self._held.enter_context(FileIO(reading)), self._held.enter_context(FileIO(writing, "w"))

    def _said(self) -> str:
        self._messages.seek(0)
        return self._messages.read().decode(errors="replace")

    def _failure(self) -> BperfError:
        # perf explains itself over many lines, the cause first.
        cause = " ".join(self._said().split())[:300]
        return BperfError(f"perf record failed: {cause or 'it ended without a word'}")

    def stop(self) -> None:
        if self._process.poll() is not None:
            raise self._failure()
        self._input.close()

    def save(self, trace: Path, progress: Progress) -> str:
        wait_until(lambda: self._process.poll() is not None, progress)
        if self._process.returncode:
            raise self._failure()
        lost = re.search(r"lost (\d+) chunks", self._said())
        return f"{lost[1]} chunks of events" if lost else ""

    def _kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def release(self) -> None:
        self._held.close()
