"""Unwinds copied stacks: by a binary's `.eh_frame`, and by frame pointer where there is none, as in JIT code.

All stacks take each step together, so the work for each frame is NumPy's, and Python's only for each address.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.symbols.code import Binary, Code, JitCode
from bperf_gui.symbols.frame_rules import (
    BY_FRAME_POINTER,
    FRAME_POINTER,
    JVM_INTERPRETER,
    OUTERMOST,
    TRAMPOLINE,
    UNCHANGED,
    UNREADABLE,
    Rule,
)
from bperf_gui.tables.interning import Pairs
from bperf_gui.tables.stacks import DEEPEST, Cut

_WORD = 8

Locate = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From pids, times and addresses to mappings and offsets."""


class Copies(NamedTuple):
    """Columns: a thread's registers, and where the copy of its stack lies in the recording."""

    pid: np.ndarray
    time: np.ndarray
    instruction: np.ndarray
    stack_pointer: np.ndarray
    frame_pointer: np.ndarray
    link: np.ndarray
    """The link register, or 0."""
    start: np.ndarray
    size: np.ndarray


class Unwound(NamedTuple):
    depths: np.ndarray
    mappings: np.ndarray
    """Of each stack's frames in turn, innermost first."""
    offsets: np.ndarray
    cuts: np.ndarray


class Unwinder:
    def __init__(self, locate: Locate, code: Callable[[int], Code], is_x86: bool) -> None:
        self._locate, self._code, self._is_x86 = locate, code, is_x86
        self._places = Pairs()
        self._rules = np.zeros((0, len(Rule._fields) + 1), np.int64)

    def unwind(self, data: np.ndarray, copies: Copies) -> Unwound:
        """`data` has the copies' bytes, which are little-endian."""
        words = np.ndarray((max(len(data) - _WORD + 1, 0),), "<i8", data, strides=(1,))
        sizes = np.clip(np.minimum(copies.size, len(data) - copies.start), 0, None) * (copies.start >= 0)
        cuts = np.zeros(len(sizes), np.uint8)
        if_astray = cuts.copy()
        alive = np.arange(len(sizes))
        at, top, frame, link = (column.astype(np.int64) for column in copies[2:6])
        steps = []

        def saved(addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inside = addresses - copies.stack_pointer[alive]
            is_copied = (inside >= 0) & (inside <= sizes[alive] - _WORD)
            return words[np.where(is_copied, copies.start[alive] + inside, 0)], is_copied

        for depth in range(DEEPEST):
            mappings, offsets = self._locate(copies.pid[alive], copies.time[alive], at)
            known = mappings >= 0
            cuts[alive[~known]] = if_astray[alive[~known]]
            alive, top, frame, link, mappings, offsets = (
                column[known] for column in (alive, top, frame, link, mappings, offsets)
            )
            steps.append((alive, mappings, offsets))
            if not len(alive):
                break
            base, offset, return_at, frame_at, astray = self._rules_at(mappings, offsets - (depth > 0)).T
            if_astray[alive] = astray
            caller = np.where((base == FRAME_POINTER) | (base == JVM_INTERPRETER), frame, top) + offset
            at, is_copied = saved(caller + return_at)
            in_register = return_at == UNCHANGED
            at, link = np.where(in_register, link, at), np.zeros_like(link)
            restored, has_frame = saved(caller + frame_at)
            ends = (base == OUTERMOST) | ((base == FRAME_POINTER) & (frame == 0))
            rises = (base != UNREADABLE) & ((caller > top) | (in_register & (caller == top)))
            has_frame &= (base != TRAMPOLINE) | (frame == top)
            if (is_interpreted := base == JVM_INTERPRETER).any():
                sender, has_sender = saved(frame - _WORD)
                caller = np.where(is_interpreted & has_sender, np.maximum(sender, caller), caller)
            # Within its last instructions, a function has restored the register from below the stack pointer.
            frame, top = np.where(has_frame, restored, frame), caller
            is_short = ~is_copied & ~in_register
            is_deep = (
                is_short & rises & ((astray == Cut.WHOLE) | (caller - copies.stack_pointer[alive] < 1 << 20))
            )
            lost = ~ends & (is_short | ~rises)
            cuts[alive[lost]] = np.where(is_deep, Cut.COPY_TOO_SMALL, astray)[lost]
            going = ~ends & ~lost & (at != 0)
            alive, at, top, frame, link = (column[going] for column in (alive, at, top, frame, link))
        cuts[alive] = Cut.TOO_DEEP
        owners, mappings, offsets = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(owners, kind="stable")
        return Unwound(np.bincount(owners, minlength=len(sizes)), mappings[order], offsets[order], cuts)

    def _rules_at(self, mappings: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Each with what is to blame if it leads nowhere."""
        numbers = self._places.numbers(mappings, offsets)
        mappings, offsets = self._places.firsts[len(self._rules) :], self._places.seconds[len(self._rules) :]
        if len(mappings):
            fresh = np.zeros((len(mappings), self._rules.shape[1]), np.int64)
            for mapping in np.unique(mappings).tolist():
                fresh[mappings == mapping] = self._rules_in(self._code(mapping), offsets[mappings == mapping])
            self._rules = np.concatenate([self._rules, fresh])
        return self._rules[numbers]

    def _rules_in(self, code: Code, offsets: np.ndarray) -> Sequence[tuple[int, ...]]:
        rules: list[Rule | None] = [None] * len(offsets)
        if isinstance(code, Binary):
            rules = code.rules(offsets)
        elif isinstance(code, JitCode) and self._is_x86:
            rules = [code.rule(address) for address in offsets.tolist()]
        is_missing = isinstance(code, Binary) and not code.is_found
        guess = (*BY_FRAME_POINTER, Cut.NO_BINARY if is_missing else Cut.NO_FRAME_POINTERS)
        return [(*rule, Cut.WHOLE) if rule else guess for rule in rules]
