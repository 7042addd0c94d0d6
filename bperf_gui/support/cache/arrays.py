"""Several arrays in one file, which is mapped back as a whole."""

import mmap
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

_ALIGNMENT = 64
_CHUNK = 1 << 20
_MOST_RESIDENT = 64 << 20
# Without it, Linux refuses a private map that is larger than memory. Python names it from 3.13 on.
NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


class FilePages(mmap.mmap):
    """A shared map of a file: its pages can be dropped from memory, and nothing is lost."""


def pages_of(table: np.ndarray) -> object:
    """The map that holds a table's bytes. None if NumPy allocated them."""
    pages: object = table
    while isinstance(pages, np.ndarray):
        pages = pages.base
    return pages


def write_tables(file: Path, tables: Mapping[str, np.ndarray]) -> tuple[dict[str, Any], str]:
    """Returns the directory that `map_tables` needs, as JSON values, and the file's checksum."""
    directory, digest = {}, xxhash.xxh3_128()
    with file.open("wb") as stream:
        for name, table in tables.items():
            padding = bytes(-stream.tell() % _ALIGNMENT)
            stream.write(padding)
            digest.update(padding)
            directory[name] = {"dtype": _describe(table.dtype), "shape": table.shape, "at": stream.tell()}
            rows, pages = max(1, _CHUNK // table.itemsize), pages_of(table)
            for number, first in enumerate(range(0, len(table), rows), 1):
                chunk = np.ascontiguousarray(table[first : first + rows]).view(np.uint8).data
                stream.write(chunk)
                digest.update(chunk)
                # Copying a table that was spilled to disk must not bring all of it into memory.
                if number % (_MOST_RESIDENT // _CHUNK) == 0 and isinstance(pages, FilePages):
                    pages.madvise(mmap.MADV_DONTNEED)
    return directory, digest.hexdigest()


def map_tables(file: Path, directory: dict[str, Any]) -> dict[str, np.ndarray]:
    """Writeable arrays whose changes never reach the file. They outlive its removal."""
    with file.open("rb") as stream:
        empty = file.stat().st_size == 0
        pages = bytearray() if empty else mmap.mmap(stream.fileno(), 0, mmap.MAP_PRIVATE | NO_RESERVE)
    return {
        name: np.ndarray(table["shape"], _rebuild(table["dtype"]), pages, table["at"])
        for name, table in directory.items()
    }


def _describe(dtype: np.dtype) -> Any:
    """NumPy's own `descr` loses the aligned flag, which is part of a record's type for Numba."""
    if dtype.hasobject:
        raise TypeError("a table cannot hold Python objects")
    if dtype.subdtype:
        return [_describe(dtype.base), dtype.shape]
    if dtype.fields is None:
        return dtype.str
    return {
        "names": dtype.names,
        "formats": [_describe(field[0]) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _rebuild(description: Any) -> np.dtype:
    if isinstance(description, list):
        return np.dtype((_rebuild(description[0]), tuple(description[1])))
    if not isinstance(description, str):
        description = description | {"formats": [_rebuild(field) for field in description["formats"]]}
    return np.dtype(description)
