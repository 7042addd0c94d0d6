"""What metadata describes, whichever version of CTF it is written in. Sizes and alignments are in bits.

Field classes compare by identity: the parsers reuse them, so that work on one can be memoised cheaply.
"""

import enum
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from bperf_gui.formats.ctf.errors import BadMetadata, Unsupported

MAX_DEPTH = 48
MAX_FIELDS = 10_000
"""In one type, with its aliases written out."""
MAX_STREAM_CLASSES = 1024
MAX_ALIGNMENT = 1 << 20
MAX_LENGTH = 1 << 28
NS_PER_SECOND = 10**9
LATEST_NS = 2**63 - 2**56

Ranges = tuple[tuple[int, int], ...]
FieldPath = tuple[str, ...]
Known = TypeVar("Known")

PACKET_HEADER = "packet-header"
PACKET_CONTEXT = "packet-context"
EVENT_HEADER = "event-record-header"
COMMON_CONTEXT = "event-record-common-context"
SPECIFIC_CONTEXT = "event-record-specific-context"
PAYLOAD = "event-record-payload"
_SCOPES = (PACKET_HEADER, PACKET_CONTEXT, EVENT_HEADER, COMMON_CONTEXT, SPECIFIC_CONTEXT, PAYLOAD)


class FieldRole(enum.StrEnum):
    """What a header field means, in CTF 2's words."""

    MAGIC = "packet-magic-number"
    STREAM_CLASS = "data-stream-class-id"
    STREAM = "data-stream-id"
    TIME = "default-clock-timestamp"
    END_TIME = "packet-end-default-clock-timestamp"
    CONTENT_SIZE = "packet-content-length"
    PACKET_SIZE = "packet-total-length"
    DISCARDED = "discarded-event-record-counter-snapshot"
    SEQUENCE = "packet-sequence-number"
    EVENT_CLASS = "event-record-class-id"


class Reference(NamedTuple):
    """The earlier field that gives a length or chooses an option."""

    path: FieldPath
    scope: str | None = None
    """None to search outwards from the field that asks."""
    skip: int = 0
    """How many of the enclosing structs that search passes over."""

    def find(self, known: Mapping[FieldPath, Known], asker: FieldPath) -> Known | None:
        """Paths start with their scope, and name struct members only."""
        if self.scope:
            return known.get((self.scope, *self.path))
        outer = [asker[:depth] for depth in range(len(asker) - 1 - self.skip, 0, -1)]
        outer += [(scope,) for scope in reversed(_SCOPES[: _SCOPES.index(asker[0])])]
        return next((known[start + self.path] for start in outer if start + self.path in known), None)


class FieldClass:
    align = 1
    depth = 1
    weight = 1
    referred: frozenset[str] = frozenset()
    """The last names of the references within."""

    def _contain(self, parts: Iterable["FieldClass"], reference: object = None) -> None:
        if isinstance(reference, Reference):
            self.referred = frozenset(reference.path[-1:])
        for part in parts:
            self.weight += part.weight
            if part.depth >= self.depth:
                self.depth = part.depth + 1
            if part.referred:
                self.referred |= part.referred
            if self.weight > MAX_FIELDS:
                raise BadMetadata(f"a type has more than {MAX_FIELDS:,} fields")
        check_depth(self.depth)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BadMetadata(f"types are nested more than {MAX_DEPTH} deep")


def check_stream_classes(count: int) -> None:
    if count > MAX_STREAM_CLASSES:
        raise BadMetadata(f"it declares more than {MAX_STREAM_CLASSES:,} kinds of stream")


def _check_alignment(align: int) -> None:
    if not 0 < align <= MAX_ALIGNMENT or align & (align - 1):
        raise BadMetadata(f"an alignment is not a power of two up to {MAX_ALIGNMENT:,}")


def _check_length(length: object) -> None:
    if isinstance(length, int) and not 0 <= length <= MAX_LENGTH:
        raise BadMetadata(f"an array's length is not from 0 to {MAX_LENGTH:,}")


@dataclass(eq=False)
class Integer(FieldClass):
    size: int | None
    """None for LEB128."""
    align: int = 8
    signed: bool = False
    big_endian: bool = False
    labels: tuple[tuple[str, int, int], ...] = ()
    roles: frozenset[str] = frozenset()
    character: bool = False
    clock: str | None = None

    def __post_init__(self) -> None:
        _check_alignment(self.align)
        if self.size is not None and self.size < 1:
            raise BadMetadata("an integer has no bits")
        if self.size is not None and self.size > 64:
            raise Unsupported("integers of more than 64 bits")

    @functools.cached_property
    def ranges_by_label(self) -> dict[str, list[tuple[int, int]]]:
        ranges: dict[str, list[tuple[int, int]]] = {}
        for label, low, high in self.labels:
            ranges.setdefault(label, []).append((low, high))
        return ranges


