"""Copies the records of a compressed recording, or of a folder of files, into one plain file."""

import json
import shutil
import struct
import tempfile
from pathlib import Path
from typing import IO, Any, NamedTuple

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.header import Header
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.inputs.packing import zstd_module
from bperf_gui.support.progress import Progress

RECORDS = "records"
_CONTENTS = "contents.json"
_BLOCK = 1 << 20
# A record has less than 64 KiB, and newer perfs round that down.
_FULL_RECORD = (1 << 16) - 32


class Contents(NamedTuple):
    regions: list[tuple[int, int]]
    """Each starts with a record."""
    faults: list[str]
    """What was wrong with the files."""
    unflushed: list[int]
    """The ends of the regions whose last compressed record is full. perf never writes what did not fit."""


def flatten(source: TraceFile, files: list[Path], header: Header, folder: Path) -> None:
    """The first of `files` is the one with the header."""
    found = Contents([], [], [])
    with (folder / RECORDS).open("wb") as flat:
        for index, file in enumerate(files):
            start, end = (0, file.stat().st_size) if index else (header.start, header.end)
            step = source.progress.part(index / len(files), (index + 1) / len(files))
            # A record may be split between two compressed ones, with plain ones in between.
            with file.open("rb") as stream, tempfile.TemporaryFile(dir=folder) as plain:
                begin = flat.tell()
                stream.seek(start)
                if header.is_compressed:
                    fault, is_full = _inflate(source, stream, end, header.order, flat, plain, step)
                    if fault:
                        found.faults.append(f"{file.name} {fault}" if header.is_directory else fault)
                    elif is_full:
                        found.unflushed.append(flat.tell())
                middle = flat.tell()
                plain.seek(0)
                shutil.copyfileobj(plain, flat)
                while not header.is_compressed and (block := stream.read(min(end - stream.tell(), _BLOCK))):
                    step.report("Joining the files", stream.tell() / end)
                    flat.write(block)
                found.regions.extend([(middle, flat.tell()), (begin, middle)])
    (folder / _CONTENTS).write_text(json.dumps(found), encoding="ascii")


def contents(folder: Path) -> Contents:
    """Of its file `RECORDS`."""
    regions, faults, unflushed = json.loads((folder / _CONTENTS).read_bytes())
    return Contents([(start, end) for start, end in regions], faults, unflushed)


def _inflate(
    source: TraceFile,
    stream: IO[bytes],
    end: int,
    order: str,
    flat: IO[bytes],
    plain: IO[bytes],
    progress: Progress,
) -> tuple[str, bool]:
    """What was wrong, if anything; and whether the last compressed record is full."""
    zstd: Any = zstd_module()
    decompressor, is_full = zstd.ZstdDecompressor(), False
    while (at := stream.tell()) < end:
        head = stream.read(abi.HEAD_BYTES)
        kind, _, size = struct.unpack(order + "IHH", head.ljust(abi.HEAD_BYTES, b"\xff"))
        if len(head) == abi.HEAD_BYTES and (size < abi.HEAD_BYTES or not 0 < kind < abi.TYPE_LIMIT):
            return f"is damaged at offset {at}", False
        body = stream.read(max(min(size - abi.HEAD_BYTES, end - stream.tell()), 0))
        if kind in (abi.COMPRESSED, abi.COMPRESSED2):
            progress.report("Decompressing", at / end)
            packed, is_full = body, size >= _FULL_RECORD
            if kind == abi.COMPRESSED2:  # It is padded, and so states its length.
                packed = body[8:][: int.from_bytes(body[:8], "little" if order == "<" else "big")]
            try:
                while packed or not decompressor.needs_input:
                    flat.write(decompressor.decompress(packed, _BLOCK))
                    source.check_size(flat.tell(), "unpack it with `perf inject` and open that")
                    packed = b""
                    if decompressor.eof:
                        packed, decompressor = decompressor.unused_data, zstd.ZstdDecompressor()
            except zstd.ZstdError:
                return f"has damaged compressed data at offset {at}", False
        elif kind in (abi.TRACING_DATA, abi.AUXTRACE) and len(body) >= 8:
            (more,) = struct.unpack_from(order + ("I" if kind == abi.TRACING_DATA else "Q"), body)
            stream.seek(min(stream.tell() + more, end))
        elif at + size <= end:
            plain.write(head + body)
        if at + size > end:
            return f"is cut short at offset {end}", False
    return "", is_full
