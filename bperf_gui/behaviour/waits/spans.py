"""Says which resource each span of each thread is spent on, and which thread holds it meanwhile."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.behaviour.waits.collectors import find_pauses, stopped_spans
from bperf_gui.behaviour.waits.file_locks import Retries, file_keys, file_name, find_retries
from bperf_gui.behaviour.waits.lock_sites import lock_sites
from bperf_gui.behaviour.waits.quota import throttled_spans
from bperf_gui.behaviour.waits.reclaim import memory_spans
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind, Resources
from bperf_gui.behaviour.waits.runtimes import RuntimeWork
from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.state.endpoints import crosses_a_link
from bperf_gui.state.trace import Trace
from bperf_gui.state.waits import CONDVAR_WORD
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import ONE_LOCK_SHARE, SHARED_LOCK_SHARE
from bperf_gui.tables.aliases import CallRows, RequestRows, SpanRows
from bperf_gui.tables.arrays import Grouped, among, column_at, rows_at
from bperf_gui.tables.kinds import OUTPUT_OPS, Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import SOCKET_WAITS, SOCKETS, Cause, FdKind, State, Wait


class SpanUse(NamedTuple):
    """Each by span."""

    resource: np.ndarray
    holder: np.ndarray
    """The thread in which a critical path goes on, or NULL."""
    held_until: np.ndarray
    """From then on the wait is for a packet in flight, or for the waiter's own timer."""
    is_queue: np.ndarray
    """The wait is for the resource. If not, the other thread works for this one: it is joined, say."""


def lock_addresses(trace: Trace, calls: CallRows) -> np.ndarray:
    """The futex of each call. A condition variable's two words count as one, under the lower address."""
    addresses = calls["subject"]
    loose = np.setdiff1d(addresses, addresses[calls["detail"] == IS_MUTEX])
    upper = loose[1:][np.diff(loose) == CONDVAR_WORD]
    return addresses - CONDVAR_WORD * np.isin(addresses, upper)


def classify_spans(
    trace: Trace, requests: np.ndarray, assignments: Grouped, resources: Resources
) -> tuple[SpanUse, Retries]:
    spans = trace.spans.rows
    threads, states = spans["thread"], spans["state"]
    numbers = resources.plain(ResourceKind.UNKNOWN, threads)
    for state, kind in (State.RUNNING, ResourceKind.RUNNING), (State.PREEMPTED, ResourceKind.CPU):
        numbers = np.where(states == state, resources.plain(kind, threads), numbers)
    if trace.hosts:
        waiters = threads[states == State.PREEMPTED]
        numbers[states == State.PREEMPTED] = resources.named(
            ResourceKind.CPU, waiters, trace.hosts.of_threads(waiters), trace.hosts.name
        )
    throttled = throttled_spans(trace, resources.program_of)
    numbers[throttled] = resources.plain(ResourceKind.QUOTA, threads[throttled])
    blocked = np.flatnonzero(states == State.BLOCKED)
    is_queue = np.zeros(len(spans), bool)
    numbers[blocked], is_queue[blocked] = _of_waits(
        trace, requests, assignments, resources, rows_at(spans, blocked)
    )
    if trace.stacks:
        _tell_locks_apart(trace, resources, numbers)

    holders = np.where(states == State.BLOCKED, spans["waker"], NULL).astype(np.int32)
    held_until = spans["end"] - spans["flight"]
    short = memory_spans(trace, resources.program_of)
    numbers[short], is_queue[short] = resources.plain(ResourceKind.MEMORY, threads[short]), True
    for pauses in find_pauses(trace):
        stopped = stopped_spans(trace, pauses)
        numbers[stopped], is_queue[stopped] = resources.plain(ResourceKind.COLLECTOR, threads[stopped]), True
        holders[stopped] = pauses.collector
    retries = find_retries(trace, assignments)
    refusals = rows_at(trace.calls.rows, retries.refused)
    numbers[retries.spans], is_queue[retries.spans] = _file_locks(trace, resources, refusals), True
    holders[retries.spans] = retries.holders
    held_until[retries.spans] = np.minimum(retries.held_until, spans["end"][retries.spans])
    use = SpanUse(*map(trace.workspace.kept, (numbers, holders, held_until, is_queue)))
    _continue_waits(
        spans, trace.calls.rows, blocked, resources.are(ResourceKind.FUTEX, ResourceKind.LOCK), use
    )
    return use, retries


