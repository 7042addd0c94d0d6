"""The memory projection: a program's allocations, its heap over time, and the kernel's page fallbacks."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING


def request_blocks(behaviour: Behaviour) -> tuple[np.ndarray, np.ndarray]:
    """The blocks that were allocated for requests, and the request of each."""
    chosen = np.flatnonzero(behaviour.block_requests >= 0)
    return rows_at(behaviour.trace.blocks, chosen), behaviour.block_requests[chosen]


def lifetimes(blocks: np.ndarray) -> np.ndarray:
    """Of those that were freed."""
    return (blocks["end"] - blocks["start"])[blocks["end"] != MISSING]


def heap_events(behaviour: Behaviour) -> np.ndarray:
    """The program's allocations and frees."""
    events = behaviour.trace.heap_events
    return rows_at(events, np.flatnonzero(behaviour.members[events["thread"]]))


def heap_in_use(behaviour: Behaviour) -> tuple[np.ndarray, np.ndarray]:
    """The times at which it changes, and the bytes from each on. What was allocated earlier is not in it."""
    events = heap_events(behaviour)
    return events["time"], np.cumsum(events["change"])


def page_fallbacks(behaviour: Behaviour) -> np.ndarray:
    """The whole machine's, while the program is under load: they concern the kernel's pages."""
    fallbacks = behaviour.trace.page_fallbacks
    return fallbacks[behaviour.active.holds(fallbacks["time"])]
