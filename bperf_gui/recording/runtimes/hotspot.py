"""Reads a running HotSpot JVM's compiled code from its memory. It needs no flag, and stops no thread.

HotSpot exports tables of where its own structures have their fields (vmStructs.cpp), for its debugger.
"""

import contextlib
import functools
import os
import re
import struct
from collections.abc import Iterator

from bperf_gui.recording import machine
from bperf_gui.recording.processes import MappedFile, Process
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.jvm_map import Blob, Call, JvmMap, Method
from bperf_gui.symbols.names import origin_of_class
from bperf_gui.symbols.pools import pool_of
from bperf_gui.tables.origin import Origin

_WORD = 8
_LONGEST_READ = 16 << 20
_MOST_FIELDS = 10_000
_DEEPEST_INLINING = 200
_FORMS = {"u2": "H", "unsigned short": "H", "int16_t": "h", "bool": "?", "int": "i"}
_FORMS |= {"u4": "I", "uint32_t": "I"}
# Numbers in its debug information have no zero byte from this version on (unsigned5.hpp).
_FIRST_WITHOUT_ZEROS = 20
_HAS_LINES, _LONG_STEP = 1, 0xFF
# The JVM runs on, so it may free what is being read.
_UNREADABLE = (OSError, OverflowError, ValueError, LookupError, struct.error)


def jvm_library(files: list[MappedFile]) -> MappedFile | None:
    return next((file for file in files if file.path.endswith("/libjvm.so")), None)


