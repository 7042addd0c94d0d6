"""The table that says which request each message belongs to, and why."""

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.behaviour.requests.round_trips import RoundTrips
from bperf_gui.tables.aliases import MessageRows, RequestRows
from bperf_gui.tables.requests import ATTRIBUTION, Evidence, MessagePart
from bperf_gui.tables.schema import NULL


def list_attributions(
    messages: MessageRows, requests: RequestRows, owners: np.ndarray, trips: RoundTrips, loops: EventLoops
) -> np.ndarray:
    """In the order of the messages."""
    by_trip = np.where(loops.runs_loop[trips.rows["thread"]], Evidence.WAY_BACK, Evidence.THREAD)
    by_trip = np.append(np.where(trips.rows["guessed"], Evidence.ORDER, by_trip), Evidence.THREAD)
    callers = np.append(trips.rows["request"], NULL)[trips.of_message]
    rows = np.flatnonzero((owners != NULL) | (callers != NULL))
    is_own, is_sent = owners[rows] != NULL, messages["sent"][rows]
    table = np.zeros(len(rows), ATTRIBUTION)
    table["message"], table["request"] = rows, np.where(is_own, owners[rows], callers[rows])
    table["part"] = np.where(
        is_own,
        np.where(is_sent, MessagePart.ANSWER, MessagePart.QUESTION),
        np.where(is_sent, MessagePart.CALL, MessagePart.REPLY),
    )
    table["evidence"] = np.where(
        is_own, requests["evidence"][table["request"]], by_trip[trips.of_message[rows]]
    )
    return table
