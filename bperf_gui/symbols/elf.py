"""What an ELF file says of itself, and a copy of it that keeps only what names and unwinds stacks."""

import lzma
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from bperf_gui.inputs.packing import zstd_module
from bperf_gui.support.plain_files import has_content

_EXECUTABLE = 1
_NO_BITS, _COMPRESSED = 8, 0x800
_PROGRAM_LOAD = 1
_ZSTD = 2
_LARGEST_SECTION = 256 << 20
_LINK, _SHARED_LINK = ".gnu_debuglink", ".gnu_debugaltlink"
PACKED_SYMBOLS = ".gnu_debugdata"
"""Fedora and its kin keep a stripped file's own functions here, as a small ELF file that xz has packed."""
_NAMES_AND_UNWINDING = (".note", ".symtab", ".strtab", ".shstrtab", ".dynsym", ".dynstr", PACKED_SYMBOLS)
FRAME_TABLES = (".eh_frame", ".debug_frame", ".zdebug_frame")
_SOURCE_LINES = (".debug_", ".zdebug_", _SHARED_LINK)


class ElfSection(NamedTuple):
    name: str
    address: int
    content: bytes


class Segment(NamedTuple):
    offset: int
    stored: int
    """How many bytes the file has of it: none in a separate debug file."""
    address: int
    size: int
    is_code: bool


class Elf(NamedTuple):
    path: Path
    build_id: str
    segments: tuple[Segment, ...]
    sections: frozenset[str]
    """Those that have content."""
    debug_link: str
    shared_path: str
    """Of the file to which `dwz` has moved what its debug information shares with others'."""
    shared_build_id: str

    @property
    def base(self) -> int:
        return self.segments[0].address

    @property
    def is_debug_file(self) -> bool:
        return not any(segment.stored >= segment.size for segment in self.segments if segment.is_code)

    @property
    def has_lines(self) -> bool:
        return bool({".debug_info", ".zdebug_info"} & self.sections)


