"""Tables of records that may outgrow memory, and tables grouped by a key."""

import contextlib
import mmap
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bperf_gui.support.cache.arrays import FilePages, pages_of
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.schema import NULL

_SPILL_BYTES = 96 << 20
_SMALL_BYTES = 8 << 20
_TINY_BYTES = 1 << 20
_HUGE_PAGE = 2 << 20
_ROWS_AT_ONCE = 1 << 16


def record(**fields: DTypeLike) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


def among(values: np.ndarray, members: Iterable[int]) -> np.ndarray:
    """`np.isin` for a column of one-byte enums, but quick."""
    chosen, found = np.zeros(256, np.bool_), np.empty(len(values), np.bool_)
    chosen[list(members)] = True
    _look_up(np.ascontiguousarray(values, np.uint8), chosen, found)
    return found


@compiled
def _look_up(values: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(values)):
        found[index] = table[values[index]]


def sorted_times(times: np.ndarray) -> np.ndarray:
    """Times come nearly in order, which the stable sort makes use of."""
    return np.sort(times, kind="stable")


def count_until(ordered: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`ordered.searchsorted(times, "right")`, but quick where the times come nearly in order."""
    ordered, times = np.ascontiguousarray(ordered, np.int64), np.ascontiguousarray(times, np.int64)
    offsets, found = np.array([0, len(ordered)]), np.empty(len(times), np.int64)
    _find_latest(ordered, 1, offsets, offsets.copy(), np.zeros(len(times), np.int32), times, found)
    found += 1
    return found


def grown(table: np.ndarray, used: int, more: int) -> np.ndarray:
    """`table`, or a copy of its first `used` rows, with at least `more` rows of zeros after those."""
    if used + more <= len(table):
        return table
    larger = np.zeros(2 * used + more + more // 8, table.dtype)
    copy_rows(larger, table[:used])
    return larger


class Workspace:
    """Hands out one trace's arrays: small ones in memory, large ones mapped from nameless files."""

    def __init__(self, scratch: Callable[[], Path], spill_bytes: int = _SPILL_BYTES) -> None:
        """`spill_bytes` is the limit for one table. All that are `kept` may together take twice that."""
        self._scratch = scratch
        self.spill_bytes = spill_bytes
        self._room_to_keep = 2 * spill_bytes

    def kept(self, table: np.ndarray) -> np.ndarray:
        """A finished table: itself while there is room in memory, and then a copy in a file."""
        if table.nbytes < _TINY_BYTES or isinstance(pages_of(table), FilePages):
            return table
        if table.nbytes <= self._room_to_keep:
            self._room_to_keep -= table.nbytes
        elif (copy := self._in_file(len(table), table.dtype)) is not None:
            copy_rows(copy, table)
            return copy
        return table

    def _in_file(self, rows: int, dtype: DTypeLike) -> np.ndarray | None:
        """None where no disk has room."""
        size = rows * np.dtype(dtype).itemsize
        with contextlib.suppress(OSError, BperfError), tempfile.TemporaryFile(dir=self._scratch()) as file:
            # Claim the blocks now: a mapped write to a full disk would kill the process.
            os.posix_fallocate(file.fileno(), 0, size)
            return np.ndarray(rows, dtype, FilePages(file.fileno(), size))
        return None

    def zeros(self, rows: int, dtype: DTypeLike) -> np.ndarray:
        size = rows * np.dtype(dtype).itemsize
        if size > self.spill_bytes and (table := self._in_file(rows, dtype)) is not None:
            return table
        if size < _SMALL_BYTES:
            return np.zeros(rows, dtype)
        # Unlike malloc's, these pages are surely untouched, and `_release` can give them back in parts.
        try:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except OSError as cause:
            raise MemoryError from cause
        with contextlib.suppress(OSError):  # A kernel may have no huge pages.
            pages.madvise(mmap.MADV_HUGEPAGE)
        return np.ndarray(rows, dtype, pages)


def _release(table: np.ndarray, rows: int) -> None:
    """Gives back the memory of the first rows of a table that starts where a workspace's array does."""
    if isinstance(pages := pages_of(table), mmap.mmap):
        pages.madvise(mmap.MADV_DONTNEED, 0, rows * table.itemsize // _HUGE_PAGE * _HUGE_PAGE)


class Room(NamedTuple):
    """An `Appender` as compiled code sees it."""

    rows: np.ndarray
    used: np.ndarray  # one number


@compiled
def new_row(room: Room) -> Record:
    room.used[0] += 1
    return room.rows[room.used[0] - 1]


class Appender:
    """A table that grows at its end."""

    def __init__(self, workspace: Workspace, dtype: np.dtype) -> None:
        self._workspace = workspace
        self._rows = np.zeros(0, dtype)
        self._used = np.zeros(1, np.int64)

    def room(self, rows: int) -> Room:
        """For compiled code to add up to this many rows."""
        used, dtype = int(self._used[0]), self._rows.dtype
        needed = used + rows
        if needed > len(self._rows):
            # Untouched pages take no memory, so a growing table reserves all up to the spill limit at once.
            share = self._workspace.spill_bytes // dtype.itemsize
            ample = max(2 * needed, share) if needed > share else share
            larger = self._workspace.zeros(ample if used else needed, dtype)
            copy_rows(larger, self._rows[:used])
            self._rows = larger
        return Room(self._rows, self._used)

    def extend(self, rows: int) -> np.ndarray:
        """Adds this many rows, for the caller to fill."""
        table, used = self.room(rows)
        used += rows
        return table[used[0] - rows : used[0]]

    def add(self, **columns: np.ndarray) -> None:
        rows = self.extend(len(next(iter(columns.values()))))
        for name, values in columns.items():
            rows[name] = values

    def finish(self) -> np.ndarray:
        rows, self._rows = self._rows[: self._used[0]], self._rows[:0].copy()
        return joined_rows(rows) if rows.nbytes < _SMALL_BYTES else rows


def as_words(table: np.ndarray) -> np.ndarray:
    """NumPy copies records a field at a time; rows of plain words go many times faster."""
    return table.view(np.int64).reshape(len(table), table.itemsize // 8)


def copy_rows(target: np.ndarray, source: np.ndarray) -> None:
    """`target[: len(source)] = source`, but quick."""
    target[: len(source)].view(np.uint8)[:] = source.view(np.uint8)


def rows_at(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`table[indices]`, but quick."""
    return np.take(as_words(table), indices, axis=0).reshape(-1).view(table.dtype)


def column_at(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`column[rows]`, with NULL for a row that is NULL."""
    return np.where(rows < 0, NULL, column[rows]) if len(column) else np.full(len(rows), NULL)


def joined_rows(*tables: np.ndarray) -> np.ndarray:
    """`np.concatenate`, but quick. Of one table it is a copy."""
    return np.concatenate([as_words(table) for table in tables]).reshape(-1).view(tables[0].dtype)


class Grouped(NamedTuple):
    """Rows of group `g` are `rows[offsets[g]:offsets[g + 1]]`, in order of `start`."""

    rows: np.ndarray
    offsets: np.ndarray

    def of(self, group: int) -> np.ndarray:
        if not 0 <= group < len(self.offsets) - 1:
            return self.rows[:0]
        return self.rows[self.offsets[group] : self.offsets[group + 1]]

    def between(self, group: int, start_ns: int, end_ns: int) -> np.ndarray:
        """A group's intervals that overlap the range. They must not overlap each other."""
        rows = self.of(group)
        return rows[rows["end"].searchsorted(start_ns, "right") : rows["start"].searchsorted(end_ns)]

    def at(self, group: int, time_ns: int) -> np.void | None:
        """A group's interval that holds this instant."""
        found = self.between(group, time_ns, time_ns + 1)
        return found[0] if len(found) else None

    def latest(self, groups: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each pair, the index of the group's last row that starts by that time, or -1."""
        found = np.empty(len(groups), np.int64)
        starts = self.rows.view(np.int64)[self.rows.dtype.fields["start"][1] // 8 :]  # type: ignore[index]
        groups, times = np.ascontiguousarray(groups, np.int32), np.ascontiguousarray(times, np.int64)
        _find_latest(starts, self.rows.itemsize // 8, self.offsets, self.offsets.copy(), groups, times, found)
        return found


def group_rows(
    table: np.ndarray,
    keys: np.ndarray,
    groups: int,
    workspace: Workspace | None = None,
    consume: bool = False,
) -> Grouped:
    """Sorts by key in linear time, keeping the order within a key. Rows with a negative key are left out.

    With `consume`, `table` is an `Appender`'s, and is destroyed on the way so that it is not held twice.
    """
    keys = np.ascontiguousarray(keys, np.int32)
    offsets = np.zeros(groups + 1, np.int64)
    _count_keys(keys, offsets)
    rows = (workspace.zeros if workspace else np.zeros)(int(offsets[-1]), table.dtype)
    cursors, step = offsets[:-1].copy(), _ROWS_AT_ONCE if consume else len(table) + 1
    for done in range(0, len(table), step):
        _scatter(as_words(table)[done : done + step], keys[done : done + step], cursors, as_words(rows))
        if consume:
            _release(table, min(done + step, len(table)))
    return Grouped(rows, offsets)


@compiled
def _count_keys(keys: np.ndarray, offsets: np.ndarray) -> None:
    for key in keys:
        if key >= 0:
            offsets[key + 1] += 1
    for group in range(1, len(offsets)):
        offsets[group] += offsets[group - 1]


@compiled
def _scatter(source: np.ndarray, keys: np.ndarray, cursors: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(keys)):
        if keys[row] >= 0:
            at = cursors[keys[row]]
            cursors[keys[row]] += 1
            for word in range(source.shape[1]):
                target[at, word] = source[row, word]


@compiled
def _find_latest(
    starts: np.ndarray,
    row_words: int,
    offsets: np.ndarray,
    hints: np.ndarray,
    groups: np.ndarray,
    times: np.ndarray,
    found: np.ndarray,
) -> None:
    """A group's times come nearly in order, so each is an exponential search from the last result."""
    for query in range(len(groups)):
        group, time = np.uint64(groups[query]), times[query]
        if group >= np.uint64(len(offsets) - 1):
            found[query] = -1
            continue
        first, end = offsets[group], offsets[group + np.uint64(1)]
        low = high = hints[group]
        stride = 1
        while high < end and starts[np.uint64(high * row_words)] <= time:
            low, high, stride = high + 1, min(high + stride, end), 2 * stride
        while low > first and starts[np.uint64((low - 1) * row_words)] > time:
            low, high, stride = max(low - stride, first), low - 1, 2 * stride
        while low < high:
            middle = (low + high) >> 1
            if starts[np.uint64(middle * row_words)] <= time:
                low = middle + 1
            else:
                high = middle
        hints[group] = low
        found[query] = low - 1 if low > first else -1


@compiled
def latest_row(rows: np.ndarray, offsets: np.ndarray, group: int, time: int) -> int:
    """`Grouped.latest` for one pair, inside compiled code."""
    low, high = offsets[group], offsets[group + 1]
    while low < high:
        middle = (low + high) >> 1
        if rows[middle].start <= time:
            low = middle + 1
        else:
            high = middle
    return low - 1 if low > offsets[group] else -1


def hash_slots(keys: int) -> int:
    """The size of an open-addressed table for this many keys: a power of two, at most half full."""
    return 1 << (2 * keys + 1).bit_length()


@compiled
def first_slot(key: int, slots: int) -> int:
    return ((key * 0x5851F42D4C957F2D) >> 28) & (slots - 1)
