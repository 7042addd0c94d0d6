"""Stacks from LTTng's `callstack-kernel` and `callstack-user` contexts.

The kernel tracer does not say what a process has mapped. That comes from LTTng-UST's state dump, if any.
"""

from collections.abc import Iterator

import numpy as np

from bperf_gui.formats.ctf.reader import CALL_STACKS, CtfReader
from bperf_gui.state.stack_events import CALLER
from bperf_gui.state.stacks.collector import Collector, Frames, Numbered
from bperf_gui.state.trace_state import TraceState
from bperf_gui.symbols.address_spaces import AddressSpaces, Birth, Region
from bperf_gui.symbols.code import Binary
from bperf_gui.symbols.search import KERNEL, Mapped
from bperf_gui.tables.interning import kept_depths, ranges
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import Cut, Occasion

_EVENTS_AT_ONCE = 1 << 15
# They end a stack that was cut, on 64 and on 32 bits.
_CUT_MARKS = (-1, 2**32 - 1)


def read_ctf_stacks(reader: CtfReader, trace: TraceState, collector: Collector) -> Iterator[Numbered]:
    kernel, unknown = collector.mapping(Mapped(KERNEL)), collector.mapping(Mapped(""))
    regions = list(_regions(reader, trace, collector))
    listed = {region.pid for region in regions}
    births = [Birth(0, child, parent) for child, parent in enumerate(trace.processes["parent"].tolist())]
    spaces = AddressSpaces(regions, [birth for birth in births if birth.pid not in listed])
    for first in range(0, len(trace.stack_events), _EVENTS_AT_ONCE):
        events = trace.stack_events[first : first + _EVENTS_AT_ONCE]
        (depths, inner, _), (user_depths, outer, cuts) = (
            _sequences(reader, events, field) for field in CALL_STACKS
        )
        processes = np.repeat(trace.process_of(events["thread"]), user_depths)
        mappings, offsets = spaces.locate(processes, np.zeros(len(outer), np.int64), outer)
        user: Frames = user_depths, np.where(mappings == NULL, unknown, mappings), offsets
        numbers = collector.add_parts((depths, np.full(len(inner), kernel), inner), user, cuts)
        yield np.arange(first, first + len(events)), numbers


def _sequences(
    reader: CtfReader, events: np.ndarray, field: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their lengths, their addresses, and why each was cut."""
    depths, firsts = np.zeros(len(events), np.int64), np.zeros(len(events), np.int64)
    parts = [np.zeros(0, np.int64)]
    for kind in np.unique(events["type"]).tolist():
        if f"{field}[0]" in reader.types[kind].context:
            at = np.flatnonzero(events["type"] == kind)
            at = at[np.argsort(events["place"][at])]
            depths[at], words = reader.sequences(events["place"][at], kind, field)
            firsts[at] = sum(map(len, parts)) + np.cumsum(depths[at]) - depths[at]
            parts.append(words)
        elif field == CALL_STACKS[-1] and CALLER in reader.types[kind].context:
            at = np.flatnonzero(events["type"] == kind)
            depths[at], firsts[at] = 1, sum(map(len, parts)) + np.arange(len(at))
            parts.append(reader.column(events["place"][at], kind, CALLER) - 1)  # within the call
    words = np.concatenate(parts)[ranges(firsts, depths)]
    is_mark = np.isin(words, _CUT_MARKS)
    kept = ~is_mark & (words != 0)  # A walk may end in zero.
    cuts = np.where(kept_depths(depths, is_mark) > 0, Cut.TRACERS_LIMIT, Cut.WHOLE)
    return kept_depths(depths, kept), words[kept], cuts


def _regions(reader: CtfReader, trace: TraceState, collector: Collector) -> Iterator[Region]:
    """Processes go by their rows here."""
    notes = trace.stack_events[trace.stack_events["occasion"] == Occasion.BUILD_ID]
    build_ids = {}
    for note, process in zip(notes, trace.process_of(notes["thread"]).tolist(), strict=True):
        fields = reader.fields(note["place"], note["type"])
        if isinstance(digits := fields.get("build_id"), list):
            build_ids[process, fields.get("baddr")] = "".join(f"{byte:02x}" for byte in digits)
    for process, path, base, size, _ in trace.binaries:
        mapping = collector.mapping(Mapped(path, build_ids.get((process, base), "")))
        code = collector.code(mapping)
        parts = code.code_from_base() if isinstance(code, Binary) and code.is_found else [(0, size, 0)]
        yield from (
            Region(0, process, base + at, base + at + length, offset, mapping) for at, length, offset in parts
        )
