"""Puts a study's overview together."""

from typing import NamedTuple

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import CPUS, ID, queues_of
from bperf_gui.inference.evidence import not_recorded
from bperf_gui.inference.findings.finding import Blame, Verdict
from bperf_gui.inference.findings.plots import AnyPlot
from bperf_gui.inference.levels.kinds import RequestKind
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.report.document import Fact, Section, facts_of, joined
from bperf_gui.report.overview import kinds, machine, service
from bperf_gui.report.overview.clients import clients_section
from bperf_gui.report.overview.counters import counters_section
from bperf_gui.report.overview.incidents import incidents_headline
from bperf_gui.report.overview.names import name_sections
from bperf_gui.report.overview.resources import (
    Fullness,
    list_resources,
    remedy_sentences,
    resource_sentences,
    resources_section,
)
from bperf_gui.report.overview.time_charts import time_chart
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import percent


class Overview(NamedTuple):
    level: Level
    """The heaviest that has requests. All is said of this one, but for the charts by load."""
    headline: str
    """The worst incident, or else what is full. Empty where nothing is, or a trend gives the verdict."""
    facts: list[Fact]
    remedies: list[str]
    """For what is full, where no trend gives the verdict."""
    why_no_requests: str
    """Empty where there are requests."""
    chart: AnyPlot | None
    """Where the time goes, or else who wants the CPUs."""
    sections: list[Section]
    """By id: clients, time, spread, resources, tiers, endpoints, queries, kinds, slow, held-up, failed-calls,
    wait-for, cpus, code, counters."""
    resources: list[Fullness]
    kinds: list[RequestKind]
    limit: Blame | None

    @property
    def has_requests(self) -> bool:
        return not self.why_no_requests

    @property
    def sentences(self) -> list[str]:
        return [fact.text for fact in self.facts] + ([] if self.has_requests else [self.why_no_requests])

    def section(self, wanted: str) -> Section | None:
        return next((section for section in self.sections if section.id == wanted), None)


def overview_of(analysis: Analysis) -> Overview:
    level = next(
        (
            candidate
            for candidate in reversed(analysis.levels)
            if candidate.requests or candidate.main.is_inseparable
        ),
        analysis.levels[-1],
    )
    run, limits, verdict = level.main, analysis.thresholds, analysis.finding(ID).verdict
    is_served = bool(run.requests) and not _requests_are_incidental(analysis, run)
    assessment = analysis.assessment if is_served or run.is_inseparable else None
    assessment = assessment if assessment and assessment.top.load == level.load else None
    resources = list_resources(assessment, verdict == Verdict.DETECTED) if assessment else []
    on_resources = resource_sentences(assessment, resources) if assessment else []
    if any(of is run for _, of in analysis.incidents) and not any(full.is_limit for full in resources):
        on_resources = ["These figures include the incident's requests."]
    if (generator := queues_of(run).generator) and run.raises(Doubt.BUSY_GENERATOR):
        on_resources.append(
            f"The load generator {generator.program} is busy {percent(generator.busy)} of the time, and "
            "holds the load back."
        )
    # Advice that a counter has undermined is withheld here too.
    is_sound = not any(map(run.raises, (Doubt.CUT_REQUESTS, Doubt.SHARED_CALLS, Doubt.BUSY_GENERATOR)))
    gives_advice = verdict == Verdict.CANNOT_TELL and is_sound
    facts: list[Fact] = []
    chart: AnyPlot | None = None
    sections = list(filter(None, [clients_section(analysis.levels)]))
    if is_served:
        facts += service.latency_facts(level, analysis.process)
        facts += facts_of(
            ("Resources", joined(*on_resources)),
            ("Requests", joined(*kinds.kind_sentences(analysis.kinds, run, limits))),
            ("Failures", joined(*kinds.failure_sentences(run))),
        )
        *shown, top = (
            each.succeeded if each.succeeded.requests else each for each in (*analysis.levels, level)
        )
        chart = time_chart(shown)
        sections += [
            service.time_section(top, chart),
            Section("spread", plots=[service.latency_histogram(top)]),
            service.tiers_section(run, resources),
        ]
    elif run.machine:
        facts += facts_of(("CPUs", joined(*machine.machine_sentences(run.machine, limits))))
        chart = machine.cpu_chart(run.machine)
    if assessment and resources:
        sections.append(resources_section(assessment, resources))
    if is_served:
        sections += _kind_sections(analysis, run)
    if run.machine and run.wait_for:
        facts.append(Fact("Waits", machine.knot_sentence(run.wait_for)))
        if run.wait_for.waits:
            sections.append(machine.wait_for_section(run.wait_for, run.machine))
    if run.machine:
        sections.append(machine.cpu_section(run.machine))
        if run.machine.hot_code:
            sections.append(machine.code_section(run.machine))
    sections += filter(None, [counters_section(run)])
    headline = _headline(run, assessment, resources, limits) if gives_advice else ""
    return Overview(
        level,
        incidents_headline(analysis.incidents) if analysis.incidents else headline,
        facts,
        remedy_sentences(assessment, resources) if assessment and gives_advice else [],
        "" if is_served else _why_no_requests(run),
        chart,
        sections,
        resources,
        analysis.kinds,
        analysis.limit,
    )


def _kind_sections(analysis: Analysis, run: Run) -> list[Section]:
    found, limits = analysis.kinds, analysis.thresholds
    sections = [
        *name_sections(found, run, analysis.limit),
        kinds.kinds_section(found, run) if len(found) > 1 and not found[0].is_named else None,
        kinds.held_up_section(found, run, limits) if len(found) > 1 else None,
        kinds.slow_section(found, run, limits),
        kinds.failures_section(run),
    ]
    # A kind within a kind cannot be chosen.
    return [section._replace(kinds=()) if analysis.kind else section for section in sections if section]


def _requests_are_incidental(analysis: Analysis, run: Run) -> bool:
    """With no system calls, any program that starts threads seems to serve requests, however idle it is."""
    guessed = len(analysis.levels) == 1 and "process" in analysis.chosen and "calls" not in run.recorded
    return guessed and run.machine is not None and run.machine.users[0].process != run.process


def _headline(run: Run, assessment: Assessment | None, resources: list[Fullness], limits: Thresholds) -> str:
    first = next((full for full in resources if full.is_limit), None)
    if assessment and assessment.has_requests and first and first.resource != CPUS:
        limit = next(limit for limit in assessment.candidates() if limit.resource == first.resource)
        further = ", or for those that it holds up" if any(full.is_symptom for full in resources) else ""
        return (
            f"{percent(limit.waits_ms[-1] / assessment.latencies[-1])} of the time goes to waiting for "
            f"{first.words}{further}"
        )
    use = (
        first.use
        if first and first.resource == CPUS
        else run.machine and run.machine.knows_cpus and run.machine.use
    )
    return f"the CPUs are {percent(use)} busy" if use and use >= limits.cpu_saturation else ""


def _why_no_requests(run: Run) -> str:
    if run.is_inseparable:
        return run.doubt(Doubt.INSEPARABLE_REQUESTS)
    if "calls" in run.recorded:
        return "No request was found: `--process` and `--requests` say what one is."
    but = f", but for the threads that {run.process} starts" if run.requests else ""
    seen = f"No request can be seen{but}."
    return f"{seen} {not_recorded('calls', run)}"
