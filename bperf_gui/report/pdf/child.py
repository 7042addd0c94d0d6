"""Draws a PDF in a process of its own, on behalf of a thread that is not the main one.

Drawing connects and destroys QObjects with the GIL held. The window's thread may hold the same Qt mutex
while it waits for the GIL, and then both would wait for ever.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bperf_gui.support.errors import BperfError

_REFUSED = 2


def draw_in_child(file: Path, write: Callable[[], None]) -> None:
    """`write` writes this file, and must pickle."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps(write),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the window.
    )
    if child.returncode == _REFUSED:
        raise BperfError(os.fsdecode(child.stdout))
    if child.returncode:
        raise BperfError(f"{file}: not written, as drawing it failed with status {child.returncode}")


if __name__ == "__main__":
    try:
        pickle.load(sys.stdin.buffer)()
    except BperfError as error:
        sys.stdout.buffer.write(os.fsencode(str(error)))
        sys.exit(_REFUSED)
