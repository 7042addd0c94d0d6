"""A suspect's plot: latency against count."""

import numpy as np

from bperf_gui.behaviour.projections.entities import LOCK
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.suspects.model import RequestPoint, Suspect
from bperf_gui.inference.suspects.polynomials import Curve


def plot_suspect(
    suspect: Suspect, points: np.ndarray, curve: Curve | None, above_median: bool
) -> tuple[Plot, list[list[RequestPoint]]]:
    """The plot, and for each of its series the requests behind the points."""
    series, requests = [], []
    for label, some in ("other requests", points[~points["slow"]]), ("slow requests", points[points["slow"]]):
        if len(some):
            series.append(
                Series(label, some["count"].astype(float).tolist(), some["time"].tolist(), "points")
            )
            requests.append(list(map(RequestPoint, some["run"].tolist(), some["request"].tolist())))
    if curve:
        label = {0: "mean", 1: "linear fit"}.get(curve.order, f"fit of order {curve.order}")
        x, y = curve.x, curve.y
        # Small partitions are fitted at their mean count. A line, unlike a curve, may go on beyond.
        if curve.order <= 1 and len(points):
            x = np.array([min(x[0], points["count"].min()), max(x[-1], points["count"].max())], float)
            y = np.polyval(np.polyfit(curve.x, curve.y, 1), x)
        series.append(Series(label, x.tolist(), y.tolist(), "fit"))
        requests.append([])
    x_label = "Waits in one request" if suspect.kind == LOCK else "Calls in one request"
    y_label = "Above its load's median (ms)" if above_median else "Latency (ms)"
    return Plot(suspect.label, x_label, y_label, series, by_load=False), requests
