"""One trace, for a notebook."""

import contextlib
from pathlib import Path
from typing import Any

import pandas as pd

from bperf_gui.api.arguments import OnProgress, PathLike, as_path, as_process, as_reader
from bperf_gui.api.closeable import Closeable
from bperf_gui.api.frames import frame_of, requests_frame
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.behaviour.service import Service, path_of_tid
from bperf_gui.report.files import check_writable
from bperf_gui.report.listings import call_records, event_records, thread_records
from bperf_gui.report.segments import path_records
from bperf_gui.report.trace_events import write_trace_events
from bperf_gui.study.overview import trace_info
from bperf_gui.study.single import opened_behaviour
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


class Trace(Closeable):
    """What `open_trace` returns. Times are integer nanoseconds on the trace's own clock."""

    def __init__(
        self, found: Behaviour, held: contextlib.ExitStack, path: Path, reader: str, cache: bool
    ) -> None:
        super().__init__(held.close)
        self._found, self._state = found, found.trace
        self._path, self._reader, self._cache = path, reader, cache
        self.process: str | None = found.subject.process
        self.request_rule: str = str(found.subject.rule)
        self.warnings: list[str] = list(found.trace.warnings)

    def __repr__(self) -> str:
        return (
            f"<Trace {self._state.source.shown_as}: {len(self._found.requests):,} requests to {self.process}>"
        )

    def info(self) -> dict[str, Any]:
        """As `bperf info --json`."""
        return trace_info(self._path, self._reader, self._cache, Progress())

    def threads(self, *, start_ns: int | None = None, end_ns: int | None = None) -> pd.DataFrame:
        records = thread_records(self._state, Named(), *self._range(start_ns, end_ns))
        return frame_of(records, tid="Int64", pid="Int64", name="object", on_cpu_ns="Int64")

    def syscalls(self, *, start_ns: int | None = None, end_ns: int | None = None) -> pd.DataFrame:
        records = call_records(self._state, Named(), *self._range(start_ns, end_ns))
        return frame_of(
            records, name="object", count="Int64", min_ns="Int64", max_ns="Int64", total_ns="Int64"
        )

    def events(
        self,
        name: str = "*",
        *,
        start_ns: int | None = None,
        end_ns: int | None = None,
        limit: int | None = None,
    ) -> pd.DataFrame:
        """`name` is a glob. Events are decoded one by one, so narrow them down in a large trace."""
        self._range(start_ns, end_ns)
        records = event_records(self._state, name, Named(), start_ns, end_ns, limit)
        return frame_of(records, time_ns="Int64", cpu="Int64", tid="Int64", name="object", fields="object")

    def requests(self) -> pd.DataFrame:
        return requests_frame(self._found)

    def path(
        self,
        request: int | None = None,
        *,
        thread: int | None = None,
        start_ns: int | None = None,
        end_ns: int | None = None,
    ) -> pd.DataFrame:
        """The critical path of the request with this id, or of the thread with this tid over a range.

        A request's runs from its arrival to its answer. Each segment names the resource that it is spent on.
        """
        if request is not None and (thread, start_ns, end_ns) == (None, None, None):
            service = self._found.service
            segments = self._found.path(self._found.row_of(request))
        elif request is None and thread is not None:
            self._range(start_ns, end_ns)
            service = Service(self._state)
            segments = path_of_tid(service, thread, start_ns, end_ns)
        else:
            raise BperfError("give either a request, or a thread and perhaps a range")
        kinds = {"tid": "Int64", "name": "object", "start_ns": "Int64", "end_ns": "Int64", "state": "object"}
        texts = ("process", "resource_process", "resource_kind", "resource_name")
        return frame_of(path_records(service, segments), **kinds, **dict.fromkeys(texts, "object"))

    def write_trace_events(self, file: PathLike) -> None:
        """The threads, requests and critical paths, for Perfetto."""
        check_writable(as_path(file), self._path)
        write_trace_events(self._found, as_path(file))

    def _range(self, start_ns: int | None, end_ns: int | None) -> tuple[int, int]:
        if start_ns is not None and end_ns is not None and start_ns > end_ns:
            raise BperfError(f"start_ns {start_ns} is later than end_ns {end_ns}")
        return (
            self._state.start_ns if start_ns is None else start_ns,
            self._state.end_ns if end_ns is None else end_ns,
        )


def open_trace(
    path: PathLike,
    *,
    process: str | int | None = None,
    requests: str | None = None,
    reader: str = "auto",
    cache: bool = True,
    progress: OnProgress | None = None,
    container: str | None = None,
    port: int | None = None,
) -> Trace:
    """Reads one trace. The arguments are the command line's flags; bad input raises `BperfError`."""
    place, held = as_path(path), contextlib.ExitStack()
    found = held.enter_context(
        opened_behaviour(
            place,
            Named(as_process(process), container, port),
            requests,
            as_reader(reader),
            cache,
            Progress(progress),
        )
    )
    return Trace(found, held, place, reader, cache)
