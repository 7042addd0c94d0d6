"""`--names`: runs a sniffer on each machine, and reduces what it sends. No packet reaches a disk."""

import contextlib
import json
import os
import queue
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from bperf_gui.inputs.file_names import file_beside
from bperf_gui.names.file import FOLDER, Miss, write_names
from bperf_gui.names.log import Log
from bperf_gui.names.packets import Reassembler
from bperf_gui.recording import machine, sniffer
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers.tracer import TOOL_PATIENCE_S, last_line
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

BACKLOG_BYTES = 256 << 20
_PACKET_HEADER = struct.Struct("=IIIII6xH")  # tpacket3_hdr: next, s, ns, captured, length, offset of IP
_CLOSING_PATIENCE_S = 5
_LOCAL = ""


class Capture:
    """One machine's. It lasts for all runs, so that what a connection set up in one is known in the next."""

    def __init__(self, process: subprocess.Popen[bytes], complaints: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._orders, self._records, self._complaints = process.stdin, process.stdout, complaints
        self._log = Log()
        self._reports: queue.SimpleQueue[dict[str, int] | Exception] = queue.SimpleQueue()
        self._go_on = threading.Semaphore(0)
        self._is_closed, self._blocks = False, 0
        self._reader = threading.Thread(target=self._read, name="names", daemon=True)
        self._reader.start()

    def _read(self) -> None:
        reassembler = Reassembler(self._log)
        try:
            # A login script may print something first.
            while (line := self._records.readline(4096)) and not line.endswith(sniffer.GREETING):
                pass
            while not self._is_closed:
                kind, ring, offset, length = sniffer.RECORD.unpack(self._records.read(sniffer.RECORD.size))
                body = self._records.read(min(length, sniffer.BLOCK_BYTES))
                if kind == sniffer.BLOCK:
                    _read_block(reassembler, ring, offset, body)
                    self._blocks += 1
                else:
                    self._reports.put(json.loads(body))
                    self._go_on.acquire()  # The log is the caller's meanwhile.
        except Exception as error:
            self._reports.put(error)

    @contextlib.contextmanager
    def _caught_up(self, order: bytes, progress: Progress) -> Iterator[dict[str, int]]:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._orders.fileno(), order)
        heard = self._blocks
        while not wait_until(lambda: not self._reports.empty(), progress, TOOL_PATIENCE_S):
            if heard == self._blocks:
                raise BperfError(f"the capture gave no answer in {TOOL_PATIENCE_S} s")
            heard = self._blocks
        if isinstance(report := self._reports.get(), Exception):
            self._complaints.seek(0)
            said = last_line(self._complaints.read().decode(errors="replace"))
            raise BperfError(said or f"the capture ended ({type(report).__name__})")
        try:
            yield report
        finally:
            self._go_on.release()

    def start(self, script: bytes, progress: Progress) -> None:
        with self._caught_up(script, progress):
            pass

    def begin(self, progress: Progress) -> None:
        with self._caught_up(b"hold\n", progress):
            self._log.forget()

    def save(self, trace: Path, progress: Progress) -> str:
        """Writes the names beside the trace. Says what a user should know of them, if anything."""
        with self._caught_up(b"release\n", progress) as counters:
            self._log.counters.update(counters)
            taken = self._log.take(_clock_offset(trace))
        write_names(file_beside(trace, FOLDER), taken)
        if skipped := taken.counters.get(Miss.SKIPPED_PACKETS):
            return f"there was too much traffic to name it all; {skipped:,} packets were skipped"
        if taken.names:
            return ""
        ports = ", ".join(map(str, taken.encrypted_ports[:4]))
        cause = f"TLS (port {ports})" if ports else "TLS, Unix sockets or other protocols"
        return f"nothing could be named; --names cannot read {cause}"

    def close(self) -> None:
        self._is_closed = True
        self._go_on.release()
        self._reader.join(_CLOSING_PATIENCE_S)


def _read_block(reassembler: Reassembler, ring: int, offset_ns: int, block: bytes) -> None:
    _, count, at, _ = sniffer.BLOCK_HEADER.unpack_from(block)
    for _ in range(min(count, len(block) // _PACKET_HEADER.size)):
        step, seconds, nanoseconds, captured, length, start = _PACKET_HEADER.unpack_from(block, at)
        packet = block[at + start : at + start + captured]
        reassembler.read(ring, seconds * 1_000_000_000 + nanoseconds - offset_ns, packet, length)
        at += step


def _clock_offset(trace: Path) -> int:
    """perf and ftrace are told to use the monotonic clock. LTTng adds an offset to it."""
    metadata = next(trace.rglob("metadata"), None) if trace.is_dir() else None
    if metadata is None:
        return 0
    from bperf_gui.formats.ctf.metadata import read_metadata  # Late: few recordings need it.

    return next((stream.clock.ns(0) for stream in read_metadata(metadata).streams.values()), 0)


def sniffer_command(python: str) -> list[str]:
    """Its last word marks it as ours, so that it is not sampled as a service."""
    return [
        python,
        "-I",
        "-S",
        "-c",
        Path(sniffer.__file__).read_text(),
        str(BACKLOG_BYTES),
        sniffer.__name__,
    ]


@contextlib.contextmanager
def _capturing(host_command: Sequence[str], progress: Progress) -> Iterator[Capture]:
    user = machine.calling_user() if host_command else None  # Under sudo, ssh needs the calling user's keys.
    script = f"exec {shlex.join(sniffer_command('python3'))}\n" if host_command else ""
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(
                [*host_command, "sh"] if host_command else sniffer_command(sys.executable),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,
                env=os.environ | (user.environment if user else {}),
                user=user.uid if user else None,
                group=user.gid if user else None,
                extra_groups=user.groups if user else None,
            )
        except OSError as error:
            raise BperfError(f"cannot run {error.filename}: {error.strerror}") from None
        with process:
            capture = Capture(process, complaints)
            try:
                capture.start(script.encode(), progress)
                yield capture
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                assert process.stdin
                process.stdin.close()
                capture.close()


class Captures:
    """Those of all machines. One that fails after its start costs its names, and never a trace."""

    def __init__(
        self, plan: RecordingPlan, held: contextlib.ExitStack, warnings: list[str], progress: Progress
    ) -> None:
        self._warnings = warnings
        self._by_host: dict[str, Capture] = {}
        if not plan.remote_only:
            try:
                self._by_host[_LOCAL] = held.enter_context(_capturing((), progress))
            except BperfError as error:
                raise BperfError(f"--names needs root, or CAP_NET_RAW: {error}") from None
        for host in plan.hosts:
            with self._or_warning(host.name, "; --names needs root and python3 there"):
                self._by_host[host.name] = held.enter_context(_capturing(host.command, progress))

    @contextlib.contextmanager
    def _or_warning(self, host: str, advice: str = "") -> Iterator[None]:
        try:
            yield
        except BperfError as error:
            self._by_host.pop(host, None)
            self._warnings.append(f"{host or 'this machine'} gives no names: {error}{advice}")

    def begin(self, progress: Progress) -> None:
        for host, capture in list(self._by_host.items()):
            with self._or_warning(host):
                capture.begin(progress)

    def save(self, folder: Path, others: dict[str, str], local: str, progress: Progress) -> None:
        """The traces of the other hosts and of this machine go by their paths in the study's folder."""
        traces = others | {_LOCAL: local}
        for host, capture in list(self._by_host.items()):
            with self._or_warning(host):
                if remark := capture.save(folder / traces[host], progress):
                    self._warnings.append(f"{traces[host]}: {remark}")
