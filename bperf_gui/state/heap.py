"""Pairs each allocation with its free, in each process's own address space."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.aliases import NoteRows, ThreadRows
from bperf_gui.tables.arrays import Workspace, first_slot, hash_slots
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import BLOCK, HEAP_EVENT


class _Heap(NamedTuple):
    blocks: np.ndarray
    latest: np.ndarray  # hashed by process and address: block + 1
    process_of: np.ndarray  # by thread + 2, to include IDLE and NULL


def build_heap(notes: NoteRows, threads: ThreadRows, workspace: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The blocks and the heap's events, both in time order."""
    allocations = int(np.count_nonzero(notes["kind"] == Kind.ALLOCATE))
    events = workspace.zeros(len(notes) + 2 * allocations, HEAP_EVENT)
    heap = _Heap(
        workspace.zeros(allocations, BLOCK),
        workspace.zeros(hash_slots(allocations), np.int32),
        np.concatenate([[NULL, NULL], threads["process"]]),
    )
    blocks, changes = _replay(notes, heap, events) if len(notes) else (0, 0)
    return heap.blocks[:blocks], events[:changes]


@compiled
def _slot(heap: _Heap, thread: int, address: int) -> int:
    process = heap.process_of[thread + 2]
    slot = first_slot(address + process, len(heap.latest))
    while heap.latest[slot]:
        block = heap.blocks[heap.latest[slot] - 1]
        if block.address == address and heap.process_of[block.thread + 2] == process:
            break
        slot = (slot + 1) & (len(heap.latest) - 1)
    return slot


@compiled
def _log(event: Record, note: Record, change: int, is_free: bool, is_known: bool) -> None:
    event.time, event.thread, event.change = note.time, note.thread, change
    event.is_free, event.is_known = is_free, is_known


@compiled
def _replay(notes: NoteRows, heap: _Heap, events: np.ndarray) -> tuple[int, int]:
    made = logged = 0
    for note in notes:
        allocates = note.kind == Kind.ALLOCATE
        address, size = note.slot[ev.ADDRESS], max(note.slot[ev.SIZE], 0)
        freed = note.slot[ev.OLD_ADDRESS] if allocates else address
        realloc_failed = allocates and address == 0 and size > 0
        if freed not in (0, MISSING) and not realloc_failed:
            index = heap.latest[_slot(heap, note.thread, freed)] - 1
            live = index >= 0 and heap.blocks[index].end == MISSING
            if (
                live
                and allocates
                and heap.blocks[index].displaced
                and heap.blocks[index].thread != note.thread
            ):
                # realloc is logged on return, by when another thread may have been given the old block.
                heap.blocks[index].displaced = False
            else:
                _log(events[logged], note, -heap.blocks[index].size if live else 0, True, live)
                logged += 1
                if live:
                    heap.blocks[index].end = note.time
        if allocates and address not in (0, MISSING):
            slot, block = _slot(heap, note.thread, address), heap.blocks[made]
            earlier = heap.latest[slot] - 1
            block.start, block.end, block.address, block.thread = note.time, MISSING, address, note.thread
            block.size = size if note.slot[ev.COUNT] == MISSING else size * note.slot[ev.COUNT]
            block.reused = earlier >= 0
            if earlier >= 0 and heap.blocks[earlier].end == MISSING:
                heap.blocks[earlier].end, block.displaced = note.time, True
                _log(events[logged], note, -heap.blocks[earlier].size, True, True)
                logged += 1
            made += 1
            heap.latest[slot] = made
            _log(events[logged], note, block.size, False, True)
            logged += 1
    return made, logged
