"""Puts Python's and Ruby's stacks, sampled beside a trace, into its own, by what each thread was doing.

A thread's stack cannot change while it is off the CPU, so one reading within a wait holds for all of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bperf_gui.state.stacks.model import INTERPRETERS, SCRIPTS
from bperf_gui.state.stacks.script_file import Sample, ScriptFrame, ScriptStacks
from bperf_gui.state.trace_state import TraceState
from bperf_gui.support.thresholds.stacks import SCRIPT_SAMPLE_GAP_NS
from bperf_gui.symbols.names import origin_of_script
from bperf_gui.tables.aliases import Instants, SpanRows
from bperf_gui.tables.arrays import group_rows, record
from bperf_gui.tables.interning import Pairs, summed_down
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import CALL_SITE, CPU_SAMPLE, MAPPING, STACK_FRAME
from bperf_gui.tables.state import Cause, State

_SAMPLE = record(**dict.fromkeys(Sample._fields, "i8"))
_COLLECTOR = "gc_collect_main"


def add_scripts(
    trace: TraceState, sampled: ScriptStacks, facts: dict[str, Any], tables: dict[str, np.ndarray]
) -> None:
    """Changes the facts and tables of the trace's native stacks."""
    facts["script_notes"] = list(sampled.notes)
    spans, samples = trace.spans.rows, np.array(list(sampled.samples), _SAMPLE)
    if not len(spans) or not len(samples):
        return
    threads, before = _threads(trace, samples), samples["before"]
    ticks = _ticks(trace, samples)
    after = np.maximum(samples["after"], ticks)
    rows = trace.spans.latest(threads, before)
    is_known = (rows >= 0) & (before <= spans["end"][rows]) & (after <= before)
    firsts = first_spans_off_cpu(spans)
    first = spans[firsts[rows]]
    is_steady = is_known & (first["start"] <= after)
    is_waiting = is_steady & np.isin(first["state"], (State.BLOCKED, State.PREEMPTED))
    is_running = is_steady & (first["state"] == State.RUNNING)
    # On a busy machine the sampler takes the CPU from the very thread that it then reads.
    was_running = is_known & (first["state"] == State.PREEMPTED) & (first["start"] > ticks)
    was_running &= spans["thread"][firsts[rows] - 1] == threads
    if not (is_waiting | is_running | was_running).any():
        return

    sites = _Sites(_without_comprehensions(sampled), facts["texts"], tables)
    stack_of_wait = np.full(len(spans), NULL)
    stack_of_wait[firsts[rows[is_waiting]]] = samples["stack"][is_waiting]
    stacks = stack_of_wait[firsts]
    of_spans = tables["span_stacks"]
    of_spans["call_site"][stacks >= 0] = sites.joined(
        stacks[stacks >= 0], of_spans["native_site"][stacks >= 0]
    )

    on_cpu = is_running | was_running
    computing = np.zeros(np.count_nonzero(on_cpu), CPU_SAMPLE)
    computing["start"] = np.where(is_running, after, first["start"] - 1)[on_cpu]
    computing["thread"] = threads[on_cpu]
    computing["call_site"] = sites.joined(samples["stack"][on_cpu], np.full(len(computing), NULL))
    merged = _in_place_of(tables["cpu_samples"], computing, sites.having(_COLLECTOR), len(trace.threads))
    tables["cpu_samples"], tables["cpu_samples_offsets"] = group_rows(
        merged, merged["thread"], len(trace.threads)
    )
    tables["call_sites"] = sites.table()


def first_spans_off_cpu(spans: SpanRows) -> np.ndarray:
    """By span: the row with which its thread left the CPU, or its own. A run queue may follow a wait."""
    is_off = (spans["state"] == State.BLOCKED) | (spans["state"] == State.PREEMPTED)
    goes_on = np.append(False, is_off[1:] & is_off[:-1] & (spans["thread"][:-1] == spans["thread"][1:]))
    return np.maximum.accumulate(np.where(goes_on[: len(spans)], 0, np.arange(len(spans))))


def threads_with_ids(trace: TraceState, tids: np.ndarray, times: Instants) -> np.ndarray:
    """The thread that has each id at that time, or NULL."""
    threads = trace.threads
    ids, ranks = np.unique(threads["tid"], return_inverse=True)
    births = np.zeros(len(threads), record(start="i8", thread="i8"))
    births["start"], births["thread"] = threads["born"], np.arange(len(threads))
    order = np.argsort(births["start"], kind="stable")
    by_id = group_rows(births[order], ranks[order], len(ids))
    places = np.searchsorted(ids, tids).clip(max=len(ids) - 1)
    found = by_id.latest(places, times)
    return np.where((found >= 0) & (ids[places] == tids), by_id.rows["thread"][found], NULL)


def _threads(trace: TraceState, samples: np.ndarray) -> np.ndarray:
    """A forked child's interpreter may still list its parent's threads."""
    threads = threads_with_ids(trace, samples["tid"], samples["before"])
    return np.where(trace.processes["pid"][trace.process_of(threads)] == samples["pid"], threads, NULL)