@compiled
def _continue_waits(
    spans: SpanRows, calls: CallRows, blocked: np.ndarray, is_lock: np.ndarray, use: SpanUse
) -> None:
    """A wait for a lock that a timer interrupts goes on in the next, and has that one's holder.

    The next in line for a JVM monitor wakes up now and then, and PostgreSQL does to look for a deadlock.
    """
    for at in range(len(blocked) - 2, -1, -1):
        this, following = blocked[at], blocked[at + 1]
        span = spans[this]
        if (
            span.cause != Cause.TIMER
            or span.thread != spans[following].thread
            or not is_lock[use.resource[following]]
        ):
            continue
        if span.wait == Wait.POLL and spans[following].wait == Wait.POLL:
            call, next_call = calls[span.call], calls[spans[following].call]
            if call.result != 0 and call.subject == next_call.subject:  # a poll that times out returns 0
                use.resource[this], use.is_queue[this] = use.resource[following], True
        if use.resource[this] == use.resource[following]:
            use.holder[this] = use.holder[following]


def _tell_locks_apart(trace: Trace, resources: Resources, numbers: np.ndarray) -> None:
    waits = np.flatnonzero(resources.are(ResourceKind.LOCK)[numbers])
    for number, own in [
        (number, waits[numbers[waits] == number]) for number in np.unique(numbers[waits]).tolist()
    ]:
        locks, sites = lock_sites(trace, own)
        distinct = np.unique(locks).tolist()
        for lock in distinct if len(distinct) > 1 or sites[distinct[0]] in tuple(RuntimeWork) else ():
            named = resources[number]._replace(site=sites[lock])
            if sites[lock] == RuntimeWork.COLLECTOR:
                named = Resource(ResourceKind.COLLECTOR, named.process)
            numbers[own[locks == lock]] = resources.number(named)


def _file_locks(trace: Trace, resources: Resources, calls: np.ndarray) -> np.ndarray:
    keys = file_keys(trace, calls)
    return resources.named(ResourceKind.FILE_LOCK, calls["thread"], keys, lambda key: file_name(trace, key))


