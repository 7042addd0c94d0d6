"""Maps a user's file into memory, and survives its truncation.

Reading a mapped page that the file no longer has raises SIGBUS, which would end the process. The handler here
puts zeros in the place of such a file. Its reader goes on to its next `check`, which refuses the result.
"""

import ctypes
import functools
import mmap
import os
import signal
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.support.errors import BperfError

_MAP_FIXED = 0x10
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)


class _Watch:
    """Lives as long as its mapping does."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.address, self.size = descriptor, 0, 0
        self.status = os.fstat(descriptor)
        self.is_spoiled = False

    def has_shrunk(self) -> bool:
        return os.fstat(self.descriptor).st_size < self.size

    def may_have_shrunk(self) -> bool:
        """It may have grown again since."""
        return self.has_shrunk() or os.fstat(self.descriptor).st_mtime_ns != self.status.st_mtime_ns


_watches: dict[int, _Watch] = {}


class MappedFile:
    def __init__(self, file: Path, shown_as: str) -> None:
        self.shown_as = shown_as
        self.bytes: mmap.mmap | bytes = b""
        self._watch: _Watch | None = None
        try:
            with file.open("rb") as stream:
                if os.fstat(stream.fileno()).st_size:
                    self._map(stream.fileno())
        except (OSError, ValueError) as error:
            raise BperfError(f"{shown_as}: cannot be read: {getattr(error, 'strerror', error)}") from error
        self.data = np.frombuffer(self.bytes, np.uint8)
        self._ends = self._outermost_bytes()

    def _map(self, descriptor: int) -> None:
        _install_handler()
        size = os.fstat(descriptor).st_size
        self.bytes = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ)
        self._watch = watch = _Watch(os.dup(descriptor))
        watch.address, watch.size = np.frombuffer(self.bytes, np.uint8).ctypes.data, size
        _watches[watch.descriptor] = watch
        weakref.finalize(self.bytes, _forget, watch.descriptor)

    def _outermost_bytes(self) -> tuple[bytes, bytes]:
        return self.bytes[:32], self.bytes[-256:]

    def check(self) -> None:
        """Raises if the file has been cut or written anew, so that what was read may be wrong."""
        if (watch := self._watch) and (
            watch.has_shrunk() or self._outermost_bytes() != self._ends or watch.is_spoiled
        ):
            raise BperfError(f"{self.shown_as}: has changed since it was opened; open it again")

    def close(self) -> None:
        """Drops the mapping, which lasts for as long as compiled code still reads it."""
        self._watch, self.bytes = None, b""
        self.data = np.frombuffer(self.bytes, np.uint8)


def _forget(descriptor: int) -> None:
    del _watches[descriptor]
    os.close(descriptor)


@functools.cache
def _install_handler() -> Any:
    """Python's own signal handlers run too late: the faulting instruction would be tried again first."""
    libc = ctypes.CDLL(None)
    libc.signal.restype = libc.mmap.restype = ctypes.c_void_p
    libc.signal.argtypes = ctypes.c_int, ctypes.c_void_p
    libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED

    def on_bus_error(number: int) -> None:
        changed = [watch for watch in list(_watches.values()) if watch.may_have_shrunk()]
        for watch in changed:
            watch.is_spoiled = True
            libc.mmap(watch.address, watch.size, mmap.PROT_READ, flags, -1, 0)
        if not changed:  # The fault has another cause: the default action ends the process when it recurs.
            libc.signal(number, None)

    handler = _Handler(on_bus_error)
    libc.signal(signal.SIGBUS, ctypes.cast(handler, ctypes.c_void_p))
    return handler  # The memoised result keeps the callback alive.
