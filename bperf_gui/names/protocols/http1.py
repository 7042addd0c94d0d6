"""HTTP/1.0 and 1.1 (RFC 9112)."""

import re

from bperf_gui.names.file import Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.names.protocols.conversation import INCOMPLETE, UNFRAMED, Conversation, Malformed
from bperf_gui.names.routes import METHODS, endpoint_name
from bperf_gui.support.thresholds.names import MESSAGE_BYTES

_METHOD = "|".join(sorted(METHODS)).encode()
_REQUEST_START = re.compile(rb"(?:%s) (?:/|\* |https?://)|CONNECT \S+ HTTP/1" % _METHOD)
_REQUEST_LINE = re.compile(rb"(%s) (\S+) HTTP/1\.[01]\r?\n" % _METHOD)
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([1-5]\d\d)\b")
_HEAD_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,18})", re.IGNORECASE)
_ENCODED = re.compile(rb"\ntransfer-encoding:", re.IGNORECASE)
_SWITCHING, _FIRST_FINAL, _FIRST_FAILURE, _WITHOUT_BODY = 101, 200, 400, (204, 304)


def http_status(code: int) -> Status:
    return Status(str(code), code >= _FIRST_FAILURE)


class Http1(Conversation):
    protocol = Protocol.HTTP1

    def __init__(self, log: Log, ends: Ends) -> None:
        super().__init__(log, ends)
        self._has_no_body = False

    @staticmethod
    def recognises(packet: bytes) -> bool:
        return bool(_REQUEST_START.match(packet))

    def resumes(self, from_client: bool, packet: bytes) -> bool:
        return bool((_REQUEST_START if from_client else _STATUS_LINE).match(packet))

    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        if end := _HEAD_END.search(data, at, at + MESSAGE_BYTES):
            return end.end() - at
        return MESSAGE_BYTES if len(data) - at >= MESSAGE_BYTES else INCOMPLETE

    def read(self, from_client: bool, message: bytes) -> int:
        head = message.lstrip(b"\r\n")
        if not (line := (_REQUEST_LINE if from_client else _STATUS_LINE).match(head)):
            raise Malformed
        if from_client:
            self.waiting.append(self.ask(endpoint_name(line[1].decode(), line[2].decode(errors="replace"))))
            self._has_no_body = line[1] in (b"HEAD", b"CONNECT")
        else:
            code = int(line[1])
            self.is_over = code == _SWITCHING
            if self.waiting and (code >= _FIRST_FINAL or self.is_over):
                self.log.answer(self.waiting.popleft(), http_status(code))
            if self.is_over or self._has_no_body or code in _WITHOUT_BODY:
                return UNFRAMED
            if code < _FIRST_FINAL:
                return 0
        if len(message) == MESSAGE_BYTES or _ENCODED.search(head):
            return UNFRAMED
        if length := _LENGTH.search(head):
            return int(length[1])
        return 0 if from_client else UNFRAMED
