"""The execution projection: where requests run, and what they wait for."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.rules import SERVING_RULES
from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import IDLE, Cause, FdKind, State, Wait

CONTENDED_KINDS = ("futex", "file-lock", "cpu", "thread", "disk", "network")
"""What requests can queue for. They also wait for a `timer`, their `client`, or something `other`."""
_KINDS = (*CONTENDED_KINDS, "timer", "client", "other")
_FUTEX, _FILE_LOCK, _CPU, _THREAD, _DISK, _NETWORK, _TIMER, _CLIENT, _OTHER = range(len(_KINDS))
_KIND_BITS = 4
_DEEPEST_JOIN = 4
_REFUSALS = (-11, -13)  # EAGAIN, EACCES
_CALLS_BEFORE_SLEEP = 8
CONDVAR_WORD = 4


class Resource(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" if self.kind in ("futex", "file-lock") else self.name


CPUS = Resource("cpu", "the CPUs")
WORKER = Resource("thread", "a free worker thread")
EVENT_LOOP = Resource("thread", "a thread that serves other requests too")


class Contention:
    """Each request's waiting, by resource. The waits of a helper thread that it joins count as its own."""

    def __init__(self, behaviour: Behaviour, rows: np.ndarray | None = None) -> None:
        """For all requests, or only for these."""
        self._behaviour, trace = behaviour, behaviour.trace
        self._rows = np.arange(len(behaviour.requests)) if rows is None else rows
        requests = rows_at(behaviour.requests, self._rows)
        self._owners, self._coverage = _with_helpers(trace, requests)
        weights = self._coverage.weights()
        spans = trace.spans.rows
        waiting = (
            among(spans["state"], (State.PREEMPTED, State.BLOCKED))
            & (spans["wait"] != Wait.JOIN)
            & (weights > 0)
        )
        self._spans = np.flatnonzero(waiting)
        codes, self._code_of_span = np.unique(
            _codes(behaviour, rows_at(spans, self._spans)), return_inverse=True
        )
        self._resources = [_resource(trace, code) for code in codes.tolist()]
        self._direct = {
            WORKER: requests["handover"] - requests["start"],
            EVENT_LOOP: self._for_others(requests),
        }

        totals = {resource: float(waits.sum()) for resource, waits in self._direct.items() if waits.any()}
        by_code = np.bincount(self._code_of_span, weights[self._spans], len(codes)).tolist()
        for resource, total in zip(self._resources, by_code, strict=True):
            totals[resource] = totals.get(resource, 0) + total
        self.totals: dict[Resource, float] = dict(sorted(totals.items(), key=lambda item: -item[1]))
        """Nanoseconds over all the requests, the longest first."""

    def _for_others(self, requests: np.ndarray) -> np.ndarray:
        spans, assignments = self._behaviour.trace.spans, self._behaviour.assignments.rows
        running = spans.rows["state"] == State.RUNNING
        everyone = self._behaviour.requests
        assignments = assignments[assignments["thread"] == everyone["thread"][assignments["request"]]]
        starts = np.maximum(assignments["start"], everyone["handover"][assignments["request"]])
        own = Coverage(spans, assignments["thread"], starts, assignments["end"]).total(running)
        in_all = Coverage(spans, requests["thread"], requests["handover"], requests["end"]).total(running)
        return in_all - self._behaviour.tally(assignments["request"], own)[self._rows]

    def spans_on(self, *resources: Resource) -> np.ndarray:
        """The rows of the trace's spans in which requests wait for any of these."""
        wanted = set(resources)
        chosen = np.array([resource in wanted for resource in self._resources], bool)
        return self._spans[chosen[self._code_of_span]]

    def by_request(self, *resources: Resource) -> np.ndarray:
        """Nanoseconds that each request waits for any of these."""
        chosen = np.zeros(len(self._behaviour.trace.spans.rows), bool)
        chosen[self.spans_on(*resources)] = True
        waits = np.bincount(self._owners, self._coverage.total(chosen), len(self._rows)).astype(np.int64)
        return waits + sum(self._direct.get(resource, 0) for resource in resources)


