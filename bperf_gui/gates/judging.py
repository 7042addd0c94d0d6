"""Holds a study or a comparison against a gate. Finding nothing counts only where it could be found."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bperf_gui.gates.budget import THROUGHPUT, Budget
from bperf_gui.gates.gate import Gate
from bperf_gui.gates.measuring import Endpoint, Measured, measure
from bperf_gui.gates.ruling import GateCheck, Outcome, Ruling
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.chosen_kind import choose_kind
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inference.levels.level import levels_of
from bperf_gui.report.findings.topics import words_of
from bperf_gui.study.study import Study
from bperf_gui.study.unread import unread_levels
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE
from bperf_gui.support.units import number

if TYPE_CHECKING:
    from bperf_gui.inference.comparison.studies import Comparison

ANY = "any"
# These look for a course within one long run, which a study of rising load need not have.
_OF_A_LONG_RUN = {"ramp", "hiccups", "memory-leak"}
_OUTCOMES = {
    Verdict.DETECTED: Outcome.FAILED,
    Verdict.CANNOT_TELL: Outcome.CANNOT_JUDGE,
    Verdict.NOT_DETECTED: Outcome.PASSED,
}


def parse_indicators(fail_on: str | None) -> frozenset[str]:
    if fail_on is None:
        return frozenset()
    known = [indicator.id for indicator in all_indicators()]
    named = frozenset(name.strip() for name in fail_on.split(","))
    if unknown := sorted(named - {*known, ANY}):
        raise BperfError(
            f"--fail-on: there is no indicator {unknown[0]!r}; choose from {ANY}, {', '.join(known)}"
        )
    return named


def judge_study(gate: Gate, study: Study, analysis: Analysis, progress: Progress) -> Ruling | None:
    """None where the gate asks nothing of one study."""
    if not (gate.fail_on or gate.budgets):
        return None
    gaps = list(_gaps(gate, study, analysis))
    checks = (
        [GateCheck("recording", "the recording", Outcome.CANNOT_JUDGE, "; and ".join(gaps))] if gaps else []
    )
    checks += _budget_checks(gate.budgets, study, analysis, progress)
    checks += _indicator_checks(gate.fail_on, analysis)
    return Ruling(analysis.name, checks, gate.notes)


def judge_comparison(gate: Gate, after: Study, comparison: "Comparison", progress: Progress) -> Ruling | None:
    """Any gate asks for no regression. Its budgets are for the later study."""
    from bperf_gui.report.regressions import blind_spots_of, regressions_of  # `analyze` does without it.

    if not (gate.fail_on or gate.budgets or gate.max_slowdown is not None):
        return None
    allowed = number(100 * (RUN_TO_RUN_NOISE if gate.max_slowdown is None else gate.max_slowdown))
    loads = ", ".join(str(level.load) for level in comparison.levels)
    if regressions := regressions_of(comparison):
        outcome, detail = Outcome.FAILED, "; ".join(regressions)
    elif blind_spots := blind_spots_of(comparison):
        outcome, detail = Outcome.CANNOT_JUDGE, "; and ".join(blind_spots)
    else:
        outcome, detail = Outcome.PASSED, f"not clearly over {allowed}% slower at load {loads}"
    checks = [GateCheck("regression", "no regression", outcome, detail)]
    checks += _budget_checks(gate.budgets, after, comparison.after, progress)
    return Ruling(f"{comparison.before.name} -> {comparison.after.name}", checks, gate.notes)


def _gaps(gate: Gate, study: Study, analysis: Analysis) -> Iterator[str]:
    """What the recording lacks for all checks, the weightiest first."""
    if gate.fail_on or any(budget.load is None for budget in gate.budgets):
        yield from unread_levels(analysis, study.layout)
    if not gate.fail_on:
        return
    heaviest, most_unknown = analysis.levels[-1], analysis.thresholds.max_unknown_share
    if all(run.has_gaps and (run.unknown_share > most_unknown or not run.requests) for run in heaviest.runs):
        yield f"too many events are missing at load {heaviest.load}, the heaviest"
    elif ANY in gate.fail_on and not heaviest.requests:
        yield f"no request was found at load {heaviest.load}"
    elif ANY in gate.fail_on and all(finding.verdict == Verdict.CANNOT_TELL for finding in analysis.findings):
        yield "every indicator is cannot-tell"


def _indicator_checks(fail_on: frozenset[str], analysis: Analysis) -> Iterator[GateCheck]:
    asked = set(fail_on)
    if ANY in fail_on:
        recorded = {what for run in analysis.runs for what in run.recorded}
        asked |= {each.id for each in all_indicators() if recorded >= {*each.needs}} - _OF_A_LONG_RUN
        asked |= {finding.id for finding in analysis.findings if finding.verdict != Verdict.CANNOT_TELL}
    for finding in analysis.findings:
        if finding.id in asked:
            words = words_of(analysis, finding)
            detail = {
                Verdict.DETECTED: words.headline,
                Verdict.CANNOT_TELL: f"{finding.id} is cannot-tell. {words.summary.removesuffix('.')}",
                Verdict.NOT_DETECTED: "not detected",
            }[finding.verdict]
            yield GateCheck("indicator", finding.id, _OUTCOMES[finding.verdict], detail)


def _budget_checks(
    budgets: Sequence[Budget], study: Study, analysis: Analysis, progress: Progress
) -> Iterator[GateCheck]:
    endpoints: dict[str, dict[int, Endpoint]] = {}
    for budget in budgets:
        levels = [level for level in analysis.levels if budget.load in (None, level.load)]
        # Lighter loads do not offer enough to reach a throughput.
        levels = levels[-1:] if budget.figure == THROUGHPUT else levels
        try:
            if not levels:
                loads = ", ".join(str(level.load) for level in analysis.levels)
                raise BperfError(f"{analysis.name} has no load {budget.load}, only {loads}")
            if budget.endpoint and budget.endpoint not in endpoints:
                endpoints[budget.endpoint] = _endpoint(budget.endpoint, study, analysis, progress)
        except BperfError as error:
            cause = str(error).replace(f"{analysis.name}: has", f"{analysis.name} has", 1)
            yield GateCheck("budget", budget.text, Outcome.CANNOT_JUDGE, cause, limit=budget.limit)
            continue
        narrowed = endpoints.get(budget.endpoint or "", {})
        figures = {level.load: measure(budget, analysis, level, narrowed.get(level.load)) for level in levels}
        check = _budget_check(budget, figures)
        if (
            narrowed
            and check.value is not None
            and (name := narrowed[levels[0].load].name) != budget.endpoint
        ):
            check = check._replace(detail=f"{check.detail}, for {name}")
        yield check


def _endpoint(text: str, study: Study, analysis: Analysis, progress: Progress) -> dict[int, Endpoint]:
    """By load."""
    kind = choose_kind(text, analysis.levels, analysis.name, "the endpoint")
    levels = levels_of(study.runs_of_kind(analysis.runs, kind, progress))
    return {level.load: Endpoint(kind.name, level) for level in levels}


def _budget_check(budget: Budget, figures: dict[int, Measured]) -> GateCheck:
    values = {load: figure.value for load, figure in figures.items() if figure.value is not None}
    broken = [load for load, value in values.items() if budget.is_broken_by(value)]
    doubts = [(load, figure.doubt) for load, figure in figures.items() if figure.doubt]
    if doubts and not broken:
        load, doubt = doubts[-1]
        return GateCheck("budget", budget.text, Outcome.CANNOT_JUDGE, doubt, load, None, budget.limit)
    worst = max(reversed(values), key=values.__getitem__)
    detail = f"{budget.shown(values[worst])} at load {worst}"
    if figures[worst].remark:
        detail += f" ({figures[worst].remark})"
    if others := [str(load) for load in broken if load != worst]:
        detail += f"; also broken at load {', '.join(others)}"
    outcome = Outcome.FAILED if broken else Outcome.PASSED
    return GateCheck("budget", budget.text, outcome, detail, worst, values[worst], budget.limit)
