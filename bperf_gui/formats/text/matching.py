"""Fits a payload to a layout: a row of steps, each a field and the literal text that follows it."""

import numpy as np

from bperf_gui.formats.text.characters import (
    BACKSLASH,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COMMA,
    EQUALS,
    OPEN_ROUND,
    OPEN_SQUARE,
    QUOTE,
    SPACE,
    ZERO,
    hex_number,
    is_digit,
    is_letter,
    number,
    unsigned,
)
from bperf_gui.formats.text.heads import LONGEST_THREAD_NAME
from bperf_gui.support.compiled import Record, compiled

# How far a field reaches.
NOTHING = 0
DIGITS = 1
WORD = 2
TO_NEXT_KEY = 3
BEFORE_ANY_KEY = 4  # the same, but it does not start with a key either
ARGUMENT = 5  # to the next comma outside quotes
BYTES_4 = 6  # `80, 00, 00, 00`
BYTES_8 = 7
REST = 8
# These two are tried at one length after another, until the rest of the payload fits.
SHORTEST = 9
THREAD_NAME = 10

# How it is read. What should be a number and is not, is read as text.
TEXT, DECIMAL, HEX, RESULT, GUESS, DEVICE, LITTLE_ENDIAN = range(7)

STEP = np.dtype([("extent", "i2"), ("reading", "i2"), ("literal_start", "i4"), ("literal_end", "i4")])
SPAN = np.dtype([(name, "i8") for name in ("start", "end", "attempts", "is_number", "number")])

_KERNEL_NAME_BYTES = 15
_MOST_RETRIES = 100
_MAX_ERRNO = 4095
_MINOR_BITS = 20
_POINTER_DIGITS = 16
_BYTE_COLUMNS = len("80, ")


@compiled
def _is_key(data: np.ndarray, at: int, end: int) -> bool:
    if at >= end or not is_letter(data[at]):
        return False
    while at < end and (is_letter(data[unsigned(at)]) | is_digit(data[unsigned(at)])):
        at += 1
    return at < end and data[at] == EQUALS


@compiled
def _after_quoted(data: np.ndarray, start: int, end: int) -> int:
    """Where the string that opens at `start` has closed, or `end` if it never does."""
    at = start + 1
    while at < end and data[unsigned(at)] != QUOTE:
        at += 2 if data[at] == BACKSLASH else 1
    return min(at + 1, end)


@compiled
def _field_end(data: np.ndarray, start: int, end: int, step: Record) -> int:
    """Where a field that has only one possible length ends, or -1."""
    at, extent = start, step.extent
    if extent == DIGITS:
        _, at = hex_number(data, start, end) if step.reading == HEX else number(data, start, end)
        return at if at > start else -1
    if extent == WORD:
        while at < end and data[unsigned(at)] != SPACE:
            at += 1
        return at if at > start else -1
    if extent == BEFORE_ANY_KEY and _is_key(data, at, end):
        return -1
    if TO_NEXT_KEY <= extent <= BEFORE_ANY_KEY:
        if at < end and data[at] == QUOTE:
            at = _after_quoted(data, at, end)
        while at < end and not (data[unsigned(at)] == SPACE and _is_key(data, at + 1, end)):
            at += 1
    elif extent == ARGUMENT:
        while at < end and data[unsigned(at)] != COMMA:
            at = _after_quoted(data, at, end) if data[at] == QUOTE else at + 1
    elif BYTES_4 <= extent <= BYTES_8:
        at += (4 if extent == BYTES_4 else 8) * _BYTE_COLUMNS - len(", ")
    elif extent == REST:
        at = end
    return at if at <= end else -1


@compiled
def _has_literal(data: np.ndarray, at: int, end: int, step: Record, literals: np.ndarray) -> bool:
    length = step.literal_end - step.literal_start
    if at + length > end:
        return False
    offset = 0
    while offset < length and data[unsigned(at + offset)] == literals[unsigned(step.literal_start + offset)]:
        offset += 1
    return offset == length


