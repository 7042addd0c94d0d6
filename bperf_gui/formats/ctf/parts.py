"""The parts of one recording: folders that each have their metadata, and the clock that they share."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from bperf_gui.formats.ctf.errors import Unsupported, UnsupportedLayout
from bperf_gui.formats.ctf.metadata import blaming, read_metadata
from bperf_gui.formats.ctf.model import (
    NS_PER_SECOND,
    Clock,
    FieldRole,
    StreamClass,
    TraceClass,
    integers_with,
)
from bperf_gui.formats.ctf.plan import leaves
from bperf_gui.formats.reader import EventType, Recording
from bperf_gui.support.errors import BperfError

_SAME_BOOT_NS = 10_000_000
"""Two boots cannot have begun this close together."""
_ZERO_PROOF_BITS = 24
"""A timestamp this wide is hardly ever zero by chance."""


@dataclass(eq=False)
class Channel:
    """One stream class of one part."""

    metadata: Path
    trace: TraceClass
    number: int
    layout: StreamClass
    clock: Clock
    """The layout's clock, less the skew."""
    types: dict[int, int] = field(default_factory=dict)
    """Type indexes by event id."""

    def __post_init__(self) -> None:
        context = self.layout.packet_context
        if any(
            time.size != 64
            for role in (FieldRole.TIME, FieldRole.END_TIME)
            for time in integers_with(role, context)
        ):
            raise Unsupported("packet times of fewer than 64 bits")
        times = integers_with(FieldRole.TIME, self.layout.event_header)
        self.time_bits = min((time.size or 0 for time in times), default=0)
        self.zeros_are_damage = self.time_bits >= _ZERO_PROOF_BITS
        self.counter_bits = min(
            (integer.size or 64 for integer in integers_with(FieldRole.DISCARDED, context)), default=64
        )
        self.by_lttng = self.trace.tracer.startswith("lttng")
        major, minor = (self.trace.environment.get(f"tracer_{part}") for part in ("major", "minor"))
        exact = (
            self.by_lttng and isinstance(major, int) and isinstance(minor, int) and (major, minor) >= (2, 11)
        )
        # Before LTTng 2.11, and in other tracers, an event can lie a little outside its packet's times.
        self.leeway = 0 if exact else self.clock.frequency


@dataclass(eq=False)
class CtfFolder:
    folder: Path
    trace: TraceClass
    channels: dict[int, Channel] = field(default_factory=dict)


def stream_files(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
        return [
            entry
            for entry in entries
            if entry.name != "metadata" and entry.name[0] != "." and entry.is_file()
        ]
    except OSError as cause:
        raise BperfError(f"{folder} cannot be read: {cause.strerror}") from None


def _is_dispensable(folder: Path) -> bool:
    """A process that dies early leaves its buffers without metadata. The recording opens without them."""
    with contextlib.suppress(OSError, BperfError):
        if not any(file.stat().st_size for file in stream_files(folder)):
            return True
    return "ust" in folder.parts[-4:] and folder.name != "kernel"


def open_parts(folders: Sequence[Path], warnings: list[str]) -> list[CtfFolder]:
    """Kernel parts first."""
    parts, failures = [], []
    for folder in sorted(set(folders)):
        try:
            parts.append(CtfFolder(folder, read_metadata(folder / "metadata")))
        except BperfError as failure:
            if isinstance(failure, UnsupportedLayout) or not _is_dispensable(folder):
                raise
            failures.append(failure)
    if not parts:
        raise failures[0] if failures else BperfError("no folder with a metadata file was given")
    warnings += [f"{failure}; that part of the recording is left out" for failure in failures]
    parts.sort(key=lambda part: part.trace.user_space)
    boots: list[Clock] = []
    for part in parts:
        file = part.folder / "metadata"
        with blaming(file):
            for number, layout in part.trace.streams.items():
                part.channels[number] = Channel(
                    file, part.trace, number, layout, shared_clock(layout.clock, boots)
                )
    return parts


def recording_of(parts: Sequence[CtfFolder]) -> Recording:
    def stated(*keys: str) -> str | None:
        values = (part.trace.environment.get(key) for part in parts for key in keys)
        return next((value for value in values if value and isinstance(value, str)), None)

    date = None
    with contextlib.suppress(ValueError):
        date = datetime.fromisoformat(stated("trace_creation_datetime") or "").isoformat()
    return Recording(stated("hostname", "host"), stated("kernel_release", "release"), date)


def shared_clock(clock: Clock, boots: list[Clock]) -> Clock:
    """The first clock that was seen of the same boot. `boots` holds those, and grows."""
    for known in boots:
        same_identity = clock.identity is not None and clock.identity == known.identity
        close = abs(clock.ns(0) - known.ns(0)) < _SAME_BOOT_NS
        # At any other rate, rounding would keep the skew from being one number.
        if clock.frequency == known.frequency == NS_PER_SECOND and (same_identity or close):
            return known
    boots.append(clock)
    return clock


def list_types(parts: Sequence[CtfFolder]) -> list[EventType]:
    """Also fills each channel's `types`. Equal types share an index."""
    indexes: dict[EventType, int] = {}
    for part in parts:
        user_space = part.trace.user_space
        for channel in part.channels.values():
            skew = channel.layout.clock.ns(0) - channel.clock.ns(0)
            common = leaves(channel.layout.event_context)
            for number, event in channel.layout.events.items():
                context = common + leaves(event.context)
                kind = EventType(event.name, leaves(event.payload), context, user_space, skew)
                channel.types[number] = indexes.setdefault(kind, len(indexes))
    return list(indexes)
