"""Tells apart the calls that a server makes on one connection at the same time, as gRPC and NATS clients do.

There the next reply need not be to the last question. But a request's call is sent just after its question
was read, and its answer just after its reply. That holds only where each request makes one call at once.
"""

import numpy as np

from bperf_gui.behaviour.requests.ownership import Ownership
from bperf_gui.behaviour.requests.round_trips import RoundTrips
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import CHAINED_SHARE, PROMPT_SHARE
from bperf_gui.tables.aliases import MessageRows
from bperf_gui.tables.arrays import column_at, joined_rows, record, rows_at
from bperf_gui.tables.requests import ROUND_TRIP
from bperf_gui.tables.schema import MISSING, NULL

SHARED_CALL = record(start="i8", descriptor="i4", call="i4", reply="i4")
"""The start and the connection of the request that makes it, and its two messages."""
ASKED = record(arrived="i8", answered="i8", question="i4", answer="i4")
"""A call as its back end sees it."""


def find_shared_calls(trace: Trace, trips: RoundTrips, *tiers: np.ndarray) -> np.ndarray:
    """Of SHARED_CALL. `tiers` have the bounds of the requests that may make them."""
    found, messages = [np.zeros(0, SHARED_CALL)], trace.messages
    on_trip = np.flatnonzero(trips.of_message != NULL)
    if len(on_trip) == 2 * len(trips.rows):
        return found[0]
    exchanges = joined_rows(*tiers)
    servers, callers = trace.process_of(exchanges["thread"]), trace.descriptors["process"]
    counts = np.bincount(servers[servers >= 0], minlength=len(trace.processes))[callers]
    used, calls = (
        np.bincount(descriptors, minlength=len(callers))
        for descriptors in (messages["descriptor"][on_trip], trips.rows["descriptor"])
    )
    clients = np.bincount(
        callers[np.flatnonzero(np.bincount(exchanges["descriptor"]))], minlength=len(trace.processes)
    )
    # On one that takes turns, each round trip has just a question and a reply.
    for descriptor in np.flatnonzero((used > 2 * calls) & (used > counts) & (clients[callers] > 1)).tolist():
        own = rows_at(exchanges, np.flatnonzero(servers == callers[descriptor]))
        others = trips.rows[callers[trips.rows["descriptor"]] == callers[descriptor]]
        others = others[others["descriptor"] != descriptor]
        if (others["end"] - others["start"]).sum() <= PROMPT_SHARE * (own["end"] - own["start"]).sum():
            found.append(_on_connection(messages, np.flatnonzero(messages["descriptor"] == descriptor), own))
    return np.concatenate(found)


def _on_connection(messages: MessageRows, rows: np.ndarray, exchanges: np.ndarray) -> np.ndarray:
    sends, reads = rows[messages["sent"][rows]], rows[~messages["sent"][rows]]
    sent, read = messages["start"][sends], np.maximum.accumulate(messages["end"][reads])
    calls, replies = sent.searchsorted(exchanges["start"]), read.searchsorted(exchanges["end"]) - 1
    began, ended = np.append(sent, np.iinfo(np.int64).max)[calls], np.append(read, MISSING)[replies]
    kept, none = np.flatnonzero(began < ended), np.zeros(0, SHARED_CALL)
    if len(kept) <= max(CHAINED_SHARE * len(exchanges), 1):
        return none
    exchanges = rows_at(exchanges, kept)
    calls, replies, began, ended = (column[kept] for column in (calls, replies, began, ended))

    # Small sends are pings and window updates. Any other that follows no question is a further call.
    sizes = messages["size"][sends]
    large = sent[sizes > 0.75 * np.median(sizes[calls])]
    questions = np.sort(exchanges["start"]).searchsorted(large)
    is_prompted = np.diff(questions, prepend=0) > 0
    is_prompt = (ended - began).sum() >= (1 - PROMPT_SHARE) * (exchanges["end"] - exchanges["start"]).sum()
    # With a pool of one connection, a call never leaves before the last one's reply has come.
    is_overtaken = (np.diff(np.unique(calls)) > 0) & (np.diff(read.searchsorted(sent[np.unique(calls)])) == 0)
    overtakes = np.diff(sent.searchsorted(read[np.unique(replies)])) == 0
    if not (is_prompt and is_prompted.mean() >= CHAINED_SHARE and (is_overtaken.any() or overtakes.any())):
        return none
    found = np.zeros(len(kept), SHARED_CALL)
    found["start"], found["descriptor"] = exchanges["start"], exchanges["descriptor"]
    found["call"], found["reply"] = sends[calls], reads[replies]
    return found


def as_asked(trace: Trace, calls: np.ndarray) -> np.ndarray:
    """Of ASKED, in the order of the questions: those whose back end is in the trace."""
    messages = trace.messages
    answers, firsts = np.unique(messages["source"][calls["reply"]], return_index=True)
    asked = np.zeros(np.count_nonzero(answers != NULL), ASKED)
    asked["answer"], sends = answers[answers != NULL], calls["call"][firsts[answers != NULL]]
    asked["question"], served_on = NULL, messages["descriptor"][asked["answer"]]
    for descriptor in np.unique(served_on).tolist():
        reads = np.flatnonzero((messages["descriptor"] == descriptor) & (messages["source"] != NULL))
        these = served_on == descriptor
        # A read that takes in several questions has the first as its source.
        last = np.maximum.accumulate(messages["source"][reads]).searchsorted(sends[these], "right") - 1
        asked["question"][these] = np.append(reads, NULL)[last]
    read = column_at(messages["end"], asked["question"])
    asked["arrived"] = np.minimum(np.maximum(messages["wire"][sends], messages["start"][sends]), read)
    asked["answered"] = np.maximum(*(messages[time][asked["answer"]] for time in ("wire", "start")))
    kept = np.flatnonzero((asked["question"] != NULL) & (read <= messages["start"][asked["answer"]]))
    return asked[kept[np.argsort(read[kept], kind="stable")]]


def with_shared_calls(trace: Trace, trips: RoundTrips, calls: np.ndarray, ownership: Ownership) -> RoundTrips:
    """They take the place of the round trips that were found on their connections by turns."""
    sends, reads = (rows_at(trace.messages, calls[end]) for end in ("call", "reply"))
    rows, by_descriptor = np.zeros(len(calls), ROUND_TRIP), ownership.by_descriptor
    rows["start"], rows["descriptor"], rows["thread"] = sends["start"], sends["descriptor"], sends["thread"]
    rows["end"], rows["connected"], rows["overlaps"] = reads["end"], MISSING, True
    rows["arrived"] = np.where(reads["wire"] == MISSING, reads["end"], reads["wire"].clip(rows["start"]))
    askers = by_descriptor.latest(calls["descriptor"], calls["start"])
    rows["request"] = column_at(by_descriptor.rows["request"], askers)
    rows["callee"] = column_at(ownership.owners, reads["source"])

    stays = np.append(~np.isin(trips.rows["descriptor"], rows["descriptor"]), False)
    of_message = np.where(stays, np.cumsum(stays) - 1, NULL).astype(np.int32)[trips.of_message]
    of_message[calls["call"]] = of_message[calls["reply"]] = np.count_nonzero(stays) + np.arange(len(calls))
    return RoundTrips(joined_rows(rows_at(trips.rows, np.flatnonzero(stays)), rows), of_message)
