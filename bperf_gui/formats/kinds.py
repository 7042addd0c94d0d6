"""Tells what a file or a folder is by its content."""

import os
import re
from pathlib import Path

from bperf_gui.formats.packing import packing_of

HEAD = 256 << 10
CTF = "ctf"
CTF_FILE = "ctf-file"
"""A stream, its index, or metadata."""
METADATA = "metadata"

_MAGICS = (0xC1FC1FC1, 0xC1F1DCC1, 0x75D11D57)  # Of a stream's packet, an index, a metadata packet.
_CTF_STARTS = tuple(magic.to_bytes(4, order) for magic in _MAGICS for order in ("little", "big"))  # type: ignore[arg-type]
_METADATA_TEXT = re.compile(rb"(\xef\xbb\xbf)?\s*(/\* CTF \d|\x1e\s*\{)")
_TSDL = re.compile(rb"\btypealias\s|\btrace\s*\{")


def read_head(file: Path, size: int = HEAD) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)


def kind_of(head: bytes) -> str | None:
    """`CTF_FILE`, a packing, or the format of a trace in one file."""
    if head.startswith(_CTF_STARTS) or _METADATA_TEXT.match(head):
        return CTF_FILE
    if packing := packing_of(head):
        return packing
    from bperf_gui.formats.text.detect import sniff

    return sniff(head)


def is_ctf_folder(folder: Path, files: list[str]) -> bool:
    """Whether its `metadata` is CTF's, however damaged, and not someone's notes."""
    if METADATA not in files:
        return False
    if not os.access(folder / METADATA, os.R_OK):
        return True
    head = read_head(folder / METADATA)
    if head.startswith(_CTF_STARTS) or _METADATA_TEXT.match(head) or _TSDL.search(head):
        return True
    readable = (folder / name for name in files if os.access(folder / name, os.R_OK))
    return any(read_head(file, 4) in _CTF_STARTS for file in readable)
