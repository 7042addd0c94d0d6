"""Asks the service again and again, and notices an answer that is far later than usual.

The URL or command may hold a secret, so no message quotes it, nor anything that it printed or answered.
"""

import base64
import contextlib
import os
import re
import shutil
import signal
import subprocess
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Protocol

from bperf_gui.recording import machine
from bperf_gui.recording.plan import split_command
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds import watching as limits
from bperf_gui.support.units import duration
from bperf_gui.watching.triggers import Alarm, Usual

_MOST_READ = 16 << 20
_FIRST_SERVER_ERROR = 500


class _Failed(Exception):
    """Its text completes "the probe failed: "."""


class _Question(Protocol):
    def ask(self) -> None:
        """Returns with the answer, or raises `_Failed`."""

    def abandon(self) -> None: ...


class _Url:
    """A new connection each time, as only that meets a full backlog. It follows no proxy or redirect."""

    def __init__(self, url: str) -> None:
        import http.client  # Late, as TLS takes long to import.

        try:
            parts = urllib.parse.urlsplit(url)
            self._address = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise BperfError("--probe: the URL's host or port is not valid") from None
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:%-]+", self._address[0]):
            raise BperfError("--probe takes a URL with http:// or https:// and a host, or a command")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._target = urllib.parse.quote(os.fsencode(target), safe="!$%&'()*+,/:;=?@[]")
        self._headers = {"User-Agent": "bperf", "Connection": "close"}
        if parts.username is not None:
            login = urllib.parse.unquote_to_bytes(os.fsencode(f"{parts.username}:{parts.password or ''}"))
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._errors = OSError, http.client.HTTPException
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        host, port = self._address
        self._connection = kind(host, port or kind.default_port, timeout=limits.LONGEST_STALL_S)

    def ask(self) -> None:
        try:
            with contextlib.closing(self._connection) as connection:
                connection.request("GET", self._target, headers=self._headers)
                with connection.getresponse() as answer:
                    answer.read(_MOST_READ)
        except TimeoutError:
            raise _Failed(f"no answer came in {limits.LONGEST_STALL_S} s") from None
        except self._errors as error:
            raise _Failed(_cause_of(error)) from None
        if answer.status >= _FIRST_SERVER_ERROR:
            raise _Failed(f"its status was {answer.status}")

    def abandon(self) -> None:
        """Its thread ends with the answer, or with the program."""


def _cause_of(error: Exception) -> str:
    if type(error).__module__ == "ssl":
        return f"TLS was refused ({getattr(error, 'reason', None) or 'no reason given'})"
    return getattr(error, "strerror", None) or "no whole answer came"


class _Command:
    """It runs under `timeout`, so that it ends even if this program is killed."""

    def __init__(self, line: str) -> None:
        try:
            words = split_command(line)
        except BperfError:
            raise BperfError("--probe: the command has a quote that is not closed") from None
        if not words or not shutil.which(words[0]):
            raise BperfError("--probe is neither an http(s):// URL nor a command whose program can be found")
        if not shutil.which("timeout"):
            raise BperfError("--probe needs the program `timeout`, of coreutils, to run a command")
        self._words = ["timeout", "-s", "KILL", str(limits.LONGEST_STALL_S), *words]
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_abandoned = threading.Lock(), False

    def ask(self) -> None:
        user, nothing = machine.calling_user(), subprocess.DEVNULL
        with self._lock:
            if self._is_abandoned:
                return
            try:
                self._process = process = subprocess.Popen(
                    self._words,
                    stdin=nothing,
                    stdout=nothing,
                    stderr=nothing,
                    start_new_session=True,
                    env=os.environ | (user.environment if user else {}),
                    user=user.uid if user else None,
                    group=user.gid if user else None,
                    extra_groups=user.groups if user else None,
                )
            except OSError as error:
                raise _Failed(f"it cannot be run ({error.strerror})") from None
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        self._kill()
        if status := process.wait():
            raise _Failed(f"it ended with status {status}")

    def _kill(self) -> None:
        """Also what it left running. Until it is collected, no other group can have its number."""
        with self._lock, contextlib.suppress(OSError):
            process, self._process = self._process, None
            if process:
                os.killpg(process.pid, signal.SIGKILL)

    def abandon(self) -> None:
        with self._lock:
            self._is_abandoned = True
        self._kill()


class Probe:
    """`tell` gets warnings, and `timed` each answer's seconds. Both are called in the probe's own thread."""

    def __init__(
        self, text: str, interval: float, tell: Callable[[str], None], timed: Callable[[float], None]
    ) -> None:
        is_url = re.match(r"\s*\w+://", text)
        self._question: _Question = _Url(text.strip()) if is_url else _Command(text)
        self._interval, self._tell, self._timed = interval, tell, timed
        self._usual, self._stopped, self._lock = Usual(), threading.Event(), threading.Lock()
        self._asked_at: float | None = None
        self._latest: Alarm | None = None
        self._unseen: Alarm | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self._keep_asking, name="bperf probe", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()
            self._question.abandon()

    def alarm(self) -> Alarm | None:
        """Also for a slow answer that came and went since the last call."""
        with self._lock:
            unseen, self._unseen = self._unseen, None
            if self._asked_at is not None:
                waiting = self._if_slow(self._asked_at, "has had no answer for")
                if waiting:
                    return waiting._replace(is_stalled=True)
            return unseen or self._latest

    def _if_slow(self, asked_at: float, verb: str) -> Alarm | None:
        seconds = time.monotonic() - asked_at
        if (median := self._usual.far_below(seconds)) is None:
            return None
        reason = f"the probe {verb} {duration(seconds * 1e9)}, where {duration(median * 1e9)} is usual"
        return Alarm("probe", reason, asked_at)

    def _keep_asking(self) -> None:
        was_failing = False
        while not self._stopped.is_set():
            self._asked_at = asked_at = time.monotonic()
            failure = ""
            try:
                self._question.ask()
            except _Failed as error:
                failure = f"the probe failed: {error}"
            seconds = time.monotonic() - asked_at
            if self._stopped.is_set():
                return
            with self._lock:
                self._asked_at = None
                self._latest = self._if_slow(asked_at, "took")
                self._unseen = self._unseen or self._latest
                is_known = bool(self._usual.median_and_high())
                if not failure:
                    self._usual.add(seconds)
                elif is_known:
                    self._latest = self._latest or Alarm("probe", failure, asked_at)
                    self._unseen = self._unseen or self._latest
            if not failure:
                self._timed(seconds)
            elif not was_failing and not is_known:
                self._tell(f"{failure}; it is no trigger until it has worked {limits.FEWEST_SAMPLES} times")
            was_failing = bool(failure)
            self._stopped.wait(max(self._interval - seconds, 0))
