"""Requests on shared connections, with the bounds that the load tester's log gives them.

Each row's start is followed by a receive, and its end is preceded by a send. The offsets between the clocks
are those at which that holds best.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.results.matching import align, nearest, pair, spacing_of
from bperf_gui.results.rows import tick_of
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds import results as limits
from bperf_gui.tables.aliases import Instants, MessageRows
from bperf_gui.tables.arrays import record, rows_at
from bperf_gui.tables.schema import MISSING, NULL

LOGGED = record(arrived="i8", answered="i8", question="i4", answer="i4", chain="i4")
"""`chain` is the row of its calls to back ends, or NULL."""

_NEARBY_SENDS = np.arange(-3, 4)


class _Messages(NamedTuple):
    """In order of time."""

    rows: np.ndarray
    times: np.ndarray
    """When each crossed the wire; where that is not known, the end of its call."""


def on_wire(messages: MessageRows) -> np.ndarray:
    return np.where(messages["wire"] == MISSING, messages["end"], messages["wire"])


def _messages(trace: Trace, chosen: np.ndarray) -> _Messages:
    rows = np.flatnonzero(chosen)
    times = on_wire(rows_at(trace.messages, rows))
    order = np.argsort(times, kind="stable")
    return _Messages(rows[order], times[order])


def unlisted_greetings(log: np.ndarray, exchanges: np.ndarray) -> np.ndarray:
    """By exchange: it has no row, and opens or ends its connection, as HTTP/2's settings and goodbye do."""
    descriptors, none = exchanges["descriptor"], np.zeros(len(exchanges), bool)
    if not 0 < len(exchanges) - len(log) <= limits.MOST_GREETINGS * len(np.unique(descriptors)):
        return none
    is_paired = pair(log, exchanges["start"], exchanges["end"]).rows >= 0
    if np.count_nonzero(is_paired) < len(log):
        return none
    paired, places = np.flatnonzero(is_paired), np.arange(len(exchanges))
    first, last = np.full(descriptors.max() + 1, -1), np.full(descriptors.max() + 1, len(exchanges))
    first[descriptors[paired[::-1]]], last[descriptors[paired]] = paired[::-1], paired
    is_short = exchanges["answered"] < exchanges["answered"][paired].min()
    return (places < first[descriptors]) | ((places > last[descriptors]) & is_short)


def find_logged(
    trace: Trace, log: np.ndarray, descriptors: np.ndarray, chains: np.ndarray | None
) -> np.ndarray | None:
    """Of LOGGED, in the order in which they are read. None where the log does not follow the messages."""
    messages, floor = trace.messages, limits.SLACK_NS + 2 * tick_of(log)
    is_shared = np.isin(messages["descriptor"], descriptors)
    sends, receives = (_messages(trace, is_shared & (messages["sent"] == sent)) for sent in (True, False))
    if log["status"].any():
        log = log[log["status"] > 0]
    if not (len(log) and len(sends.rows) and len(receives.rows)) or tick_of(log) > spacing_of(log["end"]):
        return None
    chain_of, answers = np.full((2, len(log)), NULL)
    if chains is not None:
        pairing = pair(log, chains["start"], on_wire(messages[chains["answer"]]))
        paired = np.flatnonzero(pairing.rows >= 0)
        if len(paired) < limits.PAIRED_SHARE * len(chains):
            return None
        chain_of[pairing.rows[paired]], answers[pairing.rows[paired]] = paired, chains["answer"][paired]
        offset = pairing.offset_ns
    else:
        offset = align(log["end"], sends.times, floor)
    starts, ends = log["start"] + log["connect"], log["end"] + offset
    waits = log["end"] - starts
    # The way there and the way back take some of the shortest wait.
    starts += align(np.sort(starts), receives.times, floor, (offset - floor, offset + int(waits.min())))
    inside = (starts >= receives.times[0] - floor) & (ends <= sends.times[-1] + floor) | (answers != NULL)
    starts, ends, waits, answers, chain_of = (
        column[inside] for column in (starts, ends, waits, answers, chain_of)
    )
    if not len(starts):
        return None

    logged = _bounded(messages, sends, receives, starts, ends, answers)
    logged["chain"] = chain_of
    if chains is not None:
        _read_before_calls(logged, messages, receives, chains)
    late, early = np.abs(logged["answered"] - ends), np.abs(logged["arrived"] - starts)
    is_close = np.maximum(late, early) <= floor + limits.BOUND_ERROR * waits
    is_chance = chains is None and np.median(late) > floor + limits.CHANCE_DISTANCE * spacing_of(sends.times)
    if is_close.mean() < limits.PAIRED_SHARE or is_chance:
        return None
    read_at = messages["end"][logged["question"]]
    kept = np.flatnonzero(read_at <= messages["start"][logged["answer"]])
    return logged[kept[np.lexsort((starts[kept], read_at[kept]))]]


