"""Opens a study's traces side by side, and analyses them."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from bperf_gui.behaviour.concurrency import part_of, split_by_load
from bperf_gui.behaviour.kinds.grouping import rows_of_kind
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.choice import left_to_choose, pick_subject
from bperf_gui.behaviour.requests.rules import SERVING_RULES, EventRule, parse_rule
from bperf_gui.behaviour.requests.subject import Named, Subject
from bperf_gui.inference.analysis import Analysis, infer
from bperf_gui.inference.blame.checks import with_counters
from bperf_gui.inference.chosen_kind import ChosenKind, choose_kind, within_whole
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inference.levels.level import Run, levels_of
from bperf_gui.inference.levels.trends import preload_statsmodels
from bperf_gui.inference.summarise import summarise
from bperf_gui.state.trace import Trace
from bperf_gui.study.jobs import Method, Summary, choose_subject, lightest_and_heaviest, summarise_levels
from bperf_gui.study.layout import PlacedTrace, find_levels
from bperf_gui.study.single import named_or_stored
from bperf_gui.study.warnings import warnings_of
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.cores import core_count, occupying_a_core
from bperf_gui.support.errors import BperfError
from bperf_gui.support.notices import LeftOut
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.symbols.search import SymbolOptions

Result = TypeVar("Result")
AtLoad = TypeVar("AtLoad", PlacedTrace, Run)

# Each level that is being read takes some hundreds of megabytes, and has threads of its own.
_MOST_LEVELS_AT_ONCE = 4


@dataclass(frozen=True)
class Options:
    """What is left unset comes from the study's `study.toml`, or else is chosen."""

    process: str | None = None
    requests: str | None = None
    loads: Sequence[int] | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    symbols: Path | None = None
    symfs: Path | None = None
    """A folder with the traced machine's binaries."""
    split: bool = False
    reader: str = "auto"
    cache: bool = True
    with_events: bool = False
    """Index the single events in the same pass, as the window needs them."""
    opened_again: bool = False
    """More work on the runs follows the analysis, so keep those that would be costly to open again."""
    container: str | None = None
    port: int | None = None
    kind: str | None = None
    """Only the requests of this endpoint or inferred kind."""
    name: str | None = None
    """For the study, in place of its own."""

    @property
    def named(self) -> Named:
        return Named(self.process, self.container, self.port)