class _Memory:
    def __init__(self, descriptor: int, symbols: dict[str, int]) -> None:
        self._descriptor, self._symbols = descriptor, symbols
        self._fields: dict[str, tuple[int, str]] = {}
        self.sizes: dict[str, int] = {}
        columns = "TypeName", "FieldName", "TypeString", "Offset", "Address", "IsStatic"
        for holder, field, kind, offset, address, is_static in self._table("Struct", columns):
            place = address if is_static & 0xFFFFFFFF else offset
            form = _FORMS.get(self.text(kind), "Q") if kind else "Q"
            self._fields[f"{self.text(holder)}.{self.text(field)}"] = place, form
        for name, size in self._table("Type", ("TypeName", "Size")):
            self.sizes[self.text(name)] = size

    def _table(self, kind: str, columns: tuple[str, ...]) -> Iterator[list[int]]:
        def exported(name: str) -> int:
            return self.word(self._symbols[f"gHotSpotVM{kind}{name}"])

        first, stride = exported("s"), exported("EntryArrayStride")
        offsets = [exported(f"Entry{column}Offset") for column in columns]
        for row in range(first, first + _MOST_FIELDS * stride, stride):
            values = [self.word(row + offset) for offset in offsets]
            if not values[0]:
                return
            yield values

    def read(self, address: int, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_READ:
            raise ValueError
        return os.pread(self._descriptor, size, address)

    def word(self, address: int) -> int:
        return struct.unpack("Q", self.read(address, _WORD))[0]

    def text(self, address: int) -> str:
        return self.read(address, 128).partition(b"\0")[0].decode()

    def has(self, field: str) -> bool:
        return field in self._fields

    def offset(self, field: str) -> int:
        return self._fields[field][0]

    def get(self, holder: int, *names: str) -> int:
        """The first of these fields that this version has. A static field's holder is 0."""
        for name in names:
            if name in self._fields:
                offset, form = self._fields[name]
                return struct.unpack(form, self.read(holder + offset, struct.calcsize(form)))[0]
        raise KeyError(names[0])


class _Numbers:
    """HotSpot's integers of varying length (compressedStream.hpp)."""

    def __init__(self, data: bytes, at: int, least_byte: int) -> None:
        self._data, self._at, self._least_byte = data, at, least_byte

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def unsigned(self) -> int:
        number = 0
        for place in range(5):
            byte = self.byte()
            number += (byte - self._least_byte) << 6 * place
            if byte < 192:
                break
        return number

    def signed(self) -> int:
        number = self.unsigned()
        return (number >> 1) ^ -(number & 1)


class CodeCache:
    """Made by `code_cache`."""

    def __init__(self, memory: _Memory) -> None:
        self._memory = memory
        self._least_byte = int(memory.get(0, "Abstract_VM_Version._vm_major_version") >= _FIRST_WITHOUT_ZEROS)
        self._numbers: dict[Method, int] = {}
        self._heaps = list(self._find_heaps())
        self._method = functools.cache(self._read_method)
        self._is_of_interest = functools.cache(self._is_own_or_a_pools)
        self._lines = functools.cache(self._read_lines)

    def _find_heaps(self) -> Iterator[tuple[int, int, int]]:
        """Each one's start, end and unit of lengths."""
        memory = self._memory
        array = memory.get(0, "CodeCache._heaps")
        for at in range(memory.get(array, "GrowableArrayBase._len", "GenericGrowableArray._len")):
            heap = memory.word(memory.get(array, "GrowableArray<int>._data") + at * _WORD)
            space = heap + memory.offset("CodeHeap._memory")
            low, high = (memory.get(space, f"VirtualSpace.{end}") for end in ("_low", "_high"))
            yield low, high, 1 << memory.get(heap, "CodeHeap._log2_segment_size")

    def read(self, progress: Progress) -> JvmMap:
        memory, blobs = self._memory, []
        for block, end, unit in self._heaps:
            with contextlib.suppress(*_UNREADABLE):
                while block < end and (length := memory.get(block, "HeapBlock::Header._length")):
                    progress.check()
                    if memory.get(block, "HeapBlock::Header._used"):
                        with contextlib.suppress(*_UNREADABLE):
                            blobs.append(self._blob(block + memory.sizes["HeapBlock"], block + length * unit))
                    block += length * unit
        return JvmMap(list(self._numbers), blobs)

    def _number(self, method: Method) -> int:
        if not method.name or not "".join(method).isprintable():
            raise ValueError
        return self._numbers.setdefault(method, len(self._numbers))

    def _blob(self, blob: int, block_end: int) -> Blob:
        memory, calls = self._memory, []
        if memory.has("CodeBlob._code_begin"):
            start, end = (memory.get(blob, f"CodeBlob._code_{edge}") for edge in ("begin", "end"))
        else:
            start, end = (blob + memory.get(blob, f"CodeBlob._{part}_offset") for part in ("code", "data"))
        frame_bytes = max(memory.get(blob, "CodeBlob._frame_size"), 0) * _WORD
        if not blob < start < end <= block_end or frame_bytes > _LONGEST_READ:
            raise ValueError
        named = Method(memory.text(memory.get(blob, "CodeBlob._name")))
        if named.name.endswith("nmethod"):
            method = memory.get(blob, "nmethod._method", "CompiledMethod._method")
            named = self._method(method)
            with contextlib.suppress(*_UNREADABLE):
                calls = self._calls(blob, method, end - start)
        frame_from = max(memory.get(blob, "CodeBlob._frame_complete_offset"), 0)
        return Blob(start, end - start, frame_bytes, frame_from, self._number(named), calls)

    def _debug_information(self, blob: int) -> list[tuple[int, int]]:
        """Where its table of methods, its places and its scopes begin and end."""
        memory = self._memory
        places = memory.get(blob, "nmethod._scopes_pcs_offset")
        if memory.has("CompiledMethod._scopes_data_begin"):  # Up to JDK 22.
            scopes = memory.get(blob, "CompiledMethod._scopes_data_begin")
            return [
                (blob + memory.get(blob, "nmethod._metadata_offset"), scopes),
                (blob + places, blob + memory.get(blob, "nmethod._dependencies_offset")),
                (scopes, blob + places),
            ]
        mutable, fixed = (
            memory.get(blob, "CodeBlob._mutable_data"),
            memory.get(blob, "nmethod._immutable_data"),
        )
        scopes = fixed + memory.get(blob, "nmethod._scopes_data_offset")
        return [
            (
                mutable + memory.get(blob, "CodeBlob._relocation_size"),
                mutable + memory.get(blob, "CodeBlob._mutable_data_size"),
            ),
            (fixed + places, scopes),
            (scopes, fixed + memory.get(blob, "nmethod._immutable_data_size")),
        ]

    def _calls(self, blob: int, method: int, size: int) -> list[Call]:
        """Only where the user needs them: most compiled code is the JDK's or a framework's."""
        memory = self._memory
        table, places, scopes = (memory.read(low, high - low) for low, high in self._debug_information(blob))
        methods = memoryview(table).cast("Q").tolist()
        if not any(self._is_of_interest(other, memory.word(method)) for other in (method, *methods)):
            return []
        calls, columns = [], [memory.offset(f"PcDesc._{part}_offset") for part in ("pc", "scope_decode")]
        for place in range(0, len(places), memory.sizes["PcDesc"]):
            offset, scope = (struct.unpack_from("i", places, place + column)[0] for column in columns)
            chain: list[tuple[int, int]] = []
            while scope > 0 and len(chain) < _DEEPEST_INLINING:
                numbers = _Numbers(scopes, scope, self._least_byte)
                scope, index, bytecode = numbers.unsigned(), numbers.unsigned(), numbers.unsigned() - 1
                chain.append((methods[index - 1], bytecode))
            if chain and chain[-1][0] == method and 0 <= offset <= size:
                numbered = [self._number(self._method(inlined)) for inlined, _ in chain]
                calls.append(Call(offset, numbered, [self._line(*step) for step in chain]))
        return calls

    def _is_own_or_a_pools(self, metadata: int, methods_vtable: int) -> bool:
        """The table also lists classes, which C++ gives another vtable."""
        with contextlib.suppress(*_UNREADABLE):
            if self._memory.word(metadata) == methods_vtable:
                name = self._method(metadata).name
                return origin_of_class(name) == Origin.PROGRAM or bool(pool_of(name))
        return False

    def _read_method(self, method: int) -> Method:
        memory = self._memory
        constant = memory.get(method, "Method._constMethod")
        pool = memory.get(constant, "ConstMethod._constants")
        holder = memory.get(pool, "ConstantPool._pool_holder")

        def symbol(address: int) -> str:
            body = address + memory.offset("Symbol._body")
            return memory.read(body, memory.get(address, "Symbol._length")).decode(errors="replace")

        def constant_at(index: int) -> str:
            return symbol(memory.word(pool + memory.sizes["ConstantPool"] + index * _WORD) & ~1)

        # A lambda's class has another number in each run.
        path = re.sub(r"(\$\d+)?[+/](0x[0-9a-f]+|\d+)$", "", symbol(memory.get(holder, "Klass._name")))
        if memory.has("ConstantPool._source_file_name_index"):
            source = memory.get(pool, "ConstantPool._source_file_name_index")
        else:
            source = memory.get(holder, "InstanceKlass._source_file_name_index")
        return Method(
            f"{path.replace('/', '.')}.{constant_at(memory.get(constant, 'ConstMethod._name_index'))}",
            path[: path.rfind("/") + 1] + constant_at(source) if source else "",
        )

    def _line(self, method: int, bytecode: int) -> int:
        return max((step for step in self._lines(method) if step[0] <= max(bytecode, 0)), default=(0, 0))[1]

    def _read_lines(self, method: int) -> list[tuple[int, int]]:
        """Pairs of a bytecode's index and the line that begins there. They follow the bytecodes."""
        memory = self._memory
        constant = memory.get(method, "Method._constMethod")
        if not memory.get(constant, "ConstMethod._flags._flags", "ConstMethod._flags") & _HAS_LINES:
            return []
        whole = memory.read(constant, memory.get(constant, "ConstMethod._constMethod_size") * _WORD)
        start = memory.sizes["ConstMethod"] + memory.get(constant, "ConstMethod._code_size")
        numbers, lines, bytecode, line = _Numbers(whole, start, self._least_byte), [], 0, 0
        while step := numbers.byte():
            bytecode += numbers.signed() if step == _LONG_STEP else step >> 3
            line += numbers.signed() if step == _LONG_STEP else step & 7
            lines.append((bytecode, line & 0xFFFF))
        return lines


@contextlib.contextmanager
def code_cache(process: Process, library: MappedFile) -> Iterator[CodeCache]:
    """Raises BperfError, with the remedy, where it cannot be read."""
    try:
        descriptor = os.open(machine.PROC / str(process.pid) / "mem", os.O_RDONLY)
    except OSError:
        raise BperfError("its memory cannot be read; record as root, or with CAP_SYS_PTRACE") from None
    try:
        try:
            cache = CodeCache(_Memory(descriptor, _exported(process, library)))
        except _UNREADABLE:
            raise BperfError("this JVM is of an unknown kind; run it on HotSpot 11 or later") from None
        yield cache
    finally:
        os.close(descriptor)


def _exported(process: Process, library: MappedFile) -> dict[str, int]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    first_page = rf"^([0-9a-f]+)-\S+ \S+ 0+ {library.device} {library.inode} "
    loaded = re.search(first_page, machine.proc_text(f"{process.pid}/maps"), re.MULTILINE)
    if not loaded or not (path := process.reach(library)):
        return {}
    with contextlib.suppress(ELFError), path.open("rb") as file:
        if isinstance(table := ELFFile(file).get_section_by_name(".dynsym"), SymbolTableSection):
            return {symbol.name: int(loaded[1], 16) + symbol["st_value"] for symbol in table.iter_symbols()}
    return {}
