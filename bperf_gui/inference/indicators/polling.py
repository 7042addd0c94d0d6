"""Are We There Yet: within one request, sleep, check, and sleep again.

An idle event loop's time-outs lie outside requests, and a stream paced by sleeps does work in between.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.inference.explanations.code import site_details, site_sentence
from bperf_gui.inference.explanations.costs import UNQUEUED_SHARE, share_sentence
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load
from bperf_gui.inference.measures.code import stack_of_calls
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.thresholds.fixed import LONGEST_POLLING_CHECK
from bperf_gui.support.units import milliseconds, number, percent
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
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(Polling)
    top: Polling = measures[-1]
    checks = [
        Check.at_least("Rounds of the same check and sleep in a request", top.rounds, limits.polling_cycles),
        Check.at_least(UNQUEUED_SHARE, top.unqueued_share, limits.waiting_share, percent),
    ]
    detected, loop = all(check.met for check in checks), ", ".join(top.calls)
    rounds = {"for each request": [measure.rounds for measure in measures]}
    return INDICATOR.finding(
        detected,
        f"A request sleeps for {milliseconds(top.sleep_ms)}, checks and sleeps again, {number(top.rounds)} "
        f"times over ({loop})."
        if detected
        else "Requests do not spend their time in rounds of sleeping and checking.",
        f"Are We There Yet: {number(top.rounds)} rounds of {loop} a request",
        cost=share_sentence(top.time_share, top.unqueued_share, levels[-1]),
        code=site_sentence(top.stack, "It sleeps in"),
        checks=checks,
        plots=[plot_by_load("Rounds of polling", "Rounds", levels, rounds, limits.polling_cycles)]
        if top.rounds
        else [],
        table=table_by_load(
            levels,
            {
                "Rounds a request": [number(measure.rounds) for measure in measures],
                "Time in them": [milliseconds(measure.polling_ms) for measure in measures],
                "Of the latency": [percent(measure.time_share) for measure in measures],
            },
        ),
        example=top.example,
        cost_ms=top.polling_ms,
        details={"rounds_per_request": top.rounds, "calls": top.calls, "sleep_ms": top.sleep_ms or None}
        | site_details(top.stack),
    )


INDICATOR = Indicator(
    "polling",
    9,
    "Polling",
    "Are We There Yet",
    "Block until the event comes, with a condition variable, a blocking lock, `inotify`, an `eventfd` or "
    "`poll` on the descriptor. Where there is nothing to block on, use exponential back-off.",
    ("calls",),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
