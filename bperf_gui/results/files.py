"""Reads all the files of one run. A bad one costs a warning."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bperf_gui.results.model import Results, Unreadable, left_out
from bperf_gui.results.reading import NoResults, joined, read_file, read_text
from bperf_gui.results.text import Text, opened
from bperf_gui.support.progress import Progress

# The output before a title may lack its line's end.
_TITLE = re.compile(r"# (load-\d+(?:-run-\d+)?|trace|warm-up at load \w+)\n")


def read_all(
    files: Sequence[tuple[Path, str]], section: str | None, progress: Progress
) -> tuple[Results | None, list[str]]:
    """Each file comes with its name as shown. With a `section`, only that part of a `workload.log` counts."""
    parts, warnings = [], []
    for file, shown in files:
        name = shown if section is None else f"{shown}, under `# {section}`"
        try:
            read = read_file(file, progress) if section is None else _read_section(file, section, progress)
            parts.append(replace(read, file=name))
        except Unreadable as cause:
            # A workload need not be a load tester.
            if section is None or not isinstance(cause, NoResults):
                warnings.append(left_out(name, cause))
    try:
        return joined(parts), warnings
    except Unreadable as cause:
        return None, [*warnings, left_out(" and ".join(part.file for part in parts), cause)]


def _read_section(log: Path, title: str, progress: Progress) -> Results:
    kept: list[str] = []
    current = None
    with opened(log, progress) as text:
        for lines in text:
            pieces = _TITLE.split(lines)
            for under, output in zip([current, *pieces[1::2]], pieces[::2], strict=True):
                current = under
                if under == title:
                    kept.append(output)
    return read_text(Text(io.StringIO("".join(kept)), progress))
