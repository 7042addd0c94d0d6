"""Copies text out of what it came in: UTF-16, atrace's compression, systrace's web page."""

import codecs
import functools
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from bperf_gui.formats.text.conversion import TEXT, warn
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.inputs import signatures

_BLOCK = 1 << 18


def unwrapper(source: TraceFile, head: bytes) -> Callable[[Path], None] | None:
    """What fills a folder with the plain text, unless the file is plain already."""
    if compressed := signatures.COMPRESSED_ATRACE.match(head):
        return functools.partial(_inflate, source, compressed.end())
    if signatures.SYSTRACE_PAGE.match(head):
        return functools.partial(_extract, source)
    if codec := signatures.wide_encoding(head):
        return functools.partial(_recode, source, codec)
    return None


def _pieces(source: TraceFile, start: int = 0, by_line: bool = False) -> Iterator[bytes]:
    size, reported = source.file.stat().st_size, -_BLOCK
    with source.file.open("rb") as stream:
        at = stream.seek(start)
        while piece := stream.readline(_BLOCK) if by_line else stream.read(_BLOCK):
            at += len(piece)
            if at - reported >= _BLOCK:
                source.progress.report("Converting the text", at / size)
                reported = at
            yield piece


def _recode(source: TraceFile, codec: str, folder: Path) -> None:
    decoder = codecs.getincrementaldecoder(codec)(errors="replace")
    with (folder / TEXT).open("wb") as text:
        for block in _pieces(source):
            text.write(decoder.decode(block).encode())


def _inflate(source: TraceFile, start: int, folder: Path) -> None:
    inflater = zlib.decompressobj()
    with (folder / TEXT).open("wb") as text:
        try:
            for block in _pieces(source, start):
                while not inflater.eof and (inflated := inflater.decompress(block, _BLOCK)):
                    text.write(inflated)
                    source.check_size(text.tell(), "record it without `-z`")
                    block = inflater.unconsumed_tail
        except zlib.error as error:
            if not text.tell():
                raise source.refusal("its compressed text is damaged") from error
    if not inflater.eof:
        warn(folder, "its compressed text is cut short or damaged; what comes before that was read")


def _extract(source: TraceFile, folder: Path) -> None:
    """A page has a block for each source of data. ftrace's starts with its header."""
    in_block = in_trace = False
    with (folder / TEXT).open("wb") as text:
        for line in _pieces(source, by_line=True):
            if b'<script class="trace-data"' in line:
                in_block = True
            elif line.lstrip().startswith(b"</script>"):
                in_block = in_trace = False
            elif in_trace or (in_block and line.lstrip().startswith(b"# tracer:")):
                in_trace = True
                text.write(line)
