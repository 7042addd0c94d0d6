"""`bperf analyze` and `bperf compare`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli import gates
from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, progress_bar, warn
from bperf_gui.report.files import check_writable
from bperf_gui.support.errors import BperfError

if TYPE_CHECKING:
    from bperf_gui.gates.ruling import Ruling
    from bperf_gui.inference.analysis import Analysis


def analyze(
    paths: flags.StudyPaths,
    pdf: flags.Pdf = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each level.", readable=False)
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="ID[,ID...]|any", help="Exit with 1 if one of these indicators is detected."),
    ] = None,
    budget: gates.Budgets = None,
    skip_loads: gates.SkipLoads = None,
    gate_file: gates.GateFile = None,
    junit: gates.Junit = None,
    loads: flags.Loads = None,
    split: flags.Split = False,
    threshold: flags.Threshold = None,
    symbols: flags.Symbols = None,
    symfs: flags.Symfs = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Say which antipattern is at work, on which resource, from which load on."""
    from bperf_gui.gates.judging import judge_study, parse_indicators
    from bperf_gui.report.csv_report import write_levels_csv
    from bperf_gui.study.study import Study

    gate = gates.asked_gate(parse_indicators(fail_on), budget, skip_loads, gate_file)
    for file in filter(None, (pdf, csv, junit)):
        check_writable(file, *paths)
    options = flags.study_options(
        flags.named(process, container, port),
        requests,
        reader,
        no_cache,
        loads,
        split,
        threshold,
        symbols,
        symfs,
        kind=kind,
    )
    options = dataclasses.replace(options, opened_again=bool(pdf))
    with progress_bar() as progress, Study(paths, options, progress) as study:
        gate = gate.applied_to(study)
        analysis = study.analyse(progress.part(0, 0.7 if pdf else 1))
        ruling = judge_study(gate, study, analysis, progress.part(0.7, 0.7))
        gates.require_checks(ruling, junit, gate_file)
        if pdf:
            from bperf_gui.report.pdf.document import write_pdf
            from bperf_gui.study.flames import flames_for_report
            from bperf_gui.study.suspects import find_suspects

            suspects = find_suspects(study, analysis, progress.part(0.7, 0.9))
            write_pdf(analysis, pdf, suspects, flames_for_report(study, analysis, progress.part(0.9, 1)))
    if csv:
        write_levels_csv(analysis, csv)
    _print(analysis, ruling, as_json)
    gates.conclude(ruling, junit, as_json)


def _print(analysis: "Analysis", ruling: "Ruling | None", as_json: bool) -> None:
    from bperf_gui.cli.findings import print_analysis
    from bperf_gui.report.json_report import analysis_json

    warn(analysis.warnings)
    if as_json:
        print_json(analysis_json(analysis) | gates.gate_json(ruling))
    else:
        print_analysis(analysis)


def compare(
    before: Annotated[
        Path, typer.Argument(metavar="BEFORE", help="The study before the change.", readable=False)
    ],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The study after it.", readable=False)],
    pdf: flags.Pdf = None,
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="regression", help="Exit with 1 on a new antipattern or a slower level; 2 if unsure."
        ),
    ] = None,
    max_slowdown: gates.MaxSlowdown = None,
    budget: gates.Budgets = None,
    skip_loads: gates.SkipLoads = None,
    gate_file: gates.GateFile = None,
    junit: gates.Junit = None,
    loads: flags.Loads = None,
    split: flags.Split = False,
    threshold: flags.Threshold = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Show what a change did: the verdicts, the latencies, and where the time moved."""
    from bperf_gui.cli.findings import print_comparison
    from bperf_gui.gates.judging import judge_comparison
    from bperf_gui.report.json_report import comparison_json
    from bperf_gui.study.comparing import compare_opened
    from bperf_gui.study.study import Study

    if fail_on not in (None, "regression"):
        raise BperfError(f"--fail-on: compare knows only 'regression', not {fail_on!r}")
    gate = gates.asked_gate(frozenset(filter(None, [fail_on])), budget, skip_loads, gate_file, max_slowdown)
    for file in filter(None, (pdf, junit)):
        check_writable(file, before, after)
    options = flags.study_options(
        flags.named(process, container, port), requests, reader, no_cache, loads, split, threshold, kind=kind
    )
    options = dataclasses.replace(options, opened_again=bool(pdf))
    with (
        progress_bar() as progress,
        Study([before], options, progress) as old,
        Study([after], options, progress) as new,
    ):
        gate = gate.applied_to(new, old)
        comparison = compare_opened(old, new, progress, gate.max_slowdown)
        ruling = judge_comparison(gate, new, comparison, progress.part(1, 1))
        gates.require_checks(ruling, junit, gate_file)
    if pdf:
        from bperf_gui.report.pdf.document import write_comparison_pdf

        write_comparison_pdf(comparison, pdf)
    warn(comparison.warnings)
    if as_json:
        print_json(comparison_json(comparison) | gates.gate_json(ruling))
    else:
        print_comparison(comparison)
    gates.conclude(ruling, junit, as_json)
