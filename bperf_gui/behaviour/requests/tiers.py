"""The requests of the program under study and of the tiers behind it, with their arrivals and answers."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.rules import BOUNDS, SERVING_RULES, PlainRule, Rule, find_bounds
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.arrays import Grouped, group_rows, latest_row, record, rows_at
from bperf_gui.tables.requests import REQUEST
from bperf_gui.tables.schema import MISSING, NULL

_INTERVAL = record(start="i8", end="i8", request="i8")


class Found(NamedTuple):
    requests: np.ndarray
    """Of all tiers."""
    front_count: int
    """How many of them, at the front, are those of the program under study."""
    by_descriptor: Grouped
    owners: np.ndarray
    """By message: the request on whose own connection it is, or NULL."""


def no_requests(trace: Trace) -> Found:
    return _with_messages(trace, np.zeros(0, REQUEST), 0)


def find_requests(trace: Trace, rule: Rule, members: np.ndarray, inner: np.ndarray | None = None) -> Found:
    """`inner` are the program's descriptors that belong to a tier behind."""
    bounds = find_bounds(trace, rule)
    own = rows_at(bounds, np.flatnonzero(members[bounds["starter"]] | members[bounds["thread"]]))
    if inner is not None:
        own = rows_at(own, np.flatnonzero(~np.isin(own["descriptor"], inner)))
    behind = _asked_on_this_machine(trace, own) if len(own) else own
    requests = trace.workspace.kept(np.zeros(len(own) + len(behind), REQUEST))
    for field in BOUNDS.names or ():
        requests[field] = np.concatenate([own[field], behind[field]])
    requests["id"][: len(own)] = np.arange(1, len(own) + 1)
    requests["caller"] = requests["question"] = requests["answer"] = NULL
    requests["arrived"] = requests["answered"] = MISSING
    serves = np.arange(len(requests)) >= (0 if rule in SERVING_RULES else len(own))
    found = _with_messages(trace, requests, len(own))
    _time_exchanges(trace.messages, found.owners, serves, requests)
    return found


def _asked_on_this_machine(trace: Trace, own: np.ndarray) -> np.ndarray:
    """The requests on other connections than the program's, where the client is in the trace too."""
    descriptors = trace.descriptors
    local = np.append(trace.connections["mirror"], NULL)[descriptors["connection"]] != NULL
    local = np.append(local, False)
    local[own["descriptor"]] = False
    questions = find_bounds(trace, PlainRule.MESSAGE)
    return rows_at(questions, np.flatnonzero(local[questions["descriptor"]]))


def _with_messages(trace: Trace, requests: np.ndarray, front_count: int) -> Found:
    intervals = np.zeros(len(requests), _INTERVAL)
    intervals["start"], intervals["end"] = requests["start"], requests["end"]
    intervals["request"] = np.arange(len(requests))
    by_descriptor = group_rows(intervals, requests["descriptor"], len(trace.descriptors))
    owners = np.full(len(trace.messages), NULL, np.int32)
    _find_owners(trace.messages, by_descriptor, owners)
    return Found(requests, front_count, by_descriptor, owners)


@compiled
def request_on(by_descriptor: Grouped, use: Record) -> int:
    """For a call or a message: the request on whose own connection it is, or NULL."""
    if use.descriptor < 0:
        return NULL
    found = latest_row(by_descriptor.rows, by_descriptor.offsets, use.descriptor, use.end)
    if found >= 0 and use.start <= by_descriptor.rows[found].end:
        return by_descriptor.rows[found].request
    return NULL


@compiled
def _find_owners(messages: np.ndarray, by_descriptor: Grouped, owners: np.ndarray) -> None:
    for index in range(len(messages)):
        owners[index] = request_on(by_descriptor, messages[index])


@compiled
def _time_exchanges(
    messages: np.ndarray, owners: np.ndarray, serves: np.ndarray, requests: np.ndarray
) -> None:
    for index in range(len(messages)):
        if owners[index] == NULL or not serves[owners[index]]:
            continue
        message, request = messages[index], requests[owners[index]]
        if not message.sent and request.question == NULL:
            request.question, request.arrived = index, message.wire
        elif message.sent and request.question != NULL:
            request.answer = index
            if request.arrived != MISSING:
                request.answered = max(
                    message.end if message.wire == MISSING else message.wire, request.arrived
                )


def lives(requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From arrival to answer; where those are not in the trace, from start to end."""
    timed = requests["answered"] != MISSING
    return (
        np.where(timed, requests["arrived"], requests["start"]),
        np.where(timed, requests["answered"], requests["end"]),
    )
