"""Turns the operations of io_uring into calls, so that all I/O is followed in one way.

An operation takes no time. Output counts when it is submitted, and anything else when it completes. The
system call in which that happens is divided there, so that a thread's calls never overlap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.syscalls import FROM_MEMORY, op_of
from bperf_gui.formats.texts import key_of
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import CallRows, NoteRows
from bperf_gui.tables.arrays import among, first_slot, group_rows, hash_slots, joined_rows, record, rows_at
from bperf_gui.tables.kinds import OUTPUT_OPS, Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import CALL, HAS_ENTRY, HAS_EXIT, IN_RING, IS_PIECE, SLEPT, WHOLE

RING_EVENTS = Kind.RING_SUBMIT, Kind.RING_FILE, Kind.RING_COMPLETE

# enum io_uring_op of uapi/linux/io_uring.h: the number, the name that text shows, and the call that it is.
_OPERATIONS = (
    (1, "READV", "readv"),
    (2, "WRITEV", "writev"),
    (4, "READ_FIXED", "read"),
    (5, "WRITE_FIXED", "write"),
    (9, "SENDMSG", "sendmsg"),
    (10, "RECVMSG", "recvmsg"),
    (13, "ACCEPT", "accept"),
    (16, "CONNECT", "connect"),
    (22, "READ", "read"),
    (23, "WRITE", "write"),
    (26, "SEND", "send"),
    (27, "RECV", "recv"),
    (47, "SEND_ZC", "send"),
    (48, "SENDMSG_ZC", "sendmsg"),
)

_DONE = record(submitted="i8", completed="i8", opcode="i8", fd="i8", result="i8", thread="i4")
_PENDING = record(key="i8", submission="i8", fd="i8")


class _Pending(NamedTuple):
    """Hashed. A completion of a multishot operation has only its ring and its user data."""

    by_operation: np.ndarray
    by_user_data: np.ndarray


def with_ring_operations(
    calls: np.ndarray, notes: np.ndarray, call_index: Callable[[str], int]
) -> np.ndarray:
    """`calls` are in order of their end, and so is the result."""
    if not len(notes):
        return calls
    operations = _as_calls(_completed(notes), call_index)
    merged = joined_rows(_divided(calls, operations), operations)
    return rows_at(merged, np.lexsort((merged["start"], merged["end"])))


def _completed(notes: NoteRows) -> np.ndarray:
    slots = hash_slots(int(np.count_nonzero(notes["kind"] == Kind.RING_SUBMIT)))
    done = np.zeros(int(np.count_nonzero(notes["kind"] == Kind.RING_COMPLETE)), _DONE)
    return done[: _pair(notes, _Pending(np.zeros(slots, _PENDING), np.zeros(slots, _PENDING)), done)]


@compiled
def _slot(table: np.ndarray, key: int) -> int:
    slot = first_slot(key, len(table))
    while table[slot].submission and table[slot].key != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def _pair(notes: NoteRows, pending: _Pending, done: np.ndarray) -> int:
    count = 0
    for index in range(len(notes)):
        note = notes[index]
        operation, key = note.slot[ev.OPERATION], note.slot[ev.RING] * 31 + note.slot[ev.USER_DATA]
        own = pending.by_operation[_slot(pending.by_operation, operation)]
        alike = pending.by_user_data[_slot(pending.by_user_data, key)]
        if note.kind == Kind.RING_SUBMIT:
            own.key, own.submission, own.fd = operation, index + 1, MISSING
            alike.key, alike.submission, alike.fd = key, index + 1, MISSING
        elif note.kind == Kind.RING_FILE:
            own.fd = alike.fd = note.slot[ev.RING_VALUE]
        else:
            found = alike if operation in (0, MISSING) else own
            if found.submission:
                submission, row = notes[found.submission - 1], done[count]
                row.submitted, row.completed, row.thread = submission.time, note.time, submission.thread
                row.opcode, row.fd = submission.slot[ev.RING_VALUE], found.fd
                row.result = np.int32(note.slot[ev.RING_VALUE])
                count += 1
    return count


def _as_calls(done: np.ndarray, call_index: Callable[[str], int]) -> np.ndarray:
    """An operation on a registered file names no descriptor, and is left out."""
    calls = np.zeros(len(done), CALL)
    for number, word, call in _OPERATIONS:
        if (chosen := np.isin(done["opcode"], (number, key_of(word)))).any():
            calls["op"][chosen], calls["name"][chosen] = op_of(call), call_index(f"io_uring {call}")
    at_submission = among(calls["op"], (*OUTPUT_OPS, Op.CONNECT))
    calls["start"] = calls["end"] = np.where(at_submission, done["submitted"], done["completed"])
    calls["subject"], calls["result"], calls["thread"] = done["fd"], done["result"], done["thread"]
    calls["descriptor"], calls["flags"] = NULL, WHOLE | IN_RING
    calls["detail"][calls["op"] == Op.WRITE] = FROM_MEMORY
    kept = np.flatnonzero((calls["op"] != Op.OTHER) & (done["fd"] != MISSING) & (done["thread"] >= 0))
    return rows_at(calls, kept[np.argsort(calls["start"][kept], kind="stable")])


def _divided(calls: CallRows, operations: np.ndarray) -> np.ndarray:
    """`calls`, with each in pieces that end at the operations inside it."""
    places = np.zeros(len(calls), record(start="i8", row="i8"))
    places["start"], places["row"] = calls["start"], np.arange(len(calls))
    threads = int(max(calls["thread"].max(initial=0), operations["thread"].max(initial=0))) + 1
    by_thread = group_rows(places, calls["thread"], threads)
    outer = np.append(by_thread.rows["row"], NULL)[
        by_thread.latest(operations["thread"], operations["start"])
    ]
    inside = np.flatnonzero(np.append(calls["end"], MISSING)[outer] > operations["start"])
    inside = inside[np.argsort(outer[inside], kind="stable")]
    outer, times = outer[inside], operations["start"][inside]

    pieces, is_first = rows_at(calls, outer), np.diff(outer, prepend=NULL) != 0
    pieces["start"], pieces["end"] = np.where(is_first, pieces["start"], np.roll(times, 1)), times
    pieces["flags"] = pieces["flags"] & (SLEPT | HAS_ENTRY * is_first) | IS_PIECE
    pieces["result"] = MISSING
    # The kernel submits before it waits, so the piece before an output is no wait for work.
    pieces["op"][(pieces["op"] == Op.POLL) & among(operations["op"][inside], OUTPUT_OPS)] = Op.OTHER
    calls["start"][outer] = times
    calls["flags"][outer] = calls["flags"][outer] & (SLEPT | HAS_EXIT) | IS_PIECE
    return joined_rows(pieces, calls)
