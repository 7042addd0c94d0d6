"""Finds the send and the receive that carry each exchange in a trace's file of names."""

import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bperf_gui.inputs.file_names import file_beside, session_of
from bperf_gui.inputs.sources import Source
from bperf_gui.names.file import FOLDER, UNKNOWN, Miss, Name, NamesFile, Status, read_names
from bperf_gui.state.machines import Clock
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.aliases import ConnectionRows, Instants
from bperf_gui.tables.arrays import group_rows, joined_rows, record
from bperf_gui.tables.schema import MISSING, NULL

EXCHANGE = record(
    asked="i8", answered="i8", name="i4", stream="u4", status="i4", sent="i4", received="i4", reply="i4"
)
"""`sent` is the client's send of the question, `received` the server's receive, and `reply` its last send."""
_TIMED = record(start="i8", row="i8")

# ftrace's text has whole microseconds, and the packets' clock is brought to the trace's by a reading of both.
_CLOCK_ERROR_NS = 2000


class Exchanges(NamedTuple):
    rows: np.ndarray
    """Those that have a message in the trace, in order of time."""
    names: list[Name]
    statuses: list[Status]
    counters: dict[str, int]
    encrypted_ports: list[int]
    warnings: list[str]
    were_recorded: bool


_known: weakref.WeakKeyDictionary[Trace, Exchanges] = weakref.WeakKeyDictionary()


def exchanges_of(trace: Trace) -> Exchanges:
    """Read on first use. A file that cannot be used costs its names and gives a warning."""
    return _known.get(trace) or _known.setdefault(trace, _read(trace))


def _read(trace: Trace) -> Exchanges:
    found = Exchanges(np.zeros(0, EXCHANGE), [], [], {}, [], [], False)
    by_name = dict(trace.source.hosts)
    machines = [(by_name[host.name], host.clock) for host in trace.hosts.each] or [(trace.source, Clock())]
    for host, (source, clock) in enumerate(machines):
        try:
            if content := _file_of(source):
                found = _added(found, content, _placed(trace, host, clock, content, source))
        except BperfError as error:
            found.warnings.append(f"{error}; its requests have no names")
    return found._replace(rows=found.rows[np.argsort(found.rows["asked"], kind="stable")])


def _file_of(source: Source) -> NamesFile | None:
    # A trace that was compressed on its own is read from the cache, far from its study.
    for trace in session_of(source.parts[0].absolute()), Path(source.shown_as).absolute():
        if (file := file_beside(trace, FOLDER)).is_file():
            return read_names(file, _shown(source))
    return None


def _shown(source: Source) -> str:
    return str(file_beside(Path(source.shown_as), FOLDER))


def _added(found: Exchanges, content: NamesFile, rows: np.ndarray) -> Exchanges:
    for column, known, more in (
        ("name", found.names, content.names),
        ("status", found.statuses, content.statuses),
    ):
        rows[column] = numbered(known, more)[rows[column]]
    for counter in Miss:
        found.counters[counter] = found.counters.get(counter, 0) + content.counters.get(counter, 0)
    found.encrypted_ports.extend(content.encrypted_ports)
    return found._replace(rows=joined_rows(found.rows, rows), were_recorded=True)


def numbered(known: list, more: list) -> np.ndarray:
    """Adds the new ones to `known`. Gives each one's place there, with a place for NULL."""
    places = {item: place for place, item in enumerate(known)}
    numbers = [places.setdefault(item, len(places)) for item in more]
    known[:] = places
    return np.array([*numbers, NULL], np.int32)


