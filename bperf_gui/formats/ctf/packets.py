"""Finds the packets of one stream file, and finds them again after damage."""

import contextlib
import os
import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.model import FieldRole, integers_with
from bperf_gui.formats.ctf.parts import Channel, CtfFolder
from bperf_gui.formats.ctf.values import OutOfBytes, Undecodable, ValueReader
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.inputs.stamps import Stamp, Stamps
from bperf_gui.support.plain_files import has_content

MAGIC = 0xC1FC1FC1
_HEADER_READS = (256, 1 << 16)
_SEARCH_BYTES = 1 << 18
_MAX_PACKET_BYTES = 1 << 40
_MAX_FALSE_STARTS = 10_000
_LONGEST_PACKET_SECONDS = 365 * 86400
_LTTNG_NAME = re.compile(r"(.+?)_(\d{1,4})(?:_\d+)?")
_INDEX_HEADER = struct.Struct(">I8xI")
_INDEX_ENTRY = struct.Struct(">QQ")
_INDEX_MAGIC = 0xC1F1DCC1


@dataclass(eq=False, slots=True)
class Packet:
    file: Path
    stamp: Stamp
    offset: int
    channel: Channel
    place: int
    """Of its first bit, as if all files were one."""
    start: int
    """Its events lie from this bit to `end`."""
    end: int
    size: int
    """In bytes."""
    begin_time: int | None
    """In cycles. None where it is not recorded or not credible."""
    end_time: int | None
    cpu: int
    instance: int | None
    sequence: int | None
    discarded: int | None
    cut: bool = False
    """Events may have followed `end`."""
    gap_follows: bool = False
    """Packets may have followed that cannot be read."""
    latest: int = 0
    """No event of it can be later, in cycles."""
    resumes_ns: int = 0
    """When the next good packet begins, or else the recording ends."""


@dataclass
class Scan:
    packets: list[Packet] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    start_missing: bool = False
    by_name_only: bool = False
    """Nothing but its name suggests that the file is a stream."""


def channel_by_name(file: Path) -> str | None:
    found = _LTTNG_NAME.fullmatch(file.name)
    return found[1] if found else None


def cpu_by_name(file: Path) -> int:
    """The CPU that LTTng's name for a stream file suggests, or -1."""
    found = _LTTNG_NAME.fullmatch(file.name)
    return int(found[2]) if found and int(found[2]) < MAX_CPUS else -1


def _indexed_size(file: Path) -> int | None:
    """How long the file was when LTTng wrote its index."""
    with contextlib.suppress(OSError, struct.error, ValueError):
        name = file.parent / "index" / f"{file.name}.idx"
        if has_content(name):
            with name.open("rb") as index:
                magic, entry_size = _INDEX_HEADER.unpack(index.read(_INDEX_HEADER.size))
                entries = (name.stat().st_size - _INDEX_HEADER.size) // max(entry_size, 1)
                if magic == _INDEX_MAGIC and entries:
                    index.seek(_INDEX_HEADER.size + (entries - 1) * entry_size)
                    offset, bits = _INDEX_ENTRY.unpack(index.read(_INDEX_ENTRY.size))
                    return offset + bits // 8
    return None


def scan_file(file: Path, part: CtfFolder, place: int, stamps: Stamps | None) -> Scan:
    """A file that is no stream, or is newer than the `stamps`, gives neither packets nor faults."""
    try:
        with file.open("rb", buffering=0) as opened:
            stamp = stamps.get(file) if stamps else Stamp.of(opened.fileno())
            return _Scanner(file, opened.fileno(), stamp, part, place).scan() if stamp else Scan()
    except OSError as cause:
        return Scan(faults=[f"cannot be read: {cause.strerror}"], start_missing=cpu_by_name(file) >= 0)


