"""Runs a plan: the command once for each load, under a tracer, into a study."""

import contextlib
import datetime
import os
import platform
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bperf_gui.inputs.file_names import RESULTS
from bperf_gui.recording import machine, remote
from bperf_gui.recording.auto_loads import auto_runs, throughput_in
from bperf_gui.recording.child import Child, ExitedWithError, kept
from bperf_gui.recording.code.gathering import Gatherer, foresee_there
from bperf_gui.recording.containers import LocalCensus
from bperf_gui.recording.folder import StudyFolder, claimed, require_unused
from bperf_gui.recording.plan import RecordingPlan, Run
from bperf_gui.recording.results import ResultsKeeper
from bperf_gui.recording.runtimes.goroutines import GoProbes, probing
from bperf_gui.recording.runtimes.interpreters import Samplers, sampling
from bperf_gui.recording.tracers.blanking import blank_programs_bytes
from bperf_gui.recording.tracers.cost import Cost, Meter
from bperf_gui.recording.tracers.doctor import named_tracer, working_tracer, working_tracers
from bperf_gui.recording.tracers.perf import Perf, reads_compressed
from bperf_gui.recording.tracers.tracer import Tracer
from bperf_gui.recording.waiting import wait_until
from bperf_gui.state.containers import write_containers
from bperf_gui.state.stacks.goroutine_file import write_goroutines
from bperf_gui.state.stacks.script_file import write_script_stacks
from bperf_gui.study.manifest import Manifest, write_manifest
from bperf_gui.support.commands import without_secrets
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress

if TYPE_CHECKING:
    from bperf_gui.recording.names import Captures

SERVER_PATIENCE_S = 120


@dataclass
class Recording:
    folder: Path
    tracer: str
    levels: dict[str, int | None] = field(default_factory=dict)
    """The load of each finished run, where one was given, by its name in the folder."""
    warnings: list[str] = field(default_factory=list)
    costs: dict[str, Cost] = field(default_factory=dict)
    """An estimate for each run, of this machine."""
    logs: Path | None = None
    """A folder outside the study with what the command and the server printed, if they printed anything."""

    def where_logs_are(self) -> str:
        return f"What the programs printed is in {self.logs}, and not in the study, as it may hold secrets"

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


class _DidNotStart(BperfError):
    """The tracer failed before it recorded anything, so another may do."""


def record(
    plan: RecordingPlan, progress: Progress | None = None, tell: Callable[[str], None] | None = None
) -> Recording:
    """Raises BperfError or Cancelled, and then too leaves no session, instance or child behind.

    `tell` gets at once those warnings for which a user may want to stop and start again.
    """
    tracers = iter(()) if plan.remote_only else working_tracers(plan)
    tracer = next(tracers, None)
    recording = Recording(plan.output.absolute(), "")
    try:
        with claimed(recording.folder) as folder, contextlib.ExitStack() as held:
            held.callback(lambda: setattr(recording, "logs", folder.logs if folder.keeps_logs() else None))
            while True:
                try:
                    _Recorder(plan, tracer, folder, recording, tell).record(progress or Progress())
                    break
                except _DidNotStart as failure:
                    if recording.levels or not (tracer := next(tracers, None)):
                        raise
                    recording.warnings.append(
                        f"{recording.tracer} did not start, so {tracer.name} was used: {failure}"
                    )
    except Cancelled:
        raise RecordingCancelled(recording) from None
    except BperfError as error:
        raise RecordingFailed(str(error), recording) from None
    except OSError as error:
        raise RecordingFailed(f"{error.filename or plan.output}: {error.strerror}", recording) from None
    return recording


