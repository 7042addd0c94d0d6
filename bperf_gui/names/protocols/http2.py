"""HTTP/2 in clear text (RFC 9113), and gRPC on top of it."""

import struct

import hpack
from hpack.table import HeaderTable

from bperf_gui.names.file import UNSEEN_PATH, Miss, Name, Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.names.protocols.conversation import INCOMPLETE, Conversation, Malformed, remember
from bperf_gui.names.protocols.http1 import http_status
from bperf_gui.names.routes import endpoint_name, grpc_name
from bperf_gui.support.thresholds.names import MESSAGE_BYTES

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEADER = struct.Struct(">BHBBI")
_DATA, _HEADERS, _RESET, _PUSH_PROMISE, _CONTINUATION = 0, 1, 3, 5, 9
_END_STREAM, _END_HEADERS, _PADDED, _PRIORITY = 0x01, 0x04, 0x08, 0x20
_DEFINED_FLAGS = _END_STREAM | _END_HEADERS | _PADDED | _PRIORITY
_USUAL_LARGEST_FRAME, _LARGEST_TABLE = 1 << 14, 1 << 16
_GRPC_CODES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
    *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)
_GRPC_STATUSES = {b"%d" % code: Status(text, code > 0) for code, text in enumerate(_GRPC_CODES)}
_WAS_RESET = Status("reset", True)


class _LateTable(HeaderTable):
    """Indexes count from the newest entry, so those that were seen are right however many came before."""

    def get_by_index(self, index: int) -> tuple[bytes, bytes]:
        if index > self.STATIC_TABLE_LENGTH + len(self.dynamic_entries):
            return b"", b""
        return super().get_by_index(index)


def _new_decoder() -> hpack.Decoder:
    decoder = hpack.Decoder()
    decoder.header_table, decoder.max_allowed_table_size = _LateTable(), _LARGEST_TABLE
    return decoder


def _decoded(decoder: hpack.Decoder, block: bytes) -> dict[bytes, bytes]:
    try:
        return dict(decoder.decode(block, raw=True))
    except hpack.HPACKError:
        raise Malformed from None


def _frames(packet: bytes) -> list[bytes]:
    """Empty unless it is made of frames. The last may be cut, if a whole one precedes it."""
    frames, at = [], 0
    while at + _HEADER.size <= len(packet):
        high, length, kind, flags, stream = _HEADER.unpack_from(packet, at)
        is_plausible = not high and length <= _USUAL_LARGEST_FRAME and not flags & ~_DEFINED_FLAGS
        if not is_plausible or kind > _CONTINUATION or stream >> 31 or (kind <= _RESET and not stream):
            return []
        frames.append(packet[at : at + _HEADER.size + length])
        at += _HEADER.size + length
    return frames if at == len(packet) or len(frames) > 1 else []


def _fragment(frame: bytes) -> bytes:
    """The part of a header block that the frame carries."""
    kind, flags, payload = frame[3], frame[4], frame[_HEADER.size :]
    if kind == _CONTINUATION:
        return payload
    if flags & _PADDED:
        payload = payload[1 : len(payload) - payload[0]]
    return payload[4:] if kind == _PUSH_PROMISE else payload[5 if flags & _PRIORITY else 0 :]


class Http2(Conversation):
    protocol = Protocol.HTTP2

    def __init__(self, log: Log, ends: Ends) -> None:
        super().__init__(log, ends)
        self._decoders = [_new_decoder(), _new_decoder()]
        self._blocks: list[tuple[bytes, bytes] | None] = [None, None]
        """By side: the header of the frame that began a header block, and the block so far."""
        self._open: dict[int, tuple[int, bool]] = {}
        """By stream: its exchange, and whether the status of its HTTP says all."""
        self._last_stream = 0

    @staticmethod
    def recognises(packet: bytes) -> bool:
        if packet.startswith(_PREFACE):
            return True
        first = next((frame for frame in _frames(packet) if frame[3] == _HEADERS), None)
        try:
            return first is not None and b":scheme" in _decoded(_new_decoder(), _fragment(first))
        except (ValueError, IndexError):
            return False

    def resumes(self, from_client: bool, packet: bytes) -> bool:
        return packet.startswith(_PREFACE) or bool(_frames(packet))

    def lose_track(self, from_client: bool) -> None:
        self._decoders[from_client], self._blocks[from_client] = _new_decoder(), None

    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        if len(data) - at < _HEADER.size:
            return INCOMPLETE
        if data.startswith(_PREFACE[: _HEADER.size], at):
            return len(_PREFACE)
        return _HEADER.size + (0 if data[at + 3] == _DATA else int.from_bytes(data[at : at + 3]))

    def read(self, from_client: bool, message: bytes) -> int:
        if message == _PREFACE:
            return 0
        high, low, kind, flags, stream = _HEADER.unpack_from(message)
        length = high << 16 | low
        if kind in (_HEADERS, _PUSH_PROMISE, _CONTINUATION):
            if _HEADER.size + length > len(message):
                raise Malformed
            self._gather(from_client, message)
        elif kind == _RESET and stream in self._open:
            self.log.answer(self._open.pop(stream)[0], _WAS_RESET)
        elif kind == _DATA and flags & _END_STREAM and not from_client and stream in self._open:
            self.log.answer(self._open.pop(stream)[0], None)
        return length if kind == _DATA else 0

    def _gather(self, from_client: bool, frame: bytes) -> None:
        begun = self._blocks[from_client]
        if (frame[3] == _CONTINUATION) != bool(begun):
            raise Malformed
        header, block = begun or (frame[: _HEADER.size], b"")
        block += _fragment(frame)
        if len(block) > MESSAGE_BYTES:
            raise Malformed
        self._blocks[from_client] = None if frame[4] & _END_HEADERS else (header, block)
        if frame[4] & _END_HEADERS:
            fields = _decoded(self._decoders[from_client], block)
            _, _, kind, flags, stream = _HEADER.unpack(header)
            if from_client and stream > self._last_stream:
                self._request(stream, fields)
            elif not from_client and kind == _HEADERS and stream in self._open:
                self._response(stream, fields, bool(flags & _END_STREAM))

    def _request(self, stream: int, fields: dict[bytes, bytes]) -> None:
        self._last_stream, path = stream, fields.get(b":path", b"").decode(errors="replace")
        if not path:
            self.log.counters[Miss.BEGAN_EARLIER] += 1
            name = Name(UNSEEN_PATH, self.protocol)
        elif fields.get(b"content-type", b"").startswith(b"application/grpc"):
            name = Name(grpc_name(path), Protocol.GRPC)
        else:
            name = Name(
                endpoint_name(fields.get(b":method", b"").decode(errors="replace"), path), self.protocol
            )
        remember(self._open, stream, (self.log.ask(self.ends, name, stream), name.protocol != Protocol.GRPC))

    def _response(self, stream: int, fields: dict[bytes, bytes], is_last: bool) -> None:
        exchange, is_plain = self._open.pop(stream) if is_last else self._open[stream]
        code, status = fields.get(b":status", b""), _GRPC_STATUSES.get(fields.get(b"grpc-status", b""))
        if not status and len(code) == 3 and code.isdigit():
            status = http_status(int(code))
            # A call of gRPC that fails has the status 200 too, and says so only in its last header block.
            if not status.failed and (not is_plain or b"" in fields):
                status = None
        self.log.answer(exchange, status)
