"""A critical path, laid out in rows."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.gui.model.describe import thread_name
from bperf_gui.gui.timeline.bar_styles import STATES, BarStyle
from bperf_gui.gui.timeline.intervals import Intervals
from bperf_gui.support.units import number, percent, printable
from bperf_gui.tables.arrays import Grouped, rows_at
from bperf_gui.tables.requests import PathState

_STATES = len(PathState)


class RouteTarget(NamedTuple):
    thread: int
    start: int
    end: int
    request: int | None = None
    """Its row, where the path is a request's and not a thread's."""


class Route:
    def __init__(self, behaviour: Behaviour, wanted: RouteTarget, most_rows: int) -> None:
        self._behaviour = behaviour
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
        """The path's own thread, and then the others as it comes to them."""
        self._places = np.argsort(order)[places[1:]]
        self.whole = Intervals(Grouped(segments, np.array([0, len(segments)])), segments["state"], _STATES)
        cells, lengths = self._places * _STATES + segments["state"], segments["end"] - segments["start"]
        self._times = np.bincount(cells, lengths, len(threads) * _STATES).reshape(-1, _STATES)
        self._most_rows = 0
        self.lay_out(most_rows)

    def lay_out(self, most_rows: int) -> None:
        """Where its threads are more than this, those of one program share a row."""
        if (most_rows := min(max(most_rows, 2), len(self.threads))) == self._most_rows:
            return
        self._most_rows, segments = most_rows, self.segments
        resources, trace = self._behaviour.service.resources, self._behaviour.trace
        programs = np.where(self.threads >= 0, resources.program_of[self.threads], -1).tolist()
        groups = [[0], *_grouped(programs, self._times.sum(axis=1).tolist(), most_rows - 1)]

        def name(group: list[int]) -> str:
            if len(group) == 1:
                return thread_name(trace, self.threads[group[0]])
            program, *others = {programs[place] for place in group}
            if others or program < 0 or not resources.programs[program]:
                return f"{number(len(group))} others"
            return f"{printable(resources.programs[program])} ×{number(len(group))}"

        self.names = list(map(name, groups))
        self.members: list[list[int]] = [self.threads[group].tolist() for group in groups]
        """By row: its threads."""
        self.totals = np.array([self._times[group].sum(axis=0) for group in groups])
        """Nanoseconds by row and state."""
        self.row_of = {thread: row for row, threads in enumerate(self.members) for thread in threads}
        self.rows = np.array([self.row_of[thread] for thread in self.threads.tolist()])[self._places]
        """By segment."""
        self.hops = np.flatnonzero(self.rows[1:] != self.rows[:-1]) + 1
        """The segments with which it enters another row."""
        self.hop_times = segments["start"][self.hops]
        in_rows = rows_at(segments, np.argsort(self.rows, kind="stable"))
        offsets = np.append(0, np.cumsum(np.bincount(self.rows, minlength=len(groups))))
        self.by_row = Intervals(Grouped(in_rows, offsets), in_rows["state"], _STATES)

    def causes(self, row: int | None = None) -> list[tuple[BarStyle, str, float]]:
        """(state, share of the whole path, nanoseconds) of one row or of all, the longest first."""
        totals = (self.totals.sum(axis=0) if row is None else self.totals[row]).tolist()
        found = [(STATES[state], percent(totals[state] / self.length), totals[state]) for state in PathState]
        return sorted((cause for cause in found if cause[2]), key=lambda cause: -cause[2])


def _grouped(programs: list[int], times: list[float], room: int) -> list[list[int]]:
    """All places but the first: a group for each program, and while there is room, one for each thread.

    The programs and the threads with most time get their own first.
    """
    longest_first = sorted(range(1, len(programs)), key=lambda place: -times[place])
    by_program: dict[int, list[int]] = {}
    for place in longest_first:
        by_program.setdefault(programs[place], []).append(place)
    groups = sorted(by_program.values(), key=lambda group: -sum(times[place] for place in group))
    if len(groups) > room:
        groups[room - 1 :] = [[place for group in groups[room - 1 :] for place in group]]
    for place in longest_first:
        if len(groups) < room and len(shared := by_program[programs[place]]) > 1:
            shared.remove(place)
            groups.append([place])
    return sorted(groups, key=min)
