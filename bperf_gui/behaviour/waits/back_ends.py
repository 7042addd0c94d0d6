"""What a request waits for around its calls to back ends: a free connection, the link, or the peer itself."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import concurrency
from bperf_gui.behaviour.waits.resources import ResourceKind, Resources
from bperf_gui.state.endpoints import endpoint_name
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import FULL_POOL_SHARE, PROMPT_SHARE, UNPROMPTED_SHARE
from bperf_gui.tables.aliases import RequestRows, RoundTripRows
from bperf_gui.tables.arrays import Grouped, column_at, record, rows_at
from bperf_gui.tables.requests import Evidence, Stage
from bperf_gui.tables.schema import MISSING, NULL

CALL_WAITS = record(begun="i8", reach="i8", peer="i4", link="i4", pool="i4")
"""By round trip. It is `begun` with its connect. `reach` is the latest end of its request's, up to this one.

The rest are resources: the `peer` where that is known only by its address, the `link` to it, and the `pool`
of connections where requests are seen to queue for that.
"""
_HOLD = record(start="i8", end="i8", thread="i4")


class ConnectionPool(NamedTuple):
    size: int
    holds: np.ndarray
    """A connection stays with a client from one call of a transaction to the next."""
    waits: np.ndarray
    """The stages in which requests wait for it."""
    trips: np.ndarray
    """The rows of its round trips."""


def classify_calls(
    trace: Trace, requests: np.ndarray, trips: Grouped, stages: Grouped, resources: Resources
) -> tuple[np.ndarray, dict[int, ConnectionPool]]:
    """`CALL_WAITS`, and the pools by their resource's number."""
    rows, waits = trips.rows, np.zeros(len(trips.rows), CALL_WAITS)
    if not len(rows):
        return waits, {}
    connects = rows["connected"] >= requests["start"][rows["request"]]
    waits["begun"], waits["pool"] = np.where(connects, rows["connected"], rows["start"]), NULL
    _reach(rows, waits)

    descriptors = rows_at(trace.descriptors, rows["descriptor"])
    addresses = np.append(trace.connections["peer_address"], 0)[descriptors["connection"]].astype(np.int64)
    callees = resources.program_of[column_at(requests["thread"], rows["callee"])].astype(np.int64)
    keys = np.where(rows["callee"] == NULL, addresses << 16 | descriptors["peer_port"], -1 - callees)

    def name(key: int) -> str:
        return resources.programs[-1 - key] if key < 0 else endpoint_name(*divmod(key, 1 << 16))

    peers = resources.named(ResourceKind.NETWORK, rows["thread"], keys, name)
    waits["peer"] = np.where(keys == 0, NULL, peers)
    waits["link"] = np.where(keys < 0, resources.named(ResourceKind.LINK, rows["thread"], keys, name), peers)

    pools = {}
    parked, following = _parked_before_calls(trips, waits, stages)
    queued = np.bincount(following, parked["end"] - parked["start"], len(rows))
    for peer in np.unique(peers[following]).tolist():
        own, before_these = np.flatnonzero((peers == peer) & ~rows["overlaps"]), peers[following] == peer
        holds = _holds(rows_at(rows, own), waits["begun"][own], queued[own], requests)
        begun = waits["begun"][following[before_these]]
        if size := _size_if_full(holds, parked[before_these], begun, requests, resources):
            number = waits["pool"][own] = resources.number(
                resources[peer]._replace(kind=ResourceKind.CONNECTIONS)
            )
            pools[number] = ConnectionPool(size, holds, parked[before_these], own)
    return waits, pools


@compiled
def _reach(trips: RoundTripRows, waits: np.ndarray) -> None:
    for index in range(len(trips)):
        again = index and trips[index - 1].request == trips[index].request
        waits[index].reach = max(trips[index].end, waits[index - 1].reach if again else MISSING)


def _parked_before_calls(trips: Grouped, waits: np.ndarray, stages: Grouped) -> tuple[np.ndarray, np.ndarray]:
    """The stages in which a request is parked with no call under way, and the call that each ends in."""
    parked = rows_at(stages.rows, np.flatnonzero(stages.rows["kind"] == Stage.PARKED))
    earlier = trips.latest(parked["request"], parked["end"] - 1)
    following = np.where(earlier == NULL, trips.offsets[parked["request"]], earlier + 1)
    kept = (following < trips.offsets[parked["request"] + 1]) & (
        column_at(waits["reach"], earlier) <= parked["start"]
    )
    kept[kept] = waits["begun"][following[kept]] >= parked["end"][kept]
    return parked[kept], following[kept]


def _holds(trips: RoundTripRows, begun: np.ndarray, queued: np.ndarray, requests: RequestRows) -> np.ndarray:
    order = np.lexsort((trips["start"], trips["descriptor"]))
    trips = rows_at(trips, order)
    # On a shared connection, each request is a client of its own.
    is_logged = np.isin(requests["evidence"][trips["request"]], (Evidence.CLIENTS_LOG, Evidence.FRAMES))
    clients = np.where(is_logged, NULL - 1 - trips["request"], requests["descriptor"][trips["request"]])
    is_first = (np.diff(trips["descriptor"], prepend=NULL) != 0) | (np.diff(clients, prepend=NULL) != 0)
    # If a client queued between two calls, it had given the connection back, and got it again by chance.
    is_first[1:] |= 2 * queued[order][1:] > trips["start"][1:] - trips["end"][:-1]
    holds = np.zeros(np.count_nonzero(is_first), _HOLD)
    holds["start"], holds["thread"] = begun[order][is_first], trips["thread"][is_first]
    holds["end"] = trips["end"][np.roll(is_first, -1)]
    return holds


def _size_if_full(
    holds: np.ndarray, parked: np.ndarray, begun: np.ndarray, requests: RequestRows, resources: Resources
) -> int:
    """0 unless all its connections are held while requests are parked, and each that is freed ends a wait.

    On a connection that carries several calls at once, it is a new question that leads to the next call.
    """
    if not len(holds):
        return 0
    times, held = concurrency(holds["start"], holds["end"])
    lengths = (parked["end"] - parked["start"]).astype(float)
    time_at = np.bincount(held[:-1], np.diff(Windows.of(parked).covered_until(times)))
    size = int(time_at.argmax())
    if not size or time_at[size] < FULL_POOL_SHARE * Windows.of(parked).duration:
        return 0
    freed = np.append(MISSING // 2, np.sort(holds["end"]))
    freed = freed[freed.searchsorted(begun, "right") - 1]
    is_prompt = begun - freed <= PROMPT_SHARE * lengths
    ours = resources.program_of[requests["starter"]] == resources.program_of[holds["thread"][0]]
    questions = np.sort(requests["start"][ours])
    is_unprompted = questions.searchsorted(freed) == questions.searchsorted(begun, "right")
    if (
        np.average(is_prompt, weights=lengths) < 0.5
        or np.average(is_unprompted, weights=lengths) < UNPROMPTED_SHARE
    ):
        return 0
    return size
