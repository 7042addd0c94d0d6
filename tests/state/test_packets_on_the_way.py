"""Connections, where LTTng shows a packet on every device, and where Perfetto shows no address.

In the LTTng trace, a client in one container asks a server in another ten times, through a bridge. Each
question takes 10 ms on its way.
"""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.tables.kinds import Kind
from tests.formats.test_perfetto import bundle, serialized
from tests.opening import state_of

CLIENT, SERVER = bytes([198, 51, 100, 3]), bytes([198, 51, 100, 2])


def masquerade(kernel):
    """Each end now sees another address and port of the other. A packet shows twice on either side."""
    trace, files = state_of(kernel, with_events=True), sorted(kernel.glob("kernel_*"))
    content, sightings = bytearray(b"".join(file.read_bytes() for file in files)), Counter()
    for event in trace.events[np.isin(trace.events["kind"], (Kind.PACKET_OUT, Kind.PACKET_IN))]:
        start = int(event["place"]) // 8
        addresses = re.compile(re.escape(CLIENT + SERVER) + b"|" + re.escape(SERVER + CLIENT))
        if found := addresses.search(content, start, start + 100):
            at, header = found.start(), bytes(content[found.start() : found.start() + 24])
            is_near_sender, sightings[header] = sightings[header] % 4 < 2, sightings[header] + 1
            content[at + (7 if is_near_sender else 3)] += 100
            content[at + (12 if is_near_sender else 10)] ^= 1
    for file in files:
        size = file.stat().st_size
        file.write_bytes(content[:size])
        del content[:size]


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_packet_counts_where_it_sets_out_and_where_it_ends_up(tmp_path, is_rewritten):
    subprocess.run(["tar", "-xf", Path(__file__).parent / "data/bridged.tar.xz", "-C", tmp_path], check=True)
    if is_rewritten:
        masquerade(tmp_path / "delayed/kernel")
    trace = state_of(tmp_path / "delayed")
    client, server = trace.connections[:2]
    assert (client["peer_port"] != server["local_port"]) == is_rewritten
    assert (server["peer_address"] != client["local_address"]) == is_rewritten
    assert trace.connections["mirror"].tolist() == [1, 0, 3, 2]
    assert np.count_nonzero(trace.transfers["size"]) == 40
    received = trace.messages[~trace.messages["sent"]]
    assert len(received) == 20 and (received["source"] >= 0).all()
    flights_ms = (received["wire"] - trace.messages["wire"][received["source"]]) / 1e6
    are_questions = received["size"] == 100
    assert flights_ms[are_questions].min() > 10 and flights_ms[~are_questions].min() > 0
    assert np.median(flights_ms[~are_questions]) < 2


def test_perfettos_connections_go_by_their_ports(tmp_path):
    def probe(time, local, peer, size):
        values = {"sport": local, "dport": peer, "data_len": size, "snd_nxt": 1, "sock_cookie": local + peer}
        fields = [{"name": name, "uint_value": value} for name, value in values.items()]
        return {"timestamp": time, "pid": 7, "generic": {"event_name": "tcp_probe", "field": fields}}

    probes = probe(1, 80, 40_001, 100), probe(2, 80, 40_002, 200), probe(3, 40_001, 80, 300)
    (tmp_path / "trace").write_bytes(serialized(bundle(0, *probes)))
    trace = state_of(tmp_path / "trace")
    ends = trace.connections[["local_port", "peer_port", "mirror"]].tolist()
    assert ends == [(80, 40_001, 2), (80, 40_002, -1), (40_001, 80, 0)]
    arrived = trace.transfers[~trace.transfers["outgoing"]]
    assert arrived[["connection", "size"]].tolist() == [(0, 100), (1, 200), (2, 300)]
