"""Pairs the ends of Unix sockets, which no tracepoint names, and follows the descriptors passed over them."""

from collections import defaultdict, deque

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import CALLS_BEFORE_THE_READ
from bperf_gui.tables.aliases import CallRows, DescriptorRows, MessageRows, SpanRows
from bperf_gui.tables.arrays import Grouped, among, latest_row, record, rows_at
from bperf_gui.tables.kinds import INPUT_OPS, OUTPUT_OPS, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import CONNECTION, SENT_PACKET, SOCKETS, TRANSFER, Cause, FdKind, Wait

_AF_UNIX = 1
# How many connections may await their accept: the default of net.core.somaxconn.
_BACKLOG = 4096

_USE = record(received="i8", sent="i8", first_receive="i8", first_send="i8", peer="i4", may_be_unix="?")


def pair_unix_sockets(spans: np.ndarray, calls: Grouped, descriptors: DescriptorRows) -> np.ndarray:
    """By descriptor: the one at its other end, or NULL."""
    uses = np.zeros(len(descriptors), _USE)
    uses["peer"], uses["first_receive"], uses["first_send"] = NULL, MISSING, MISSING
    uses["may_be_unix"] = (
        among(descriptors["kind"], SOCKETS) & (descriptors["connection"] == NULL) & ~descriptors["datagram"]
    )
    if np.count_nonzero(uses["may_be_unix"]) > 1:
        _sum_up(calls.rows, uses)
        _pair_by_wake_up(spans, calls, uses)
        left = uses["may_be_unix"] & (uses["peer"] == NULL)
        ends = [
            np.flatnonzero(left & (descriptors["kind"] == kind))
            for kind in (FdKind.CONNECTED, FdKind.ACCEPTED)
        ]
        connected, accepted = (end[np.argsort(descriptors["opened"][end], kind="stable")] for end in ends)
        _pair_in_order(connected, accepted, descriptors, uses)
    return uses["peer"].copy()


@compiled
def _sum_up(calls: CallRows, uses: np.ndarray) -> None:
    for call in calls:
        if call.descriptor < 0:
            continue
        use = uses[call.descriptor]
        if call.flags & SENT_PACKET or (call.op == Op.SOCKET and call.subject not in (_AF_UNIX, MISSING)):
            use.may_be_unix = False
        elif call.op in INPUT_OPS and call.result > 0:
            use.first_receive = min(use.first_receive, call.end) if use.received else call.end
            use.received += call.result
        elif call.op in OUTPUT_OPS and call.result > 0:
            use.first_send = min(use.first_send, call.start) if use.sent else call.start
            use.sent += call.result


@compiled
def _is_free(uses: np.ndarray, descriptor: int) -> bool:
    return descriptor >= 0 and uses[descriptor].may_be_unix and uses[descriptor].peer == NULL


@compiled
def _pair_by_wake_up(spans: SpanRows, calls: Grouped, uses: np.ndarray) -> None:
    """A send wakes the thread that then reads it, and a connect the one that accepts it."""
    for span in spans:
        if span.cause != Cause.THREAD or span.waker < 0 or span.call < 0:
            continue
        if span.wait not in (Wait.SOCKET.value, Wait.POLL.value, Wait.ACCEPT.value):
            continue
        index = latest_row(calls.rows, calls.offsets, span.waker, span.end)
        if index < 0 or calls.rows[index].end < span.end or not _is_free(uses, calls.rows[index].descriptor):
            continue
        cause = calls.rows[index]
        if cause.op not in OUTPUT_OPS and cause.op != Op.CONNECT:
            continue
        for at in range(span.call, min(span.call + CALLS_BEFORE_THE_READ, calls.offsets[span.thread + 1])):
            call = calls.rows[at]
            if call.result > 0 and (call.op == Op.ACCEPT if cause.op == Op.CONNECT else call.op in INPUT_OPS):
                if _is_free(uses, call.descriptor) and call.descriptor != cause.descriptor:
                    uses[call.descriptor].peer, uses[cause.descriptor].peer = (
                        cause.descriptor,
                        call.descriptor,
                    )
                break


@compiled
def _pair_in_order(
    connected: np.ndarray, accepted: np.ndarray, descriptors: DescriptorRows, uses: np.ndarray
) -> None:
    """A busy server is never woken. It accepts in the order of the connects, and reads what they sent."""
    oldest = 0
    for server in accepted:
        served = uses[server]
        for at in range(oldest, min(oldest + _BACKLOG, len(connected))):
            client = uses[connected[at]]
            if descriptors[connected[at]].opened > descriptors[server].opened:
                break
            closed = descriptors[connected[at]].closed
            if client.peer != NULL or MISSING < closed < descriptors[server].opened:
                oldest += at == oldest
            elif client.sent == served.received > 0 and MISSING < served.first_send <= client.first_receive:
                client.peer, served.peer = server, connected[at]
                break


