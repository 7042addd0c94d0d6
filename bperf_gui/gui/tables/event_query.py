"""Filters and searches events a column at a time, as decoding millions one by one would take minutes."""

import contextlib
import difflib
import fnmatch
import json
import operator
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.formats.texts import key_of
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import IDLE

_RELATIONS = {
    ">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq,
    "=": operator.eq, ">": operator.gt, "<": operator.lt,
}  # fmt: skip
_CONDITION = re.compile(rf"([\w.\[\]]+)({'|'.join(_RELATIONS)})(.*)", re.DOTALL)
_SPACED_RELATION = re.compile(rf"""("[^"]*"|'[^']*')|\s*({"|".join(_RELATIONS)})\s*""")
_FIRST_CHUNK, _LARGEST_CHUNK = 1 << 10, 1 << 18
_LARGEST_SEARCH = 1 << 20
"""A reader compiles a plan for each field of each type, in every chunk."""
_HASH_PRIME = 1_000_003
_ADDRESS_NAME = re.compile(r"addr|ptr|^ip$|^buf$|_site$")
# The upper 24 bits of a heap, a mapping or the stack, and of the kernel's memory.
_POINTER_TOPS = frozenset([0x55, 0x56, 0x7F, *range(0xFFFF00, 0x1000000)])


class Condition(NamedTuple):
    field: str
    relation: str
    value: str


class EventFilter(NamedTuple):
    """As the user typed it."""

    names: str = ""
    threads: str = ""
    fields: str = ""


