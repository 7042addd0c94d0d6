"""What each request invokes: functions, system calls and locks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.rules import SERVING_RULES
from bperf_gui.behaviour.waits.spans import lock_addresses
from bperf_gui.state.losses import Windows
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import CallRows
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import HAS_ENTRY, Wait

FUNCTION, SYSCALL, LOCK = KINDS = ("function", "syscall", "lock")

# LTTng logs every call that it has no name for as this one.
_UNNAMED_CALL = "unknown"


class Entity(NamedTuple):
    kind: str
    name: str
    symbol: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The same in every run, though a lock's address may not be."""
        return self.kind, self.symbol or self.name


class Invocations(NamedTuple):
    """Of one kind of entity. The arrays have an item for each time that a request invokes one."""

    entities: list[Entity]
    entity: np.ndarray
    request: np.ndarray
    own_ns: np.ndarray
    """How long it took; for a function, without the functions that it called."""


def find_invocations(
    behaviour: Behaviour,
    function_name: Callable[[int, int], str],
    lock_symbol: Callable[[int], str | None],
) -> dict[str, Invocations]:
    """By kind, for those that the trace records."""
    trace, found = behaviour.trace, {}
    if behaviour.members[trace.frames.rows["thread"]].any():
        found[FUNCTION] = _functions(behaviour, function_name)
    if len(trace.calls.rows):
        calls = trace.calls.rows
        requests = behaviour.request_at(calls["thread"], calls["start"])
        found[SYSCALL] = _system_calls(behaviour, requests)
        if trace.records(Op.FUTEX_WAIT, Op.FILE_LOCK):
            found[LOCK] = _locks(behaviour, requests, lock_symbol)
    return found


def fully_recorded(behaviour: Behaviour, with_functions: bool) -> np.ndarray:
    """The rows of the requests whose counts no lost event can have changed."""
    losses, requests = behaviour.trace.losses, behaviour.requests
    gaps = Windows.of(losses) if with_functions else Windows.of_losses(losses)
    return np.flatnonzero(gaps.known_until(requests["start"], requests["end"]) == requests["end"])


def _functions(behaviour: Behaviour, function_name: Callable[[int, int], str]) -> Invocations:
    trace = behaviour.trace
    frames = trace.frames.rows
    requests = behaviour.request_at(frames["thread"], frames["start"])
    served = np.flatnonzero(requests != NULL)
    own_ns = frames["end"] - frames["start"]
    _subtract_callees(frames["depth"].copy(), np.zeros(frames["depth"].max() + 1, np.int64), own_ns)

    addresses, address = _numbered(frames["address"][served])
    places, place = _numbered(
        address * len(trace.processes) + trace.threads["process"][frames["thread"][served]]
    )
    indices, processes = np.divmod(places, len(trace.processes))
    names = map(function_name, processes.tolist(), addresses[indices].tolist())
    return _merged([Entity(FUNCTION, name) for name in names], place, requests[served], own_ns[served])


@compiled
def _subtract_callees(depths: np.ndarray, stack: np.ndarray, own_ns: np.ndarray) -> None:
    for frame in range(len(depths)):
        stack[depths[frame]] = frame
        if depths[frame]:
            own_ns[stack[depths[frame] - 1]] -= own_ns[frame]


def _system_calls(behaviour: Behaviour, requests: np.ndarray) -> Invocations:
    calls, names = behaviour.trace.calls.rows, behaviour.trace.call_names
    named = np.array([name != _UNNAMED_CALL for name in names] + [False])
    # When an event loop accepts the next client, that is no work for the one that it served last.
    with_accepts = behaviour.subject.rule not in SERVING_RULES
    found = np.empty((3, len(calls)), np.int64)
    entity, request, own_ns = found[:, : _list_calls(calls, requests, named, with_accepts, found)]
    return _merged([Entity(SYSCALL, name) for name in names], entity, request, own_ns)


@compiled
def _list_calls(
    calls: CallRows, requests: np.ndarray, named: np.ndarray, with_accepts: bool, found: np.ndarray
) -> int:
    count = 0
    for index in range(len(calls)):
        call, request = calls[index], requests[index]
        is_known = call.flags & HAS_ENTRY != 0 and named[call.name]
        if request != NULL and is_known and (with_accepts or call.op != Op.ACCEPT):
            found[0, count], found[1, count], found[2, count] = call.name, request, call.end - call.start
            count += 1
    return count


def _locks(
    behaviour: Behaviour, requests: np.ndarray, lock_symbol: Callable[[int], str | None]
) -> Invocations:
    """The kernel sees a lock only when it is contended, so these are waits. Joining a thread is none."""
    trace = behaviour.trace
    if trace.records(Kind.SWITCH):
        spans = trace.spans.rows
        waited = np.zeros(len(requests) + 1, bool)
        waited[spans["call"][np.isin(spans["wait"], [Wait.FUTEX, Wait.FILE_LOCK])]] = True
        waited = waited[:-1]
    else:
        waited = np.isin(trace.calls.rows["op"], [Op.FUTEX_WAIT, Op.FILE_LOCK])
    rows = np.flatnonzero(waited & (requests != NULL))
    calls = rows_at(trace.calls.rows, rows)
    on_futex = calls["op"] == Op.FUTEX_WAIT
    addresses, futex = _numbered(lock_addresses(trace, calls[on_futex]))
    entity = calls["name"].astype(np.int64)
    entity[on_futex] = len(trace.call_names) + futex
    entities = [Entity(LOCK, name) for name in trace.call_names]
    entities += [Entity(LOCK, f"{address:#x}", lock_symbol(address)) for address in addresses.tolist()]
    return _merged(entities, entity, requests[rows], calls["end"] - calls["start"])


def _numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the place of each value among them. Quick where they are few."""
    distinct = np.unique(values)
    return distinct, distinct.searchsorted(values)


def _merged(
    entities: list[Entity], entity: np.ndarray, request: np.ndarray, own_ns: np.ndarray
) -> Invocations:
    """Merges the entities that have the same key, such as one function in several processes."""
    keys = [entity.key for entity in entities]
    distinct = dict(zip(keys, entities, strict=True))
    if len(distinct) == len(entities):
        return Invocations(entities, entity.astype(np.int64, copy=False), request, own_ns)
    places = {key: place for place, key in enumerate(distinct)}
    renumbered = np.array([places[key] for key in keys], np.int64)
    return Invocations(list(distinct.values()), renumbered[entity], request, own_ns)
