"""Cuts a Perfetto trace into its packets, which Perfetto's own protobuf classes parse."""

import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TracePacket

from bperf_gui.inputs.packing import zstd_module
from bperf_gui.inputs.protobuf import LONGEST_FIELD_HEAD, PACKET_TAG, varint

_LARGEST_PACKET = 256 << 20
_PIECE = 1 << 20
# An unpacked packet counts as at least this many bytes, or millions of empty ones would take for ever.
_LEAST_PACKET = 256


class Packets:
    def __init__(self, stream: IO[bytes], check_size: Callable[[int], None]) -> None:
        """`check_size` is told how many bytes have been unpacked so far."""
        self._stream, self._check_size = stream, check_size
        self._unpacked_bytes = 0
        self.spoiled = 0
        """Packets that could not be parsed."""
        self.fault: str | None = None
        """Why the packets end before the file does."""

    def __iter__(self) -> Iterator[Any]:
        """None stands for a packet that is spoiled."""
        for packet in self._outermost():
            yield from self._nested(packet) if isinstance(packet, bytes) else (packet,)

    def unpack_all(self) -> None:
        for _ in self._outermost():
            pass

    def _outermost(self) -> Iterator[Any]:
        """A compressed one comes as the bytes that it unpacks to."""
        for data in self._framed():
            try:
                packet = self._unpacked(TracePacket.FromString(data))
            except (DecodeError, zlib.error, zstd_module().ZstdError):
                self.spoiled += 1
                packet = None
            yield packet

    def _unpacked(self, packet: Any) -> Any:
        kind = packet.WhichOneof("data")
        if kind not in ("compressed_packets", "zstd_compressed_packets"):
            return packet
        is_deflated = kind == "compressed_packets"
        decompressor = zlib.decompressobj() if is_deflated else zstd_module().ZstdDecompressor()
        packed, data = getattr(packet, kind), io.BytesIO()
        while not decompressor.eof:
            piece = decompressor.decompress(packed, _PIECE)
            self._count(data.write(piece))
            if data.tell() > _LARGEST_PACKET or not (piece or decompressor.eof):
                raise DecodeError
            packed = decompressor.unconsumed_tail if is_deflated else b""
        return data.getvalue()

    def _count(self, size: int) -> None:
        self._unpacked_bytes += size
        self._check_size(self._unpacked_bytes)

    def _nested(self, data: bytes) -> Iterator[Any]:
        inner = Packets(io.BytesIO(data), self._check_size)
        for framed in inner._framed():
            self._count(max(_LEAST_PACKET - len(framed), 0))
            try:
                yield TracePacket.FromString(framed)
            except DecodeError:
                inner.fault = "is damaged"
                yield None
        if inner.fault:
            self.spoiled += 1
            yield None

    def _framed(self) -> Iterator[bytes]:
        stream, at = self._stream, 0
        while head := stream.read(LONGEST_FIELD_HEAD):
            size, start = varint(head, 1)
            if head[0] != PACKET_TAG or size > _LARGEST_PACKET:
                self.fault = f"is damaged at offset {at}"
                return
            stream.seek(at + start)
            if start > len(head) or len(data := stream.read(size)) < size:
                self.fault = f"is cut short in the packet at offset {at}"
                return
            at += start + size
            yield data
