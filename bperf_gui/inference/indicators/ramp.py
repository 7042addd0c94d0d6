"""The Ramp: the response time grows with the program's age, at constant load.

Warm-up levels off, and a queue that builds up brings more requests under way; neither is a ramp.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.inference.findings import Check, Example, Finding, Table
from bperf_gui.inference.indicator import CannotTell, Evidence, Indicator
from bperf_gui.inference.levels import Run
from bperf_gui.inference.observation import MS, Observation, median, share
from bperf_gui.inference.plots import Plot, Series
from bperf_gui.inference.trends import fit_line
from bperf_gui.support.thresholds.fixed import RAMP_CORRELATION, RAMP_LATE_RISE
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent

ID = "ramp"

_PARTS = 5
_POINTS = 300
_STATES = {"running": "computing", "preempted": "waiting for a CPU", "blocked": "blocked"}


@dataclass(frozen=True)
class Ageing:
    medians_ms: list[float]
    """In each fifth of the requests."""
    in_flight: list[float]
    """Likewise, the number under way when a request starts."""
    correlation: float
    growing: str
    numbers: list[float]
    responses_ms: list[float]
    ids: list[int]
    example: Example | None


def _rank_correlation(values: np.ndarray) -> float:
    """Spearman's, with their order. Equal values count against a rise."""
    count = len(values)
    shifts = count - 1.0 - np.argsort(values[::-1], kind="stable") - np.arange(count)
    return 1 - share(6 * (shifts**2).sum(), count * (count**2 - 1.0)) if count > 1 else 0.0


def measure(seen: Observation) -> Ageing:
    count = len(seen.requests)
    parts = np.array_split(np.arange(count), _PARTS)
    times, under_way = seen.behaviour.under_way
    in_flight = under_way[times.searchsorted(seen.requests["start"], "right") - 1]
    added = {
        state: median(seen.requests[state][parts[-1]]) - median(seen.requests[state][parts[0]])
        for state in _STATES
    }
    shown = np.arange(0, count, count // _POINTS + 1)
    return Ageing(
        [median(seen.responses[part]) / MS for part in parts],
        [float(in_flight[part].mean()) if len(part) else 0.0 for part in parts],
        _rank_correlation(seen.responses),
        _STATES[max(added, key=added.__getitem__)],
        (shown + 1.0).tolist(),
        (seen.responses[shown] / MS).tolist(),
        seen.requests["id"][shown].tolist(),
        seen.typical(np.arange(count) >= count - len(parts[-1]), seen.responses, "requests", "path"),
    )


def _checks(found: Ageing, limits: Thresholds) -> list[Check]:
    medians, steps = found.medians_ms, np.diff(found.medians_ms)
    rise = steps.clip(0).sum()
    crowding = share(found.in_flight[-1], found.in_flight[1])
    return [
        Check.at_least(
            "The last fifth of the requests against the first",
            share(medians[-1], medians[0]),
            limits.ramp_growth,
        ),
        Check.at_least("Rank correlation of response time with age", found.correlation, RAMP_CORRELATION),
        Check.at_least(
            "The part of the rise outside its largest step",
            1 - share(steps.max(), rise),
            RAMP_LATE_RISE,
            percent,
        ),
        Check.at_least(
            "The part of the rise in the second half",
            share(steps[2:].sum(), rise),
            RAMP_LATE_RISE,
            percent,
        ),
        Check.at_most("Requests under way, late against early", crowding, 1 / limits.falling_behind, percent),
    ]


def judge(evidence: Evidence) -> Finding:
    limits = evidence.limits
    evidence.longest_run(limits.series_requests)
    # Within one wave of requests the later ones are slower, so it takes a wave or more for each part.
    runs = [
        run for run in evidence.runs if run.requests >= max(limits.series_requests, _PARTS * run.in_flight)
    ]
    if not runs:
        raise CannotTell(
            f"The runs are too short to show ageing. Let each client make {_PARTS} requests or more."
        )

    def strength(run: Run) -> tuple[bool, int]:
        return all(check.met for check in _checks(run.measures[ID], limits)), run.requests

    run = max(runs, key=strength)
    found: Ageing = run.measures[ID]
    checks, first, last = _checks(found, limits), found.medians_ms[0], found.medians_ms[-1]
    # A ramp shows most in the longest run; a short one may drift by chance.
    detected = strength(run)[0] and 2 * run.requests >= max(one.requests for one in runs)
    line = fit_line(found.numbers, found.responses_ms) if detected else None
    points = Series(
        "requests", found.numbers, found.responses_ms, "points", [(run.index, one) for one in found.ids]
    )
    plot = Plot(f"Response time at load {run.load}", "Request", "ms", [points], by_load=False)
    change = (
        f"from {milliseconds(first)} to {milliseconds(last)} over {number(run.requests)} requests at load "
        f"{run.load}"
    )
    if not detected and all(check.met for check in checks[1:]) and last >= first * limits.ramp_growth**0.5:
        why = (
            f"The response time climbs steadily {change}, too little to tell from drift. Run the load for "
            "longer."
        )
        return INDICATOR.cannot_tell(why, checks=checks, plots=[plot], example=found.example)
    return INDICATOR.finding(
        detected,
        f"The program slows down as it ages: the response time climbs {change}, and the added time is spent "
        f"{found.growing}."
        if detected
        else f"The response time does not climb steadily with age: it goes {change}.",
        f"The Ramp: the response time climbs from {milliseconds(first)} to {milliseconds(last)}",
        evidence=[f"Each request takes {line.describe('ms')} longer than the one before."] if line else [],
        checks=checks,
        plots=[line.drawn_on(plot) if line else plot],
        table=Table(
            ["Fifth of the run", "Median response", "Under way"],
            [
                [str(at + 1), milliseconds(found.medians_ms[at]), number(found.in_flight[at])]
                for at in range(_PARTS)
            ],
        ),
        example=found.example,
        cost_ms=float(np.mean(found.medians_ms)) - first,
        details={"load": run.load, "first_ms": first, "last_ms": last, "slope_ms": line and line.slope},
    )


INDICATOR = Indicator(
    ID,
    7,
    "Ramp",
    "The Ramp",
    "Look for what grows with each request and is searched or copied by the next: a list, a log, a table "
    "with no index. Use a structure that scales, or trim it. `bperf suspects` may name the function.",
    (),
    measure,
    judge,
)
