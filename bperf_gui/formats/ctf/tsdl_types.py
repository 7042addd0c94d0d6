"""Parses the types of TSDL, the language of CTF 1.8's metadata."""

import functools
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.errors import BadMetadata, Unsupported
from bperf_gui.formats.ctf.model import (
    Array,
    FieldClass,
    Float,
    Integer,
    Member,
    Option,
    Reference,
    Struct,
    Text,
    Variant,
)
from bperf_gui.formats.ctf.tsdl_tokens import Tokens

Value = TypeVar("Value")

_SCOPE_PREFIXES = {
    "trace.packet.header.": model.PACKET_HEADER,
    "stream.packet.context.": model.PACKET_CONTEXT,
    "stream.event.header.": model.EVENT_HEADER,
    "stream.event.context.": model.COMMON_CONTEXT,
    "event.context.": model.SPECIFIC_CONTEXT,
    "event.fields.": model.PAYLOAD,
}
_C_WORDS = frozenset(
    ("const", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void", "_Bool")
)
_STRING = Text()


def attribute(values: Mapping[str, Any], name: str, kind: type[Value], default: Value | None = None) -> Value:
    value = values.get(name, default)
    if not isinstance(value, kind):
        raise BadMetadata(f"a declaration's {name!r} is missing or of the wrong kind")
    return value


def is_big_endian(order: object, native: bool) -> bool:
    if order not in ("le", "be", "network", "native"):
        raise BadMetadata("a byte order is not le, be, network or native")
    return native if order == "native" else order != "le"


@functools.lru_cache(maxsize=8192)
def _whole_type(token: str, native_big: bool) -> FieldClass:
    keyword, _, body = token.partition("{")
    tokens = Tokens(body)
    if keyword.startswith("struct"):
        return Struct(TypeParser(tokens, native_big).members())
    values = {}
    while not tokens.accept("}"):
        name = tokens.name()
        tokens.expect("=")
        values[name] = tokens.constant()
        tokens.expect(";")
    if keyword.startswith("string"):
        return _STRING
    big = is_big_endian(values.get("byte_order", "native"), native_big)
    if keyword.startswith("floating_point"):
        size = attribute(values, "exp_dig", int) + attribute(values, "mant_dig", int)
        return Float(size, attribute(values, "align", int, 8), big)
    size = attribute(values, "size", int)
    mapped = attribute(values, "map", str, "").split(".")
    return Integer(
        size,
        attribute(values, "align", int, 1 if size % 8 else 8),
        signed=values.get("signed") in (1, "true", "TRUE"),
        big_endian=big,
        character=str(values.get("encoding")).upper() in ("UTF8", "UTF-8", "ASCII"),
        clock=mapped[1] if len(mapped) == 3 else None,
    )


def _reference(name: str) -> Reference:
    for prefix, scope in _SCOPE_PREFIXES.items():
        if name.startswith(prefix):
            return Reference(tuple(name.removeprefix(prefix).split(".")), scope)
    return Reference(tuple(name.split(".")))


def _array(element: FieldClass, length: int | Reference) -> FieldClass:
    if isinstance(element, Integer) and element.character and element.size == 8:
        if element.align != 8:
            raise Unsupported("texts whose characters are not aligned on bytes")
        return Text(length)
    return Array(element, length)


class TypeParser:
    def __init__(self, tokens: Tokens, native_big: bool) -> None:
        self._tokens, self._native_big = tokens, native_big
        self._named: ChainMap[str, FieldClass] = ChainMap()

    def enter(self) -> None:
        self._named.maps.insert(0, {})
        model.check_depth(len(self._named.maps))

    def leave(self) -> None:
        del self._named.maps[0]

    def alias(self) -> bool:
        """Reads a typealias or typedef, if one comes next."""
        tokens = self._tokens
        if tokens.accept("typealias"):
            aliased = self._dimensions(self.type())
            tokens.expect(":=")
            words = []
            while tokens.next.isidentifier() or tokens.next == "*":
                words.append(tokens.take())
            self._named[" ".join(words)] = aliased
        elif tokens.accept("typedef"):
            self._named.update(self._declarators(self.type()))
        else:
            return False
        tokens.expect(";")
        return True

    def type(self) -> FieldClass:
        tokens = self._tokens
        if len(tokens.next) > 1 and tokens.next[-1] == "}":
            found = _whole_type(tokens.take(), self._native_big)
            return self._aligned(found) if isinstance(found, Struct) else found
        word = tokens.name()
        if word == "string":
            return _STRING
        if word in ("struct", "variant", "enum"):
            name = f"{word} {tokens.take()}" if tokens.next.isidentifier() else ""
            return {"struct": self._struct, "variant": self._variant, "enum": self._enum}[word](name)
        if word in ("integer", "floating_point"):
            raise BadMetadata("it ends in the middle of a declaration, or a brace is missing")
        while tokens.next in _C_WORDS or tokens.next == "*":
            word += " " + tokens.take()
        return self._look_up(word)

    def members(self) -> tuple[Member, ...]:
        """Reads up to and including the closing brace."""
        self.enter()
        found: dict[str, FieldClass] = {}
        while not self._tokens.accept("}"):
            if not self.alias():
                for key, member in self._declarators(self.type()):
                    if key in found:
                        raise BadMetadata(f"two fields are named {key[:40]!r}")
                    found[key] = member
                self._tokens.expect(";")
        self.leave()
        return tuple(
            Member(key[1:] if key[0] == "_" and key[1:] and key[1:] not in found else key, key, member)
            for key, member in found.items()
        )

    def _look_up(self, name: str) -> FieldClass:
        if name not in self._named:
            self._tokens.take()
            raise BadMetadata(f"the type {name[:40]!r} is not declared")
        return self._named[name]

    def _declare(self, name: str, declared: FieldClass) -> FieldClass:
        if name:
            self._named[name] = declared
        return declared

    def _declarators(self, base: FieldClass) -> list[tuple[str, FieldClass]]:
        found: list[tuple[str, FieldClass]] = []
        while self._tokens.next != ";":
            if found:
                self._tokens.expect(",")
            found.append((self._tokens.name(), self._dimensions(base)))
        return found

    def _dimensions(self, base: FieldClass) -> FieldClass:
        lengths = []
        while self._tokens.accept("["):
            length = self._tokens.constant()
            lengths.append(length if isinstance(length, int) else _reference(length))
            self._tokens.expect("]")
        return functools.reduce(_array, reversed(lengths), base)

    def _aligned(self, struct: Struct) -> Struct:
        if not self._tokens.accept("align"):
            return struct
        self._tokens.expect("(")
        align = self._tokens.number()
        self._tokens.expect(")")
        return struct if align == struct.align else Struct(struct.members, align)

    def _struct(self, name: str) -> FieldClass:
        if not self._tokens.accept("{"):
            return self._look_up(name)
        return self._declare(name, self._aligned(Struct(self.members())))

    def _variant(self, name: str) -> FieldClass:
        selector = None
        if self._tokens.accept("<"):
            selector = _reference(self._tokens.dotted_name())
            self._tokens.expect(">")
        if self._tokens.accept("{"):
            options = tuple(Option(member.name, member.type, member.key) for member in self.members())
            return self._declare(name, Variant(options, selector))
        declared = self._look_up(name)
        return Variant(declared.options, selector) if selector and isinstance(declared, Variant) else declared

    def _enum(self, name: str) -> FieldClass:
        tokens = self._tokens
        if tokens.next not in (":", "{"):
            return self._look_up(name)
        self.enter()
        base = self.type() if tokens.accept(":") else self._look_up("int")
        self.leave()
        if not isinstance(base, Integer):
            raise BadMetadata("an enumeration is not based on an integer")
        tokens.expect("{")
        labels, high = [], -1
        while not tokens.accept("}"):
            label = str(tokens.constant())
            low = tokens.number() if tokens.accept("=") else high + 1
            high = tokens.number() if tokens.accept("...") else low
            labels.append((label, low, high))
            if tokens.next != "}":
                tokens.expect(",")
        return self._declare(name, replace(base, labels=tuple(labels), character=False))
