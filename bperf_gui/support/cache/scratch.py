"""Temporary folders, on a real disk where there is one. The next run removes those of a killed process."""

import contextlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

from bperf_gui.support.cache.locks import make_held_folder, sweep

_NEARLY_FULL = 256 << 20


class Scratch:
    """Owns temporary folders, and the locks that keep other processes from removing what is in use."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._homes: dict[Path, Path] = {}
        self._descriptors: list[int] = []

    def new_folder(self, parent: Path) -> Path:
        with self._lock:
            if parent not in self._homes or not self._homes[parent].is_dir():
                parent.mkdir(parents=True, exist_ok=True)
                sweep(parent)
                self._homes[parent], descriptor = make_held_folder(parent)
                self.keep(descriptor)
            return Path(tempfile.mkdtemp(dir=self._homes[parent]))

    def keep(self, descriptor: int) -> None:
        with self._lock:
            self._descriptors.append(descriptor)

    def release(self) -> None:
        if os.getpid() != self._pid:  # A forked child must leave its parent's files alone.
            return
        with self._lock:
            while self._homes:
                shutil.rmtree(self._homes.popitem()[1], ignore_errors=True)
            while self._descriptors:
                os.close(self._descriptors.pop())


def system_places() -> list[Path]:
    """Where temporary files may go: `TMPDIR` if it is set, and then memory last."""
    chosen = [Path(os.environ["TMPDIR"]).absolute()] if os.environ.get("TMPDIR") else []
    usual = sorted((Path("/tmp"), Path("/var/tmp")), key=_is_in_memory)
    return [place for place in chosen + usual if place.is_dir()]


def is_nearly_full(place: Path) -> bool:
    return free_space(place) < _NEARLY_FULL


def free_space(place: Path) -> int:
    """Of the disk on which `place` is, or would be made."""
    for folder in (place, *place.parents):
        with contextlib.suppress(OSError):
            return shutil.disk_usage(folder).free
    return 0


def _is_in_memory(place: Path) -> bool:
    try:
        mounts = [line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return False
    kinds = {Path(mount[1]): mount[2] for mount in mounts}
    kind = next((kinds[folder] for folder in (place, *place.parents) if folder in kinds), "")
    return kind in ("tmpfs", "ramfs")
