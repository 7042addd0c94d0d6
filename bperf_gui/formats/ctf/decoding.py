"""Feeds packets to the interpreter, a window of bytes at a time."""

import os
import threading
from collections.abc import Mapping

import numpy as np

from bperf_gui.formats.ctf import interpreter as vm
from bperf_gui.formats.ctf import resync
from bperf_gui.formats.ctf.model import NS_PER_SECOND
from bperf_gui.formats.ctf.packets import Packet
from bperf_gui.formats.ctf.parts import Channel
from bperf_gui.formats.ctf.plan import Plan
from bperf_gui.formats.ctf.streams import Stream, event_bits, loss_in
from bperf_gui.formats.reader import MAX_CPUS, Loss
from bperf_gui.formats.texts import learn_texts, text_notes
from bperf_gui.inputs.stamps import has_changed
from bperf_gui.support.errors import BperfError

MAX_EVENT_BYTES = 64 << 20
MAX_ROWS = 1 << 15
"""In one call of `Buffers.run`."""
_WINDOW_BYTES = 1 << 20
_MIN_WINDOW_BYTES = 4096
_USUAL_EVENT_BYTES = 32
_WARNINGS_SHOWN = 5
_NO_PLACES = np.empty(0, np.int64)
_CAUSES = {
    vm.OVERRUN: "an event that runs past its packet",
    vm.UNKNOWN_ID: "an event that the metadata does not describe",
    vm.BAD_FIELD: "an event with an impossible field",
    vm.BAD_TIME: "an event with an impossible time",
    vm.ZEROS: "zeros in place of events",
}


def read_bytes(packet: Packet, start: int, into: np.ndarray) -> None:
    """Files are opened for each read: a recording can have more of them than a process may keep open."""
    try:
        descriptor = os.open(packet.file, os.O_RDONLY)
        try:
            count = os.preadv(descriptor, [into.data], packet.offset + start)
            is_same = packet.stamp.fits(descriptor)
        finally:
            os.close(descriptor)
    except OSError as cause:
        raise BperfError(f"{packet.file} cannot be read: {cause.strerror}") from None
    if count < len(into) or not is_same:
        raise has_changed(packet.file)