def _with_helpers(trace: Trace, requests: np.ndarray) -> tuple[np.ndarray, Coverage]:
    """The serving threads' time and that of the threads that they join, and the request of each piece."""
    pieces = [(np.arange(len(requests)), requests["thread"], requests["handover"], requests["end"])]
    joins = trace.spans.rows["wait"] == Wait.JOIN
    while joins.any() and len(pieces[-1][0]) and len(pieces) <= _DEEPEST_JOIN:
        owners, threads, starts, ends = pieces[-1]
        piece, rows = Coverage(trace.spans, threads, starts, ends).pairs(joins)
        spans = rows_at(trace.spans.rows, rows)
        starts, ends = np.maximum(starts[piece], spans["start"]), np.minimum(ends[piece], spans["end"])
        real = (starts < ends) & (spans["thread"] == threads[piece])
        pieces.append((owners[piece][real], spans["waker"][real], starts[real], ends[real]))
    owners, *ranges = (np.concatenate(column) for column in zip(*pieces, strict=True))
    return owners, Coverage(trace.spans, *ranges)


def lock_addresses(trace: Trace, calls: np.ndarray) -> np.ndarray:
    """The futex of each call. A condition variable's two words count as one, under the lower address."""
    addresses = calls["subject"]
    loose = np.setdiff1d(addresses, addresses[calls["detail"] == IS_MUTEX])
    upper = loose[1:][np.diff(loose) == CONDVAR_WORD]
    return addresses - CONDVAR_WORD * np.isin(addresses, upper)


def _codes(behaviour: Behaviour, spans: np.ndarray) -> np.ndarray:
    """For each wait, its resource as one number: the kind, and above it an address, a call or a process."""
    trace = behaviour.trace
    wait, cause = spans["wait"], spans["cause"]
    waker_process = trace.process_of(spans["waker"])
    on_socket = (wait == Wait.SOCKET) | (wait == Wait.ACCEPT) | (cause == Cause.NETWORK)
    lock_calls = np.where(wait == Wait.FILE_LOCK, spans["call"], _refused_locks(trace, spans))
    kinds = np.select(
        [
            spans["state"] == State.PREEMPTED,
            wait == Wait.FUTEX,
            lock_calls >= 0,
            wait == Wait.DISK,
            on_socket & _is_client(behaviour, spans, waker_process),
            on_socket,
            (wait == Wait.SLEEP) | (cause == Cause.TIMER),
            cause == Cause.THREAD,
        ],
        [_CPU, _FUTEX, _FILE_LOCK, _DISK, _CLIENT, _NETWORK, _TIMER, _THREAD],
        _OTHER,
    )
    keys = np.where((kinds == _NETWORK) | (kinds == _THREAD), waker_process, 0).astype(np.int64)
    keys[kinds == _FUTEX] = lock_addresses(trace, rows_at(trace.calls.rows, spans["call"][kinds == _FUTEX]))
    keys[kinds == _FILE_LOCK] = trace.calls.rows["name"][lock_calls[kinds == _FILE_LOCK]]
    return keys << _KIND_BITS | kinds


def _refused_locks(trace: Trace, spans: np.ndarray) -> np.ndarray:
    """For a sleep that follows a refused try of a file lock, as SQLite waits: that call. Else NULL."""
    sleeps, calls = spans["wait"] == Wait.SLEEP, trace.calls.rows
    if not sleeps.any():
        return np.full(len(spans), NULL)
    tries = np.flatnonzero(np.isin(calls["op"], [Op.FILE_LOCK, Op.FILE_UNLOCK]))
    refused = tries[np.isin(calls["result"][tries], _REFUSALS)]
    last = np.append(refused, NULL)[refused.searchsorted(spans["call"]) - 1]
    recent = (spans["call"] - last <= _CALLS_BEFORE_SLEEP) & (calls["thread"][last] == spans["thread"])
    return np.where(sleeps & recent, last, NULL)


