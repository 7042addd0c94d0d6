"""Before and after."""

import random
import shutil

import pytest

import bperf_gui
from bperf_gui.study.study import Options
from bperf_gui.support.progress import Progress
from tests.inference.test_servers import recorded as recorded_server
from tests.opening import compare_studies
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


def computing(folder, ms_by_load):
    costs = iter(ms_by_load.values())

    def program(_):
        cost = next(costs)
        return lambda thread, *_: thread.compute(cost * MS)

    return analysed(folder, program, ms_by_load)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ({1: 5, 2: 5, 4: 5}, {1: 5, 2: 5, 4: 15}, 2),
        ({1: 5, 2: 5, 4: 15}, {1: 5, 2: 5, 4: 5}, 2),
        ({1: 5, 2: 5, 4: 5}, {1: 5, 2: 5}, 2),
        ({1: 5, 2: 5, 4: 5}, {1: 7, 2: 7, 4: 15}, 1),
        ({1: 9, 2: 9, 4: 9}, {1: 2, 2: 2, 4: 6}, 0),
    ],
    ids=["seems-slower", "may-hide-it", "heaviest-missing", "slower-elsewhere", "faster-even-so"],
)
def test_a_gate_judges_only_by_sound_levels(bperf, tmp_path, before, after, status):
    change = bperf_gui.compare(computing(tmp_path / "a", before), computing(tmp_path / "b", after))
    assert (bool(change.regressions), bool(change.blind_spots)) == (status == 1, status != 0)
    assert bperf("compare", tmp_path / "a", tmp_path / "b", "--fail-on", "regression").status == status


def test_a_gate_cannot_judge_where_the_heaviest_trace_before_is_unreadable(bperf, sample, tmp_path):
    study = sample("java-two-limits")
    shutil.copytree(study, tmp_path / "before")
    (heaviest,) = (tmp_path / "before").glob("load-8*")
    heaviest.unlink()
    heaviest.touch()
    assert bperf("compare", tmp_path / "before", study, "--fail-on", "regression").status == 2


def test_a_gate_cannot_judge_latencies_that_the_trace_does_not_show():
    change = bperf_gui.compare(*[recorded_server("grpc-two-workers")] * 2)
    assert change.blind_spots and not change.regressions


def test_a_ratio_is_the_one_that_its_verdict_judges(sample):
    levels = bperf_gui.compare(sample("java-two-limits"), sample("java-two-limits-fixed")).levels()
    faster = levels[levels["change"] == "faster"]
    assert len(faster) and (faster["response_ratio"] < 0.95).all()


def test_the_typical_requests_are_of_one_kind(tmp_path):
    def study(name, quick_ms, slow_ms):
        def handle(thread, fd, number):
            is_large = number % 2
            yield from thread.sleep((slow_ms if is_large else quick_ms) * MS + number)
            yield from thread.send(fd, 9000 if is_large else 100)
            for _ in range(3 * is_large):
                yield from thread.send(fd + 1000, 80)
                yield from thread.receive(fd + 1000, 20, 10)

        analysed(tmp_path / name, lambda _: handle, (1,), 41)
        return [tmp_path / name]

    options = Options(opened_again=True, cache=False)
    pair = compare_studies(study("a", 5, 50), study("b", 6, 2), options, Progress()).typical
    took_ms = [(example.path[-1].end_ns - example.path[0].start_ns) / 1e6 for example in pair[1:]]
    assert took_ms == pytest.approx([50, 2], abs=0.2)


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