def _of_waits(
    trace: Trace, requests: np.ndarray, assignments: Grouped, resources: Resources, spans: SpanRows
) -> tuple[np.ndarray, np.ndarray]:
    threads, wakers, wait, cause = spans["thread"], spans["waker"], spans["wait"], spans["cause"]
    serves = np.append(np.diff(assignments.offsets) > 0, [False, False])
    request = request_at(assignments, threads, spans["end"] - 1)
    numbers, undecided = resources.plain(ResourceKind.OTHER, threads), np.ones(len(spans), bool)

    def decide(chosen: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(chosen & undecided)
        undecided[rows] = False
        return rows

    def plain(chosen: np.ndarray, kind: ResourceKind) -> None:
        rows = decide(chosen)
        numbers[rows] = resources.plain(kind, threads[rows])

    plain((wait == Wait.SLEEP) | ((cause == Cause.TIMER) & (wait != Wait.FUTEX)), ResourceKind.TIMER)
    plain(wait == Wait.DISK, ResourceKind.DISK)
    writes = among(np.append(trace.call_ops, np.uint8(0))[spans["call"]], OUTPUT_OPS)
    rows = decide((wait == Wait.PIPE) & writes)
    readers = resources.program_of[wakers[rows]]
    numbers[rows] = resources.named(ResourceKind.PIPE, threads[rows], readers, resources.programs.__getitem__)
    # A worker between two requests, and a thread that awaits one which it has started.
    passive = decide(
        (serves[threads] & (request == NULL))
        | among(wait, (Wait.JOIN, Wait.CHILD, Wait.PIPE))
        | _awaits_news(trace, spans, serves)
    )
    rows = decide(wait == Wait.FILE_LOCK)
    numbers[rows] = _file_locks(trace, resources, rows_at(trace.calls.rows, spans["call"][rows]))

    on_socket = among(wait, SOCKET_WAITS) | (cause == Cause.NETWORK) | _woken_by_send(trace, spans, undecided)
    for_client = on_socket & _is_client(trace, requests, request, spans, serves)
    is_far = crosses_a_link(trace)[np.where(wait == Wait.SOCKET, spans["resource"], NULL).clip(NULL)]
    plain(for_client & writes & is_far, ResourceKind.LINK)
    plain(for_client, ResourceKind.CLIENT)
    rows = decide(on_socket)
    peers = resources.program_of[wakers[rows]]
    numbers[rows] = resources.named(
        ResourceKind.NETWORK, threads[rows], peers, resources.programs.__getitem__
    )

    rows = decide(wait == Wait.FUTEX)
    addresses = lock_addresses(trace, rows_at(trace.calls.rows, spans["call"][rows]))
    shared = _has_one_address(trace, rows_at(spans, rows), addresses, resources.program_of[threads[rows]])
    numbers[rows[shared]] = resources.named(
        ResourceKind.FUTEX, threads[rows[shared]], addresses[shared], None
    )
    undecided[rows[~shared]] = True

    woken = cause == Cause.THREAD
    rows = decide(woken & ~serves[wakers] & serves[threads] & (wakers >= 0))
    helpers = resources.program_of[wakers[rows]]
    numbers[rows] = resources.named(
        ResourceKind.THREAD, threads[rows], helpers, resources.programs.__getitem__
    )
    rows = decide(woken | among(wait, (Wait.FUTEX, Wait.SEMAPHORE)))
    calls = column_at(trace.calls.rows["name"], spans["call"][rows])
    numbers[rows] = resources.named(
        ResourceKind.LOCK, threads[rows], calls, [*trace.call_names, ""].__getitem__
    )
    is_queue = ~undecided
    is_queue[passive] = False
    return numbers, is_queue


def _awaits_news(trace: Trace, spans: SpanRows, serves: np.ndarray) -> np.ndarray:
    """A poll that a child process ends, by its exit or through a pipe. Only a server polls for a lock."""
    waiters, wakers = trace.process_of(spans["thread"]), trace.process_of(spans["waker"])
    by_child = np.append(trace.processes["parent"], NULL)[wakers] == waiters
    is_poll = (spans["wait"] == Wait.POLL) & (spans["cause"] == Cause.THREAD)
    return is_poll & ~serves[spans["waker"]] & (by_child | ~serves[spans["thread"]])


def _woken_by_send(trace: Trace, spans: SpanRows, undecided: np.ndarray) -> np.ndarray:
    """A poll that a Unix socket ends."""
    rows = np.flatnonzero(undecided & (spans["wait"] == Wait.POLL) & (spans["cause"] == Cause.THREAD))
    calls = rows_at(trace.calls.rows, trace.calls.latest(spans["waker"][rows], spans["end"][rows]))
    sockets = np.append(among(trace.descriptors["kind"], SOCKETS), False)[calls["descriptor"]]
    found = np.zeros(len(spans), bool)
    found[rows] = (
        sockets & among(calls["op"], (*OUTPUT_OPS, Op.CLOSE)) & (calls["thread"] == spans["waker"][rows])
    )
    return found


def _is_client(
    trace: Trace, requests: RequestRows, request: np.ndarray, spans: SpanRows, serves: np.ndarray
) -> np.ndarray:
    """Whether a wait on sockets is for the program's clients, and not for a back end."""
    descriptors, own = trace.descriptors, np.append(requests["descriptor"], NULL)[request]
    answers = np.append(descriptors["kind"] != FdKind.CONNECTED, False)[own]
    # A poll does not say which socket it was. Back ends get the blame if there are any.
    calls_out = np.zeros(len(trace.processes) + 1, bool)
    calls_out[descriptors["process"][descriptors["kind"] == FdKind.CONNECTED]] = True
    from_client = ~serves[spans["waker"]] & ~calls_out[trace.process_of(spans["thread"])]
    return answers & np.where(spans["wait"] == Wait.SOCKET, spans["resource"] == own, from_client)


def _has_one_address(
    trace: Trace, spans: SpanRows, addresses: np.ndarray, programs: np.ndarray
) -> np.ndarray:
    """By wait. The JVM and CPython park each waiter on a futex of its own, where no other waits meanwhile."""
    if not len(spans):
        return np.zeros(0, bool)
    place = np.unique(addresses, return_inverse=True)[1]
    locks, first, lock = np.unique(
        place * (programs.max() + 1) + programs, return_index=True, return_inverse=True
    )
    shared = np.zeros(len(locks), bool)
    shared[lock[trace.calls.rows["detail"][spans["call"]] == IS_MUTEX]] = True
    order = np.lexsort((spans["start"], lock))
    overlaps = (np.diff(lock[order]) == 0) & (spans["start"][order[1:]] < spans["end"][order[:-1]])
    shared[lock[order[1:][overlaps]]] = True

    waited, program = np.bincount(lock, spans["end"] - spans["start"]), programs[first]
    in_all, in_shared = (np.bincount(program, times)[program] for times in (waited, waited * shared))
    longest = np.zeros(programs.max() + 1)
    np.maximum.at(longest, program, waited * shared)
    return (
        (shared & (longest[program] >= SHARED_LOCK_SHARE * in_shared)) | (waited >= ONE_LOCK_SHARE * in_all)
    )[lock]
