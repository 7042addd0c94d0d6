"""`bperf record` and `bperf doctor`."""

import contextlib
import json
import signal
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli.options import Json, NoCache, Reader, ReaderChoice
from bperf_gui.support.progress import Progress

if TYPE_CHECKING:
    from bperf_gui.recording.plan import RecordingPlan
    from bperf_gui.recording.run import Recording


def record(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new folder for the study.", metavar="DIR")
    ],
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[COMMAND]...",
            help="The workload, after --. {load} is filled in, and {results} with a file for its results.",
        ),
    ] = None,
    loads: Annotated[
        str,
        typer.Option(
            help="The loads to run. auto[:FIRST[-LAST]] doubles them until throughput stops following.",
            metavar="1,2,4|auto",
        ),
    ] = "",
    duration: Annotated[
        float | None,
        typer.Option(
            help="With no command: record what is running. Ctrl-C ends it sooner.", metavar="SECONDS"
        ),
    ] = None,
    pid: Annotated[
        list[int] | None,
        typer.Option("--pid", help="Trace only this process, with perf; may need no root.", metavar="PID"),
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(help="Also trace another machine, as in 'back=ssh back sudo'.", metavar="NAME=COMMAND"),
    ] = None,
    remote_only: Annotated[bool, typer.Option("--remote-only", help="Do not trace this machine.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the tracer's commands; run nothing.")
    ] = False,
    as_json: Json = False,
    repeats: Annotated[int, typer.Option(help="Traced runs at each load.", metavar="N")] = 1,
    warm_up: Annotated[int, typer.Option(help="Untraced runs before each load's first.", metavar="N")] = 0,
    time_limit: Annotated[
        float | None, typer.Option(help="Stop a run after this long, and keep its trace.", metavar="SECONDS")
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(help="Start this first and stop it last. No shell is used.", metavar="COMMAND"),
    ] = None,
    server_port: Annotated[
        int | None, typer.Option(help="Wait until it listens on this TCP port.", metavar="PORT")
    ] = None,
    server_wait: Annotated[
        float, typer.Option(help="With no port, wait this long.", metavar="SECONDS")
    ] = 1.0,
    tracer: Annotated[
        str | None, typer.Option(help="By default, the first that works here.", metavar="lttng|perf|ftrace")
    ] = None,
    stacks: Annotated[
        bool | None,
        typer.Option(
            "--stacks/--no-stacks",
            help="Record whole call stacks of waits too, with perf. By default perf records the cheap ones.",
        ),
    ] = None,
    stack_kib: Annotated[int, typer.Option(help="How much of each stack to copy.", metavar="KIB")] = 8,
    every_wait: Annotated[
        bool, typer.Option("--every-wait", help="Take each wait's stack, even on a busy machine.")
    ] = False,
    names: Annotated[
        bool, typer.Option("--names", help="Name endpoints, statuses and queries, without their values.")
    ] = False,
    malloc: Annotated[bool, typer.Option("--malloc", help="Also record malloc and free.")] = False,
    functions: Annotated[
        bool, typer.Option("--functions", help="Also record functions built with -finstrument-functions.")
    ] = False,
    user_event: Annotated[
        list[str] | None, typer.Option(help="Also record the program's own LTTng-UST events.", metavar="GLOB")
    ] = None,
    user_space_only: Annotated[
        bool, typer.Option("--user-space-only", help="Leave the kernel out; needs no root.")
    ] = False,
    buffer_mib: Annotated[
        int | None,
        typer.Option(help="Buffer for each CPU. By default it follows free memory.", metavar="MIB"),
    ] = None,
    process: Annotated[str | None, typer.Option(help="The program under study.", metavar="NAME")] = None,
    requests: Annotated[str | None, typer.Option(help="The request rule.", metavar="RULE")] = None,
    no_analysis: Annotated[bool, typer.Option("--no-analysis", help="Only record.")] = False,
    reader: Reader = ReaderChoice.AUTO,
    no_cache: NoCache = False,
) -> None:
    """Trace a command once for each load, or what is running; leave a study, and print its findings."""
    from bperf_gui.recording import run
    from bperf_gui.recording.auto_loads import parse_ramp
    from bperf_gui.recording.plan import RecordingPlan, parse_host, split_command

    ramp, auto_loads = parse_ramp(loads)
    plan = RecordingPlan(
        loads=ramp,
        auto_loads=auto_loads,
        output=output,
        command=tuple(command or ()),
        tracer=tracer,
        repeats=repeats,
        warm_up=warm_up,
        time_limit=time_limit,
        server=split_command(server or ""),
        server_port=server_port,
        server_wait=server_wait,
        stacks=stacks,
        stack_kib=stack_kib,
        every_wait=every_wait,
        names=names,
        malloc=malloc,
        functions=functions,
        user_events=tuple(user_event or ()),
        user_space_only=user_space_only,
        buffer_mib=buffer_mib,
        process=process,
        requests=requests,
        duration=duration,
        pids=tuple(pid or ()),
        hosts=tuple(map(parse_host, on or ())),
        remote_only=remote_only,
    )
    if dry_run:
        lines = run.dry_run(plan)
        typer.echo(json.dumps({"commands": lines}, indent=2) if as_json else "\n".join(lines))
        return
    recording = _record_aloud(plan)
    if not no_analysis:
        from bperf_gui.cli.analyze import analyze

        analyze([recording.folder], reader=reader, no_cache=no_cache, as_json=as_json)
    elif as_json:
        costs = {name: cost._asdict() for name, cost in recording.costs.items()}
        typer.echo(json.dumps(asdict(recording) | {"costs": costs}, default=str, indent=2))


def _record_aloud(plan: "RecordingPlan") -> "Recording":
    from bperf_gui.recording import run

    progress = Progress(lambda doing, _: _say(doing))
    try:
        with cancelled_by_signals(progress):
            recording = run.record(plan, progress, lambda warning: _say(f"warning: {warning}"))
    except run.RecordingFailed as failure:
        _warn(failure.recording)
        raise
    except run.RecordingCancelled as stop:
        _warn(stop.recording)
        _say(f"Stopped: {stop}")
        raise KeyboardInterrupt from None
    _warn(recording)
    for name, cost in recording.costs.items():
        _say(f"Recording {name} took {cost}")
    _say(f"Recorded {recording.folder} with {recording.tracer}")
    return recording


@contextlib.contextmanager
def cancelled_by_signals(progress: Progress) -> Iterator[None]:
    """A signal only asks to stop, so that even a second Ctrl-C cannot cut the clean-up short."""
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    for number, handler in earlier.items():
        if handler != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: progress.cancel())
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # The terminal may have hung up.
        print(line, file=sys.stderr, flush=True)


def _warn(recording: "Recording") -> None:
    for warning in recording.warnings:
        _say(f"warning: {warning}")
    if recording.logs:
        _say(recording.where_logs_are())


def doctor(as_json: Json = False) -> None:
    """Say which tracers work on this machine, and what to install or permit for the others."""
    from bperf_gui.recording.tracers.doctor import TRACERS, diagnose

    diagnoses = diagnose()
    default = next((found.name for found in diagnoses if found.works and found.name in TRACERS), None)
    if as_json:
        typer.echo(json.dumps({"tracers": list(map(asdict, diagnoses)), "default": default}, indent=2))
        return
    for found in diagnoses:
        typer.echo(f"{found.name:<10} {'ready' if found.works else 'not ready':<10} {found.detail}")
        if found.remedy:
            typer.echo(f"{'':<21} remedy: {found.remedy}")
    typer.echo(f"\nbperf record will use {default}." if default else "\nNo kernel tracer is ready.")
