"""A trace's state: what every thread and CPU was doing, at any time or over any range."""

import functools
import threading
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from bperf_gui import __version__
from bperf_gui.formats.reader import EventType, Recording
from bperf_gui.formats.registry import open_reader
from bperf_gui.inputs.sources import Source
from bperf_gui.state.containers import load_containers
from bperf_gui.state.functions import Binary
from bperf_gui.state.identities import FROM_EXEC
from bperf_gui.state.machines import Hosts
from bperf_gui.state.processes import name_processes
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import NO_SYMBOLS, SymbolOptions
from bperf_gui.tables.aliases import ThreadNumbers
from bperf_gui.tables.arrays import Grouped, Workspace
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING, NULL, layout_digest
from bperf_gui.tables.state import IDLE, SOFTIRQ_NAMES, STATE_TABLES, Context

STATE_VERSION = 12
"""Raise it when the tables are filled differently. A change of their columns rebuilds the cache anyway."""

_COMM_LENGTH = 15


class TraceState:
    """The tables are described in `tables/state.py`. Nothing changes them, so threads may share a trace."""

    hosts = Hosts()
    """Empty, unless this joins the traces of several machines (`state/hosts/`)."""

    def __init__(
        self,
        source: Source,
        cache: Cache,
        reader: str,
        with_events: bool,
        progress: Progress,
        symbols: SymbolOptions = NO_SYMBOLS,
    ) -> None:
        """`with_events` indexes the single events in the same pass; else that is done on first use."""
        self.source, self.symbols = source, symbols
        self._cache, self._reader_choice = cache, reader
        self.workspace = Workspace(cache.scratch)
        self._lock = threading.RLock()
        facts, tables = self._load(with_events, progress)

        self.format: str = facts["format"]
        self.recording = Recording(*facts["recording"])
        self.start_ns: int = facts["start_ns"]
        self.end_ns: int = facts["end_ns"]
        self.cpus: list[int] = facts["cpus"]
        self.warnings: list[str] = [source.explain(warning) for warning in facts["warnings"]]
        self.types = [EventType(n, tuple(f), tuple(c), *rest) for n, f, c, *rest in facts["types"]]
        self.call_names: list[str] = facts["call_names"]
        self.binaries = [Binary(*binary) for binary in facts["binaries"]]
        self.texts: dict[int, str] = dict(facts["texts"])
        self._irq_names: dict[int, str] = dict(facts["irq_names"])
        self._kinds, self._ops = set(facts["recorded"]), set(facts["recorded_ops"])

        self.threads, self.processes = tables["threads"], tables["processes"]
        self.containers = load_containers(source)
        self.control_groups = self.containers.groups_of(self.processes, facts["control_groups"])
        """By process: the path of its control group, or an empty string."""
        self.warnings += self.containers.warnings
        self.spans = Grouped(tables["spans"], tables["spans_offsets"])
        """By thread. A thread has none before its birth, after its death, or if it was never scheduled."""
        self.calls = Grouped(tables["calls"], tables["calls_offsets"])
        """By thread."""
        self.frames = Grouped(tables["frames"], tables["frames_offsets"])
        """By thread. They nest, so `between` and `at` hold only within one depth."""
        self.slices = Grouped(tables["slices"], tables["slices_offsets"])
        """By CPU: the running spans, the idle task's too. Where there is none, the CPU's state is unknown."""
        self.interrupts = Grouped(tables["interrupts"], tables["interrupts_offsets"])
        """By CPU."""
        self.descriptors, self.messages = tables["descriptors"], tables["messages"]
        self.connections, self.transfers = tables["connections"], tables["transfers"]
        self.packets, self.retransmissions = tables["packets"], tables["retransmissions"]
        self.blocks, self.heap_events = tables["blocks"], tables["heap_events"]
        self.page_fallbacks, self.losses = tables["page_fallbacks"], tables["losses"]
        self.reclaims = tables["reclaims"]
        self.type_counts = tables["type_counts"]
        self.stack_events = tables["stack_events"]
        self._events = tables.get("events")

    @property
    def _key(self) -> str:
        reader = "babeltrace2" if self._reader_choice == "babeltrace2" else "compiled"
        version = f"{__version__}:{STATE_VERSION}:{layout_digest(STATE_TABLES)}"
        return f"state:{version}:{reader}:{self.source.fingerprint}"

    def _load(self, with_events: bool, progress: Progress) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        key = self._key
        for stored in map(self._cache.load, [f"{key}:events"] if with_events else [f"{key}:events", key]):
            if stored:
                return stored.meta, stored.tables
        from bperf_gui.state.build import build_state

        opened = open_reader(self.source, self._cache, self._reader_choice, progress)
        try:
            facts, tables = build_state(opened, self.source.shown_as, self.workspace, with_events, progress)
        except BperfError as error:
            raise BperfError(self.source.explain(str(error))) from error
        finally:
            opened.close()
        if not getattr(opened, "is_tentative", False):
            self._cache.store(f"{key}:events" if with_events else key, facts, tables, self.source.shown_as)
        return facts, tables

    def records(self, *wanted: Kind | Op) -> bool:
        """Whether any of these events or calls was asked of the tracer, as far as the trace tells."""
        return any(event in (self._kinds if isinstance(event, Kind) else self._ops) for event in wanted)

    @functools.cached_property
    def call_ops(self) -> np.ndarray:
        """The calls' `op` on its own, which is many times faster to search than within their rows."""
        return self.calls.rows["op"].copy()

    @property
    def event_count(self) -> int:
        return int(self.type_counts.sum())

    @property
    def events(self) -> np.ndarray:
        """Every event, in time order."""
        with self._lock:
            if self._events is None:
                self._events = self._load(True, Progress())[1]["events"]
            return self._events

    @functools.cached_property
    def thread_names(self) -> list[str]:
        """By thread: its last name, or an empty string."""
        names = (self.texts.get(key, "") for key in self.threads["name"].tolist())
        execed = (self.threads["name_rank"] == FROM_EXEC).tolist()
        return [
            PurePosixPath(name).name[:_COMM_LENGTH] if is_path else name
            for name, is_path in zip(names, execed, strict=True)
        ]

    @functools.cached_property
    def process_names(self) -> list[str]:
        """By process: its name, or an empty string."""
        return name_processes(self.threads, self.processes, self.thread_names)

    def thread_label(self, thread: int, with_host: bool = True) -> str:
        if thread < 0:
            return "idle" if thread == IDLE else "unknown thread"
        host = f" on {self.hosts.name_of_thread(thread)}" if with_host and self.hosts else ""
        return f"{self.thread_names[thread] or 'thread'} {self.threads['tid'][thread]}{host}"

    def tids(self, threads: ThreadNumbers) -> np.ndarray:
        """The kernel's ids: 0 for the idle task, -1 where the thread is not known."""
        return np.append(self.threads["tid"], [0, -1])[threads]

    def process_of(self, threads: ThreadNumbers) -> np.ndarray:
        """NULL for the idle task, and where the thread is not known."""
        return np.append(self.threads["process"], [NULL, NULL])[threads]

    def lifetime(self, thread: int) -> tuple[int, int]:
        """The part of the trace in which a thread exists."""
        row, spans = self.threads[thread], self.spans.of(thread)
        ended = int(max(row["exited"], row["died"]))
        end = self.end_ns if ended == MISSING else max([ended, *spans["end"][-1:].tolist()])
        return max(int(row["born"]), self.start_ns), end

    def find_thread(self, tid: int, start_ns: int | None = None, end_ns: int | None = None) -> int:
        """The thread with this id; of several, the one that lives longest within the range."""
        bearers = np.flatnonzero(self.threads["tid"] == tid).tolist()
        if not bearers:
            raise BperfError(f"{self.source.shown_as}: has no thread {tid}; `bperf threads` lists them")
        low = self.start_ns if start_ns is None else start_ns
        high = self.end_ns if end_ns is None else end_ns
        lives = {thread: self.lifetime(thread) for thread in bearers}
        return max(bearers, key=lambda thread: min(lives[thread][1], high) - max(lives[thread][0], low))

    def interrupt_name(self, interrupt: np.void) -> str:
        number = int(interrupt["number"])
        if interrupt["context"] == Context.TIMER:
            return "timer interrupt"
        if interrupt["context"] == Context.SOFTIRQ:
            return f"softirq {SOFTIRQ_NAMES[number] if 0 <= number < len(SOFTIRQ_NAMES) else number}"
        return f"irq {number} {self._irq_names.get(number, '')}".strip()
