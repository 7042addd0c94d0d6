"""The stack lines of perf's and ftrace's text.

    ⇥       14d8 Cache::lookup+0x11 (/opt/bin/shop)      perf script, after its event
    shop-812 [002] d..2.  51.000123: <stack trace>       ftrace, as an entry of its own on the event's CPU
     => futex_wait
     => /usr/lib/libc.so.6[+0x85b36] <00007f3a1c085b36>

Compiled code numbers the distinct lines, so each is taken apart only once.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.text import heads
from bperf_gui.formats.text.characters import (
    CARRIAGE_RETURN,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    EQUALS,
    GREATER,
    OPEN_SQUARE,
    SPACE,
    TAB,
    after_blanks,
    before_blanks,
    digits_before,
    hex_number,
    is_blank,
    is_digit,
    unsigned,
)
from bperf_gui.formats.text.lines import LINE_REACH, MOST_LINES, Lines
from bperf_gui.formats.text.scanning import LONGEST_LINE
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.interning import Pairs
from bperf_gui.tables.stacks import DEEPEST

KERNEL = "[kernel.kallsyms]"
NOWHERE = "[unknown]"
"""perf's word for an address in no mapping."""

_REACH = 4 << 20
"""No more than this of the text after an event is looked at."""
_FRAMES_AT_ONCE = 1 << 19
# Entries of other CPUs may stand between an ftrace event and its stack.
_MOST_ENTRIES_BETWEEN = 64
_FNV_PRIME = 0x100000001B3
_STACK_TRACE = np.frombuffer(b"stack trace", np.uint8)
_FRAME = np.dtype([("hash", "i8"), ("start", "i8"), ("end", "i8")])
_STACK = np.dtype([("depth", "i8"), ("is_cut", "?")], align=True)
_PERF = re.compile(
    r"(?P<address>[0-9a-f]{1,16})(?:\s(?P<name>.*?)(?:\+0x[0-9a-f]+)?)??(?: \((?P<path>inlined|[/\[].*)\))?"
)
_FTRACE_USER = re.compile(
    r"(?:(?P<path>/.*)\[\+0x(?P<offset>[0-9a-f]+)\])? *(?:[<(](?:0x)?(?P<at>[0-9a-f]{1,16})[>)])?"
)
_FTRACE_KERNEL = re.compile(r"(?P<name>[^\s+]+)(?:\+0x\S+)?(?: \[\w+\])?(?: [<(](?P<at>[0-9a-f]{1,16})[>)])?")


class PrintedFrame(NamedTuple):
    path: str
    """Empty where the text does not say."""
    address: int
    name: str | None
    inlined: bool = False


