"""Studies of a simulated server, with what its clients would have written."""

import itertools
import random
import shutil
from functools import partial
from pathlib import Path

import pytest

import bperf_gui
from tests.behaviour.test_roles import scripted
from tests.network import SERVER_PORT, connection, remote_clients, thread_for_each
from tests.simulator import Machine, indicator

MS = 1000
EPOCH_US = 1798611544 * 10**6
ROUNDS = 12
TESTS = Path(__file__).parent.parent


def served(load, refuses, seed, shared=False, sizes=(60, 900, 300)):
    """The machine, and each request's start, end, status and path. One in three is for an order."""
    machine, log, chance, numbers = Machine(16), [], random.Random(seed), itertools.count()
    ends = [connection(machine, SERVER_PORT, "192.0.2.7") for _ in range(1 if shared else load)]
    asked = {server: [] for _, server in ends}

    def ask(server, left):
        asked[server].append((machine.now, number := next(numbers), left))
        server.deliver(50 if number % 3 else 70)

    def answer(server, question, thread):
        start, number, left = question
        is_order = number % 3 == 0
        status = 503 if is_order and refuses else 200
        yield from thread.sleep(chance.randint(2 * MS, 4 * MS) + (20 * MS if is_order and not refuses else 0))
        log.append((start - 40, machine.now + 40, status, f"/{'orders' if is_order else 'product'}/{number}"))
        yield from server.send(thread, sizes[0 if status == 503 else 1 if is_order else 2])
        if left:
            machine.later(chance.randint(150, 400), partial(ask, server, left - 1))

    def serve(server, thread):
        while True:
            yield from server.receive(thread)
            respond = partial(answer, server, asked[server].pop(0))
            if shared:
                machine.start(respond)
            else:
                yield from respond(thread)

    for client, server in ends:
        client.on_data = lambda: None
        machine.start(partial(serve, server))
    for number in range(load):
        machine.later(MS + 130 * number, partial(ask, ends[number % len(ends)][1], ROUNDS - 1))
    return machine, log


def rows(log, wait_us=0):
    times = ((round(start) - wait_us, round(end), *rest) for start, end, *rest in log)
    return "".join(
        f"{(EPOCH_US + start) * 1000},{status},{(end - start) * 1000},0,9,,,,1,GET,{path}?k=PLANTED\n"
        for start, end, status, path in times
    )


def without_statuses(log):
    return "start_ns,end_ns\n" + "".join(f"{start * 1e3:.0f},{end * 1e3:.0f}\n" for start, end, *_ in log)


