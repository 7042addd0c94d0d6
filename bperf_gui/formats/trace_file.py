"""What the reader of a trace in one file is given."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bperf_gui.inputs.archives import MAX_UNPACKED, unpacks_too_far
from bperf_gui.inputs.stamps import Stamps
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

Build = Callable[[Path], None]


class TraceFile(NamedTuple):
    file: Path
    """Or the folder of `perf record --threads`."""
    shown_as: str
    derived: Callable[[Build], Path]
    """`derived(build)` returns a folder that `build` has filled with a converted copy, now or earlier."""
    progress: Progress
    stamps: Stamps
    allowance: int = MAX_UNPACKED

    def refusal(self, cause: str) -> BperfError:
        return BperfError(f"{self.shown_as}: {cause}")

    def check_size(self, unpacked_bytes: int, remedy: str) -> None:
        if unpacked_bytes > self.allowance:
            raise unpacks_too_far(self.shown_as, remedy)
