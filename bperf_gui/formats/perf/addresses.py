"""Prints IP addresses as the kernel does. Each function writes at `to`, and returns where it has got to."""

import numpy as np

from bperf_gui.formats.perf.words import u16
from bperf_gui.support.compiled import compiled

LONGEST_ADDRESS = 48
_AF_INET, _AF_INET6 = 2, 10
_DOT, _COLON, _OPEN, _CLOSE, _ZERO, _A = b".:[]0a"


@compiled
def _put(text: np.ndarray, to: int, character: int) -> int:
    text[np.uint64(to)] = character
    return to + 1


@compiled
def _decimal(text: np.ndarray, to: int, value: int) -> int:
    end = to + 1 + (value > 9) + (value > 99) + (value > 999) + (value > 9999)
    for at in range(end - 1, to - 1, -1):
        _put(text, at, _ZERO + value % 10)
        value //= 10
    return end


@compiled
def _ipv4(data: np.ndarray, at: int, text: np.ndarray, to: int) -> int:
    for index in range(4):
        to = _put(text, _decimal(text, to, data[at + index]), _DOT)
    return to - 1


@compiled
def _longest_zeros(data: np.ndarray, at: int) -> tuple[int, int]:
    """The groups that `::` stands for: at least two."""
    start = end = length = 0
    for group in range(8):
        length = length + 1 if u16(data, at + 2 * group, False) == 0 else 0
        if length > max(end - start, 1):
            start, end = group + 1 - length, group + 1
    return start, end


@compiled
def _groups(data: np.ndarray, at: int, text: np.ndarray, to: int) -> tuple[int, bool]:
    """An IPv6 address, and whether its last four bytes remain to be printed as IPv4."""
    start, end = _longest_zeros(data, at)
    has_ipv4 = start == 0 and (end == 6 or (end == 5 and u16(data, at + 10, False) == 0xFFFF))
    for group in range(6 if has_ipv4 else 8):
        if start <= group < end:
            to = _put(text, to, _COLON) if group == start else to
            continue
        to = _put(text, to, _COLON) if group else to
        value = u16(data, at + 2 * group, True)
        for shift in range(12, -4, -4):
            if value >> shift or not shift:
                digit = value >> shift & 15
                to = _put(text, to, _ZERO + digit if digit < 10 else _A + digit - 10)
    return _put(text, to, _COLON) if has_ipv4 or end == 8 else to, has_ipv4


@compiled
def print_address(data: np.ndarray, at: int, size: int, swapped: bool, text: np.ndarray, to: int) -> int:
    """By `size`: 4 is IPv4, 16 is IPv6, and 28 is a sockaddr of either kind with its port."""
    port, is_ipv6 = -1, size == 16
    if size > 16:
        family, port = u16(data, at, swapped), u16(data, at + 2, True)
        if family not in (_AF_INET, _AF_INET6):
            return to
        is_ipv6 = family == _AF_INET6
        at, to = (at + 8, _put(text, to, _OPEN)) if is_ipv6 else (at + 4, to)
    has_ipv4 = True
    if is_ipv6:
        to, has_ipv4 = _groups(data, at, text, to)
    if has_ipv4:
        to = _ipv4(data, at + 12 * is_ipv6, text, to)
    if port < 0:
        return to
    return _decimal(text, _put(text, _put(text, to, _CLOSE) if is_ipv6 else to, _COLON), port)
