"""Predictions, for a notebook."""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

import pandas as pd

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.prediction.changes import change_of, key_of
from bperf_gui.inference.prediction.fixes import rank_fixes
from bperf_gui.inference.prediction.predictor import Prediction, Predictor
from bperf_gui.report.predictions import FIGURES, load_json, model_json, prediction_json
from bperf_gui.support.errors import BperfError


class Changes(TypedDict, total=False):
    """The flags of `bperf predict`."""

    fix: bool
    lanes: float | None
    hold: float | None
    cpus: int | None
    resource: str | None


def _columns(prediction: Prediction) -> dict[str, float]:
    return {
        figure + end: value
        for figure in FIGURES
        for end, value in zip(("", "_low", "_high"), getattr(prediction, figure), strict=True)
    }


class Model:
    """What `Analysis.model` returns. Where no load is given, it is the heaviest that was measured."""

    def __init__(self, analysis: Analysis) -> None:
        self._predictor = predictor = Predictor(analysis)
        self.resources: dict[str, float] = {
            key_of(predictor, resource): lanes for resource, lanes in predictor.lanes.items()
        }
        """The lanes of each, by the name that `resource=` takes."""

    def __repr__(self) -> str:
        return f"<Model of {self._predictor.name}: {', '.join(self.resources)}>"

    def _load(self, load: int | None) -> int:
        return max(self._predictor.top_load, 1) if load is None else int(load)

    def to_dict(self) -> dict[str, Any]:
        """Its resources, and how it reproduces each level: `model` in `bperf predict --json`."""
        return model_json(self._predictor)

    def predict(self, load: int | None = None, **changes: Unpack[Changes]) -> dict[str, Any]:
        """With the keys of `bperf predict --json`, from `load` to `unseen_pools`."""
        predictor, load = self._predictor, self._load(load)
        return prediction_json(predictor, predictor.predict(load, change_of(predictor, load, **changes)))

    def curve(self, loads: Iterable[int], **changes: Unpack[Changes]) -> pd.DataFrame:
        """A row for each load. Each figure's interval is in its columns `_low` and `_high`."""
        predictor, loads = self._predictor, [int(load) for load in loads]
        change = change_of(predictor, self._load(max(loads, default=None)), **changes)
        return pd.DataFrame([{"load": load} | _columns(predictor.predict(load, change)) for load in loads])

    def fixes(self, load: int | None = None) -> pd.DataFrame:
        """The possible fixes, the largest gain first."""
        return pd.DataFrame(
            {"fix": fix.words, "gain": fix.gain, "gains_nothing": fix.gains_nothing}
            | _columns(fix.prediction)
            for fix in rank_fixes(self._predictor, self._load(load))
        )

    def heaviest_load(
        self, within_ms: float, figure: str = "latency_ms", **changes: Unpack[Changes]
    ) -> dict[str, Any]:
        """The `load` that keeps a figure within this time, and its `interval`. None means any load."""
        if figure not in FIGURES[:-1]:
            raise BperfError(f"there is no figure {figure!r}; choose from {', '.join(FIGURES[:-1])}")
        change = change_of(self._predictor, self._load(None), **changes)
        return load_json(self._predictor.heaviest_load(within_ms, change, figure))
