"""Signal to noise of the trend of slowness against count, after Chan, Tse, Wu, Cai and Zhang.

Each score takes one entity's partitions. All but `weighted_trend` want them `by_count`.
"""

import math
from typing import NamedTuple

import numpy as np

from bperf_gui.inference.suspects.partitions import without_small
from bperf_gui.inference.suspects.polynomials import rising_fit

_ROUNDING = 1e-9
# How far above its sampling error a line without deviation must rise, to be more than a coincidence.
_BEYOND_CHANCE = 3


class OriginFit(NamedTuple):
    slope: float
    deviation: float


def fit_through_origin(counts: np.ndarray, values: np.ndarray) -> OriginFit:
    """Least squares. The deviation is the root of the summed squared residuals."""
    slope = float(counts @ values / (counts @ counts))
    return OriginFit(slope, float(np.linalg.norm(values - slope * counts)))


def signal_to_noise(counts: np.ndarray, values: np.ndarray, variances: np.ndarray) -> float:
    """R = c_max · slope / deviation, of points in order of count with their sampling variances.

    The first point is the origin. That is F(0) where there is one, and else the fewest calls that any
    request makes. The deviation is taken as no less than the points' sampling error.
    """
    if len(counts) < 2:
        return 0.0
    further, recalibrated = counts[1:] - counts[0], values[1:] - values[0]
    slope, deviation = fit_through_origin(further, recalibrated)
    signal = slope * float(further[-1])
    error = math.sqrt((variances[1:] + variances[0]).sum())
    if abs(signal) <= _ROUNDING * np.abs(values).max():
        return 0.0
    # A line through the origin cannot miss a single point, so that is no sign of a good fit.
    exact = len(further) > 1 and deviation <= _ROUNDING * abs(signal)
    if exact and abs(signal) > _BEYOND_CHANCE * error:
        return math.copysign(math.inf, signal)
    noise = max(deviation, error)
    return signal / noise if noise else 0.0


def without_evidence(partitions: np.ndarray) -> float | None:
    """The score of an entity that no slow request invokes (no sample), or only one (one sample)."""
    samples = partitions["slow"][partitions["count"] > 0].sum()
    return None if samples > 1 else 0.0 if samples else -math.inf


def rate_score(partitions: np.ndarray) -> float:
    """The base model: fits F(c), the share of slow requests among those with c calls."""
    merged = without_small(partitions)
    requests, slow = merged["requests"], merged["slow"]
    overall = slow.sum() / requests.sum()
    return signal_to_noise(merged["count"], slow / requests, overall * (1 - overall) / requests)


def anomalous_score(partitions: np.ndarray) -> float:
    """Fits Y(c), the number of slow requests with c calls. The others only say where the origin is."""
    seen = partitions["slow"] > 0
    seen[0] = True
    slow = partitions["slow"][seen]
    return signal_to_noise(partitions["count"][seen], slow, slow.clip(1))


def label_free_score(partitions: np.ndarray) -> float:
    """Puts h(c) for Y(c): a rising polynomial through N(c), the number of all requests with c calls."""
    counts, requests = partitions["count"], partitions["requests"]
    return signal_to_noise(counts, rising_fit(counts, requests), requests) if len(counts) > 1 else 0.0


class Trend(NamedTuple):
    slope: float
    score: float
    """The slope over the standard error that it would have if the count did not matter."""


def weighted_trend(partitions: np.ndarray, figure: str) -> Trend:
    """Of "slowness" or "time". A partition weighs by its size, and each run has its own fitted origin."""
    runs, requests, totals = partitions["run"], partitions["requests"], partitions[figure]
    sizes = np.bincount(runs, requests)
    divisors, run_totals = sizes.clip(1), np.bincount(runs, totals)
    counts = partitions["count"] - (np.bincount(runs, partitions["count"] * requests) / divisors)[runs]
    spread, squares = float(requests @ counts**2), float(partitions[f"{figure}_squared"].sum())
    scatter = squares - float((run_totals**2 / divisors).sum())
    if spread <= _ROUNDING or scatter <= _ROUNDING * squares:
        return Trend(0.0, 0.0)
    slope, variance = float(counts @ totals) / spread, scatter / (sizes.sum() - np.count_nonzero(sizes))
    return Trend(slope, slope * math.sqrt(spread / variance))
