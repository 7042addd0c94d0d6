"""The flags that make `analyze` and `compare` a gate, and what a gate prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.report.files import text_file
from bperf_gui.support.errors import BperfError

if TYPE_CHECKING:
    from bperf_gui.gates.gate import Gate
    from bperf_gui.gates.ruling import Ruling

GATE_FAILED = 1

Budgets = Annotated[
    list[str] | None,
    typer.Option(
        "--budget",
        metavar="BUDGET",
        help="Exit with 1 unless, say, 'p95 <= 50 ms for GET /cart at 8', 'throughput >= 300/s' or "
        "'failures <= 0.1%'. May be repeated.",
    ),
]
MaxSlowdown = Annotated[
    str | None, typer.Option(metavar="N%", help="Only a level that is this much slower is a regression.")
]
SkipLoads = Annotated[
    list[str] | None, typer.Option("--skip-loads", metavar="N,N", help="Leave out the levels at these loads.")
]
GateFile = Annotated[
    Path | None,
    typer.Option(
        "--gate", metavar="FILE", help="Use this file's [gate] in place of study.toml's.", readable=False
    ),
]
Junit = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the gate's checks as JUnit XML.", readable=False)
]


def asked_gate(
    fail_on: frozenset[str],
    budgets: list[str] | None,
    skip_loads: list[str] | None,
    file: Path | None,
    max_slowdown: str | None = None,
) -> "Gate":
    from bperf_gui.gates.budget import parse_budget, parse_slowdown
    from bperf_gui.gates.gate import Gate, parse_skipped

    gate = Gate(
        fail_on,
        tuple(parse_budget(text, "--budget") for text in budgets or ()),
        None if max_slowdown is None else parse_slowdown(max_slowdown, "--max-slowdown"),
        parse_skipped(skip_loads or (), "--skip-loads"),
    )
    return gate.with_file(file) if file else gate


def require_checks(ruling: "Ruling | None", junit: Path | None, file: Path | None) -> None:
    """A job that asks for a gate must not pass because the gate is empty."""
    if not ruling and (junit or file):
        raise BperfError(f"{file or junit}: the gate has nothing to judge; give a budget, or --fail-on")


def conclude(ruling: "Ruling | None", junit: Path | None, as_json: bool) -> None:
    """Prints the ruling last, where a CI job's log ends, and sets the exit status."""
    if not ruling:
        return
    from bperf_gui.gates.junit import junit_xml
    from bperf_gui.gates.ruling import Outcome

    if junit:
        with text_file(junit) as stream:
            stream.write(junit_xml(ruling))
    if not as_json:
        from bperf_gui.cli.report import print_answer
        from bperf_gui.gates.answer import gate_answer

        print_answer(gate_answer(ruling))
    if ruling.outcome == Outcome.FAILED:
        raise typer.Exit(GATE_FAILED)
    if unjudged := ruling.with_outcome(Outcome.CANNOT_JUDGE):
        what = f" {unjudged[0].name!r}" if unjudged[0].group == "budget" else ""
        raise BperfError(f"{ruling.subject}: the gate cannot judge{what}, as {unjudged[0].detail}")
