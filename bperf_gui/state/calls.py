"""Pairs the entries and exits of system calls."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.model import Leaving
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ
from bperf_gui.state.losses import Windows
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import Appender, Room, Workspace, grown
from bperf_gui.tables.kinds import CALL_EVENTS, CLONE_OPS, FUTEX_OPS, PAIR_OPS, Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import CALL, HAS_ENTRY, HAS_EXIT, SENT_PACKET, SLEPT

_ERESTART_RESTARTBLOCK = -516


class Calls(NamedTuple):
    open: np.ndarray  # by thread
    left_cpu: np.ndarray  # by thread: since its open call began
    gaps: Windows
    ended: Room


class CallTracker:
    def __init__(self, workspace: Workspace) -> None:
        self._calls = Appender(workspace, CALL)
        self._open = np.zeros(0, CALL)
        self._left_cpu = np.zeros(0, np.bool_)

    def prepare(self, events: int, threads: int, new_threads: int, gaps: Windows) -> Calls:
        self._open = grown(self._open, threads, new_threads)
        self._left_cpu = grown(self._left_cpu, threads, new_threads)
        return Calls(self._open, self._left_cpu, gaps, self._calls.room(2 * events))

    def finish(self, threads: np.ndarray, end_ns: int, gaps: Windows) -> np.ndarray:
        """All calls, in order of their end, and then those that were still under way."""
        unfinished = self._open[np.flatnonzero(self._open["flags"][: len(threads)])]
        owners = threads[unfinished["thread"]]
        ended = np.maximum(owners["exited"], owners["died"])
        ends = np.maximum(np.where(ended == MISSING, end_ns, ended), unfinished["start"])
        unfinished["end"] = gaps.known_until(unfinished["start"], ends)
        self._calls.extend(len(unfinished))[:] = unfinished
        return self._calls.finish()


@compiled
def _begin(call: Record, row: Record, thread: int) -> None:
    call.start = call.end = row.time
    call.thread, call.name, call.op = thread, row.slot[ev.CALL], row.slot[ev.OP]
    call.subject, call.detail = row.slot[ev.SUBJECT], row.slot[ev.DETAIL]
    call.result, call.descriptor, call.flags = MISSING, NULL, 0


@compiled
def _begin_or_resume(call: Record, row: Record, thread: int) -> None:
    """`call` still holds the thread's last one, which restart_syscall goes on with after a stop."""
    op, subject, detail = call.op, call.subject, call.detail
    resumes = row.slot[ev.OP] == Op.RESTART and call.result == _ERESTART_RESTARTBLOCK
    _begin(call, row, thread)
    if resumes:
        call.op, call.subject, call.detail = op, subject, detail


@compiled
def _crosses(gaps: Windows, start: int, end: int) -> bool:
    low, high = 0, len(gaps.ends)
    while low < high:
        middle = (low + high) >> 1
        if gaps.ends[middle] <= start:
            low = middle + 1
        else:
            high = middle
    return low < len(gaps.ends) and gaps.starts[low] < end


@compiled
def _end(ended: Room, call: Record) -> None:
    ended.rows[ended.used[0]] = call
    ended.used[0] += 1
    call.flags = 0


@compiled
def track_calls(calls: Calls, row: Record, kind: int, thread: int) -> None:
    if thread < 0:
        return
    call, left_cpu = calls.open[thread], calls.left_cpu
    left_cpu[thread] |= kind == Kind.SWITCH or row.flags & ev.AFTER_GAP != 0
    if kind in CALL_EVENTS and call.flags:
        # While it stayed on a CPU that lost nothing, other CPUs' losses do not concern it.
        severed = left_cpu[thread] and _crosses(calls.gaps, call.start, row.time)
        if severed or kind == Kind.CALL_ENTRY or row.slot[ev.CALL] not in (-1, np.int64(call.name)):
            _end(calls.ended, call)
    if kind == Kind.CALL_ENTRY and row.slot[ev.CALL] >= 0:
        _begin_or_resume(call, row, thread)
        call.flags, left_cpu[thread] = HAS_ENTRY, False
    elif kind == Kind.CALL_EXIT:
        if not call.flags:
            if row.slot[ev.CALL] < 0 or row.slot[ev.OP] in CLONE_OPS:
                return
            _begin(call, row, thread)
            call.op = Op.OTHER.value if call.op in FUTEX_OPS else call.op
        if call.op in PAIR_OPS:
            call.subject, call.detail = row.slot[ev.SUBJECT], row.slot[ev.DETAIL]
        call.end, call.result = row.time, row.slot[ev.RESULT]
        call.flags |= HAS_EXIT
        _end(calls.ended, call)
    elif call.flags and kind == Kind.SWITCH and row.slot[ev.LEAVING] != Leaving.RUNNABLE:
        call.flags |= SLEPT
    elif call.flags and kind in (Kind.PACKET_OUT.value, Kind.SOCKET_SEND.value):
        call.flags |= 0 if row.flags & (IN_HARD_IRQ | IN_SOFT_IRQ) else SENT_PACKET
