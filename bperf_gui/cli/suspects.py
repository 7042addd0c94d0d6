"""`bperf suspects`."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_table, print_text, progress_bar, warn
from bperf_gui.inference.suspects.model import DEFAULT_VARIANT, Ranking, Variant
from bperf_gui.support.units import plural

if TYPE_CHECKING:
    from bperf_gui.inference.analysis import Analysis

_ROWS_FOR_PEOPLE = 20


def suspects(
    paths: flags.StudyPaths,
    symbols: flags.Symbols = None,
    symfs: flags.Symfs = None,
    slow_ms: Annotated[
        float | None,
        typer.Option(metavar="MS", help="A request is slow above this. Default: relative to its own load."),
    ] = None,
    variant: Annotated[Variant, typer.Option(help="Which score ranks them.")] = DEFAULT_VARIANT,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"List this many. Default: {_ROWS_FOR_PEOPLE}, and in JSON all."
        ),
    ] = None,
    loads: flags.Loads = None,
    split: flags.Split = False,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Rank the functions, system calls and locks that slow requests invoke more often."""
    from bperf_gui.report.suspects import suspects_json
    from bperf_gui.study.study import Study
    from bperf_gui.study.suspects import find_suspects

    options = flags.study_options(
        flags.named(process, container, port),
        requests,
        reader,
        no_cache,
        loads,
        split,
        symbols=symbols,
        symfs=symfs,
        kind=kind,
    )
    options = dataclasses.replace(options, opened_again=True)
    with progress_bar() as progress, Study(paths, options, progress) as study:
        analysis = study.analyse(progress.part(0, 0.7))
        ranking = find_suspects(study, analysis, progress.part(0.7, 1), slow_ms, variant)
    warn(analysis.warnings)
    if as_json:
        subject = {"schema": 1, "process": analysis.process, "request_rule": analysis.request_rule}
        print_json(subject | suspects_json(ranking, top) | {"warnings": analysis.warnings})
    else:
        _print_ranking(analysis, ranking, top or _ROWS_FOR_PEOPLE)


def _print_ranking(analysis: "Analysis", ranking: Ranking, top: int) -> None:
    from bperf_gui.cli.output import subject_line
    from bperf_gui.report.suspects import WORD_COLUMNS, summary, suspects_table

    print_text(analysis.name, bold=True)
    print_text(subject_line(analysis.program, analysis.request_rule, analysis.chosen))
    print()
    if sentence := summary(ranking):
        print_text(sentence, bold=True)
        print()
    if ranking.suspects:
        print_table(*suspects_table(ranking, top), left=WORD_COLUMNS)
        if len(ranking.suspects) > top:
            print_text(f"and {len(ranking.suspects) - top:,} more; --top lists them")
        print()
        slow = f"{ranking.slow_requests:,} of {plural(ranking.requests, 'request')}"
        print_text(f"{ranking.slow_means} That is {slow}.")
        print_text(f"The score is signal to noise in {ranking.variant.description}.")
    for note in ranking.notes:
        print_text(note)
