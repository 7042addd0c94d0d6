"""How the real gain of a change stands to the one that the study before it predicts."""

import math
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import ID, queues_of
from bperf_gui.inference.findings.finding import is_alike
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Estimate, Predictor
from bperf_gui.inference.prediction.stations import steps_of
from bperf_gui.inference.prediction.validity import NoPrediction, usable_levels
from bperf_gui.support.thresholds.fixed import CHANGED_HOLD


class Gain(NamedTuple):
    """Mean latencies, in milliseconds."""

    load: int
    change: str
    """As far as the two studies show it. Completes "With …"."""
    before_ms: float
    predicted_ms: Estimate
    after_ms: float
    is_expected: bool
    """Whether any gain was predicted."""

    @property
    def share(self) -> float | None:
        """Of the predicted gain."""
        predicted = self.before_ms - self.predicted_ms.value
        return (self.before_ms - self.after_ms) / predicted if self.is_expected else None


def _change_made(predictor: Predictor, before: Run, after: Run, analysis: Analysis) -> Change | None:
    """Another number of CPUs or lanes, another hold, or no more queue. None if the limit is as it was."""
    cpus, blamed = predictor.model.cpus, predictor.blamed
    machines = steps_of(before).machine_cpus, steps_of(after).machine_cpus
    if machines[0] != machines[1] and cpus.lanes == machines[0]:
        return Change({cpus.resource: machines[1]})
    if blamed is None or blamed.kind in (ResourceKind.CPU, ResourceKind.QUOTA):
        return None
    blames = analysis.finding(ID).resources
    still = next((blame for blame in blames if blame.resource and is_alike(blame.resource, blamed)), None)
    if not still or not still.resource:
        return Change({blamed: math.inf})
    if still.lanes != predictor.lanes[blamed]:
        return Change({blamed: still.lanes})
    old, new = queues_of(before).on.get(blamed), queues_of(after).on.get(still.resource)
    if old and new and old.hold_ms and new.hold_ms:
        factor = round(min(max(new.hold_ms / old.hold_ms, 0.01), 100), 2)
        if not 1 / CHANGED_HOLD < factor < CHANGED_HOLD:
            return Change(holds={blamed: factor})
    return None


def predicted_gain(before: Analysis, after: Analysis) -> Gain | None:
    """At the heaviest load of both. None where no limit was changed, or no prediction can be made."""
    if not before.limit or before.levels[-1].has_arrivals != after.levels[-1].has_arrivals:
        return None
    try:
        later = {level.load: level.main for level in usable_levels(after)}
        predictor = Predictor(before)
        work = next(
            (
                level_work
                for level_work in reversed(predictor.model.work)
                if level_work.load and level_work.load in later
            ),
            None,
        )
        change = work and _change_made(predictor, work.run, later[work.load], after)
        if not work or not change:
            return None
        predicted = predictor.predict(work.load, change).latency_ms
    except NoPrediction:
        return None
    old, new = work.run.latency, later[work.load].latency
    assert old and new
    is_expected = predicted.value <= (1 - predictor.limits.least_gain) * old.mean
    return Gain(work.load, predictor.names.change(change), old.mean, predicted, new.mean, is_expected)
