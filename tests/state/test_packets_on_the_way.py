"""Connections, where LTTng shows a packet on every device, and where Perfetto shows no address.

In each LTTng trace a client in one container asks a server in another ten times, and each question takes
10 ms on its way. In `delayed` they share a bridge. In `masqueraded` both addresses and ports are rewritten.
"""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.formats.test_perfetto import bundle, serialized
from tests.opening import state_of


@pytest.mark.parametrize("name", ["delayed"])
def test_a_packet_counts_where_it_sets_out_and_where_it_ends_up(tmp_path, name):
    subprocess.run(
        ["tar", "-xf", Path(__file__).parent / "data/bridged.tar.xz", "-C", tmp_path, name], check=True
    )
    trace = state_of(tmp_path / name)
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
