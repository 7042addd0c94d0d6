"""The facts of an interval, an event, a thread, a range, and the level itself."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.details.page import Fact, Page, Section
from bperf_gui.gui.details.request import share_of
from bperf_gui.gui.details.stacks import span_stacks
from bperf_gui.gui.model.describe import describe_span, exact_time
from bperf_gui.gui.tables.events import event_facts
from bperf_gui.gui.tables.measures import Scope
from bperf_gui.inference.levels import Run
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf.projections import HEADINGS, projections
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import duration, number, percent, plural
from bperf_gui.tables.state import State


def span_page(trace: Trace, row: int) -> Page:
    span = trace.spans.rows[row]
    title = f"{State(span['state']).name.capitalize()}: {duration(int(span['end'] - span['start']))}"
    (_, state), *facts = describe_span(trace, row)
    waker = trace.thread_label(int(span["waker"])) if span["waker"] >= 0 else ""
    return Page(title, state, [Section("", [Fact(*pair) for pair in facts]), *span_stacks(trace, row)], waker)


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
        [Section("", place), Section("Fields", fields, "" if fields else "It has none.")],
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
            Section(
                "Time in the range" if within else "Time",
                states,
                "" if states else "The trace does not show it being scheduled then.",
            ),
            Section("Life in the trace", life),
        ],
    )


def range_page(behaviour: Behaviour, start: int, end: int) -> Page:
    trace, requests = behaviour.trace, behaviour.requests
    times = trace.events["time"]
    ended = (requests["end"] >= start) & (requests["end"] <= end)
    facts = [
        Fact("From", exact_time(trace, start)),
        Fact("To", exact_time(trace, end)),
        Fact("Events", number(int(times.searchsorted(end, "right") - times.searchsorted(start)))),
        Fact(
            "Requests under way",
            number(((requests["start"] <= end) & (requests["end"] >= start)).sum()),
        ),
        Fact("Requests ended", number(ended.sum())),
    ]
    if ended.any():
        facts.append(Fact("Their mean response", duration(behaviour.responses[ended].mean())))
    lost = ((trace.losses["start"] < end) & (trace.losses["end"] > start)).any()
    return Page(
        f"Range: {duration(end - start)}",
        "Events were lost in it." if lost else "",
        [Section("", facts, "The Statistics table has more.")],
    )


def level_page(run: Run) -> Page:
    facts = [
        Fact("Requests", number(run.requests)),
        Fact("Throughput", f"{number(run.throughput)}/s"),
        Fact("Under way, mean", number(run.in_flight)),
        Fact("Events", number(run.events)),
    ]
    if run.cpu_use is not None:
        facts.insert(3, Fact(f"Use of {plural(run.cpus, 'CPU')}", percent(run.cpu_use)))
    if run.has_gaps:
        facts.append(Fact("Events lost", number(run.lost_events) if run.lost_events else "some"))
    sections = [
        Section(
            one.title,
            [Fact(*total) for total in one.totals],
            one.remark,
            [HEADINGS, *one.rows] if one.rows else [],
        )
        for one in projections(run)
    ]
    return Page(
        f"Load {run.load}",
        "Select a request, a thread or an interval for more.",
        [Section("", facts), *sections],
    )
