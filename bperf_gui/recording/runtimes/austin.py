"""One Austin, which reads the stacks of one Python process from its memory and never stops it.

Austin prints no times. So it writes line by line into a socket, and the kernel stamps each write.
"""

import contextlib
import fcntl
import os
import re
import shutil
import socket
import struct
import subprocess
import sysconfig
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.recording.processes import Process
from bperf_gui.recording.runtimes.sampler import Reading, Sampler, wall_clocks_lead
from bperf_gui.recording.tracers.stacks import SAMPLES_PER_S
from bperf_gui.state.stacks.script_file import ScriptFrame

VERSIONS = range(9, 14)
"""The minor versions of Python 3 that it is trusted with."""
_SO_SNDBUFFORCE, _SO_TIMESTAMPNS = 32, 35
_TIMESPEC = struct.Struct("ll")
_BACKLOG_BYTES = 16 << 20
# The kernel charges a short line several times its length.
_FULLEST = 1 / 16
_SAMPLE = re.compile(rb"P\d+;T\d+:(\d+);(.+) \d+")
_FRAME = re.compile(r"(.+):([^:]+):(\d{1,9})")


def austin_command() -> list[str] | None:
    """None if a program is missing."""
    # Under sudo, the PATH lacks the folders that pip installs into. The second is that of `--target`.
    folders = sysconfig.get_path("scripts"), Path(__file__).parents[3] / "bin", *os.get_exec_path()
    austin = shutil.which("austin", path=os.pathsep.join(map(str, folders)))
    if not austin or not shutil.which("stdbuf"):
        return None
    interval = f"--interval={1_000_000 // SAMPLES_PER_S}"
    # With a heap it copies a thread's frames in one system call, and not in one each.
    return ["stdbuf", "--output=L", austin, "--pipe", interval, "--heap=4", "--timeout=2s"]


class Austin(Sampler):
    tool, language = "Austin", "Python"

    def __init__(self, command: list[str], process: Process) -> None:
        super().__init__(process)
        self._line, self._line_began, self._last_line_ended = b"", 0, time.monotonic_ns()
        self._socket, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with its_end:
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            self._socket.setblocking(False)
            for option in socket.SO_SNDBUF, _SO_SNDBUFFORCE:
                with contextlib.suppress(PermissionError):
                    its_end.setsockopt(socket.SOL_SOCKET, option, _BACKLOG_BYTES)
            self._room = its_end.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
            self._child = subprocess.Popen(
                [*command, f"--pid={process.pid}"],
                stdin=subprocess.DEVNULL,
                stdout=its_end.fileno(),
                stderr=subprocess.DEVNULL,
                env=os.environ | {"AUSTIN_NO_LOGGING": "1"},
                start_new_session=True,
            )
        self.tid = self._child.pid

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def readings(self) -> list[Reading]:
        """They stay in the socket while it has room, as parsing them would cost the traced CPUs."""
        if self._is_contained:
            self._note_threads()
        is_lost = not self._still_has_its_process()
        (backlog,) = struct.unpack("i", fcntl.ioctl(self._socket, termios.FIONREAD, bytes(4)))
        if self.has_read and not is_lost and not self.has_ended and backlog < self._room * _FULLEST:
            return []
        readings = list(self._drain())
        self.has_read |= bool(readings)
        return self._trusted(readings)

    def frames(self, stack: bytes) -> list[ScriptFrame] | None:
        """Austin marks a frame that changed meanwhile."""
        found = [_FRAME.fullmatch(frame) for frame in stack.decode(errors="replace").split(";")]
        frames = [ScriptFrame(frame[1], frame[2], int(frame[3])) for frame in found if frame]
        return frames if all(found) else None

    def _drain(self) -> Iterator[Reading]:
        lead = wall_clocks_lead()
        while True:
            try:
                part, stamps, _, _ = self._socket.recvmsg(1 << 16, socket.CMSG_SPACE(_TIMESPEC.size))
            except BlockingIOError:
                return
            if not part:
                return
            seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
            written = seconds * 1_000_000_000 + nanoseconds - lead
            self._line_began = self._line_began if self._line else written
            *lines, self._line = (self._line + part).split(b"\n")
            for sample in filter(None, map(_SAMPLE.fullmatch, lines)):
                tid = self._tids.get(int(sample[1])) if self._is_contained else int(sample[1])
                if tid and tid < 2**31:
                    yield Reading(self._last_line_ended, self._line_began, tid, sample[2])
            if lines:
                self._last_line_ended = written

    def stop(self) -> None:
        self._child.kill()  # Austin passes a gentler signal on.
        self._child.wait()

    def close(self) -> None:
        self.stop()
        self._socket.close()