class _Scanner:
    def __init__(self, file: Path, descriptor: int, stamp: Stamp, part: CtfFolder, place: int) -> None:
        self._file, self._descriptor, self._part, self._place = file, descriptor, part, place
        self._stamp, self._size = stamp, stamp.size
        self._false_starts = 0
        self._found = Scan()
        magics = integers_with(FieldRole.MAGIC, part.trace.packet_header)
        self._magic = MAGIC.to_bytes(4, "big" if magics[0].big_endian else "little") if magics else None

    def scan(self) -> Scan:
        found, indexed = self._found, _indexed_size(self._file)
        if self._size == 0:
            return Scan(faults=["is empty"], start_missing=bool(indexed))
        packet = self._packet_at(0)
        if packet is None:
            if not indexed and not self._is_marked():
                if cpu_by_name(self._file) < 0:
                    return found
                found.by_name_only = True
            packet, found.start_missing = self._search(1), True
            found.faults.append(self._unreadable(0, packet))
        while packet:
            found.packets.append(packet)
            packet = self._following(packet)
        if found.packets and indexed is not None:
            last = found.packets[-1]
            if (end := last.offset + last.size) <= indexed:
                last.gap_follows = end < indexed
            if self._size < indexed and not found.faults:
                found.faults.append(f"is cut short at byte {self._size}: its index lists {indexed} bytes")
        self._check_times()
        self._check_cpus()
        return found

    def _read(self, length: int, offset: int) -> bytes:
        return os.pread(self._descriptor, max(min(length, self._size - offset), 0), offset)

    def _is_marked(self) -> bool:
        start = self._read(_HEADER_READS[0], 0)
        return any(mark and mark in start for mark in (self._magic, self._part.trace.uuid))

    def _unreadable(self, offset: int, resumed: Packet | None) -> str:
        end = f"byte {resumed.offset}" if resumed else "its end"
        return f"has no readable packet from byte {offset} to {end}"

    def _following(self, packet: Packet) -> Packet | None:
        """The next packet. Clips this one where its sizes turn out to be wrong."""
        after = packet.offset + packet.size
        sound = packet.start <= packet.end <= packet.size * 8 and 0 < packet.size <= _MAX_PACKET_BYTES
        if sound and after == self._size:
            return None
        if sound and after < self._size and (following := self._packet_at(after)):
            return following
        following = self._search(packet.offset + max(packet.start // 8, 1))
        room = (following.offset if following else self._size) - packet.offset
        if sound and packet.size <= room:
            self._found.faults.append(self._unreadable(after, following))
            packet.gap_follows = True
            return following
        if sound and not following:
            self._found.faults.append(f"is cut short at byte {self._size}")
            packet.gap_follows = True
        else:
            self._found.faults.append(f"has a packet of impossible size at byte {packet.offset}")
        if not packet.start <= packet.end <= room * 8:
            packet.end, packet.cut = room * 8, True
        packet.size = room
        return following

    def _search(self, offset: int) -> Packet | None:
        while self._magic and offset < self._size:
            data = self._read(_SEARCH_BYTES + len(self._magic) - 1, offset)
            at = -1
            while (at := data.find(self._magic, at + 1)) >= 0:
                if packet := self._packet_at(offset + at):
                    return packet
                self._false_starts += 1
                if self._false_starts > _MAX_FALSE_STARTS:
                    return None
            offset += _SEARCH_BYTES
        return None

    def _packet_at(self, offset: int) -> Packet | None:
        for length in _HEADER_READS:
            try:
                return self._parse(ValueReader(self._read(length, offset)), offset)
            except OutOfBytes:
                continue
            except Undecodable:
                break
        return None

    def _parse(self, reader: ValueReader, offset: int) -> Packet:
        trace, channels, roles = self._part.trace, self._part.channels, reader.roles
        header = reader.read(trace.packet_header, (model.PACKET_HEADER,))
        channel = channels.get(roles.get(FieldRole.STREAM_CLASS, next(iter(channels), 0)))
        foreign = trace.uuid and "uuid" in header and header["uuid"] != list(trace.uuid)
        if channel is None or foreign or roles.get(FieldRole.MAGIC, MAGIC) != MAGIC:
            raise Undecodable
        cpu = reader.read(channel.layout.packet_context, (model.PACKET_CONTEXT,)).get("cpu_id")
        bits = roles.get(FieldRole.PACKET_SIZE, roles.get(FieldRole.CONTENT_SIZE, (self._size - offset) * 8))
        return Packet(
            self._file,
            self._stamp,
            offset,
            channel,
            place=self._place + offset * 8,
            start=reader.position,
            end=roles.get(FieldRole.CONTENT_SIZE, bits),
            size=(bits + 7) // 8,
            begin_time=roles.get(FieldRole.TIME),
            end_time=roles.get(FieldRole.END_TIME),
            cpu=cpu if isinstance(cpu, int) and 0 <= cpu < MAX_CPUS else -1,
            instance=roles.get(FieldRole.STREAM),
            sequence=roles.get(FieldRole.SEQUENCE),
            discarded=roles.get(FieldRole.DISCARDED),
        )

    def _check_times(self) -> None:
        """Events count their times from the packet's beginning, so a packet with a wrong one is dropped."""
        found = self._found
        kept: list[Packet] = []
        for packet, following in zip(found.packets, [*found.packets[1:], None], strict=False):
            previous = kept[-1] if kept else None
            if _settle_times(previous, packet, following):
                kept.append(packet)
                continue
            found.faults.append(f"has a packet of impossible time at byte {packet.offset}")
            if previous:
                previous.gap_follows = True
            else:
                found.start_missing = True
        found.packets = kept

    def _check_cpus(self) -> None:
        """A file of LTTng's is one CPU's, which its packets, its instance id and its name all tell."""
        packets = self._found.packets
        if not packets or not packets[0].channel.by_lttng:
            return
        named = cpu_by_name(self._file)
        instances, cpus = (
            Counter(packet.instance for packet in packets),
            Counter(packet.cpu for packet in packets),
        )
        instance, cpu = instances.most_common(1)[0][0], cpus.most_common(1)[0][0]
        has_cpu = any(member.name == "cpu_id" for member in packets[0].channel.layout.packet_context.members)
        if has_cpu and named in instances and (named in cpus or cpus[cpu] == 1):
            instance = cpu = named
        if wrong := next((packet for packet in packets if packet.cpu != cpu), None):
            self._found.faults.append(
                f"has a packet with a wrong CPU at byte {wrong.offset}; it is taken as {cpu}"
            )
        for packet in packets:
            packet.instance, packet.cpu = instance, cpu


def _settle_times(previous: Packet | None, packet: Packet, following: Packet | None) -> bool:
    """Forgets an end that is not credible. Says whether the beginning is."""
    begin, end, clock, leeway = (
        packet.begin_time,
        packet.end_time,
        packet.channel.clock,
        packet.channel.leeway,
    )
    if begin is None:
        packet.end_time = None
        return True
    next_begin = following.begin_time if following else None
    if not 0 <= begin <= clock.latest or (previous and begin + leeway < (previous.begin_time or 0)):
        return False
    if end and end < begin:
        vouched = (previous and previous.end_time == begin) or (
            next_begin is not None and begin <= next_begin
        )
        if not vouched:
            return False
    longest = min(begin + _LONGEST_PACKET_SECONDS * clock.frequency, clock.latest)
    if not end or not begin <= end <= longest:
        packet.end_time = None
    elif following and next_begin is not None and begin <= next_begin < end - leeway:
        # They overlap: trust the packet that is still in order with the other's far end.
        if following.end_time and end <= following.end_time:
            following.begin_time = end if following.sequence == (packet.sequence or 0) + 1 else next_begin
        else:
            packet.end_time = next_begin
    return True
