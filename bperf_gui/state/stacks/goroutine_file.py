"""What `bperf record --stacks` keeps beside a trace of its Go processes: when goroutines block and wake."""

import array
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bperf_gui.inputs.file_names import file_beside
from bperf_gui.support.plain_files import read_up_to
from bperf_gui.tables.goroutine_kinds import Happening, Primitive

FOLDER = "goroutines"
FORMAT = 1
MOST_EVENTS = 1_000_000
DEEPEST = 59
"""So many frames fit on a probe's own stack."""
NONE = -1
"""In place of a stack, or of a woken goroutine."""
_MAX_SIZE = 256 << 20
_LARGEST_ID, _LATEST_NS = 2**31 - 1, 2**62


class GoEvents(NamedTuple):
    """Columns, in order of time."""

    time: Sequence[int]
    tid: Sequence[int]
    goroutine: Sequence[int]
    """One that has ended leaves its number to a later one."""
    woken: Sequence[int]
    stack: Sequence[int]
    happening: Sequence[int]
    primitive: Sequence[int]


class GoProcess(NamedTuple):
    pid: int
    path: str
    """Of its program, as the process knows it."""
    inode: int
    stacks: Sequence[Sequence[int]]
    """Offsets in that file, the innermost first."""
    events: GoEvents
    partial: Sequence[int]
    """The primitives of which some events are missing."""


class GoProcesses(NamedTuple):
    processes: Sequence[GoProcess] = ()
    notes: Sequence[str] = ()
    """Why some waits are missing."""


def write_goroutines(trace: Path, probed: GoProcesses) -> None:
    file = file_beside(trace, FOLDER)
    file.parent.mkdir(exist_ok=True)
    processes = [process._asdict() | {"events": process.events._asdict()} for process in probed.processes]
    document = {"format": FORMAT, "processes": processes, "notes": probed.notes}
    file.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def read_goroutines(file: Path) -> GoProcesses:
    """A file that cannot be used gives no processes, and a note."""
    try:
        document = json.loads(read_up_to(file, _MAX_SIZE))
        if document["format"] <= FORMAT:
            return GoProcesses(
                list(map(_process, document["processes"])), list(map(_text, document["notes"]))
            )
        cause = "is of a newer B-Perf"
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        cause = "is damaged"
    return GoProcesses(notes=[f"{FOLDER}/{file.name} {cause}"])


def _process(listed: dict[str, Any]) -> GoProcess:
    stacks = [_numbers(stack, 0, _LATEST_NS) for stack in listed["stacks"]]
    count = len(listed["events"]["time"])
    limits = {
        "time": (0, _LATEST_NS),
        "tid": (0, _LARGEST_ID),
        "goroutine": (0, 2 * count),
        "woken": (NONE, 2 * count),
        "stack": (NONE, len(stacks) - 1),
        "happening": (0, max(Happening)),
        "primitive": (0, max(Primitive)),
    }
    events = GoEvents(**{name: _numbers(listed["events"][name], *both) for name, both in limits.items()})
    if any(len(column) != count for column in events) or not all(0 < len(own) <= DEEPEST for own in stacks):
        raise ValueError
    pid, inode = _numbers([listed["pid"], listed["inode"]], 0, 2**63 - 1)
    partial = _numbers(listed["partial"], 0, max(Primitive))
    return GoProcess(pid, _text(listed["path"]), inode, stacks, events, partial)


def _numbers(listed: list[int], least: int, most: int) -> Sequence[int]:
    numbers = array.array("q", listed)
    if numbers and (min(numbers) < least or max(numbers) > most):
        raise ValueError
    return numbers


def _text(value: object) -> str:
    if not isinstance(value, str) or not value or not value.isprintable():
        raise ValueError
    return value
