"""Ranks the suspects of a study that has been analysed."""

import functools
import math

from bperf_gui.behaviour.flames.sampled import sampled_functions
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.entities import FUNCTION, LOCK, SYSCALL, find_invocations, fully_recorded
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.suspects.model import DEFAULT_VARIANT, Ranking, Variant
from bperf_gui.inference.suspects.partitions import Tally, tally_run
from bperf_gui.inference.suspects.ranking import rank
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.study.study import Study
from bperf_gui.study.symbols import FunctionNames, load_symbols, lock_symbol
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import milliseconds, number, plural

_POINTS_ON_A_PLOT = 400
_FEWEST_POINTS_OF_A_RUN = 10
_NOT_RECORDED = {
    FUNCTION: "Functions were not recorded. `bperf record --stacks` samples them, in any language.",
    SYSCALL: "System calls, and so locks, were not recorded: `lttng enable-event -k --syscall --all`, or for "
    "perf and ftrace `-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit`.",
    LOCK: "Waits for locks were not recorded: `lttng enable-event -k --syscall futex,flock,fcntl`.",
}


def find_suspects(
    study: Study,
    analysis: Analysis,
    progress: Progress,
    slow_ms: float | None = None,
    variant: Variant = DEFAULT_VARIANT,
) -> Ranking:
    """A request is slow relative to its own load level, or else when it takes longer than `slow_ms`."""
    if slow_ms is not None and not 0 < slow_ms < math.inf:
        raise BperfError(f"--slow-ms: {slow_ms} is not a positive number of milliseconds")
    variant, symbols = Variant(variant), study.options.symbols
    if symbols:
        load_symbols(symbols)
    runs = [run for run in analysis.runs if run.requests]
    latencies = {level.load: stats.sample for level in analysis.levels if (stats := level.latency)}
    above_median = slow_ms is None and len(latencies) > 1
    yardsticks = {
        load: Yardstick.of_level(sample, above_median) if slow_ms is None else Yardstick(slow_ms)
        for load, sample in latencies.items()
    }
    sample_size = max(_POINTS_ON_A_PLOT // max(len(runs), 1), _FEWEST_POINTS_OF_A_RUN)

    from_samples: list[Run] = []

    def tally(run: Run, behaviour: Behaviour) -> tuple[Tally, dict[str, str]]:
        names = FunctionNames(symbols, behaviour.trace)
        own = [
            binary
            for binary in behaviour.trace.binaries
            if binary.process < 0 or behaviour.processes[binary.process]
        ]
        invocations = find_invocations(behaviour, names.name, functools.partial(lock_symbol, symbols, own))
        if FUNCTION not in invocations and (sampled := sampled_functions(behaviour)):
            invocations[FUNCTION] = sampled
            from_samples.append(run)
        counted = fully_recorded(behaviour, with_functions=FUNCTION in invocations)
        ids, latency_ms = behaviour.requests["id"], behaviour.latencies / 1e6
        yardstick = yardsticks[run.load]
        return tally_run(
            run.index, ids, latency_ms, counted, invocations, yardstick, sample_size
        ), names.unnamed

    results = study.each_run(runs, tally, progress.part(0, 0.8))
    tallies = [tally for tally, _ in results]
    requests, slow = (
        int(sum(tally.whole[field].sum() for tally in tallies)) for field in ("requests", "slow")
    )
    telling = 0 < slow < requests or variant == Variant.LABEL_FREE
    suspects = rank(tallies if telling else [], variant, slow_ms is None, above_median, progress.part(0.8, 1))

    ranking = Ranking(
        suspects,
        variant,
        _slow_means(slow_ms, yardsticks),
        requests,
        slow,
        sampled=bool(from_samples),
        culprit=suspects.first_standing_out(),
    )
    notes = ranking.notes
    notes += _verdict_notes(analysis, ranking, telling)
    if from_samples and suspects:
        notes.append(
            "A function's count is that of the CPU samples in it and in the libraries that it calls."
        )
    if spoiled := sum(run.requests for run in runs) - requests:
        notes.append(f"Lost events leave {plural(spoiled, 'request')} out of the count.")
    if requests:
        missing = [kind for kind in _NOT_RECORDED if not any(kind in tally.kinds for tally in tallies)]
        notes += [_NOT_RECORDED[kind] for kind in missing if kind != LOCK or SYSCALL not in missing]
    unnamed = {(FUNCTION, name): why for _, reasons in results for name, why in reasons.items()}
    if unnamed and (
        why := next(filter(None, (unnamed.get((suspect.kind, suspect.name)) for suspect in suspects)), None)
    ):
        advice = "" if symbols else " `--symbols` takes the program's ELF file, or the output of `nm`."
        notes.append(f"Functions show as addresses: {why}.{advice}")
    return ranking


def _slow_means(slow_ms: float | None, yardsticks: dict[int, Yardstick]) -> str:
    if slow_ms is not None:
        return f"A request is slow if it takes over {milliseconds(slow_ms)}."
    if len(yardsticks) == 1:
        limit = milliseconds(next(iter(yardsticks.values())).limit_ms)
        return f"A request is slow if it is in the slowest quarter: over {limit}."
    return "A request is slow if it is in the slowest quarter at its own load."


def _verdict_notes(analysis: Analysis, ranking: Ranking, telling: bool) -> list[str]:
    """Why there is no suspect, or none to be believed."""
    requests, slow = ranking.requests, ranking.slow_requests
    if not any(run.requests for run in analysis.runs):
        return [f"There are no requests by the rule {analysis.request_rule!r}, so there is nothing to rank."]
    if not requests:
        return ["Events were lost during every request, so no count can be trusted."]
    if not telling:
        which = "Every one" if slow else "None"
        return [f"{which} of the {plural(requests, 'request')} is slow, so there is nothing to compare."]
    if not ranking.suspects:
        return ["No request invokes a function, system call or lock that was recorded."]
    if not ranking.culprit:
        return [
            f"No suspect stands out from chance in these {number(requests)} requests: "
            "slow ones invoke nothing markedly more often than the others."
        ]
    return []
