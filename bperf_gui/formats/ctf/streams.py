"""Joins the packets of all files into streams, and finds what their headers say is missing."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bperf_gui.formats.ctf.packets import Packet, Scan, cpu_by_name, scan_file
from bperf_gui.formats.ctf.parts import Part, stream_files
from bperf_gui.formats.reader import Loss

Stream = list[Packet]

_FAULTS_SHOWN = 5
_OPEN_END_SECONDS = 86400
"""How far past all other times the events of a packet with no end may lie."""
_FLUSH_SPREAD_NS = 10_000_000
"""A rotation cuts the streams one after the other, so they begin this far apart with nothing missing."""
_START_SPREAD_NS = 1_000_000_000
"""The same for setting up a session's buffers."""
_ALWAYS_CREDIBLE_LOSS = 1 << 24


@dataclass
class Survey:
    streams: list[Stream]
    losses: list[Loss]
    warnings: list[str]


def loss_in(packet: Packet, start_ns: int, end_ns: int, count: int | None = None) -> Loss:
    return Loss(packet.cpu, start_ns, max(start_ns, end_ns), count, packet.channel.trace.user_space)


def _begin_ns(packet: Packet) -> int:
    return packet.channel.clock.ns(packet.begin_time or 0)


def _end_ns(packet: Packet) -> int:
    return packet.channel.clock.ns(packet.end_time or packet.begin_time or 0)


def survey(parts: Sequence[Part]) -> Survey:
    scans: list[tuple[Part, Path, Scan]] = []
    found, place = Survey([], [], []), 0
    for part in parts:
        for file in stream_files(part.folder):
            scan = scan_file(file, part, place)
            scans.append((part, file, scan))
            place = max([place, *(packet.place + packet.size * 8 for packet in scan.packets[-1:])])
            found.warnings += [f"{file} {fault}" for fault in scan.faults[:_FAULTS_SHOWN]]
            if len(scan.faults) > _FAULTS_SHOWN:
                found.warnings.append(f"{file} has {len(scan.faults) - _FAULTS_SHOWN} more faults")
    groups = defaultdict(list)
    for part, _, scan in scans:
        if scan.packets:
            groups[_identity(part, scan.packets[0])].append(scan.packets)
    found.streams = [_joined(files) for files in groups.values()]
    if not found.streams:
        return found

    start_ns = min(_begin_ns(stream[0]) for stream in found.streams)
    end_ns = max(_end_ns(stream[-1]) for stream in found.streams)
    spoiled_starts = {scan.packets[0] for _, _, scan in scans if scan.packets and scan.start_missing}
    channel_starts: dict[Hashable, int] = {}
    for first, *_ in found.streams:
        channel_starts[first.channel] = min(_begin_ns(first), channel_starts.get(first.channel, end_ns))
    for stream in found.streams:
        first = stream[0]
        _bound(stream, end_ns)
        if first in spoiled_starts or _starts_late(first, start_ns, channel_starts[first.channel]):
            found.losses.append(loss_in(first, start_ns, _begin_ns(first)))
        found.losses += [*_discarded(stream), *_gaps(stream, spoiled_starts)]
    covered = {
        (stream[0].channel.trace.uuid, stream[0].file.name.rpartition("_")[0]) for stream in found.streams
    }
    for part, file, scan in scans:
        if scan.start_missing and not scan.packets:
            # One of a stream's numbered files shows as a gap in that stream.
            is_piece = (part.trace.uuid, file.name.rpartition("_")[0]) in covered and file.name.count("_") > 1
            if not is_piece:
                found.losses.append(Loss(cpu_by_name(file), start_ns, end_ns, None, part.trace.user_space))
    found.losses.sort(key=lambda loss: loss.start_ns)
    return found


def _identity(part: Part, packet: Packet) -> Hashable:
    """What the files of one stream have in common."""
    told = packet.instance is not None or (packet.channel.by_lttng and packet.cpu >= 0)
    if not told or packet.begin_time is None:
        return packet.file
    return part.trace.uuid or part.folder, packet.channel.number, packet.instance, packet.cpu


def _joined(files: list[Stream]) -> Stream:
    """In time order. Of a packet that overlapping snapshots repeat, the fullest copy is kept."""
    if len(files) == 1:
        return files[0]
    stream: Stream = []
    for packet in sorted(itertools.chain(*files), key=lambda one: (one.begin_time, one.sequence or 0)):
        last = stream[-1] if stream else None
        if (
            not last
            or last.file == packet.file
            or (last.begin_time, last.sequence) != (packet.begin_time, packet.sequence)
        ):
            stream.append(packet)
        elif (not packet.cut, packet.end, not packet.gap_follows) > (
            not last.cut,
            last.end,
            not last.gap_follows,
        ):
            stream[-1] = packet
    return stream


def _bound(stream: Stream, end_ns: int) -> None:
    for packet, following in itertools.zip_longest(stream, stream[1:]):
        clock = packet.channel.clock
        packet.resumes_ns = _begin_ns(following) if following else end_ns
        if packet.begin_time is None:
            latest = clock.latest
        elif packet.end_time is not None:
            latest = packet.end_time
        elif following and following.begin_time is not None:
            latest = following.begin_time
        else:
            seconds = (end_ns - _begin_ns(packet)) // 10**9 + _OPEN_END_SECONDS
            latest = packet.begin_time + seconds * clock.frequency
        packet.latest = min(latest + packet.channel.leeway, clock.latest)


def _starts_late(first: Packet, start_ns: int, channel_start_ns: int) -> bool:
    """Whether earlier packets were overwritten while other streams kept theirs."""
    if first.sequence is None:
        return first.channel.by_lttng and _begin_ns(first) - channel_start_ns > _START_SPREAD_NS
    return first.sequence > 0 and _begin_ns(first) - start_ns > _FLUSH_SPREAD_NS


def _discarded(stream: Stream) -> Iterator[Loss]:
    total = stream[0].discarded or 0
    # A total that a later piece of a stream starts with was lost before it.
    if total and not stream[0].sequence:
        yield loss_in(stream[0], _begin_ns(stream[0]), _end_ns(stream[0]))
    for previous, packet, following in zip(stream, stream[1:], [*stream[2:], None], strict=False):
        if packet.discarded is None or packet.discarded == total:
            continue
        modulus, start, end = 1 << packet.channel.counter_bits, _end_ns(previous), _end_ns(packet)
        count = (packet.discarded - total) % modulus
        if following and following.discarded is not None and (following.discarded - total) % modulus < count:
            continue  # A running total does not fall again: this one is spoiled.
        total = packet.discarded
        yield loss_in(packet, start, end, count if count <= max(end - start, _ALWAYS_CREDIBLE_LOSS) else None)


def _gaps(stream: Stream, spoiled_starts: set[Packet]) -> Iterator[Loss]:
    for packet, following in itertools.zip_longest(stream, stream[1:]):
        missing = packet.gap_follows or following in spoiled_starts
        if following and packet.sequence is not None and following.sequence is not None:
            missing = following.sequence > packet.sequence + 1
        # What follows a cut is lost from the last event on, which only decoding finds.
        if missing and not packet.cut and packet.resumes_ns > _end_ns(packet):
            yield loss_in(packet, _end_ns(packet), packet.resumes_ns)
