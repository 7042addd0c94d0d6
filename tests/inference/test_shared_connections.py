"""Clients that share one connection, to a server that calls no back end: no request can be told."""

import pytest

import bperf_gui
from tests.network import SERVER_PORT, connection
from tests.simulator import MS, Lock, Machine, indicator

ID = "execution-serialization"


def study(folder, work, cpus):
    """One reader hands each question to a worker of its own, which answers on the same connection."""
    for load in 1, 2, 4, 8:
        machine, lock = Machine(cpus), Lock(0x4040)
        client, server = connection(machine, SERVER_PORT, "192.0.2.7")
        left = iter(range(11 * load))

        def answered(machine=machine, server=server, left=left):
            if next(left, None) is not None:
                machine.later(200, lambda: server.deliver(50))

        client.on_data = answered

        def serve(thread, server=server, lock=lock):
            yield from work(thread, lock)
            yield from server.send(thread)

        def read(thread, machine=machine, server=server, serve=serve):
            while True:
                yield from server.receive(thread)
                machine.start(serve)

        machine.start(read)
        for number in range(load):
            machine.later(MS + 1300 * number, lambda server=server: server.deliver(50))
        machine.run().write(folder / f"load-{load}")
    return bperf_gui.analyze(folder, cache=False)


@pytest.mark.parametrize(
    ("work", "cpus", "verdict", "blamed"),
    [
        (lambda thread, _: thread.sleep(10 * MS), 8, "not-detected", []),
        (lambda thread, _: thread.compute(10 * MS), 2, "detected", [("cpu", 2)]),
        (lambda thread, lock: lock.hold(thread, thread.sleep(10 * MS)), 8, "cannot-tell", []),
    ],
)
def test_the_resources_give_the_verdict_and_no_latency_is_made_up(tmp_path, work, cpus, verdict, blamed):
    analysis = study(tmp_path, work, cpus)
    found, top = indicator(analysis, ID), analysis.to_dict()["levels"][-1]
    assert found["verdict"] == verdict
    assert [(resource["kind"], resource["lanes"]) for resource in found["resources"]] == blamed
    assert [top[figure] for figure in ("latency_ms", "response_ms", "throughput_per_s")] == [None] * 3
    assert "inseparable-requests" in [counter["name"] for counter in top["counters"] if counter["raised"]]
    assert analysis.verdicts["hiccups"] == "cannot-tell"
