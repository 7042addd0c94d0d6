"""Records with LTTng: the kernel, the program's user space, or both."""

import contextlib
import ctypes.util
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers.tracer import TOOL_PATIENCE_S, Diagnosis, Tracer, last_line, run_tool
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

# LTTng accepts a name that this kernel lacks.
KERNEL_EVENTS = (
    "sched_switch",
    "sched_waking",
    "sched_wakeup_new",
    "sched_process_fork",
    "sched_process_exec",
    "sched_process_exit",
    "sched_process_free",
    "irq_*",
    "timer_hrtimer_expire_entry",
    "timer_hrtimer_expire_exit",
    "block_rq_complete",
    "net_dev_queue",
    "net_if_receive_skb",
    "kmem_mm_page_alloc_extfrag",
    "mm_vmscan_memcg_reclaim_begin",
    "mm_vmscan_memcg_reclaim_end",
    "mm_vmscan_direct_reclaim_begin",
    "mm_vmscan_direct_reclaim_end",
    "lttng_statedump_start",
    "lttng_statedump_end",
    "lttng_statedump_process_state",
    "lttng_statedump_process_pid_ns",
    "lttng_statedump_process_net_ns",
    "lttng_statedump_file_descriptor",
    "lttng_statedump_network_interface",
    "lttng_statedump_interrupt",
)
MALLOC_LIBRARY = "lttng-ust-libc-wrapper"
FUNCTIONS_LIBRARY = "lttng-ust-cyg-profile"
FORK_LIBRARY = "lttng-ust-fork"  # Without it, a forked child logs its parent's ids.
SUBBUFFERS = 8
DAEMON_PATIENCE_S = 60

CLIENT = ("lttng", "--no-sessiond")
_INSTALL_TOOLS = "install lttng-tools"
_INSTALL_UST = "install LTTng-UST (Debian and Ubuntu: liblttng-ust-dev; Fedora: lttng-ust)"


def _module_tool(name: str, *arguments: str) -> str:
    program = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    return run_tool([program or name, *arguments, "lttng-tracer"], patience=60)


def _module_obstacle() -> Diagnosis | None:
    if (machine.PROC / "lttng").exists():
        return None
    try:
        _module_tool("modinfo", "--filename")
    except BperfError:
        remedy = "install lttng-modules-dkms and this kernel's headers"
        return Diagnosis("lttng", False, "this kernel has no LTTng modules", remedy)
    if machine.is_root():
        try:  # Only a trial shows whether the kernel accepts the modules' signature and version.
            _module_tool("modprobe")
        except BperfError as error:
            remedy = "rebuild lttng-modules-dkms for this kernel, and under Secure Boot enrol its signing key"
            cause = str(error).rpartition(": ")[2]
            return Diagnosis("lttng", False, f"the LTTng modules do not load ({cause})", remedy)
        with contextlib.suppress(BperfError):  # Fails if another session uses the modules.
            _module_tool("modprobe", "--remove")
    return None


def lost_events(listing: str) -> str:
    lost = sum(map(int, re.findall(r"<discarded_events>(\d+)<", listing)))
    return f"{lost:,} events" if lost else ""


def _has_tools() -> bool:
    return bool(shutil.which("lttng") and shutil.which("lttng-sessiond"))


