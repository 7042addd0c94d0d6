"""Where events are missing, nothing is known."""

from typing import NamedTuple

import numpy as np

from bperf_gui.tables.aliases import Instants, SpanRows
from bperf_gui.tables.arrays import count_until, rows_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, State


class Windows(NamedTuple):
    """Stretches of time, in order, that do not overlap."""

    starts: np.ndarray
    ends: np.ndarray

    @staticmethod
    def union(starts: Instants, ends: Instants) -> "Windows":
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        opens = np.ones(len(starts), bool)
        opens[1:] = starts[1:] > ends[:-1]
        return Windows(starts[opens], ends[np.roll(opens, -1)])

    @staticmethod
    def of(intervals: np.ndarray) -> "Windows":
        return Windows.union(intervals["start"], intervals["end"])

    @staticmethod
    def of_losses(losses: np.ndarray, user_space: bool = False) -> "Windows":
        """Where the kernel's events are missing, or else those of user space."""
        return Windows.of(losses[losses["user_space"] == user_space])

    @property
    def duration(self) -> int:
        return int((self.ends - self.starts).sum())

    def known_until(self, starts: Instants, ends: Instants) -> np.ndarray:
        """For each interval, when it runs into a window, or else its end."""
        upcoming = np.append(self.starts, np.iinfo(np.int64).max)[self.ends.searchsorted(starts, "right")]
        return np.clip(upcoming, starts, ends)

    def overlaps(self, starts: Instants, ends: Instants) -> np.ndarray:
        """For each interval, how much of it lies within the windows."""
        return self.covered_until(ends) - self.covered_until(starts)

    def covered_until(self, times: Instants) -> np.ndarray:
        """For each time, how much of the windows lies before it."""
        before = np.append(0, np.cumsum(self.ends - self.starts))
        begins, at = np.append(self.starts, np.iinfo(np.int64).max), count_until(self.ends, times)
        return before[at] + times - np.minimum(begins[at], times)

    def holds(self, times: Instants) -> np.ndarray:
        return self.known_until(times, times + 1) == times


def blur_spans(spans: SpanRows, losses: np.ndarray) -> np.ndarray:
    """Makes each span unknown from where it meets a loss of kernel events.

    A thread that is on no CPU may have run on the one that lost events. A running one is unaffected by
    other CPUs' losses.
    """
    losses = losses[~losses["user_space"]]
    if not len(losses):
        return spans
    starts, ends, running = spans["start"], spans["end"], spans["state"] == State.RUNNING
    cuts = np.where(running, ends, Windows.of(losses).known_until(starts, ends))
    for cpu in np.unique(losses["cpu"]):
        there = np.flatnonzero(running & ((spans["cpu"] == cpu) | (cpu < 0)))
        cuts[there] = Windows.of(losses[losses["cpu"] == cpu]).known_until(starts[there], cuts[there])
    pieces = 1 + ((starts < cuts) & (cuts < ends))
    blurred = rows_at(spans, np.repeat(np.arange(len(spans)), pieces))
    cut = np.flatnonzero(cuts < ends)
    tails = np.cumsum(pieces)[cut] - 1
    heads = tails[pieces[cut] == 2] - 1
    blurred["start"][tails], blurred["state"][tails], blurred["cpu"][tails] = cuts[cut], State.UNKNOWN, -1
    blurred["end"][heads], blurred["inferred"][heads] = blurred["start"][heads + 1], True
    for part in heads, tails:
        blurred["waker"][part], blurred["cause"][part] = NULL, Cause.NONE
    return blurred
