"""Tells the folders that some process is using from those that may be removed.

A user holds a shared `flock` on the folder itself. The kernel drops it when the process dies, so a
killed process leaves no stale lock.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

_TEMPORARY = "bperf-scratch-"
_DAY = 86_400


def hold(folder: Path, *, alone: bool = False) -> int | None:
    """A descriptor that keeps `folder` in place until it is closed. None if it is gone, or busy."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return None
    with contextlib.suppress(OSError):
        # The folder may have been removed or replaced between the opening and the locking.
        if _lock(descriptor, alone) and os.path.samestat(os.fstat(descriptor), folder.stat()):
            return descriptor
    os.close(descriptor)
    return None


def _lock(descriptor: int, alone: bool) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # A file system without locks: only its age can tell that a folder is not in use.
        return not alone or time.time() - os.fstat(descriptor).st_mtime > _DAY
    return True


def remove_if_unused(folder: Path) -> bool:
    """Whether it is gone now."""
    if folder.is_symlink() or folder.is_file():
        with contextlib.suppress(OSError):
            folder.unlink()
    elif (descriptor := hold(folder, alone=True)) is not None:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)
    return not os.path.lexists(folder)


def make_held_folder(parent: Path) -> tuple[Path, int]:
    """A new private folder that `sweep` spares until the descriptor is closed."""
    for _ in range(10):  # Another process may sweep it away before it is locked.
        folder = Path(tempfile.mkdtemp(prefix=_TEMPORARY, dir=parent))
        if (descriptor := hold(folder)) is not None:
            return folder, descriptor
    raise OSError(f"cannot keep a temporary folder in {parent}")


def sweep(parent: Path) -> None:
    """Removes this user's temporary folders that killed processes left in `parent`."""
    with contextlib.suppress(OSError):
        for folder in parent.glob(f"{_TEMPORARY}*"):
            with contextlib.suppress(OSError):
                if folder.lstat().st_uid == os.geteuid():
                    remove_if_unused(folder)
