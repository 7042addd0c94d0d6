"""The study's folder while it is being recorded: it only ever shows whole traces."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.support.errors import BperfError

_UNFINISHED = ".unfinished"


def require_unused(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise BperfError(f"{folder}: already exists and is not an empty folder; choose another --output")


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.workload_log = path / "workload.log"
        self.server_log = path / "server.log"
        self.finished: list[str] = []

    def unfinished(self, name: str) -> Path:
        return self.path / _UNFINISHED / name

    def finish(self, name: str) -> None:
        self.unfinished(name).rename(self.path / name)
        self.finished.append(name)


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[StudyFolder]:
    """If no trace gets finished, all is left as it was found, so that the same command can be tried again."""
    require_unused(path)
    made = [place for place in (path, *path.parents) if not place.exists()]
    path.mkdir(parents=True, exist_ok=True)
    (path / _UNFINISHED).mkdir()  # Of two recordings aimed at one folder, the second fails here.
    folder = StudyFolder(path)
    try:
        yield folder
    finally:
        shutil.rmtree(path / _UNFINISHED, ignore_errors=True)
        if folder.finished:
            _hand_over(folder, made)
        else:
            folder.workload_log.unlink(missing_ok=True)
            folder.server_log.unlink(missing_ok=True)
            for place in made:
                with contextlib.suppress(OSError):
                    place.rmdir()


def _hand_over(folder: StudyFolder, made: list[Path]) -> None:
    """Under sudo, the study is the calling user's: tracers write files that only their owner can read."""
    user = machine.calling_user()
    if user is None:
        return
    for place in (*folder.path.rglob("*"), *made):
        with contextlib.suppress(OSError):  # Some file systems have no owners.
            os.chown(place, user.uid, user.gid, follow_symlinks=False)
