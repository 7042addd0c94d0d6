"""Where in a Go program a probe shows that a goroutine blocks, or that it wakes another.

Each site is a `call` inside the runtime. The kernel carries a call out itself, so none of the program's
instructions runs out of place, and it finds its stack as it would without the probe. A site is taken only if
its five bytes lead exactly to the function that the program's own table names.
"""

import platform
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from bperf_gui.symbols.elf import Elf
from bperf_gui.symbols.go_files import read_go_table
from bperf_gui.symbols.go_table import DAMAGE, GO_1_18, GoTable
from bperf_gui.tables.goroutine_kinds import Happening, Primitive

RAX, RSP, R14 = 80, 152, 8
"""Places in the kernel's `pt_regs`. Go passes its first argument in rax, and keeps its goroutine in r14."""

_X86_64 = b"\x3e\0"
_CALL_BYTES = 5
_PARKERS = {
    Primitive.SEMAPHORE: ("runtime.semacquire1",),
    Primitive.CHANNEL: ("runtime.chansend", "runtime.chanrecv", "runtime.selectgo"),
    Primitive.CONDITION: ("sync.runtime_notifyListWait",),
    Primitive.SLEEP: ("time.Sleep",),
}
_WAKERS = {
    Primitive.SEMAPHORE: ("runtime.semrelease1",),
    Primitive.CHANNEL: ("runtime.send", "runtime.recv", "runtime.closechan"),
    Primitive.CONDITION: ("sync.runtime_notifyListNotifyOne", "sync.runtime_notifyListNotifyAll"),
    Primitive.SLEEP: ("runtime.goroutineReady",),
}
# By callee: the register that leads to the woken goroutine, and the offsets of the pointers on the way.
_PARKS: dict[str, tuple[int, ...]] = {"runtime.gopark": ()}
_WAKES = {
    "runtime.goready": (RAX,),
    "runtime.readyWithTime": (RAX, 0),
    "runtime.systemstack": (RSP, 0, 8),  # `goready` is inlined, and its closure has the goroutine.
}


class CannotProbe(Exception):
    """Says why, and what to do."""


class Site(NamedTuple):
    offset: int
    """In the file."""
    primitive: Primitive
    happening: Happening
    way_to_woken: tuple[int, ...]


def find_sites(elf: Elf, file: BinaryIO) -> list[Site]:
    file.seek(18)
    if platform.machine() != "x86_64" or file.read(2) != _X86_64:
        raise CannotProbe("only x86-64 programs are probed; use Go's mutex and block profiles")
    if not (table := read_go_table(elf, with_inlining=False)):
        raise CannotProbe("its table of functions cannot be read; build it with Go 1.18 to 1.26, unpacked")
    if table.form < GO_1_18:
        raise CannotProbe("its Go is older than 1.18; build it with a newer one")
    sites = []
    for happening, callers, callees in (Happening.PARK, _PARKERS, _PARKS), (Happening.WAKE, _WAKERS, _WAKES):
        for primitive, names in callers.items():
            for name in names:
                try:
                    found = list(_calls(elf, file, table, name, callees))
                    # The linker leaves out what a program never uses.
                    is_known = found or (not table.named(name) and primitive != Primitive.SEMAPHORE)
                except DAMAGE:
                    is_known = False
                if not is_known:
                    raise CannotProbe(f"its runtime differs in {name}; build it with Go 1.18 to 1.26")
                sites += [Site(offset, primitive, happening, way) for offset, way in found]
    return sites


def _calls(
    elf: Elf, file: BinaryIO, table: GoTable, caller: str, callees: dict[str, tuple[int, ...]]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    ways = {function.start: way for name, way in callees.items() for function in table.named(name)}
    for function in table.named(caller):
        for segment in elf.segments:
            inside = function.start - segment.address
            if not segment.is_code or not 0 <= inside <= segment.stored - len(function):
                continue
            file.seek(segment.offset + inside)
            for call in re.finditer(rb"\xe8(?=(.{4}))", file.read(len(function)), re.DOTALL):
                after = function.start + call.start() + _CALL_BYTES
                if (target := after + int.from_bytes(call[1], "little", signed=True)) in ways:
                    yield segment.offset + inside + call.start(), ways[target]