def leaves(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def shown_value(name: str, value: Any) -> str:
    if type(value) is int and value > 0 and (_ADDRESS_NAME.search(name) or value >> 40 in _POINTER_TOPS):
        return str(value) if name.endswith("len") else f"{value:#x}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def filtered_rows(trace: Trace, wanted: EventFilter, progress: Progress) -> np.ndarray | None:
    """The rows of the events that pass, or None if nothing is asked."""
    if not any(part.strip() for part in wanted):
        return None
    conditions, texts = _conditions(trace, wanted.fields), _Texts(trace)
    types = _matching([kind.name for kind in trace.types], wanted.names)
    for condition in conditions:
        types &= np.array([condition.field in kind.fields + kind.context for kind in trace.types], bool)
    threads = _matching_threads(trace, wanted.threads)
    found = [np.zeros(0, np.int64)]
    for start in range(0, len(trace.events), _LARGEST_CHUNK):
        events = trace.events[start : start + _LARGEST_CHUNK]
        rows = np.flatnonzero(types[events["type"]] & threads[events["thread"]])
        progress.check()
        for condition in conditions:
            rows = rows[_meets(trace, rows_at(events, rows), condition, texts, progress)]
        found.append(rows + start)
    return np.concatenate(found)


def find(
    trace: Trace, rows: range | np.ndarray, after: int, step: int, text: str, progress: Progress
) -> int | None:
    """The next of `rows` from the position `after`, forwards or backwards and round the end, with the text.

    It may be part of an event's name, its thread or a text field, or the whole of a number.
    """
    needle, number, texts = text.casefold(), _integer(text), _Texts(trace)
    named = np.array([needle in kind.name.casefold() for kind in trace.types], bool)
    in_thread = np.array([needle in label.casefold() for label in _thread_labels(trace)], bool)
    done, chunk = 0, _FIRST_CHUNK
    # In CTF a field that is a number once is a number always. In text traces, each line decides.
    passes_numbers = number is None and trace.format.startswith("ctf")
    numeric: set[tuple[int, str]] = set()

    def has_needle(one: str) -> bool:
        return needle in one.casefold()

    def holds(row: int) -> bool:
        progress.check()
        return any(
            has_needle(value) if isinstance(value, str) else type(value) is int and _signed(value) == number
            for _, field in leaves(trace.event_fields(trace.events[row]))
            for value in (field if isinstance(field, list) else [field])
        )

    suspected = _suspected_events(trace, text, number, progress)

    while done < len(rows):
        progress.report("Searching", done / len(rows))
        positions = (after + step * np.arange(done + 1, min(done + chunk, len(rows)) + 1)) % len(rows)
        candidates = positions if isinstance(rows, range) else rows[positions]
        hits = np.zeros(len(candidates), bool)
        for column, matching in ("type", named), ("thread", in_thread):
            if matching.any():
                hits |= matching[trace.events[column][candidates]]
        if hits.any():
            hits = hits[: hits.argmax() + 1]
        candidates = candidates[: len(hits)]
        if suspected is not None:
            for row in filter(holds, candidates[suspected[candidates]].tolist()):
                return row
        for kind, some, of_type in _by_type(rows_at(trace.events, candidates)) if suspected is None else ():
            for field in trace.types[kind].fields + trace.types[kind].context:
                progress.check()
                if (kind, field) in numeric:
                    continue
                values = trace.field_column(of_type, field)
                if _is_text(values).any():
                    hits[some] |= texts.where(of_type, field, values, has_needle, progress)
                elif passes_numbers and (values != MISSING).any():
                    numeric.add((kind, field))
                if number is not None:
                    hits[some] |= values == number
        if hits.any():
            return int(candidates[hits.argmax()])
        done, chunk = done + chunk, min(8 * chunk, _LARGEST_SEARCH)
    return None


def _suspected_events(trace: Trace, text: str, number: int | None, progress: Progress) -> np.ndarray | None:
    """By event: whether its bytes may hold the text or the number. None if any event's may."""
    places = trace.sightings(text, number, progress)
    if places is None:
        return None
    if not len(places):
        return np.zeros(len(trace.events), bool)
    starts = trace.events["place"].copy()
    ordered = np.sort(starts)
    holders = ordered[ordered.searchsorted(places, "right") - 1]
    # A hash table is quicker than a search for each event.
    table = np.zeros(_HASH_PRIME, bool)
    table[holders % _HASH_PRIME] = True
    suspected = table[starts % _HASH_PRIME]
    suspected[suspected] = np.isin(starts[suspected], holders)
    return suspected


def _signed(value: int) -> int:
    return value - 2**64 if value >= 2**63 else value


def _by_type(events: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """(a type, the indices of its events, those events)."""
    types = events["type"].copy()
    for kind in np.flatnonzero(np.bincount(types)).tolist():
        some = np.flatnonzero(types == kind)
        yield kind, some, rows_at(events, some)


class _Texts:
    """A column holds only the key of a text; the text is read from the first event that has it."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._known = trace, dict(trace.texts)

    def where(
        self,
        events: np.ndarray,
        field: str,
        values: np.ndarray,
        test: Callable[[str], bool],
        progress: Progress,
    ) -> np.ndarray:
        textual = np.flatnonzero(_is_text(values))
        keys, firsts = np.unique(values[textual], return_index=True)
        for key, first in zip(keys.tolist(), textual[firsts].tolist(), strict=True):
            if key not in self._known:
                progress.check()
                self._known[key] = str(dict(leaves(self._trace.event_fields(events[first]))).get(field, ""))
        return np.isin(values, np.array([key for key in keys.tolist() if test(self._known[key])], np.int64))


def _is_text(values: np.ndarray) -> np.ndarray:
    return values >> 56 == key_of("") >> 56


def _meets(
    trace: Trace, events: np.ndarray, condition: Condition, texts: _Texts, progress: Progress
) -> np.ndarray:
    field, relation, value = condition
    values, number, compare = trace.field_column(events, field), _integer(value), _RELATIONS[relation]
    if compare not in (operator.eq, operator.ne):
        assert number is not None
        return (values != MISSING) & ~_is_text(values) & compare(values, number)
    equal = values == key_of(value)
    if number is not None:
        equal |= values == number
    if _is_glob(value):
        equal |= texts.where(events, field, values, lambda text: fnmatch.fnmatchcase(text, value), progress)
    return (values != MISSING) & compare(equal, True)


def _conditions(trace: Trace, typed: str) -> list[Condition]:
    try:
        terms = shlex.split(_SPACED_RELATION.sub(lambda found: found[1] or found[2], typed))
    except ValueError:
        raise BperfError("A quote in the field filter is not closed.") from None
    recorded = np.flatnonzero(trace.type_counts).tolist()
    known = {field for index in recorded for field in trace.types[index].fields + trace.types[index].context}
    conditions = []
    for term in terms:
        if not (parts := _CONDITION.fullmatch(term)):
            raise BperfError(f"“{term}” is not a condition. Write one like size>=4000 or comm=nginx.")
        condition = Condition(*parts.groups())
        if condition.field not in known:
            near = difflib.get_close_matches(condition.field, known, 3)
            hint = f" Try {', '.join(near)}." if near else ""
            raise BperfError(f"No event has a field “{condition.field}”.{hint}")
        if condition.relation[0] in "<>" and _integer(condition.value) is None:
            raise BperfError(f"{condition.field}{condition.relation} needs a whole number.")
        conditions.append(condition)
    return conditions


def _integer(text: str) -> int | None:
    """As a column holds it: signed, in 64 bits."""
    with contextlib.suppress(ValueError):
        value = int(text, 16 if "x" in text.lower() else 10)
        if -(2**63) < value < 2**64:
            return _signed(value)
    return None


def _is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def _matching(names: Sequence[str], typed: str) -> np.ndarray:
    """Patterns are separated by commas. One with no wildcard is a whole name if one exists, else a part."""
    patterns = [pattern.strip().casefold() for pattern in typed.split(",") if pattern.strip()]
    folded = [name.casefold() for name in names]
    chosen = np.full(len(names), not patterns)
    for pattern in patterns:
        if pattern in folded:
            chosen |= np.array([name == pattern for name in folded], bool)
        else:
            glob = pattern if _is_glob(pattern) else f"*{pattern}*"
            chosen |= np.array([fnmatch.fnmatchcase(name, glob) for name in folded], bool)
    return chosen


def _thread_labels(trace: Trace) -> list[str]:
    """By thread, with places for IDLE and NULL at the end."""
    return [trace.thread_label(thread) for thread in (*range(len(trace.threads)), IDLE, NULL)]


def _matching_threads(trace: Trace, typed: str) -> np.ndarray:
    """By an id, a name, or both as the table shows them."""
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    labels, names = _thread_labels(trace), [*trace.thread_names, "idle", ""]
    chosen = np.full(len(labels), not parts)
    for part in parts:
        if (tid := _integer(part)) is not None:
            chosen |= np.append(trace.threads["tid"], [0, -1]) == tid
        else:
            chosen |= _matching(labels if part in labels else names, part)
    return chosen
