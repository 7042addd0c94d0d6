"""Keeps what is slow to derive from a trace. Damage to the cache never changes a result.

An entry is built in a temporary folder, sealed, and then renamed into place. It is checked against its
seal on every use, and locked while in use.
"""

import contextlib
import errno
import hashlib
import os
import re
import shutil
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import platformdirs

from bperf_gui.support.cache.arrays import map_tables, write_tables
from bperf_gui.support.cache.locks import hold, remove_if_unused, sweep
from bperf_gui.support.cache.scratch import Scratch, free_space, is_nearly_full, system_places
from bperf_gui.support.cache.seal import CONTENT, read_notes, size_of, verified_notes, write_seal
from bperf_gui.support.errors import BperfError

DEFAULT_LIMIT = 10 << 30
_TABLES = "tables"
_TENTATIVE = ".tentative"
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def mark_tentative(folder: Path) -> None:
    """For a `build` to call: what it has made serves this run, and is not kept for the next."""
    (folder / _TENTATIVE).touch()


def is_tentative(folder: Path) -> bool:
    return (folder / _TENTATIVE).exists()


class Stored(NamedTuple):
    meta: dict[str, Any]
    tables: dict[str, np.ndarray]


class Entry(NamedTuple):
    label: str
    size: int
    last_use: float
    """Seconds since the epoch."""
    path: Path


class Usage(NamedTuple):
    path: Path
    limit: int
    total: int
    """Of the entries. Compiled code does not count against the limit."""
    entries: list[Entry]
    """The most recently used first."""
    compiled_code: int


