"""What the connections that are made and dropped again and again cost the requests, in any tier."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage, concurrency
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.handshakes import SetUp, SetUpStep, find_set_up
from bperf_gui.behaviour.waits.paths import joined, lengths
from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.measures.peers import count_peers
from bperf_gui.state.losses import Windows
from bperf_gui.support.thresholds.fixed import CONNECTION_TURNOVER, FEWEST_RECONNECTS
from bperf_gui.tables.arrays import record, rows_at
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FdKind, State

_SAMPLED_CONNECTIONS = 100
_IN_FLIGHT = ResourceKind.LINK, ResourceKind.NETWORK
# Any other wait is a queue, which grows with the load and is no cost of connecting.
_OWN_TIME = (*_IN_FLIGHT, ResourceKind.RUNNING, ResourceKind.TIMER, ResourceKind.DISK, ResourceKind.CLIENT)
_LINK = record(descriptor="i8", row="i8", trip="i8", program="i8", port="i8")
"""A connection, with the first request that uses it. `trip` is NULL at the end that accepts it."""


class Reconnects(NamedTuple):
    """The connections of one program to one back end, or from its clients. Times are for each request."""

    client: str
    """Empty for the service's own clients."""
    server: str
    port: int
    rows: np.ndarray
    """By connection: the request that it is made for."""
    trips: np.ndarray
    """The first on each, where the client is seen."""
    steps: list[SetUpStep]
    """Those that take a notable part of the time, in order."""
    own_ns: float
    """Without the queues."""
    own_share: float
    cpu_share: float
    """Of a request's time without the queues, and of its CPU time."""


def costliest_reconnects(behaviour: Behaviour) -> Reconnects | None:
    links, descriptors = _short_connections(behaviour), behaviour.trace.descriptors
    keys = links["program"] << 17 | links["port"] << 1 | (links["trip"] != NULL)
    distinct, counts = np.unique(keys, return_counts=True)
    found = []
    for key in distinct[counts >= FEWEST_RECONNECTS].tolist():
        group = links[keys == key]
        at_once = concurrency(*(descriptors[edge][group["descriptor"]] for edge in ("opened", "closed")))[1]
        if len(group) >= CONNECTION_TURNOVER * at_once.max() and (cost := _cost(behaviour, group)):
            found.append(cost)
    if not found:
        return None
    # Both ends of a connection may be in the trace. The client's has its code, and the server's shows a fork.
    costliest = max(found, key=lambda cost: cost.own_ns)
    ends = [cost for cost in found if (cost.client, cost.port) == (costliest.client, costliest.port)]
    client = max(ends, key=lambda end: len(end.trips))
    steps = [step for step in SetUpStep if any(step in end.steps for end in ends)]
    return costliest._replace(server=client.server, trips=client.trips, steps=steps)


def _short_connections(behaviour: Behaviour) -> np.ndarray:
    """Those that are opened and closed within the trace."""
    service, descriptors = behaviour.service, behaviour.trace.descriptors
    is_short = (
        (descriptors["opened"] != MISSING) & (descriptors["closed"] != MISSING) & ~descriptors["datagram"]
    )
    trips, found = service.round_trips.rows, []
    for kind, sockets, requests in (
        (FdKind.ACCEPTED, service.requests["descriptor"], np.arange(len(service.requests))),
        (FdKind.CONNECTED, trips["descriptor"], trips["request"]),
    ):
        uses = np.flatnonzero(np.append(is_short & (descriptors["kind"] == kind), False)[sockets])
        uses = uses[behaviour.front_rows(requests[uses]) != NULL]
        uses = uses[np.unique(sockets[uses], return_index=True)[1]]
        links, is_client = np.zeros(len(uses), _LINK), kind == FdKind.CONNECTED
        links["descriptor"], links["row"] = sockets[uses], behaviour.front_rows(requests[uses])
        links["trip"], links["program"] = uses if is_client else NULL, service.program_of[requests[uses]]
        links["port"] = descriptors["peer_port" if is_client else "local_port"][sockets[uses]]
        found.append(links)
    return np.concatenate(found)


