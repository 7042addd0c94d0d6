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
    calls = np.zeros(len(trace.call_names), np.int64)
    ours = behaviour.includes(assignments["request"])
    found = trace.workspace.zeros(len(trace.calls.rows), np.int64)  # Untouched pages take no memory.
    count = _count(trace.calls.rows, trace.calls.offsets, assignments, ours, calls, found)
    found = np.sort(found[:count], kind="stable")
    kinds, failures = np.unique(found >> 32, return_counts=True)
    affected = np.unique(found[np.diff(found, prepend=-1) > 0] >> 32, return_counts=True)[1]
    listed = []
    for kind, failed, requests in zip(kinds.tolist(), failures.tolist(), affected.tolist(), strict=True):
        name, error = divmod(kind, _LAST_ERROR + 1)
        code = errno.errorcode.get(error, f"error {error}").replace("EWOULDBLOCK", "EAGAIN")
        share = requests / len(behaviour.requests)
        listed.append(FailedCalls(trace.call_names[name], code, failed, int(calls[name]), share))
    return sorted(listed, key=lambda calls: -calls.failures)


@compiled
def _count(
    calls: CallRows,
    offsets: np.ndarray,
    assignments: AssignmentRows,
    ours: np.ndarray,
    totals: np.ndarray,
    found: np.ndarray,
) -> int:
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
                found[count] = (call.name * (_LAST_ERROR + 1) - call.result) << 32 | served.request
                count += 1
    return count
