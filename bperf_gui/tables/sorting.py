"""Sorts that suit the values of a trace."""

import numpy as np

from bperf_gui.tables.arrays import group_rows

_DIGIT_BITS = 14


def sorted_times(times: np.ndarray) -> np.ndarray:
    """Times come nearly in order. The stable sort makes use of that, and is four times as fast on them."""
    return np.sort(times, kind="stable")


def sorted_values(values: np.ndarray) -> np.ndarray:
    """`np.sort`. Many integers go through a radix sort, which is four times as fast on durations."""
    digits = 1 << _DIGIT_BITS
    if values.dtype.kind != "i" or len(values) < digits:
        return np.sort(values)
    least = int(values.min())
    above = values.astype(np.int64) - least
    for shift in range(0, (int(values.max()) - least).bit_length(), _DIGIT_BITS):
        above = group_rows(above, (above >> shift) & (digits - 1), digits).rows
    return above + least
