"""Writes small traces in LTTng's manner, in CTF 1.8 or CTF 2."""

import json
import struct
import uuid
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.formats.ctf.layouts import Bits, Chars, Int, Record, Repeated

TIME = "default-clock-timestamp"
ID = "event-record-class-id"
OFFSET_NS = 1_700_000_000_000_000_000
TICK = {0: ("tick", Record({"number": Int(32, big=True), "note": Chars()}))}
# Where the fields of a packet's header lie, in bytes.
UUID_AT, INSTANCE_AT, BEGIN_AT, END_AT, CONTENT_SIZE_AT, PACKET_SIZE_AT = 4, 24, 32, 40, 48, 56
SEQUENCE_AT, DISCARDED_AT, CPU_AT, EVENTS_AT = 64, 72, 80, 84


class Event(NamedTuple):
    time: int
    id: int
    values: dict
    """Of the context and the payload."""


def ticks(times):
    return [Event(time, 0, {"number": time % 2**32, "note": "tick"}) for time in times]


def patched(data, at, value, size=8):
    return data[:at] + value.to_bytes(size, "little") + data[at + size :]


def in_packets(text, big=False, size=512, major=1):
    """Metadata as the tracer's daemon writes it."""
    data, packets = text.encode(), []
    header = struct.Struct((">" if big else "<") + "I20xII3xBB" + ("3xI" if major == 2 else ""))
    for at in range(0, len(data), size - header.size):
        piece = data[at : at + size - header.size]
        version = (2, 0, header.size * 8) if major == 2 else (1, 8)
        packets.append(header.pack(0x75D11D57, (header.size + len(piece)) * 8, size * 8, *version) + piece)
    return b"".join(packet.ljust(size, b"\0") for packet in packets)


