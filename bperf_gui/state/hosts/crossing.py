"""Makes traffic between hosts look as it does over loopback: each receive has its send, and its waker."""

from collections import defaultdict

import numpy as np

from bperf_gui.state.machines import Hosts
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import Grouped, among, rows_at
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import SOCKET_WAITS, Cause, FdKind, State, Wait

_LONGEST_FLIGHT_NS = 2**31 - 1


def name_remote_wakers(tables: dict[str, np.ndarray], hosts: Hosts) -> None:
    """A wait that a packet from another host ended gets its sender as the waker."""
    spans, messages, descriptors = (
        Grouped(tables["spans"], tables["spans_offsets"]),
        tables["messages"],
        tables["descriptors"],
    )
    accepted = rows_at(
        descriptors,
        np.flatnonzero((descriptors["kind"] == FdKind.ACCEPTED) & (descriptors["connection"] != NULL)),
    )
    connected = rows_at(
        descriptors,
        np.flatnonzero((descriptors["kind"] == FdKind.CONNECTED) & (descriptors["connection"] != NULL)),
    )
    if len(connected):
        connected = rows_at(connected, np.lexsort((connected["opened"], connected["connection"])))
        mirrors = tables["connections"]["mirror"][accepted["connection"]]
        callers = rows_at(
            connected, connected["connection"].searchsorted(mirrors).clip(max=len(connected) - 1)
        )
        # Where ports were reused, only the first connection is followed; the others' data still is.
        same = (callers["connection"] == mirrors) & (callers["opened"] != MISSING)
        senders = np.where(same, callers["opener"], NULL)
        _name(
            spans,
            hosts,
            accepted["opener"],
            callers["opened"],
            accepted["opened"],
            senders,
            callers["opened"],
        )
    receives = rows_at(messages, np.flatnonzero(messages["source"] != NULL))
    sends = rows_at(messages, receives["source"])
    _name(
        spans, hosts, receives["thread"], receives["wire"], receives["end"], sends["thread"], sends["start"]
    )


def _name(
    spans: Grouped,
    hosts: Hosts,
    threads: np.ndarray,
    earliest: np.ndarray,
    latest: np.ndarray,
    senders: np.ndarray,
    sent: np.ndarray,
) -> None:
    """Of each thread, the wait that is under way at `earliest` and over by `latest`."""
    remote = (senders >= 0) & (threads >= 0) & (hosts.of_threads(threads) != hosts.of_threads(senders))
    rows = spans.latest(np.where(remote, threads, NULL), earliest)
    at = np.flatnonzero(rows >= 0)
    waits = rows_at(spans.rows, rows[at])
    at = at[
        (waits["state"] == State.BLOCKED)
        & among(waits["wait"], (*SOCKET_WAITS, Wait.POLL))
        & among(waits["cause"], (Cause.NETWORK, Cause.INTERRUPT))
        & (waits["end"] >= earliest[at])
        & (waits["end"] <= latest[at])
    ]
    # Of several packets during one wait, the first ended it.
    at = at[np.argsort(earliest[at], kind="stable")]
    ended, first = np.unique(rows[at], return_index=True)
    spans.rows["waker"][ended], spans.rows["cause"][ended] = senders[at[first]], Cause.NETWORK
    spans.rows["flight"][ended] = (spans.rows["end"][ended] - sent[at[first]]).clip(0, _LONGEST_FLIGHT_NS)


def distinct_names(trace: Trace, names: list[str]) -> list[str]:
    """By process. A program is known by its name, so one that plays several parts gets `name@host`.

    Those that the same programs call are replicas, and stay one program.
    """
    messages, hosts = trace.messages, trace.hosts
    receivers = trace.process_of(messages["thread"])
    of_process = hosts.of_processes(np.arange(len(names))).tolist()
    ends = rows_at(trace.descriptors, messages["descriptor"])
    serving = (ends["kind"] == FdKind.ACCEPTED) | (
        (ends["kind"] != FdKind.CONNECTED) & (ends["local_port"] < ends["peer_port"])
    )
    asked = serving & (messages["source"] != NULL)
    senders = np.where(asked, receivers[messages["source"]], NULL)
    callers: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key in np.unique(receivers.astype(np.int64) * (len(names) + 1) + senders + 1).tolist():
        process, sender = divmod(key, len(names) + 1)
        if process >= 0:
            callers[names[process]][of_process[process]] |= {names[sender - 1]} if sender else set()
    renamed = {}
    for name, by_host in callers.items():
        parts: dict[frozenset[str], list[int]] = defaultdict(list)
        for host in sorted(by_host):
            parts[frozenset(by_host[host])].append(host)
        for called_by, replicas in list(parts.items())[1:]:
            for host in replicas if name and called_by else ():
                renamed[name, host] = f"{name}@{'+'.join(map(hosts.name, replicas))}"
    return [renamed.get((name, host), name) for name, host in zip(names, of_process, strict=True)]
