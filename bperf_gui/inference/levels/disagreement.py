"""Where the clients' figures and ours differ, and why."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.behaviour.counters import Count, Doubt
from bperf_gui.inference.levels.level import Level, Run, levels_of
from bperf_gui.results.model import Results
from bperf_gui.support.thresholds import results as limits
from bperf_gui.support.units import milliseconds, number, plural


class Disagreement(NamedTuple):
    doubt: Doubt
    load: int
    counted: Count
    sentence: str


def with_disagreements(runs: Sequence[Run]) -> list[Run]:
    """Each as a counter of its level's runs, with its reason."""
    found = {disagreement.load: disagreement for disagreement in _disagreements(levels_of(runs))}
    return [
        dataclasses.replace(
            run, counts={**run.counts, own.doubt: own.counted}, reasons={own.doubt: own.sentence}
        )
        if (own := found.get(run.load))
        else run
        for run in runs
    ]


def _disagreements(levels: Sequence[Level]) -> list[Disagreement]:
    told = [level for level in levels if level.clients and not level.goes_by_clients]
    least_gap = min((gap for level in told if (gap := _gap_ms(level)) is not None), default=0)
    found = []
    for level in told:
        by_count = _by_count(level)
        # The means of different requests differ for that reason alone.
        found.append(by_count or _by_latency(level, max(least_gap, 0) if len(told) > 1 else None))
    return [disagreement for disagreement in found if disagreement]


def _expected(level: Level) -> float:
    """The answers that the clients had while the traces ran."""
    total = 0.0
    for run in level.runs:
        assert run.clients
        results, traced = run.clients.results, (run.end_ns - run.start_ns) / 1e9
        total += results.answered * min(traced / (results.seconds or traced or 1), 1)
    return total


def _by_count(level: Level) -> Disagreement | None:
    clients, expected = level.clients, _expected(level)
    assert clients
    # A tester that stops on time does not count the requests that are then under way.
    slack = limits.COUNT_TOLERANCE * expected + len(level.runs) * (clients.connections or 2)
    during = " while the trace ran" if expected < clients.answered - slack else ""
    counts = (
        f"At load {level.load}, {clients.tester} had {'about ' if during else ''}"
        f"{plural(round(expected), 'answer')}{during}, and the trace shows {number(level.requests)}"
    )
    if level.requests < expected - slack:
        why = (
            "events were lost"
            if level.has_gaps
            else "another machine or program served the rest, or several requests went in one message"
        )
        return Disagreement(
            Doubt.UNSEEN_REQUESTS,
            level.load,
            Count(round(expected) - level.requests, round(expected)),
            f"{counts}: {why}.",
        )
    if level.requests <= expected + slack or clients.in_transactions:
        return None
    each = level.requests / max(expected, 1)
    why = (
        f"each of its requests seems to take {round(each)} exchanges with this program"
        if round(each) > 1 and abs(each - round(each)) < limits.COUNT_TOLERANCE
        else "the others come from other clients, or are warm-ups, redirects or retries that it does not list"
    )
    return Disagreement(
        Doubt.OTHER_REQUESTS,
        level.load,
        Count(level.requests - round(expected), level.requests),
        f"{counts}: {why}.",
    )


def comparable_ms(level: Level) -> float | None:
    """Our mean of the same requests as the clients' mean."""
    if level.goes_by_clients:
        return None
    clients = level.clients
    latency = (level if not clients or clients.latency_has_failures else level.succeeded).latency
    return latency.mean if latency else None


def _gap_ms(level: Level) -> float | None:
    """What the clients wait beyond our latency, less what the tester itself accounts for."""
    clients, ours = level.clients, comparable_ms(level)
    if not clients or clients.latency_ms is None or ours is None or clients.in_transactions:
        return None
    if level.succeeded.main.latency_has_failures and not clients.latency_has_failures:
        return None
    return clients.latency_ms - ours - _own_queue_ms(clients)


def _own_queue_ms(clients: Results) -> float:
    """By Little's law, its connections bound the true mean. What it reports beyond that is its correction."""
    if clients.queued_ms is not None:
        return clients.queued_ms
    if clients.corrects_latency and clients.connections and clients.seconds and clients.latency_ms:
        return max(clients.latency_ms - 1e3 * clients.connections * clients.seconds / clients.requests, 0)
    return 0


def _by_latency(level: Level, least_gap: float | None) -> Disagreement | None:
    clients, ours, gap = level.clients, comparable_ms(level), _gap_ms(level)
    if not clients or gap is None or ours is None or clients.latency_ms is None:
        return None
    theirs = clients.latency_ms
    tolerance = max(limits.LATENCY_TOLERANCE * theirs, limits.FINEST_MEAN_MS)
    means = (
        f"At load {level.load}, {clients.tester} saw a mean of {milliseconds(theirs)}, and the trace shows "
        f"{milliseconds(ours)}"
    )
    count = Count(*(round(time * level.requests) for time in (abs(theirs - ours), max(theirs, ours))))
    if theirs < ours - tolerance:
        why = "it leaves out a part of each request, such as connecting, or the slowest requests"
        return Disagreement(Doubt.CLIENTS_FASTER, level.load, count, f"{means}: {why}.")
    if theirs <= ours + tolerance:
        return None
    connecting = min(clients.connect_ms or 0, max(gap, 0))
    rest = max(gap - connecting, 0)
    steady = min(least_gap or 0, rest)
    if not level.has_arrivals:
        beyond = "before the program reads a request, which the trace shows only with TCP's events"
    elif least_gap is None:
        beyond = "in the network, or in the load generator"
    else:
        beyond = "in a queue that grows with the load, in the load generator or on the way to this machine"
    parts = {
        "in the load generator's own queue, as it counts from when a request was due": _own_queue_ms(clients),
        "in connecting": connecting,
        "in the network and the load generator, as at every load": steady,
        beyond: rest - steady,
    }
    said = [
        f"{milliseconds(time)} {where}"
        for where, time in sorted(parts.items(), key=lambda part: -part[1])
        if time >= limits.LATENCY_TOLERANCE * (theirs - ours)
    ]
    has_grown = least_gap is not None and rest - steady > tolerance
    doubt = Doubt.QUEUE_OUTSIDE if has_grown else Doubt.TIME_OUTSIDE
    return Disagreement(doubt, level.load, count, f"{means}. Its clients also spend {'; and '.join(said)}.")
