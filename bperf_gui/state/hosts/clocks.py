"""Fits one clock to another. Each packet leaves before it arrives, which bounds the offset from one side.

Offset and drift are a straight line that passes below the bounds of one direction and above those of the
other. We take the line that stays furthest from both, and the error is how far any other line can be from it.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.state.machines import Clock
from bperf_gui.support.thresholds.fixed import (
    MARGIN_WITHOUT_DRIFT,
    MOST_BOUNDS_DROPPED,
    MOST_DRIFT,
    WILD_BOUND_US,
)

# Only the tightest bound of each of so many equal parts of the time is kept.
_PARTS = 1000


class Sightings(NamedTuple):
    """The same packets, on the clock that is to be converted and on the one that counts."""

    own: np.ndarray
    reference: np.ndarray


class Fit(NamedTuple):
    clock: Clock
    is_consistent: bool
    """False if some packets still arrive before they leave: a clock was set during the run, say."""


def fit_clock(sent: Sightings, received: Sightings) -> Fit:
    """From what a host sent and received, of which there must be some."""
    offsets = np.concatenate([sighting.reference - sighting.own for sighting in (sent, received)])
    own = np.concatenate([sent.own, received.own])
    start_ns, end_ns = int(own.min()), int(own.max())
    # Floats hold the small remainders only, in seconds and microseconds.
    origin, base, count = (start_ns + end_ns) // 2, int(np.sort(offsets)[len(offsets) // 2]), len(offsets)
    reach = (end_ns - origin) / 1e9
    points = np.column_stack(
        [
            np.repeat([1.0, -1.0], [len(sent.own), len(received.own)]),
            (own - origin) / 1e9,
            (offsets - base) / 1e3,
        ]
    )
    upper, lower = (_tightest(points[points[:, 0] == side], reach) for side in (1, -1))
    if not (len(upper) and len(lower)):
        offset = upper[:, 2].min() if len(upper) else lower[:, 2].max()
        return Fit(Clock(origin, base + round(offset * 1e3), 0.0, None, count), True)
    bounds = np.concatenate([upper, lower])
    offset, drift, margin = _middle_line(bounds, MOST_DRIFT)
    kept = _without_strays(bounds) if margin < 0 else bounds
    if kept is None:
        error = -margin
    else:
        offset, drift, margin = _middle_line(kept, MOST_DRIFT)
        if (level := _middle_line(kept, 0))[2] >= MARGIN_WITHOUT_DRIFT * margin:
            offset, drift, margin = level
        error = max(
            abs(_extreme(kept, time, way) - offset - drift * time)
            for time in (-reach, reach)
            for way in (1, -1)
        )
    clock = Clock(origin, base + round(offset * 1e3), drift / 1e6, int(np.ceil(error * 1e3)), count)
    return Fit(clock, kept is not None)


def _tightest(points: np.ndarray, reach: float) -> np.ndarray:
    """Rows are (1 for an upper bound or -1 for a lower, time, offset)."""
    if not len(points):
        return points
    slack = points[:, 0] * points[:, 2]
    plausible = slack >= np.median(slack) - WILD_BOUND_US - MOST_DRIFT * reach
    points, slack = points[plausible], slack[plausible]
    parts = (points[:, 1] * (_PARTS / 2 / max(reach, 1e-9))).round()
    order = np.lexsort((slack, parts))
    return points[order[np.unique(parts[order], return_index=True)[1]]]


def _solve(bounds: np.ndarray, cost: list[float], most_drift: float, margin: float | None) -> list[float]:
    """Over (offset, drift, margin), of a line that keeps that margin from all bounds. None leaves it free."""
    from scipy.optimize import linprog

    sides, times, offsets = bounds.T
    terms = np.column_stack([sides, sides * times, np.ones(len(bounds))])
    limits = [(None, None), (-most_drift, most_drift), (margin, margin)]
    return linprog(cost, terms, sides * offsets, bounds=limits, options={"presolve": False}).x.tolist()


def _middle_line(bounds: np.ndarray, most_drift: float) -> list[float]:
    return _solve(bounds, [0, 0, -1], most_drift, None)


def _extreme(bounds: np.ndarray, time: float, way: int) -> float:
    """The lowest offset that any line has at this time, or with a `way` of -1 the highest."""
    # A nanosecond of slack, as the bounds may only just admit a line.
    offset, drift, _ = _solve(bounds, [way, way * time, 0], MOST_DRIFT, -1e-3)
    return offset + drift * time


def _without_strays(bounds: np.ndarray) -> np.ndarray | None:
    """A retransmission that is counted as new data pairs a packet with a later one."""
    sides, times, offsets = bounds.T
    trend = np.polyfit(times, offsets, 1)[0] if np.ptp(times) else 0.0
    slack = sides * (offsets - np.clip(trend, -MOST_DRIFT, MOST_DRIFT) * times)
    for side in 1, -1:
        slack[sides == side] -= np.median(slack[sides == side])
    ordered, dropped = bounds[np.argsort(slack)], 1
    while dropped <= MOST_BOUNDS_DROPPED * len(bounds):
        if np.ptp(ordered[dropped:, 0]) and _middle_line(ordered[dropped:], MOST_DRIFT)[2] >= 0:
            return ordered[dropped:]
        dropped *= 2
    return None
