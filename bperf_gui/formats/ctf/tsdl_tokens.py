"""Cuts TSDL into tokens, and reads its constants.

A kernel's metadata repeats a few dozen types thousands of times. So a basic type with its attributes is one
token, and so is a struct of nothing else: the parser then works out each distinct one once.
"""

import re

from bperf_gui.formats.ctf.errors import BadMetadata

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT_OR_STRING = re.compile(rf"/\*.*?(?:\*/|\Z)|//[^\n]*|{_STRING}", re.DOTALL)
_BASIC = r"(?:integer|floating_point|string)\s*+\{[^{}]*+\}"
_FLAT_STRUCT = rf"struct\s*+\{{(?:\s*+(?:{_BASIC}|string\b)[\w\[\] ]++;)*+\s*+\}}"
_TOKEN = re.compile(
    rf"\s*+([;=]|{_FLAT_STRUCT}|{_BASIC}|\w++|{_STRING}|:=|\.\.\.|\S|\Z)", re.DOTALL | re.ASCII
)
_NUMBER = re.compile(r"(?:(0[xX][0-9a-fA-F]{1,32})|(0[0-7]{0,32})|([1-9][0-9]{0,32}))[uUlL]*")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}


def without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", text)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


class Tokens:
    def __init__(self, text: str) -> None:
        self.all: list[str] = _TOKEN.findall(text)
        self._rest = iter(self.all)
        self.next = next(self._rest)
        """Empty at the end."""

    def take(self) -> str:
        token = self.next
        if not token:
            raise BadMetadata("it ends in the middle of a declaration")
        self.next = next(self._rest)
        return token

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.next = next(self._rest)
        return True

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.unexpected(repr(token))
        self.next = next(self._rest)

    def unexpected(self, wanted: str) -> BadMetadata:
        found = self.take()
        self.take()
        return BadMetadata(f"it has {found[:40]!r} where {wanted} should be")

    def name(self) -> str:
        if not self.next.isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def dotted_name(self) -> str:
        name = self.name()
        while self.accept("."):
            name += "." + self.name()
        return name

    def number(self) -> int:
        negative = self.next in ("-", "+") and self.take() == "-"
        found = _NUMBER.fullmatch(self.next)
        if not found:
            raise self.unexpected("a number")
        self.take()
        value = int(found[3]) if found[3] else int(found[2], 8) if found[2] else int(found[1], 16)
        return -value if negative else value

    def constant(self) -> int | str:
        if self.next.startswith('"'):
            text = self.take()[1:-1]
            return _ESCAPE.sub(_unescaped, text) if "\\" in text else text
        return self.dotted_name() if self.next.isidentifier() else self.number()
