"""Follows descriptors through the calls that make, copy, use and close them, and across forks."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.aliases import CallRows, DescriptorRows, NoteRows, ProcessRows, ThreadRows
from bperf_gui.tables.arrays import (
    Appender,
    Room,
    Workspace,
    first_slot,
    hash_slots,
    new_row,
    record,
)
from bperf_gui.tables.kinds import (
    DESCRIPTOR_OPS,
    INPUT_OPS,
    OPEN_OPS,
    OUTPUT_OPS,
    PAIR_OPS,
    SOCKET_OPS,
    Kind,
    Op,
)
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import DESCRIPTOR, HAS_ENTRY, SENT_PACKET, SOCKETS, FdKind

_EBADF, _EISCONN, _EINPROGRESS = -9, -106, -115
_AF_NETLINK = 16
_SOCK_TYPE, _SOCK_DGRAM = 0xF, 2
_STEP = 1 << 15
_FORK_DEPTH = 16
_WIDEST_RANGE = 1 << 20  # the kernel's default limit on a process's descriptors

_BINDING = record(key="i8", since="i8", until="i8", descriptor="i4", earlier="i4", inherited="?")
"""A descriptor under one number in one process. `earlier` is the last binding of that number."""


class _Tables(NamedTuple):
    descriptors: Room
    bindings: Room
    latest: np.ndarray  # hashed by key: binding + 1
    highest: np.ndarray  # by process: its highest number so far
    keys: np.ndarray  # one number: how many `latest` holds


def track_descriptors(
    calls: np.ndarray, threads: np.ndarray, processes: np.ndarray, workspace: Workspace
) -> np.ndarray:
    """The descriptors. Fills in each call's; `calls` are in order of their end."""
    descriptors, bindings = Appender(workspace, DESCRIPTOR), Appender(workspace, _BINDING)
    latest, highest, keys = np.zeros(0, np.int32), np.zeros(len(processes), np.int32), np.zeros(1, np.int64)
    for begin in range(0, len(calls), _STEP):
        step = calls[begin : begin + _STEP]
        most, known = 2 * len(step), latest[:0]
        if len(latest) < hash_slots(int(keys[0]) + most):
            known, latest = latest[latest > 0], workspace.zeros(hash_slots(2 * int(keys[0]) + most), np.int32)
        tables = _Tables(descriptors.room(most), bindings.room(most), latest, highest, keys)
        if len(known):
            _rehash(tables, known)
        _track(step, threads, processes, tables)
    found = descriptors.finish()
    _close_at_exit(bindings.finish(), found, processes)
    _forget_refused(calls, found, np.zeros(len(found), np.bool_))
    return found


def apply_state_dump(
    descriptors: DescriptorRows, notes: NoteRows, threads: ThreadRows, texts: dict[int, str]
) -> None:
    """Says what the descriptors are that were open before the trace began, where LTTng listed them."""
    listed = notes["slot"][notes["kind"] == Kind.DESCRIPTOR_INFO].tolist()
    if not listed:
        return
    owners = [row for row in notes["slot"][notes["kind"] == Kind.THREAD_INFO].tolist() if row[ev.TARGET] >= 0]
    # To 2.11 the list names the process; since then, a table that its threads point to.
    process_of = {
        key: int(threads["process"][row[ev.TARGET]])
        for row in owners
        for key in (row[ev.TARGET_PID], row[ev.FILE_TABLE])
    }
    names = {
        (process_of.get(max(row[ev.TARGET_PID], row[ev.FILE_TABLE])), row[ev.FD]): row[ev.FILE_NAME]
        for row in listed
    }
    for index in np.flatnonzero(descriptors["kind"] == FdKind.UNKNOWN):
        descriptor = descriptors[index]
        descriptor["name"] = names.pop((int(descriptor["process"]), int(descriptor["fd"])), MISSING)
        name = texts.get(int(descriptor["name"]), "")
        for prefix, kind in ("socket:", FdKind.SOCKET), ("pipe:", FdKind.PIPE), ("/", FdKind.FILE):
            if name.startswith(prefix):
                descriptor["kind"] = kind


def _close_at_exit(bindings: np.ndarray, descriptors: DescriptorRows, processes: np.ndarray) -> None:
    """An exit closes all that a process still holds."""
    held = bindings[bindings["until"] == MISSING]
    holders = processes[held["key"] >> 32]
    order = np.argsort(holders["died"], kind="stable")
    order = order[holders["died"][order] != MISSING]
    released, holders = held["descriptor"][order], holders[order]
    np.subtract.at(descriptors["holders"], released, 1)
    later = holders["died"] > descriptors["closed"][released]
    descriptors["closed"][released[later]] = holders["died"][later]
    descriptors["closer"][released[later]] = holders["main"][later]
    descriptors["closed"][descriptors["holders"] > 0] = MISSING


