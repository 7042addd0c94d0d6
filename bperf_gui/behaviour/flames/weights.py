"""Turns stretches of threads' time into weighted stacks.

Time off the CPU has the stack of its switch-out. Running time is shared among the CPU samples in it, by
their periods. Most runs on a CPU are shorter than the gap between two samples, so a whole group's samples
share the group's time. In the same way, short waits that the sampler missed give their time to those
with the same native stack that it saw.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.stacks import LONGEST_MISSED_WAIT_NS, SCRIPT_SAMPLE_GAP_NS
from bperf_gui.tables.aliases import Instants, ThreadNumbers
from bperf_gui.tables.arrays import Grouped
from bperf_gui.tables.interning import Pairs, ranges
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State


class Weighted(NamedTuple):
    """Columns. `ns` adds up to the time that was asked about."""

    source: np.ndarray
    """Which of the given stretches it is from."""
    call_site: np.ndarray
    """NULL where no stack was recorded."""
    state: np.ndarray
    ns: np.ndarray


def weigh_waits(trace: Trace, rows: np.ndarray) -> Weighted:
    """Whole spans, by their rows."""
    return weigh_spans(trace, rows, trace.spans.rows["start"][rows], trace.spans.rows["end"][rows])


def weigh_intervals(
    trace: Trace,
    threads: ThreadNumbers,
    starts: Instants,
    ends: Instants,
    groups: np.ndarray | None = None,
) -> Weighted:
    """Any stretches. What lies outside a thread's spans is left out."""
    spans = trace.spans
    threads = np.asarray(threads, np.int64)
    last = spans.latest(threads, ends - 1)
    first = np.maximum(spans.latest(threads, starts), spans.offsets[np.maximum(threads, 0)])
    counts = np.where(last >= 0, np.maximum(last - first + 1, 0), 0)
    source, rows = np.repeat(np.arange(len(threads)), counts), ranges(first, counts)
    low = np.maximum(starts[source], spans.rows["start"][rows])
    high = np.maximum(np.minimum(ends[source], spans.rows["end"][rows]), low)
    weighted = weigh_spans(trace, rows, low, high, None if groups is None else groups[source])
    return weighted._replace(source=source[weighted.source])


def weigh_spans(
    trace: Trace, rows: np.ndarray, starts: Instants, ends: Instants, groups: np.ndarray | None = None
) -> Weighted:
    """Stretches that each lie within the span of that row. Processes never share samples."""
    spans, stacks = trace.spans.rows, trace.stacks
    states, lengths = spans["state"][rows], (ends - starts).astype(np.float64)
    running = np.flatnonzero(states == State.RUNNING)
    threads = spans["thread"][rows[running]]
    pools = Pairs().numbers(
        np.zeros(len(running)) if groups is None else groups[running], trace.process_of(threads)
    )
    holder, samples = taken_within(stacks.samples, threads, starts[running], ends[running])
    weights = stacks.samples.rows["ns"][samples]
    sampled = np.bincount(pools[holder], weights, len(running))
    shares = (
        np.bincount(pools, lengths[running], len(running))[pools[holder]] * weights / sampled[pools[holder]]
    )
    if stacks.in_script.any():
        lengths = _with_missed_waits(trace, rows, lengths, groups)
    is_whole = lengths > 0
    is_whole[running[sampled[pools] > 0]] = False
    whole = np.flatnonzero(is_whole)
    source = np.concatenate([whole, running[holder]])
    sites = np.concatenate(
        [stacks.of_spans["call_site"][rows[whole]], stacks.samples.rows["call_site"][samples]]
    )
    return Weighted(source, sites, states[source], np.concatenate([lengths[whole], shares]))


def _with_missed_waits(
    trace: Trace, rows: np.ndarray, lengths: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """A wait of a tenth of the sampler's gap is seen one time in ten, so it stands for nine more."""
    spans, sites = trace.spans.rows[rows], trace.stacks.of_spans[rows]
    pools = np.zeros(len(rows), np.int64) if groups is None else groups
    for key in (trace.process_of(spans["thread"]), sites["native_site"], spans["state"], spans["cause"]):
        pools = Pairs().numbers(pools, key)
    whole, is_seen = np.maximum(spans["end"] - spans["start"], 1), trace.stacks.in_script[sites["call_site"]]
    claims = is_seen * lengths * np.maximum(SCRIPT_SAMPLE_GAP_NS / whole - 1, 0)
    claimed = np.bincount(pools, claims)[pools]
    missed = lengths * (~is_seen & (claimed > 0) & (whole < LONGEST_MISSED_WAIT_NS))
    return lengths - missed + np.bincount(pools, missed)[pools] * claims / np.where(claimed > 0, claimed, 1)


def taken_within(
    taken: Grouped, threads: ThreadNumbers, starts: Instants, ends: Instants
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a stretch's index and the row of a stack that its thread had in it."""
    if not len(taken.rows):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    own = taken.offsets[np.maximum(threads, 0)]
    first, end = (np.maximum(taken.latest(threads, times - 1) + 1, own) for times in (starts, ends))
    counts = np.maximum(end - first, 0)
    return np.repeat(np.arange(len(threads)), counts), ranges(first, counts)


def sites_of_calls(trace: Trace, threads: ThreadNumbers, starts: Instants, ends: Instants) -> np.ndarray:
    """Where system calls were made: by a stack at the entry, or else of a wait or a wake-up in the call."""
    stacks, sites = trace.stacks, np.full(len(threads), NULL)
    for taken in (stacks.samples, stacks.at_wake_ups):
        call, rows = taken_within(taken, threads, starts, ends)
        sites[call] = taken.rows["call_site"][rows]
    call, rows = taken_within(trace.spans, threads, starts, ends)
    waits = stacks.of_spans["call_site"][rows]
    sites[call[waits >= 0]] = waits[waits >= 0]
    call, rows = taken_within(stacks.at_calls, threads, starts, starts + 1)
    sites[call] = stacks.at_calls.rows["call_site"][rows]
    return sites