def read_elf(path: Path, has_code: bool = True) -> Elf | None:
    """None for what is no readable ELF file, or with `has_code` no program, shared library or debug file."""
    from elftools.elf.elffile import ELFFile

    try:
        if not has_content(path):
            return None
        with path.open("rb") as file:
            elf: Any = ELFFile(file)
            programs = _table(elf, elf.structs.Elf_Phdr, "ph", elf.num_segments())
            segments = tuple(_segment(part) for part in programs if part["p_type"] == "PT_LOAD")
            listed = enumerate(_sections(elf))
            sections = {name: (at, one) for at, (name, one) in listed if one["sh_type"] != "SHT_NOBITS"}
            holders = (elf.get_section(at) for at, one in sections.values() if one["sh_type"] == "SHT_NOTE")
            notes = (note for holder in holders for note in holder.iter_notes())
            build_id = next((note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"), "")
            link = elf.get_section(sections[_LINK][0]).data() if _LINK in sections else b""
            shared = elf.get_section(sections[_SHARED_LINK][0]).data() if _SHARED_LINK in sections else b""
    except Exception:  # pyelftools raises many kinds on a damaged file
        return None
    linked = Path(link.partition(b"\0")[0].decode(errors="replace")).name
    shared_path, _, shared_id = shared.partition(b"\0")
    links = linked, shared_path.decode(errors="replace"), shared_id.hex()
    return (
        Elf(path, str(build_id), segments, frozenset(sections), *links) if segments or not has_code else None
    )


def read_sections(file: BinaryIO, names: tuple[str, ...]) -> list[ElfSection]:
    """Those of these that it has, unpacked. None of them if the file is damaged."""
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(file)
        return [
            ElfSection(name, header["sh_addr"], _content(elf, name, header))
            for name, header in _sections(elf)
            if name in names and header["sh_type"] != "SHT_NOBITS"
        ]
    except Exception:  # pyelftools and the decompressors raise many kinds
        return []


def _content(elf: Any, name: str, header: Any) -> bytes:
    elf.stream.seek(header["sh_offset"])
    data = elf.stream.read(min(header["sh_size"], _LARGEST_SECTION))
    if header["sh_flags"] & _COMPRESSED:
        is_zstd = int.from_bytes(data[:4], "little" if elf.little_endian else "big") == _ZSTD
        decompressor = zstd_module().ZstdDecompressor() if is_zstd else zlib.decompressobj()
        return decompressor.decompress(data[elf.structs.Elf_Chdr.sizeof() :], _LARGEST_SECTION)
    if name.startswith(".zdebug_"):  # After "ZLIB" and its size.
        return zlib.decompressobj().decompress(data[12:], _LARGEST_SECTION)
    return lzma.LZMADecompressor().decompress(data, _LARGEST_SECTION) if name == PACKED_SYMBOLS else data


def _table(elf: Any, form: Any, kind: str, count: int) -> list[Any]:
    """Only the headers. pyelftools' own lists parse each hash table too, which takes most of a second."""
    headers = []
    for index in range(count):
        elf.stream.seek(elf[f"e_{kind}off"] + index * elf[f"e_{kind}entsize"])
        headers.append(form.parse_stream(elf.stream))
    return headers


def _sections(elf: Any) -> list[tuple[str, Any]]:
    headers = _table(elf, elf.structs.Elf_Shdr, "sh", elf.num_sections())
    names = elf.get_section(elf.get_shstrndx()) if headers else None
    return [(names.get_string(header["sh_name"]), header) for header in headers if names]


def _segment(part: Any) -> Segment:
    is_code = bool(part["p_flags"] & _EXECUTABLE)
    return Segment(part["p_offset"], part["p_filesz"], part["p_vaddr"], part["p_memsz"], is_code)


def same_build(one: str, other: str) -> bool:
    """perf pads a short build id with zeros."""
    return bool(one and other) and one[:40].ljust(40, "0") == other[:40].ljust(40, "0")


def copy_without_code(source: BinaryIO, target: BinaryIO, with_lines: bool) -> None:
    """Keeps the symbols, the unwinding tables and the layout of a file; none of its code or data."""
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(source)
    word = "Q" if elf.elfclass == 64 else "I"
    order, header = "<" if elf.little_endian else ">", elf.header
    wanted = _NAMES_AND_UNWINDING + FRAME_TABLES + _SOURCE_LINES * with_lines
    sections = _sections(elf)

    def read(offset: int, size: int) -> bytearray:
        source.seek(offset)
        return bytearray(source.read(size))

    start = read(0, header["e_ehsize"])
    programs = read(header["e_phoff"], header["e_phnum"] * header["e_phentsize"])
    table = read(header["e_shoff"], len(sections) * header["e_shentsize"])
    # The other segments would point at bytes that are gone.
    for at in range(0, len(programs), header["e_phentsize"] or 1):
        if struct.unpack_from(f"{order}I", programs, at)[0] != _PROGRAM_LOAD:
            struct.pack_into(f"{order}I", programs, at, 0)
    target.write(start + programs)
    for index, (name, section) in enumerate(sections):
        at = index * header["e_shentsize"]
        if name.startswith(wanted) and section["sh_type"] != "SHT_NOBITS":
            target.write(bytes(-target.tell() % 8))
            struct.pack_into(order + word, table, at + 8 + 2 * struct.calcsize(word), target.tell())
            target.write(read(section["sh_offset"], section["sh_size"]))
        elif index:
            struct.pack_into(f"{order}I{word}", table, at + 4, _NO_BITS, section["sh_flags"] & ~_COMPRESSED)
    target.write(bytes(-target.tell() % 8))
    struct.pack_into(order + 2 * word, start, 24 + struct.calcsize(word), len(start), target.tell())
    target.write(table)
    target.seek(0)
    target.write(start)
