"""One rbspy, which reads the stack of whichever thread of a Ruby process holds its lock, or held it last.

It names a thread by its `pthread_t`, and writes through gzip, so its readings arrive late.
"""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import time
import zlib

from bperf_gui.recording import machine
from bperf_gui.recording.processes import Process
from bperf_gui.recording.runtimes.sampler import Reading, Sampler, wall_clocks_lead
from bperf_gui.recording.tracers.stacks import SAMPLES_PER_S
from bperf_gui.state.stacks.script_file import ScriptFrame

_PATIENCE_S = 20
_PIPE_BYTES = 1 << 20
_GZIP = 16 + zlib.MAX_WBITS
_SAMPLE = re.compile(
    rb'{"trace":(\[.+\]),"pid":\d+,"thread_id":(\d+),"time":{"secs_since_epoch":(\d+),"nanos_since_epoch":(\d+)}'
)
# Where the kernel's id lies in what a `pthread_t` points to: in glibc on x86-64 and arm64, and in musl.
_TID_OFFSETS = 720, 208, 48, 32


class Rbspy(Sampler):
    tool, language = "rbspy", "Ruby"

    def __init__(self, program: str, process: Process) -> None:
        super().__init__(process)
        target = ["--nonblocking", f"--pid={process.pid}"]
        outlet, its_end = os.pipe()
        os.set_blocking(outlet, False)
        with contextlib.suppress(PermissionError):  # Its last block must fit in while we wait for its end.
            fcntl.fcntl(outlet, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._pipe = os.fdopen(outlet, "rb", buffering=0)
        outputs = ["--silent", f"--raw-file=/dev/fd/{its_end}", "--format=summary", f"--file={os.devnull}"]
        try:
            self._child = _started([program, "record", *target, f"--rate={SAMPLES_PER_S}", *outputs], its_end)
            # Only a single reading tells in time whether the process can be read.
            self._trial = _started([program, "snapshot", *target])
        finally:
            os.close(its_end)
        self.tid = self._child.pid
        self._unpacker, self._line = zlib.decompressobj(_GZIP), b""
        self._last_read = time.monotonic_ns()

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def readings(self) -> list[Reading]:
        self._note_threads()
        self.has_read |= self._trial.poll() == 0
        if not self.has_ended:  # It starts the thread that reads last.
            self.tid = [self.tid, *Process(self._child.pid).threads()][-1]
        *lines, self._line = (self._line + self._unpacker.decompress(self._pipe.read() or b"")).split(b"\n")
        samples = list(filter(None, map(_SAMPLE.match, lines)))
        tids = {thread: self._tid_of(int(thread)) for thread in {sample[2] for sample in samples}}
        readings, lead = [], wall_clocks_lead()
        for sample in samples:
            read = int(sample[3]) * 1_000_000_000 + int(sample[4]) - lead
            if (tid := tids[sample[2]]) and self._last_read <= read:
                readings.append(Reading(self._last_read, read, tid, sample[1]))
            self._last_read = read
        return self._trusted(readings)

    def _tid_of(self, pthread: int) -> int | None:
        with (
            contextlib.suppress(OSError, OverflowError),
            (machine.PROC / str(self.process.pid) / "mem").open("rb", buffering=0) as memory,
        ):
            words = (os.pread(memory.fileno(), 4, pthread + offset) for offset in _TID_OFFSETS)
            tids = {self._tids.get(int.from_bytes(word, "little")) for word in words} - {None}
            # In a container ids are small numbers, which another field may have too.
            return tids.pop() if len(tids) == 1 else None
        return None

    def frames(self, stack: bytes) -> list[ScriptFrame] | None:
        with contextlib.suppress(ValueError, TypeError, LookupError):
            # A function that is written in C has no line, and mostly no name.
            return [
                ScriptFrame(_file_of(frame), frame["name"], frame["lineno"])
                for frame in reversed(json.loads(stack))
                if frame["lineno"] and frame["lineno"] < 2**31
            ]
        return None

    def stop(self) -> None:
        self._child.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_PATIENCE_S)

    def close(self) -> None:
        for child in self._child, self._trial:
            child.kill()
            child.wait()
        self._pipe.close()


def _file_of(frame: dict[str, str]) -> str:
    """Code that went through `eval`, as a `config.ru` does, has "unknown" for its absolute path."""
    absolute = frame["absolute_path"] or ""
    return absolute if absolute.startswith("/") else frame["relative_path"]


def _started(command: list[str], *descriptors: int) -> subprocess.Popen[bytes]:
    nothing = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=nothing, stdout=nothing, stderr=nothing, pass_fds=descriptors, start_new_session=True
    )
