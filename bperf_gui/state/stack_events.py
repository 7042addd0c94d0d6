"""Notes the events that may have a stack, while the state is built. A trace without stacks notes none."""

import re
from dataclasses import replace

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.events.model import Batch
from bperf_gui.events.stream import EventStream, meaning_of
from bperf_gui.formats.reader import EventType
from bperf_gui.tables.arrays import Appender, Workspace, rows_at
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import STACK_EVENT, Occasion

# Events that tick with time on the CPU, with whatever terms and modifiers perf prints.
_CLOCK = re.compile(r"(cpu(_core|_atom)?/)?(cpu-clock|task-clock|(cpu-|ref-)?cycles)\b.*")
CALLER = "ip"
"""LTTng-UST's context that has, for an allocation, the address from which malloc was called."""
_OCCASIONS = {
    Kind.SWITCH: Occasion.SWITCH,
    Kind.WAKING: Occasion.WAKE_UP,
    Kind.WAKEUP: Occasion.WAKE_UP,
    Kind.CALL_ENTRY: Occasion.CALL,
    Kind.ALLOCATE: Occasion.ALLOCATION,
}


def is_cpu_sample(event: EventType) -> bool:
    return bool(_CLOCK.fullmatch(event.name))


class StackEventTracker:
    def __init__(self, stream: EventStream, workspace: Workspace) -> None:
        self._stream = stream
        self._events = Appender(workspace, STACK_EVENT)
        self._occasions: np.ndarray | None = None

    def feed(self, batch: Batch, owners: np.ndarray) -> None:
        """After the identities have been tracked, so that a wake-up's target is a thread's row."""
        if self._occasions is None:
            self._occasions = self._by_type()
        if not len(self._occasions):
            return
        occasions = self._occasions.take(batch.rows["type"])
        at = np.flatnonzero((occasions != Occasion.NONE) & ((owners >= 0) | (occasions == Occasion.BUILD_ID)))
        rows, occasions = rows_at(batch.rows, at), occasions[at]
        names_woken = (occasions == Occasion.WAKE_UP) & (batch.kinds[at] != Kind.OTHER)
        self._events.add(
            **{name: rows[name] for name in ("time", "place", "type", "cpu")},
            thread=owners[at],
            woken=np.where(names_woken, rows["slot"][:, ev.TARGET], NULL),
            occasion=occasions,
        )

    def finish(self) -> np.ndarray:
        return self._events.finish()

    def _by_type(self) -> np.ndarray:
        reader, kinds = self._stream.reader, self._stream.types["kind"].tolist()
        occasions = np.zeros(len(kinds), np.uint8)
        has_stacks = getattr(reader, "has_stacks", occasions.copy())[: len(kinds)].astype(bool)
        has_stacks |= [event.user_space and CALLER in event.context for event in reader.types]
        for index, (event, kind) in enumerate(zip(reader.types, kinds, strict=True)):
            if is_cpu_sample(event):
                occasions[index] = Occasion.CPU_SAMPLE
            elif event.name.endswith(":build_id") and any(has_stacks):
                occasions[index] = Occasion.BUILD_ID
            elif (
                has_stacks[index] and event.is_note
            ):  # A sample of the events, recorded again for their stacks.
                plain = meaning_of(replace(event, is_superseded=False))
                occasions[index] = _OCCASIONS.get(plain.kind, Occasion.NONE)
            elif has_stacks[index] and not (kind == Kind.WAKEUP and Kind.WAKING in kinds):
                occasions[index] = _OCCASIONS.get(kind, Occasion.NONE)
        return occasions if occasions.any() else occasions[:0]
