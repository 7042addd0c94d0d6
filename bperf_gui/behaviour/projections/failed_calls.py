"""The system calls that fail while requests are served."""

import errno
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import AssignmentRows, CallRows
from bperf_gui.tables.state import HAS_EXIT

# From 512 on, the codes are the kernel's own, such as ERESTARTSYS (include/linux/errno.h).
_LAST_ERROR = 511
_ROUTINE = frozenset(
    {"EAGAIN", "EINTR", "ETIMEDOUT", "EINPROGRESS", "ENOTTY", "ESPIPE", "EEXIST", "ENOTCONN"}
)
"""Errors of normal operation: try again, already done, or wrong kind of file."""


class FailedCalls(NamedTuple):
    call: str
    error: str
    failures: int
    calls: int
    """All of that name that are made for requests."""
    requests: float
    """The share of the requests that have such a failure."""

    @property
    def is_routine(self) -> bool:
        return self.error in _ROUTINE


def failed_calls(behaviour: Behaviour) -> list[FailedCalls]:
    """The most frequent first."""
    trace, assignments = behaviour.trace, behaviour.service.assignments.rows
    if not len(trace.calls.rows) or not len(behaviour.requests):
        return []
    names = len(trace.call_names)
    calls, failures = np.zeros(names, np.int64), np.zeros((names, _LAST_ERROR + 1), np.int64)
    ours = behaviour.includes(assignments["request"])
    found = np.empty(len(trace.calls.rows), np.int64)  # Untouched pages take no memory.
    _count(trace.calls.rows, trace.calls.offsets, assignments, ours, calls, failures, found)
    found = np.sort(found[: failures.sum()], kind="stable")
    affected = np.bincount(found[np.diff(found, prepend=-1) > 0] >> 32, minlength=failures.size)
    listed = [
        FailedCalls(
            trace.call_names[name],
            errno.errorcode.get(error, f"error {error}").replace("EWOULDBLOCK", "EAGAIN"),
            int(failures[name, error]),
            int(calls[name]),
            float(affected.reshape(failures.shape)[name, error] / len(behaviour.requests)),
        )
        for name, error in np.argwhere(failures).tolist()
    ]
    return sorted(listed, key=lambda calls: -calls.failures)


@compiled
def _count(
    calls: CallRows,
    offsets: np.ndarray,
    assignments: AssignmentRows,
    ours: np.ndarray,
    totals: np.ndarray,
    failures: np.ndarray,
    found: np.ndarray,
) -> None:
    """Both tables are by thread and then by time. `found` gets each failure's kind and request."""
    at, thread, count = 0, -1, 0
    for row in range(len(assignments)):
        served = assignments[row]
        if not ours[row]:
            continue
        if served.thread != thread:
            thread, at = served.thread, offsets[served.thread]
        while at < offsets[thread + 1] and calls[at].start < served.end:
            call = calls[at]
            at += 1
            if call.start < served.start or not call.flags & HAS_EXIT or not 0 <= call.name < len(totals):
                continue
            totals[call.name] += 1
            if -_LAST_ERROR <= call.result < 0:
                failures[call.name, -call.result] += 1
                found[count] = (call.name * (_LAST_ERROR + 1) - call.result) << 32 | served.request
                count += 1
