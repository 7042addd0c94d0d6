"""Takes the programs' own bytes out of a perf.data, and leaves what its stacks are unwound from.

Those bytes are in the copies of stacks and registers, in call chains that went astray, and in the unused
arguments of system calls. Unwinding reads only return addresses and saved frame pointers. So a word stays
if it points into its process's code or into that same stack, and every other word is blanked. That takes no
binary, and so works for another machine's trace too; and perf still reads the result.
"""

import bisect
import functools
import itertools
import mmap
import struct
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Overrun
from bperf_gui.formats.perf.header import ARCHITECTURE, Attr, Header, read_header
from bperf_gui.formats.perf.rewriting import batches, rewrite
from bperf_gui.recording.tracers.cost import Volume
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

BLANK = 1
"""Not 0, which would tell an unwinder that it has reached the thread's start."""

_MAGICS = b"PERFILE2", b"2ELIFREP"
# perf's numbers for the stack pointer.
_STACK_POINTERS = {"x86_64": 7, "aarch64": 31}
# arm64 signs a return address in the bits above the kernel's width of addresses.
_SIGNED_WIDTHS = {"aarch64": (52, 48, 47, 42, 39)}
# A pointer into the stack lies in the stack pointer's own mebibyte, or in the next.
_WINDOW_BITS = 20
# The outer frames are the same in most copies, so each piece is worked out once.
_PIECE, _PIECES_KEPT = 256, 1 << 15
_IN_USER_SPACE = 2**64 - 512
_CALL_ENTRY = "raw_syscalls:sys_enter"
# Its raw part has its own size, the common fields and the call's number before them.
_FIRST_ARGUMENT, _AFTER_ARGUMENTS = 20, 20 + 6 * 8
_PRINTABLE = bytes(range(0x20, 0x7F))


def blank_programs_bytes(trace: Path, progress: Progress, compress: bool = False) -> Volume:
    """Raises rather than leave a part undone. It counts the samples on its way."""
    draft = trace.with_name(f"{trace.name}.blanked")
    with trace.open("rb") as stream:
        if stream.read(8) not in _MAGICS:
            return Volume(0)
        try:
            with mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as file, draft.open("xb") as copy:
                header = read_header(file, trace.name)
                if header.damage:
                    raise Overrun
                blanker = _Blanker(file, header, progress)
                rewrite(file, header, blanker.blanked, copy, compress)
            draft.replace(trace)
            return Volume(blanker.samples, blanker.stacks, blanker.copied_bytes)
        except (Overrun, struct.error, KeyError):
            cause = "perf wrote it in a form that cannot be cleared of the programs' own bytes"
            raise BperfError(f"{trace.name} is not kept, as {cause}") from None
        finally:
            draft.unlink(missing_ok=True)


class _Code:
    """Where each process has had code at any time, its ancestors' included."""

    def __init__(self) -> None:
        self._regions: dict[int, set[tuple[int, int]]] = defaultdict(set)
        self._parents: dict[int, set[int]] = defaultdict(set)
        self.edges = functools.cache(self._edges)

    def note(self, data: bytes, starts: list[int], order: str) -> None:
        head = struct.Struct(order + "IH").unpack_from
        for at in starts:
            kind, misc = head(data, at)
            if kind in (abi.MMAP, abi.MMAP2) and not misc & abi.MMAP_DATA:
                pid, start, size = struct.unpack_from(order + "i4xQQ", data, at + abi.HEAD_BYTES)
                self._regions[pid].add((start, start + size))
            elif kind == abi.FORK and not misc & abi.FORK_EXEC:
                pid, parent = struct.unpack_from(order + "ii", data, at + abi.HEAD_BYTES)
                self._parents[pid].add(parent)

    def _edges(self, pid: int) -> list[int]:
        """Starts and ends in turn, so an address in code has an odd number of them at or below it."""
        family = [pid]
        for member in family:
            family += self._parents[member].difference(family)
        edges: list[int] = []
        for start, end in sorted(region for member in family for region in self._regions[member]):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += start, end
        return edges


