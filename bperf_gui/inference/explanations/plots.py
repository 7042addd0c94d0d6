"""The plots, table and figures that go with a verdict on serialization."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicator import plot_by_load, table_by_load
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.trends import fit_scalability, response_growth
from bperf_gui.support.units import milliseconds, number, percent


def latency_samples(assessment: Assessment) -> list[np.ndarray]:
    """By level, with any queueing before requests begin."""
    pairs = zip(assessment.levels, assessment.unseen_ms, strict=True)
    return [level.latency.sample + unseen for level, unseen in pairs if level.latency]


def shown_with(
    assessment: Assessment, knee: int | None, queue: tuple[list[float], list[float]] | None
) -> dict[str, Any]:
    """What every verdict has. `queue` is the blamed one's wait and share of the requests, by level."""
    levels = assessment.levels
    # The fit starts at the last level that does not queue: before it, the line is flat.
    flat = max(assessment.loads.index(knee) - 1, 0) if knee else 0
    growth = response_growth(assessment.loads[flat:], latency_samples(assessment)[flat:])
    curves: dict[str, Any] = {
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
    if queue:
        curves["queueing for it"] = queue[0]
        columns["Queueing for it"] = [milliseconds(wait) for wait in queue[0]]
        columns["Queued"] = [percent(share) for share in queue[1]]
    title = "Latency, as the throughput implies it" if assessment.in_front else "Latency"
    response = replace(growth.line.drawn_on(plot_by_load(title, "ms", levels, curves)), knee=knee)
    pace = "; the latency grows faster than the load" if growth.superlinear else ""
    evidence = [
        f"From load {assessment.loads[flat]} on, each unit of load adds {growth.line.describe('ms')}{pace}."
        if growth.line.rises
        else f"From load {assessment.loads[flat]} on, the measured latency shows no rise with the load."
    ]
    details: dict[str, object] = {
        "slope_ms": growth.line.slope,
        "slope_interval_ms": growth.line.slope_interval,
        "exponent": growth.exponent,
        "superlinear": growth.superlinear,
    }
    throughput = _throughput_plot(levels, knee, evidence, details)
    return {
        "plots": [response, throughput],
        "table": table_by_load(levels, columns),
        "fits": evidence,
        "details": details,
    }


def _throughput_plot(
    levels: list[Level], knee: int | None, evidence: list[str], details: dict[str, object]
) -> Plot:
    """Past a knee, with the scalability law; what that says is added to `evidence` and `details`."""
    plot = plot_by_load(
        "Throughput", "Requests/s", levels, {"measured": [level.throughput for level in levels]}
    )
    runs = [run for level in levels for run in level.runs if run.throughput and run.load]
    law = fit_scalability([run.load for run in runs], [run.throughput for run in runs]) if knee else None
    if law is None:
        ends = [float(levels[0].load), float(levels[-1].load)]
        linear = [levels[0].throughput * load / max(ends[0], 1) for load in ends]
        return replace(
            plot, series=[*plot.series, Series("linear scaling", ends, linear, "reference")], knee=knee
        )
    ends, (low, high) = [law.curve.x[0], law.curve.x[-1]], law.ceiling_interval
    bounded = math.isfinite(high)
    margin = f"{number(low)} to {number(high)}" if bounded else f"{number(low)} or more"
    evidence.append(
        f"The Universal Scalability Law puts the ceiling at {number(law.ceiling)} requests a second up to "
        f"load {number(ends[1])} (95% interval {margin}), with contention {number(law.contention)} and "
        f"coherency {number(round(law.coherency, 5))}."
    )
    details["scalability"] = {
        "contention": law.contention,
        "coherency": law.coherency,
        "ceiling_per_s": law.ceiling,
        "ceiling_interval_per_s": [low, high if bounded else None],
    }
    highest = max(law.ceiling, *(run.throughput for run in runs))
    ceiling = Series("ceiling", ends, [highest] * 2, "reference")
    return replace(plot, series=[*plot.series, law.curve, ceiling], bands=[law.band], knee=knee)