def summary(log, load=4):
    seconds, mean = (log[-1][1] - log[0][0]) / 1e6, sum(end - start for start, end, *_ in log) / len(log)
    failed = sum(status == 503 for _, _, status, _ in log)
    return (
        f"Running 1s test @ http://shop\n1 threads and {load} connections\nLatency {mean:.2f}us 1us\n"
        f"{len(log)} requests in {seconds:.3f}s, 1KB read\nNon-2xx or 3xx responses: {failed}\n"
        "Transfer/sec: 1KB\n"
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """runs(name, load) is a trace, and its clients' log."""
    folder, made = tmp_path_factory.mktemp("runs"), {}
    kinds = {"healthy": (False, 0), "again": (False, 1), "refusing": (True, 0), "shared": (False, 0, True)}

    def run(name, load=4):
        if (name, load) not in made:
            machine, log = served(load, *kinds[name])
            machine.run().write(folder / name / f"load-{load}")
            made[name, load] = next((folder / name).glob(f"load-{load}*")), log
        return made[name, load]

    return run


@pytest.fixture
def study(runs, tmp_path):
    """study("healthy", rows) has that run, with its log in that form."""
    numbers = itertools.count()

    def make(name, form=None, loads=(4,), file="results/load-{}.log"):
        folder = tmp_path / f"{name}-{next(numbers)}"
        (folder / "results").mkdir(parents=True)
        for load in loads:
            trace, log = runs(name, load)
            shutil.copytree(trace, folder / trace.name)
            if form:
                (folder / file.format(load)).write_text(form(log))
        return folder

    return make


def analysed(folder, **options):
    analysis = bperf_gui.analyze(folder, **options)
    return analysis, analysis.to_dict()["levels"][-1]


def raised(level):
    return {counter["name"] for counter in level["counters"]} - {"missing-time"}


def test_rows_give_failures_by_endpoint_and_figures_of_the_others(study, runs):
    analysis, level = analysed(study("refusing", rows))
    good = [end - start - 80 for start, end, status, _ in runs("refusing")[1] if status == 200]

    assert level["clients"] | {"requests": 48, "failed": 16, "paired": 48} == level["clients"]
    assert level["latency_ms"] == pytest.approx(sum(good) / len(good) / MS, abs=0.01)
    assert sum(part["ms"] for part in level["time_ms"]) == pytest.approx(level["latency_ms"], abs=1e-4)
    assert level["throughput_per_s"] == pytest.approx(
        analysed(study("refusing"))[1]["throughput_per_s"] * 2 / 3
    )
    found = indicator(analysis, "failures")
    assert found["details"]["failures"] == [
        {"load": 4, "endpoint": "GET /orders/{id}", "status": "503", "count": 16}
    ]
    assert analysis.to_dict()["indicators"][0] == found
    assert "PLANTED" not in str(analysis.to_dict())
    assert analysis.to_dict()["warnings"] == []


def test_each_request_gets_its_name_and_status(study, bperf):
    trace = next(study("refusing", rows).glob("load-4*"))
    requests = bperf("requests", trace, "--json").json["requests"]
    seen = {(request["name"], request["status"], request["bytes_sent"]) for request in requests}
    assert seen - {(None, None, 60), (None, None, 300)} == {
        ("GET /orders/{id}", "503", 60),
        ("GET /product/{id}", "200", 300),
    }


@pytest.mark.parametrize(("kind", "verdict"), [("orders", "detected"), ("product", "not-detected")])
def test_one_kind_has_only_its_own_failures(study, bperf, kind, verdict):
    report = bperf("analyze", study("refusing", rows), "--kind", kind, "--json").json
    assert {found["id"]: found["verdict"] for found in report["indicators"]}["failures"] == verdict


@pytest.mark.parametrize(
    ("name", "form", "verdict"),
    [
        ("healthy", None, "cannot-tell"),
        ("refusing", without_statuses, "cannot-tell"),
        ("healthy", summary, "not-detected"),
        ("refusing", summary, "detected"),
    ],
)
def test_the_verdict_takes_statuses(study, name, form, verdict):
    assert analysed(study(name, form))[0].verdicts["failures"] == verdict


def test_results_are_found_by_load_in_an_archive_and_in_an_old_workload_log(study, tmp_path):
    by_load = study("refusing", summary, file="results/wrk-c{}.txt")
    archive = shutil.make_archive(tmp_path / "packed", "zip", by_load.parent, by_load.name)
    logged = study(
        "refusing",
        lambda log: f"# warm-up at load 4\n{summary(log[:9])}# load-4\n{summary(log)}",
        file="workload.log",
    )
    for place in by_load, archive, logged:
        assert analysed(place)[1]["clients"]["failed"] == 16


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (lambda runs, log: "what the test was for", "no known form"),
        (lambda runs, log: rows(log[:30]), "cut short"),
        (lambda runs, log: rows(runs("again")[1]), "another run"),
        (lambda runs, log: rows(runs("healthy", 1)[1]), "another run"),
        (lambda runs, log: summary(runs("refusing")[1]), "another run"),
        (lambda runs, log: summary(runs("healthy", 1)[1], 1), "another run"),
    ],
    ids=["unknown", "cut between rows", "a repeat", "a lighter load", "another build", "a lighter summary"],
)
def test_a_bad_file_costs_one_warning(study, runs, form, cause):
    analysis, level = analysed(study("healthy", partial(form, runs)))
    (warning,) = analysis.to_dict()["warnings"]
    assert "results/load-4.log" in warning and cause in warning
    assert (level["requests"], level["clients"], analysis.verdicts["failures"]) == (48, None, "cannot-tell")


def test_a_constant_wait_outside_is_told_from_one_that_grows(study):
    far = analysed(study("healthy", lambda log: rows(log, 9 * MS), (1, 4)))[1]
    queued = analysed(study("healthy", lambda log: rows(log, 9 * MS * (len(log) > ROUNDS)), (1, 4)))[1]
    assert (raised(far), raised(queued)) == ({"time-outside"}, {"queue-outside"})


