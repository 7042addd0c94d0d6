"""`bperf analyze` and `bperf compare`."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli import gates
from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_text, progress_bar, warn
from bperf_gui.report.files import check_writable
from bperf_gui.report.forms import Cover, Form, with_cover, write_forms
from bperf_gui.support.errors import BperfError

if TYPE_CHECKING:
    from bperf_gui.gates.ruling import Ruling
    from bperf_gui.report.document import Document


def analyze(
    paths: flags.StudyPaths,
    pdf: flags.Pdf = None,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    full: flags.Full = False,
    title: flags.Title = "",
    notes: flags.Notes = "",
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
    from bperf_gui.study.study import Study

    gate = gates.asked_gate(parse_indicators(fail_on), budget, skip_loads, gate_file)
    files = _report_files(paths, pdf, html, markdown, csv, junit)
    draws = bool(pdf or html)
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
    options = dataclasses.replace(options, opened_again=draws)
    with progress_bar() as progress, Study(paths, options, progress) as study:
        gate = gate.applied_to(study)
        analysis = study.analyse(progress.part(0, 0.7 if draws else 1))
        ruling = judge_study(gate, study, analysis, progress.part(0.7, 0.7))
        gates.require_checks(ruling, junit, gate_file)
        if files or not as_json:
            from bperf_gui.report.content.material import Material, gain_of, gather
            from bperf_gui.report.content.study import study_document

            material = (
                gather(study, analysis, progress.part(0.7, 1), with_appendix=full or bool(html))
                if draws
                else Material(gain_of(analysis))
            )
            document = _finished(study_document(analysis, material), Cover(title, notes), ruling)
            write_forms(document, files, full)
    if csv:
        from bperf_gui.report.csv_report import write_levels_csv

        write_levels_csv(analysis, csv)
    warn(analysis.warnings)
    if as_json:
        from bperf_gui.report.json_report import analysis_json

        print_json(analysis_json(analysis, ruling.as_json() if ruling else None))
    else:
        _print(document, full)
        if analysis.can_split:
            print_text("The load varies within this trace: --split divides it into levels.")
    gates.conclude(ruling, junit, as_json)


def _report_files(
    inputs: Sequence[Path], pdf: Path | None, html: Path | None, markdown: Path | None, *others: Path | None
) -> dict[Form, Path]:
    """Refuses now, and not after a long analysis, whatever cannot be written."""
    taken = set()
    for file in filter(None, (pdf, html, markdown, *others)):
        check_writable(file, *inputs)
        if (real := os.path.realpath(file)) in taken and not file.is_char_device():
            raise BperfError(f"{file}: is named for two outputs; give each a file of its own")
        taken.add(real)
    return {form: file for form, file in zip(Form, (pdf, html, markdown), strict=True) if file}


def _finished(document: "Document", cover: Cover, ruling: "Ruling | None") -> "Document":
    if ruling:
        from bperf_gui.gates.answer import gate_answer

        document = dataclasses.replace(document, gate=gate_answer(ruling))
    return with_cover(document, cover)


def _print(document: "Document", full: bool) -> None:
    from bperf_gui.cli.report import print_document

    print_document(document, full)


def compare(
    before: Annotated[
        Path, typer.Argument(metavar="BEFORE", help="The study before the change.", readable=False)
    ],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The study after it.", readable=False)],
    pdf: flags.Pdf = None,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    full: flags.Full = False,
    title: flags.Title = "",
    notes: flags.Notes = "",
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
    from bperf_gui.gates.judging import judge_comparison
    from bperf_gui.report.content.comparison import comparison_document
    from bperf_gui.report.json_report import comparison_json
    from bperf_gui.study.comparing import compare_opened
    from bperf_gui.study.study import Study

    if fail_on not in (None, "regression"):
        raise BperfError(f"--fail-on: compare knows only 'regression', not {fail_on!r}")
    gate = gates.asked_gate(frozenset(filter(None, [fail_on])), budget, skip_loads, gate_file, max_slowdown)
    files = _report_files([before, after], pdf, html, markdown, junit)
    options = flags.study_options(
        flags.named(process, container, port), requests, reader, no_cache, loads, split, threshold, kind=kind
    )
    options = dataclasses.replace(options, opened_again=bool(pdf or html))
    with (
        progress_bar() as progress,
        Study([before], options, progress) as old,
        Study([after], options, progress) as new,
    ):
        gate = gate.applied_to(new, old)
        comparison = compare_opened(old, new, progress, gate.max_slowdown)
        ruling = judge_comparison(gate, new, comparison, progress.part(1, 1))
        gates.require_checks(ruling, junit, gate_file)
    document = _finished(comparison_document(comparison), Cover(title, notes), ruling)
    write_forms(document, files, full)
    warn(document.warnings)
    if as_json:
        print_json(comparison_json(comparison, ruling.as_json() if ruling else None))
    else:
        _print(document, full)
    gates.conclude(ruling, junit, as_json)
