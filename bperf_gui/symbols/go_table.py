"""Go's own table of functions and lines, `pclntab`. Its runtime needs it, so stripping leaves it in."""

import bisect
import contextlib
import functools
import itertools
import struct
from typing import NamedTuple

GO_1_2, GO_1_16, GO_1_18, GO_1_20 = range(4)
"""The forms of the table, by the first release that wrote each."""
MAGICS = {0xFFFFFFFB: GO_1_2, 0xFFFFFFFA: GO_1_16, 0xFFFFFFF0: GO_1_18, 0xFFFFFFF1: GO_1_20}
DAMAGE = (IndexError, KeyError, OverflowError, ValueError, struct.error)

# The place of the inlined calls among a function's tables by address, and among its other data.
_INLINE_INDEX, _INLINE_TREE, _OLD_INLINE_TREE = 2, 3, 4
_NO_DATA = 0xFFFFFFFF
# A function that is outermost, or that switches stacks.
_ODD_FRAME = 3
_DEEPEST_INLINING = 256


class Source(NamedTuple):
    function: str
    file: str | None = None
    line: int | None = None


class GoData(NamedTuple):
    """All that names a Go program's addresses. It holds no code, and none of the program's own data."""

    table: bytes
    text: int
    """The address of its first function."""
    trees: bytes = b""
    """Which calls were inlined in each function."""
    trees_at: int = 0
    """What the table calls the first of these bytes."""


class _Function(NamedTuple):
    start: int
    end: int
    name: int
    frame_sizes: int
    files: int
    lines: int
    unit: int
    flags: int
    inline_indexes: int
    tree: int | None


