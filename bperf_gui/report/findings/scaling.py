"""How latency and throughput scale with the load: the plots, table and fits of a verdict on serialization."""

import math
from dataclasses import replace

import numpy as np

from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicators.serialization import Queueing, latency_samples
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.trends import Scalability
from bperf_gui.report.findings.figures import plot_by_load, slope_of, table_by_load
from bperf_gui.report.findings.words import Words
from bperf_gui.support.units import milliseconds, number, percent


def with_trend(words: Words, facts: Queueing, knee: int | None) -> Words:
    if not facts.trend:
        return words
    assessment, levels, (from_load, growth, law) = facts.assessment, facts.assessment.levels, facts.trend
    curves = {
        "mean": assessment.latencies,
        "95th percentile": [float(np.quantile(sample, 0.95)) for sample in latency_samples(assessment)],
    }
    columns = {
        "Requests": [number(level.requests) for level in levels],
        "Latency": [milliseconds(mean) for mean in assessment.latencies],
        "Requests/s": [number(rate) for rate in assessment.throughputs],
        "Of linear scaling": [percent(share) for share in assessment.efficiency],
        "In service": [number(count) for count in assessment.in_service],
    }
    if knee:
        limit = facts.blamed[0]
        curves["queueing for it"] = limit.waits_ms
        columns["Queueing for it"] = [milliseconds(wait) for wait in limit.waits_ms]
        columns["Queued"] = [percent(share) for share in assessment.queued(limit)]
    title = "Latency, as the throughput implies it" if assessment.in_front else "Latency"
    plots = growth.line.drawn_on(plot_by_load(title, "ms", levels, curves)), _throughput_plot(levels, law)
    pace = "; the latency grows faster than the load" if growth.superlinear else ""
    fits = [
        f"From load {from_load} on, each unit of load adds {slope_of(growth.line, 'ms')}{pace}."
        if growth.line.rises
        else f"From load {from_load} on, the measured latency shows no rise with the load."
    ]
    details: dict[str, object] = {
        "slope_ms": growth.line.slope,
        "slope_interval_ms": growth.line.slope_interval,
        "exponent": growth.exponent,
        "superlinear": growth.superlinear,
    }
    if law:
        low, high = law.ceiling_interval
        margin = f"{number(low)} to {number(high)}" if math.isfinite(high) else f"{number(low)} or more"
        fits.append(
            f"The Universal Scalability Law puts the ceiling at {number(law.ceiling)} requests a second "
            f"up to load {number(law.curve.x[-1])} (95% interval {margin}), with contention "
            f"{number(law.contention)} and coherency {number(round(law.coherency, 5))}."
        )
        details["scalability"] = {
            "contention": law.contention,
            "coherency": law.coherency,
            "ceiling_per_s": law.ceiling,
            "ceiling_interval_per_s": [low, high if math.isfinite(high) else None],
        }
    return replace(
        words,
        plots=[replace(plot, knee=knee) for plot in plots],
        table=table_by_load(levels, columns),
        fits=fits,
        details=details | words.details,
    )


def _throughput_plot(levels: list[Level], law: Scalability | None) -> Plot:
    plot = plot_by_load(
        "Throughput", "Requests/s", levels, {"measured": [level.throughput for level in levels]}
    )
    if law is None:
        ends = [float(levels[0].load), float(levels[-1].load)]
        linear = [levels[0].throughput * load / max(ends[0], 1) for load in ends]
        return replace(plot, series=[*plot.series, Series("linear scaling", ends, linear, "reference")])
    highest = max(law.ceiling, *(run.throughput for level in levels for run in level.runs if run.load))
    ceiling = Series("ceiling", [law.curve.x[0], law.curve.x[-1]], [highest] * 2, "reference")
    return replace(plot, series=[*plot.series, law.curve, ceiling], bands=[law.band])
