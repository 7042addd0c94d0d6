"""A trace's threads, system calls and events as JSON values."""

import fnmatch
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bperf_gui.behaviour.requests.subject import Named, threads_of
from bperf_gui.state.trace import Trace
from bperf_gui.state.usage import call_totals, time_on_cpu
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import MISSING

_STEP = 1 << 16


def thread_records(trace: Trace, named: Named, start_ns: int, end_ns: int) -> list[dict[str, Any]]:
    """Those that exist within the range."""
    threads, on_cpu = trace.threads, time_on_cpu(trace, start_ns, end_ns).tolist()
    ended = np.maximum(threads["exited"], threads["died"])
    alive = (threads["born"] <= end_ns) & ((ended == MISSING) | (ended >= start_ns))
    tids, pids = threads["tid"].tolist(), trace.processes["pid"][threads["process"]].tolist()
    scheduled = trace.records(Kind.SWITCH)
    return [
        {
            "tid": tids[at],
            "pid": pids[at],
            "name": trace.thread_names[at],
            "on_cpu_ns": on_cpu[at] if scheduled else None,
            **trace.hosts.key(at),
        }
        for at in np.flatnonzero(alive & threads_of(trace, named)[: len(threads)]).tolist()
    ]


def call_records(trace: Trace, named: Named, start_ns: int, end_ns: int) -> list[dict[str, Any]]:
    totals = call_totals(trace, start_ns, end_ns, threads_of(trace, named) if any(named) else None)
    return [
        dict(zip(("name", "count", "min_ns", "max_ns", "total_ns"), call, strict=True)) for call in totals
    ]


def named_types(trace: Trace, glob: str) -> np.ndarray:
    return np.array([event.name == glob or fnmatch.fnmatchcase(event.name, glob) for event in trace.types])


def event_records(
    trace: Trace, glob: str, named: Named, start_ns: int | None, end_ns: int | None, limit: int | None
) -> Iterator[dict[str, Any]]:
    """Both ends of the range count. Each event's fields are decoded as it is asked for."""
    is_named = named_types(trace, glob)
    skews, members = np.array([event.skew_ns for event in trace.types]), threads_of(trace, named)

    def chosen() -> Iterator[np.void]:
        for begin in range(0, len(trace.events), _STEP):
            events = trace.events[begin : begin + _STEP]
            wanted, times = (
                is_named[events["type"]] & members[events["thread"]],
                events["time"] + skews[events["type"]],
            )
            if start_ns is not None:
                wanted &= times >= start_ns
            if end_ns is not None:
                wanted &= times <= end_ns
            yield from (events[at] for at in np.flatnonzero(wanted))

    tids = trace.tids(np.append(np.arange(len(trace.threads)), [-2, -1])).tolist()
    return (
        {
            "time_ns": trace.event_time(event),
            "cpu": trace.hosts.own_cpu(int(event["cpu"])) if event["cpu"] >= 0 else None,
            "tid": tids[event["thread"]] if tids[event["thread"]] >= 0 else None,
            "name": trace.types[event["type"]].name,
            "fields": trace.event_fields(event),
            **({"host": trace.hosts.name(trace.hosts.of_types(event["type"]))} if trace.hosts else {}),
        }
        for event in itertools.islice(chosen(), limit and min(limit, len(trace.events)))
    )
