"""Are We There Yet: within one request, sleep, check, and sleep again.

An idle event loop's time-outs lie outside requests, and a stream paced by sleeps does work in between.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Example, Finding, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.code import stack_of_calls
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.thresholds.fixed import LONGEST_POLLING_CHECK
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.kinds import Op


@dataclass(frozen=True)
class Polling:
    rounds: float
    """For each request, of the commonest kind."""
    polling_ms: float
    time_share: float
    unqueued_share: float
    sleep_ms: float
    calls: list[str]
    """One round: the check, and then the sleep."""
    example: Example | None
    stack: Typical = NO_STACK


_NO_POLLING = Polling(0.0, 0.0, 0.0, 0.0, 0.0, [], None)


def measure(seen: Observation) -> Polling:
    calls = seen.trace.calls.rows
    at = np.flatnonzero(among(seen.trace.call_ops, (Op.SLEEP, Op.YIELD)))
    sleeps = rows_at(calls, at)
    rows = seen.behaviour.request_at(sleeps["thread"], sleeps["start"])
    again = (
        (rows[1:] >= 0)
        & (np.diff(rows) == 0)
        & (np.diff(sleeps["thread"]) == 0)
        & (np.diff(at) <= LONGEST_POLLING_CHECK)
    )
    if not again.any():
        return _NO_POLLING
    before, after = at[:-1][again], at[1:][again]

    def in_round(values: np.ndarray) -> np.ndarray:
        running = np.cumsum(values)
        return running[after] - running[before]

    moved = calls["result"] > 0
    writes, reads = (
        in_round(moved & among(calls["op"], ops)) for ops in ([Op.SEND, Op.WRITE], [Op.RECEIVE, Op.READ])
    )
    signatures = in_round((calls["name"].astype(np.int64) + 1) ** 3)
    # Asking a peer is a check too; writing with no answer is work.
    idle = (writes == 0) | (reads > 0)
    if not idle.any():
        return _NO_POLLING
    kinds, frequency = np.unique(signatures[idle], return_counts=True)
    chosen = np.flatnonzero(idle & (signatures == kinds[frequency.argmax()]))
    owners, before, after = rows[1:][again][chosen], before[chosen], after[chosen]
    time = seen.within_lives(owners, calls["end"][before], calls["end"][after])
    rounds = seen.behaviour.tally(owners[time > 0])
    return Polling(
        seen.per_request(rounds.sum()),
        seen.per_request(time.sum()) / MS,
        share(time.sum(), seen.latencies.sum()),
        share(time.sum(), seen.unqueued_ns),
        median(calls["end"][after] - calls["start"][after]) / MS,
        [seen.trace.call_names[name] for name in calls["name"][before[0] + 1 : after[0] + 1]],
        seen.typical(rounds > 0, rounds, "threads", "path", "waits"),
        stack_of_calls(seen.trace, rows_at(calls, after)),
    )


def judge(evidence: Evidence) -> Finding:
    facts = evidence.by_level(Polling)
    top, limits = facts.found, evidence.limits
    checks = {
        "rounds": at_least(top.rounds, limits.polling_cycles),
        "share": at_least(top.unqueued_share, limits.waiting_share),
    }
    return evidence.finding(facts, checks, example=top.example, cost_ms=top.polling_ms)


INDICATOR = Indicator(
    "polling",
    9,
    ("calls",),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
