"""The compiled loop that turns lines into rows."""

from typing import NamedTuple

import numpy as np

from bperf_gui.formats.reader import MAX_CPUS, SLOTS
from bperf_gui.formats.text.characters import (
    CARRIAGE_RETURN,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    EQUALS,
    GREATER,
    HASH,
    SPACE,
    TAB,
    after_blanks,
    hex_number,
    is_blank,
)
from bperf_gui.formats.text.heads import read_head
from bperf_gui.formats.text.matching import fit, read_span
from bperf_gui.formats.texts import TextNotes, text_key
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.schema import MISSING

LONGEST_LINE = 1 << 16

# What a line turned out to be. Python looks at OTHER ones: headers, losses and damage.
EVENT, COUNTED_EVENT, PASSED_OVER, OTHER, TOO_LONG = range(5)

# The columns that a field can fill: the slots, then these.
TID, PID, COMM, CPU = range(SLOTS, SLOTS + 4)
COLUMNS = CPU + 1

NAME_BUCKETS = 1 << 14
NAME = np.dtype([("key", "i8"), ("type", "i8")])
TYPE = np.dtype([("first_layout", "i4"), ("is_learning", "i4")])
LAYOUT = np.dtype(
    [("first_step", "i4"), ("end_step", "i4"), ("next", "i4"), ("step_of_column", "i2", (COLUMNS,))],
    align=True,
)


class Grammar(NamedTuple):
    names: np.ndarray
    """A hash table that is never full. The key 0 marks a free bucket."""
    types: np.ndarray
    layouts: np.ndarray
    steps: np.ndarray
    literals: np.ndarray


class Work(NamedTuple):
    verdicts: np.ndarray
    rows: np.ndarray
    head: np.ndarray
    """This and `spans` are left as the last line filled them."""
    spans: np.ndarray
    layout: np.ndarray


@compiled
def bucket_of(names: np.ndarray, key: int) -> int:
    bucket = (key >> 20) & (NAME_BUCKETS - 1)
    while names[bucket].key != key and names[bucket].key != 0:
        bucket = (bucket + 1) & (NAME_BUCKETS - 1)
    return bucket


@compiled
def find_ends(data: np.ndarray, starts: np.ndarray, newline: int, ends: np.ndarray) -> None:
    for line in range(len(starts)):
        at, limit = starts[line], min(starts[line] + LONGEST_LINE + 1, len(data))
        while at < limit and data[at] != newline:
            at += 1
        ends[line] = at


@compiled
def _before_location(data: np.ndarray, start: int, end: int) -> int:
    """perf may print ` ffffffff81c2a1b4 __schedule+0x2d4 ([kernel.kallsyms])` after a payload."""
    if end - start > 2 and data[end - 1] == CLOSE_ROUND and data[end - 2] == CLOSE_SQUARE:
        for at in range(end - 18, start, -1):
            if data[at] == SPACE and data[at + 17] == SPACE and hex_number(data, at + 1, end)[1] == at + 17:
                return at
    return end


@compiled
def _fill(
    data: np.ndarray, grammar: Grammar, layout: Record, spans: np.ndarray, notes: TextNotes, row: Record
) -> None:
    for column in range(COLUMNS):
        index, value = layout.step_of_column[column], MISSING
        if index >= 0:
            span = spans[index]
            start, end = span.start, span.end  # Another column may read it again.
            read_span(data, grammar.steps[layout.first_step + index], span)
            value = span.number if span.is_number else text_key(notes, data, span.start, span.end)
            span.start, span.end = start, end
        if column < SLOTS:
            row.slot[column] = value
        elif index < 0:
            continue
        elif column == COMM:
            row.comm = value
        elif column == CPU:
            row.cpu = value if 0 <= value < MAX_CPUS else -1
        elif column == TID:
            row.tid = value if 0 <= value < 2**31 else -1
        else:
            row.pid = value if 0 <= value < 2**31 else -1


@compiled
def scan(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    line: int,
    count: int,
    perf: bool,
    grammar: Grammar,
    work: Work,
    notes: TextNotes,
) -> tuple[int, int]:
    """Goes on from `line`, with `count` rows made. Stops early at a name or a layout that is to be learnt."""
    head = work.head[0]
    while line < len(starts):
        first, end = starts[line], ends[line]
        verdict = TOO_LONG if end - first > LONGEST_LINE else OTHER
        while end > first and (is_blank(data[end - 1]) or data[end - 1] == CARRIAGE_RETURN):
            end -= 1
        start = after_blanks(data, first, end)
        if start == end:
            verdict = PASSED_OVER
        elif verdict == TOO_LONG or (data[first] == HASH and first + 1 < end and data[first + 1] == SPACE):
            pass
        elif read_head(data, start, end, perf, head):
            name = grammar.names[bucket_of(grammar.names, head.name_key)]
            if perf:
                head.payload_end = _before_location(data, head.payload_start, head.payload_end)
            if name.key == 0:
                break
            payload, payload_end = head.payload_start, head.payload_end
            index = np.int64(grammar.types[name.type].first_layout)
            while index >= 0:
                layout = grammar.layouts[index]
                steps = grammar.steps[layout.first_step : layout.end_step]
                if fit(data, payload, payload_end, steps, grammar.literals, work.spans, True) >= 0:
                    break
                index = layout.next
            if index >= 0:
                row = work.rows[count]
                row.time, row.place, row.type = head.time, first, name.type
                row.cpu, row.flags, row.tid, row.pid = head.cpu, head.flags, head.tid, head.pid
                row.comm = (
                    text_key(notes, data, head.comm_start, head.comm_end) if head.comm_end >= 0 else MISSING
                )
                _fill(data, grammar, grammar.layouts[index], work.spans, notes, row)
                work.layout[0] = index
                verdict = EVENT if head.has_unit else COUNTED_EVENT
                count += 1
            elif grammar.types[name.type].is_learning:
                break
        elif perf and data[first] == TAB:
            verdict = PASSED_OVER  # a call chain
        elif end - start > 2 and data[start] == EQUALS and data[start + 1] == GREATER:
            verdict = PASSED_OVER  # a stack
        work.verdicts[line] = verdict
        line += 1
    return line, count
