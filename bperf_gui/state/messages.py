"""Messages: from the calls on sockets, and from TCP's own events where those calls were not recorded."""

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.syscalls import COUNTS_MESSAGES
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import CallRows, DescriptorRows, Instants, MessageRows, NoteRows, ThreadRows
from bperf_gui.tables.arrays import Grouped, Workspace, among, group_rows, rows_at
from bperf_gui.tables.kinds import INPUT_OPS, OUTPUT_OPS, SOCKET_OPS, Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import DESCRIPTOR, MESSAGE, RETRANSMISSION, SLEPT, SOCKETS, WHOLE, FdKind, State

_LARGEST = 2**31 - 1


def messages_of_calls(calls: CallRows, descriptors: np.ndarray, workspace: Workspace) -> np.ndarray:
    """In order of start. `calls` are grouped by thread."""
    room = np.count_nonzero(among(calls["op"], OUTPUT_OPS + INPUT_OPS))
    messages = workspace.zeros(int(room), MESSAGE)
    messages = messages[: _collect(calls, descriptors, np.zeros(len(descriptors), np.int64), messages)]
    messages = rows_at(messages, np.argsort(messages["start"], kind="stable"))
    _end_runs_at_receives(messages, np.full((2, len(descriptors)), MISSING))
    return messages


@compiled
def _end_runs_at_receives(messages: MessageRows, latest: np.ndarray) -> None:
    """In Go, another thread may read the reply between a thread's two sends."""
    for message in messages:
        sent, received = latest[0, message.descriptor], latest[1, message.descriptor]
        if message.sent:
            message.follows &= not sent < received <= message.start
            latest[0, message.descriptor] = message.start
        else:
            latest[1, message.descriptor] = message.end


@compiled
def _collect(
    calls: CallRows, descriptors: DescriptorRows, last_send: np.ndarray, messages: MessageRows
) -> int:
    count, thread = 0, NULL
    stretch = 0  # goes up whenever a thread has awaited something, so sends with the same one form a run
    for index in range(len(calls)):
        call = calls[index]
        on_socket = call.descriptor >= 0 and descriptors[call.descriptor].kind in SOCKETS
        sends = call.op in OUTPUT_OPS
        receives = call.op in INPUT_OPS
        paused = call.flags & SLEPT and (
            receives or call.op in (Op.POLL.value, Op.SLEEP.value, Op.PEEK.value)
        )
        answered = (receives and on_socket and call.result >= 0) or call.op == Op.ACCEPT
        if call.thread != thread or paused or answered or call.flags & WHOLE != WHOLE:
            stretch += 1
            thread = call.thread
        if on_socket and (sends or receives) and call.result > 0:
            message = messages[count]
            count += 1
            message.start, message.end, message.thread = call.start, call.end, call.thread
            message.descriptor, message.sent, message.call = call.descriptor, sends, index
            counted = call.op in SOCKET_OPS and call.detail == COUNTS_MESSAGES
            message.size = -1 if counted else min(call.result, _LARGEST)
            if sends:
                message.follows = last_send[call.descriptor] == stretch
                last_send[call.descriptor] = stretch
    return count


def messages_of_tcp(
    notes: NoteRows, spans: Grouped, threads: ThreadRows, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Messages from `tcp_sendmsg`, and a descriptor for each socket, numbered from `first`."""
    sends = notes[(notes["kind"] == Kind.SOCKET_SEND) & (notes["thread"] >= 0)]
    addresses = sends["slot"][:, ev.ADDRESS]
    # A probe without arguments does not name the socket: each thread's sends then count as one connection.
    sockets = np.where(addresses == MISSING, sends["thread"], addresses)
    changes = notes[notes["kind"] == Kind.SOCKET_STATE]
    lives = _count_before(changes["slot"][:, ev.ADDRESS], changes["time"], sockets, sends["time"])
    _, firsts, numbers = np.unique(np.stack([sockets, lives]), axis=1, return_index=True, return_inverse=True)
    descriptors = np.zeros(len(firsts), DESCRIPTOR)
    descriptors["opener"], descriptors["closer"] = sends["thread"][firsts], NULL
    descriptors["process"] = threads["process"][descriptors["opener"]]
    descriptors["opened"] = descriptors["closed"] = descriptors["name"] = MISSING
    descriptors["connection"] = NULL
    descriptors["kind"], descriptors["fd"] = FdKind.SOCKET, -1

    messages = np.zeros(len(sends), MESSAGE)
    messages["start"] = messages["end"] = sends["time"]
    messages["call"] = NULL
    messages["thread"], messages["descriptor"], messages["sent"] = sends["thread"], first + numbers, True
    messages["size"] = np.clip(sends["slot"][:, ev.SIZE], -1, _LARGEST)
    if len(spans.rows):
        waits = np.cumsum(spans.rows["state"] == State.BLOCKED)[spans.latest(sends["thread"], sends["time"])]
        order = np.argsort(numbers, kind="stable")
        unchanged = [np.diff(column[order]) == 0 for column in (numbers, waits, sends["thread"])]
        messages["follows"][order[1:]] = np.all(unchanged, axis=0)
    return messages, descriptors


def _count_before(keys: np.ndarray, times: Instants, asked: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each query, the place of its key's last entry by that time, or -1."""
    known, groups = np.unique(np.concatenate([keys, asked]), return_inverse=True)
    entries = np.zeros(len(keys), [("start", "i8"), ("place", "i8")])
    entries["start"], entries["place"] = times, np.arange(len(keys))
    grouped = group_rows(entries, groups[: len(keys)], len(known))
    return np.append(grouped.rows["place"], -1)[grouped.latest(groups[len(keys) :], at)]


def place_retransmissions(notes: NoteRows, calls: Grouped, descriptors: DescriptorRows) -> np.ndarray:
    """Finds each one's descriptor by its ports, which a change of state inside a call ties to it."""
    own_context = notes["flags"] & (IN_HARD_IRQ | IN_SOFT_IRQ) == 0
    changes = rows_at(notes, np.flatnonzero((notes["kind"] == Kind.SOCKET_STATE) & own_context))
    during = calls.latest(changes["thread"], changes["time"])
    changes, during = rows_at(changes, np.flatnonzero(during >= 0)), rows_at(calls.rows, during[during >= 0])
    tied = (during["end"] >= changes["time"]) & (during["descriptor"] >= 0)
    for field, slot in ("local_port", ev.LOCAL_PORT), ("peer_port", ev.PEER_PORT):
        told = tied & (changes["slot"][:, slot] > 0)
        descriptors[field][during["descriptor"][told]] = changes["slot"][told, slot]

    events = notes[notes["kind"] == Kind.RETRANSMIT]
    events = events[np.isin(events["slot"][:, ev.ERROR], (0, MISSING))]
    if not len(events):
        return np.zeros(0, RETRANSMISSION)
    named = np.flatnonzero(descriptors["local_port"])
    named = named[np.argsort(descriptors["opened"][named], kind="stable")]
    ports = descriptors["local_port"][named].astype(np.int64) << 16 | descriptors["peer_port"][named]
    asked = events["slot"][:, ev.LOCAL_PORT] << 16 | events["slot"][:, ev.PEER_PORT]
    found = _count_before(ports, descriptors["opened"][named], asked, events["time"])
    retransmissions = np.zeros(len(events), RETRANSMISSION)
    retransmissions["time"], retransmissions["descriptor"] = events["time"], np.append(named, NULL)[found]
    np.add.at(descriptors["retransmissions"], named[found[found >= 0]], 1)
    return retransmissions
