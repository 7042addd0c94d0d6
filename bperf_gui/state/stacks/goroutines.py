"""Puts what the probes saw of Go processes beside a trace's own stacks, and ends each wait of a goroutine."""

import numpy as np

from bperf_gui.state.stacks.collector import Collector
from bperf_gui.state.stacks.goroutine_file import DEEPEST, GoProcess, GoProcesses
from bperf_gui.state.stacks.scripts import threads_with_ids
from bperf_gui.state.trace_state import TraceState
from bperf_gui.symbols.search import Mapped
from bperf_gui.tables.arrays import column_at, group_rows, record
from bperf_gui.tables.goroutine_kinds import Happening, Primitive
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.stacks import GOROUTINE_EVENT, Cut

_PARK = record(start="i8", row="i8")


def goroutine_events(trace: TraceState, probed: GoProcesses, collector: Collector) -> np.ndarray:
    """In order of time. Their `call_site` is still the number that the collector has given the stack."""
    parts, woken, numbered = [np.zeros(0, GOROUTINE_EVENT)], [np.zeros(0, np.int64)], 0
    for process in probed.processes if len(trace.threads) else ():
        times, tids, goroutines, others, stacks, happenings, primitives = map(np.array, process.events)
        events = np.zeros(len(times), GOROUTINE_EVENT)
        if not len(events):
            continue
        events["start"], events["thread"] = times, threads_with_ids(trace, tids, times)
        events["goroutine"], events["happening"], events["primitive"] = (
            numbered + goroutines,
            happenings,
            primitives,
        )
        events["call_site"] = column_at(_added(process, collector), stacks)
        events["is_whole"] = ~np.isin(primitives, process.partial)
        # The probes are in place before the trace begins, and until after it ends.
        inside = (times >= trace.start_ns) & (times <= trace.end_ns) & (events["thread"] != NULL)
        parts.append(events[inside])
        woken.append(np.where(others < 0, NULL, numbered + others)[inside])
        numbered += int(max(goroutines.max(), others.max())) + 1
    events = np.concatenate(parts, dtype=GOROUTINE_EVENT)
    order = np.argsort(events["start"], kind="stable")
    events = events[order]
    _end_waits(events, np.concatenate(woken)[order], numbered)
    return events


def _added(process: GoProcess, collector: Collector) -> np.ndarray:
    depths = np.array(list(map(len, process.stacks)), np.int64)
    if not len(depths):
        return depths
    mapping = collector.mapping(Mapped(process.path, "", process.pid, process.inode))
    cuts = np.where(depths == DEEPEST, Cut.TRACERS_LIMIT, Cut.WHOLE)
    return collector.add(depths, np.full(depths.sum(), mapping), np.concatenate(process.stacks), cuts)


def _end_waits(events: np.ndarray, woken: np.ndarray, goroutines: int) -> None:
    """A wake-up counts if it is of the same primitive, and its goroutine has done nothing since it parked."""
    events["end"], events["waker"] = MISSING, NULL
    own = np.zeros(len(events), _PARK)
    own["start"], own["row"] = events["start"], np.arange(len(events))
    by_goroutine = group_rows(own, events["goroutine"], goroutines)
    rows, following = by_goroutine.rows["row"][:-1], by_goroutine.rows["row"][1:]
    # No probe sees the poller's wake-ups, so such a wait lasts until its goroutine is next seen.
    is_polled = (events["happening"] == Happening.PARK) & (events["primitive"] == Primitive.DESCRIPTOR)
    goes_on = is_polled[rows] & (events["goroutine"][rows] == events["goroutine"][following])
    events["end"][rows[goes_on]] = events["start"][following[goes_on]]

    wakes = np.flatnonzero((events["happening"] == Happening.WAKE) & (woken != NULL))
    parks = column_at(by_goroutine.rows["row"], by_goroutine.latest(woken[wakes], events["start"][wakes]))
    fits = (parks != NULL) & (events["happening"][parks] == Happening.PARK)
    fits &= events["primitive"][parks] == events["primitive"][wakes]
    parks, first = np.unique(parks[fits], return_index=True)
    events["waker"][parks] = wakes[fits][first]
    events["end"][parks] = events["start"][events["waker"][parks]]
