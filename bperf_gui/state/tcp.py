"""Finds TCP connections, and when their data came and went.

LTTng shows each packet's headers. perf and ftrace show only what a socket takes in, so there the time at
which data left is taken from the other end, or else from how far the socket's own sequence number has got.
"""

import functools
import ipaddress
from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events import tcp
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ
from bperf_gui.formats.texts import key_of
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.aliases import ConnectionRows, TransferRows
from bperf_gui.tables.arrays import Appender, Room, Workspace, first_slot, grown, hash_slots, record
from bperf_gui.tables.interning import Pairs
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import CONNECTION, TRANSFER

_PACKET_EVENTS = Kind.PACKET_OUT.value, Kind.PACKET_IN.value
_SOCKET_EVENTS = Kind.TCP_PROBE.value, Kind.TCP_READ.value, Kind.SOCKET_STATE.value
_ESTABLISHED, _FIN_WAIT1, _LAST_ACK = 1, 4, 9  # net/tcp_states.h
_PORT = (1 << tcp.PORT_BITS) - 1
_LENGTH = (1 << tcp.FLAGS_SHIFT) - 1
_LOW_WORD = (1 << 32) - 1
_ADDRESSES_KEPT = 1024
_ROWS_AT_ONCE = 1 << 14

_SENT, _RECEIVED, _PROBED, _OPENED, _MENTIONED = range(5)
_AT_SOCKET, _OUT_OF_DEVICE, _INTO_DEVICE, _PASSING = range(4)
_RECENT_PACKETS = 1 << 14
# A packet is passed on at once. A timer that sends it again takes longer.
_LONGEST_HOP_NS = 5_000_000
_SIGHTING = record(
    time="i8",
    local="i8",  # an endpoint, or the key of its text
    peer="i8",
    size="i4",
    sequence="u4",
    thread="i4",
    connection="i4",
    local_port="u2",  # where the text has no port
    peer_port="u2",
    what="u1",
    during="u1",  # the Op of the call on this socket that it must lie in, or OTHER
    in_words="?",
    hop="u1",
)


class Tcp(NamedTuple):
    connections: np.ndarray
    sightings: np.ndarray
    """One whose `during` is set lies in that system call on its socket. A probe's `thread` is the sender."""


class Sightings(NamedTuple):
    room: Room
    states: np.ndarray  # the keys of the names of three states


class TcpTracker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sightings = Appender(workspace, _SIGHTING)
        self._states = np.array([key_of(f"TCP_{name}") for name in ("ESTABLISHED", "FIN_WAIT1", "LAST_ACK")])

    def prepare(self, events: int) -> Sightings:
        return Sightings(self._sightings.room(events), self._states)

    def finish(self, texts: dict[int, str]) -> Tcp:
        sightings, zeros = self._sightings.finish(), self._workspace.zeros
        if not len(sightings):
            return Tcp(np.zeros(0, CONNECTION), sightings)
        sightings = sightings[: _keep_ends(sightings, np.full(_RECENT_PACKETS, NULL, np.int64))]
        _read_endpoints(sightings, texts)
        connections = zeros(len(sightings), CONNECTION)
        slots = zeros(hash_slots(len(sightings)), np.int32)
        connections = connections[: _identify(sightings, slots, connections)].copy()
        return Tcp(connections, sightings)


def list_transfers(sightings: np.ndarray, connections: np.ndarray, workspace: Workspace) -> np.ndarray:
    """In order of time within each connection and direction."""
    transfers = workspace.zeros(3 * len(sightings), TRANSFER)
    if not len(sightings):
        return transfers
    last_probes = np.full(len(connections), NULL, np.int64)
    return transfers[: _list_transfers(sightings, connections, last_probes, transfers)]


def probes_with_data(sightings: np.ndarray) -> np.ndarray:
    return (sightings["what"] == _PROBED) & (sightings["size"] > 0)