def _placed(trace: Trace, host: int, clock: Clock, content: NamesFile, source: Source) -> np.ndarray:
    column = {name: np.asarray(values).astype(np.int64) for name, values in content.exchanges.items()}
    rows = np.zeros(len(column["name"]), EXCHANGE)
    rows["name"], rows["status"], rows["stream"] = column["name"], column["status"], column["stream"]
    for time in "asked", "answered":
        rows[time] = clock.convert(
            np.where(column[time] == UNKNOWN, MISSING, column[time] + content.origin_ns)
        )
    inside = (rows["asked"] >= trace.start_ns) & (rows["asked"] <= trace.end_ns)
    if len(rows) and not inside.any():
        raise BperfError(f"{_shown(source)}: is of another time than its trace")
    messages = trace.messages
    on = np.append(trace.descriptors["connection"], NULL)[messages["descriptor"]]
    on[trace.hosts.of_threads(messages["thread"]) != host] = NULL
    used = np.unique(on[on != NULL])
    client, server = ((column[f"{end}_address"], column[f"{end}_port"]) for end in ("client", "server"))
    serving = _connections(trace.connections, used, server, client)
    asking = _connections(trace.connections, used, client, server)
    asking = _before_rewriting(trace.connections, np.setdiff1d(used, [serving, asking]), client, asking)

    sends, receives = np.where(messages["sent"], on, NULL), np.where(messages["sent"], NULL, on)
    rows["sent"] = latest(sends, messages["start"], asking, rows["asked"] + _CLOCK_ERROR_NS)
    rows["received"] = latest(receives, -messages["end"], serving, _CLOCK_ERROR_NS - rows["asked"])
    is_answered = rows["answered"] != MISSING
    rows["reply"] = latest(
        sends, messages["start"], np.where(is_answered, serving, NULL), rows["answered"] + _CLOCK_ERROR_NS
    )
    # Where its own receive is not in the trace, the next on that connection is another question's.
    read_at = np.append(messages["start"], 0)[rows["received"]]
    is_other = is_answered & (read_at > rows["answered"] + _CLOCK_ERROR_NS)
    rows["received"][is_other] = rows["reply"][is_other] = NULL
    return rows[inside & ((rows["sent"] != NULL) | (rows["received"] != NULL))]


_End = tuple[np.ndarray, np.ndarray]


def _looked_up(keys: np.ndarray, rows: np.ndarray, asked: np.ndarray) -> np.ndarray:
    order = np.argsort(keys, kind="stable")
    at = keys[order].searchsorted(asked)
    return np.where(np.append(keys[order], 0)[at] == asked, np.append(rows[order], NULL)[at], NULL)


def _connections(connections: ConnectionRows, used: np.ndarray, own: _End, peer: _End) -> np.ndarray:
    """By exchange: the end of a connection that has these addresses, or NULL."""
    local_port, address, port = (
        connections[name][used].astype(np.int64) for name in ("local_port", "peer_address", "peer_port")
    )
    found = _looked_up(address << 32 | port << 16 | local_port, used, peer[0] << 32 | peer[1] << 16 | own[1])
    local = np.append(connections["local_address"], 0)[found]
    return np.where((local == 0) | (local == own[0]), found, NULL)


def _before_rewriting(
    connections: ConnectionRows, left: np.ndarray, client: _End, known: np.ndarray
) -> np.ndarray:
    """A packet to a published port is seen only with its new destination. Its source is the same."""
    keys = connections["local_address"][left].astype(np.int64) << 16 | connections["local_port"][left]
    return np.where(known == NULL, _looked_up(keys, left, client[0] << 16 | client[1]), known)


def latest(groups: np.ndarray, times: Instants, asked: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each pair of `asked` and `at`: the row of that group with the latest time up to then, or NULL.

    With all times negated, that is the earliest from then on.
    """
    entries = np.zeros(len(groups), _TIMED)
    entries["row"] = np.argsort(times, kind="stable")
    entries["start"] = times[entries["row"]]
    count = int(max(groups.max(initial=0), asked.max(initial=0))) + 1
    grouped = group_rows(entries, groups[entries["row"]], count)
    return np.append(grouped.rows["row"], NULL)[grouped.latest(asked, at)]


def by_message(of_exchanges: np.ndarray, of_requests: np.ndarray) -> np.ndarray:
    """By exchange: the request that has the same message. Where several share one, they pair in order."""
    requests = np.argsort(of_requests, kind="stable")
    first, stop = (of_requests[requests].searchsorted(of_exchanges, side) for side in ("left", "right"))
    order = np.argsort(of_exchanges, kind="stable")
    ranks = np.empty(len(of_exchanges), np.int64)
    ranks[order] = np.arange(len(of_exchanges)) - of_exchanges[order].searchsorted(of_exchanges[order])
    found = requests[np.minimum(first + ranks, stop - 1)]
    return np.where((of_exchanges != NULL) & (stop > first), found, NULL)
