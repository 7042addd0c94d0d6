"""Recordings of real servers, each with one known limit, against what their clients measured."""

import functools
from pathlib import Path

import pytest

import bperf_gui
from bperf_gui.support.bundled import SAMPLE_TRACES
from tests.simulator import detected, indicator

ID = "execution-serialization"


@functools.cache
def recorded(name):
    folders = SAMPLE_TRACES, Path(__file__).parent / "data"
    return bperf_gui.analyze(next(file for folder in folders for file in folder.glob(f"{name}.tar.xz")))


@pytest.mark.parametrize(
    ("name", "front", "clients_ms", "limit"),
    [
        ("node-sync", "node", 462, ("node", "thread", 1)),
        ("remote-node-sync-back", "node", 532, ("node", "thread", 1)),
        ("node-cluster-blocking", "node", 781, ("node", "thread", 2)),
        ("java-two-limits", "java", 571, ("java", "lock", 1)),
        ("java-two-limits-fixed", "java", 415, ("java", "thread", 3)),
        ("go-mutex", "ledger", 319, ("ledger", "runtime", 1)),
        ("nginx-quota", "nginx", 1130, ("nginx", "quota", 1)),
        ("haproxy-maxconn", "haproxy", 622, ("haproxy", "connections", 2)),
        ("php-few-children", "nginx", 403, ("php-fpm8.2", "thread", 3)),
        ("three-tiers-small-pool", "nginx", 852, ("gunicorn", "lock", 2)),
        ("three-tiers-hot-row", "nginx", 1125, ("postgres", "lock", 1)),
    ],
)
def test_the_latency_is_the_clients_and_the_innermost_full_resource_is_blamed(name, front, clients_ms, limit):
    analysis = recorded(name)
    top = analysis.to_dict()["levels"][-1]
    assert analysis.process == front
    assert top["latency_ms"] == pytest.approx(clients_ms, rel=0.03)
    assert sum(part["ms"] for part in top["time_ms"]) == pytest.approx(top["latency_ms"])
    first = indicator(analysis, ID)["resources"][0]
    assert (first["process"], first["kind"], first["lanes"]) == limit


def test_the_released_response_time_still_leaves_out_the_wait_in_the_socket():
    assert recorded("node-sync").levels()["response_ms"].iloc[-1] == pytest.approx(56, abs=2)


def test_a_full_pool_in_front_of_a_lock_is_called_a_symptom():
    found = indicator(recorded("java-two-limits"), ID)
    assert any("more workers would gain nothing" in line for line in found["evidence"])
    assert "workers" not in found["remedy"]


def test_a_lock_that_is_retried_has_its_file_and_what_its_holder_waits_for():
    analysis = recorded("shop")
    found = indicator(analysis, ID)
    assert (found["resources"][0]["kind"], found["resources"][0]["name"]) == ("file-lock", "shop.db-shm")
    assert "waiting for payments" in found["summary"]
    assert "the call to payments" in found["remedy"]
    top = analysis.to_dict()["levels"][-1]
    on_file = next(part["ms"] for part in top["time_ms"] if part["kind"] == "file-lock")
    assert top["execution"]["lock_wait_ms"]["mean"] == pytest.approx(on_file, rel=0.02)


def test_queries_in_a_loop_are_found_behind_the_proxy():
    analysis = recorded("three-tiers-n-plus-one")
    found = indicator(analysis, "chatty-round-trips")
    assert detected(analysis) == ["chatty-round-trips"]
    assert (found["process"], found["details"]["round_trips_per_request"]) == ("gunicorn", 30)
    tiers = analysis.to_dict()["levels"][-1]["tiers"]
    assert [(tier["process"], tier["callers"]) for tier in tiers] == [
        ("nginx", {}),
        ("gunicorn", {"nginx": 1}),
        ("postgres", {"gunicorn": 30}),
    ]


def test_a_body_that_waits_for_a_delayed_acknowledgement_is_found():
    analysis = recorded("java-nagle")
    assert detected(analysis) == ["delayed-answer"]
    assert 35 < indicator(analysis, "delayed-answer")["details"]["delay_ms"] < 50
    assert analysis.to_dict()["levels"][-1]["time_ms"][0]["kind"] == "delayed-ack"


def test_compare_follows_the_limit_to_the_next_resource():
    change = bperf_gui.compare(recorded("java-two-limits"), recorded("java-two-limits-fixed"))
    assert "a lock is gone; now the pool of workers is the limit" in change.summary
    assert "Still there" not in change.summary
    assert change.to_dict()["levels"][-1]["latency_ratio"] == pytest.approx(415 / 571, rel=0.02)
    assert change.regressions == []
