"""Names the events of a recording, and lists their fields."""

from typing import NamedTuple

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.fields import Field, Form, fields_of
from bperf_gui.formats.perf.header import Attr
from bperf_gui.formats.perf.tracing_data import Member, Tracepoint

# For a recording that breaks off before its names.
_GENERIC = {
    abi.HARDWARE: ("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"),
    abi.SOFTWARE: (
        *("cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults"),
        *("major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output"),
    ),
}


class Described(NamedTuple):
    name: str
    fields: dict[str, Field]
    members: dict[str, Member]
    lacks_format: bool = False


def describe(attr: Attr, tracepoints: dict[int, Tracepoint]) -> Described:
    if attr.source == abi.TRACEPOINT:
        if (tracepoint := tracepoints.get(attr.config)) is None:
            return Described(attr.name or f"tracepoint-{attr.config}", {}, {}, lacks_format=True)
        # An event's own name may have perf's settings in it: `sched:sched_switch/call-graph=fp/`.
        name = f"{tracepoint.system}:{tracepoint.name}"
        fields = fields_of(tracepoint) if attr.sample_type & abi.RAW else []
        members = {member.name: member for member in tracepoint.members}
        return Described(name, {field.name: field for field in fields}, members)
    generic = _GENERIC.get(attr.source, ())
    name = generic[attr.config] if attr.config < len(generic) else f"event-{attr.source}-{attr.config:#x}"
    fields = [Field("period", Form.PERIOD), *([Field("ip", Form.IP)] if attr.sample_type & abi.IP else [])]
    return Described(attr.name or name, {field.name: field for field in fields}, {})
