"""Requests that fail or go unanswered, by endpoint and status."""

from dataclasses import dataclass

from bperf_gui.behaviour.names.statuses import statuses_of
from bperf_gui.inference.evidence import ByLevel, CannotTell, Evidence
from bperf_gui.inference.findings.finding import Example, Finding, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.outcomes import ID, Outcomes, find_outcomes, outcomes_of
from bperf_gui.inference.measures.observation import Observation
from bperf_gui.support.thresholds.results import PRESSING_FAILURE_SHARE

_HOW_TO_SEE = (
    "The trace does not show whether an answer is an error. Put what the load tester wrote into the study's "
    "`results/`, or record with `bperf record --names`."
)


@dataclass(frozen=True)
class Failures:
    outcomes: Outcomes | None
    example: Example | None


def measure(seen: Observation) -> Failures:
    failed = statuses_of(seen.behaviour).surely_failed
    example = seen.typical(failed, seen.latencies, "path", "requests", "threads")
    return Failures(find_outcomes(seen.behaviour), example)


def judge(evidence: Evidence) -> Finding:
    least, heaviest = evidence.limits.failure_share, evidence.every_level[-1]
    known = [(level, outcomes) for level in evidence.every_level if (outcomes := outcomes_of(level))]
    if not known:
        raise CannotTell(_HOW_TO_SEE)
    # The verdict goes by the heaviest level, unless a lighter one is far worse.
    most = max(outcomes.share for _, outcomes in known)
    enough = max(most / 2, least) if most >= least else most
    at = max(at for at, (_, outcomes) in enumerate(known) if outcomes.share >= enough)
    facts = ByLevel([level for level, _ in known], [outcomes for _, outcomes in known], at)
    check = at_least(facts.found.share, least)
    if not check.met and not any(level is heaviest and outcomes.has_statuses for level, outcomes in known):
        has_others = any(outcomes.has_statuses for _, outcomes in known)
        lack = f"Load {heaviest.load}, the heaviest, has no statuses. " if has_others else ""
        raise CannotTell(lack + _HOW_TO_SEE)
    return evidence.finding(
        facts,
        {"share": check},
        comes_first=facts.found.share >= PRESSING_FAILURE_SHARE,
        example=next(filter(None, (run.measures[ID].example for run in facts.level.runs)), None),
    )


INDICATOR = Indicator(
    ID,
    20,
    ("statuses",),
    measure,
    judge,
    rests_on_traces=False,
)
