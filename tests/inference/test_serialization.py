"""Bridges whose lanes and knee are known by construction."""

import random

import pytest

import bperf_gui
from bperf_gui.inference.levels.trends import fit_scalability, response_growth
from tests.simulator import MS, Lock, Machine, analysed, detected, indicator, serve

ID = "execution-serialization"


def bridge(lanes=1, held=20 * MS, outside=0, jitter=0.05):
    def program(_):
        lock, chance = Lock(0x4040, lanes), random.Random(1)

        def handle(thread, *_):
            yield from thread.sleep(10 + outside * chance.uniform(1 - jitter, 1 + jitter))
            yield from lock.hold(thread, thread.sleep(held * chance.uniform(1 - jitter, 1 + jitter)))

        return handle

    return program


def each(work):
    return lambda _: lambda thread, *_: work(thread)


def blame(analysis):
    found = indicator(analysis, ID)
    assert found["verdict"] == "detected", found["summary"]
    first = found["resources"][0]
    return first["kind"], first["lanes"], found["knee_load"]


@pytest.mark.parametrize(
    ("lanes", "held", "outside", "loads", "knee"),
    [
        (1, 40 * MS, 0, (1, 2, 4, 8, 16), 2),
        (1, 300, 0, (1, 3, 9), 3),
        (1, 10 * MS, 30 * MS, (1, 2, 4, 8, 16), 8),
        (2, 20 * MS, 0, (1, 2, 4, 8), 4),
        (5, 20 * MS, 20 * MS, (2, 5, 10, 20, 40), 20),
        (8, 2000 * MS, 0, (4, 8, 16, 32), 16),
    ],
)
def test_lanes_and_knee_follow_from_the_mechanism(tmp_path, lanes, held, outside, loads, knee):
    analysis = analysed(tmp_path, bridge(lanes, held, outside), loads, rounds=12, think=held / 100)
    assert blame(analysis) == ("futex", lanes, knee)
    assert detected(analysis) == [ID]


def test_a_bridge_says_what_a_fix_is_worth(tmp_path):
    found = indicator(analysed(tmp_path, bridge(jitter=0), rounds=30), ID)
    assert found["headline"] == "One-Lane Bridge on futex 0x4040, from load 2"
    assert found["resources"][0]["share"] == pytest.approx(7 / 8, abs=0.01)
    assert found["details"]["hold_ms"] == pytest.approx(20, rel=0.01)
    assert found["details"]["holder"]["sleeping"] > 0.99
    assert found["details"]["scalability"]["ceiling_per_s"] == pytest.approx(50, rel=0.02)


def test_a_semaphore_that_is_never_full_is_no_bridge(tmp_path):
    assert analysed(tmp_path, bridge(lanes=8)).verdicts[ID] == "not-detected"


def test_a_stray_collision_is_no_bridge(tmp_path):
    analysis = analysed(tmp_path, bridge(held=MS, outside=50 * MS, jitter=0.5), rounds=20)
    assert analysis.levels()["lock_wait_ms_mean"].iloc[-1] > 0
    assert analysis.verdicts[ID] == "not-detected"


def test_of_two_locks_the_narrower_is_blamed(tmp_path):
    def program(_):
        wide, narrow = Lock(0x1000), Lock(0x2000)

        def handle(thread, *_):
            yield from wide.hold(thread, thread.sleep(8 * MS))
            yield from narrow.hold(thread, thread.sleep(20 * MS))

        return handle

    assert indicator(analysed(tmp_path, program, rounds=12), ID)["resources"][0]["name"] == "0x2000"


@pytest.mark.parametrize(("cpus", "knee"), [(1, 2), (3, 6)])
def test_saturated_cpus_have_a_lane_each(tmp_path, cpus, knee):
    analysis = analysed(tmp_path, each(lambda thread: thread.compute(20 * MS)), (1, 2, 3, 6, 12), cpus=cpus)
    assert blame(analysis) == ("cpu", cpus, knee)


@pytest.mark.parametrize(("workers", "knee"), [(1, 2), (2, 4), (4, 8)])
def test_a_bounded_pool_queues_in_front_of_accept(tmp_path, workers, knee):
    analysis = analysed(
        tmp_path, each(lambda thread: thread.sleep(20 * MS)), (1, 2, 4, 8, 16), workers=workers
    )
    assert analysis.levels()["response_ms"].tolist() == pytest.approx([20] * 5, rel=0.01)
    assert blame(analysis) == ("thread", workers, knee)
    assert indicator(analysis, ID)["details"]["unseen_wait_ms"] == pytest.approx(
        20 * (16 / workers - 1), rel=0.05
    )


