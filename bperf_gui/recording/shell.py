"""A POSIX shell on another machine, reached through the user's own command."""

import contextlib
import os
import re
import secrets
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from bperf_gui.recording import machine
from bperf_gui.recording.tracers.tracer import TOOL_PATIENCE_S, last_line
from bperf_gui.support.commands import without_secrets
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_CLOSING_PATIENCE_S = 60
# The end of its input makes the shell clean up, so that happens even if the connection breaks.
_PREAMBLE = """undo=:; trap 'trap "" HUP INT TERM PIPE; eval "$undo" >/dev/null 2>&1' EXIT
trap 'exit 1' HUP INT TERM PIPE"""


class Refused(BperfError):
    """A command failed, and the shell still listens."""


class Shell:
    """Made by `reached`."""

    def __init__(self, process: subprocess.Popen[bytes], complaints: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._orders, self._answers, self._complaints = process.stdin, process.stdout, complaints
        self._mark = secrets.token_hex(8)
        self._end = re.compile(rb"\n%s (\d+)\n" % self._mark.encode())

    def run(self, command: str, progress: Progress) -> str:
        """What it printed."""
        self._send(command)
        return self._answer(command, b"", progress)

    def succeeds(self, command: str, progress: Progress) -> bool:
        with contextlib.suppress(Refused):
            self.run(command, progress)
            return True
        return False

    def at_exit(self, command: str, progress: Progress) -> None:
        """The last one given runs first."""
        self.run(f'undo={shlex.quote(command)}"; $undo"', progress)

    def fetch(self, source: Path, target: Path, progress: Progress) -> None:
        quoted = shlex.quote(str(source))
        size = self.run(f"wc -c < {quoted}", progress).strip()
        if not size.isdecimal():
            raise BperfError(f"cannot tell the size of {source}: {last_line(size)}")
        command, left, rest = f"cat {quoted}", int(size), b""
        self._send(command)
        with target.open("xb") as copy:
            while left:
                piece = self._receive(progress)
                copy.write(piece[:left])
                rest, left = piece[left:], max(left - len(piece), 0)
        if self._answer(command, rest, progress):
            raise BperfError(f"{source} changed on its way here; the command must not use a terminal (-t)")

    def _send(self, command: str) -> None:
        line = f"{{ {command}\n}} </dev/null 2>&1; printf '\\n%s %s\\n' {self._mark} $?\n"
        with contextlib.suppress(BrokenPipeError):  # `_answer` reports why the shell ended.
            self._orders.write(os.fsencode(line))

    def _answer(self, command: str, received: bytes, progress: Progress) -> str:
        while not (end := self._end.search(received)):
            received += self._receive(progress)
        said = received[: end.start()].decode(errors="replace")
        if int(end[1]):
            raise Refused(" ".join(said.split())[:300] or f"`{command}` ended with status {int(end[1])}")
        return said

    def _receive(self, progress: Progress) -> bytes:
        began = time.monotonic()
        progress.check()
        while not select.select([self._answers], [], [], 0.1)[0]:
            progress.check()
            if time.monotonic() - began > TOOL_PATIENCE_S:
                raise BperfError(f"gave no answer in {TOOL_PATIENCE_S} s")
        if piece := os.read(self._answers.fileno(), 1 << 20):
            return piece
        self._complaints.seek(0)
        cause = last_line(self._complaints.read().decode(errors="replace"))
        raise BperfError(f"its command ended: {cause or 'it must pass its input on to a shell there'}")


@contextlib.contextmanager
def reached(command: Sequence[str], warnings: list[str], progress: Progress) -> Iterator[Shell]:
    """Only the word `sh` is added to the command, which means the same whether or not a shell parses it."""
    # Under sudo, ssh needs the calling user's keys. With no command, the shell is this program's own.
    user = machine.calling_user() if command else None
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(
                [*command, "sh"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,  # Ctrl-C must not cut the connection.
                env=os.environ | (user.environment if user else {}),
                user=user.uid if user else None,
                group=user.gid if user else None,
                extra_groups=user.groups if user else None,
            )
        except OSError as error:
            raise BperfError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            shell = Shell(process, complaints)
            shell.run(_PREAMBLE, progress)
            yield shell
        finally:
            _hang_up(process, command, warnings)


def _hang_up(process: subprocess.Popen[bytes], command: Sequence[str], warnings: list[str]) -> None:
    assert process.stdin and process.stdout
    process.stdin.close()
    process.stdout.close()
    try:
        process.wait(_CLOSING_PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shown = " ".join(without_secrets(command))  # A warning is stored with the study.
        warnings.append(f"`{shown}` did not end, so a tracer or a folder bperf-* may be left there")
