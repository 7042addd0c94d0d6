"""Where the parts of a record lie. Every offset that these functions return has been checked."""

from typing import NamedTuple

import numpy as np

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.header import Attr
from bperf_gui.formats.perf.words import i32, u16, u32, u64
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import record

OFF_CPU_EVENT = "offcpu-time"
AT_THE_END = np.iinfo(np.int64).max
"""The time of the totals that `perf record --off-cpu` adds, which have none of their own."""

_OFFSETS = ("ip", "tid", "time", "cpu", "period", "fixed_end", "trailer", "last_tid", "last_time", "last_cpu")
_SHAPE = record(
    # From a sample's start, or for `last_*` back from another record's end. 0 where it is not recorded.
    **dict.fromkeys(_OFFSETS, "i8"),
    **dict.fromkeys(("sample_type", "read_head", "read_each", "branch_head", "branch_each"), "i8"),
    **dict.fromkeys(("register_mask", "register_bytes", "fixed_period", "last_group"), "i8"),
    is_group="?",
    is_off_cpu="?",
    is_tracepoint="?",
)
PARTS = record(
    **dict.fromkeys(("time", "ip", "period", "chain", "chain_length", "raw", "raw_size"), "i8"),
    **dict.fromkeys(("registers", "register_mask", "register_abi", "stack", "stack_size"), "i8"),
    pid="i4",
    tid="i4",
    attr="i4",
    in_kernel="?",
)
"""`chain`, `raw`, `registers` and `stack` are offsets. `attr` is -1 for what is no sample."""


class Records(NamedTuple):
    data: np.ndarray
    swapped: bool
    shapes: np.ndarray
    """By attr."""
    ids: np.ndarray
    """A hash table: each row an id, and its attr plus one."""
    id_offset: int
    last_id_offset: int


def _offsets(sample_type: int, order: tuple[int, ...]) -> dict[int, int]:
    return {part: 8 * index for index, part in enumerate((part for part in order if sample_type & part), 1)}


def records_of(data: np.ndarray, swapped: bool, attrs: list[Attr]) -> Records:
    shapes = np.array([_shape(attr) for attr in attrs], _SHAPE)
    owners = {an_id: index for index, attr in enumerate(attrs) for an_id in attr.ids}
    ids = np.zeros((2 << len(owners).bit_length(), 2), np.int64)
    for an_id, index in owners.items():
        slot = _slot.__wrapped__(an_id, len(ids))  # type: ignore[attr-defined]
        while ids[slot, 1]:
            slot = (slot + 1) % len(ids)
        ids[slot] = an_id, index + 1
    # perf ensures that all events have their id in the same place.
    first = _offsets(attrs[0].sample_type, abi.SAMPLE_ORDER) if len(attrs) > 1 else {}
    last = _offsets(attrs[0].sample_type, abi.TRAILER_ORDER[::-1]) if first and attrs[0].has_trailers else {}
    places = [offsets.get(abi.IDENTIFIER) or offsets.get(abi.ID, 0) for offsets in (first, last)]
    return Records(data, swapped, shapes, ids, *places)


def _shape(attr: Attr) -> tuple[int, ...]:
    first = _offsets(attr.sample_type, abi.SAMPLE_ORDER)
    last = _offsets(attr.sample_type if attr.has_trailers else 0, abi.TRAILER_ORDER[::-1])
    return (
        *(first.get(part, 0) for part in (abi.IP, abi.TID, abi.TIME, abi.CPU, abi.PERIOD)),
        abi.HEAD_BYTES + 8 * len(first),
        8 * len(last),
        *(last.get(part, 0) for part in (abi.TID, abi.TIME, abi.CPU)),
        attr.sample_type,
        8 * (attr.read_format & (abi.READ_TIME_ENABLED | abi.READ_TIME_RUNNING)).bit_count(),
        8 + 8 * (attr.read_format & (abi.READ_ID | abi.READ_LOST)).bit_count(),
        8 * bool(attr.branch_format & abi.BRANCH_HW_INDEX),
        32 if attr.branch_format & abi.BRANCH_COUNTERS else 24,
        attr.register_mask,
        8 * (attr.register_mask % 2**64).bit_count(),
        attr.period,
        _group_offset(attr.sample_type),
        bool(attr.read_format & abi.READ_GROUP),
        attr.name.partition(":")[0] == OFF_CPU_EVENT,
        attr.source == abi.TRACEPOINT,
    )


