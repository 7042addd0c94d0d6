"""Blanks and numbers in bytes. Each function stays within the bounds that it is given."""

import numpy as np

from bperf_gui.support.compiled import compiled

TAB, CARRIAGE_RETURN, SPACE = b"\t\r "
COLON, COMMA, DOT, EQUALS, HASH, MINUS, PLUS, SLASH, UNDERSCORE = b":,.=#-+/_"
QUOTE, BACKSLASH = b'"\\'
OPEN_ROUND, CLOSE_ROUND, OPEN_SQUARE, CLOSE_SQUARE, LESS, GREATER = b"()[]<>"
ZERO, NINE, LOWER_A, LOWER_X, LOWER_Z, TILDE = b"09axz~"
_LOWER_CASE = 0x20

unsigned = np.uint64
"""An index of this type spares a hot loop Numba's handling of negative ones."""

_MOST_DECIMAL_DIGITS = 20
_MOST_HEX_DIGITS = 16
_DIGITS_THAT_FIT = 18
_HEX_VALUES = np.array(["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)], np.int8)


@compiled
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@compiled
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@compiled
def is_letter(byte: int) -> bool:
    return (((byte | _LOWER_CASE) >= LOWER_A) & ((byte | _LOWER_CASE) <= LOWER_Z)) | (byte == UNDERSCORE)


@compiled
def after_blanks(data: np.ndarray, at: int, end: int) -> int:
    while at < end and is_blank(data[unsigned(at)]):
        at += 1
    return at


@compiled
def before_blanks(data: np.ndarray, start: int, at: int) -> int:
    while at > start and is_blank(data[unsigned(at - 1)]):
        at -= 1
    return at


@compiled
def digits_before(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The decimal number that ends at `end`, and where it starts: at `end` if there is none."""
    value, scale, at = 0, 1, end
    while at > start and end - at < _DIGITS_THAT_FIT and is_digit(data[unsigned(at - 1)]):
        at -= 1
        value += (data[unsigned(at)] - ZERO) * scale
        scale *= 10
    return value, at


@compiled
def hex_number(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The number at `start`, with or without 0x, and where it ends: at `start` if there is none."""
    first = start + 2 if start + 2 < end and data[start] == ZERO and data[start + 1] == LOWER_X else start
    value, at = 0, first
    while at < end:
        digit = _HEX_VALUES[data[unsigned(at)]]
        if digit < 0:
            break
        value = value * 16 + digit
        at += 1
    return value, at if 0 < at - first <= _MOST_HEX_DIGITS else start


@compiled
def number(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The same for a signed decimal number, or a hexadecimal one that has its 0x."""
    if start + 2 < end and data[start] == ZERO and data[start + 1] == LOWER_X:
        return hex_number(data, start, end)
    first = start + 1 if start < end and data[start] == MINUS else start
    value, at = 0, first
    while at < end and is_digit(data[unsigned(at)]):
        value = value * 10 + (data[unsigned(at)] - ZERO)
        at += 1
    return -value if first > start else value, at if 0 < at - first <= _MOST_DECIMAL_DIGITS else start
