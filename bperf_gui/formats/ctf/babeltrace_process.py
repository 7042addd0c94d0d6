"""Runs babeltrace2's Python bindings in a child process, since they abort on some bad input."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bperf_gui.formats.ctf import babeltrace_child
from bperf_gui.formats.ctf.compiler import NAMED_ELEMENTS
from bperf_gui.formats.ctf.metadata import is_ctf2, metadata_text
from bperf_gui.formats.ctf.packets import MAGIC
from bperf_gui.formats.ctf.parts import stream_files
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

INTERPRETERS = (sys.executable, "/usr/bin/python3")
_SIGNATURE = "/* CTF 1.8 */"
_MAGICS = tuple(MAGIC.to_bytes(4, order) for order in ("little", "big"))
_POLL_SECONDS = 0.1
_USUAL_GROWTH = 4
"""How many times larger the spool is than the streams."""


class Bindings(NamedTuple):
    python: str
    version: str


@functools.cache
def find_bindings(interpreters: tuple[str, ...]) -> Bindings:
    for python in interpreters:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            # With -c, the current folder would come first on the path, and it may be a trace's.
            probe = [python, "-c", "import sys; del sys.path[0]; import bt2; print(bt2.__version__)"]
            version = subprocess.run(probe, capture_output=True, text=True, check=True, timeout=30).stdout
            return Bindings(python, version.strip())
    raise BperfError(
        "babeltrace2's Python bindings are not installed (Debian, Ubuntu: sudo apt install python3-bt2)"
    )


def _staged(folder: Path, stage: Path) -> int:
    """Shows babeltrace2 the folder without the stray files that it would fail on. Gives its streams' size."""
    text = metadata_text(folder / "metadata")
    starts = {}
    for file in stream_files(folder):
        with file.open("rb") as stream:
            starts[file] = stream.read(4)
    files = [file for file, start in starts.items() if start in _MAGICS or ("magic" not in text and start)]
    stage.mkdir(exist_ok=True)
    (stage / "metadata").write_text(text if is_ctf2(text) else f"{_SIGNATURE}\n{text}", encoding="utf-8")
    for file in files:
        (stage / file.name).unlink(missing_ok=True)
        (stage / file.name).symlink_to(file.absolute())
    return sum(file.stat().st_size for file in files)


def convert(bindings: Bindings, folders: Sequence[Path], spool: Path, progress: Progress) -> Any:
    """Fills `spool`, works in its folder, and gives the child's summary."""
    summary, log = spool.with_name("summary"), spool.with_name("log")
    stages = [spool.with_name(f"part-{index}") for index in range(len(folders))]
    try:
        sizes = [_staged(folder, stage) for folder, stage in zip(folders, stages, strict=True)]
        inputs = [stage for stage, size in zip(stages, sizes, strict=True) if size]
        command = [bindings.python, babeltrace_child.__file__, spool, summary, str(NAMED_ELEMENTS), *inputs]
        spool.touch()
        with log.open("wb") as errors:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors)  # type: ignore[arg-type]
        try:
            while child.returncode is None:
                progress.report(
                    "Reading with babeltrace2", spool.stat().st_size / (1 + _USUAL_GROWTH * sum(sizes))
                )
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        finally:
            child.kill()
            child.wait()
        if child.returncode == 0:
            return json.loads(summary.read_bytes())
        said = log.read_bytes()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
    except OSError as cause:
        raise BperfError(f"{cause.filename or folders[0]} cannot be used: {cause.strerror}") from None
    for folder, stage in zip(folders[::-1], stages[::-1], strict=True):
        said = said.replace(str(stage), str(folder))
    cause_shown = (
        f"it crashed ({signal.strsignal(-child.returncode)})" if child.returncode < 0 else said[:400]
    )
    whole = os.path.commonpath([folder.absolute() for folder in folders])
    raise BperfError(f"babeltrace2 {bindings.version} cannot read {whole}: {cause_shown}")
