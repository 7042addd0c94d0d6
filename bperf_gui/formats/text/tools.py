"""Has `trace-cmd` print its binary files as text."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from bperf_gui.formats.text.conversion import TEXT, THREAD_NAMES, warn
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.inputs.signatures import TRACE_DAT_MAGIC, sniff
from bperf_gui.support.cache.store import mark_tentative

_POLL_SECONDS = 0.05
_NEWEST_TRACE_DAT = 7
# The version, the byte order, the sizes of a long and of a page, then the algorithm's name.
_COMPRESSION = re.compile(rb"7\0.{6}(?!none)(\w{1,16})\0", re.DOTALL)
_CANNOT_RUN = 127
_LOOKED_AT = 1 << 16
# Other signals come from outside, and say nothing about the file.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE)


class _Outcome(NamedTuple):
    status: int
    complaint: str


def _run(source: TraceFile, command: list[str], output: Path) -> _Outcome:
    """Appends what the command prints to `output`."""
    tool = shutil.which(command[0])
    if tool is None:
        raise source.refusal(f"reading it needs {command[0]}: install the package {command[0]}")
    environment = {**os.environ, "LC_ALL": "C"}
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
                source.check_size(
                    written + said.tell(), "print it with `trace-cmd report -t -l` and open that"
                )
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
        remarks = said.read(_LOOKED_AT).decode(errors="replace").splitlines()
    complaint = " ".join(" ".join(line for line in remarks if "kallsyms" not in line).split())
    if not shutil.disk_usage(output.parent).free:  # trace-cmd ignores write errors.
        raise source.refusal("the disk is too full to convert it to text")
    if child.returncode < 0 and -child.returncode not in _CRASHES:
        source.progress.check()
        raise source.refusal(f"{command[0]} was stopped ({signal.strsignal(-child.returncode)}); try again")
    if child.returncode < 0:
        complaint = f"{complaint[:200]} ({signal.strsignal(-child.returncode)})".strip()
    complaint = complaint.replace(str(source.file.absolute()), source.file.name)
    return _Outcome(child.returncode, "".join(filter(str.isprintable, complaint[:300])))


def _has_events(text: Path) -> bool:
    with text.open("rb") as stream:
        return any(not line.startswith((b"#", b"cpus=")) and sniff(line) for line in stream)


def _salvage(source: TraceFile, folder: Path, cause: str) -> None:
    """A tool that gives up halfway has still printed whole events. The fault may be the tool's."""
    if not _has_events(folder / TEXT):
        raise source.refusal(cause)
    mark_tentative(folder)
    warn(folder, f"{cause}; only the events before that were read")


def convert_trace_dat(source: TraceFile, folder: Path) -> None:
    header = _start_of(source.file).removeprefix(TRACE_DAT_MAGIC)
    version = header[:4].partition(b"\0")[0]
    _run(source, ["trace-cmd", "report", "--uname"], folder / TEXT)
    uname = re.search(rb"^\s*Linux (\S+) (\S+) (?:.* )?(\w+)\s*$", _start_of(folder / TEXT), re.MULTILINE)
    stated = b"# hostname : %s\n# os release : %s\n# arch : %s\n" % uname.groups() if uname else b""
    (folder / TEXT).write_bytes(stated)
    # Only -l shows whether an event came from an interrupt. It cuts the threads' names, so they are listed.
    outcome = _run(source, ["trace-cmd", "report", "-t", "-l", "-N"], folder / TEXT)
    _run(source, ["trace-cmd", "dump", "--cmd-lines"], folder / THREAD_NAMES)
    # A file that is cut before its list of CPUs makes trace-cmd end quietly.
    has_cpus = re.search(rb"^cpus=[1-9]", _start_of(folder / TEXT), re.MULTILINE)
    if outcome.status and version.isdigit() and int(version) > _NEWEST_TRACE_DAT:
        raise source.refusal(f"is of version {int(version)}, which needs a newer trace-cmd")
    if outcome.status and "reading header" in outcome.complaint and (packed := _COMPRESSION.match(header)):
        lack = f"this trace-cmd cannot read version 7 with {packed[1].decode()} compression"
        raise source.refusal(f"is cut short or damaged, or {lack}")
    if outcome.status == _CANNOT_RUN:
        raise source.refusal(f"reading it needs trace-cmd, which does not start: {outcome.complaint}")
    if outcome.status or not (has_cpus or _has_events(folder / TEXT)):
        said = f" (trace-cmd says: {outcome.complaint})" if outcome.complaint else ""
        _salvage(source, folder, f"is cut short or damaged, or trace-cmd failed{said}")


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_LOOKED_AT)


def thread_names(folder: Path) -> dict[int, str]:
    file = folder / THREAD_NAMES
    listed = re.findall(rb"^(\d{1,9}) (.+)$", file.read_bytes(), re.MULTILINE) if file.exists() else []
    return {int(tid): name.decode(errors="replace") for tid, name in listed}
