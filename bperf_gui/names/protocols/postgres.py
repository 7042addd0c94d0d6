"""PostgreSQL's protocol 3, simple and extended."""

import re
import struct

from bperf_gui.names.file import UNKNOWN, UNSEEN_STATEMENT, Miss, Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.names.protocols.conversation import INCOMPLETE, LOGIN, OK, Conversation, Malformed, remember
from bperf_gui.names.statements import starts_like_sql, statement_name

_HEADER = struct.Struct(">cI")
_TYPES = b"123ACDEGHIKNRSTVWZcdnstv", b"BCDEFHPQSXcdfp"
"""The server's and the client's."""
_LONGEST = 1 << 30
_STARTUP = re.compile(rb"\0\0..\0\x03\0.[a-z_]+\0", re.DOTALL)
_SQLSTATE = re.compile(rb"\0C([0-9A-Z]{5})\0")
_LONGEST_IDENTIFIER = 63
_SYNC = -2
"""In `waiting`: the server says that it is ready here."""


def _is_messages(packet: bytes, from_client: bool, may_be_cut: bool) -> bool:
    at = 0
    while at + _HEADER.size <= len(packet):
        kind, length = _HEADER.unpack_from(packet, at)
        if kind not in _TYPES[from_client] or not 4 <= length < 1 << 24:
            return False
        at += 1 + length
    return at == len(packet) or (may_be_cut and at > 0)


class Postgres(Conversation):
    protocol = Protocol.POSTGRES

    def __init__(self, log: Log, ends: Ends) -> None:
        super().__init__(log, ends)
        self._statements: dict[bytes, str] = {}
        self._portals: dict[bytes, str] = {}
        self._simple: dict[int, None] = {}
        """The exchanges that last until the server is ready again, however many statements they hold."""
        self._only_prepared = ""
        self._parsing = UNKNOWN
        """The exchange of a statement that is prepared with a Flush, after which no readiness is told."""
        self._error: Status | None = None

    @staticmethod
    def recognises(packet: bytes) -> bool:
        kind, body = packet[:1], packet[_HEADER.size :]
        if kind == b"P":
            body = body.partition(b"\0")[2]
        if kind in (b"Q", b"P"):
            return starts_like_sql(body) and _is_messages(packet, True, may_be_cut=True)
        if kind == b"B":
            return _is_messages(packet, True, may_be_cut=False) and b"E\0\0\0" in packet
        return bool(_STARTUP.match(packet))

    def resumes(self, from_client: bool, packet: bytes) -> bool:
        return _is_messages(packet, from_client, not from_client) or (from_client and self.recognises(packet))

    def lose_track(self, from_client: bool) -> None:
        super().lose_track(from_client)
        self._simple.clear()
        self._error = None
        if from_client:
            self._statements.pop(b"", None)
            self._portals.clear()

    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        if len(data) - at < _HEADER.size:
            return INCOMPLETE
        if from_client and data.startswith(b"\0\0", at):
            return max(int.from_bytes(data[at : at + 4]), _HEADER.size)
        kind, length = _HEADER.unpack_from(data, at)
        if kind not in _TYPES[from_client] or not 4 <= length < _LONGEST:
            raise Malformed
        return 1 + length

    def read(self, from_client: bool, message: bytes) -> int:
        kind, body = message[:1], message[_HEADER.size :]
        if from_client:
            self._question(kind, body)
        elif kind != b"D":
            self._answer(kind, body)
        return 0

    def _question(self, kind: bytes, body: bytes) -> None:
        first, _, rest = body.partition(b"\0")
        second, label = rest.partition(b"\0")[0], first[:_LONGEST_IDENTIFIER]
        if kind in (b"\0", b"Q"):
            self._ask_until_ready(statement_name(first) if kind == b"Q" else LOGIN)
        elif kind == b"P":
            self._only_prepared = statement_name(second)
            remember(self._statements, label, self._only_prepared)
        elif kind == b"B":
            remember(
                self._portals, label, self._statements.get(second[:_LONGEST_IDENTIFIER], UNSEEN_STATEMENT)
            )
        elif kind == b"E":
            name, self._only_prepared = self._portals.get(label, UNSEEN_STATEMENT), ""
            self.log.counters[Miss.BEGAN_EARLIER] += name == UNSEEN_STATEMENT
            self.waiting.append(self.ask(name))
        elif kind == b"S" and self._only_prepared:
            self._ask_until_ready(f"(preparing) {self._only_prepared}")
            self._only_prepared = ""
        elif kind == b"H" and self._only_prepared:
            self._parsing, self._only_prepared = self.ask(f"(preparing) {self._only_prepared}"), ""
        elif kind == b"S":
            self.waiting.append(_SYNC)
        elif kind == b"C" and first.startswith(b"S"):
            self._statements.pop(first[1 : 1 + _LONGEST_IDENTIFIER], None)

    def _ask_until_ready(self, name: str) -> None:
        exchange = self.ask(name)
        remember(self._simple, exchange, None)
        self.waiting += exchange, _SYNC

    def _answer(self, kind: bytes, body: bytes) -> None:
        current = self.waiting[0] if self.waiting else _SYNC
        if kind == b"E":
            code = _SQLSTATE.search(b"\0" + body)
            self._error = Status(code[1].decode() if code else "error", True)
            self.log.answer(current, self._error)
        if kind in (b"1", b"E"):
            self.log.answer(self._parsing, self._error or OK)
            self._parsing = UNKNOWN
        elif kind in (b"C", b"I", b"s") and current != _SYNC and current not in self._simple:
            self.log.answer(self.waiting.popleft(), OK)
        elif kind == b"Z":
            # After an error the server passes over all that was sent before the Sync.
            while self.waiting and (exchange := self.waiting.popleft()) != _SYNC:
                self._simple.pop(exchange, None)
                self.log.answer(exchange, self._error or OK)
            self._error = None
