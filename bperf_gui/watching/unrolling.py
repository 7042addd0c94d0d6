"""Turns what perf wrote of its rings into an ordinary perf.data.

Each CPU's ring is written newest first. A busy CPU's ring reaches back less far than an idle one's, and
before that time threads would seem to vanish, so the trace begins where all CPUs are known. The names and
mappings of the living processes follow the rings (`--tail-synthesize`), and are moved to the front.
"""

import mmap
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Overrun
from bperf_gui.formats.perf.header import Header, read_header
from bperf_gui.formats.perf.rewriting import batches, write_with
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_FINISHED_ROUND = 68
_BATCH = 1 << 12
_NO_SAMPLE, _DROPPED, _IN_FRONT = 2**63 - 1, -1, -2
_Reader = Callable[[bytes, int], tuple[int, ...]]


class Unrolled(NamedTuple):
    seconds: float
    """Of the trace."""
    reach_s: float
    """How far back all rings reached."""
    fullest: float
    """The share of its ring that the busiest CPU had used."""
    pids: set[int]
    """The processes that have events in it."""

    @property
    def has_wrapped(self) -> bool:
        return self.fullest >= 1


def unroll(dump: Path, trace: Path, ring_bytes: int, seconds: float, progress: Progress) -> Unrolled:
    """Keeps at most the last `seconds`. `ring_bytes` is the size of each CPU's ring."""
    try:
        with dump.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as file:
            header = read_header(file, "perf's ring")
            if header.damage or header.is_compressed:
                raise Overrun
            rings = _Rings(file, header, progress)
            if not rings.oldest:
                raise BperfError("perf's ring held no event")
            # What is left of a record that was partly overwritten is not written.
            full = [cpu for cpu, used in rings.used.items() if used > ring_bytes - abi.LONGEST_RECORD]
            known = max((rings.oldest[cpu] for cpu in full), default=min(rings.oldest.values()))
            start = max(known, rings.newest - int(min(seconds, 1e9) * 1e9))
            with trace.open("xb") as copy:
                write_with(file, header, rings.from_time(start), copy)
    except (Overrun, struct.error, KeyError, ValueError):
        raise BperfError("perf wrote its ring in a form that cannot be read") from None
    return Unrolled(
        (rings.newest - start) / 1e9,
        (rings.newest - known) / 1e9,
        1.0 if full else max(rings.used.values()) / ring_bytes,
        {pid for pid, time in rings.last_seen.items() if time >= start and pid > 0},
    )


class _Rings:
    def __init__(self, file: mmap.mmap, header: Header, progress: Progress) -> None:
        self._file, self._progress = file, progress
        self._places, self._times = array("q"), array("q")
        self.oldest: dict[int, int] = {}
        self.used: Counter[int] = Counter()
        self.last_seen: dict[int, int] = {}
        self._read(header)
        self.newest = max(self.last_seen.values(), default=0)

    def _read(self, header: Header) -> None:
        head = struct.Struct(header.order + "I2xH").unpack_from
        word = struct.Struct(header.order + "Q").unpack_from
        id_at, layouts = _layouts(header)
        places, times, oldest, used, last_seen = (
            self._places,
            self._times,
            self.oldest,
            self.used,
            self.last_seen,
        )
        base, cpu, after_rings, pending = header.start, None, 0, 0
        for data, starts, _ in batches(self._file, header):
            self._progress.check()
            for at in starts:
                kind, size = head(data, at)
                places.append(base + at)
                if kind == abi.SAMPLE:
                    pid, time, cpu = layouts[word(data, at + id_at)[0]](data, at)
                    # Records that are no samples take room too. They lie among their own CPU's.
                    oldest[cpu], used[cpu], pending = time, used[cpu] + size + pending, 0
                    if time > last_seen.get(pid, 0):
                        last_seen[pid] = time
                    times.append(time)
                elif kind == _FINISHED_ROUND:
                    after_rings = len(times)
                    times.append(_DROPPED)
                elif kind in (
                    abi.LOST,
                    abi.LOST_SAMPLES,
                ):  # A ring loses events only while it is being saved.
                    times.append(_DROPPED)
                else:
                    pending += size if kind < abi.ATTR else 0
                    times.append(_NO_SAMPLE if kind < abi.ATTR else _IN_FRONT)
            base += len(data)
        places.append(base)
        for index in range(after_rings, len(times)):
            if times[index] == _NO_SAMPLE:
                times[index] = _IN_FRONT

    def from_time(self, start: int) -> Iterator[bytes]:
        """Older names and mappings stay, as they tell of processes that have ended."""
        file, places, times = self._file, self._places, self._times
        yield b"".join(
            file[places[at] : places[at + 1]] for at, time in enumerate(times) if time == _IN_FRONT
        )
        for end in range(len(times), 0, -_BATCH):
            self._progress.check()
            indexes = range(end - 1, max(end - _BATCH, 0) - 1, -1)
            yield b"".join([file[places[at] : places[at + 1]] for at in indexes if times[at] >= start])


def _layouts(header: Header) -> tuple[int, dict[int, _Reader]]:
    """Where a sample has its id; and by id, what reads its pid, time and CPU."""
    codes = {abi.TID: "i4x", abi.TIME: "q", abi.CPU: "I4x"}
    layouts: dict[int, _Reader] = {}
    for attr in header.attrs:
        parts = [part for part in abi.SAMPLE_ORDER if attr.sample_type & part]
        layout = struct.Struct(header.order + "8x" + "".join(codes.get(part, "8x") for part in parts))
        layouts |= dict.fromkeys((an_id % 2**64 for an_id in attr.ids), layout.unpack_from)
    parts = [part for part in abi.SAMPLE_ORDER if header.attrs[0].sample_type & part]
    return abi.HEAD_BYTES + 8 * parts.index(abi.IDENTIFIER if abi.IDENTIFIER in parts else abi.ID), layouts
