"""Predictions as JSON values. Keys may be added; none may go or change its meaning."""

import math
from collections.abc import Sequence
from typing import Any

from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.prediction.fixes import Fix
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Bound, Estimate, Prediction, Predictor
from bperf_gui.report.json_report import resource_json
from bperf_gui.report.outlook import paragraph
from bperf_gui.report.records import rounded

FIGURES = "latency_ms", "p95_ms", "p99_ms", "throughput_per_s"


def _count(value: float) -> float | None:
    """None for no limit."""
    return None if math.isinf(value) else int(value) if value % 1 == 0 else rounded(value)


def _resource(predictor: Predictor, resource: Resource, lanes: float) -> dict[str, Any]:
    return resource_json(resource) | {"process": predictor.names.process(resource), "lanes": _count(lanes)}


def _bound(predictor: Predictor, bound: Bound | None) -> dict[str, Any] | None:
    return (
        _resource(predictor, bound.resource, bound.lanes) | {"seen_full": bound.is_certain} if bound else None
    )


def _change(predictor: Predictor, change: Change) -> list[dict[str, Any]]:
    return [
        _resource(predictor, resource, change.lanes.get(resource, predictor.lanes[resource]))
        | {"hold_factor": change.holds.get(resource, 1.0)}
        for resource in {**change.lanes, **change.holds}
    ]


def _figures(prediction: Prediction) -> dict[str, Any]:
    estimates: dict[str, Estimate] = {name: getattr(prediction, name) for name in FIGURES}
    intervals = {
        name: [rounded(estimate.low), rounded(estimate.high)] for name, estimate in estimates.items()
    }
    return {name: rounded(estimate.value) for name, estimate in estimates.items()} | {"intervals": intervals}


def prediction_json(predictor: Predictor, prediction: Prediction) -> dict[str, Any]:
    load, change = prediction.load, prediction.change
    ceiling = predictor.ceiling(load, change)
    return {
        "load": load,
        "load_is": str(predictor.kind_of_load),
        "change": _change(predictor, change),
        "summary": paragraph(predictor, prediction),
        **_figures(prediction),
        "limit": _bound(predictor, predictor.limit(load, change)),
        "ceiling": ceiling
        and {"limit": _bound(predictor, ceiling[0]), "throughput_per_s": rounded(ceiling[1])},
        "unseen_pools": [_resource(predictor, *pool) for pool in prediction.unseen.items()],
    }


def fixes_json(predictor: Predictor, fixes: Sequence[Fix]) -> list[dict[str, Any]]:
    return [
        {"fix": fix.words, "change": _change(predictor, fix.prediction.change)}
        | {"gain": rounded(fix.gain), "gains_nothing": fix.gains_nothing}
        | _figures(fix.prediction)
        | {"limit": _bound(predictor, fix.limit)}
        for fix in fixes
    ]


def load_json(estimate: Estimate) -> dict[str, Any]:
    """None where every load that was tried will do."""
    return {"load": _count(estimate.value), "interval": [_count(estimate.low), _count(estimate.high)]}


def model_json(predictor: Predictor) -> dict[str, Any]:
    def both(figure: str, *sides: Any) -> dict[str, float | None]:
        return dict(
            zip(("measured", "model"), (rounded(getattr(side, figure)) for side in sides), strict=True)
        )

    return {
        "resources": [_resource(predictor, *item) for item in predictor.lanes.items()],
        "levels": [
            {
                "load": level.load,
                "latency_ms": both("latency", level.measured, level.simulated),
                "throughput_per_s": both("throughput", level.measured, level.simulated),
            }
            for level in predictor.reproduced
        ],
    }
