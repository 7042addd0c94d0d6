"""Opens a perf or ftrace file, by way of a converted copy where it is not plain text."""

import functools
from pathlib import Path

from bperf_gui.formats.reader import Reader
from bperf_gui.formats.text import tools
from bperf_gui.formats.text.conversion import TEXT, WARNING
from bperf_gui.formats.text.reader import TextReader
from bperf_gui.formats.text.unwrapping import unwrapper
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.support.cache.store import is_tentative

_HEAD_BYTES = 256 << 10
_TOOLS = {"trace-dat": tools.convert_trace_dat}


def open_text(source: TraceFile, format: str) -> Reader:
    file, shown_as = source.file, source.shown_as
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise source.refusal(f"cannot be read: {error.strerror}") from error
    convert = functools.partial(_TOOLS[format], source) if format in _TOOLS else unwrapper(source, head)
    if convert is None:
        return TextReader(file, format, shown_as, stamp=source.stamps.get(file))

    def build(folder: Path) -> None:
        try:
            convert(folder)
        except OSError as error:
            raise source.refusal(f"cannot be converted to text: {error.strerror}") from error

    folder = source.derived(build)
    warning = folder / WARNING
    warnings = [f"{shown_as}: {warning.read_text(encoding='utf-8')}"] if warning.exists() else []
    reader = TextReader(folder / TEXT, format, shown_as, warnings, tools.thread_names(folder))
    reader.is_tentative = is_tentative(folder)
    return reader
