"""The work on one level: a function from a trace to a small `Run`. Both pickle, so any executor can do it."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import NamedTuple, TypeVar

from bperf_gui.behaviour.concurrency import Parts, measured_load, part_of, split_by_load
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.choice import pick_subject
from bperf_gui.behaviour.requests.subject import Named, Subject
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.summarise import summarise
from bperf_gui.state.hosts.opening import open_run
from bperf_gui.state.trace import Trace
from bperf_gui.study.layout import PlacedTrace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.cores import occupying_a_core, side_by_side
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import CHECK_INTERVAL_S, Progress
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.symbols.search import SymbolOptions

Result = TypeVar("Result")


class Summary(NamedTuple):
    runs: list[Run]
    can_split: bool


class Method(NamedTuple):
    """How each level of a study is read and summarised."""

    reader: str
    cached: bool
    with_events: bool
    symbols: SymbolOptions
    thresholds: Thresholds
    split: bool
    is_only_trace: bool

    def open(self, placed: PlacedTrace, cache: Cache, progress: Progress) -> Trace:
        progress.report("Opening", 0)
        return open_run(placed.source, cache, self.reader, self.with_events, progress, self.symbols)

    def summarise(
        self,
        index: int,
        placed: PlacedTrace,
        trace: Trace,
        subject: Subject,
        progress: Progress,
        keep: dict[int, Behaviour] | None = None,
    ) -> Summary:
        """The behaviour is left in `keep`, under this index."""
        progress.report("Finding requests", 0)
        with contextlib.closing(trace):
            results, warnings = placed.results.read(progress)
            whole = Behaviour(trace, subject, placed.load, results)
        if keep is not None:
            keep[index] = whole
        progress.report("Following critical paths", 0.3)

        def divided() -> Parts:
            return split_by_load(whole) if self.is_only_trace else []

        if self.split:
            if not (parts := divided()):
                raise BperfError(f"{trace.source.shown_as}: has too few requests to be divided into levels")
            runs = [
                summarise(part_of(whole, rows), at, f"{placed.name}, load {load}", load, self.thresholds)
                for at, (load, rows) in enumerate(parts)
            ]
        else:
            load = measured_load(whole) if placed.load is None else placed.load
            runs, parts = side_by_side(
                lambda: [summarise(whole, index, placed.name, load, self.thresholds)], divided
            )
        runs = [dataclasses.replace(run, warnings=[*run.warnings, *warnings]) for run in runs]
        progress.report("Done", 1)
        return Summary(runs, not self.split and len(parts) >= self.thresholds.min_levels)


def choose_subject(
    executor: Executor,
    method: Method,
    traces: Sequence[PlacedTrace],
    named: Named,
    rule: str | None,
    progress: Progress,
) -> Subject:
    progress.report("Choosing the program", 0)
    (done,) = _as_they_end([executor.submit(_subject_job, method, list(traces), named, rule)], progress)
    return done.result()


def summarise_levels(
    executor: Executor, method: Method, traces: Sequence[PlacedTrace], subject: Subject, progress: Progress
) -> Generator[tuple[int, Summary | BperfError], None, None]:
    """By the trace's place, as each ends. Progress goes by whole levels, as workers cannot report."""
    progress.report("Reading the levels", 0)
    jobs = {executor.submit(_level_job, method, at, placed, subject): at for at, placed in enumerate(traces)}
    with contextlib.closing(_as_they_end(list(jobs), progress)) as ended:
        for count, done in enumerate(ended, 1):
            progress.report(f"{traces[jobs[done]].name}: Done", count / len(jobs))
            yield jobs[done], done.result()


def _as_they_end(jobs: list[Future[Result]], progress: Progress) -> Generator[Future[Result], None, None]:
    """On any way out, the jobs that have not begun are dropped. Those under way run to their end."""
    waiting = set(jobs)
    try:
        while waiting:
            progress.check()
            done, waiting = wait(waiting, CHECK_INTERVAL_S, FIRST_COMPLETED)
            yield from done
    finally:
        for job in waiting:
            job.cancel()


def lightest_and_heaviest(
    opened: Callable[[int], Trace | None], count: int, each: Callable[..., Iterable[Trace | None]] = map
) -> dict[int, Trace]:
    """Of the traces that can be read, by their place. `each` may open two at once."""
    found: dict[int, Trace] = {}
    waiting = list(range(count))
    wanted = [0, -1]
    while waiting and wanted:
        tried = dict.fromkeys(waiting[end] for end in wanted)
        found |= {index: trace for index, trace in zip(tried, each(opened, tried), strict=True) if trace}
        wanted = [end for end in wanted if waiting[end] not in found]
        waiting = [index for index in waiting if index not in tried]
    return dict(sorted(found.items()))


def _subject_job(method: Method, traces: list[PlacedTrace], named: Named, rule: str | None) -> Subject:
    failures: list[BperfError] = []

    def opened(index: int) -> Trace | None:
        try:
            return held.enter_context(contextlib.closing(method.open(traces[index], cache, Progress())))
        except BperfError as error:
            failures.append(error)
            return None

    with Cache(method.cached) as cache, contextlib.ExitStack() as held:
        if not (ends := lightest_and_heaviest(opened, len(traces))):
            raise failures[0]
        return pick_subject(list(ends.values()), named, rule)


@occupying_a_core()
def _level_job(method: Method, index: int, placed: PlacedTrace, subject: Subject) -> Summary | BperfError:
    with Cache(method.cached) as cache:
        try:
            return method.summarise(
                index, placed, method.open(placed, cache, Progress()), subject, Progress()
            )
        except BperfError as error:
            return error
