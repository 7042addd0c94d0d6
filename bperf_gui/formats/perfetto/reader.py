"""The reader of Perfetto's protobuf traces. An event's place is the index of its first value."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.notes import NAME_TYPE, name_rows
from bperf_gui.formats.perfetto import store
from bperf_gui.formats.reader import (
    BATCH_ROWS,
    IN_HARD_IRQ,
    IN_SOFT_IRQ,
    ROW,
    SLOTS,
    EventType,
    Loss,
    Recording,
    Selector,
)
from bperf_gui.formats.trace_file import TraceFile
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING

_HARD_IRQ, _SOFT_IRQ = 0x08 | 0x40, 0x10
_LARGEST_ID = 2**31 - 1


class PerfettoReader:
    format = "perfetto"

    def __init__(self, source: TraceFile) -> None:
        def build(folder: Path) -> None:
            from bperf_gui.formats.perfetto.conversion import convert

            try:
                convert(source, folder)
            except OSError as error:
                raise source.refusal(f"cannot be converted: {error.strerror}") from error

        folder = source.derived(build)
        facts = json.loads((folder / store.FACTS).read_bytes())
        self._events = _mapped(folder / store.EVENTS, store.EVENT)
        self._values = _mapped(folder / store.VALUES, np.dtype(np.int64))
        if not len(self._events):
            lack = "has no kernel events; record with the data source linux.ftrace"
            raise source.refusal(facts["fault"] or lack)
        self.types = [*(EventType(name, tuple(fields)) for name, fields, _ in facts["types"]), NAME_TYPE]
        self._kinds = [kinds for _, _, kinds in facts["types"]]
        self.texts: dict[int, str] = dict(facts["texts"])
        self.losses = [Loss(cpu, start, end, None) for cpu, start, end in facts["losses"]]
        self.warnings = [f"{source.shown_as}: {warning}" for warning in facts["warnings"]]
        self.architecture: str | None = facts["architecture"]
        self.recording = Recording(*facts["recording"])
        self._pids, self._names = (
            np.array(facts[name], np.int64).reshape(-1, 2) for name in ("pids", "names")
        )

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        offsets = np.full((len(self.types), SLOTS), -1)
        for row, kind in zip(offsets, self.types, strict=True):
            slots = select(kind).slots
            row[: len(slots)] = [kind.fields.index(name) if name in kind.fields else -1 for name in slots]
        order = np.argsort(self._events["time"], kind="stable")
        yield from self._process_names(select, int(self._events["time"][order[0]]))
        for start in range(0, len(order), BATCH_ROWS):
            progress.report("Reading events", start / len(order))
            events = self._events[order[start : start + BATCH_ROWS]]
            rows = np.empty(len(events), ROW)
            rows["time"], rows["place"], rows["type"], rows["cpu"] = (
                events[n] for n in ("time", "values", "type", "cpu")
            )
            rows["flags"] = IN_HARD_IRQ * (events["flags"] & _HARD_IRQ > 0) | IN_SOFT_IRQ * (
                events["flags"] & _SOFT_IRQ > 0
            )
            rows["tid"] = np.where(events["tid"] <= _LARGEST_ID, events["tid"], -1)
            rows["pid"] = _looked_up(self._pids, events["tid"], -1)
            rows["comm"] = _looked_up(self._names, events["tid"], MISSING)
            chosen = offsets[events["type"]]
            rows["slot"] = np.where(chosen >= 0, self._values[events["values"][:, None] + chosen], MISSING)
            yield rows

    def _process_names(self, select: Selector, time: int) -> Iterator[np.ndarray]:
        """Of the processes that have events, but none in their main thread."""
        tids = np.unique(self._events["tid"])
        pids = np.setdiff1d(_looked_up(self._pids, tids, -1), tids)
        names = _looked_up(self._names, pids, MISSING)
        known = (pids > 0) & (names != MISSING)
        for start in range(0, np.count_nonzero(known), BATCH_ROWS):
            some = slice(start, start + BATCH_ROWS)
            yield name_rows(
                len(self.types) - 1, select(NAME_TYPE), time, pids[known][some], names[known][some]
            )

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        names, kinds = self.types[type_index].fields, self._kinds[type_index]
        values = self._values[place : place + len(names)].tolist()
        return {
            name: self.texts[value]
            if kind == store.TEXT
            else value % 2**64
            if kind == store.UNSIGNED
            else value
            for name, kind, value in zip(names, kinds, values, strict=True)
            if value != MISSING
        }

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        names = self.types[type_index].fields
        return self._values[places + names.index(field)] if field in names else np.full(len(places), MISSING)

    def close(self) -> None:
        """The mappings end with the last array that refers to them."""
        self._events, self._values = np.zeros(0, store.EVENT), np.zeros(0, np.int64)


def _mapped(file: Path, dtype: np.dtype) -> np.ndarray:
    """The cache's own files never change."""
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.zeros(0, dtype)


def _looked_up(pairs: np.ndarray, keys: np.ndarray, otherwise: int) -> np.ndarray:
    """`pairs` is sorted by its first column."""
    if not len(pairs):
        return np.full(len(keys), otherwise)
    found = pairs[np.minimum(np.searchsorted(pairs[:, 0], keys), len(pairs) - 1)]
    return np.where(found[:, 0] == keys, found[:, 1], otherwise)
