"""Connections that carry several requests at once, as those of HTTP/2 and gRPC do.

There a read and the next write are not one request, however regularly they take turns. Where requests call
a back end, the calls tell them apart: each chain of calls that ends in an answer is one. When its question
came stays unknown. With no calls, nothing tells them apart.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.exchanges import message_order
from bperf_gui.behaviour.requests.round_trips import RoundTrips
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import (
    CHAINED_SHARE,
    CLIENTS_ON_A_CONNECTION,
    OUT_OF_TURN_SHARE,
    SHARED_CONNECTION_USE,
)
from bperf_gui.tables.aliases import MessageRows
from bperf_gui.tables.arrays import record, rows_at
from bperf_gui.tables.schema import NULL

CHAIN = record(start="i8", end="i8", starter="i4", answer="i4", earlier="i4", last_reader="i4")
"""Calls that follow one another in a thread. `earlier` is the chain that awaits its answer before it."""


class Chains(NamedTuple):
    rows: np.ndarray
    """Those that end in an answer, in order of start."""
    of_trip: np.ndarray
    """By round trip: its row, or NULL."""


class _Follower(NamedTuple):
    chains: np.ndarray
    of_trip: np.ndarray
    just_read: np.ndarray
    """By thread: the chain whose reply was its last message."""
    waiting: np.ndarray
    """By process: the latest of the chains that have their reply, and no answer yet."""
    last_answer: np.ndarray
    """By descriptor: whether its last message was the end of a chain."""
    out_of_turn: np.ndarray
    """By process: its answers that came after another's, with no question in between."""


def has_more_clients_than_connections(exchanges: np.ndarray, load: int | None) -> bool:
    """Little's law: a client that awaits its answers needs a connection to itself, unless they share."""
    connections = np.count_nonzero(np.bincount(exchanges["descriptor"]))
    if not load or not len(exchanges) or load < CLIENTS_ON_A_CONNECTION * connections:
        return False
    under_load = connections * max(int(exchanges["end"].max() - exchanges["start"].min()), 1)
    use = (exchanges["end"] - exchanges["start"]).sum() / under_load
    is_rate = abs(np.log(len(exchanges) * connections * 1e9 / under_load / load)) < np.log(1.25)
    takes_turns = use < SHARED_CONNECTION_USE and (exchanges["pauses"] > 0).mean() < OUT_OF_TURN_SHARE
    return not (takes_turns or is_rate)


def uncovered(trips: np.ndarray, exchanges: np.ndarray) -> np.ndarray:
    """By round trip or chain: it lies within no exchange, so no exchange can have made it."""
    reach = np.append(np.iinfo(np.int64).min, np.maximum.accumulate(exchanges["end"]))
    return reach[exchanges["start"].searchsorted(trips["start"], "right")] < trips["end"]


def find_chains(
    trace: Trace, trips: RoundTrips, exchanges: np.ndarray, is_surely_shared: bool
) -> Chains | None:
    """Of one program's exchanges, in order of start. None where they take turns, or no calls explain them."""
    processes = trace.threads["process"]
    is_own = np.zeros(len(trace.processes), bool)
    is_own[processes[exchanges["thread"]]] = True
    own_trips = rows_at(trips.rows, np.flatnonzero(is_own[processes[trips.rows["thread"]]]))
    if np.count_nonzero(uncovered(own_trips, exchanges)) < OUT_OF_TURN_SHARE * len(exchanges):
        return None
    is_served = np.zeros(len(trace.descriptors), bool)
    is_served[exchanges["descriptor"]] = True
    follower = _Follower(
        np.zeros(len(trips.rows), CHAIN),
        np.full(len(trips.rows), NULL, np.int32),
        np.full(len(trace.threads), NULL, np.int32),
        np.full(len(trace.processes), NULL, np.int32),
        np.zeros(len(trace.descriptors), bool),
        np.zeros(len(trace.processes), np.int32),
    )
    count = _follow(
        trace.messages, message_order(trace), trips.of_message, is_served, processes.copy(), follower
    )
    is_answered = np.append(follower.chains["answer"][:count] != NULL, False)
    chains = rows_at(follower.chains, np.flatnonzero(is_answered))
    if len(chains) < CHAINED_SHARE * len(exchanges) or not (is_surely_shared or follower.out_of_turn.any()):
        return None
    if np.count_nonzero(uncovered(chains, exchanges)) < OUT_OF_TURN_SHARE * len(chains):
        return None
    return Chains(chains, np.where(is_answered, np.cumsum(is_answered) - 1, NULL)[follower.of_trip])


@compiled
def _take(follower: _Follower, process: int, wanted: int) -> None:
    """Takes a chain off its process's list."""
    chain, later = follower.waiting[process], NULL
    while chain not in (NULL, wanted):
        chain, later = follower.chains[chain].earlier, chain
    if chain != NULL and later == NULL:
        follower.waiting[process] = follower.chains[chain].earlier
    elif chain != NULL:
        follower.chains[later].earlier = follower.chains[chain].earlier


@compiled
def _answer(follower: _Follower, process: int, thread: int, message: int) -> bool:
    """An answer ends the chains whose replies its thread has read, or else those of the other threads."""
    for only_own in True, False:
        chain, found = follower.waiting[process], False
        while chain != NULL:
            row = follower.chains[chain]
            if row.last_reader == thread or not only_own:
                row.answer, found = message, True
                _take(follower, process, chain)
            chain = row.earlier
        if found:
            return True
    return False


@compiled
def _follow(
    messages: MessageRows,
    order: np.ndarray,
    trip_of: np.ndarray,
    is_served: np.ndarray,
    processes: np.ndarray,
    follower: _Follower,
) -> int:
    count = 0
    for index in order:
        message, trip = messages[index], trip_of[index]
        thread, process = message.thread, processes[message.thread]
        before, follower.just_read[thread] = follower.just_read[thread], NULL
        if is_served[message.descriptor]:
            is_answer = message.sent and _answer(follower, process, thread, index)
            follower.out_of_turn[process] += is_answer and follower.last_answer[message.descriptor]
            if is_answer or not message.sent:
                follower.last_answer[message.descriptor] = is_answer
        elif trip != NULL and follower.of_trip[trip] == NULL:
            if before != NULL and follower.chains[before].answer == NULL:
                follower.of_trip[trip] = before
                _take(follower, process, before)
            else:
                chain = follower.chains[count]
                chain.start, chain.starter, chain.answer = message.start, thread, NULL
                follower.of_trip[trip], count = count, count + 1
        elif trip != NULL and not message.sent and follower.chains[follower.of_trip[trip]].answer == NULL:
            number = follower.just_read[thread] = follower.of_trip[trip]
            _take(follower, process, number)
            chain = follower.chains[number]
            chain.end, chain.last_reader, chain.earlier = message.end, thread, follower.waiting[process]
            follower.waiting[process] = number
    return count
