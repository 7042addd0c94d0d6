"""Tells a control group's throttling from a wait for a busy CPU."""

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import (
    FEWEST_QUOTA_PERIODS,
    ONE_PERIOD_FACTOR,
    QUOTA_PERIOD_TOLERANCE,
    QUOTA_STEADY_SHARE,
    SHORT_GAP_QUANTILE,
    SHORTEST_THROTTLE_NS,
)
from bperf_gui.tables.aliases import Instants, ThreadNumbers
from bperf_gui.tables.state import IDLE, State


def throttled_spans(trace: Trace, program_of: np.ndarray) -> np.ndarray:
    """The spans in which a thread wants a CPU while that CPU idles, if they end in a steady rhythm.

    Each control group's period has an offset of its own (init_cfs_bandwidth of kernel/sched/fair.c).
    """
    spans = trace.spans.rows
    long = spans["end"][:-1] - spans["start"][:-1] >= SHORTEST_THROTTLE_NS
    rows = np.flatnonzero(long & (spans["state"][:-1] == State.PREEMPTED) & (spans["cpu"][1:] >= 0))
    rows = rows[spans["thread"][rows] == spans["thread"][rows + 1]]
    # A thread whose birth was not recorded is only presumed to have waited since the trace began.
    rows = rows[spans["start"][rows] > trace.start_ns]
    if len(rows) < FEWEST_QUOTA_PERIODS:
        return rows[:0]
    threads, starts, ends = (spans[column][rows] for column in ("thread", "start", "end"))
    idle = Coverage(trace.slices, spans["cpu"][rows + 1], starts, ends).total(
        trace.slices.rows["thread"] == IDLE
    )
    was_idle = 2 * idle > ends - starts
    paths, of_process = np.unique(np.array(trace.control_groups, object), return_inverse=True)
    groups = of_process[trace.threads["process"][threads]]
    candidates = [groups == group for group in np.unique(groups[was_idle]).tolist()]
    # Where the trace has no groups, the programs stand for them.
    unknown = was_idle & (paths == "")[groups]
    candidates += [program_of[threads] == program for program in np.unique(program_of[threads[unknown]])]
    throttled = np.zeros(len(rows), bool)
    for own in candidates:
        known = own & was_idle
        for on_the_beat in known, _of_greediest(known, threads, starts, ends):
            if period := _period(ends[on_the_beat]):
                throttled |= own & (was_idle | _is_on_the_beat(ends, np.sort(ends[on_the_beat]), period))
                break
    return rows[throttled]


def _of_greediest(known: np.ndarray, threads: ThreadNumbers, starts: Instants, ends: Instants) -> np.ndarray:
    """Those of a thread that is throttled most of the time, if any is.

    Such a thread may run first in each period, and the others then begin off the beat.
    """
    own = known & (threads == np.bincount(threads[known], (ends - starts)[known]).argmax())
    return own & (2 * (ends - starts)[own].sum() > ends[own].max() - starts[own].min())


def _period(ends: Instants) -> float | None:
    gaps = np.diff(np.sort(ends))
    gaps = gaps[gaps >= SHORTEST_THROTTLE_NS]
    if len(gaps) < FEWEST_QUOTA_PERIODS - 1:
        return None
    period = float(np.median(gaps[gaps <= ONE_PERIOD_FACTOR * np.quantile(gaps, SHORT_GAP_QUANTILE)]))
    steady = np.abs(gaps / period - (gaps / period).round()) <= QUOTA_PERIOD_TOLERANCE
    is_seen_twice = np.count_nonzero(steady & ((gaps / period).round() == 1)) > 1
    return period if is_seen_twice and steady.mean() >= QUOTA_STEADY_SHARE else None


def _is_on_the_beat(ends: Instants, known: np.ndarray, period: float) -> np.ndarray:
    """Other groups may keep the CPU busy during a throttle, but it still ends with the period."""
    periods = (ends - known[(known.searchsorted(ends) - 1).clip(0)]) / period
    return np.abs(periods - periods.round()) <= QUOTA_PERIOD_TOLERANCE / 3