def unix_connections(
    peers: np.ndarray, descriptors: DescriptorRows, messages: MessageRows, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Their connections, numbered from `first`, and transfers. What is sent is at the other end at once."""
    paired = np.flatnonzero(peers != NULL)
    descriptors["connection"][paired] = first + np.arange(len(paired))
    connections = np.zeros(len(paired), CONNECTION)
    connections["mirror"], connections["unix"] = descriptors["connection"][peers[paired]], True
    sends = rows_at(messages, np.flatnonzero(messages["sent"] & (peers[messages["descriptor"]] != NULL)))
    transfers = np.zeros((2, len(sends)), TRANSFER)
    transfers["start"], transfers["size"], transfers["sequence"] = sends["start"], sends["size"].clip(1), NULL
    transfers["connection"] = descriptors["connection"][[peers[sends["descriptor"]], sends["descriptor"]]]
    transfers["end"], transfers["outgoing"][1] = sends["start"], True
    return connections, transfers.reshape(-1)


def follow_passed_descriptors(
    calls: Grouped, call_names: list[str], descriptors: DescriptorRows, peers: np.ndarray
) -> None:
    """Makes one descriptor of a connection that is accepted, sent with SCM_RIGHTS, and served elsewhere.

    The rights lie behind a pointer. The signs are an accepted connection that is never read, a sendmsg
    after it, and in another process a recvmsg that is followed by a socket which nothing there made.
    """
    rows = calls.rows
    unmade = (descriptors["kind"] == FdKind.SOCKET) & (descriptors["opened"] == MISSING)
    if (on_tcp := descriptors["connection"] != NULL).any():
        unmade &= on_tcp
    if not (unmade.any() and {"sendmsg", "recvmsg"} <= set(call_names)):
        return
    moved = rows["result"] > 0
    sendmsgs, recvmsgs = (
        np.flatnonzero(moved & (rows["name"] == call_names.index(name))) for name in ("sendmsg", "recvmsg")
    )
    if not (len(sendmsgs) and len(recvmsgs)):
        return
    unread = np.append(descriptors["kind"] == FdKind.ACCEPTED, False)
    unread[rows["descriptor"][moved & among(rows["op"], INPUT_OPS + OUTPUT_OPS)]] = False
    accepts = np.flatnonzero((rows["op"] == Op.ACCEPT) & unread[rows["descriptor"]])
    passes = _passes(rows, accepts, sendmsgs)
    uses = np.flatnonzero(np.append(unmade, False)[rows["descriptor"]])
    first_uses = uses[np.unique(rows["descriptor"][uses], return_index=True)[1]]
    received = recvmsgs[recvmsgs.searchsorted(first_uses) - 1]
    after = (received < first_uses) & (rows["thread"][received] == rows["thread"][first_uses])
    arrivals = sorted(
        zip(rows["end"][received[after]].tolist(), received[after], first_uses[after], strict=True)
    )

    same_as = np.append(np.arange(len(descriptors)), NULL)
    for time, recvmsg, use in arrivals:
        copy = descriptors[rows["descriptor"][use]]
        channel = peers[rows["descriptor"][recvmsg]]
        waiting = [queue for key, queue in passes.items() if queue and channel in (key, NULL)]
        queue = min(waiting, key=lambda queue: queue[0], default=None)
        if queue and queue[0][0] <= time and descriptors["process"][queue[0][1]] != copy["process"]:
            original = same_as[rows["descriptor"][use]] = queue.popleft()[1]
            for column in "closed", "closer", "connection", "local_port", "peer_port":
                descriptors[column][original] = copy[column]
    rows["descriptor"] = same_as[rows["descriptor"]]


def _passes(calls: CallRows, accepts: np.ndarray, sendmsgs: np.ndarray) -> dict[int, deque[tuple[int, int]]]:
    """By the socket that they are sent over: when each accepted descriptor was sent, and which."""
    passes: dict[int, deque[tuple[int, int]]] = defaultdict(deque)
    following = 0
    for accept in accepts.tolist():
        following = max(following, int(sendmsgs.searchsorted(accept)))
        if (
            following < len(sendmsgs)
            and (send := calls[sendmsgs[following]])["thread"] == calls["thread"][accept]
        ):
            passes[int(send["descriptor"])].append((int(send["start"]), int(calls["descriptor"][accept])))
            following += 1
    return passes
