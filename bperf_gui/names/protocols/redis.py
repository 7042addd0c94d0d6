"""Redis and Valkey (RESP 2 and 3)."""

import re

from bperf_gui.names.file import Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.names.protocols.conversation import INCOMPLETE, OK, Conversation, Malformed

# An answer can look just like a command, so no other word is ever kept.
_KNOWN = re.compile(
    rb"[MH]?(GET|SET)(NX|EX|DEL|BIT|RANGE|SET|ALL)?|PSETEX|H?(INCR|DECR)(BY|BYFLOAT)?|APPEND|H?STRLEN|[HX]?DEL|"
    rb"UNLINK|H?EXISTS|H?P?EXPIRE(AT|TIME)?|H?P?TTL|H?PERSIST|TYPE|TOUCH|COPY|RENAME(NX)?|H?KEYS|[HSZ]?SCAN|SORT|"
    rb"DUMP|RESTORE|OBJECT|HM[GS]ET|HVALS|[HLX]LEN|[LR]PUSHX?|B?[LRZ]M?POP(LPUSH|MIN|MAX)?|B?LMOVE|"
    rb"L(RANGE|INDEX|INSERT|POS|REM|SET|TRIM)|[SZ](ADD|REM|CARD|RANDMEMBER|(INTER|UNION|DIFF)(STORE|CARD)?)|"
    rb"S(POP|MOVE|MEMBERS|M?ISMEMBER)|Z(REV|REM)?RANGE(BY(SCORE|LEX|RANK)|STORE)?|Z(REV)?RANK|ZM?SCORE|"
    rb"Z(LEX)?COUNT|ZINCRBY|X(ADD|ACK|READ|READGROUP|(REV)?RANGE|TRIM|GROUP|PENDING|(AUTO)?CLAIM|INFO)|"
    rb"PF(ADD|COUNT|MERGE)|BIT(COUNT|FIELD|OP|POS)|GEO(ADD|DIST|POS|SEARCH|RADIUS)|MULTI|EXEC|DISCARD|(UN)?WATCH|"
    rb"EVAL(SHA)?(_RO)?|FCALL(_RO)?|SCRIPT|S?PUBLISH|[PS]?(UN)?SUBSCRIBE|PING|ECHO|AUTH|HELLO|SELECT|QUIT|RESET|"
    rb"CLIENT|CLUSTER|COMMAND|CONFIG|INFO|TIME|DBSIZE|WAIT|FLUSH(DB|ALL)|BGSAVE|SAVE|SLOWLOG|MEMORY|DEBUG|"
    rb"JSON\.(M?GET|M?SET|DEL)|FT\.(SEARCH|AGGREGATE)"
)
_ERRORS = re.compile(
    rb"-(WRONGTYPE|NOAUTH|WRONGPASS|NOPERM|OOM|BUSY|LOADING|READONLY|EXECABORT|CLUSTERDOWN|MISCONF|TRYAGAIN)\b"
)
_ROUTINE_ERRORS = re.compile(rb"-(MOVED|ASK|NOSCRIPT)\b")
"""A client gets over these by itself."""
_COMMAND = re.compile(rb"\*[1-9]\d{0,6}\r\n\$\d\d?\r\n([A-Za-z._]{1,32})\r\n")
_COMMAND_START = re.compile(rb"\*(\d{1,7})\r\n\$\d\d?\r\n([^\r]{0,99})\r\n")
_ANSWER_START = re.compile(rb"[-+][ -~]+\r\n|[:$*%~=!,(]-?[\d.]+\r\n|[_#][tf]?\r\n")
_LONGEST_COMMAND_START = 128
OTHER = "(another command)"


class Redis(Conversation):
    """A message is one line here, and `_missing` counts the values that its command or answer still lacks."""

    protocol = Protocol.REDIS

    def __init__(self, log: Log, ends: Ends) -> None:
        super().__init__(log, ends)
        self._missing = [0, 0]

    @staticmethod
    def recognises(packet: bytes) -> bool:
        command = _COMMAND.match(packet)
        return bool(command and _KNOWN.fullmatch(command[1].upper()))

    def resumes(self, from_client: bool, packet: bytes) -> bool:
        return bool((_COMMAND if from_client else _ANSWER_START).match(packet))

    def lose_track(self, from_client: bool) -> None:
        super().lose_track(from_client)
        self._missing[from_client] = 0

    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        if not from_client or self._missing[from_client]:
            return max(data.find(b"\n", at) + 1 - at, INCOMPLETE)
        if start := _COMMAND_START.match(data, at):
            return start.end() - at
        if data[at : at + 1] != b"*" or len(data) - at > _LONGEST_COMMAND_START:
            raise Malformed
        return INCOMPLETE

    def read(self, from_client: bool, message: bytes) -> int:
        kind = message[:1]
        if not self._missing[from_client]:
            if from_client and (start := _COMMAND_START.match(message)):
                command = start[2].upper()
                self.waiting.append(self.ask(command.decode() if _KNOWN.fullmatch(command) else OTHER))
                self._missing[from_client] = max(int(start[1]) - 1, 0)
                return 0
            self._missing[from_client] = 1
            if self.waiting and kind != b">":
                self.log.answer(self.waiting.popleft(), _status(message))
        self._missing[from_client] -= 1
        if kind in b"$=!":
            return length + 2 if (length := int(message[1:])) >= 0 else 0
        if kind in b"*~>%":
            self._missing[from_client] += max(int(message[1:]), 0) * (2 if kind == b"%" else 1)
        elif kind not in b"+-:_#,(":
            raise Malformed
        return 0


def _status(line: bytes) -> Status:
    if line[:1] not in b"-!":
        return OK
    if routine := _ROUTINE_ERRORS.match(line):
        return Status(routine[1].decode(), False)
    known = _ERRORS.match(line)
    return Status(known[1].decode() if known else "ERR", True)
