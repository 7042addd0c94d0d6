"""Joins the two ends of connections whose addresses are rewritten on the way."""

import numpy as np

from bperf_gui.state.tcp import packets_with_data, probes_with_data
from bperf_gui.tables.aliases import ConnectionRows, DescriptorRows
from bperf_gui.tables.arrays import Grouped, among, rows_at
from bperf_gui.tables.kinds import OUTPUT_OPS
from bperf_gui.tables.schema import NULL


def join_rewritten_ends(
    sightings: np.ndarray, calls: Grouped, descriptors: np.ndarray, connections: ConnectionRows
) -> None:
    """Fills in `mirror` where the two ends do not name each other."""
    if np.count_nonzero(connections["mirror"] == NULL) > 1:
        _join(connections, *_by_caller(connections))
        _join(connections, *_by_packet(sightings, calls, descriptors, connections))
        _join(connections, *_by_sequence(sightings, connections))


def _join(connections: ConnectionRows, these: np.ndarray, those: np.ndarray) -> None:
    """An end with two different partners stays alone."""
    count = len(connections)
    pairs = np.unique(np.minimum(these, those).astype(np.int64) * count + np.maximum(these, those))
    these, those = np.divmod(pairs, count)
    partners = np.bincount(np.append(these, those), minlength=count)
    sure = (partners[these] == 1) & (partners[those] == 1)
    connections["mirror"][these[sure]], connections["mirror"][those[sure]] = those[sure], these[sure]


def _by_caller(connections: ConnectionRows) -> tuple[np.ndarray, np.ndarray]:
    """A published port or a service address changes only the callee's address and port."""
    alone = np.flatnonzero((connections["mirror"] == NULL) & (connections["local_address"] != 0))
    own, peer = (
        connections[f"{end}_address"][alone].astype(np.int64) << 16 | connections[f"{end}_port"][alone]
        for end in ("local", "peer")
    )
    order = np.argsort(own, kind="stable")
    first, last = (own[order].searchsorted(peer, side) for side in ("left", "right"))
    callees = np.flatnonzero(last - first == 1)
    return alone[callees], alone[order[first[callees]]]


def _by_packet(
    sightings: np.ndarray, calls: Grouped, descriptors: DescriptorRows, connections: ConnectionRows
) -> tuple[np.ndarray, np.ndarray]:
    """Masquerading changes the caller's too. But veth and bridges deliver inside the sender's own call."""
    alone = np.append(connections["mirror"] == NULL, False)
    taken_in = probes_with_data(sightings) & (sightings["thread"] >= 0) & alone[sightings["connection"]]
    probes = sightings[taken_in]
    rows = calls.latest(probes["thread"], probes["time"])
    probes, sends = probes[rows >= 0], rows_at(calls.rows, rows[rows >= 0])
    senders = np.append(descriptors["connection"], NULL)[sends["descriptor"]]
    fits = among(sends["op"], OUTPUT_OPS) & (sends["end"] >= probes["time"]) & alone[senders]
    fits &= (senders != probes["connection"]) & (sends["result"] >= probes["size"])
    return senders[fits], probes["connection"][fits]


def _by_sequence(sightings: np.ndarray, connections: ConnectionRows) -> tuple[np.ndarray, np.ndarray]:
    """LTTng shows a packet's sequence number at both ends."""
    alone = connections["mirror"][sightings["connection"]] == NULL
    sent, received = (sightings[alone & chosen] for chosen in packets_with_data(sightings))
    keys = (packets["sequence"].astype(np.int64) << 20 | packets["size"] for packets in (sent, received))
    _, left, arrived = np.intersect1d(*keys, return_indices=True)
    senders, receivers = sent["connection"][left], received["connection"][arrived]
    return senders[senders != receivers], receivers[senders != receivers]
