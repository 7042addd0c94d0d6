"""Which entries of a folder to search for traces, and in which order."""

import contextlib
import itertools
import os
from pathlib import Path

from bperf_gui.inputs.file_names import natural_order, stem_of

_MOST_ENTRIES = 500_000
_LITTER = ("__MACOSX", "__pycache__", "node_modules", "lost+found", "site-packages", "$RECYCLE.BIN")
_DISCARDED = (".old", ".bak", ".orig")


def listing(folder: Path) -> tuple[list[str], list[str]]:
    """Its folders and its other entries, without clutter. Of one trace's forms, the best comes first."""
    folders: list[str] = []
    files: list[str] = []
    with os.scandir(folder) as entries:
        for entry in itertools.islice(entries, _MOST_ENTRIES):
            if not entry.name.startswith(".") and entry.name not in _LITTER:
                with contextlib.suppress(OSError):  # A link to itself.
                    (folders if entry.is_dir() else files).append(entry.name)
    return sorted(folders, key=natural_order), sorted(files, key=_file_order)


def _file_order(name: str) -> tuple[list[str | int], bool, int, bool, str]:
    stem = stem_of(name)
    suffixes = name[len(stem) :].lower()
    # The recording before its text, which may have been printed with rounded times.
    return (
        natural_order(stem),
        suffixes.endswith(_DISCARDED),
        suffixes.count("."),
        ".dat" not in suffixes,
        name,
    )
