"""Finds where events go on after damage inside a packet.

A packet can hold megabytes, and events have no marker. But their times must rise and stay within the
packet's, which a run of events read from a wrong offset does not manage.
"""

import numpy as np

from bperf_gui.formats.ctf import interpreter as vm
from bperf_gui.formats.ctf.packets import Packet
from bperf_gui.formats.ctf.plan import Plan
from bperf_gui.formats.reader import MAX_CPUS, ROW
from bperf_gui.formats.texts import TextNotes, text_notes
from bperf_gui.support.compiled import compiled

SEARCH_BYTES = 1 << 17
PROOF_BYTES = 2048
_PROOF_EVENTS = 8


def can_resume(packet: Packet, clock: int) -> bool:
    """Only if short timestamps cannot have wrapped unseen, or later events might get wrong times."""
    channel = packet.channel
    on_bytes = channel.layout.event_header.align >= 8
    return channel.zeros_are_damage and on_bytes and packet.latest - clock < 1 << channel.time_bits


@compiled
def _search(
    data: np.ndarray,
    steps: np.ndarray,
    classes: np.ndarray,
    registers: np.ndarray,
    notes: TextNotes,
    cursors: np.ndarray,
    rows: np.ndarray,
    no_places: np.ndarray,
    counts: np.ndarray,
    cpus_seen: np.ndarray,
) -> int:
    cursor = cursors[0]
    clock, earliest, first = cursor.clock, cursor.earliest, cursor.window_start + 8
    for start in range(first, min(first + 8 * SEARCH_BYTES, cursor.end), 8):
        cursor.position, cursor.clock, cursor.earliest, cursor.rows = start, clock, earliest, 0
        cursor.window_end = min(start + 8 * PROOF_BYTES, cursor.end)
        outcome = vm.decode_events(
            data, steps, classes, registers, notes, cursors, rows, no_places, counts, cpus_seen
        )
        if outcome == vm.FULL or outcome == vm.DONE:
            return start
    return -1


def find_next_event(data: np.ndarray, plan: Plan, cursors: np.ndarray) -> tuple[int, int] | None:
    """Its position and time. `data` starts at the cursor's byte."""
    trial, rows = cursors.copy(), np.empty(_PROOF_EVENTS, ROW)
    trial["window_start"], trial["keep_rows"] = trial["position"] // 8 * 8, True
    registers, counts = np.zeros(plan.registers, np.int64), np.zeros(plan.classes["type"].max() + 1, np.int64)
    position = _search(
        data, plan.steps, plan.classes, registers, text_notes(0),
        trial, rows, np.empty(0, np.int64), counts, np.zeros(MAX_CPUS + 1, np.bool_),
    )  # fmt: skip
    return (position, int(rows["time"][0])) if position >= 0 else None
