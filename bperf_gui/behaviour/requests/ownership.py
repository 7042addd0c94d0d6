"""Which request a call or a message on a request's own connection belongs to."""

from typing import NamedTuple

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import MessageRows, RequestRows
from bperf_gui.tables.arrays import Grouped, group_rows, latest_row, record
from bperf_gui.tables.requests import Evidence
from bperf_gui.tables.schema import NULL

_INTERVAL = record(start="i8", end="i8", request="i8")


class Ownership(NamedTuple):
    by_descriptor: Grouped
    """The requests that have their connection to themselves."""
    owners: np.ndarray
    """By message: the request whose question or answer it is, or NULL."""


def takes_turns(requests: RequestRows) -> np.ndarray:
    """By request. The others come with their `question` and `answer`."""
    return (requests["evidence"] == Evidence.RULE) | (requests["evidence"] == Evidence.TURNS)


def find_ownership(trace: Trace, requests: RequestRows) -> Ownership:
    intervals, in_turn = np.zeros(len(requests), _INTERVAL), takes_turns(requests)
    intervals["start"], intervals["end"] = requests["start"], requests["end"]
    intervals["request"], keys = np.arange(len(requests)), np.where(in_turn, requests["descriptor"], NULL)
    # The table is not in order of time: it lists greetings after the load's requests.
    order = np.argsort(intervals["start"], kind="stable")
    by_descriptor = group_rows(intervals.take(order), keys[order], len(trace.descriptors))
    owners = np.full(len(trace.messages) + 1, NULL, np.int32)
    _find_owners(trace.messages, by_descriptor, owners)
    given = np.flatnonzero(~in_turn)
    owners[requests["question"][given]] = owners[requests["answer"][given]] = given
    return Ownership(by_descriptor, owners[:-1])


@compiled
def request_on(by_descriptor: Grouped, descriptor: int, start: int, end: int) -> int:
    """The last request that has this connection at some time from `start` to `end`, or NULL."""
    if descriptor < 0:
        return NULL
    found = latest_row(by_descriptor.rows, by_descriptor.offsets, descriptor, end)
    if found >= 0 and start <= by_descriptor.rows[found].end:
        return by_descriptor.rows[found].request
    return NULL


@compiled
def _find_owners(messages: MessageRows, by_descriptor: Grouped, owners: np.ndarray) -> None:
    for index in range(len(messages)):
        message = messages[index]
        time = message.start if message.sent else message.end
        owners[index] = request_on(by_descriptor, message.descriptor, time, time)
