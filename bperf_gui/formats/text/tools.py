"""Has `perf` and `trace-cmd` print their binary files as text."""

import os
import re
import shutil
import signal
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from bperf_gui.formats.text.conversion import TEXT, THREAD_NAMES, Source, warn
from bperf_gui.formats.text.detect import TRACE_DAT_MAGIC, sniff

_POLL_SECONDS = 0.05
_NEWEST_TRACE_DAT = 7
_PACKAGES = {
    "perf": "linux-perf on Debian, linux-tools-generic on Ubuntu, perf elsewhere",
    "trace-cmd": "the package trace-cmd",
}
# Magic, the header's size, an attribute's size, then the offset and size of the attributes and of the data.
_PERF_HEADER = "8s6Q"
_PERF_PIPE_HEADER_BYTES = 16


class _Outcome(NamedTuple):
    status: int
    complaint: str


def _run(source: Source, command: list[str], output: Path) -> _Outcome:
    """Appends what the command prints to `output`."""
    tool = shutil.which(command[0])
    if tool is None:
        raise source.refusal(f"reading it needs {command[0]}: install {_PACKAGES[command[0]]}")
    # No user's settings change the text, and no symbols are fetched.
    environment = {**os.environ, "LC_ALL": "C", "PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
    size = max(source.file.stat().st_size, 1)
    with output.open("ab") as printed, tempfile.TemporaryFile(dir=output.parent) as said:
        child = subprocess.Popen(
            [tool, *command[1:], "-i", source.file.absolute()],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=said,
            env=environment,
        )
        try:
            while child.returncode is None:
                written = output.stat().st_size
                source.check_size(written + said.tell())
                # The text's final size is unknown, so this only approaches 1.
                source.progress.report(f"Converting with {command[0]}", written / (written + size))
                try:
                    child.wait(_POLL_SECONDS)
                except subprocess.TimeoutExpired:
                    continue
        finally:
            child.kill()
            child.wait()
        said.seek(0)
        complaint = " ".join(said.read(2000).decode(errors="replace").split())
    if not shutil.disk_usage(output.parent).free:  # Neither tool notices.
        raise source.refusal("the disk is too full to convert it to text")
    if child.returncode < 0:
        complaint = f"{complaint[:200]} ({signal.strsignal(-child.returncode)})".strip()
    complaint = complaint.replace(str(source.file.absolute()), source.file.name)
    return _Outcome(child.returncode, "".join(filter(str.isprintable, complaint[:300])))


def _has_events(text: Path) -> bool:
    with text.open("rb") as stream:
        return any(not line.startswith((b"#", b"cpus=")) and sniff(line) for line in stream)


def _judge(source: Source, tool: str, outcome: _Outcome, folder: Path, cause: str | None = None) -> None:
    """A tool that gives up halfway has still printed whole events."""
    if not outcome.status and not cause:
        return
    cause = cause or f"{tool} cannot read all of it: {outcome.complaint or f'exit status {outcome.status}'}"
    if not _has_events(folder / TEXT):
        raise source.refusal(cause.replace("all of it", "it", 1))
    warn(folder, f"{cause}; the events that {tool} could print were read")


def _perf_damage(source: Source) -> str | None:
    """perf's own words for these are misleading."""
    size = source.file.stat().st_size
    with source.file.open("rb") as stream:
        header = stream.read(struct.calcsize(_PERF_HEADER))
    if len(header) < struct.calcsize(_PERF_HEADER):
        return f"is cut short at offset {size}, within its header"
    order = ">" if header.startswith(b"2ELIFREP") else "<"
    _, header_bytes, *_, data_start, data_bytes = struct.unpack(order + _PERF_HEADER, header)
    if header_bytes == _PERF_PIPE_HEADER_BYTES:
        return None
    if data_bytes == 0:
        return "was never finished: perf record was killed, or is still running"
    if data_start + data_bytes >= size:
        return f"is cut short at offset {size}, and perf keeps the descriptions of its events at the end"
    return None


def convert_perf_data(source: Source, folder: Path) -> None:
    command = ["perf", "script", "--force", "--header", "--ns", "-F", "+pid", "--show-lost-events"]
    outcome = _run(source, command, folder / TEXT)
    cause = _perf_damage(source)
    if (
        outcome.status
        and not cause
        and re.search("incompatible file|newer perf|unsupported", outcome.complaint)
    ):
        cause = (
            f"is damaged, or from a newer perf (run `perf script` where it was recorded): {outcome.complaint}"
        )
    _judge(source, "perf", outcome, folder, cause)


def convert_trace_dat(source: Source, folder: Path) -> None:
    with source.file.open("rb") as stream:
        version = stream.read(len(TRACE_DAT_MAGIC) + 4).removeprefix(TRACE_DAT_MAGIC).partition(b"\0")[0]
    _run(source, ["trace-cmd", "report", "--uname"], uname := folder / "uname.txt")
    if machine := re.search(rb"^\s*Linux .* (\w+)\s*$", uname.read_bytes(), re.MULTILINE):
        (folder / TEXT).write_bytes(b"# arch : %s\n" % machine[1])
    uname.unlink()
    # Only -l shows whether an event came from an interrupt. It cuts the threads' names, so they are listed.
    outcome = _run(source, ["trace-cmd", "report", "-t", "-l", "-N"], folder / TEXT)
    _run(source, ["trace-cmd", "dump", "--cmd-lines"], folder / THREAD_NAMES)
    cause = None
    if outcome.status and version.isdigit() and int(version) > _NEWEST_TRACE_DAT:
        cause = f"is of version {int(version)}, which needs a newer trace-cmd"
    _judge(source, "trace-cmd", outcome, folder, cause)


def thread_names(folder: Path) -> dict[int, str]:
    file = folder / THREAD_NAMES
    listed = re.findall(rb"^(\d{1,9}) (.+)$", file.read_bytes(), re.MULTILINE) if file.exists() else []
    return {int(tid): name.decode(errors="replace") for tid, name in listed}
