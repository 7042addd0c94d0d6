"""Passes over the records of a finished perf.data, and writes it again with other ones. It needs no NumPy."""

import struct
from collections.abc import Callable, Iterable, Iterator
from mmap import mmap
from typing import Any, BinaryIO

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Overrun
from bperf_gui.formats.perf.header import Header
from bperf_gui.inputs.packing import zstd_module

# perf unpacks each compressed record into a buffer as large as its ring, which has 1 MiB or more.
_BATCH = 256 << 10
_PIECE = 60_000
_DATA_SIZE_AT, _SECTIONS_AT = 48, slice(72, 104)


def batches(file: mmap, header: Header) -> Iterator[tuple[bytes, list[int], bool]]:
    """Whole records in the file's order, where each begins, and whether they were compressed.

    Raises Overrun for a damaged file. A record of which perf compressed only a part is left out.
    """
    zstd: Any = zstd_module() if header.is_compressed else None
    head, decompressor, rest = struct.Struct(header.order + "I2xH"), zstd and zstd.ZstdDecompressor(), b""
    at = header.start
    while at < header.end:
        kind, size = head.unpack_from(file, at)
        if not zstd or kind not in (abi.COMPRESSED, abi.COMPRESSED2):
            data, starts, _ = _whole(file[at : min(at + (size if zstd else _BATCH), header.end)], head)
            if not data:
                raise Overrun
            yield data, starts, False
            at += len(data)
            continue
        if size < abi.HEAD_BYTES:
            raise Overrun
        packed, at = file[at + abi.HEAD_BYTES : at + size], at + size
        if kind == abi.COMPRESSED2:  # It is padded, and so states its length.
            packed = packed[8:][: struct.unpack_from(header.order + "Q", packed)[0]]
        while packed or not decompressor.needs_input:
            try:
                data, starts, rest = _whole(rest + decompressor.decompress(packed, _BATCH), head)
            except zstd.ZstdError:
                raise Overrun from None
            yield data, starts, True
            packed = b""
            if decompressor.eof:
                packed, decompressor = decompressor.unused_data, zstd.ZstdDecompressor()


def _whole(data: bytes, head: struct.Struct) -> tuple[bytes, list[int], bytes]:
    """The whole records, where each begins, and what is left."""
    at, starts, end, unpack = 0, [], len(data), head.unpack_from
    while at + abi.HEAD_BYTES <= end and at + (size := unpack(data, at)[1]) <= end:
        if size < abi.HEAD_BYTES:
            raise Overrun
        starts.append(at)
        at += size
    return data[:at], starts, data[at:]


def rewrite(file: mmap, header: Header, changed: Callable[[bytes, list[int]], bytes], copy: BinaryIO) -> None:
    """`changed` is given each batch. What was compressed is so again."""
    write_with(file, header, _changed_records(file, header, changed), copy)


def _changed_records(
    file: mmap, header: Header, changed: Callable[[bytes, list[int]], bytes]
) -> Iterator[bytes]:
    compressor: Any = zstd_module().ZstdCompressor() if header.is_compressed else None
    for data, starts, was_compressed in batches(file, header):
        if not was_compressed:
            yield changed(data, starts)
            continue
        packed = compressor.compress(changed(data, starts), compressor.FLUSH_BLOCK)
        for at in range(0, len(packed), _PIECE):
            piece = packed[at : at + _PIECE]
            yield struct.pack(header.order + "IHH", abi.COMPRESSED, 0, abi.HEAD_BYTES + len(piece)) + piece


def write_with(file: mmap, header: Header, records: Iterable[bytes], copy: BinaryIO) -> None:
    """Writes the file with these records in place of its own."""
    copy.write(file[: header.start])
    copy.writelines(records)
    # A table of the sections' offsets and sizes follows the records, and then come the sections.
    end, entry = copy.tell(), struct.Struct(header.order + "QQ")
    table_end = header.end + entry.size * int.from_bytes(file[_SECTIONS_AT]).bit_count()
    for offset, size in entry.iter_unpack(file[header.end : table_end]):
        copy.write(entry.pack(offset + end - header.end, size))
    copy.write(file[table_end:])
    copy.seek(_DATA_SIZE_AT)
    copy.write(struct.pack(header.order + "Q", end - header.start))
