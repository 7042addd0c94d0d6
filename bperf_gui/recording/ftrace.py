"""Records with ftrace, in an instance of its own: nobody else's buffer or settings are touched."""

import os
import re
import shlex
from pathlib import Path

from bperf_gui.recording import tracefs
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracer import Diagnosis, Tracer
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_LOSSES = re.compile(r"^(?:overrun|commit overrun|dropped events): (\d+)", re.MULTILINE)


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

    def _settings(self) -> list[tuple[str, str]]:
        # Named calls need no table of numbers for the architecture, but not every kernel has them.
        calls = tracefs.present(("syscalls:*",)) or tracefs.present(tracefs.RAW_SYSCALLS)
        return [
            ("tracing_on", "0"),
            ("trace_clock", "mono"),
            ("buffer_size_kb", str(self.buffer_mib * 1024)),
            ("trace_options", "record-tgid"),
            # An overwritten start shows in the trace's header; a dropped end would not.
            ("trace_options", "overwrite"),
            ("set_event", " ".join(tracefs.present(tracefs.TRACEPOINTS) + calls)),
            ("tracing_on", "1"),
        ]

    def script(self, trace: Path, workload: str) -> list[str]:
        def echo(file: str, value: str) -> str:
            return f"echo {shlex.quote(value)} > {shlex.quote(str(self._instance / file))}"

        return [
            shlex.join(["mkdir", str(self._instance)]),
            *(echo(file, value) for file, value in self._settings()),
            workload,
            echo("tracing_on", "0"),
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
        promised = re.search(r"expanded: (\d+)", main_size.read_text())
        self._instance.mkdir()
        try:
            for file, value in self._settings():
                self._set(file, value)
        finally:
            # The main buffer stays tiny until its first use. Some kernels, 6.1 among them, take an
            # instance's first use for that, and would leave the next person a few kilobytes.
            if promised and "expanded" not in main_size.read_text():
                main_size.write_text(promised[1])

    def stop(self) -> None:
        self._set("tracing_on", "0")

    def save(self, trace: Path, progress: Progress) -> str:
        with (self._instance / "trace").open("rb", buffering=0) as source, trace.open("xb") as copy:
            while text := source.read(1 << 20):
                progress.check()
                copy.write(text)
        statistics = "".join(file.read_text() for file in self._instance.glob("per_cpu/*/stats"))
        lost = sum(map(int, _LOSSES.findall(statistics)))
        return f"{lost:,} events" if lost else ""

    def release(self) -> None:
        try:
            self._instance.rmdir()
        except FileNotFoundError:
            pass
        except OSError as error:
            self.warnings.append(f"{self._instance} is left ({error.strerror}); remove it with rmdir")
