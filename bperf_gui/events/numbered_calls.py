"""Names the system calls that a trace gives only by number."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from bperf_gui.events.model import CALL, OP, SUBJECT, TARGET, VALUE
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import grown, record
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import MISSING

_NUMBERS = 1024
_PID_MAX = 1 << 22
_NATIVE, _COMPAT = 0, 1
# The evidence of one call that is common in the 32-bit table and rare in the 64-bit one.
_LEAST_EVIDENCE = 6

_PROGRAM = record(evidence="i8", wide="?")
"""A thread from one exec to the next: how much likelier its calls are in the 32-bit table, and whether
it has passed an argument that needs 64 bits."""


class Numbering(IntEnum):
    NONE = 0
    RAW = 1  # raw_syscalls: every call, and nothing says which table the thread uses
    NATIVE = 2  # LTTng's `unknown`: the calls that are newer than the tracer
    COMPAT = 3  # the same, of a 32-bit program


class NumberedCalls:
    def __init__(self, architecture: str | None, declared: set[str], index_of: Callable[[str], int]) -> None:
        """`declared` are the calls that the tracer has names for."""
        self._architecture, self._declared, self._index_of = architecture, declared, index_of
        self._indices = np.zeros((2, 0), np.int32)
        self._evidence = np.zeros(_NUMBERS + 1, np.int64)
        self._programs = np.zeros(1, _PROGRAM)  # the first stands for threads that are not known
        self._program_count = 1
        self._program_of = np.zeros(_PID_MAX + 1, np.int32)

    def resolve(self, rows: np.ndarray, types: np.ndarray) -> None:
        """Puts each number's index among the names of calls in its place."""
        if not self._indices.size and not self._choose_tables(rows, types):
            return
        self._programs = grown(self._programs, self._program_count, len(rows))
        owners = np.zeros(len(rows), np.int32)
        self._program_count = _weigh(
            rows, types, self._evidence, self._program_of, self._programs, self._program_count, owners
        )
        _resolve(rows, types, self._programs, owners, self._indices)

    def warnings(self) -> list[str]:
        programs = self._programs[: self._program_count]
        count = np.count_nonzero((programs["evidence"] >= _LEAST_EVIDENCE) & ~programs["wide"])
        if not count:
            return []
        return [
            f"{count:,} of the threads seem to run 32-bit programs, judging by the numbers and arguments of "
            "their system calls. Those calls are named from the 32-bit table."
        ]

    def _choose_tables(self, rows: np.ndarray, types: np.ndarray) -> bool:
        numberings = types["numbering"][rows["type"]]
        if not numberings.any():
            return False
        from bperf_gui.events import syscall_numbers as numbers

        architecture = self._architecture or numbers.architecture_with(self._declared)
        if not architecture and (raw := numberings == Numbering.RAW).any():
            architecture = numbers.guess_architecture(rows["slot"][raw, CALL])
            entries = rows[raw & (types["kind"][rows["type"]] == Kind.CALL_ENTRY)]
            if architecture and _any_wide(entries):
                architecture = numbers.wide_architecture(architecture)
        native = numbers.syscall_names(architecture or "") or numbers.common_names()
        compat = numbers.syscall_names(numbers.compat_architecture(architecture or ""))
        if compat:
            self._evidence[:_NUMBERS] = [
                numbers.likelihood(compat, n) - numbers.likelihood(native, n) for n in range(_NUMBERS)
            ]
        self._indices = np.array(
            [
                [self._index_of(names.get(n, f"syscall_{n}")) for n in range(_NUMBERS)]
                + [self._index_of("unknown")]
                for names in (native, compat or numbers.common_names())
            ],
            np.int32,
        )
        return True


@compiled
def _is_wide(entry: Record) -> bool:
    for slot in range(min(OP, SUBJECT), VALUE + 1):
        if entry.slot[slot] != MISSING and entry.slot[slot] >> 32 not in (0, -1):
            return True
    return False


@compiled
def _any_wide(entries: np.ndarray) -> bool:
    count = 0
    for entry in entries:
        count += _is_wide(entry)
    return count > 0


@compiled
def _weigh(
    rows: np.ndarray,
    types: np.ndarray,
    evidence: np.ndarray,
    program_of: np.ndarray,
    programs: np.ndarray,
    count: int,
    owners: np.ndarray,
) -> int:
    for index in range(len(rows)):
        row = rows[index]
        described = types[row.type]
        if described.kind in (Kind.EXEC.value, Kind.BIRTH.value) and 0 < row.slot[TARGET] <= _PID_MAX:
            program_of[row.slot[TARGET]] = 0
        elif described.numbering == Numbering.RAW and 0 < row.tid <= _PID_MAX:
            if not program_of[row.tid]:
                program_of[row.tid] = count
                count += 1
            owners[index] = program_of[row.tid]
            if described.kind == Kind.CALL_ENTRY and row.slot[CALL] >= 0:
                program = programs[owners[index]]
                program.evidence += evidence[min(row.slot[CALL], _NUMBERS)]
                program.wide |= _is_wide(row)
    return count


@compiled
def _resolve(
    rows: np.ndarray, types: np.ndarray, programs: np.ndarray, owners: np.ndarray, indices: np.ndarray
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        numbering = types[row.type].numbering
        if numbering != Numbering.NONE and row.slot[CALL] >= 0:
            program = programs[owners[index]]
            narrow = numbering == Numbering.COMPAT or (
                program.evidence >= _LEAST_EVIDENCE and not program.wide
            )
            row.slot[CALL] = indices[_COMPAT if narrow else _NATIVE, min(row.slot[CALL], _NUMBERS)]
