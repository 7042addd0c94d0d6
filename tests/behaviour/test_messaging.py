"""The messaging projection from TCP's own events, on built traces."""

import bperf_gui
from tests.builder import Recording
from tests.simulator import indicator

ESTABLISHED, CLOSE = 1, 7


def client():
    log = Recording()
    log.thread(10, "shop")
    log.switch(1, 0, 10)
    return log


def test_a_retransmission_goes_to_the_request_whose_connection_it_is(tmp_path):
    log = client()
    for start, port, repeats in (10, 40001, 0), (50, 40002, 3):
        ports = {"skaddr": 0x8000, "sport": port, "dport": 80}
        log.call(start, 0, "socket", 5, family=2, type=1)
        log.enter(start + 1, 0, "connect", fd=5)
        log.event(start + 2, 0, "inet_sock_set_state", newstate=ESTABLISHED, **ports)
        log.leave(start + 3, 0, "connect")
        log.call(start + 4, 0, "sendto", 100, fd=5)
        for repeat in range(repeats):
            log.event(start + 10 + repeat, 1, "tcp_retransmit_skb", **ports)
        log.call(start + 20, 0, "close", fd=5)
    level = bperf_gui.analyze(log.write(tmp_path / "trace")).to_dict()["levels"][0]
    assert level["totals"]["retransmissions"] == 3
    assert level["messaging"]["retransmissions"]["mean"] == 1.5
    assert level["messaging"]["connection_lifetime_ms"]["mean"] == 0.019


def test_without_calls_sends_come_from_tcp_sendmsg_and_count_by_connection(tmp_path):
    for load in 1, 2:
        log = client()
        for connection in range(load):
            start = 100 * connection + 10
            for send in range(30):
                log.event(start + send, 0, "tcp_sendmsg", sk=0x8000, size=64)
            log.event(start + 50, 0, "inet_sock_set_state", skaddr=0x8000, newstate=CLOSE, sport=1, dport=80)
        log.write(tmp_path / f"load-{load}")
    analysis = bperf_gui.analyze(tmp_path)
    found = indicator(analysis, "small-message-overhead")
    assert found["verdict"] == "detected"
    assert found["details"] == {"avoidable_sends": 29, "payload_bytes": 64, "unit": "connection"}
    assert analysis.levels()["connection_bytes_sent_mean"].tolist() == [30 * 64] * 2
