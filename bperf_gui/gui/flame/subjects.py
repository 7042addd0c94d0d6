"""What the Flame tab can show, and the work that makes each graph. Nothing here touches a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.paths import flame_of_requests
from bperf_gui.behaviour.flames.threads import Time, flame_of_threads, usual_time
from bperf_gui.behaviour.flames.tree import Flame, FrameRole, Function
from bperf_gui.gui.model.focus import Focus, Marked, OpenLevel, Selection
from bperf_gui.gui.model.library import OpenStudy
from bperf_gui.inference.comparison.stretches import Stretch
from bperf_gui.report.flames.layout import FlameLayout
from bperf_gui.study.flames import TIME_TITLES
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import duration, plural

GREW_IN_RANGE = "What grew in the range"


@dataclass(frozen=True)
class View:
    """One entry of the tab's list."""

    name: str
    time: Time | None = None
    """Of threads; with None, of critical paths."""
    other: OpenLevel | None = None
    """The level that this one is held against."""
    shrank: bool = False
    stretch: tuple[int, int] | None = None
    """An incident or the selected range. Its requests are held against the baseline's, or else the others."""
    baseline: Marked | None = None


class Scope(NamedTuple):
    """The parts of a selection that narrow a graph."""

    request: int | None = None
    range: tuple[int, int] | None = None
    thread: int | None = None

    @staticmethod
    def of(selection: Selection, view: View) -> "Scope":
        if view.time:
            return Scope(selection.request, selection.range, selection.thread)
        return Scope(None, selection.range) if selection.range else Scope(selection.request)


class FlameSubject(NamedTuple):
    title: str
    layout: FlameLayout
    functions: list[Function]
    has_requests: bool


def views_of(level: OpenLevel, study: OpenStudy, others: list[OpenStudy], focus: Focus) -> list[View]:
    """The most useful first."""
    times = sorted((Time.ON_CPU, Time.OFF_CPU), key=lambda time: time != usual_time(level.trace))
    threads = [
        View(TIME_TITLES[time], time) for time in times if time == Time.ON_CPU or len(level.trace.spans.rows)
    ]
    if not level.run.requests:
        return threads
    views = [View("Critical path")]
    for incident in level.run.incidents:
        start = duration(incident.start_ns - level.run.start_ns)
        views.append(
            View(f"What grew in the incident at {start}", stretch=(incident.start_ns, incident.end_ns))
        )
    if marked := focus.marked:
        for name, shrank in (GREW_IN_RANGE, False), ("What shrank in the range", True):
            views.append(View(name, shrank=shrank, stretch=marked[1:], baseline=focus.baseline))
    served = [loaded for loaded in list(study.reading.levels.values()) if loaded.run.requests]
    if (lightest := min(served, key=lambda loaded: loaded.run.load, default=level)).run.load < level.run.load:
        views.append(View(f"What grew since load {lightest.run.load}", other=lightest))
    for other in others:
        alike = (
            loaded
            for loaded in list(other.reading.levels.values())
            if loaded.run.load == level.run.load and loaded.run.requests
        )
        if other is not study and (same := next(alike, None)):
            views += [
                View(f"What grew since {other.name}", other=same),
                View(f"What shrank since {other.name}", other=same, shrank=True),
            ]
    return views + threads


def make_graph(
    level: OpenLevel, view: View, scope: Scope, hidden: tuple[FrameRole, ...]
) -> Callable[[Progress], FlameSubject]:
    def work(progress: Progress) -> FlameSubject:
        if view.stretch:
            words, flame = _of_stretch(Stretch(level.behaviour, *view.stretch), view)
        else:
            words, flame = _of_threads(level, view.time, scope) if view.time else _of_requests(level, scope)
        if view.other:
            other = flame_of_requests(view.other.behaviour)
            flame = other.against(flame) if view.shrank else flame.against(other)
        progress.check()
        # Without a function of the program, its libraries' are all that there is to go by.
        has_own = flame.with_roles(FrameRole.PROGRAM, FrameRole.SERVER).any()
        folded = [role for role in hidden if has_own or role == FrameRole.KERNEL]
        flame = flame.without(*folded) if folded else flame
        return FlameSubject(
            f"{view.name}: {words}", FlameLayout(flame), flame.functions(), not view.time and not view.shrank
        )

    return work


def _of_requests(level: OpenLevel, scope: Scope) -> tuple[str, Flame]:
    behaviour, load = level.behaviour, level.run.load
    if scope.request is not None:
        return f"request {behaviour.requests['id'][scope.request]}", flame_of_requests(
            behaviour, np.array([scope.request])
        )
    if scope.range:
        rows = np.flatnonzero(
            (behaviour.arrivals <= scope.range[1]) & (behaviour.departures >= scope.range[0])
        )
        return f"mean of {plural(len(rows), 'request')} in the selected range", flame_of_requests(
            behaviour, rows
        )
    return f"mean of {plural(len(behaviour.requests), 'request')} at load {load}", flame_of_requests(
        behaviour
    )


def _of_stretch(stretch: Stretch, view: View) -> tuple[str, Flame]:
    before = view.baseline.stretch if view.baseline else stretch.rest
    if not (len(stretch.rows()) and len(before.rows())):
        raise BperfError("One of the two stretches has no request.")
    new, old = stretch.flame(), before.flame()
    others = f"{len(before.rows()):,} in the baseline" if view.baseline else "the others"
    words = f"mean of {plural(len(stretch.rows()), 'request')}, against {others}"
    return words, old.against(new) if view.shrank else new.against(old)


def _of_threads(level: OpenLevel, time: Time, scope: Scope) -> tuple[str, Flame]:
    trace, behaviour, (start, end) = level.trace, level.behaviour, scope.range or (None, None)
    when = (
        f"the selected {duration(end - start)}"
        if start is not None and end is not None
        else "the whole trace"
    )
    if scope.request is not None and not scope.range:
        start, end = int(behaviour.arrivals[scope.request]), int(behaviour.departures[scope.request])
        when = f"request {behaviour.requests['id'][scope.request]}"
    threads = None if scope.thread is None else np.array([scope.thread])
    who = "all threads" if scope.thread is None else trace.thread_label(scope.thread)
    return f"{who}, during {when}", flame_of_threads(trace, time, start, end, threads)
