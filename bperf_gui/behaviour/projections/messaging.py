"""The messaging projection: what a program sends, and what the network costs its threads."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import MessageRows
from bperf_gui.tables.arrays import among, column_at, record, rows_at
from bperf_gui.tables.kinds import OUTPUT_OPS
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import SOCKETS, State

# The largest tables are taken in parts, as their working columns would otherwise set the peak of memory.
_PARTS = 8

CONNECTION = record(
    start="i8",  # the trace's start and end, for one that is older or lasts longer
    end="i8",
    sends="i8",
    bytes_sent="i8",
    small_sends="i8",
    receives="i8",
    bytes_received="i8",
    descriptor="i4",
    retransmissions="i4",
)


class NetworkCost(NamedTuple):
    """Each by request."""

    interrupts: np.ndarray
    interrupted_ns: np.ndarray
    preemptions: np.ndarray
    preempted_ns: np.ndarray


def is_small(messages: MessageRows, small_bytes: float) -> np.ndarray:
    return messages["sent"] & (messages["size"] >= 0) & (messages["size"] < small_bytes)


def connections(trace: Trace, messages: MessageRows, small_bytes: float) -> np.ndarray:
    """The connections that these messages used, with their totals."""
    counts = np.bincount(messages["descriptor"], minlength=len(trace.descriptors))
    used = np.flatnonzero(counts)
    descriptors, sent, sizes = rows_at(trace.descriptors, used), messages["sent"], messages["size"].clip(0)
    found = np.zeros(len(used), CONNECTION)
    found["descriptor"], found["retransmissions"] = used, descriptors["retransmissions"]
    found["start"] = np.maximum(descriptors["opened"], trace.start_ns)
    found["end"] = np.where(descriptors["closed"] == MISSING, trace.end_ns, descriptors["closed"])
    totals = {
        "sends": sent,
        "bytes_sent": sizes * sent,
        "small_sends": is_small(messages, small_bytes),
        "receives": ~sent,
        "bytes_received": sizes * ~sent,
    }
    for name, weights in totals.items():
        found[name] = np.bincount(messages["descriptor"], weights, len(counts))[used]
    return found


def own_messages(behaviour: Behaviour) -> np.ndarray:
    """The program's, whether or not a request can be told for them."""
    messages = behaviour.trace.messages
    return rows_at(messages, np.flatnonzero(behaviour.members[messages["thread"]]))


def retransmissions(behaviour: Behaviour) -> np.ndarray:
    """By request: those on its own connection, and on those that were opened for it."""
    events, descriptors = behaviour.trace.retransmissions, behaviour.trace.descriptors
    events = events[events["descriptor"] >= 0]
    opened = rows_at(descriptors, events["descriptor"])
    return behaviour.tally(behaviour.request_at(opened["opener"], opened["opened"]))


def packets(behaviour: Behaviour) -> np.ndarray:
    """By request: how many it sends."""
    counts = np.zeros(len(behaviour.requests), np.int64)
    for some in np.array_split(behaviour.trace.packets, _PARTS):
        counts += behaviour.tally(behaviour.request_at(some["thread"], some["time"]))
    return counts


def network_cost(behaviour: Behaviour) -> NetworkCost:
    """The network's interrupts of the serving threads, and their losses of the CPU right after a send."""
    trace = behaviour.trace
    counts, times = np.zeros((2, len(behaviour.requests)), np.int64)
    for some in np.array_split(trace.interrupts.rows, _PARTS):
        some = rows_at(some, np.flatnonzero(some["network"]))
        victims = column_at(trace.slices.rows["thread"], trace.slices.latest(some["cpu"], some["start"]))
        interrupted = behaviour.request_at(victims, some["start"])
        counts += behaviour.tally(interrupted)
        times += behaviour.tally(interrupted, some["end"] - some["start"])

    states = trace.spans.rows["state"]
    ousted = 1 + np.flatnonzero((states[1:] == State.PREEMPTED) & (states[:-1] == State.RUNNING))
    spans = rows_at(trace.spans.rows, ousted)
    last_calls = trace.calls.latest(spans["thread"], spans["start"])
    has_called = np.flatnonzero(last_calls >= 0)
    spans, calls = rows_at(spans, has_called), rows_at(trace.calls.rows, last_calls[has_called])
    on_socket = np.append(among(trace.descriptors["kind"], SOCKETS), False)[calls["descriptor"]]
    # The reader that a send wakes takes the CPU on the way back to user space, just after the call's exit.
    soon = spans["start"] - calls["end"] <= calls["end"] - calls["start"]
    spans = rows_at(spans, np.flatnonzero(on_socket & soon & among(calls["op"], OUTPUT_OPS)))
    preempted = behaviour.request_at(spans["thread"], spans["start"])
    return NetworkCost(
        counts,
        times,
        behaviour.tally(preempted),
        behaviour.tally(preempted, spans["end"] - spans["start"]),
    )
