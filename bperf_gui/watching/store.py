"""The folder of snapshots. Each lists the files written into it, and only those are ever removed."""

import contextlib
import dataclasses
import datetime
import fcntl
import itertools
import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bperf_gui.recording.folder import hand_over, make_private
from bperf_gui.support.errors import BperfError
from bperf_gui.support.plain_files import read_up_to

RECORD, FORMAT = "snapshot.json", 1
_SCRATCH = ".bperf-watching"
_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(?:-\d+)?")
_LARGEST_RECORD = 16 << 20


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    time: str
    """Of the trigger, in ISO 8601."""
    trigger: str
    reason: str
    seconds: float
    """The trace's length."""
    incidents: list[dict[str, Any]] | None = None
    """As in the JSON of `bperf analyze`, each with a `title`. None where it was not analysed."""
    verdict: str = ""
    """What the analysis says where it finds no incident."""
    warnings: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        """The costliest incident, or else the trigger."""
        if not self.incidents:
            return self.reason
        return str(max(self.incidents, key=lambda found: found["requests"] * found["latency_ms"])["title"])

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"folder": str(self.folder)}


class _Stored(NamedTuple):
    is_wanted: bool
    order: tuple[str, int]
    folder: Path
    files: dict[str, int]
    """Their sizes, by their paths from the folder."""


class Store:
    """Made by `claimed_store`."""

    def __init__(self, path: Path, keep: int, keep_mib: int) -> None:
        self.path, self.scratch = path, path / _SCRATCH
        self._keep, self._keep_bytes = keep, keep_mib << 20

    def add(self, draft: Path, snapshot: Snapshot) -> Snapshot:
        """Moves a finished study in, whole."""
        moment = datetime.datetime.fromisoformat(snapshot.time).astimezone(datetime.UTC)
        stem = moment.strftime("%Y-%m-%dT%H-%M-%SZ")
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        folder = next(self.path / name for name in names if not os.path.lexists(self.path / name))
        snapshot = dataclasses.replace(snapshot, folder=folder)
        files = {
            str(file.relative_to(draft)): file.stat().st_size for file in draft.rglob("*") if file.is_file()
        }
        folders = [str(place.relative_to(draft)) for place in draft.rglob("*") if place.is_dir()]
        _write_record(draft / RECORD, snapshot, {"files": files, "folders": folders})
        make_private([draft, *draft.rglob("*")])
        hand_over([*draft.rglob("*"), draft])
        draft.rename(folder)
        return snapshot

    def update(self, snapshot: Snapshot) -> None:
        """Does nothing if the user has moved it meanwhile."""
        if record := _read_record(snapshot.folder):
            draft = self.scratch / RECORD
            _write_record(draft, snapshot, {key: record[key] for key in ("files", "folders")})
            make_private([draft])
            hand_over([draft])
            draft.replace(snapshot.folder / RECORD)

    def prune(self, newest: Path) -> None:
        """Removes the oldest; but first those that a trigger took in vain."""
        stored = sorted(filter(None, map(_stored, self.path.iterdir())))
        count, size = len(stored), sum(sum(entry.files.values()) for entry in stored)
        for entry in stored:
            if entry.folder != newest and (count > self._keep or size > self._keep_bytes):
                _remove(entry.folder)
                count, size = count - 1, size - sum(entry.files.values())


def _write_record(file: Path, snapshot: Snapshot, written: dict[str, Any]) -> None:
    record = {"format": FORMAT, **snapshot.as_json(), "folder": snapshot.folder.name, **written}
    file.write_text(json.dumps(record, indent=1), encoding="utf-8")


def _read_record(folder: Path) -> dict[str, Any] | None:
    """None for what is no snapshot, or one that the user has renamed in order to keep it."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if _NAME.fullmatch(folder.name) and not folder.is_symlink() and (folder / RECORD).is_file():
            record = json.loads(read_up_to(folder / RECORD, _LARGEST_RECORD))
            has_lists = isinstance(record["folders"], list) and all(
                isinstance(size, int) for size in record["files"].values()
            )
            if record["format"] == FORMAT and record["folder"] == folder.name and has_lists:
                return record
    return None


def _stored(folder: Path) -> _Stored | None:
    if not (record := _read_record(folder)):
        return None
    is_wanted = record.get("incidents") != [] or record.get("trigger") == "asked"
    moment, _, number = folder.name.partition("Z")
    return _Stored(is_wanted, (moment, -int(number or 0)), folder, record["files"])


def _remove(folder: Path) -> None:
    """It goes by what is there and follows no link, so a changed list cannot lead it out of the folder."""
    if not (record := _read_record(folder)):
        return
    with contextlib.suppress(OSError):
        for place, folders, files, descriptor in os.fwalk(folder, topdown=False):
            inside = Path(place).relative_to(folder)
            for name in files:
                status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                is_as_written = record["files"].get(str(inside / name)) == status.st_size
                if stat.S_ISREG(status.st_mode) and (is_as_written or inside / name == Path(RECORD)):
                    os.unlink(name, dir_fd=descriptor)
            for name in folders:
                if str(inside / name) in record["folders"]:
                    with contextlib.suppress(OSError):
                        os.rmdir(name, dir_fd=descriptor)
        folder.rmdir()


@contextlib.contextmanager
def claimed_store(path: Path, keep: int, keep_mib: int) -> Iterator[Store]:
    """If it stays empty, a folder that was made for it is removed again."""
    if os.path.lexists(path) and not path.is_dir():
        raise BperfError(f"{path}: is not a folder; choose another --output")
    made = [place for place in (path, *path.parents) if not place.exists()]
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    hand_over(made)
    store, lock = Store(path, keep, keep_mib), os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BperfError(f"{path}: another bperf watch is using it; choose another --output") from None
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        shutil.rmtree(store.scratch, ignore_errors=True)  # After a power cut.
        store.scratch.mkdir(mode=0o700)
        try:
            yield store
        finally:
            shutil.rmtree(store.scratch, ignore_errors=True)
            for place in made:
                with contextlib.suppress(OSError):
                    place.rmdir()
    finally:
        os.close(lock)
