"""The second reader of CTF: babeltrace2, the format's reference. It is slow, and stops at any damage."""

import contextlib
import heapq
import itertools
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.ctf import babeltrace_process
from bperf_gui.formats.ctf.babeltrace_child import RECORD
from bperf_gui.formats.ctf.compiler import as_signed
from bperf_gui.formats.ctf.metadata import blaming, is_ctf2, metadata_text
from bperf_gui.formats.ctf.model import Clock, is_user_space
from bperf_gui.formats.ctf.parts import open_parts, recording_of, shared_clock
from bperf_gui.formats.ctf.plan import is_in_payload
from bperf_gui.formats.ctf.streams import late_starts, missing_files, survey
from bperf_gui.formats.ctf.values import json_float, with_context
from bperf_gui.formats.reader import MAX_CPUS, ROW, SLOTS, EventType, Loss, Selector, WeightedSum
from bperf_gui.formats.texts import text_key, text_notes
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING

_BATCH_ROWS = 4096
_CONVERTING_SHARE = 0.9

# Whether a field is in the payload or the context, and the keys that lead to it.
_Route = tuple[int | str, ...]


def _route(kind: EventType, name: str | None, of_thread: bool = False) -> _Route:
    if not name:
        return ()
    in_payload = is_in_payload(name, kind.fields, kind.context, of_thread)
    path, _, index = (name if in_payload else name.removeprefix("context.")).partition("[")
    if name not in kind.fields and name.removeprefix("context.") not in kind.context:
        return ()
    return 0 if in_payload else 1, *path.split("."), *([int(index[:-1])] if index else [])


def _raw(text: str) -> bytes:
    """The bindings keep bytes that are not UTF-8 as surrogates."""
    return text.encode(errors="surrogateescape")


def _presentable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _presentable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_presentable(inner) for inner in value]
    if isinstance(value, str):
        return _raw(value).decode(errors="replace")
    return json_float(value) if isinstance(value, float) else value


def _slot_route(kind: EventType, wanted: str | WeightedSum | None) -> _Route | dict[_Route, int]:
    if isinstance(wanted, WeightedSum):
        return {_route(kind, name): weight for name, weight in wanted.terms}
    return _route(kind, wanted)


