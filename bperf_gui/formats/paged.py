"""A file as one array, of which only the blocks in use are in memory.

A user's file is never mapped: once it is cut, reading a page that is gone ends the process with SIGBUS.
Blocks are copied to reserved addresses instead, so that an index into `data` is still an offset in the file.
"""

import contextlib
import mmap
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bperf_gui.inputs.stamps import Stamp, has_changed
from bperf_gui.support.cache.arrays import NO_RESERVE
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.interning import ranges

BLOCK = 2 << 20
"""A huge page, which is many times quicker to fill than as many small ones."""
BLOCKS_KEPT = 8
"""Beyond this many, those that nobody holds are dropped. To read one again costs less than fresh memory."""
BLOCKS_OF_A_PORTION = 32


class PagedFile:
    """Any thread may use it. A slice of it is bytes, read from the file."""

    def __init__(self, file: Path, shown_as: str, stamp: Stamp | None = None) -> None:
        """With a `stamp`, it is the file as it was then."""
        self.shown_as = shown_as
        self._lock = threading.RLock()  # The garbage collector may end a generator that holds blocks.
        self._loaded: dict[int, None] = {}
        self._holders: Counter[int] = Counter()
        with self._reading():
            self._descriptor = os.open(file, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
            self._stamp = stamp or Stamp.of(self._descriptor)
        self._pages = self._reserved()
        if len(self) > BLOCK:
            with contextlib.suppress(OSError):  # A kernel may have no huge pages.
                self._pages.madvise(mmap.MADV_HUGEPAGE)
        self._origin = -np.frombuffer(self._pages, np.uint8).ctypes.data % BLOCK
        self._room = np.frombuffer(self._pages, np.uint8, len(self), self._origin)
        self.data = self._room.view()
        """Read only what is held. The rest may be zeros."""
        self.data.flags.writeable = False

    def __len__(self) -> int:
        return self._stamp.size

    def __getitem__(self, part: slice) -> bytes:
        start, end, _ = part.indices(len(self))
        try:
            content = os.pread(self._descriptor, max(end - start, 0), start)
        except OSError as error:
            raise self._unreadable(error) from error
        if len(content) < end - start:
            raise has_changed(self.shown_as)
        return content

    @contextlib.contextmanager
    def holding(self, starts: np.ndarray | int, ends: np.ndarray | int) -> Iterator[None]:
        """Meanwhile `data` has these stretches, however many they are."""
        firsts = np.clip(np.atleast_1d(starts), 0, len(self)) // BLOCK
        counts = np.maximum(-(-np.clip(ends, 0, len(self)) // BLOCK) - firsts, 0)
        blocks = np.flatnonzero(np.bincount(ranges(firsts, counts))).tolist()
        try:
            with self._lock:
                self._holders.update(blocks)
                self._load(blocks)
            yield
        finally:
            with self._lock:
                self._holders -= Counter(blocks)

    def window(self) -> Callable[[int, int], np.ndarray]:
        """For one pass: a function that gives the file from a start on, with zeros past the given end.

        Each result replaces the last in the same memory, which is far quicker than filling new pages.
        """
        room, filled = np.frombuffer(self._reserved(), np.uint8), 0

        def read(start: int, end: int) -> np.ndarray:
            nonlocal filled
            size = min(end, len(self)) - start
            with self._reading():
                if os.preadv(self._descriptor, [room[:size].data], start) < size:
                    raise has_changed(self.shown_as)
            self.check()
            room[size:filled], filled = 0, size
            return room[: len(self) - start]

        return read

    def portions(self, places: np.ndarray, reach: int, most: int) -> Iterator[np.ndarray]:
        """Indexes into `places`, in the file's order and at most `most` at a time.

        `reach` bytes from each of those places are held until the next are asked for.
        """
        order = np.argsort(places, kind="stable")
        ordered = places[order]
        blocks_so_far = np.cumsum(np.diff(ordered // BLOCK, prepend=0) > 0)
        first = 0
        while first < len(order):
            end = min(
                first + most, int(blocks_so_far.searchsorted(blocks_so_far[first] + BLOCKS_OF_A_PORTION))
            )
            with self.holding(ordered[first:end], ordered[first:end] + reach):
                yield order[first:end]
            first = end

    def check(self) -> None:
        """Raises if the file has been cut or written anew, so that what was read may be wrong."""
        with self._reading():
            if not self._stamp.fits(self._descriptor):
                raise has_changed(self.shown_as)

    def close(self) -> None:
        """Gives back the memory that nobody holds. The file is closed with the last reference to this."""
        with self._lock:
            self._drop(len(self._loaded))

    def _reserved(self) -> mmap.mmap:
        with self._reading():
            return mmap.mmap(-1, len(self) + 2 * BLOCK, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVE)

    def _load(self, blocks: list[int]) -> None:
        missing = [block for block in blocks if block not in self._loaded]
        self._drop(len(self._loaded) + len(missing) - BLOCKS_KEPT)
        with self._reading():
            for block in missing:
                room = self._room[block * BLOCK : (block + 1) * BLOCK]
                if os.preadv(self._descriptor, [room.data], block * BLOCK) < len(room):
                    raise has_changed(self.shown_as)
        self.check()
        for block in blocks:
            self._loaded[block] = self._loaded.pop(block, None)

    def _drop(self, count: int) -> None:
        for block in [block for block in self._loaded if block not in self._holders][: max(count, 0)]:
            del self._loaded[block]
            self._pages.madvise(mmap.MADV_DONTNEED, self._origin + block * BLOCK, BLOCK)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: OSError) -> BperfError:
        return BperfError(f"{self.shown_as}: cannot be read: {error.strerror}")