@compiled
def _forget_refused(calls: CallRows, descriptors: DescriptorRows, established: np.ndarray) -> None:
    """A trace lacks the result of a non-blocking connect. A socket that was closed unused has failed."""
    sees_data = False
    for call in calls:
        moves_data = call.op in INPUT_OPS or call.op in OUTPUT_OPS or call.op == Op.PEEK
        sees_data |= moves_data
        if call.descriptor >= 0:
            connected = call.op == Op.CONNECT and call.result in (0, _EISCONN)
            established[call.descriptor] |= connected or (moves_data and call.result > 0)
    for index in range(len(established) if sees_data else 0):
        descriptor = descriptors[index]
        if descriptor.kind == FdKind.CONNECTED and descriptor.closed != MISSING and not established[index]:
            descriptor.kind = FdKind.SOCKET.value


@compiled
def _slot(tables: _Tables, key: int) -> int:
    slot = first_slot(key, len(tables.latest))
    while tables.latest[slot] and tables.bindings.rows[tables.latest[slot] - 1].key != key:
        slot = (slot + 1) & (len(tables.latest) - 1)
    return slot


@compiled
def _rehash(tables: _Tables, known: np.ndarray) -> None:
    for entry in known:
        tables.latest[_slot(tables, tables.bindings.rows[entry - 1].key)] = entry


@compiled
def _binding_at(tables: _Tables, key: int, time: int) -> int:
    """The last one made by that time: a close can return after its number has been given out again."""
    binding = tables.latest[_slot(tables, key)] - 1
    while binding >= 0 and tables.bindings.rows[binding].since > time:
        binding = tables.bindings.rows[binding].earlier
    return binding


@compiled
def _bind(tables: _Tables, key: int, descriptor: int, since: int) -> int:
    index, slot = tables.bindings.used[0], _slot(tables, key)
    tables.keys[0] += tables.latest[slot] == 0
    binding = new_row(tables.bindings)
    binding.key, binding.descriptor, binding.since, binding.until = key, descriptor, since, MISSING
    binding.earlier, tables.latest[slot] = tables.latest[slot] - 1, index + 1
    tables.descriptors.rows[descriptor].holders += 1
    tables.highest[key >> 32] = max(tables.highest[key >> 32], key & 0xFFFFFFFF)
    return index


@compiled
def _create(tables: _Tables, key: int, kind: int, call: Record) -> int:
    """A new descriptor's binding. An UNKNOWN one was made by a call that is not in the trace."""
    index = tables.descriptors.used[0]
    descriptor = new_row(tables.descriptors)
    descriptor.process, descriptor.fd, descriptor.kind = key >> 32, key & 0xFFFFFFFF, kind
    descriptor.opener, descriptor.closer, descriptor.closed = call.thread, NULL, MISSING
    descriptor.name, descriptor.connection = call.subject if call.op == Op.OPEN else MISSING, NULL
    descriptor.opened = MISSING if kind == FdKind.UNKNOWN else call.end
    return _bind(tables, key, index, descriptor.opened)


@compiled
def _release(tables: _Tables, index: int, call: Record) -> None:
    if index >= 0 and tables.bindings.rows[index].until == MISSING:
        tables.bindings.rows[index].until = call.start
        descriptor = tables.descriptors.rows[tables.bindings.rows[index].descriptor]
        descriptor.holders -= 1
        if call.start > descriptor.closed:
            descriptor.closed, descriptor.closer = call.start, call.thread


@compiled
def _in_use(tables: _Tables, processes: ProcessRows, key: int, call: Record) -> int:
    """The binding that a call uses: the process's own, one that it inherited, or one not seen before."""
    index = _binding_at(tables, key, call.start)
    if index >= 0 and not MISSING < tables.bindings.rows[index].until <= call.start:
        return index
    process = processes[key >> 32]
    for _ in range(_FORK_DEPTH if index < 0 else 0):
        if process.parent == NULL:
            break
        theirs = _binding_at(tables, process.parent << 32 | key & 0xFFFFFFFF, process.born)
        if theirs >= 0:
            if MISSING < tables.bindings.rows[theirs].until < process.born:
                break
            index = _bind(tables, key, tables.bindings.rows[theirs].descriptor, process.born)
            tables.bindings.rows[index].inherited = True
            return index
        process = processes[process.parent]
    return _create(tables, key, FdKind.UNKNOWN.value, call)


