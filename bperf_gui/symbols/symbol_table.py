"""Symbol tables, from ELF files and from the output of `nm`."""

import bisect
import functools
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bperf_gui.support.decoding import encoding_of
from bperf_gui.support.errors import BperfError
from bperf_gui.symbols.elf import PACKED_SYMBOLS, read_sections
from bperf_gui.symbols.names import demangle
from bperf_gui.tables.arrays import record

SYMBOL = record(address="u8", size="u8", name="i8", is_code="?")
"""`size` is 0 where it is not given. `name` is where it begins in `SymbolTable.names`."""

_ELF_MAGIC = b"\x7fELF"
_DEBUG_FILES = Path("/usr/lib/debug/.build-id")
_STT_OBJECT, _STT_FUNC, _STT_GNU_IFUNC = 1, 2, 10
_ELF_SYMBOL = {
    32: "name:u4 value:u4 size:u4 info:u1 other:u1 section:u2",
    64: "name:u4 info:u1 other:u1 section:u2 value:u8 size:u8",
}

_ADDRESS = r"(?:0x)?(?P<address>[0-9a-fA-F]{1,22})"
_SIZE = r"(?P<size>[0-9a-fA-F]{1,22})"
_NM_LINES = [
    # The default format, with -A's file name, -S's size and -l's source line.
    re.compile(rf"(?:[^\t]*?:)??\s*{_ADDRESS}\s+(?:(?=\w\w){_SIZE}\s+)?(?P<type>\w)\s+(?P<name>[^\t]+).*"),
    # --format=posix
    re.compile(rf"(?:\S+: )?(?P<name>.+?) (?P<type>\w) {_ADDRESS}(?: {_SIZE})?(?:\t.*)?"),
    # --format=sysv
    re.compile(rf"(?:[^\s:]+:(?!:))?(?P<name>.+?)\|{_ADDRESS}\| *(?P<type>\w) *\|[^|]*\|{_SIZE}? *\|.*"),
]
_CODE_TYPES, _DATA_TYPES = "TtWwi", "BbDdGgRrSsVvuC"
_LONGEST_LINE = 20_000
_LINES_BEFORE_A_SYMBOL = 10_000
# So many hexadecimal addresses, none with a letter, do not come by chance: they are `nm -t d` or `-t o`.
_ENOUGH_TO_TELL_THE_RADIX = 24
# A variable of unknown size is taken to reach the next symbol, but no further than this.
_LARGEST_UNSIZED = 4096


@dataclass(frozen=True, eq=False)
class SymbolTable:
    symbols: np.ndarray
    """In order of address, as linked."""
    names: bytes
    image: range | None = None
    """The addresses that the file takes up when loaded, as linked. Only an ELF file tells."""
    file_size: int | None = None

    @functools.cached_property
    def code(self) -> np.ndarray:
        return self.symbols[self.symbols["is_code"]]

    def function_at(self, address: int) -> str | None:
        """The function that begins at this address."""
        return self._best_name(_at(self.code, address))

    def functions_holding(self, addresses: np.ndarray) -> list[str | None]:
        """The symbol of the function around each address. One of unknown size reaches to the next."""
        code = self.code
        if not len(code):
            return [None] * len(addresses)
        starts, firsts = np.unique(code["address"], return_index=True)
        sizes = np.maximum.reduceat(code["size"], firsts)
        if not sizes.any():
            sizes = np.diff(starts, append=starts[-1:])
        addresses = addresses.astype(np.uint64)
        before = starts.searchsorted(addresses, "right") - 1
        before[addresses - starts[before] >= sizes[before]] = -1
        bounds = np.append(firsts, len(code))
        names = {
            at: _likeliest(self._symbols(code[bounds[at] : bounds[at + 1]]))
            for at in np.unique(before[before >= 0]).tolist()
        }
        return [names.get(at) for at in before.tolist()]

    def address_of(self, symbol: str) -> int | None:
        at = (b"\0" + self.names).find(b"\0" + symbol.encode() + b"\0")
        found = self.symbols["address"][self.symbols["name"] == at]
        return int(found[0]) if len(found) else None

    def splits_a_function(self, address: int) -> bool:
        """Whether the address lies inside a function, where no call can have entered."""
        before = _last_at_or_before(self.code, address)
        return bool(len(before)) and 0 < address - int(before["address"][0]) < int(before["size"].max())

    def variable_at(self, address: int) -> str | None:
        """Such as `table_lock`, or `table+0x28` for an address inside a variable."""
        before = _last_at_or_before(self.symbols, address)
        if not len(before) or before["is_code"].any():
            return None
        offset, size = address - int(before["address"][0]), int(before["size"].max())
        is_last = before["address"][0] == self.symbols["address"][-1]
        if offset >= (size or (1 if is_last else _LARGEST_UNSIZED)):
            return None
        return f"{self._best_name(before[before['size'] == size])}{f'+{offset:#x}' if offset else ''}"

    def _best_name(self, aliases: np.ndarray) -> str | None:
        return _likeliest([demangle(name) for name in self._symbols(aliases)])

    def _symbols(self, rows: np.ndarray) -> list[str]:
        names = (self.names[at : self.names.find(b"\0", at)] for at in rows["name"].tolist())
        return [name.decode(errors="replace").partition("@")[0] for name in names]


def _likeliest(aliases: list[str]) -> str | None:
    """Of several names for one address, the one that a programmer is likeliest to have written."""
    return min(aliases, key=lambda name: (len(name) - len(name.lstrip("_")), len(name), name), default=None)


def _at(symbols: np.ndarray, address: int) -> np.ndarray:
    found = _last_at_or_before(symbols, address)
    return found if len(found) and int(found["address"][0]) == address else found[:0]


