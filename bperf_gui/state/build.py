"""Runs the trackers over a trace, a batch at a time, and settles what needs the whole of it."""

import contextlib
import functools
import itertools
import re
from typing import Any

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.model import Batch
from bperf_gui.events.stream import EventStream
from bperf_gui.formats.reader import IN_HARD_IRQ, Reader
from bperf_gui.state.calls import Calls, CallTracker, track_calls
from bperf_gui.state.connections import bind_descriptors, time_messages
from bperf_gui.state.descriptors import apply_state_dump, track_descriptors
from bperf_gui.state.functions import build_frames, list_binaries
from bperf_gui.state.heap import build_heap
from bperf_gui.state.identities import MOST_THREADS_IN_AN_EVENT, IdentityTracker, Register, track_identities
from bperf_gui.state.interrupts import Cpus, InterruptTracker, track_interrupts
from bperf_gui.state.losses import Windows, blur_spans
from bperf_gui.state.messages import messages_of_calls, messages_of_tcp, place_retransmissions
from bperf_gui.state.nat import join_rewritten_ends
from bperf_gui.state.processes import find_control_groups, find_processes
from bperf_gui.state.reclaims import RECLAIM_EVENTS, find_reclaims
from bperf_gui.state.rings import RING_EVENTS, with_ring_operations
from bperf_gui.state.schedule import Schedule, ScheduleTracker, track_schedule
from bperf_gui.state.stack_events import StackEventTracker
from bperf_gui.state.tcp import Sightings, TcpTracker, list_transfers, track_tcp
from bperf_gui.state.unix_sockets import follow_passed_descriptors, pair_unix_sockets, unix_connections
from bperf_gui.state.waits import explain_waits
from bperf_gui.support.compiled import compiled
from bperf_gui.support.cores import side_by_side
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.tables.aliases import NoteRows, SpanRows, ThreadRows
from bperf_gui.tables.arrays import Appender, Grouped, Workspace, among, group_rows, joined_rows, rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import EVENT, NOTE, PAGE_FALLBACK, Cause, State

_INTERRUPT_THREAD = re.compile(r"irq/\d+-|ksoftirqd/\d|napi/")
_NOTED = {
    "heap": (Kind.ALLOCATE, Kind.FREE),
    "functions": (Kind.FUNCTION_ENTRY, Kind.FUNCTION_EXIT),
    "rings": RING_EVENTS,
    "rest": (
        *RECLAIM_EVENTS,
        Kind.THREAD_INFO,
        Kind.DESCRIPTOR_INFO,
        Kind.BINARY_INFO,
        Kind.PAGE_FALLBACK,
        Kind.SOCKET_SEND,
        Kind.SOCKET_STATE,
        Kind.RETRANSMIT,
        Kind.CONTROL_GROUP,
    ),
}
_IS_RARE = np.zeros(256, np.bool_)
_IS_RARE[[*itertools.chain(*_NOTED.values()), Kind.IRQ_ENTRY]] = True

_READING_SHARE = 0.85


