"""A text file, mapped into memory and cut into lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bperf_gui.formats.mapped import MappedFile
from bperf_gui.formats.text.scanning import LONGEST_LINE, find_ends
from bperf_gui.support.errors import BperfError

MOST_LINES = 1 << 14
"""In one group."""
_WINDOW = 1 << 20
_BOM = b"\xef\xbb\xbf"


class Lines:
    def __init__(self, file: Path, shown_as: str) -> None:
        self.shown_as = shown_as
        self._file = MappedFile(file, shown_as)
        self.bytes, self.data = self._file.bytes, self._file.data
        self.start = len(_BOM) if self.bytes[: len(_BOM)] == _BOM else 0
        head = self.bytes[:LONGEST_LINE]
        self.newline = b"\r" if head.count(b"\r") > 8 * head.count(b"\n") else b"\n"

    def close(self) -> None:
        """Drops the mapping, which lasts for as long as compiled code still reads it."""
        self._file.close()
        self.bytes, self.data = self._file.bytes, self._file.data

    def check(self) -> None:
        """Raises if the file is no longer what was opened."""
        self._file.check()

    def last_line_start(self) -> int:
        """Where the line that has no line end starts: at the file's end if every line has one."""
        return max(self.bytes.rfind(self.newline) + 1, self.start)

    def groups(self, end: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The starts and ends of the lines before `end`."""
        is_newline = np.empty(min(_WINDOW, end), bool)
        at = self.start
        while at < end:
            window = self.data[at : min(at + _WINDOW, end)]
            ends = np.flatnonzero(np.equal(window, self.newline[0], out=is_newline[: len(window)])) + at
            if not len(ends):
                found = self.bytes.find(self.newline, at, end)
                ends = np.array([end if found < 0 else found])
            starts = np.concatenate(([at], ends[:-1] + 1))
            for first in range(0, len(ends), MOST_LINES):
                yield starts[first : first + MOST_LINES], ends[first : first + MOST_LINES]
            at = int(ends[-1]) + 1
            self.check()

    def groups_at(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same for the lines that start at `places`."""
        for first in range(0, len(places), MOST_LINES):
            self.check()
            starts = np.array(places[first : first + MOST_LINES], np.int64)
            if starts.min() < 0 or starts.max() >= len(self.data):
                raise BperfError(f"{self.shown_as}: has changed since it was opened")
            ends = np.empty_like(starts)
            find_ends(self.data, starts, self.newline[0], ends)
            yield starts, ends
            self.check()