def _is_client(behaviour: Behaviour, spans: np.ndarray, waker_process: np.ndarray) -> np.ndarray:
    """Whether a server's wait on sockets is for those whom it serves, and not for a back end."""
    descriptors = behaviour.trace.descriptors
    served = np.zeros(len(descriptors) + 1, bool)
    if behaviour.subject.rule not in SERVING_RULES:
        return np.zeros(len(spans), bool)
    served[behaviour.requests["descriptor"]] = True
    is_server = np.zeros(len(behaviour.trace.processes) + 1, bool)
    is_server[descriptors["process"][descriptors["kind"] == FdKind.ACCEPTED]] = True
    # A wait on many sockets does not say which it was. With no sender either, back ends get the blame if any.
    outgoing = behaviour.processes[descriptors["process"]] & (descriptors["kind"] == FdKind.CONNECTED)
    is_server[NULL] = 2 * np.count_nonzero(outgoing) >= len(behaviour.requests)
    on_one = spans["wait"] == Wait.SOCKET
    return np.where(on_one, served[np.where(on_one, spans["resource"], NULL)], ~is_server[waker_process])


def _resource(trace: Trace, code: int) -> Resource:
    kind, key = code & ((1 << _KIND_BITS) - 1), code >> _KIND_BITS
    if kind == _FUTEX:
        return Resource("futex", f"{key:#x}")
    if kind == _FILE_LOCK:
        return Resource("file-lock", trace.call_names[key])
    if kind in (_NETWORK, _THREAD):
        process = trace.process_names[key] if key >= 0 else ""
        if kind == _NETWORK:
            return Resource("network", f"the peer {process}" if process else "a peer on the network")
        return Resource("thread", f"a thread of {process or 'another process'}")
    names = {
        _CPU: CPUS.name,
        _DISK: "the disk",
        _TIMER: "a timer",
        _CLIENT: "the client",
        _OTHER: "something else",
    }
    return Resource(_KINDS[kind], names[kind])


def residency(behaviour: Behaviour, rows: np.ndarray) -> dict[int, np.ndarray]:
    """By CPU, and then for each of these requests: the nanoseconds that it runs there."""
    requests, spans = rows_at(behaviour.requests, rows), behaviour.trace.spans
    phases = (("starter", "thread"), ("start", "handover"), ("handover", "end"))
    coverage = Coverage(spans, *(np.concatenate([requests[a], requests[b]]) for a, b in phases))
    running = np.flatnonzero((coverage.weights() > 0) & (spans.rows["cpu"] >= 0))
    cpus = spans.rows["cpu"][running]
    counts = np.bincount(cpus)
    by_cpu = np.split(running[np.argsort(cpus, kind="stable")], np.cumsum(counts))
    return {
        cpu: coverage.total_of(by_cpu[cpu]).reshape(2, -1).sum(axis=0)
        for cpu in np.flatnonzero(counts).tolist()
    }


def cpu_use(trace: Trace, cpus: list[int], during: Windows) -> float | None:
    """The share of their known time in which these CPUs are not idle."""
    ranges = (np.tile(times, len(cpus)) for times in during)
    coverage = Coverage(trace.slices, np.repeat(cpus, len(during.starts)).astype(int), *ranges)
    known = coverage.weights()
    return float(known[trace.slices.rows["thread"] != IDLE].sum() / known.sum()) if known.any() else None


def in_flight(requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at which the number of requests under way changes, and that number from each on."""
    times = np.concatenate([np.sort(requests["end"]), requests["start"]])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(np.where(order < len(requests), -1, 1)).clip(0)


def reached_in_flight(requests: np.ndarray, share: float) -> int:
    """The highest number of requests that is under way for at least this share of the busy time."""
    times, counts = in_flight(requests)
    time_at = np.bincount(counts[:-1], np.diff(times))[1:]
    return int(np.cumsum(time_at).searchsorted((1 - share) * time_at.sum())) + 1 if time_at.any() else 0


def waited_for_work(behaviour: Behaviour) -> np.ndarray:
    """By request: whether the thread that took it in had been idle. If not, it had queued unseen."""
    requests, spans = behaviour.requests, behaviour.trace.spans
    assignments = behaviour.assignments
    earlier = assignments.latest(requests["starter"], requests["start"] - 1)
    last = np.append(assignments.rows, np.zeros(1, assignments.rows.dtype))[earlier]
    # An event loop's assignment lasts until the next begins, idle time and all.
    free_since = np.where(last["end"] < requests["start"], last["end"], last["start"])
    for_work = np.isin(spans.rows["wait"], [Wait.ACCEPT, Wait.POLL, Wait.SOCKET, Wait.FUTEX])
    idle = Coverage(spans, requests["starter"], free_since, requests["start"]).total(for_work)
    return (idle > 0) | (earlier < 0)
