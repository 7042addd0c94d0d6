"""Turns a reader's rows into abstract events."""

import contextlib
import functools
from collections.abc import Generator, Iterator

import numpy as np

from bperf_gui.events import lttng, tracepoints
from bperf_gui.events.meaning import NUMBERED_ENTRY, NUMBERED_EXIT, Meaning, field_for, first_present
from bperf_gui.events.model import AFTER_GAP, CALL, LEAVING, OP, RESULT, VIRTUAL_IDS, Batch, Leaving
from bperf_gui.events.numbered_calls import NumberedCalls, Numbering
from bperf_gui.events.read_ahead import read_ahead
from bperf_gui.events.syscalls import family_of, interpret_arguments, op_of
from bperf_gui.formats.reader import MAX_CPUS, EventType, Reader, Wanted
from bperf_gui.formats.texts import is_text
from bperf_gui.support.compiled import compiled
from bperf_gui.support.progress import Progress
from bperf_gui.tables.arrays import record
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import LOSS

TRACERS = (lttng, tracepoints)
"""Each module's `meaning` is asked in turn."""

_TYPE = record(count="i8", call="i4", kind="u1", flags="u1", numbering="u1")
_CALL_TYPE = record(op="u1", family="u1")
_LARGEST_ERRNO = 4095
# A trace that shows this many different calls was not recorded with a chosen few.
_NAMES_THAT_MEAN_ALL = 16
# Each level of a study declares the same thousands of event types.
_TYPES_REMEMBERED = 8192


@functools.lru_cache(_TYPES_REMEMBERED)
def meaning_of(event: EventType) -> Meaning:
    if event.is_superseded:
        return Meaning(Kind.OTHER)
    return next(filter(None, (tracer.meaning(event) for tracer in TRACERS)), Meaning(Kind.OTHER))


@functools.lru_cache(_TYPES_REMEMBERED)
def wanted_of(event: EventType) -> Wanted:
    known = event.context + tuple(field for field in event.fields if field.startswith("perf_"))
    return Wanted(
        tuple(field_for(slot, event.fields) for slot in meaning_of(event).slots),
        tid=first_present("tid|perf_tid|vtid", known),
        pid=first_present("pid|perf_pid" if "tid" in known else "perf_pid|vpid", known),
        comm=first_present("procname", known),
        cpu=first_present("perf_cpu", known),
    )


class EventStream:
    """One pass over a trace. What it learns on the way is whole when `batches` has ended."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.call_names: list[str] = []
        self.losses = np.zeros(0, LOSS)
        """In order of start."""
        self.types = np.zeros(0, _TYPE)
        self._call_index: dict[str, int] = {}
        self._described_calls = np.zeros(0, _CALL_TYPE)
        self._declared_calls: set[str] = set()
        self._gaps = self.losses
        self._blind_until = np.full(MAX_CPUS, MISSING)
        self._latest = MISSING

    def batches(self, progress: Progress) -> Generator[Batch, None, None]:
        with contextlib.closing(read_ahead(self.reader.batches(wanted_of, progress))) as batches:
            yield from self._translated(batches)

    def _translated(self, batches: Iterator[np.ndarray]) -> Iterator[Batch]:
        numbered = None
        for rows in batches:
            if not len(self.types):
                self._learn_types()
                has_raw_calls = Numbering.RAW in self.types["numbering"]
            kinds = np.empty(len(rows), np.uint8)
            # Raw calls need every birth and exec. Other numbered calls are rare: most batches have none.
            done = 0 if has_raw_calls else _translate(rows, self.types, self._call_types(), kinds, False)
            if done < len(rows):
                numbered = numbered or NumberedCalls(
                    self.reader.architecture, self._native_calls(), self.call_index
                )
                numbered.resolve(rows[done:], self.types)
                _translate(rows[done:], self.types, self._call_types(), kinds[done:], True)
            self._learn_losses()
            if len(self._gaps):
                _mark_gaps(rows, self._gaps[self._gaps["start"] >= self._latest], self._blind_until)
            self._latest = int(rows["time"][-1])
            yield Batch(rows, kinds)
        self._learn_losses()
        if numbered:
            self.reader.warnings.extend(numbered.warnings())

    def recorded(self) -> set[Kind]:
        """Kinds that the tracer was asked for, as far as the trace tells, even if none occurred."""
        return {Kind(kind) for kind in np.unique(self.types["kind"])}

    def recorded_ops(self) -> set[Op]:
        """A call's entry alone, or its exit alone, does not say what it did."""
        if not {Kind.CALL_ENTRY, Kind.CALL_EXIT} <= self.recorded():
            return set()
        if len(self._declared_calls) >= _NAMES_THAT_MEAN_ALL or Numbering.RAW in self.types["numbering"]:
            return set(Op)
        return {op_of(name) for name in self._declared_calls}

    def call_index(self, name: str) -> int:
        if name not in self._call_index:
            self._call_index[name] = len(self.call_names)
            self.call_names.append(name)
        return self._call_index[name]

    def _call_types(self) -> np.ndarray:
        if len(self._described_calls) != len(self.call_names):
            self._described_calls = np.array([(op_of(n), family_of(n)) for n in self.call_names], _CALL_TYPE)
        return self._described_calls

    def _learn_types(self) -> None:
        described = []
        for event in self.reader.types:
            meaning = meaning_of(event)
            virtual = "vtid" in event.context and "tid" not in event.context
            call = -1 if meaning.call is None else self.call_index(meaning.call)
            described.append((0, call, meaning.kind, VIRTUAL_IDS * virtual, _numbering(event, meaning)))
        self.types = np.array(described, _TYPE)
        self._declared_calls = set(self.call_names)

    def _native_calls(self) -> set[str]:
        described = zip(self.reader.types, self.types["call"].tolist(), strict=True)
        return {
            self.call_names[n] for event, n in described if n >= 0 and not event.name.startswith("compat_")
        }

    def _learn_losses(self) -> None:
        if fresh := self.reader.losses[len(self.losses) :]:
            rows = [(s, e, -1 if count is None else count, cpu, user) for cpu, s, e, count, user in fresh]
            losses = np.concatenate([self.losses, np.array(rows, LOSS)], dtype=LOSS)
            self.losses = losses[np.argsort(losses["start"], kind="stable")]
            self._gaps = self.losses[~self.losses["user_space"]]


