"""Finds the queries that servers send to their back ends, and the request that each is for.

A thread that serves one request at a time queries for that one. In an event loop the response is the best
evidence: the client is answered in the iteration in which the back end's response was read. The query can
mislead, as a proxy with a connection limit sends a queued request's query when another's ends.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.behaviour.requests.rules import served_connections
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import record
from bperf_gui.tables.requests import ROUND_TRIP
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import SLEPT

# How far back a loop's messages are searched: about as many as one iteration handles.
_TURN_LENGTH = 128

_STEP = record(turn="i8", owner="i4", trip="i4", earlier="i4")
"""Of a message: its loop iteration, its request or round trip, and its thread's message before it."""


class RoundTrips(NamedTuple):
    rows: np.ndarray
    of_message: np.ndarray
    """By message: its round trip, or NULL."""


def find_round_trips(trace: Trace, requests: np.ndarray, owners: np.ndarray) -> RoundTrips:
    """Those of the processes that have requests. None has its `request` yet."""
    messages = trace.messages
    has_requests = np.zeros(len(trace.processes) + 1, bool)
    has_requests[trace.process_of(requests["thread"])] = True
    outgoing = (
        ~served_connections(trace)[messages["descriptor"]]
        & has_requests[trace.process_of(messages["thread"])]
    )
    trips = np.zeros(int(np.count_nonzero(outgoing & messages["sent"])), ROUND_TRIP)
    of_message = np.full(len(messages), NULL, np.int32)
    if len(trips):
        latest = np.full(len(trace.descriptors), NULL, np.int32)
        trips = trips[: _pair(messages, outgoing, owners, latest, of_message, trips)]
        answered = np.append(trips["end"] != MISSING, False)
        of_message = np.where(answered, np.cumsum(answered) - 1, NULL).astype(np.int32)[of_message]
        trips = trips[answered[:-1]]
    return RoundTrips(trips, of_message)


@compiled
def _pair(
    messages: np.ndarray,
    outgoing: np.ndarray,
    owners: np.ndarray,
    latest: np.ndarray,
    of_message: np.ndarray,
    trips: np.ndarray,
) -> int:
    count = 0
    for index in range(len(messages)):
        if not outgoing[index]:
            continue
        message = messages[index]
        if message.sent and (
            latest[message.descriptor] == NULL or trips[latest[message.descriptor]].end != MISSING
        ):
            latest[message.descriptor], trips[count].end = count, MISSING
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
            if message.source != NULL:
                trip.callee = owners[message.source]
    return count


def attribute_in_loops(
    trace: Trace,
    requests: np.ndarray,
    owners: np.ndarray,
    trips: RoundTrips,
    loops: EventLoops,
) -> None:
    """Settles the `request` of the round trips that event loops make."""
    messages, rows = trace.messages, trips.rows
    rows["guessed"] = loops.runs_loop[rows["thread"]]
    if rows["guessed"].any():
        rows["request"][rows["guessed"]] = NULL
        steps = np.zeros(len(messages), _STEP)
        steps["turn"] = np.cumsum(loops.idle & (trace.calls.rows["flags"] & SLEPT > 0))[messages["call"]]
        steps["owner"], steps["trip"] = owners, trips.of_message
        last_of_thread = np.full(len(trace.threads), NULL, np.int32)
        prior, confirmed = np.full(len(rows), NULL, np.int32), np.zeros(len(requests), np.bool_)
        used = np.zeros(len(trace.descriptors), np.bool_)
        _attribute(messages, trace.descriptors, steps, last_of_thread, requests, rows, prior, confirmed, used)
    starts, ends = (requests[edge][rows["request"]] for edge in ("start", "end"))
    rows["request"][(rows["start"] < starts) | (rows["start"] > ends)] = NULL


@compiled
def _way_out(
    messages: np.ndarray, steps: np.ndarray, last: int, since: int, trips: np.ndarray, trip: Record
) -> int:
    """Takes the request of what was read last before `since`. Gives that read's round trip, if it has one."""
    for _ in range(_TURN_LENGTH):
        if last == NULL or messages[last].end <= since:
            break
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
    messages: np.ndarray,
    steps: np.ndarray,
    answer: int,
    request: Record,
    trips: np.ndarray,
    confirmed: np.ndarray,
) -> int:
    """The round trip behind this response: its own by `_way_out`, or else the iteration's oldest."""
    oldest, last, owner = NULL, steps[answer].earlier, steps[answer].owner
    for _ in range(_TURN_LENGTH):
        if last == NULL or steps[last].turn != steps[answer].turn:
            break
        trip = steps[last].trip
        if trip != NULL and not messages[last].sent and trips[trip].start >= request.start:
            if trips[trip].request == owner:
                return trip
            if trips[trip].guessed and not confirmed[owner]:
                oldest = trip
        last = steps[last].earlier
    return oldest


@compiled
def _attribute(
    messages: np.ndarray,
    descriptors: np.ndarray,
    steps: np.ndarray,
    last_of_thread: np.ndarray,
    requests: np.ndarray,
    trips: np.ndarray,
    prior: np.ndarray,
    confirmed: np.ndarray,
    used: np.ndarray,
) -> None:
    begun = 0
    for index in range(len(messages)):
        message, step = messages[index], steps[index]
        if step.owner == NULL and step.trip == NULL:
            continue
        step.earlier = last_of_thread[message.thread]
        if step.trip >= begun:
            begun, trip = step.trip + 1, trips[step.trip]
            if trip.guessed:
                descriptor, last, since = descriptors[message.descriptor], step.earlier, message.start
                if not used[message.descriptor] and descriptor.opened != MISSING:
                    # On a new connection the query is sent one iteration after the connect.
                    last, since = last_of_thread[descriptor.opener], descriptor.opened
                prior[step.trip] = _way_out(messages, steps, last, since, trips, trip)
            used[message.descriptor] = True
        elif step.trip == NULL and message.sent:
            request = requests[step.owner]
            found = _way_back(messages, steps, index, request, trips, confirmed)
            while found != NULL and trips[found].guessed and trips[found].start >= request.start:
                trips[found].request, trips[found].guessed, confirmed[step.owner] = step.owner, False, True
                found = prior[found]
        last_of_thread[message.thread] = index
