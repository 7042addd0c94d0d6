"""The fixes that a user might try, ranked by what each would gain."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Bound, Prediction, Predictor

_ALWAYS_FINITE = ResourceKind.CPU, ResourceKind.DISK, ResourceKind.NETWORK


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
    """What can be done about all that is full; and more workers or CPUs, which are the usual first tries."""
    subject, use = predictor.subject(load), predictor.simulate(load).use
    limit, front = predictor.limit(load), Resource(ResourceKind.THREAD, predictor.levels[-1].main.process)
    for resource, lanes in predictor.lanes.items():
        if math.isinf(lanes):
            continue
        is_limit = resource in (subject, limit and limit.resource)
        is_full = use[resource] >= predictor.limits.resource_saturation
        needs_instances = predictor.names.needs_instances(resource)
        if resource == subject and resource.kind not in _ALWAYS_FINITE and not needs_instances:
            yield Change({resource: math.inf})
        if is_limit or (is_full and resource.kind != ResourceKind.THREAD):
            yield Change(holds={resource: 0.5})
        is_usual = resource == front or resource.kind == ResourceKind.CPU
        if is_limit or ((is_full or is_usual) and not needs_instances):
            yield Change({resource: round(2 * lanes, 2)})


def rank_fixes(predictor: Predictor, load: int) -> list[Fix]:
    """The largest gain first."""
    now, limit, fixes = predictor.simulate(load).figures, predictor.limit(load), []
    for change in _candidates(predictor, load):
        prediction = predictor.predict(load, change)
        gain = 1 - prediction.latency_ms.value / now.latency
        nothing = gain < predictor.limits.least_gain
        then = predictor.limit(load, change)
        is_flat = prediction.throughput_per_s.value < (1 + predictor.limits.least_gain) * now.throughput
        # Clients that wait for a full resource gain only if it serves more of them. Any other gain comes from
        # the order in which a short test ends.
        is_artefact = limit and limit.resource not in (*change.lanes, *change.holds) and is_flat
        is_artefact = is_artefact and not nothing and not predictor.is_rate
        if not is_artefact:
            fixes.append(Fix(predictor.names.change(change), prediction, gain, nothing, then))
    return sorted(fixes, key=lambda fix: -fix.gain if not fix.gains_nothing else 0)