def dry_run(plan: RecordingPlan) -> list[str]:
    """What `record` would do, as lines for a shell. A tracer that is named need not work here."""
    tracer = None if plan.remote_only else named_tracer(plan) or working_tracer(plan)
    try:
        require_unused(plan.output)
    except OSError as error:
        raise BperfError(f"{plan.output}: {error.strerror}") from None
    preloads = tracer.preloads() if tracer else []
    preload = ["env", f"LD_PRELOAD={':'.join(preloads)}"] if preloads else []
    lines = [shlex.join(["mkdir", "-p", str(plan.output.absolute())])]
    lines += [shlex.join(["mkdir", str(plan.output.absolute() / RESULTS)])] if plan.asks_for_results else []
    lines += ["# TCP packets are read meanwhile, and reduced to names"] if plan.names else []
    lines += ["# Python and Ruby are sampled meanwhile"] if plan.stacks and tracer else []
    lines += ["# It stops where throughput does, and adds a load near the knee"] if plan.auto_loads else []
    lines += ["# Go processes are probed meanwhile, with uprobes"] if plan.stacks and tracer else []
    lines += [f"{shlex.join([*preload, *plan.server])} &"] if plan.server else []
    for position, run in enumerate(plan.runs()):
        command = plan.command_at(run.load, plan.output.absolute() / RESULTS / f"{run.name}.log") or (
            "sleep",
            f"{plan.duration:g}",
        )
        lines.append(f"# {run.name}")
        lines += [shlex.join(command)] * (plan.warm_up if position < len(plan.loads) else 0)
        traced = shlex.join(command if plan.server else [*preload, *command])
        if plan.hosts:
            lines.append(shlex.join(["mkdir", str(plan.output.absolute() / run.name)]))
        lines += [
            f"# {host.name} is traced meanwhile, through: {shlex.join(host.command)} sh"
            for host in plan.hosts
        ]
        lines += (
            tracer.script(plan.output.absolute() / _local_name(plan, run, tracer), traced)
            if tracer
            else [traced]
        )
    return lines + (["kill $!"] if plan.server else [])


def _local_name(plan: RecordingPlan, run: Run, tracer: Tracer) -> str:
    """Of this machine's trace. With other machines, a run is a folder with a trace of each."""
    if not plan.hosts:
        return run.name + tracer.suffix
    name = platform.node().partition(".")[0].replace("/", "-") or "local"
    while any(name == host.name for host in plan.hosts):
        name += "-local"
    return f"{run.name}/{name}{tracer.suffix}"


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except BperfError as error:
        raise _DidNotStart(str(error)) from None


