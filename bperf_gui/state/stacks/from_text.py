"""Stacks from the text of perf and of ftrace."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.formats.text.reader import TextReader
from bperf_gui.formats.text.stacks import NOWHERE, PrintedFrame
from bperf_gui.state.stacks.collector import Collector
from bperf_gui.symbols.search import Mapped
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import Occasion


def read_text_stacks(reader: TextReader, events: np.ndarray, collector: Collector) -> Iterator[np.ndarray]:
    """The collector's numbers, for some events at a time."""
    lines = reader.stack_lines()
    collector.printed = lines.frames
    places, are_samples = events["place"].copy(), events["occasion"] == Occasion.CPU_SAMPLE
    mappings, addresses, done = np.zeros(0, np.int64), np.zeros(0, np.uint64), 0
    paths: dict[int, str] = {}

    def mapping(frame: PrintedFrame) -> int:
        # perf prints `(inlined)` in place of the file, which the function around it has at the same address.
        path = paths.get(frame.address, "") if frame.inlined else frame.path
        return NULL if path == NOWHERE else collector.mapping(Mapped(path))

    while done < len(places):
        depths, printed = lines.read(places[done:], are_samples[done:])
        fresh = lines.frames[len(mappings) :]
        paths |= {frame.address: frame.path for frame in fresh if not frame.inlined}
        mappings = np.append(mappings, np.array(list(map(mapping, fresh)), np.int64))
        addresses = np.append(addresses, np.array([frame.address for frame in fresh], np.uint64))
        done += len(depths)
        yield collector.add(depths, mappings[printed], addresses[printed].view(np.int64), printed=printed)
