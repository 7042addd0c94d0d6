"""Stacks are cached apart from the state, since their names change when the user finds better symbols."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.reader import Reader
from bperf_gui.inputs.file_names import file_beside
from bperf_gui.state.stacks import goroutine_file
from bperf_gui.state.stacks.model import Stacks
from bperf_gui.state.stacks.script_file import FOLDER, read_script_stacks
from bperf_gui.state.trace_state import TraceState
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import Mapped, Search
from bperf_gui.tables.schema import NULL, layout_digest
from bperf_gui.tables.stacks import (
    BY_THREAD,
    CALL_SITE,
    CALL_STACK,
    CPU_SAMPLE,
    GOROUTINE_EVENT,
    MAPPING,
    SPAN_STACK,
    STACK_FRAME,
    STACK_TABLES,
)

STACKS_VERSION = 10
"""Raise it when stacks are read or named differently."""


def load_stacks(
    trace: TraceState, cache: Cache, state_key: str, open_reader: Callable[[], Reader], progress: Progress
) -> Stacks:
    if not len(trace.stack_events):
        return _none(trace)
    search = Search(trace.symbols, trace.source.parts[0], trace.recording.host or "")
    key = f"stacks:{STACKS_VERSION}:{layout_digest(STACK_TABLES)}:{trace.symbols}:{state_key}"
    scripts, go = _file_beside(trace, FOLDER), _file_beside(trace, goroutine_file.FOLDER)
    for status in (file.stat() for file in (scripts, go) if file):
        key += f":{status.st_size}:{status.st_mtime_ns}"
    if (stored := cache.load(key)) and _has_same_sources(stored.meta, search):
        return Stacks(*stored)
    from bperf_gui.state.stacks.build import build_stacks

    with contextlib.closing(open_reader()) as reader:
        probed = goroutine_file.read_goroutines(go) if go else goroutine_file.GoProcesses()
        facts, tables = build_stacks(trace, reader, search, probed, progress)
    if scripts:
        from bperf_gui.state.stacks.scripts import add_scripts

        add_scripts(trace, read_script_stacks(scripts), facts, tables)
    if not getattr(reader, "is_tentative", False):
        cache.store(key, facts, tables, f"{trace.source.shown_as} (stacks)")
    return Stacks(facts, tables)


def _file_beside(trace: TraceState, folder: str) -> Path | None:
    # A trace that was compressed on its own is read from the cache, far from its study.
    places = trace.source.parts[0], Path(trace.source.shown_as)
    with contextlib.suppress(OSError, ValueError):
        return next(filter(Path.is_file, (file_beside(place.absolute(), folder) for place in places)), None)
    return None


def _has_same_sources(facts: dict[str, Any], search: Search) -> bool:
    from bperf_gui.symbols.code import code_of, stamp

    return all(
        [list(stamp(path)) for path in code_of(Mapped(*mapped), search).files] == stamps
        for mapped, stamps in facts["sources"]
    )


def _none(trace: TraceState) -> Stacks:
    kinds = {"mappings": MAPPING, "stack_frames": STACK_FRAME, "call_sites": CALL_SITE}
    kinds |= dict.fromkeys(BY_THREAD, CALL_STACK) | {
        "cpu_samples": CPU_SAMPLE,
        "goroutine_events": GOROUTINE_EVENT,
    }
    tables = {name: np.zeros(0, kind) for name, kind in kinds.items()}
    tables |= {f"{name}_offsets": np.zeros(len(trace.threads) + 1, np.int64) for name in BY_THREAD}
    tables["event_sites"] = np.zeros(0, np.int32)
    no_stack = np.array((NULL, NULL, NULL, False, False), SPAN_STACK)
    tables["span_stacks"] = np.broadcast_to(no_stack, len(trace.spans.rows))
    return Stacks({"texts": []}, tables)
