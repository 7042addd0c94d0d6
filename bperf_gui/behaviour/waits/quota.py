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
from bperf_gui.tables.state import IDLE, State


def throttled_spans(trace: Trace) -> np.ndarray:
    """The spans in which a thread wants a CPU while that CPU idles, if they end in a steady rhythm."""
    spans = trace.spans.rows
    long = spans["end"][:-1] - spans["start"][:-1] >= SHORTEST_THROTTLE_NS
    rows = np.flatnonzero(long & (spans["state"][:-1] == State.PREEMPTED) & (spans["cpu"][1:] >= 0))
    rows = rows[spans["thread"][rows] == spans["thread"][rows + 1]]
    if len(rows) < FEWEST_QUOTA_PERIODS:
        return rows[:0]
    starts, ends = spans["start"][rows], spans["end"][rows]
    idle = Coverage(trace.slices, spans["cpu"][rows + 1], starts, ends).total(
        trace.slices.rows["thread"] == IDLE
    )
    rows = rows[2 * idle > ends - starts]
    gaps = np.diff(np.sort(spans["end"][rows]))
    gaps = gaps[gaps >= SHORTEST_THROTTLE_NS]
    if len(gaps) < FEWEST_QUOTA_PERIODS - 1:
        return rows[:0]
    periods = gaps / np.median(gaps[gaps <= ONE_PERIOD_FACTOR * np.quantile(gaps, SHORT_GAP_QUANTILE)])
    steady = np.abs(periods - periods.round()) <= QUOTA_PERIOD_TOLERANCE
    return rows if steady.mean() >= QUOTA_STEADY_SHARE else rows[:0]