class _Shape(NamedTuple):
    attr: Attr
    pid_at: int
    fixed_end: int
    has_stack: bool
    is_call_entry: bool


class _Blanker:
    def __init__(self, file: mmap.mmap, header: Header, progress: Progress) -> None:
        self._order, self._progress = header.order, progress
        self.samples = self.stacks = self.copied_bytes = 0
        self._word = struct.Struct(header.order + "Q")
        self._seventh = 6 if header.order == "<" else 1
        architecture = header.text(ARCHITECTURE) or ""
        self._stack_pointer = _STACK_POINTERS.get(architecture)
        self._masks = [(1 << width) - 1 for width in _SIGNED_WIDTHS.get(architecture, (64,))]
        self._piece = functools.lru_cache(_PIECES_KEPT)(self._blanked_piece)
        first = header.attrs[0].sample_type
        self._id_at = _offset(first, abi.IDENTIFIER) or _offset(first, abi.ID)
        self._shapes = {
            an_id % 2**64: _shape(attr)
            for attr in header.attrs
            for an_id in (attr.ids if self._id_at else [0])
        }
        self._code = _Code()
        # Each CPU's records are written in its turn, so a sample can come before the mapping of its code.
        if any(attr.sample_type & (abi.CALLCHAIN | abi.REGS_USER) for attr in header.attrs):
            for data, starts, _ in batches(file, header):
                progress.check()
                self._code.note(data, starts, header.order)

    def blanked(self, data: bytes, starts: list[int]) -> bytes:
        self._progress.check()
        head, word = struct.Struct(self._order + "I2xH").unpack_from, self._word.unpack_from
        parts: list[bytes | bytearray] = []
        done = 0
        for at in starts:
            kind, size = head(data, at)
            if kind != abi.SAMPLE:
                continue
            self.samples += 1
            shape = self._shapes[word(data, at + self._id_at)[0] if self._id_at else 0]
            if shape and (shape.has_stack or self._has_odd_argument(data, at + shape.fixed_end)):
                parts += data[done:at], self._sample(data[at : at + size], shape)
                done = at + size
        return b"".join([*parts, data[done:]])

    def _sample(self, original: bytes, shape: _Shape) -> bytearray:
        sample, order, has, at = bytearray(original), self._order, shape.attr.sample_type, shape.fixed_end
        (pid,), window = struct.unpack_from(order + "i", sample, shape.pid_at), 0
        self.stacks += shape.has_stack
        if has & abi.CALLCHAIN:
            layout = f"{order}{self._word.unpack_from(sample, at)[0]}Q"
            chain = self._chain(pid, struct.unpack_from(layout, sample, at + 8))
            struct.pack_into(layout, sample, at + 8, *chain)
            at += 8 + 8 * len(chain)
        if has & abi.RAW:
            if shape.is_call_entry and self._has_odd_argument(sample, at):
                for place in range(at + _FIRST_ARGUMENT, at + _AFTER_ARGUMENTS, 8):
                    if sample[place + self._seventh] not in b"\0\xff":
                        self._word.pack_into(sample, place, BLANK)
            at += 4 + struct.unpack_from(order + "I", sample, at)[0]
        top = 0
        if has & abi.REGS_USER:
            mask = shape.attr.register_mask % 2**64
            count, at = mask.bit_count() if self._word.unpack_from(sample, at)[0] else 0, at + 8
            registers = struct.unpack_from(f"{order}{count}Q", sample, at)
            if registers and self._stack_pointer is not None and mask >> self._stack_pointer & 1:
                top = registers[(mask & (1 << self._stack_pointer) - 1).bit_count()]
                window = top >> _WINDOW_BITS
            struct.pack_into(f"{order}{count}Q", sample, at, *self._kept(pid, window, registers))
            at += 8 * count
        if has & abi.STACK_USER and (room := self._word.unpack_from(sample, at)[0]):
            # The kernel skips the room that it could not fill, which so holds older samples' bytes.
            filled = min(self._word.unpack_from(sample, at + 8 + room)[0], room) & ~7
            size = self._word.pack(filled)
            self.copied_bytes += room
            copy = self._copy(pid, top, original[at + 8 : at + 8 + filled])
            sample[at : at + room + 16] = size + copy + size if filled else size
            struct.pack_into(order + "H", sample, 6, len(sample))
        return sample

    def _chain(self, pid: int, chain: tuple[int, ...]) -> list[int]:
        """Without frame pointers the kernel follows whatever the register holds, through any memory."""
        first = chain.index(_IN_USER_SPACE) + 1 if _IN_USER_SPACE in chain else len(chain)
        kept = [*chain[:first], *self._kept(pid, 0, chain[first:])]
        astray = kept.index(BLANK, first) if BLANK in kept[first:] else len(kept)
        return kept[:astray] + [BLANK] * (len(kept) - astray)

    def _has_odd_argument(self, data: bytes | bytearray, raw: int) -> bool:
        """All six registers are recorded, whatever the call takes. No number or pointer fills seven bytes."""
        if not data[raw + _FIRST_ARGUMENT + self._seventh : raw + _AFTER_ARGUMENTS : 8].strip(b"\0\xff"):
            return False
        has_64_bits = 4 + struct.unpack_from(self._order + "I", data, raw)[0] >= _AFTER_ARGUMENTS
        return bool(has_64_bits)

    def _copy(self, pid: int, top: int, copy: bytes) -> bytes:
        window, padded = top >> _WINDOW_BITS, bytes(8) + copy
        cuts = [0, *range(_PIECE - (top & ~7) % _PIECE, len(copy), _PIECE), len(copy)]
        return b"".join([self._piece(pid, window, padded[a : b + 8]) for a, b in itertools.pairwise(cuts)])

    def _blanked_piece(self, pid: int, window: int, piece: bytes) -> bytes:
        """`piece` begins with the word before it."""
        layout = f"{self._order}{len(piece) // 8 - 1}Q"
        kept = self._kept(pid, window, struct.unpack_from(layout, piece, 8))
        for index, word in enumerate(kept):
            # A program that is linked at a fixed address has code where the last letters of a text point.
            if BLANK < word < 2**32 and not piece[8 * index : 8 * index + 16].rstrip(b"\0").strip(_PRINTABLE):
                kept[index] = BLANK
        return struct.pack(layout, *kept)

    def _kept(self, pid: int, window: int, words: tuple[int, ...]) -> list[int]:
        edges = self._code.edges(pid)
        # A stack that lies as low as ordinary numbers is a 32-bit program's, which is not unwound.
        windows = (window, window + 1) if window >> 32 - _WINDOW_BITS else ()

        def in_code(word: int) -> int:
            for mask in self._masks:
                if bisect.bisect_right(edges, word & mask) & 1:
                    return word & mask
            return BLANK

        return [word if not word or word >> _WINDOW_BITS in windows else in_code(word) for word in words]


def _offset(sample_type: int, part: int) -> int:
    """0 where samples lack that part."""
    present = [other for other in abi.SAMPLE_ORDER if sample_type & other]
    return abi.HEAD_BYTES + 8 * present.index(part) if part in present else 0


def _shape(attr: Attr) -> _Shape | None:
    """None for samples that hold nothing of a program's."""
    has, is_call_entry = attr.sample_type, attr.name.startswith(_CALL_ENTRY)
    has_stack = bool(has & (abi.CALLCHAIN | abi.REGS_USER | abi.STACK_USER))
    if not (is_call_entry or has_stack):
        return None
    if has & (abi.READ | abi.BRANCH_STACK) or not has & abi.TID:  # The recorder asks for no such samples.
        raise Overrun
    fixed = sum(bool(has & part) for part in abi.SAMPLE_ORDER)
    return _Shape(attr, _offset(has, abi.TID), abi.HEAD_BYTES + 8 * fixed, has_stack, is_call_entry)