class Cache:
    """Any thread may use it. Folders that it gave out stay in place until `close`."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.path = platformdirs.user_cache_path("bperf").absolute()
        self.limit = _limit()
        self._entries, self._drafts = self.path / "entries", self.path / "scratch"
        self._scratch = Scratch()
        self._folders: dict[str, Path] = {}
        self._building: dict[str, threading.Lock] = {}
        weakref.finalize(self, self._scratch.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the temporary folders. Loaded tables stay valid."""
        self._folders.clear()
        self._scratch.release()

    def scratch(self) -> Path:
        """A new empty folder."""
        for folder in self._new_folders():
            return folder
        raise self._nowhere_to_write()

    def folder(self, key: str, build: Callable[[Path], None], label: str = "") -> Path:
        """The folder that `build` fills, now or earlier. Do not change it."""
        with self._building.setdefault(key, threading.Lock()):
            if key not in self._folders or not self._folders[key].is_dir():
                entry = self._entry("folder", key)
                self._folders[key] = (self._reuse(entry) or self._build(entry, build, label)) / CONTENT
            return self._folders[key]

    def store(
        self, key: str, meta: dict[str, Any], tables: Mapping[str, np.ndarray], label: str = ""
    ) -> None:
        """Keeps the tables for `load`, where there is room."""
        size = sum(table.nbytes for table in tables.values())
        # Use at most half of the free disk space.
        if not self.enabled or size > min(self.limit, free_space(self.path) // 2):
            return
        with contextlib.suppress(OSError):
            draft = self._scratch.new_folder(self._drafts)
            try:
                (draft / CONTENT).mkdir()
                directory, checksum = write_tables(draft / CONTENT / _TABLES, tables)
                notes = {"label": label, "meta": meta, "directory": directory}
                descriptor = self._publish(draft, self._entry("tables", key), notes, {_TABLES: checksum})
                if descriptor is not None:
                    os.close(descriptor)
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def load(self, key: str) -> Stored | None:
        """What was stored, if it is whole. The arrays may be changed; the entry stays as it is."""
        entry = self._entry("tables", key)
        if (opened := self._open(entry)) is None:
            return None
        descriptor, notes = opened
        try:
            return Stored(notes["meta"], map_tables(entry / CONTENT / _TABLES, notes["directory"]))
        except OSError:
            return None
        finally:
            os.close(descriptor)

    def usage(self) -> Usage:
        entries = []
        for last_use, path in self._by_last_use():
            notes = read_notes(path) or {"label": "(spoiled)"}
            entries.append(Entry(notes["label"], size_of(path), last_use, path))
        total = sum(entry.size for entry in entries)
        return Usage(self.path, self.limit, total, entries, size_of(self.path / "kernels"))

    def clear(self) -> int:
        """Removes every entry that is not in use, and returns the bytes freed."""
        sweep(self._drafts)
        return sum(entry.size for entry in self.usage().entries if remove_if_unused(entry.path))

    def _entry(self, kind: str, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        return self._entries / f"{kind}-{digest[:32]}"

    def _open(self, entry: Path) -> tuple[int, dict[str, Any]] | None:
        if not self.enabled or (descriptor := hold(entry)) is None:
            return None
        if (notes := verified_notes(entry)) is None:
            os.close(descriptor)
            return None
        with contextlib.suppress(OSError):
            os.utime(entry)
        return descriptor, notes

    def _reuse(self, entry: Path) -> Path | None:
        if (opened := self._open(entry)) is None:
            return None
        self._scratch.keep(opened[0])
        return entry

    def _build(self, entry: Path, build: Callable[[Path], None], label: str) -> Path:
        failure = self._nowhere_to_write()
        for draft in self._new_folders():
            try:
                (draft / CONTENT).mkdir()
                build(draft / CONTENT)
            except BaseException as error:
                shutil.rmtree(draft, ignore_errors=True)
                cause = error if isinstance(error, OSError) else error.__cause__
                if not isinstance(cause, OSError) or cause.errno not in _DISK_FAULTS:
                    raise
                failure = BperfError(
                    f"{label or self.path}: cannot write temporary files ({cause.strerror}); "
                    "free some space, or set XDG_CACHE_HOME or TMPDIR to a folder on a larger disk"
                )
                continue
            if self.enabled and draft.is_relative_to(self._drafts) and not is_tentative(draft / CONTENT):
                with contextlib.suppress(OSError):
                    if (descriptor := self._publish(draft, entry, {"label": label}, {})) is not None:
                        self._scratch.keep(descriptor)
                        return entry
            return draft
        raise failure

    def _new_folders(self) -> Iterator[Path]:
        """A folder in each place that takes one, the best first."""
        places = [self._drafts] * self.enabled + system_places()
        for place in sorted(dict.fromkeys(places), key=is_nearly_full):
            try:
                folder = self._scratch.new_folder(place)
            except OSError:
                continue
            yield folder

    def _nowhere_to_write(self) -> BperfError:
        return BperfError(f"{self.path}: cannot write here or in /tmp; set TMPDIR to a writable folder")

    def _publish(
        self, draft: Path, entry: Path, notes: dict[str, Any], checksums: dict[str, str]
    ) -> int | None:
        """Moves the draft into place and returns its lock, unless it is too large or its place is in use."""
        if write_seal(draft, notes, checksums) > self.limit:
            return None
        self._entries.mkdir(exist_ok=True)
        if not remove_if_unused(entry) or (descriptor := hold(draft)) is None:
            return None
        try:
            draft.rename(entry)
        except OSError:
            os.close(descriptor)
            return None
        self._evict()
        return descriptor

    def _evict(self) -> None:
        sizes = {path: size_of(path) for _, path in self._by_last_use()}
        excess = sum(sizes.values()) - self.limit
        for path in reversed(sizes):
            if excess > 0 and remove_if_unused(path):
                excess -= sizes[path]

    def _by_last_use(self) -> list[tuple[float, Path]]:
        found = []
        with contextlib.suppress(OSError):
            for path in self._entries.iterdir():
                with contextlib.suppress(OSError):
                    found.append((path.lstat().st_mtime, path))
        return sorted(found, reverse=True)


def _limit() -> int:
    text = os.environ.get("BPERF_CACHE_LIMIT", "").strip()
    if not text:
        return DEFAULT_LIMIT
    if not (size := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.upper())):
        raise BperfError(f"BPERF_CACHE_LIMIT is {text!r}, which is not a size such as 500M or 20G")
    return int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))