def _last_at_or_before(symbols: np.ndarray, address: int) -> np.ndarray:
    addresses = symbols["address"]
    end = bisect.bisect_right(addresses, address)
    return symbols[bisect.bisect_left(addresses, addresses[end - 1]) : end] if end else symbols[:0]


def read_symbols(path: Path) -> SymbolTable:
    """From an ELF file, or from a file or pipe with the output of `nm`."""
    try:
        if path.exists() and not (path.is_file() or path.is_fifo()):
            raise BperfError(f"{path}: is not a file; symbols come from an ELF file or the output of `nm`")
        with path.open("rb") as opened:
            file: BinaryIO = opened if opened.seekable() else io.BytesIO(opened.read())
            head = file.read(len(_ELF_MAGIC))
            file.seek(0)
            return _read_elf(path, file) if head == _ELF_MAGIC else _read_nm(path, file, head)
    except OSError as error:
        raise BperfError(f"{path}: cannot read the symbols: {error.strerror or error}") from error


def _read_elf(path: Path, file: BinaryIO) -> SymbolTable:
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(file)
        loaded = [(part["p_vaddr"], part["p_memsz"]) for part in elf.iter_segments("PT_LOAD")]
        symbols, names = _fullest_symbols(elf)
    except Exception as error:  # pyelftools raises many kinds on a damaged file
        raise BperfError(f"{path}: is a damaged or truncated ELF file") from error
    if not loaded:
        raise BperfError(f"{path}: is an ELF file, but neither a program nor a shared library")
    if not len(symbols):
        raise BperfError(f"{path}: has no symbols; give a build that is not stripped, or its debug file")
    image = range(min(start for start, _ in loaded), max(start + size for start, size in loaded))
    return SymbolTable(_by_address(symbols), names + b"\0", image, file.seek(0, io.SEEK_END))


def _fullest_symbols(elf: Any) -> tuple[np.ndarray, bytes]:
    """Its own; or if it is stripped, those of its installed debug file; or else the few that it has kept."""
    if section := next(elf.iter_sections("SHT_SYMTAB"), None):
        return _symbols_in(section, elf)
    notes = (note for section in elf.iter_sections("SHT_NOTE") for note in section.iter_notes())
    build = next((note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"), "")
    if build and (debug_file := _DEBUG_FILES / build[:2] / f"{build[2:]}.debug").is_file():
        with debug_file.open("rb") as file:
            if section := next(type(elf)(file).iter_sections("SHT_SYMTAB"), None):
                return _symbols_in(section, elf)
    section = next(elf.iter_sections("SHT_DYNSYM"), None)
    symbols, names = _symbols_in(section, elf) if section else (np.zeros(0, SYMBOL), b"")
    for packed in read_sections(elf.stream, (PACKED_SYMBOLS,)):  # It has only those that are not exported.
        if section := next(type(elf)(io.BytesIO(packed.content)).iter_sections("SHT_SYMTAB"), None):
            own, own_names = _symbols_in(section, elf)
            own["name"] += len(names)
            symbols, names = np.concatenate([symbols, own], dtype=SYMBOL), names + own_names
    return symbols, names


def _symbols_in(section: Any, elf: Any) -> tuple[np.ndarray, bytes]:
    """As one array: pyelftools takes seconds to go through a large program's symbols one by one."""
    fields = [tuple(field.split(":")) for field in _ELF_SYMBOL[elf.elfclass].split()]
    raw = np.frombuffer(section.data(), np.dtype(fields).newbyteorder("<" if elf.little_endian else ">"))
    raw = raw[np.isin(raw["info"] & 0xF, [_STT_OBJECT, _STT_FUNC, _STT_GNU_IFUNC]) & (raw["value"] > 0)]
    symbols = np.zeros(len(raw), SYMBOL)
    symbols["address"], symbols["size"], symbols["name"] = raw["value"], raw["size"], raw["name"]
    symbols["is_code"] = raw["info"] & 0xF != _STT_OBJECT
    return symbols, section.stringtable.data()


def _read_nm(path: Path, file: BinaryIO, head: bytes) -> SymbolTable:
    listed: list[re.Match[str]] = []
    forms = _NM_LINES
    with io.TextIOWrapper(file, encoding_of(head), errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), "")):
            found = next(
                filter(None, (form.fullmatch(line.strip("\ufeff\x1a\0 \t\n")) for form in forms)), None
            )
            if found and found["type"] in _CODE_TYPES + _DATA_TYPES:
                listed.append(found)
                forms = [found.re]
            elif not listed and (number > _LINES_BEFORE_A_SYMBOL or "\0" in line):
                break
    if not listed:
        raise BperfError(
            f"{path}: is neither an ELF file nor the output of `nm`: it lists no symbol's address"
        )

    addresses = {found["address"] for found in listed}
    digits = max("".join(addresses))
    radix = 16 if len(addresses) < _ENOUGH_TO_TELL_THE_RADIX or digits > "9" else 10 if digits > "7" else 8
    rows, names = [], bytearray()
    try:
        for found in listed:
            size = int(found["size"] or "0", radix)
            rows.append((int(found["address"], radix), size, len(names), found["type"] in _CODE_TYPES))
            names += found["name"].strip().encode() + b"\0"
        return SymbolTable(_by_address(np.array(rows, SYMBOL)), bytes(names))
    except (OverflowError, ValueError) as error:
        raise BperfError(f"{path}: lists an address or a size that is not a 64-bit number") from error


def _by_address(symbols: np.ndarray) -> np.ndarray:
    return symbols[np.argsort(symbols["address"], kind="stable")]
