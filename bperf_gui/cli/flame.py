"""`bperf flame`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, progress_bar, warn
from bperf_gui.support.errors import BperfError


class Threads(StrEnum):
    ON_CPU = "on-cpu"
    OFF_CPU = "off-cpu"
    ALL = "all"


def _file(what: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=f"Write {what}, and print no stacks.", readable=False)


def flame(
    paths: flags.StudyPaths,
    load: Annotated[int | None, typer.Option(metavar="N", help="Default: the heaviest.")] = None,
    against: Annotated[
        int | None, typer.Option(metavar="N", help="Also give this load's figures, first, to show what grew.")
    ] = None,
    before: Annotated[
        Path | None,
        typer.Option(
            metavar="STUDY", help="The same against another study, at the same load.", readable=False
        ),
    ] = None,
    request: Annotated[int | None, typer.Option(metavar="ID", help="Only this request.")] = None,
    threads: Annotated[
        Threads | None, typer.Option(help="All threads' time, in place of the requests' critical paths.")
    ] = None,
    kernel: Annotated[bool, typer.Option(help="Keep the kernel's frames.")] = True,
    svg: Annotated[Path | None, _file("a picture")] = None,
    pprof: Annotated[Path | None, _file("a profile for pprof")] = None,
    symbols: flags.Symbols = None,
    symfs: flags.Symfs = None,
    loads: flags.Loads = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Print the call stacks of the requests' critical paths, folded, in nanoseconds for each request."""
    from bperf_gui.behaviour.flames.threads import Time
    from bperf_gui.behaviour.flames.tree import FrameRole
    from bperf_gui.report.files import check_writable
    from bperf_gui.report.flames.files import write_flame
    from bperf_gui.report.flames.folded import flame_json, folded_lines
    from bperf_gui.study.flames import flame_of_level, level_at
    from bperf_gui.study.study import Study

    if request is not None and threads:
        raise BperfError("--request and --threads are two different graphs; give one of them")
    files = {form: file for form, file in (("svg", svg), ("pprof", pprof)) if file}
    for file in files.values():
        check_writable(file, *paths)
    options = flags.study_options(
        flags.named(process, container, port),
        requests,
        reader,
        no_cache,
        loads,
        symbols=symbols,
        symfs=symfs,
        kind=kind,
    )
    time = Time(threads.value) if threads else None
    with progress_bar() as progress, Study(paths, options, progress) as study:
        analysis = study.analyse(progress.part(0, 0.6))
        level = level_at(analysis, load)
        title, graph = flame_of_level(study, level, progress.part(0.6, 0.7), request, time)
        if before:
            with Study([before], options, progress.part(0.7, 0.7)) as other:
                lighter = level_at(other.analyse(progress.part(0.7, 0.9)), against or level.load)
                graph = graph.against(flame_of_level(other, lighter, progress.part(0.9, 1), None, time).flame)
                title = f"{title}: what grew since {other.name}"
        elif against is not None:
            lighter = level_at(analysis, against)
            graph = graph.against(flame_of_level(study, lighter, progress.part(0.7, 1), None, time).flame)
            title = f"{title}: what grew since load {against}"
    graph = graph if kernel else graph.without(FrameRole.KERNEL)
    warn([*analysis.warnings, *graph.notes])
    for form, file in files.items():
        write_flame(graph, f"{analysis.name}: {title}", file, form)
    if as_json:
        print_json({"schema": 1, "load": level.load, "title": title} | flame_json(graph))
    elif not files:
        for line in folded_lines(graph):
            print(line)
