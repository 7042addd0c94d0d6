"""Records with `perf record`, on all CPUs or in chosen processes.

perf's own workload is `cat`: its echo tells that the events are on, and the end of its input ends the
recording, even if this program is killed. The real workload runs beside it, as the calling user.
"""

import contextlib
import os
import platform
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers import tracefs
from bperf_gui.recording.tracers.stacks import Pace, cpu_samples, first_orders, sampled_events, wait_stacks
from bperf_gui.recording.tracers.tracer import TOOL_PATIENCE_S, Diagnosis, Tracer, last_line, run_tool
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_INSTALL = "install perf (Debian: linux-perf; Ubuntu: linux-tools-generic; Fedora: perf)"
LACKS_TRACEPOINTS = re.compile(r"libtraceevent: *\[ *OFF")
"""In the answer to `perf version --build-options`."""
# The highest kernel.perf_event_paranoid at which a plain user gets each of these.
_ALL_CPUS, _OWN_CALLS, _OWN_SWITCHES = -1, 1, 2
_CONTAINER_OPTIONS = ["--all-cgroups", "--namespaces"]
# It takes orders for single events, and has the kernel note each mapping's build id.
_FIRST_WITH_ORDERS = 5, 12
_ORDER_DONE = re.compile(r"Event \S+ (en|dis)abled")
_TRIAL = ["perf", "record", "--event=dummy", "--no-buildid", "--no-buildid-cache", "--output=/dev/null"]


