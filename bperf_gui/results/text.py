"""A results file as text: unpacked, decoded, and bounded."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from bperf_gui.inputs.packing import DECOMPRESSORS, decompressed, head_of, packing_of
from bperf_gui.results.model import Unreadable
from bperf_gui.support.decoding import STRAYS_AS_CP1252, encoding_of
from bperf_gui.support.plain_files import has_content
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.results import LONGEST_LINE, MOST_INFLATION

_CHUNK = 1 << 18
_SMALL_FILE = 16 << 20


class Text:
    """Can be read once. `head` is its start, and `tail` the end of what has been read."""

    def __init__(self, stream: IO[str], progress: Progress, most: float = float("inf")) -> None:
        self._stream, self._progress, self._left = stream, progress, most
        self.tail = ""
        self.head = self._unread = self._next_lines()

    def _next_lines(self) -> str:
        self._progress.check()
        lines = self._stream.read(_CHUNK)
        rest = self._stream.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise Unreadable(f"it has a line of over {LONGEST_LINE >> 20} MiB")
        self._left -= len(lines) + len(rest)
        if self._left < 0:
            raise Unreadable(f"it unpacks to over {MOST_INFLATION} times its size; unpack it first")
        lines += rest
        self.tail = self.tail[-_CHUNK:] + lines if len(lines) < _CHUNK else lines
        return lines

    def skip_lines(self, count: int) -> None:
        """Of the head."""
        self._unread = "".join(self._unread.split("\n", count)[count:])

    def read(self, _size: int = -1) -> str:
        """Some whole lines, or nothing at the end. pandas takes whatever length it gets."""
        lines, self._unread = self._unread or self._next_lines(), ""
        return lines

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")


@contextlib.contextmanager
def opened(file: Path, progress: Progress) -> Iterator[Text]:
    try:
        if not file.is_file():
            raise Unreadable("it is not a plain file")
        if not has_content(file):
            yield Text(io.StringIO(), progress)
            return
        with _unpacked(file, progress) as text:
            yield text
    except OSError as error:
        raise Unreadable(f"it cannot be read ({error.strerror})") from None
    except UnicodeError:
        raise Unreadable("it is not text") from None


@contextlib.contextmanager
def opened_from(log: Path, start: int, progress: Progress) -> Iterator[Text]:
    """What a command has printed, from that byte on."""
    with log.open("rb") as raw:
        raw.seek(start)
        yield Text(io.TextIOWrapper(raw, "utf-8", STRAYS_AS_CP1252), progress)


@contextlib.contextmanager
def _unpacked(file: Path, progress: Progress) -> Iterator[Text]:
    with file.open("rb") as raw:
        packing = packing_of(raw.read(512)) or ""
        if packing and packing not in DECOMPRESSORS:
            raise Unreadable(f"it is packed with {packing}; unpack it, or save it as CSV")
        encoding = encoding_of(head_of(decompressed(raw, packing), 4))
        content = decompressed(raw, packing)
        most = MOST_INFLATION * file.stat().st_size + _SMALL_FILE if packing else float("inf")
        try:
            yield Text(
                io.TextIOWrapper(io.BufferedReader(content), encoding, STRAYS_AS_CP1252), progress, most
            )
        finally:
            if content.fault:
                raise Unreadable(f"it is {content.fault}")
