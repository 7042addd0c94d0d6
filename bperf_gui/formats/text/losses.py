"""Turns a text's notes of lost events into spans of time."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.reader import MAX_CPUS, Loss

_COUNT = rb"(?P<count>\d{1,18})"
_MARKS = [
    re.compile(rb"CPU: ?(?P<cpu>\d{1,4}) \[LOST (?:%s )?EVENTS\]" % _COUNT),
    re.compile(rb"CPU: ?(?P<cpu>\d{1,4}) \[(?:%s )?EVENTS DROPPED\]" % _COUNT),
    re.compile(rb"(?:\[(?P<cpu>\d{1,4})\] +(?:\S+ +)?[\d.]+: +)?PERF_RECORD_LOST\b(?: lost %s)?" % _COUNT),
]
_ENTRIES = re.compile(rb"# entries-in-buffer/entries-written: (\d{1,18})/(\d{1,18})")
_BUFFER_STARTED = re.compile(rb"#+ CPU \d+ buffer started")
_NEVER = np.iinfo(np.int64).max


class _Mark(NamedTuple):
    place: int
    count: int | None  # type: ignore[assignment]


class LossFinder:
    """Give it each group's other lines, then that group's rows."""

    def __init__(self) -> None:
        # By CPU. The last entry, at index -1, is for events that name none.
        self._first = np.full(MAX_CPUS + 1, _NEVER)
        self._last = np.full(MAX_CPUS + 1, -1)
        self._marks: dict[int, list[_Mark]] = defaultdict(list)
        self._closed: list[Loss] = []
        self._overwritten = 0
        self._has_wrapped = False

    def read(self, line: bytes, place: int) -> bool:
        """Whether this line tells of a loss."""
        if entries := _ENTRIES.match(line):
            self._overwritten += max(int(entries[2]) - int(entries[1]), 0)
            return True
        if _BUFFER_STARTED.match(line):
            self._has_wrapped = True
            return True
        for pattern in _MARKS if b"LOST" in line or b"DROPPED" in line else ():
            if mark := pattern.search(line):
                cpu = int(mark["cpu"]) if mark["cpu"] and int(mark["cpu"]) < MAX_CPUS else -1
                self._marks[cpu].append(_Mark(place, int(mark["count"]) if mark["count"] else None))
                return True
        return False

    def follow(self, rows: np.ndarray) -> None:
        cpus, times = rows["cpu"].astype(np.intp), rows["time"].copy()
        for cpu, marks in self._marks.items():
            if marks:
                self._marks[cpu] = self._close(cpu, marks, rows if cpu < 0 else rows[cpus == cpu])
        np.minimum.at(self._first, cpus, times)
        np.maximum.at(self._last, cpus, times)

    def losses(self) -> list[Loss]:
        begin, end = int(self._first.min()), int(self._last.max())
        unclosed = [
            Loss(cpu, self._latest(cpu), end, mark.count)
            for cpu, marks in self._marks.items()
            for mark in marks
        ]
        losses = [loss._replace(start_ns=max(loss.start_ns, begin)) for loss in self._closed + unclosed]
        return sorted(self._overwritten_starts(begin) + losses, key=lambda loss: loss.start_ns)

    def _latest(self, cpu: int) -> int:
        return int(self._last.max() if cpu < 0 else self._last[cpu])

    def _close(self, cpu: int, marks: list[_Mark], rows: np.ndarray) -> list[_Mark]:
        """Ends each loss at its CPU's next event. Returns the marks that have none yet."""
        if not len(rows):
            return marks
        times, latest = rows["time"], self._latest(cpu)
        following = np.searchsorted(rows["place"], [mark.place for mark in marks]).tolist()
        for index, (mark, row) in enumerate(zip(marks, following, strict=True)):
            if row == len(rows):
                return marks[index:]
            start, end = sorted((int(times[row - 1]) if row else latest, int(times[row])))
            self._closed.append(Loss(cpu, start, end, mark.count))
        return []

    def _overwritten_starts(self, begin: int) -> list[Loss]:
        """Each CPU's ring buffer reaches back as far as its own rate allows. The header has only a total."""
        if not (self._overwritten or self._has_wrapped):
            return []
        cpus = np.flatnonzero(self._first[:MAX_CPUS] != _NEVER).tolist()
        cpus.sort(key=lambda cpu: -self._first[cpu])
        late = [cpu for cpu in cpus if self._first[cpu] > begin] or cpus[:1]
        total, share = (self._overwritten, 0) if self._overwritten else (None, None)
        return [Loss(cpu, begin, int(self._first[cpu]), total if cpu == late[0] else share) for cpu in late]
