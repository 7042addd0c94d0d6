"""A trace's call stacks. The tables are described in `tables/stacks.py`."""

import functools
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.symbols.paths import is_packaged_server
from bperf_gui.tables.arrays import Grouped
from bperf_gui.tables.interning import summed_down
from bperf_gui.tables.origin import Origin

SCRIPTS = "[interpreted]"
"""The path of the mapping that holds an interpreter's sampled frames."""
INTERPRETERS = {"_PyEval_EvalFrameDefault": "Python", "rb_vm_exec": "Ruby", "vm_exec_core": "Ruby"}
"""The native functions that run a language's own."""


class Frame(NamedTuple):
    function: str | None
    binary: str
    file: str | None
    line: int | None
    origin: Origin
    inlined: bool

    @property
    def is_own(self) -> bool:
        """Whether the user wrote it."""
        return self.origin == Origin.PROGRAM and not is_packaged_server(self.binary, bool(self.file))

    @property
    def name(self) -> str:
        """A frame without a function goes by the file that holds it."""
        if self.function:
            return self.function
        if self.origin == Origin.KERNEL:
            return "[kernel]"
        held = PurePosixPath(self.binary).name.strip("[]")
        return (
            "[JIT code]" if held.startswith("perf-") and held.endswith(".map") else f"[{held or 'unknown'}]"
        )


class Stacks:
    """False where the trace has none."""

    def __init__(self, facts: dict[str, Any], tables: dict[str, np.ndarray]) -> None:
        def by_thread(name: str) -> Grouped:
            return Grouped(tables[name], tables[f"{name}_offsets"])

        self.tables = tables
        self.texts: list[str] = facts["texts"]
        self.script_notes: list[str] = facts.get("script_notes", [])
        """Why some interpreters have no frames."""
        self.go_notes: list[str] = facts.get("go_notes", [])
        """Why some goroutines' waits are missing."""
        self.of_goroutines = tables["goroutine_events"]
        self.mappings, self.frames = tables["mappings"], tables["stack_frames"]
        self.call_sites = tables["call_sites"]
        self.of_spans = tables["span_stacks"]
        """By row of the trace's spans."""
        self.of_events = tables["event_sites"]
        """By row of the trace's `stack_events`: the call site."""
        self.samples, self.at_wake_ups = by_thread("cpu_samples"), by_thread("waking_stacks")
        self.at_calls, self.at_allocations = by_thread("call_stacks"), by_thread("allocation_stacks")

    def __bool__(self) -> bool:
        return bool(len(self.call_sites))

    @functools.cached_property
    def in_script(self) -> np.ndarray:
        """By call site, with a place for NULL: whether it has an interpreter's sampled frames."""
        holders = np.array([self.text(path) == SCRIPTS for path in self.mappings["path"].tolist()], bool)
        if not holders.any():
            return np.zeros(len(self.call_sites) + 1, bool)
        are_scripts = holders[self.frames["mapping"][self.call_sites["frame"]]]
        return np.append(summed_down(self.call_sites["caller"], are_scripts) > 0, False)

    @functools.cached_property
    def in_own_code(self) -> np.ndarray:
        """By call site, with a place for NULL: whether it names a function that the user wrote."""
        frames = self.frames
        paths = [self.text(path) or "" for path in self.mappings["path"].tolist()]
        packaged = np.array([[is_packaged_server(path, known) for known in (False, True)] for path in paths])
        are_own = (frames["origin"] == Origin.PROGRAM) & (frames["function"] >= 0)
        are_own &= ~packaged.reshape(-1, 2).astype(bool)[frames["mapping"], (frames["file"] >= 0).astype(int)]
        return np.append(summed_down(self.call_sites["caller"], are_own[self.call_sites["frame"]]) > 0, False)

    def text(self, number: int) -> str | None:
        return self.texts[number] if number >= 0 else None

    def frame(self, row: int) -> Frame:
        _, mapping, function, file, line, origin, inlined = self.frames[row].item()
        binary = self.text(self.mappings["path"][mapping]) or ""
        place = self.text(file), line if line > 0 else None
        return Frame(self.text(function), binary, *place, Origin(origin), inlined)

    def stack(self, call_site: int) -> list[Frame]:
        """Innermost first. Empty for a null call site."""
        frames = []
        while call_site >= 0:
            frames.append(self.frame(self.call_sites["frame"][call_site]))
            call_site = self.call_sites["caller"][call_site]
        return frames
