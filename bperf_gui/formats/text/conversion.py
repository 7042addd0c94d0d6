"""What the conversions to plain text share."""

from pathlib import Path
from typing import NamedTuple

from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

# A converted copy is a folder of these.
TEXT = "trace.txt"
WARNING = "warning.txt"
THREAD_NAMES = "thread-names.txt"

LARGEST_TEXT = 64 << 30


class Source(NamedTuple):
    file: Path
    shown_as: str
    progress: Progress

    def refusal(self, cause: str) -> BperfError:
        return BperfError(f"{self.shown_as}: {cause}")

    def check_size(self, text_bytes: int) -> None:
        if text_bytes > LARGEST_TEXT:
            raise self.refusal(f"comes to more than {LARGEST_TEXT >> 30} GiB of text")


def warn(folder: Path, warning: str) -> None:
    """The warning is kept with the copy, so that it is given whenever the copy is read."""
    (folder / WARNING).write_text(warning, encoding="utf-8")