class BabeltraceReader:
    """Its first use has babeltrace2 decode the whole recording into a file under `scratch`."""

    def __init__(self, folders: Sequence[Path], scratch: Path) -> None:
        self._folders, self._scratch = sorted(set(folders)), scratch
        self._bindings = babeltrace_process.find_bindings(babeltrace_process.INTERPRETERS)
        newer = [
            folder / "metadata" for folder in self._folders if is_ctf2(metadata_text(folder / "metadata"))
        ]
        if newer and self._bindings.version.startswith("2.0"):
            raise BperfError(f"{newer[0]} is CTF 2, which babeltrace2 {self._bindings.version} cannot read")
        self.format = "ctf2" if newer else "ctf1"
        self.architecture: str | None = None
        self.types: list[EventType] = []
        self.losses: list[Loss] = []
        self.texts: dict[int, str] = {}
        self.warnings: list[str] = []
        self._lock = threading.Lock()
        self._workplace: Path | None = None
        self._spool: int | None = None
        self._sections: list[tuple[int, int]] = []
        self._spooled_types: list[tuple[int, Clock]] = []
        self._keys: dict[str, int] = {}

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        self._convert(progress.part(0, _CONVERTING_SHARE))
        routes = []
        for kind in self.types:
            wanted = select(kind)
            slots = [*wanted.slots, *[None] * SLOTS][:SLOTS]
            of_thread = [_route(kind, name, True) for name in (wanted.tid, wanted.pid, wanted.comm)]
            routes.append([*of_thread, *(_slot_route(kind, name) for name in (wanted.cpu, *slots))])
        events = heapq.merge(*itertools.starmap(self._section, self._sections))
        done, total = 0, self._sections[-1][1]
        while some := list(itertools.islice(events, _BATCH_ROWS)):
            rows = []
            for time, place, index, packet_cpu, text in some:
                scopes, done = json.loads(text), done + RECORD.size + len(text)
                tid, pid, comm, cpu, *values = (self._slot(scopes, route) for route in routes[index])
                cpu = cpu if 0 <= cpu < MAX_CPUS else packet_cpu if packet_cpu < MAX_CPUS else -1
                tid, pid = (-1 if task_id == MISSING else as_signed(task_id, 32) for task_id in (tid, pid))
                rows.append((time, place, index, cpu, 0, tid, pid, comm, values))
            progress.report("Reading events", _CONVERTING_SHARE + (1 - _CONVERTING_SHARE) * done / total)
            yield np.array(rows, ROW)

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        self._convert(Progress())
        return _presentable(with_context(*json.loads(self._record(int(place))[-1])))

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        self._convert(Progress())
        route = _route(self.types[type_index], field)
        values = (self._value(json.loads(self._record(place)[-1]), route) for place in places.tolist())
        return np.fromiter(values, np.int64, len(places))

    def close(self) -> None:
        with self._lock:
            if self._spool is not None:
                os.close(self._spool)
            if self._workplace:
                shutil.rmtree(self._workplace, ignore_errors=True)
            self._spool = self._workplace = None

    def _convert(self, progress: Progress) -> None:
        with self._lock:
            if self._spool is not None:
                return
            with blaming(self._scratch):
                self._scratch.mkdir(parents=True, exist_ok=True)
                self._workplace = self._workplace or Path(tempfile.mkdtemp(dir=self._scratch))
            spool = self._workplace / "events"
            summary = babeltrace_process.convert(self._bindings, self._folders, spool, progress)
            if not summary["types"]:
                raise BperfError(f"{self._folders[0] / 'metadata'} describes a trace with no events")
            with blaming(self._folders[0] / "metadata"):
                self._take_in(summary)
            self._spool = os.open(spool, os.O_RDONLY)

    def _take_in(self, summary: Any) -> None:
        boots: list[Clock] = []

        def clocks(origin: dict[str, Any]) -> tuple[Clock, Clock]:
            own = Clock.checked(*origin["clock"]) if "clock" in origin else Clock()
            return own, shared_clock(own, boots)

        for origin in sorted((origin for *_, origin in summary["types"]), key=is_user_space):
            clocks(origin)
            self.architecture = self.architecture or origin.get("machine")
        indexes: dict[EventType, int] = {}
        self._spooled_types, self.losses = [], []
        for name, payload, context, origin in summary["types"]:
            own, shared = clocks(origin)
            skew = own.ns(0) - shared.ns(0)
            kind = EventType(_presentable(name), tuple(payload), tuple(context), is_user_space(origin), skew)
            self._spooled_types.append((indexes.setdefault(kind, len(indexes)), shared))
        for cpu, origin, times, count in summary["losses"]:
            start, end = map(clocks(origin)[1].ns, times)
            self.losses.append(Loss(cpu if cpu < MAX_CPUS else -1, start, end, count, is_user_space(origin)))
        # babeltrace2 does not tell of overwritten packets, but their headers may be readable without it.
        with contextlib.suppress(BperfError):
            streams = survey(parts := open_parts(self._folders, [])).streams
            lacking = missing_files(parts, streams)
            self.losses += [*late_starts(streams), *lacking.losses]
            self.warnings += lacking.warnings
            self.recording = recording_of(parts)
        self.types, self._sections = list(indexes), summary["sections"]

    def _record(self, place: int) -> tuple[int, int, int, int, bytes]:
        """Time, place, type index, CPU and JSON."""
        assert self._spool is not None
        length, spooled_type, cpu, cycles = RECORD.unpack(os.pread(self._spool, RECORD.size, place))
        index, clock = self._spooled_types[spooled_type]
        return clock.ns(cycles), place, index, cpu, os.pread(self._spool, length, place + RECORD.size)

    def _section(self, place: int, end: int) -> Iterator[tuple[int, int, int, int, bytes]]:
        while place < end:
            yield (record := self._record(place))
            place += RECORD.size + len(record[-1])

    def _slot(self, scopes: Any, route: _Route | dict[_Route, int]) -> int:
        if not isinstance(route, dict):
            return self._value(scopes, route)
        terms = [(self._value(scopes, term), weight) for term, weight in route.items()]
        present = [value * weight for value, weight in terms if value != MISSING]
        return as_signed(sum(present)) if present else MISSING

    def _value(self, value: Any, route: _Route) -> int:
        """As a slot holds it."""
        try:
            for step in route:
                value = value[step]
        except (LookupError, TypeError):
            return MISSING
        if not isinstance(value, str):
            return as_signed(value) if isinstance(value, int) else MISSING
        if value not in self._keys:
            data = np.frombuffer(bytearray(_raw(value)), np.uint8)
            self._keys[value] = text_key(text_notes(0), data, 0, len(data))
            self.texts[self._keys[value]] = _presentable(value)
        return self._keys[value]
