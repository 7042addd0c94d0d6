"""The counters that take a run's queues, or several levels, to raise."""

import dataclasses
import re
from collections.abc import Sequence

from bperf_gui.behaviour.counters import Count, Doubt
from bperf_gui.behaviour.requests.subject import is_tracer
from bperf_gui.behaviour.waits.resources import LOCKS
from bperf_gui.inference.blame.assessment import assess
from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.levels.disagreement import with_disagreements
from bperf_gui.inference.levels.level import Run, levels_of
from bperf_gui.support.thresholds.fixed import BUSY_GENERATOR_USE, NOTABLE_CPUS
from bperf_gui.support.thresholds.settable import Thresholds

# The kernel's threads work on behalf of programs, so they are no neighbours.
_KERNEL_THREAD = re.compile(r"(kworker|ksoftirqd|jbd2|irq|napi|migration)/.*|rcu_.*|kswapd\d+")


def neighbours(run: Run) -> dict[str, float]:
    """The programs that neither serve the load nor send it, each with the CPUs that it keeps busy."""
    run = run.whole or run
    generator = queues_of(run).generator
    ours = {run.process, *run.tiers, *(part.process for part in run.time_ms), generator and generator.program}
    return {
        user.process: user.cpus
        for user in (run.machine.users if run.machine else [])
        if user.process not in ours
        and not is_tracer(user.process)
        and not _KERNEL_THREAD.fullmatch(user.process)
    }


def with_counters(runs: Sequence[Run], limits: Thresholds, counts_clients: bool) -> list[Run]:
    """`counts_clients` says that the loads were given, and that requests come from clients."""
    added: dict[int, dict[Doubt, Count]] = {run.index: {} for run in runs}
    assessment = assess(levels_of(runs), limits)
    counts_clients &= bool(assessment and not assessment.is_rate)
    for run in runs:
        added[run.index] = _busy_generator(run, counts_clients) | _unseen_holds(run)
    for at, level in enumerate(assessment.levels if assessment else ()):
        assert assessment
        for run in level.runs:
            added[run.index] |= _unexplained_cpu(assessment.levels[0].main, run)
            is_explained = assessment.in_front or Doubt.BUSY_GENERATOR in added[run.index]
            if (
                counts_clients
                and not is_explained
                and assessment.missing_ms[at] >= limits.queued_share * assessment.cycles_ms[at] >= 0.1
            ):
                missing = Count(round(assessment.missing_ms[at]), round(assessment.cycles_ms[at]))
                added[run.index][Doubt.MISSING_TIME] = missing
    is_shared = any(Doubt.SHARED_CONNECTIONS in run.counts or run.is_inseparable for run in runs)
    counted = [dataclasses.replace(run, counts={**run.counts, **added[run.index]}) for run in runs]
    return with_disagreements([_without_latency(run) for run in counted] if is_shared else counted)


def _without_latency(run: Run) -> Run:
    """With one client a shared connection seems to take turns, but its pings pass for requests too."""
    return dataclasses.replace(
        run,
        execution=run.execution | {"latency_ms": None},
        without_failures=run.without_failures and _without_latency(run.without_failures),
        shares_connections=True,
        incidents=(),
    )


def _busy_generator(run: Run, counts_clients: bool) -> dict[Doubt, Count]:
    generator, under_load_ms = queues_of(run).generator, run.active_s * 1e3
    if not generator or generator.busy < BUSY_GENERATOR_USE or not run.requests:
        return {}
    clients = run.load if counts_clients else generator.threads
    is_held_back = 2 * run.in_flight < clients
    return (
        {Doubt.BUSY_GENERATOR: Count(round(generator.busy * under_load_ms), round(under_load_ms))}
        if is_held_back
        else {}
    )


def _unseen_holds(run: Run) -> dict[Doubt, Count]:
    queues = queues_of(run).on
    unseen = sum(
        queue.wait_ms
        for lock, queue in queues.items()
        if lock.kind in LOCKS and queue.fullness and not queue.lanes
    )
    total = sum(queue.wait_ms for queue in queues.values())
    return (
        {Doubt.UNSEEN_HOLDS: Count(round(unseen * run.requests), round(total * run.requests))}
        if unseen
        else {}
    )


def _unexplained_cpu(lightest: Run, run: Run) -> dict[Doubt, Count]:
    if not (lightest.machine and run.machine):
        return {}
    added = (run.machine.use - lightest.machine.use) * run.machine.cpus
    elsewhere = min(sum(neighbours(run).values()) - sum(neighbours(lightest).values()), added)
    if elsewhere < NOTABLE_CPUS:
        return {}
    return {
        Doubt.UNEXPLAINED_CPU: Count(
            *(round(cpus * run.machine.seconds * 1e3) for cpus in (elsewhere, added))
        )
    }
