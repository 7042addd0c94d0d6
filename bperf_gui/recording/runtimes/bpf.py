"""The little of the kernel's BPF that the probes in Go programs need, without a compiler or a library.

Everything here lives only as long as its descriptor, so the kernel removes it however this process ends.
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Self

UPROBES = Path("/sys/bus/event_source/devices/uprobe/type")
AT_PROBE, AT_TRACEPOINT = 2, 17
"""BPF_PROG_TYPE_KPROBE and BPF_PROG_TYPE_RAW_TRACEPOINT."""
FRAME = 10
"""The register that points just above the program's stack."""
STACK_BYTES = 512
# The kernel's helpers.
TIME, CURRENT_IDS, GET_STACK, READ_USER, READ_KERNEL, RING_OUTPUT = 5, 14, 67, 112, 113, 130
# Conditions of a jump, and operations.
ALWAYS, EQUAL, ABOVE = 0x00, 0x10, 0x20
ADD, SHIFT_RIGHT, MOVE = 0x00, 0x70, 0xB0

_BPF, _PERF_EVENT_OPEN = 321, 298  # x86-64's numbers
_MAP_CREATE, _PROGRAM_LOAD, _TRACEPOINT_OPEN = 0, 5, 17
_ARRAY, _RING, _MAPPABLE = 2, 27, 1 << 10
_MAP_ITSELF, _MAP_VALUE = 1, 2
_SET_PROGRAM, _CLOSE_ON_EXEC = 0x40042408, 8
_LENGTH = (1 << 30) - 1  # The bits above it mark a record that is unfinished.
# The kernel lends its helpers that read memory only to programs whose licence is compatible with its own.
_LICENCE = b"Dual MIT/GPL"


class Code:
    """Instructions, in the order of the calls. Registers go by their numbers."""

    def __init__(self) -> None:
        self._instructions: list[tuple[int, int, int, int | str, int]] = []
        self._labels: dict[str, int] = {}

    def _add(
        self, code: int, target: int = 0, source: int = 0, offset: int | str = 0, value: int = 0
    ) -> None:
        self._instructions.append((code, target, source, offset, value))

    def compute(self, target: int, operation: int, value: int) -> None:
        self._add(0x07 | operation, target, value=value)

    def copy(self, target: int, source: int, plus: int = 0) -> None:
        self._add(0x0F | MOVE, target, source)
        if plus:
            self.compute(target, ADD, plus)

    def load(self, target: int, base: int, offset: int) -> None:
        self._add(0x79, target, base, offset)

    def store(self, base: int, offset: int, source: int) -> None:
        self._add(0x7B, base, source, offset)

    def map(self, target: int, descriptor: int, offset: int | None = None) -> None:
        """The map itself, or the address of a place in its only value."""
        self._add(0x18, target, _MAP_ITSELF if offset is None else _MAP_VALUE, value=descriptor)
        self._add(0, value=offset or 0)

    def count(self, counters: "Counters", place: int) -> None:
        self.map(1, counters.descriptor, 8 * place)
        self.compute(2, MOVE, 1)
        self._add(0xDB, 1, 2)

    def call(self, helper: int) -> None:
        self._add(0x85, value=helper)

    def jump(self, label: str, register: int = 0, condition: int = ALWAYS, value: int = 0) -> None:
        self._add(0x05 | condition, register, offset=label, value=value)

    def jump_if_unequal(self, label: str, register: int, other: int) -> None:
        self._add(0x5D, register, other, label)

    def label(self, name: str) -> None:
        self._labels[name] = len(self._instructions)

    def end(self) -> None:
        self.compute(0, MOVE, 0)
        self._add(0x95)

    def __bytes__(self) -> bytes:
        return b"".join(
            struct.pack(
                "<BBhi",
                code,
                target | source << 4,
                self._labels[offset] - at - 1 if isinstance(offset, str) else offset,
                value,
            )
            for at, (code, target, source, offset, value) in enumerate(self._instructions)
        )


