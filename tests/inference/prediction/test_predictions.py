"""Predictions against the change really made: on the model machine, and on recorded servers."""

import math

import pytest

import bperf_gui
from tests.inference.test_servers import recorded
from tests.simulator import MS, Lock, analysed


def two_locks(lanes=1, hold=1.0):
    def program(machine):
        first, second = Lock(0x1000, lanes), Lock(0x2000, 1)

        def handle(thread, fd, number):
            yield from thread.compute(MS)
            yield from first.hold(thread, thread.sleep(hold * 20 * MS))
            yield from thread.sleep(10 * MS)
            if number % 2:
                yield from second.hold(thread, thread.sleep(MS // 10))

        return handle

    return program


def computing(machine):
    def handle(thread, fd, number):
        yield from thread.compute((8 + number % 5) * MS)
        yield from thread.sleep(5 * MS)

    return handle


def measured(folder, program, load, **machine):
    folder.mkdir()
    (level,) = analysed(folder, program, [load], **machine).to_dict()["levels"]
    return level["response_ms"], level["throughput_per_s"]


def assert_close(prediction, latency, throughput, rel):
    assert prediction["latency_ms"] == pytest.approx(latency, rel=rel)
    assert prediction["throughput_per_s"] == pytest.approx(throughput, rel=rel)
    low, high = prediction["intervals"]["latency_ms"]
    assert low < latency < high < 2 * low


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("locked"), two_locks()).model()


@pytest.mark.parametrize(
    ("load", "asked", "made"),
    [
        (20, {}, {}),
        (8, {"lanes": 3}, {"lanes": 3}),
        (8, {"hold": 0.5}, {"hold": 0.5}),
        (12, {"fix": True}, {"lanes": 99}),
    ],
)
def test_a_change_to_a_lock_does_what_was_predicted(locked, tmp_path, load, asked, made):
    assert_close(
        locked.predict(load, **asked), *measured(tmp_path / "after", two_locks(**made), load), rel=0.03
    )


def test_more_cpus_do_what_was_predicted(tmp_path):
    model = analysed(tmp_path, computing, rounds=15, cpus=2).model()
    assert model.predict()["limit"]["kind"] == "cpu"
    assert [(change["kind"], change["lanes"]) for change in model.predict(fix=True)["change"]] == [("cpu", 8)]
    assert_close(
        model.predict(cpus=4), *measured(tmp_path / "after", computing, 8, rounds=15, cpus=4), rel=0.08
    )


def test_the_heaviest_load_keeps_the_latency_and_the_next_does_not(locked):
    found = locked.heaviest_load(300, lanes=2)
    low, high = found["interval"]
    kept, missed = locked.curve([found["load"], found["load"] + 1], lanes=2)["latency_ms"]
    assert kept <= 300 < missed and low < found["load"] < high
    assert locked.heaviest_load(1)["load"] == 0


def test_growth_that_is_no_queue_gets_no_prediction(tmp_path):
    loads = iter((1, 2, 4, 8))

    def program(machine):
        load = next(loads)
        return lambda thread, fd, number: thread.sleep(load * 10 * MS)

    with pytest.raises(
        bperf_gui.BperfError, match=r"outside the model's queues grows from 10 ms to 80 ms.*sleeping"
    ):
        analysed(tmp_path, program).model()


def test_a_model_that_misses_a_level_predicts_nothing(sample):
    with pytest.raises(bperf_gui.BperfError, match=r"does not reproduce load \d+: it gives .* was measured"):
        bperf_gui.analyze(sample("java-two-limits"), thresholds={"model_error": 0.001}).model()


@pytest.mark.parametrize(
    ("name", "change", "clients_ms", "clients_per_s"),
    [
        ("php-few-children", {"lanes": 6}, 209, 36.1),
        ("php-few-children", {"fix": True}, 161, 48.6),
        ("haproxy-maxconn", {"lanes": 4}, 323, 23.9),
    ],
)
def test_a_real_fix_gains_what_was_predicted(name, change, clients_ms, clients_per_s):
    assert_close(recorded(name).model().predict(8, **change), clients_ms, clients_per_s, rel=0.1)


@pytest.mark.parametrize(
    "name", ["node-sync", "go-mutex", "nginx-quota", "three-tiers-hot-row", "three-tiers-small-pool", "shop"]
)
def test_the_model_reproduces_a_real_server_and_has_its_limit(name):
    analysis = recorded(name)
    model, blamed = analysis.model(), analysis.to_dict()["indicators"][0]["resources"][0]
    top = model.to_dict()["levels"][-1]["latency_ms"]
    assert top["model"] == pytest.approx(top["measured"], rel=0.12)
    prediction = model.predict()
    assert [prediction["limit"][key] for key in ("process", "kind")] == [blamed["process"], blamed["kind"]]
    fixed = model.predict(fix=True)
    assert fixed["throughput_per_s"] <= fixed["ceiling"]["throughput_per_s"]


def test_a_pool_that_was_never_full_widens_the_interval_and_is_named():
    prediction = recorded("haproxy-maxconn").model().predict(24, fix=True)
    assert [(pool["process"], pool["lanes"]) for pool in prediction["unseen_pools"]] == [("php-fpm8.2", 12)]
    assert prediction["limit"]["seen_full"] is False
    assert prediction["intervals"]["latency_ms"][0] < 0.7 * prediction["latency_ms"]


def test_threads_that_start_together_are_a_load_in_waves(sample):
    prediction = bperf_gui.analyze(sample("olb")).model().predict(32)
    assert prediction["load_is"] == "requests-in-a-wave"
    assert prediction["latency_ms"] == pytest.approx(41 * 33 / 2, rel=0.05)


def test_the_fixes_are_ranked_and_more_workers_gain_nothing():
    model = recorded("java-two-limits").model()
    fixes = model.fixes()
    assert list(fixes["fix"][:1]) == ["half the hold of the lock in java"]
    assert set(fixes["fix"][fixes["gains_nothing"]]) == {"6 workers in java", "4 CPUs"}
    assert model.resources == {"java:thread": 3, "java:lock": 1, "cpu": 2}
    both = model.predict(fix=True, resource="thread", lanes=8)
    assert both["latency_ms"] == pytest.approx(175, rel=0.1) and both["limit"] is None


@pytest.mark.parametrize("name", ["java-two-limits", "shop", "node-sync", "three-tiers-hot-row"])
def test_no_figure_contradicts_its_neighbours(name):
    model, levels = recorded(name).model(), recorded(name).levels()
    measured_ms = model.to_dict()["levels"][-1]["latency_ms"]["measured"]
    now, fixes = model.predict(), model.fixes()
    assert now["latency_ms"] == pytest.approx(measured_ms)
    assert fixes["gain"].tolist() == pytest.approx(list(1 - fixes["latency_ms"] / measured_ms), abs=1e-6)
    assert now["ceiling"]["throughput_per_s"] >= levels["throughput_per_s"].max() - 1e-6
    assert model.predict(100)["limit"] == now["limit"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("backlog", "the listen backlog"),
        ("java-small-heap", "the garbage collector"),
        ("log-pipe", "the pipe to shipper"),
        ("memory-limit", "memory"),
        ("narrow-link", "the link"),
        ("grpc-two-workers", "share their connection"),
        ("busy-load-generator", "load generator"),
    ],
)
def test_what_the_model_cannot_know_gets_no_prediction(name, reason):
    with pytest.raises(bperf_gui.BperfError, match=f"no prediction can be made.*{reason}"):
        recorded(name).model()


