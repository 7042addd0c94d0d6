"""What the conversions to plain text share."""

from pathlib import Path

# A converted copy is a folder of these.
TEXT = "trace.txt"
WARNING = "warning.txt"
THREAD_NAMES = "thread-names.txt"


def warn(folder: Path, warning: str) -> None:
    """The warning is kept with the copy, so that it is given whenever the copy is read."""
    (folder / WARNING).write_text(warning, encoding="utf-8")
