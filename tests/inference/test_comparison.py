"""Before and after."""

import random

import pytest

import bperf_gui
from tests.simulator import MS, analysed


def recorded(folder, mean_ms, seed, loads=(1, 2, 4)):
    chance = random.Random(seed)
    return analysed(
        folder, lambda _: lambda thread, *_: thread.sleep(mean_ms * MS * chance.uniform(0.5, 1.5)), loads, 30
    )


@pytest.mark.parametrize("seed", range(1, 5))
def test_noise_is_no_change(tmp_path, seed):
    change = bperf_gui.compare(recorded(tmp_path / "a", 10, 0), recorded(tmp_path / "b", 10, seed))
    assert set(change.levels()["change"]) == {"same"}
    assert change.regressions == []


def test_a_slowdown_has_an_interval_around_its_true_ratio(tmp_path):
    change = bperf_gui.compare(recorded(tmp_path / "a", 10, 0), recorded(tmp_path / "b", 15, 1, (2, 4, 8)))
    levels = change.to_dict()["levels"]
    assert [(level["load"], level["change"]) for level in levels] == [(2, "slower"), (4, "slower")]
    assert all(low < 1.5 < high for low, high in (level["latency_interval"] for level in levels))
    assert levels[-1]["time_ms"][0]["part"] == "server: sleeping"
    assert len(change.regressions) == 2


def test_a_fix_is_proved(sample):
    change = bperf_gui.compare(sample("olb"), sample("olb-baseline"))
    first = change.to_dict()["indicators"][0]
    assert first == {"id": "execution-serialization", "before": "detected", "after": "not-detected"}
    assert change.levels()["change"].tolist()[2:] == ["faster"] * 3
    assert "Fixed: One-Lane Bridge" in change.summary


def test_a_full_pool_that_shrinks_is_a_regression_though_no_request_is_slower(tmp_path):
    def pool(workers):
        return analysed(tmp_path / str(workers), lambda _: lambda t, *_: t.sleep(20 * MS), workers=workers)

    four, two = pool(4), pool(2)
    shrunk = bperf_gui.compare(four, two)
    assert set(shrunk.levels()["change"]) == {"same"}
    assert [words.split(" went")[0] for words in shrunk.regressions] == [
        "throughput at load 4",
        "throughput at load 8",
    ]
    assert bperf_gui.compare(two, four).regressions == []
