"""Names the addresses in one binary, kernel or JIT map."""

import bisect
import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bperf_gui.support.errors import BperfError
from bperf_gui.symbols.elf import FRAME_TABLES, Elf, read_sections
from bperf_gui.symbols.frame_rules import (
    BY_JVM_INTERPRETER,
    BY_TRAMPOLINE,
    STACK_POINTER,
    UNREADABLE,
    WITHOUT_FRAME,
    FrameRules,
    Rule,
)
from bperf_gui.symbols.go_files import is_go, read_go_table
from bperf_gui.symbols.go_names import go_function
from bperf_gui.symbols.go_table import GoTable
from bperf_gui.symbols.jvm_map import Blob, Call, JvmMap, read_jvm_map
from bperf_gui.symbols.names import Function, jit_function, native_function, origin_of_class, origin_of_file
from bperf_gui.symbols.search import KERNEL, Mapped, Search
from bperf_gui.symbols.shared_names import inlined_names
from bperf_gui.symbols.symbol_table import SymbolTable, read_symbols
from bperf_gui.tables.origin import Origin

_JIT_MAP = re.compile(r".*/perf-(\d+)\.map")
_JIT_LINE = re.compile(r"(?:0x)?([0-9a-fA-F]{1,16}) (?:0x)?([0-9a-fA-F]{1,16}) (.+)")
_PAGE = 4096
_FILES_KEPT = 32

_JVM_INTERPRETER, _JVM_JUMPS, _JVM_ADAPTERS = "Interpreter", "vtable chunks", "I2C/C2I adapters"


class Code(Protocol):
    origin: Origin
    files: list[Path]
    """Those that its names come from."""

    def functions(self, addresses: np.ndarray) -> Sequence[Sequence[Function]]:
        """For each: the functions that were inlined there and then the one that holds them, or none."""

    def why_unnamed(self) -> str: ...


def jit_path(pid: int) -> str:
    """What perf calls a process's JIT code."""
    return f"/tmp/perf-{pid}.map"


def code_of(mapped: Mapped, search: Search) -> Code:
    if mapped.path == KERNEL:
        return Kernel(mapped, search)
    if jit := _JIT_MAP.fullmatch(mapped.path):
        file = search.jit_map(int(jit[1]))
        return JvmCode(file) if file and file.suffix == ".json" else JitCode(file)
    found = search.binaries(mapped)
    return Binary(mapped, found, next(filter(None, map(search.shared_debug_file, found)), None))


def stamp(path: Path) -> tuple[str, int, int]:
    """Changes when the file does."""
    with contextlib.suppress(OSError):
        if not path.is_relative_to("/proc"):
            return str(path), path.stat().st_size, path.stat().st_mtime_ns
    return str(path), 0, 0


@functools.lru_cache(_FILES_KEPT)
def _symbols(stamped: tuple[str, int, int]) -> SymbolTable | None:
    try:
        return read_symbols(Path(stamped[0]))
    except BperfError:
        return None


@functools.lru_cache(_FILES_KEPT)
def _frame_rules(stamped: tuple[str, int, int]) -> FrameRules:
    try:
        with Path(stamped[0]).open("rb") as file:
            return FrameRules(read_sections(file, FRAME_TABLES))
    except OSError:
        return FrameRules(())


@functools.lru_cache(_FILES_KEPT)
def _lines(stamped: tuple[str, int, int]) -> Any:
    """Kept, since every level of a study has the same binaries."""
    from symbolic.debuginfo import Archive
    from symbolic.exceptions import SymbolicError

    try:
        return next(Archive.open(stamped[0]).iter_objects()).make_symcache()
    except (SymbolicError, StopIteration, UnicodeError):
        return None


@functools.lru_cache(_FILES_KEPT)
def _go_table(elf: Elf, _stamped: tuple[str, int, int]) -> GoTable | None:
    return read_go_table(elf)


