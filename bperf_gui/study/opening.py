"""Opens the state of one trace, without looking for its requests."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.state.hosts.opening import open_run
from bperf_gui.state.trace import Trace
from bperf_gui.study.layout import locate_run
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress


@contextlib.contextmanager
def opened_trace(
    path: Path, reader: str, cached: bool, with_events: bool, progress: Progress
) -> Iterator[Trace]:
    with Cache(cached) as cache:
        trace = open_run(locate_run(path, cache, progress), cache, reader, with_events, progress)
        with contextlib.closing(trace):
            yield trace