def _group_offset(sample_type: int) -> int:
    """Back from a sample's end. Only the bytes of a hardware trace, whose number varies, hide it."""
    if not sample_type & abi.GROUP_ID or sample_type & abi.AUX:
        return 0
    return 8 + 8 * (sample_type & (abi.DATA_PAGE_SIZE | abi.CODE_PAGE_SIZE)).bit_count()


@compiled
def _slot(an_id: int, size: int) -> int:
    return ((an_id & 0x7FFFFFFF) * 0x9E3779B1 >> 20) & (size - 1)


@compiled
def _owner(ids: np.ndarray, an_id: int) -> int:
    slot = _slot(an_id, len(ids))
    while ids[slot, 1] and ids[slot, 0] != an_id:
        slot = (slot + 1) & (len(ids) - 1)
    return ids[slot, 1] - 1


@compiled
def frame(records: Records, at: int, end: int) -> tuple[int, int]:
    """The type of the record at `at`, and where the next one starts: -1 if this one is not whole."""
    if at + abi.HEAD_BYTES > end:
        return 0, -1
    kind, size = u32(records.data, at, records.swapped), u16(records.data, at + 6, records.swapped)
    if size < abi.HEAD_BYTES or at + size > end or not 0 < kind < abi.TYPE_LIMIT:
        return kind, -1
    if kind < abi.TRACING_DATA:
        return kind, at + size
    more = 0  # Two types are followed by data that their size leaves out.
    if kind == abi.TRACING_DATA and size >= 12:
        more = u32(records.data, at + 8, records.swapped)
    elif kind == abi.AUXTRACE and size >= 16:
        more = u64(records.data, at + 8, records.swapped)
    return kind, at + size + more if 0 <= more <= end - at - size else -1


@compiled
def sample_head(records: Records, at: int, end: int) -> tuple[int, int, int]:
    """A sample's attr (-1 if it cannot be read), time and CPU (-1 if not recorded)."""
    data, swapped, attr = records.data, records.swapped, 0
    if records.id_offset:
        if at + records.id_offset + 8 > end:
            return -1, -1, -1
        attr = _owner(records.ids, u64(data, at + records.id_offset, swapped))
    if attr < 0 or at + records.shapes[attr].fixed_end > end:
        return -1, -1, -1
    shape = records.shapes[attr]
    time = u64(data, at + shape.time, swapped) if shape.time else -1
    cpu = u32(data, at + shape.cpu, swapped) if shape.cpu else -1
    if time < 0 and shape.time:
        if time >> 32 != -1:
            return -1, -1, -1
        time, cpu = AT_THE_END, -1
    return attr, time, cpu if cpu < MAX_CPUS else -1


@compiled
def trailer(records: Records, at: int, end: int) -> tuple[int, int, int, int, int]:
    """Of a record that is no sample: where its body ends, its time, CPU, pid and tid. Each may be -1."""
    data, swapped, attr = records.data, records.swapped, 0
    if records.last_id_offset and end - records.last_id_offset >= at + abi.HEAD_BYTES:
        # The records that perf synthesises for the time before the recording have no id.
        attr = max(_owner(records.ids, u64(data, end - records.last_id_offset, swapped)), 0)
    shape = records.shapes[attr]
    if end - shape.trailer < at + abi.HEAD_BYTES:
        return end, -1, -1, -1, -1
    time = u64(data, end - shape.last_time, swapped) if shape.last_time else -1
    cpu = u32(data, end - shape.last_cpu, swapped) if shape.last_cpu else -1
    pid = i32(data, end - shape.last_tid, swapped) if shape.last_tid else -1
    tid = i32(data, end - shape.last_tid + 4, swapped) if shape.last_tid else -1
    return end - shape.trailer, max(time, -1), cpu if cpu < MAX_CPUS else -1, pid, tid


