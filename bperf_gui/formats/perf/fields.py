"""A tracepoint's fields, with the names and values that they have in the text of `perf script`.

Each `key=value` of its `print fmt` is a field. Members that no pair shows follow under their own names.
"""

import functools
import re
import socket
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from bperf_gui.formats import field_names
from bperf_gui.formats.perf import expressions
from bperf_gui.formats.perf.cursor import text_of
from bperf_gui.formats.perf.tracing_data import Member, Tracepoint

_CONVERSION = re.compile(
    r"%%|%([-+ #0]*)(\*|\d{0,3})(?:\.(\*|\d{0,3}))?(hh|h|ll|l|L|z|Z|t|j)?(p[A-Za-z0-9]*|[a-zA-Z])"
)
_HOLE = "\0"
_KEY = re.compile(r"(?:^|(?<= ))([A-Za-z_]\w*)=|(?<= )\[(action)=")
_ALONE = re.compile(r'(?:0x)?\0(?: [\[(].*[\])]| ==>)?|"\0"')
_NUMBER = re.compile(r"(-?\d{1,20}|0x[\da-f]{1,16})(?: \[.*\]| \(.*\))?")
_LISTED_ELEMENTS = 8
_AF_INET, _AF_INET6 = 2, 10


class Form(IntEnum):
    """How a field's value follows from the raw bytes."""

    ABSENT = 0
    INTEGER = 1
    TEXT = 2
    IPV4 = 3
    IPV6 = 4
    ENDPOINT = 5  # a sockaddr, printed with its port
    OF_INTEGER = 6  # an expression over one integer
    OF_RECORD = 7  # any other expression
    PERIOD = 8  # these two are of the sample, not of its raw bytes
    IP = 9


_ADDRESSES = {"pI4": (Form.IPV4, 4), "pI6c": (Form.IPV6, 16), "pISpc": (Form.ENDPOINT, 28)}


class _Conversion(NamedTuple):
    flags: str
    width: str
    precision: str | None
    bits: int
    letter: str
    arguments: list[list[str]]
    """A width or precision of `*` has its own, before the value's."""


@dataclass
class Field:
    name: str
    form: Form
    member: Member | None = None
    bits: int = 64
    signed: bool = False
    """An integer is cut to `bits`, and then read as signed or not, as printf would."""
    template: str = ""
    conversions: tuple[_Conversion, ...] = ()

    @functools.cached_property
    def _parsed(self) -> list[list[expressions.Expression]]:
        return [list(map(expressions.parse, conversion.arguments)) for conversion in self.conversions]

    def value(self, values: expressions.Values, order: str) -> int | str | None:
        """None where the record is too short, or only the kernel could print it."""
        try:
            return self._value(values, order)
        except expressions.FAILURES:
            return None

    def _value(self, values: expressions.Values, order: str) -> int | str:
        if self.form in (Form.OF_INTEGER, Form.OF_RECORD) and (self.conversions or not self.member):
            try:
                return self._printed(values, order)
            except expressions.FAILURES:
                if self.member is None or self.member.name != self.name:
                    raise
        assert self.member
        value = values(self.member)
        if isinstance(value, int):
            return _cut(value, self.bits, self.signed)
        if self.form == Form.TEXT:
            return text_of(value)
        if self.form in (Form.IPV4, Form.IPV6, Form.ENDPOINT):
            return _address(self.form, value, order)
        return value.hex(" ") if isinstance(value, bytes) else " ".join(map(str, value))

    def _printed(self, values: expressions.Values, order: str) -> int | str:
        text, *literals = self.template.split(_HOLE)
        for conversion, parsed, literal in zip(self.conversions, self._parsed, literals, strict=True):
            *sizes, value = [expression(values) for expression in parsed]
            if self.template == _HOLE and conversion.letter in "xXp":
                return _cut(value, conversion.bits, False)
            text += _converted(conversion, sizes, value, order) + literal
        number = self.name != "text" and _NUMBER.fullmatch(text := text.rstrip(", "))
        return int(number[1], 16 if "x" in number[1] else 10) if number else text


def _cut(value: int, bits: int, signed: bool) -> int:
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits) if signed else value


def _address(form: Form, data: bytes, order: str) -> str:
    if form != Form.ENDPOINT:
        return (
            socket.inet_ntoa(data[:4]) if form == Form.IPV4 else socket.inet_ntop(socket.AF_INET6, data[:16])
        )
    family, port = int.from_bytes(data[:2], "little" if order == "<" else "big"), int.from_bytes(data[2:4])
    if family == _AF_INET6:
        return f"[{_address(Form.IPV6, data[8:], order)}]:{port}"
    return f"{_address(Form.IPV4, data[4:], order)}:{port}" if family == _AF_INET else ""


def _converted(conversion: _Conversion, sizes: list[int], value: Any, order: str) -> str:
    flags, width, precision, bits, letter, _ = conversion
    width = "" if width == "*" else width
    if letter in _ADDRESSES and len(value) >= _ADDRESSES[letter][1]:
        return _address(_ADDRESSES[letter][0], value, order)
    if letter == "pM":
        return value[:6].hex(":")
    if letter.startswith("p") or (letter == "s" and isinstance(value, int)):
        return hex(_cut(value, bits, False))
    if letter == "s":
        text = text_of(value) if isinstance(value, bytes) else value
        return (
            f"%{flags}{width}s"
            % text[: sizes[-1] if precision == "*" else int(precision) if precision else None]
        )
    if letter == "c":
        return chr(value & 0xFF)
    digits = f".{precision}" if precision and precision != "*" else ""
    return f"%{flags}{width}{digits}{letter}" % _cut(value, bits, letter in "di")