@pytest.mark.parametrize("loads", [(8,), (1, 8)])
def test_fewer_than_three_levels_show_a_full_lock_but_no_knee(tmp_path, loads):
    assert blame(analysed(tmp_path, bridge(), loads)) == ("futex", 1, None)


@pytest.mark.parametrize("lanes", [7, 8])
def test_one_level_neither_blames_nor_clears_a_pool_for_which_few_wait(tmp_path, lanes):
    assert analysed(tmp_path, bridge(lanes=lanes), (8,)).verdicts[ID] == "cannot-tell"


def test_losing_the_heaviest_level_gives_no_clean_bill(tmp_path):
    for load in 1, 2, 4, 8:
        machine = Machine(8)
        serve(machine, load, 6, bridge(lanes=4)(machine))
        recording = machine.run()
        if load == 8:
            recording.lose(0.2 * machine.now, 0.9 * machine.now, 0, count=321)
        recording.write(tmp_path / f"load-{load}")
    analysis = bperf_gui.analyze(tmp_path)
    assert analysis.verdicts[ID] == "cannot-tell"
    assert "321 events were lost at load 8" in indicator(analysis, ID)["summary"]
    assert analysis.levels()["lost_events"].tolist() == [0, 0, 0, 321]


def test_one_trace_with_rising_load_is_split_into_levels(tmp_path):
    machine = Machine(8)
    handle = bridge()(machine)
    for load in 1, 2, 4, 8:
        serve(machine, load, 12, handle)
        recording = machine.run()
    recording.lose(0.9 * machine.now, 0.901 * machine.now, 0, count=5)
    folder = recording.write(tmp_path / "trace")
    assert blame(bperf_gui.analyze(folder)) == ("futex", 1, None)
    analysis = bperf_gui.analyze(folder, split=True)
    assert analysis.levels()[["load", "lost_events"]].values.tolist() == [[1, 0], [2, 0], [4, 0], [8, 5]]
    assert blame(analysis) == ("futex", 1, 2)


def test_a_lock_is_named_by_its_symbol(tmp_path):
    analysed(tmp_path / "study", bridge())
    (tmp_path / "shop.nm").write_text("0000000000001000 T main\n0000000000004040 B cache_lock\n")
    found = indicator(bperf_gui.analyze(tmp_path / "study", symbols=tmp_path / "shop.nm"), ID)
    assert (found["resources"][0]["name"], found["resources"][0]["symbol"]) == ("0x4040", "cache_lock")
    assert found["headline"] == "One-Lane Bridge on futex 0x4040 = cache_lock, from load 2"


def test_the_papers_firefox_means_are_flagged(tmp_path):
    """31.6, 136.8 and 343.0 s at loads 1, 2 and 3: each request takes its turn at one lock."""
    means_s = {1: 31.6, 2: 136.8, 3: 343.0}
    for load, mean in means_s.items():
        machine, turns = Machine(4), 40
        lock = Lock(0x4040)

        def handle(thread, *_, lock=lock, held=mean * 1e6 / load / turns, turns=turns):
            for _ in range(turns):
                yield from lock.hold(thread, thread.sleep(held))

        serve(machine, load, 3, handle)
        machine.run().write(tmp_path / f"load-{load}")
    analysis = bperf_gui.analyze(tmp_path)
    assert (analysis.levels()["response_ms"] / 1e3).tolist() == pytest.approx(
        list(means_s.values()), rel=0.01
    )
    assert blame(analysis) == ("futex", 1, 2)
    assert indicator(analysis, ID)["details"]["superlinear"]
    assert response_growth(list(means_s), [[mean] for mean in means_s.values()]).superlinear


def test_a_textbook_bridge_grows_only_linearly():
    growth = response_growth([1, 2, 4, 8, 16], [[41], [62], [102], [184], [348]])
    assert growth.line.rises
    assert not growth.superlinear
    assert growth.line.slope == pytest.approx(20.45, abs=0.05)


def test_the_scalability_law_recovers_its_parameters():
    loads = [1, 2, 4, 8, 16, 32]
    law = fit_scalability(loads, [100 * n / (1 + 0.1 * (n - 1) + 0.004 * n * (n - 1)) for n in loads])
    assert (law.contention, law.coherency) == pytest.approx((0.1, 0.004))
    assert law.ceiling == pytest.approx(100 * 15 / (1 + 1.4 + 0.84), rel=0.001)
