"""Incidents in words."""

from bperf_gui.behaviour.incidents.causes import Culprit, IncidentCause
from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.findings.wording import activity_seen_from, describe, listed
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.report.document import Section, Table
from bperf_gui.report.findings.limits import with_container
from bperf_gui.support.thresholds.incidents import BURST_FACTOR
from bperf_gui.support.units import duration, milliseconds, number, percent, plural


def incident_title(incident: Incident, run: Run) -> str:
    cause = incident.cause
    through = f", because of {cause.culprit.program}" if cause.culprit and cause.culprit.program else ""
    return (
        f"for {duration(incident.end_ns - incident.start_ns)}, requests were "
        f"{activity_seen_from(cause.resource, run.process)}{through}"
    )


def incident_summary(incident: Incident, run: Run) -> str:
    return f"{incident_cost(incident, run)} {incident_cause(incident, run)}"


def incident_cost(incident: Incident, run: Run) -> str:
    start, end = (number((time - run.start_ns) / 1e9) for time in (incident.start_ns, incident.end_ns))
    some = f" of {number(incident.arrivals)}" if incident.arrivals > incident.requests else ""
    return (
        f"From {start} s to {end} s of the trace, {number(incident.requests)}{some} requests took "
        f"{milliseconds(incident.latency_ms)} on average and up to {milliseconds(incident.longest_ms)}, "
        f"where {milliseconds(incident.usual_ms)} is usual."
    )


def incident_cause(incident: Incident, run: Run) -> str:
    cause = incident.cause
    said = [
        f"For {percent(cause.share)} of that time they were {activity_seen_from(cause.resource, run.process)}"
        + (f", or queued for {_in_front(cause)} behind those that were." if cause.in_front else "."),
    ]
    if cause.culprit:
        said.append(_culprit_sentence(cause, cause.culprit, run))
    if incident.rate_ratio >= BURST_FACTOR:
        said.append(
            f"Requests came {number(incident.rate_ratio)} times as often as in the rest of the trace."
        )
    return " ".join(said)


def _in_front(cause: IncidentCause) -> str:
    return listed([describe(resource, "") for resource in cause.in_front])


def _sender(culprit: Culprit, run: Run) -> str:
    return with_container(culprit.program, run) if culprit.program else culprit.sent_from or "another machine"


def _culprit_sentence(cause: IncidentCause, culprit: Culprit, run: Run) -> str:
    if cause.resource.kind == ResourceKind.CPU:
        return f"Most of the CPU time went to {_sender(culprit, run)}, which serves none of these requests."
    if cause.resource.kind == ResourceKind.QUOTA:
        return f"Most of that quota went to {_sender(culprit, run)}, which serves none of these requests."
    if cause.resource.kind == ResourceKind.DISK:
        return (
            f"For most of that time {_sender(culprit, run)}, which serves none of these requests, did far "
            "more disk I/O than usual."
        )
    doing = f", mostly {activity_seen_from(cause.doing, cause.doing.process)}" if cause.doing else ""
    if culprit.request_ns is None:
        return f"It was held by work of {_sender(culprit, run)}, in the thread {culprit.thread}{doing}."
    which = "one request" if culprit.request is None else f"request {culprit.request}"
    return (
        f"It was held by {which} from {_sender(culprit, run)} to {culprit.served_by}. That took "
        f"{duration(culprit.request_ns)} in the thread {culprit.thread}{doing}."
    )


def incident_remedy(incident: Incident, run: Run) -> str:
    cause, culprit = incident.cause, incident.cause.culprit
    if culprit and cause.resource.kind == ResourceKind.CPU:
        return (
            f"Give {culprit.program} a lower priority or a CPU limit (`nice`, `cpu.weight`, `cpu.max`), or "
            "run it elsewhere."
        )
    if culprit and cause.resource.kind == ResourceKind.QUOTA:
        return f"Run {culprit.program} in a container or control group of its own, or raise the quota."
    if culprit and cause.resource.kind == ResourceKind.DISK:
        return (
            f"If {culprit.program} uses the same disk, limit its I/O (`io.max`, `io.weight`, `ionice`), or "
            "move it to another time or disk."
        )
    if culprit:
        useless = " More workers in front will not help." if cause.in_front else ""
        return (
            f"Divide that work of {_sender(culprit, run)} into short steps, or move it to another time or "
            f"another instance.{useless}"
        )
    if incident.rate_ratio >= BURST_FACTOR:
        return "Record a study with rising loads, to see where the capacity ends and what would raise it."
    if cause.resource.kind in (ResourceKind.NETWORK, ResourceKind.LINK):
        return f"Look at {describe(cause.resource)} at that time: trace the other end too."
    return (
        "No one request or job was seen to begin it. The flame graph of what grew shows in which code the "
        "time went."
    )


def incidents_headline(incidents: list[tuple[Incident, Run]]) -> str:
    worst = max(incidents, key=lambda pair: pair[0].requests * pair[0].latency_ms)
    count = f"{plural(len(incidents), 'incident')}; in the worst, " if incidents[1:] else ""
    return count + incident_title(*worst)


def incidents_section(incidents: list[tuple[Incident, Run]]) -> Section:
    rows = [
        [
            f"{number((incident.start_ns - run.start_ns) / 1e9)} s into {run.name}",
            incident_title(incident, run),
            number(incident.requests),
            milliseconds(incident.latency_ms),
            milliseconds(incident.usual_ms),
        ]
        for incident, run in incidents
    ]
    table = Table(["From", "What happened", "Slow requests", "Their mean", "Usual"], rows)
    return Section(
        "incidents", table=table, text_columns=2, examples=[found.example for found, _ in incidents]
    )
