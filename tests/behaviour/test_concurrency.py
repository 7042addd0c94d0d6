"""One trace, divided by the load that is offered."""

import random

import pytest

import bperf_gui
from tests.simulator import MS, Machine, serve


def levels(machine, folder):
    analysis = bperf_gui.analyze(machine.run().write(folder / "trace"), split=True, cache=False)
    return analysis.levels()


def test_a_steady_load_is_one_level_however_many_requests_are_under_way(tmp_path):
    machine, chance = Machine(16), random.Random(1)
    serve(machine, 8, 100, lambda thread, *_: thread.sleep(chance.expovariate(1 / MS) + 10), think=MS)

    found = levels(machine, tmp_path)

    assert len(found) == 1 and found["requests"].sum() > 700


def test_clients_that_do_not_wait_for_answers_are_counted_by_their_rate(tmp_path):
    machine, time = Machine(4), 0

    def request(thread):
        yield from thread.call("accept", thread.tid, fd=3)
        yield from thread.sleep(2 * MS)
        yield from thread.call("close", fd=thread.tid)

    for rate in 50, 100, 200:
        for _ in range(200):
            time += 1000 * MS // rate
            machine.later(time, lambda: machine.start(request))

    found = levels(machine, tmp_path)

    assert found["load"].tolist() == [50, 100, 200]
    assert found["throughput_per_s"].tolist() == pytest.approx([50, 100, 200], rel=0.03)
