"""The overview's part on resources: how full each is at the heaviest load, and what to do."""

from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import Queue
from bperf_gui.inference.findings.wording import describe, listed
from bperf_gui.report.document import Section, Table
from bperf_gui.report.findings.limits import (
    cpu_sentence,
    holder_shares,
    remedy,
    short_name,
    use_sentence,
    with_container,
)
from bperf_gui.support.units import milliseconds, number, percent


class Fullness(NamedTuple):
    resource: Resource
    program: str
    """The tier that it lies in, or that uses the CPUs most."""
    words: str
    wait_ms: float
    """For each request."""
    use: float | None
    is_full: bool | None
    """None where the levels at hand cannot tell."""
    is_symptom: bool
    """Its holders wait for something else that is full, so that more of it would gain nothing."""
    queue: Queue

    @property
    def is_limit(self) -> bool:
        return bool(self.is_full) and not self.is_symptom


def list_resources(assessment: Assessment, is_detected: bool) -> list[Fullness]:
    """The CPUs, and what requests wait for. `is_detected` says that a trend has borne the blame out."""
    run, limits, latency = assessment.top.main, assessment.limits, assessment.latencies[-1]
    blamed, found = {limit.resource: limit for limit in assessment.blamed()}, []
    for resource, queue in assessment.queues.items():
        is_cpu, inner = resource.kind == ResourceKind.CPU, assessment.innermost(resource)
        is_unseen = assessment.in_front and resource == assessment.in_front.resource
        wait_ms = assessment.queueing_ms(resource)[-1] if is_unseen else queue.wait_ms
        if wait_ms < limits.least_wait_share * latency and not is_cpu:
            continue
        is_full = (is_detected and resource in blamed) or assessment.is_full(resource)
        # One that is always in use and seldom waited for may just have as many lanes as the load needs.
        caused_ms = blamed[inner].waits_ms[-1] if resource in blamed else wait_ms
        is_minor = not (is_detected and resource in blamed) and caused_ms < limits.resource_share * latency
        if is_full and not is_cpu and (is_minor or inner not in blamed):
            is_full = None
        words = short_name(resource, queue, queue.lanes or 1, describe(resource))
        place = with_container(resource.process, run)
        words += "" if place in ("", run.process) else f" in {place}"
        program, use = assessment.program_of(resource), assessment.use(resource)
        found.append(
            Fullness(
                resource, program, words, wait_ms, use, is_full, bool(is_full) and inner != resource, queue
            )
        )
    return sorted(found, key=lambda fullness: -fullness.wait_ms)


def resource_sentences(assessment: Assessment, resources: list[Fullness]) -> list[str]:
    said = []
    for full in (fullness for fullness in resources if fullness.is_limit):
        if full.resource.kind == ResourceKind.CPU:
            cpus = "CPU is" if (full.queue.lanes or 1) == 1 else f"{full.queue.lanes} CPUs are"
            host = f" on {full.resource.name}" if full.resource.name else ""
            said.append(f"The {cpus} full{host}. {cpu_sentence(assessment, full.resource)}")
        else:
            said.append(f"The limit is {full.words}. {use_sentence(assessment, full.resource)}".strip())
    if symptoms := [fullness.words for fullness in resources if fullness.is_symptom]:
        said.append(f"The queueing for {listed(symptoms)} only follows from that.")
    if resources and not said:
        unknown = [fullness.words for fullness in resources if fullness.is_full is None]
        cpus = listed(
            [
                f"{cpu.words} are {percent(cpu.use)} busy"
                for cpu in resources
                if cpu.resource.kind == ResourceKind.CPU and cpu.use is not None
            ]
        )
        doubt = (
            f"this load alone cannot tell whether requests queue for {listed(unknown)}"
            if unknown and len(assessment.levels) == 1
            else ""
        )
        said.append(f"Nothing is seen to be full: {'; '.join(filter(None, [cpus, doubt]))}.")
    return said


def remedy_sentences(assessment: Assessment, resources: list[Fullness]) -> list[str]:
    return [
        f"To relieve {full.words}: {advice[0].lower()}{advice[1:]}"
        for full in resources
        if full.is_limit
        for advice in [remedy(assessment, full.resource)]
    ]


def resources_section(assessment: Assessment, resources: list[Fullness]) -> Section:
    def row(fullness: Fullness) -> list[str]:
        state = {True: "full", False: "has room", None: "cannot tell"}[fullness.is_full]
        doing = next(iter(holder_shares(fullness.resource, fullness.queue).items()), None)
        return [
            fullness.words,
            f"{state}, as a symptom" if fullness.is_symptom else state,
            f"{doing[0]} ({percent(doing[1])})" if doing and fullness.queue.hold_ms else "–",
            "–" if fullness.use is None else percent(fullness.use),
            number(fullness.queue.lanes) if fullness.queue.lanes else "–",
            milliseconds(fullness.wait_ms) if assessment.has_requests else "–",
        ]

    columns = ["Resource", "State", "Its holder is", "Use", "At once", "Wait for each request"]
    table = Table(columns, [row(fullness) for fullness in resources])
    return Section("resources", "Which resource is full", table=table, text_columns=3)
