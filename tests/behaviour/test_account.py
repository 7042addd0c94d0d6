"""One account of a request's time, on services whose answers are known by construction."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bperf_gui
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.behaviour.waits.paths import lengths, sums
from bperf_gui.behaviour.waits.resources import LOCKS
from bperf_gui.gui.details.request import wait_section
from bperf_gui.report.records import request_columns
from bperf_gui.study.single import opened_behaviour
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import duration
from tests.network import connection, event_loop, proxy, remote_clients, thread_for_each
from tests.simulator import MS, Lock, Machine, indicator

ID = "execution-serialization"


def study(folder, set_up, loads=(1, 2, 4, 8), cpus=8):
    for load in loads:
        machine = Machine(cpus)
        set_up(machine, remote_clients(machine, load, 8))
        machine.run().write(folder / f"load-{load}")
    return bperf_gui.analyze(folder, cache=False)


def limit(analysis):
    first = indicator(analysis, ID)["resources"][0]
    return first["process"], first["kind"], first["lanes"]


def parts(analysis):
    return {
        (part["process"], part["kind"]): part["ms"] for part in analysis.to_dict()["levels"][-1]["time_ms"]
    }


def behind_a_proxy(handle, upstreams=None):
    def set_up(machine, clients):
        pairs = [connection(machine, 8000) for _ in range(upstreams or len(clients))]
        thread_for_each(machine, [server for _, server in pairs], handle(), "app")
        proxy(machine, clients, [client for client, _ in pairs])

    return set_up


def sleeps():
    return lambda thread, _: thread.sleep(20 * MS)


def locks():
    lock = Lock(0x4040)
    return lambda thread, _: lock.hold(thread, thread.sleep(20 * MS))


def test_an_event_loops_work_for_others_is_a_wait_in_the_socket(tmp_path):
    def handle(thread, socket):
        yield from thread.compute(10 * MS)
        yield from socket.send(thread)

    machines = []

    def set_up(machine, clients):
        machines.append(machine)
        event_loop(machine, clients, handle)

    analysis = study(tmp_path, set_up)
    assert analysis.levels()["response_ms"].tolist() == pytest.approx([10] * 4, rel=0.01)
    logged = [np.mean(machine.latencies) / MS for machine in machines]
    assert analysis.levels()["latency_ms"].tolist() == pytest.approx(logged, rel=0.001)
    assert logged[-1] > 60
    assert parts(analysis)["server", "running"] == pytest.approx(10, rel=0.01)
    assert limit(analysis) == ("server", "thread", 1)
    assert "off the event loop" in indicator(analysis, ID)["remedy"]


def test_the_blame_goes_through_the_proxy_to_the_lock_behind_it(tmp_path):
    analysis = study(tmp_path, behind_a_proxy(locks))
    assert analysis.process == "proxy"
    assert limit(analysis) == ("app", "futex", 1)
    assert parts(analysis)["app", "timer"] == pytest.approx(20, rel=0.01)


def test_a_proxy_that_sends_the_next_question_before_the_answer_is_followed_by_the_way_back(tmp_path):
    analysis = study(tmp_path, behind_a_proxy(sleeps, upstreams=2))
    assert limit(analysis) == ("proxy", "connections", 2)
    assert parts(analysis)["app", "timer"] == pytest.approx(20, rel=0.01)


def test_a_healthy_proxy_is_not_blamed_for_what_lies_behind_it(tmp_path):
    assert study(tmp_path, behind_a_proxy(sleeps)).verdicts[ID] == "not-detected"


def test_a_lock_that_is_released_after_the_answer_has_one_lane(tmp_path):
    def set_up(machine, clients):
        lock = Lock(0x4040)
        lock._expected = 0  # not a mutex by its call, so only the hand-over tells

        def answer(thread, socket):
            yield from thread.sleep(20 * MS)
            yield from socket.send(thread)
            yield from thread.compute(50)

        def body(thread, socket):
            while True:
                yield from socket.receive(thread)
                yield from lock.hold(thread, answer(thread, socket))

        for socket in clients:
            machine.start(lambda thread, socket=socket: body(thread, socket))

    assert limit(study(tmp_path, set_up)) == ("server", "futex", 1)


def test_two_tiers_of_one_name_are_told_apart(tmp_path):
    def set_up(machine, clients):
        def handle(thread, socket):
            yield from upstream[socket].send(thread)
            yield from upstream[socket].receive(thread)

        def block(thread, socket):
            yield from thread.sleep(20 * MS)
            yield from socket.send(thread)

        pairs = [connection(machine, 8000) for _ in clients]
        upstream = {socket: client for socket, (client, _) in zip(clients, pairs, strict=True)}
        thread_for_each(machine, clients, handle, "python3")
        event_loop(machine, [server for _, server in pairs], block, "python3", 900)

    analysis = study(tmp_path, set_up)
    assert analysis.levels()["requests"].tolist() == [8, 16, 32, 64]
    assert limit(analysis) == ("python3", "thread", 1)


@pytest.mark.parametrize(("cpus", "blamed"), [(2, ("cpu", 2)), (3, ("thread", 2))])
def test_event_loops_that_compute_are_the_limit_only_while_a_cpu_is_idle(tmp_path, cpus, blamed):
    def handle(thread, socket):
        yield from thread.compute(10 * MS)
        yield from socket.send(thread)

    def set_up(machine, clients):
        for half in clients[::2], clients[1::2]:
            event_loop(machine, half, handle)
        for cpu in range(cpus):
            machine.recording.switch(0, cpu, 0)

    assert limit(study(tmp_path, set_up, cpus=cpus))[1:] == blamed


def test_an_answer_that_only_an_acknowledgement_releases_leaves_then(tmp_path):
    """The client is on another machine, so only the socket's sequence number shows it."""

    def set_up(machine, clients):
        def body(thread, socket):
            while True:
                yield from socket.receive(thread)
                yield from thread.send(socket.fd, 80)
                socket.sent += 80
                yield from thread.send(socket.fd, 200)
                machine.later(40 * MS, lambda: acknowledge(socket))

        def acknowledge(socket):
            socket.probe(0, 0)
            socket.sent += 200
            machine.later(100, lambda: socket.probe(0, 0))
            socket.peer.on_data()

        for socket in clients:
            machine.start(lambda thread, socket=socket: body(thread, socket))

    analysis = study(tmp_path, set_up, (1, 2))
    assert analysis.verdicts["delayed-answer"] == "detected"
    assert analysis.levels()["latency_ms"].tolist() == pytest.approx([40, 40], rel=0.01)


