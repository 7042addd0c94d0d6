"""Puts the machines of a run in order, and each on the first one's clock."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.state.hosts.clocks import Sightings, fit_clock
from bperf_gui.state.hosts.matching import Ends, Packets, shared_connections, shared_packets, translated_peer
from bperf_gui.state.machines import Clock
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import duration
from bperf_gui.tables.state import FdKind

_Pair = tuple[int, int]


class Alignment(NamedTuple):
    """A host is known here by its place among those given."""

    order: list[int]
    """Callers before those whom they call."""
    clocks: dict[int, Clock]
    connections: dict[_Pair, np.ndarray]
    """For two hosts whose clocks are tied, both ways round: rows of each one's end of a connection."""
    warnings: list[str]


def align(names: Sequence[str], traces: Sequence[Trace]) -> Alignment:
    ends = [Ends(trace) for trace in traces]
    shared: dict[_Pair, np.ndarray] = {}
    for ours, theirs in itertools.combinations(range(len(traces)), 2):
        shared[ours, theirs] = shared_connections(ends[ours], ends[theirs])
        shared[theirs, ours] = shared[ours, theirs][:, ::-1]
    packets = {(a, b): shared_packets(ends[a], ends[b], rows) for (a, b), rows in shared.items()}
    counts = {(a, b): len(packets[a, b].left) + len(packets[b, a].left) for a, b in packets}
    order = _callers_first(traces, shared)
    clocks, warnings = {order[0]: Clock()}, list[str]()
    group = {order[0]: order[0]}  # hosts of one group have tied clocks
    while waiting := [host for host in order if host not in clocks]:
        host = max(waiting, key=lambda candidate: sum(counts[candidate, placed] for placed in clocks))
        if peers := [placed for placed in clocks if counts[host, placed]]:
            clocks[host], doubt = _fitted(host, peers, clocks, packets)
            group[host] = group[peers[0]]
            if doubt:
                warnings.append(f"the clock of {names[host]} {doubt}")
        else:
            clocks[host], group[host] = _guessed(traces[host], traces[order[0]]), host
            warnings.append(_unmatched(host, names, traces, shared, list(group)[:-1]))
    warnings += _translations(names, ends, shared)
    tied = {(a, b): rows for (a, b), rows in shared.items() if group[a] == group[b] and len(rows)}
    return Alignment(order, clocks, tied, warnings)


def _callers_first(traces: Sequence[Trace], shared: dict[_Pair, np.ndarray]) -> list[int]:
    calls = np.zeros((len(traces), len(traces)), np.int64)
    for (ours, theirs), rows in shared.items():
        ends, descriptors = traces[ours].connections[rows[:, 0]], traces[ours].descriptors
        connected, accepted = (
            np.isin(rows[:, 0], descriptors["connection"][descriptors["kind"] == kind])
            for kind in (FdKind.CONNECTED, FdKind.ACCEPTED)
        )
        # Of a connection older than the trace, the caller's port is nearly always the higher.
        calls[ours, theirs] = (connected | (~accepted & (ends["local_port"] > ends["peer_port"]))).sum()
    order, waiting = [], list(range(len(traces)))
    while waiting:
        order.append(
            min(waiting, key=lambda candidate: (not calls[candidate].any(), calls[waiting, candidate].sum()))
        )
        waiting.remove(order[-1])
    return order


def _fitted(
    host: int, peers: list[int], clocks: dict[int, Clock], packets: dict[_Pair, Packets]
) -> tuple[Clock, str]:
    """With what is doubtful about it, if anything."""
    sent = Sightings(
        np.concatenate([packets[host, peer].left for peer in peers]),
        np.concatenate([clocks[peer].convert(packets[host, peer].arrived) for peer in peers]),
    )
    received = Sightings(
        np.concatenate([packets[peer, host].arrived for peer in peers]),
        np.concatenate([clocks[peer].convert(packets[peer, host].left) for peer in peers]),
    )
    clock, is_consistent = fit_clock(sent, received)
    if clock.error_ns is None:
        return clock, "is bounded from one side only, as packets were matched in one direction"
    doubt = (
        f"fits no steady drift, so packets seem to arrive up to {duration(clock.error_ns)} before "
        "they leave; was it set during the run?"
    )
    inherited = [clocks[peer].error_ns for peer in peers]
    error = None if None in inherited else clock.error_ns + max(offset or 0 for offset in inherited)
    return clock._replace(error_ns=error), "" if is_consistent else doubt


def _guessed(trace: Trace, first: Trace) -> Clock:
    overlap = trace.start_ns < first.end_ns and first.start_ns < trace.end_ns
    return Clock(trace.start_ns, 0 if overlap else first.start_ns - trace.start_ns, error_ns=None)


def _unmatched(
    host: int,
    names: Sequence[str],
    traces: Sequence[Trace],
    shared: dict[_Pair, np.ndarray],
    others: list[int],
) -> str:
    blind = [names[machine] for machine in (host, *others) if not len(traces[machine].transfers)]
    if blind:
        cause = f"no TCP traffic is seen on {' or '.join(blind)}, so check that TCP's events were recorded"
    elif any(len(shared[host, other]) for other in others):
        cause = (
            "their connections are older than the traces and too regular to tell one message from the next"
        )
    else:
        cause = "they were not recorded at the same time, or a NAT or a proxy stands between them"
    return (
        f"{names[host]} shares no packet with {', '.join(names[other] for other in others)}: {cause}. "
        "Their clocks are not brought together, and paths between them end in `network`"
    )


def _translations(names: Sequence[str], ends: list[Ends], shared: dict[_Pair, np.ndarray]) -> list[str]:
    unmatched = [own.rows for own in ends]
    for (ours, _), rows in shared.items():
        unmatched[ours] = np.setdiff1d(unmatched[ours], rows[:, 0])
    return [
        f"what {names[ours]} sends to {peer} seems to reach {names[theirs]} with a translated address, so "
        "those paths end in `network`; connect to the machine's own address to follow them"
        for ours, theirs in shared
        if (peer := translated_peer(ends[ours], ends[theirs], unmatched[ours], unmatched[theirs]))
    ]
