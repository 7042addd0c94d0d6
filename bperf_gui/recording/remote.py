"""Traces another machine. It needs a shell and a tracer there, and no B-Perf."""

import contextlib
import dataclasses
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from bperf_gui.recording import machine
from bperf_gui.recording.code.remote_code import RemoteCode
from bperf_gui.recording.containers import Census
from bperf_gui.recording.plan import Host, RecordingPlan
from bperf_gui.recording.shell import Refused, Shell, reached
from bperf_gui.recording.tracers import ftrace, lttng, perf, tracefs
from bperf_gui.recording.tracers.tracer import Tracer, last_line
from bperf_gui.state.containers import Containers
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_FIND_TRACEFS = f"""for place in "${{TRACEFS_PATH:-{tracefs.USUAL_PLACE}}}" /sys/kernel/debug/tracing; do
  if [ -r "$place/events/sched/sched_switch/format" ] || [ "$TRACEFS_PATH" ]; then echo "$place"; break; fi
done"""


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


class RemoteTracer(ABC):
    """One run on one machine. Its commands are those of the local tracer of the same name."""

    local: ClassVar[type[Tracer]]

    def __init__(
        self, host: Host, shell: Shell, plan: RecordingPlan, folder: Path, progress: Progress
    ) -> None:
        self.host, self._shell, self._folder, self._progress = host, shell, folder, progress
        self._trace = folder / f"trace{self.local.suffix}"
        cpus = last_line(self._run("getconf _NPROCESSORS_ONLN || nproc || :"))
        self.buffer_mib = machine.buffer_mib(
            plan.buffer_mib,
            self.local.usual_buffer_mib,
            self._run("cat /proc/meminfo || :"),
            max(int(cpus), 1) if cpus.isdecimal() else 1,
        )
        self._plan = dataclasses.replace(plan, buffer_mib=self.buffer_mib)
        self._census = Census(self._run)
        self._census.take()
        self.code = RemoteCode(host.name, shell, progress) if plan.stacks else None

    @abstractmethod
    def start(self) -> None:
        """Raises Refused if this tracer does not work there."""

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _save(self) -> str:
        """Completes the trace there, and says what was lost."""

    def stop(self, progress: Progress) -> None:
        self._progress = progress
        if self.code:
            self.code.progress = progress
        with _named(self.host):
            self._stop()

    def containers(self) -> Containers:
        with _named(self.host):
            self._census.take()
            return self._census.found()

    def fetch(self, target: Path) -> str:
        """Says what was lost."""
        with _named(self.host):
            lost = self._save()
            for line in self._run(f"find {_quoted(self._trace)} -type f").splitlines():
                source = Path(line)
                if not source.is_relative_to(self._trace) or ".." in source.parts:
                    raise BperfError(f"lists {line!r}, which is not part of its trace")
                copy = target / source.relative_to(self._trace)
                copy.parent.mkdir(parents=True, exist_ok=True)
                self._shell.fetch(source, copy, self._progress)
            if not target.exists():
                raise BperfError(f"{self.local.name} recorded nothing")
        return lost

    def _run(self, command: str) -> str:
        return self._shell.run(command, self._progress)

    def _require(self, command: str, lack: str) -> None:
        if not self._shell.succeeds(command, self._progress):
            raise Refused(lack)

    def _tracefs(self) -> Path:
        return _tracefs_there(self._shell, self._progress)

    def _present(self, tracepoints: tuple[str, ...]) -> list[str]:
        return _present_there(self._shell, tracepoints, self._progress)


def _tracefs_there(shell: Shell, progress: Progress) -> Path:
    if place := shell.run(_FIND_TRACEFS, progress).strip():
        return Path(place)
    raise Refused("tracefs is not mounted, or closed to that user")


def _present_there(shell: Shell, tracepoints: tuple[str, ...], progress: Progress) -> list[str]:
    events = _tracefs_there(shell, progress) / "events"
    tests = (
        f"[ ! -d {_quoted(tracefs.folder_of(events, name))} ] || echo {shlex.quote(name)}"
        for name in tracepoints
    )
    return shell.run("\n".join(tests), progress).split()


def perf_command_there(shell: Shell, plan: RecordingPlan, trace: Path, progress: Progress) -> list[str]:
    """Without its workload. Raises Refused if that machine's perf is of no use."""
    if not shell.succeeds("perf --version", progress):
        raise Refused("not installed")
    if perf.LACKS_TRACEPOINTS.search(shell.run("perf version --build-options || :", progress)):
        raise Refused("built without libtraceevent")
    tracer = perf.Perf(plan, is_local=False)
    tracer.try_options(lambda trial: shell.succeeds(shlex.join(trial), progress))
    return tracer.command(trace, lambda tracepoints: _present_there(shell, tracepoints, progress))


