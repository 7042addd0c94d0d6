"""Signal to noise of the trend of slowness against count, after Chan, Tse, Wu, Cai and Zhang.

Each score takes the partitions of many entities, and has a value for each.
All but `weighted_trend` want them `by_count`.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.inference.suspects.partitions import for_each_entity, without_small
from bperf_gui.inference.suspects.polynomials import rising_fit
from bperf_gui.support.thresholds.fixed import BEYOND_CHANCE

_ROUNDING = 1e-9


class OriginFit(NamedTuple):
    slope: np.ndarray
    deviation: np.ndarray


def _ratio(above: np.ndarray, below: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=known)


def fit_through_origin(counts: np.ndarray, values: np.ndarray) -> OriginFit:
    """Least squares along the last axis. The deviation is the root of the summed squared residuals."""
    slope = (counts * values).sum(axis=-1) / (counts * counts).sum(axis=-1)
    return OriginFit(slope, np.linalg.norm(values - slope[..., None] * counts, axis=-1))


def signal_to_noise(counts: np.ndarray, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """R = c_max · slope / deviation, of each row of points in order of count, with sampling variances.

    The first point is the origin. That is F(0) where there is one, and else the fewest calls that any
    request makes. The deviation is taken as no less than the points' sampling error.
    """
    further, recalibrated = counts[:, 1:] - counts[:, :1], values[:, 1:] - values[:, :1]
    slope, deviation = fit_through_origin(further, recalibrated)
    signal = slope * further[:, -1]
    signal[np.abs(signal) <= _ROUNDING * np.abs(values).max(axis=1)] = 0
    error = np.sqrt((variances[:, 1:] + variances[:, :1]).sum(axis=1))
    # A line through the origin cannot miss a single point, so that is no sign of a good fit.
    exact = (further.shape[1] > 1) & (deviation <= _ROUNDING * np.abs(signal))
    noise = np.maximum(deviation, error)
    certain = exact & (np.abs(signal) > BEYOND_CHANCE * error)
    return np.where(certain, np.copysign(np.inf, signal), _ratio(signal, noise, noise > 0))


def with_evidence(partitions: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Settles the scores of entities that no slow request invokes (no sample), or only one (one sample)."""
    samples = np.bincount(partitions["entity"], partitions["slow"] * (partitions["count"] > 0))
    return np.select([samples > 1, samples > 0], [scores, 0.0], -np.inf)


def rate_score(partitions: np.ndarray) -> np.ndarray:
    """The base model: fits F(c), the share of slow requests among those with c calls."""

    def score(merged: np.ndarray) -> np.ndarray:
        requests, slow = merged["requests"], merged["slow"]
        overall = (slow.sum(axis=1) / requests.sum(axis=1))[:, None]
        return signal_to_noise(merged["count"], slow / requests, overall * (1 - overall) / requests)

    return for_each_entity(without_small(partitions), score)


def anomalous_score(partitions: np.ndarray) -> np.ndarray:
    """Fits Y(c), the number of slow requests with c calls. The others only say where the origin is."""
    seen = (partitions["slow"] > 0) | (np.diff(partitions["entity"], prepend=-1) > 0)
    return for_each_entity(
        partitions.take(np.flatnonzero(seen)),
        lambda some: signal_to_noise(some["count"], some["slow"], some["slow"].clip(1)),
    )


def label_free_score(partitions: np.ndarray) -> np.ndarray:
    """Puts h(c) for Y(c): a rising polynomial through N(c), the number of all requests with c calls."""

    def score(some: np.ndarray) -> np.ndarray:
        return signal_to_noise(some["count"], rising_fit(some["count"], some["requests"]), some["requests"])

    return for_each_entity(partitions, score)


class Trend(NamedTuple):
    slope: np.ndarray
    score: np.ndarray
    """The slope over the standard error that it would have if the count did not matter."""


def weighted_trend(partitions: np.ndarray, figure: str) -> Trend:
    """Of "slowness" or "time". A partition weighs by its size, and each run has its own fitted origin."""
    entity, requests, totals = partitions["entity"].copy(), partitions["requests"], partitions[figure]
    begins = (np.diff(entity, prepend=-1) != 0) | (np.diff(partitions["run"], prepend=-1) != 0)
    runs, owner = np.cumsum(begins) - 1, entity[begins]
    sizes, run_totals = np.bincount(runs, requests), np.bincount(runs, totals)
    counts = partitions["count"] - (np.bincount(runs, partitions["count"] * requests) / sizes)[runs]
    spread = np.bincount(entity, requests * counts**2)
    squares = np.bincount(entity, partitions[f"{figure}_squared"])
    scatter = squares - np.bincount(owner, run_totals**2 / sizes)
    varies = (spread > _ROUNDING) & (scatter > _ROUNDING * squares)
    slope = _ratio(np.bincount(entity, counts * totals), spread, varies)
    return Trend(slope, slope * np.sqrt(_ratio(spread * np.bincount(owner, sizes - 1), scatter, varies)))
