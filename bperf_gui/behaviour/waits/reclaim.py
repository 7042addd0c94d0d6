"""The time that a lack of memory costs: freeing pages, and reading again what was freed."""

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import FEWEST_RECLAIMS
from bperf_gui.tables.arrays import among, column_at, group_rows, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import SOCKETS, Cause, State, Wait


def memory_spans(trace: Trace, program_of: np.ndarray) -> np.ndarray:
    """Only a program that has to free pages again and again is short of memory."""
    reclaims = trace.reclaims
    if len(reclaims) < FEWEST_RECLAIMS:
        return np.zeros(0, np.int64)
    counts = np.bincount(program_of[reclaims["thread"]], minlength=program_of.max() + 1)
    rows = np.flatnonzero((counts >= FEWEST_RECLAIMS)[program_of[trace.spans.rows["thread"]]])
    spans = rows_at(trace.spans.rows, rows)
    by_thread = group_rows(reclaims, reclaims["thread"], len(trace.threads))
    inside = Coverage(by_thread, spans["thread"], spans["start"], spans["end"]).total(
        np.ones(len(reclaims), bool)
    )
    frees = (2 * inside > spans["end"] - spans["start"]) & (spans["state"] != State.PREEMPTED)
    # A page fault lies in no call.
    in_fault = (spans["call"] == NULL) & (spans["state"] == State.BLOCKED) & trace.records(Op.READ)
    reads_again = (spans["wait"] == Wait.DISK) & (in_fault | _reads(trace, spans["call"]))
    # Past memory.high, the kernel makes the thread sleep (mem_cgroup_handle_over_high of mm/memcontrol.c).
    is_penalty = in_fault & spans["uninterruptible"] & (spans["cause"] == Cause.TIMER)
    return rows[frees | reads_again | is_penalty]


def _reads(trace: Trace, calls: np.ndarray) -> np.ndarray:
    """A call on a socket waits for the disk only to read the file that it sends."""
    kinds = column_at(trace.descriptors["kind"], column_at(trace.calls.rows["descriptor"], calls))
    return (column_at(trace.call_ops, calls) == Op.READ) | among(kinds, SOCKETS)
