"""The reader of perf's and ftrace's text. An event's place is the offset of its line."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.namespace import OUTSIDERS
from bperf_gui.formats.notes import MADE_UP_CPUS
from bperf_gui.formats.reader import EventType, Loss, Selector, Wanted
from bperf_gui.formats.text import scanning
from bperf_gui.formats.text.header import stated_in
from bperf_gui.formats.text.heads import NO_TIME
from bperf_gui.formats.text.lines import LINE_REACH, MOST_LINES, Lines
from bperf_gui.formats.text.ordering import places_in_time_order
from bperf_gui.formats.text.parser import Parser
from bperf_gui.formats.text.side_records import SideRecords
from bperf_gui.formats.text.stacks import StackLines
from bperf_gui.formats.text.survey import LineSurvey
from bperf_gui.formats.texts import key_of
from bperf_gui.inputs.stamps import Stamp
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.tables.arrays import joined_rows
from bperf_gui.tables.schema import MISSING

_SURVEY_SHARE = 0.4


class TextReader:
    def __init__(
        self,
        file: Path,
        format: str,
        shown_as: str,
        warnings: Sequence[str] = (),
        thread_names: Mapping[int, str] | None = None,
        stamp: Stamp | None = None,
    ) -> None:
        """`thread_names` stand in where a line's head has no whole name."""
        self.format = format
        self.types: list[EventType] = []
        self.losses: list[Loss] = []
        self.texts: dict[int, str] = {}
        self.warnings = list(warnings)
        self.has_stacks = np.zeros(0, bool)
        self.is_tentative = False
        self._lines = Lines(file, shown_as, stamp)
        self._perf = format.startswith("perf")
        self._thread_names = thread_names or {}
        self._lookups: Parser | None = None
        self._looked_up = Wanted()
        self._looked_up_stacks = self.stack_lines()
        self._lookup_lock = threading.Lock()
        self.architecture, self.recording = stated_in(self._lines.file[: scanning.LONGEST_LINE])

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        parser, sides = Parser(self._lines, self._perf, self.texts), SideRecords(self.texts)
        survey = LineSurvey(self._lines, parser, sides, self._perf, progress.part(0, _SURVEY_SHARE))
        printed = parser.event_types()
        self.types[:] = sides.with_notes(printed)
        # ftrace's stacks are entries of their own, and may come after another CPU's event.
        self.has_stacks = np.full(len(self.types), bool(survey.followed) and not self._perf)
        self.has_stacks[list(survey.followed)] = True
        self.losses += survey.losses
        self.warnings += survey.warnings
        if sides.makes_up_cpus:
            self.warnings.append(f"{self._lines.shown_as}: {MADE_UP_CPUS}")
        elif not survey.has_cpus:
            self._do_without_switches()
        yield from sides.merged_into(self._rows(parser, survey, select, progress), len(printed), select)

    def _do_without_switches(self) -> None:
        for index, kind in enumerate(self.types):
            if kind.name.endswith("sched_switch"):
                self.types[index] = replace(kind, is_superseded=True)
                lack = "has no CPU column, so who ran when is unknown; print it with `perf script -F +cpu`"
                self.warnings.append(f"{self._lines.shown_as}: {lack}")

    def _rows(
        self, parser: Parser, survey: LineSurvey, select: Selector, progress: Progress
    ) -> Iterator[np.ndarray]:
        groups = self._lines.groups(survey.end)
        if not survey.is_in_order:
            groups = self._in_time_order(groups, parser, progress)
        wanted = [select(kind) for kind in self.types]
        parser.want(wanted.__getitem__)
        namespace = survey.ids.namespace(parser.event_types(), wanted)
        done = 0
        for starts, ends in groups:
            share = done / max(survey.events, 1)
            progress.report("Reading events", _SURVEY_SHARE + (1 - _SURVEY_SHARE) * share)
            rows, _ = parser.parse(starts, ends)
            if len(rows):
                done += len(rows)
                if rows["time"][-1] == NO_TIME:
                    totals = rows[rows["time"].searchsorted(NO_TIME) :]
                    totals["time"], totals["cpu"] = survey.last_ns, -1
                self._name_threads(rows)
                if namespace:
                    namespace.translate(rows)
                yield joined_rows(rows)  # The parser's next call overwrites its own.
        if namespace and namespace.has_programs_outside:
            self.warnings.append(f"{self._lines.shown_as}: {OUTSIDERS}")

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        starts = np.array([place], np.int64)
        with self._lookup_lock, self._lines.file.holding(starts, starts + LINE_REACH):
            parser, ends = self._lookup_parser(Wanted()), self._lines.ends_of(starts)
            if not len(parser.parse(starts, ends)[0]):
                return {}
            fields = parser.last_fields()
            stack = self._looked_up_stacks.printed_after(int(place))
        return {**fields, "stack": stack} if stack and "stack" not in fields else fields

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        values = np.full(len(places), MISSING)
        for some in self._lines.file.portions(places, LINE_REACH, MOST_LINES):
            starts = places[some].astype(np.int64)
            with self._lookup_lock:
                parser = self._lookup_parser(Wanted((field,)))
                rows, verdicts = parser.parse(starts, self._lines.ends_of(starts))
                values[some[verdicts <= scanning.COUNTED_EVENT]] = rows["slot"][:, 0]
        return values

    def stack_lines(self) -> StackLines:
        return StackLines(self._lines, self._perf)

    def close(self) -> None:
        with self._lookup_lock:
            self._lookups = None
            self._lines.file.close()

    def _lookup_parser(self, wanted: Wanted) -> Parser:
        """A parser of its own, so that looking an event up needs no survey and disturbs no batch."""
        if self._lookups is None:
            self._lookups, self._looked_up = Parser(self._lines, self._perf, self.texts), Wanted()
        if wanted != self._looked_up:
            self._lookups.want(lambda _: wanted)
            self._looked_up = wanted
        return self._lookups

    def _in_time_order(
        self, groups: Iterator[tuple[np.ndarray, np.ndarray]], parser: Parser, progress: Progress
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def unsorted() -> Iterator[np.ndarray]:
            for starts, ends in groups:
                progress.report("Sorting events by time", _SURVEY_SHARE)
                if len(rows := parser.parse(starts, ends)[0]):
                    yield rows

        try:
            for places in places_in_time_order(unsorted()):
                yield from self._lines.groups_at(places)
        except OSError as error:
            cause = f"its lines are out of order, and there is no room to sort them: {error.strerror}"
            raise BperfError(f"{self._lines.shown_as}: {cause}") from error

    def _name_threads(self, rows: np.ndarray) -> None:
        if not self._thread_names:
            return
        nameless = np.flatnonzero(rows["comm"] == MISSING)
        tids, tid_of_row = np.unique(rows["tid"][nameless], return_inverse=True)
        keys = np.full(len(tids), MISSING)
        for index, tid in enumerate(tids.tolist()):
            if name := self._thread_names.get(tid):
                keys[index] = key = key_of(name)
                self.texts.setdefault(key, name)
        rows["comm"][nameless] = keys[tid_of_row]
