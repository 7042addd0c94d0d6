"""Puts a study's overview together."""

from dataclasses import dataclass

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings import Verdict
from bperf_gui.inference.indicator import not_recorded
from bperf_gui.inference.kinds import RequestKind
from bperf_gui.inference.levels import Level, Run
from bperf_gui.inference.overview import kinds, machine, service
from bperf_gui.inference.overview.fullness import Fullness, fullness_of
from bperf_gui.inference.overview.section import Section
from bperf_gui.inference.plots import AnyPlot
from bperf_gui.inference.queue_trends import ID
from bperf_gui.inference.queues import CPUS
from bperf_gui.inference.tiers import time_chart
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import percent


@dataclass(frozen=True)
class Overview:
    level: Level
    """The heaviest that has requests. All is said of this one, but for the charts by load."""
    headline: str
    """What is full, in a few words. Empty where nothing is seen to be, or where a trend gives the verdict."""
    sentences: list[str]
    """The summary."""
    plots: list[AnyPlot]
    """Where the time goes, the latency's distribution and the tiers; or else who wants the CPUs."""
    sections: list[Section]
    """By id, of: time, resources, tiers, kinds, slow, held-up, failed-calls, wait-for, cpus, code."""
    resources: list[Fullness]
    kinds: list[RequestKind]

    def section(self, wanted: str) -> Section | None:
        return next((section for section in self.sections if section.id == wanted), None)


def overview_of(analysis: Analysis) -> Overview:
    level = next((one for one in reversed(analysis.levels) if one.requests), analysis.levels[-1])
    run, limits, verdict = level.main, analysis.thresholds, analysis.finding(ID).verdict
    is_served = bool(run.requests) and not _requests_are_incidental(analysis, run)
    blamed = [blame.resource for blame in analysis.finding(ID).resources]
    resources = fullness_of(run, limits, blamed) if is_served else []
    sentences: list[str] = []
    plots: list[AnyPlot] = []
    sections: list[Section] = []
    if is_served:
        sentences += service.latency_sentences(level, analysis.process)
        sentences += service.fullness_sentences(resources, run)
        plots += filter(None, [time_chart(analysis.levels), service.latency_histogram(level)])
        plots.append(service.tier_map(run, resources))
        sections += [service.time_section(level), service.tiers_section(run)]
        if resources:
            sections.append(service.resources_section(resources, run, verdict == Verdict.CANNOT_TELL))
        sentences += kinds.kind_sentences(analysis.kinds, run, limits) + kinds.failure_sentences(run)
        sections += _kind_sections(analysis, run)
    elif run.machine:
        sentences += machine.machine_sentences(run.machine, limits)
        plots.append(machine.cpu_chart(run.machine))
    if run.machine and run.wait_for:
        sentences.append(machine.knot_sentence(run.wait_for))
        sections += [machine.wait_for_section(run.wait_for, run.machine)] * bool(run.wait_for.waits)
    if run.machine:
        sections.append(machine.cpu_section(run.machine))
        sections += [machine.code_section(run.machine)] * bool(run.machine.hot_code)
    if not is_served:
        sentences.append(_why_no_requests(run))
    headline = _headline(run, resources, limits) if verdict == Verdict.CANNOT_TELL else ""
    return Overview(level, headline, sentences, plots, sections, resources, analysis.kinds)


def _kind_sections(analysis: Analysis, run: Run) -> list[Section]:
    found, limits = analysis.kinds, analysis.thresholds
    sections = [
        kinds.kinds_section(found, run) if len(found) > 1 else None,
        kinds.held_up_section(found, run, limits) if len(found) > 1 else None,
        kinds.slow_section(found, run, limits),
        kinds.failures_section(run),
    ]
    return [section for section in sections if section]


def _requests_are_incidental(analysis: Analysis, run: Run) -> bool:
    """With no system calls, any program that starts threads seems to serve requests, however idle it is."""
    guessed = len(analysis.levels) == 1 and "process" in analysis.chosen and "calls" not in run.recorded
    return guessed and run.machine is not None and run.machine.users[0].process != run.process


def _headline(run: Run, resources: list[Fullness], limits: Thresholds) -> str:
    first = next((one for one in resources if one.is_full and not one.is_symptom), None)
    if first and first.resource != CPUS:
        awaited = service.resource_words(first, run.process)
        further = ", or for those that it holds up" * bool(first.caused_share)
        return (
            f"{percent(first.share + first.caused_share)} of the time goes to waiting for {awaited}{further}"
        )
    use = first.use if first else run.machine and run.machine.use
    return f"the CPUs are {percent(use)} busy" if use and use >= limits.cpu_saturation else ""


def _why_no_requests(run: Run) -> str:
    if "calls" in run.recorded:
        return "No request was found: `--process` and `--requests` say what one is."
    seen = f"No request can be seen{f', but for the threads that {run.process} starts' * bool(run.requests)}."
    return f"{seen} {not_recorded('calls', run)}"
