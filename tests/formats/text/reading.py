"""Reads a whole file through the public functions."""

import tempfile
from pathlib import Path

import numpy as np

from bperf_gui.formats.perf.reader import PerfReader
from bperf_gui.formats.perfetto.reader import PerfettoReader
from bperf_gui.formats.reader import SLOTS, Wanted
from bperf_gui.formats.text.opening import open_text
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.inputs.kinds import read_head
from bperf_gui.inputs.signatures import sniff
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING


def first_fields(kind):
    return Wanted(kind.fields[:SLOTS])


def opened(file, scratch, format=None, progress=None):
    def derived(build):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        build(folder)
        return folder

    format = format or sniff(read_head(file))
    source = TraceFile(file, file.name, derived, progress or Progress(), {})
    if format == "perf-data":
        return PerfReader(source)
    if format == "perfetto":
        return PerfettoReader(source)
    return open_text(source, format)


class Trace:
    def __init__(self, file, scratch, select=first_fields, format=None):
        self.reader = opened(file, scratch, format)
        rows = np.concatenate(list(self.reader.batches(select, Progress())))
        are_notes = np.array([kind.is_note for kind in self.reader.types])[rows["type"]]
        self.rows, self.notes = rows[~are_notes], rows[are_notes]
        self.names = [self.reader.types[index].name for index in self.rows["type"]]
        self.warnings, self.losses = self.reader.warnings, self.reader.losses

    def value(self, value):
        return None if value == MISSING else self.reader.texts.get(value, value)

    def fields(self, index):
        return self.reader.fields(int(self.rows["place"][index]), int(self.rows["type"][index]))

    def slots(self, index):
        return [self.value(value) for value in self.rows["slot"][index].tolist()]

    def head(self, index):
        """(comm, tid, pid, cpu, flags, time, name)"""
        comm, *numbers = self.rows[["comm", "tid", "pid", "cpu", "flags", "time"]][index].tolist()
        return self.value(comm), *numbers, self.names[index]

    def table(self):
        return [(*self.head(index), *self.slots(index)) for index in range(len(self.rows))]


def ftrace(event, time=1, cpu=0):
    """A line of ftrace at `time` microseconds."""
    return f"{'app':>16}-7       [{cpu:03}] d..2. {time // 10**6:5}.{time % 10**6:06}: {event}\n"


def perf(event, time=1, cpu=0):
    return f"{'app':>16}     7 [{cpu:03}] {time // 10**6:5}.{time % 10**6:06}: {event}\n"
