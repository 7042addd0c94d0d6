"""A binary's unwinding tables, `.eh_frame` and `.debug_frame` (DWARF 5, section 6.4).

`symbolic` drops a function's rules where arm64 signs its return address, and pyelftools takes seconds for a
library. So the tables are only indexed here, and a function's program is run when it is needed.
"""

import bisect
import contextlib
import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from bperf_gui.symbols.elf import ElfSection

# What the caller's stack pointer is counted from.
STACK_POINTER, FRAME_POINTER, OUTERMOST, UNREADABLE, TRAMPOLINE, JVM_INTERPRETER = range(6)
UNCHANGED = 1 << 40
"""In place of an offset: the value is still in its register, which for a return address is the link's."""

# DWARF's numbers for the stack and frame pointers, by that of the return address: x86-64's, and arm64's.
_X86_64, _ARM64 = 16, 30
_REGISTERS = {_X86_64: (7, 6), _ARM64: (31, 29)}
# The linker's rule for its stubs of 16 bytes, each of which has pushed a word from some byte on.
_PLT_EXPRESSION = re.compile(rb"\x0b\x77\x08\x80\0\x3f\x1a([\x30-\x3f])\x2a\x33\x24\x22")
_POINTER_FORMS = {0: "Q", 2: "H", 3: "I", 4: "Q", 10: "h", 11: "i", 12: "q"}
_RELATIVE = 0x10
_UNDEFINED, _ELSEWHERE = UNCHANGED + 1, UNCHANGED + 2
_DAMAGE = (IndexError, KeyError, OverflowError, ValueError, struct.error)

# The first three have their operand in their low six bits.
_ADVANCE, _OFFSET, _RESTORE = 0x40, 0x80, 0xC0
_SET_LOC, _OFFSET_EXTENDED, _RESTORE_EXTENDED, _SET_UNDEFINED, _SAME_VALUE, _REGISTER = 1, 5, 6, 7, 8, 9
_REMEMBER, _RECALL, _DEF_CFA, _DEF_CFA_REGISTER, _DEF_CFA_OFFSET, _DEF_CFA_EXPRESSION = range(0x0A, 0x10)
_EXPRESSION, _OFFSET_SIGNED, _DEF_CFA_SIGNED, _DEF_CFA_OFFSET_SIGNED = range(0x10, 0x14)
_VAL_OFFSET, _VAL_OFFSET_SIGNED, _VAL_EXPRESSION, _ARGS_SIZE = 0x14, 0x15, 0x16, 0x2E
_ADVANCES = {2: "B", 3: "H", 4: "I"}
# Padding, and arm64's two notes that the return address is signed.
_WITHOUT_EFFECT = (0, 0x2C, 0x2D)


class Rule(NamedTuple):
    base: int
    offset: int = 0
    return_at: int = UNCHANGED
    """From the caller's stack pointer, as is the next."""
    frame_pointer_at: int = UNCHANGED


BY_FRAME_POINTER = Rule(FRAME_POINTER, 16, -8, -16)
WITHOUT_FRAME = Rule(STACK_POINTER, 8, -8)
BY_TRAMPOLINE = Rule(TRAMPOLINE, 16, -8, -16)
"""CPython's on x86-64 has one word on the stack. Only from 3.14 on is that its caller's frame pointer."""
BY_JVM_INTERPRETER = Rule(JVM_INTERPRETER, 16, -8, -16)
"""By frame pointer. It widens its caller's frame, whose own stack pointer lies in the word below that."""


class _Cursor:
    def __init__(self, section: ElfSection, at: int) -> None:
        self.section, self.at = section, at

    def fixed(self, form: str) -> int:
        (value,) = struct.unpack_from(f"<{form}", self.section.content, self.at)
        self.at += struct.calcsize(form)
        return value

    def number(self, is_signed: bool = False) -> int:
        """LEB128."""
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self.fixed("B")) & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << shift + 7 if is_signed and byte & 0x40 else 0)
        raise ValueError("a number of more than 64 bits")

    def pointer(self, encoding: int) -> int:
        here = self.section.address + self.at if encoding & 0x70 == _RELATIVE else 0
        return here + self.fixed(_POINTER_FORMS[encoding & 0x0F])

    def skip_block(self) -> None:
        size = self.number()
        self.at += size

    def entry_end(self) -> int:
        size = self.fixed("I")
        return self.at + size


class _Common:
    """What several functions' entries share."""

    def __init__(self, section: ElfSection, at: int) -> None:
        cursor = _Cursor(section, at)
        self.end = cursor.entry_end()
        version, letters_end = section.content[at + 8], section.content.index(0, at + 9, self.end)
        letters = section.content[at + 9 : letters_end].decode("ascii")
        cursor.at = letters_end + (3 if version >= 4 else 1)
        self.code_unit, self.data_unit = cursor.number(), cursor.number(True)
        self.return_register, self.start = cursor.number(), cursor.at
        self.has_extras, self.encoding = letters.startswith("z"), 0
        if self.has_extras:
            size = cursor.number()
            self.start = cursor.at + size
            for letter in letters:
                encoding = cursor.fixed("B") if letter in "LPR" else 0
                if letter == "P":
                    cursor.pointer(encoding)
                elif letter == "R":
                    self.encoding = encoding


class _Function(NamedTuple):
    start: int
    size: int
    section: ElfSection
    common: _Common
    program: int
    program_end: int


