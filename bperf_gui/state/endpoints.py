"""A connection's two ends in words: address, port and program."""

import ipaddress

import numpy as np

from bperf_gui.state.trace import Trace
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import FdKind


def peer_name(trace: Trace, descriptor: int) -> str:
    """Such as `postgres (127.0.0.1:5432)`. Empty where nothing is known of it."""
    if not 0 <= descriptor < len(trace.descriptors):
        return ""
    own = trace.descriptors[descriptor]
    place = endpoint_name(0, own["peer_port"])
    if own["connection"] == NULL:
        return place
    end = trace.connections[own["connection"]]
    place = "Unix socket" if end["unix"] else endpoint_name(end["peer_address"], end["peer_port"]) or place
    program = _program(trace, int(end["mirror"]), int(own["opened"]))
    return f"{program} ({place})" if program and place else program or place


def connection_name(trace: Trace, descriptor: int) -> str:
    """Such as `from nginx (127.0.0.1:34949) to port 8080`. Empty where neither end is known."""
    own, peer = trace.descriptors[descriptor], peer_name(trace, descriptor)
    port = own["local_port"] or (
        own["connection"] != NULL and trace.connections["local_port"][own["connection"]]
    )
    if own["kind"] == FdKind.ACCEPTED:
        return " ".join(filter(None, [peer and f"from {peer}", f"to port {port}" if port else ""]))
    return f"{'to' if own['kind'] == FdKind.CONNECTED else 'with'} {peer}" if peer else ""


def endpoint_name(address: int, port: int) -> str:
    # Of an IPv6 address only the last 32 bits are kept, which say nothing by themselves.
    if int(address) >> 24:
        return f"{ipaddress.IPv4Address(int(address))}:{port}"
    return f"port {port}" if port else ""


def _program(trace: Trace, connection: int, time_ns: int) -> str:
    """The one that has this end at about that time, as a later connection may have the same ports."""
    rows = np.flatnonzero(trace.descriptors["connection"] == connection)
    if connection == NULL or not len(rows):
        return ""
    nearest = rows[np.abs(trace.descriptors["opened"][rows].astype(float) - time_ns).argmin()]
    process = trace.descriptors["process"][nearest]
    return trace.process_names[process] if process >= 0 else ""


def crosses_a_link(trace: Trace) -> np.ndarray:
    """By descriptor, with a place for NULL: its peer has another address than its own."""
    ends = trace.connections
    is_far = np.append(
        (ends["local_address"] != ends["peer_address"]) & (ends["peer_address"] >> 24 != 127), False
    )
    return np.append(is_far[trace.descriptors["connection"]], False)
