"""Turns a reader's rows into abstract events."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.events import lttng, tracepoints
from bperf_gui.events.meaning import NUMBERED_ENTRY, NUMBERED_EXIT, Meaning, first_present
from bperf_gui.events.model import AFTER_GAP, CALL, LEAVING, OP, VIRTUAL_IDS, Batch, Leaving
from bperf_gui.events.syscalls import FAMILY_OF, OP_OF, Family, interpret_arguments
from bperf_gui.formats.reader import MAX_CPUS, EventType, Reader, Wanted
from bperf_gui.formats.texts import is_text
from bperf_gui.support.compiled import compiled
from bperf_gui.support.progress import Progress
from bperf_gui.support.yielding import give_way
from bperf_gui.tables.arrays import record
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import LOSS

TRACERS = (lttng, tracepoints)
"""Each module's `meaning` is asked in turn."""

_TYPE = record(count="i8", call="i4", kind="u1", flags="u1", numbered="?")
_CALL_TYPE = record(op="u1", family="u1")
_MAX_CALL_NUMBER = 1024
# A trace that shows this many different calls was not recorded with a chosen few.
_NAMES_THAT_MEAN_ALL = 16


def meaning_of(event: EventType) -> Meaning:
    give_way()
    return next(filter(None, (tracer.meaning(event) for tracer in TRACERS)), Meaning(Kind.OTHER))


def wanted_of(event: EventType) -> Wanted:
    known = event.context + tuple(field for field in event.fields if field.startswith("perf_"))
    return Wanted(
        tuple(first_present(slot, event.fields) for slot in meaning_of(event).slots),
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
        self._by_number = np.zeros(0, np.int32)
        self._gaps = self.losses
        self._blind_until = np.full(MAX_CPUS, MISSING)
        self._latest = MISSING

    def batches(self, progress: Progress) -> Iterator[Batch]:
        call_types = np.zeros(0, _CALL_TYPE)
        for rows in self.reader.batches(wanted_of, progress):
            if not len(self.types):
                self._learn_types()
            if not len(self._by_number) and self.types["numbered"].any():
                self._learn_numbers(rows)
            if len(call_types) != len(self.call_names):
                described = [
                    (OP_OF.get(n, Op.OTHER), FAMILY_OF.get(n, Family.PLAIN)) for n in self.call_names
                ]
                call_types = np.array(described, _CALL_TYPE)
            kinds = np.empty(len(rows), np.uint8)
            _translate(rows, self.types, call_types, self._by_number, kinds)
            self._learn_losses()
            if len(self._gaps):
                _mark_gaps(rows, self._gaps[self._gaps["start"] >= self._latest], self._blind_until)
            self._latest = int(rows["time"][-1])
            yield Batch(rows, kinds)
        self._learn_losses()

    def recorded(self) -> set[Kind]:
        """Kinds that the tracer was asked for, as far as the trace tells, even if none occurred."""
        return {Kind(kind) for kind in np.unique(self.types["kind"])}

    def recorded_ops(self) -> set[Op]:
        """A call's entry alone, or its exit alone, does not say what it did."""
        if not {Kind.CALL_ENTRY, Kind.CALL_EXIT} <= self.recorded():
            return set()
        if len(self.call_names) >= _NAMES_THAT_MEAN_ALL:
            return set(Op)
        return {OP_OF.get(name, Op.OTHER) for name in self.call_names}

    def _call(self, name: str) -> int:
        if name not in self._call_index:
            self._call_index[name] = len(self.call_names)
            self.call_names.append(name)
        return self._call_index[name]

    def _learn_types(self) -> None:
        described = []
        for event in self.reader.types:
            meaning = meaning_of(event)
            virtual = "vtid" in event.context and "tid" not in event.context
            call = -1 if meaning.call is None else self._call(meaning.call)
            numbered = meaning in (NUMBERED_ENTRY, NUMBERED_EXIT)
            described.append((0, call, meaning.kind, VIRTUAL_IDS * virtual, numbered))
        self.types = np.array(described, _TYPE)

    def _learn_numbers(self, rows: np.ndarray) -> None:
        from bperf_gui.events.syscall_numbers import guess_architecture, syscall_names

        numbers = rows["slot"][self.types["numbered"][rows["type"]], CALL]
        if len(numbers):
            names = syscall_names(self.reader.architecture or guess_architecture(numbers) or "")
            table = [self._call(names.get(n, f"syscall_{n}")) for n in range(_MAX_CALL_NUMBER)]
            self._by_number = np.array([*table, self._call("unknown")], np.int32)

    def _learn_losses(self) -> None:
        if fresh := self.reader.losses[len(self.losses) :]:
            rows = [(s, e, -1 if count is None else count, cpu, user) for cpu, s, e, count, user in fresh]
            losses = np.concatenate([self.losses, np.array(rows, LOSS)], dtype=LOSS)
            self.losses = losses[np.argsort(losses["start"], kind="stable")]
            self._gaps = self.losses[~self.losses["user_space"]]


@compiled
def _leaving(state: int) -> int:
    if is_text(state):
        letter = state & 0xFF
        if letter == ord("R"):
            return Leaving.RUNNABLE.value
        if letter in (ord("X"), ord("Z"), ord("x")):
            return Leaving.DEAD.value
        return Leaving.UNINTERRUPTIBLE.value if letter == ord("D") else Leaving.SLEEPING.value
    if state & 0xFF == 0:
        return Leaving.RUNNABLE.value
    # 64 is a last switch before Linux 4.14, and a parked kernel thread since; that one comes back to life.
    if state & (16 | 32 | 64):
        return Leaving.DEAD.value
    # Before 4.14 an idle kernel thread is D with TASK_NOLOAD (1024).
    return Leaving.UNINTERRUPTIBLE.value if state & (2 | 1024) == 2 else Leaving.SLEEPING.value


@compiled
def _translate(
    rows: np.ndarray, types: np.ndarray, call_types: np.ndarray, by_number: np.ndarray, kinds: np.ndarray
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        described = types[row.type]
        described.count += 1
        kind = kinds[index] = described.kind
        row.flags |= described.flags
        if kind == Kind.SWITCH:
            row.slot[LEAVING] = _leaving(row.slot[LEAVING])
        elif kind in (Kind.CALL_ENTRY.value, Kind.CALL_EXIT.value):
            call = described.call
            if described.numbered and row.slot[CALL] >= 0:
                call = by_number[min(row.slot[CALL], len(by_number) - 1)]
            row.slot[CALL] = call
            row.slot[OP] = call_types[call].op if call >= 0 else Op.OTHER.value
            if kind == Kind.CALL_ENTRY and call >= 0:
                interpret_arguments(row, call_types[call].family, described.numbered)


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