class Binary:
    """A program or shared library. Its addresses are offsets in its file."""

    def __init__(self, mapped: Mapped, found: list[Elf], shared: Elf | None = None) -> None:
        """`shared` is the file that `dwz` has made of some of its debug information."""
        self.origin = origin_of_file(mapped.path)
        self.files = [elf.path for elf in (*found, shared) if elf]
        self._mapped, self._found, self._shared = mapped, found, shared
        self._segments = self._code_segments()

    def _code_segments(self) -> list[tuple[int, int, int]]:
        """Each one's offset, size and address."""
        for elf in sorted(self._found, key=lambda elf: elf.is_debug_file):
            code = [segment for segment in elf.segments if segment.is_code]
            if not elf.is_debug_file:
                return [(segment.offset, segment.stored, segment.address) for segment in code]
            # A debug file has lost its offsets. The mapping gives them, if it is of the whole segment.
            if len(code) == 1 and self._mapped.offset is not None:
                slack = code[0].address % _PAGE
                if 0 <= self._mapped.size - slack - code[0].size < _PAGE:
                    return [(self._mapped.offset + slack, code[0].size, code[0].address)]
        return []

    @property
    def is_found(self) -> bool:
        return bool(self._segments)

    def linked(self, offsets: np.ndarray) -> np.ndarray:
        """The addresses that its symbols go by; 0 outside its code."""
        addresses = np.zeros(len(offsets), np.int64)
        for offset, size, address in self._segments:
            inside = (offsets >= offset) & (offsets < offset + size)
            addresses[inside] = offsets[inside] - offset + address
        return addresses

    def code_from_base(self) -> list[tuple[int, int, int]]:
        """Each segment of code: how far from where the file is loaded it begins, its size and its offset."""
        return [(address - self._found[0].base, size, offset) for offset, size, address in self._segments]

    def functions(self, addresses: np.ndarray) -> list[list[Function]]:
        if not self.is_found:
            return [[] for _ in addresses]
        linked = self.linked(addresses)
        if not (go := self._go):
            return self._native_functions(linked)
        found = [[go_function(source, go.root) for source in go.sources(at)] for at in linked.tolist()]
        if in_c := [place for place, named in enumerate(found) if not named]:
            for place, named in zip(in_c, self._native_functions(linked[in_c]), strict=True):
                found[place] = named
        return found

    @functools.cached_property
    def _go(self) -> GoTable | None:
        return next(
            filter(None, (_go_table(elf, stamp(elf.path)) for elf in self._found if is_go(elf))), None
        )

    def _native_functions(self, linked: np.ndarray) -> list[list[Function]]:
        fullest_first = sorted(self._found, key=lambda elf: ".symtab" not in elf.sections)
        table = next(filter(None, (_symbols(stamp(elf.path)) for elf in fullest_first)), None)
        symbols = table.functions_holding(linked) if table else [None] * len(linked)
        found = []
        for named, symbol in zip(self._sources(linked.tolist()), symbols, strict=True):
            if not any(line for *_, line in named):
                named = [(symbol, None, None)] if symbol else []
            elif symbol:
                named[-1] = (symbol, *named[-1][1:])
            found.append(
                [native_function(name, self.origin, file, line) for name, file, line in named if name]
            )
        return found

    def _sources(self, addresses: list[int]) -> list[list[tuple[str, str | None, int | None]]]:
        """For each: the name, file and line of what is inlined there, and then of what holds it."""
        # The lines of a runtime are of no use to its user, and take seconds to index.
        debug = next((elf for elf in self._found if elf.has_lines and self.origin != Origin.RUNTIME), None)
        if not debug or not (lines := _lines(stamp(debug.path))):
            return [[] for _ in addresses]
        places: dict[int, list[Any]] = {at: lines.lookup(at - debug.base) if at else [] for at in addresses}
        names = {at: [place.symbol for place in own] for at, own in places.items()}
        if self._shared and (nameless := [at for at in names if not all(names[at][:-1])]):
            for at, inlined in inlined_names(debug.path, self._shared.path, nameless).items():
                if len(inlined) == len(names[at]) - 1:
                    names[at][:-1] = inlined
        return [
            [
                (name, place.full_path or None, place.line or None)
                for name, place in zip(names[at], places[at], strict=True)
            ]
            for at in addresses
        ]

    def rules(self, offsets: np.ndarray) -> list[Rule | None]:
        """How to get to the caller from each offset; None where the binary has no table for it."""
        files = [elf.path for elf in self._found if elf.sections.intersection(FRAME_TABLES)]
        tables = [_frame_rules(stamp(file)) for file in files]
        return [
            next(filter(None, (table.at(address) for table in tables)), None)
            or (WITHOUT_FRAME if self._go and self._go.has_no_frame(address) else None)
            for address in self.linked(offsets).tolist()
        ]

    def why_unnamed(self) -> str:
        path, build = self._mapped.path, self._mapped.build_id
        if not path.startswith("/"):
            return "the trace does not say which file holds them; `bperf record --stacks` does"
        if self.is_found:
            return f"{path} is stripped; install its debug symbols, or give them with `--symbols`"
        which = f"with build id {build} is not here" if build else "has no build id in the trace"
        return (
            f"{path} {which}; give it with `--symbols` or `--symfs`, or record with `bperf record --stacks`"
        )


