"""Joins the packets of all files into streams, and finds what their headers say is missing."""

import itertools
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bperf_gui.formats.ctf.missing import missing_streams
from bperf_gui.formats.ctf.packets import Packet, Scan, channel_by_name, cpu_by_name, scan_file
from bperf_gui.formats.ctf.parts import CtfFolder, stream_files
from bperf_gui.formats.reader import Loss
from bperf_gui.inputs.stamps import Stamps

Stream = list[Packet]
_Scanned = tuple[CtfFolder, Path, Scan]

_FAULTS_SHOWN = 5
_OPEN_END_SECONDS = 86400
"""How far past all other times the events of a packet with no end may lie."""
_FLUSH_SPREAD_NS = 10_000_000
"""A rotation cuts the streams one after the other, so they begin this far apart with nothing missing."""
_START_SPREAD_NS = 1_000_000_000
"""The same for setting up a session's buffers."""
_ALWAYS_CREDIBLE_LOSS = 1 << 24


@dataclass
class StreamSurvey:
    streams: list[Stream]
    losses: list[Loss]
    warnings: list[str]


def event_bits(stream: Stream) -> int:
    return sum(packet.end - packet.start for packet in stream)


def loss_in(packet: Packet, start_ns: int, end_ns: int, count: int | None = None) -> Loss:
    return Loss(packet.cpu, start_ns, max(start_ns, end_ns), count, packet.channel.trace.user_space)


def _begin_ns(packet: Packet) -> int:
    return packet.channel.clock.ns(packet.begin_time or 0)


def _end_ns(packet: Packet) -> int:
    return packet.channel.clock.ns(packet.end_time or packet.begin_time or 0)


def survey(parts: Sequence[CtfFolder], stamps: Stamps | None = None) -> StreamSurvey:
    scans = list(_scans(parts, stamps))
    groups = defaultdict(list)
    for part, _, scan in scans:
        if scan.packets:
            groups[_identity(part, scan.packets[0])].append(scan.packets)
    streams = [_joined(files) for files in groups.values()]
    warnings = []
    for _, file, scan in scans:
        warnings += [f"{file} {fault}" for fault in scan.faults[:_FAULTS_SHOWN]]
        if len(scan.faults) > _FAULTS_SHOWN:
            warnings.append(f"{file} has {len(scan.faults) - _FAULTS_SHOWN} more faults")
    losses = sorted(_losses(streams, scans), key=lambda loss: loss.start_ns) if streams else []
    lacking = missing_files(parts, streams)
    return StreamSurvey(streams, lacking.losses + losses, warnings + lacking.warnings)


def missing_files(parts: Sequence[CtfFolder], streams: list[Stream]) -> StreamSurvey:
    """The losses and warnings for stream files that are not there."""
    files = {packet.file for stream in streams for packet in stream}
    if not streams or not (missing := list(missing_streams(parts, files))):
        return StreamSurvey([], [], [])
    span = min(_begin_ns(stream[0]) for stream in streams), max(_end_ns(stream[-1]) for stream in streams)
    losses = [Loss(gap.cpu, *span, None, gap.user_space) for gap in missing if gap.is_certain]
    warnings = []
    for file, cpu, _, is_certain in missing[:_FAULTS_SHOWN]:
        outcome = f"and with it the events of CPU {cpu}" if is_certain else f"or CPU {cpu} was offline"
        warnings.append(f"{file} is missing, {outcome}")
    if len(missing) > _FAULTS_SHOWN:
        warnings.append(f"{missing[_FAULTS_SHOWN].file} is missing too, of {len(missing)} files in all")
    return StreamSurvey([], losses, warnings)


def _scans(parts: Sequence[CtfFolder], stamps: Stamps | None) -> Iterator[_Scanned]:
    place = 0
    for part in parts:
        scans = {}
        for file in stream_files(part.folder):
            scans[file] = scan = scan_file(file, part, place, stamps)
            if scan.packets:
                place = scan.packets[-1].place + scan.packets[-1].size * 8
        channels = {channel_by_name(file) for file, scan in scans.items() if scan.packets}
        for file, scan in scans.items():
            if not scan.by_name_only or not channels or channel_by_name(file) in channels:
                yield part, file, scan


def _losses(streams: list[Stream], scans: list[_Scanned]) -> Iterator[Loss]:
    """Also sets each packet's bounds."""
    start_ns = min(_begin_ns(stream[0]) for stream in streams)
    end_ns = max(_end_ns(stream[-1]) for stream in streams)
    lasts = {(last.channel.trace.uuid, channel_by_name(last.file), last.cpu): last for *_, last in streams}
    for part, file, scan in scans:
        if scan.start_missing and not scan.packets:
            cpu = cpu_by_name(file)
            if last := lasts.get((part.trace.uuid, channel_by_name(file), cpu)):
                last.gap_follows = (
                    True  # Were the file not the stream's last, sequence numbers would show it.
                )
            else:
                yield Loss(cpu, start_ns, max(start_ns, end_ns), None, part.trace.user_space)
    spoiled_starts = {scan.packets[0] for _, _, scan in scans if scan.packets and scan.start_missing}
    yield from late_starts(streams, spoiled_starts)
    for stream in streams:
        _bound(stream, end_ns)
        yield from _discarded(stream)
        yield from _gaps(stream, spoiled_starts)


def _identity(part: CtfFolder, packet: Packet) -> Hashable:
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
    for packet in sorted(
        itertools.chain(*files), key=lambda listed: (listed.begin_time, listed.sequence or 0)
    ):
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


def late_starts(streams: list[Stream], spoiled_starts: Container[Packet] = ()) -> Iterator[Loss]:
    """Where a stream's first packets were overwritten, or cannot be read, while other streams kept theirs."""
    firsts = sorted((stream[0] for stream in streams), key=_begin_ns)
    earliest_of = {first.channel: first for first in reversed(firsts)}
    for first in firsts:
        start_ns, begin_ns = _begin_ns(firsts[0]), _begin_ns(first)
        if first.sequence is None:
            delay = begin_ns - _begin_ns(earliest_of[first.channel])
            late = first.channel.by_lttng and delay > _START_SPREAD_NS
        else:
            late = first.sequence > 0 and begin_ns - start_ns > _FLUSH_SPREAD_NS
        if late or first in spoiled_starts:
            yield loss_in(first, start_ns, begin_ns)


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
            continue  # A running total never falls, so this one is corrupt.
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
