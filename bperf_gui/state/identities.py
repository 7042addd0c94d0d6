"""Gives each thread an identity of its own, and each event its thread."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.model import Leaving
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.formats.texts import is_text
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.thresholds.fixed import RUNS_AFTER_EXIT_NS
from bperf_gui.tables.aliases import ThreadRows
from bperf_gui.tables.arrays import grown, record
from bperf_gui.tables.kinds import TASK_EVENTS, Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import IDLE, THREAD

PID_MAX = 1 << 22

# A context's name can be stale: ftrace prints a tid's last one, and LTTng-UST its first.
FROM_CONTEXT, FROM_PAYLOAD, FROM_EXEC = 1, 2, 3

MOST_THREADS_IN_AN_EVENT = 4


class Register(NamedTuple):
    threads: np.ndarray
    by_tid: np.ndarray  # row + 1
    on_cpu: np.ndarray
    totals: np.ndarray


class IdentityTracker:
    def __init__(self) -> None:
        totals = np.zeros(1, record(threads="i8", namespaces="?"))
        by_tid, on_cpu = np.zeros(PID_MAX + 1, np.int32), np.full(MAX_CPUS, NULL, np.int32)
        self._register = Register(np.zeros(0, THREAD), by_tid, on_cpu, totals)

    @property
    def threads(self) -> np.ndarray:
        return self._register.threads[: self._register.totals["threads"][0]]

    def prepare(self, new_threads: int) -> Register:
        room = grown(self._register.threads, len(self.threads), new_threads)
        self._register = self._register._replace(threads=room)
        return self._register


@compiled
def _add_thread(register: Register, tid: int, time: int) -> int:
    index = register.totals[0].threads
    register.totals[0].threads += 1
    register.by_tid[tid] = index + 1
    thread = register.threads[index]
    thread.tid, thread.last_seen, thread.name = tid, time, MISSING
    thread.born = thread.exited = thread.died = MISSING
    thread.pid = thread.virtual_tid = -1
    thread.parent = thread.leader = NULL
    return index


@compiled
def _identify(register: Register, tid: int, time: int) -> int:
    if not 0 < tid <= PID_MAX:
        return IDLE if tid == 0 else NULL
    index = register.by_tid[tid] - 1
    if index < 0:
        return _add_thread(register, tid, time)
    thread = register.threads[index]
    if thread.died != MISSING and time - thread.died > RUNS_AFTER_EXIT_NS:
        return _add_thread(register, tid, time)
    return index


@compiled
def _name(threads: ThreadRows, index: int, name: int) -> None:
    if index >= 0 and is_text(name):
        threads[index].name, threads[index].name_rank = name, FROM_PAYLOAD


@compiled
def _join_process(register: Register, index: int, pid: int, time: int) -> None:
    if index >= 0 and 0 < pid <= PID_MAX and register.threads[index].pid < 0:
        # A thread group keeps its leader after that has exited, so it gets no new identity.
        leader = register.by_tid[pid] - 1
        register.threads[index].pid = pid
        register.threads[index].leader = leader if leader >= 0 else _add_thread(register, pid, time)


@compiled
def _by_virtual_tid(register: Register, row: Record, current: int) -> int:
    """The thread of an event that has only a pid namespace's ids. Prefers the CPU's running thread."""
    tid = row.tid
    namesake = register.by_tid[tid] - 1 if tid <= PID_MAX else NULL
    proven = namesake >= 0 and register.threads[namesake].virtual_tid == tid
    if current < 0:
        if register.totals[0].namespaces and not proven:
            return NULL
        index = _identify(register, tid, row.time)
        _join_process(register, index, row.pid, row.time)
        return index
    thread = register.threads[current]
    # A thread can move between picking its buffer and reading the clock. But a child that was forked
    # without LTTng's wrapper goes on logging its parent's ids.
    if thread.tid != tid and proven and thread.parent != namesake and thread.virtual_tid != tid:
        return namesake
    thread.virtual_tid = tid
    if thread.tid == tid:
        _join_process(register, current, row.pid, row.time)
    elif not proven:
        register.totals[0].namespaces = True
    return current


@compiled
def _switch(register: Register, row: Record) -> None:
    previous = row.slot[ev.PREV] = _identify(register, row.slot[ev.PREV], row.time)
    following = row.slot[ev.NEXT] = _identify(register, row.slot[ev.NEXT], row.time)
    _name(register.threads, previous, row.slot[ev.PREV_NAME])
    _name(register.threads, following, row.slot[ev.NEXT_NAME])
    if previous >= 0 and row.slot[ev.LEAVING] == Leaving.DEAD:
        register.threads[previous].died = row.time
    if following >= 0:
        thread = register.threads[following]
        thread.died, thread.has_run, thread.last_seen = MISSING, True, row.time


@compiled
def _birth(register: Register, row: Record, maker: int) -> int:
    tid = row.slot[ev.TARGET]
    if not 0 < tid <= PID_MAX:
        return NULL
    if row.slot[ev.PARENT] != MISSING:
        maker = _identify(register, row.slot[ev.PARENT], row.time)
    # Up to three events announce one birth.
    index = register.by_tid[tid] - 1
    if index < 0 or register.threads[index].has_run:
        index = _add_thread(register, tid, row.time)
    child = register.threads[index]
    if child.born == MISSING:
        child.born = row.time
        if 0 <= maker < index:
            child.parent, child.origin = maker, register.threads[maker].cloning
    if row.slot[ev.CLONE_FLAGS] != MISSING:
        is_thread = row.slot[ev.CLONE_FLAGS] & ev.CLONE_THREAD
        child.origin = Op.NEW_THREAD.value if is_thread else Op.NEW_PROCESS.value
    return index


@compiled
def _exec(register: Register, row: Record) -> int:
    tid, old_tid = row.slot[ev.TARGET], row.slot[ev.OLD_TID]
    index = _identify(register, tid if old_tid == MISSING else old_tid, row.time)
    if index >= 0 and 0 < tid <= PID_MAX:
        thread = register.threads[index]
        if thread.tid != tid:  # it takes over from its leader
            _join_process(register, index, tid, row.time)
            register.by_tid[thread.tid], register.by_tid[tid] = 0, index + 1
            thread.tid = tid
        thread.has_execed = True
        if is_text(row.slot[ev.TARGET_NAME]):
            thread.name, thread.name_rank = row.slot[ev.TARGET_NAME], FROM_EXEC
    return index


@compiled
def _about_thread(register: Register, row: Record, kind: int, owner: int) -> None:
    if kind == Kind.EXEC:
        row.slot[ev.TARGET] = _exec(register, row)
        return
    if kind == Kind.BIRTH:
        target = _birth(register, row, owner)
    elif kind == Kind.RENAME and row.slot[ev.TARGET] == MISSING:
        # Some kernels do not say whose name changes. Only prctl is sure to be the
        # caller's own; after any other call, its next event tells.
        target = owner if owner >= 0 and register.threads[owner].cloning == Op.RENAME else NULL
        if owner >= 0 and register.threads[owner].name_rank == FROM_PAYLOAD:
            register.threads[owner].name_rank = FROM_CONTEXT
    else:
        target = _identify(register, row.slot[ev.TARGET], row.time)
    row.slot[ev.TARGET] = target
    _name(register.threads, target, row.slot[ev.TARGET_NAME])
    _join_process(register, target, row.slot[ev.TARGET_PID], row.time)
    if kind == Kind.EXIT and target >= 0:
        register.threads[target].exited, register.threads[target].has_run = row.time, True


@compiled
def track_identities(register: Register, row: Record, kind: int) -> int:
    """The event's thread. Slots that held a tid now hold a thread too."""
    owner, on_cpu = NULL, register.on_cpu
    if row.cpu >= 0:
        if row.flags & ev.AFTER_GAP:
            on_cpu[row.cpu] = NULL
        owner = on_cpu[row.cpu]
    if row.tid >= 0 and row.flags & ev.VIRTUAL_IDS:
        owner = _by_virtual_tid(register, row, owner)
    elif row.tid >= 0:
        if kind != Kind.EXEC or owner < 0:
            owner = _identify(register, row.tid, row.time)
        _join_process(register, owner, row.pid, row.time)
    if kind == Kind.SWITCH:
        _switch(register, row)
        owner = row.slot[ev.PREV]
        if row.cpu >= 0:
            on_cpu[row.cpu] = row.slot[ev.NEXT]
    elif kind in TASK_EVENTS:
        _about_thread(register, row, kind, owner)
    if owner >= 0:
        thread = register.threads[owner]
        thread.last_seen, thread.has_run = row.time, True
        if row.comm != MISSING and thread.name_rank <= FROM_CONTEXT:
            thread.name, thread.name_rank = row.comm, FROM_CONTEXT
        if kind == Kind.CALL_ENTRY:
            thread.cloning = row.slot[ev.OP]
    return owner
