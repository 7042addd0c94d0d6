"""Decodes whole fields into Python values: for packet headers, and for the one event that is looked at."""

import math
import struct
from typing import Any

from bperf_gui.formats.ctf.model import (
    Array,
    FieldClass,
    FieldPath,
    Float,
    Integer,
    Reference,
    Struct,
    Text,
    Variant,
)

_MAX_ELEMENTS = 1 << 20
_FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


class Undecodable(Exception):
    """The bytes do not fit the layout."""


class OutOfBytes(Undecodable):
    """More bytes might."""


def json_float(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def with_context(payload: dict[str, Any], context: dict[str, Any]) -> dict[str, Any]:
    return payload | {
        f"context.{name}" if name in payload else name: value for name, value in context.items()
    }


class ValueReader:
    """Reads on from bit `position` of a packet. `data` starts at the byte that holds that bit."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self._data, self._origin = data, position // 8 * 8
        self._known: dict[FieldPath, tuple[int, Integer]] = {}
        self._elements = 0
        self.position = position
        self.roles: dict[str, int] = {}

    def read(self, field: FieldClass, path: FieldPath) -> Any:
        self.position += -self.position % field.align
        if isinstance(field, Integer):
            value = self._integer(field)
            self._known[path] = value, field
            for role in field.roles:
                self.roles[role] = value
            return value
        if isinstance(field, Struct):
            return {member.name: self.read(member.type, (*path, member.key)) for member in field.members}
        if isinstance(field, Array):
            return self._array(field, path)
        if isinstance(field, Text):
            return self._text(field, path)
        if isinstance(field, Variant):
            return self._variant(field, path)
        assert isinstance(field, Float)
        bits = self._bits(field.size, field.big_endian).to_bytes(field.size // 8, "little")
        return json_float(struct.unpack(_FLOAT_CODES[field.size], bits)[0])

    def _take(self, bits: int) -> bytes:
        start = self.position - self._origin
        if start + bits > len(self._data) * 8:
            raise OutOfBytes
        self.position += bits
        return self._data[start // 8 : (start + bits + 7) // 8]

    def _bits(self, size: int, big_endian: bool) -> int:
        below = -(self.position + size) % 8 if big_endian else self.position % 8
        return int.from_bytes(self._take(size), "big" if big_endian else "little") >> below & (1 << size) - 1

    def _integer(self, field: Integer) -> int:
        if size := field.size:
            value = self._bits(size, field.big_endian)
        else:
            value, size, byte = 0, 0, 0x80
            while byte & 0x80:
                if size > 64:
                    raise Undecodable
                byte = self._take(8)[0]
                value, size = value | (byte & 0x7F) << size, size + 7
        return value - (value >> (size - 1) << size) if field.signed else value

    def _earlier(self, reference: Reference | None, path: FieldPath) -> tuple[int, Integer]:
        found = reference.find(self._known, path) if reference else None
        if found is None:
            raise Undecodable
        return found

    def _length(self, length: int | Reference, path: FieldPath) -> int:
        count = length if isinstance(length, int) else self._earlier(length, path)[0]
        if count < 0:
            raise Undecodable
        return count

    def _array(self, field: Array, path: FieldPath) -> list[Any]:
        count, element = self._length(field.length, path), field.element
        if isinstance(element, Integer) and element.size == element.align == 8 and not element.signed:
            return list(self._take(count * 8))
        self._elements += count * element.weight
        if self._elements > _MAX_ELEMENTS:
            raise Undecodable
        return [self.read(element, path) for _ in range(count)]

    def _text(self, field: Text, path: FieldPath) -> str:
        if field.length is None:
            start = (self.position - self._origin) // 8
            count = self._data.find(0, start) + 1 - start
            if count <= 0:
                raise OutOfBytes
        else:
            count = self._length(field.length, path)
        return self._take(count * 8).partition(b"\0")[0].decode(errors="replace")

    def _variant(self, field: Variant, path: FieldPath) -> Any:
        tag, selector = self._earlier(field.selector, path)
        for option in field.options:
            if any(low <= tag <= high for low, high in option.ranges(selector)):
                value = self.read(option.type, path) if option.type else None
                return {option.name: value} if option.name else value
        raise Undecodable
