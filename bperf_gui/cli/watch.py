"""`bperf watch`."""

import contextlib
import os
import select
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

if TYPE_CHECKING:
    from bperf_gui.watching.plan import WatchPlan


def watch(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Gets a folder for each snapshot.", metavar="DIR")
    ],
    probe: Annotated[
        str,
        typer.Option(
            help="Trigger when this is far slower than usual. Give one with a secret as BPERF_PROBE.",
            metavar="URL|COMMAND",
            show_default=False,
        ),
    ] = "",
    probe_interval: Annotated[float, typer.Option(help="Between probes.", metavar="SECONDS")] = 0.5,
    pressure: Annotated[
        float,
        typer.Option(help="Trigger when pressure rises by so many percent; 0 for never.", metavar="POINTS"),
    ] = 25,
    cgroup: Annotated[
        list[str] | None,
        typer.Option(help="Watch this control group's pressure, not the machine's.", metavar="PATH"),
    ] = None,
    container: Annotated[
        str | None,
        typer.Option(help="Study this container or pod, and watch its pressure.", metavar="NAME|ID"),
    ] = None,
    process: Annotated[str | None, typer.Option(help="The program under study.", metavar="NAME")] = None,
    port: flags.Port = None,
    on: Annotated[
        list[str] | None,
        typer.Option(help="Watch another machine, as in 'back=ssh back sudo'.", metavar="NAME=COMMAND"),
    ] = None,
    fetch_symbols: Annotated[
        bool, typer.Option("--fetch-symbols", help="With --on: copy its binaries, to name the stacks.")
    ] = False,
    before: Annotated[float, typer.Option(help="To keep from before a trigger.", metavar="SECONDS")] = 20,
    after: Annotated[float, typer.Option(help="To keep from after the trouble.", metavar="SECONDS")] = 3,
    pause: Annotated[
        float, typer.Option(help="The least time between two snapshots.", metavar="SECONDS")
    ] = 30,
    keep: Annotated[int, typer.Option(help="Snapshots to keep at most.", metavar="N")] = 20,
    keep_mib: Annotated[int, typer.Option(help="Their size together, at most.", metavar="MIB")] = 4096,
    buffer_mib: Annotated[
        int | None, typer.Option(help="The ring for each CPU. By default up to 64.", metavar="MIB")
    ] = None,
    hook: Annotated[
        str,
        typer.Option(
            help="Run after each snapshot, with {snapshot} filled in. No shell is used.",
            metavar="COMMAND",
            show_default=False,
        ),
    ] = "",
    no_stacks: Annotated[bool, typer.Option("--no-stacks", help="Record no call stacks.")] = False,
    no_analysis: Annotated[bool, typer.Option("--no-analysis", help="Only save the snapshots.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each snapshot.")] = False,
) -> None:
    """Keep the last seconds in a ring; on a trigger, save them and explain the incident.

    Enter or SIGUSR1 also takes a snapshot. Ctrl-C ends it.
    """
    from bperf_gui.recording.plan import parse_host, split_command
    from bperf_gui.watching.plan import PROBE_VARIABLE, WatchPlan

    if on and on[1:]:
        raise BperfError("--on names the one machine to watch; start a bperf watch for each")
    hidden = os.environ.pop(PROBE_VARIABLE, "")  # No hook or other child needs it.
    plan = WatchPlan(
        output=output,
        probe=probe or hidden,
        probe_interval=probe_interval,
        pressure=pressure,
        cgroups=tuple(cgroup or ()),
        container=container,
        process=process,
        port=port,
        before=before,
        after=after,
        pause=pause,
        keep=keep,
        keep_mib=keep_mib,
        buffer_mib=buffer_mib,
        hook=split_command(hook),
        host=parse_host(on[0]) if on else None,
        fetch_symbols=fetch_symbols,
        stacks=False if no_stacks else None,
        analyse=not no_analysis,
    )
    _watch_aloud(plan, as_json)


def _watch_aloud(plan: "WatchPlan", as_json: bool) -> None:
    from bperf_gui.cli.record import cancelled_by_signals
    from bperf_gui.cli.snapshots import Printer
    from bperf_gui.watching.watcher import Watcher

    watcher = Watcher(plan, Printer(as_json))
    progress = Progress(on_check=lambda: watcher.ask("Enter was pressed") if _was_enter_pressed() else None)
    with contextlib.ExitStack() as held:
        held.enter_context(cancelled_by_signals(progress))
        for number in signal.SIGUSR1, signal.SIGUSR2:
            earlier = signal.signal(number, lambda *_: watcher.ask("a signal asked for it"))
            held.callback(signal.signal, number, earlier)
        watcher.run(progress)


def _was_enter_pressed() -> bool:
    """The terminal's mode is left alone, so nothing needs restoring. In the background it is not read."""
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp() and bool(select.select([0], [], [], 0)[0] and os.read(0, 4096))
    return False
