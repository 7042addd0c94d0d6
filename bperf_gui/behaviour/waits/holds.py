"""How a resource is used: by how many at once, for how long, and when someone waits for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import concurrency
from bperf_gui.behaviour.waits.file_locks import Retries
from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import HANDED_ON_SHARE, MINOR_WAKER, SHORTEST_WAIT_SHARE
from bperf_gui.tables.aliases import Instants, ThreadNumbers
from bperf_gui.tables.arrays import Grouped, column_at, group_rows, record, rows_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause

HOLD = record(start="i8", end="i8", thread="i4")


class Use(NamedTuple):
    queue: Windows
    """When someone waits for it."""
    holds: np.ndarray
    """Who has it when, as far as the trace shows."""
    lanes: int | None
    """None where one run cannot tell."""
    hold_ns: float | None
    """For each request that takes it, however often it does."""


def holds_of(starts: Instants, ends: Instants, threads: ThreadNumbers) -> np.ndarray:
    holds = np.zeros(len(starts), HOLD)
    holds["start"], holds["end"], holds["thread"] = starts, ends, threads
    return holds


def lock_use(trace: Trace, assignments: Grouped, waits: np.ndarray, holders: Sequence[np.ndarray]) -> Use:
    """`waits` are its waiters' spans, by thread and in order.

    A hold runs from the wake-up that grants the lock to the last wake-up with which that thread hands it on,
    for the same holder. Each of `holders` says, by request, who that is: a transaction holds its row across
    several. The lanes are the mean number of holds under way while someone waits.
    """
    queue, lengths = Windows.of(waits), (waits["end"] - waits["start"]).astype(float)
    # Far shorter waits are on other locks that cannot be told from this one, such as the pool's own mutex.
    waits = rows_at(
        waits, np.flatnonzero(lengths * lengths.sum() >= SHORTEST_WAIT_SHARE * (lengths**2).sum())
    )
    handed = np.flatnonzero((waits["cause"] == Cause.THREAD) & (waits["waker"] >= 0))
    wakers, times = waits["waker"][handed], waits["end"][handed]
    grants = group_rows(waits, waits["thread"], len(trace.threads)).latest(wakers, times - 1)
    granted = waits["end"][grants]
    # A lock may be released after the answer has been sent.
    releasing, taking = (_last_request(assignments, wakers, at) for at in (times, granted))
    for holder_of in holders:
        holder, taker = column_at(holder_of, releasing), column_at(holder_of, taking)
        had_waited = (grants >= 0) & (granted < times) & (holder != NULL) & (holder == taker)
        if np.count_nonzero(had_waited) > HANDED_ON_SHARE * len(handed):
            break
    else:
        # The wakers never wait here. If they serve no requests, it is their work queue, and each is a lane.
        counts = np.unique(wakers, return_counts=True)[1]
        lanes = max(int((counts >= MINOR_WAKER * counts.max(initial=0)).sum()), 1)
        is_sure = lanes == 1 or 2 * np.count_nonzero(releasing == NULL) > len(releasing)
        return Use(queue, holds_of(times[:0], times[:0], wakers[:0]), lanes if is_sure else None, None)

    # One release may wake many threads, so group them by holder. If its request is cut, use its last wait.
    cut = -2 - (grants * len(trace.threads) + wakers + len(trace.threads))
    keys = np.where(had_waited, grants, np.where(releasing == NULL, cut, len(waits) + releasing))
    latest_first = np.argsort(-times, kind="stable")
    last = latest_first[np.unique(keys[latest_first], return_index=True)[1]]
    known = had_waited[last]
    seen = (times - granted)[last[known]]
    hold_ns = float(seen.sum() / len(np.unique(releasing[last[known]])))
    holds = holds_of(
        np.where(known, granted[last], times[last] - int(seen.mean())), times[last], wakers[last]
    )
    if _is_one_mutex(trace, waits):
        return Use(queue, holds, 1, hold_ns)
    lanes = round(queue.overlaps(holds["start"], holds["end"]).sum() / max(queue.duration, 1))
    return Use(queue, holds, max(lanes, 1), hold_ns)


def _last_request(assignments: Grouped, threads: ThreadNumbers, times: Instants) -> np.ndarray:
    return column_at(assignments.rows["request"], assignments.latest(threads, times))


def _is_one_mutex(trace: Trace, waits: np.ndarray) -> bool:
    calls = trace.calls.rows
    if not len(calls) or 2 * np.count_nonzero(calls["detail"][waits["call"]] == IS_MUTEX) <= len(waits):
        return False
    # Forked workers each have a mutex of their own at one address; a shared one is handed between them.
    waiters, wakers = trace.process_of(waits["thread"]), trace.process_of(waits["waker"])
    one_address = len(np.unique(calls["subject"][waits["call"]])) == 1
    return one_address and bool(
        (waiters == waiters[0]).all() or ((wakers != waiters) & (wakers != NULL)).any()
    )


def go_lock_use(waits: np.ndarray, holds: np.ndarray) -> Use:
    """Of a lock among goroutines, whose holds each have their request or NULL."""
    queue, requests = Windows.of(waits), holds["request"]
    lanes = round(queue.overlaps(holds["start"], holds["end"]).sum() / max(queue.duration, 1))
    holders = len(np.unique(requests[requests != NULL])) + np.count_nonzero(requests == NULL)
    hold_ns = float((holds["end"] - holds["start"]).sum() / holders)
    return Use(queue, holds_of(holds["start"], holds["end"], holds["thread"]), max(lanes, 1), hold_ns)


def retried_lock_use(waits: np.ndarray, retries: Retries, chosen: np.ndarray) -> Use:
    """A file lock that refuses others has one holder."""
    found = chosen & (retries.holders != NULL)
    found = np.flatnonzero(found)[np.unique(retries.held_from[found], return_index=True)[1]]
    holds = holds_of(retries.held_from[found], retries.held_until[found], retries.holders[found])
    return Use(
        Windows.of(waits), holds, 1, float((holds["end"] - holds["start"]).mean()) if len(holds) else None
    )


def pool_use(waiting: np.ndarray, served: np.ndarray, full_share: float) -> Use:
    """From the stages in which a program's requests wait for a thread, and those in which they have one."""
    queue, holds = Windows.of(waiting), holds_of(served["start"], served["end"], served["thread"])
    if not len(served):
        return Use(queue, holds, None, None)
    times, busy = concurrency(served["start"], served["end"])
    time_at = np.bincount(busy[:-1], np.diff(queue.covered_until(times)))
    lanes = int(np.cumsum(time_at).searchsorted((1 - full_share) * time_at.sum()))
    hold_ns = float(
        (served["end"] - served["start"]).sum() / (1 + np.count_nonzero(np.diff(served["request"])))
    )
    return Use(queue, holds, max(lanes, 1), hold_ns)
