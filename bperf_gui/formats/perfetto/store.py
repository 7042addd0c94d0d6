"""The converted form of a Perfetto trace: a table of events, their values, and facts as JSON."""

from array import array
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.texts import key_of
from bperf_gui.tables.arrays import record

EVENTS, VALUES, FACTS = "events", "values", "facts.json"
EVENT = record(time="i8", values="i8", type="i8", cpu="i8", tid="i8", flags="i8")
"""`values` is the index of the event's first value, and serves as its place."""
TEXT, SIGNED, UNSIGNED = "t", "s", "u"

_BUFFERED = 1 << 18


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._events, self._values, self._written = array("q"), array("q"), 0
        self.types: dict[tuple[str, tuple[str, ...], str], int] = {}
        """By name, fields, and a letter for each field's kind."""
        self.keys: dict[str | bytes, int] = {}
        self._event_words = 0

    @property
    def size(self) -> int:
        """In bytes, of what has been written."""
        return 8 * (self._written + self._event_words)

    def type_of(self, name: str, fields: tuple[str, ...], kinds: str) -> int:
        return self.types.setdefault((name, fields, kinds), len(self.types))

    def key(self, text: str | bytes) -> int:
        if text not in self.keys:
            self.keys[text] = key_of(as_text(text))
        return self.keys[text]

    def add(self, time: int, kind: int, cpu: int, tid: int, flags: int, values: list[int]) -> None:
        self._events.extend((time, self._written + len(self._values), kind, cpu, tid, flags))
        self._values.extend(values or [0])
        if len(self._values) > _BUFFERED:
            self.flush()

    def add_many(
        self, times: np.ndarray, kind: int, cpu: int, tids: Any, flags: Any, values: np.ndarray
    ) -> None:
        """`values` has a row for each event."""
        events = np.empty(len(times), EVENT)
        events["values"] = self._written + len(self._values) + values.shape[1] * np.arange(len(times))
        events["time"], events["type"], events["cpu"], events["tid"], events["flags"] = (
            times,
            kind,
            cpu,
            tids,
            flags,
        )
        self._events.frombytes(events.tobytes())
        self._values.frombytes(values.tobytes())
        if len(self._values) > _BUFFERED:
            self.flush()

    def flush(self) -> None:
        self._written += len(self._values)
        self._event_words += len(self._events)
        for name, buffer in (EVENTS, self._events), (VALUES, self._values):
            with (self._folder / name).open("ab") as file:
                buffer.tofile(file)
            del buffer[:]


def as_text(text: str | bytes) -> str:
    """Protobuf hands out as bytes a string that is not UTF-8."""
    return (text if isinstance(text, str) else text.decode(errors="replace")).partition("\0")[0]
