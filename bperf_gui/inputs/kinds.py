"""Tells what a file or a folder is by its content."""

import re
from pathlib import Path

from bperf_gui.inputs.packing import packing_of
from bperf_gui.support.plain_files import read_up_to

HEAD = 256 << 10
METADATA = "metadata"
CTF = "ctf"
CTF_STREAM = "ctf-stream"
CTF_COMPANION = "ctf-companion"
"""Metadata, or the index of a stream."""
PERF_DATA = "perf-data"
PERF_HEADER_FILE = "data"

_PERF_THREAD_FILE = re.compile(r"data\.[0-9]{1,5}")
_STREAM = re.compile(rb"\xc1\xfc\x1f\xc1|\xc1\x1f\xfc\xc1")
_INDEX = re.compile(rb"\xc1\xf1\xdc\xc1")
_METADATA = re.compile(rb"\x75\xd1\x1d\x57|\x57\x1d\xd1\x75|(\xef\xbb\xbf)?\s*(/\* CTF \d|\x1e\s*\{)")
_TSDL = re.compile(rb"\btypealias\s|\btrace\s*\{")


def read_head(file: Path, size: int = HEAD) -> bytes:
    return read_up_to(file, size)


def kind_of(head: bytes) -> str | None:
    """`CTF_STREAM`, `CTF_COMPANION`, a packing, or the format of a trace in one file."""
    if _STREAM.match(head):
        return CTF_STREAM
    if _INDEX.match(head) or _METADATA.match(head):
        return CTF_COMPANION
    if packing := packing_of(head):
        return packing
    from bperf_gui.inputs.signatures import sniff

    return sniff(head)


def is_ctf_folder(folder: Path) -> bool:
    """Whether it has a `metadata` that is CTF's, however damaged, and not someone's notes."""
    if not (folder / METADATA).is_file():
        return False
    try:
        head = read_head(folder / METADATA)
        if _METADATA.match(head) or _TSDL.search(head):
            return True
        return any(file.is_file() and _STREAM.match(read_head(file, 4)) for file in folder.iterdir())
    except PermissionError:
        return True


def perf_folder_files(folder: Path) -> list[Path]:
    """Of the folder that `perf record --threads` writes: the file with the header, then each thread's."""
    numbered = [file for file in folder.iterdir() if _PERF_THREAD_FILE.fullmatch(file.name)]
    return [folder / PERF_HEADER_FILE, *sorted(numbered, key=lambda file: int(file.suffix[1:]))]


def is_perf_folder(folder: Path) -> bool:
    """Whether `perf record --threads` or `--kcore` wrote it. Other recordings may be named `data.1` too."""
    if not (folder / PERF_HEADER_FILE).is_file():
        return False
    header, *others = perf_folder_files(folder)
    if not (others or (folder / "kcore_dir").is_dir()) or kind_of(read_head(header, 8)) != PERF_DATA:
        return False
    return all(file.is_file() and kind_of(read_head(file, 8)) != PERF_DATA for file in others)