def _cost(behaviour: Behaviour, links: np.ndarray) -> Reconnects | None:
    trace, service = behaviour.trace, behaviour.service
    sample = links[:: len(links) // _SAMPLED_CONNECTIONS + 1]
    is_sampled = np.zeros(len(trace.descriptors) + 1, bool)
    is_sampled[sample["descriptor"]] = True
    messages = rows_at(trace.messages, np.flatnonzero(is_sampled[trace.messages["descriptor"]]))
    set_ups = [
        (row, set_up)
        for descriptor, row in sample[["descriptor", "row"]].tolist()
        if len(own := messages[messages["descriptor"] == descriptor])
        for set_up in find_set_up(trace, descriptor, own)
    ]
    if not set_ups:
        return None
    times, running, earlier = _times(behaviour, set_ups)
    own = sum(times.values())
    if not own:
        return None
    scale, totals = len(links) / len(sample), behaviour.account.totals

    def share_of(time: float, *kinds: ResourceKind) -> float:
        whole = scale * earlier + sum(total for resource, total in totals.items() if resource.kind in kinds)
        return min(scale * time / whole, 1.0) if whole else 0.0

    programs, link = service.resources.programs, links[0]
    trips = rows_at(service.round_trips.rows, links["trip"][links["trip"] != NULL])
    if len(trips):
        client, server = programs[link["program"]], next(iter(count_peers(behaviour, trips)))
    else:
        callers = service.requests["caller"][is_sampled[service.requests["descriptor"]]]
        client = programs[service.program_of[callers.max()]] if callers.max() != NULL else ""
        server = programs[link["program"]]
    return Reconnects(
        client,
        server,
        int(link["port"]),
        links["row"],
        trips,
        [step for step in SetUpStep if 10 * times[step] >= own],
        scale * own / len(behaviour.rows),
        share_of(own, *_OWN_TIME, ResourceKind.RUNTIME, ResourceKind.OTHER),
        share_of(running, ResourceKind.RUNNING),
    )


def _times(behaviour: Behaviour, set_ups: list[tuple[int, SetUp]]) -> tuple[Counter[SetUpStep], int, int]:
    """Nanoseconds by step; the CPU time among them; and the part of that before the requests arrive.

    Where a connection carries a few requests, its greeting is none of them, and only its CPU time counts.
    """
    service, spans = behaviour.service, behaviour.trace.spans
    rows = np.array([row for row, _ in set_ups])
    steps, starts, ends, threads = map(np.array, zip(*(set_up for _, set_up in set_ups), strict=True))
    arrivals, departures = behaviour.arrivals[rows], behaviour.departures[rows]
    earlier = Coverage(spans, threads, starts, np.minimum(ends, arrivals)).total(
        spans.rows["state"] == State.RUNNING
    )
    # With the requests laid end to end, one set of windows serves them all.
    shifts = np.cumsum(behaviour.latencies) - behaviour.departures
    starts, ends = (edges.clip(arrivals, departures) + shifts[rows] for edges in (starts, ends))
    segments = joined(list(service.walk(behaviour.rows[np.unique(rows)], False))).segments
    begins = segments["start"] + shifts[behaviour.rows.searchsorted(segments["request"])]
    times, running = Counter[SetUpStep](), int(earlier.sum())
    for step in SetUpStep:
        chosen = steps == step
        if chosen.any():
            within = Windows.union(starts[chosen], ends[chosen]).overlaps(begins, begins + lengths(segments))
            # A bare connect costs only its time on the network.
            kinds = _IN_FLIGHT if step == SetUpStep.CONNECT else _OWN_TIME
            times[step] = int(within[service.resources.are(*kinds)[segments["resource"]]].sum())
            if step != SetUpStep.CONNECT:
                times[step] += int(earlier[chosen].sum())
                running += int(
                    within[service.resources.are(ResourceKind.RUNNING)[segments["resource"]]].sum()
                )
    return times, running, int(earlier[steps != SetUpStep.CONNECT].sum())
