"""What a topic of the statistics is asked, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.tables.sheet import Sheet

NO_SCHEDULE = "This trace has no sched_switch events."


class Scope(NamedTuple):
    behaviour: Behaviour
    start_ns: int
    end_ns: int
    only_program: bool
    request: int | None = None
    """The one whose time the range is."""

    def has(self, threads: np.ndarray) -> np.ndarray:
        return self.behaviour.members[threads] if self.only_program else np.ones(len(threads), bool)

    def inside(self, intervals: np.ndarray) -> np.ndarray:
        """By interval: its nanoseconds within the range."""
        ends, starts = (
            np.minimum(intervals["end"], self.end_ns),
            np.maximum(intervals["start"], self.start_ns),
        )
        return (ends - starts).clip(0)


class Histograms(NamedTuple):
    counts: np.ndarray
    """By row of the sheet, and by the power of two at or above the value."""
    noun: str
    unit: Callable[[float], str]
    names: list[str]
    """By row."""


@dataclass(frozen=True)
class Measure:
    sheet: Sheet
    selects: Callable[[int], dict[str, Any]] | None = None
    """What a click on a row changes in the selection."""
    marks: dict[str, np.ndarray] = field(default_factory=dict)
    """By part of the selection, and by row: the value that the row stands for."""
    histograms: Histograms | None = None


def nothing(why: str) -> Measure:
    return Measure(Sheet(why_empty=why))
