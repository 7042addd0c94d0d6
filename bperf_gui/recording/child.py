"""A workload or a server, run under a keeper."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.tracers.tracer import last_line
from bperf_gui.support.errors import BperfError

_KEEPER = Path(__file__).with_name("keeper.py")
_TAIL_BYTES = 4096


class ExitedWithError(BperfError):
    """The command ran, and ended by itself."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Child:
    """Made by `kept`. The keeper is up before `start`, so that its own start is not in the trace."""

    def __init__(self, role: str, command: Sequence[str], keeper: subprocess.Popen[bytes], log: Path) -> None:
        assert keeper.stdin and keeper.stdout
        self._role, self._command, self._log = role, command, log
        self._orders, self._answers = keeper.stdin, keeper.stdout
        self._log_start = log.stat().st_size
        self._ended = False
        self._answer()

    def _answer(self) -> int | str:
        line = self._answers.readline()
        if not line:
            raise self._failure("lost its supervisor")
        return json.loads(line)

    def start(self, environment: Mapping[str, str]) -> None:
        user = machine.calling_user()
        order: dict[str, object] = {
            "args": self._command,
            "env": {**os.environ, **(user.environment if user else {}), **environment},
        }
        if user:
            with contextlib.suppress(OSError):  # So that the command may open /dev/stdout anew.
                os.chown(self._log, user.uid, user.gid, follow_symlinks=False)
            order |= {"user": user.uid, "group": user.gid, "extra_groups": user.groups}
        self._orders.write(json.dumps(order).encode() + b"\n")

    def has_ended(self) -> bool:
        """Raises if it ended badly."""
        if not self._ended and select.select([self._answers], [], [], 0)[0]:
            self._ended = True
            status = self._answer()
            if isinstance(status, str):
                raise self._failure(f"cannot be run: {status}")
            if status < 0:
                raise self._failure(f"was ended by signal {-status} ({signal.strsignal(-status)})")
            if status:
                raise ExitedWithError(str(self._failure(f"ended with status {status}")), status)
        return self._ended

    def _failure(self, what: str) -> BperfError:
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - _TAIL_BYTES))
            said = last_line(log.read().decode(errors="replace"))
        return BperfError(f"{self._role} {self._command[0]!r} {what}" + (f": {said}" if said else ""))


@contextlib.contextmanager
def kept(role: str, command: Sequence[str], log: Path) -> Iterator[Child]:
    """On leaving, nothing that the command started still runs. Its output is added to `log`."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-I", "-S", str(_KEEPER)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
        ) as keeper,
    ):
        try:
            yield Child(role, command, keeper, log)
        finally:
            keeper.communicate()
