"""Names for a trace's addresses: from the user's symbols, or from the files that the trace names."""

import contextlib
import functools
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from bperf_gui.state.functions import Binary
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.support.plain_files import has_content
from bperf_gui.symbols.symbol_table import SymbolTable, read_symbols
from bperf_gui.tables.schema import NULL

_LIBRARY = re.compile(r"\.so(\.\d+)*\]?$")
_ADDRESS_MASK = (1 << 64) - 1
_TABLES_KEPT = 32
_reading = threading.Lock()


def load_symbols(path: Path) -> SymbolTable:
    """Reads a file once for as long as it stays the same. That also lets it be a pipe."""
    stamp = None
    with contextlib.suppress(OSError):
        stamp = (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None
    with _reading:
        return _read_once(path, stamp)


@functools.lru_cache(_TABLES_KEPT)
def _read_once(path: Path, _stamp: tuple[int, int] | None) -> SymbolTable:
    return read_symbols(path)


def function_namer(symbols_file: Path | None, trace: Trace) -> Callable[[int, int], str]:
    """(process row, address) -> name. A bad symbols file is left for `find_suspects` to report."""
    try:
        return FunctionNames(symbols_file, trace).name
    except BperfError:
        return FunctionNames(None, trace).name


class FunctionNames:
    """The names of the functions that a trace saw called. Symbols that do not fit the calls are not used."""

    def __init__(self, symbols_file: Path | None, trace: Trace) -> None:
        given = load_symbols(symbols_file) if symbols_file else None
        self.unnamed: dict[str, str] = {}
        """For each function that goes by its address: why."""
        self._names: dict[tuple[int, int], str] = {}
        for (binary, _), calls in _calls_by_binary(trace).items():
            addresses = {address for _, address in calls}
            on_disk = _on_disk(binary)
            names = _function_names(on_disk, binary, addresses) | _function_names(given, binary, addresses)
            places = {address: _place(binary, address) for address in addresses - names.keys()}
            why = _why_unnamed(symbols_file, binary, on_disk, bool(names))
            self.unnamed |= dict.fromkeys(places.values(), why)
            names |= places
            self._names |= {(process, address): names[address] for process, address in calls}

    def name(self, process: int, address: int) -> str:
        address = int(address) & _ADDRESS_MASK
        return self._names.get((process, address)) or f"{address:#x}"


def lock_symbol(symbols_file: Path | None, binaries: list[Binary], address: int) -> str | None:
    """The variable that holds a futex. One on the heap or a stack has none."""
    given = load_symbols(symbols_file) if symbols_file else None
    holders = [binary for binary in binaries if 0 <= address - binary.base < binary.size]
    if not holders:
        return given.variable_at(address) if given else None
    names = set()
    for binary in {binary._replace(process=NULL) for binary in holders}:
        # A listing does not say which file it describes, and no calls are at hand to tell by.
        is_meant = given and (given.image or not _LIBRARY.search(binary.path))
        names.add(
            (is_meant and _variable(given, binary, address)) or _variable(_on_disk(binary), binary, address)
        )
    return names.pop() if len(names) == 1 else None


def _variable(table: SymbolTable | None, binary: Binary, address: int) -> str | None:
    shift = _shift(table, binary) if table else None
    return table.variable_at(address - shift) if table and shift is not None else None


def _calls_by_binary(trace: Trace) -> dict[tuple[Binary | None, int], list[tuple[int, int]]]:
    """Each (process, address) that was called, by the file that holds it; where none does, by process."""
    frames, count = trace.frames.rows, max(len(trace.processes), 1)
    addresses = np.unique(frames["address"])
    pairs = addresses.searchsorted(frames["address"]) * count + trace.threads["process"][frames["thread"]]
    indices, processes = np.divmod(np.unique(pairs), count)
    own = defaultdict(list)
    for binary in reversed(trace.binaries):
        own[binary.process].append(binary)

    @functools.cache
    def loaded(process: int) -> list[Binary]:
        """A forked process has its parent's code. LTTng lists a process's files anew after an exec."""
        for _ in range(count):
            if process < 0 or process in own:
                break
            process = int(trace.processes["parent"][process])
        return own.get(process, [])

    calls = defaultdict(list)
    for process, signed in zip(processes.tolist(), addresses[indices].tolist(), strict=True):
        address = signed & _ADDRESS_MASK
        files = loaded(process)
        holder = (
            next((file for file in files if 0 <= address - file.base < file.size), None) if files else None
        )
        calls[holder, NULL if holder else process].append((process, address))
    return calls


def _on_disk(binary: Binary | None) -> SymbolTable | None:
    with contextlib.suppress(BperfError, OSError, ValueError):
        if binary and (path := Path(binary.path)).is_absolute() and has_content(path):
            table = load_symbols(path)
            return table if table.image else None
    return None


def _shift(table: SymbolTable, binary: Binary) -> int | None:
    """How far from its linked addresses the file was loaded. None if the table is another file's."""
    if table.image:
        # LTTng gives the size in memory; up to 2.7 it gave the file's.
        same = binary.size in (table.image.stop - table.image.start, table.file_size)
        return binary.base - table.image.start if same else None
    addresses = (table.code if len(table.code) else table.symbols)["address"]
    shifts = (0, binary.base) if binary.relocated else (0,)
    return next((by for by in shifts if 0 <= int(addresses[-1]) + by - binary.base <= binary.size), None)


def _function_names(table: SymbolTable | None, binary: Binary | None, addresses: set[int]) -> dict[int, str]:
    """None at all if the table is evidently of another build: every call enters at a function's start."""
    shift = _shift(table, binary) if table and binary else 0
    if not table or shift is None or not len(table.code):
        return {}
    names = {address: name for address in addresses if (name := table.function_at(address - shift))}
    missed = [address - shift for address in addresses if address not in names]
    if table.code["size"].any():
        return {} if any(map(table.splits_a_function, missed)) else names
    first, last = table.code["address"][[0, -1]].tolist()
    return names if sum(first < address < last for address in missed) < len(names) else {}


def _place(binary: Binary | None, address: int) -> str:
    """The same in every run, wherever the file was loaded."""
    if binary and binary.relocated:
        return f"{PurePosixPath(binary.path).name}+{address - binary.base:#x}"
    return f"{address:#x}"


def _why_unnamed(
    symbols_file: Path | None, binary: Binary | None, on_disk: SymbolTable | None, some_named: bool
) -> str:
    if some_named:
        return "the symbols leave some out"
    if symbols_file and binary:
        return f"{symbols_file} does not fit the build of {binary.path} that was traced"
    if symbols_file:
        return f"{symbols_file} does not fit the addresses, and the trace does not say where code was loaded"
    if not binary:
        return (
            "the trace does not say where code was loaded (`lttng enable-event -u 'lttng_ust_statedump:*'`)"
        )
    return (
        f"{binary.path} is {'stripped, or another build' if on_disk else 'missing here, or has no symbols'}"
    )
