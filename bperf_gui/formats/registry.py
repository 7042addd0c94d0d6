"""Which reader opens which format. Each is imported when it is first needed."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bperf_gui import __version__
from bperf_gui.formats.reader import Reader
from bperf_gui.inputs.kinds import CTF
from bperf_gui.inputs.sources import Source
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

READER_CHOICES = ("auto", "compiled", "babeltrace2")


class Opening(NamedTuple):
    source: Source
    cache: Cache
    choice: str
    progress: Progress

    def derived(self, build: Callable[[Path], None]) -> Path:
        """A folder that `build` has filled with a converted copy of the trace, now or earlier."""
        key = f"converted-2:{__version__}:{self.source.fingerprint}"
        return self.cache.folder(key, build, label=f"{self.source.shown_as} (converted)")


def open_reader(source: Source, cache: Cache, choice: str, progress: Progress) -> Reader:
    """`choice` is one of `READER_CHOICES`, and matters for CTF only."""
    if choice not in READER_CHOICES:
        raise BperfError(f"there is no reader {choice!r}; choose from {', '.join(READER_CHOICES)}")
    try:
        reader = READERS[source.format](Opening(source, cache, choice, progress))
    except BperfError as error:
        error.args = (source.explain(str(error)),)
        raise
    reader.warnings.extend(source.warnings)
    return reader


def _open_text(opening: Opening) -> Reader:
    from bperf_gui.formats.text.opening import open_text

    source = opening.source
    return open_text(source.parts[0], source.format, source.shown_as, opening.derived, opening.progress)


def _open_perf(opening: Opening) -> Reader:
    from bperf_gui.formats.perf.reader import PerfReader

    return PerfReader(opening.source.parts[0], opening.source.shown_as, opening.derived, opening.progress)


def _open_perfetto(opening: Opening) -> Reader:
    from bperf_gui.formats.perfetto.reader import PerfettoReader

    return PerfettoReader(opening.source.parts[0], opening.source.shown_as, opening.derived, opening.progress)


def _open_ctf(opening: Opening) -> Reader:
    from bperf_gui.formats.ctf.errors import UnsupportedLayout

    if opening.choice == "babeltrace2":
        return _open_with_babeltrace(opening)
    from bperf_gui.formats.ctf.reader import CtfReader

    try:
        return CtfReader(opening.source.parts)
    except UnsupportedLayout as unsupported:
        if opening.choice == "compiled":
            raise
        try:
            return _open_with_babeltrace(opening)
        except BperfError as error:
            raise BperfError(f"{unsupported}; babeltrace2 did not help: {error}") from error


def _open_with_babeltrace(opening: Opening) -> Reader:
    from bperf_gui.formats.ctf.babeltrace import BabeltraceReader

    return BabeltraceReader(opening.source.parts, opening.cache.scratch())


READERS: dict[str, Callable[[Opening], Reader]] = {
    CTF: _open_ctf,
    "perf-script": _open_text,
    "perf-data": _open_perf,
    "perfetto": _open_perfetto,
    "ftrace-text": _open_text,
    "trace-dat": _open_text,
}
"""By `Source.format`."""
