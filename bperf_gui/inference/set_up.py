"""The exchanges with which a long-lived connection begins: a handshake, a log-in, a cold first query."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.support.thresholds.fixed import (
    MOST_SET_UP_EXCHANGES,
    SET_UP_CPU_SHARE,
    SET_UP_LONGER,
    SET_UP_SHORTER,
)
from bperf_gui.tables.schema import MISSING, NULL

_REQUESTS_LOOKED_AT = 20_000


def _places(connections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By request: how many came before it on its connection, and how many that has in all."""
    order = np.argsort(connections, kind="stable")
    _, firsts, counts = np.unique(connections[order], return_index=True, return_counts=True)
    places, totals = np.zeros((2, len(order)), np.int64)
    places[order], totals[order] = (
        np.arange(len(order)) - np.repeat(firsts, counts),
        np.repeat(counts, counts),
    )
    return places, totals


def find_set_up(behaviour: Behaviour) -> np.ndarray:
    """The rows of those requests. Among very many they make no difference, and are not looked for."""
    requests, nothing = behaviour.requests, np.zeros(0, np.int64)
    if not 0 < len(requests) <= _REQUESTS_LOOKED_AT or (requests["descriptor"] == NULL).any():
        return nothing
    places, totals = _places(requests["descriptor"])
    is_new = behaviour.trace.descriptors["opened"][requests["descriptor"]] != MISSING
    usual, latencies, running = int(np.median(totals)), behaviour.latencies, requests["running"]
    most = min(MOST_SET_UP_EXCHANGES, usual // 3)
    later = places >= most
    latency, computing, count = np.median(latencies[later]), np.median(running[later]), 0
    for place in range(most):
        these = is_new & (places == place) & (2 * totals >= usual)
        if these.any() and (
            SET_UP_SHORTER * latencies[these].max() <= latency
            or np.median(running[these]) >= max(SET_UP_LONGER * computing, SET_UP_CPU_SHARE * latency)
        ):
            count = place + 1
    # A client that only connects, to look at the server's version say, has nothing but set-up.
    return (
        np.flatnonzero(is_new & ((places < count) | (totals <= 2 * count)))
        if count and 2 * count < usual
        else nothing
    )
