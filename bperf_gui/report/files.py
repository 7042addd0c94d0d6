"""Writes a report so that a failure leaves no half of one."""

import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from bperf_gui.inputs.kinds import kind_of, read_head
from bperf_gui.support.errors import BperfError

_PROFILE_START = b"\x0a\x04\x08\x01\x10\x02"


def check_writable(file: Path, *inputs: Path) -> None:
    """Fails now, rather than after a long analysis."""
    if file.exists() and any(given.exists() and file.samefile(given) for given in inputs):
        raise BperfError(f"{file}: is the trace itself; choose another name")
    if file.is_dir():
        raise BperfError(f"{file}: is a folder; give the name of a file")
    if not file.parent.is_dir():
        raise BperfError(f"{file}: cannot be written, as there is no folder {file.parent}")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise BperfError(f"{file}: cannot be written (Permission denied)")
    real = Path(os.path.realpath(file))
    if (real.parent / "metadata").is_file() or _kind(real.parent / "data") == "perf-data":
        raise BperfError(f"{file}: would lie among a trace's own files; choose another folder")
    if _kind(real):
        raise BperfError(
            f"{file}: is a trace or an archive, which a report never replaces; choose another name"
        )
    if real.name == "study.toml":
        raise BperfError(f"{file}: is the name of a study's settings; choose another name")


def _kind(file: Path) -> str | None:
    """By content, so that it holds for every trace, whether or not it is part of the open study."""
    with contextlib.suppress(OSError):
        if file.is_file() and not (head := read_head(file)).startswith(b"%PDF-") and not _is_profile(head):
            return kind_of(head)
    return None


def _is_profile(head: bytes) -> bool:
    """pprof's files are gzipped, and so look like archives. Ours all begin with the same type of sample."""
    with contextlib.suppress(zlib.error):
        return zlib.decompressobj(wbits=31).decompress(head, len(_PROFILE_START)) == _PROFILE_START
    return False


@contextlib.contextmanager
def text_file(file: Path) -> Iterator[TextIO]:
    check_writable(file)
    # A pipe, a device or a link has to be written in place.
    in_place = file.is_symlink() or (
        file.exists() and not (file.is_file() and os.access(file.parent, os.W_OK))
    )
    draft = file if in_place else file.with_name(f".bperf-{os.getpid()}-{id(file):x}.part")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            if not in_place:
                with contextlib.suppress(OSError):  # A report that its owner has made private stays so.
                    shutil.copymode(file, draft)
            yield stream
        if not in_place:
            draft.replace(file)
    except OSError as error:
        raise BperfError(f"{file}: cannot be written ({error.strerror})") from error
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
