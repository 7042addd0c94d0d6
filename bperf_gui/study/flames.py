"""The flame graphs of a study that has been analysed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.paths import flame_of_requests
from bperf_gui.behaviour.flames.threads import Time, flame_of_threads, usual_time
from bperf_gui.behaviour.flames.tree import Flame, FrameRole
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.study.study import Study
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

TIME_TITLES = {Time.ON_CPU: "Time on a CPU", Time.OFF_CPU: "Time off the CPU", Time.ALL: "All threads' time"}


class Titled(NamedTuple):
    title: str
    flame: Flame


def level_at(analysis: Analysis, load: int | None) -> Level:
    """By default the heaviest that has requests, or else the heaviest."""
    if load is None:
        return ([level for level in analysis.levels if level.requests] or analysis.levels)[-1]
    if found := [level for level in analysis.levels if level.load == load]:
        return found[0]
    loads = ", ".join(str(level.load) for level in analysis.levels)
    raise BperfError(f"{analysis.name}: has no load {load}; its loads are {loads}")


def flame_of_level(
    study: Study, level: Level, progress: Progress, request: int | None = None, time: Time | None = None
) -> Titled:
    """The critical paths; or with a `time`, or where there are no requests, all threads."""

    def make(_run: Run, behaviour: Behaviour) -> Titled:
        behaviour.trace.load_stacks(progress.relayed(lambda *_: None))
        if request is not None:
            rows = np.array([behaviour.row_of(request)])
            return Titled(
                f"Critical path of request {request} at load {level.load}", flame_of_requests(behaviour, rows)
            )
        if time or not len(behaviour.requests):
            chosen = time or usual_time(behaviour.trace)
            return Titled(TIME_TITLES[chosen], flame_of_threads(behaviour.trace, chosen))
        return Titled(f"Critical path of a request at load {level.load}", flame_of_requests(behaviour))

    return study.each_run([level.main], make, progress)[0]


def flames_for_report(study: Study, analysis: Analysis, progress: Progress) -> Sequence[Titled]:
    """What grew with the load, or else the heaviest level."""
    heavy = level_at(analysis, None)
    if "stacks" not in heavy.main.recorded and not (heavy.requests and "schedule" in heavy.main.recorded):
        return []
    title, flame = flame_of_level(study, heavy, progress.part(0, 0.6))
    light = next((level for level in analysis.levels if level.requests), heavy)
    if light is not heavy and analysis.detected:
        grown = flame.against(flame_of_level(study, light, progress.part(0.6, 1)).flame)
        if grown.total[0] > grown.total_before[0]:
            title, flame = f"What grew in a request from load {light.load} to load {heavy.load}", grown
    return [Titled(title, flame.without(FrameRole.KERNEL) if flame.names_user_code else flame)]
