"""Cuts a Perfetto trace into its packets, which Perfetto's own protobuf classes parse."""

import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TracePacket

from bperf_gui.inputs.packing import zstd_module
from bperf_gui.inputs.protobuf import LONGEST_FIELD_HEAD, PACKET_TAG, varint

_LARGEST_PACKET = 256 << 20


class Packets:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.spoiled = 0
        """Packets that could not be parsed."""
        self.fault: str | None = None
        """Why the packets end before the file does."""

    def __iter__(self) -> Iterator[Any]:
        """None stands for a packet that is spoiled."""
        for data in self._framed():
            try:
                packet = TracePacket.FromString(data)
                inner = _unpacked(packet)
            except (DecodeError, zlib.error, zstd_module().ZstdError):
                self.spoiled += 1
                yield None
                continue
            yield from (packet,) if inner is None else self._nested(inner)

    def _nested(self, data: bytes) -> Iterator[Any]:
        inner = Packets(io.BytesIO(data))
        for framed in inner._framed():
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


def _unpacked(packet: Any) -> bytes | None:
    kind = packet.WhichOneof("data")
    if kind not in ("compressed_packets", "zstd_compressed_packets"):
        return None
    decompressor = zlib.decompressobj() if kind == "compressed_packets" else zstd_module().ZstdDecompressor()
    data = decompressor.decompress(getattr(packet, kind), _LARGEST_PACKET)
    if not decompressor.eof:
        raise DecodeError
    return data