def _has_capabilities(program: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(os.getxattr(program, "security.capability"))
    return False


def _installation() -> Diagnosis:
    if shutil.which("perf") is None:
        return Diagnosis("perf", False, "perf is not installed", _INSTALL)
    try:
        return Diagnosis("perf", True, last_line(run_tool(["perf", "--version"], patience=20)))
    except BperfError:  # Ubuntu's perf is a wrapper, which fails without the running kernel's package.
        return Diagnosis("perf", False, "perf is installed but does not run", _INSTALL)


def _knows_tracepoints() -> bool:
    with contextlib.suppress(BperfError):  # An old perf has no such option, and has the library built in.
        return not LACKS_TRACEPOINTS.search(run_tool(["perf", "version", "--build-options"], patience=20))
    return True


def reads_compressed() -> bool:
    with contextlib.suppress(BperfError):
        return bool(
            re.search(r"zstd: *\[ *on", run_tool(["perf", "version", "--build-options"], patience=20))
        )
    return False


def _refusal(highest: int) -> Diagnosis | None:
    paranoid = machine.proc_text("sys/kernel/perf_event_paranoid").strip()
    if not paranoid:
        return Diagnosis("perf", False, "this kernel has no perf events", "boot one with CONFIG_PERF_EVENTS")
    if machine.is_root() or int(paranoid) <= highest or _has_capabilities(shutil.which("perf") or ""):
        return None
    remedy = f"run bperf record under sudo, or: sudo sysctl kernel.perf_event_paranoid={highest}"
    return Diagnosis("perf", False, f"kernel.perf_event_paranoid is {paranoid}", remedy)


def _works_here(command: list[str]) -> bool:
    with contextlib.suppress(BperfError):
        run_tool(command, patience=60)
        return True
    return False


def _is_recent() -> bool:
    """Both perf and the kernel."""
    found = (re.search(r"(\d+)\.(\d+)", text) for text in (_installation().detail, platform.release()))
    return all(version and (int(version[1]), int(version[2])) >= _FIRST_WITH_ORDERS for version in found)


def lost_events(messages: str) -> str:
    lost = re.search(r"lost (\d+) chunks", messages)
    return f"{lost[1]} chunks of events" if lost else ""


class Perf(Tracer):
    name = "perf"
    suffix = ".data"

    def __init__(self, plan: RecordingPlan, is_local: bool = True) -> None:
        super().__init__(plan)
        self._held = contextlib.ExitStack()
        self._stack_options: list[str] = []
        self._pace: Pace | None = None
        # Nothing here could thin out another machine's stacks, so it takes them only when asked.
        self._on_every_wait = wait_stacks(plan) if is_local or plan.stacks else {}
        self._is_paced = False
        self._container_options = _CONTAINER_OPTIONS

    def try_options(self, works: Callable[[list[str]], bool]) -> None:
        """Only a trial shows whether this perf, this kernel and this user can record containers."""
        if not works([*_TRIAL, *_CONTAINER_OPTIONS, "--", "true"]):
            self._container_options = [
                option for option in _CONTAINER_OPTIONS if works([*_TRIAL, option, "--", "true"])
            ]

    @contextlib.contextmanager
    def prepared(self, progress: Progress) -> Iterator[None]:
        if not self.plan.pids:
            self.try_options(_works_here)
            if self.plan.stacks is not False and _is_recent():
                self._try_sampling()
        yield

    def _try_sampling(self) -> None:
        self._stack_options = ["--buildid-mmap"] if self.plan.stacks else []
        sampled = [] if self.plan.every_wait else sampled_events(self.plan)
        if sampled and _works_here([*_TRIAL, *sampled[:2], "--", "true"]):
            self._stack_options += sampled
            self._on_every_wait, self._is_paced = {}, True

    @staticmethod
    def diagnose() -> Diagnosis:
        if not (installed := _installation()).works:
            return installed
        if not _knows_tracepoints():
            detail = "this perf is built without libtraceevent, so it cannot record tracepoints"
            return Diagnosis("perf", False, detail, "install one that has it, such as Debian's or Fedora's")
        return tracefs.obstacle("perf") or _refusal(_ALL_CPUS) or installed

    def command(
        self, trace: Path, present: Callable[[tuple[str, ...]], list[str]] = tracefs.present
    ) -> list[str]:
        command = ["perf", "record", "--all-cpus", "--clockid=CLOCK_MONOTONIC", "--no-buildid-cache"]
        if self.plan.stacks:  # On a busy machine perf would give up a process's mappings after 0.5 s.
            command.append("--proc-map-timeout=10000")
        command += [f"--mmap-pages={self.buffer_mib}M", f"--output={trace}"]
        command += self._container_options
        for name in present(tracefs.TRACEPOINTS):
            terms = self._on_every_wait.get(name)
            command.append(f"--event={name}/{terms}/" if terms else f"--event={name}")
        if self.plan.stacks is not False:
            command.append(f"--event={cpu_samples(self.plan)}")
        for name in present(tracefs.RAW_SYSCALLS):
            command += [f"--event={name}", "--exclude-perf"]  # Else perf records its own writes without end.
        return [*command, *self._stack_options, "--"]

    def script(self, trace: Path, workload: str) -> list[str]:
        lines = [f"{shlex.join(self.command(trace))} {workload}"]
        if self._on_every_wait and not self.plan.every_wait and not self.plan.pids:
            lines.insert(0, "# On a busy machine, only a sample of the waits gives its stack")
        return lines

    def start(self, trace: Path, progress: Progress) -> None:
        self._messages = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        perf_input, self._input = self._pipe()
        echo, perf_output = self._pipe()
        self._input.write(b"\n")
        perf_orders, self._orders = self._pipe()
        os.set_blocking(self._orders.fileno(), False)
        command = self.command(trace)
        if self._is_paced:
            command.insert(2, f"--control=fd:{perf_orders.fileno()}")
            self._orders.write(first_orders(self.plan).encode())
        with perf_input, perf_output, perf_orders:
            self._process = subprocess.Popen(
                [*command, "cat"],
                pass_fds=[perf_orders.fileno()],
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
        self._pace = Pace(self.plan) if self._is_paced else None

    def tend(self) -> None:
        if self._pace and (orders := self._pace.orders()):
            with contextlib.suppress(BrokenPipeError):  # `stop` says why perf has ended.
                self._orders.write(orders.encode())

    def _pipe(self) -> tuple[FileIO, FileIO]:
        reading, writing = os.pipe()
        return self._held.enter_context(FileIO(reading)), self._held.enter_context(FileIO(writing, "w"))

    def _said(self) -> str:
        self._messages.seek(0)
        return _ORDER_DONE.sub("", self._messages.read().decode(errors="replace"))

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
        return lost_events(self._said())

    def _kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def release(self) -> None:
        self._held.close()


class AttachedPerf(Perf):
    """Follows the plan's processes alone, which a plain user may do with their own."""

    def __init__(self, plan: RecordingPlan) -> None:
        super().__init__(plan)
        self._sees_calls = tracefs.is_readable() and not _refusal(_OWN_CALLS) and _knows_tracepoints()
        self.warnings.append(
            "--pid records neither wake-ups nor packets, so waits have no cause; for those, record the whole "
            "machine under sudo"
            if self._sees_calls
            else "--pid could record only context switches and CPU samples, so no request can be found; "
            f"system calls need root, or kernel.perf_event_paranoid={_OWN_CALLS} and a readable tracefs"
        )

    @staticmethod
    def diagnose() -> Diagnosis:
        installed = _installation()
        return (installed.works and _refusal(_OWN_SWITCHES)) or installed

    def command(
        self, trace: Path, present: Callable[[tuple[str, ...]], list[str]] = tracefs.present
    ) -> list[str]:
        command = ["perf", "record", f"--pid={','.join(map(str, self.plan.pids))}"]
        command += ["--clockid=CLOCK_MONOTONIC", "--no-buildid-cache", f"--output={trace}"]
        # A plain user may lock little memory, and perf's own default fits that.
        command += [f"--mmap-pages={self.buffer_mib}M"] if self.plan.buffer_mib or machine.is_root() else []
        command += ["--switch-events", "--sample-cpu", f"--event={cpu_samples(self.plan)}"]
        command += [f"--event={name}" for name in present(tracefs.RAW_SYSCALLS) if self._sees_calls]
        return [*command, "--"]

    def stop(self) -> None:
        self._input.close()  # perf may have ended by itself, with the last of its processes.

    def save(self, trace: Path, progress: Progress) -> str:
        wait_until(lambda: self._process.poll() is not None, progress)
        # Where it ends by itself, perf terminates `cat` and then passes that signal on as its own status.
        if self._process.returncode not in (0, -signal.SIGTERM):
            raise self._failure()
        return lost_events(self._said())
