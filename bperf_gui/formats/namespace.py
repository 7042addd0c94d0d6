"""A recording that perf made inside a PID namespace, as in a container or on WSL2.

There a sample's own ids are the namespace's, and 0 for a thread outside it, while the ids in a tracepoint's
fields are the host's. Rows get the namespace's throughout: those are the ones that its user sees.
"""

import re
from collections.abc import Sequence

import numpy as np

from bperf_gui.formats.reader import MAX_CPUS, SLOTS, EventType, Wanted
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import record
from bperf_gui.tables.schema import MISSING

PID_MAX = 1 << 22
SWITCH_FIELDS = Wanted(("prev_pid", "next_pid"))
"""What `IdPairs.add_switches` needs in the slots."""
OUTSIDERS = (
    "was recorded inside a PID namespace, so programs outside that are known only by their threads; "
    "to study those, record on the host"
)

_ID_FIELD = re.compile(r"((prev|next|child|parent|old)_)?pid")
_CALL = re.compile(r"(raw_)?syscalls:")
# A thread outside keeps the host's id. If one inside has that too, this is added.
_MADE_UP_IDS = 4_000_000
_MOST_ALIKE_BY_CHANCE = 0.1
_TIME_BITS, _TIME_SHIFT = 40, 14
_PAIR = record(host="i8", own="i8", time="i8")


class IdPairs:
    """Learns which of the host's ids is which of the recorder's. The first evidence says if they differ."""

    def __init__(self) -> None:
        self.are_alike = False
        """Then there is nothing more to learn."""
        self._pairs: list[np.ndarray] = []
        self._in_use = np.zeros(PID_MAX + 1, bool)
        self._cpus = np.zeros(MAX_CPUS, _PAIR)

    def add(self, rows: np.ndarray, hosts: np.ndarray) -> None:
        """`hosts` has the host's id of each row's thread, where that is known."""
        self._add(rows, hosts, rows["tid"])

    def add_switches(self, rows: np.ndarray) -> None:
        """The same where only switches have a host's id."""
        owns = rows["tid"].astype(np.int64)
        self._add(rows, rows["slot"][:, 0], owns)
        if self._pairs:
            _follow_cpus(rows, self._cpus, owns)
            self._add(rows, rows["slot"][:, 0], owns)

    def _add(self, rows: np.ndarray, hosts: np.ndarray, owns: np.ndarray) -> None:
        known = np.flatnonzero((hosts > 0) & (hosts <= PID_MAX) & (owns >= 0) & (owns <= PID_MAX))
        if not self._pairs and len(known) and np.mean(hosts[known] == owns[known]) > _MOST_ALIKE_BY_CHANCE:
            self.are_alike = True
        if self.are_alike or not (self._pairs or len(known)):
            return
        for ids in rows["tid"], rows["pid"]:
            self._in_use[ids[(ids > 0) & (ids <= PID_MAX)]] = True
        pairs = np.empty(len(known), _PAIR)
        pairs["host"], pairs["own"], pairs["time"] = hosts[known], owns[known], rows["time"][known]
        self._pairs.append(_last_of_each(pairs))

    def namespace(self, types: Sequence[EventType], wanted: Sequence[Wanted]) -> "Namespace | None":
        """`types` are those that the kernel recorded, which come before any type of note."""
        if not self._pairs:
            return None
        pairs = _last_of_each(np.concatenate(self._pairs, dtype=_PAIR))
        # These were switched in, and never out.
        running = self._cpus[(self._cpus["host"] > 0) & (self._cpus["own"] > 0)]
        pairs = np.concatenate([pairs, running[~np.isin(running["own"], pairs["own"])]], dtype=_PAIR)
        inside = pairs["own"][pairs["own"] > 0]
        # A text that prints each thread's process, and not its own id, differs from its fields too.
        if 2 * len(np.unique(inside)) < len(inside):
            return None
        return Namespace(pairs, self._in_use, types, wanted)


class Namespace:
    def __init__(
        self, pairs: np.ndarray, in_use: np.ndarray, types: Sequence[EventType], wanted: Sequence[Wanted]
    ) -> None:
        self._in_use, self._first_ns = in_use, int(pairs["time"].min())
        keys = self._keys(pairs["host"], pairs["time"])
        self._keys_in_order, self._pairs = np.sort(keys), pairs[np.argsort(keys)]
        # The last row stands for the notes. A system call's arguments have the caller's own ids.
        self._is_call = np.array([*(bool(_CALL.match(kind.name)) for kind in types), False])
        self._holds_id = np.zeros((len(types) + 1, SLOTS), bool)
        for index in np.flatnonzero(~self._is_call[:-1]).tolist():
            for slot, name in enumerate(wanted[index].slots[:SLOTS]):
                self._holds_id[index, slot] = isinstance(name, str) and bool(_ID_FIELD.fullmatch(name))
        self.has_programs_outside = False

    def translate(self, rows: np.ndarray) -> None:
        kinds = np.minimum(rows["type"], len(self._is_call) - 1)
        slots = rows["slot"]
        at, slot = np.nonzero(self._holds_id[kinds] & (slots > 0) & (slots <= PID_MAX))
        slots[at, slot] = self._own_ids(slots[at, slot], rows["time"][at])
        # perf takes a thread outside for the idle task. The switches tell who it is.
        outside = np.flatnonzero(rows["tid"] == 0)
        rows["tid"][outside] = rows["pid"][outside] = -1
        rows["comm"][outside] = MISSING
        self.has_programs_outside |= bool(self._is_call[kinds[outside]].any())

    def _keys(self, hosts: np.ndarray, times: np.ndarray) -> np.ndarray:
        return hosts << _TIME_BITS | np.clip((times - self._first_ns) >> _TIME_SHIFT, 0, 2**_TIME_BITS - 1)

    def _own_ids(self, hosts: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The host may use an id again: the pair that holds is the next to be seen, or else the last."""
        pairs = self._pairs
        found = np.minimum(self._keys_in_order.searchsorted(self._keys(hosts, times)), len(pairs) - 1)
        found -= pairs["host"][found] != hosts
        owns = np.where(pairs["host"][found] == hosts, pairs["own"][found], 0)
        made_up = _MADE_UP_IDS + hosts % (PID_MAX - _MADE_UP_IDS)
        return np.where(owns > 0, owns, np.where(self._in_use[hosts], made_up, hosts))


def _last_of_each(pairs: np.ndarray) -> np.ndarray:
    pairs = pairs[np.argsort(pairs["time"], kind="stable")[::-1]]
    return pairs[np.unique(pairs["host"] * (PID_MAX + 1) + pairs["own"], return_index=True)[1]]


@compiled
def _follow_cpus(rows: np.ndarray, cpus: np.ndarray, owns: np.ndarray) -> None:
    """A thread has given up its id by its last switch. It gets that of its CPU's event before."""
    for index in range(len(rows)):
        row = rows[index]
        if row.cpu < 0:
            continue
        cpu = cpus[row.cpu]
        if row.slot[0] != MISSING:
            if row.tid < 0 < cpu.own and cpu.host in (0, row.slot[0]):
                owns[index] = cpu.own
            cpu.host, cpu.own = row.slot[1] if 0 <= row.slot[1] <= PID_MAX else 0, 0
        elif 0 < row.tid <= PID_MAX:
            cpu.own, cpu.time = row.tid, row.time