def _bounded(
    messages: MessageRows,
    sends: _Messages,
    receives: _Messages,
    starts: Instants,
    ends: Instants,
    answers: np.ndarray,
) -> np.ndarray:
    """Of the sends near each end, the one whose own connection has a receive nearest to the start."""
    near = sends.rows[(nearest(sends.times, ends)[:, None] + _NEARBY_SENDS).clip(0, len(sends.rows) - 1)]
    near = np.where(answers[:, None] == NULL, near, answers[:, None])
    descriptors, wanted = messages["descriptor"][near], np.broadcast_to(starts[:, None], near.shape)
    questions, arrivals = np.full(near.shape, NULL), np.zeros(near.shape, np.int64)
    read_on = messages["descriptor"][receives.rows]
    for descriptor in np.unique(descriptors).tolist():
        if len(own := np.flatnonzero(read_on == descriptor)):
            these = descriptors == descriptor
            questions[these], arrivals[these] = _carrying(
                messages, _Messages(receives.rows[own], receives.times[own]), wanted[these]
            )
    departures = on_wire(messages)[near]
    errors = np.abs(departures - ends[:, None]) + np.abs(arrivals - wanted)
    best = np.arange(len(starts)), errors.argmin(axis=1)
    logged = np.zeros(len(starts), LOGGED)
    logged["question"], logged["arrived"] = questions[best], arrivals[best]
    logged["answer"], logged["answered"] = near[best], departures[best]
    return logged


def _carrying(messages: np.ndarray, receives: _Messages, times: Instants) -> tuple[np.ndarray, np.ndarray]:
    """For each time: the receive that took in what came then, and the nearest time at which that can be.

    One receive takes all that came from its first byte until it returns.
    """
    before = (receives.times.searchsorted(times, "right") - 1).clip(0)
    both = np.stack([before, (before + 1).clip(max=len(receives.rows) - 1)])
    arrivals = times.clip(receives.times[both], messages["end"][receives.rows[both]])
    best = np.abs(arrivals - times).argmin(axis=0), np.arange(len(times))
    return receives.rows[both[best]], arrivals[best]


def _read_before_calls(
    logged: np.ndarray, messages: MessageRows, receives: _Messages, chains: np.ndarray
) -> None:
    """Where the nearest receive comes after the request's first call, its question was in an earlier one."""
    first_calls = chains["start"][logged["chain"]]
    for row in np.flatnonzero(
        (logged["chain"] != NULL) & (messages["end"][logged["question"]] > first_calls)
    ):
        last = int(receives.times.searchsorted(first_calls[row]))
        recent = rows_at(messages, at := receives.rows[max(last - limits.RECEIVES_SEARCHED, 0) : last])
        own = recent["descriptor"] == messages["descriptor"][logged["answer"][row]]
        if len(earlier := at[own & (recent["end"] <= first_calls[row])]):
            logged["question"][row], logged["arrived"][row] = earlier[-1], messages["end"][earlier[-1]]
