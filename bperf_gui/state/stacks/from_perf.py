"""Stacks from perf.data: the kernel's own call chains, and copies of user stacks, which are unwound here."""

import re
from collections.abc import Iterator

import numpy as np

from bperf_gui.formats.perf.reader import PerfReader
from bperf_gui.state.stacks.collector import PERF_DEEPEST, Collector, Frames, Numbered
from bperf_gui.symbols.address_spaces import AddressSpaces, Birth, Region
from bperf_gui.symbols.code import jit_path
from bperf_gui.symbols.search import KERNEL, Mapped
from bperf_gui.symbols.unwinding import Copies, Unwinder
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.interning import kept_depths, ranges
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import Cut, Occasion

_EVENTS_AT_ONCE = 1 << 14
_ANONYMOUS = re.compile(r"//anon|/dev/zero|/anon_hugepage|/SYSV|/memfd:|\[(heap|stack|anon)")
# A chain's parts each begin with a marker: PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, or a guest's.
_IN_KERNEL, _IN_USER_SPACE, _LOWEST_MARKER = -128, -512, -4095
# perf's numbers for the instruction, stack and frame pointers, and the link register.
_REGISTERS = {"x86_64": (8, 7, 6, None), "aarch64": (32, 31, 29, 30)}
_ABI_64_BIT = 2
_ARM64, _NARROWEST_ARM64_BITS = "aarch64", 39


def read_perf_stacks(reader: PerfReader, events: np.ndarray, collector: Collector) -> Iterator[Numbered]:
    stacks = _PerfStacks(reader, collector)
    for some in reader.portions(events["place"], _EVENTS_AT_ONCE):
        yield some, stacks.read(events[some])


class _PerfStacks:
    def __init__(self, reader: PerfReader, collector: Collector) -> None:
        self._reader, self._collector = reader, collector
        word = np.dtype(">i8" if reader.swapped else "<i8")
        self._words = np.ndarray((len(reader.data) - word.itemsize + 1,), word, reader.data, strides=(1,))
        self._any_jit = collector.mapping(Mapped(jit_path(0)))
        text = next(
            (mapping.offset for mapping in reader.mappings() if mapping.path == f"{KERNEL}_text"), None
        )
        self._kernel = collector.mapping(Mapped(KERNEL, reader.kernel_build_id or "", offset=text))
        births = [Birth(time, pid, parent or NULL) for time, pid, parent in reader.address_spaces()]
        self._spaces = AddressSpaces(self._regions(), births)
        self._unwinder = Unwinder(self._locate, collector.code, reader.architecture == "x86_64")
        # arm64 signs a return address above the kernel's width of addresses, and all code lies within that.
        width = max(self._spaces.highest_address.bit_length(), _NARROWEST_ARM64_BITS)
        self._address_mask = (1 << width) - 1 if reader.architecture == _ARM64 else -1

    def _regions(self) -> Iterator[Region]:
        for mapping in self._reader.mappings():
            if mapping.pid < 0 or not mapping.executable:
                continue
            if _ANONYMOUS.match(mapping.path):
                yield Region(
                    mapping.time, mapping.pid, mapping.start, mapping.end, mapping.start, self._any_jit
                )
                continue
            path, size = mapping.path.removesuffix(" (deleted)"), mapping.end - mapping.start
            mapped = Mapped(path, mapping.build_id or "", mapping.pid, mapping.inode, mapping.offset, size)
            yield Region(
                mapping.time,
                mapping.pid,
                mapping.start,
                mapping.end,
                mapping.offset % 2**63,
                self._collector.mapping(mapped),
            )

    def read(self, events: np.ndarray) -> np.ndarray:
        parts = self._reader.parts(events["place"])
        copied = self._have_copies(parts)
        depths, addresses, contexts = self._chains(parts, events["occasion"] == Occasion.CPU_SAMPLE)
        inner = contexts == _IN_KERNEL
        cuts = np.where(kept_depths(depths, contexts != 0) == PERF_DEEPEST, Cut.TRACERS_LIMIT, Cut.WHOLE)
        kernel = kept_depths(depths, inner), np.full(np.count_nonzero(inner), self._kernel), addresses[inner]
        outer = (contexts == _IN_USER_SPACE) & ~np.repeat(copied, depths)
        depths = kept_depths(depths, outer)
        pids, times = (np.repeat(parts[name], depths) for name in ("pid", "time"))
        user: Frames = (depths, *self._locate(pids, times, addresses[outer]))
        if copied.any():
            unwound = self._unwinder.unwind(self._reader.data, self._copies(parts[copied]))
            owners = np.append(
                np.repeat(np.arange(len(parts)), depths), np.flatnonzero(copied).repeat(unwound.depths)
            )
            order = np.argsort(owners, kind="stable")
            depths[copied], cuts[copied] = unwound.depths, unwound.cuts
            user = (
                depths,
                np.append(user[1], unwound.mappings)[order],
                np.append(user[2], unwound.offsets)[order],
            )
        return self._collector.add_parts(kernel, user, cuts)

    def _chains(
        self, parts: np.ndarray, are_samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their lengths, their words, and for each word the marker before it; 0 for a marker itself."""
        lengths = parts["chain_length"]
        depths = np.where((lengths == 0) & are_samples, 1, lengths)
        places = np.repeat(parts["chain"], depths) + 8 * ranges(np.zeros(len(parts), np.int64), depths)
        words = np.where(np.repeat(lengths > 0, depths), self._words[places], np.repeat(parts["ip"], depths))
        is_marker = (words < 0) & (words >= _LOWEST_MARKER)
        contexts = np.where(
            is_marker, words, np.repeat(np.where(parts["in_kernel"], _IN_KERNEL, _IN_USER_SPACE), depths)
        )
        begins = is_marker.copy()
        begins[(np.cumsum(depths) - depths)[depths > 0]] = True
        contexts = contexts[np.maximum.accumulate(np.where(begins, np.arange(len(words)), 0))]
        return depths, words, np.where(is_marker, 0, contexts)

    def _have_copies(self, parts: np.ndarray) -> np.ndarray:
        numbers = _REGISTERS.get(self._reader.architecture or "")
        if not numbers or self._reader.swapped:
            return np.zeros(len(parts), bool)
        needed = sum(1 << number for number in numbers if number is not None)
        return (parts["register_abi"] == _ABI_64_BIT) & (parts["register_mask"] & needed == needed)

    def _copies(self, parts: np.ndarray) -> Copies:
        def register(number: int | None) -> np.ndarray:
            if number is None:
                return np.zeros(len(parts), np.int64)
            before = np.bitwise_count(parts["register_mask"] & ((1 << number) - 1)).astype(np.int64)
            return self._words[parts["registers"] + 8 * before]

        instruction, top, frame, link = map(register, _REGISTERS[self._reader.architecture or ""])
        return Copies(
            parts["pid"], parts["time"], instruction, top, frame, link, parts["stack"], parts["stack_size"]
        )

    def _locate(
        self, pids: np.ndarray, times: Instants, addresses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mappings, offsets = self._spaces.locate(pids, times, addresses & self._address_mask)
        # A forked process has its parent's pages of JIT code, and writes a map of its own.
        at = np.flatnonzero(mappings == self._any_jit)
        distinct, which = np.unique(pids[at], return_inverse=True)
        own = [self._collector.mapping(Mapped(jit_path(pid))) for pid in distinct.tolist()]
        mappings[at] = np.array(own, np.int64)[which]
        return mappings, offsets
