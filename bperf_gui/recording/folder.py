"""The study's folder while it is being recorded: it only ever shows whole traces, and only to its owner."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.support.errors import BperfError

_UNFINISHED = ".unfinished"


def require_unused(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise BperfError(f"{folder}: already exists and is not an empty folder; choose another --output")


class StudyFolder:
    def __init__(self, path: Path, logs: Path) -> None:
        """`logs` lies outside the study, as a program's output may hold any secret."""
        self.path, self.logs = path, logs
        self.workload_log = logs / "workload.log"
        self.server_log = logs / "server.log"
        self.finished: list[str] = []

    def unfinished(self, name: str) -> Path:
        return self.path / _UNFINISHED / name

    def finish(self, name: str) -> None:
        self.unfinished(name).rename(self.path / name)
        self.finished.append(name)

    def keeps_logs(self) -> bool:
        logs = self.workload_log, self.server_log
        return bool(self.finished) and any(
            file not in logs or _has_output(file) for file in self.logs.iterdir()
        )


def _has_output(log: Path) -> bool:
    """Beyond the runs' titles."""
    with contextlib.suppress(OSError), log.open("rb") as lines:
        return any(not line.startswith((b"# load-", b"# warm-up at load ")) for line in lines)
    return False


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[StudyFolder]:
    """If no trace gets finished, all is left as it was found, so that the same command can be tried again."""
    require_unused(path)
    made = [place for place in (path, *path.parents) if not place.exists()]
    path.mkdir(parents=True, exist_ok=True)
    (path / _UNFINISHED).mkdir()  # Of two recordings aimed at one folder, the second fails here.
    found = path.stat()
    folder = StudyFolder(path, Path(tempfile.mkdtemp(prefix="bperf-logs-")))
    try:
        make_private([path, path / _UNFINISHED])
        hand_over([folder.logs])
        yield folder
    finally:
        shutil.rmtree(path / _UNFINISHED, ignore_errors=True)
        if folder.keeps_logs():
            hand_over(folder.logs.iterdir())
        else:
            shutil.rmtree(folder.logs, ignore_errors=True)
        if folder.finished:
            # Each file by itself too, so that it stays private when it is copied or unpacked elsewhere.
            make_private(path.rglob("*"))
            hand_over([*path.rglob("*"), path, *made])
        else:
            with contextlib.suppress(OSError):
                path.chmod(stat.S_IMODE(found.st_mode))
            for place in made:
                with contextlib.suppress(OSError):
                    place.rmdir()


def make_private(places: Iterable[Path]) -> None:
    for place in places:
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            if not stat.S_ISLNK(mode := place.lstat().st_mode):
                place.chmod(mode & stat.S_IRWXU)


def hand_over(places: Iterable[Path]) -> None:
    """Under sudo, what is recorded is the calling user's."""
    user = machine.calling_user()
    if user is None:
        return
    for place in places:
        with contextlib.suppress(OSError):  # Some file systems have no owners.
            os.chown(place, user.uid, user.gid, follow_symlinks=False)
