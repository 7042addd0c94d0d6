"""Decodes events again from their places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bperf_gui.formats.ctf import interpreter as vm
from bperf_gui.formats.ctf import model
from bperf_gui.formats.ctf.decoding import (
    MAX_EVENT_BYTES,
    MAX_ROWS,
    Buffers,
    enter_packet,
    new_cursors,
    read_bytes,
)
from bperf_gui.formats.ctf.packets import Packet
from bperf_gui.formats.ctf.parts import Channel
from bperf_gui.formats.ctf.plan import Plan, build_plan
from bperf_gui.formats.ctf.streams import Stream
from bperf_gui.formats.ctf.values import OutOfBytes, Undecodable, ValueReader, with_context
from bperf_gui.formats.reader import ROW, Wanted
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.interning import ranges
from bperf_gui.tables.schema import MISSING

_FIRST_READ = 512


class Lookup:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._packets = sorted(
            (packet for stream in streams for packet in stream), key=lambda listed: listed.place
        )
        self._starts = np.array([packet.place for packet in self._packets], np.int64)
        self._plans: dict[tuple[Channel, int, str], Plan] = {}

    def fields(self, place: int) -> dict[str, Any]:
        packet = self._packets[int(self._starts.searchsorted(place, "right")) - 1]
        position, size = place - packet.place, _FIRST_READ
        left = (packet.end + 7) // 8 - position // 8
        while packet.start <= position < packet.end:
            data = np.empty(min(size, left), np.uint8)
            read_bytes(packet, position // 8, data)
            try:
                return _event(ValueReader(data.tobytes(), position), packet.channel.layout)
            except Undecodable as failure:
                if not isinstance(failure, OutOfBytes) or size >= min(left, MAX_EVENT_BYTES):
                    break
            size *= 8
        raise BperfError(
            f"{packet.file} has no event that can be shown at byte {packet.offset + position // 8}"
        )

    def column(self, places: np.ndarray, type_index: int, field: str, buffers: Buffers) -> np.ndarray:
        order = np.argsort(places, kind="stable")
        ordered = np.asarray(places, np.int64)[order]
        values = np.full(len(places), MISSING, np.int64)
        bounds = [*ordered.searchsorted(self._starts).tolist(), len(places)]
        rows = np.empty(min(len(places), MAX_ROWS), ROW)
        for index in np.flatnonzero(np.diff(bounds)).tolist():
            packet = self._packets[index]
            plan = self._plan(packet.channel, type_index, field)
            for start in range(bounds[index], bounds[index + 1], MAX_ROWS):
                some = slice(start, min(start + MAX_ROWS, bounds[index + 1]))
                values[order[some]] = _pick(packet, plan, ordered[some], rows, buffers)
        return values

    def sequences(
        self, places: np.ndarray, type_index: int, field: str, buffers: Buffers
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lengths of a context's sequences of whole words, and their elements. `places` must rise."""
        begins, ends = (self.column(places, type_index, f"{field}[{mark}]", buffers) for mark in "<>")
        lengths, parts = np.zeros(len(places), np.int64), [np.zeros(0, np.int64)]
        bounds = [*places.searchsorted(self._starts).tolist(), len(places)]
        for index in np.flatnonzero(np.diff(bounds)).tolist():
            packet = self._packets[index]
            at = np.arange(bounds[index], bounds[index + 1])
            at = at[(begins[at] != MISSING) & (ends[at] != MISSING) & (begins[at] % 8 == 0)]
            if len(at) and (word := _word_of(packet.channel.layout, field)):
                first = int(begins[at[0]]) // 8
                data = np.empty(int(ends[at[-1]]) // 8 - first + word.itemsize, np.uint8)
                read_bytes(packet, first, data[: -word.itemsize])
                words = np.ndarray((len(data) - word.itemsize + 1,), word, data, strides=(1,))
                lengths[at] = (ends[at] - begins[at]) // (8 * word.itemsize)
                offsets = np.repeat(begins[at] // 8 - first, lengths[at])
                offsets += ranges(np.zeros(len(at), np.int64), lengths[at]) * word.itemsize
                parts.append(words[offsets].astype(np.int64))
        return lengths, np.concatenate(parts)

    def _plan(self, channel: Channel, type_index: int, field: str) -> Plan:
        if (key := (channel, type_index, field)) not in self._plans:
            ids = [number for number, kind in channel.types.items() if kind == type_index]
            self._plans[key] = build_plan(channel.layout, dict.fromkeys(ids, (type_index, Wanted((field,)))))
        return self._plans[key]


def _word_of(layout: model.StreamClass, field: str) -> np.dtype | None:
    for member in layout.event_context.members:
        element = (
            member.type.element if member.name == field and isinstance(member.type, model.Array) else None
        )
        if isinstance(element, model.Integer) and element.size in (32, 64):
            return np.dtype(f"{'>' if element.big_endian else '<'}u{element.size // 8}")
    return None


def _pick(packet: Packet, plan: Plan, places: np.ndarray, rows: np.ndarray, buffers: Buffers) -> np.ndarray:
    """The first slot of the events at `places`; MISSING where there is none that the plan knows."""
    rows, cursors = rows[: len(places)], new_cursors()
    enter_packet(cursors, packet)
    while (at := int(cursors[0]["rows"])) < len(places):
        if places[at] >= packet.place + packet.end:
            rows["slot"][at:] = MISSING
            break
        if buffers.run(packet, plan, cursors, rows, places) != vm.FULL:
            rows["slot"][cursors[0]["rows"]] = MISSING
            cursors[0]["rows"] += 1
    return rows["slot"][:, 0]


def _event(reader: ValueReader, layout: model.StreamClass) -> dict[str, Any]:
    reader.read(layout.event_header, (model.EVENT_HEADER,))
    event = layout.events.get(reader.roles.get(model.FieldRole.EVENT_CLASS, 0))
    if event is None:
        raise Undecodable
    context = reader.read(layout.event_context, (model.COMMON_CONTEXT,))
    context |= reader.read(event.context, (model.SPECIFIC_CONTEXT,))
    return with_context(reader.read(event.payload, (model.PAYLOAD,)), context)