def _ticks(trace: TraceState, samples: np.ndarray) -> np.ndarray:
    """When the sampler woke for each reading; or else the earliest time at which that can have begun."""
    spans, samplers = trace.spans.rows, threads_with_ids(trace, samples["sampler"], samples["before"])
    sleeps = spans[np.isin(spans["thread"], samplers) & (spans["cause"] == Cause.TIMER)]
    if not len(sleeps):
        return samples["after"]
    sleeps["start"] = sleeps["end"]
    wakes = group_rows(sleeps, sleeps["thread"], len(trace.threads))
    found = wakes.latest(samplers, samples["before"])
    return np.where(found >= 0, wakes.rows["start"][found], samples["after"])


def _in_place_of(native: np.ndarray, scripts: np.ndarray, collects: np.ndarray, threads: int) -> np.ndarray:
    """perf's samples are of other instants, so the two cannot be joined. These take over their time."""
    counts = np.bincount(scripts["thread"], minlength=threads)
    is_replaced = (counts[native["thread"]] > 0) & ~np.append(collects, False)[native["call_site"]]
    ns = np.bincount(native["thread"][is_replaced], native["ns"][is_replaced], threads)[scripts["thread"]]
    scripts["ns"] = np.where(ns > 0, ns / counts[scripts["thread"]], SCRIPT_SAMPLE_GAP_NS)
    both = np.concatenate([native[~is_replaced], scripts])
    return both[np.argsort(both["start"], kind="stable")]


def _without_comprehensions(sampled: ScriptStacks) -> ScriptStacks:
    """Before Python 3.12 each has a frame of its own. Its line goes to the function that it stands in."""
    numbers: dict[ScriptFrame, int] = {}

    def shortened(stack: Sequence[int]) -> list[int]:
        kept: list[ScriptFrame] = []
        for frame in (sampled.frames[place] for place in stack):
            if kept and kept[-1].file == frame.file and _stands_in(frame, kept[-1]):
                kept[-1] = kept[-1]._replace(line=frame.line)
            else:
                kept.append(frame)
        return [numbers.setdefault(frame, len(numbers)) for frame in kept]

    stacks = list(map(shortened, sampled.stacks))
    return sampled._replace(frames=list(numbers), stacks=stacks)


def _stands_in(frame: ScriptFrame, caller: ScriptFrame) -> bool:
    if frame.function.endswith("<genexpr>"):  # Any function may run it.
        return frame.function == f"{caller.function}.<locals>.<genexpr>" or frame.line == caller.line
    return frame.function.endswith(("<listcomp>", "<setcomp>", "<dictcomp>"))


class _Sites:
    """Adds the sampled frames to the tables, and makes call sites of them after the native ones."""

    def __init__(self, sampled: ScriptStacks, texts: list[str], tables: dict[str, np.ndarray]) -> None:
        self._stacks, self._native, self._tree = sampled.stacks, tables["call_sites"], Pairs()
        self._functions = tables["stack_frames"]["function"][self._native["frame"]]
        self._first_frame = len(tables["stack_frames"])
        self._texts = {text: number for number, text in enumerate(texts)}
        mapping = len(tables["mappings"])
        frames = [
            (0, mapping, self._text(function), self._text(file), line or NULL, origin_of_script(file), False)
            for file, function, line in sampled.frames
        ]
        holder = np.array([(self._text(SCRIPTS), NULL, NULL, Origin.RUNTIME, False)], MAPPING)
        tables["mappings"] = np.concatenate([tables["mappings"], holder])
        tables["stack_frames"] = np.concatenate([tables["stack_frames"], np.array(frames, STACK_FRAME)])
        texts[:] = self._texts

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def having(self, function: str) -> np.ndarray:
        """A mask of the native call sites."""
        return summed_down(self._native["caller"], self._functions == self._texts.get(function, NULL - 1)) > 0

    def joined(self, stacks: np.ndarray, native_sites: np.ndarray) -> np.ndarray:
        """Each sampled stack, and inside it the native frames that its innermost function has called."""
        pairs, interpreters = Pairs(), {self._texts.get(function) for function in INTERPRETERS}
        which = pairs.numbers(stacks, native_sites)
        depths, frames = [], []
        for stack, site in zip(pairs.firsts.tolist(), pairs.seconds.tolist(), strict=True):
            inner = []
            while site >= 0 and self._functions[site] not in interpreters:
                inner.append(self._native["frame"][site])
                site = self._native["caller"][site]
            inner += [self._first_frame + frame for frame in reversed(self._stacks[stack])]
            depths.append(len(inner))
            frames += inner
        ends = self._tree.paths(np.full(len(depths), NULL), np.array(depths, int), np.array(frames, int))
        return len(self._native) + ends[which]

    def table(self) -> np.ndarray:
        added = np.zeros(len(self._tree), CALL_SITE)
        added["caller"] = np.where(self._tree.firsts < 0, NULL, self._tree.firsts + len(self._native))
        added["frame"] = self._tree.seconds
        return np.concatenate([self._native, added])
