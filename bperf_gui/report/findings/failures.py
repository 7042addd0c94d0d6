"""The finding on requests that fail."""

from collections import Counter

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.evidence import ByLevel
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.outcomes import Outcomes
from bperf_gui.report.findings.figures import plot_by_load, table_by_load
from bperf_gui.report.findings.words import Topic, Words, conditions
from bperf_gui.results.model import Failure
from bperf_gui.support.units import number, percent, plural

_CAUSES_SAID, _CAUSES_LISTED = 2, 8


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


def _odd_lengths(level: Level) -> str:
    if not level.clients or not level.clients.odd_lengths:
        return ""
    return (
        f"ab calls {plural(level.clients.odd_lengths, 'more answer')} failed for differing in length from "
        "the first, as those of any dynamic page do. A dropped connection looks the same to it."
    )


def _tell(finding: Finding, facts: ByLevel[Outcomes], analysis: Analysis) -> Words:
    levels, level, worst, least = facts.levels, facts.level, facts.found, finding.checks["share"].bound
    known = list(zip(levels, facts.measures, strict=True))
    causes = Counter(worst.failures).most_common()
    said = [_cause(*cause, worst) for cause in causes[:_CAUSES_SAID] if any(cause[0])]
    total = sum(outcomes.requests for _, outcomes in known)
    count = f"{number(worst.failed)} of {plural(worst.requests, 'request')} failed at load {level.load}"
    if finding.is_detected:
        which = f": {', and '.join(said)}" if said else ""
        endpoint, status = causes[0][0]
        if len(causes) == 1 and status and worst.endpoints.get(endpoint, worst.requests) == worst.requests:
            which = f", all {f'`{endpoint}` ' if endpoint else ''}with {status}"
        summary = f"{count} ({_share(worst.share)}){which}. {_trend(known, least)}".strip()
    else:
        summary = f"Only {count}." if worst.failed else f"None of the {plural(total, 'request')} failed."
    shares = [100 * outcomes.share for _, outcomes in known]
    return Words(
        summary,
        f"Failures: {_share(worst.share)} of the requests at load {level.load}",
        unseen=_odd_lengths(analysis.levels[-1]),
        evidence=[f"Also {_cause(*cause, worst)}." for cause in causes[_CAUSES_SAID:_CAUSES_LISTED]],
        conditions=conditions(finding.checks, share=(f"Requests that fail at load {level.load}", _share)),
        plots=[plot_by_load("Requests that fail", "%", levels, {"failed": shares})] if any(shares) else [],
        table=table_by_load(
            levels,
            {
                "Requests": [number(outcomes.requests) for _, outcomes in known],
                "Failed": [number(outcomes.failed) for _, outcomes in known],
                "Share": [_share(outcomes.share) for _, outcomes in known],
            },
        ),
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


TOPIC = Topic(
    "Failures",
    "Failures",
    "Find the cause in the service's own log before you tune it, as a service that fails fast looks fast. "
    "429 and 503 under load mean that a limit turns requests away; 502, 504 and no answer, that a tier "
    "gave up.",
    _tell,
)
