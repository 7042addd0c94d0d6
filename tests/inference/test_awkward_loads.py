"""Load tests as they really go: strays, hangs, restarts, forked workers and fixed rates."""

import itertools
import random

import pytest

import bperf_gui
from tests.simulator import MS, SERVER, Lock, Machine, analysed, indicator, serve

ID = "execution-serialization"


def study(folder, set_up, loads=(1, 2, 4, 8), cpus=16, **options):
    for load in loads:
        machine = Machine(cpus)
        set_up(machine, load)
        machine.run().write(folder / f"load-{load}")
    return bperf_gui.analyze(folder, cache=False, **options)


def healthy(thread, *_):
    yield from thread.sleep(5 * MS)


def once(work):
    """A thread that serves one connection."""

    def body(thread):
        yield from thread.call("accept", thread.tid, fd=3)
        yield from work(thread)
        yield from thread.call("close", fd=thread.tid)

    return body


def hangs(machine):
    serve(machine, 8, 6, lambda thread, *_: Lock(0x4040, 0).hold(thread, []))


def is_gone(machine):
    machine.start(healthy, "cron")


@pytest.mark.parametrize("fails", [hangs, is_gone])
def test_a_program_that_fails_under_the_heaviest_load_passes_nothing(tmp_path, fails):
    after = study(
        tmp_path / "after",
        lambda machine, load: fails(machine) if load == 8 else serve(machine, load, 6, healthy),
    )
    assert (after.process, after.request_rule) == ("server", "accept")
    assert set(after.verdicts.values()) == {"cannot-tell"}
    assert "No request was found at the heaviest load, 8" in indicator(after, ID)["summary"]
    assert after.to_dict()["warnings"] == ["load-8: no request of server by the rule 'accept'"]
    assert after.to_dict()["levels"][-1]["time_ms"] == []
    before = analysed(tmp_path / "before", lambda _: healthy)
    assert bperf_gui.compare(before, after).regressions == ["no request ends at load 8 any more"]


def test_a_pid_that_changes_between_levels_is_pointed_out(tmp_path):
    def set_up(machine, load):
        start = machine.start
        machine.start = lambda body: start(body, pid=1000 + load)
        serve(machine, load, 6, healthy)

    analysis = study(tmp_path, set_up, process="1008")
    assert "No request was found at load 1, 2, 4" in indicator(analysis, ID)["summary"]
    assert "give its name" in analysis.to_dict()["warnings"][0]


def test_health_checks_before_and_after_do_not_thin_out_the_load(tmp_path):
    def set_up(machine, load):
        for time in 0, 9000 * MS:
            machine.later(time, lambda: machine.start(once(lambda _: [])))
        machine.later(2000 * MS, lambda: serve(machine, load, 64 // load, lambda t, *_: t.compute(9 * MS)))

    analysis = study(tmp_path, set_up, cpus=2)
    assert analysis.levels()["throughput_per_s"].tolist() == pytest.approx([111, 222, 222, 222], rel=0.04)
    assert indicator(analysis, ID)["headline"] == "N-Lane Bridge (2 lanes) on the CPUs, from load 4"


@pytest.mark.parametrize(("mutexes", "lanes"), [(1, 1), (2, 2)])
def test_forked_workers_mutexes_at_one_address_are_a_lane_each_unless_shared(tmp_path, mutexes, lanes):
    def set_up(machine, load):
        start, pids = machine.start, itertools.cycle([SERVER, SERVER + 1])
        machine.start = lambda body: start(body, pid=next(pids))
        locks = [Lock(0x4040) for _ in range(mutexes)]
        serve(machine, load, 12, lambda thread, *_: locks[thread.tid % mutexes].hold(thread, healthy(thread)))

    assert indicator(study(tmp_path, set_up), ID)["resources"][0]["lanes"] == lanes


@pytest.mark.parametrize(("rate", "verdict"), [(110, "not-detected"), (180, "detected")])
def test_a_fixed_rate_is_a_bridge_once_the_lock_is_full(tmp_path, rate, verdict):
    def set_up(machine, load):
        chance, lock = random.Random(1), Lock(0x4040)
        body = once(lambda thread: lock.hold(thread, healthy(thread)))
        for time in itertools.accumulate(chance.expovariate(load / 1e6) for _ in range(300)):
            machine.later(time, lambda: machine.start(body))

    found = indicator(study(tmp_path, set_up, (10, 50, rate)), ID)
    assert found["verdict"] == verdict
    assert "futex 0x4040" in found["summary"]


def test_sends_of_unknown_size_get_no_clean_bill(tmp_path):
    def handle(thread, fd, _):
        for _ in range(20):
            yield from thread.call("sendmmsg", 1, fd=fd)

    analysis = analysed(tmp_path, lambda _: handle, (1, 2))
    for name in "small-message-overhead", "messaging-preemption":
        assert "sizes are not in the trace" in indicator(analysis, name)["summary"]
    assert analysis.to_dict()["levels"][0]["totals"]["small_message_ratio"] is None


def test_what_never_happened_has_no_length(tmp_path):
    analysis = analysed(tmp_path, lambda _: healthy, (1,), rounds=25)
    for name, figure in ("polling", "sleep_ms"), ("hiccups", "period_ms"), ("chatty-round-trips", "trip_ms"):
        assert indicator(analysis, name)["details"][figure] is None
