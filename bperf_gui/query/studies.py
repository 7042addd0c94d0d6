"""Opens the levels of a study for a query."""

import contextlib
from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.query.sources import OpenRun
from bperf_gui.study.study import Study
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


@contextlib.contextmanager
def opened_runs(
    study: Study, found: Analysis, load: int | None, progress: Progress
) -> Iterator[list[OpenRun]]:
    """Those of one level, or of all."""
    runs = [run for run in found.runs if load in (None, run.load)]
    if not runs:
        loads = ", ".join(str(level.load) for level in found.levels)
        raise BperfError(f"{found.name}: has no load {load}; its loads are {loads}")
    with contextlib.ExitStack() as stack:
        opened = []
        for at, run in enumerate(runs):
            behaviour = study.behaviour(run, progress.part(at / len(runs), (at + 1) / len(runs)))
            stack.callback(behaviour.trace.close)
            opened.append(OpenRun.of(run, behaviour, found, study.options.split))
        yield opened
