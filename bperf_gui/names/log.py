"""Collects the reduced exchanges of one run after another."""

from array import array
from collections import Counter

from bperf_gui.names.file import COLUMNS, UNKNOWN, Miss, Name, NamesFile, Status
from bperf_gui.names.routes import generalised
from bperf_gui.support.thresholds.names import MOST_EXCHANGES, MOST_NAMES

Ends = tuple[int, int, int, int]
"""The client's address and port, and the server's."""

_MOST_ENCRYPTED_PORTS = 256


class Log:
    """No exchange's number is used twice, so that a late answer to an earlier run does no harm."""

    def __init__(self) -> None:
        self.now = 0
        """The time of the packet that is being read."""
        self._uses: Counter[Name] = Counter()
        self._first = 0
        self._empty()

    def _empty(self) -> None:
        self._columns = {name: array(kind) for name, kind in COLUMNS.items()}
        self._names: dict[Name, int] = {}
        self._statuses: dict[Status, int] = {}
        self.counters: Counter[str] = Counter()
        self._encrypted_ports: set[int] = set()

    def ask(self, ends: Ends, name: Name, stream: int = 0) -> int:
        count = len(self._columns["name"])
        if count >= MOST_EXCHANGES or (name not in self._names and len(self._names) >= MOST_NAMES):
            self.counters[Miss.OVER_LIMIT] += 1
            return UNKNOWN
        if name in self._uses or len(self._uses) < 2 * MOST_NAMES:
            self._uses[name] += 1
        row = self.now, UNKNOWN, self._names.setdefault(name, len(self._names)), UNKNOWN, *ends, stream
        for column, value in zip(self._columns.values(), row, strict=True):
            column.append(value)
        return self._first + count

    def answer(self, exchange: int, status: Status | None) -> None:
        """A later part of an answer moves its time. Without a status, the one that it has stays."""
        if (row := exchange - self._first) < 0:
            return
        self._columns["answered"][row] = self.now
        if status and (status in self._statuses or len(self._statuses) < MOST_NAMES):
            self._columns["status"][row] = self._statuses.setdefault(status, len(self._statuses))

    def note_encrypted(self, port: int) -> None:
        if len(self._encrypted_ports) < _MOST_ENCRYPTED_PORTS:
            self._encrypted_ports.add(port)

    def forget(self) -> None:
        self._first += len(self._columns["name"])
        self._empty()

    def take(self, clock_offset_ns: int) -> NamesFile:
        """All since the last `take` or `forget`. The offset leads from the packets' clock to the trace's."""
        columns, origin = self._columns, min(self._columns["asked"], default=0)
        uses = dict.fromkeys(self._names, 1) | self._uses
        routes = generalised({name.text: count for name, count in uses.items() if not name.is_query})
        final = [name if name.is_query else name._replace(text=routes[name.text]) for name in self._names]
        places = {name: place for place, name in enumerate(dict.fromkeys(final))}
        renumbered = [places[name] for name in final]
        columns["name"] = array("i", (renumbered[number] for number in columns["name"]))
        for times in "asked", "answered":
            columns[times] = array("q", (max(time - origin, UNKNOWN) for time in columns[times]))
        taken = NamesFile(
            origin + clock_offset_ns,
            list(places),
            list(self._statuses),
            columns,
            dict(+self.counters),
            sorted(self._encrypted_ports),
        )
        self.forget()
        return taken
