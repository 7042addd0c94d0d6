"""Puts the fields that are wanted into rows' slots."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.perf.addresses import LONGEST_ADDRESS, print_address
from bperf_gui.formats.perf.fields import Field, Form
from bperf_gui.formats.perf.records import Records, chain_and_raw, frame
from bperf_gui.formats.perf.words import u16, u32, u64
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ, SLOTS
from bperf_gui.formats.texts import TextNotes, key_of, learn_texts, text_key, text_notes
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import first_slot, record
from bperf_gui.tables.schema import MISSING

_STEP = record(form="i4", offset="i4", size="i4", location="i4", bits="i4", signed="?", is_member_signed="?")
_LOCATIONS = {"": 0, "__data_loc": 1, "__rel_loc": 2}
_ADDRESS_BYTES = {Form.IPV4: 4, Form.IPV6: 16, Form.ENDPOINT: 28}
_FLAGS_OFFSET = 2
_HARD_IRQ, _SOFT_IRQ, _NMI = 0x08, 0x10, 0x40
_ADDRESS = record(digest="i8", key="i8")
_RECENT_ADDRESSES = 1024
_MIXER = 0x2545F4914F6CDD1D


class _Work(NamedTuple):
    steps: np.ndarray
    """By attr and slot."""
    notes: TextNotes
    printed: np.ndarray
    printed_notes: TextNotes
    unfinished: np.ndarray
    """Row times SLOTS plus slot, for each value that Python has to work out."""
    addresses: np.ndarray
    """Those that were printed lately, by a digest of their bytes."""


class SlotFiller:
    """For one thread at a time."""

    def __init__(
        self,
        records: Records,
        wanted: Sequence[Sequence[Field | None]],
        most_rows: int,
        texts: dict[int, str],
        value_at: Callable[[int, Field], int | str | None],
    ) -> None:
        """`wanted` is by attr and slot. `value_at` gives a field of the sample at a place, slowly."""
        self._records, self._wanted, self._texts, self._value_at = records, wanted, texts, value_at
        self._known: dict[tuple[int, int], int] = {}
        steps = np.zeros((len(wanted), SLOTS), _STEP)
        for attr, fields in enumerate(wanted):
            for slot, field in enumerate(fields):
                if field:
                    steps[attr, slot] = _step(field)
        room = most_rows * SLOTS
        printed = np.empty((room + 1) * LONGEST_ADDRESS, np.uint8)
        unfinished, addresses = np.empty(room, np.int64), np.zeros(_RECENT_ADDRESSES, _ADDRESS)
        self._work = _Work(steps, text_notes(room), printed, text_notes(room), unfinished, addresses)

    def fill(self, rows: np.ndarray) -> None:
        """Of the rows that are samples, by their `place` and `type`. It sets their `flags` too."""
        work = self._work
        count = _fill(self._records, rows, work)
        learn_texts(work.notes, self._records.data, self._texts)
        learn_texts(work.printed_notes, work.printed, self._texts)
        at, slots = np.divmod(work.unfinished[:count], SLOTS)
        steps = rows["type"][at] * SLOTS + slots
        for step in np.flatnonzero(np.bincount(steps)).tolist():
            chosen, column = at[steps == step], rows["slot"][:, step % SLOTS]
            given, firsts, inverse = np.unique(column[chosen], return_index=True, return_inverse=True)
            examples = zip(given.tolist(), rows["place"][chosen[firsts]].tolist(), strict=True)
            column[chosen] = np.array([self._finished(step, *example) for example in examples])[inverse]

    def _finished(self, step: int, given: int, place: int) -> int:
        if (step, given) in self._known:
            return self._known[step, given]
        field = self._wanted[step // SLOTS][step % SLOTS]
        assert field
        value = self._value_at(place, field)
        if isinstance(value, str):
            self._texts.setdefault(slot := key_of(value), value)
        else:
            slot = MISSING if value is None else (value + 2**63) % 2**64 - 2**63
        if field.form == Form.OF_INTEGER:
            self._known[step, given] = slot
        return slot


def _step(field: Field) -> tuple[int, ...]:
    if (member := field.member) is None:
        return field.form, 0, 0, 0, 64, False, False
    size = _ADDRESS_BYTES.get(field.form, member.size)
    return (
        field.form,
        member.offset,
        size,
        _LOCATIONS[member.location],
        field.bits,
        field.signed,
        member.signed,
    )


@compiled
def _extended(value: int, bits: int, signed: bool) -> int:
    value = value << (64 - bits) >> (64 - bits)
    return value if signed or bits == 64 else value & ((1 << bits) - 1)


@compiled
def _integer(data: np.ndarray, at: int, step: Record, swapped: bool) -> int:
    if step.size == 8:
        value = u64(data, at, swapped)
    elif step.size == 4:
        value = u32(data, at, swapped)
    else:
        value = u16(data, at, swapped) if step.size == 2 else np.int64(data[at])  # type: ignore[assignment]
    return _extended(_extended(value, 8 * step.size, step.is_member_signed), step.bits, step.signed)


@compiled
def _text(records: Records, at: int, raw: int, raw_end: int, step: Record, notes: TextNotes) -> int:
    end = at + step.size if step.size else raw_end
    if step.location:
        if at + 4 > raw_end:
            return MISSING
        where = u32(records.data, at, records.swapped)
        at = (end if step.location == 2 else raw) + (where & 0xFFFF)
        end = at + (where >> 16)
    return text_key(notes, records.data, at, end) if end <= raw_end else MISSING


@compiled
def _address(records: Records, at: int, size: int, work: _Work) -> int:
    """The same few come again and again, and printing one takes longer than all else of its event."""
    digest = size
    for word in range(at, at + size, 4):
        digest = (digest ^ (digest >> 29) ^ u32(records.data, word, False)) * _MIXER
    recent = work.addresses[first_slot(digest, len(work.addresses))]
    if recent.digest != digest or not recent.key:
        start = work.printed_notes.used[0] * LONGEST_ADDRESS
        stop = print_address(records.data, at, size, records.swapped, work.printed, start)
        recent.digest, recent.key = digest, text_key(work.printed_notes, work.printed, start, stop)
    return recent.key


@compiled
def _fill(records: Records, rows: np.ndarray, work: _Work) -> int:
    data, swapped, unfinished = records.data, records.swapped, 0
    for index in range(len(rows)):
        row = rows[index]
        if not 0 <= row.type < len(work.steps):
            continue
        shape, place = records.shapes[row.type], row.place
        end = frame(records, place, len(data))[1] if 0 <= place < len(data) else -1
        raw = size = 0
        if end >= 0:
            _, _, raw, size = chain_and_raw(records, shape, place, end)
        if shape.is_tracepoint and size > _FLAGS_OFFSET:
            flags = data[raw + _FLAGS_OFFSET]
            row.flags = IN_HARD_IRQ * (flags & (_HARD_IRQ | _NMI) != 0) | IN_SOFT_IRQ * (
                flags & _SOFT_IRQ != 0
            )
        for slot in range(SLOTS):
            step, value = work.steps[row.type, slot], MISSING
            at, form = raw + step.offset, step.form
            if form == Form.ABSENT or end < 0 or step.offset + step.size > size:
                form = Form.ABSENT.value
            elif form == Form.INTEGER or form == Form.OF_INTEGER:
                value = _integer(data, at, step, swapped)
            elif form == Form.TEXT:
                value = _text(records, at, raw, raw + size, step, work.notes)
            elif Form.IPV4.value <= form <= Form.ENDPOINT.value:
                value = _address(records, at, step.size, work)
            else:
                value = place
            row.slot[slot] = value
            if form >= Form.OF_INTEGER.value:
                work.unfinished[unfinished] = index * SLOTS + slot
                unfinished += 1
    return unfinished
