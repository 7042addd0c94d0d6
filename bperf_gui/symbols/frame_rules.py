"""A binary's unwinding table (`.eh_frame`), which `symbolic` turns into Breakpad's text:

STACK CFI INIT 14d0 22 .cfa: $rsp 8 + .ra: .cfa -8 + ^      a function's start and size, and its first rules
STACK CFI 14d1 .cfa: $rsp 16 + $rbp: .cfa -16 + ^           what changes from this address on
"""

import bisect
import re
from typing import NamedTuple

# What the caller's stack pointer is counted from.
STACK_POINTER, FRAME_POINTER, OUTERMOST, UNREADABLE = range(4)
UNCHANGED = 1 << 40
"""In place of an offset: the value is still in its register, which for a return address is the link's."""

_INIT = re.compile(rb"STACK CFI INIT ([0-9a-f]+) ([0-9a-f]+)")
_RULE = re.compile(rb"(\S+): (.*?)(?= \S+: |$)")
_SUM = re.compile(rb"(\S+) (-?\d+) \+")
_SAVED = re.compile(rb"\.cfa (-?\d+) \+ \^")
_BASES = {b"$rsp": STACK_POINTER, b"sp": STACK_POINTER, b"$rbp": FRAME_POINTER, b"x29": FRAME_POINTER}


class Rule(NamedTuple):
    base: int
    offset: int = 0
    return_at: int = UNCHANGED
    """From the caller's stack pointer, as is the next."""
    frame_pointer_at: int = UNCHANGED


BY_FRAME_POINTER = Rule(FRAME_POINTER, 16, -8, -16)


class FrameRules:
    def __init__(self, text: bytes) -> None:
        self._text = text
        self._functions = sorted(
            (int(one[1], 16), int(one[2], 16), one.end()) for one in _INIT.finditer(text)
        )

    def at(self, address: int) -> Rule | None:
        before = bisect.bisect_left(self._functions, (address + 1,)) - 1
        if before < 0 or address >= sum(self._functions[before][:2]):
            return None
        start = self._functions[before][2]
        end = self._text.find(b"STACK CFI INIT", start)
        first, *changes = self._text[start : end if end >= 0 else None].splitlines()
        rules = dict(_RULE.findall(first))
        for change in changes:
            if int(change.split()[2], 16) > address:
                break
            rules.update(_RULE.findall(change))
        return _rule(rules)


def _rule(rules: dict[bytes, bytes]) -> Rule:
    caller = _SUM.fullmatch(rules.get(b".cfa", b""))
    if not caller or caller[1] not in _BASES:
        return Rule(UNREADABLE)
    returning = _SAVED.fullmatch(rules.get(b".ra", b""))
    if not returning and caller[1].startswith(b"$"):  # x86 has no link register
        return Rule(OUTERMOST)
    saved = _SAVED.fullmatch(rules.get(b"$rbp") or rules.get(b"x29", b""))
    at = (int(found[1]) if found else UNCHANGED for found in (returning, saved))
    return Rule(_BASES[caller[1]], int(caller[2]), *at)
