"""Opens a perf or ftrace file, by way of a converted copy where it is not plain text."""

import functools
from collections.abc import Callable
from pathlib import Path

from bperf_gui.formats.reader import Reader
from bperf_gui.formats.text import tools
from bperf_gui.formats.text.conversion import TEXT, WARNING, Source
from bperf_gui.formats.text.reader import TextReader
from bperf_gui.formats.text.unwrapping import unwrapper
from bperf_gui.support.cache.store import is_tentative
from bperf_gui.support.progress import Progress

Build = Callable[[Path], None]

_HEAD_BYTES = 256 << 10
_TOOLS = {"trace-dat": tools.convert_trace_dat}


def open_text(
    file: Path, format: str, shown_as: str, derived: Callable[[Build], Path], progress: Progress
) -> Reader:
    """`derived(build)` returns a folder that `build` has filled, now or earlier."""
    source = Source(file, shown_as, progress)
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise source.refusal(f"cannot be read: {error.strerror}") from error
    convert = functools.partial(_TOOLS[format], source) if format in _TOOLS else unwrapper(source, head)
    if convert is None:
        return TextReader(file, format, shown_as)

    def build(folder: Path) -> None:
        try:
            convert(folder)
        except OSError as error:
            raise source.refusal(f"cannot be converted to text: {error.strerror}") from error

    folder = derived(build)
    warning = folder / WARNING
    warnings = [f"{shown_as}: {warning.read_text(encoding='utf-8')}"] if warning.exists() else []
    reader = TextReader(folder / TEXT, format, shown_as, warnings, tools.thread_names(folder))
    reader.is_tentative = is_tentative(folder)
    return reader
