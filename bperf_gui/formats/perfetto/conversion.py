"""Converts a Perfetto trace, once, into the tables of `store.py`."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf.message import DecodeError

from bperf_gui.formats.perfetto import store
from bperf_gui.formats.perfetto.bundles import BundleWriter
from bperf_gui.formats.perfetto.packets import Packets
from bperf_gui.formats.perfetto.store import as_text
from bperf_gui.formats.reader import MAX_CPUS, Recording, date_of
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.support.units import plural

_REALTIME = 1
_COMM_LENGTH = 15


def convert(source: TraceFile, folder: Path) -> None:
    def check_size(size: int) -> None:
        source.progress.check()
        source.check_size(size, "unpack it with `traceconv decompress_packets` and open that")

    writer = store.Writer(folder)
    conversion, size = _Conversion(writer), max(source.file.stat().st_size, 1)
    with source.file.open("rb") as stream:
        # Unpacking is far quicker than converting, so a pass of its own refuses early.
        Packets(stream, check_size).unpack_all()
        stream.seek(0)
        packets = Packets(stream, check_size)
        for packet in packets:
            source.progress.report("Reading packets", stream.tell() / size)
            conversion.take(packet)
            check_size(writer.size)
    writer.flush()
    (folder / store.FACTS).write_text(json.dumps(conversion.facts(packets)), encoding="ascii")


class _Conversion:
    def __init__(self, writer: store.Writer) -> None:
        self._writer, self._bundles = writer, BundleWriter(writer)
        self._first: dict[int, int] = {}
        self._last: dict[int, int] = {}
        self._gaps = self._spoiled = self._foreign = 0
        self._gaps_by_cpu: dict[int, int] = {}
        """How many gaps in the packets there had been at each CPU's last bundle."""
        self._losses: list[tuple[int, int, int]] = []
        self._sequences: set[int] = set()
        self._machine: int | None = None
        self._pids: dict[int, int] = {}
        self._names: dict[int, str] = {}
        self._recording, self._architecture = Recording(), ""
        self._has_wrapped = self._has_filled = False

    def take(self, packet: Any) -> None:
        if packet is None:
            self._gaps += 1
            return
        kind = packet.WhichOneof("data")
        if kind == "ftrace_events" and self._machine is None:
            self._machine = packet.machine_id
        if packet.machine_id != (self._machine or 0):
            self._foreign += kind == "ftrace_events"
            return
        # A sequence's first packet is marked like this too.
        self._gaps += (
            bool(packet.previous_packet_dropped) and packet.trusted_packet_sequence_id in self._sequences
        )
        if kind == "ftrace_events":
            self._sequences.add(packet.trusted_packet_sequence_id)
            self._bundle(packet.ftrace_events)
        elif kind == "process_tree":
            self._tree(packet.process_tree)
        elif kind == "system_info":
            system = packet.system_info
            self._architecture = as_text(system.utsname.machine)
            host, kernel = as_text(system.machine_name) or None, as_text(system.utsname.release) or None
            self._recording = self._recording._replace(host=host, kernel=kernel)
        elif kind == "clock_snapshot" and not self._recording.date:
            dates = (
                date_of(clock.timestamp)
                for clock in packet.clock_snapshot.clocks
                if clock.clock_id == _REALTIME
            )
            self._recording = self._recording._replace(date=next(dates, None))
        elif kind == "trace_stats":
            self._has_wrapped |= any(buffer.chunks_overwritten for buffer in packet.trace_stats.buffer_stats)
            self._has_filled |= any(buffer.chunks_discarded for buffer in packet.trace_stats.buffer_stats)

    def _bundle(self, bundle: Any) -> None:
        cpu = bundle.cpu
        if bundle.lost_events:
            self._gaps_by_cpu[cpu] = -1
        if follows_gap := self._gaps_by_cpu.get(cpu, 0) != self._gaps:
            self._bundles.forget(cpu)
        try:
            if cpu >= MAX_CPUS:
                raise ValueError("an impossible CPU")
            times = self._bundles.write(bundle)
        except (ValueError, DecodeError):
            self._spoiled, self._gaps = self._spoiled + 1, self._gaps + 1
            return
        if times:
            if follows_gap:
                self._losses.append((cpu, self._last.get(cpu, 0), min(times)))
            self._gaps_by_cpu[cpu] = self._gaps
            self._first[cpu] = min(self._first.get(cpu, times[0]), *times)
            self._last[cpu] = max(self._last.get(cpu, 0), *times)

    def _tree(self, tree: Any) -> None:
        for process in tree.processes:
            self._belongs(process.pid, process.pid)
            if process.cmdline:
                command = as_text(process.cmdline[0])
                name = PurePosixPath(command).name if command.startswith(("/", ".")) else command
                self._names.setdefault(process.pid, name[:_COMM_LENGTH])
        for thread in tree.threads:
            self._belongs(thread.tid, thread.tgid)
            if thread.name:
                self._names[thread.tid] = as_text(thread.name)

    def _belongs(self, tid: int, pid: int) -> None:
        """The tree has no times, so a tid that was used twice has no known process."""
        self._pids[tid] = pid if self._pids.get(tid, pid) == pid > 0 else -1

    def facts(self, packets: Packets) -> dict[str, Any]:
        first, last = min(self._first.values(), default=0), max(self._last.values(), default=0)
        losses = [(cpu, min(max(start, first), end), end) for cpu, start, end in self._losses]
        if self._has_wrapped:
            losses += [(cpu, first, time) for cpu, time in self._first.items() if time > first]
        for cpu, time in self._last.items():
            if time < last and (packets.fault or self._has_filled or self._gaps_by_cpu[cpu] != self._gaps):
                losses.append((cpu, time, last))
        warnings = [f"{packets.fault}; the packets before that were read"] if packets.fault else []
        if spoiled := packets.spoiled + self._spoiled:
            warnings.append(f"is damaged: {plural(spoiled, 'packet')} cannot be read")
        if self._has_wrapped or self._has_filled:
            warnings.append(
                f"its buffer was too small, so its {'start' if self._has_wrapped else 'end'} is missing"
            )
        if self._bundles.unknown:
            lack = "of a kind that the installed package perfetto does not know"
            warnings.append(f"leaves out {plural(self._bundles.unknown, 'event')} {lack}")
        if self._foreign:
            warnings.append("holds several machines, and only the first is read")
        names = [(tid, self._writer.key(name)) for tid, name in self._names.items()]
        return {
            "types": list(self._writer.types),
            "texts": [(key, as_text(text)) for text, key in self._writer.keys.items()],
            "pids": sorted(self._pids.items()),
            "names": sorted(names),
            "losses": sorted(losses, key=lambda loss: loss[1]),
            "warnings": warnings,
            "fault": packets.fault or (warnings[0] if spoiled else None),
            "architecture": self._architecture or None,
            "recording": self._recording,
        }