@compiled
def _counted(records: Records, at: int, end: int, head: int, each: int) -> int:
    """The end of a count, `head` more bytes, and that many items. Past `end` if they do not fit."""
    count = u64(records.data, at, records.swapped) if at + 8 <= end else -1
    return at + 8 + head + count * each if 0 <= count <= end - at else end + 1


@compiled
def chain_and_raw(records: Records, shape: Record, at: int, end: int) -> tuple[int, int, int, int]:
    """The offset and length of a sample's call chain, and those of its raw bytes, which may be empty."""
    at += shape.fixed_end
    if shape.sample_type & abi.READ:
        single = at + shape.read_head + shape.read_each
        at = _counted(records, at, end, shape.read_head, shape.read_each) if shape.is_group else single
    chain = length = 0
    if shape.sample_type & abi.CALLCHAIN:
        chain, at = at + 8, _counted(records, at, end, 0, 8)
        length = (at - chain) // 8 if at <= end else 0
    if not shape.sample_type & abi.RAW:
        return chain, length, at, 0
    size = u32(records.data, at, records.swapped) if at + 4 <= end else end
    return (chain, length, at + 4, size) if at + 4 + size <= end else (chain, length, end + 1, 0)


@compiled
def _user_state(records: Records, shape: Record, at: int, end: int, parts: Record) -> None:
    data, swapped = records.data, records.swapped
    if shape.sample_type & abi.BRANCH_STACK:
        at = _counted(records, at, end, shape.branch_head, shape.branch_each)
    if shape.sample_type & abi.REGS_USER and at + 8 <= end:
        kind = u64(data, at, swapped)
        registers, at = at + 8, at + 8 + (shape.register_bytes if kind else 0)
        if kind and at <= end:
            parts.registers, parts.register_mask, parts.register_abi = registers, shape.register_mask, kind
    if shape.sample_type & abi.STACK_USER:
        stack, at = at + 8, _counted(records, at, end, 0, 1)
        if stack < at <= end - 8:
            parts.stack, parts.stack_size = stack, min(max(u64(data, at, swapped), 0), at - stack)


@compiled
def find_parts(records: Records, places: np.ndarray, found: np.ndarray) -> None:
    """`found` starts as zeros."""
    data, swapped = records.data, records.swapped
    for index in range(len(places)):
        at, parts = places[index], found[index]
        parts.attr = parts.pid = parts.tid = -1
        kind, end = frame(records, at, len(data)) if 0 <= at < len(data) else (0, -1)
        if kind != abi.SAMPLE or end < 0:
            continue
        parts.attr, parts.time, _ = sample_head(records, at, end)
        if parts.attr < 0:
            continue
        shape = records.shapes[parts.attr]
        parts.in_kernel = u16(data, at + 4, swapped) & abi.CPU_MODE == abi.IN_KERNEL
        parts.ip = u64(data, at + shape.ip, swapped) if shape.ip else 0
        parts.period = u64(data, at + shape.period, swapped) if shape.period else shape.fixed_period
        if shape.tid:
            parts.pid, parts.tid = i32(data, at + shape.tid, swapped), i32(data, at + shape.tid + 4, swapped)
        parts.chain, parts.chain_length, raw, size = chain_and_raw(records, shape, at, end)
        parts.raw, parts.raw_size = raw, size
        _user_state(records, shape, raw + size, end, parts)
        if shape.is_off_cpu and size >= 24:  # Newer perfs have BPF write the sample into the raw bytes.
            parts.pid, parts.tid = i32(data, raw, swapped), i32(data, raw + 4, swapped)
            parts.period, parts.chain = u64(data, raw + 8, swapped), raw + 24
            parts.chain_length = min(max(u64(data, raw + 16, swapped), 0), (size - 24) // 8)
