"""Two stretches of time, held against each other by the requests that are under way in them."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.paths import flame_of_requests
from bperf_gui.behaviour.flames.tree import Flame
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.levels.level import Stats

_MS = 1e6


class Stretch(NamedTuple):
    behaviour: Behaviour
    start_ns: int
    end_ns: int
    is_rest: bool = False
    """It is all the time under load outside these bounds."""

    @property
    def rest(self) -> "Stretch":
        return self._replace(is_rest=not self.is_rest)

    def rows(self) -> np.ndarray:
        """Its requests. One that reaches into the bounds is not among the rest."""
        touches = (self.behaviour.arrivals <= self.end_ns) & (self.behaviour.departures >= self.start_ns)
        return np.flatnonzero(touches != self.is_rest)

    def flame(self) -> Flame:
        return flame_of_requests(self.behaviour, self.rows())


class StretchFigures(NamedTuple):
    requests: int
    throughput: float | None
    """Answers a second. None for a stretch of no length."""
    latency: Stats | None
    time_ms: dict[Resource, float]
    """Where the mean latency goes."""


class StretchChange(NamedTuple):
    before: StretchFigures
    after: StretchFigures
    moved_ms: dict[Resource, tuple[float, float]]
    """Before and after, the largest change first. Empty unless both have requests."""


def compare_stretches(before: Stretch, after: Stretch) -> StretchChange:
    old, new = _figures(before), _figures(after)
    parts = old.time_ms | new.time_ms if old.requests and new.requests else {}
    moved = {resource: (old.time_ms.get(resource, 0), new.time_ms.get(resource, 0)) for resource in parts}
    return StretchChange(
        old, new, dict(sorted(moved.items(), key=lambda part: -abs(part[1][1] - part[1][0])))
    )


def _figures(stretch: Stretch) -> StretchFigures:
    behaviour, rows = stretch.behaviour, stretch.rows()
    is_chosen = np.zeros(len(behaviour.requests), bool)
    is_chosen[rows] = True
    parts = behaviour.account.parts
    own = is_chosen[parts["request"]]
    totals = np.bincount(parts["resource"][own], parts["time"][own]).tolist()
    time_ms = {behaviour.service.resources[at]: ns / len(rows) / _MS for at, ns in enumerate(totals) if ns}
    return StretchFigures(len(rows), _throughput(stretch), Stats.of(behaviour.latencies[rows], _MS), time_ms)


def _throughput(stretch: Stretch) -> float | None:
    behaviour, start, end, is_rest = stretch
    answers = int(np.count_nonzero((behaviour.departures >= start) & (behaviour.departures <= end)))
    length = end - start
    if is_rest:
        active = behaviour.active
        inside = (np.minimum(active.ends, end) - np.maximum(active.starts, start)).clip(0).sum()
        answers, length = len(behaviour.requests) - answers, int(active.duration - inside)
    return answers * 1e9 / length if length > 0 else None
