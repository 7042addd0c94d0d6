"""`bperf predict`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_table, print_text, progress_bar, warn

if TYPE_CHECKING:
    from bperf_gui.inference.prediction.fixes import Fix
    from bperf_gui.inference.prediction.predictor import Prediction, Predictor

_TARGETS = {"latency_ms": "mean latency", "p95_ms": "95th percentile", "p99_ms": "99th percentile"}


def _target(figure: str) -> typer.models.OptionInfo:
    return typer.Option(
        metavar="MS", help=f"Find the heaviest load that keeps the {_TARGETS[figure]} within this."
    )


def predict(
    paths: flags.StudyPaths,
    load: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: the heaviest that was measured.")
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Nobody has to wait for the blamed resource.")] = False,
    lanes: Annotated[
        float | None, typer.Option(metavar="N", help="The resource serves this many at once. A quota: CPUs.")
    ] = None,
    hold: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="The resource is held this many times as long.")
    ] = None,
    resource: Annotated[
        str | None, typer.Option(metavar="[PROCESS:]KIND", help="Which to change. Default: the blamed one.")
    ] = None,
    cpus: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The machine has this many CPUs.")
    ] = None,
    max_latency: Annotated[float | None, _target("latency_ms")] = None,
    max_p95: Annotated[float | None, _target("p95_ms")] = None,
    max_p99: Annotated[float | None, _target("p99_ms")] = None,
    loads: flags.Loads = None,
    split: flags.Split = False,
    threshold: flags.Threshold = None,
    symbols: flags.Symbols = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Predict latency and throughput at any load or after a change, and rank the possible fixes."""
    from bperf_gui.inference.prediction.changes import change_of
    from bperf_gui.inference.prediction.fixes import rank_fixes
    from bperf_gui.inference.prediction.predictor import Predictor
    from bperf_gui.report import predictions as report
    from bperf_gui.report.outlook import target_sentence
    from bperf_gui.study.study import Study

    options = flags.study_options(
        flags.named(process, container, port), requests, reader, no_cache, loads, split, threshold, symbols
    )
    targets = {
        figure: ms
        for figure, ms in zip(_TARGETS, (max_latency, max_p95, max_p99), strict=True)
        if ms is not None
    }
    with progress_bar() as progress, Study(paths, options, progress) as study:
        analysis = study.analyse(progress.part(0, 0.9))
        progress.report("Simulating", 0.9)
        predictor = Predictor(analysis)
        load = load or max(predictor.top_load, 1)
        change = change_of(predictor, load, fix, lanes, hold, cpus, resource)
        prediction, fixes = predictor.predict(load, change), rank_fixes(predictor, load)
        heaviest = {figure: predictor.heaviest_load(ms, change, figure) for figure, ms in targets.items()}
    warn(analysis.warnings)
    if as_json:
        print_json(
            {
                "schema": 1,
                "study": analysis.name,
                "process": analysis.process,
                "request_rule": analysis.request_rule,
            }
            | report.prediction_json(predictor, prediction)
            | {
                "heaviest_loads": [
                    {"figure": figure, "within_ms": targets[figure]} | report.load_json(found)
                    for figure, found in heaviest.items()
                ],
                "fixes": report.fixes_json(predictor, fixes),
                "model": report.model_json(predictor),
                "warnings": analysis.warnings,
            }
        )
        return
    from bperf_gui.cli.output import subject_line

    print_text(analysis.name, bold=True)
    print_text(subject_line(analysis.program, analysis.request_rule, analysis.chosen))
    print()
    for figure, found in heaviest.items():
        print_text(target_sentence(predictor, _TARGETS[figure], targets[figure], change, found), bold=True)
    _print_prediction(predictor, prediction)
    _print_fixes(predictor, load, fixes)
    _print_model(predictor)


def _print_prediction(predictor: "Predictor", prediction: "Prediction") -> None:
    from bperf_gui.report.outlook import paragraph, time_range

    print_text(paragraph(predictor, prediction), bold=True)
    p95, p99 = time_range(prediction.p95_ms), time_range(prediction.p99_ms)
    print_text(f"The 95th percentile would be {p95}, the 99th {p99}.")


def _print_fixes(predictor: "Predictor", load: int, fixes: "list[Fix]") -> None:
    from bperf_gui.report.outlook import fixes_table

    print()
    print_text(f"Fixes at load {load}, each on its own", bold=True)
    print_table(*fixes_table(predictor, fixes), left=(0, 4), indent=2)


def _print_model(predictor: "Predictor") -> None:
    from bperf_gui.inference.prediction.changes import key_of
    from bperf_gui.support.units import milliseconds, number

    print()
    print_text(
        f"The model against the measured levels (the load is {predictor.kind_of_load.replace('-', ' ')})",
        bold=True,
    )
    rows = [
        [
            level.load,
            *(milliseconds(side.latency) for side in (level.measured, level.simulated)),
            *(f"{number(side.throughput)}/s" for side in (level.measured, level.simulated)),
        ]
        for level in predictor.reproduced
    ]
    print_table(
        ["Load", "Latency", "Model", "Throughput", "Model"],
        rows,
        indent=2,
    )
    print_text(
        f"--resource takes {', '.join(key_of(predictor, resource) for resource in predictor.lanes)}.",
        indent=2,
    )
