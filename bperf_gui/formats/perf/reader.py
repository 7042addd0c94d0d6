"""The reader of perf.data. An event's place is the offset of its record in `data`."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.census import Census
from bperf_gui.formats.namespace import OUTSIDERS, IdPairs, Namespace
from bperf_gui.formats.notes import GROUP_TYPE, MADE_UP_CPUS, NAME_TYPE, SWITCH_TYPE
from bperf_gui.formats.paged import PagedFile
from bperf_gui.formats.perf import abi, flattening, merging, side_records
from bperf_gui.formats.perf import header as sections
from bperf_gui.formats.perf.command import cpus_recorded
from bperf_gui.formats.perf.cursor import Overrun
from bperf_gui.formats.perf.event_types import describe
from bperf_gui.formats.perf.fields import Field, Form, member_value
from bperf_gui.formats.perf.records import PARTS, find_parts, records_of
from bperf_gui.formats.perf.side_records import KERNEL, Mapping, NewSpace
from bperf_gui.formats.perf.slots import SlotFiller
from bperf_gui.formats.perf.survey import RecordSurvey
from bperf_gui.formats.perf.tracing_data import tracepoints_of
from bperf_gui.formats.reader import (
    ROW,
    SLOTS,
    EventType,
    Loss,
    Recording,
    Selector,
    date_of,
)
from bperf_gui.formats.texts import key_of
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.inputs.kinds import perf_folder_files
from bperf_gui.support.commands import perf_command
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import plural
from bperf_gui.tables.schema import MISSING

_SURVEY_SHARE = 0.1
_SCHED_SWITCH = "sched:sched_switch"
_HOST_TID = "common_pid"


class PerfReader:
    format = "perf-data"

    def __init__(self, source: TraceFile) -> None:
        path, shown_as = source.file, source.shown_as
        self.losses: list[Loss] = []
        self.texts: dict[int, str] = {}
        self.warnings: list[str] = []
        self._shown_as, self._lock = shown_as, threading.RLock()
        self._survey: RecordSurvey | None = None
        files = perf_folder_files(path) if path.is_dir() else [path]
        self._file = PagedFile(files[0], shown_as, source.stamps.get(files[0]))
        self._header = header = sections.read_header(self._file, shown_as)
        self._contents = flattening.Contents([(header.start, header.end)], [], [])
        self._is_copy = header.is_compressed or len(files) > 1
        if self._is_copy:
            try:
                folder = source.derived(functools.partial(flattening.flatten, source, files, header))
            except OSError as error:
                raise BperfError(f"{shown_as}: cannot be unpacked: {error.strerror}") from error
            self._contents = flattening.contents(folder)
            self._file = PagedFile(folder / flattening.RECORDS, shown_as)
        if header.is_directory:
            self._warn_of_missing_files(files)
        self.data, self.swapped = self._file.data, header.order == ">"
        """`data` has only the samples that `portions` holds."""
        self._records = records_of(self.data, self.swapped, header.attrs)
        if len(header.attrs) > 1 and not self._records.id_offset:
            raise BperfError(f"{shown_as}: is damaged: its samples do not say which of its events they are")
        tracepoints = tracepoints_of(header.sections.get(sections.TRACING_DATA, b""))
        self._described = [describe(attr, tracepoints) for attr in header.attrs]
        self.types = [EventType(described.name, tuple(described.fields)) for described in self._described]
        stacks = [attr.sample_type & (abi.CALLCHAIN | abi.STACK_USER) for attr in header.attrs]
        tracepoints_alone = {
            attr.config
            for attr, stack in zip(header.attrs, stacks, strict=True)
            if attr.source == abi.TRACEPOINT and not stack
        }
        for index, attr in enumerate(header.attrs):
            # A tracepoint's second recording only adds stacks to some of its events.
            if attr.source == abi.TRACEPOINT and stacks[index] and attr.config in tracepoints_alone:
                self.types[index] = replace(self.types[index], is_note=True, is_superseded=True)
        self.has_stacks = np.append(
            np.array(stacks, bool) | self._records.shapes["is_off_cpu"], [False, False, False]
        )
        self.architecture = header.text(sections.ARCHITECTURE)
        host, kernel = header.text(sections.HOST), header.text(sections.KERNEL)
        cpus = cpus_recorded(header.cpus_online(), command := header.command())
        self.recording = Recording(host, kernel, self._date(), perf_command(command), cpus)

    def census(self, progress: Progress) -> Census:
        survey = self._surveyed(progress)
        counts = np.zeros(len(self.types), np.int64)
        if survey.counts.any():
            counts[: len(survey.counts)] = survey.counts
            return Census(counts, survey.first_ns, survey.last_ns, list(survey.last_by_cpu))
        cpus: set[int] = set()
        for rows in merging.merged_rows(self._file, self._records, survey, self._switch_kind, [], self.texts):
            counts += np.bincount(rows["type"], minlength=len(counts))
            cpus.update(np.unique(rows["cpu"]).tolist())
        counts[self.types.index(NAME_TYPE)] = 0
        first, last = (survey.first_ns, survey.last_ns) if counts.any() else (None, None)
        return Census(counts, first, last, sorted(cpus - {-1}))

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        survey = self._surveyed(progress.part(0, _SURVEY_SHARE))
        wanted = [
            [
                described.fields.get(name) if isinstance(name, str) else None
                for name in select(kind).slots[:SLOTS]
            ]
            for described, kind in zip(self._described, self.types, strict=False)
        ]
        notes = [select(kind) for kind in self.types[len(wanted) :] if kind != GROUP_TYPE]
        group_type = len(self.types) - 1 if self.types[-1] == GROUP_TYPE else 0
        paths = side_records.control_groups_of(survey)
        namespace = self._namespace(survey, select, progress)
        filler = SlotFiller(self._records, wanted, merging.MOST_ROWS, self.texts, self._value_at)
        done, total = 0, max(int(survey.counts.sum() + survey.kinds[self._switch_kind]), 1)
        merged = merging.merged_rows(
            self._file, self._records, survey, self._switch_kind, notes, self.texts, group_type
        )
        for rows in merged:
            progress.report("Reading events", _SURVEY_SHARE + (1 - _SURVEY_SHARE) * done / total)
            filler.fill(rows)
            if namespace:
                namespace.translate(rows)
            if group_type:
                self._name_groups(rows, group_type, paths)
            done += len(rows)
            yield rows
        self._file.check()
        if namespace and namespace.has_programs_outside:
            self._warn(OUTSIDERS)

    def _namespace(self, survey: RecordSurvey, select: Selector, progress: Progress) -> Namespace | None:
        """Every tracepoint has the host's id of its thread."""
        members = [described.members.get(_HOST_TID) for described in self._described]
        wanted = [[member and Field(_HOST_TID, Form.INTEGER, member, 64, True)] for member in members]
        if not any(member and count for member, count in zip(members, survey.counts.tolist(), strict=True)):
            return None
        filler, pairs = SlotFiller(self._records, wanted, merging.MOST_ROWS, {}, self._value_at), IdPairs()
        for rows in merging.merged_rows(self._file, self._records, survey, self._switch_kind, [], {}):
            progress.check()
            filler.fill(rows)
            pairs.add(rows, rows["slot"][:, 0])
            if pairs.are_alike:
                return None
        recorded = self.types[: len(members)]
        return pairs.namespace(recorded, list(map(select, recorded)))

    def _name_groups(self, rows: np.ndarray, group_type: int, paths: dict[int, str]) -> None:
        notes, slots = np.flatnonzero(rows["type"] == group_type), rows["slot"][:, 0]
        ids, places = np.unique(slots[notes], return_inverse=True)
        named = [paths.get(an_id, "") for an_id in ids.tolist()]
        keys = list(map(key_of, named))
        self.texts.update(zip(keys, named, strict=True))
        slots[notes] = np.array(keys, np.int64)[places]

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        with self._file.holding(place, place + abi.LONGEST_RECORD):
            parts = self._held_parts(np.array([place]))[0]
            return self._fields(parts) if parts["attr"] >= 0 else {}

    def _fields(self, parts: Any) -> dict[str, Any]:
        values = {
            name: self._value(parts, field) for name, field in self._described[parts["attr"]].fields.items()
        }
        fields: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
        if stack := self._stack(parts):
            fields["stack"] = stack
        elif "ip" in fields and not self._records.shapes["is_tracepoint"][parts["attr"]]:
            fields["text"] = self._frame(parts, fields["ip"])
        return fields

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        values = np.full(len(places), MISSING)
        wanted = self._described[type_index].fields.get(field) if type_index < len(self._described) else None
        if wanted and wanted.form in (Form.PERIOD, Form.IP):
            values[:] = self.parts(places)[field]
        elif wanted:
            by_attr = [[wanted] if index == type_index else [] for index in range(len(self._described))]
            rows = np.zeros(min(len(places), merging.MOST_ROWS), ROW)
            filler = SlotFiller(self._records, by_attr, len(rows), self.texts, self._value_at)
            for chosen in self.portions(places, merging.MOST_ROWS):
                some = rows[: len(chosen)]
                some["place"], some["type"] = places[chosen], type_index
                filler.fill(some)
                values[chosen] = some["slot"][:, 0]
        return values

    def portions(self, places: np.ndarray, most: int) -> Iterator[np.ndarray]:
        """Indexes into `places`. Until the next are asked for, `data` has those samples."""
        return self._file.portions(places, abi.LONGEST_RECORD, most)

    def parts(self, places: np.ndarray) -> np.ndarray:
        """For each place, where in `data` the sample's call chain, registers and copy of the stack lie."""
        found = np.zeros(len(places), PARTS)
        for some in self.portions(places, merging.MOST_ROWS):
            found[some] = self._held_parts(places[some])
        return found

    def _held_parts(self, places: np.ndarray) -> np.ndarray:
        found = np.zeros(len(places), PARTS)
        find_parts(self._records, np.array(places, np.int64), found)
        return found

    def mappings(self) -> list[Mapping]:
        return self._mappings

    def address_spaces(self) -> list[NewSpace]:
        return side_records.new_spaces_of(self._surveyed(Progress()))

    @functools.cached_property
    def build_ids(self) -> dict[str, str]:
        injected = side_records.injected_build_ids(self._surveyed(Progress()))
        return side_records.build_ids_in(self._header.cursor(sections.BUILD_IDS)) | injected

    @property
    def kernel_build_id(self) -> str | None:
        mapped = (mapping.build_id for mapping in self._mappings if mapping.path.startswith(KERNEL))
        return self.build_ids.get(KERNEL) or next(mapped, None)

    def close(self) -> None:
        self._file.close()

    @functools.cached_property
    def _mappings(self) -> list[Mapping]:
        return side_records.mappings_of(self._surveyed(Progress()), self.build_ids)

    @functools.cached_property
    def _mappings_by_pid(self) -> dict[int, list[Mapping]]:
        by_pid: dict[int, list[Mapping]] = {}
        for mapping in reversed(self._mappings):
            by_pid.setdefault(mapping.pid, []).append(mapping)
        return by_pid

    def _stack(self, parts: Any) -> list[str]:
        start = int(parts["chain"])
        chain = self.data[start : start + 8 * int(parts["chain_length"])].view(f"{self._header.order}u8")
        return [
            self._frame(parts, address) for address in chain[chain < 2**64 + abi.LOWEST_CHAIN_MARKER].tolist()
        ]

    def _frame(self, parts: Any, address: int) -> str:
        known = (mapping for pid in (int(parts["pid"]), -1) for mapping in self._mappings_by_pid.get(pid, []))
        paths = (
            mapping.path
            for mapping in known
            if mapping.start <= address < mapping.end and mapping.time <= parts["time"]
        )
        path = next(paths, "[unknown]")
        return f"{address:x} [unknown] ({KERNEL if path.startswith(KERNEL) else path})"

    def _value_at(self, place: int, field: Field) -> int | str | None:
        parts = self._held_parts(np.array([place]))[0]
        return self._value(parts, field) if parts["attr"] >= 0 else None

    def _value(self, parts: Any, field: Field) -> int | str | None:
        if field.form in (Form.PERIOD, Form.IP):
            return int(parts[field.name]) % 2**64
        members, order = self._described[parts["attr"]].members, self._header.order
        raw = self.data[parts["raw"] : parts["raw"] + parts["raw_size"]].tobytes()
        return field.value(
            lambda member: member_value(members[member] if isinstance(member, str) else member, raw, order),
            order,
        )

    def _date(self) -> str | None:
        """perf notes the time of day only when it is given a clock."""
        with contextlib.suppress(Overrun):
            return date_of(self._header.cursor(sections.CLOCK_DATA).numbers("IIQ")[2])
        return None

    def _warn(self, warning: str) -> None:
        self.warnings.append(f"{self._shown_as}: {warning}")

    def _warn_of_missing_files(self, files: list[Path]) -> None:
        numbers = {int(file.suffix[1:]) for file in files[1:]}
        if not numbers:
            self._warn("its samples are in the files data.0, data.1 and so on, which are not beside it")
        elif missing := [f"data.{number}" for number in range(max(numbers)) if number not in numbers]:
            self._warn(f"lacks {', '.join(missing[:8])}, so the events of some CPUs are missing")

    def _surveyed(self, progress: Progress) -> RecordSurvey:
        with self._lock:
            if self._survey is None:
                survey = RecordSurvey(self._file, self._records, self._contents.regions, progress)
                self._add_notes(survey)
                # Each CPU's buffer is written out in its turn, so they break off at different times.
                is_cut = self._header.lacks_records or self._contents.faults or self._breaks(survey)
                unflushed = {survey.last_cpus.get(end, -1) for end in self._contents.unflushed}
                if survey.last_ns >= 0:
                    self.losses += side_records.losses_of(
                        self._records, survey, survey.last_by_cpu if is_cut else unflushed
                    )
                self._judge(survey)
                self._survey = survey
            return self._survey

    def _breaks(self, survey: RecordSurvey) -> list[int]:
        """Without those that perf itself leaves in a whole recording."""
        return [at for end, at in survey.breaks.items() if end not in self._contents.unflushed]

    def _add_notes(self, survey: RecordSurvey) -> None:
        """A recording of chosen threads has switch records both ways, but sched_switch only out."""
        names = [kind.name for kind, count in zip(self.types, survey.counts.tolist(), strict=True) if count]
        self._switch_kind = abi.SWITCH if survey.kinds[abi.SWITCH] else 0
        if survey.kinds[abi.SWITCH_CPU_WIDE]:
            self._switch_kind = 0 if _SCHED_SWITCH in names else abi.SWITCH_CPU_WIDE
        if self._switch_kind:
            self.types[:] = [
                replace(k, is_superseded=k.is_note or k.name == _SCHED_SWITCH) for k in self.types
            ]
        self.types.append(NAME_TYPE)
        if self._switch_kind:
            self.types.append(replace(SWITCH_TYPE, is_note=bool(names)))
            if not self._records.shapes["last_cpu"].any():
                self._warn(MADE_UP_CPUS)
        if survey.kinds[abi.CGROUP] and self._records.shapes["last_group"].any():
            self.types.append(GROUP_TYPE)

    def _judge(self, survey: RecordSurvey) -> None:
        """Warns of each gap in the evidence, or refuses a recording with no usable record."""
        causes = [self._header.damage] if self._header.damage else list(self._contents.faults)
        if (breaks := self._breaks(survey)) and not causes:
            causes.append("ends within a record" if self._is_copy else f"is cut short at offset {breaks[0]}")
        if survey.gaps:
            where = "" if self._is_copy else f", first at offset {survey.first_gap}"
            causes.append(f"is damaged: {plural(survey.gap_bytes, 'byte')} cannot be read{where}")
        if unread := survey.strays + int(survey.kinds[[abi.COMPRESSED, abi.COMPRESSED2]].sum()):
            causes.append(f"is damaged: {plural(unread, 'record')} cannot be read")
        if survey.last_ns < 0:
            if not self._records.shapes["time"].any():
                causes = ["its samples have no times; record with `perf record --timestamp`"]
            elif survey.counts.any():
                causes = ["has only totals of time off the CPU; record an event beside --off-cpu"]
            elif self.warnings and not causes:
                raise BperfError(self.warnings[0])
            if causes:
                raise BperfError(f"{self._shown_as}: {causes[0]}")
        for cause in causes:
            self._warn(f"{cause}; its whole records were read")
        if nameless := sum(
            n
            for described, n in zip(self._described, survey.counts.tolist(), strict=True)
            if described.lacks_format
        ):
            self._warn(
                "lacks the formats of its tracepoints, which perf writes last, so "
                f"{plural(nameless, 'event')} cannot be interpreted; record again, and end perf with Ctrl-C"
            )
        if not self._records.shapes["time"].all():
            self._warn("some of its events were recorded without times, and are left out")
        if throttled := int(survey.kinds[abi.THROTTLE]):
            self._warn(f"the kernel paused sampling {plural(throttled, 'time')}; record at a lower frequency")
