"""The fixes that a user might try, ranked by what each would gain."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Bound, Prediction, Predictor


class Fix(NamedTuple):
    words: str
    """Completes "With …"."""
    prediction: Prediction
    gain: float
    """The share of the mean latency that it saves."""
    gains_nothing: bool
    limit: Bound | None
    """What bounds the service then."""


def _candidates(predictor: Predictor, load: int) -> Iterator[Change]:
    """All that can be done about the limit; and more workers or CPUs, which are the usual first tries."""
    subject, use = predictor.subject(load), predictor.simulate(load).use
    for resource, lanes in predictor.lanes.items():
        if math.isinf(lanes):
            continue
        if resource == subject and resource.kind != ResourceKind.CPU:
            yield Change({resource: math.inf})
        if resource == subject:
            yield Change(holds={resource: 0.5})
        yield Change({resource: 2 * lanes if resource.kind != ResourceKind.QUOTA else round(2 * lanes, 2)})
        if (
            resource != subject
            and resource.kind != ResourceKind.THREAD
            and use[resource] >= predictor.limits.resource_saturation
        ):
            yield Change(holds={resource: 0.5})


def rank_fixes(predictor: Predictor, load: int) -> list[Fix]:
    """The largest gain first."""
    now, fixes = predictor.simulate(load).figures.latency, []
    for change in _candidates(predictor, load):
        prediction = predictor.predict(load, change)
        gain = 1 - prediction.latency_ms.value / now
        nothing = gain < predictor.limits.least_gain
        fixes.append(
            Fix(predictor.names.change(change), prediction, gain, nothing, predictor.limit(load, change))
        )
    return sorted(fixes, key=lambda fix: -fix.gain if not fix.gains_nothing else 0)
