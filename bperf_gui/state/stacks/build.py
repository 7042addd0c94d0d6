"""Reads the stacks of a trace's events, and ties them to threads and spans."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bperf_gui.formats.ctf.reader import CtfReader
from bperf_gui.formats.perf.reader import PerfReader
from bperf_gui.formats.reader import Reader
from bperf_gui.formats.text.reader import TextReader
from bperf_gui.state.stacks.collector import Collector, Numbered
from bperf_gui.state.stacks.from_ctf import read_ctf_stacks
from bperf_gui.state.stacks.from_perf import read_perf_stacks
from bperf_gui.state.stacks.from_text import read_text_stacks
from bperf_gui.state.stacks.goroutine_file import GoProcesses
from bperf_gui.state.stacks.goroutines import goroutine_events
from bperf_gui.state.stacks.periods import sample_times
from bperf_gui.state.stacks.sampled import place_sampled
from bperf_gui.state.stacks.scripts import first_spans_off_cpu
from bperf_gui.state.trace_state import TraceState
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.code import stamp
from bperf_gui.symbols.search import Search
from bperf_gui.tables.aliases import SpanRows
from bperf_gui.tables.arrays import Grouped, group_rows
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import BY_THREAD, CALL_STACK, CPU_SAMPLE, SPAN_STACK, Occasion
from bperf_gui.tables.state import Cause, State

_READING_SHARE = 0.7


def build_stacks(
    trace: TraceState, reader: Reader, search: Search, probed: GoProcesses, progress: Progress
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Facts that JSON can hold, and tables."""
    events, collector = trace.stack_events, Collector(search)
    numbers, done = np.full(len(events), NULL), 0
    for some, own in _read(trace, reader, collector):
        numbers[some] = own
        done += len(some)
        progress.report("Reading stacks", _READING_SHARE * done / len(events))
    of_goroutines = goroutine_events(trace, probed, collector)
    named = collector.named(np.append(numbers, of_goroutines["call_site"]), progress.part(_READING_SHARE, 1))
    of_goroutines["call_site"] = named.sites[len(events) :]
    named = named._replace(sites=named.sites[: len(events)])

    def by_thread(occasion: Occasion, key: str = "thread") -> Grouped:
        are_samples = occasion == Occasion.CPU_SAMPLE
        chosen = (events["occasion"] == occasion) & ((named.sites >= 0) | are_samples)
        rows = np.zeros(np.count_nonzero(chosen), CPU_SAMPLE if are_samples else CALL_STACK)
        if are_samples:
            rows["ns"] = sample_times(reader, trace.types, events[chosen])
        rows["start"], rows["thread"] = events["time"][chosen], events["thread"][chosen]
        rows["call_site"] = named.sites[chosen]
        return group_rows(rows, events[key][chosen], len(trace.threads))

    tables = {"mappings": named.mappings, "stack_frames": named.frames, "call_sites": named.call_sites}
    tables["event_sites"], tables["goroutine_events"] = named.sites, of_goroutines
    for name, occasion in BY_THREAD.items():
        tables[name], tables[f"{name}_offsets"] = by_thread(occasion)
    switches, wake_ups = by_thread(Occasion.SWITCH), by_thread(Occasion.WAKE_UP, "woken")
    stacks = tables["span_stacks"] = _span_stacks(trace.spans.rows, switches, wake_ups)
    if len(stacks) and any(trace.types[kind].is_note for kind in np.unique(events["type"]).tolist()):
        place_sampled(trace, switches.rows, tables["waking_stacks"], stacks)
    stacks["native_site"] = stacks["call_site"]
    facts = {
        "texts": named.texts,
        "go_notes": probed.notes,
        "sources": [
            (collector.mapped[mapping], list(map(stamp, code.files)))
            for mapping, code in collector.codes.items()
        ],
    }
    return facts, tables


def _read(trace: TraceState, reader: Reader, collector: Collector) -> Iterator[Numbered]:
    if isinstance(reader, TextReader):
        return read_text_stacks(reader, trace.stack_events, collector)
    if isinstance(reader, PerfReader):
        return read_perf_stacks(reader, trace.stack_events, collector)
    return read_ctf_stacks(reader, trace, collector) if isinstance(reader, CtfReader) else iter(())


def _span_stacks(spans: SpanRows, switches: Grouped, wake_ups: Grouped) -> np.ndarray:
    stacks = np.zeros(len(spans), SPAN_STACK)
    stacks["call_site"] = stacks["waker_site"] = NULL
    if len(switches.rows):
        # A wait and the time on the run queue after it share one switch-out.
        is_off = (spans["state"] == State.BLOCKED) | (spans["state"] == State.PREEMPTED)
        left = spans["start"][first_spans_off_cpu(spans)]
        found = switches.latest(spans["thread"], left)
        fits = is_off & (found >= 0) & (switches.rows["start"][found] == left)
        stacks["call_site"][fits] = switches.rows["call_site"][found[fits]]
    if len(wake_ups.rows):
        found = wake_ups.latest(spans["thread"], spans["end"])
        waking = wake_ups.rows[found]
        # In an interrupt the stack is the interrupted thread's, which counts only if that is the sender.
        fits = (found >= 0) & (waking["start"] == spans["end"]) & (waking["thread"] == spans["waker"])
        fits &= (spans["cause"] == Cause.THREAD) | (spans["cause"] == Cause.NETWORK)
        stacks["waker_site"][fits] = waking["call_site"][fits]
    return stacks
