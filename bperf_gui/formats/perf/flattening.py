"""Copies the records of a compressed recording, or of a folder of files, into one plain file."""

import json
import shutil
import struct
import tempfile
from pathlib import Path
from typing import IO, Any

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.header import Header
from bperf_gui.inputs.packing import zstd_module
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

RECORDS = "records"
_CONTENTS = "contents.json"
_BLOCK = 1 << 20
_LARGEST = 256 << 30


def flatten(files: list[Path], header: Header, shown_as: str, progress: Progress, folder: Path) -> None:
    """The first of `files` is the one with the header."""
    regions, faults = [], []
    with (folder / RECORDS).open("wb") as flat:
        for index, file in enumerate(files):
            start, end = (0, file.stat().st_size) if index else (header.start, header.end)
            step = progress.part(index / len(files), (index + 1) / len(files))
            # A record may be split between two compressed ones, with plain ones in between.
            with file.open("rb") as stream, tempfile.TemporaryFile(dir=folder) as plain:
                begin = flat.tell()
                stream.seek(start)
                if header.is_compressed and (fault := _inflate(stream, end, header.order, flat, plain, step)):
                    faults.append(f"{file.name} {fault}" if header.is_directory else fault)
                if flat.tell() > _LARGEST:
                    raise BperfError(f"{shown_as}: comes to more than {_LARGEST >> 30} GiB")
                middle = flat.tell()
                plain.seek(0)
                shutil.copyfileobj(plain, flat)
                while not header.is_compressed and (block := stream.read(min(end - stream.tell(), _BLOCK))):
                    step.report("Joining the files", stream.tell() / end)
                    flat.write(block)
                regions += [(middle, flat.tell()), (begin, middle)]
    (folder / _CONTENTS).write_text(json.dumps([regions, faults]), encoding="ascii")


def contents(folder: Path) -> tuple[list[tuple[int, int]], list[str]]:
    """The regions of `RECORDS`, each of which starts with a record, and what was wrong with the files."""
    regions, faults = json.loads((folder / _CONTENTS).read_bytes())
    return [(start, end) for start, end in regions], faults


def _inflate(
    stream: IO[bytes], end: int, order: str, flat: IO[bytes], plain: IO[bytes], progress: Progress
) -> str:
    zstd: Any = zstd_module()
    decompressor = zstd.ZstdDecompressor()
    while (at := stream.tell()) < end and flat.tell() <= _LARGEST:
        head = stream.read(abi.HEAD_BYTES)
        kind, _, size = struct.unpack(order + "IHH", head.ljust(abi.HEAD_BYTES, b"\xff"))
        if len(head) == abi.HEAD_BYTES and (size < abi.HEAD_BYTES or not 0 < kind < abi.TYPE_LIMIT):
            return f"is damaged at offset {at}"
        body = stream.read(max(min(size - abi.HEAD_BYTES, end - stream.tell()), 0))
        if kind in (abi.COMPRESSED, abi.COMPRESSED2):
            progress.report("Decompressing", at / end)
            packed = body
            if kind == abi.COMPRESSED2:  # It is padded, and so states its length.
                packed = body[8:][: int.from_bytes(body[:8], "little" if order == "<" else "big")]
            try:
                while packed or not decompressor.needs_input:
                    flat.write(decompressor.decompress(packed, _BLOCK))
                    packed = b""
                    if decompressor.eof:
                        packed, decompressor = decompressor.unused_data, zstd.ZstdDecompressor()
            except zstd.ZstdError:
                return f"has damaged compressed data at offset {at}"
        elif kind in (abi.TRACING_DATA, abi.AUXTRACE) and len(body) >= 8:
            (more,) = struct.unpack_from(order + ("I" if kind == abi.TRACING_DATA else "Q"), body)
            stream.seek(min(stream.tell() + more, end))
        elif at + size <= end:
            plain.write(head + body)
        if at + size > end:
            return f"is cut short at offset {end}"
    return ""
