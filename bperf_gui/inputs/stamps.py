"""Tells whether a file still holds what it held when its trace was found."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import xxhash

from bperf_gui.support.errors import BperfError

_END_BYTES = 4096


class Stamp(NamedTuple):
    size: int
    """Readers stop here, so that every pass over a recording that is still growing sees the same events."""
    modified_ns: int
    ends: int
    """A hash of its first and last bytes."""

    @classmethod
    def of(cls, descriptor: int) -> "Stamp":
        status = os.fstat(descriptor)
        return cls(status.st_size, status.st_mtime_ns, _hash_of_ends(descriptor, status.st_size))

    def fits(self, descriptor: int) -> bool:
        """Whether the file is as it was, or has only been added to."""
        status = os.fstat(descriptor)
        is_untouched = (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)
        return (is_untouched or status.st_size > self.size) and _hash_of_ends(
            descriptor, self.size
        ) == self.ends


Stamps = Mapping[Path, Stamp]


def _hash_of_ends(descriptor: int, size: int) -> int:
    length = min(size, _END_BYTES)
    return xxhash.xxh3_64_intdigest(
        os.pread(descriptor, length, 0) + os.pread(descriptor, length, size - length)
    )


def stamps_of(part: Path) -> dict[Path, Stamp]:
    """Of a file, or of the files directly in a folder. It is for a reader to say that one cannot be read."""
    stamps = {}
    for file in part.iterdir() if part.is_dir() else [part]:
        if file == part or not file.name.startswith("."):
            with contextlib.suppress(OSError):
                if file.is_file():
                    with file.open("rb", buffering=0) as opened:
                        stamps[file] = Stamp.of(opened.fileno())
    return stamps


def has_changed(shown_as: str | Path) -> BperfError:
    return BperfError(f"{shown_as}: has changed since it was opened; open it again")


def require_unchanged(stamps: Stamps) -> None:
    for file, stamp in stamps.items():
        try:
            # A pipe that has taken the file's place must not be waited for.
            descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
            try:
                if not stamp.fits(descriptor):
                    raise has_changed(file)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise BperfError(f"{file}: cannot be read any more: {error.strerror}") from error
