"""The lines that `perf script --show-task-events` and `--show-switch-events` add. They become notes."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bperf_gui.formats import notes
from bperf_gui.formats.reader import BATCH_ROWS, MAX_CPUS, ROW, EventType, Selector
from bperf_gui.formats.texts import key_of

_ID = rb"-?\d{1,9}"
_LINE = re.compile(
    rb"(?:^|\s)(?:(?P<pid>%s)/)?(?P<tid>%s) +(?:\[(?P<cpu>%s)\] +)?(?:[A-Za-z]+ +)?" % (_ID, _ID, _ID)
    + rb"(?P<seconds>\d{1,9})\.(?P<fraction>\d{6,9}): +PERF_RECORD_(?P<record>.*)"
)
_COMM = re.compile(rb"COMM(?: exec)?: (.{0,64}):(\d{1,9})/\2")
_FORK = re.compile(rb"FORK\((\d{1,9}):\1\):\((\d{1,9}):")
_SWITCH = re.compile(rb"SWITCH(_CPU_WIDE)? (IN|OUT)( +preempt)?(?: +next pid/tid: *%s/(%s))?" % (_ID, _ID))
_SWITCH_COLUMNS = ("time", "cpu", "pid", "tid", *notes.SWITCH_TYPE.fields)
_SCHED_SWITCH = "sched:sched_switch"


class SideRecords:
    def __init__(self, texts: dict[int, str]) -> None:
        self._texts = texts
        self._names: dict[int, list[tuple[int, int]]] = {}
        """By pid: from when on its main thread has which name."""
        self._switches = array("q")
        self._running: dict[int, int] = {}
        self._exiting: dict[int, tuple[int, int, int]] = {}
        self._is_cpu_wide = self.makes_up_cpus = False

    def read(self, line: bytes) -> None:
        if not (found := _LINE.search(line)):
            return
        time = int(found["seconds"] + found["fraction"].ljust(9, b"0"))
        pid, tid, cpu = (int(found[name] or -1) for name in ("pid", "tid", "cpu"))
        if named := _COMM.fullmatch(record := found["record"]):
            self._texts.setdefault(key := key_of(name := named[1].decode(errors="replace")), name)
            self._names.setdefault(int(named[2]), []).append((time, key))
        elif (forked := _FORK.match(record)) and (inherited := self._names.get(int(forked[2]))):
            self._names.setdefault(int(forked[1]), []).append((time, inherited[-1][1]))
        elif (switch := _SWITCH.match(record)) and cpu < MAX_CPUS:
            self._switch(time, cpu, pid, tid, switch)
        elif record.startswith(b"EXIT(") and tid in self._running and not self._is_cpu_wide:
            self._exiting[tid] = time, self._running[tid], pid

    def _switch(self, time: int, cpu: int, pid: int, tid: int, switch: re.Match[bytes]) -> None:
        self._is_cpu_wide |= bool(switch[1])
        if cpu < 0:
            taken = {lane for other, lane in self._running.items() if other not in self._exiting}
            cpu = self._running.get(tid, min(set(range(len(taken) + 1)) - taken, default=0)) % MAX_CPUS
            self.makes_up_cpus = True
        if switch[2] == b"IN":
            self._running[tid] = cpu
            if not switch[1]:
                self._switches.extend((time, cpu, pid, tid, -1, tid, notes.SLEEPING))
            return
        state = notes.RUNNABLE if switch[3] else notes.SLEEPING
        if tid < 0:  # It has exited, and given up its id.
            tid, state = next((thread for thread, at in self._running.items() if at == cpu), -1), notes.DEAD
        state = notes.DEAD if self._exiting.pop(tid, None) else state
        self._running.pop(tid, None)
        self._switches.extend((time, cpu, pid, tid, tid, int(switch[4] or -1), state))

    @property
    def has_switches(self) -> bool:
        return bool(self._switches)

    def with_notes(self, types: list[EventType]) -> list[EventType]:
        """A recording of chosen threads has switch records both ways, but sched_switch only out."""
        if self._is_cpu_wide and any(kind.name == _SCHED_SWITCH for kind in types):
            del self._switches[:]
        if self._switches:
            listed = [replace(kind, is_superseded=kind.name == _SCHED_SWITCH) for kind in types]
            return [*listed, notes.NAME_TYPE, replace(notes.SWITCH_TYPE, is_note=bool(types))]
        return [*types, notes.NAME_TYPE] if self._names else types

    def merged_into(
        self, batches: Iterator[np.ndarray], first_type: int, select: Selector
    ) -> Iterator[np.ndarray]:
        """`first_type` is the index of the first type that `with_notes` has added."""
        if not (self._names or self._switches):
            yield from batches
            return
        for rows in self._with_switches(batches, first_type + 1, select):
            rows = self._with_names(rows, first_type, select)
            yield from np.split(rows, range(BATCH_ROWS, len(rows), BATCH_ROWS))

    def _with_switches(
        self, batches: Iterator[np.ndarray], kind: int, select: Selector
    ) -> Iterator[np.ndarray]:
        for tid, (time, cpu, pid) in self._exiting.items():  # Their recording ended before their last switch.
            self._switches.extend((time, cpu, pid, tid, tid, -1, notes.DEAD))
        table = np.frombuffer(self._switches, np.int64).reshape(-1, len(_SWITCH_COLUMNS))
        columns = dict(zip(_SWITCH_COLUMNS, table[np.argsort(table[:, 0], kind="stable")].T, strict=True))
        left = notes.note_rows(kind, select(notes.SWITCH_TYPE), columns["time"], columns)
        left["cpu"], left["pid"], left["tid"] = columns["cpu"], columns["pid"], columns["tid"]
        for rows in batches:
            due, left = np.split(left, [left["time"].searchsorted(rows["time"][-1])])
            yield np.insert(rows, rows["time"].searchsorted(due["time"], "right"), due)
        if len(left):
            yield left

    def _with_names(self, rows: np.ndarray, kind: int, select: Selector) -> np.ndarray:
        """Names each process before the first event of its other threads, and again once it is renamed."""
        others = np.flatnonzero(rows["pid"] != rows["tid"])
        pids, firsts = np.unique(rows["pid"][others], return_index=True)
        due = []
        for pid, first in zip(pids.tolist(), others[firsts].tolist(), strict=True):
            names = self._names.get(pid, [])
            if known := [name for name in names if name[0] <= rows["time"][-1]]:
                self._names[pid] = [name for name in names if name not in known]
                time, key = max(known, key=lambda name: name[0]) if known[-1][0] else known[-1]
                due.append((max(first, int(rows["time"].searchsorted(time))), pid, key))
        at, pids, keys = np.array(sorted(due), np.int64).reshape(-1, 3).T
        named = notes.name_rows(kind, select(notes.NAME_TYPE), rows["time"][at], pids, keys)
        return np.ascontiguousarray(np.insert(rows, at, named), ROW)