class Kernel:
    origin = Origin.KERNEL

    def __init__(self, mapped: Mapped, search: Search) -> None:
        self._text, self._lists = mapped.offset, list(search.kernel_lists(mapped))
        self.files = [path for path, _ in self._lists]

    def functions(self, addresses: np.ndarray) -> list[list[Function]]:
        for path, is_same_build in self._lists:
            table = _symbols(stamp(path))
            if not table or not (text := table.address_of("_text")):
                continue
            # Each boot puts the kernel elsewhere, and its modules in another order.
            shift = 0 if self._text is None else text - self._text % 2**64
            if shift == 0 or is_same_build:
                moved = addresses.astype(np.uint64) + np.uint64(shift % 2**64)
                end = (table.address_of("_etext") or 0) if is_same_build else 2**64
                return [
                    [native_function(name, Origin.KERNEL)] if name and text <= address < end else []
                    for name, address in zip(table.functions_holding(moved), moved.tolist(), strict=True)
                ]
        return [[] for _ in addresses]

    def why_unnamed(self) -> str:
        return (
            "the traced kernel's symbols are not here; put its /proc/kallsyms beside the trace, as `kallsyms`"
        )


class JitCode:
    origin = Origin.UNKNOWN

    def __init__(self, file: Path | None) -> None:
        self.files = [file] if file else []

    def functions(self, addresses: np.ndarray) -> list[list[Function]]:
        """Where code has replaced other code, the later line holds."""
        order = np.argsort(addresses)
        ordered, symbols = addresses[order].tolist(), np.full(len(addresses), None, object)
        for start, end, symbol in self._listed():
            symbols[order[bisect.bisect_left(ordered, start) : bisect.bisect_left(ordered, end)]] = symbol
        return [[jit_function(symbol)] if symbol else [] for symbol in symbols]

    def rule(self, address: int) -> Rule | None:
        """On x86-64. With `-X perf`, CPython calls each function through a trampoline."""
        before = bisect.bisect_left(self._trampolines, (address + 1,)) - 1
        return BY_TRAMPOLINE if before >= 0 and address < self._trampolines[before][1] else None

    @functools.cached_property
    def _trampolines(self) -> list[tuple[int, int]]:
        return sorted((start, end) for start, end, symbol in self._listed() if symbol.startswith("py::"))

    def _listed(self) -> Iterator[tuple[int, int, str]]:
        for file in self.files:
            with contextlib.suppress(OSError), file.open(encoding="utf-8", errors="replace") as lines:
                for found in filter(None, map(_JIT_LINE.match, lines)):
                    yield int(found[1], 16), int(found[1], 16) + int(found[2], 16), found[3]

    def why_unnamed(self) -> str:
        if self.files:
            return f"{self.files[0].name} does not list that JIT code"
        return (
            "JIT code has no map; record with `bperf record --stacks`, and start Node with "
            "`--perf-basic-prof --interpreted-frames-native-stack`"
        )


class JvmCode(JitCode):
    """Its map has the size of each frame, so the JVM need not keep frame pointers."""

    @functools.cached_property
    def _map(self) -> JvmMap:
        return read_jvm_map(self.files[0])

    def _blob(self, address: int) -> Blob | None:
        blobs = self._map.blobs
        before = bisect.bisect_right(blobs, address, key=lambda blob: blob.start) - 1
        return blobs[before] if before >= 0 and address < blobs[before].start + blobs[before].size else None

    def functions(self, addresses: np.ndarray) -> list[list[Function]]:
        found = []
        for address in addresses.tolist():
            blob = self._blob(address)
            steps = _methods_at(blob, address - blob.start) if blob else []
            found.append([self._function(method, line) for method, line in steps])
        return found

    def _function(self, method: int, line: int) -> Function:
        name, file = self._map.methods[method]
        is_stub = "." not in name or " " in name
        return Function(
            name, file or None, line or None, Origin.RUNTIME if is_stub else origin_of_class(name)
        )

    def rule(self, address: int) -> Rule | None:
        if not (blob := self._blob(address)):
            return None
        name = self._map.methods[blob.method].name
        if name == _JVM_ADAPTERS or (blob.frame_bytes and address < blob.start + blob.frame_from):
            return Rule(UNREADABLE)
        if blob.frame_bytes:
            return Rule(STACK_POINTER, blob.frame_bytes, -8, -16)
        return {_JVM_INTERPRETER: BY_JVM_INTERPRETER, _JVM_JUMPS: Rule(STACK_POINTER, 8, -8)}.get(name)


def _methods_at(blob: Blob, offset: int) -> list[tuple[int, int]]:
    """With their lines, the innermost first. Between two calls, only what those have in common is known."""

    def steps(call: Call) -> list[tuple[int, int]]:
        return list(zip(call.methods, call.lines, strict=True))

    after = bisect.bisect_right(blob.calls, offset, key=lambda call: call.offset)
    if after < len(blob.calls) and blob.calls[after].offset == offset + 1:
        return steps(blob.calls[after])
    common = []
    if 0 < after < len(blob.calls):
        last, coming = (reversed(steps(call)) for call in blob.calls[after - 1 : after + 1])
        for (method, line), (next_method, next_line) in zip(last, coming, strict=False):
            if method == next_method:
                common.append((method, line if line == next_line else 0))
            if (method, line) != (next_method, next_line):
                break
    return common[::-1] or [(blob.method, 0)]
