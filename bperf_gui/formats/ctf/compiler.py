"""Turns field classes into a program for the interpreter.

Fields that nobody asked for cost nothing where their size is fixed: they add to the next step's `skip`.
Integers of a fixed size take no step either: the next step reads them.
"""

import math
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.ctf import interpreter as vm
from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.errors import BadMetadata, Unsupported
from bperf_gui.formats.ctf.model import (
    Array,
    FieldClass,
    FieldPath,
    FieldRole,
    Float,
    Integer,
    Member,
    Reference,
    Struct,
    Text,
    Variant,
)

NAMED_ELEMENTS = 8
_MAX_STEPS = 500_000
Targets = dict[str, list[int]]
Terms = dict[str, tuple[int, int]]
"""By field: the register that it is added to, and its weight."""


class DecodingStep(NamedTuple):
    code: int
    element: int = 0
    signed: bool = False
    big_endian: bool = False
    jump: int = 0
    reads: int = 0
    target: int = vm.NOWHERE
    source: int = vm.NOWHERE
    align_mask: int = 0
    skip: int = 0
    size: int = 0
    low: int = 0
    high: int = 0


class Program(NamedTuple):
    steps: bytes
    registers: int


def inner_name(outer: str, name: str) -> str:
    return f"{outer}.{name}" if outer and name else outer or name


def as_signed(value: int, bits: int = 64) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def check_steps(count: int) -> None:
    if count > _MAX_STEPS:
        raise BadMetadata(f"its events need more than {_MAX_STEPS:,} steps to decode")


