"""The range of a plot's axis, in the window and the PDF alike."""

from collections.abc import Iterable, Sequence

import numpy as np


def extent(columns: Iterable[Sequence[float]], from_zero: bool) -> tuple[float, float]:
    """Of the finite values, with a margin."""
    values = np.concatenate([np.array(column, float) for column in [*columns, [0] * from_zero]])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if low == high:
        low, high = (0.0, 1.0) if from_zero else (low - 1, high + 1)
    margin = (high - low) * 0.04
    return low - margin, high + margin * (2 if from_zero else 1)
