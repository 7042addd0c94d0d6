"""What every reader of a trace format offers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

import numpy as np

from bperf_gui.support.progress import Progress

SLOTS = 5
BATCH_ROWS = 1 << 16
"""The most rows in one batch."""
MAX_CPUS = 8192

IN_HARD_IRQ = 1
IN_SOFT_IRQ = 2

ROW = np.dtype(
    [
        ("time", "i8"),  # nanoseconds, offset applied, less the type's `skew_ns`
        ("place", "i8"),  # where the event lies; means something only to `Reader.fields`
        ("type", "i4"),  # index into `Reader.types`
        ("cpu", "i2"),  # below MAX_CPUS; -1 if not recorded
        ("flags", "u2"),  # IN_HARD_IRQ, IN_SOFT_IRQ, where the format says so
        ("tid", "i4"),  # -1 if not recorded
        ("pid", "i4"),  # -1 if not recorded
        (
            "comm",
            "i8",
        ),  # a text key; MISSING, as a slot is, where it was not asked for or is not in the event
        ("slot", "i8", (SLOTS,)),  # integers as two's complement, enums by value, texts as keys
    ],
    align=True,
)


@dataclass(frozen=True)
class EventType:
    name: str
    fields: tuple[str, ...] = ()
    """The payload's integer and text leaves, in order. A member of a struct or variant is `outer.inner`,
    and one of the first eight elements of an integer array or sequence is `name[0]`."""
    context: tuple[str, ...] = ()
    """The same for context fields. Text formats fill `tid`, `pid` and `comm` unasked, and list none."""
    user_space: bool = False
    skew_ns: int = 0
    """Parts of one recording measure their clock's offset apart, so they disagree a little. Rows use one
    offset for all, which keeps cause before effect; a row's time plus this is the recorded time."""
    is_note: bool = False
    """Its rows tell the state something, but are no events: they are neither counted nor listed."""
    is_superseded: bool = False
    """Its events tell too little to go by, or a type of note tells it better, so they are just listed."""


NAME_NOTE = "thread name"
"""Has `tid`, `name` and `pid`."""
SWITCH_NOTE = "context switch"
"""Has `prev_pid`, `next_pid` and `prev_state`, as sched_switch does. A thread that is not known is -1."""
GROUP_NOTE = "control group"
"""Has `path`: the group in which the row's thread runs from now on."""


class Recording(NamedTuple):
    """What a trace says of its making. Each is None where it does not."""

    host: str | None = None
    kernel: str | None = None
    """As `uname -r` prints it."""
    date: str | None = None
    """ISO 8601."""
    command: str | None = None
    cpus: int | None = None
    """How many the machine had online, unless only some of them were recorded."""


def date_of(unix_ns: int) -> str | None:
    """None for a time that is not of the calendar, such as one that counts from boot."""
    is_plausible = 10**18 < unix_ns < 2**63
    return datetime.fromtimestamp(unix_ns // 10**9, UTC).isoformat() if is_plausible else None


class WeightedSum(NamedTuple):
    """Several integers in one slot: those of them that the event has, each times its weight. CTF only."""

    terms: tuple[tuple[str, int], ...]


class Wanted(NamedTuple):
    """Which fields or context fields of one event type go into which columns. One may fill several."""

    slots: tuple[str | WeightedSum | None, ...] = ()
    tid: str | None = None
    pid: str | None = None
    comm: str | None = None
    cpu: str | None = None
    """Takes the place of the packet's CPU."""


Selector = Callable[[EventType], Wanted]


class Loss(NamedTuple):
    """Events of one CPU's buffer are missing somewhere from `start_ns` to `end_ns`."""

    cpu: int
    """-1 for any."""
    start_ns: int
    end_ns: int
    count: int | None  # type: ignore[assignment]
    """None where the trace does not say how many."""
    user_space: bool = False


class Reader(Protocol):
    """One trace. Opening it is quick and runs no compiled code; failures are `BperfError`s.

    `types` is whole once the first batch has come. Its order, and each `place`, are the same whenever the
    same files are opened, so they can be cached. `losses`, `texts` and `warnings` may grow while batches
    come: a loss is listed no later than the batch with the first event after its start, and a text no
    later than the first batch that has its key.

    A reader may also have `recording`, and `is_tentative`, which is true if another try might read more.
    """

    format: str
    """ctf1, ctf2, perf-script, perf-data, ftrace-text, trace-dat or perfetto"""
    architecture: str | None
    """As `uname -m` prints it, where the trace says."""
    types: list[EventType]
    losses: list[Loss]
    texts: dict[int, str]
    warnings: list[str]

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        """Every event as a ROW, in time order, in bounded memory. Call it once.

        A batch is contiguous and not empty. It is the caller's, to keep or to overwrite.
        """

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        """Every recorded field of one event, context too, as JSON values. Any thread may call it."""

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        """One field of many events of one type, as a slot would hold it. Quick enough for millions."""

    def close(self) -> None: ...
