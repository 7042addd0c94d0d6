"""Runs a plan: the command once for each load, under a tracer, into a study."""

import contextlib
import os
import platform
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.child import Child, kept
from bperf_gui.recording.doctor import named_tracer, working_tracer
from bperf_gui.recording.folder import StudyFolder, claimed, require_unused
from bperf_gui.recording.plan import RecordingPlan, Run
from bperf_gui.recording.tracer import Tracer
from bperf_gui.recording.waiting import wait_until
from bperf_gui.study.manifest import Manifest, write_manifest
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress

SERVER_PATIENCE_S = 120


@dataclass
class Recording:
    folder: Path
    tracer: str
    levels: dict[str, int] = field(default_factory=dict)
    """The load of each finished trace, by its name in the folder."""
    warnings: list[str] = field(default_factory=list)

    def what_is_kept(self) -> str:
        return f"{', '.join(self.levels)} kept in {self.folder}" if self.levels else "nothing was recorded"


class RecordingFailed(BperfError):
    """`recording` holds the levels that were finished before the failure."""

    def __init__(self, cause: str, recording: Recording) -> None:
        super().__init__(f"{cause} ({recording.what_is_kept()})" if recording.levels else cause)
        self.recording = recording


class RecordingCancelled(Cancelled):
    """`recording` holds the levels that were finished by then."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.what_is_kept())
        self.recording = recording


def record(plan: RecordingPlan, progress: Progress | None = None) -> Recording:
    """Raises BperfError or Cancelled, and then too leaves no session, instance or child behind."""
    tracer = working_tracer(plan)
    recording = Recording(plan.output.absolute(), tracer.name, warnings=tracer.warnings)
    try:
        with claimed(recording.folder) as folder:
            _Recorder(plan, tracer, folder, recording).record(progress or Progress())
    except Cancelled:
        raise RecordingCancelled(recording) from None
    except BperfError as error:
        raise RecordingFailed(str(error), recording) from None
    except OSError as error:
        raise RecordingFailed(f"{error.filename or plan.output}: {error.strerror}", recording) from None
    return recording


def dry_run(plan: RecordingPlan) -> list[str]:
    """What `record` would do, as lines for a shell. A tracer that is named need not work here."""
    tracer = named_tracer(plan) or working_tracer(plan)
    try:
        require_unused(plan.output)
    except OSError as error:
        raise BperfError(f"{plan.output}: {error.strerror}") from None
    preloads = tracer.preloads()
    preload = ["env", f"LD_PRELOAD={':'.join(preloads)}"] if preloads else []
    lines = [shlex.join(["mkdir", "-p", str(plan.output.absolute())])]
    lines += [f"{shlex.join([*preload, *plan.server])} &"] if plan.server else []
    for position, run in enumerate(plan.runs()):
        command = plan.command_at(run.load)
        lines.append(f"# {run.name}")
        lines += [shlex.join(command)] * _warm_ups(plan, position)
        traced = shlex.join(command if plan.server else [*preload, *command])
        lines += tracer.script(plan.output.absolute() / (run.name + tracer.suffix), traced)
    return lines + (["kill $!"] if plan.server else [])


def _warm_ups(plan: RecordingPlan, position: int) -> int:
    return plan.warm_up if position < len(plan.loads) else 0


@dataclass
class _Recorder:
    plan: RecordingPlan
    tracer: Tracer
    folder: StudyFolder
    recording: Recording
    server: Child | None = None

    def record(self, progress: Progress) -> None:
        progress.report(f"Preparing {self.tracer.name}", 0)
        with self.tracer.prepared(progress), self._serving(progress):
            runs = self.plan.runs()
            for position, run in enumerate(runs):
                part = progress.part(position / len(runs), (position + 1) / len(runs))
                try:
                    for _ in range(_warm_ups(self.plan, position)):
                        self._warm_up(run, part)
                    self._trace(run, part)
                except BperfError as error:
                    raise BperfError(f"{run.name}: {error}") from None

    def _traced_environment(self) -> dict[str, str]:
        preloads = self.tracer.preloads()
        if not preloads:
            return {}
        preload = ":".join(filter(None, [*preloads, os.environ.get("LD_PRELOAD")]))
        return self.tracer.environment() | {"LD_PRELOAD": preload}

    @contextlib.contextmanager
    def _serving(self, progress: Progress) -> Iterator[None]:
        if not self.plan.server:
            yield
            return
        port = self.plan.server_port
        if port and machine.is_listening(port):
            raise BperfError(f"port {port} is already in use, so the load would not reach the new server")
        progress.report("Starting the server", 0)
        with kept("the server", self.plan.server, self.folder.server_log) as server:
            self.server = server
            server.start(self._traced_environment())

            def listens() -> bool:
                self._check_server()
                return port is not None and machine.is_listening(port)

            if (
                not wait_until(listens, progress, SERVER_PATIENCE_S if port else self.plan.server_wait)
                and port
            ):
                raise BperfError(f"the server does not listen on port {port} after {SERVER_PATIENCE_S} s")
            yield

    def _check_server(self) -> None:
        if self.server:
            self.server.has_ended()  # A server that daemonises ends at once, with status 0.

    def _workload(self, run: Run, title: str) -> contextlib.AbstractContextManager[Child]:
        with self.folder.workload_log.open("a") as log:
            log.write(f"# {title}\n")
        return kept("the command", self.plan.command_at(run.load), self.folder.workload_log)

    def _wait_for(self, workload: Child, progress: Progress) -> bool:
        def has_ended() -> bool:
            self._check_server()
            return workload.has_ended()

        return wait_until(has_ended, progress, self.plan.time_limit)

    def _warm_up(self, run: Run, progress: Progress) -> None:
        progress.report(f"Warming up at load {run.load}", 0)
        with self._workload(run, f"warm-up at load {run.load}") as workload:
            workload.start({})
            self._wait_for(workload, progress)

    def _trace(self, run: Run, progress: Progress) -> None:
        name = run.name + self.tracer.suffix
        trace = self.folder.unfinished(name)
        environment = {} if self.server else self._traced_environment()
        progress.report(f"Recording {run.name}", 0.1)
        try:
            with self._workload(run, run.name) as workload:
                self.tracer.start(trace, progress)
                workload.start(environment)
                in_time = self._wait_for(workload, progress)
                self.tracer.stop()
            progress.report(f"Saving {run.name}", 0.8)
            lost = self.tracer.save(trace, progress)
        finally:
            self.tracer.release()
        self.folder.finish(name)
        self.recording.levels[name] = run.load
        if not in_time:
            self.recording.warnings.append(
                f"{name} was stopped at the time limit of {self.plan.time_limit:g} s"
            )
        if lost:
            advice = f"record again with --buffer-mib {self.tracer.buffer_mib * 4}, or with a shorter run"
            self.recording.warnings.append(f"{name} lost {lost}; {advice}")
        self._write_manifest()

    def _write_manifest(self) -> None:
        plan = self.plan
        how = {
            "tracer": self.tracer.name,
            "command": _legible(plan.command),
            "server": _legible(plan.server),
            "repeats": plan.repeats,
            "warm_up": plan.warm_up,
            "time_limit": plan.time_limit,
            "malloc": plan.malloc,
            "functions": plan.functions,
            "user_events": _legible(plan.user_events),
            "user_space_only": plan.user_space_only,
            "buffer_mib": self.tracer.buffer_mib,
            "kernel": platform.release(),
            "cpus": os.cpu_count(),
            "warnings": self.recording.warnings,
        }
        manifest = Manifest(
            process=plan.process,
            requests=plan.requests,
            loads=dict(self.recording.levels),
            recording={key: value for key, value in how.items() if value},
        )
        write_manifest(self.folder.path / "study.toml", manifest)


def _legible(words: tuple[str, ...]) -> list[str]:
    """An argument can hold any bytes, but TOML is UTF-8."""
    return [os.fsencode(word).decode(errors="replace") for word in words]