@compiled
def fit(
    data: np.ndarray,
    at: int,
    end: int,
    steps: np.ndarray,
    literals: np.ndarray,
    spans: np.ndarray,
    whole: bool,
) -> int:
    """Fills a span for each step and returns where the last one ends, or -1.

    Unless the steps must cover the `whole` payload, they may end before a space.
    """
    index = attempts = retries = 0
    while retries < _MOST_RETRIES:
        stop = -1
        if index == len(steps):
            if at == end or (not whole and data[at] == SPACE):
                return at
        elif steps[index].extent >= SHORTEST:
            is_name = steps[index].extent == THREAD_NAME
            while stop < 0 and attempts <= (LONGEST_THREAD_NAME if is_name else end - at):
                # A thread's name may look like the next field, so try the longest possible name first.
                length = (
                    _KERNEL_NAME_BYTES - attempts if is_name and attempts <= _KERNEL_NAME_BYTES else attempts
                )
                attempts += 1
                if _has_literal(data, at + length, end, steps[index], literals):
                    stop = at + length
        else:
            stop = at if steps[index].extent == NOTHING else _field_end(data, at, end, steps[index])
            if stop >= 0 and not _has_literal(data, stop, end, steps[index], literals):
                stop = -1
        if stop >= 0:
            span = spans[index]
            span.start, span.end, span.attempts = at, stop, attempts
            at = stop + steps[index].literal_end - steps[index].literal_start
            index, attempts = index + 1, 0
            continue
        index -= 1
        while index >= 0 and steps[index].extent < SHORTEST:
            index -= 1
        if index < 0:
            break
        at, attempts = spans[index].start, spans[index].attempts
        retries += 1
    return -1


@compiled
def _read_number(data: np.ndarray, start: int, end: int, reading: int) -> tuple[int, int]:
    value, at = hex_number(data, start, end) if reading == HEX else number(data, start, end)
    if reading == GUESS and end - start == _POINTER_DIGITS and (at < end or data[start] == ZERO):
        pointer, pointer_end = hex_number(data, start, end)
        if pointer_end == end:
            return pointer, end
    elif reading == RESULT and 2**32 - _MAX_ERRNO <= value < 2**32:  # an error of a 32-bit kernel
        value -= 2**32
    elif reading == DEVICE and at < end and data[at] == COMMA:
        minor, at = number(data, at + 1, end)
        value = value << _MINOR_BITS | minor
    elif reading == LITTLE_ENDIAN:
        value, at = 0, end
        for byte in range(end - 2, start - 1, -_BYTE_COLUMNS):
            value = value << 8 | hex_number(data, byte, byte + 2)[0]
    return value, at


@compiled
def read_span(data: np.ndarray, step: Record, span: Record) -> None:
    """Sets the span's number, or narrows it to its text."""
    start, end = span.start, span.end
    loose = TO_NEXT_KEY <= step.extent <= ARGUMENT
    while loose and end > start and (data[end - 1] == SPACE or data[end - 1] == COMMA):
        end -= 1
    span.is_number = False
    if step.reading != TEXT:
        span.number, at = _read_number(data, start, end, step.reading)
        # A unit or an explanation may follow: `320327 [ns]`, `0x7ffe "name"`.
        span.is_number = at > start and (
            at == end
            or (data[at] == SPACE and step.extent == ARGUMENT)
            or (data[at] == SPACE and data[at + 1] == OPEN_SQUARE and data[end - 1] == CLOSE_SQUARE)
            or (data[at] == SPACE and data[at + 1] == OPEN_ROUND and data[end - 1] == CLOSE_ROUND)
        )
    if loose and end - start >= 2 and data[start] == QUOTE and data[end - 1] == QUOTE:
        start, end = start + 1, end - 1
    span.start, span.end = start, end


@compiled
def read_span_at(data: np.ndarray, steps: np.ndarray, spans: np.ndarray, index: int) -> None:
    read_span(data, steps[index], spans[index])