class _Lttng(RemoteTracer):
    local = lttng.Lttng

    def _command(self, *arguments: str) -> str:
        # In the user's own home, `lttng create` would replace their current session.
        return f"LTTNG_HOME={_quoted(self._folder)} {shlex.join([*lttng.CLIENT, *arguments])}"

    def start(self) -> None:
        self._require("command -v lttng", "not installed")
        self._require(self._command("list", "--kernel"), "no session daemon lets that user trace the kernel")
        tracer = lttng.Lttng(self._plan)
        self._session = tracer.session
        self._shell.at_exit(self._command("destroy", self._session), self._progress)
        for step in tracer.setup(self._trace):
            self._run(self._command(*step))

    def _stop(self) -> None:
        self._run(self._command("stop", self._session))

    def _save(self) -> str:
        listing = self._run(self._command("--mi=xml", "list", self._session))
        self._run(self._command("destroy", self._session))
        return lttng.lost_events(listing)


class _Perf(RemoteTracer):
    """As here, perf runs `cat`: its echo tells that the events are on, and the end of its input ends it."""

    local = perf.Perf

    def start(self) -> None:
        command = shlex.join(
            [*perf_command_there(self._shell, self._plan, self._trace, self._progress), "cat"]
        )
        self._shell.at_exit("exec 3>&-; wait", self._progress)
        self._run(f"mkfifo in out && {{ {command} <in >out 2>said & perf=$!; exec 3>in 4<out; }}")
        self._run("(echo >&3); read -r echo <&4 || { cat said; false; }")

    def _stop(self) -> None:
        self._run("exec 3>&-")

    def _save(self) -> str:
        return perf.lost_events(self._run('wait "$perf" && cat said || { cat said; false; }'))


class _Ftrace(RemoteTracer):
    local = ftrace.Ftrace

    def start(self) -> None:
        root, tracer = self._tracefs(), ftrace.Ftrace(self._plan)
        self._instance, main_size = root / "instances" / tracer.session, root / "buffer_size_kb"
        before = self._run(f"cat {_quoted(main_size)}")
        self._shell.at_exit(f"rmdir {_quoted(self._instance)}", self._progress)
        self._run(f"mkdir {_quoted(self._instance)}")
        try:
            for file, value in tracer.settings(self._present):
                self._run(ftrace.setting_command(self._instance, file, value))
        finally:
            if size := ftrace.forgotten_size(before, self._run(f"cat {_quoted(main_size)}")):
                self._run(ftrace.setting_command(root, main_size.name, size))

    def _stop(self) -> None:
        self._run(ftrace.setting_command(self._instance, "tracing_on", "0"))

    def _save(self) -> str:
        self._run(f"cat {_quoted(self._instance / 'trace')} > {_quoted(self._trace)}")
        return ftrace.lost_events(self._run(f"cat {_quoted(self._instance)}/per_cpu/*/stats"))


@contextlib.contextmanager
def _named(host: Host) -> Iterator[None]:
    try:
        yield
    except BperfError as error:
        raise BperfError(f"{host.name}: {error}") from None


@contextlib.contextmanager
def tracing(
    host: Host, plan: RecordingPlan, warnings: list[str], progress: Progress
) -> Iterator[RemoteTracer]:
    """The first tracer that works there, started. On leaving, nothing of it is left on that machine."""
    kernel_only = dataclasses.replace(
        plan, malloc=False, functions=False, user_events=(), user_space_only=False, stacks=bool(plan.stacks)
    )
    causes = []
    for kind in _Lttng, _Perf, _Ftrace:
        if ("perf" if plan.stacks else plan.tracer) not in (None, kind.local.name):
            continue
        with contextlib.ExitStack() as held:
            with _named(host):
                shell = held.enter_context(reached(host.command, warnings, progress))
                made = 'folder=$(mktemp -d "${TMPDIR:-/tmp}/bperf-XXXXXX") && cd "$folder" && pwd'
                shell.run("folder=", progress)
                shell.at_exit('cd /; [ -z "$folder" ] || rm -rf "$folder"', progress)
                tracer = kind(host, shell, kernel_only, Path(shell.run(made, progress).strip()), progress)
                try:
                    tracer.start()
                except Refused as refusal:
                    causes.append(f"{kind.local.name}: {refusal}")
                    continue
            yield tracer
            return
    raise BperfError(
        f"{host.name}: no tracer works there ({'; '.join(causes)}); its command must give root, as "
        f"'{host.name}=ssh {host.name} sudo' does"
    )