def build_state(
    reader: Reader, shown_as: str, workspace: Workspace, with_events: bool, progress: Progress
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What a `Trace` is made of: facts that JSON can hold, and tables."""
    builder = _Builder(EventStream(reader), workspace, with_events)
    with contextlib.closing(builder.stream.batches(progress.part(0, _READING_SHARE))) as batches:
        for batch in batches:
            builder.feed(batch)
    if builder.first_ns is None:
        raise BperfError(f"{shown_as}: there are no events in it")
    tables = builder.tables(progress.part(_READING_SHARE, 1))
    for name in tables:
        tables[name] = workspace.kept(tables[name])
    return builder.facts(tables), tables


@compiled
def _track_events(
    batch: Batch,
    register: Register,
    cpus: Cpus,
    schedule: Schedule,
    calls: Calls,
    sightings: Sightings,
    owners: np.ndarray,
    rare: np.ndarray,
) -> int:
    """All trackers share one loop, as each event is then loaded once. Gives the count of rare events."""
    rare_count = 0
    for index in range(len(batch.rows)):
        row, kind = batch.rows[index], batch.kinds[index]
        owner = owners[index] = track_identities(register, row, kind)
        sender = track_interrupts(cpus, row, kind, owner)
        track_schedule(schedule, row, kind)
        track_calls(calls, row, kind, owner)
        track_tcp(sightings, row, kind, owner, sender)
        if _IS_RARE[kind]:
            rare[rare_count] = index
            rare_count += 1
    return rare_count


class _Builder:
    def __init__(self, stream: EventStream, workspace: Workspace, with_events: bool) -> None:
        self.stream = stream
        self.first_ns: int | None = None
        self._last_ns = 0
        self._workspace = workspace
        self._identities = IdentityTracker()
        self._interrupts = InterruptTracker(workspace)
        self._schedule = ScheduleTracker(workspace)
        self._calls = CallTracker(workspace)
        self._tcp = TcpTracker(workspace)
        self._stack_events = StackEventTracker(stream, workspace)
        self._notes = {name: Appender(workspace, NOTE) for name in _NOTED}
        self._events = Appender(workspace, EVENT) if with_events else None
        self._irq_names: dict[int, int] = {}
        self._flags_interrupts = False
        self._binaries: list[Any] = []
        self._control_groups: list[str] = []
        self._known_gaps = stream.losses, Windows.of_losses(stream.losses)

    def _gaps(self) -> Windows:
        if self._known_gaps[0] is not self.stream.losses:
            self._known_gaps = self.stream.losses, Windows.of_losses(self.stream.losses)
        return self._known_gaps[1]

    def feed(self, batch: Batch) -> None:
        rows, kinds = batch
        if self.first_ns is None:
            self.first_ns = int(rows["time"][0])
            self._flags_interrupts = bool((rows["flags"] & IN_HARD_IRQ).any())
        self._last_ns = int(rows["time"][-1])
        owners, rare = self._track(batch)
        self._stack_events.feed(batch, owners)
        if len(rare):
            self._take_notes(batch, owners, rare)
        if self._events:
            columns = {name: rows[name] for name in ("time", "place", "type", "cpu")}
            columns |= {"thread": owners, "kind": kinds}
            if (are_notes := self._are_notes()).any():
                listed = np.flatnonzero(~are_notes[rows["type"]])
                columns = {name: column[listed] for name, column in columns.items()}
            self._events.add(**columns)

    def _are_notes(self) -> np.ndarray:
        return np.array([kind.is_note for kind in self.stream.reader.types], bool)

    def _track(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each event's thread, and the rows of the rare events."""
        events, threads = len(batch.rows), len(self._identities.threads)
        new_threads = MOST_THREADS_IN_AN_EVENT * events
        owners, rare = np.empty((2, events), np.int32)
        rare_count = _track_events(
            batch,
            self._identities.prepare(new_threads),
            self._interrupts.prepare(events),
            self._schedule.prepare(events, threads, new_threads),
            self._calls.prepare(events, threads, new_threads, self._gaps()),
            self._tcp.prepare(events),
            owners,
            rare,
        )
        return owners, rare[:rare_count]

    def _take_notes(self, batch: Batch, owners: np.ndarray, rare: np.ndarray) -> None:
        kinds = batch.kinds[rare]
        for name, notes in self._notes.items():
            if len(at := rare[among(kinds, _NOTED[name])]):
                rows = rows_at(batch.rows, at)
                slots = rows["slot"][:, : NOTE["slot"].shape[0]]
                notes.add(
                    time=rows["time"],
                    slot=slots,
                    flags=rows["flags"],
                    thread=owners[at],
                    kind=batch.kinds[at],
                )
        irqs = rows_at(batch.rows, rare[kinds == Kind.IRQ_ENTRY])["slot"]
        numbers, firsts = np.unique(irqs[:, ev.NUMBER], return_index=True)
        self._irq_names.update(zip(numbers.tolist(), irqs[firsts, ev.IRQ_NAME].tolist(), strict=True))

    def tables(self, progress: Progress) -> dict[str, np.ndarray]:
        workspace, texts = self._workspace, self.stream.reader.texts
        threads = self._identities.threads.copy()
        processes = find_processes(threads)
        notes = self._notes["rest"].finish()
        self._binaries = list_binaries(notes, threads, texts)
        self._control_groups = find_control_groups(notes, threads, len(processes), texts)

        progress.report("Following descriptors", 0)
        (calls, descriptors), ((connections, sightings), (spans, slices, interrupts)) = side_by_side(
            lambda: self._calls_and_descriptors(threads, processes),
            lambda: side_by_side(lambda: self._tcp.finish(texts), lambda: self._intervals(len(threads))),
        )
        apply_state_dump(descriptors, notes, threads, texts)
        bind_descriptors(sightings, calls, descriptors, connections)
        join_rewritten_ends(sightings, calls, descriptors, connections)
        progress.report("Explaining waits, and following messages", 0.5)
        transfers, followed = side_by_side(
            functools.partial(list_transfers, sightings, connections, workspace),
            functools.partial(self._waits_and_messages, spans, calls, threads, descriptors, notes),
        )
        peers, retransmissions, messages, descriptors = followed
        del sightings
        if (peers != NULL).any() and len(peers) == len(descriptors):
            ends, sends = unix_connections(peers, descriptors, messages, len(connections))
            connections = np.concatenate([connections, ends], dtype=ends.dtype)
            transfers = joined_rows(transfers, sends)
        sees_data = Kind.TCP_PROBE in self.stream.recorded()
        time_messages(messages, descriptors, connections, transfers, workspace, sees_data)
        blocks, heap_events = build_heap(self._notes["heap"].finish(), threads, workspace)
        frames = build_frames(self._notes["functions"].finish(), threads, workspace)

        tables = {
            "threads": threads,
            "processes": processes,
            "descriptors": descriptors,
            "messages": messages,
            "connections": connections,
            "transfers": transfers,
            "stack_events": self._stack_events.finish(),
            "packets": self._interrupts.packets.finish(),
            "retransmissions": retransmissions,
            "reclaims": find_reclaims(notes),
            "blocks": blocks,
            "heap_events": heap_events,
            "page_fallbacks": _page_fallbacks(notes),
            "losses": self.stream.losses,
            "type_counts": np.where(self._are_notes(), 0, self.stream.types["count"]),
        }
        groups = {
            "spans": spans,
            "slices": slices,
            "interrupts": interrupts,
            "calls": calls,
            "frames": frames,
        }
        for name, grouped in groups.items():
            tables[name], tables[f"{name}_offsets"] = grouped
        return tables | ({"events": self._events.finish()} if self._events else {})

    def _calls_and_descriptors(
        self, threads: np.ndarray, processes: np.ndarray
    ) -> tuple[Grouped, np.ndarray]:
        calls = self._calls.finish(threads, self._last_ns, self._gaps())
        calls = with_ring_operations(calls, self._notes["rings"].finish(), self.stream.call_index)
        descriptors = track_descriptors(calls, threads, processes, self._workspace)
        return group_rows(calls, calls["thread"], len(threads), self._workspace, consume=True), descriptors

    def _waits_and_messages(
        self, spans: Grouped, calls: Grouped, threads: ThreadRows, descriptors: np.ndarray, notes: NoteRows
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The Unix sockets' peers, the retransmissions, the messages, and all descriptors."""
        sees_interrupts = self._flags_interrupts or Kind.IRQ_ENTRY in self.stream.recorded()
        _credit_interrupt_threads(spans.rows, threads, self.stream.reader.texts)
        explain_waits(spans.rows, calls, threads, descriptors, sees_interrupts)
        peers = pair_unix_sockets(spans.rows, calls, descriptors)
        follow_passed_descriptors(calls, self.stream.call_names, descriptors, peers)
        retransmissions = place_retransmissions(notes, calls, descriptors)
        if {Op.SEND, Op.WRITE} & self.stream.recorded_ops():
            messages = messages_of_calls(calls.rows, descriptors, self._workspace)
            return peers, retransmissions, messages, descriptors
        messages, sockets = messages_of_tcp(notes, spans, threads, len(descriptors))
        return peers, retransmissions, messages, joined_rows(descriptors, sockets)

    def _intervals(self, thread_count: int) -> tuple[Grouped, Grouped, Grouped]:
        spans = blur_spans(self._schedule.finish(thread_count, self._last_ns), self.stream.losses)
        if Kind.SWITCH not in self.stream.recorded():
            spans = spans[:0]
        interrupts = self._interrupts.interrupts.finish()
        cpu_count = max(self._schedule.cpus, default=-1) + 1
        on_cpu = np.where(spans["state"] == State.RUNNING, spans["cpu"], -1)
        return (
            group_rows(spans, spans["thread"], thread_count, self._workspace),
            group_rows(spans, on_cpu, cpu_count, self._workspace),
            group_rows(interrupts, interrupts["cpu"], cpu_count, self._workspace, consume=True),
        )

    def facts(self, tables: dict[str, np.ndarray]) -> dict[str, Any]:
        reader = self.stream.reader
        warnings = list(reader.warnings)
        if mismatches := self._schedule.mismatches:
            warnings.append(
                f"{mismatches:,} context switches do not follow from the one before, so some are missing: "
                "the trace was filtered, or lost events without saying so. That time shows as unknown."
            )
        names = np.unique(np.append(tables["threads"]["name"], tables["descriptors"]["name"])).tolist()
        return {
            "format": reader.format,
            "recording": getattr(reader, "recording", ()),
            "start_ns": self.first_ns,
            "end_ns": self._last_ns,
            "cpus": self._schedule.cpus,
            "types": [list(vars(event).values()) for event in reader.types],
            "call_names": self.stream.call_names,
            "recorded": sorted(self.stream.recorded()),
            "recorded_ops": sorted(self.stream.recorded_ops()),
            "texts": [(key, reader.texts[key]) for key in names if key in reader.texts],
            "irq_names": [(number, reader.texts.get(key, "")) for number, key in self._irq_names.items()],
            "binaries": self._binaries,
            "control_groups": self._control_groups,
            "warnings": warnings,
        }


def _credit_interrupt_threads(spans: SpanRows, threads: ThreadRows, texts: dict[int, str]) -> None:
    """A wake-up by a thread that runs interrupts is the device's doing."""
    names = np.unique(threads["name"]).tolist()
    handlers = [key for key in names if _INTERRUPT_THREAD.match(texts.get(key, ""))]
    is_handler = np.append(np.isin(threads["name"], handlers), [False, False])
    woken = np.flatnonzero(is_handler[spans["waker"]])
    woken = woken[spans["cause"][woken] == Cause.THREAD]
    spans["cause"][woken], spans["waker"][woken] = Cause.INTERRUPT, NULL


def _page_fallbacks(notes: NoteRows) -> np.ndarray:
    events = notes[notes["kind"] == Kind.PAGE_FALLBACK]
    fallbacks = np.zeros(len(events), PAGE_FALLBACK)
    fallbacks["time"], fallbacks["thread"] = events["time"], events["thread"]
    fallbacks["asked_order"] = np.clip(events["slot"][:, ev.ASKED_ORDER], -1, 64)
    fallbacks["fallback_order"] = np.clip(events["slot"][:, ev.FALLBACK_ORDER], -1, 64)
    return fallbacks
