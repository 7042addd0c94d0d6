"""The first pass over a text: its event types, losses and damage, and whether it is in time order."""

import re
from dataclasses import dataclass

import numpy as np

from bperf_gui.formats.namespace import SWITCH_FIELDS, IdPairs
from bperf_gui.formats.reader import Wanted
from bperf_gui.formats.text import scanning
from bperf_gui.formats.text.heads import NO_TIME
from bperf_gui.formats.text.lines import LINE_REACH, Lines
from bperf_gui.formats.text.losses import LossFinder
from bperf_gui.formats.text.parser import Parser
from bperf_gui.formats.text.side_records import SideRecords
from bperf_gui.inputs.signatures import NO_EVENT, UNTIMED_FTRACE, UNTIMED_PERF
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_TIME = re.compile(rb"\d\.\d{6,9}: ")
_LONGEST_PREAMBLE = 100
_LOOKED_AT = 400


@dataclass
class _Skipped:
    count: int = 0
    first: str = ""

    def add(self, line: int, place: int) -> None:
        self.first = self.first or f"line {line} (offset {place})"
        self.count += 1

    def sentence(self, why: str) -> str:
        if self.count == 1:
            return f"{self.first} {why} and was left out"
        return f"{self.count:,} lines were left out; the first, {self.first}, {why}"


class LineSurvey:
    def __init__(
        self, lines: Lines, parser: Parser, sides: SideRecords, perf: bool, progress: Progress
    ) -> None:
        self._lines, self._parser, self._sides = lines, parser, sides
        self._finder = LossFinder()
        self._unreadable, self._too_long = _Skipped(), _Skipped()
        self._lines_seen = self._latest = 0
        self._has_unit = True
        self._notes: list[str] = []
        self.events = self.last_ns = 0
        self.has_cpus = False
        self.is_in_order = True
        self.followed: set[int] = set()
        """The types of the events that a stack, or a blank line, comes after."""
        self._last_type = 0
        self.end = lines.last_line_start()
        """Where the last line that counts ends."""
        self.ids = IdPairs()
        self.ids.are_alike = not perf
        if perf:
            parser.want(lambda _: SWITCH_FIELDS)

        for starts, ends in lines.groups(self.end):
            progress.report("Surveying the text", starts[0] / len(lines.data))
            self._take(starts, ends, *parser.parse(starts, ends))
        parser.stop_learning()
        if self.end < len(lines.data):
            with lines.file.holding(self.end, self.end + LINE_REACH):
                self._take_unended_line()
        lines.file.check()
        if not (self.events or sides.has_switches):
            raise BperfError(f"{lines.shown_as}: {self._why_no_events()}")
        self.losses = self._finder.losses()
        self.warnings = [f"{lines.shown_as}: {note}" for note in self._all_notes()]

    def _take(self, starts: np.ndarray, ends: np.ndarray, rows: np.ndarray, verdicts: np.ndarray) -> None:
        first_event = 0 if self.events else rows["place"][0] if len(rows) else len(self._lines.data)
        for index in np.flatnonzero(verdicts >= scanning.OTHER).tolist():
            start, line = int(starts[index]), self._lines_seen + index + 1
            if verdicts[index] == scanning.TOO_LONG:
                self._too_long.add(line, start)
            elif not self._is_explained(
                start, int(ends[index]), start < first_event and line <= _LONGEST_PREAMBLE
            ):
                self._unreadable.add(line, start)
        self._lines_seen += len(starts)
        if len(passed := starts[verdicts == scanning.PASSED_OVER]) and (self.events or len(rows)):
            before = np.append(rows["type"], self._last_type)[rows["place"].searchsorted(passed) - 1]
            self.followed.update(np.flatnonzero(np.bincount(before)).tolist())
        if len(rows):
            self._last_type = int(rows["type"][-1])
            times = rows["time"]
            timed = rows if times.max() < NO_TIME else rows[times < NO_TIME]
            self._finder.follow(timed)
            if not self.ids.are_alike:
                self.ids.add_switches(timed)
                if self.ids.are_alike:
                    self._parser.want(lambda _: Wanted())
            self.last_ns = max(self.last_ns, int(timed["time"].max(initial=0)))
            self.has_cpus = self.has_cpus or bool((timed["cpu"] >= 0).any())
            self.is_in_order &= bool(times[0] >= self._latest and (times[1:] >= times[:-1]).all())
            self._has_unit &= scanning.COUNTED_EVENT not in verdicts
            self._latest = int(times[-1])
            self.events += len(rows)

    def _is_explained(self, start: int, end: int, in_preamble: bool) -> bool:
        text = self._lines.file[start : min(end, start + _LOOKED_AT)].rstrip()
        if b" PERF_RECORD_" in text:
            self._sides.read(text)
        return bool(
            self._finder.read(text.lstrip(), start)
            or NO_EVENT.match(text)
            or (in_preamble and not _TIME.search(text) and b"\0" not in text)
        )

    def _take_unended_line(self) -> None:
        starts, ends = np.array([self.end]), np.array([len(self._lines.data)])
        where = f"line {self._lines_seen + 1} (offset {self.end})"
        rows, verdicts = self._parser.parse(starts, ends)
        if len(rows):
            self._take(starts, ends, rows, verdicts)
            self._notes.append(f"{where} has no line end, so its last value may be cut short")
            self.end = len(self._lines.data)
        elif verdicts[0] != scanning.PASSED_OVER and not self._is_explained(self.end, int(ends[0]), False):
            self._notes.append(f"is cut short in {where}, which was left out")

    def _all_notes(self) -> list[str]:
        notes = []
        if self._unreadable.count:
            notes.append(self._unreadable.sentence("could not be read"))
        if self._too_long.count:
            notes.append(self._too_long.sentence(f"is longer than {scanning.LONGEST_LINE:,} bytes"))
        if not self._has_unit:
            notes.append(
                "its clock counts ticks, which are shown as nanoseconds; for true times, "
                "record with `mono` in trace_clock"
            )
        return notes + self._notes

    def _why_no_events(self) -> str:
        head = self._lines.file[: scanning.LONGEST_LINE]
        if b"# tracer: function_graph" in head or b" latency trace v" in head:
            return "holds a call graph or a latency report, not events; record with `nop` in current_tracer"
        if UNTIMED_PERF.search(head):
            return "its events have no times; record with `perf record -T`, print with `perf script -F +time`"
        if UNTIMED_FTRACE.search(head):
            return "its events have no times; copy the trace again with ftrace's option context-info on"
        notes = self._all_notes()
        return f"has no events that can be read: {notes[0]}" if notes else "has no events"
