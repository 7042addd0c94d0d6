"""Runs the compiled scan, and teaches it each event name and payload layout that it stops at."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bperf_gui.formats.reader import ROW, SLOTS, EventType, Wanted
from bperf_gui.formats.text import futex, heads, layouts, matching, scanning
from bperf_gui.formats.text.layouts import Layout
from bperf_gui.formats.text.lines import MOST_LINES, Lines
from bperf_gui.formats.texts import learn_texts, text_notes
from bperf_gui.support.errors import BperfError

MOST_TYPES = scanning.NAME_BUCKETS // 2
_MOST_LAYOUTS_OF_A_TYPE = 32
_MOST_FAILURES_OF_A_NAME = 1000
_NO_TYPE = MOST_TYPES
_MOST_STEPS = 1 << 17
_MOST_LITERAL_BYTES = 1 << 21


@dataclass
class _Type:
    name: str
    layouts: list[int] = field(default_factory=list)

    @property
    def event(self) -> str:
        return self.name.rpartition(":")[2]


class Parser:
    """For one thread at a time."""

    def __init__(self, lines: Lines, perf: bool, texts: dict[int, str]) -> None:
        self._data, self._file, self._shown_as = lines.data, lines.file, lines.shown_as
        self._perf, self._texts = perf, texts
        self._failures: Counter[int] = Counter()
        self._types: list[_Type] = []
        self._type_of_name: dict[str, int] = {}
        self._layouts: list[Layout] = []
        self._names_used = self._steps_used = self._literals_used = 0
        self._wanted: Callable[[int], Wanted] = lambda _: Wanted()
        self._futex_slots: dict[int, list[int]] = {}
        self._notes = text_notes(MOST_LINES * (scanning.COLUMNS + 1))
        self._grammar = scanning.Grammar(
            np.zeros(scanning.NAME_BUCKETS, scanning.NAME),
            np.empty(MOST_TYPES + 1, scanning.TYPE),
            np.empty(_MOST_STEPS, scanning.LAYOUT),
            np.empty(_MOST_STEPS, matching.STEP),
            np.empty(_MOST_LITERAL_BYTES, np.uint8),
        )
        self._grammar.types[_NO_TYPE] = (-1, False)
        self._work = scanning.Work(
            np.empty(MOST_LINES, np.uint8),
            np.empty(MOST_LINES, ROW),
            np.zeros(1, heads.HEAD),
            np.zeros(layouts.MOST_FIELDS + 2, matching.SPAN),
            np.zeros(1, np.int64),
        )

    def event_types(self) -> list[EventType]:
        return [EventType(kind.name, self._field_names(kind)) for kind in self._types]

    def want(self, wanted: Callable[[int], Wanted]) -> None:
        """Sets which fields rows get, by the index of their type."""
        self._wanted, self._futex_slots = wanted, {}
        for type_index, kind in enumerate(self._types):
            for layout in kind.layouts:
                self._aim(type_index, layout)

    def stop_learning(self) -> None:
        """From now on a line of a known event has to fit a layout that has been seen."""
        self._grammar.types["is_learning"][: len(self._types)] = False

    def parse(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each event, and a verdict for each line. The next call overwrites both."""
        data, line, count = self._data, 0, 0
        while True:
            line, count = scanning.scan(
                data, starts, ends, line, count, self._perf, self._grammar, self._work, self._notes
            )
            if line == len(starts):
                break
            if not self._learn():
                self._work.verdicts[line] = scanning.OTHER
                line += 1
        learn_texts(self._notes, data, self._texts)
        rows = self._work.rows[:count]
        self._number_futex_operations(rows)
        return rows, self._work.verdicts[:line]

    def last_fields(self) -> dict[str, Any]:
        """The fields of the last line that was parsed, which was an event."""
        index, head = int(self._work.layout[0]), self._work.head[0]
        first_step = self._grammar.layouts[index]["first_step"]
        fields: dict[str, Any] = {}
        for offset, step in enumerate(self._layouts[index]):
            if step.field:
                matching.read_span_at(self._data, self._grammar.steps[first_step:], self._work.spans, offset)
                fields[step.field] = self._value(step, self._work.spans[offset])
        if self._event_name().endswith(futex.EVENT) and isinstance(fields.get(futex.OPERATION), str):
            number = futex.operation_number(fields[futex.OPERATION])
            fields[futex.OPERATION] = fields[futex.OPERATION] if number is None else number
        period = self._file[head["time_end"] + 1 : head["name_start"]].strip()
        return {"period": int(period)} | fields if period.isdigit() and len(period) <= 20 else fields

    def _value(self, step: layouts.LayoutStep, span: Any) -> int | str:
        text = self._file[span["start"] : span["end"]]
        if not span["is_number"]:
            return text.partition(b"\0")[0].decode(errors="replace")
        signed = step.reading == matching.RESULT or text.startswith(b"-")
        return int(span["number"]) if signed else int(span["number"]) % 2**64

    def _field_names(self, kind: _Type) -> tuple[str, ...]:
        names = [step.field for layout in kind.layouts for step in self._layouts[layout] if step.field]
        is_reordered = kind.event == futex.EVENT and futex.OPERATION in names
        return tuple(dict.fromkeys([*futex.ARGUMENTS, *names] if is_reordered else names))

    def _number_futex_operations(self, rows: np.ndarray) -> None:
        for type_index, slots in self._futex_slots.items():
            calls = np.flatnonzero(rows["type"] == type_index)
            for slot in slots:
                values, value_of_call = np.unique(rows["slot"][calls, slot], return_inverse=True)
                for index, value in enumerate(values.tolist()):
                    number = futex.operation_number(self._texts.get(value, ""))
                    values[index] = value if number is None else number
                rows["slot"][calls, slot] = values[value_of_call]

    def _event_name(self) -> str:
        """Empty where the line only looks like an event."""
        head = self._work.head[0]
        name = self._file[head["name_start"] : head["name_end"]].decode("ascii")
        if head["form"] == heads.FUNCTION:
            return "function"
        if head["form"] == heads.NAMED:
            return "" if name.startswith("PERF_RECORD_") else name
        prefix = "sys_enter_" if head["form"] == heads.CALL else "sys_exit_"
        return prefix + name.removeprefix("sys_") if name.startswith("sys_") else ""

    def _learn(self) -> bool:
        """Learns what the scan stopped at. Returns whether to try that line again."""
        head, name = self._work.head[0], self._event_name()
        start, end, key = int(head["payload_start"]), int(head["payload_end"]), int(head["name_key"])
        bucket = self._grammar.names[scanning.bucket_of(self._grammar.names, key)]
        if bucket["key"] == 0 and name in self._type_of_name:  # another spelling of a known event
            self._add_name(bucket, key, self._type_of_name[name])
            return True
        kind = self._types[bucket["type"]] if bucket["key"] else _Type(name)
        layout = self._layout_for(kind, start, end) if name else None
        if layout is None:
            self._note_failure(bucket, key)
            return False
        if bucket["key"] == 0:
            self._add_name(bucket, key, len(self._types))
            self._type_of_name[name] = len(self._types)
            self._grammar.types[len(self._types)] = (-1, True)
            self._types.append(kind)
        self._add_layout(int(bucket["type"]), layout)
        return True

    def _note_failure(self, bucket: Any, key: int) -> None:
        """Each try is slow, so the scan stops asking about a name that keeps failing."""
        self._failures[key] += 1
        if self._failures[key] < _MOST_FAILURES_OF_A_NAME:
            return
        if bucket["key"] == 0:
            self._add_name(bucket, key, _NO_TYPE)
        self._grammar.types[bucket["type"]]["is_learning"] = False

    def _layout_for(self, kind: _Type, start: int, end: int) -> Layout | None:
        payload = self._file[start:end]
        otherwise = layouts.ANY_TEXT if layouts.is_free_form(kind.event) else None
        if len(kind.layouts) >= _MOST_LAYOUTS_OF_A_TYPE:
            return otherwise
        for known in layouts.known_starts(kind.event, payload):
            if (stop := self._fit(known, start, end, whole=False)) >= 0:
                layout = layouts.continued(kind.event, known, payload[stop - start :])
                if self._fit(layout, start, end, whole=True) >= 0:
                    return layout
        if (
            otherwise
            and self._fit(layout := layouts.learnt(kind.event, payload), start, end, whole=True) >= 0
        ):
            return layout
        return otherwise

    def _fit(self, layout: Layout, start: int, end: int, whole: bool) -> int:
        steps, _ = self._write(layout)
        return matching.fit(self._data, start, end, steps, self._grammar.literals, self._work.spans, whole)

    def _write(self, layout: Layout) -> tuple[np.ndarray, int]:
        """Puts a layout's steps and literals after those in use. Returns the steps and the literals' end."""
        literals = b"".join(step.literal for step in layout)
        at = self._literals_used
        if self._steps_used + len(layout) > _MOST_STEPS or at + len(literals) > _MOST_LITERAL_BYTES:
            raise BperfError(f"{self._shown_as}: its events have too many different layouts of fields")
        self._grammar.literals[at : at + len(literals)] = np.frombuffer(literals, np.uint8)
        steps = self._grammar.steps[self._steps_used : self._steps_used + len(layout)]
        for index, step in enumerate(layout):
            steps[index] = (step.extent, step.reading, at, at + len(step.literal))
            at += len(step.literal)
        return steps, at

    def _add_name(self, bucket: Any, key: int, type_index: int) -> None:
        if self._names_used == MOST_TYPES:
            raise BperfError(f"{self._shown_as}: has more than {MOST_TYPES:,} kinds of event")
        bucket["key"], bucket["type"] = key, type_index
        self._names_used += 1

    def _add_layout(self, type_index: int, layout: Layout) -> None:
        index, kind = len(self._layouts), self._types[type_index]
        _, self._literals_used = self._write(layout)
        self._grammar.layouts[index] = (self._steps_used, self._steps_used + len(layout), -1, -1)
        self._steps_used += len(layout)
        if kind.layouts:
            self._grammar.layouts[kind.layouts[-1]]["next"] = index
        else:
            self._grammar.types[type_index]["first_layout"] = index
        kind.layouts.append(index)
        self._layouts.append(layout)
        self._aim(type_index, index)

    def _aim(self, type_index: int, layout: int) -> None:
        wanted = self._wanted(type_index)
        slots = (*wanted.slots, *[None] * SLOTS)[:SLOTS]
        step_of_field = {step.field: index for index, step in enumerate(self._layouts[layout]) if step.field}
        columns = (*slots, wanted.tid, wanted.pid, wanted.comm, wanted.cpu)
        self._grammar.layouts[layout]["step_of_column"] = [
            step_of_field.get(name, -1) if isinstance(name, str) else -1 for name in columns
        ]
        if self._types[type_index].event == futex.EVENT and futex.OPERATION in slots:
            self._futex_slots[type_index] = [
                slot for slot, name in enumerate(slots) if name == futex.OPERATION
            ]
