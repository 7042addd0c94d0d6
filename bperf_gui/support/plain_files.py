"""A study may come from anyone, so nothing in it or named by it is read if reading could wait for ever."""

import contextlib
import stat
from pathlib import Path


def has_content(path: Path) -> bool:
    """Whether it is a regular file with bytes in it.

    That rules out pipes and devices, and also the kernel's endless files, such as /proc/kmsg and
    `trace_pipe`, which pass for regular ones of size 0.
    """
    with contextlib.suppress(OSError, ValueError):
        status = path.stat()
        return stat.S_ISREG(status.st_mode) and status.st_size > 0
    return False


def read_up_to(path: Path, size: int) -> bytes:
    """Nothing, of a file that is there and has no content."""
    if path.exists() and not path.is_dir() and not has_content(path):
        return b""
    with path.open("rb") as stream:
        return stream.read(size)
