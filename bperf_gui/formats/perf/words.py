"""Integers at any offset, in either byte order. Each compiles to one load. Callers check the bounds."""

import numpy as np

from bperf_gui.support.compiled import compiled


@compiled
def _byte(data: np.ndarray, at: int) -> int:
    # An unsigned index spares the test for one that counts from the end.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@compiled
def u16(data: np.ndarray, at: int, swapped: bool) -> int:
    value = _byte(data, at) | _byte(data, at + 1) << 8
    return (value >> 8 | (value & 0xFF) << 8) if swapped else value


@compiled
def _reversed32(value: int) -> int:
    return (value & 0xFF) << 24 | (value & 0xFF00) << 8 | (value >> 8) & 0xFF00 | (value >> 24) & 0xFF


@compiled
def u32(data: np.ndarray, at: int, swapped: bool) -> int:
    value = _byte(data, at) | _byte(data, at + 1) << 8 | _byte(data, at + 2) << 16 | _byte(data, at + 3) << 24
    return _reversed32(value) if swapped else value


@compiled
def i32(data: np.ndarray, at: int, swapped: bool) -> int:
    return u32(data, at, swapped) << 32 >> 32


@compiled
def u64(data: np.ndarray, at: int, swapped: bool) -> int:
    """As two's complement."""
    first, second = u32(data, at, False), u32(data, at + 4, False)
    return (_reversed32(first) << 32 | _reversed32(second)) if swapped else (second << 32 | first)
