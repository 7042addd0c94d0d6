"""Finds the queries that servers send to their back ends, and the request that each is for.

A thread that serves one request at a time queries for that one. In an event loop the response is the best
evidence: the client is answered in the iteration in which the back end's response was read. The query can
mislead, as a proxy with a connection limit sends a queued request's query when another's ends.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.behaviour.requests.exchanges import message_order, served_connections
from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.thresholds.fixed import FEWEST_OVERLAPS
from bperf_gui.tables.aliases import DescriptorRows, MessageRows, RequestRows, RoundTripRows
from bperf_gui.tables.arrays import Grouped, among, record, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import ROUND_TRIP
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import SLEPT

# How far back a loop's messages are searched: about as many as one iteration handles.
_TURN_LENGTH = 128

_STEP = record(turn="i8", owner="i4", trip="i4", earlier="i4")
"""Of a message: its loop iteration, its request or round trip, and its thread's message before it."""


class _Search(NamedTuple):
    requests: np.ndarray
    steps: np.ndarray
    confirmed: np.ndarray
    """By request: its answer has already been traced back to one of its round trips."""
    given_up: np.ndarray  # A counter, in an array so that compiled code can change it.


class RoundTrips(NamedTuple):
    rows: np.ndarray
    of_message: np.ndarray
    """By message: its round trip, or NULL."""


def find_round_trips(trace: Trace, callers: np.ndarray) -> RoundTrips:
    """Those of the processes that `callers` marks. None has its `request` or its `callee` yet."""
    messages = trace.messages
    outgoing = (
        ~served_connections(trace)[messages["descriptor"]] & callers[trace.process_of(messages["thread"])]
    )
    trips = np.zeros(int(np.count_nonzero(outgoing & messages["sent"])), ROUND_TRIP)
    of_message = np.full(len(messages), NULL, np.int32)
    if len(trips):
        latest = np.full(len(trace.descriptors), NULL, np.int32)
        count = _pair(messages, message_order(trace), trace.descriptors, outgoing, latest, of_message, trips)
        answered = np.append(trips["end"][:count] != MISSING, False)
        of_message = np.where(answered, np.cumsum(answered) - 1, NULL).astype(np.int32)[of_message]
        trips = rows_at(trips, np.flatnonzero(answered))
    return RoundTrips(trips, of_message)


@compiled
def _pair(
    messages: MessageRows,
    order: np.ndarray,
    descriptors: DescriptorRows,
    outgoing: np.ndarray,
    latest: np.ndarray,
    of_message: np.ndarray,
    trips: RoundTripRows,
) -> int:
    count = 0
    for index in order:
        if not outgoing[index]:
            continue
        message = messages[index]
        before = latest[message.descriptor]
        if message.sent and (before == NULL or trips[before].end != MISSING):
            latest[message.descriptor], trips[count].end = count, MISSING
            trips[count].connected = descriptors[message.descriptor].opened if before == NULL else MISSING
            count += 1
        if latest[message.descriptor] == NULL:
            continue
        of_message[index] = latest[message.descriptor]
        trip = trips[of_message[index]]
        if message.sent:
            trip.start, trip.descriptor, trip.thread = message.start, message.descriptor, message.thread
            trip.request = trip.callee = NULL
        else:
            trip.end = max(message.end, trip.start)
            trip.arrived = trip.end if message.wire == MISSING else max(message.wire, trip.start)
    return count


def find_callees(trace: Trace, trips: RoundTrips, owners: np.ndarray) -> None:
    """Each is the request that sent the last part of its reply."""
    replies = np.flatnonzero((trips.of_message != NULL) & (trace.messages["source"] != NULL))
    trips.rows["callee"][trips.of_message[replies]] = owners[trace.messages["source"][replies]]


def mark_overlaps(trace: Trace, requests: np.ndarray, trips: RoundTrips, assignments: Grouped) -> None:
    """On such a connection, one request's call is sent while another's awaits its reply."""
    messages = trace.messages
    sends = np.flatnonzero((trips.of_message != NULL) & messages["sent"])
    if len(sends) == len(trips.rows):
        return
    sends = sends[np.argsort(trips.of_message[sends], kind="stable")]
    senders = request_at(assignments, messages["thread"][sends], messages["start"][sends])
    joins = (np.diff(trips.of_message[sends]) == 0) & (np.diff(senders) != 0)
    joins &= (senders[1:] != NULL) & (senders[:-1] != NULL)
    joins &= requests["end"][senders[:-1]] > messages["start"][sends[1:]]
    counts = np.bincount(messages["descriptor"][sends[1:][joins]], minlength=len(trace.descriptors))
    trips.rows["overlaps"] |= counts[trips.rows["descriptor"]] >= FEWEST_OVERLAPS


def attribute_in_loops(
    trace: Trace, requests: np.ndarray, owners: np.ndarray, trips: RoundTrips, loops: EventLoops
) -> int:
    """Settles the `request` of the round trips that are `guessed`. Gives how many searches gave up."""
    messages, rows = trace.messages, trips.rows
    search = _Search(requests, np.zeros(0, _STEP), np.zeros(len(requests), np.bool_), np.zeros(1, np.int64))
    if rows["guessed"].any():
        rows["request"][rows["guessed"]] = NULL
        search = search._replace(steps=trace.workspace.zeros(len(messages), _STEP))
        guesses = np.isin(trace.threads["process"], trace.process_of(rows["thread"][rows["guessed"]]))
        order = message_order(trace)
        order = order[np.append(guesses, [False, False])[messages["thread"]][order]]
        idle = np.flatnonzero(loops.idle)
        sleeps = idle[trace.calls.rows["flags"][idle] & SLEPT > 0]
        search.steps["turn"][order] = sleeps.searchsorted(messages["call"][order], "right")
        search.steps["owner"][order], search.steps["trip"][order] = owners[order], trips.of_message[order]
        last_of_thread = np.full(len(trace.threads), NULL, np.int32)
        prior = np.full(len(rows), NULL, np.int32)
        _attribute(messages, order, trace.descriptors, search, last_of_thread, rows, prior)
    starts, ends = (requests[edge][rows["request"]] for edge in ("start", "end"))
    rows["request"][(rows["start"] < starts) | (rows["start"] > ends)] = NULL
    return int(search.given_up[0])


