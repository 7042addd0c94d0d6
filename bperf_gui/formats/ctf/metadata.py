"""Reads a `metadata` file, bare or in packets, of either version."""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.formats.ctf.ctf2 import SEPARATOR, parse_ctf2
from bperf_gui.formats.ctf.errors import BadMetadata, Unsupported, UnsupportedLayout
from bperf_gui.formats.ctf.model import TraceClass
from bperf_gui.formats.ctf.tsdl import parse_tsdl
from bperf_gui.support.errors import BperfError
from bperf_gui.support.plain_files import read_up_to

MAX_METADATA_BYTES = 32 << 20
_MAX_FIELDS_IN_ALL = 1_000_000
_BYTE_ORDERS = {bytes.fromhex("571dd175"): "<", bytes.fromhex("75d11d57"): ">"}
_PACKET_HEADER = "4s20xII3sBx"
_CTF2_HEADER_BYTES = 44


@contextlib.contextmanager
def blaming(file: Path) -> Iterator[None]:
    """Names `file` in what goes wrong with its metadata."""
    try:
        yield
    except Unsupported as cause:
        raise UnsupportedLayout(f"{file}: the built-in reader does not support {cause}") from None
    except BadMetadata as cause:
        raise BperfError(f"{file} cannot be used: {cause}") from None
    except OSError as cause:
        raise BperfError(f"{file} cannot be read: {cause.strerror}") from None


def metadata_text(file: Path) -> str:
    with blaming(file):
        if file.exists() and not file.is_file():
            raise BadMetadata("it is not a file")
        if file.stat().st_size > MAX_METADATA_BYTES:
            raise BadMetadata(f"it is larger than {MAX_METADATA_BYTES >> 20} MiB")
        data = read_up_to(file, MAX_METADATA_BYTES)
        if data[:4] in _BYTE_ORDERS:
            data = _unpacked(data)
        text = data.rstrip(b"\0").decode("utf-8-sig", errors="replace")
        if not text.strip():
            raise BadMetadata("it is empty")
        return text


def is_ctf2(text: str) -> bool:
    return text.lstrip(" \t\r\n").startswith(SEPARATOR)


def read_metadata(file: Path) -> TraceClass:
    text = metadata_text(file)
    with blaming(file):
        trace = parse_ctf2(text) if is_ctf2(text) else parse_tsdl(text)
        fields = sum(
            stream.event_header.weight
            + stream.packet_context.weight
            + sum(
                stream.event_context.weight + e.context.weight + e.payload.weight
                for e in stream.events.values()
            )
            for stream in trace.streams.values()
        )
        if fields > _MAX_FIELDS_IN_ALL:
            raise BadMetadata(f"it declares more than {_MAX_FIELDS_IN_ALL:,} fields")
        return trace


def _unpacked(data: bytes) -> bytes:
    header = struct.Struct(_BYTE_ORDERS[data[:4]] + _PACKET_HEADER)
    pieces, at, end = [], 0, len(data.rstrip(b"\0"))
    while at < end:
        if at + header.size > len(data):
            raise BadMetadata(f"it is cut short at byte {len(data)}")
        magic, content_bits, packet_bits, schemes, major = header.unpack_from(data, at)
        # CTF 2's packets have a longer header, whose further bytes start with a zero.
        longer = major == 2 and data[at + header.size : at + header.size + 1] == b"\0"
        start = _CTF2_HEADER_BYTES if longer else header.size
        if magic != data[:4] or not start * 8 <= content_bits <= packet_bits or any(schemes):
            raise BadMetadata(f"its packet at byte {at} is damaged")
        if at + content_bits // 8 > len(data):
            raise BadMetadata(f"it is cut short at byte {len(data)}")
        pieces.append(data[at + start : at + content_bits // 8])
        at += packet_bits // 8
    return b"".join(pieces)
