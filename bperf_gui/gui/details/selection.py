"""The facts of an interval, an event, a thread, a range, and the level itself."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.details.page import DetailsSection, Fact, Page
from bperf_gui.gui.details.request import TIME_TITLE, part_fact, share_of
from bperf_gui.gui.details.stacks import span_stacks
from bperf_gui.gui.model.describe import describe_span, exact_time
from bperf_gui.gui.tables.events import event_facts
from bperf_gui.gui.tables.measure import Scope
from bperf_gui.inference.levels.level import Run
from bperf_gui.report.overview.projections import HEADINGS, projections
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import duration, milliseconds, number, percent, plural
from bperf_gui.tables.state import State

_MOST_PARTS = 5


def span_page(trace: Trace, row: int) -> Page:
    span = trace.spans.rows[row]
    title = f"{State(span['state']).name.capitalize()}: {duration(int(span['end'] - span['start']))}"
    (_, state), *facts = describe_span(trace, row)
    waker = trace.thread_label(int(span["waker"])) if span["waker"] >= 0 else ""
    return Page(
        title, state, [DetailsSection("", [Fact(*pair) for pair in facts]), *span_stacks(trace, row)], waker
    )


def event_page(trace: Trace, row: int) -> Page:
    event = trace.events[row]
    thread = int(event["thread"])
    place = [
        Fact("Time", exact_time(trace, trace.event_time(event))),
        Fact("Clock", str(trace.event_time(event))),
        Fact(
            trace.thread_label(thread),
            trace.hosts.cpu_label(int(event["cpu"])) if event["cpu"] >= 0 else "",
            thread=thread,
        ),
    ]
    fields = [Fact(*pair) for pair in event_facts(trace, row)]
    return Page(
        trace.types[event["type"]].name,
        f"Event {row + 1:,} of {len(trace.events):,}",
        [DetailsSection("", place), DetailsSection("Fields", fields, "" if fields else "It has none.")],
    )


def thread_page(behaviour: Behaviour, thread: int, within: tuple[int, int] | None) -> Page:
    trace = behaviour.trace
    born, ended = trace.lifetime(thread)
    process, parent = trace.threads[["process", "parent"]][thread].item()
    start, end = within or (born, ended)
    scope = Scope(behaviour, start, end, False)
    spans = trace.spans.between(thread, scope.start_ns, scope.end_ns)
    times = np.bincount(spans["state"], scope.inside(spans), len(State))
    states = [
        Fact(state.name.lower(), share_of(times[state], times.sum()), colour=PATH_STATES[state.name.lower()])
        for state in (State.RUNNING, State.PREEMPTED, State.BLOCKED, State.UNKNOWN)
        if times[state]
    ]
    life = [
        Fact("From", exact_time(trace, born)),
        Fact("To", exact_time(trace, ended)),
        Fact("Requests served", number((behaviour.requests["thread"] == thread).sum())),
        Fact("System calls", number(len(trace.calls.of(thread)))),
    ]
    if parent >= 0:
        life.append(Fact(trace.thread_label(parent), "started it", thread=parent))
    return Page(
        trace.thread_label(thread),
        f"Thread of {trace.process_names[process] or 'process'} {trace.processes['pid'][process]}",
        [
            DetailsSection(
                "Time in the range" if within else "Time",
                states,
                "" if states else "The trace does not show it being scheduled then.",
            ),
            DetailsSection("Life in the trace", life),
        ],
    )


def range_page(behaviour: Behaviour, start: int, end: int) -> Page:
    trace = behaviour.trace
    times = trace.events["time"]
    ended = (behaviour.departures >= start) & (behaviour.departures <= end)
    facts = [
        Fact("From", exact_time(trace, start)),
        Fact("To", exact_time(trace, end)),
        Fact("Events", number(int(times.searchsorted(end, "right") - times.searchsorted(start)))),
        Fact(
            "Requests under way",
            number(((behaviour.arrivals <= end) & (behaviour.departures >= start)).sum()),
        ),
        Fact("Requests ended", number(ended.sum())),
    ]
    if ended.any():
        facts.append(Fact("Their mean latency", duration(behaviour.latencies[ended].mean())))
    lost = ((trace.losses["start"] < end) & (trace.losses["end"] > start)).any()
    return Page(
        f"Range: {duration(end - start)}",
        "Events were lost in it." if lost else "",
        [DetailsSection("In this range", facts, "The Statistics table has more.")],
    )


def _mean_time(run: Run) -> list[DetailsSection]:
    whole = sum(run.time_ms.values())
    facts = [
        part_fact(resource, time * 1e6, whole * 1e6, run.process) for resource, time in run.time_ms.items()
    ]
    return [DetailsSection(TIME_TITLE, facts[:_MOST_PARTS])] if facts and "schedule" in run.recorded else []


def level_page(run: Run) -> Page:
    facts = [
        Fact("Requests", number(run.requests)),
        Fact("Throughput", f"{number(run.throughput)}/s"),
        Fact("Under way, mean", number(run.in_flight)),
        Fact("Events", number(run.events)),
    ]
    if run.cpu_use is not None:
        facts.insert(3, Fact(f"Use of {plural(run.cpus, 'CPU')}", percent(run.cpu_use)))
    if run.latency:
        facts.insert(0, Fact("Latency, mean", milliseconds(run.latency.mean)))
    if run.has_gaps:
        facts.append(Fact("Events lost", number(run.lost_events) if run.lost_events else "some"))
    sections = [
        DetailsSection(
            projection.title,
            [Fact(*total) for total in projection.totals],
            projection.remark,
            [HEADINGS, *projection.rows] if projection.rows else [],
        )
        for projection in projections(run)
    ]
    return Page(
        f"Load {run.load}",
        "Select a request, a thread or an interval for more.",
        [DetailsSection("", facts), *_mean_time(run), *sections],
    )
