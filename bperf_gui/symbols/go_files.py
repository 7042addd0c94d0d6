"""Finds Go's table of functions in a binary, and keeps it beside the study's copy of that binary."""

import contextlib
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bperf_gui.support.plain_files import read_up_to
from bperf_gui.symbols.elf import Elf, ElfSection, read_sections
from bperf_gui.symbols.go_table import DAMAGE, GO_1_16, GO_1_18, MAGICS, GoData, GoTable

_TABLES = (".gopclntab", ".data.rel.ro.gopclntab")
# An outside linker merges the table of a position-independent program into this section.
_MERGED = ".data.rel.ro"
_MARKS = {*_TABLES, ".go.buildinfo", ".note.go.buildid"}
_MODULE_HOLDERS = (".go.module", ".noptrdata", ".data")
_RELOCATIONS = (".rela", ".rela.dyn")
_RELATIVE = (8, 1027)  # R_X86_64_RELATIVE, R_AARCH64_RELATIVE
_HEADER = re.compile(rb"[\xfb\xfa\xf0\xf1]\xff\xff\xff\0\0[\x01\x02\x04][\x04\x08]")
# Words of the runtime's `moduledata`. The start of the inlined calls has moved between releases.
_TEXT_WORD, _MODULE_WORDS = 22, 56
_TREES_TRIED = 16
_LARGEST = 256 << 20
_KEPT = struct.Struct("<8s3Q")
_KEPT_MAGIC = b"BPERFGO1"


def is_go(elf: Elf) -> bool:
    return not _MARKS.isdisjoint(elf.sections)


def kept_path(copy: Path) -> Path:
    return copy.with_name(f"{copy.name}.pclntab")


def keep_go_table(elf: Elf, copy: Path) -> None:
    """Does nothing for another language's binary."""
    if table := read_go_table(elf):
        data = table.data
        head = _KEPT.pack(_KEPT_MAGIC, data.text, data.trees_at, len(data.table))
        kept_path(copy).write_bytes(head + zlib.compress(data.table + data.trees, 1))


def read_go_table(elf: Elf, with_inlining: bool = True) -> GoTable | None:
    """Of a binary or of its copy. None if it has none, or one that is damaged or of an unknown form."""
    if not is_go(elf):
        return None
    with contextlib.suppress(OSError, zlib.error, *DAMAGE):
        if kept_path(elf.path).is_file():
            return _kept(read_up_to(kept_path(elf.path), _LARGEST))
        with elf.path.open("rb") as file:
            return _Program(elf, file).table(with_inlining)
    return None


def _kept(content: bytes) -> GoTable | None:
    magic, text, trees_at, size = _KEPT.unpack_from(content)
    unpacker = zlib.decompressobj()
    both = unpacker.decompress(content[_KEPT.size :], 2 * _LARGEST)
    is_whole = magic == _KEPT_MAGIC and unpacker.eof
    return GoTable(GoData(both[:size], text, both[size:], trees_at)) if is_whole else None


class _Program:
    def __init__(self, elf: Elf, file: BinaryIO) -> None:
        self._elf, self._file = elf, file
        self._relocations = [
            (place, value)
            for section in read_sections(file, _RELOCATIONS)
            for place, kind, value in struct.iter_unpack(
                "<QQ8s", section.content[: len(section.content) // 24 * 24]
            )
            if kind in _RELATIVE
        ]

    def table(self, with_inlining: bool) -> GoTable | None:
        for address, content in self._candidates():
            with contextlib.suppress(*DAMAGE):
                table = GoTable(GoData(content, 0))
                module = self._module(address, table) if table.form >= GO_1_16 else ()
                table = GoTable(GoData(content, module[_TEXT_WORD] if table.form >= GO_1_18 else 0))
                if self._read(table.text.start, 1):
                    return self._with_trees(table, module) if with_inlining else table
        return None

    def _candidates(self) -> Iterator[tuple[int, bytes]]:
        for section in self._sections(_TABLES):
            yield section.address, section.content
        for section in self._sections((_MERGED,)):
            for header in _HEADER.finditer(section.content):
                yield section.address + header.start(), section.content[header.start() :]

    def _module(self, address: int, table: GoTable) -> tuple[int, ...]:
        """The runtime's note of its module begins with the addresses of the table and of its names."""
        content = table.data.table
        order = "<" if int.from_bytes(content[:4], "little") in MAGICS else ">"
        word = "Q" if table.word_size == 8 else "I"
        names = struct.unpack_from(f"{order}4{word}", content, 8)[2 if table.form == GO_1_16 else 3]
        start = struct.pack(f"{order}2{word}", address, address + names)
        for section in self._sections(_MODULE_HOLDERS):
            if (at := section.content.find(start)) >= 0:
                return struct.unpack_from(f"{order}{_MODULE_WORDS}{word}", section.content, at)
        raise ValueError

    def _with_trees(self, table: GoTable, module: tuple[int, ...]) -> GoTable:
        """Where they are not found, an address in inlined code gets only the name of its holder."""
        trees = {index: tree for index in range(len(table)) if (tree := table.tree_of(index)) is not None}
        if not trees:
            return table
        first, last = min(trees.values()), max(trees, key=trees.__getitem__)
        size = trees[last] + table.tree_size(last) - first
        tried = list(trees)[:: len(trees) // _TREES_TRIED + 1]
        for base in module[_TEXT_WORD:] if table.form >= GO_1_18 else (0,):
            found = GoTable(table.data._replace(trees=self._read(base + first, size), trees_at=first))
            with contextlib.suppress(*DAMAGE):
                # Mere zeros would pass for calls of the first function.
                if len(set().union(*map(found.inlined_in, tried))) > 1:
                    return found
        return table

    def _read(self, address: int, size: int) -> bytes:
        for segment in self._elf.segments:
            if 0 <= address - segment.address <= segment.stored - size and size <= _LARGEST:
                self._file.seek(segment.offset + address - segment.address)
                return self._file.read(size)
        return b""

    def _sections(self, names: tuple[str, ...]) -> Iterator[ElfSection]:
        """Some linkers leave a position-independent program's pointers blank, for the loader to fill in."""
        for section in read_sections(self._file, names):
            content = bytearray(section.content)
            for place, value in self._relocations:
                if 0 <= (at := place - section.address) <= len(content) - 8:
                    content[at : at + 8] = value
            yield section._replace(content=bytes(content))