def test_without_tcp_events_the_latency_is_null_and_the_gap_is_named(sample):
    analysis = bperf_gui.analyze(sample("three-lanes-ftrace-text"))
    assert analysis.to_dict()["levels"][-1]["latency_ms"] is None
    assert any("before they are read is left out" in warning for warning in analysis.warnings)
    assert analysis.verdicts["delayed-answer"] == "cannot-tell"


def test_a_level_whose_requests_take_far_more_cpu_time_is_flagged(tmp_path):
    def set_up(machine, clients):
        work = 30 * MS if len(clients) == 8 else 10 * MS
        thread_for_each(machine, clients, lambda thread, _: thread.compute(work))

    assert [warning[:35] for warning in study(tmp_path, set_up).warnings] == [
        "Load 8: a request takes 30 ms of CP"
    ]


def assert_one_account(behaviour):
    service, account = behaviour.service, behaviour.account
    assert len(behaviour.requests)
    assert sum(account.totals.values()) == behaviour.latencies.sum()
    for row in range(0, len(behaviour.requests), len(behaviour.requests) // 8 + 1):
        (arrived, answered), segments, stages = (
            behaviour.life(row),
            behaviour.path(row),
            service.stages.of(row),
        )
        for pieces in segments, stages:
            assert np.array_equal(pieces["start"][1:], pieces["end"][:-1])
            assert (lengths(pieces) > 0).all()
        assert (segments["start"][0], segments["end"][-1]) == (arrived, answered)
        assert stages["start"][0] <= arrived and answered <= stages["end"][-1]
        on_path = {
            service.resources[number]: time for number, time in sums(segments["resource"], segments).items()
        }
        assert on_path == {one: time for one in account.totals if (time := account.by_request(one)[row])}
        shown = [fact.value.split(" · ")[0] for fact in wait_section(behaviour, row).facts]
        times, listed = list(on_path.values()), len(shown) - 1
        assert shown == [duration(time) for time in (*times[:listed], sum(times[listed:]))]
        if not len(service.round_trips.rows):
            on_locks = sum(time for one, time in on_path.items() if one.kind in LOCKS)
            assert request_columns(behaviour)["lock_wait_ns"][row] == on_locks


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6), load=st.integers(1, 6), cpus=st.integers(1, 4), upstreams=st.integers(0, 4)
)
def test_segments_tile_each_request_and_all_views_agree(tmp_path_factory, seed, load, cpus, upstreams):
    chance, machine = random.Random(seed), Machine(cpus)
    shared = [Lock(0x1000), Lock(0x2000, 2)]

    def handle(thread, _):
        for _ in range(chance.randint(1, 3)):
            work = chance.choice([thread.sleep, thread.compute])(chance.uniform(0.1, 8) * MS)
            yield from chance.choice(shared).hold(thread, work) if chance.random() < 0.6 else work

    clients = remote_clients(machine, load, 6)
    if upstreams:
        behind_a_proxy(lambda: handle, upstreams)(machine, clients)
    else:
        thread_for_each(machine, clients, handle)
    folder = machine.run().write(tmp_path_factory.mktemp("random") / "trace")
    with opened_behaviour(
        folder, Named("proxy" if upstreams else "server"), "message", "auto", False, Progress()
    ) as found:
        assert len(found.requests) == 6 * load
        assert (np.diff(found.service.round_trips.offsets)[: 6 * load] == bool(upstreams)).all()
        assert_one_account(found)


def test_the_views_agree_on_three_real_tiers(sample):
    with opened_behaviour(
        sample("three-tiers-hot-row") / "load-8.txt", Named(), None, "auto", True, Progress()
    ) as found:
        assert_one_account(found)


@pytest.mark.parametrize("tier", ["nginx", "gunicorn", "postgres"])
def test_any_tier_can_be_studied_and_has_each_of_the_clients_requests(sample, tier):
    with opened_behaviour(
        sample("three-tiers-hot-row") / "load-8.txt", Named(tier), None, "auto", True, Progress()
    ) as found:
        assert len(found.requests) == 48
        assert_one_account(found)
