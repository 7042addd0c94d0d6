"""The head of a line: thread, CPU, time and the event's name.

      pool-1 [a]-812   (    809) [002] d.h2.  51.000123: sched_waking: ...      ftrace
        pool-1 [-812     2d.h2.  51.000123456: sched_waking: ...                trace-cmd report -l
      pool-1 [a]   809/812   [002]    51.000123456:   1000 cpu-clock: ...       perf script

A thread's name can hold anything, so the time is found first and the rest is read backwards from it.
"""

import numpy as np

from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ, MAX_CPUS
from bperf_gui.formats.text.characters import (
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COLON,
    DOT,
    GREATER,
    LESS,
    MINUS,
    OPEN_ROUND,
    OPEN_SQUARE,
    PLUS,
    SLASH,
    SPACE,
    TAB,
    TILDE,
    after_blanks,
    before_blanks,
    digits_before,
    is_blank,
    is_digit,
    unsigned,
)
from bperf_gui.support.compiled import Record, compiled

LONGEST_THREAD_NAME = 64
"""The kernel allows 15 bytes, but a change of encoding can swell them."""
NO_TIME = 2**63 - 2
"""Of the totals that `perf record --off-cpu` adds, whose dummy time puts them last."""

# How the event's name is printed: `name: `, `sys_name(`, `sys_name -> `, or not at all (`callee <-caller`).
NAMED, CALL, RETURN, FUNCTION = range(4)

HEAD = np.dtype(
    [
        (name, "i8")
        for name in (
            *("time", "time_end", "has_unit", "cpu", "flags", "tid", "pid"),
            *("comm_start", "comm_end"),  # both -1 where the name is unknown
            *("form", "name_start", "name_end", "name_key", "payload_start", "payload_end"),
        )
    ]
)

_LONGEST_HEAD = 200
_LONGEST_EVENT_NAME = 300
_LONGEST_FLAGS = 8
_LARGEST_ID = 2**31 - 1
_LAST_SECOND = 2**63 // 10**9 - 1
_FIRST_OFF_CPU_SECOND, _LAST_OFF_CPU_SECOND = (2**64 - 2**32) // 10**9, 2**64 // 10**9
_NAME_COLUMNS, _LATENCY_NAME_COLUMNS = 16, 8
# No other flag has these letters, so their column does not matter. `z` and `Z` are an NMI.
_CONTEXTS = np.zeros(256, np.uint8)
_CONTEXTS[list(b"hHzZ")] = IN_HARD_IRQ
_CONTEXTS[list(b"sH")] |= IN_SOFT_IRQ
_FNV_PRIME = 0x100000001B3


@compiled
def _read_time(data: np.ndarray, start: int, end: int, head: Record) -> int:
    """Returns where the time that ends at `end` starts, or -1."""
    head.time, at = digits_before(data, start, end)
    head.time_end = end
    head.has_unit = at > start and data[at - 1] == DOT
    if head.has_unit:
        decimals, dot = end - at, at - 1
        seconds, at = digits_before(data, start, dot)
        if decimals and decimals < 6 and data[end + 1] == TAB:  # simpleperf leaves out the leading zeros.
            decimals = 6
        if at == dot or decimals < 6 or decimals > 9:
            return -1
        while decimals < 9:
            head.time *= 10
            decimals += 1
        head.time += seconds * 1_000_000_000
        if _FIRST_OFF_CPU_SECOND <= seconds <= _LAST_OFF_CPU_SECOND:
            head.time = NO_TIME
        elif seconds > _LAST_SECOND:
            return -1
    return at if at == start or is_blank(data[at - 1]) else -1


@compiled
def _read_cpu(data: np.ndarray, start: int, end: int, head: Record) -> int:
    """Reads `[002]` and the flags after it. Returns where the column before ends, or `end` without a CPU."""
    head.cpu, head.flags = -1, 0
    at, flags = end, 0
    while at > max(start, end - _LONGEST_FLAGS):
        byte = data[unsigned(at - 1)]
        if byte <= SPACE or byte == CLOSE_SQUARE:
            break
        flags |= _CONTEXTS[byte]
        at -= 1
    head.flags = flags
    close = before_blanks(data, start, at) - 1
    if close <= start or data[close] != CLOSE_SQUARE:
        return end
    cpu, at = digits_before(data, start, close)
    if at > start + 1 and data[at - 1] == MINUS:
        cpu, at = -1, at - 1
    if at in (start, close) or data[at - 1] != OPEN_SQUARE:
        return end
    head.cpu = cpu
    return before_blanks(data, start, at - 1)