def extend_to_closes(trace: Trace, requests: RequestRows, trips: RoundTripRows) -> None:
    """FastCGI and HTTP/1.0 end an answer by closing, and the caller goes on only when it has read that.

    It counts where a request makes a connection for one call, and reads to its end before it ends itself.
    """
    trips["closed"] = MISSING
    own = np.flatnonzero((trips["request"] != NULL) & (trips["connected"] != MISSING))
    own = own[trips["connected"][own] >= requests["start"][trips["request"][own]]]
    own = own[np.bincount(trips["descriptor"])[trips["descriptor"][own]] == 1]
    if not len(own):
        return
    calls = trace.calls.rows
    reads = np.flatnonzero(among(trace.call_ops, (Op.READ, Op.RECEIVE)))
    empty = reads[calls["result"][reads] == 0]
    read_out = np.full(len(trace.descriptors) + 1, MISSING)
    read_out[calls["descriptor"][empty]] = calls["end"][empty]
    ends = read_out[trips["descriptor"][own]]
    awaited = (ends > trips["end"][own]) & (ends <= requests["end"][trips["request"][own]])
    trips["end"][own[awaited]] = ends[awaited]

    served = own[awaited & (trips["callee"][own] != NULL)]
    closings = np.flatnonzero(among(trace.call_ops, (Op.CLOSE, Op.SOCKET_CONTROL)))
    ends_sending = np.array([name in ("close", "shutdown") for name in trace.call_names])
    closings = closings[ends_sending[calls["name"][closings]]]
    closed = np.full(len(trace.descriptors) + 1, np.iinfo(np.int64).max)
    np.minimum.at(closed, calls["descriptor"][closings], calls["start"][closings])
    closed = closed[requests["descriptor"][trips["callee"][served]]]
    trips["closed"][served] = np.where(closed <= trips["end"][served], closed, MISSING)


@compiled
def _is_stale(search: _Search, trips: RoundTripRows, trip: int, time: int) -> bool:
    """A reply that was left unread may be read long after its request has ended."""
    return trip != NULL and trips[trip].request != NULL and search.requests[trips[trip].request].end < time


@compiled
def _way_out(
    messages: MessageRows, search: _Search, last: int, since: int, trips: RoundTripRows, trip: Record
) -> int:
    """Gives `trip` to the request of the last message read before `since`. Returns that one's round trip."""
    steps, searched = search.steps, 0
    while last != NULL and (messages[last].end > since or _is_stale(search, trips, steps[last].trip, since)):
        if (searched := searched + 1) > _TURN_LENGTH:
            search.given_up[0] += 1
            return NULL
        last = steps[last].earlier
    if last == NULL:
        return NULL
    step = steps[last]
    if step.trip == NULL:
        trip.request = step.owner
        return NULL
    trip.request = trips[step.trip].request
    return NULL if messages[last].sent else step.trip


@compiled
def _way_back(
    messages: MessageRows, search: _Search, answer: int, request: Record, trips: RoundTripRows
) -> int:
    """The round trip whose reply led to this answer: the request's own, or else the oldest of this turn."""
    steps = search.steps
    oldest, last, owner = NULL, steps[answer].earlier, steps[answer].owner
    for _ in range(_TURN_LENGTH):
        if last == NULL or steps[last].turn != steps[answer].turn or messages[last].end < request.start:
            return oldest
        trip = steps[last].trip
        if trip != NULL and not messages[last].sent and trips[trip].start >= request.start:
            if trips[trip].request == owner:
                return trip
            if trips[trip].guessed and not search.confirmed[owner]:
                oldest = trip
        last = steps[last].earlier
    search.given_up[0] += not search.confirmed[owner]
    return oldest


@compiled
def _attribute(
    messages: MessageRows,
    order: np.ndarray,
    descriptors: DescriptorRows,
    search: _Search,
    last_of_thread: np.ndarray,
    trips: RoundTripRows,
    prior: np.ndarray,
) -> None:
    begun = 0
    for index in order:
        message, step = messages[index], search.steps[index]
        if step.owner == NULL and step.trip == NULL:
            continue
        step.earlier = last_of_thread[message.thread]
        if step.trip != NULL and message.sent:
            # A send whose reply nobody awaits runs into the next one's round trip, so the last send decides.
            trip, last, since = trips[step.trip], step.earlier, message.start
            goes_on = last != NULL and search.steps[last].trip == step.trip
            if trip.guessed and not goes_on:
                if trip.connected != MISSING and step.trip >= begun:
                    # On a new connection the query is sent one iteration after the connect.
                    last, since = last_of_thread[descriptors[message.descriptor].opener], trip.connected
                prior[step.trip] = _way_out(messages, search, last, since, trips, trip)
            begun = max(begun, step.trip + 1)
        elif step.trip == NULL and message.sent:
            request = search.requests[step.owner]
            found = _way_back(messages, search, index, request, trips)
            while found != NULL and trips[found].guessed and trips[found].start >= request.start:
                trips[found].request, trips[found].guessed = step.owner, False
                search.confirmed[step.owner], found = True, prior[found]
        last_of_thread[message.thread] = index
