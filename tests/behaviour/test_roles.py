"""What is no request of the load, and what the counters say of it."""

import pytest

import bperf_gui
from tests.network import connection, remote_clients, thread_for_each
from tests.simulator import MS, Machine


def scripted(machine, *steps, pid=100):
    """A further connection of the server: ("<", size), (">", size) or a pause in microseconds."""
    client, server = connection(machine, 80, "192.0.2.9")
    client.on_data = lambda: None

    def body(thread):
        yield from thread.call("accept", server.fd, fd=3)
        for step in steps:
            if isinstance(step, int):
                yield from thread.sleep(step)
            elif step[0] == "<":
                machine.later(100, lambda size=step[1]: server.deliver(size))
                yield from server.receive(thread)
            else:
                yield from server.send(thread, step[1])
        yield from thread.call("close", fd=server.fd)

    machine.start(body, "server", pid)


def beside_the_load(folder, *steps, rounds=40):
    machine = Machine(8)
    thread_for_each(machine, remote_clients(machine, 2, rounds), lambda thread, _: thread.sleep(5 * MS))
    scripted(machine, *steps)
    return level_of(machine, folder)


def level_of(machine, folder):
    machine.run().write(folder / "load-2")
    level = bperf_gui.analyze(folder, cache=False, requests="message").to_dict()["levels"][0]
    return level, {counter["name"]: counter["count"] for counter in level["counters"]}


@pytest.mark.parametrize(
    ("counter", "count", "steps"),
    [
        ("streams", 1, [("<", 400), *[(">", 30), 40 * MS] * 5]),
        ("probes", 1, [20 * MS, ("<", 18), (">", 9)]),
        ("long-polls", 2, [("<", 70), 1100 * MS, (">", 9)] * 2),
        ("unanswered-requests", 1, [("<", 50), 30 * MS]),
    ],
)
def test_traffic_beside_the_load_is_counted_and_changes_no_figure(tmp_path, counter, count, steps):
    level, counts = beside_the_load(tmp_path, *steps)
    assert counts == {counter: count}
    assert (level["requests"], level["latency_ms"]) == (80, pytest.approx(5, abs=0.2))


@pytest.mark.parametrize(
    "steps",
    [
        [("<", 70), 150 * MS, (">", 9)],  # a slow report
        [("<", 50), *[(">", 60_000), 40 * MS] * 5],  # a download
        [("<", 50), 1100 * MS, (">", 100)] * 2,  # a client that is starved
    ],
)
def test_a_slow_request_stays_one(tmp_path, steps):
    level, counts = beside_the_load(tmp_path, *steps)
    assert counts == {}
    assert level["requests"] == 80 + sum(step in (("<", 70), ("<", 50)) for step in steps)


def test_a_goodbye_is_no_unanswered_request(tmp_path):
    assert beside_the_load(tmp_path, ("<", 50), 5 * MS, (">", 100), ("<", 5))[1] == {}


def test_greetings_and_interim_answers_are_no_requests(tmp_path):
    machine, upload = Machine(8), [("<", 120), (">", 25), ("<", 900), 5 * MS, (">", 100)]
    for _ in range(2):
        scripted(machine, ("<", 517), (">", 1400), ("<", 64), (">", 55), *upload * 10)
    level, counts = level_of(machine, tmp_path)
    assert (level["requests"], counts) == (20, {"greetings": 4})
    assert level["latency_ms"] == pytest.approx(5.1, abs=0.2)


def test_sql_has_each_message_with_its_request_and_every_counter(tmp_path):
    beside_the_load(tmp_path, 20 * MS, ("<", 18), (">", 9))
    with bperf_gui.analyze(tmp_path, cache=False) as analysis:
        parts = analysis.query(
            "SELECT role, part, a.evidence, count(*) FROM attributions a JOIN requests r ON request = r.key "
            "GROUP BY ALL ORDER BY ALL"
        )
        counted = analysis.query("SELECT name, count, total, raised FROM counters WHERE count > 0")
    assert parts.values.tolist() == [
        [role, part, "turns", count]
        for role, count in (("load", 80), ("probe", 1))
        for part in ("answer", "question")
    ]
    assert counted.values.tolist() == [["probes", 1, 81, False]]
