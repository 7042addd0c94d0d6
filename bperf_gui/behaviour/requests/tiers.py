"""The requests of the program under study and of the tiers behind it, with their arrivals and answers."""

import numpy as np

from bperf_gui.behaviour.requests.rules import BOUNDS, SERVING_RULES, PlainRule, Rule, find_bounds
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import Grouped, group_rows, record, rows_at
from bperf_gui.tables.requests import REQUEST
from bperf_gui.tables.schema import MISSING, NULL

_INTERVAL = record(start="i8", end="i8", request="i8")


def find_requests(
    trace: Trace, rule: Rule, members: np.ndarray, inner: np.ndarray | None = None
) -> tuple[np.ndarray, int]:
    """All tiers' requests, and how many of them, at the front, are those of the program under study.

    `inner` are its descriptors that belong to a tier behind.
    """
    bounds = find_bounds(trace, rule)
    own = rows_at(bounds, np.flatnonzero(members[bounds["starter"]] | members[bounds["thread"]]))
    if inner is not None:
        own = rows_at(own, np.flatnonzero(~np.isin(own["descriptor"], inner)))
    behind = _asked_on_this_machine(trace, own) if len(own) else own
    requests = np.zeros(len(own) + len(behind), REQUEST)
    for field in BOUNDS.names or ():
        requests[field] = np.concatenate([own[field], behind[field]])
    requests["id"][: len(own)] = np.arange(1, len(own) + 1)
    requests["caller"] = requests["question"] = requests["answer"] = NULL
    requests["arrived"] = requests["answered"] = MISSING
    serves = np.arange(len(requests)) >= (0 if rule in SERVING_RULES else len(own))
    _time_exchanges(trace.messages, message_owners(trace, requests), serves, requests)
    return requests, len(own)


def _asked_on_this_machine(trace: Trace, own: np.ndarray) -> np.ndarray:
    """The questions on other connections than the program's, where the asker is in the trace too."""
    descriptors = trace.descriptors
    local = np.append(trace.connections["mirror"], NULL)[descriptors["connection"]] != NULL
    local = np.append(local, False)
    local[own["descriptor"]] = False
    questions = find_bounds(trace, PlainRule.MESSAGE)
    return rows_at(questions, np.flatnonzero(local[questions["descriptor"]]))


def by_descriptor(trace: Trace, requests: np.ndarray) -> Grouped:
    intervals = np.zeros(len(requests), _INTERVAL)
    intervals["start"], intervals["end"] = requests["start"], requests["end"]
    intervals["request"] = np.arange(len(requests))
    return group_rows(intervals, requests["descriptor"], len(trace.descriptors))


def message_owners(trace: Trace, requests: np.ndarray) -> np.ndarray:
    """By message: the request on whose own connection it is, or NULL."""
    messages, intervals = trace.messages, by_descriptor(trace, requests)
    if not len(intervals.rows):
        return np.full(len(messages), NULL)
    found = intervals.latest(messages["descriptor"], messages["end"])
    inside = (found >= 0) & (messages["start"] <= intervals.rows["end"][found])
    return np.where(inside, intervals.rows["request"][found], NULL)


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
