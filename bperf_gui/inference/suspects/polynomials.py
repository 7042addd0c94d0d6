"""Polynomials through an entity's partitions."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

_RISING_ORDER = 3
_HIGHEST_ORDER = 6
_ORDER_OF_MAGNITUDE = 10
_POINTS_ON_A_CURVE = 40
_ROUNDING = 1e-12
# Of the curve's whole rise. A fitted parabola dips a little at its foot by chance alone.
_TOLERATED_DIP = 0.05


def rising_fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At each x, which ascend: the least-squares cubic whose Bernstein coefficients never fall.

    Such a polynomial never falls either. Fewer than four points get a lower order.
    """
    from scipy.optimize import nnls

    order = min(_RISING_ORDER, len(x) - 1)
    t = (x - x[0]) / (x[-1] - x[0])
    basis = [math.comb(order, k) * t**k * (1 - t) ** (order - k) for k in range(order, 0, -1)]
    ramps = np.cumsum(basis, axis=0).T
    ramps -= ramps.mean(axis=0)
    return y.mean() + ramps @ nnls(ramps, y - y.mean())[0]


class Curve(NamedTuple):
    order: int
    x: np.ndarray
    y: np.ndarray

    @property
    def rises(self) -> bool:
        rise = self.y[-1] - self.y[0]
        dip = (np.maximum.accumulate(self.y) - self.y).max()
        return bool(self.order and rise > 0 and dip <= _TOLERATED_DIP * rise)


def lowest_order_fit(partitions: np.ndarray, sloped: bool) -> Curve | None:
    """Mean time against count, by the lowest order whose error no higher one cuts tenfold.

    No fit is credited with less error than the requests' own scatter leaves. `sloped` rules out order 0.
    None where the count never varies.
    """
    counts, sizes = partitions["count"], partitions["requests"]
    if len(counts) < 2:
        return None
    means, weights = partitions["time"] / sizes, np.sqrt(sizes)
    orders = np.arange(min(_HIGHEST_ORDER, len(counts) - 1) + 1)
    scaled = 2 * (counts - counts[0]) / (counts[-1] - counts[0]) - 1
    basis, triangle = np.linalg.qr(chebyshev.chebvander(scaled, orders[-1]) * weights[:, None])
    parts = basis.T @ (means * weights)
    residuals = (means * weights)[:, None] - np.cumsum(basis * parts, axis=1)
    freedom = len(counts) - 1 - orders
    errors = (residuals**2).sum(axis=0) / freedom.clip(1)

    squares = partitions["time_squared"].sum()
    scatter = (squares - sizes @ means**2) / max(sizes.sum() - len(counts), 1)
    least = max(errors[freedom > 0].min(), scatter, _ROUNDING * squares)
    adequate = np.flatnonzero(errors <= _ORDER_OF_MAGNITUDE * least)
    order = max(int(adequate[0]), int(sloped))
    coefficients = np.linalg.lstsq(triangle[: order + 1, : order + 1], parts[: order + 1])[0]
    along = np.linspace(0, 1, _POINTS_ON_A_CURVE if order > 1 else 2)
    x = counts[0] + along * (counts[-1] - counts[0])
    return Curve(order, x, chebyshev.chebval(2 * along - 1, coefficients))
