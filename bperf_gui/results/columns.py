"""The columns of a table of requests, checked, whether they came from CSV or from JSON."""

from typing import Any

import numpy as np
import pandas as pd

from bperf_gui.results.endpoints import masked_column
from bperf_gui.results.model import FIRST_ERROR_STATUS, Results, Unreadable
from bperf_gui.results.rows import ROW, from_rows

SECOND, MILLISECOND, MICROSECOND = 10**9, 10**6, 10**3
_LATEST = 2**62
_LAST_STATUS = 999
_ROWS_AT_ONCE = 8192
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_AS_WRITTEN = "use the file as the load tester wrote it"


class Columns:
    def __init__(self, frame: Any, decimal_comma: bool = False) -> None:
        self.frame, self._decimal_comma = frame, decimal_comma

    def __contains__(self, name: str) -> bool:
        return name in self.frame

    def where(self, kept: np.ndarray) -> "Columns":
        return self if kept.all() else Columns(self.frame[kept], self._decimal_comma)

    def _require(self, name: str, right: Any, what: str) -> None:
        if not np.all(right):
            row = int(self.frame.index[np.argmin(right)]) + 1
            raise Unreadable(f"`{name}` in row {row:,} is not {what}; {_AS_WRITTEN}")

    def numbers(self, name: str, whole: bool = False, below: int = _LATEST) -> np.ndarray:
        values = self.frame[name]
        if values.dtype.kind not in "if":
            words = values.astype(str).str.strip()
            values = pd.to_numeric(words.str.replace(",", ".") if self._decimal_comma else words, "coerce")
            self._require(name, values.notna(), "a number")
        if whole and values.dtype.kind == "f":
            # 1.234 may have been 1,234, and 1.79861E+12 has lost the digits that matter.
            self._require(name, (values % 1 == 0) & (values < 2**31), "a whole number with all its digits")
        numbers = values.to_numpy()
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < below:
            self._require(name, (numbers >= 0) & (numbers < below), "a number in the load tester's range")
        return numbers

    def nanoseconds(self, name: str, unit: int, whole: bool = False) -> np.ndarray:
        values = self.numbers(name, whole, _LATEST // unit)
        if values.dtype.kind == "i":
            return values * unit
        # A float holds the seconds since 1970 to a microsecond, and no better.
        step = MICROSECOND if unit == SECOND else 1
        return np.rint(values * (unit // step)).astype(np.int64) * step

    def instants(self, name: str) -> np.ndarray:
        """Dates with the year first, or the time since 1970 in any unit from seconds to nanoseconds."""
        values = self.frame[name]
        if values.dtype.kind in "if" or not len(values) or not _is_date(str(values.iloc[0])):
            largest = self.numbers(name).max(initial=0)
            units = (SECOND, MILLISECOND, MICROSECOND)
            unit = next((unit for unit in units if largest < _LATEST // unit), 1)
            return self.nanoseconds(name, unit, whole=unit != SECOND)
        times = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
        self._require(name, times.dt.year.between(1970, 2100), "a date with the year first")
        return times.dt.as_unit("ns").astype(np.int64).to_numpy()

    def texts(self, name: str) -> np.ndarray:
        """Empty where the column is missing."""
        return np.asarray(self.frame[name], object) if name in self else np.full(len(self.frame), "", object)

    def _each(self, name: str, meaning: Any) -> np.ndarray:
        codes, words = pd.factorize(self.frame[name].to_numpy())
        return np.array([meaning(str(word).strip().lower()) for word in words], np.int64)[codes]

    def statuses(self, name: str) -> np.ndarray:
        """0 where there is none: testers write that, -1, nothing, or the name of an exception."""

        def status(word: str) -> int:
            digits = word.removesuffix(".0")
            return int(digits) if len(digits) <= len(str(_LAST_STATUS)) and digits.isdecimal() else 0

        if name not in self:
            return np.zeros(len(self.frame), np.int64)
        if (values := self.frame[name]).dtype.kind == "i":
            return values.to_numpy().clip(
                0, _LAST_STATUS, out=np.empty(len(values), np.int16), casting="unsafe"
            )
        return self._each(name, status)

    def truths(self, name: str, default: np.ndarray) -> np.ndarray:
        """The default counts where the column or a cell is empty."""
        if name not in self:
            return default
        values = self._each(name, lambda word: _TRUTHS.get(word, -2 if word else -1))
        self._require(name, values > -2, "true or false")
        return np.where(values < 0, default, values > 0)


def _is_date(text: str) -> bool:
    return ":" in text


def is_error(statuses: np.ndarray) -> np.ndarray:
    return (statuses == 0) | (statuses >= FIRST_ERROR_STATUS)


def results_of(
    tester: str,
    starts: np.ndarray,
    durations: np.ndarray,
    statuses: np.ndarray,
    failed: np.ndarray | None = None,
    *,
    connects: np.ndarray | None = None,
    methods: np.ndarray | None = None,
    urls: np.ndarray | None = None,
) -> Results:
    if durations.min(initial=0) < 0:
        raise Unreadable(f"the request in row {int(durations.argmin()) + 1:,} ends before it starts")
    rows = np.zeros(len(starts), ROW)
    failed = is_error(statuses) if failed is None else failed
    # In pieces that stay in the CPU's cache while each of their columns is written.
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        at = slice(first, first + _ROWS_AT_ONCE)
        piece = rows[at]
        piece["start"], piece["end"] = starts[at], starts[at] + durations[at]
        piece["status"], piece["failed"] = statuses[at], failed[at]
        if connects is not None:
            piece["connect"] = np.minimum(connects[at], durations[at])
    names: tuple[str, ...] = ("",)
    if urls is not None and len(rows):
        rows["name"], names = masked_column(methods, urls)
    return from_rows(tester, rows, names)
