"""Says which requests and calls have no name although names were recorded, and why."""

import numpy as np

from bperf_gui.behaviour.names.figures import peers_of
from bperf_gui.behaviour.names.table import Names, names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.names.file import UNSEEN_STATEMENT, Miss
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.names import UNNAMED_SHARE
from bperf_gui.tables.schema import NULL

_RESTART = "Restart their client during a warm-up run, or start it with `--server`."


def name_warnings(behaviour: Behaviour) -> list[str]:
    """They hold no figure, so that the levels of a study give each once."""
    service, names = behaviour.service, names_of(behaviour.service)
    warnings = list(names.exchanges.warnings)
    if not names.exchanges.were_recorded or not len(behaviour.rows):
        return warnings
    is_unnamed = names.of_requests[behaviour.rows] == NULL
    if is_unnamed.mean() > UNNAMED_SHARE:
        cause = _cause(behaviour.trace, names, behaviour.requests["descriptor"][is_unnamed], "local_port")
        warnings.append(f"{'Requests' if is_unnamed.all() else 'Some requests'} have no name: {cause}")
    trips, (peers, peer_of_trips) = service.round_trips.rows, peers_of(service)
    is_own = behaviour.front_rows(trips["request"]) != NULL
    for peer in np.unique(peer_of_trips[is_own]).tolist():
        rows = np.flatnonzero(is_own & (peer_of_trips == peer))
        is_unnamed = names.of_trips[rows] == NULL
        if is_unnamed.mean() > 0.5:  # A login takes several round trips, of which one has a name.
            cause = _cause(behaviour.trace, names, trips["descriptor"][rows[is_unnamed]], "peer_port")
            warnings.append(f"Calls to {peers[peer]} have no name: {cause}")
        elif (names.spelt(names.of_trips[rows]) == UNSEEN_STATEMENT).mean() > UNNAMED_SHARE:
            warnings.append(f"Statements for {peers[peer]} were prepared before the recording. {_RESTART}")
    return warnings


def _cause(trace: Trace, names: Names, descriptors: np.ndarray, port_column: str) -> str:
    counters = names.exchanges.counters
    connections = np.append(trace.descriptors["connection"], NULL)[descriptors]
    port = int(np.bincount(np.append(trace.connections[port_column], 0)[connections]).argmax())
    if np.append(trace.connections["unix"], False)[connections].mean() > 0.5:
        return "`--names` cannot read Unix sockets. Connect over TCP for the recording."
    if port in names.exchanges.encrypted_ports:
        advice = ", or keep a load tester's log of URLs in `results/`" if port_column == "local_port" else ""
        return f"port {port} speaks TLS. Turn that off for the recording{advice}."
    if counters.get(Miss.SKIPPED_PACKETS) or counters.get(Miss.OVER_LIMIT):
        return "there was too much traffic to name it all, so the names are a sample. Record a shorter run."
    if counters.get(Miss.BEGAN_EARLIER) and port_column == "local_port":
        return f"their connections sent the path or the statement only before the recording. {_RESTART}"
    return "`--names` reads HTTP, gRPC, PostgreSQL, MySQL and Redis, over TCP and in clear text."
