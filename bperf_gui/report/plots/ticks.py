"""The range and the ticks of an axis."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

_LETTER_PX, _GAP_PX, _LINE_PX = 6.5, 7, 26


def extent(columns: Iterable[Sequence[float]], from_zero: bool) -> tuple[float, float]:
    """Of the finite values, with a margin."""
    values = np.concatenate([np.array(column, float) for column in [*columns, [0] * from_zero]])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if low == high:
        low, high = (0.0, 1.0) if from_zero else (low - 1, high + 1)
    margin = (high - low) * 0.04
    return low - margin, high + margin * (2 if from_zero else 1)


def round_ticks(low: float, high: float, most: float, whole: bool = False) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from low to high."""
    least = max((high - low) / max(most, 2), whole, 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def tick_text(value: float) -> str:
    return f"{round(value, 9) + 0.0:,.10g}".replace("-", "−")


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    scale: Literal["linear", "whole", "logarithmic"] = "linear"
    """On a logarithmic one, a place is the value's logarithm to base ten."""
    named: Sequence[tuple[float, str]] = ()
    """The only places for ticks, such as the loads."""

    def ticks(
        self, low: float, high: float, length_px: float, upright: bool = False
    ) -> list[tuple[float, str]]:
        """Of the part that is in view, and no more than have room for their labels."""
        kept, free_from = [], -math.inf
        for place, text in self._candidates(low, high, length_px / (_LINE_PX if upright else 2 * _LINE_PX)):
            middle = (place - low) / (high - low) * length_px
            half = 0 if upright else len(text) * _LETTER_PX / 2
            if low <= place <= high and middle - half >= free_from:
                kept.append((place, text))
                free_from = middle + half + _GAP_PX
        return kept

    def _candidates(self, low: float, high: float, most: float) -> Sequence[tuple[float, str]]:
        if self.named:
            return self.named
        if self.scale != "logarithmic":
            return [(tick, tick_text(tick)) for tick in round_ticks(low, high, most, self.scale == "whole")]
        if high - low < 1:
            values = round_ticks(10**low, 10**high, most)
        else:
            factors = (1, 2, 5) if 3 * (high - low) <= 1.3 * most else (1,)
            powers = range(math.floor(low), math.ceil(high) + 1)
            values = [factor * 10.0**power for power in powers for factor in factors]
        return [(math.log10(value), tick_text(value)) for value in values]