class GoTable:
    """Raises one of DAMAGE if it is no such table. Addresses are as linked."""

    def __init__(self, data: GoData) -> None:
        self.data, table = data, data.table
        self._order = "<" if int.from_bytes(table[:4], "little") in MAGICS else ">"
        magic, self._step, self.word_size = self._unpack("I2xBB", 0)
        self.form, self._word = MAGICS[magic], {4: "I", 8: "Q"}[self.word_size]
        if self.form == GO_1_2:
            (count,), index = self._unpack(self._word, 8), 8 + self.word_size
            self._names = self._files = self._values = self._records = 0
            (self._units,) = self._unpack("I", index + (2 * count + 1) * self.word_size)
        else:
            count, *offsets = self._unpack(f"{7 if self.form == GO_1_16 else 8}{self._word}", 8)
            self._names, self._units, self._files, self._values, self._records = offsets[-5:]
            index = self._records
        self._entry = "I" if self.form >= GO_1_18 else self._word
        pairs = self._unpack(f"{2 * count + 1}{self._entry}", index)
        base = data.text if self.form >= GO_1_18 else 0
        self._starts, self._places = [base + start for start in pairs[::2]], pairs[1::2]
        if not count or self._starts != sorted(self._starts):
            raise ValueError
        self._runs = functools.lru_cache(4096)(self._decoded)

    def __len__(self) -> int:
        return len(self._places)

    @property
    def text(self) -> range:
        return range(self._starts[0], self._starts[-1])

    def sources(self, address: int) -> list[Source]:
        """What is inlined there, and then the function that holds it. Empty outside Go's code."""
        with contextlib.suppress(*DAMAGE):
            if function := self._holding(address):
                with contextlib.suppress(*DAMAGE):
                    return self._sources(function, address)
                # The line may be that of an inlined function.
                return [Source(self._string(self._names + function.name))]
        return []

    def has_no_frame(self, address: int) -> bool:
        """On x86-64: only the return address is on the stack, and the frame pointer is the caller's."""
        with contextlib.suppress(*DAMAGE):
            function = self._holding(address)
            if (
                function
                and self.form >= GO_1_18
                and (self._step, self.word_size) == (1, 8)
                and not function.flags & _ODD_FRAME
            ):
                return self._value(function.frame_sizes, address - function.start) == 0
        return False

    def named(self, name: str) -> list[range]:
        """The addresses of the functions with this name. A wrapper has that of the function it calls."""
        # From Go 1.16 on, the names lie together.
        at = (b"\0" + self.data.table[self._names : self._units]).find(b"\0" + name.encode() + b"\0")
        return [range(*self._starts[index : index + 2]) for index in self._by_name.get(at, ())]

    @functools.cached_property
    def _by_name(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        name = struct.Struct(f"{self._order}{struct.calcsize(self._entry)}xI").unpack_from
        for index, place in enumerate(self._places):
            found.setdefault(name(self.data.table, self._records + place)[0], []).append(index)
        return found

    @functools.cached_property
    def root(self) -> str | None:
        """The folder of the standard library's sources. It is empty after `go build -trimpath`."""
        files = map(self.sources, self._starts)
        runtime = (found[-1].file or "" for found in files if found and found[-1].function[:8] == "runtime.")
        folders = (file.rpartition("runtime/") for file in runtime)
        return next((folder for folder, middle, name in folders if middle and "/" not in name), None)

    def tree_of(self, index: int) -> int | None:
        """Where the inlined calls of the function in this place begin."""
        return self._function(index).tree

    def tree_size(self, index: int) -> int:
        function = self._function(index)
        return (max(self._runs(function.inline_indexes)[1]) + 1) * struct.calcsize(self._call)

    def inlined_in(self, index: int) -> set[str]:
        """Raises unless `trees` gives each inlined call of that function a name, and a place in it."""
        function = self._function(index)
        starts = [0, *self._runs(function.inline_indexes)[0]][:-1]
        return {call.function for at in starts for call in self._sources(function, function.start + at)[:-1]}

    def _sources(self, function: _Function, address: int) -> list[Source]:
        found, offset = list[Source](), address - function.start
        for _ in range(_DEEPEST_INLINING):
            line = self._value(function.lines, offset)
            place = (self._file(function, offset), line) if line > 0 else ()
            call = self._value(function.inline_indexes, offset)
            if call < 0:
                return [*found, Source(self._string(self._names + function.name), *place)]
            if function.tree is None or function.tree < self.data.trees_at:
                raise ValueError
            at = function.tree - self.data.trees_at + call * struct.calcsize(self._call)
            name, offset = struct.unpack_from(self._call, self.data.trees, at)
            is_whole_name = self.form == GO_1_2 or not name or not self.data.table[self._names + name - 1]
            if offset >= function.end - function.start or not is_whole_name:
                raise ValueError
            found.append(Source(self._string(self._names + name), *place))
        raise ValueError

    @property
    def _call(self) -> str:
        """Of an inlined call: its function's name, and where in the holder its caller's line is told."""
        return self._order + ("4xII4x" if self.form == GO_1_20 else "12xII")

    def _file(self, function: _Function, offset: int) -> str:
        if (number := self._value(function.files, offset)) < 0:
            raise ValueError
        return self._string(self._files + self._unpack("I", self._units + 4 * (function.unit + number))[0])

    def _holding(self, address: int) -> _Function | None:
        if address not in self.text:
            return None
        return self._function(bisect.bisect_right(self._starts, address) - 1)

    def _function(self, index: int) -> _Function:
        at = self._records + self._places[index] + struct.calcsize(self._entry)
        name, frame_sizes, files, lines, tables, unit = self._unpack("I8x5I", at)
        at += 28 + 4 * (self.form >= GO_1_16) + 4 * (self.form >= GO_1_20)
        flags, others = self._unpack("xBxB", at)
        indexes = self._unpack("I", at + 4 + 4 * _INLINE_INDEX)[0] if tables > _INLINE_INDEX else 0
        at += 4 + 4 * tables
        size, wanted = struct.calcsize(self._entry), _INLINE_TREE if self.form else _OLD_INLINE_TREE
        tree = self._unpack(self._entry, at + -at % size + size * wanted)[0] if others > wanted else None
        if not indexes or tree == (_NO_DATA if self.form >= GO_1_18 else 0):
            tree = None
        start, end = self._starts[index : index + 2]
        unit = unit if self.form else 0
        return _Function(start, end, name, frame_sizes, files, lines, unit, flags, indexes, tree)

    def _value(self, table: int, offset: int) -> int:
        """-1 where the table has none."""
        ends, values = self._runs(table)
        run = bisect.bisect_right(ends, offset)
        return values[run] if run < len(values) else -1

    def _decoded(self, table: int) -> tuple[list[int], list[int]]:
        """The end and the value of each run of addresses. Both are stored as differences."""
        changes, lengths, at = [-1], list[int](), self._values + table
        while table:
            change, at = self._varint(at)
            if not change and lengths:
                break
            length, at = self._varint(at)
            changes.append(~(change >> 1) if change & 1 else change >> 1)
            lengths.append(length * self._step)
        return list(itertools.accumulate(lengths)), list(itertools.accumulate(changes))[1:]

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for place in range(5):
            byte = self.data.table[at + place]
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return value, at + place + 1
        raise ValueError

    def _string(self, at: int) -> str:
        text = self.data.table[at : self.data.table.index(b"\0", at)].decode()
        if not text or not text.isprintable():
            raise ValueError
        return text

    def _unpack(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self.data.table, at)