class FrameRules:
    def __init__(self, sections: Iterable[ElfSection]) -> None:
        functions: list[_Function] = []
        for section in sections:
            with contextlib.suppress(*_DAMAGE):
                functions.extend(_functions(section))
        self._functions = sorted(functions, key=lambda function: function.start)

    def at(self, address: int) -> Rule | None:
        before = bisect.bisect_right(self._functions, address, key=lambda function: function.start) - 1
        if before < 0 or address >= (function := self._functions[before]).start + function.size:
            return None
        try:
            return _Row(function, address).rule()
        except _DAMAGE:
            return Rule(UNREADABLE)


def _functions(section: ElfSection) -> Iterable[_Function]:
    commons: dict[int, _Common] = {}
    cursor, is_eh_frame = _Cursor(section, 0), section.name == ".eh_frame"
    while cursor.at + 8 <= len(section.content) and (end := cursor.entry_end()) > cursor.at:
        here, shared = cursor.at, cursor.fixed("I")
        if shared != (0 if is_eh_frame else 0xFFFFFFFF):
            shared = max(here - shared, 0) if is_eh_frame else shared
            common = commons[shared] = commons.get(shared) or _Common(section, shared)
            start, size = cursor.pointer(common.encoding), cursor.pointer(common.encoding & 0x0F)
            # The linker leaves the entries of the functions that it drops, at address 0.
            if start and size:
                yield _Function(start, size, section, common, cursor.at, end)
        cursor.at = end


class _Row:
    """Where a function has its caller's stack pointer and registers, at one address."""

    def __init__(self, function: _Function, address: int) -> None:
        self._common, self._location, self._address = function.common, function.start, address
        self._base, self._offset = -1, 0
        self._saved: dict[int, int] = {}
        self._initial: dict[int, int] = {}
        self._remembered: list[tuple[int, int, dict[int, int]]] = []
        self._run(_Cursor(function.section, self._common.start), self._common.end)
        self._initial = dict(self._saved)
        cursor = _Cursor(function.section, function.program)
        if self._common.has_extras:
            cursor.skip_block()
        self._run(cursor, function.program_end)

    def rule(self) -> Rule:
        stack_pointer, frame_pointer = _REGISTERS[self._common.return_register]
        return_at = self._saved.get(self._common.return_register, UNCHANGED)
        frame_at = self._saved.get(frame_pointer, UNCHANGED)
        if return_at == _UNDEFINED:
            return Rule(OUTERMOST)
        if self._base not in (stack_pointer, frame_pointer) or return_at == _ELSEWHERE:
            return Rule(UNREADABLE)
        if max(abs(self._offset), -return_at, -frame_at, return_at) > UNCHANGED:
            return Rule(UNREADABLE)
        base = STACK_POINTER if self._base == stack_pointer else FRAME_POINTER
        return Rule(base, self._offset, return_at, min(frame_at, UNCHANGED))

    def _run(self, cursor: _Cursor, end: int) -> None:
        while cursor.at < end and self._location <= self._address:
            code = cursor.fixed("B")
            operation = code & 0xC0 or code
            if operation == _ADVANCE or operation in _ADVANCES:
                steps = code & 0x3F if operation == _ADVANCE else cursor.fixed(_ADVANCES[operation])
                self._location += steps * self._common.code_unit
            elif operation == _SET_LOC:
                self._location = cursor.pointer(self._common.encoding)
            elif operation == _REMEMBER:
                self._remembered.append((self._base, self._offset, dict(self._saved)))
            elif operation == _RECALL:
                self._base, self._offset, self._saved = self._remembered.pop()
            elif operation == _ARGS_SIZE:
                cursor.number()
            elif _DEF_CFA <= operation <= _DEF_CFA_EXPRESSION or operation in (
                _DEF_CFA_SIGNED,
                _DEF_CFA_OFFSET_SIGNED,
            ):
                self._move_base(operation, cursor)
            elif operation not in _WITHOUT_EFFECT:
                register = code & 0x3F if code & 0xC0 else cursor.number()
                self._saved[register] = self._place_of(register, operation, cursor)

    def _move_base(self, operation: int, cursor: _Cursor) -> None:
        if operation in (_DEF_CFA, _DEF_CFA_SIGNED, _DEF_CFA_REGISTER):
            self._base = cursor.number()
        if operation in (_DEF_CFA, _DEF_CFA_OFFSET):
            self._offset = cursor.number()
        elif operation in (_DEF_CFA_SIGNED, _DEF_CFA_OFFSET_SIGNED):
            self._offset = cursor.number(True) * self._common.data_unit
        elif operation == _DEF_CFA_EXPRESSION:
            start = cursor.at
            cursor.skip_block()
            stub = _PLT_EXPRESSION.fullmatch(cursor.section.content, start, cursor.at)
            self._base = _REGISTERS[_X86_64][0] if stub else -1
            self._offset = 16 if stub and self._address & 15 >= stub[1][0] & 15 else 8

    def _place_of(self, register: int, operation: int, cursor: _Cursor) -> int:
        if operation in (_OFFSET, _OFFSET_EXTENDED, _OFFSET_SIGNED):
            return cursor.number(operation == _OFFSET_SIGNED) * self._common.data_unit
        if operation in (_RESTORE, _RESTORE_EXTENDED):
            return self._initial.get(register, UNCHANGED)
        if operation in (_SET_UNDEFINED, _SAME_VALUE):
            return _UNDEFINED if operation == _SET_UNDEFINED else UNCHANGED
        if operation in (_EXPRESSION, _VAL_EXPRESSION):
            cursor.skip_block()
        elif operation in (_REGISTER, _VAL_OFFSET, _VAL_OFFSET_SIGNED):
            cursor.number()
        else:
            raise ValueError("an unknown operation")
        return _ELSEWHERE
