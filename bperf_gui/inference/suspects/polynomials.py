"""Polynomials through partitions. Each row of a matrix is an entity's."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bperf_gui.support.thresholds.fixed import BETTER_FIT_FACTOR, TOLERATED_DIP

_RISING_ORDER = 3
_HIGHEST_ORDER = 6
_POINTS_ON_A_CURVE = 40
_ROUNDING = 1e-12
_RIDGE = 1e-14  # keeps a system solvable where counts lie close together


def rising_fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At each x, which ascend: the least-squares cubic whose Bernstein coefficients never fall.

    Such a polynomial never falls either. Fewer than four points get a lower order.
    """
    order = min(_RISING_ORDER, x.shape[1] - 1)
    t = (x - x[:, :1]) / (x[:, -1:] - x[:, :1])
    basis = [math.comb(order, k) * t**k * (1 - t) ** (order - k) for k in range(order, 0, -1)]
    ramps = np.stack(list(itertools.accumulate(basis)), axis=1)
    ramps -= ramps.mean(axis=2, keepdims=True)
    mean = y.mean(axis=1, keepdims=True)
    products, aims = np.einsum("eik,ejk->eij", ramps, ramps), np.einsum("eik,ek->ei", ramps, y - mean)
    best, least = np.zeros(y.shape), ((y - mean) ** 2).sum(axis=1)
    # With three coefficients, trying each set that may be above zero solves all rows at once.
    for size in range(1, order + 1):
        for free in map(list, itertools.combinations(range(order), size)):
            system = products[:, free][:, :, free] * (1 + _RIDGE * np.eye(size))
            steps = (
                aims[:, free, None] / system if size == 1 else np.linalg.solve(system, aims[:, free, None])
            )
            fitted = (ramps[:, free] * steps.clip(0)).sum(axis=1)
            errors = ((y - mean - fitted) ** 2).sum(axis=1)
            better = errors < least
            best[better], least[better] = fitted[better], errors[better]
    return mean + best


class Curve(NamedTuple):
    order: int
    x: np.ndarray
    y: np.ndarray


class Fits(NamedTuple):
    orders: np.ndarray
    coefficients: np.ndarray
    """Chebyshev's, over the range of the counts."""
    counts: np.ndarray

    def rise(self) -> np.ndarray:
        """Whether each rises throughout."""
        rising = (self.orders == 1) & (self.coefficients[:, 1] > 0)
        bent = np.flatnonzero(self.orders > 1)
        y = chebyshev.chebval(np.linspace(-1, 1, _POINTS_ON_A_CURVE), self.coefficients[bent].T)
        rise, dip = y[:, -1] - y[:, 0], (np.maximum.accumulate(y, axis=1) - y).max(axis=1)
        rising[bent] = (rise > 0) & (dip <= TOLERATED_DIP * rise)
        return rising

    def curve(self, row: int) -> Curve:
        order, (low, high) = int(self.orders[row]), self.counts[row, [0, -1]]
        along = np.linspace(0, 1, _POINTS_ON_A_CURVE if order > 1 else 2)
        return Curve(
            order, low + along * (high - low), chebyshev.chebval(2 * along - 1, self.coefficients[row])
        )


def lowest_order_fits(partitions: np.ndarray, sloped: np.ndarray) -> Fits:
    """Mean time against count, by the lowest order whose error no higher one cuts tenfold.

    No fit is credited with less error than the requests' own scatter leaves. `sloped` rules out order 0.
    Each row has two partitions or more.
    """
    counts, sizes, points = partitions["count"], partitions["requests"], partitions.shape[1]
    means, weights = partitions["time"] / sizes, np.sqrt(sizes)
    orders = np.arange(min(_HIGHEST_ORDER, points - 1) + 1)
    scaled = 2 * (counts - counts[:, :1]) / (counts[:, -1:] - counts[:, :1]) - 1
    basis, triangle = np.linalg.qr(chebyshev.chebvander(scaled, orders[-1]) * weights[..., None])
    parts = np.einsum("eko,ek->eo", basis, means * weights)
    residuals = (means * weights)[..., None] - np.cumsum(basis * parts[:, None], axis=2)
    freedom = points - 1 - orders
    errors = (residuals**2).sum(axis=1) / freedom.clip(1)

    squares = partitions["time_squared"].sum(axis=1)
    scatter = (squares - (sizes * means**2).sum(axis=1)) / (sizes.sum(axis=1) - points).clip(1)
    least = np.max([errors[:, freedom > 0].min(axis=1), scatter, _ROUNDING * squares], axis=0)
    chosen = np.maximum((errors <= BETTER_FIT_FACTOR * least[:, None]).argmax(axis=1), sloped)
    coefficients = np.zeros(parts.shape)
    for order in orders[::-1]:
        rest = parts[:, order] - (triangle[:, order] * coefficients).sum(axis=1)
        pivot = triangle[:, order, order]
        np.divide(rest, pivot, out=coefficients[:, order], where=(order <= chosen) & (pivot != 0))
    return Fits(chosen, coefficients, counts)
