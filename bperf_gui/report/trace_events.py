"""A level's threads, requests and critical paths as Trace Event JSON, which Perfetto opens."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.report.files import text_file
from bperf_gui.report.records import request_records, segment_records
from bperf_gui.state.trace import Trace
from bperf_gui.tables.state import State, Wait

MOST_PATHS = 1000
"""Of more requests, only the slowest have their paths: together those can dwarf the trace."""

# Above any pid that Linux gives out.
_IDS_OF_A_HOST = 10**7
_REQUESTS_PID = 1 << 23

Event = dict[str, Any]


def write_trace_events(behaviour: Behaviour, file: Path) -> None:
    """Times count from the trace's start, as the format's floats cannot hold epoch nanoseconds."""
    about = {"trace": behaviour.trace.source.shown_as, "start_ns": str(behaviour.trace.start_ns)}
    with text_file(file) as stream:
        stream.write(f'{{"displayTimeUnit": "ns", "otherData": {json.dumps(about)}, "traceEvents": [')
        separator = "\n"
        for events in _threads(behaviour), _requests(behaviour):
            for event in events:
                stream.write(separator + json.dumps(event))
                separator = ",\n"
        stream.write("\n]}\n")


def _named(what: str, name: str, **ids: int) -> Event:
    return {"ph": "M", "name": f"{what}_name", "args": {"name": name}, **ids}


def _microseconds(nanoseconds: int) -> float:
    """Perfetto multiplies by 1000 and truncates; slices that then overlap would be dropped."""
    value = nanoseconds / 1000
    return value if int(value * 1000) >= nanoseconds else math.nextafter(value, math.inf)


def _slice(behaviour: Behaviour, name: str, category: str, start_ns: int, end_ns: int, **rest: Any) -> Event:
    start, length = _microseconds(start_ns - behaviour.trace.start_ns), _microseconds(end_ns - start_ns)
    return {"ph": "X", "name": name, "cat": category, "ts": start, "dur": length, **rest}


def _first_id(trace: Trace, process: int) -> int:
    """Ids repeat from host to host, so each has a range of its own, with the real id in the last digits."""
    return int(trace.hosts.of_processes(process)) * _IDS_OF_A_HOST


def _threads(behaviour: Behaviour) -> Iterator[Event]:
    trace = behaviour.trace
    scheduled = np.flatnonzero(np.diff(trace.spans.offsets))
    for process in np.unique(trace.threads["process"][scheduled]).tolist():
        host = trace.hosts.name(trace.hosts.of_processes(process))
        name = trace.process_names[process] + (f" on {host}" if host else "")
        yield _named("process", name, pid=int(trace.processes["pid"][process]) + _first_id(trace, process))
    for thread in scheduled.tolist():
        row, spans = trace.threads[thread], trace.spans.of(thread)
        first = _first_id(trace, row["process"])
        ids = {"pid": first + int(trace.processes["pid"][row["process"]]), "tid": first + int(row["tid"])}
        yield _named("thread", trace.thread_names[thread], **ids)
        for start, end, state, wait, cpu, waker in spans[
            ["start", "end", "state", "wait", "cpu", "waker"]
        ].tolist():
            name = State(state).name.lower() + (
                f": {Wait(wait).name.lower().replace('_', ' ')}" if wait else ""
            )
            facts = (
                {"cpu": trace.hosts.own_cpu(cpu)}
                if cpu >= 0
                else {"woken by": trace.thread_label(waker)}
                if waker >= 0
                else {}
            )
            yield _slice(behaviour, name, "thread", start, end, args=facts, **ids)


def _requests(behaviour: Behaviour) -> Iterator[Event]:
    """Each takes the first row that is free, with its critical path nested under it."""
    yield _named("process", "Requests and their critical paths", pid=_REQUESTS_PID)
    with_path = set(np.argsort(-behaviour.latencies, kind="stable")[:MOST_PATHS].tolist())
    free_from: list[int] = []
    for row, record in enumerate(request_records(behaviour)):
        start, end = behaviour.life(row)
        lane = next((lane for lane, time in enumerate(free_from) if time <= start), len(free_from))
        ids = {"pid": _REQUESTS_PID, "tid": _REQUESTS_PID + 1 + lane}
        if lane == len(free_from):
            free_from.append(end)
            yield _named("thread", f"requests {lane + 1}", **ids)
        free_from[lane] = end
        yield _slice(behaviour, f"request {record['id']}", "request", start, end, args=record, **ids)
        for step in segment_records(behaviour.trace, behaviour.path(row)) if row in with_path else []:
            name = f"{step['name']} {step['tid']}: {step['state']}"
            yield _slice(behaviour, name, "critical path", step["start_ns"], step["end_ns"], **ids)