@compiled
def _made(tables: _Tables, process_key: int, call: Record) -> None:
    kind = FdKind.OTHER.value
    if call.op == Op.ACCEPT:
        kind = FdKind.ACCEPTED.value
    elif call.op == Op.OPEN:
        kind = FdKind.FILE.value
    elif call.op == Op.SOCKET and call.subject != _AF_NETLINK:
        kind = FdKind.SOCKET.value
    call.descriptor = tables.bindings.rows[_create(tables, process_key | call.result, kind, call)].descriptor
    if call.op == Op.SOCKET:
        tables.descriptors.rows[call.descriptor].datagram = call.detail & _SOCK_TYPE == _SOCK_DGRAM


@compiled
def _learn_from_use(descriptor: Record, call: Record) -> None:
    if call.op == Op.LISTEN:
        descriptor.kind = FdKind.LISTENER.value
    elif call.op == Op.CONNECT and call.result in (0, _EINPROGRESS):
        if descriptor.kind in (FdKind.UNKNOWN.value, FdKind.SOCKET.value):
            descriptor.kind, descriptor.peer_port = FdKind.CONNECTED.value, call.detail
            descriptor.opened, descriptor.opener = call.start, call.thread
    elif descriptor.kind == FdKind.UNKNOWN and call.result >= 0:
        sent_packet = call.op == Op.WRITE and call.flags & SENT_PACKET
        if sent_packet or call.op in SOCKET_OPS:
            descriptor.kind = FdKind.SOCKET.value


@compiled
def _close_range(tables: _Tables, process_key: int, first: int, call: Record) -> None:
    last = min(call.detail, tables.highest[process_key >> 32], first + _WIDEST_RANGE)
    for fd in range(first, last + 1):
        _release(tables, _binding_at(tables, process_key | fd, call.start), call)


@compiled
def _settle_direction(tables: _Tables, processes: np.ndarray, process_key: int, call: Record) -> None:
    """splice and sendfile count as a write to their target, unless they fill a pipe from a socket."""
    index = tables.bindings.rows[_in_use(tables, processes, process_key | call.detail, call)].descriptor
    source, target = tables.descriptors.rows[index], tables.descriptors.rows[call.descriptor]
    if source.kind in SOCKETS or (source.kind == FdKind.UNKNOWN and target.kind == FdKind.PIPE):
        if target.kind == FdKind.UNKNOWN and call.result > 0:
            target.kind = FdKind.PIPE.value
        call.op, call.descriptor, call.subject = Op.READ.value, index, call.detail


@compiled
def _track(calls: CallRows, threads: ThreadRows, processes: np.ndarray, tables: _Tables) -> None:
    for call in calls:
        if not (call.op in OPEN_OPS or call.op in PAIR_OPS or call.op in DESCRIPTOR_OPS):
            continue
        if call.result == _EBADF:
            continue
        process_key = threads[call.thread].process << 32
        gives_number = 0 <= call.result < 1 << 31
        if call.op in OPEN_OPS:
            if gives_number:
                _made(tables, process_key, call)
            continue
        fd = np.int64(np.int32(call.subject))
        if call.subject == MISSING or fd < 0:
            continue
        if call.op in PAIR_OPS:
            kind = FdKind.PIPE.value if call.op == Op.PIPE else FdKind.SOCKET.value
            if call.result == 0 and call.detail >= 0:
                _create(tables, process_key | fd, kind, call)
                _create(tables, process_key | call.detail, kind, call)
        elif call.op == Op.CLOSE:
            index = _binding_at(tables, process_key | fd, call.start)
            if index >= 0 and tables.bindings.rows[index].until == MISSING:
                call.descriptor = tables.bindings.rows[index].descriptor
                _release(tables, index, call)
        elif call.op == Op.CLOSE_RANGE:
            if call.result == 0:
                _close_range(tables, process_key, int(fd), call)
        elif call.flags & HAS_ENTRY:
            index = _in_use(tables, processes, process_key | fd, call)
            call.descriptor = tables.bindings.rows[index].descriptor
            if call.op == Op.WRITE and call.detail >= 0:
                _settle_direction(tables, processes, process_key, call)
            _learn_from_use(tables.descriptors.rows[call.descriptor], call)
            if call.op == Op.DUPLICATE and gives_number and call.result != fd:
                _release(tables, _binding_at(tables, process_key | call.result, call.start), call)
                copy = _bind(tables, process_key | call.result, call.descriptor, call.end)
                tables.bindings.rows[copy].inherited = tables.bindings.rows[index].inherited
