"""Recordings of services as they are deployed. The answers follow from how each was set up."""

import functools
from pathlib import Path

import pytest

import bperf_gui
from bperf_gui.report.overview.study import overview_of
from bperf_gui.support.errors import BperfError
from tests.simulator import indicator

ID = "execution-serialization"
DATA = Path(__file__).parent / "data"


@functools.cache
def recorded(name):
    return bperf_gui.analyze(DATA / f"{name}.tar.xz")


@pytest.mark.parametrize(
    ("name", "front", "limit", "knee", "clients_ms"),
    [
        ("containers-call-in-transaction", "nginx", ("postgres", "lock", 1), 2, 306),
        ("pods-one-throttled", "gunicorn", ("gunicorn", "quota", 1), 2, 746),
        ("pgbouncer-small-pool", "gunicorn", ("pgbouncer", "connections", 2), 4, 237),
        ("celery-two-workers", "gunicorn", ("celery", "thread", 2), 4, 335),
        ("node-lookups", "node", ("node", "thread", 2), 8, 159),
        ("uring-blocked-loop", "uring", ("uring", "thread", 1), 2, 48.2),
        ("java-small-heap", "java", ("java", "collector", 1), 2, 100),
        ("memory-limit", "nginx", ("nginx", "memory", 1), 2, 28.9),
        ("narrow-link", "nginx", ("nginx", "link", 1), 2, 167),
        ("log-pipe", "gunicorn", ("gunicorn", "pipe", 1), 2, 82.1),
        ("backlog", "python3", ("python3", "backlog", 1), 16, 310),
        ("nats-two-consumers", "signups", ("mailer", "thread", 2), 4, 265),
        ("apache-little-memory", "apache2", ("apache2", "memory", 1), 4, 61.2),
        ("go-slow-shipper", "orders", ("orders", "pipe", 1), 4, 188),
        ("ruby-lock-kept", "puma", ("puma", "lock", 1), 2, 462),
        ("erlang-short-backlog", "beam.smp", ("beam.smp", "backlog", 1), 8, 150),
        ("grpc-two-workers", "prices", ("prices", "thread", 2), 4, None),
        ("http2-two-connections", "quotes", ("quotes", "connections", 2), 4, None),
    ],
)
def test_the_service_in_front_is_studied_and_its_limit_is_named(name, front, limit, knee, clients_ms):
    analysis = recorded(name)
    found, report = indicator(analysis, ID), analysis.to_dict()
    first = found["resources"][0]
    assert (analysis.process, (first["process"], first["kind"], first["lanes"])) == (front, limit)
    assert found["knee_load"] == knee
    assert report["levels"][-1]["latency_ms"] == (clients_ms and pytest.approx(clients_ms, rel=0.03))
    limits = [full.resource.kind for full in overview_of(analysis._found).resources if full.is_limit]
    assert limits[:1] == [limit[1]]
    assert analysis.verdicts["delayed-answer"] != "detected"


def test_the_wait_for_a_back_end_to_close_its_connection_is_that_back_ends_time():
    """nginx calls PHP over FastCGI, and PHP is throttled between its last send and its close."""
    (level,) = bperf_gui.analyze(DATA / "php-quota.data.xz").to_dict()["levels"]
    in_nginx = sum(part["ms"] for part in level["time_ms"] if part["process"] == "nginx")
    assert in_nginx < 0.02 * level["latency_ms"]


def test_requests_on_a_shared_connection_are_counted_by_their_calls():
    report = recorded("grpc-two-workers").to_dict()
    assert [level["requests"] for level in report["levels"][1:]] == [40, 80, 160]
    assert [one["name"] for one in report["levels"][-1]["counters"] if one["raised"]] == [
        "shared-connections"
    ]
    # The clients saw 124 ms, of which the server worked for 31.
    assert indicator(recorded("grpc-two-workers"), ID)["details"]["unseen_wait_ms"] == pytest.approx(
        93, rel=0.1
    )


def test_a_transaction_is_held_for_what_its_client_does():
    found = indicator(recorded("containers-call-in-transaction"), ID)
    assert found["details"]["hold_ms"] == pytest.approx(40, rel=0.1)
    assert found["details"]["holder"]["waiting for partner"] > 0.9
    assert found["resources"][0]["container"] == "52a3e7b3c482"


def test_one_of_two_containers_that_run_one_program_is_chosen_by_name_or_id():
    throttled = recorded("pods-one-throttled").to_dict()
    assert [level["requests"] for level in throttled["levels"]] == [15, 30, 60, 120]
    both = bperf_gui.analyze(DATA / "pods-one-throttled.tar.xz", process="gunicorn").to_dict()
    narrowed = bperf_gui.analyze(
        DATA / "pods-one-throttled.tar.xz", container=throttled["container"][:6]
    ).to_dict()
    assert (both["container"], both["levels"][-1]["requests"]) == (None, 370)
    assert narrowed["levels"][-1]["requests"] == 120


def test_a_port_chooses_a_tier_and_one_that_nobody_serves_is_refused():
    study = DATA / "pgbouncer-small-pool.tar.xz"
    assert bperf_gui.analyze(study, port=6432).process == "pgbouncer"
    with pytest.raises(BperfError, match=r"serves port 81; it has requests on 5432, 6432, 8000"):
        bperf_gui.analyze(study, port=81)
    with pytest.raises(BperfError, match="has no container 'web'"):
        bperf_gui.analyze(study, container="web")


def test_a_busy_load_generator_is_named_and_the_service_is_not_cleared():
    analysis = recorded("busy-load-generator")
    assert (analysis.process, analysis.verdicts[ID]) == ("nginx", "cannot-tell")
    assert "swarm" in indicator(analysis, ID)["summary"]


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("pods-one-throttled", ("gunicorn", "quota", 1)),
        ("memory-limit", ("nginx", "memory", 1)),
        ("node-lookups", ("node", "thread", 2)),
    ],
)
def test_the_heaviest_trace_alone_gets_the_studys_verdict(name, limit):
    first = indicator(bperf_gui.analyze(DATA / f"{name}.tar.xz/{name}/load-8.data"), ID)["resources"][0]
    assert (first["process"], first["kind"], first["lanes"]) == limit


def test_one_trace_tells_the_limit_from_its_symptom():
    overview = overview_of(bperf_gui.analyze(DATA / "log-pipe.tar.xz/log-pipe/load-8.data")._found)
    states = {full.resource.kind: (full.is_full, full.is_symptom) for full in overview.resources}
    assert (states["pipe"], states["futex"]) == ((True, False), (True, True))


def test_io_uring_enter_is_counted_once_however_many_operations_it_holds():
    with bperf_gui.open_trace(DATA / "uring-blocked-loop.tar.xz/uring-blocked-loop/load-2.data") as trace:
        counts = trace.syscalls().set_index("name")["count"]
        exits = trace.events("raw_syscalls:sys_exit")
        own = sum(fields["id"] == 426 for fields in exits["fields"])
    assert own - 1 <= counts["io_uring_enter"] <= own
    assert not any(name.startswith("io_uring ") for name in counts.index)
