"""Calls that share one connection to their back end, and calls that another thread makes for a request."""

from collections import deque

import pytest

import bperf_gui
from tests.builder import FUTEX_WAIT, FUTEX_WAKE
from tests.network import connection, event_loop, proxy, remote_clients, thread_for_each
from tests.simulator import MS, Lock, Machine, indicator

ID = "execution-serialization"


def studied(folder, build):
    for load in 1, 2, 4, 8:
        machine = Machine(16)
        build(machine, remote_clients(machine, load, 12))
        machine.run().write(folder / f"load-{load}")
    analysis = bperf_gui.analyze(folder, cache=False)
    top = analysis.to_dict()["levels"][-1]
    assert top["latency_ms"] == pytest.approx(sum(machine.latencies) / len(machine.latencies) / MS, rel=0.02)
    first = indicator(analysis, ID)["resources"][:1]
    return [(blamed["process"], blamed["kind"], blamed["lanes"]) for blamed in first], top


def gateway(machine, clients, upstream):
    """It passes each question on at once."""
    waiting = deque()

    def handle(thread, socket):
        if socket is not upstream:
            waiting.append(socket)
        yield from (waiting.popleft() if socket is upstream else upstream).send(thread)

    event_loop(machine, [*clients, upstream], handle, "gateway", 900)


def thread_for_each_call(machine, socket, work):
    def serve(thread):
        yield from work(thread)
        yield from socket.send(thread)

    def read(thread):
        while True:
            yield from socket.receive(thread)
            machine.start(serve, "prices", 800)

    machine.start(read, "prices", 800)


@pytest.mark.parametrize(("lanes", "blamed"), [(1, [("prices", "futex", 1)]), (16, [])])
def test_a_limit_behind_a_shared_connection_is_the_back_ends(tmp_path, lanes, blamed):
    def build(machine, clients):
        (upstream, served), lock = connection(machine, 7000), Lock(0x4040, lanes)
        gateway(machine, clients, upstream)
        thread_for_each_call(machine, served, lambda thread: lock.hold(thread, thread.sleep(10 * MS)))

    found, top = studied(tmp_path, build)
    assert found == blamed
    in_back_end = sum(part["ms"] for part in top["time_ms"] if part["process"] == "prices")
    assert in_back_end > 0.95 * top["latency_ms"]


def test_a_back_end_that_takes_one_question_at_a_time_has_one_worker(tmp_path):
    def build(machine, clients):
        upstream, served = connection(machine, 7000)
        gateway(machine, clients, upstream)
        thread_for_each(machine, [served], lambda thread, _: thread.sleep(10 * MS), "prices", 800)

    assert studied(tmp_path, build)[0] == [("prices", "thread", 1)]


def test_a_pool_of_one_connection_is_not_taken_for_a_shared_one(tmp_path):
    def build(machine, clients):
        upstream, served = connection(machine, 7000)
        proxy(machine, clients, [upstream])
        thread_for_each(machine, [served], lambda thread, _: thread.sleep(10 * MS), "prices", 800)

    assert studied(tmp_path, build)[0] == [("proxy", "connections", 1)]


class Mailbox:
    """A thread sleeps on a futex of its own until another leaves it a note."""

    def __init__(self, address):
        self.address, self.sleeper, self.is_full = address, None, False

    def take(self, thread):
        if not self.is_full:
            thread.log.enter(*thread.here, "futex", uaddr=self.address, op=FUTEX_WAIT, val=0)
            self.sleeper = thread
            yield None
            thread.log.leave(*thread.here, "futex")
        self.is_full = False

    def put(self, thread):
        self.is_full, sleeper, self.sleeper = True, self.sleeper, None
        if sleeper:
            thread.log.enter(*thread.here, "futex", uaddr=self.address, op=FUTEX_WAKE, val=1)
            thread.log.wake(*thread.here, sleeper.tid)
            thread.machine.make_runnable(sleeper)
            yield 2
            thread.log.leave(*thread.here, "futex", 1)


def test_a_call_that_another_thread_makes_leads_to_the_back_end(tmp_path):
    def pair(machine, client, lock):
        upstream, served = connection(machine, 7000)
        task, result = Mailbox(0x100 * client.fd), Mailbox(0x100 * client.fd + 0x80)

        def fetch(thread):
            while True:
                yield from task.take(thread)
                yield from upstream.send(thread)
                yield from upstream.receive(thread)
                yield from result.put(thread)

        def handle(thread, _):
            yield from task.put(thread)
            yield from result.take(thread)

        machine.start(fetch, "cache", 900)
        thread_for_each(machine, [client], handle, "cache", 900)
        thread_for_each(
            machine, [served], lambda thread, _: lock.hold(thread, thread.sleep(10 * MS)), "prices", 800
        )

    def build(machine, clients):
        lock = Lock(0x4040)
        for client in clients:
            pair(machine, client, lock)

    assert studied(tmp_path, build)[0] == [("prices", "futex", 1)]
