"""Parses CTF 2's metadata: JSON fragments, each after a record separator."""

import json
from typing import Any, TypeVar

from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.errors import BadMetadata, Unsupported
from bperf_gui.formats.ctf.model import (
    EMPTY,
    Array,
    Clock,
    EventClass,
    FieldClass,
    Float,
    Integer,
    Member,
    Option,
    Ranges,
    Reference,
    StreamClass,
    Struct,
    Text,
    TraceClass,
    Variant,
)

SEPARATOR = "\x1e"
Value = TypeVar("Value")

_BYTE = Integer(8)
_ANY = ((-(2**63), 2**64 - 1),)
_FIXED_INTEGERS = frozenset(
    f"fixed-length-{kind}"
    for kind in ("unsigned-integer", "signed-integer", "boolean", "bit-array", "bit-map")
)


def _get(holder: Any, name: str, kind: type[Value], default: Value | None = None) -> Value:
    value = holder.get(name, default) if isinstance(holder, dict) else None
    if not isinstance(value, kind):
        raise BadMetadata(f"a fragment's {name!r} is missing or of the wrong kind")
    return value


def _name(holder: Any, default: str | None = None) -> str:
    """JSON can spell half of a surrogate pair, which no output could encode."""
    return _get(holder, "name", str, default).encode(errors="replace").decode()


def _fragments(text: str) -> list[Any]:
    try:
        return [json.loads(fragment) for fragment in text.split(SEPARATOR) if fragment.strip()]
    except RecursionError:
        raise BadMetadata(f"types are nested more than {model.MAX_DEPTH} deep") from None
    except ValueError as error:
        raise BadMetadata(f"a fragment is cut short or is not JSON ({str(error)[:80]})") from None


def parse_ctf2(text: str) -> TraceClass:
    preamble, *fragments = _fragments(text) or [None]
    if _get(preamble, "type", str) != "preamble" or _get(preamble, "version", int) != 2:
        raise BadMetadata("it does not start with a CTF 2 preamble")
    if preamble.get("extensions"):
        raise Unsupported("extensions of CTF 2")
    uuid = _get(preamble, "uuid", list, [])
    if not all(isinstance(byte, int) and 0 <= byte < 256 for byte in uuid):
        raise BadMetadata("its UUID is not made of bytes")
    parser = _Parser(TraceClass("ctf2", bytes(uuid) or None, {}, EMPTY, {}))
    for fragment in fragments:
        parser.add(fragment)
    return parser.trace


def _ranges(holder: Any) -> Ranges:
    ranges = _get(holder, "selector-field-ranges", list)
    for pair in ranges:
        if not (isinstance(pair, list) and len(pair) == 2 and all(isinstance(end, int) for end in pair)):
            raise BadMetadata("a range is not two integers")
    return tuple((low, high) for low, high in ranges)


def _reference(holder: Any, name: str) -> Reference:
    location = _get(holder, name, dict)
    path: list[str] = []
    skip = 0
    for step in _get(location, "path", list):
        if step is not None:
            path.append(str(step))
        elif path:
            path.pop()
        else:
            skip += 1
    return Reference(tuple(path), _get(location, "origin", str, "") or None, skip)


def _length(kind: str, described: Any) -> int | Reference:
    if kind.startswith("static"):
        return _get(described, "length", int)
    return _reference(described, "length-field-location")


def _fixed(described: Any) -> tuple[int, int, bool]:
    """Size, alignment, and whether it is big-endian."""
    order = _get(described, "byte-order", str)
    if order not in ("big-endian", "little-endian"):
        raise BadMetadata("a byte order is neither big-endian nor little-endian")
    usual_bits = "last-to-first" if order == "big-endian" else "first-to-last"
    if described.get("bit-order", usual_bits) != usual_bits:
        raise Unsupported("fields whose bits are in reverse order")
    return _get(described, "length", int), _get(described, "alignment", int, 1), order == "big-endian"


