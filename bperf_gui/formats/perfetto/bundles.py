"""Writes the events of one CPU's bundle, both those that are messages and the compact ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, unknown_fields
from google.protobuf.message import DecodeError

from bperf_gui.formats.perfetto.store import SIGNED, TEXT, UNSIGNED, Writer, as_text
from bperf_gui.tables.schema import MISSING

_SWITCH = ("prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio")
_WAKING = ("comm", "pid", "prio", "target_cpu")
_NOBODY = (MISSING, -1, MISSING)
_LISTED_ELEMENTS = 8
_LATEST = 2**62


class BundleWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._running: dict[int, tuple[int, ...]] = {}
        self._described: dict[int, tuple[str, Any]] = {}
        self.unknown = 0
        """Events of a kind that the protobuf classes lack."""

    def forget(self, cpu: int) -> None:
        """After a loss, the next compact switch has no known thread that leaves."""
        self._running.pop(cpu, None)

    def write(self, bundle: Any) -> list[int]:
        """Returns some of its times, the first and last among them. Raises `ValueError` if it is spoiled."""
        for described in bundle.generic_event_descriptors:
            self._learn(described)
        times = [event.timestamp for event in bundle.event]
        if max(times, default=0) > _LATEST:
            raise ValueError("an impossible time")
        compact = self._compact(bundle.compact_sched, bundle.cpu) if bundle.HasField("compact_sched") else []
        for event in bundle.event:
            self._event(event, bundle.cpu)
        return times + compact

    def _learn(self, described: Any) -> None:
        """Newer recorders describe, in the trace itself, the events that have no class."""
        if described.field_id not in self._described:
            file = descriptor_pb2.FileDescriptorProto(name="event.proto")
            try:
                message = file.message_type.add()
                message.ParseFromString(described.event_descriptor)
                name, message.name = as_text(message.name), "Event"
                (descriptor,) = descriptor_pool.DescriptorPool().Add(file).message_types_by_name.values()
            except (DecodeError, TypeError):
                return
            self._described[described.field_id] = name, message_factory.GetMessageClass(descriptor)

    def _payload(self, event: Any) -> tuple[str, Any]:
        if name := event.WhichOneof("event"):
            return name, getattr(event, name)
        for field in unknown_fields.UnknownFieldSet(event):
            if field.field_number in self._described and isinstance(field.data, bytes):
                name, kind = self._described[field.field_number]
                return name, kind.FromString(field.data)
        return "", None

    def _event(self, event: Any, cpu: int) -> None:
        name, payload = self._payload(event)
        if payload is None:
            self.unknown += 1
            return
        if name == "generic" and event.HasField("generic"):
            name = as_text(payload.event_name)
            leaves = {
                as_text(entry.name): getattr(entry, entry.WhichOneof("value") or "int_value")
                for entry in payload.field
            }
        else:
            leaves = dict(_leaves(payload))
        writer, kinds, values = self._writer, "", []
        for value in leaves.values():
            if not isinstance(value, int):
                kind, value = TEXT, writer.key(value if isinstance(value, str | bytes) else str(value))
            else:
                kind, value = (SIGNED, value) if value < 2**63 else (UNSIGNED, value - 2**64)
            kinds += kind
            values.append(value)
        kind_index = writer.type_of(name, tuple(leaves), kinds)
        writer.add(event.timestamp, kind_index, cpu, event.pid, event.common_flags, values)
        if name == "sched_switch" and tuple(leaves) == _SWITCH:
            self._running[cpu] = tuple(values[4:])

    def _compact(self, compact: Any, cpu: int) -> list[int]:
        writer = self._writer
        names = np.array([writer.key(name) for name in compact.intern_table], np.int64)
        switches = _columns(compact, "switch", "next_comm_index", "next_pid", "next_prio", "prev_state")
        wakings = _columns(compact, "waking", "comm_index", "pid", "prio", "target_cpu")
        for columns in switches, wakings:
            if len(columns) and columns[:, 1].max() >= len(names):
                raise ValueError("a name that is not listed")
            columns[:, 1] = names[columns[:, 1]]
        # Only the thread that enters is recorded: the one that leaves is the one that entered before.
        running = np.vstack([self._running.get(cpu, _NOBODY), switches[:, 1:4]])
        if len(wakings):
            flags = compact.waking_common_flags
            tids = running[np.searchsorted(switches[:, 0], wakings[:, 0]), 1]
            kind = writer.type_of("sched_waking", _WAKING, TEXT + 3 * SIGNED)
            writer.add_many(
                wakings[:, 0], kind, cpu, tids, flags if len(flags) == len(wakings) else 0, wakings[:, 1:]
            )
        if len(switches):
            kind = writer.type_of("sched_switch", _SWITCH, TEXT + 3 * SIGNED + TEXT + 2 * SIGNED)
            values = np.hstack([running[:-1], switches[:, 4:], running[1:]])
            writer.add_many(switches[:, 0], kind, cpu, running[:-1, 1], 0, values)
            self._running[cpu] = tuple(running[-1].tolist())
        return [
            time for columns in (switches, wakings) if len(columns) for time in columns[[0, -1], 0].tolist()
        ]


def _columns(compact: Any, event: str, *names: str) -> np.ndarray:
    """A row for each event, its time first."""
    steps = getattr(compact, f"{event}_timestamp")
    columns = [list(steps), *(list(getattr(compact, f"{event}_{name}")) for name in names)]
    if sum(steps) > _LATEST or any(len(column) != len(steps) for column in columns):
        raise ValueError("columns that do not match")
    table = np.array(columns, np.int64).T
    table[:, 0] = table[:, 0].cumsum()
    return table


def _leaves(message: Any) -> Iterator[tuple[str, Any]]:
    for field, value in message.ListFields():
        if isinstance(value, int | str | bytes | float):
            yield field.name, value
        elif field.is_repeated:
            yield from (
                (f"{field.name}[{index}]", element) for index, element in enumerate(value[:_LISTED_ELEMENTS])
            )
