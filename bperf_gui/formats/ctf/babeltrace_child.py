"""Run as a script, under a Python that has `bt2` and perhaps nothing else:

    SPOOL SUMMARY NAMED_ELEMENTS FOLDER...

It writes each trace's events to SPOOL in time order, as RECORD and then JSON, and the rest to SUMMARY.
"""

from __future__ import annotations

import json
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

# The length of the JSON, the index into the summary's types, the CPU, and the clock's value.
RECORD = struct.Struct("<IIqQ")

Converter = Callable[[Any], Any]


def _parts(described: Any) -> list[Any]:
    """The members of a struct or the options of a variant."""
    at = getattr(described, "member_at_index", None) or described.option_at_index
    return [at(index) for index in range(len(described))]


def _describe(described: Any, name: str, elements: int) -> tuple[Converter, list[str]]:
    """How a field of this class becomes a JSON value, and the names of its leaves."""
    import bt2

    if described is None:
        return lambda _: {}, []
    if isinstance(described, bt2._IntegerFieldClassConst):
        return int, [name]
    if isinstance(described, bt2._StringFieldClassConst):
        # babeltrace2 2.0 leaves an earlier event's text in a string that is empty.
        return lambda field: str(field) if len(field) else "", [name]
    if isinstance(described, bt2._RealFieldClassConst):
        return float, []
    if isinstance(described, bt2._ArrayFieldClassConst):
        element, _ = _describe(described.element_field_class, "", elements)
        count = min(getattr(described, "length", elements), elements) if element is int else 0
        leaves = [f"{name}[{index}]" for index in range(count)]
        return lambda field: [element(field[index]) for index in range(len(field))], leaves
    if not isinstance(described, (bt2._StructureFieldClassConst, bt2._VariantFieldClassConst)):
        raise TypeError(f"fields of class {type(described).__name__} are not supported")
    parts, leaves = [], []
    for part in _parts(described):
        convert, inner = _describe(part.field_class, f"{name}.{part.name}" if name else part.name, elements)
        parts.append((part.name, convert))
        leaves += inner
    if isinstance(described, bt2._StructureFieldClassConst):
        return lambda field: {key: convert(field[key]) for key, convert in parts}, leaves

    def chosen(field: Any) -> dict[str, Any]:
        key, convert = parts[field.selected_option_index]
        return {key: convert(field.selected_option)}

    return chosen, leaves


def _origin(stream: Any) -> dict[str, Any]:
    clock, environment = stream.cls.default_clock_class, stream.trace.environment
    found: dict[str, Any] = {
        name: str(environment[name]) for name in ("domain", "tracer_name", "machine") if name in environment
    }
    if clock is not None:
        identity = getattr(clock, "uuid", None)
        found["clock"] = (
            clock.frequency,
            clock.offset.seconds,
            clock.offset.cycles,
            identity and str(identity),
        )
    return found


class _Dump:
    def __init__(self, spool: BinaryIO, elements: int) -> None:
        self._spool, self._elements = spool, elements
        self.summary: dict[str, list[Any]] = {"types": [], "losses": [], "sections": []}

    def trace(self, source: Any, folders: list[str]) -> None:
        import bt2

        start = self._spool.tell()
        known: dict[int, tuple[Any, ...]] = {}
        cpus: dict[int, int] = {}
        lost = []
        for message in bt2.TraceCollectionMessageIterator(bt2.ComponentSpec(source, {"inputs": folders})):
            kind = type(message)
            if kind is bt2._EventMessageConst:
                event = message.event
                address = event.cls.addr
                if address not in known:
                    known[address] = self._new_type(event)
                index, timed, common, specific, payload = known[address]
                context = {**common(event.common_context_field), **specific(event.specific_context_field)}
                text = json.dumps([payload(event.payload_field), context], separators=(",", ":")).encode()
                time = message.default_clock_snapshot.value if timed else 0
                self._spool.write(RECORD.pack(len(text), index, cpus.get(event.stream.addr, -1), time) + text)
            elif kind is bt2._PacketBeginningMessageConst:
                fields = message.packet.context_field
                if fields is not None and "cpu_id" in fields:
                    cpus[message.packet.stream.addr] = int(fields["cpu_id"]) % 2**63
            elif kind in (bt2._DiscardedEventsMessageConst, bt2._DiscardedPacketsMessageConst):
                try:
                    times = message.beginning_default_clock_snapshot, message.end_default_clock_snapshot
                    start_and_end = [time.value for time in times]
                except ValueError:  # Its packets have no times.
                    start_and_end = [0, 0]
                count = message.count if kind is bt2._DiscardedEventsMessageConst else None
                lost.append((message.stream.addr, _origin(message.stream), start_and_end, count))
        self.summary["losses"] += [(cpus.get(stream, -1), *rest) for stream, *rest in lost]
        self.summary["sections"].append((start, self._spool.tell()))

    def _new_type(self, event: Any) -> tuple[Any, ...]:
        scopes = (
            event.stream.cls.event_common_context_field_class,
            event.cls.specific_context_field_class,
            event.cls.payload_field_class,
        )
        converters, (common, specific, payload) = zip(  # noqa: B905 (Python 3.9 may run this)
            *(_describe(scope, "", self._elements) for scope in scopes)
        )
        origin = _origin(event.stream)
        self.summary["types"].append((event.name, payload, common + specific, origin))
        return len(self.summary["types"]) - 1, "clock" in origin, *converters


def _main(spool: str, summary: str, elements: str, *folders: str) -> None:
    import bt2

    plugin = bt2.find_plugin("ctf")
    if plugin is None:
        sys.exit("its ctf plugin is not installed")
    source = plugin.source_component_classes["fs"]
    traces: dict[str, list[str]] = {}
    try:
        for folder in folders:
            asked = {"input": folder, "type": "directory"}
            about = bt2.QueryExecutor(source, "babeltrace.support-info", asked).query()
            traces.setdefault(str(about.get("group", folder)), []).append(folder)
        with Path(spool).open("wb") as out:
            dump = _Dump(out, int(elements))
            for chunks in traces.values():
                dump.trace(source, chunks)
    except bt2._Error as error:
        sys.exit(error[0].message.splitlines()[0])
    Path(summary).write_text(json.dumps(dump.summary))


if __name__ == "__main__":
    _main(*sys.argv[1:])
