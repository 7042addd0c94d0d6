"""How a contended lock is used: for how long it is held, by how many at once, and what they do meanwhile."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.execution import CONDVAR_WORD
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.state.losses import Windows
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, State, Wait

WAITING_FOR_CPU = "waiting for a CPU"
_HANDED_ON = 0.25
# Of the mean wait. Shorter ones are on other locks, such as the allocator's.
_SHORTEST_WAIT_SHARE = 0.1


@dataclass(frozen=True)
class LockUse:
    lanes: int | None
    """None where one run cannot tell."""
    hold_ns: float | None
    holder: dict[str, float]
    """What its holders do, as shares of the time, the largest first."""


def lock_use(behaviour: Behaviour, waits: np.ndarray, address: int | None) -> LockUse:
    """`waits` are the rows of the spans spent waiting for it; `address` is None for a file lock.

    A hold runs from the wake-up that grants the lock to that thread's next release within the same request.
    By Little's law, the lanes are the rate of releases while others wait, times the mean hold.
    """
    trace = behaviour.trace
    calls, spans = trace.calls.rows, rows_at(trace.spans.rows, waits)
    waiting_calls = rows_at(calls, spans["call"])
    if address is None:
        releasing = np.isin(calls["op"], [Op.FILE_UNLOCK, Op.CLOSE])
    else:
        on_word = (calls["subject"] == address) | (calls["subject"] == address + CONDVAR_WORD)
        releasing = (calls["op"] == Op.FUTEX_WAKE) & on_word
    releases = np.flatnonzero(releasing)
    if address is None:
        locked = np.isin(calls["descriptor"][releases], np.setdiff1d(waiting_calls["descriptor"], NULL))
        releases = releases[locked]
    next_release = np.append(releases, len(calls) - 1)[releases.searchsorted(spans["call"], "right")]
    next_wait = np.append(spans["call"][1:], len(calls))
    release = rows_at(calls, next_release)
    request = behaviour.request_at(spans["thread"], spans["end"])
    held = (
        releasing[next_release]
        & (next_release < next_wait)
        & (release["thread"] == spans["thread"])
        & (release["start"] > spans["end"])
        & (request == behaviour.request_at(release["thread"], release["start"]))
    )
    if not held.any():
        # Nobody who waits here releases it: the wakers do the work, each a lane.
        wakers = spans["waker"][(spans["cause"] == Cause.THREAD) & (spans["waker"] >= 0)]
        counts = np.unique(wakers, return_counts=True)[1]
        return LockUse(max(int((counts >= 0.2 * counts.max(initial=0)).sum()), 1), None, {})

    holders, starts, ends = spans["thread"][held], spans["end"][held], release["start"][held]
    hold_ns, queue = float((ends - starts).mean()), Windows.of(spans)
    if address is None:
        served = np.count_nonzero(held)
    else:
        served = np.count_nonzero(queue.holds(calls["start"][releases]))
    exclusive = address is not None and 2 * np.count_nonzero(waiting_calls["detail"] == IS_MUTEX) > len(spans)
    # Forked workers each have a mutex of their own at one address; a shared one is handed between them.
    waiters, wakers = trace.process_of(spans["thread"]), trace.process_of(spans["waker"])
    one_lock = (waiters == waiters[0]).all() or ((wakers != waiters) & (wakers != NULL)).any()
    lanes = 1 if exclusive and one_lock else max(round(served * hold_ns / max(queue.duration, 1)), 1)
    return LockUse(lanes, hold_ns, _activity(behaviour, holders, starts, ends))


def unseen_lock_use(behaviour: Behaviour, waits: np.ndarray) -> LockUse | None:
    """Where its calls were not recorded, a lock still shows: who is woken later wakes the next in line."""
    spans = rows_at(behaviour.trace.spans.rows, waits)
    lengths = spans["end"] - spans["start"]
    spans = rows_at(spans, np.flatnonzero(lengths >= _SHORTEST_WAIT_SHARE * lengths.mean()))
    wakers, times = spans["waker"], spans["end"]
    theirs = group_rows(spans, spans["thread"], len(behaviour.trace.threads)).latest(wakers, times)
    granted = times[theirs]
    same_request = behaviour.request_at(wakers, granted) == behaviour.request_at(wakers, times)
    held = (theirs >= 0) & (granted < times) & same_request
    # Those who found it free hand it on without having waited, so even a full queue has some of them.
    if not held.any() or np.count_nonzero(held) < _HANDED_ON * len(spans):
        return None
    hold_ns = float((times - granted)[held].mean())
    lanes = max(round(len(spans) * hold_ns / Windows.of(spans).duration), 1)
    return LockUse(lanes, hold_ns, _activity(behaviour, wakers[held], granted[held], times[held]))


def _activity(
    behaviour: Behaviour, threads: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> dict[str, float]:
    trace = behaviour.trace
    in_call = Coverage(trace.calls, threads, starts, ends).weights()
    syncs = rows_at(trace.calls.rows, np.flatnonzero((in_call > 0) & (trace.calls.rows["op"] == Op.SYNC)))
    syncing = Coverage(trace.spans, syncs["thread"], syncs["start"], syncs["end"]).weights()
    weights = Coverage(trace.spans, threads, starts, ends).weights() - syncing
    spans, weights = rows_at(trace.spans.rows, np.flatnonzero(weights > 0)), weights[weights > 0]
    doing = {
        "computing": spans["state"] == State.RUNNING,
        WAITING_FOR_CPU: spans["state"] == State.PREEMPTED,
        "sleeping": spans["wait"] == Wait.SLEEP,
        "waiting for the disk": spans["wait"] == Wait.DISK,
        "waiting on a peer": np.isin(spans["wait"], [Wait.SOCKET, Wait.POLL, Wait.PIPE]),
        "waiting for another lock": np.isin(spans["wait"], [Wait.FUTEX, Wait.FILE_LOCK]),
        "waiting for another thread": np.isin(spans["wait"], [Wait.JOIN, Wait.CHILD]),
    }
    times = {words: float(weights[chosen].sum()) for words, chosen in doing.items()}
    times["in fsync"] = float(syncing.sum())
    total = float((ends - starts).sum())
    return {words: time / total for words, time in sorted(times.items(), key=lambda item: -item[1]) if time}