@compiled
def _read_ftrace_origin(data: np.ndarray, start: int, end: int, head: Record) -> bool:
    at, columns = _read_cpu(data, start, end, head), _NAME_COLUMNS
    if at == end:  # The latency format: the CPU is glued to the flags.
        while at > start and not is_blank(data[at - 1]):
            at -= 1
        while at < end and is_digit(data[at]):
            at += 1
        head.cpu, first = digits_before(data, start, at)
        if first == at or end - at < 4 or not head.has_unit:
            return False
        at, columns = before_blanks(data, start, first), _LATENCY_NAME_COLUMNS
    head.pid = -1
    if at > start and data[at - 1] == CLOSE_ROUND:
        pid, first = digits_before(data, start, at - 1)
        head.pid = pid if first < at - 1 else -1
        while first > start and (data[first - 1] == MINUS or data[first - 1] == SPACE):
            first -= 1
        if first == start or data[first - 1] != OPEN_ROUND:
            return False
        at = before_blanks(data, start, first - 1)
    head.tid, first = digits_before(data, start, at)
    if first in (at, start) or data[first - 1] != MINUS:
        return False
    name_end, name = first - 1, start
    while name < name_end - columns and data[name] > SPACE:
        name += 1
    # trace-cmd puts a buffer's name and a colon in front of the thread's columns.
    has_buffer = name > start and data[name - 1] == COLON and is_blank(data[name])
    name = after_blanks(data, name if has_buffer else start, name_end)
    unknown = name_end - name == 5 and data[name] == LESS and data[name + 1] == DOT and data[name + 3] == DOT
    cut = columns == _LATENCY_NAME_COLUMNS and name_end - name == columns
    head.comm_start, head.comm_end = (-1, -1) if unknown or cut else (name, name_end)
    return True


@compiled
def _perf_id_before(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    value, at = digits_before(data, start, end)
    return (-1, at - 1) if value == 1 and at > start and data[at - 1] == MINUS else (value, at)


@compiled
def _read_perf_origin(data: np.ndarray, start: int, end: int, head: Record) -> bool:
    # A name that ends in `[2]` and a thread without a CPU would pass for a CPU and flags.
    has_cpu = end > start and not is_digit(data[end - 1])
    head.cpu = -1
    at = _read_cpu(data, start, end, head) if has_cpu else end
    head.flags, head.pid = 0, -1
    head.tid, first = _perf_id_before(data, start, at)
    if start < first < at and data[first - 1] == SLASH:
        head.pid, first = _perf_id_before(data, start, first - 1)
    if first == at or (first > start and not is_blank(data[first - 1])):
        if at == end:
            return False
        head.tid, head.pid, first = -1, -1, at
    name_end = before_blanks(data, start, first)
    # perf calls a thread that it does not know by a colon and its id.
    _, id_start = _perf_id_before(data, start, name_end)
    unknown = name_end == start or (id_start == start + 1 < name_end and data[start] == COLON)
    head.comm_start, head.comm_end = (-1, -1) if unknown else (start, name_end)
    return head.has_unit != 0


@compiled
def _read_event(data: np.ndarray, start: int, end: int, perf: bool, head: Record) -> bool:
    start = at = after_blanks(data, start, end)
    if perf:  # A period may come first.
        while at < end and is_digit(data[at]):
            at += 1
    elif at + 1 < end and data[at] == OPEN_ROUND and data[at + 1] == PLUS:  # trace-cmd report --ts-diff
        while at < end and not is_blank(data[at]):
            at += 1
    if at < end and is_blank(data[at]):
        start = after_blanks(data, at, end)
    at, key, stop = start, 1, SPACE if perf else OPEN_ROUND
    while at < end and SPACE < data[unsigned(at)] <= TILDE and data[unsigned(at)] != stop:
        key = (key ^ data[unsigned(at)]) * _FNV_PRIME
        at += 1
    if at == start or at - start > _LONGEST_EVENT_NAME:
        return False
    head.name_start, head.name_end, head.payload_end = start, at, end
    if data[at - 1] == COLON and at - 1 > start and (at == end or is_blank(data[at])):
        head.form, head.name_end = NAMED, at - 1
    elif perf or at + 1 >= end:
        return False
    elif data[at] == OPEN_ROUND and data[end - 1] == CLOSE_ROUND:
        head.form, head.payload_end, at = CALL, end - 1, at + 1
    elif at + 2 < end and data[at + 1] == MINUS and data[at + 2] == GREATER:
        head.form, at = RETURN, at + 3
    elif at + 2 < end and data[at + 1] == LESS and data[at + 2] == MINUS:
        head.form, key, at = FUNCTION, 0, start
    else:
        return False
    head.name_key = (key ^ head.form) * _FNV_PRIME | 1
    head.payload_start = after_blanks(data, at, head.payload_end)
    return True


@compiled
def read_head(data: np.ndarray, start: int, end: int, perf: bool, head: Record) -> bool:
    """Fills `head` from a line that has no blanks around it, if that line is an event."""
    colon, limit = start, min(end - 1, start + _LONGEST_HEAD)
    while True:
        colon += 1
        while colon < limit and data[unsigned(colon)] != COLON:
            colon += 1
        if colon >= limit:
            return False
        if not is_digit(data[colon - 1]) or not is_blank(data[colon + 1]):
            continue
        time_start = _read_time(data, start, colon, head)
        if time_start < 0:
            continue
        at = before_blanks(data, start, time_start)
        if (
            (_read_perf_origin(data, start, at, head) if perf else _read_ftrace_origin(data, start, at, head))
            and head.cpu < MAX_CPUS
            and max(head.tid, head.pid) <= _LARGEST_ID
            and head.comm_end - head.comm_start <= LONGEST_THREAD_NAME
            and _read_event(data, colon + 1, end, perf, head)
        ):
            return True
