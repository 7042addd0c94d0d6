"""What can be asked of an event, and the programs of a stream class that deliver it."""

import functools
import weakref
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.ctf import interpreter as vm
from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.compiler import (
    NAMED_ELEMENTS,
    Compiler,
    DecodingStep,
    Program,
    Targets,
    Terms,
    check_steps,
    inner_name,
)
from bperf_gui.formats.ctf.model import (
    Array,
    FieldClass,
    Integer,
    StreamClass,
    Struct,
    Text,
    Variant,
)
from bperf_gui.formats.reader import SLOTS, Wanted, WeightedSum

_LEAVES: weakref.WeakKeyDictionary[Struct, tuple[str, ...]] = weakref.WeakKeyDictionary()


class Plan(NamedTuple):
    """All that the interpreter needs for one stream class."""

    steps: np.ndarray
    classes: np.ndarray
    registers: int
    short_header: tuple[int, int, int]


def _leaves(field: FieldClass | None, name: str) -> Iterator[str]:
    if isinstance(field, Integer | Text):
        yield name
    elif isinstance(field, Struct | Variant):
        for part in field.members if isinstance(field, Struct) else field.options:
            yield from _leaves(part.type, inner_name(name, part.name))
    elif isinstance(field, Array) and isinstance(field.element, Integer) and field.element.size:
        count = min(field.length, NAMED_ELEMENTS) if isinstance(field.length, int) else NAMED_ELEMENTS
        yield from (f"{name}[{index}]" for index in range(count))


def leaves(scope: Struct) -> tuple[str, ...]:
    """The names that can be asked for."""
    if scope not in _LEAVES:
        _LEAVES[scope] = tuple(_leaves(scope, ""))
    return _LEAVES[scope]


def is_in_payload(name: str, payload: tuple[str, ...], context: tuple[str, ...], of_thread: bool) -> bool:
    """Where both have the name, tid, pid and comm mean the context's field, and slots the payload's."""
    return name in payload and not (of_thread and name in context)


def _event_program(common: Struct, specific: Struct, payload: Struct, wanted: Wanted) -> Program:
    of_context: Targets = {}
    of_payload: Targets = {}
    terms: Terms = {}
    others = (vm.TID, wanted.tid), (vm.PID, wanted.pid), (vm.COMM, wanted.comm), (vm.CPU, wanted.cpu)
    for register, name in (*enumerate(wanted.slots[:SLOTS]), *others):
        if isinstance(name, WeightedSum):
            terms |= {field: (register, weight) for field, weight in name.terms}
            continue
        if not name:
            continue
        of_thread = register in (vm.TID, vm.PID, vm.COMM)
        if is_in_payload(name, leaves(payload), leaves(common) + leaves(specific), of_thread):
            of_payload.setdefault(name, []).append(register)
        else:
            of_context.setdefault(name.removeprefix("context."), []).append(register)
    compiler = Compiler(common, specific, payload)
    compiler.scope(model.COMMON_CONTEXT, common, of_context)
    compiler.scope(model.SPECIFIC_CONTEXT, specific, of_context)
    compiler.scope(model.PAYLOAD, payload, of_payload, terms)
    return compiler.finish(vm.END)


def _short_header(header: Program) -> tuple[int, int, int]:
    steps = [DecodingStep(*step) for step in np.frombuffer(header.steps, vm.STEP)[:4].tolist()]
    if [step.code for step in steps] == [vm.UNLESS_WITHIN, vm.READ, vm.READ_CLOCK, vm.DISPATCH]:
        choice, number, time, dispatch = steps
        usual_choice = DecodingStep(
            choice.code, jump=2, reads=1, source=vm.ID, align_mask=7, skip=number.size
        )
        if (
            number == DecodingStep(vm.READ, target=vm.ID, size=number.size)
            and choice == usual_choice._replace(high=abs(choice.high))
            and time == DecodingStep(time.code, size=time.size)
            and dispatch == DecodingStep(dispatch.code, skip=time.size)
            and number.size + time.size < 64
        ):
            return number.size, time.size, choice.high
    return vm.NO_SHORT_HEADER


def build_plan(stream: StreamClass, chosen: Mapping[int, tuple[int, Wanted]]) -> Plan:
    """`chosen` gives the type index and the wanted fields for each event id that the plan should know."""
    compiler = Compiler(stream.event_header)
    compiler.header(stream.event_header)
    header = compiler.finish(vm.DISPATCH)
    starts, length = {header: 0}, len(header.steps)
    table = [(0, vm.NO_PROGRAM, 0)] * (2 << len(chosen).bit_length())
    program_of = functools.cache(_event_program)
    for number, (type_index, wanted) in chosen.items():
        event = stream.events[number]
        program = program_of(stream.event_context, event.context, event.payload, wanted)
        if program not in starts:
            starts[program], length = length // vm.STEP.itemsize, length + len(program.steps)
            check_steps(length // vm.STEP.itemsize)
        probe = number
        while table[probe % len(table)][1] != vm.NO_PROGRAM:
            probe += 1
        table[probe % len(table)] = number, starts[program], type_index
    steps = np.frombuffer(bytearray().join(program.steps for program in starts), vm.STEP)
    registers = max(program.registers for program in starts)
    return Plan(steps, np.array(table, vm.EVENT_CLASS), registers, _short_header(header))