def packets_with_data(sightings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which sightings are of one that is sent, and which of one that is received."""
    return sightings["what"] == _SENT, sightings["what"] == _RECEIVED


@functools.lru_cache(maxsize=_ADDRESSES_KEPT)
def _low_word(host: str) -> int:
    return int(ipaddress.ip_address(host.strip("[]"))) & _LOW_WORD


@functools.lru_cache(maxsize=_ADDRESSES_KEPT)
def _endpoint(text: str) -> int:
    """Of `192.0.2.1:80`, `[::ffff:192.0.2.1]:80`, or an address alone."""
    host, _, port = text.rpartition(":")
    if not (host.endswith("]") or (host and ":" not in host)):
        host, port = text, "0"
    try:
        return _low_word(host) << tcp.PORT_BITS | int(port) & _PORT
    except ValueError:
        return 0


def _read_endpoints(sightings: np.ndarray, texts: dict[int, str]) -> None:
    ends, endpoints = Pairs(), np.zeros(0, record(local="i8", peer="i8"))
    # In parts that fit the processor's cache, as each column is a pass over the rows.
    for first in range(0, len(sightings), _ROWS_AT_ONCE):
        some = sightings[first : first + _ROWS_AT_ONCE]
        if not len(worded := np.flatnonzero(some["in_words"])):
            continue
        known, numbers = len(ends), ends.numbers(some["local"][worded], some["peer"][worded])
        endpoints = grown(endpoints, known, len(ends) - known)
        keys, places = np.unique(np.append(ends.firsts[known:], ends.seconds[known:]), return_inverse=True)
        parsed = np.array([_endpoint(texts.get(key, "")) for key in keys.tolist()], np.int64)[places]
        for column, new in zip(("local", "peer"), np.split(parsed, 2), strict=True):
            endpoints[column][known : len(ends)] = new
            some[column][worded] = endpoints[column][numbers] | some[f"{column}_port"][worded]


@compiled
def _note_packet(sighting: Record, row: Record, outgoing: bool) -> bool:
    source, destination, header = row.slot[tcp.SOURCE], row.slot[tcp.DESTINATION], row.slot[tcp.HEADER]
    if source == MISSING or not source & _PORT:
        return False
    flags, size = header >> tcp.FLAGS_SHIFT, header & _LENGTH
    sighting.local, sighting.peer = (source, destination) if outgoing else (destination, source)
    sighting.size, sighting.sequence = size, header >> tcp.SEQUENCE_SHIFT
    during = Op.OTHER.value
    if flags & tcp.SYN:
        sighting.what = _OPENED
        during = Op.OTHER.value if flags & tcp.ACK else Op.CONNECT.value
    elif size:
        sighting.what, during = _SENT if outgoing else _RECEIVED, Op.SEND.value
    elif flags & tcp.FIN:
        sighting.what, during = _MENTIONED, Op.CLOSE.value
    else:
        return False
    sighting.during = during if outgoing else Op.OTHER.value
    sighting.hop = _OUT_OF_DEVICE if outgoing else _INTO_DEVICE
    return True


@compiled
def _keep_ends(sightings: np.ndarray, recent: np.ndarray) -> int:
    """A packet shows on every device that it crosses. Keeps where it sets out and where it ends up.

    NAT changes its addresses and ports on the way, but not its sequence number or its size.
    """
    for index in range(len(sightings)):
        seen = sightings[index]
        if seen.hop == _AT_SOCKET:
            continue
        slot = first_slot(np.int64(seen.sequence) << 20 | seen.size, len(recent))
        before, recent[slot] = recent[slot], index
        earlier = sightings[max(before, 0)]
        is_same = before != NULL and earlier.sequence == seen.sequence and earlier.size == seen.size
        if is_same and seen.time - earlier.time < _LONGEST_HOP_NS:
            if earlier.hop == _INTO_DEVICE:
                earlier.hop = _PASSING
            if seen.hop == _OUT_OF_DEVICE:
                seen.hop = _PASSING
    count = 0
    for index in range(len(sightings)):
        seen = sightings[index]
        if seen.hop != _PASSING and (seen.hop != _INTO_DEVICE or seen.size > 0):
            sightings[count] = seen
            count += 1
    return count


@compiled
def _note_socket(sighting: Record, row: Record, kind: int, states: np.ndarray) -> bool:
    sighting.in_words, sighting.what = True, _MENTIONED
    if kind == Kind.TCP_PROBE:
        sighting.local, sighting.peer, sighting.what = row.slot[tcp.LOCAL], row.slot[tcp.PEER], _PROBED
        sighting.size, sighting.sequence = max(row.slot[tcp.DATA_LENGTH], 0), row.slot[tcp.NEXT_TO_SEND]
        if 0 <= sighting.local <= _PORT:
            sighting.local_port, sighting.peer_port = sighting.local, sighting.peer
        return True
    sighting.local, sighting.peer = MISSING, row.slot[tcp.PEER_ADDRESS]
    sighting.local_port, sighting.peer_port = row.slot[ev.LOCAL_PORT], row.slot[ev.PEER_PORT]
    state = row.slot[ev.NEW_STATE]
    if kind == Kind.TCP_READ:
        sighting.local, sighting.during = row.slot[tcp.LOCAL_ADDRESS], Op.RECEIVE.value
    elif state in (_ESTABLISHED, states[0]):
        sighting.what = _OPENED
    elif state in (_FIN_WAIT1, _LAST_ACK, states[1], states[2]):
        sighting.during = Op.CLOSE.value
    else:
        return False
    return sighting.local_port > 0


@compiled
def track_tcp(sightings: Sightings, row: Record, kind: int, owner: int, sender: int) -> None:
    """After the interrupts' tracker, which flags the events that lie in one."""
    if not (kind in _PACKET_EVENTS or kind in _SOCKET_EVENTS):
        return
    room = sightings.room
    sighting = room.rows[room.used[0]]
    sighting.time, sighting.thread, sighting.during = row.time, owner, Op.OTHER.value
    sighting.size = sighting.sequence = sighting.local_port = sighting.peer_port = 0
    sighting.in_words, sighting.hop = False, _AT_SOCKET
    if kind in _PACKET_EVENTS:
        room.used[0] += _note_packet(sighting, row, kind == Kind.PACKET_OUT)
    else:
        room.used[0] += _note_socket(sighting, row, kind, sightings.states)
    if kind == Kind.TCP_PROBE:
        sighting.thread = sender
    if row.flags & (IN_HARD_IRQ | IN_SOFT_IRQ):
        sighting.during = Op.OTHER.value


@compiled
def _slot(slots: np.ndarray, connections: ConnectionRows, local_port: int, peer: int) -> int:
    """Not every event has the local address, so a connection is known without it."""
    slot = first_slot(peer << tcp.PORT_BITS | local_port, len(slots))
    while slots[slot]:
        known = connections[slots[slot] - 1]
        if known.local_port == local_port and known.peer_address << tcp.PORT_BITS | known.peer_port == peer:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled
def _identify(sightings: np.ndarray, slots: np.ndarray, connections: ConnectionRows) -> int:
    count = 0
    for sighting in sightings:
        slot = _slot(slots, connections, sighting.local & _PORT, sighting.peer)
        if not slots[slot]:
            new = connections[count]
            count = slots[slot] = count + 1
            new.local_port, new.peer_port = sighting.local & _PORT, sighting.peer & _PORT
            new.peer_address = sighting.peer >> tcp.PORT_BITS
        sighting.connection = slots[slot] - 1
        if sighting.local >> tcp.PORT_BITS:
            connections[sighting.connection].local_address = sighting.local >> tcp.PORT_BITS
    for connection in connections[:count]:
        own = connection.local_address << tcp.PORT_BITS | connection.local_port
        connection.mirror = slots[_slot(slots, connections, connection.peer_port, own)] - 1
    return count


@compiled
def _transfer(transfer: Record, time: int, connection: int, size: int, outgoing: bool) -> None:
    transfer.start, transfer.connection, transfer.size, transfer.outgoing = time, connection, size, outgoing
    transfer.end, transfer.sequence = time, NULL


@compiled
def _list_transfers(
    sightings: np.ndarray, connections: ConnectionRows, last_probes: np.ndarray, transfers: TransferRows
) -> int:
    count = 0
    for index in range(len(sightings)):
        seen = sightings[index]
        mirror = connections[seen.connection].mirror
        if seen.what == _OPENED:
            _transfer(transfers[count], seen.time, seen.connection, 0, False)
            _transfer(transfers[count + 1], seen.time, seen.connection, 0, True)
            count, last_probes[seen.connection] = count + 2, NULL
        elif seen.what != _MENTIONED and seen.size:
            _transfer(transfers[count], seen.time, seen.connection, seen.size, seen.what == _SENT)
            transfers[count].sequence = NULL if seen.what == _PROBED else seen.sequence
            count += 1
            if seen.what == _PROBED and mirror != NULL:
                _transfer(transfers[count], seen.time, mirror, seen.size, True)
                count += 1
        if seen.what == _PROBED and mirror == NULL:
            if last_probes[seen.connection] != NULL:
                # The probe fires before its acknowledgement releases anything. A FIN counts as one byte.
                earlier = sightings[last_probes[seen.connection]]
                sent = (np.int64(seen.sequence) - np.int64(earlier.sequence)) & _LOW_WORD
                if 1 < sent < 1 << 31:
                    _transfer(transfers[count], earlier.time, seen.connection, int(sent), True)
                    transfers[count].end = seen.time
                    count += 1
            last_probes[seen.connection] = index
    return count
