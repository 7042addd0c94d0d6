"""The waits in which a runtime has stopped a program's threads to collect its garbage."""

import re
from typing import NamedTuple

import numpy as np

from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import among
from bperf_gui.tables.state import State, Wait

# The threads that work only while the program stands still: HotSpot's, OpenJ9's and .NET's. The kernel cuts
# their names. Those that mark beside the program, such as `G1 Conc#0`, stop nobody.
_STOPS_THE_WORLD = re.compile(
    r"VM Thread|(Par)?GC Thread#\d+|GC (task thread|Slave|Worker).*|\.NET Server GC"
)


class Pauses(NamedTuple):
    process: int
    windows: Windows
    collector: int
    """The thread that works most in them."""


def find_pauses(trace: Trace) -> list[Pauses]:
    names = {name for name in set(trace.thread_names) if _STOPS_THE_WORLD.fullmatch(name)}
    if not names:
        return []
    spans, collects = trace.spans.rows, np.array([name in names for name in trace.thread_names])
    working = spans[collects[spans["thread"]] & among(spans["state"], (State.RUNNING, State.PREEMPTED))]
    processes, found = trace.process_of(working["thread"]), []
    for process in np.unique(processes).tolist():
        work = working[processes == process]
        busiest = np.bincount(work["thread"], work["end"] - work["start"]).argmax()
        found.append(Pauses(process, Windows.of(work), int(busiest)))
    return found


def stopped_spans(trace: Trace, pauses: Pauses) -> np.ndarray:
    """The program's waits that lie mostly within the pauses."""
    spans = trace.spans.rows
    is_stopped = np.array([not _STOPS_THE_WORLD.fullmatch(name) for name in trace.thread_names])
    is_stopped &= trace.threads["process"] == pauses.process
    rows = np.flatnonzero(is_stopped[spans["thread"]] & (spans["wait"] == Wait.FUTEX))
    starts, ends = spans["start"][rows], spans["end"][rows]
    return rows[2 * pauses.windows.overlaps(starts, ends) > ends - starts]
