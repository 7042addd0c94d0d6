"""Requests that fail or go unanswered, by endpoint and status."""

from collections import Counter
from dataclasses import dataclass

from bperf_gui.behaviour.names.statuses import statuses_of
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import CannotTell, Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.outcomes import ID, Outcomes, find_outcomes, outcomes_of
from bperf_gui.inference.measures.observation import Observation
from bperf_gui.results.model import Failure
from bperf_gui.support.thresholds.results import PRESSING_FAILURE_SHARE
from bperf_gui.support.units import number, percent, plural

_CAUSES_SAID, _CAUSES_LISTED = 2, 8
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


def _share(value: float) -> str:
    return percent(value) if value >= 0.1 or not value else f"{number(float(f'{100 * value:.2g}'))}%"


def _cause(failure: Failure, count: int, outcomes: Outcomes) -> str:
    """Such as "30 of 33 `GET /orders/{id}` with 503"."""
    asked = outcomes.endpoints.get(failure.endpoint)
    of = f" of {number(asked)}" if asked else ""
    which = f"{of} `{failure.endpoint}`" if failure.endpoint else ""
    how = f" with {failure.status}" if failure.status else ""
    return f"{number(count)}{which}{how}"


def _trend(known: list[tuple[Level, Outcomes]], least: float) -> str:
    failing = [level.load for level, outcomes in known if outcomes.share >= least]
    if len(known) == 1:
        return ""
    if len(failing) == len(known):
        return "Requests fail at every load."
    if failing == [level.load for level, _ in known[-len(failing) :]]:
        return f"Failures begin at load {failing[0]}."
    return f"Requests fail at load {', '.join(map(str, failing))}, and not at the others."


def judge(evidence: Evidence) -> Finding:
    least, heaviest = evidence.limits.failure_share, evidence.every_level[-1]
    known = [(level, outcomes) for level in evidence.every_level if (outcomes := outcomes_of(level))]
    if not known:
        raise CannotTell(_HOW_TO_SEE)
    # The heaviest level speaks, unless a lighter one is far worse.
    most = max(outcomes.share for _, outcomes in known)
    enough = max(most / 2, least) if most >= least else most
    level, worst = next(pair for pair in reversed(known) if pair[1].share >= enough)
    check = Check.at_least(f"Requests that fail at load {level.load}", worst.share, least, _share)
    if not check.met and not any(level is heaviest and outcomes.has_statuses for level, outcomes in known):
        has_others = any(outcomes.has_statuses for _, outcomes in known)
        lack = f"Load {heaviest.load}, the heaviest, has no statuses. " if has_others else ""
        raise CannotTell(lack + _HOW_TO_SEE)
    causes = Counter(worst.failures).most_common()
    said = [_cause(*cause, worst) for cause in causes[:_CAUSES_SAID] if any(cause[0])]
    total = sum(outcomes.requests for _, outcomes in known)
    count = f"{number(worst.failed)} of {plural(worst.requests, 'request')} failed at load {level.load}"
    if check.met:
        which = f": {', and '.join(said)}" if said else ""
        endpoint, status = causes[0][0]
        if len(causes) == 1 and status and worst.endpoints.get(endpoint, worst.requests) == worst.requests:
            which = f", all {f'`{endpoint}` ' if endpoint else ''}with {status}"
        summary = f"{count} ({_share(worst.share)}){which}. {_trend(known, least)}".strip()
    else:
        summary = f"Only {count}." if worst.failed else f"None of the {plural(total, 'request')} failed."
    levels = [level for level, _ in known]
    shares = [100 * outcomes.share for _, outcomes in known]
    return INDICATOR.finding(
        check.met,
        summary,
        f"Failures: {_share(worst.share)} of the requests at load {level.load}",
        unseen=_odd_lengths(heaviest),
        evidence=[f"Also {_cause(*cause, worst)}." for cause in causes[_CAUSES_SAID:_CAUSES_LISTED]],
        checks=[check],
        comes_first=worst.share >= PRESSING_FAILURE_SHARE,
        plots=[plot_by_load("Requests that fail", "%", levels, {"failed": shares})] if any(shares) else [],
        table=table_by_load(
            levels,
            {
                "Requests": [number(outcomes.requests) for _, outcomes in known],
                "Failed": [number(outcomes.failed) for _, outcomes in known],
                "Share": [_share(outcomes.share) for _, outcomes in known],
            },
        ),
        example=next(filter(None, (run.measures[ID].example for run in level.runs)), None),
        details={
            "source": str(worst.source),
            "failures": [
                {
                    "load": level.load,
                    "endpoint": cause.endpoint or None,
                    "status": cause.status or None,
                    "count": n,
                }
                for level, outcomes in known
                for cause, n in Counter(outcomes.failures).most_common()
            ],
        },
    )


def _odd_lengths(level: Level) -> str:
    if not level.clients or not level.clients.odd_lengths:
        return ""
    return (
        f"ab calls {plural(level.clients.odd_lengths, 'more answer')} failed for differing in length from "
        "the first, as those of any dynamic page do. A dropped connection looks the same to it."
    )


INDICATOR = Indicator(
    ID,
    20,
    "Failures",
    "Failures",
    "Find the cause in the service's own log before you tune it, as a service that fails fast looks fast. "
    "429 and 503 under load mean that a limit turns requests away; 502, 504 and no answer, that a tier "
    "gave up.",
    ("statuses",),
    measure,
    judge,
    rests_on_traces=False,
)