class TextInbox:
    """Texts that workers have met, kept apart so that the reader's own dictionary changes in one thread."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.texts: dict[int, str] = {}

    def move_to(self, texts: dict[int, str]) -> None:
        with self.lock:
            texts.update(self.texts)
            self.texts.clear()


class Buffers:
    """The buffers and tallies of one thread."""

    def __init__(self, type_count: int, inbox: TextInbox) -> None:
        self.counts = np.zeros(type_count, np.int64)
        self.cpus_seen = np.zeros(MAX_CPUS + 1, np.bool_)
        """By CPU plus one."""
        self._inbox = inbox
        self._data = np.empty(_WINDOW_BYTES + vm.SLACK, np.uint8)
        self._registers = np.zeros(0, np.int64)
        self._notes = text_notes((MAX_ROWS + 1) * (vm.CPU + 1))

    def run(
        self,
        packet: Packet,
        plan: Plan,
        cursors: np.ndarray,
        rows: np.ndarray,
        places: np.ndarray = _NO_PLACES,
    ) -> int:
        """Decodes a window's worth of events. FULL means that the packet has more."""
        cursor = cursors[0]
        filled = int(cursor["rows"])
        if len(places):
            first = (int(places[filled]) - packet.place) // 8
            size = (int(places[-1]) - packet.place) // 8 - first + _MIN_WINDOW_BYTES
        else:
            first = int(cursor["position"]) // 8
            size = (len(rows) - filled) * _USUAL_EVENT_BYTES if cursor["keep_rows"] else _WINDOW_BYTES
        size = min(max(size, _MIN_WINDOW_BYTES), _WINDOW_BYTES)
        cursor["short_header"] = plan.short_header
        if len(self._registers) < plan.registers:
            self._registers = np.zeros(plan.registers, np.int64)
        while True:
            if len(self._data) < size + vm.SLACK:
                self._data = np.empty(size + vm.SLACK, np.uint8)
            read_bytes(packet, first, self._data[: min(size + vm.SLACK, (packet.end + 7) // 8 - first)])
            window_end = min((first + size) * 8, packet.end)
            cursor["window_start"], cursor["window_end"] = first * 8, window_end
            before = int(cursor["position"]), filled
            outcome = vm.decode_events(
                self._data, plan.steps, plan.classes, self._registers, self._notes,
                cursors, rows, places, self.counts, self.cpus_seen,
            )  # fmt: skip
            if self._notes.used[0]:
                with self._inbox.lock:
                    learn_texts(self._notes, self._data, self._inbox.texts)
            if outcome != vm.OVERRUN or window_end == packet.end:
                return outcome
            if (cursor["position"], cursor["rows"]) != before:
                return vm.FULL
            if size >= MAX_EVENT_BYTES:
                return outcome
            size *= 4


def new_cursors(keep_rows: bool = True) -> np.ndarray:
    cursors = np.zeros(1, vm.CURSOR)
    cursors["keep_rows"] = keep_rows
    return cursors


def enter_packet(cursors: np.ndarray, packet: Packet) -> None:
    cursor, channel, clock = cursors[0], packet.channel, packet.channel.clock
    cursor["position"], cursor["end"], cursor["place"] = packet.start, packet.end, packet.place
    cursor["cpu"], cursor["latest"] = packet.cpu, packet.latest
    cursor["zeros_are_damage"] = channel.zeros_are_damage
    cursor["frequency"], cursor["offset_cycles"] = clock.frequency, clock.cycles
    cursor["offset_ns"] = clock.seconds * NS_PER_SECOND
    if packet.begin_time is not None:
        cursor["clock"] = cursor["clock_before"] = packet.begin_time
        cursor["earliest"] = max(int(cursor["earliest"]), packet.begin_time - channel.leeway)


class StreamDecoder:
    """Decodes one stream from start to end. Any thread may continue it, but only one at a time."""

    def __init__(self, stream: Stream, plans: Mapping[Channel, Plan], keep_rows: bool = True) -> None:
        self._plans, self._cursors = plans, new_cursors(keep_rows)
        self._packets = (packet for packet in stream if packet.end > packet.start or packet.cut)
        self._packet: Packet | None = None
        self._faults = 0
        self.losses: list[Loss] = []
        self.warnings: list[str] = []
        self.bits, self.bits_done = event_bits(stream), 0
        self._advance()

    @property
    def finished(self) -> bool:
        return self._packet is None

    def fill(self, buffers: Buffers, rows: np.ndarray) -> int:
        """How many rows it filled: most of them, unless the stream has ended."""
        filled = 0
        while self._packet and filled <= len(rows) * 3 // 4:
            filled = self.decode_window(buffers, rows, filled)
        return filled

    def decode_window(self, buffers: Buffers, rows: np.ndarray, filled: int) -> int:
        packet, cursor = self._packet, self._cursors[0]
        assert packet
        cursor["rows"], start = filled, int(cursor["position"])
        outcome = buffers.run(packet, self._plans[packet.channel], self._cursors, rows)
        goes_on = outcome == vm.FULL
        if not goes_on and (outcome != vm.DONE or packet.cut):
            goes_on = self._pass_damage(packet, outcome)
        self.bits_done += (int(cursor["position"]) if goes_on else packet.end) - start
        if not goes_on:
            self._advance()
        return int(cursor["rows"])

    def _advance(self) -> None:
        self._packet = next(self._packets, None)
        if self._packet:
            enter_packet(self._cursors, self._packet)

    def _pass_damage(self, packet: Packet, outcome: int) -> bool:
        """Says whether more events of the packet follow."""
        cursor = self._cursors[0]
        position = int(cursor["position"])
        resumed, resumed_ns = self._next_event(packet) or (None, packet.resumes_ns)
        # Of two times that are out of order, the first may be the wrong one.
        last_good = int(cursor["clock_before" if outcome == vm.BAD_TIME else "clock"])
        self.losses.append(loss_in(packet, packet.channel.clock.ns(last_good), resumed_ns))
        if resumed:
            cursor["position"] = resumed
            sequel = f"reading goes on at byte {packet.offset + resumed // 8}"
        elif packet.cut and outcome in (vm.DONE, vm.OVERRUN):
            return False  # The truncation is already reported.
        else:
            sequel = "the rest of that packet is left out"
        self._faults += 1
        offset = packet.offset + position // 8
        if self._faults <= _WARNINGS_SHOWN:
            self.warnings.append(f"{packet.file} has {_CAUSES[outcome]} at byte {offset}; {sequel}")
        elif self._faults == _WARNINGS_SHOWN + 1:
            self.warnings.append(f"{packet.file} has more damage from byte {offset} on")
        return resumed is not None

    def _next_event(self, packet: Packet) -> tuple[int, int] | None:
        cursor = self._cursors[0]
        first = int(cursor["position"]) // 8
        size = min((packet.end + 7) // 8 - first, resync.SEARCH_BYTES + resync.PROOF_BYTES + vm.SLACK)
        # The rest of a truncated packet is more likely half an event than a few whole ones.
        too_short = packet.cut and size < resync.PROOF_BYTES
        if too_short or not resync.can_resume(packet, int(cursor["clock"])):
            return None
        data = np.zeros(size + vm.SLACK, np.uint8)
        read_bytes(packet, first, data[:size])
        return resync.find_next_event(data, self._plans[packet.channel], self._cursors)
