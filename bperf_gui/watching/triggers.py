"""What the triggers share: each is judged against its own usual."""

import collections
import time
from typing import NamedTuple

from bperf_gui.support.thresholds import watching as limits

TRIGGERS = "probe", "pressure", "latency", "asked"


class Alarm(NamedTuple):
    trigger: str
    """One of TRIGGERS."""
    reason: str
    """For people. It holds nothing of the probe's URL or command."""
    since: float
    """On the monotonic clock."""
    is_stalled: bool = False
    """The probe is still waiting for its answer."""


class Usual:
    """The latest values of one figure. They count only after a while, or trouble would raise its own bar."""

    def __init__(self) -> None:
        self._values: collections.deque[tuple[float, float]] = collections.deque(maxlen=limits.USUAL_SAMPLES)

    def add(self, value: float) -> None:
        self._values.append((time.monotonic(), value))

    def far_below(self, seconds: float) -> float | None:
        """Of times: the median, if this one is far longer."""
        if seconds < limits.LEAST_DELAY_S or not (usual := self.median_and_high()):
            return None
        median, high = usual
        bars = limits.SLOW_FACTOR * median, median + limits.LEAST_DELAY_S, limits.TAIL_FACTOR * high
        return median if seconds >= max(bars) else None

    def median_and_high(self) -> tuple[float, float] | None:
        """None while there are too few."""
        if len(self._values) < limits.FEWEST_SAMPLES:
            return None
        settled = time.monotonic() - limits.LONGEST_TROUBLE_S
        ordered = sorted(
            value
            for index, (added, value) in enumerate(self._values)
            if added <= settled or index < limits.FEWEST_SAMPLES
        )
        return ordered[len(ordered) // 2], ordered[int(limits.USUAL_SHARE * (len(ordered) - 1))]
