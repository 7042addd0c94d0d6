"""The protocol of MySQL and MariaDB, uncompressed."""

import struct

from bperf_gui.names.file import UNKNOWN, UNSEEN_STATEMENT, Miss, Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.names.protocols.conversation import INCOMPLETE, LOGIN, OK, Conversation, remember
from bperf_gui.names.statements import starts_like_sql, statement_name

_HEADER = 4
_QUERY, _PREPARE, _EXECUTE, _CLOSE, _ERROR = 0x03, 0x16, 0x17, 0x19, 0xFF
_OTHERS = {0x02: "use …", 0x0E: "(ping)", 0x11: LOGIN, 0x1A: "(reset)", 0x1C: "(fetch)", 0x1F: "(reset)"}
"""The further commands that get an answer."""
_LAST_COMMAND = 0x1F
_NO_ATTRIBUTES = b"\0\x01"
"""MySQL 8 puts this before a query's text."""
_ONE_ITERATION = b"\x01\0\0\0"
_LAST_PREPARED = 0xFFFFFFFF
"""MariaDB's clients execute a statement by this id before they know its own."""
_PROGRESS = 0xFFFF
"""MariaDB reports progress as an error with this code."""


def _length(data: bytes, at: int = 0) -> int:
    return _HEADER + int.from_bytes(data[at : at + 3], "little")


def _is_login(packet: bytes) -> bool:
    """Its 36 bytes alone would ask for TLS."""
    return _length(packet) == len(packet) > 36 and packet[3] == 1 and packet[13:32] == bytes(19)


class MySql(Conversation):
    protocol = Protocol.MYSQL

    def __init__(self, log: Log, ends: Ends) -> None:
        super().__init__(log, ends)
        self._statements: dict[int, str] = {}
        self._preparing: dict[int, str] = {}
        """By exchange."""
        self._answering, self._next_number = UNKNOWN, 1

    @staticmethod
    def recognises(packet: bytes) -> bool:
        if len(packet) <= _HEADER or packet[3]:
            return len(packet) > _HEADER and _is_login(packet)
        if packet[_HEADER] == _EXECUTE:
            return _length(packet) == len(packet) and packet[10:14] == _ONE_ITERATION
        text = packet[_HEADER + 1 :].removeprefix(_NO_ATTRIBUTES)
        return packet[_HEADER] in (_QUERY, _PREPARE) and starts_like_sql(text)

    def resumes(self, from_client: bool, packet: bytes) -> bool:
        if len(packet) <= _HEADER:
            return False
        if not from_client:
            return packet[3] in (1, 2) and _HEADER < _length(packet) <= len(packet)
        is_command = not packet[3] and _length(packet) == len(packet) and packet[_HEADER] <= _LAST_COMMAND
        return is_command or self.recognises(packet)

    def lose_track(self, from_client: bool) -> None:
        super().lose_track(from_client)
        self._statements.pop(_LAST_PREPARED, None)
        self._answering = UNKNOWN

    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        return INCOMPLETE if len(data) - at < _HEADER else _length(data, at)

    def read(self, from_client: bool, message: bytes) -> int:
        number, body = message[3], message[_HEADER:]
        if not from_client and body:
            self._answer(number, body)
        elif from_client and _is_login(message):
            self._answering = self.ask(LOGIN)
        elif from_client and not number:
            self._command(body[0], body[1:])
        return 0

    def _command(self, command: int, body: bytes) -> None:
        if command == _QUERY:
            self.waiting.append(self.ask(statement_name(body.removeprefix(_NO_ATTRIBUTES), is_mysql=True)))
        elif command == _PREPARE:
            name = self._statements[_LAST_PREPARED] = statement_name(body, is_mysql=True)
            self.waiting.append(self.ask(f"(preparing) {name}"))
            remember(self._preparing, self.waiting[-1], name)
        elif command == _EXECUTE:
            name = self._statements.get(struct.unpack_from("<I", body)[0], UNSEEN_STATEMENT)
            self.log.counters[Miss.BEGAN_EARLIER] += name == UNSEEN_STATEMENT
            self.waiting.append(self.ask(name))
        elif command == _CLOSE:
            self._statements.pop(struct.unpack_from("<I", body)[0], None)
        elif command in _OTHERS:
            self.waiting.append(self.ask(_OTHERS[command]))

    def _answer(self, number: int, body: bytes) -> None:
        # An answer's packets are numbered from 1, and a long one's numbers come round to 1 again.
        is_first = number == 1 and self._next_number != 0x101
        self._next_number = number + 1 if number else 0x101
        if is_first:
            self._answering = self.waiting.popleft() if self.waiting else UNKNOWN
            if (name := self._preparing.pop(self._answering, None)) and not body[0]:
                remember(self._statements, struct.unpack_from("<I", body, 1)[0], name)
        if body[0] != _ERROR:
            self.log.answer(self._answering, OK)
        elif (code := struct.unpack_from("<H", body, 1)[0]) != _PROGRESS:
            self.log.answer(self._answering, Status(str(code), True))
