"""A connection's ends are joined by what survives NAT, and a deferred accept still has its arrival."""

import pytest

import bperf_gui
from tests.network import Socket, connection, remote_clients, thread_for_each
from tests.simulator import MS, Machine


def behind_nat(machine, address, port):
    """The caller's end and the callee's. The caller dials 10.96.0.1:443, and is seen as `address`:`port`."""
    caller, callee = Socket(machine, "10.0.0.2", 41000), Socket(machine, "10.0.0.3", 5432)
    caller.fd, callee.fd = 11, 12
    caller.peer, callee.peer = Socket(machine, "10.96.0.1", 443), Socket(machine, address, port)

    def through(end):
        def deliver(size, cpu):
            log = machine.recording
            log.event(machine.now, cpu, "net_dev_queue", skbaddr=0x1000, len=size)
            end.deliver(size, cpu, packet=0x1000)

        return deliver

    caller.peer.deliver, callee.peer.deliver = through(callee), through(caller)
    return caller, callee


@pytest.mark.parametrize("seen_as", [("10.0.0.2", 41000), ("10.0.0.1", 41000), ("10.0.0.1", 50123)])
def test_a_call_is_followed_into_its_back_end(tmp_path, seen_as):
    machine = Machine(4)
    caller, callee = behind_nat(machine, *seen_as)

    def asks(thread, _):
        yield from caller.send(thread)
        yield from caller.receive(thread)

    thread_for_each(machine, remote_clients(machine, 1, 8), asks)
    thread_for_each(machine, [callee], lambda thread, _: thread.sleep(20 * MS), "database", 900)
    machine.run().write(tmp_path / "load-1")
    largest = bperf_gui.analyze(tmp_path, cache=False).to_dict()["levels"][0]["time_ms"][0]
    assert (largest["process"], largest["kind"], largest["ms"]) == (
        "database",
        "timer",
        pytest.approx(20, abs=0.1),
    )


def test_data_that_establishes_its_socket_arrives_then(tmp_path):
    machine = Machine(2)
    client, server = connection(machine, 80, "192.0.2.7")
    client.on_data = lambda: None
    ends = {"sport": 80, "dport": client.port, "daddr_v6": client.address}
    machine.recording.event(1000, 1, "inet_sock_set_state", skaddr=1, newstate=1, **ends)

    def body(thread):
        yield from thread.sleep(8 * MS)
        yield from thread.call("accept", server.fd, fd=3)
        server.unread.append(50)
        yield from server.receive(thread)
        yield from server.send(thread)
        server.probe(0, 0)
        yield from thread.call("close", fd=server.fd)

    machine.start(body)
    with machine.run().open(tmp_path, requests="accept") as trace:
        (request,) = trace.requests().itertuples()
    assert (request.start_ns - request.arrived_ns) / 1e6 == pytest.approx(7, abs=0.1)
