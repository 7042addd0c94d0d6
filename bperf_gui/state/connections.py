"""Ties descriptors to their connections, and each message to the time at which it came or went."""

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.support.cores import side_by_side
from bperf_gui.tables.aliases import ConnectionRows, DescriptorRows, MessageRows, TransferRows
from bperf_gui.tables.arrays import Grouped, Workspace, group_rows
from bperf_gui.tables.kinds import INPUT_OPS, OUTPUT_OPS, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import IN_RING, FdKind


def bind_descriptors(
    uses: np.ndarray, calls: Grouped, descriptors: np.ndarray, connections: np.ndarray
) -> None:
    """A socket's event inside a call on a descriptor says which socket that is, however old."""
    if len(uses):
        _bind(uses, calls, calls.offsets[:-1].copy(), descriptors, connections)


@compiled
def _is_call(during: int, op: int) -> bool:
    if during == Op.SEND:
        return op in OUTPUT_OPS
    if during == Op.RECEIVE:
        return op in INPUT_OPS
    return op == during or (during == Op.CLOSE and op == Op.SOCKET_CONTROL)


@compiled
def _bind(
    uses: np.ndarray,
    calls: Grouped,
    begun: np.ndarray,
    descriptors: DescriptorRows,
    connections: ConnectionRows,
) -> None:
    for use in uses:
        if use.during == Op.OTHER or use.thread < 0:
            continue
        following = begun[use.thread]
        while following < calls.offsets[use.thread + 1] and calls.rows[following].start <= use.time:
            following += 1
        begun[use.thread] = following
        if following == calls.offsets[use.thread]:
            continue
        call = calls.rows[following - 1]
        is_before_ring = following < calls.offsets[use.thread + 1] and calls.rows[following].flags & IN_RING
        if is_before_ring and (call.end < use.time or not _is_call(use.during, call.op)):
            call = calls.rows[following]  # io_uring reads just before it completes the operation
        if call.end < use.time or call.descriptor < 0 or not _is_call(use.during, call.op):
            continue
        descriptor, connection = descriptors[call.descriptor], connections[use.connection]
        if descriptor.connection == NULL and descriptor.kind not in (FdKind.FILE.value, FdKind.PIPE.value):
            descriptor.connection = use.connection
            descriptor.local_port, descriptor.peer_port = connection.local_port, connection.peer_port
            if descriptor.kind == FdKind.UNKNOWN:
                descriptor.kind = FdKind.SOCKET.value


def time_messages(
    messages: MessageRows,
    descriptors: DescriptorRows,
    connections: np.ndarray,
    transfers: TransferRows,
    workspace: Workspace,
    has_probes: bool,
) -> None:
    """Fills in each message's `wire` and `source`."""
    messages["wire"], messages["source"] = MISSING, NULL
    if not len(connections):
        return
    of_message = descriptors["connection"][messages["descriptor"]]
    keys = 2 * transfers["connection"] + transfers["outgoing"]
    by_direction = group_rows(transfers, keys, 2 * len(connections), workspace)
    may_defer = (descriptors["kind"] == FdKind.ACCEPTED) & has_probes
    next_sends = np.full(len(connections), np.iinfo(np.int64).max)
    # One writes only to the receives, and the other to the sends.
    side_by_side(
        lambda: _arrivals(messages, of_message, by_direction, by_direction.offsets[:-1:2].copy(), may_defer),
        lambda: _departures(
            messages, of_message, by_direction, by_direction.offsets[2::2].copy(), next_sends
        ),
    )
    earlier_send = workspace.zeros(len(messages), np.int32)
    _sources(messages, of_message, connections, np.full(len(connections), NULL, np.int32), earlier_send)


@compiled
def _arrivals(
    messages: MessageRows,
    of_message: np.ndarray,
    transfers: Grouped,
    cursors: np.ndarray,
    may_defer: np.ndarray,
) -> None:
    """A receive's first byte came with the first data since the receive before; with none, with the last."""
    for index in range(len(messages)):
        message, connection = messages[index], of_message[index]
        if message.sent or connection == NULL:
            continue
        first, end = transfers.offsets[2 * connection], transfers.offsets[2 * connection + 1]
        at = cursors[connection]
        while at < end and transfers.rows[at].start <= message.end:
            if not transfers.rows[at].size:
                message.wire = MISSING
            elif message.wire == MISSING:
                message.wire = transfers.rows[at].start
            at += 1
        # With TCP_DEFER_ACCEPT the first data establishes the socket, and has no probe (tcp_check_req).
        if (
            message.wire == MISSING
            and at > first
            and (transfers.rows[at - 1].size or may_defer[message.descriptor])
        ):
            message.wire = transfers.rows[at - 1].start
        cursors[connection] = at


@compiled
def _departures(
    messages: MessageRows,
    of_message: np.ndarray,
    transfers: Grouped,
    cursors: np.ndarray,
    next_sends: np.ndarray,
) -> None:
    """A send's last byte left with the last data before the next send."""
    for index in range(len(messages) - 1, -1, -1):
        message, connection = messages[index], of_message[index]
        if not message.sent or connection == NULL:
            continue
        at = cursors[connection]
        while at > transfers.offsets[2 * connection + 1] and transfers.rows[at - 1].start >= message.start:
            at -= 1
            if not transfers.rows[at].size:
                message.wire = MISSING
            elif message.wire == MISSING and transfers.rows[at].end <= next_sends[connection]:
                message.wire = transfers.rows[at].start
        cursors[connection], next_sends[connection] = at, message.start


@compiled
def _sources(
    messages: MessageRows,
    of_message: np.ndarray,
    connections: ConnectionRows,
    last_send: np.ndarray,
    earlier_send: np.ndarray,
) -> None:
    """A blocking receive begins before the send that it takes, so each send is listed once it has begun."""
    listed = 0
    for index in range(len(messages)):
        message, connection = messages[index], of_message[index]
        if message.sent or message.wire == MISSING or connections[connection].mirror == NULL:
            continue
        while listed < len(messages) and messages[listed].start <= message.wire:
            if messages[listed].sent and of_message[listed] != NULL:
                earlier_send[listed], last_send[of_message[listed]] = last_send[of_message[listed]], listed
            listed += 1
        source = last_send[connections[connection].mirror]
        while source != NULL and messages[source].start > message.wire:
            source = earlier_send[source]
        message.source = source