@dataclass
class _Recorder:
    plan: RecordingPlan
    tracer: Tracer | None
    folder: StudyFolder
    recording: Recording
    tell: Callable[[str], None] | None
    server: Child | None = None
    began: datetime.datetime = field(default_factory=lambda: datetime.datetime.now().astimezone())
    remote_tracers: dict[str, str] = field(default_factory=dict)
    gatherer: Gatherer | None = None
    census: LocalCensus | None = None
    """While this machine is traced."""
    names: "Captures | None" = None

    def record(self, progress: Progress) -> None:
        if self.plan.stacks or (self.tracer and self.tracer.name == "perf" and self.plan.stacks is None):
            self.gatherer = Gatherer(self.plan, self.folder.path, self.recording.warnings)
        with contextlib.ExitStack() as held:
            if self.tracer:
                self.recording.tracer = self.tracer.name
                self.recording.warnings += self.tracer.warnings
                self.tracer.warnings = self.recording.warnings
                progress.report(f"Preparing {self.tracer.name}", 0)
                with _starting():
                    held.enter_context(self.tracer.prepared(progress))
            if self.plan.names:
                from bperf_gui.recording.names import Captures  # Late, as it imports the parsers.

                self.names = Captures(self.plan, held, self.recording.warnings, progress)
            held.enter_context(self._serving(progress))
            if self.gatherer and self.tracer and self.plan.stacks:
                self.gatherer.foresee(self._warn_at_once)
            runs: Iterable[Run] = self.plan.runs()
            most = (max(len(self.plan.loads), 1) + self.plan.auto_loads) * self.plan.repeats

            def throughput(run: Run) -> float | None:
                trace = self.folder.path / self.folder.finished[-1]
                return throughput_in(trace, run, self.plan, part)

            if self.plan.auto_loads:
                runs = auto_runs(self.plan, throughput, self.recording.warnings.append)
            for position, run in enumerate(runs):
                part = progress.part(position / most, (position + 1) / most)
                try:
                    for _ in range(0 if run.load in self.recording.levels.values() else self.plan.warm_up):
                        self._warm_up(run, part)
                    self._trace(run, part)
                except BperfError as error:
                    kind = _DidNotStart if isinstance(error, _DidNotStart) else BperfError
                    raise kind(f"{run.name}: {error}") from None

    def _traced_environment(self) -> dict[str, str]:
        if not self.tracer or not (preloads := self.tracer.preloads()):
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

    def _warn_at_once(self, warning: str) -> None:
        if warning not in self.recording.warnings:
            self.recording.warnings.append(warning)
            if self.tell:
                self.tell(warning)

    def _sampling(self, progress: Progress) -> contextlib.AbstractContextManager[Samplers | None]:
        if not self.tracer or not self.plan.stacks:
            return contextlib.nullcontext()
        return sampling(self.plan.pids, self._warn_at_once, progress)

    def _probing(self, progress: Progress) -> contextlib.AbstractContextManager[GoProbes | None]:
        if not self.tracer or not self.plan.stacks:
            return contextlib.nullcontext()
        return probing(self.plan.pids, self._warn_at_once, progress)

    def _check_server(self) -> None:
        if self.server:
            self.server.has_ended()  # A server that daemonises ends at once, with status 0.

    def _look_around(self) -> None:
        self._check_server()
        if self.census:
            self.census.look_for_newcomers()
            if self.tracer:
                self.tracer.tend()

    def _workload(self, run: Run, results: ResultsKeeper) -> contextlib.AbstractContextManager[Child]:
        return kept("the command", self.plan.command_at(run.load, results.file), self.folder.workload_log)

    def _wait_for(self, workload: Child, results: ResultsKeeper, progress: Progress) -> bool:
        def has_ended() -> bool:
            self._look_around()
            try:
                return workload.has_ended()
            except ExitedWithError as error:
                if not results.has_summary():
                    raise
                ended = (
                    f"{results.title}: the load tester ended with status {error.status}, after its summary"
                )
                self.recording.warnings.append(ended)
                return True

        return wait_until(has_ended, progress, self.plan.time_limit)

    def _warm_up(self, run: Run, progress: Progress) -> None:
        progress.report(f"Warming up at load {run.load}", 0)
        results = ResultsKeeper(self.folder, run.name, f"warm-up at load {run.load}")
        with self._workload(run, results) as workload:
            workload.start({})
            self._wait_for(workload, results, progress)
        results.discard()

    def _watch(self, progress: Progress) -> Progress:
        """Waits out the duration. Cancelling ends only that, so the rest needs a progress of its own."""

        def have_ended() -> bool:
            self._look_around()
            return bool(self.plan.pids) and not any(map(machine.is_running, self.plan.pids))

        try:
            progress.report(f"Recording for {self.plan.duration:g} s; stopping sooner keeps the trace", 0.1)
            wait_until(have_ended, progress, self.plan.duration)
            progress.report("Saving the trace", 0.8)
        except Cancelled:
            pass
        return Progress()

    def _trace(self, run: Run, progress: Progress) -> None:
        plan, tracer, warnings = self.plan, self.tracer, self.recording.warnings
        local = _local_name(plan, run, tracer) if tracer else run.name
        name = run.name if plan.hosts else local
        progress.report(f"Recording {run.name}" if plan.command else "Starting to trace", 0.1)
        if self.gatherer:
            self.gatherer.begin()
        if self.names:
            self.names.begin(progress)
        if tracer:
            self.census = LocalCensus()
            self.census.take()
        containers, meter = {}, Meter()
        results = ResultsKeeper(self.folder, run.name) if plan.command else None
        with contextlib.ExitStack() as held:
            if plan.hosts:
                self.folder.unfinished(name).mkdir(exist_ok=True)
            others = [
                held.enter_context(remote.tracing(host, plan, warnings, progress)) for host in plan.hosts
            ]
            for other in others:
                if other.code and not self.recording.levels:
                    foresee_there(other.code, self._warn_at_once)
            if tracer:
                held.callback(tracer.release)
            with (
                self._workload(run, results) if results else contextlib.nullcontext() as workload,
                self._probing(progress) as probes,
                self._sampling(progress) as samplers,
            ):
                if tracer:
                    with _starting():
                        tracer.start(self.folder.unfinished(local), progress)
                meter.begin()
                if workload and results:
                    workload.start({} if self.server else self._traced_environment())
                    in_time = self._wait_for(workload, results, progress)
                else:
                    in_time, progress = True, self._watch(progress)
                meter.end()
                if tracer:
                    tracer.stop()
                for other in others:
                    other.stop(progress)
                if self.census:
                    self.census.take()
                    containers[local], self.census = self.census.found(), None
            progress.report(f"Saving {run.name}", 0.8)
            losses = (
                [(local, tracer.save(self.folder.unfinished(local), progress), tracer.buffer_mib)]
                if tracer
                else []
            )
            for other in others:
                theirs = f"{name}/{other.host.name}{other.local.suffix}"
                containers[theirs] = other.containers()
                losses.append((theirs, other.fetch(self.folder.unfinished(theirs)), other.buffer_mib))
                if self.gatherer and other.code:
                    progress.report(f"Gathering the symbols of {other.host.name}", 0.8)
                    self.gatherer.gather_from(other.code, self.folder.unfinished(theirs))
                self.remote_tracers[other.host.name] = other.local.name
        volumes = {local: tracer.volume(self.folder.unfinished(local))} if tracer else {}
        for trace, *_ in losses:
            if trace.endswith(Perf.suffix) and self.folder.unfinished(trace).is_file():
                progress.report(f"Blanking the programs' own bytes in {trace}", 0.85)
                compress = bool(plan.stacks) and reads_compressed()  # Only now, as that is slow.
                volumes[trace] = blank_programs_bytes(self.folder.unfinished(trace), progress, compress)
        if (
            tracer and not plan.pids and not plan.user_space_only
        ):  # Else the meter's own calls are not traced.
            self.recording.costs[run.name] = meter.cost(volumes[local])
        self.folder.finish(name)
        for trace, noted in containers.items():
            if noted.groups or noted.names:
                write_containers(self.folder.path / trace, noted)
        if samplers and any(sampled := samplers.taken()):
            write_script_stacks(self.folder.path / local, sampled)
        if probes and any(probed := probes.taken()):
            write_goroutines(self.folder.path / local, probed)
        self.recording.levels[name] = run.load
        self.recording.tracer = self.recording.tracer or others[0].local.name
        if not in_time:
            warnings.append(f"{name} was stopped at the time limit of {plan.time_limit:g} s")
        warnings += [
            f"{trace} lost {lost}; record again with --buffer-mib {buffer_mib * 4}, or with a shorter run"
            for trace, lost, buffer_mib in losses
            if lost
        ]
        if results:
            warnings += results.keep(plan.asks_for_results, Progress())
        self._write_manifest()
        if self.names:
            progress.report(f"Naming the requests of {run.name}", 0.85)
            traces = {other.host.name: f"{name}/{other.host.name}{other.local.suffix}" for other in others}
            self.names.save(self.folder.path, traces, local, progress)
        if self.gatherer and tracer:
            progress.report(f"Gathering the symbols of {run.name}", 0.9)
            self.gatherer.gather(self.folder.path / local, progress)

    def _write_manifest(self) -> None:
        plan = self.plan
        how = {
            "date": self.began.isoformat(timespec="seconds"),
            "host": _legible((platform.node(),))[0],
            "other_hosts": self.remote_tracers,
            "tracer": self.recording.tracer,
            "command": without_secrets(plan.command),
            "server": without_secrets(plan.server),
            "repeats": plan.repeats,
            "warm_up": plan.warm_up,
            "time_limit": plan.time_limit,
            "duration": plan.duration,
            "pids": list(plan.pids),
            "stacks": plan.stacks,
            "names": plan.names,
            "malloc": plan.malloc,
            "functions": plan.functions,
            "user_events": _legible(plan.user_events),
            "user_space_only": plan.user_space_only,
            "buffer_mib": self.tracer and self.tracer.buffer_mib,
            "kernel": platform.release(),
            "cpus": os.cpu_count(),
            "warnings": self.recording.warnings,
        }
        manifest = Manifest(
            process=plan.process,
            requests=plan.requests,
            loads={name: load for name, load in self.recording.levels.items() if load},
            recording={key: value for key, value in how.items() if value},
        )
        write_manifest(self.folder.path / "study.toml", manifest)


def _legible(words: tuple[str, ...]) -> list[str]:
    """An argument can hold any bytes, but TOML is UTF-8."""
    return [os.fsencode(word).decode(errors="replace") for word in words]
