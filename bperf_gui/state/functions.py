"""Call stacks of instrumented functions, and where each process's code is loaded."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import NoteRows, ThreadRows
from bperf_gui.tables.arrays import Grouped, Workspace, group_rows
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FRAME

_LONGEST_JUMP = 64


class Binary(NamedTuple):
    process: int
    path: str
    base: int
    size: int
    relocated: bool
    """Position-independent: its symbols count from `base`."""


def build_frames(notes: NoteRows, threads: np.ndarray, workspace: Workspace) -> Grouped:
    """By thread, in order of start. A frame that never returns ends with its thread's last event."""
    frames = workspace.zeros(int(np.count_nonzero(notes["kind"] == Kind.FUNCTION_ENTRY)), FRAME)
    if len(frames):
        callers, innermost = workspace.zeros(len(frames), np.int64), np.full(len(threads), NULL, np.int64)
        _stack(notes, threads, innermost, callers, frames)
    return group_rows(frames, frames["thread"], len(threads), workspace)


def list_binaries(notes: NoteRows, threads: ThreadRows, texts: dict[int, str]) -> list[Binary]:
    listed = notes[notes["kind"] == Kind.BINARY_INFO]
    processes = np.append(threads["process"], NULL)[np.maximum(listed["thread"], NULL)]
    binaries = (
        Binary(process, texts[slot[ev.PATH]], slot[ev.ADDRESS], slot[ev.SIZE], slot[ev.IS_RELOCATED] != 0)
        for process, slot in zip(processes.tolist(), listed["slot"].tolist(), strict=True)
        if slot[ev.PATH] in texts
    )
    return list(dict.fromkeys(binaries))


@compiled
def _stack(
    notes: NoteRows, threads: ThreadRows, innermost: np.ndarray, callers: np.ndarray, frames: np.ndarray
) -> None:
    count = 0
    for note in notes:
        if note.kind == Kind.FUNCTION_ENTRY:
            frame = frames[count]
            frame.thread, frame.address, frame.start = note.thread, note.slot[ev.ADDRESS], note.time
            if note.thread >= 0:
                caller = callers[count] = innermost[note.thread]
                frame.end = threads[note.thread].last_seen
                frame.depth = frames[caller].depth + 1 if caller >= 0 else 0
                innermost[note.thread] = count
            count += 1
        elif note.thread >= 0:
            # longjmp and lost events skip exits: the function that returns may lie a few frames up.
            returning, skipped = innermost[note.thread], 0
            while returning >= 0 and note.slot[ev.ADDRESS] not in (MISSING, frames[returning].address):
                skipped += 1
                returning = callers[returning] if skipped < _LONGEST_JUMP else NULL
            while returning >= 0 and innermost[note.thread] >= returning:
                frames[innermost[note.thread]].end = note.time
                innermost[note.thread] = callers[innermost[note.thread]]
