"""The few lines with which a study's report begins."""

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import ID as SERIALIZATION
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.findings.wording import listed
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.levels.outcomes import ID as FAILURES
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report import suspects as suspect_words
from bperf_gui.report.document import Answer, Fact, Tone, capitalised, facts_of, joined
from bperf_gui.report.findings.topics import words_of
from bperf_gui.report.overview import incidents
from bperf_gui.report.overview.study import Overview
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import milliseconds, percent, plural

INCIDENTS_TOLD = 2
_NAME_CODE = {
    "allocation-churn",
    "chatty-round-trips",
    "connection-churn",
    "hiccups",
    "polling",
    "small-message-overhead",
}


def answers_of(analysis: Analysis, overview: Overview, gain: str, suspects: Ranking | None) -> list[Answer]:
    """`gain` is what it would gain to relieve the blamed resource."""
    answers = [_finding(analysis, overview.level, finding, gain) for finding in analysis.detected]
    answers += [_incident(analysis, *pair) for pair in worst_incidents(analysis)[:INCIDENTS_TOLD]]
    return answers or [_without_findings(analysis, overview, suspects)]


def worst_incidents(analysis: Analysis) -> list[tuple[Incident, Run]]:
    return sorted(analysis.incidents, key=lambda pair: -pair[0].requests * pair[0].latency_ms)


def _finding(analysis: Analysis, level: Level, finding: Finding, gain: str) -> Answer:
    words = words_of(analysis, finding)
    facts = facts_of(
        ("Cost", words.cost or _cost_in_cpu_time(level, finding)),
        ("Why", words.why),
        ("Where", joined(words.whom, words.code)),
        ("Fix", words.remedy),
        ("Gain", gain if finding.resources else _gain(finding, level)),
        ("Not seen", joined(words.unseen, _not_recorded(analysis, finding, level.main))),
    )
    return Answer(Tone.ALARM, words.antipattern, words.what, facts, finding.id, finding.example)


def _cost_in_cpu_time(level: Level, finding: Finding) -> str:
    if not (finding.costs_cpu_time and level.latency and "schedule" in level.main.recorded):
        return ""
    computing = sum(time for resource, time in level.time_ms.items() if resource.kind == ResourceKind.RUNNING)
    share = computing / (level.latency.mean or 1)
    return (
        f"{'Little: at' if share < SMALL_COST_SHARE else 'At'} most a request's CPU time, which is "
        f"{milliseconds(computing)} of its {milliseconds(level.latency.mean)} at load {level.load} "
        f"({percent(share)})."
    )


def _gain(finding: Finding, level: Level) -> str:
    if not finding.cost_ms:
        return ""
    return (
        f"About {milliseconds(finding.cost_ms)} for each request at load {finding.cost_load or level.load}, "
        "unless something else then fills up."
    )


def _not_recorded(analysis: Analysis, finding: Finding, run: Run) -> str:
    """Said once, of the first finding that would be the better for it."""
    if finding is not next((other for other in analysis.detected if _may_name_code(other)), None):
        return ""
    lacks = {} if "stacks" in run.recorded else {"--stacks": ["the code"]}
    if not run.names and analysis.request_rule in ("message", "accept"):
        lacks["--names"] = ["the endpoints", "the queries"]
        if analysis.finding(FAILURES).verdict == Verdict.CANNOT_TELL:
            lacks["--names"].append("whether answers are errors")
    missing = capitalised(listed([words for flag in lacks for words in lacks[flag]]))
    return f"{missing}. Record with `bperf record {' '.join(lacks)}`." if lacks else ""


def _may_name_code(finding: Finding) -> bool:
    if finding.resources:
        return finding.resources[0].kind not in (ResourceKind.BACKLOG, ResourceKind.LINK, ResourceKind.MEMORY)
    return finding.id in _NAME_CODE


def _incident(analysis: Analysis, incident: Incident, run: Run) -> Answer:
    facts = facts_of(
        ("Cost", incidents.incident_cost(incident, run)),
        ("Why", incidents.incident_cause(incident, run)),
        ("Fix", incidents.incident_remedy(incident, run)),
    )
    count = len(analysis.incidents)
    kind = f"One of {count} incidents" if count > 1 else "Incident"
    return Answer(
        Tone.ALARM,
        f"{kind}, in {run.name}" if analysis.runs[1:] else kind,
        f"{capitalised(incidents.incident_title(incident, run))}.",
        facts,
        example=incident.example,
        stretch=Example(run.index, None, incident.start_ns, incident.end_ns, ("requests", "threads")),
    )


def _without_findings(analysis: Analysis, overview: Overview, suspects: Ranking | None) -> Answer:
    finding, program = analysis.finding(SERIALIZATION), analysis.process or "the program"
    limit = words_of(analysis, finding)
    facts = list(overview.facts)
    if suspects and overview.has_requests:
        facts += facts_of(("Suspect", suspect_words.summary(suspects) or ""))
    if finding.verdict == Verdict.NOT_DETECTED:
        title = f"No queue limits {program}, up to load {overview.level.load}."
        # A service that refuses every request scales well.
        if (failures := analysis.finding(FAILURES)).verdict == Verdict.CANNOT_TELL:
            facts.append(Fact("Not seen", words_of(analysis, failures).summary))
        return Answer(Tone.GOOD, "No limit found", title, [Fact("Scaling", limit.summary), *facts])
    if limit.why:  # The reason is itself the news, as where the load generator is the limit.
        return Answer(Tone.MUTED, "No verdict", limit.what, [Fact("Why", limit.why), *facts[:1]])
    facts += facts_of(("Fix", joined(*overview.remedies)))
    facts.append(Fact("Not seen", overview.why_no_requests or limit.summary))
    if overview.headline:
        return Answer(Tone.ALARM, "No verdict", f"{capitalised(overview.headline)}.", facts)
    run = overview.level.main
    has_room = overview.resources and all(resource.is_full is False for resource in overview.resources)
    if (
        overview.has_requests
        and has_room
        and not analysis.levels[1:]
        and not any(map(run.raises, run.counts))
    ):
        return Answer(
            Tone.MUTED, "No verdict", "Nothing is seen to be full, and no incident was found.", facts
        )
    traces = "These traces" if analysis.runs[1:] else "This trace"
    subject = f"what limits {program}" if overview.has_requests else "what limits a service"
    return Answer(Tone.MUTED, "No verdict", f"{traces} cannot tell {subject}.", facts)


def closing(analysis: Analysis) -> str:
    """What the indicators say that no answer has told."""
    is_told = not analysis.detected and not analysis.incidents
    others = [
        finding
        for finding in analysis.findings
        if finding.verdict != Verdict.DETECTED and not (is_told and finding.id == SERIALIZATION)
    ]
    untold = sum(finding.verdict == Verdict.CANNOT_TELL for finding in others)
    if not (clear := len(others) - untold):
        return f"None of the {plural(untold, 'other check')} could be made." if untold else ""
    others_said = f", and {untold} could not be made" if untold else ""
    return f"{plural(clear, 'other check')} found nothing{others_said}."
