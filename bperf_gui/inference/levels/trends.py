"""Regressions and their intervals."""

import functools
import importlib
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.inference.findings.plots import Band, Plot, Series
from bperf_gui.support.thresholds.fixed import SUPERLINEAR_EXPONENT

_POINTS_ON_A_CURVE = 40
_SAMPLE_OF_A_LEVEL = 200
_LOOK_AHEAD = 2

Numbers = Sequence[float] | np.ndarray


def load_statsmodels() -> Any:
    from statsmodels.regression.linear_model import WLS

    return WLS


@functools.cache
def preload_statsmodels() -> None:
    """It takes over a second, and other imports wait meanwhile. So call it once the readers are loaded."""
    importlib.import_module("bperf_gui.support.compiled.calling")  # A cached trace has not needed it yet.
    threading.Thread(target=load_statsmodels, name="statsmodels").start()


class Line(NamedTuple):
    """A least-squares line with 95% intervals. Through two points there are none."""

    slope: float
    slope_interval: tuple[float, float] | None
    x: list[float]
    y: list[float]
    band: Band | None

    @property
    def rises(self) -> bool:
        return self.slope_interval is not None and self.slope_interval[0] > 0

    def drawn_on(self, plot: Plot) -> Plot:
        fitted = Series("linear fit", self.x, self.y, "fit")
        bands = [*plot.bands, self.band] if self.band else plot.bands
        return Plot(
            plot.title, plot.x_label, plot.y_label, [*plot.series, fitted], bands, plot.knee, plot.by_load
        )


def fit_line(x: Numbers, y: Numbers, weights: Numbers | None = None) -> Line | None:
    """None where x has only one value."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if len(np.unique(x)) < 2:
        return None
    along = np.linspace(x.min(), x.max(), _POINTS_ON_A_CURVE)
    known, asked = (np.column_stack([np.ones(len(values)), values]) for values in (x, along))
    fit = load_statsmodels()(y, known, 1.0 if weights is None else np.asarray(weights, float)).fit()
    interval = band = None
    if len(x) > 2:
        low, high = fit.get_prediction(asked, weights=1.0).conf_int().T
        interval = (float(fit.conf_int()[1, 0]), float(fit.conf_int()[1, 1]))
        band = Band("95% interval", along.tolist(), low.clip(min(0, y.min())).tolist(), high.tolist())
    return Line(float(fit.params[1]), interval, along.tolist(), (asked @ fit.params).tolist(), band)


class Growth(NamedTuple):
    ratio: float
    """The heaviest level's mean against the lightest's."""
    line: Line
    exponent: float
    """Of the power law through the means: 1 is linear."""

    @property
    def superlinear(self) -> bool:
        return self.exponent > SUPERLINEAR_EXPONENT


def response_growth(loads: Numbers, samples: Sequence[Numbers]) -> Growth:
    """`samples` has each level's response times in order, or just their mean. Each level weighs the same."""
    thinned = [np.asarray(sample, float)[:: len(sample) // _SAMPLE_OF_A_LEVEL + 1] for sample in samples]
    sizes = [len(sample) for sample in thinned]
    means = np.array([np.mean(sample) for sample in samples]).clip(1e-9)
    line = fit_line(np.repeat(loads, sizes), np.concatenate(thinned), 1 / np.repeat(sizes, sizes))
    power = fit_line(np.log(np.clip(loads, 0.5, None)), np.log(means))
    assert line and power
    return Growth(float(means[-1] / means[0]), line, power.slope)


class Scalability(NamedTuple):
    """The Universal Scalability Law: X(N) = λN / (1 + σ(N − 1) + κN(N − 1))."""

    contention: float
    coherency: float
    ceiling: float
    """The highest throughput up to twice the heaviest load that was measured."""
    ceiling_interval: tuple[float, float]
    """Its upper end is infinite where the levels do not bound it."""
    curve: Series
    band: Band


def fit_scalability(loads: Numbers, throughputs: Numbers) -> Scalability | None:
    """N / X is linear in the law's parameters. One that comes out negative is held at zero."""
    loads, throughputs = np.asarray(loads, float), np.asarray(throughputs, float)
    cycle = loads / throughputs
    along = np.linspace(loads.min(), _LOOK_AHEAD * loads.max(), 2 * _POINTS_ON_A_CURVE)
    known, asked = (np.column_stack([np.ones(len(n)), n - 1, n * (n - 1)]) for n in (loads, along))
    fits = []
    for terms in [0, 1, 2], [0, 1], [0, 2]:
        if len(np.unique(loads)) > len(terms):
            fit = load_statsmodels()(cycle, known[:, terms], cycle**-2).fit()
            if (fit.params > 0).all():
                fits.append((fit.ssr, terms, fit))
    if not fits:
        return None
    _, terms, fit = min(fits, key=lambda candidate: candidate[0])
    parameters = np.zeros(3)
    parameters[terms] = fit.params
    curve = along / (asked @ parameters)
    longest, shortest = fit.get_prediction(asked[:, terms], weights=1.0).conf_int().T[::-1]
    low, high = along / longest, np.where(shortest > 0, along / shortest.clip(1e-300), np.inf)
    peak = int(curve.argmax())
    return Scalability(
        float(parameters[1] / parameters[0]),
        float(parameters[2] / parameters[0]),
        float(curve[peak]),
        # The ceiling is at least the highest measured throughput, however wide the fit's interval.
        (float(max(low[peak], min(throughputs.max(), curve[peak]))), float(high[peak])),
        Series("scalability law", along.tolist(), curve.tolist(), "fit"),
        Band("95% interval", along.tolist(), low.tolist(), high.clip(max=2 * curve[peak]).tolist()),
    )