@pytest.mark.parametrize(
    ("name", "limit"),
    [("pgbouncer-small-pool", "pgbouncer:connections"), ("celery-two-workers", "celery:thread")],
)
def test_twice_the_connections_or_consumers_halve_the_latency(name, limit):
    model = recorded(name).model()
    assert model.resources[limit] == 2
    assert model.predict(lanes=4)["latency_ms"] == pytest.approx(model.predict()["latency_ms"] / 2, rel=0.1)


def test_a_disturbed_level_is_left_out_of_the_model(tmp_path):
    costs_ms = iter((2, 2, 2, 20))

    def program(_):
        cost = next(costs_ms)
        lock = Lock(0x1000)
        return lambda thread, *_: lock.hold(thread, thread.compute(cost * MS))

    model = analysed(tmp_path, program).model()
    assert [level["load"] for level in model.to_dict()["levels"]] == [1, 2, 4]
    assert model.predict(8)["ceiling"]["throughput_per_s"] == pytest.approx(500, rel=0.1)


def test_a_comparison_holds_the_real_gain_against_the_predicted_one():
    before, after = recorded("java-two-limits"), recorded("java-two-limits-fixed")
    found = bperf_gui.compare(before, after).to_dict()
    assert found["predicted"]["change"] == "no queue for the lock in java"
    assert found["predicted"]["share_of_gain"] == pytest.approx(1.25, abs=0.1)
    assert "of the predicted one" in found["summary"]
    assert bperf_gui.compare(before, before).to_dict()["predicted"] is None


def test_the_command_prints_and_gives_json(bperf, sample):
    study = sample("java-two-limits")
    found = bperf("predict", study, "--load", 8, "--fix", "--max-p95", 400, "--json").json
    assert [found["limit"][key] for key in ("process", "kind", "lanes")] == ["java", "thread", 3]
    assert found["heaviest_loads"][0]["load"] == 6
    assert "The next limit is the 3 workers in java" in bperf("predict", study, "--fix").out


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"load": 0}, "the load must be from 1"),
        ({"lanes": 1.5}, "cannot have 1.5 lanes"),
        ({"lanes": math.nan}, "cannot have nan lanes"),
        ({"hold": -1}, "from 0.01 to 100"),
        ({"resource": "disk", "lanes": 2}, "no resource called 'disk'; choose from .*server:futex"),
        ({"resource": "cpu"}, "say what to do"),
        ({"fix": True, "lanes": 2}, "given twice"),
    ],
)
def test_a_bad_question_gets_one_clear_line(locked, asked, message):
    with pytest.raises(bperf_gui.BperfError, match=message):
        locked.predict(**asked)


def test_clients_that_finish_early_at_an_unfair_lock_are_not_taken_to_pause():
    fixed = recorded("three-tiers-hot-row").model().predict(8, fix=True)
    assert fixed["throughput_per_s"] * fixed["latency_ms"] / 1e3 == pytest.approx(8, rel=0.15)
