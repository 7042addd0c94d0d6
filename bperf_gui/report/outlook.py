"""Predictions as sentences, tables and plots, for the command line, the window and the PDF alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.plots import Band, Plot, Series
from bperf_gui.inference.prediction.fixes import Fix, rank_fixes
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Estimate, Prediction, Predictor
from bperf_gui.inference.prediction.validity import NoPrediction
from bperf_gui.report.document import Table
from bperf_gui.support.units import milliseconds, number, percent

_POINTS_BETWEEN_LEVELS = 6


class Outlook(NamedTuple):
    paragraph: str
    """What the fix would gain and what the next limit is; or else why that cannot be told."""
    plots: list[Plot]
    """Latency and throughput, measured and with the fix. Empty where there is no prediction."""
    fixes: Table | None


def outlook(analysis: Analysis) -> Outlook | None:
    """At the heaviest load, without the blamed queue. None where nothing is blamed."""
    if not analysis.limit:
        return None
    try:
        predictor = Predictor(analysis)
    except NoPrediction as refusal:
        return Outlook(f"What a fix would gain cannot be predicted. {refusal.reason}", [], None)
    load = predictor.top_load
    fixes, change = rank_fixes(predictor, load), predictor.fix(load)
    said = [paragraph(predictor, predictor.predict(load, change)), no_gain(fixes)]
    return Outlook(
        " ".join(filter(None, said)), curves(predictor, change, load), fixes_table(predictor, fixes)
    )


def time_range(estimate: Estimate) -> str:
    return f"{milliseconds(estimate.value)} ({milliseconds(estimate.low)} to {milliseconds(estimate.high)})"


def rate_range(estimate: Estimate) -> str:
    return f"{number(estimate.value)}/s ({number(estimate.low)} to {number(estimate.high)})"


class Said(NamedTuple):
    """A prediction in sentences."""

    latency: str
    """It can stand alone."""
    throughput: str
    """Without its subject: "would be 80/s"."""
    rest: list[str]
    """The next limit, and any caveats."""


def paragraph(predictor: Predictor, prediction: Prediction) -> str:
    said = said_of(predictor, prediction)
    return " ".join([said.latency, f"The throughput {said.throughput}.", *said.rest])


def said_of(predictor: Predictor, prediction: Prediction) -> Said:
    load, change, names = prediction.load, prediction.change, predictor.names
    level = next((level.measured for level in predictor.reproduced if level.load == load), None)
    opening = f"With {names.change(change)}, load {load}" if change else f"Load {load}"
    latency = f"{opening} would see a mean latency of {time_range(prediction.latency_ms)}"
    throughput = f"would be {rate_range(prediction.throughput_per_s)}"
    if level:
        has_failures = any(work.load == load and work.run.without_failures for work in predictor.model.work)
        failed = ", failed requests included" if has_failures else ""
        latency += f", against {milliseconds(level.latency)} measured{failed}"
        throughput += f", against {number(level.throughput)}/s"
    elif change:
        now = predictor.simulate(load).figures
        latency += f", against {milliseconds(now.latency)} without"
        throughput += f", against {number(now.throughput)}/s"
    rest = [_limit(predictor, load, change)]
    rest += [
        f"The traces do not show how many workers {resource.process} can have: the interval allows for "
        f"{threads} or any number more."
        for resource, threads in prediction.unseen.items()
    ]
    if loads := predictor.disturbed:
        rest.append(
            f"Load {', '.join(map(str, loads))} is left out as disturbed. If the program does more work "
            "under load, these figures are too good."
        )
    if host := predictor.model.cpus.resource.name:
        rest.append(f"Only the CPUs on {host}, the busiest, are in the model.")
    return Said(f"{latency}.", throughput, rest)


def _limit(predictor: Predictor, load: int, change: Change) -> str:
    now, (bound, most) = predictor.limit(load, change), predictor.ceiling(load, change) or (None, 0.0)
    if not (limit := now or bound):
        return "Nothing in the traces would limit it."
    which = "The limit is"
    if change:
        which = "The limit is still" if limit.resource == predictor.subject(load) else "The next limit is"
    name = predictor.names.sized(limit.resource, limit.lanes)
    if not limit.is_certain:
        name += ", if there are no more than were seen"
    words = f"{which} {name}"
    if not bound or bound.resource != limit.resource:
        return f"{words}."
    if now and predictor.is_rate and load > most:
        return f"{words}, at about {number(most)}/s: the backlog grows for as long as the load lasts."
    if not now:
        return f"Nothing would be full below about {number(most)}/s, where the limit is {name}."
    reached = predictor.simulate(load, change).figures.throughput >= predictor.limits.falling_behind * most
    return f"{words}, {'at' if reached else 'which allows at most'} about {number(most)}/s."


def no_gain(fixes: Sequence[Fix]) -> str:
    useless = [fix.words for fix in fixes if fix.gains_nothing]
    if not useless:
        return ""
    listed = useless[0] if len(useless) == 1 else f"{', '.join(useless[:-1])} or {useless[-1]}"
    return f"Without that fix, nothing is gained by {listed}."


def target_sentence(
    predictor: Predictor, figure: str, target_ms: float, change: Change, load: Estimate
) -> str:
    """`figure` is in words."""
    opening = f"With {predictor.names.change(change)}, the" if change else "The"
    within = f"{figure} within {milliseconds(target_ms)}"
    if load.high == 0:
        return f"{opening} service cannot keep the {within} at any load."
    if math.isinf(load.low):
        return f"{opening} service keeps the {within} at every load that was tried."
    value, low, high = (number(bound) if math.isfinite(bound) else "any" for bound in load)
    return f"{opening} heaviest load that keeps the {within} is {value} ({low} to {high})."


def fixes_table(predictor: Predictor, fixes: Sequence[Fix]) -> Table:
    rows = [
        [
            fix.words,
            "nothing" if fix.gains_nothing else percent(fix.gain),
            time_range(fix.prediction.latency_ms),
            rate_range(fix.prediction.throughput_per_s),
            predictor.names.sized(*fix.limit[:2]) if fix.limit else "none",
        ]
        for fix in fixes
    ]
    return Table(["With", "Saves", "Mean latency", "Throughput", "Limit then"], rows)


def curves(predictor: Predictor, change: Change, up_to: int) -> list[Plot]:
    """The measured latency and throughput beside the predicted ones."""
    measured = [level for level in predictor.reproduced if level.load >= 1]
    between = np.linspace(min(measured[0].load, up_to), up_to, _POINTS_BETWEEN_LEVELS + 2).round().astype(int)
    loads = sorted({*between.tolist(), *(level.load for level in measured if level.load <= up_to)})
    predictions, x = [predictor.predict(load, change) for load in loads], list(map(float, loads))

    def plot(title: str, unit: str, seen: list[float], estimates: list[Estimate]) -> Plot:
        values, lows, highs = map(list, zip(*estimates, strict=True))
        series = [
            Series("measured", [float(level.load) for level in measured], seen),
            Series("predicted with the change" if change else "predicted", x, values, "fit"),
        ]
        return Plot(title, "Load", unit, series, [Band("interval", x, lows, highs)])

    return [
        plot(
            "Predicted mean latency",
            "ms",
            [level.measured.latency for level in measured],
            [prediction.latency_ms for prediction in predictions],
        ),
        plot(
            "Predicted throughput",
            "Requests/s",
            [level.measured.throughput for level in measured],
            [prediction.throughput_per_s for prediction in predictions],
        ),
    ]
