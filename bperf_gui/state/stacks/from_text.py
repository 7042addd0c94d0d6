"""Stacks from the text of perf and of ftrace."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.formats.text.reader import TextReader
from bperf_gui.formats.text.stacks import KERNEL, NOWHERE, PrintedFrame
from bperf_gui.state.stacks.collector import PERF_DEEPEST, Collector, Numbered
from bperf_gui.symbols.search import Mapped
from bperf_gui.tables.interning import kept_depths
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import Cut, Occasion

_FTRACE_DEEPEST = 8
"""Of a program's frames."""


def read_text_stacks(reader: TextReader, events: np.ndarray, collector: Collector) -> Iterator[Numbered]:
    lines = reader.stack_lines()
    collector.printed = lines.frames
    places, are_samples = events["place"].copy(), events["occasion"] == Occasion.CPU_SAMPLE
    mappings, addresses = np.zeros(0, np.int64), np.zeros(0, np.uint64)
    paths: dict[int, str] = {}
    is_perf, is_limited = reader.format.startswith("perf"), np.zeros(0, bool)

    def mapping(frame: PrintedFrame) -> int:
        # perf prints `(inlined)` in place of the file, which the function around it has at the same address.
        path = paths.get(frame.address, "") if frame.inlined else frame.path
        return NULL if path == NOWHERE else collector.mapping(Mapped(path))

    for some, depths, printed, are_cut in lines.read(places, are_samples):
        fresh = lines.frames[len(mappings) :]
        paths |= {frame.address: frame.path for frame in fresh if not frame.inlined}
        mappings = np.append(mappings, np.array(list(map(mapping, fresh)), np.int64))
        addresses = np.append(addresses, np.array([frame.address for frame in fresh], np.uint64))
        is_limited = np.append(
            is_limited, np.array([is_perf or frame.path != KERNEL for frame in fresh], bool)
        )
        is_at_limit = kept_depths(depths, is_limited[printed]) == (
            PERF_DEEPEST if is_perf else _FTRACE_DEEPEST
        )
        cuts = np.select([are_cut, is_at_limit], [Cut.TOO_DEEP, Cut.TRACERS_LIMIT], Cut.WHOLE)
        yield some, collector.add(depths, mappings[printed], addresses[printed].view(np.int64), cuts, printed)
