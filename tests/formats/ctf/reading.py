"""Opens recordings, and turns all that a reader says of them into plain values that can be compared."""

import contextlib
import json
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.ctf.babeltrace import BabeltraceReader
from bperf_gui.formats.ctf.reader import CtfReader
from bperf_gui.formats.reader import SLOTS, EventType, Wanted
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING


def folders(recording):
    return sorted(file.parent for file in recording.rglob("metadata"))


def compiled(recording):
    return CtfReader(folders(recording))


def reference(recording, scratch):
    return contextlib.closing(BabeltraceReader(folders(recording), scratch))


def usual_selection(kind):
    def first(*names):
        return next((name for name in names if name in kind.context + kind.fields), None)

    thread = first("vtid", "perf_tid"), first("vpid", "perf_pid"), first("procname")
    return Wanted(kind.fields[:SLOTS], *thread, cpu=first("perf_cpu"))


def all_rows(reader, select=usual_selection):
    return np.concatenate(list(reader.batches(select, Progress())))


class Seen(NamedTuple):
    time: int
    cpu: int
    kind: EventType
    fields: dict
    thread: tuple
    slots: list
    leaves: dict
    """Each leaf as `column` gives it."""


def everything(reader):
    """In time order. Events of the same time come in an order that does not depend on the reader."""
    rows = all_rows(reader)
    assert (np.diff(rows["time"]) >= 0).all()

    def shown(values):
        return [None if value == MISSING else reader.texts.get(value, value) for value in values.tolist()]

    leaves = [{} for _ in rows]
    for index in np.unique(rows["type"]).tolist():
        at, kind = np.flatnonzero(rows["type"] == index), reader.types[index]
        for name in kind.fields + kind.context:
            for row, value in zip(at, shown(reader.column(rows["place"][at], index, name)), strict=True):
                leaves[row][name] = value
    plain = rows[["time", "place", "type", "cpu", "tid", "pid"]].tolist()
    events = [
        Seen(
            time, cpu, reader.types[index], reader.fields(place, index), (tid, pid, comm), shown(slots), found
        )
        for (time, place, index, cpu, tid, pid), comm, slots, found in zip(
            plain, shown(rows["comm"]), rows["slot"], leaves, strict=True
        )
    ]
    return sorted(
        events, key=lambda event: (event.time, event.cpu, event.kind.name, json.dumps(event.fields))
    )


def assert_same(events, expected):
    for event, other in zip(events, expected, strict=True):
        assert event == other
