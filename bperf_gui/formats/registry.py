"""Which reader opens which format. Each is imported when it is first needed."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bperf_gui import __version__
from bperf_gui.formats.reader import Reader
from bperf_gui.formats.trace_file import Build, TraceFile
from bperf_gui.inputs.kinds import CTF
from bperf_gui.inputs.sources import Source
from bperf_gui.inputs.stamps import require_unchanged
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

READER_CHOICES = ("auto", "compiled", "babeltrace2")


class Opening(NamedTuple):
    source: Source
    cache: Cache
    choice: str
    progress: Progress

    def file(self) -> TraceFile:
        source = self.source
        return TraceFile(
            source.parts[0], source.shown_as, self._derived, self.progress, source.stamps, source.allowance
        )

    def _derived(self, build: Build) -> Path:
        def checked(folder: Path) -> None:
            build(folder)
            require_unchanged(self.source.stamps)

        key = f"converted-3:{__version__}:{self.source.fingerprint}"
        return self.cache.folder(key, checked, label=f"{self.source.shown_as} (converted)")


def open_reader(source: Source, cache: Cache, choice: str, progress: Progress) -> Reader:
    """`choice` is one of `READER_CHOICES`, and matters for CTF only."""
    if choice not in READER_CHOICES:
        raise BperfError(f"there is no reader {choice!r}; choose from {', '.join(READER_CHOICES)}")
    try:
        # What was read before, or cached, points into the files as they were then.
        require_unchanged(source.stamps)
        reader = READERS[source.format](Opening(source, cache, choice, progress))
    except BperfError as error:
        error.args = (source.explain(str(error)),)
        raise
    reader.warnings.extend(source.warnings)
    return reader


def _open_text(opening: Opening) -> Reader:
    from bperf_gui.formats.text.opening import open_text

    return open_text(opening.file(), opening.source.format)


def _open_perf(opening: Opening) -> Reader:
    from bperf_gui.formats.perf.reader import PerfReader

    return PerfReader(opening.file())


def _open_perfetto(opening: Opening) -> Reader:
    from bperf_gui.formats.perfetto.reader import PerfettoReader

    return PerfettoReader(opening.file())


def _open_ctf(opening: Opening) -> Reader:
    from bperf_gui.formats.ctf.errors import UnsupportedLayout

    if opening.choice == "babeltrace2":
        return _open_with_babeltrace(opening)
    from bperf_gui.formats.ctf.reader import CtfReader

    try:
        return CtfReader(opening.source.parts, opening.source.stamps)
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
