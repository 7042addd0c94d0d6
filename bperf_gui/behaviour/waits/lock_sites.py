"""Tells locks apart by the stacks of their waits, where addresses cannot.

The JVM parks each waiter on a futex of its own, and a table of locks has many addresses. Their waits are one
lock if they are in one function of the program, or if a waiter in one function is woken from the other.
"""

import itertools

import numpy as np

from bperf_gui.behaviour.waits.runtimes import runtime_work
from bperf_gui.state.stacks.model import Stacks
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import NAMED_WAITS_SHARE, SHARED_WAKE_UPS
from bperf_gui.tables.origin import Origin


def lock_sites(trace: Trace, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """For spans that otherwise count as one lock: each one's place among the names, of which one is empty."""
    stacks, spans = trace.stacks, trace.spans.rows
    # Only some waits have Python's frames, which would make two locks of one.
    taken = stacks.of_spans[rows]
    sites, which = np.unique(
        np.column_stack([taken["native_site"], taken["waker_site"]]), return_inverse=True
    )
    found = [_site(stacks, site) for site in sites.tolist()]
    names, of_site = np.unique(np.array(["", *(name for name, _ in found)], object), return_inverse=True)
    waiter, waker = of_site[1:][which.reshape(-1, 2)].T
    is_runtime = np.zeros(len(names), bool)
    is_runtime[of_site[1:]] = [runtime for _, runtime in found]
    waited = np.bincount(waiter, spans["end"][rows] - spans["start"][rows], len(names))
    own = waited * ~is_runtime
    if own[1:].sum() < NAMED_WAITS_SHARE * own.sum():
        return np.where(is_runtime[waiter], waiter, 0), names.tolist()

    lock = np.arange(len(names))
    pairs, counts = np.unique(waiter * len(names) + waker, return_counts=True)
    waits = np.bincount(waiter, minlength=len(names))
    for (first, other), count in zip(
        (divmod(pair, len(names)) for pair in pairs.tolist()), counts, strict=True
    ):
        if first and other and own[first] and own[other] and count >= SHARED_WAKE_UPS * waits[first]:
            lock[lock == lock[other]] = lock[first]
    # Each lock goes by the function that waits for it most, and takes in the few waits that have no name.
    longest = {int(lock[name]): name for name in np.argsort(waited, kind="stable").tolist()}
    leader = np.array([longest[lock_number] for lock_number in lock.tolist()])
    leader[0] = leader[own.argmax()] if own.any() else 0
    return leader[waiter], names.tolist()


def _site(stacks: Stacks, call_site: int) -> tuple[str, bool]:
    """The runtime's own work, or else the program's innermost function; and whether it is the first."""
    frames = [frame for frame in stacks.stack(call_site) if frame.function and frame.origin != Origin.KERNEL]
    inside = list(itertools.takewhile(lambda frame: frame.origin != Origin.PROGRAM, frames))
    if work := runtime_work(frame.name for frame in inside):
        return work.value, True
    return (frames[len(inside)].name if len(inside) < len(frames) else ""), False
