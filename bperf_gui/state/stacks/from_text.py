"""Stacks from the text of perf and of ftrace."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.formats.text.reader import TextReader
from bperf_gui.formats.text.stacks import NOWHERE, PrintedFrame
from bperf_gui.state.stacks.collector import Collector, Numbered
from bperf_gui.symbols.search import Mapped
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import Occasion


def read_text_stacks(reader: TextReader, events: np.ndarray, collector: Collector) -> Iterator[Numbered]:
    lines = reader.stack_lines()
    collector.printed = lines.frames
    places, are_samples = events["place"].copy(), events["occasion"] == Occasion.CPU_SAMPLE
    mappings, addresses = np.zeros(0, np.int64), np.zeros(0, np.uint64)
    paths: dict[int, str] = {}

    def mapping(frame: PrintedFrame) -> int:
        # perf prints `(inlined)` in place of the file, which the function around it has at the same address.
        path = paths.get(frame.address, "") if frame.inlined else frame.path
        return NULL if path == NOWHERE else collector.mapping(Mapped(path))

    for some, depths, printed in lines.read(places, are_samples):
        fresh = lines.frames[len(mappings) :]
        paths |= {frame.address: frame.path for frame in fresh if not frame.inlined}
        mappings = np.append(mappings, np.array(list(map(mapping, fresh)), np.int64))
        addresses = np.append(addresses, np.array([frame.address for frame in fresh], np.uint64))
        yield (
            some,
            collector.add(depths, mappings[printed], addresses[printed].view(np.int64), printed=printed),
        )
