"""A level's figure for a budget, and what speaks against trusting it."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.gates.budget import FAILURES, THROUGHPUT, Budget
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.flaws import flaw_of
from bperf_gui.inference.levels.level import Level, Stats
from bperf_gui.inference.levels.outcomes import outcomes_of
from bperf_gui.report.flaws import flaw_words
from bperf_gui.support.thresholds.results import PRESSING_FAILURE_SHARE
from bperf_gui.support.units import plural

_GIVE_RESULTS = "keep the load tester's log of each request in `results/`"
# With these the latency is in doubt, but the answers can still be counted.
_KEEP_THE_COUNT = Doubt.SHARED_CONNECTIONS, Doubt.MISSING_TIME, Doubt.UNANSWERED_REQUESTS


class Measured(NamedTuple):
    value: float | None
    doubt: str | None = None
    """Why the true figure may be worse, or why there is none. Such a figure can fail, but cannot pass."""
    remark: str = ""
    """Where the figure comes from, or what it counts."""


class Endpoint(NamedTuple):
    name: str
    level: Level
    """With only its requests."""


def measure(budget: Budget, analysis: Analysis, level: Level, endpoint: Endpoint | None) -> Measured:
    if budget.figure == FAILURES:
        return _failures(budget, level, endpoint)
    if budget.figure == THROUGHPUT:
        return _throughput(analysis, level, endpoint)
    return _latency(budget, analysis, level, endpoint)


def _flaw(analysis: Analysis, level: Level, harmless: Collection[Doubt] = ()) -> str | None:
    """A disturbed level counts: its clients did wait that long."""
    flaw = flaw_of(analysis, level)
    return flaw_words(flaw) if flaw and not flaw.only_slows and flaw.cause not in harmless else None


def _latency(budget: Budget, analysis: Analysis, level: Level, endpoint: Endpoint | None) -> Measured:
    flaw, hidden = _flaw(analysis, level), _hidden_wait(analysis, level)
    if (flaw or hidden or level.goes_by_clients) and not endpoint and (clients := level.clients):
        remark = f"as {clients.tester} saw it"
        if waits := level.clients_latency:
            return _of_stats(budget, waits)._replace(remark=remark)
        if (
            budget.percentile is None
            and clients.latency_ms
            and not (clients.latency_has_failures and clients.failed)
        ):
            return Measured(clients.latency_ms, remark=remark)
    if flaw:
        return Measured(None, flaw)
    own = endpoint.level if endpoint else level
    if not (latency := own.succeeded.latency):
        return Measured(None, f"no such request succeeded at load {level.load}")
    measured = _of_stats(budget, latency)
    has_failures = own.succeeded.requests <= (1 - PRESSING_FAILURE_SHARE) * own.requests
    if has_failures and any(run.latency_has_failures for run in own.succeeded.runs):
        hidden = f"at load {level.load} the latency includes requests that failed; {_GIVE_RESULTS}"
    remark = "" if level.has_arrivals else "response time, as arrivals were not recorded"
    return Measured(measured.value, measured.doubt or hidden, remark)


def _hidden_wait(analysis: Analysis, level: Level) -> str | None:
    if level.main.raises(Doubt.QUEUE_OUTSIDE) or analysis.queues_in_front:
        return f"at load {level.load} requests may queue where the trace does not see them; {_GIVE_RESULTS}"
    return None


def _of_stats(budget: Budget, latency: Stats) -> Measured:
    if budget.percentile is None:
        return Measured(latency.mean)
    exact = {50.0: latency.p50, 95.0: latency.p95, 99.0: latency.p99}
    value = exact.get(budget.percentile) or float(np.percentile(latency.sample, budget.percentile))
    # With fewer requests, not even one is expected beyond the percentile.
    needed = math.ceil(round(100 / (100 - budget.percentile), 6))
    if latency.count < needed:
        return Measured(
            value, f"{budget.figure} takes {needed:,} requests, and a level has {latency.count:,}"
        )
    return Measured(value)


def _throughput(analysis: Analysis, level: Level, endpoint: Endpoint | None) -> Measured:
    flaw = _flaw(analysis, level, _KEEP_THE_COUNT if level.requests else ())
    if not flaw:
        return Measured((endpoint.level if endpoint else level).succeeded.throughput)
    if not endpoint and (clients := level.clients) and clients.seconds:
        return Measured(
            (clients.requests - clients.failed) / clients.seconds, remark=f"as {clients.tester} saw it"
        )
    return Measured(None, flaw)


def _failures(budget: Budget, level: Level, endpoint: Endpoint | None) -> Measured:
    whole = outcomes_of(level)
    own = outcomes_of(endpoint.level) if endpoint else whole
    if whole and endpoint and (requests := whole.endpoints.get(endpoint.name)):
        failed = sum(count for failure, count in whole.failures.items() if failure.endpoint == endpoint.name)
        unplaced = sum(count for failure, count in whole.failures.items() if not failure.endpoint)
    elif whole and own:
        requests, failed = own.requests, own.failed
        unplaced = 0 if own.has_statuses else whole.failed - failed
    else:
        return Measured(None, f"no such request was found at load {level.load}")
    doubt = None
    if not whole.has_statuses:
        doubt = f"no statuses are known at load {level.load}; record with `--names`, or {_GIVE_RESULTS}"
    elif unplaced and budget.is_broken_by((failed + unplaced) / requests):
        doubt = f"{plural(unplaced, 'request')} of unknown endpoint failed at load {level.load}"
    return Measured(failed / max(requests, 1), doubt, f"{failed:,} of {requests:,}")
