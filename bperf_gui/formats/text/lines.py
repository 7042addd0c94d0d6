"""A text file, cut into lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bperf_gui.formats.paged import PagedFile
from bperf_gui.formats.text.scanning import LONGEST_LINE, find_ends
from bperf_gui.inputs.stamps import Stamp, has_changed

MOST_LINES = 1 << 14
"""In one group."""
LINE_REACH = LONGEST_LINE + 2
"""No more of a line is looked at."""
_WINDOW = 1 << 20
_BOM = b"\xef\xbb\xbf"


class Lines:
    def __init__(self, file: Path, shown_as: str, stamp: Stamp | None = None) -> None:
        self.shown_as = shown_as
        self.file = PagedFile(file, shown_as, stamp)
        self.data = self.file.data
        head = self.file[:LONGEST_LINE]
        self.start = len(_BOM) if head.startswith(_BOM) else 0
        self.newline = b"\r" if head.count(b"\r") > 8 * head.count(b"\n") else b"\n"

    def last_line_start(self) -> int:
        """Where the line that has no line end starts: at the file's end if every line has one."""
        for end in range(len(self.file), 0, -LONGEST_LINE):
            start = max(end - LONGEST_LINE, 0)
            if (found := self.file[start:end].rfind(self.newline)) >= 0:
                return start + found + 1
        return self.start

    def groups(self, end: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The starts and ends of the lines before `end`. Each group is held until the next is asked for."""
        is_newline = np.empty(min(_WINDOW, end), bool)
        at = self.start
        while at < end:
            window = self.data[at : min(at + _WINDOW, end)]
            with self.file.holding(at, at + len(window)):
                ends = np.flatnonzero(np.equal(window, self.newline[0], out=is_newline[: len(window)])) + at
                if not len(ends):
                    ends = np.array([self._line_end(at + len(window), end)])
                starts = np.concatenate(([at], ends[:-1] + 1))
                for first in range(0, len(ends), MOST_LINES):
                    yield starts[first : first + MOST_LINES], ends[first : first + MOST_LINES]
            at = int(ends[-1]) + 1

    def groups_at(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same for the lines that start at `places`."""
        for first in range(0, len(places), MOST_LINES):
            starts = np.array(places[first : first + MOST_LINES], np.int64)
            with self.file.holding(starts, starts + LINE_REACH):
                yield starts, self.ends_of(starts)

    def ends_of(self, starts: np.ndarray) -> np.ndarray:
        """Of lines that are held."""
        if starts.min() < 0 or starts.max() >= len(self.data):
            raise has_changed(self.shown_as)
        ends = np.empty_like(starts)
        find_ends(self.data, starts, self.newline[0], ends)
        return ends

    def _line_end(self, start: int, end: int) -> int:
        for at in range(start, end, _WINDOW):
            if (found := self.file[at : min(at + _WINDOW, end)].find(self.newline)) >= 0:
                return at + found
        return end
