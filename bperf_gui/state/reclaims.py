"""When threads free pages for themselves."""

import numpy as np

from bperf_gui.tables.aliases import NoteRows
from bperf_gui.tables.arrays import among
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.state import RECLAIM

RECLAIM_EVENTS = Kind.RECLAIM_BEGIN, Kind.RECLAIM_END


def find_reclaims(notes: NoteRows) -> np.ndarray:
    """In order of start."""
    events = notes[among(notes["kind"], RECLAIM_EVENTS) & (notes["thread"] >= 0)]
    events = events[np.argsort(events["thread"], kind="stable")]
    begins, ends = events[:-1], events[1:]
    paired = (begins["kind"] == Kind.RECLAIM_BEGIN) & (ends["kind"] == Kind.RECLAIM_END)
    paired &= begins["thread"] == ends["thread"]
    reclaims = np.zeros(np.count_nonzero(paired), RECLAIM)
    reclaims["start"], reclaims["end"] = begins["time"][paired], ends["time"][paired]
    reclaims["thread"] = begins["thread"][paired]
    return reclaims[np.argsort(reclaims["start"], kind="stable")]
