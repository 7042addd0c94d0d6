import random
from collections import Counter

import numpy as np
import pytest

from bperf_gui.study.opening import opened_trace
from bperf_gui.support.progress import Progress
from tests.state.hosts.machines import BACK, CLIENT, FRONT, WORK_US, Machine, level, two_tiers


def opened(folder):
    return opened_trace(folder, "auto", False, True, Progress())


def path_of(bperf, folder, request=20):
    """Microseconds by (host, program, state), and what was printed as warnings."""
    outcome = bperf("path", folder, "--request", request, "--json")
    times = Counter()
    for step in outcome.json["segments"]:
        times[step["host"], step["name"], step["state"]] += (step["end_ns"] - step["start_ns"]) / 1000
    return times, outcome.err


@pytest.mark.parametrize(
    ("clock", "recorded"),
    [
        ({}, {}),
        ({"offset_s": 5 * 3600, "drift": 200e-6}, {}),
        ({"offset_s": -900, "drift": -300e-6}, {"since": 2_100_000}),
        ({"offset_s": 7}, {"until": 6_000_000}),
    ],
)
def test_the_clock_is_found_within_the_stated_error(tmp_path, clock, recorded):
    front, back = two_tiers(gap_us=200_000, **clock)
    with opened(level(tmp_path, front, back, **recorded)) as trace:
        assert [host.name for host in trace.hosts.each] == ["front", "back"] and not trace.warnings
        found = trace.hosts[1].clock
    times = np.linspace(2_500_000, 5_500_000, 7)
    converted = found.convert(np.array([back.clock(time) for time in times]))
    wrong = np.abs(converted - [front.clock(time) for time in times]).max()
    assert wrong <= 15_000 and wrong <= found.error_ns <= 150_000
    assert found.drift == pytest.approx(-clock.get("drift", 0), abs=5e-6)


def test_a_path_goes_on_in_the_other_machine(bperf, tmp_path):
    times, warnings = path_of(bperf, level(tmp_path, *two_tiers(offset_s=5 * 3600)))
    assert times["back", "store", "timer"] == pytest.approx(WORK_US, abs=10)
    assert 190 < times["front", "proxy", "network"] < 280 and "warning" not in warnings.lower()


def test_a_threads_path_crosses_too(bperf, tmp_path):
    steps = bperf("path", level(tmp_path, *two_tiers()), "--thread", 100, "--json").json["segments"]
    assert {step["host"] for step in steps} == {"front", "back"}


def test_one_name_in_two_tiers_is_two_programs(bperf, tmp_path):
    front, back = two_tiers()
    back.lines = [(time, line.replace("store", "proxy")) for time, line in back.lines]
    report = bperf("analyze", level(tmp_path, front, back), "--json").json
    (only,) = report["levels"]
    assert (report["process"], only["requests"]) == ("proxy", 40)
    assert (only["time_ms"][0]["process"], only["time_ms"][0]["kind"]) == ("proxy@back", "timer")


def test_a_translated_address_ends_in_the_network(bperf, tmp_path):
    folder = level(tmp_path, *two_tiers(called="203.0.113.9"))
    times = Counter()
    outcome = bperf("path", folder, "--request", 20, "--process", "proxy", "--json")
    for step in outcome.json["segments"]:
        times[step["host"], step["state"]] += step["end_ns"] - step["start_ns"]
    assert times["front", "network"] > WORK_US * 1000 and {host for host, _ in times} == {"front"}
    assert "203.0.113.9:5432 seems to reach back with a translated address" in " ".join(outcome.err.split())


def test_traces_of_different_runs_are_not_tied(tmp_path):
    front, back = two_tiers()[0], two_tiers(requests=33, seed=2, offset_s=3600)[1]
    with opened(level(tmp_path, front, back)) as trace:
        (warning,) = trace.warnings
        assert "back shares no packet with front" in warning and trace.hosts[1].clock.error_ns is None
        assert (trace.messages["source"] == -1).all() and trace.end_ns - trace.start_ns < 2 * 10**9


def test_a_clock_that_is_set_during_the_run_is_reported(tmp_path):
    front, back = two_tiers()
    stepped = two_tiers(offset_s=0.01)[1]
    back.lines = back.lines[: len(back.lines) // 2] + stepped.lines[len(back.lines) // 2 :]
    with opened(level(tmp_path, front, back)) as trace:
        assert "was it set during the run?" in trace.warnings[0] and trace.hosts[1].clock.error_ns > 10**6


def test_events_keep_their_fields_and_their_hosts_cpu(bperf, tmp_path):
    folder = level(tmp_path, *two_tiers(offset_s=60))
    events = bperf("events", folder, "--name", "*tcp_probe", "--limit", 3, "--json").json["events"]
    seen = [(one["host"], one["cpu"], one["fields"]["data_len"]) for one in events]
    assert seen == [("front", 0, 90), ("back", 0, 60), ("front", 0, 200)]
    with opened(folder) as trace:
        sizes = trace.field_column(trace.events, "data_len")
        assert sizes[sizes > 0][:3].tolist() == [90, 60, 200]
        assert [trace.hosts.cpu_label(cpu) for cpu in trace.cpus] == ["CPU 0 on front", "CPU 0 on back"]


def test_replicas_are_one_tier_and_a_third_tier_is_timed_through_them(bperf, tmp_path):
    dice, front, store = random.Random(1), Machine("z-front", "proxy"), Machine("db", "store", offset_s=-400)
    apps = Machine("app1", "app", offset_s=3600), Machine("app2", "app", drift=1e-4)
    free = dict.fromkeys([front, store, *apps], 0)

    def passed(sender, receiver, time, fd, source, target):
        free[sender] = sender.send(time + 20, fd, 60)
        return receiver.receive(free[receiver], time + dice.uniform(120, 160), fd, target, source, 60)

    for turn in range(60):
        app, own = apps[turn % 2], f"192.0.2.{10 + turn % 2}"
        first, second = ((FRONT, 40_000 + turn % 2), (own, 8000)), ((own, 41_000), (BACK, 5432))
        arrival = free[front] + dice.uniform(10_000, 30_000)
        time = front.receive(free[front], arrival, 3, (FRONT, 80), (CLIENT, 50_000), 90)
        time = passed(app, store, passed(front, app, time, 4 + turn % 2, *first), 6 + turn % 2, *second)
        time = passed(store, app, store.sleep(time + 10, WORK_US), 6 + turn % 2, *second[::-1])
        free[front] = front.send(passed(app, front, time, 4 + turn % 2, *first[::-1]) + 20, 3, 300)
    for machine in free:
        machine.write(tmp_path / f"{machine.name}.txt")

    (only,) = bperf("analyze", tmp_path, "--json").json["levels"]

    tiers = {tier["process"]: tier["host"] for tier in only["tiers"]}
    assert tiers == {"proxy": "z-front", "app": "app1, app2", "store": "db"}
    assert only["time_ms"][0]["process"] == "store" and only["time_ms"][0]["ms"] == pytest.approx(3, abs=0.02)