class _Parser:
    def __init__(self, trace: TraceClass) -> None:
        self.trace = trace
        self._aliases: dict[str, FieldClass] = {}
        self._clocks: dict[str, Clock] = {"": Clock()}

    def add(self, fragment: Any) -> None:
        match _get(fragment, "type", str):
            case "field-class-alias":
                self._aliases[_name(fragment)] = self._field(fragment.get("field-class"), 0)
            case "trace-class":
                self.trace.environment = _get(fragment, "environment", dict, {})
                self.trace.packet_header = self._scope(fragment, "packet-header")
            case "clock-class":
                offset = _get(fragment, "offset-from-origin", dict, {})
                self._clocks[_get(fragment, "id", str)] = Clock.checked(
                    _get(fragment, "frequency", int),
                    _get(offset, "seconds", int, 0),
                    _get(offset, "cycles", int, 0),
                    _get(fragment, "uid", str, "") or None,
                )
            case "data-stream-class":
                model.check_stream_classes(len(self.trace.streams) + 1)
                clock = self._clocks.get(_get(fragment, "default-clock-class-id", str, ""))
                if clock is None:
                    raise BadMetadata("a stream's clock is not declared")
                self.trace.streams[_get(fragment, "id", int, 0)] = StreamClass(
                    self._scope(fragment, "packet-context"),
                    self._scope(fragment, "event-record-header"),
                    self._scope(fragment, "event-record-common-context"),
                    clock,
                )
            case "event-record-class":
                number = _get(fragment, "id", int, 0)
                stream = self.trace.streams.get(_get(fragment, "data-stream-class-id", int, 0))
                if stream is None:
                    raise BadMetadata("an event's stream is not declared")
                scopes = self._scope(fragment, "specific-context"), self._scope(fragment, "payload")
                stream.add(number, EventClass(_name(fragment, f"event {number}"), *scopes))
            case other:
                raise BadMetadata(f"a fragment has the unknown type {other[:40]!r}")

    def _scope(self, fragment: Any, name: str) -> Struct:
        described = fragment.get(f"{name}-field-class")
        scope = EMPTY if described is None else self._field(described, 0)
        if not isinstance(scope, Struct):
            raise BadMetadata(f"a {name} is no structure")
        return scope

    def _field(self, described: Any, depth: int) -> FieldClass:
        model.check_depth(depth)
        if isinstance(described, str):
            if described not in self._aliases:
                raise BadMetadata(f"the type {described[:40]!r} is not declared")
            return self._aliases[described]
        kind = _get(described, "type", str)
        if kind in _FIXED_INTEGERS or kind.startswith("variable-length-"):
            size, align, big = _fixed(described) if kind in _FIXED_INTEGERS else (None, 8, False)
            roles = frozenset(map(str, _get(described, "roles", list, [])))
            return Integer(size, align, kind.endswith("-signed-integer"), big, roles=roles)
        match kind:
            case "fixed-length-floating-point-number":
                return Float(*_fixed(described))
            case "null-terminated-string" | "static-length-string" | "dynamic-length-string":
                if described.get("encoding", "utf-8") != "utf-8":
                    raise Unsupported("texts that are not UTF-8")
                return Text(None if kind.startswith("null") else _length(kind, described))
            case "static-length-blob" | "dynamic-length-blob":
                return Array(_BYTE, _length(kind, described))
            case "static-length-array" | "dynamic-length-array":
                element = self._field(described.get("element-field-class"), depth + 1)
                return Array(element, _length(kind, described), _get(described, "minimum-alignment", int, 1))
            case "structure":
                members = tuple(
                    Member(_name(member), _name(member), self._field(member.get("field-class"), depth + 1))
                    for member in _get(described, "member-classes", list, [])
                )
                return Struct(members, _get(described, "minimum-alignment", int, 1))
            case "optional":
                ranges = _ranges(described) if "selector-field-ranges" in described else ((1, 2**64 - 1),)
                present = Option("", self._field(described.get("field-class"), depth + 1), ranges)
                selector = _reference(described, "selector-field-location")
                return Variant((present, Option("", None, _ANY)), selector)
            case "variant":
                options = tuple(
                    Option(
                        _name(option, str(index)),
                        self._field(option.get("field-class"), depth + 1),
                        _ranges(option),
                    )
                    for index, option in enumerate(_get(described, "options", list))
                )
                return Variant(options, _reference(described, "selector-field-location"))
        raise BadMetadata(f"a field has the unknown type {kind[:40]!r}")