def member_value(member: Member, raw: bytes, order: str) -> Any:
    """Raises `IndexError` where `raw` is too short."""
    endian: Any = "little" if order == "<" else "big"
    start, end = member.offset, member.offset + member.size if member.size else len(raw)
    if member.location and end <= len(raw):
        size, start = divmod(int.from_bytes(raw[start : start + 4], endian), 1 << 16)
        start += end if member.location == "__rel_loc" else 0
        end = start + size
    if not start <= end <= len(raw):
        raise IndexError(member.name)
    if (size := member.element_size) == 1:
        return raw[start:end]
    if not size:
        return int.from_bytes(raw[start:end], endian, signed=member.signed)
    return [
        int.from_bytes(raw[at : at + size], endian, signed=member.signed) for at in range(start, end, size)
    ]


def fields_of(tracepoint: Tracepoint) -> list[Field]:
    members = {member.name: member for member in tracepoint.members}
    fields: dict[str, Field] = {}
    shown = {"__syscall_nr", "nr"} if tracepoint.system == "syscalls" else set()
    for key, template, conversions in _pairs(tracepoint):
        field = _field(field_names.field_of_key(tracepoint.name, key), template, conversions, members)
        field.name = field_names.unused(field.name, fields)
        fields[field.name] = field
        if field.member and field.form not in (Form.OF_INTEGER, Form.OF_RECORD):
            shown.add(field.member.name)
    for member in tracepoint.members:
        if member.name not in shown and not member.name.startswith("common_"):
            for field in _as_recorded(member):
                fields.setdefault(field.name, field)
    return list(fields.values())


def _pairs(tracepoint: Tracepoint) -> list[tuple[str, str, list[_Conversion]]]:
    """Each key, how its value is printed with a hole for each conversion, and those conversions."""
    quoted, *arguments = expressions.arguments_of(tracepoint.printed_as)
    conversions: list[_Conversion] = []

    def hole(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        flags, width, precision, length, letter = match.groups()
        is_long = letter.startswith("p") or letter == "s" or length in ("l", "z", "Z", "t")
        bits = 8 * tracepoint.long_size if is_long else {None: 32, "h": 16, "hh": 8}.get(length, 64)
        count = 1 + (width == "*") + (precision == "*")
        conversions.append(_Conversion(flags, width, precision, bits, letter, arguments[:count] or [[]]))
        del arguments[:count]
        return _HOLE

    printed = _CONVERSION.sub(hole, "".join(expressions.unquoted(part) for part in quoted if part[0] == '"'))
    lead, *rest = _KEY.split(printed.rstrip("\n"))
    pairs = []
    keyed = zip(rest[::3], rest[1::3], rest[2::3], strict=True)
    for key, bracketed, template in [("text", None, lead), *keyed]:
        count = template.count(_HOLE)
        template = template.rstrip(", ").removesuffix("]" if bracketed else "").removesuffix(" ==>")
        if key != "text" or (template and not field_names.is_printed_by_position(tracepoint.name)):
            pairs.append((str(key or bracketed), template, conversions[:count]))
        del conversions[:count]
    return pairs


def _field(name: str, template: str, conversions: list[_Conversion], members: dict[str, Member]) -> Field:
    used = {
        name
        for conversion in conversions
        for tokens in conversion.arguments
        for name in expressions.members_in(tokens)
    }
    member = members.get(used.pop()) if len(used) == 1 else None
    if member and name != "text" and _ALONE.fullmatch(template):
        (conversion,) = conversions
        letter, template = conversion.letter, _HOLE
        if len(conversion.arguments) == 1 and expressions.plain_member(conversion.arguments[0]):
            if not member.element_size and letter != "c":
                return Field(name, Form.INTEGER, member, conversion.bits, letter in "di")
            if member.element_size == 1 and letter == "s" and not conversion.precision:
                return Field(name, Form.TEXT, member)
            form, size = _ADDRESSES.get(letter, (Form.ABSENT, 0))
            if form and member.element_size == 1 and member.size >= size and not member.location:
                return Field(name, form, member)
    form = Form.OF_INTEGER if member and not member.element_size else Form.OF_RECORD
    return Field(name, form, member, 64, bool(member and member.signed), template, tuple(conversions))


def _as_recorded(member: Member) -> list[Field]:
    if not member.element_size:
        return [Field(member.name, Form.INTEGER, member, 64, member.signed)]
    if member.is_text:
        return [Field(member.name, Form.TEXT, member)]
    count = member.size // member.element_size
    if member.location or member.element_size == 1 or not 0 < count <= _LISTED_ELEMENTS:
        return [Field(member.name, Form.OF_RECORD, member)]
    size = member.element_size
    elements = [
        member._replace(
            name=f"{member.name}[{index}]", offset=member.offset + index * size, size=size, element_size=0
        )
        for index in range(count)
    ]
    return [field for element in elements for field in _as_recorded(element)]