@dataclass
class Trace:
    events: dict = field(default_factory=lambda: TICK)
    """Name and payload by id."""
    context: Record = field(default_factory=lambda: Record({}))
    version: int = 1
    big: bool = False
    id_bits: int = 16
    time_bits: int = 32
    counter_bits: int = 64
    frequency: int = 10**9
    offset: int = OFFSET_NS
    domain: str = "kernel"
    tracer_minor: int = 13
    identity: int = 1
    boot: int = 1

    def _int(self, size, role=None, align=8):
        return Int(size, align, big=self.big, role=role)

    @property
    def _packet_header(self):
        return Record(
            {
                "magic": self._int(32, "packet-magic-number"),
                "uuid": Repeated(self._int(8), 16),
                "stream_id": self._int(32, "data-stream-class-id"),
                "stream_instance_id": self._int(64, "data-stream-id"),
            }
        )

    @property
    def _packet_context(self):
        return Record(
            {
                "timestamp_begin": self._int(64, TIME),
                "timestamp_end": self._int(64, f"packet-end-{TIME}"),
                "content_size": self._int(64, "packet-content-length"),
                "packet_size": self._int(64, "packet-total-length"),
                "packet_seq_num": self._int(64, "packet-sequence-number"),
                "events_discarded": self._int(self.counter_bits, "discarded-event-record-counter-snapshot"),
                "cpu_id": self._int(32),
            }
        )

    @property
    def _header_parts(self):
        align = 1 if self.id_bits % 8 else 8
        short = Record({"timestamp": self._int(self.time_bits, TIME, align)})
        long = Record({"id": self._int(32, ID), "timestamp": self._int(64, TIME)})
        return self._int(self.id_bits, ID, align), (1 << self.id_bits) - 1, short, long

    @property
    def _environment(self):
        tracer = "lttng-ust" if self.domain == "ust" else "lttng-modules"
        return {
            "domain": self.domain,
            "tracer_name": tracer,
            "tracer_major": 2,
            "tracer_minor": self.tracer_minor,
        }

    def metadata(self):
        return self._tsdl() if self.version == 1 else self._json()

    def _tsdl(self):
        number, escape, short, long = self._header_parts
        environment = " ".join(f"{name} = {json.dumps(value)};" for name, value in self._environment.items())
        events = "".join(
            f'event {{ name = "{name}"; id = {key}; stream_id = 0; fields := {payload.tsdl("")}; }};\n'
            for key, (name, payload) in self.events.items()
        )
        return f"""/* CTF 1.8 */
trace {{
    major = 1; minor = 8; uuid = "{uuid.UUID(int=self.identity)}"; byte_order = {"be" if self.big else "le"};
    packet.header := {self._packet_header.tsdl("", "")};
}};
env {{ {environment} tracer_patchlevel = 0; }};
clock {{
    name = monotonic; uuid = "{uuid.UUID(int=self.boot)}"; freq = {self.frequency}; offset = {self.offset};
}};
stream {{
    id = 0;
    packet.context := {self._packet_context.tsdl("", "")};
    event.header := struct {{
        enum : {number.tsdl("")} {{ compact = 0 ... {escape - 1}, extended = {escape} }} id;
        variant <id> {{ {short.tsdl("compact", "")}; {long.tsdl("extended", "")}; }} v;
    }} align(8);
    event.context := {self.context.tsdl("")};
}};
{events}"""

    def _json(self):
        number, escape, short, long = self._header_parts
        options = [
            {"name": "compact", "field-class": short.json([]), "selector-field-ranges": [[0, escape - 1]]},
            {"name": "extended", "field-class": long.json([]), "selector-field-ranges": [[escape, escape]]},
        ]
        selector = {"origin": "event-record-header", "path": ["id"]}
        header = Record({"id": number}, 8).json([])
        header["member-classes"].append(
            {
                "name": "v",
                "field-class": {"type": "variant", "selector-field-location": selector, "options": options},
            }
        )
        seconds, cycles = divmod(self.offset, self.frequency)
        fragments = [
            {"type": "preamble", "version": 2, "uuid": list(self.identity.to_bytes(16))},
            {"type": "field-class-alias", "name": "header", "field-class": header},
            {
                "type": "trace-class",
                "environment": self._environment,
                "packet-header-field-class": self._packet_header.json([]),
            },
            {
                "type": "clock-class",
                "id": "monotonic",
                "uid": str(self.boot),
                "frequency": self.frequency,
                "offset-from-origin": {"seconds": seconds, "cycles": cycles},
            },
            {
                "type": "data-stream-class",
                "default-clock-class-id": "monotonic",
                "packet-context-field-class": self._packet_context.json([]),
                "event-record-header-field-class": "header",
                "event-record-common-context-field-class": self.context.json([]),
            },
            *(
                {
                    "type": "event-record-class",
                    "id": key,
                    "name": name,
                    "payload-field-class": payload.json([]),
                }
                for key, (name, payload) in self.events.items()
            ),
        ]
        return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)

    def packet(self, events, *, cpu=0, sequence=0, discarded=0, begin=None, end=None, padding=0):
        begin = events[0].time if begin is None else begin
        end = events[-1].time if end is None else end
        body, clock = Bits(), begin
        body.put_bytes(bytes(EVENTS_AT - 8 + self.counter_bits // 8))
        number, escape, short, long = self._header_parts
        for event in events:
            body.align(8)
            fits = event.id < escape and 0 <= event.time - clock < 1 << self.time_bits
            number.write(body, event.id if fits else escape, {})
            (short if fits else long).write(body, {"id": event.id, "timestamp": event.time}, {})
            self.context.write(body, event.values, {})
            self.events[event.id][1].write(body, event.values, {})
            clock = event.time
        size, head = len(body.data) + padding, Bits()
        header = 0xC1FC1FC1, self.identity.to_bytes(16), 0, cpu
        context = begin, end, body.position, size * 8, sequence, discarded, cpu
        for layout, values in (self._packet_header, header), (self._packet_context, context):
            layout.write(head, dict(zip(layout.members, values, strict=True)), {})
        return bytes(head.data + body.data[len(head.data) :] + bytes(padding))

    def write(self, folder, **files):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "metadata").write_text(self.metadata(), encoding="utf-8")
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return folder