def _numbering(event: EventType, meaning: Meaning) -> Numbering:
    if meaning not in (NUMBERED_ENTRY, NUMBERED_EXIT):
        return Numbering.NONE
    if not event.name.endswith("_unknown"):
        return Numbering.RAW
    return Numbering.COMPAT if event.name.startswith("compat_") else Numbering.NATIVE


@compiled
def _leaving(state: int) -> int:
    if is_text(state):
        letter = state & 0xFF
        if letter == ord("R"):
            return Leaving.RUNNABLE.value
        if letter in (ord("X"), ord("Z"), ord("x")):
            return Leaving.DEAD.value
        return Leaving.UNINTERRUPTIBLE.value if letter == ord("D") else Leaving.SLEEPING.value
    # The bits are those of include/linux/sched.h, as include/trace/events/sched.h reports them.
    if state & 0xFF == 0:
        return Leaving.RUNNABLE.value
    # 64 is TASK_DEAD before Linux 4.14, and TASK_PARKED since; a parked thread runs again.
    if state & (16 | 32 | 64):
        return Leaving.DEAD.value
    # Before 4.14 an idle kernel thread is D with TASK_NOLOAD (1024).
    return Leaving.UNINTERRUPTIBLE.value if state & (2 | 1024) == 2 else Leaving.SLEEPING.value


@compiled
def _translate(
    rows: np.ndarray, types: np.ndarray, call_types: np.ndarray, kinds: np.ndarray, resolved: bool
) -> int:
    """How many rows it did. Unless the numbers of calls are `resolved`, it stops at the first."""
    for index in range(len(rows)):
        row = rows[index]
        described = types[row.type]
        numbered = described.numbering != Numbering.NONE
        if numbered and not resolved:
            return index
        described.count += 1
        kind = kinds[index] = described.kind
        row.flags |= described.flags
        if kind == Kind.SWITCH:
            row.slot[LEAVING] = _leaving(row.slot[LEAVING])
        elif kind in (Kind.CALL_ENTRY.value, Kind.CALL_EXIT.value):
            call = row.slot[CALL] = max(row.slot[CALL], -1) if numbered else described.call
            op = int(call_types[call].op) if call >= 0 else Op.OTHER.value
            if kind == Kind.CALL_ENTRY and call >= 0:
                interpret_arguments(row, op, call_types[call].family, numbered)
                continue
            row.slot[OP] = op
            if 0 < (1 << 32) - row.slot[RESULT] <= _LARGEST_ERRNO:
                row.slot[RESULT] -= 1 << 32  # an error, as a 32-bit kernel prints it
    return len(rows)


@compiled
def _mark_gaps(rows: np.ndarray, losses: np.ndarray, blind_until: np.ndarray) -> None:
    begun = 0
    for row in rows:
        while begun < len(losses) and losses[begun].start < row.time:
            loss = losses[begun]
            begun += 1
            for cpu in range(max(loss.cpu, 0), loss.cpu + 1 if loss.cpu >= 0 else len(blind_until)):
                blind_until[cpu] = max(blind_until[cpu], loss.end)
        if row.cpu >= 0 and blind_until[row.cpu] != MISSING:
            row.flags |= AFTER_GAP
            if row.time >= blind_until[row.cpu]:
                blind_until[row.cpu] = MISSING
