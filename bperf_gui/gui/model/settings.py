"""What the window remembers, in one JSON file. Every later release must open what this one writes."""

import contextlib
import fcntl
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs
from PySide6.QtCore import QObject, Signal

FORMAT = 1
_MOST_RECENT = 8

Value = TypeVar("Value", str, list, dict)


class TraceKey(NamedTuple):
    """A trace is known by its events, so its bookmarks follow it when it is moved or packed."""

    start_ns: int
    end_ns: int
    events: int


def settings_file() -> Path:
    return platformdirs.user_config_path("bperf") / "settings.json"


class Settings(QObject):
    """Each change rereads the file under a lock, so two windows keep each other's, and unknown keys stay."""

    failed = Signal(str)

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file
        self.problem: str | None = None
        """Why the file is not used, or was set aside."""
        self._saving = True
        self._stored: dict[str, Any] = {}
        self._refresh()

    def get(self, key: str, default: Value) -> Value:
        """A value of another type than the default counts as absent."""
        value = self._stored.get(key)
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: object) -> None:
        with self._changing():
            self._stored[key] = value

    def merge(self, key: str, values: dict[str, Any]) -> None:
        with self._changing():
            self._stored[key] = self.get(key, {}) | values

    def recent(self) -> list[list[Path]]:
        return [
            [Path(path) for path in paths]
            for paths in self.get("recent", [])
            if isinstance(paths, list) and paths and all(isinstance(path, str) for path in paths)
        ]

    def add_recent(self, paths: Sequence[Path]) -> None:
        with self._changing():
            studies = [list(paths), *(other for other in self.recent() if other != list(paths))]
            self._stored["recent"] = [[str(path) for path in study] for study in studies[:_MOST_RECENT]]

    def bookmarks(self, trace: TraceKey) -> list[tuple[int, str]]:
        self._refresh()
        return sorted(filter(None, (_bookmark(mark, trace) for mark in self._marks(trace.start_ns))))

    def set_bookmark(self, trace: TraceKey, time_ns: int, name: str | None) -> None:
        """None removes it."""
        with self._changing():
            marks = self._marks(trace.start_ns)
            kept = [mark for mark in marks if (_bookmark(mark, trace) or [None])[0] != time_ns]
            if name is not None:
                kept.append({"time_ns": time_ns, "name": name, "trace": _rest_of(trace)})
            self._stored["bookmarks"] = self.get("bookmarks", {}) | {str(trace.start_ns): kept}

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            # The file itself is replaced, so its folder holds the lock. Writing reports what is wrong there.
            with contextlib.suppress(OSError):
                self.file.parent.mkdir(parents=True, exist_ok=True)
                folder = os.open(self.file.parent, os.O_RDONLY)
                held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            self._refresh()
            yield
            self._write()

    def _marks(self, trace_start_ns: int) -> list[Any]:
        marks = self.get("bookmarks", {}).get(str(trace_start_ns))
        return marks if isinstance(marks, list) else []

    def _refresh(self) -> None:
        if not self._saving:
            return
        try:
            stored = json.loads(self.file.read_bytes())
            version = stored.get("format", FORMAT)
            newer = version > FORMAT
        except FileNotFoundError:
            return
        except OSError as error:
            self._stop_saving(f"cannot be read ({error.strerror})")
        except (ValueError, AttributeError, TypeError, RecursionError):
            self._set_aside()
        else:
            if newer:
                self._stop_saving(f"has format {version}, from a newer B-Perf, and is left as it is")
            else:
                self._stored = stored

    def _set_aside(self) -> None:
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        names = (self.file.with_name(f"{self.file.name}.spoiled{ending}") for ending in endings)
        aside = next(name for name in names if not os.path.lexists(name))
        try:
            self.file.replace(aside)
        except OSError:
            self._stop_saving("is damaged")
        else:
            self._report(f"{self.file}: was damaged, and is kept as {aside.name}; the settings start afresh")

    def _write(self) -> None:
        if not self._saving:
            return
        target = Path(os.path.realpath(self.file))
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps({"format": FORMAT} | self._stored, indent=2) + "\n")
            draft.replace(target)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            self._stop_saving(f"cannot be written ({error.strerror})")

    def _stop_saving(self, why: str) -> None:
        self._saving = False
        self._report(f"{self.file}: {why}; settings and bookmarks last only until the window is closed")

    def _report(self, problem: str) -> None:
        self.problem = problem
        self.failed.emit(problem)


def _rest_of(trace: TraceKey) -> dict[str, int]:
    return {"end_ns": trace.end_ns, "events": trace.events}


def _bookmark(mark: Any, trace: TraceKey) -> tuple[int, str] | None:
    """None unless it is whole, and this trace's."""
    if not (
        isinstance(mark, dict) and type(mark.get("time_ns")) is int and isinstance(mark.get("name"), str)
    ):
        return None
    # Release 1.0 stored only the start. Such a bookmark is that of any trace in which it lies.
    own = mark["trace"] == _rest_of(trace) if "trace" in mark else mark["time_ns"] <= trace.end_ns
    return (mark["time_ns"], mark["name"]) if own and abs(mark["time_ns"]) < 2**63 else None