class Study:
    """Making one finds its traces; `analyse` reads them. Any thread may call its methods."""

    def __init__(self, paths: Sequence[Path], options: Options, progress: Progress) -> None:
        self.paths = list(paths)
        self._cache = Cache(options.cache)
        self._kept: dict[int, Behaviour] = {}
        try:
            self.layout = find_levels(self.paths, options.loads, self._cache, progress)
            manifest, folder = self.layout.manifest, self.layout.folder
            stored = Thresholds().changed(manifest.thresholds, f"{folder or self.layout.name}/study.toml")
            self.thresholds = stored.changed(options.thresholds, "--threshold")
            named = named_or_stored(options.named, manifest)
            self.options = dataclasses.replace(
                options,
                process=named.process,
                container=named.container,
                port=named.port,
                requests=options.requests or manifest.requests,
                symbols=options.symbols or self.layout.symbols,
            )
            self._warnings = self._check_symbols(given=options.symbols is not None)
            by_events = isinstance(self.options.requests and parse_rule(self.options.requests), EventRule)
            if options.split and len(self.layout.traces) > 1:
                raise BperfError(
                    f"{self.name}: --split divides one trace, and this study has {len(self.layout.traces)}"
                )
        except BaseException:
            self.close()
            raise
        symbols = SymbolOptions(*(path and path.absolute() for path in (self.options.symbols, options.symfs)))
        self._method = Method(
            options.reader,
            options.cache,
            options.with_events or by_events,
            symbols,
            self.thresholds,
            options.split,
            len(self.layout.traces) == 1,
        )
        self.subject: Subject | None = None
        """Known from before the first run is reported."""
        self._trace_of_run: dict[int, int] = {}
        self._can_split = False
        self._kind: ChosenKind | None = None
        self._skipped: Collection[int] = ()

    def _check_symbols(self, given: bool) -> list[str]:
        """A study may have been moved away from the file that its `study.toml` names; it still opens."""
        if self.options.symfs and not self.options.symfs.is_dir():
            raise BperfError(f"{self.options.symfs}: is not a folder, and --symfs takes one")
        if self.options.symbols:
            from bperf_gui.study.symbols import load_symbols

            try:
                load_symbols(self.options.symbols)
            except BperfError as error:
                if given:
                    raise
                self.options = dataclasses.replace(self.options, symbols=None)
                return [f"{error}; study.toml names it for symbols"]
        return []

    def _stored_thresholds(self) -> list[str]:
        """A warning, as whoever wrote `study.toml` may have decided a verdict with them."""
        stored = self.layout.manifest.thresholds.keys() - self.options.thresholds.keys()
        changes = [text for name, text in self.thresholds.changes().items() if name in stored]
        return [f"study.toml changes the verdicts' thresholds: {', '.join(changes)}"] if changes else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._kept.clear()
        self._cache.close()

    @property
    def name(self) -> str:
        return self.options.name or self.layout.name

    def leave_out(self, loads: Collection[int]) -> None:
        """Call it before `analyse`. A trace whose load is known is then not even read."""
        self._skipped = loads
        if not self.options.split:
            kept = self._without_skipped(self.layout.traces)
            self.layout = dataclasses.replace(self.layout, traces=kept)

    def _without_skipped(self, levels: list[AtLoad]) -> list[AtLoad]:
        if skipped := sorted({level.load or 0 for level in levels} & {*self._skipped}):
            self._warnings.append(f"Load {', '.join(map(str, skipped))} is left out, as skip_loads asks.")
            if not (levels := [level for level in levels if level.load not in skipped]):
                raise BperfError(f"{self.name}: no level is left without the skipped loads")
        return levels

    def analyse(
        self,
        progress: Progress,
        on_run: Callable[[Run], None] | None = None,
        executor: Executor | None = None,
    ) -> Analysis:
        """`on_run` gets each run as it is ready, in any thread; `behaviour` can then open it.

        An `executor` reads the levels in place of this process's threads.
        """
        count = len(self.layout.traces)
        failures: dict[int, BperfError] = {}
        self._kind, on_run = None, None if self.options.kind else on_run
        if executor:
            runs = self._read_with(executor, failures, on_run, progress)
        else:
            runs = self._read_here(failures, on_run, progress)
        if len(failures) == count:
            raise failures[0]
        progress.report("Fitting the trends", 1)
        return self._conclude(
            sorted(runs, key=lambda run: run.index),
            [
                LeftOut.named(self.layout.traces[index].name, f"{failures[index]}; this level is left out")
                for index in sorted(failures)
            ],
            progress,
        )

    def _read_here(
        self, failures: dict[int, BperfError], on_run: Callable[[Run], None] | None, progress: Progress
    ) -> list[Run]:
        traces = self.layout.traces
        steps = _shared_progress(progress, [trace.name for trace in traces])

        @occupying_a_core()
        def opened(index: int) -> Trace | None:
            try:
                trace = None if index in failures else self._open(index, steps[index].part(0, 0.8))
            except BperfError as error:
                failures[index] = error
                return None
            if len(traces) > 1 or self.options.split:
                preload_statsmodels()
            return trace

        @occupying_a_core()
        def summarised(index: int) -> list[Run]:
            if not (trace := probes.pop(index, None) or opened(index)):
                return []
            is_kept = self.options.opened_again and (not self.options.cache or index == len(traces) - 1)
            try:
                summary = self._method.summarise(
                    index,
                    traces[index],
                    trace,
                    subject,
                    steps[index].part(0.8, 1),
                    self._kept if is_kept else None,
                )
            except BperfError as error:
                failures[index] = error
                return []
            return self._keep(index, summary, on_run)

        all_indicators()  # Later they would have to wait for the import of statsmodels.
        with _pool(progress) as pool:
            if not (probes := lightest_and_heaviest(opened, len(traces), pool.map)):
                return []
            self.subject = subject = pick_subject(
                list(probes.values()), self.options.named, self.options.requests
            )
            order = sorted(range(len(traces)), key=lambda index: index not in probes)
            return [run for some in pool.map(summarised, order) for run in some]

    def _read_with(
        self,
        executor: Executor,
        failures: dict[int, BperfError],
        on_run: Callable[[Run], None] | None,
        progress: Progress,
    ) -> list[Run]:
        traces, options, runs = self.layout.traces, self.options, []
        self.subject = choose_subject(
            executor, self._method, traces, options.named, options.requests, progress.part(0, 0.3)
        )
        if len(traces) > 1:
            preload_statsmodels()
        outcomes = summarise_levels(executor, self._method, traces, self.subject, progress.part(0.3, 1))
        with contextlib.closing(outcomes):
            for index, outcome in outcomes:
                if isinstance(outcome, BperfError):
                    failures[index] = outcome
                else:
                    runs += self._keep(index, outcome, on_run)
        return runs

    def behaviour(self, run: Run, progress: Progress) -> Behaviour:
        """Opens a run again, from the cache where there is one."""
        assert self.subject
        index = self._trace_of_run[run.index]
        placed = self.layout.traces[index]
        whole = self._kept.get(index) or Behaviour(
            self._open(index, progress), self.subject, placed.load, placed.results.read(progress)[0]
        )
        level = part_of(whole, dict(split_by_load(whole))[run.load]) if self.options.split else whole
        return level.part(rows_of_kind(level, self._kind.rule), level.active) if self._kind else level

    def runs_of_kind(self, runs: list[Run], kind: ChosenKind, progress: Progress) -> list[Run]:
        """Kinds are told apart over all levels, so this takes a second pass."""

        def narrowed(run: Run, whole: Behaviour) -> Run:
            part = whole.part(rows_of_kind(whole, kind.rule), whole.active)
            return within_whole(summarise(part, run.index, run.name, run.load, self.thresholds), run)

        return self.each_run(runs, narrowed, progress)

    def each_run(
        self, runs: Sequence[Run], work: Callable[[Run, Behaviour], Result], progress: Progress
    ) -> list[Result]:
        """Does further work on each run, side by side."""

        @occupying_a_core()
        def one(run: Run, step: Progress) -> Result:
            behaviour = self.behaviour(run, step.part(0, 0.8))
            with contextlib.closing(behaviour.trace):
                result = work(run, behaviour)
            step.report("Done", 1)
            return result

        with _pool(progress) as pool:
            return list(pool.map(one, runs, _shared_progress(progress, [run.name for run in runs])))

    def _open(self, index: int, progress: Progress) -> Trace:
        return self._method.open(self.layout.traces[index], self._cache, progress)

    def _keep(self, index: int, summary: Summary, on_run: Callable[[Run], None] | None) -> list[Run]:
        self._trace_of_run |= {run.index: index for run in summary.runs}
        self._can_split = summary.can_split
        for run in summary.runs if on_run else []:
            on_run(run)  # type: ignore[misc]
        return summary.runs

    def _conclude(self, runs: list[Run], left_out: list[str], progress: Progress) -> Analysis:
        assert self.subject
        measured = self.options.split or self.layout.traces[0].load is None
        runs = self._without_skipped(runs)
        runs = with_counters(runs, self.thresholds, not measured and self.subject.rule in SERVING_RULES)
        if self.options.kind:
            kind = choose_kind(self.options.kind, levels_of(runs), self.name)
            runs, self._kind = self.runs_of_kind(runs, kind, progress.part(1, 1)), kind
        levels = levels_of(runs)
        warnings = [*self._stored_thresholds(), *self.layout.warnings, *self._warnings, *left_out]
        warnings += warnings_of(
            runs, levels, self.subject, self.thresholds, measured and not self.options.split
        )
        top = levels[-1].main

        @functools.cache
        def lock_name(address: int) -> str | None:
            if not (self.options.symbols or top.binaries):
                return None
            from bperf_gui.study.symbols import lock_symbol

            return lock_symbol(self.options.symbols, top.binaries, address)

        findings = infer(levels, self.thresholds, lock_name)
        warnings += [finding.warning for finding in findings if finding.warning]
        return Analysis(
            self.name,
            [str(path) for path in self.paths],
            self.subject.process,
            str(self.subject.rule),
            chosen=left_to_choose(self.options.process, self.options.requests),
            loads_measured=measured,
            can_split=self._can_split,
            runs=runs,
            levels=levels,
            findings=findings,
            thresholds=self.thresholds,
            warnings=list(dict.fromkeys(warnings)),
            container=top.programs[top.process].container if top.process in top.programs else None,
            port=self.subject.port,
            kind=self._kind.name if self._kind else None,
        )


@contextlib.contextmanager
def _pool(progress: Progress) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(min(core_count(), _MOST_LEVELS_AT_ONCE), "level")
    try:
        yield pool
    except KeyboardInterrupt:
        progress.cancel()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _shared_progress(progress: Progress, names: Sequence[str]) -> list[Progress]:
    """A progress for each of several jobs, which together make up the given one."""
    done = [0.0] * len(names)

    def step(index: int) -> Progress:
        def listen(doing: str, fraction: float) -> None:
            done[index] = max(done[index], fraction)
            progress.report(f"{names[index]}: {doing}", sum(done) / len(done))

        return progress.relayed(listen)

    return [step(index) for index in range(len(names))]
