"""A critical path, laid out in rows."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.timeline.bar_styles import STATES, BarStyle
from bperf_gui.gui.timeline.intervals import Intervals
from bperf_gui.support.units import percent
from bperf_gui.tables.arrays import Grouped, rows_at
from bperf_gui.tables.requests import PathState


class RouteTarget(NamedTuple):
    thread: int
    start: int
    end: int
    request: int | None = None
    """Its row, where the path is a request's and not a thread's."""


class Route:
    def __init__(self, behaviour: Behaviour, wanted: RouteTarget) -> None:
        self.wanted, self.length = wanted, max(wanted.end - wanted.start, 1)
        self.segments = segments = (
            behaviour.service.thread_path(*wanted[:3])
            if wanted.request is None
            else behaviour.path(wanted.request)
        )
        visited = np.append(wanted.thread, segments["thread"])
        threads, firsts, places = np.unique(visited, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        self.threads = threads[order]
        """By row: the path's own thread, and then the others as it comes to them."""
        self.rows = np.argsort(order)[places[1:]]
        """By segment."""
        self.hops = np.flatnonzero(self.rows[1:] != self.rows[:-1]) + 1
        """The segments with which it enters another thread."""
        self.hop_times = segments["start"][self.hops]

        kinds = len(PathState)
        self.whole = Intervals(Grouped(segments, np.array([0, len(segments)])), segments["state"], kinds)
        grouped = rows_at(segments, np.argsort(self.rows, kind="stable"))
        offsets = np.append(0, np.cumsum(np.bincount(self.rows, minlength=len(threads))))
        self.by_thread = Intervals(Grouped(grouped, offsets), grouped["state"], kinds)
        cells, lengths = self.rows * kinds + segments["state"], segments["end"] - segments["start"]
        self.totals = np.bincount(cells, lengths, len(threads) * kinds).reshape(-1, kinds)
        """Nanoseconds by row and state."""

    def causes(self, row: int | None = None) -> list[tuple[BarStyle, str, float]]:
        """(state, share of the whole path, nanoseconds) of one row or of all, the longest first."""
        totals = (self.totals.sum(axis=0) if row is None else self.totals[row]).tolist()
        found = [(STATES[state], percent(totals[state] / self.length), totals[state]) for state in PathState]
        return sorted((cause for cause in found if cause[2]), key=lambda cause: -cause[2])
