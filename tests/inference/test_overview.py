"""What one trace shows before any verdict."""

import pytest

import bperf_gui
from tests.inference.test_serialization import bridge
from tests.inference.test_servers import recorded
from tests.simulator import MS, Lock, Machine, serve


def overview(machine, folder, **options):
    return bperf_gui.analyze(machine.run().write(folder / "trace"), cache=False, **options).to_dict()[
        "overview"
    ]


def served(handler, load, cpus=8, rounds=12):
    machine = Machine(cpus)
    serve(machine, load, rounds, handler(machine))
    return machine


def computing(_):
    return lambda thread, *_: thread.compute(10 * MS)


def full(found):
    return [one["kind"] for one in found["resources"] if one["full"]]


def knot(found):
    return {node["name"] for node in found["wait_for"]["nodes"] if node["in_knot"]}


@pytest.mark.parametrize(
    ("handler", "load", "cpus", "expected"),
    [
        (bridge(), 4, 8, ["futex"]),
        (bridge(lanes=8), 4, 8, []),
        (computing, 6, 2, ["cpu"]),
        (computing, 2, 8, []),
    ],
)
def test_one_load_says_which_resource_is_full(tmp_path, handler, load, cpus, expected):
    found = overview(served(handler, load, cpus), tmp_path)

    assert full(found) == expected
    assert ("Nothing is seen to be full" in found["summary"]) == (not expected)


def test_without_requests_it_says_who_uses_the_cpus_and_who_waits_for_them(tmp_path):
    machine = Machine(2)

    def crunch(thread):
        for _ in range(50):
            yield from thread.compute(10 * MS)
            yield from thread.sleep(10)

    for _ in range(4):
        machine.start(crunch, "cruncher", 500)
    found = overview(machine, tmp_path, requests="accept")

    user = found["machine"]["users"][0]
    assert (user["process"], user["threads"]) == ("cruncher", 4)
    assert (user["cpus"], user["waiting"]) == pytest.approx((2, 2), rel=0.06)
    assert knot(found) == {"CPUs", "cruncher"}


def test_the_knot_is_where_the_waiting_ends_and_not_who_uses_the_cpus_most(tmp_path):
    machine, lock = Machine(8), Lock(0x4040)

    def contend(thread):
        for _ in range(20):
            yield from lock.hold(thread, thread.compute(5 * MS))

    for _ in range(4):
        machine.start(contend, "writer", 500)
    for _ in range(2):
        machine.start(lambda thread: thread.compute(400 * MS), "bystander", 600)
    found = overview(machine, tmp_path, requests="accept")

    assert found["machine"]["users"][0]["process"] == "bystander" and knot(found) == {"writer"}
    (edge,) = found["wait_for"]["edges"]
    assert (edge["waiter"], edge["awaited"], round(edge["threads"])) == ("writer", "writer", 3)


@pytest.mark.parametrize(("result", "every", "flagged"), [(-2, 1, True), (-2, 4, False), (-11, 1, False)])
def test_failed_calls_are_counted_and_flagged_where_nearly_every_request_has_one(
    tmp_path, result, every, flagged
):
    def handler(_):
        def handle(thread, _fd, number):
            yield from thread.call("newfstatat", 0 if number % every else result)
            yield from thread.sleep(MS)

        return handle

    found = overview(served(handler, 2), tmp_path)

    error = "ENOENT" if result == -2 else "EAGAIN"
    counts = {"failures": 24 // every, "calls": 24, "requests": 1 / every}
    assert found["failed_calls"] == [{"call": "newfstatat", "error": error, **counts, "flagged": flagged}]
    assert ("error page" in found["summary"]) == flagged


@pytest.mark.parametrize(
    ("name", "expected"), [("java-two-limits", ["thread", "lock"]), ("three-tiers-n-plus-one", [])]
)
def test_a_pool_that_is_always_in_use_is_full_only_if_requests_wait_for_it(name, expected):
    assert [kind for kind in full(recorded(name).to_dict()["overview"]) if kind != "cpu"] == expected
