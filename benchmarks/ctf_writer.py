"""Writes large traces in LTTng's layout, by repeating a pattern of events with NumPy."""

import struct
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

Field = int | str | Callable[[np.ndarray], np.ndarray]
"""A function is given the numbers of the repeats."""
Event = tuple[str, dict[str, Field]]

_STEP_NS = 1000
_PACKET_BYTES = 4 << 20
_PACKET_HEAD = struct.Struct("<I16sIQQQQQI")
_TEXT = "integer { size = 8; align = 8; signed = false; encoding = UTF8; }"
_WIDE = ("uaddr", "ptr", "skbaddr", "ret")
_LAYOUT = """/* CTF 1.8 */
typealias integer {{ size = 8; align = 8; signed = false; }} := u8;
typealias integer {{ size = 16; align = 8; signed = false; }} := u16;
typealias integer {{ size = 32; align = 8; signed = false; }} := u32;
typealias integer {{ size = 64; align = 8; signed = false; }} := u64;
typealias integer {{ size = 32; align = 8; signed = true; }} := i4;
typealias integer {{ size = 64; align = 8; signed = true; }} := i8;
trace {{ major = 1; minor = 8; uuid = "{uuid}"; byte_order = le;
  packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; }}; }};
env {{ domain = "{domain}"; }};
clock {{ name = "monotonic"; freq = 1000000000; offset_s = 1700000000; absolute = true; }};
typealias integer {{ size = 32; align = 8; signed = false; map = clock.monotonic.value; }} := t32;
typealias integer {{ size = 64; align = 8; signed = false; map = clock.monotonic.value; }} := t64;
stream {{ id = 0;
  event.header := struct {{ enum : u16 {{ compact = 0 ... 65534, extended = 65535 }} id;
    variant <id> {{ struct {{ t32 timestamp; }} compact;
      struct {{ u32 id; t64 timestamp; }} extended; }} v; }};
  packet.context := struct {{ t64 timestamp_begin; t64 timestamp_end; u64 content_size; u64 packet_size;
    u64 events_discarded; u32 cpu_id; }}; }};
"""


class Phase(NamedTuple):
    repeats: int
    events: list[Event]


def write_trace(folder: Path, cpus: list[list[Phase]]) -> Path:
    """Each CPU goes through its phases, an event a microsecond. A name with a colon is from user space."""
    everything = [event for phases in cpus for phase in phases for event in phase.events]
    for domain in "kernel", "ust":
        kinds = {name: fields for name, fields in everything if (":" in name) == (domain == "ust")}
        if not kinds:
            continue
        (folder / domain).mkdir(parents=True)
        identity = uuid.uuid4()
        declared = (_declared(number, *kind) for number, kind in enumerate(kinds.items()))
        (folder / domain / "metadata").write_text(
            _LAYOUT.format(uuid=identity, domain=domain) + "".join(declared)
        )
        for cpu, phases in enumerate(cpus):
            with (folder / domain / f"channel_{cpu}").open("wb") as stream:
                for begin, end, body in _packets(phases, list(kinds), start_ns=3 * cpu):
                    bits = 8 * (_PACKET_HEAD.size + len(body))
                    stream.write(
                        _PACKET_HEAD.pack(0xC1FC1FC1, identity.bytes, 0, begin, end, bits, bits, 0, cpu)
                    )
                    stream.write(body)
    return folder


def _dtype(field: str, value: Field) -> str:
    return "S16" if isinstance(value, str) else "i8" if field in _WIDE else "i4"


def _declared(number: int, name: str, fields: dict[str, Field]) -> str:
    members = " ".join(
        f"{_TEXT} _{field}[16];" if isinstance(value, str) else f"{_dtype(field, value)} _{field};"
        for field, value in fields.items()
    )
    return f'event {{ name = "{name}"; id = {number}; stream_id = 0; fields := struct {{ {members} }}; }};\n'


def _packets(phases: list[Phase], names: list[str], start_ns: int) -> Iterator[tuple[int, int, bytes]]:
    for repeats, events in phases:
        period = _STEP_NS * len(events)
        own = {at: (name, fields) for at, (name, fields) in enumerate(events) if name in names}
        layout = np.dtype(
            [
                (str(at), [("id", "u2"), ("time", "u4"), *((f, _dtype(f, v)) for f, v in fields.items())])
                for at, (_, fields) in own.items()
            ]
        )
        at_once = _PACKET_BYTES // max(layout.itemsize, 1)
        for first in range(0, repeats if own else 0, at_once):
            numbers = np.arange(first, min(first + at_once, repeats))
            rows, starts = np.zeros(len(numbers), layout), start_ns + numbers * period
            for at, (name, fields) in own.items():
                event = rows[str(at)]
                event["id"], event["time"] = names.index(name), starts + at * _STEP_NS
                for field, value in fields.items():
                    event[field] = value(numbers) if callable(value) else value
            yield int(starts[0]), int(starts[-1]) + period, rows.tobytes()
        start_ns += repeats * period