def test_requests_that_another_machine_served_are_counted(study):
    level = analysed(
        study("healthy", lambda log: summary(sorted(log * 2), 8).replace("1 threads and 8", ""))
    )[1]
    assert level["counters"] == [{"name": "unseen-requests", "count": 48, "total": 96, "raised": True}]


def test_rows_give_the_bounds_on_a_shared_connection(study, runs, bperf):
    folder, log = study("shared", rows, (8,)), runs("shared", 8)[1]
    requests = bperf("requests", next(folder.glob("load-8*")), "--json").json["requests"]
    lives = sorted(request["answered_ns"] - request["arrived_ns"] for request in requests)
    assert lives == pytest.approx(sorted((end - start - 80) * 1000 for start, end, *_ in log), abs=50_000)
    slow = next(request for request in requests if request["name"] == "GET /orders/{id}")
    path = bperf("path", next(folder.glob("load-8*")), "--request", slow["id"], "--json").json["segments"]
    assert (path[0]["start_ns"], path[-1]["end_ns"]) == (slow["arrived_ns"], slow["answered_ns"])
    assert sum(step["end_ns"] - step["start_ns"] for step in path if step["state"] == "timer") > 20e6


def test_with_only_a_summary_a_shared_connections_latency_is_the_testers(study):
    assert analysed(study("shared", None, (8,)))[1]["latency_ms"] is None
    level = analysed(study("shared", partial(summary, load=1), (8,)))[1]
    assert level["latency_ms"] == level["clients"]["latency_ms"] > 5
    assert level["throughput_per_s"] == level["clients"]["throughput_per_s"]


@pytest.mark.parametrize(
    ("after", "form", "status"),
    [
        ("refusing", rows, 1),
        ("refusing", summary, 1),
        ("refusing", None, 2),
        ("again", None, 0),
        ("again", rows, 0),
    ],
)
def test_failing_fast_is_no_gain(study, bperf, after, form, status):
    gate = bperf("compare", study("healthy", form), study(after, form), "--fail-on", "regression")
    assert gate.status == status, gate


def test_a_kind_that_vanishes_cannot_be_judged_though_all_answers_look_alike(tmp_path):
    for name, refuses in ("before", False), ("after", True):
        served(4, refuses, 0, sizes=(300,) * 3)[0].run().write(tmp_path / name / "load-4")
    assert len(bperf_gui.compare(tmp_path / "before", tmp_path / "after").blind_spots) == 1


def test_failures_that_were_there_before_are_a_regression_only_if_they_grow(study):
    def fewer(log):
        return summary(
            [(start, end, 200 if at > 2 else status, "") for at, (start, end, status, _) in enumerate(log)]
        )

    some, many = study("refusing", fewer), study("refusing", summary)
    counts = [
        len(bperf_gui.compare(*pair).regressions) for pair in ((some, many), (many, many), (many, some))
    ]
    assert counts == [1, 0, 0]


def test_requests_with_no_answer_are_failures_by_the_trace_alone(tmp_path):
    machine = Machine(8)
    thread_for_each(machine, remote_clients(machine, 2, 20), lambda thread, _: thread.sleep(5 * MS))
    for _ in range(4):
        scripted(machine, ("<", 50), 30 * MS)
    found = indicator(analysed(machine.run().write(tmp_path / "load-2"), requests="message")[0], "failures")
    assert found["verdict"] == "detected"
    assert found["details"]["failures"] == [{"load": 2, "endpoint": None, "status": "no answer", "count": 4}]


def test_h2loads_log_shows_the_wait_for_a_connection_to_the_back_end(tmp_path):
    shutil.unpack_archive(TESTS / "inference/data/http2-two-connections.tar.xz", tmp_path, filter="data")
    trace = next(tmp_path.rglob("load-8.*"))
    (trace.parent / "results").mkdir()
    shutil.copy(TESTS / "results/data/http2-two-connections-load-8.log", trace.parent / "results/load-8.log")
    level = analysed(trace)[1]
    assert (level["requests"], level["clients"]["paired"]) == (160, 160)
    assert level["latency_ms"] == pytest.approx(level["clients"]["latency_ms"], rel=0.01)
    # Eight clients share two connections, so each waits for three turns of four.
    waits = level["time_ms"][0]
    assert (waits["kind"], waits["ms"] / level["latency_ms"]) == (
        "connections",
        pytest.approx(0.75, abs=0.02),
    )
