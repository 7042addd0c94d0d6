"""Questions and answers as they take turns on the connections that a program serves."""

import functools
import weakref
from collections.abc import Callable

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import LISTENS_FIRST_SHARE
from bperf_gui.tables.aliases import MessageRows
from bperf_gui.tables.arrays import record, rows_at
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FdKind

FIRST_EPHEMERAL_PORT = 32768
"""From here on the kernel picks ports, for the ends that connect."""

BOUNDS = record(
    start="i8", end="i8", starter="i4", thread="i4", descriptor="i4", asked="i4", answered="i4", pauses="i4"
)
"""`starter` begins a request and `thread` ends it. `asked` and `answered` are bytes.

`pauses` counts the sends before which the answer had begun, and its thread had waited for something.
"""

_MOST_BYTES = 2**31 - 1
# "HTTP/1.1 100 Continue", and the shortest head that can ask for it.
_CONTINUE_BYTES, _SHORTEST_EXPECT_BYTES = 25, 68


_known: weakref.WeakKeyDictionary[Trace, dict[tuple[object, ...], np.ndarray]] = weakref.WeakKeyDictionary()


def once_a_trace(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Choosing the program and analysing it ask the same. The result must not be changed."""

    @functools.wraps(function)
    def remembered(trace: Trace, *arguments: object) -> np.ndarray:
        results, key = _known.setdefault(trace, {}), (remembered, *arguments)
        if (result := results.get(key)) is None:
            result = results[key] = function(trace, *arguments)
        return result

    return remembered


def forget(trace: Trace, *functions: Callable[..., np.ndarray]) -> None:
    """Frees what these `once_a_trace` functions have found."""
    results = _known.get(trace, {})
    for key in list(results):
        if key[0] in functions:
            results.pop(key, None)


def message_times(messages: MessageRows) -> np.ndarray:
    """When each counts: a send from its entry, and a receive from its return, as it may block for long."""
    return np.where(messages["sent"], messages["start"], messages["end"])


@once_a_trace
def message_order(trace: Trace) -> np.ndarray:
    """The rows of the messages, in the order of `message_times`."""
    return trace.workspace.kept(np.argsort(message_times(trace.messages), kind="stable").astype(np.int32))


@once_a_trace
def served_connections(trace: Trace) -> np.ndarray:
    """By descriptor: whether its process answers on it.

    One that is older than the trace is told by its ports, or else by which end sends first.
    """
    descriptors, messages = trace.descriptors, trace.messages
    served = descriptors["kind"] == FdKind.ACCEPTED
    older = (descriptors["kind"] == FdKind.SOCKET) & (descriptors["opened"] == MISSING)
    on_older = np.flatnonzero(older[messages["descriptor"]])
    used, firsts = np.unique(messages["descriptor"][on_older], return_index=True)
    listens_first, owners = ~messages["sent"][on_older[firsts]], descriptors["process"][used]
    count = len(trace.processes)
    often = np.bincount(owners, listens_first, count) >= LISTENS_FIRST_SHARE * np.bincount(
        owners, minlength=count
    )
    only_older = np.bincount(descriptors["process"][served], minlength=count) == 0
    own_is_chosen, peers_is_chosen = (
        descriptors[port][used] >= FIRST_EPHEMERAL_PORT for port in ("local_port", "peer_port")
    )
    served[used] = np.where(
        own_is_chosen != peers_is_chosen, peers_is_chosen, listens_first | (often & only_older)[owners]
    )
    # A TCP server's old Unix sockets are the channels between its own processes.
    names = np.unique(np.array(trace.process_names, object), return_inverse=True)[1][descriptors["process"]]
    on_tcp = descriptors["local_port"] > 0
    served[used] &= on_tcp[used] | ~np.isin(names[used], names[served & on_tcp])
    return served


@once_a_trace
def find_exchanges(trace: Trace) -> np.ndarray:
    """In order of start. One that is never answered has no end."""
    found = np.zeros(int(np.count_nonzero(~trace.messages["sent"])), BOUNDS)
    latest = np.full(len(trace.descriptors), NULL, np.int64)
    count = _take_turns(trace.messages, message_order(trace), served_connections(trace), latest, found)
    return trace.workspace.kept(_without_interim_answers(found[:count]))


@compiled
def _take_turns(
    messages: MessageRows, order: np.ndarray, served: np.ndarray, latest: np.ndarray, found: np.ndarray
) -> int:
    count = 0
    for index in order:
        message = messages[index]
        if not served[message.descriptor]:
            continue
        current, size = latest[message.descriptor], np.int64(max(message.size, 1))
        if not message.sent and (current == NULL or found[current].end != MISSING):
            current = latest[message.descriptor] = count
            count += 1
            new = found[current]
            new.start, new.end = message.end, MISSING
            new.starter, new.thread, new.descriptor = message.thread, message.thread, message.descriptor
        if current == NULL:
            continue
        exchange = found[current]
        if message.sent:
            exchange.pauses += exchange.end != MISSING and not message.follows
            exchange.end, exchange.thread = message.end, message.thread
            exchange.answered = min(exchange.answered + size, _MOST_BYTES)
        else:
            exchange.asked = min(exchange.asked + size, _MOST_BYTES)
    return count


def _without_interim_answers(exchanges: np.ndarray) -> np.ndarray:
    """`100 Continue` lies within a question, between its head and its body."""
    is_interim = (exchanges["answered"] == _CONTINUE_BYTES) & (exchanges["asked"] >= _SHORTEST_EXPECT_BYTES)
    if not is_interim.any():
        return exchanges
    order = np.argsort(exchanges["descriptor"], kind="stable")
    heads, bodies = order[:-1], order[1:]
    joined = is_interim[heads] & (exchanges["descriptor"][heads] == exchanges["descriptor"][bodies])
    joined &= exchanges["answered"][bodies] > _CONTINUE_BYTES
    heads, bodies = heads[joined], bodies[joined]
    for column in "end", "thread", "answered", "pauses":
        exchanges[column][heads] = exchanges[column][bodies]
    asked = exchanges["asked"][heads].astype(np.int64) + exchanges["asked"][bodies]
    exchanges["asked"][heads] = asked.clip(max=_MOST_BYTES)
    return rows_at(exchanges, np.delete(np.arange(len(exchanges)), bodies))