@dataclass(eq=False)
class Float(FieldClass):
    size: int
    align: int = 8
    big_endian: bool = False

    def __post_init__(self) -> None:
        _check_alignment(self.align)
        if self.size not in (16, 32, 64):
            raise Unsupported("floating-point numbers that are not of 16, 32 or 64 bits")


@dataclass(eq=False)
class Text(FieldClass):
    length: int | Reference | None = None
    """In bytes. None for up to a NUL."""
    align: int = 8

    def __post_init__(self) -> None:
        _check_length(self.length)
        self._contain((), self.length)


@dataclass(eq=False)
class Array(FieldClass):
    element: FieldClass
    length: int | Reference
    align: int = 1

    def __post_init__(self) -> None:
        _check_alignment(self.align)
        _check_length(self.length)
        self.align = max(self.align, self.element.align)
        self._contain((self.element,), self.length)


class Member(NamedTuple):
    name: str
    key: str
    """The name by which references know it."""
    type: FieldClass


@dataclass(eq=False)
class Struct(FieldClass):
    members: tuple[Member, ...] = ()
    align: int = 1

    def __post_init__(self) -> None:
        _check_alignment(self.align)
        parts = [member.type for member in self.members]
        self.align = max([self.align, *(part.align for part in parts)])
        self._contain(parts)


class Option(NamedTuple):
    name: str
    """Empty where the option's value stands for the variant's, as in an optional field."""
    type: FieldClass | None
    chosen_by: Ranges | str
    """The selector's values, or its label."""

    def ranges(self, selector: Integer) -> Ranges:
        if not isinstance(self.chosen_by, str):
            return self.chosen_by
        for wanted in self.chosen_by, self.name, f"_{self.chosen_by}":
            if found := selector.ranges_by_label.get(wanted):
                return tuple(found)
        return ()


@dataclass(eq=False)
class Variant(FieldClass):
    options: tuple[Option, ...]
    selector: Reference | None
    """None only in a declaration whose users name the selector."""

    def __post_init__(self) -> None:
        self._contain((option.type for option in self.options if option.type), self.selector)


EMPTY = Struct()


@dataclass(frozen=True)
class Clock:
    frequency: int = NS_PER_SECOND
    seconds: int = 0
    cycles: int = 0
    """Less than a second's worth."""
    identity: str | None = None

    @staticmethod
    def checked(frequency: int, seconds: int, cycles: int, identity: str | None) -> "Clock":
        if frequency < 1 or abs(seconds + cycles // frequency) * NS_PER_SECOND > LATEST_NS // 2:
            raise BadMetadata("a clock's frequency or offset is impossible")
        if frequency * NS_PER_SECOND >= 2**63:
            raise Unsupported("clocks faster than 9 GHz")
        return Clock(frequency, seconds + cycles // frequency, cycles % frequency, identity)

    def ns(self, value: int) -> int:
        return self.seconds * NS_PER_SECOND + (self.cycles + value) * NS_PER_SECOND // self.frequency

    @property
    def latest(self) -> int:
        """The highest value whose time is safe to work out in 64 bits."""
        return min((LATEST_NS // NS_PER_SECOND - max(self.seconds, 0)) * self.frequency, LATEST_NS)


class EventClass(NamedTuple):
    name: str
    context: Struct
    payload: Struct


@dataclass(eq=False)
class StreamClass:
    packet_context: Struct = EMPTY
    event_header: Struct = EMPTY
    event_context: Struct = EMPTY
    clock: Clock = field(default_factory=Clock)
    events: dict[int, EventClass] = field(default_factory=dict)

    def add(self, number: int, event: EventClass) -> None:
        if number in self.events or not 0 <= number < 2**63:
            raise BadMetadata(f"the id of event {event.name[:80]!r} is repeated or impossible")
        self.events[number] = event


@dataclass(eq=False)
class TraceClass:
    format: str
    uuid: bytes | None
    environment: dict[str, object]
    packet_header: Struct
    streams: dict[int, StreamClass]

    @property
    def tracer(self) -> str:
        return str(self.environment.get("tracer_name", ""))

    @property
    def user_space(self) -> bool:
        return is_user_space(self.environment)


def is_user_space(environment: Mapping[str, object]) -> bool:
    return environment.get("domain") == "ust" or environment.get("tracer_name") == "lttng-ust"


def integers_with(role: FieldRole, within: FieldClass | None) -> list[Integer]:
    if isinstance(within, Struct):
        return [found for member in within.members for found in integers_with(role, member.type)]
    if isinstance(within, Variant):
        return [found for option in within.options for found in integers_with(role, option.type)]
    return [within] if isinstance(within, Integer) and role in within.roles else []
