"""One pass over the records as they lie: counts them, and finds the stretches that are in time order."""

from typing import NamedTuple

import numpy as np

from bperf_gui.formats import paged
from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Cursor
from bperf_gui.formats.perf.records import AT_THE_END, Records, frame, sample_head, trailer
from bperf_gui.formats.perf.words import u16, u32
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.progress import Progress
from bperf_gui.tables.arrays import record

RUN = record(time="i8", start="i8", end="i8")
SIDE = record(place="i8", body_end="i8", time="i8", before="i8", kind="i4", cpu="i4")
"""A record that is no sample. `before` is the time of its CPU's last sample, or -1."""
AFTER_DAMAGE = 0
"""The `kind` of a SIDE that marks a CPU's first sample after bytes that could not be read."""

_TOTALS = record(
    **dict.fromkeys(("at", "runs", "sides", "latest", "first", "last", "first_switch", "last_switch"), "i8"),
    **dict.fromkeys(("gaps", "first_gap", "gap_bytes", "strays", "cpu"), "i8"),
    is_in_run="?",
    is_in_gap="?",
)
_CPU = record(last="i8", gaps="i8")
_ROOM = 1 << 14
_PROOF_RECORDS = 3
_NOTED = (
    *(abi.MMAP, abi.MMAP2, abi.COMM, abi.FORK, abi.CGROUP),
    *(abi.LOST, abi.LOST_SAMPLES, abi.BUILD_ID, abi.ID_INDEX),
)
_ORDERED = (abi.COMM, abi.FORK, abi.EXIT, abi.SWITCH, abi.SWITCH_CPU_WIDE)


class _Work(NamedTuple):
    totals: np.ndarray
    counts: np.ndarray
    kinds: np.ndarray
    cpus: np.ndarray
    runs: np.ndarray
    sides: np.ndarray


class RecordSurvey:
    def __init__(
        self, file: paged.PagedFile, records: Records, regions: list[tuple[int, int]], progress: Progress
    ) -> None:
        self._file, self.order = file, ">" if records.swapped else "<"
        self.counts = np.zeros(len(records.shapes), np.int64)
        """Of samples, by attr."""
        self.kinds = np.zeros(abi.TYPE_LIMIT, np.int64)
        """Of the other records, by type."""
        self.breaks: dict[int, int] = {}
        """By a region's end: where its last whole record ends, if the region goes on."""
        self.last_cpus: dict[int, int] = {}
        """By a region's end: the CPU of its last sample, or -1."""
        cpus, totals = np.zeros(MAX_CPUS + 1, _CPU), np.zeros(1, _TOTALS)
        cpus["last"], totals["last"], totals["last_switch"] = -1, -1, -1
        totals["first"] = totals["first_switch"] = AT_THE_END
        work = _Work(totals, self.counts, self.kinds, cpus, np.empty(_ROOM, RUN), np.empty(_ROOM, SIDE))
        runs, sides, total = [work.runs[:0]], [work.sides[:0]], totals[0]
        read = file.window()
        for start, end in regions:
            total["at"], total["is_in_gap"], total["cpu"] = start, False, -1
            while (at := int(total["at"])) < end:
                progress.report("Reading events", at / len(records.data))
                total["runs"] = total["sides"] = total["is_in_run"] = 0
                # A run ends with its step, so merging needs only a block or two for each CPU.
                stop = min(at + paged.BLOCK, end)
                here = records._replace(data=read(at, stop + (_PROOF_RECORDS + 2) * abi.LONGEST_RECORD))
                total["at"], had_gaps = 0, bool(total["gaps"])
                if (broken := _walk(here, stop - at, end - at, work)) >= 0:
                    self.breaks[end] = at + broken
                self.last_cpus[end] = int(total["cpu"])
                # The walk counts from the start of its window.
                total["at"] += at
                if total["gaps"] and not had_gaps:
                    total["first_gap"] += at
                runs.append(_moved(work.runs[: total["runs"]], at, "start", "end"))
                sides.append(_moved(work.sides[: total["sides"]], at, "place", "body_end"))
        self.runs, self.sides = np.concatenate(runs, dtype=RUN), np.concatenate(sides, dtype=SIDE)
        self.last_by_cpu = {
            cpu: int(cpus["last"][cpu]) for cpu in np.flatnonzero(cpus["last"][:-1] >= 0).tolist()
        }
        self.first_ns, self.last_ns = int(total["first"]), int(total["last"])
        if self.last_ns < 0:
            self.first_ns, self.last_ns = int(total["first_switch"]), int(total["last_switch"])
        self.gaps, self.gap_bytes, self.first_gap = (
            int(total[n]) for n in ("gaps", "gap_bytes", "first_gap")
        )
        """Stretches of bytes that are no records."""
        self.strays = int(total["strays"])
        """Samples of no event that the header describes, or with an impossible time."""

    def read(self, start: int, end: int) -> Cursor:
        return Cursor(self._file[start:end], self.order)


