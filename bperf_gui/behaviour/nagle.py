"""Finds the sends that Nagle's algorithm holds back until an acknowledgement comes.

A send that leaves late is no proof: a full link, a small window and a slow reader delay one too. But there
earlier data is still on its way meanwhile. Under Nagle's algorithm, all that came before is through at once,
the connection falls silent, and then a single segment leaves.
"""

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.schema import MISSING

# The payload of a full segment.
_ON_ETHERNET, _ON_LOOPBACK = 1460, 65_483


def held_back(trace: Trace) -> np.ndarray:
    """By message: for how many nanoseconds its connection was silent before it left. 0 if it was not held."""
    messages, silences = trace.messages, np.zeros(len(trace.messages), np.int64)
    late = np.flatnonzero(
        messages["follows"] & (messages["wire"] != MISSING) & (messages["wire"] > messages["end"])
    )
    if not len(late):
        return silences
    sends, transfers = rows_at(messages, late), trace.transfers
    connections = trace.descriptors["connection"][sends["descriptor"]]
    is_data = transfers["outgoing"] & (transfers["size"] > 0)
    outgoing = group_rows(transfers, np.where(is_data, transfers["connection"], -1), len(trace.connections))
    at = outgoing.latest(connections, sends["wire"])
    last, before = rows_at(outgoing.rows, at.clip(0)), rows_at(outgoing.rows, (at - 1).clip(0))
    silent_since = np.maximum(before["start"], sends["end"])
    silence = sends["wire"] - silent_since
    is_local = trace.connections["local_address"] == trace.connections["peer_address"]
    segment = np.where(is_local[connections], _ON_LOOPBACK, _ON_ETHERNET)
    # Where the trace gives only the sum of several segments, one of the two sides is still a small one.
    is_held = (
        (at > outgoing.offsets[connections])
        & (silence > silent_since - sends["end"])
        & (np.minimum(last["size"], before["size"]) <= segment)
    )
    silences[late[is_held]] = silence[is_held]
    return silences
