"""Records with ftrace, in an instance of its own: nobody else's buffer or settings are touched."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers import tracefs
from bperf_gui.recording.tracers.tracer import Diagnosis, Tracer
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_LOSSES = re.compile(r"^(?:overrun|commit overrun|dropped events): (\d+)", re.MULTILINE)
# New kernels copy the first bytes that a program writes into the trace, unless this is 0. Old ones lack it.
_USER_BYTES = "syscall_user_buf_size"


def lost_events(statistics: str) -> str:
    lost = sum(map(int, _LOSSES.findall(statistics)))
    return f"{lost:,} events" if lost else ""


def forgotten_size(before: str, after: str) -> str | None:
    """What the main buffer's size must be set to, given its text before and after an instance's first use.

    That buffer stays tiny until its own first use. Some kernels, 6.1 among them, take an instance's for
    that, and would leave the next person a few kilobytes.
    """
    promised = re.search(r"expanded: (\d+)", before)
    return promised[1] if promised and "expanded" not in after else None


def setting_command(instance: Path, file: str, value: str) -> str:
    place = shlex.quote(str(instance / file))
    return (f"[ ! -e {place} ] || " if file == _USER_BYTES else "") + f"echo {shlex.quote(value)} > {place}"


class Ftrace(Tracer):
    name = "ftrace"
    suffix = ".txt"
    usual_buffer_mib = 128  # Nothing drains the buffer, so it must hold a whole run.

    def __init__(self, plan: RecordingPlan) -> None:
        super().__init__(plan)
        self._instance = (tracefs.mount_point() or tracefs.USUAL_PLACE) / "instances" / self.session

    @staticmethod
    def diagnose() -> Diagnosis:
        root = tracefs.mount_point()
        if obstacle := tracefs.obstacle("ftrace"):
            return obstacle
        if root is None or not os.access(root / "instances", os.W_OK):
            remedy = "run bperf record under sudo, with tracefs mounted for writing"
            return Diagnosis("ftrace", False, f"{root}/instances cannot be written", remedy)
        return Diagnosis("ftrace", True, f"tracefs at {root}")

    def settings(
        self, present: Callable[[tuple[str, ...]], list[str]] = tracefs.present
    ) -> list[tuple[str, str]]:
        # Named calls need no table of numbers for the architecture, but not every kernel has them.
        calls = present(("syscalls:*",)) or present(tracefs.RAW_SYSCALLS)
        return [
            ("tracing_on", "0"),
            ("trace_clock", "mono"),
            ("buffer_size_kb", str(self.buffer_mib * 1024)),
            ("trace_options", "record-tgid"),
            # Overwritten events are counted in the trace's header; events dropped at the end would not be.
            ("trace_options", "overwrite"),
            (_USER_BYTES, "0"),
            ("set_event", " ".join(present(tracefs.TRACEPOINTS) + calls)),
            ("tracing_on", "1"),
        ]

    def script(self, trace: Path, workload: str) -> list[str]:
        return [
            shlex.join(["mkdir", str(self._instance)]),
            *(setting_command(self._instance, file, value) for file, value in self.settings()),
            workload,
            setting_command(self._instance, "tracing_on", "0"),
            shlex.join(["cp", str(self._instance / "trace"), str(trace)]),
            shlex.join(["rmdir", str(self._instance)]),
        ]

    def _set(self, file: str, value: str) -> None:
        try:
            (self._instance / file).write_text(value + "\n")
        except OSError as error:
            raise BperfError(f"{self._instance / file}: cannot be set to {value}: {error.strerror}") from None

    def start(self, trace: Path, progress: Progress) -> None:
        main_size = self._instance.parent.parent / "buffer_size_kb"
        before = main_size.read_text()
        self._instance.mkdir()
        try:
            for file, value in self.settings():
                if file != _USER_BYTES or (self._instance / file).exists():
                    self._set(file, value)
        finally:
            if size := forgotten_size(before, main_size.read_text()):
                main_size.write_text(size)

    def stop(self) -> None:
        self._set("tracing_on", "0")

    def save(self, trace: Path, progress: Progress) -> str:
        with (self._instance / "trace").open("rb", buffering=0) as source, trace.open("xb") as copy:
            while text := source.read(1 << 20):
                progress.check()
                copy.write(text)
        return lost_events("".join(file.read_text() for file in self._instance.glob("per_cpu/*/stats")))

    def release(self) -> None:
        try:
            self._instance.rmdir()
        except FileNotFoundError:
            pass
        except OSError as error:
            self.warnings.append(f"{self._instance} is left ({error.strerror}); remove it with rmdir")
