"""What the API's functions accept, turned into what the layers below take."""

import os
from collections.abc import Callable
from pathlib import Path

from bperf_gui.support.errors import BperfError

PathLike = str | os.PathLike[str]
OnProgress = Callable[[str, float], None]
"""Called with the current step and the fraction done. Any thread may call it."""

_READERS = ("auto", "compiled", "babeltrace2")


def as_path(path: PathLike) -> Path:
    return Path(path).expanduser()


def as_process(process: str | int | None) -> str | None:
    return None if process is None else str(process)


def as_reader(reader: str) -> str:
    if reader not in _READERS:
        raise BperfError(f"there is no reader {reader!r}; choose from {', '.join(_READERS)}")
    return reader