def _system_call(number: int, *arguments: object) -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in (number, *arguments)]
    if (descriptor := ctypes.CDLL(None, use_errno=True).syscall(*words)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _bpf(command: int, layout: str, *fields: int) -> int:
    attributes = struct.pack(layout, *fields)
    return _system_call(_BPF, command, ctypes.create_string_buffer(attributes), len(attributes))


def _loaded(kind: int, code: Code) -> int:
    instructions, licence = ctypes.create_string_buffer(bytes(code)), ctypes.create_string_buffer(_LICENCE)
    addresses = map(ctypes.addressof, (instructions, licence))
    return _bpf(_PROGRAM_LOAD, "IIQQ", kind, len(bytes(code)) // 8, *addresses)


def attach_at_instruction(code: Code, pid: int, file: int, offset: int) -> int:
    """Runs it whenever that process, and no other, gets to this offset of the open file."""
    with contextlib.ExitStack() as held:
        held.callback(os.close, program := _loaded(AT_PROBE, code))
        path = ctypes.create_string_buffer(f"/proc/self/fd/{file}".encode())
        # A `config` of 0 asks for a probe on the way in, and never for one on return.
        event = struct.pack("IIQ40xQQ", int(UPROBES.read_text()), 72, 0, ctypes.addressof(path), offset)
        probe = _system_call(
            _PERF_EVENT_OPEN, ctypes.create_string_buffer(event), pid, -1, -1, _CLOSE_ON_EXEC
        )
        held.callback(os.close, probe)
        fcntl.ioctl(probe, _SET_PROGRAM, program)
        return os.dup(probe)


def attach_at_tracepoint(code: Code, name: str) -> int:
    program, text = _loaded(AT_TRACEPOINT, code), ctypes.create_string_buffer(name.encode())
    try:
        return _bpf(_TRACEPOINT_OPEN, "QI4x", ctypes.addressof(text), program)
    finally:
        os.close(program)


class _Map:
    def __init__(self, kind: int, key_bytes: int, value_bytes: int, entries: int, flags: int) -> None:
        self._held = contextlib.ExitStack()
        self.descriptor = _bpf(_MAP_CREATE, "5I", kind, key_bytes, value_bytes, entries, flags)
        self._held.callback(os.close, self.descriptor)

    def _mapped(self, size: int, access: int, offset: int = 0) -> mmap.mmap:
        return self._held.enter_context(mmap.mmap(self.descriptor, size, prot=access, offset=offset))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()


class Counters(_Map):
    def __init__(self) -> None:
        super().__init__(_ARRAY, 4, mmap.PAGESIZE, 1, _MAPPABLE)
        self._values = self._mapped(mmap.PAGESIZE, mmap.PROT_READ)

    def __getitem__(self, place: int) -> int:
        return struct.unpack_from("Q", self._values, 8 * place)[0]


class Ring(_Map):
    """Each record has 8 bytes before it, which begin with its length."""

    def __init__(self, size: int) -> None:
        super().__init__(_RING, 0, 0, size, 0)
        self._size = size
        self._consumer = self._mapped(mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)
        self._producer = self._mapped(mmap.PAGESIZE + 2 * size, mmap.PROT_READ, mmap.PAGESIZE)
        self._seen = 0

    def take(self) -> bytes:
        """What was begun before the last call, and so is whole by now. Checking each record is slow."""
        with memoryview(self._consumer) as page, page.cast("Q") as taken:
            start, end = taken[0], self._seen
            at = mmap.PAGESIZE + start % self._size
            content = self._producer[at : at + end - start]
            taken[0] = end
        with memoryview(self._producer) as pages, pages.cast("Q") as written:
            self._seen = written[0]
        return content


def records_in(content: bytes) -> Iterator[bytes]:
    """Of what a `Ring` gave."""
    at = 0
    while at < len(content):
        (head,) = struct.unpack_from("I", content, at)
        size = head & _LENGTH
        if head == size:
            yield content[at + 8 : at + 8 + size]
        at += 8 + size + -size % 8
