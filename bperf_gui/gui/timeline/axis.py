"""From time to pixels and back. Times stay integers, as a float cannot hold epoch nanoseconds."""

import functools
import math
from dataclasses import dataclass

import numpy as np

_FAR_PX = 10_000


@dataclass(frozen=True)
class Axis:
    start: int
    end: int
    left: int
    width: int
    ratio: float = 1.0
    """Columns of the screen for each of Qt's pixels."""

    @property
    def span(self) -> int:
        return self.end - self.start

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def columns(self) -> int:
        return round(self.width * self.ratio)

    @functools.cached_property
    def edges(self) -> np.ndarray:
        """The time at which each column begins, and that at which the last one ends."""
        whole, rest = divmod(self.span, self.columns)
        steps = np.arange(self.columns + 1)
        return self.start + steps * whole + steps * rest // self.columns

    def x(self, time_ns: int) -> float:
        """What lies far outside is brought nearer, where a painter can still clip it."""
        offset = (int(time_ns) - self.start) * self.width / self.span
        return self.left + min(max(offset, -_FAR_PX), self.width + _FAR_PX)

    def xs(self, times: np.ndarray) -> np.ndarray:
        offsets = (times - self.start) * (self.width / self.span)
        return self.left + np.minimum(np.maximum(offsets, -_FAR_PX), self.width + _FAR_PX)

    def time(self, x: float) -> int:
        return self.start + math.floor(min(max(x - self.left, 0), self.width) * self.span / self.width)

    def ns(self, pixels: float) -> int:
        return round(pixels * self.span / self.width)

    def holds(self, x: float) -> bool:
        return self.left <= x <= self.right

    def multiples(self, step: int, origin: int) -> range:
        """Of `step` after `origin`, from the last one before the view to the first one after it."""
        return range(self.start - (self.start - origin) % step, self.end + step + 1, step)


def round_up(least: float) -> int:
    """The first of 1, 2, 5, 10, 20… that is at least this."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return int(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least))


def tick_label(offset_ns: int, step_ns: int) -> str:
    """The whole time since the trace's start, with as many digits as the step needs."""
    seconds, rest = divmod(offset_ns, 10**9)
    needed = max(10 - len(str(step_ns)), 0)
    digits = f"{rest:09}"[: needed if needed <= 3 else 3 * math.ceil(needed / 3)]
    groups = " ".join(digits[at : at + 3] for at in range(0, len(digits), 3))
    return f"{seconds}.{groups} s" if groups else f"{seconds} s"
