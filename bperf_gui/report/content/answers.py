"""The few lines with which a study's report begins."""

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import ID as SERIALIZATION
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.findings.wording import listed
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report import suspects as suspect_words
from bperf_gui.report.document import Answer, Fact, Tone, capitalised, facts_of, joined
from bperf_gui.report.overview import incidents
from bperf_gui.report.overview.study import Overview
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import milliseconds, percent, plural

INCIDENTS_TOLD = 2


def answers_of(analysis: Analysis, overview: Overview, gain: str, suspects: Ranking | None) -> list[Answer]:
    """`gain` is what it would gain to relieve the blamed resource."""
    answers = [_finding(analysis, overview.level, finding, gain) for finding in analysis.detected]
    answers += [_incident(analysis, *pair) for pair in worst_incidents(analysis)[:INCIDENTS_TOLD]]
    return answers or [_without_findings(analysis, overview, suspects)]


def worst_incidents(analysis: Analysis) -> list[tuple[Incident, Run]]:
    return sorted(analysis.incidents, key=lambda pair: -pair[0].requests * pair[0].latency_ms)


def _finding(analysis: Analysis, level: Level, finding: Finding, gain: str) -> Answer:
    facts = facts_of(
        ("Cost", _cost(analysis, level, finding)),
        ("Why", finding.why),
        ("Where", joined(finding.whom, finding.code)),
        ("Fix", finding.remedy),
        ("Gain", gain if finding.resources else _gain(finding, level)),
        ("Not seen", joined(finding.unseen, _not_recorded(analysis, finding, level.main))),
    )
    return Answer(Tone.ALARM, finding.antipattern, finding.what, facts, finding.id, finding.example)


def _cost(analysis: Analysis, level: Level, finding: Finding) -> str:
    light = next((level for level in analysis.levels if level.succeeded.latency), level)
    if finding.resources and finding.cost and light is not level and (latency := light.succeeded.latency):
        return f"{finding.cost} At load {light.load} a request takes {milliseconds(latency.mean)}."
    if finding.cost or not (finding.costs_cpu_time and level.latency and "schedule" in level.main.recorded):
        return finding.cost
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
    """Said once, of the first finding."""
    if finding is not analysis.detected[0] or finding.comes_first:
        return ""
    lacks = {}
    if "stacks" not in run.recorded:
        lacks["--stacks"] = "the code"
    if not run.names and analysis.request_rule in ("message", "accept"):
        lacks["--names"] = "the endpoints and queries"
    what = capitalised(", and ".join(lacks.values()))
    return f"{what}. Record with `bperf record {' '.join(lacks)}`." if lacks else ""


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
    limit, program = analysis.finding(SERIALIZATION), analysis.process or "the program"
    facts = list(overview.facts)
    if suspects and overview.has_requests:
        facts += facts_of(("Suspect", suspect_words.summary(suspects) or ""))
    if limit.verdict == Verdict.NOT_DETECTED:
        title = f"No limit of {program} was found, up to load {overview.level.load}."
        return Answer(Tone.GOOD, "No problem found", title, [Fact("Scaling", limit.summary), *facts])
    facts += facts_of(("Fix", joined(*overview.remedies)))
    facts.append(Fact("Not seen", overview.why_no_requests or limit.summary))
    if overview.headline:
        return Answer(Tone.ALARM, "No verdict", f"{capitalised(overview.headline)}.", facts)
    if limit.why:  # The reason is itself the news, as where the load generator is the limit.
        return Answer(Tone.MUTED, "No verdict", limit.what, [*facts[:-1], Fact("Not seen", limit.why)])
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
    untold = [finding.headline.lower() for finding in others if finding.verdict == Verdict.CANNOT_TELL]
    clear = len(others) - len(untold)
    if not clear:
        return f"None of the {plural(len(others), 'other check')} could be made." if others else ""
    return joined(
        f"{plural(clear, 'other check')} found nothing.",
        f"The traces cannot tell about {listed(untold)}." if untold else "",
    )
