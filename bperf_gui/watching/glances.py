"""The service's figures as they go by, from a small ring of their own that is read every few seconds."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bperf_gui.report.overview.study import overview_of
from bperf_gui.state.containers import Containers, write_containers
from bperf_gui.study.study import Options, Study
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import milliseconds
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.ring import Ring
from bperf_gui.watching.target import Target
from bperf_gui.watching.triggers import Alarm, Usual
from bperf_gui.watching.unrolling import unroll

BETWEEN_GLANCES_S = 2
_LONGEST_S = 10
_MOST_MIB, _TOTAL_MIB = 4, 16
_BETWEEN_CENSUSES_S = 60


class Busy(NamedTuple):
    """One resource."""

    words: str
    use: float | None
    wait_ms: float
    """For each request."""
    is_full: bool


class Glance(NamedTuple):
    taken: float
    """On the monotonic clock."""
    program: str = ""
    throughput: float = 0
    median_ms: float | None = None
    p99_ms: float | None = None
    resources: tuple[Busy, ...] = ()
    """Those that requests wait for longest come first."""
    failure: str = ""


def glance_at(trace: Path, taken: float, seconds: float, plan: WatchPlan, progress: Progress) -> Glance:
    options = Options(process=plan.process, container=plan.container, port=plan.port, cache=False)
    with Study([trace], options, progress) as study:
        overview = overview_of(study.analyse(progress))
    run = overview.level.main
    latency = None if run.shares_connections else run.latency
    resources = tuple(Busy(full.words, full.use, full.wait_ms, full.is_limit) for full in overview.resources)
    if not resources and run.machine and run.machine.knows_cpus:
        resources = (Busy("the CPUs", run.machine.use, 0, False),)
    return Glance(
        taken,
        run.process if run.requests else "",
        run.requests / seconds if seconds else 0,
        latency.p50 if latency else None,
        latency.p99 if latency else None,
        resources,
    )


class Glancer:
    """Made by `glancing`. One glance is under way at a time, so on a slow machine they come less often."""

    def __init__(
        self,
        plan: WatchPlan,
        target: Target,
        folder: Path,
        tell: Callable[[Glance], None],
        pool: ThreadPoolExecutor,
        progress: Progress,
    ) -> None:
        self._plan, self._target, self._folder = plan, target, folder
        self._tell, self._pool, self._progress = tell, pool, progress
        mib = 1 << max(min(_MOST_MIB, _TOTAL_MIB // target.cpus), 1).bit_length() - 1
        self._ring = Ring(target, dataclasses.replace(plan.recording(), stacks=False), mib, 1, progress)
        self._taken = self._counted = time.monotonic()
        self._containers = target.containers()
        self._pending: Future[None] | None = None
        self._usual = Usual()
        self.alarm: Alarm | None = None
        """Of the latest glance, if its slowest requests were far slower than usual."""
        folder.mkdir()

    def glance_if_due(self) -> None:
        if time.monotonic() - self._taken < BETWEEN_GLANCES_S or (self._pending and not self._pending.done()):
            return
        if self._pending and not self._progress.cancelled:
            self._pending.result()
        since, self._taken = self._taken, time.monotonic()
        self._ring.dump(self._folder / "dump")
        if self._taken - self._counted > _BETWEEN_CENSUSES_S:
            self._counted, self._containers = self._taken, self._target.containers()
        self._pending = self._pool.submit(self._analyse, since, self._taken, self._containers)

    def _analyse(self, since: float, taken: float, containers: Containers) -> None:
        dump, trace = self._folder / "dump", self._folder / "glance.data"
        try:
            unrolled = unroll(dump, trace, self._ring.bytes_each, _LONGEST_S, self._progress)
            write_containers(trace, containers)
            glance = glance_at(trace, taken, unrolled.seconds, self._plan, self._progress)
        except (BperfError, OSError) as error:
            glance = Glance(taken, failure=str(error).removeprefix(f"{trace}: "))
        finally:
            dump.unlink(missing_ok=True)
            trace.unlink(missing_ok=True)
        self.alarm = self._judge(since, glance.p99_ms)
        self._tell(glance)

    def _judge(self, since: float, p99_ms: float | None) -> Alarm | None:
        if p99_ms is None:
            return None
        usual = self._usual.far_below(p99_ms / 1e3)
        self._usual.add(p99_ms / 1e3)
        if usual is None:
            return None
        reason = (
            f"the slowest requests took {milliseconds(p99_ms)}, where {milliseconds(usual * 1e3)} is usual"
        )
        return Alarm("latency", reason, since)


@contextlib.contextmanager
def glancing(
    plan: WatchPlan, target: Target, folder: Path, tell: Callable[[Glance], None], progress: Progress
) -> Iterator[Glancer]:
    with ThreadPoolExecutor(1, "bperf glance") as pool:
        yield Glancer(plan, target, folder, tell, pool, progress)
