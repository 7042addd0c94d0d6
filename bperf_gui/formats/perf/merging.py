"""Merges the stretches that are in time order into rows, and follows threads' names, groups and switches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.formats import paged
from bperf_gui.formats.notes import DEAD, NAME_TYPE, RUNNABLE, SLEEPING, SWITCH_TYPE
from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.records import AT_THE_END, Records, chain_and_raw, frame, sample_head, trailer
from bperf_gui.formats.perf.survey import RUN, RecordSurvey, is_ordered
from bperf_gui.formats.perf.words import i32, u16, u64
from bperf_gui.formats.reader import MAX_CPUS, ROW, SLOTS, Wanted
from bperf_gui.formats.texts import TextNotes, key_of, learn_texts, text_key, text_notes
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import record
from bperf_gui.tables.schema import MISSING

MOST_ROWS = 1 << 15

_PID_MAX = 1 << 22
_LOOKED_AHEAD = 256
_BLOCKS_AHEAD, _MOST_RUNS_AHEAD = 4, 1 << 13
_THREAD = record(name="i8", announced="i8", group="i8")
_TOTALS = record(
    **dict.fromkeys(
        ("started", "held", "active", "rows", "latest", "last_ns", "switch_kind", "group_type"), "i8"
    )
)
_MOST_ROWS_OF_A_RECORD = 3


class _Merge(NamedTuple):
    runs: np.ndarray
    heap: np.ndarray
    totals: np.ndarray
    threads: np.ndarray
    """By tid."""
    running: np.ndarray
    """By CPU: the tid that was last switched in, or 0."""
    rows: np.ndarray
    notes: TextNotes
    note_slots: np.ndarray
    """By type of note and slot: which of its fields goes there, or -1."""


def merged_rows(
    file: paged.PagedFile,
    records: Records,
    survey: RecordSurvey,
    switch_kind: int,
    wanted: Sequence[Wanted],
    texts: dict[int, str],
    group_type: int = 0,
) -> Iterator[np.ndarray]:
    """`switch_kind` is the type of switch record that gives rows, or 0.

    `wanted` is for the notes, whose two types follow the attrs'. Samples' slots are left to fill: their
    records are held until the next rows are asked for.
    With a `group_type`, a row of that type comes wherever a thread is seen in another control group than
    before. Its first slot has the group's id.
    """
    note_slots = np.full((2, SLOTS), -1)
    for slots, fields, asked in zip(note_slots, (NAME_TYPE.fields, SWITCH_TYPE.fields), wanted, strict=False):
        slots[: len(asked.slots)] = [fields.index(name) if name in fields else -1 for name in asked.slots]
    runs = survey.runs[np.argsort(survey.runs["time"], kind="stable")]
    totals = np.zeros(1, _TOTALS)
    totals["last_ns"], totals["switch_kind"] = survey.last_ns, switch_kind
    totals["group_type"] = group_type
    threads, running = np.zeros(_PID_MAX + 1, _THREAD), np.zeros(MAX_CPUS, np.int32)
    threads["name"][0] = idle = key_of("swapper")
    texts[idle] = "swapper"
    rows, notes = np.empty(MOST_ROWS, ROW), text_notes(MOST_ROWS)
    merge = _Merge(runs, np.empty(len(runs), RUN), totals, threads, running, rows, notes, note_slots)
    total, bytes_so_far = totals[0], np.cumsum(runs["end"] - runs["start"])
    while total["active"] or total["started"] < len(runs):
        started = min(int(total["started"]), len(runs) - 1)
        ahead = bytes_so_far.searchsorted(bytes_so_far[started] + _BLOCKS_AHEAD * paged.BLOCK, "right")
        total["held"] = min(ahead, started + _MOST_RUNS_AHEAD)
        held = np.concatenate(
            [merge.heap[: total["active"]], runs[total["started"] : total["held"]]], dtype=RUN
        )
        with file.holding(held["start"], held["end"] + abi.LONGEST_RECORD):
            _merge(records, merge)
            learn_texts(notes, records.data, texts)
            if count := total["rows"]:
                yield merge.rows[:count]
                merge = merge._replace(rows=np.empty(MOST_ROWS, ROW))


@compiled
def _precedes(time: int, start: int, other: Record) -> bool:
    return time < other.time or (time == other.time and start < other.start)


@compiled
def _put(heap: np.ndarray, index: int, time: int, start: int, end: int) -> None:
    heap[index].time, heap[index].start, heap[index].end = time, start, end


@compiled
def _push(heap: np.ndarray, index: int, run: Record) -> None:
    while index and _precedes(run.time, run.start, heap[(index - 1) >> 1]):
        parent = heap[(index - 1) >> 1]
        _put(heap, index, parent.time, parent.start, parent.end)
        index = (index - 1) >> 1
    _put(heap, index, run.time, run.start, run.end)


@compiled
def _replace_top(heap: np.ndarray, size: int, time: int, start: int, end: int) -> None:
    index = 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size and _precedes(heap[child + 1].time, heap[child + 1].start, heap[child]):
            child += 1
        if _precedes(time, start, heap[child]):
            break
        _put(heap, index, heap[child].time, heap[child].start, heap[child].end)
        index = child
    _put(heap, index, time, start, end)


@compiled
def _next_in_run(records: Records, at: int, end: int) -> tuple[int, int]:
    """The time and place of the next record that the survey has put in order, or a place of -1."""
    while 0 <= at < end:
        kind, following = frame(records, at, end)
        if following >= 0 and kind == abi.SAMPLE:
            time = sample_head(records, at, following)[1]
            if time >= 0:
                return time, at
        elif following >= 0 and is_ordered(kind):
            return max(trailer(records, at, following)[1], 0), at
        at = following
    return 0, -1


@compiled
def _add_row(merge: _Merge, time: int, place: int, kind: int, cpu: int, pid: int, tid: int) -> Record:
    total = merge.totals[0]
    row = merge.rows[total.rows]
    total.rows += 1
    total.latest = max(total.latest, total.last_ns if time == AT_THE_END else time)
    row.time, row.place, row.type, row.cpu, row.flags = total.latest, place, kind, cpu, 0
    row.pid, row.tid = max(pid, -1), max(tid, -1)
    name = merge.threads[tid].name if 0 <= tid <= _PID_MAX else 0
    row.comm = name if name else MISSING
    return row


@compiled
def _fill_note(row: Record, slots: np.ndarray, first: int, second: int, third: int) -> None:
    for slot in range(SLOTS):
        row.slot[slot] = (first, second, third, MISSING)[slots[slot] & 3]


@compiled
def _announce(records: Records, merge: _Merge, time: int, place: int, pid: int, tid: int) -> None:
    """A process goes by the name of its main thread, which may have no event of its own."""
    if 0 < pid <= _PID_MAX:
        main = merge.threads[pid]
        if main.name != main.announced and main.name and (pid != tid or main.announced):
            main.announced = main.name
            row = _add_row(merge, time, place, len(records.shapes), -1, -1, -1)
            _fill_note(row, merge.note_slots[0], pid, main.name, pid)


@compiled
def _sample(records: Records, merge: _Merge, at: int, end: int) -> None:
    attr, time, cpu = sample_head(records, at, end)
    if attr < 0:
        return
    shape, pid, tid = records.shapes[attr], -1, -1
    ids = at + shape.tid if shape.tid else 0
    if shape.is_off_cpu:
        _, _, raw, size = chain_and_raw(records, shape, at, end)
        ids, cpu = raw if size >= 24 else ids, -1
    if ids:
        pid, tid = i32(records.data, ids, records.swapped), i32(records.data, ids + 4, records.swapped)
    _announce(records, merge, time, at, pid, tid)
    # The id is that of the sample's own thread, also in an interrupt and as it is switched out.
    if shape.last_group and merge.totals[0].group_type and 0 < tid <= _PID_MAX and not shape.is_off_cpu:
        group = u64(records.data, max(end - shape.last_group, at), records.swapped)
        if group and group != merge.threads[tid].group:
            merge.threads[tid].group = group
            note = _add_row(merge, time, at, merge.totals[0].group_type, -1, pid, tid)
            for slot in range(SLOTS):
                note.slot[slot] = MISSING if slot else group
    _add_row(merge, time, at, attr, cpu, pid, tid)


@compiled
def _lane(running: np.ndarray, tid: int) -> int:
    """Stands in for a CPU that is not recorded: the one that the thread is on, or else the first free one."""
    free = -1
    for lane in range(len(running)):
        if running[lane] == tid:
            return lane
        if free < 0 and running[lane] <= 0:
            free = lane
        if running[lane] == 0:  # Never used, and so are those after it.
            break
    return free


@compiled
def _leaves_later(records: Records, at: int, tid: int) -> bool:
    """Whether one of the next records switches this thread out."""
    held = min(at + abi.LONGEST_RECORD, len(records.data))
    for _ in range(_LOOKED_AHEAD):
        kind, end = frame(records, at, held)
        if end < 0:
            break
        if kind == abi.SWITCH and trailer(records, at, end)[4] == tid:
            return u16(records.data, at + 4, records.swapped) & abi.SWITCH_OUT != 0
        at = end
    return False


@compiled
def _switch(records: Records, merge: _Merge, at: int, end: int, kind: int) -> None:
    body_end, time, cpu, pid, tid = trailer(records, at, end)
    misc = u16(records.data, at + 4, records.swapped)
    state = RUNNABLE if misc & abi.SWITCH_PREEMPTED else SLEEPING
    if cpu < 0 < tid and kind != abi.SWITCH_CPU_WIDE:
        cpu = _lane(merge.running, tid)
    if cpu < 0 or time <= 0:
        return
    previous, following = tid, -1
    if kind == abi.SWITCH_CPU_WIDE:  # Each switch is recorded from both sides.
        if not misc & abi.SWITCH_OUT or at + 16 > body_end:
            return
        following = i32(records.data, at + 12, records.swapped)
        if tid < 0:  # It has exited, and given up its id.
            previous, state = merge.running[cpu], DEAD
    elif kind == abi.EXIT:  # A thread's own recording mostly ends before its last switch.
        if merge.running[cpu] != tid or _leaves_later(records, end, tid):
            return
        state = DEAD
    elif not misc & abi.SWITCH_OUT:
        previous, following = -1, tid
    merge.running[cpu] = following
    _announce(records, merge, time, at, pid, tid)
    row = _add_row(merge, time, at, len(records.shapes) + 1, cpu, pid, tid)
    _fill_note(row, merge.note_slots[1], previous, following, state)


@compiled
def _name(records: Records, merge: _Merge, at: int, end: int, kind: int) -> None:
    data, swapped = records.data, records.swapped
    tid = i32(data, at + (12 if kind == abi.COMM else 16), swapped) if at + 24 <= end else 0
    if kind == abi.COMM and 0 < tid <= _PID_MAX:
        merge.threads[tid].name = text_key(merge.notes, data, at + 16, end)
    elif kind == abi.FORK and 0 < tid <= _PID_MAX:
        parent = i32(data, at + 20, swapped)
        merge.threads[tid].name = merge.threads[parent].name if 0 < parent <= _PID_MAX else 0
        merge.threads[tid].announced = merge.threads[tid].group = 0


@compiled
def _merge(records: Records, merge: _Merge) -> None:
    total, heap, runs = merge.totals[0], merge.heap, merge.runs
    total.rows = 0
    while total.rows + _MOST_ROWS_OF_A_RECORD <= len(merge.rows) and merge.notes.used[0] < len(
        merge.notes.sightings
    ):
        while total.started < len(runs) and (not total.active or runs[total.started].time <= heap[0].time):
            if total.started == total.held:
                return
            _push(heap, total.active, runs[total.started])
            total.started, total.active = total.started + 1, total.active + 1
        if not total.active:
            return
        at, run_end = heap[0].start, heap[0].end
        kind, end = frame(records, at, run_end)
        if end >= 0 and kind == abi.SAMPLE:
            _sample(records, merge, at, end)
        elif end >= 0 and (
            kind == total.switch_kind or (kind == abi.EXIT and total.switch_kind == abi.SWITCH)
        ):
            _switch(records, merge, at, end, kind)
        elif end >= 0:
            _name(records, merge, at, end, kind)
        time, at = _next_in_run(records, end, run_end)
        if at < 0:
            total.active -= 1
            time, at, run_end = heap[total.active].time, heap[total.active].start, heap[total.active].end
        _replace_top(heap, total.active, time, at, run_end)
