"""`bperf stretch`."""

from pathlib import Path
from typing import Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_table, progress_bar, warn
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import duration

_BOUNDS = "Seconds from the trace's start, such as 2.5-4; or nanoseconds on its clock."
# No trace lasts this many seconds, so such a number is a time on its clock.
_LEAST_STAMP = 10**7


def stretch(
    trace: flags.TracePath,
    bounds: Annotated[str, typer.Argument(metavar="FROM-TO", help=_BOUNDS)],
    against: Annotated[
        str | None, typer.Option(metavar="FROM-TO", help="The baseline. Default: the rest of the trace.")
    ] = None,
    svg: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the flame graph of what grew.", readable=False)
    ] = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Compare the requests of a stretch of time with those of another, or with the rest."""
    from bperf_gui.inference.comparison.stretches import Stretch, compare_stretches
    from bperf_gui.inference.findings.wording import part_labels
    from bperf_gui.report.files import check_writable
    from bperf_gui.report.flames.files import write_flame
    from bperf_gui.report.stretches import figure_rows, main_moves, stretches_json
    from bperf_gui.study.study import Study

    if svg:
        check_writable(svg, trace)
    options = flags.study_options(
        flags.named(process, container, port), requests, reader, no_cache, kind=kind
    )
    with progress_bar() as progress, Study([trace], options, progress) as study:
        if len(study.layout.traces) > 1:
            raise BperfError(f"{trace}: has {len(study.layout.traces)} traces; give one of them")
        analysis = study.analyse(progress.part(0, 0.7))
        run = analysis.runs[0]
        behaviour = study.behaviour(run, progress.part(0.7, 0.9))
        after = Stretch(behaviour, *_parse(bounds, run.start_ns, run.end_ns))
        before = Stretch(behaviour, *_parse(against, run.start_ns, run.end_ns)) if against else after.rest
        change = compare_stretches(before, after)
        if svg and not change.moved_ms:
            raise BperfError(f"{trace}: one of the two stretches has no request, so there is no flame graph")
        if svg:
            title = f"{analysis.name}: what grew in {bounds}, against {against or 'the rest'}"
            write_flame(after.flame().against(before.flame()), title, svg, "svg")
    warn(analysis.warnings)
    if as_json:
        print_json({"schema": 1} | stretches_json(change, run.has_arrivals))
        return
    sides = [against or "the rest", bounds]
    print_table(["", *sides], figure_rows(change, run.has_arrivals), left=(0,))
    if moves := main_moves(change):
        labels = part_labels([resource for resource, *_ in moves])
        print()
        rows = ([label, *move[1:]] for label, move in zip(labels, moves, strict=True))
        print_table(["for each request", *sides, "change"], rows, left=(0,))


def _parse(text: str, first_ns: int, last_ns: int) -> tuple[int, int]:
    def instant(word: str) -> int:
        if word.isdecimal() and int(word) >= max(first_ns, _LEAST_STAMP):
            return int(word)
        return first_ns + round(float(word.removesuffix("s")) * 1e9)

    try:
        start, end = (instant(word.strip()) for word in text.split("-"))
    except (ValueError, OverflowError):
        raise BperfError(f"the stretch {text!r} is not FROM-TO. {_BOUNDS}") from None
    if not start < min(end, last_ns):
        raise BperfError(
            f"the stretch {text!r} is empty, or lies beyond the trace's {duration(last_ns - first_ns)}"
        )
    return start, min(end, last_ns)