class Compiler:
    def __init__(self, *scopes: Struct) -> None:
        self._referred = frozenset().union(*(scope.referred for scope in scopes))
        self._steps: list[DecodingStep] = []
        self._targets: Targets = {}
        self._terms: Terms = {}
        self._known: dict[FieldPath, tuple[int, Integer]] = {}
        self._register_of: dict[FieldPath, int] = {}
        self._registers = vm.FIRST_FREE
        # What the next step must do first.
        self._align, self._skip = 1, 0
        self._reads: list[DecodingStep] = []
        # After that, the position is known to lie `_beyond` bits past a multiple of `_aligned`.
        self._aligned, self._beyond = 1, 0

    def scope(self, name: str, scope: Struct, targets: Targets, terms: Terms | None = None) -> None:
        self._targets, self._terms = targets, terms or {}
        self._field(scope, (name,), "")

    def header(self, header: Struct) -> None:
        match header.members:
            case (Member(_, key, Integer(roles=roles)), Member(_, _, Variant(options))) if (
                FieldRole.EVENT_CLASS in roles
                and not any(option.type and option.type.referred for option in options)
            ):
                # LTTng's form: the id chooses an option and is then done with, so it needs no copy.
                self._register_of[model.EVENT_HEADER, key] = vm.ID
        self.scope(model.EVENT_HEADER, header, {})

    def finish(self, code: int) -> Program:
        last = self._emit(code)
        steps = self._steps
        # Going on to a step only to end there costs every event a step.
        ends = {last} if steps[last] == DecodingStep(code) else set()
        for index in reversed(range(last)):
            step = steps[index]
            if step.code == vm.JUMP and self._after(index) + step.jump in ends:
                steps[index] = step._replace(code=code, jump=0)
                if steps[index] == DecodingStep(code):
                    ends.add(index)
        return Program(np.array(steps, vm.STEP).tobytes(), self._registers)

    def _emit(self, code: int, **operands: int) -> int:
        check_steps(index := len(self._steps))
        first = {"align_mask": self._align - 1, "skip": self._skip, "reads": len(self._reads)}
        self._steps += DecodingStep(code, **first, **operands), *self._reads  # type: ignore[arg-type]
        self._align, self._skip, self._reads = 1, 0, []
        return index

    def _after(self, index: int) -> int:
        return index + 1 + self._steps[index].reads

    def _land(self, jumper: int, at: int | None = None) -> None:
        jump = (len(self._steps) if at is None else at) - self._after(jumper)
        self._steps[jumper] = self._steps[jumper]._replace(jump=jump)

    def _align_to(self, align: int) -> None:
        if align <= self._aligned:
            self._pass(-self._beyond % align)
            return
        if self._skip:
            self._emit(vm.JUMP)
        self._align, self._aligned, self._beyond = align, align, 0

    def _pass(self, bits: int) -> None:
        self._skip += bits
        self._beyond = (self._beyond + bits) % self._aligned

    def _keeps_alignment_of(self, bits: int) -> None:
        """An unknown multiple of `bits` is passed."""
        self._aligned = min(self._aligned, bits & -bits)
        self._beyond %= self._aligned

    def _new_register(self) -> int:
        self._registers += 1
        return self._registers - 1

    def _earlier(self, reference: Reference | None, path: FieldPath) -> tuple[int, Integer]:
        if reference is None:
            raise BadMetadata("a variant has no selector")
        found = reference.find(self._known, path)
        if found is None:
            name = ".".join(reference.path)[:80]
            raise Unsupported(
                f"a length or selector ({name!r}) that is not an earlier integer of the same event"
            )
        return found

    def _field(self, field: FieldClass, path: FieldPath, name: str | None) -> None:
        """`name` is None inside arrays, where nothing can be asked for."""
        self._align_to(field.align)
        if isinstance(field, Integer):
            self._add(field, name)
            self._integer(field, path, self._targets.get(name or "", []))
        elif isinstance(field, Struct):
            for member in field.members:
                self._field(
                    member.type, (*path, member.key), name if name is None else inner_name(name, member.name)
                )
        elif isinstance(field, Text):
            self._text(field, path, self._targets.get(name or "", []))
        elif isinstance(field, Variant):
            self._variant(field, path, name)
        elif isinstance(field, Float):
            self._pass(field.size)
        elif isinstance(field, Array):
            if isinstance(field.element, Integer | Float) and field.element.size:
                self._numbers(field, field.element.size, path, name)
            else:
                self._loop(field, path)

    def _fill(self, code: int, targets: list[int], **operands: int) -> None:
        self._emit(code, target=targets[0] if targets else vm.NOWHERE, **operands)
        for target in targets[1:]:
            self._emit(vm.COPY, target=target, source=targets[0])

    def _add(self, field: Integer, name: str | None) -> None:
        if name in self._terms and field.size:
            target, weight = self._terms[name]
            last = self._reads[-1] if self._reads else DecodingStep(vm.END)
            follows = (last.code, last.target, last.skip + last.size) == (vm.ADD, target, self._skip)
            continues = last.big_endian and field.big_endian and last.low == weight << field.size
            # The bytes of an address are then read as one integer.
            if follows and continues and not field.signed and last.size + field.size <= 64:
                self._reads[-1] = last._replace(size=last.size + field.size, low=weight)
            else:
                self._read(vm.ADD, field, target, weight)

    def _read(self, code: int, field: Integer, target: int, weight: int = 0) -> None:
        assert field.size
        form = {"size": field.size, "signed": field.signed, "big_endian": field.big_endian}
        self._reads.append(DecodingStep(code, target=target, skip=self._skip, low=weight, **form))  # type: ignore[arg-type]

    def _integer(self, field: Integer, path: FieldPath, targets: list[int]) -> None:
        in_header = path[0] == model.EVENT_HEADER
        if in_header and FieldRole.EVENT_CLASS in field.roles:
            targets = [vm.ID]
        if path[-1] in self._referred:
            if path not in self._register_of:
                self._register_of[path] = self._new_register()
            self._known[path] = self._register_of[path], field
            targets = list(dict.fromkeys([*targets, self._register_of[path]]))
        is_time = in_header and FieldRole.TIME in field.roles
        if field.size is None:
            if is_time:
                raise Unsupported("timestamps of variable length")
            self._fill(vm.LEB128, targets, signed=field.signed)
            self._keeps_alignment_of(8)
            return
        for target in targets:
            self._read(vm.READ, field, target)
        if is_time:
            self._emit(vm.READ_CLOCK, size=field.size, big_endian=field.big_endian)
        self._pass(field.size)

    def _text(self, field: Text, path: FieldPath, targets: list[int]) -> None:
        if isinstance(field.length, int):
            if targets:
                self._fill(vm.TEXT, targets, size=field.length * 8)
            self._pass(field.length * 8)
            return
        if field.length is None:
            self._fill(vm.STRING, targets)
        else:
            self._fill(vm.COUNTED_TEXT, targets, source=self._earlier(field.length, path)[0])
        self._keeps_alignment_of(8)

    def _count(self, length: int | Reference, path: FieldPath) -> int:
        """The register that holds an array's length."""
        if isinstance(length, Reference):
            return self._earlier(length, path)[0]
        register = self._new_register()
        self._emit(vm.SET, target=register, low=length)
        return register

    def _numbers(self, field: Array, size: int, path: FieldPath, name: str | None) -> None:
        element = field.element
        padding = -size % element.align
        stride = size + padding
        asked = [(index, self._targets.get(f"{name}[{index}]")) for index in range(NAMED_ELEMENTS) if name]
        asked = [(index, targets) for index, targets in asked if targets]
        # `name[<]` and `name[>]` are the positions at which the elements begin and end.
        begin, end = (self._targets.get(f"{name}[{mark}]") for mark in "<>")
        if isinstance(field.length, int) and not (asked or begin or end):
            passed = 0
            for index in range(min(field.length, NAMED_ELEMENTS) if self._terms else 0):
                if isinstance(element, Integer) and f"{name}[{index}]" in self._terms:
                    self._pass(index * stride - passed)
                    passed = index * stride
                    self._add(element, f"{name}[{index}]")
            self._pass(max(field.length * stride - padding - passed, 0))
            return
        count = self._count(field.length, path)
        if isinstance(element, Integer):
            form = {"high": size, "signed": element.signed, "big_endian": element.big_endian}
            for index, targets in asked:
                self._fill(
                    vm.READ_ELEMENT, targets or [], source=count, element=index, low=index * stride, **form
                )
        if begin:
            self._fill(vm.HERE, begin)
        self._emit(vm.PASS_ELEMENTS, source=count, low=stride, high=padding)
        if end:
            self._fill(vm.HERE, end)
        self._keeps_alignment_of(stride)
        self._keeps_alignment_of(size)

    def _loop(self, field: Array, path: FieldPath) -> None:
        left, last_position = self._new_register(), self._new_register()
        self._emit(vm.COPY, target=left, source=self._count(field.length, path))
        self._emit(vm.SET, target=last_position, low=-1)
        top = self._emit(vm.REPEAT, target=left, source=last_position)
        known = dict(self._known)
        self._keeps_alignment_of(1)
        self._field(field.element, path, None)
        self._land(self._emit(vm.JUMP), top)
        self._land(top)
        self._known = known
        self._keeps_alignment_of(1)

    def _variant(self, field: Variant, path: FieldPath, name: str | None) -> None:
        tag, selector = self._earlier(field.selector, path)
        least, most = (-(2**63), 2**63 - 1) if selector.signed else (0, 2**64 - 1)
        before, after, alignment = self._known, dict(self._known), (self._aligned, self._beyond)
        exits, exit_alignments = [], []
        for option in field.options:
            ranges = [(max(low, least), min(high, most)) for low, high in option.ranges(selector)]
            ranges = [(as_signed(low), as_signed(high)) for low, high in ranges if low <= high]
            if not ranges:
                continue
            entries = []
            for low, high in ranges[:-1]:
                self._emit(vm.UNLESS_WITHIN, source=tag, low=low, high=high, jump=1)
                entries.append(self._emit(vm.JUMP))
            refusal = self._emit(vm.UNLESS_WITHIN, source=tag, low=ranges[-1][0], high=ranges[-1][1])
            for entry in entries:
                self._land(entry)
            self._known, (self._aligned, self._beyond) = dict(before), alignment
            if option.type:
                self._field(option.type, path, name if name is None else inner_name(name, option.name))
            exits.append(self._emit(vm.JUMP))
            exit_alignments.append(math.gcd(self._aligned, self._beyond))
            after |= self._known
            self._land(refusal)
        self._emit(vm.FAIL)
        for jumper in exits:
            self._land(jumper)
        self._known, self._aligned, self._beyond = after, min(exit_alignments, default=1), 0