class StackLines:
    def __init__(self, lines: Lines, perf: bool) -> None:
        self.frames: list[PrintedFrame] = []
        self._lines, self._perf = lines, perf
        self._distinct = Pairs()
        self._found = np.empty(_FRAMES_AT_ONCE + DEEPEST + 1, _FRAME)

    def read(self, places: np.ndarray, are_samples: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Some indexes into `places`, and of those stacks: their depths, their frames' places in `frames`,
        innermost first, and whether they go on beyond that."""
        for portion in self._lines.file.portions(places, _REACH, MOST_LINES):
            left = portion
            while len(left):
                depths, found, are_cut = self._first_few(places[left], are_samples[left])
                yield left[: len(depths)], depths, self._numbered(found), are_cut
                left = left[len(depths) :]

    def printed_after(self, place: int) -> list[str]:
        """The lines of one event's stack."""
        with self._lines.file.holding(place, place + _REACH):
            _, found, are_cut = self._first_few(np.array([place], np.int64), np.zeros(1, bool))
            texts = [self._text(start, end).replace("\t", " ") for _, start, end in found.tolist()]
        return [*texts, "…"] if are_cut[0] else texts

    def periods(self, places: np.ndarray) -> np.ndarray:
        """Those that perf has printed before its events' names, or else 0."""
        periods, lines = np.zeros(len(places), np.int64), self._lines
        for some in lines.file.portions(places, LINE_REACH, MOST_LINES) if self._perf else ():
            own = places[some]
            _read_periods(lines.data, lines.newline[0], own, np.zeros(1, heads.HEAD))
            periods[some] = own
        return periods

    def _first_few(self, places: np.ndarray, are_samples: np.ndarray) -> tuple[np.ndarray, ...]:
        stacks, head, lines = np.zeros(len(places), _STACK), np.zeros(1, heads.HEAD), self._lines
        done = _find_frames(
            lines.data, lines.newline[0], self._perf, places, are_samples, head, self._found, stacks
        )
        depths = stacks["depth"][:done].copy()
        return depths, self._found[: depths.sum()], stacks["is_cut"][:done]

    def _text(self, start: int, end: int) -> str:
        return self._lines.data[start:end].tobytes().decode(errors="replace")

    def _numbered(self, found: np.ndarray) -> np.ndarray:
        numbers = self._distinct.numbers(found["hash"], found["end"] - found["start"])
        fresh = np.flatnonzero(numbers >= len(self.frames))
        for _, start, end in found[fresh[np.unique(numbers[fresh], return_index=True)[1]]].tolist():
            text = self._text(start, end)
            self.frames.append(_perf_frame(text) if self._perf else _ftrace_frame(text))
        return numbers


def _perf_frame(text: str) -> PrintedFrame:
    if not (found := _PERF.fullmatch(text)):
        return PrintedFrame("", 0, text)
    address, name, path = int(found["address"], 16), found["name"], found["path"] or ""
    name = None if name == "[unknown]" else name
    if address >> 63 and path != NOWHERE:
        return PrintedFrame(KERNEL, address, name)
    return PrintedFrame("", address, name, True) if path == "inlined" else PrintedFrame(path, address, name)


def _ftrace_frame(text: str) -> PrintedFrame:
    if user := _FTRACE_USER.fullmatch(text):
        address = int(user["offset"] or user["at"] or "0", 16)
        return PrintedFrame(user["path"] or (KERNEL if address >> 63 else ""), address, None)
    if text == "??":
        return PrintedFrame(NOWHERE, 0, None)
    kernel = _FTRACE_KERNEL.fullmatch(text)
    name, address = (kernel["name"], int(kernel["at"] or "0", 16)) if kernel else (text, 0)
    return PrintedFrame(KERNEL, address, None if name.startswith("0x") else name)


@compiled
def _line(data: np.ndarray, first: int, newline: int) -> tuple[int, int, int]:
    """Where the line's text starts and ends, and where the next line starts."""
    at, limit = first, min(first + LONGEST_LINE, len(data))
    while at < limit and data[unsigned(at)] != newline:
        at += 1
    end = at
    while end > first and (is_blank(data[end - 1]) or data[end - 1] == CARRIAGE_RETURN):
        end -= 1
    return after_blanks(data, first, end), end, at + 1


@compiled
def _note(data: np.ndarray, start: int, end: int, found: np.ndarray, count: int) -> None:
    mixed = 1
    for at in range(start, end):
        mixed = (mixed ^ data[unsigned(at)]) * _FNV_PRIME
    found[count].hash, found[count].start, found[count].end = mixed, start, end


@compiled
def _perf_chain(
    data: np.ndarray, newline: int, at: int, head: np.ndarray, found: np.ndarray, first: int
) -> int:
    count = first
    while at < len(data) and is_blank(data[at]) and count - first <= DEEPEST:
        has_tab = data[at] == TAB
        start, end, at = _line(data, at, newline)
        after = hex_number(data, start, end)[1]
        is_frame = after > start and (after == end or is_blank(data[after]))
        if start == end or (not has_tab and heads.read_head(data, start, end, True, head[0])):
            break
        if is_frame and (has_tab or data[end - 1] == CLOSE_ROUND):  # else a source line, of -F +srcline
            _note(data, start, end, found, count)
            count += 1
    return count


@compiled
def _cpu_of(data: np.ndarray, start: int, end: int) -> int:
    """The first `[002]` after a blank."""
    for at in range(start + 1, end - 2):
        if data[at] == OPEN_SQUARE and is_blank(data[at - 1]):
            cpu, digit = 0, at + 1
            while digit < end and is_digit(data[digit]):
                cpu, digit = cpu * 10 + data[digit] - 48, digit + 1
            if at + 3 < digit < end and data[digit] == CLOSE_SQUARE:
                return cpu
    return -1


@compiled
def _opens_a_stack(data: np.ndarray, start: int, end: int) -> bool:
    if data[end - 1] != GREATER:
        return False
    at = end - len(_STACK_TRACE) - (2 if end - start > 1 and data[end - 2] == SPACE else 1)
    matched = 0
    while at >= start and matched < len(_STACK_TRACE) and data[at + matched] == _STACK_TRACE[matched]:
        matched += 1
    return matched == len(_STACK_TRACE)


@compiled
def _ftrace_stack(data: np.ndarray, newline: int, at: int, cpu: int, found: np.ndarray, first: int) -> int:
    count, others, is_ours = first, 0, False
    while at < len(data) and count - first <= DEEPEST and others < _MOST_ENTRIES_BETWEEN:
        start, end, at = _line(data, at, newline)
        if end - start > 2 and data[start] == EQUALS and data[start + 1] == GREATER:
            if is_ours:
                _note(data, after_blanks(data, start + 2, end), end, found, count)
                count += 1
        elif end > start:
            is_ours = _cpu_of(data, start, end) == cpu
            if is_ours and not _opens_a_stack(data, start, end):
                break
            others += 1
    return count


@compiled
def _find_frames(
    data: np.ndarray,
    newline: int,
    perf: bool,
    places: np.ndarray,
    are_samples: np.ndarray,
    head: np.ndarray,
    found: np.ndarray,
    stacks: np.ndarray,
) -> int:
    count = 0
    for event in range(len(places)):
        if count >= _FRAMES_AT_ONCE:
            return event
        if not 0 <= places[event] < len(data):
            continue
        start, end, following = _line(data, places[event], newline)
        first, held = count, data[: places[event] + _REACH]
        if not perf:
            count = _ftrace_stack(held, newline, following, _cpu_of(data, start, end), found, first)
        else:
            count = _perf_chain(held, newline, following, head, found, first)
            # A sample without a call chain has its one frame on its own line.
            if count == first and are_samples[event] and heads.read_head(data, start, end, True, head[0]):
                start = head[0].payload_start
                if hex_number(data, start, end)[1] > start:
                    _note(data, start, end, found, count)
                    count += 1
        stacks[event].is_cut = count - first > DEEPEST
        count = min(count, first + DEEPEST)
        stacks[event].depth = count - first
    return len(places)


@compiled
def _read_periods(data: np.ndarray, newline: int, places: np.ndarray, head: np.ndarray) -> None:
    """Puts each in the stead of its line's place."""
    for index in range(len(places)):
        start, end, _ = _line(data, min(max(places[index], 0), len(data)), newline)
        places[index] = 0
        if heads.read_head(data, start, end, True, head[0]):
            start = head[0].time_end + 1
            places[index] = digits_before(data, start, before_blanks(data, start, head[0].name_start))[0]
