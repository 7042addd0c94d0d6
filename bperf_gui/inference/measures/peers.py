"""Names the back ends that round trips go to."""

from collections import Counter

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.exchanges import FIRST_EPHEMERAL_PORT
from bperf_gui.state.endpoints import endpoint_name
from bperf_gui.tables.aliases import RoundTripRows
from bperf_gui.tables.arrays import column_at
from bperf_gui.tables.schema import NULL


def count_peers(behaviour: Behaviour, trips: RoundTripRows) -> dict[str, int]:
    """How many of these round trips go to each back end, the most first."""
    trace, service = behaviour.trace, behaviour.service
    descriptors, sockets = trace.descriptors, trips["descriptor"]
    addresses = np.append(trace.connections["peer_address"], 0)[descriptors["connection"][sockets]]
    # A back end that the trace does not show as a server is still seen to wake its caller.
    waits = trace.spans.latest(trips["thread"], (trips["start"] + trips["arrived"]) // 2)
    wakers = np.where(waits == NULL, NULL, column_at(trace.spans.rows["waker"], waits))
    wakers[service.loops.runs_loop[trips["thread"]]] = NULL
    programs = np.where(
        trips["callee"] != NULL, service.program_of[trips["callee"]], service.resources.program_of[wakers]
    )
    keys = np.column_stack([addresses, descriptors["peer_port"][sockets], programs]).astype(np.int64)
    by_endpoint: dict[tuple[int, int], Counter[str]] = {}
    for (address, port, program), count in zip(*(part.tolist() for part in _counted(keys)), strict=True):
        by_endpoint.setdefault((address, port), Counter())[service.resources.programs[program]] += count
    peers: Counter[str] = Counter()
    for (address, port), names in by_endpoint.items():
        unnamed = names.pop("", 0)
        if not names:
            peers[endpoint_name(address, port) or "a peer"] += unnamed
            continue
        names[names.most_common(1)[0][0]] += unnamed
        for name, count in names.items():
            peers[f"{name} (port {port})" if 0 < port < FIRST_EPHEMERAL_PORT else name] += count
    return dict(peers.most_common())


def _counted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and how often each occurs. `np.unique` sorts rows many times more slowly."""
    ordered = keys[np.lexsort(keys.T)]
    firsts = np.flatnonzero(np.diff(ordered, axis=0, prepend=ordered[:1] - 1).any(axis=1))
    return ordered[firsts], np.diff(firsts, append=len(ordered))
