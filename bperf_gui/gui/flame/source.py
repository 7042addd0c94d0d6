"""The lines around a frame's own, where its file is at hand."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from bperf_gui.support.units import printable

MARK = "▶"
_LINES_AROUND = 6
_LARGEST_FILE = 16 << 20
_LONGEST_LINE = 200
# The JVM knows a file's path only from the root of its packages.
_SOURCE_FOLDERS = "", "src", "src/main/java", "src/main/kotlin", "src/main/scala"


def find_source(file: str, roots: Sequence[Path]) -> Path | None:
    """At its own path; or else under a root, by as much of its path's end as fits."""
    parts = [part for part in PurePosixPath(file).parts if part not in ("/", "..")]
    folders = [root / folder for root in roots for folder in _SOURCE_FOLDERS]
    tails = (folder.joinpath(*parts[at:]) for at in range(len(parts)) for folder in folders)
    for path in itertools.chain([Path(file)] if file.startswith("/") else [], tails):
        with contextlib.suppress(OSError, ValueError):
            if path.is_file() and 0 < path.stat().st_size <= _LARGEST_FILE:
                return path
    return None


def excerpt(path: Path, line: int) -> str:
    """Empty if the file cannot be read, or is too short to be the one that was compiled."""
    first = max(line - _LINES_AROUND, 1)
    with contextlib.suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        lines = list(enumerate(itertools.islice(file, first - 1, line + _LINES_AROUND), first))
        if lines and lines[-1][0] >= line:
            return "\n".join(
                f"{MARK if at == line else ' '} {at:>{len(str(lines[-1][0]))}} "
                + printable(text.rstrip().expandtabs(4)[:_LONGEST_LINE])
                for at, text in lines
            )
    return ""
