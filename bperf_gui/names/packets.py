"""Puts IP packets together into TCP streams, and gives each connection to the protocol that it speaks."""

import re
import struct
from collections import OrderedDict
from dataclasses import dataclass, field

from bperf_gui.names.log import Log
from bperf_gui.names.protocols.conversation import Conversation
from bperf_gui.names.protocols.http1 import Http1
from bperf_gui.names.protocols.http2 import Http2
from bperf_gui.names.protocols.mysql import MySql
from bperf_gui.names.protocols.postgres import Postgres
from bperf_gui.names.protocols.redis import Redis
from bperf_gui.support.thresholds.names import MOST_CONNECTIONS

_PROTOCOLS: tuple[type[Conversation], ...] = Http1, Postgres, Redis, MySql, Http2
_TCP = struct.Struct(">HHI4xBB")
_FIN, _SYN, _RST, _ACK = 0x01, 0x02, 0x04, 0x10
_IPV6_HEADER = 40
_SEQUENCES = 1 << 32
_TLS_RECORD = re.compile(rb"\x16\x03[\0-\x03][\0-\x40].[\x01\x02]|\x17\x03\x03[\0-\x41]", re.DOTALL)
_IPV6_LOOPBACK = bytes(15) + b"\x01"

_End = tuple[bytes, int]


@dataclass(slots=True)
class _Connection:
    """Its two ends are told apart by which of them sorts higher."""

    namespace: int
    """A packet shows in each namespace that it crosses. Only this one's copies are read."""
    first_sequence: int | None = None
    expected: list[int | None] = field(default_factory=lambda: [None, None])
    conversation: Conversation | None = None
    client: bool | None = None
    is_encrypted: bool = False


class Reassembler:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._connections: OrderedDict[tuple[_End, _End, int], _Connection] = OrderedDict()

    def read(self, namespace: int, time_ns: int, packet: bytes, length: int) -> None:
        """`packet` begins at its IP header. It had `length` bytes before the capture cut it."""
        if len(packet) < 20 + _TCP.size:
            return
        if packet[0] >> 4 == 4:
            source, destination, tcp = packet[12:16], packet[16:20], (packet[0] & 15) * 4
            stated = int.from_bytes(packet[2:4])
        else:
            source, destination, tcp = packet[8:24], packet[24:40], _IPV6_HEADER
            stated = (payload := int.from_bytes(packet[4:6])) and tcp + payload
        if len(packet) < tcp + _TCP.size:
            return
        source_port, destination_port, sequence, words, flags = _TCP.unpack_from(packet, tcp)
        sender, receiver = (source, source_port), (destination, destination_port)
        side = sender > receiver
        is_loopback = (len(source) == 4 and source[0] == 127) or source == _IPV6_LOOPBACK
        key = (*((receiver, sender) if side else (sender, receiver)), namespace if is_loopback else -1)
        connection = self._connections.get(key)
        opens = flags & (_SYN | _ACK) == _SYN
        if connection is None or (opens and self._is_reused(connection, namespace, sequence)):
            connection = self._connections[key] = _Connection(namespace)
            if opens:
                connection.first_sequence, connection.client = sequence, side
            self._connections.move_to_end(key)
            if len(self._connections) > MOST_CONNECTIONS:
                self._connections.popitem(last=False)
        if connection.namespace != namespace:
            return
        # Those that are closing are dropped first, so that they do not push out a pool's idle connections.
        self._connections.move_to_end(key, last=not flags & (_FIN | _RST))
        # A packet of over 64 KiB states no length, and a short one is padded on the wire.
        start, end = tcp + (words >> 4) * 4, min(stated or length, length)
        if end > start and not flags & _RST:
            self._log.now = time_ns
            self._data(
                connection, sender, receiver, sequence + bool(flags & _SYN), packet[start:end], end - start
            )

    @staticmethod
    def _is_reused(connection: _Connection, namespace: int, sequence: int) -> bool:
        """Namespaces are read in turn, so another's copy of the opening can come after later packets."""
        return connection.first_sequence != sequence and (
            connection.namespace == namespace or connection.first_sequence is not None
        )

    def _data(
        self, connection: _Connection, sender: _End, receiver: _End, sequence: int, data: bytes, size: int
    ) -> None:
        side = sender > receiver
        expected = connection.expected[side]
        ahead = (
            0 if expected is None else (sequence - expected + _SEQUENCES // 2) % _SEQUENCES - _SEQUENCES // 2
        )
        if ahead + size <= 0:
            return
        connection.expected[side] = sequence + size
        if ahead < 0:
            data, size = data[-ahead:], size + ahead
        if not (connection.conversation or connection.is_encrypted):
            self._recognise(connection, sender, receiver, data)
            ahead = 0
        if connection.is_encrypted:
            client_sends = sender[1] > receiver[1] if connection.client is None else side == connection.client
            self._log.note_encrypted(receiver[1] if client_sends else sender[1])
        elif conversation := connection.conversation:
            from_client = side == connection.client
            if ahead > 0:
                conversation.skip(from_client, ahead)
            conversation.feed(from_client, data)
            if size > len(data):
                conversation.skip(from_client, size - len(data))
            if conversation.is_over:
                connection.conversation = None

    def _recognise(self, connection: _Connection, sender: _End, receiver: _End, data: bytes) -> None:
        side = sender > receiver
        if _TLS_RECORD.match(data):
            connection.is_encrypted = True
            return
        if connection.client in (None, side):
            protocol = next((known for known in _PROTOCOLS if known.recognises(data)), None)
            if protocol:
                ends = (
                    int.from_bytes(sender[0][-4:]),
                    sender[1],
                    int.from_bytes(receiver[0][-4:]),
                    receiver[1],
                )
                connection.conversation, connection.client = protocol(self._log, ends), side
