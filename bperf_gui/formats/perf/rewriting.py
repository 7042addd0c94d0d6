"""Passes over the records of a finished perf.data, and writes it again with other ones. It needs no NumPy."""

import struct
from collections.abc import Callable, Iterable, Iterator
from mmap import mmap
from typing import Any, BinaryIO

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Overrun
from bperf_gui.formats.perf.header import COMPRESSION, Header
from bperf_gui.inputs.packing import zstd_module

# perf unpacks each compressed record into a buffer as large as its ring, which has 1 MiB or more.
_BATCH = 256 << 10
_PIECE = 60_000
# The section's version, zstd, the level, the ratio, and the size of that buffer.
_HOW_COMPRESSED = struct.pack("<5I", 0, 1, 3, 1, 1 << 20)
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


def rewrite(
    file: mmap,
    header: Header,
    changed: Callable[[bytes, list[int]], bytes],
    copy: BinaryIO,
    compress: bool = False,
) -> None:
    """`changed` is given each batch. What was compressed is so again, and with `compress` all is."""
    compress = compress and not header.is_compressed and header.order == "<"
    write_with(file, header, _changed_records(file, header, changed, compress), copy, compress)


def _changed_records(
    file: mmap, header: Header, changed: Callable[[bytes, list[int]], bytes], compress: bool
) -> Iterator[bytes]:
    compressor: Any = zstd_module().ZstdCompressor() if header.is_compressed or compress else None
    for data, starts, was_compressed in batches(file, header):
        if not (was_compressed or compress):
            yield changed(data, starts)
            continue
        packed = compressor.compress(changed(data, starts), compressor.FLUSH_BLOCK)
        for at in range(0, len(packed), _PIECE):
            piece = packed[at : at + _PIECE]
            yield struct.pack(header.order + "IHH", abi.COMPRESSED, 0, abi.HEAD_BYTES + len(piece)) + piece


def write_with(
    file: mmap, header: Header, records: Iterable[bytes], copy: BinaryIO, newly_compressed: bool = False
) -> None:
    """Writes the file with these records in place of its own."""
    copy.write(file[: header.start])
    copy.writelines(records)
    # A table of the sections' offsets and sizes follows the records, and then come the sections.
    end, entry = copy.tell(), struct.Struct(header.order + "QQ")
    sections = int.from_bytes(file[_SECTIONS_AT], "little")
    table_end = header.end + entry.size * sections.bit_count()
    moved = end - header.end + (entry.size if newly_compressed else 0)
    table = [(offset + moved, size) for offset, size in entry.iter_unpack(file[header.end : table_end])]
    if newly_compressed:
        place = (sections & (1 << COMPRESSION) - 1).bit_count()
        table.insert(place, (len(file) + moved, len(_HOW_COMPRESSED)))
    copy.writelines(entry.pack(*section) for section in table)
    copy.write(file[table_end:])
    if newly_compressed:
        copy.write(_HOW_COMPRESSED)
        copy.seek(_SECTIONS_AT.start)
        copy.write((sections | 1 << COMPRESSION).to_bytes(32, "little"))
    copy.seek(_DATA_SIZE_AT)
    copy.write(struct.pack(header.order + "Q", end - header.start))
