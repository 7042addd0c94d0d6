"""Evaluates the arguments of a tracepoint's `print fmt`, which are C expressions over its fields."""

import operator
import re
from collections.abc import Callable
from typing import Any

Values = Callable[[Any], Any]
"""Gives the value of a member, or of the one with that name: an integer, bytes, or a list of integers."""
Expression = Callable[[Values], Any]

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)\'|\w+|->|<<|>>|[<>=!]=|&&|\|\||\S', re.DOTALL)
_NUMBER = re.compile(r"(0[xX][\da-fA-F]{1,16}|\d{1,20})[uUlL]*")
_ESCAPES = {"n": "\n", "t": "\t"}
_TYPE = re.compile(r"unsigned|signed|int|long|short|char|bool|void|const|struct|enum|_*[us]\d+|\w+_t|\*")
_WORD = (1 << 64) - 1

_LEVELS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << (b & 63) & _WORD, ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": lambda a, b: int(a) * int(b) & _WORD, "/": operator.floordiv, "%": lambda a, b: int(a) % b},
]
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "~": operator.inv, "!": operator.not_}
_MEMBER_CALLS = ("__get_str", "__get_rel_str", "__get_dynamic_array", "__get_rel_dynamic_array")

FAILURES = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What parsing or evaluating raises where only the kernel could: it calls functions, and follows pointers."""


def arguments_of(printed_as: str) -> list[list[str]]:
    """The tokens of each argument, the format string first."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(printed_as):
        depth += (token in "({[") - (token in ")}]")
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def unquoted(token: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def members_in(tokens: list[str]) -> set[str]:
    return {
        name
        for first, second, name in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if (first, second) == ("REC", "->") or (first.startswith("__get_") and second == "(")
    }


def plain_member(tokens: list[str]) -> str | None:
    """The member that an argument is, but for casts and brackets."""
    named = members_in(tokens)
    rest = [t for t in tokens if t not in ("(", ")", "REC", "->", *_MEMBER_CALLS, *named)]
    return named.pop() if len(named) == 1 and all(map(_TYPE.fullmatch, rest)) else None


def parse(tokens: list[str]) -> Expression:
    parser = _Parser(tokens)
    expression = parser.conditional()
    parser.expect("")
    return expression


def _symbolic(value: int, *names: list[Any]) -> str:
    return next((str(name) for number, name in filter(None, names) if number == value), hex(value & _WORD))


def _flags(value: int, separator: str, *names: list[Any]) -> str:
    found = []
    for bits, name in filter(None, names):
        if bits and value & bits == bits:
            found.append(name)
            value &= ~bits
    return separator.join([*found, hex(value & _WORD)] if value else found)


_CALLS: dict[str, Callable[..., Any]] = {
    "__print_symbolic": _symbolic,
    "__print_symbolic_u64": _symbolic,
    "__print_flags": _flags,
    "__print_flags_u64": _flags,
    "__print_hex": lambda data, size: bytes(data)[:size].hex(" "),
    "__print_hex_str": lambda data, size: bytes(data)[:size].hex(),
    "__builtin_expect": lambda value, _: value,
}


def _cast(words: list[str], value: Any) -> Any:
    name = " ".join(words)
    sized = re.search(r"8|16|32", name)
    bits = int(sized[0]) if sized else {"char": 8, "short": 16, "int": 32}.get(words[-1], 64)
    if not isinstance(value, int) or "long" in words or bits == 64:
        return value
    value &= (1 << bits) - 1
    return value if name.lstrip("_").startswith("u") else value - (value >> bits - 1 << bits)


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._left = ["", *reversed(tokens)]

    def _takes(self, token: str) -> bool:
        return self._left[-1] == token and self._left.pop() == token

    def expect(self, token: str) -> None:
        if not self._takes(token):
            raise ValueError(f"{token!r} is missing")

    def conditional(self) -> Expression:
        condition = self._binary(0)
        if not self._takes("?"):
            return condition
        chosen = self.conditional()
        self.expect(":")
        otherwise = self.conditional()
        return lambda values: chosen(values) if condition(values) else otherwise(values)

    def _binary(self, lowest: int) -> Expression:
        left = self._unary()
        while self._left[-1] in _BINARY and _BINARY[self._left[-1]][0] >= lowest:
            level, apply = _BINARY[self._left.pop()]
            left = _applied(apply, [left, self._binary(level + 1)])
        return left

    def _unary(self) -> Expression:
        if self._left[-1] in _UNARY:
            return _applied(_UNARY[self._left.pop()], [self._unary()])
        if self._left[-1] == "(" and _TYPE.fullmatch(self._left[-2]):
            words = list(iter(self._left.pop, ")"))[1:]
            return _applied(lambda value: _cast(words, value), [self._unary()])
        operand = self._primary()
        while self._takes("["):
            operand = _applied(operator.getitem, [operand, *self._list("]")])
        return operand

    def _list(self, closing: str) -> list[Expression]:
        items = []
        while not self._takes(closing):
            items.append(self.conditional())
            self._takes(",")
        return items

    def _primary(self) -> Expression:
        token = self._left.pop()
        if token == "(":
            if self._left[-2:] == [")", "REC"]:
                del self._left[-2]
                return self._primary()
            (inner,) = self._list(")")
            return inner
        if token == "{":
            return _applied(lambda *items: list(items), self._list("}"))
        if token == "REC" or token in _MEMBER_CALLS:
            self.expect("->" if token == "REC" else "(")
            name = self._left.pop()
            if token != "REC":
                self.expect(")")
            return lambda values: values(name)
        if self._takes("("):
            return _applied(_CALLS[token], self._list(")"))
        constant = self._constant(token)
        return lambda _: constant

    def _constant(self, token: str) -> int | str | None:
        """None for the name of an enum's value, which the kernel has left unresolved."""
        if token.startswith('"'):
            return unquoted(token) + (
                str(self._constant(self._left.pop())) if self._left[-1][:1] == '"' else ""
            )
        if token.startswith("'"):
            return ord(unquoted(token))
        if number := _NUMBER.fullmatch(token):
            return int(number[1], 8 if re.fullmatch(r"0\d+", number[1]) else 0)
        if not token.isidentifier():
            raise ValueError(f"{token!r} is no operand")
        return {"true": 1, "false": 0}.get(token)


def _applied(function: Callable[..., Any], operands: list[Expression]) -> Expression:
    return lambda values: function(*[operand(values) for operand in operands])