def _moved(rows: np.ndarray, by: int, *offsets: str) -> np.ndarray:
    rows = rows.copy()
    for column in offsets:
        rows[column] += by
    return rows


@compiled
def is_ordered(kind: int) -> bool:
    """Whether a record that is no sample takes part in making rows."""
    return kind in _ORDERED


@compiled
def _starts_afresh(records: Records, at: int, end: int) -> bool:
    kind, following = frame(records, at, end)
    if kind != abi.SAMPLE or following < 0 or sample_head(records, at, following)[0] < 0:
        return False
    for _ in range(_PROOF_RECORDS):
        if 0 <= following < end:
            following = frame(records, following, end)[1]
    return following >= 0


@compiled
def _is_cut(records: Records, at: int, end: int) -> bool:
    """Whether what is no whole record looks like the start of one."""
    if at + abi.HEAD_BYTES > end:
        return True
    kind = u32(records.data, at, records.swapped)
    return 0 < kind < abi.TYPE_LIMIT and u16(records.data, at + 6, records.swapped) >= abi.HEAD_BYTES


@compiled
def _note(work: _Work, at: int, body_end: int, kind: int, time: int, cpu: int) -> None:
    side = work.sides[work.totals[0].sides]
    work.totals[0].sides += 1
    side.place, side.body_end, side.kind, side.time, side.cpu = at, body_end, kind, time, cpu
    side.before = work.cpus[cpu].last


@compiled
def _extend_run(work: _Work, total: Record, at: int, end: int, time: int) -> None:
    if not total.is_in_run or time < total.latest:
        work.runs[total.runs].time, work.runs[total.runs].start = time, at
        total.runs, total.is_in_run = total.runs + 1, True
    work.runs[total.runs - 1].end, total.latest = end, time


@compiled
def _walk(records: Records, stop: int, end: int, work: _Work) -> int:
    """Goes on to `stop`, or until a table is full. Returns where the region breaks off, or -1."""
    total = work.totals[0]
    at = total.at
    while at < stop and total.runs < len(work.runs) and total.sides < len(work.sides):
        kind, following = frame(records, at, end)
        if following < 0 or total.is_in_gap:
            begin, total.is_in_run = at, False
            while at < stop and not _starts_afresh(records, at, end):
                at += 1
            if at == end and not total.is_in_gap and _is_cut(records, begin, end):
                total.at = end
                return begin
            if not total.is_in_gap:
                total.first_gap = total.first_gap if total.gaps else begin
                total.gaps += 1
            total.gap_bytes += at - begin
            total.is_in_gap = at == stop
            continue
        if kind == abi.SAMPLE:
            attr, time, cpu = sample_head(records, at, following)
            if attr < 0:
                total.strays += 1
            elif time >= 0:
                work.counts[attr] += 1
                _extend_run(work, total, at, following, time)
                if time != AT_THE_END:
                    seen, total.cpu = work.cpus[cpu], cpu
                    if seen.gaps != total.gaps:
                        _note(work, at, at, AFTER_DAMAGE, time, cpu)
                    seen.last, seen.gaps = max(seen.last, time), total.gaps
                    total.first, total.last = min(total.first, time), max(total.last, time)
        else:
            work.kinds[kind] += 1
            body_end, time, cpu = following, -1, -1
            if kind < abi.ATTR:
                body_end, time, cpu, _, _ = trailer(records, at, following)
            if kind in _NOTED:
                _note(work, at, body_end, kind, time, cpu)
            if is_ordered(kind):
                _extend_run(work, total, at, following, max(time, 0))
            if abi.SWITCH <= kind <= abi.SWITCH_CPU_WIDE and time > 0:
                total.first_switch, total.last_switch = (
                    min(total.first_switch, time),
                    max(total.last_switch, time),
                )
        at = following
    total.at = at
    return -1
