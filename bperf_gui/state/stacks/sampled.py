"""Ties the stacks of a sample of the waits to their spans, and lends them to the waits that have none.

Such a stack comes with a second record of the switch or the wake-up, just before or after the first.
"""

import numpy as np

from bperf_gui.state.stacks.scripts import first_spans_off_cpu
from bperf_gui.state.trace_state import TraceState
from bperf_gui.support.thresholds.stacks import ALIKE_WAITS_FACTOR
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.arrays import group_rows, record
from bperf_gui.tables.interning import Pairs
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import Cause, FdKind, State, Wait

_KEYED = record(start="i8", row="i8")


def place_sampled(trace: TraceState, switches: np.ndarray, wake_ups: np.ndarray, stacks: np.ndarray) -> None:
    """Fills in `stacks`, which has a row for each span. The others are rows of `CALL_STACK`."""
    spans = trace.spans.rows
    firsts = first_spans_off_cpu(spans)
    is_off = (spans["state"] == State.BLOCKED) | (spans["state"] == State.PREEMPTED)
    waits = np.flatnonzero(is_off & (firsts == np.arange(len(spans))))
    own = _of_switches(trace, switches, firsts)
    sites = own.copy()
    sites[waits] = _lent(spans[waits], _kinds(trace, spans[waits]), own[waits])
    stacks["call_site"] = np.where(is_off, sites[firsts], NULL)
    stacks["is_borrowed"] = (stacks["call_site"] >= 0) & (own[firsts] < 0)

    by_thread = (spans["cause"] == Cause.THREAD) | (spans["cause"] == Cause.NETWORK)
    woken = np.flatnonzero(by_thread & (spans["waker"] >= 0))
    own = _of_wake_ups(trace, wake_ups, spans[woken])
    kinds = Pairs().numbers(_kinds(trace, spans[woken]), trace.process_of(spans["waker"][woken]))
    stacks["waker_site"][woken] = lent = _lent(spans[woken], kinds, own)
    stacks["is_waker_borrowed"][woken] = (lent >= 0) & (own < 0)


def _of_switches(trace: TraceState, switches: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """By span: the stack with which its thread left the CPU at its start."""
    spans, sites = trace.spans.rows, np.full(len(firsts), NULL)
    rows = trace.spans.latest(switches["thread"], switches["start"])
    left = np.where(spans["state"][rows] == State.RUNNING, rows + 1, firsts[rows]).clip(max=len(spans) - 1)
    fits = (rows >= 0) & (spans["thread"][left] == switches["thread"])
    sites[left[fits]] = switches["call_site"][fits]
    return sites


def _of_wake_ups(trace: TraceState, wake_ups: np.ndarray, woken: np.ndarray) -> np.ndarray:
    """By span: a stack that its waker had at a wake-up in the same system call."""
    calls, of_call = trace.calls, np.full(len(trace.calls.rows) + 1, NULL)

    def during(threads: np.ndarray, times: Instants) -> np.ndarray:
        rows = calls.latest(threads, times)
        return np.where(np.append(calls.rows["end"], 0)[rows] >= times, rows, NULL)

    of_call[during(wake_ups["thread"], wake_ups["start"])] = wake_ups["call_site"]
    of_call[NULL] = NULL
    return of_call[during(woken["waker"], woken["end"])]


def _kinds(trace: TraceState, waits: np.ndarray) -> np.ndarray:
    """Numbers that are equal for waits of one process, in one system call, on one lock or peer."""
    descriptors = trace.descriptors
    # Clients come and go, each with a port of its own.
    peers = np.where(descriptors["kind"] == FdKind.ACCEPTED, 0, descriptors["peer_port"].astype(np.int64))
    peers = np.where(descriptors["name"] != MISSING, descriptors["name"], peers << 8 | descriptors["kind"])
    is_lock = (waits["wait"] == Wait.FUTEX) | (waits["wait"] == Wait.SEMAPHORE) | (waits["wait"] == Wait.JOIN)
    descriptor = np.append(trace.calls.rows["descriptor"], NULL)[waits["call"]]
    kinds = np.where(is_lock, waits["resource"], np.append(peers, NULL)[descriptor.clip(NULL)])
    call = np.append(trace.calls.rows["name"], NULL)[waits["call"]]
    for key in trace.process_of(waits["thread"]), call, waits["state"], waits["wait"]:
        kinds = Pairs().numbers(kinds, key)
    return kinds


def _lent(waits: np.ndarray, kinds: np.ndarray, own: np.ndarray) -> np.ndarray:
    """A process's threads may do different jobs, so a thread's own waits lend first."""
    in_thread = _nearest(waits, Pairs().numbers(kinds, waits["thread"]), own)
    return np.where(in_thread >= 0, in_thread, _nearest(waits, kinds, own))


def _nearest(waits: np.ndarray, kinds: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Each wait's own stack, or that of the wait of its kind whose length is nearest, if that is near."""
    lengths, lenders = np.maximum(waits["end"] - waits["start"], 1), np.flatnonzero(own >= 0)
    if not len(lenders):
        return own
    lenders = lenders[np.argsort(lengths[lenders], kind="stable")]
    keyed = np.zeros(len(lenders), _KEYED)
    keyed["start"], keyed["row"] = lengths[lenders], lenders
    by_kind = group_rows(keyed, kinds[lenders], int(kinds.max()) + 1)
    shorter = by_kind.latest(kinds, lengths)
    longer = np.where(shorter >= 0, shorter + 1, by_kind.offsets[kinds])
    both = by_kind.rows["row"][np.stack([shorter, longer]).clip(0, len(lenders) - 1)]
    apart = np.where(kinds[both] == kinds, np.abs(np.log(lengths[both] / lengths)), np.inf)
    nearest = both[apart.argmin(axis=0), np.arange(len(waits))]
    return np.where((own < 0) & (apart.min(axis=0) <= np.log(ALIKE_WAITS_FACTOR)), own[nearest], own)
