"""What `bperf record --stacks` keeps beside a trace of its Python and Ruby processes' stacks."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bperf_gui.inputs.file_names import file_beside
from bperf_gui.support.plain_files import read_up_to

FOLDER = "frames"
FORMAT = 1
MOST_SAMPLES = 2_000_000
DEEPEST = 1024
_MAX_SIZE = 256 << 20
_LARGEST_ID, _LATEST_NS = 2**31 - 1, 2**62


class ScriptFrame(NamedTuple):
    file: str
    function: str
    line: int
    """0 if it is unknown."""


class Sample(NamedTuple):
    """A stack that was read between two times of the monotonic clock. Ids are the recorder's."""

    after: int
    before: int
    pid: int
    tid: int
    sampler: int
    """The pid of the process that read it."""
    stack: int


class ScriptStacks(NamedTuple):
    frames: Sequence[ScriptFrame] = ()
    stacks: Sequence[Sequence[int]] = ()
    """Places among the frames, the outermost first."""
    samples: Sequence[Sample] = ()
    notes: Sequence[str] = ()
    """Why some processes have no frames."""


def write_script_stacks(trace: Path, sampled: ScriptStacks) -> None:
    file = file_beside(trace, FOLDER)
    file.parent.mkdir(exist_ok=True)
    document = {"format": FORMAT, **sampled._asdict()}
    file.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def read_script_stacks(file: Path) -> ScriptStacks:
    """A file that cannot be used gives no stacks, and a note."""
    try:
        document = json.loads(read_up_to(file, _MAX_SIZE))
        if document["format"] <= FORMAT:
            return _parsed(document)
        cause = "is of a newer B-Perf"
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except (ValueError, TypeError, LookupError, RecursionError):
        cause = "is damaged"
    return ScriptStacks(notes=[f"{FOLDER}/{file.name} {cause}"])


def _parsed(document: dict) -> ScriptStacks:
    frames = [
        ScriptFrame(_text(file), _text(function), _number(line, _LARGEST_ID))
        for file, function, line in document["frames"]
    ]
    stacks = [[_number(frame, len(frames) - 1) for frame in stack] for stack in document["stacks"]]
    if len(document["samples"]) > MOST_SAMPLES or not all(0 < len(stack) <= DEEPEST for stack in stacks):
        raise ValueError
    limits = _LATEST_NS, _LATEST_NS, _LARGEST_ID, _LARGEST_ID, _LARGEST_ID, len(stacks) - 1
    samples = [Sample(*map(_number, sample, limits)) for sample in document["samples"]]
    return ScriptStacks(frames, stacks, samples, [_text(note) for note in document["notes"]])


def _number(value: object, largest: int) -> int:
    if not isinstance(value, int) or not 0 <= value <= largest:
        raise ValueError
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or not value or not value.isprintable():
        raise ValueError
    return value