class Lttng(Tracer):
    name = "lttng"
    usual_event_bytes = 32

    def __init__(self, plan: RecordingPlan) -> None:
        super().__init__(plan)
        self._home = ""
        self._created = False

    @staticmethod
    def diagnose() -> Diagnosis:
        if not _has_tools():
            return Diagnosis(
                "lttng", False, "lttng is not installed", f"{_INSTALL_TOOLS} and lttng-modules-dkms"
            )
        if obstacle := _module_obstacle():
            return obstacle
        if not machine.is_root():
            try:
                run_tool([*CLIENT, "list", "--kernel"], patience=20)
            except BperfError:
                remedy = (
                    "run bperf record under sudo, or join the group tracing and start lttng-sessiond as root"
                )
                return Diagnosis("lttng", False, "no session daemon lets this user trace the kernel", remedy)
        return Diagnosis("lttng", True, "tools and kernel modules are installed")

    @staticmethod
    def diagnose_user_space() -> Diagnosis:
        if not _has_tools():
            return Diagnosis("lttng-ust", False, "lttng is not installed", _INSTALL_TOOLS)
        if not ctypes.util.find_library(MALLOC_LIBRARY):
            return Diagnosis("lttng-ust", False, "the preload libraries are not installed", _INSTALL_UST)
        return Diagnosis("lttng-ust", True, "--malloc, --functions and --user-space-only can be used")

    def preloads(self) -> list[str]:
        wanted = {
            MALLOC_LIBRARY: self.plan.malloc,
            FUNCTIONS_LIBRARY: self.plan.functions,
            FORK_LIBRARY: self.plan.traces_user_space,
        }
        return [ctypes.util.find_library(name) or f"lib{name}.so" for name in wanted if wanted[name]]

    def environment(self) -> dict[str, str]:
        # A plain user's daemon is found through this folder; root's is in a fixed place.
        return {"LTTNG_HOME": self._home} if self._home and not machine.is_root() else {}

    def _user_events(self) -> list[str]:
        events = ["lttng_ust_libc:*"] if self.plan.malloc else []
        if self.plan.functions:
            events += ["lttng_ust_cyg_profile:*", "lttng_ust_statedump:*"]
        return events + list(self.plan.user_events)

    def setup(self, trace: Path) -> list[list[str]]:
        session = f"--session={self.session}"
        buffers = [f"--subbuf-size={self.buffer_mib * 1024 // SUBBUFFERS}k", f"--num-subbuf={SUBBUFFERS}"]
        steps = [["create", self.session, f"--output={trace}"]]
        if not self.plan.user_space_only:
            steps += [
                ["enable-channel", "--kernel", session, *buffers, "kernel"],
                ["enable-event", "--kernel", session, "--channel=kernel", ",".join(KERNEL_EVENTS)],
                ["enable-event", "--kernel", session, "--channel=kernel", "--syscall", "--all"],
            ]
        if self.plan.traces_user_space:
            channel = ["--userspace", session, "--channel=user"]
            steps += [
                ["enable-channel", "--userspace", session, *buffers, "user"],
                [
                    "add-context",
                    *channel,
                    "--type=vtid",
                    "--type=vpid",
                    "--type=procname",
                    *["--type=ip"] * self.plan.malloc,
                ],
                ["enable-event", *channel, "--", ",".join(dict.fromkeys(self._user_events()))],
            ]
        return [*steps, ["start", self.session]]

    def script(self, trace: Path, workload: str) -> list[str]:
        setup = [shlex.join(["lttng", *step]) for step in self.setup(trace)]
        return [*setup, workload, f"lttng stop {self.session}", f"lttng destroy {self.session}"]

    def _lttng(self, *arguments: str) -> str:
        return run_tool([*CLIENT, *arguments], {"LTTNG_HOME": self._home})

    def _listing(self) -> str | None:
        """The daemon's sessions as XML, or None if there is no daemon."""
        with contextlib.suppress(BperfError):
            return self._lttng("--mi=xml", "list")
        return None

    @contextlib.contextmanager
    def prepared(self, progress: Progress) -> Iterator[None]:
        # In the user's own home, `lttng create` would replace their current session.
        with tempfile.TemporaryDirectory(prefix="bperf-") as self._home, contextlib.ExitStack() as held:
            if self._listing() is None:
                self._start_daemon(held, progress)
            yield

    def _start_daemon(self, held: contextlib.ExitStack, progress: Progress) -> None:
        # Loading an empty folder keeps the daemon from starting the machine's automatic sessions.
        command = ["lttng-sessiond", f"--load={self._home}"]
        command += ["--no-kernel"] if self.plan.user_space_only else []
        log = Path(self._home, "daemon.log")
        with log.open("wb") as messages:
            daemon = subprocess.Popen(
                command,
                env=os.environ | {"LTTNG_HOME": self._home},
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
                start_new_session=True,
            )
        held.callback(self._stop_daemon, daemon)
        wait_until(lambda: daemon.poll() is not None or bool(self._listing()), progress, DAEMON_PATIENCE_S)
        if self._listing() is None:
            cause = last_line(log.read_text(errors="replace")) or "it gives no answer"
            raise BperfError(f"lttng-sessiond did not start: {cause}")

    def _stop_daemon(self, daemon: subprocess.Popen[bytes]) -> None:
        # Root's daemon serves the whole machine, so somebody may have begun to use it.
        sessions = re.findall(r"<session><name>(.*?)</name>", self._listing() or "")
        if daemon.poll() is None and set(sessions) - {self.session}:
            self.warnings.append(
                f"lttng-sessiond ({daemon.pid}) is left running, as another session now uses it"
            )
            return
        daemon.terminate()
        try:
            daemon.wait(TOOL_PATIENCE_S)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()

    def start(self, trace: Path, progress: Progress) -> None:
        for step in self.setup(trace):
            progress.check()
            self._lttng(*step)
            self._created = True

    def stop(self) -> None:
        self._lttng("stop", self.session)

    def save(self, trace: Path, progress: Progress) -> str:
        channels = self._lttng("--mi=xml", "list", self.session)
        self._lttng("destroy", self.session)
        self._created = False
        if not any(trace.rglob("metadata")):
            raise BperfError("LTTng recorded nothing: is the program statically linked, or setuid?")
        if self.plan.traces_user_space and not any(trace.glob("ust/**/metadata")):
            self.warnings.append(f"{trace.name} has no user-space events: is the program statically linked?")
        return lost_events(channels)

    def release(self) -> None:
        if self._created:
            self._created = False
            try:
                self._lttng("destroy", self.session)
            except BperfError as error:
                self.warnings.append(f"the LTTng session {self.session} may be left: {error}")
