"""Rows that tell the state something, but are no events."""

from typing import Any

import numpy as np

from bperf_gui.formats.reader import GROUP_NOTE, NAME_NOTE, ROW, SWITCH_NOTE, EventType, Wanted
from bperf_gui.tables.schema import MISSING

NAME_TYPE = EventType(NAME_NOTE, ("tid", "name", "pid"), is_note=True)
SWITCH_TYPE = EventType(SWITCH_NOTE, ("prev_pid", "next_pid", "prev_state"), is_note=True)
GROUP_TYPE = EventType(GROUP_NOTE, ("path",), is_note=True)
RUNNABLE, SLEEPING, DEAD = 0, 1, 16
"""Values of `prev_state`."""
MADE_UP_CPUS = "has no CPU numbers, so those shown are made up; record with --sample-cpu"


def note_rows(type_index: int, wanted: Wanted, times: Any, fields: dict[str, np.ndarray]) -> np.ndarray:
    """Of no CPU and no thread."""
    rows = np.zeros(len(next(iter(fields.values()))), ROW)
    rows["time"], rows["type"], rows["comm"], rows["slot"] = times, type_index, MISSING, MISSING
    rows["cpu"] = rows["tid"] = rows["pid"] = -1
    for slot, name in enumerate(wanted.slots):
        if name in fields:
            rows["slot"][:, slot] = fields[name]
    return rows


def name_rows(type_index: int, wanted: Wanted, times: Any, pids: np.ndarray, names: np.ndarray) -> np.ndarray:
    """They name processes' main threads."""
    return note_rows(type_index, wanted, times, {"tid": pids, "name": names, "pid": pids})
