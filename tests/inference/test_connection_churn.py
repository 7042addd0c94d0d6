"""Connections that are costly to set up again and again, each beside a twin that is healthy."""

import itertools

import pytest

from tests.inference.test_servers import recorded
from tests.simulator import MS, analysed, detected, indicator

ID = "connection-churn"


def over_tls(handshake_ms, page_ms, sizes=(517, 3000, 80)):
    hello, certificate, finished = sizes

    def handle(thread, fd, _):
        yield from thread.call("recvfrom", hello, fd=fd)
        yield from thread.compute(handshake_ms * MS)
        yield from thread.send(fd, certificate)
        yield from thread.call("recvfrom", finished, fd=fd)
        yield from thread.compute(page_ms * MS)
        yield from thread.send(fd, 900)

    return lambda _: handle


def test_a_handshake_for_each_request_is_churn(tmp_path):
    analysis = analysed(tmp_path, over_tls(6, 2), loads=(2,))
    details = indicator(analysis, ID)["details"]
    assert detected(analysis) == [ID]
    assert (details["client"], details["server"], details["steps"]) == (None, "server", ["tls"])
    assert (details["connections_per_request"], details["set_up_ms"]) == pytest.approx((1, 6), rel=0.01)


@pytest.mark.parametrize(
    ("program", "serving"),
    [
        (over_tls(1, 9), {}),
        (over_tls(1, 9), {"workers": 1}),
        (over_tls(6, 2, sizes=(400, 3000, 410)), {}),
        (over_tls(6, 2), {"rounds": 1}),
    ],
    ids=["cheap", "cheap-behind-a-queue", "two-pages", "first-connections"],
)
def test_a_cheap_handshake_a_first_page_and_a_first_connection_are_none(tmp_path, program, serving):
    assert analysed(tmp_path, program, loads=(6,), **serving).verdicts[ID] == "not-detected"


def calling(connects_each_time, round_trip_ms):
    """The back end is on another machine, and speaks first."""
    numbers = itertools.count(1000)

    def connect(thread):
        fd = next(numbers)
        yield from thread.call("socket", fd, family=2, type=1)
        yield from thread.call("connect", fd=fd)
        yield from thread.receive(fd, 74, round_trip_ms * MS)
        return fd

    def handle(thread, *_):
        if connects_each_time or not hasattr(thread, "back_end"):
            thread.back_end = yield from connect(thread)
        yield from thread.send(thread.back_end, 60)
        yield from thread.receive(thread.back_end, 200, 3 * MS)
        if connects_each_time:
            yield from thread.call("close", fd=thread.back_end)

    return lambda _: handle


@pytest.mark.parametrize(
    ("each_time", "round_trip_ms", "found"), [(True, 5, [ID]), (False, 5, []), (True, 0.1, [])]
)
def test_a_login_to_a_back_end_is_churn_unless_it_is_kept_or_cheap(tmp_path, each_time, round_trip_ms, found):
    analysis = analysed(tmp_path, calling(each_time, round_trip_ms), loads=(2,))
    assert detected(analysis) == found
    if found:
        details = indicator(analysis, ID)["details"]
        assert (details["client"], details["steps"]) == ("server", ["login"])
        assert details["set_up_ms"] == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize(
    ("name", "client", "server", "steps"),
    [
        ("tls-handshakes", None, "nginx", ["tls"]),
        ("postgres-connect-each-time", "gunicorn", "postgres (port 5432)", ["fork", "login"]),
    ],
)
def test_real_handshakes_and_forks_are_told_apart(name, client, server, steps):
    details = indicator(recorded(name), ID)["details"]
    assert detected(recorded(name)) == ["execution-serialization", ID]
    assert (details["client"], details["server"], details["steps"]) == (client, server, steps)


def test_a_fork_and_the_login_that_waits_for_it_count_once():
    analysis = recorded("postgres-connect-each-time")
    parts = analysis.to_dict()["levels"][0]["time_ms"]
    in_postgres = sum(p["ms"] for p in parts if (p["process"], p["kind"]) == ("postgres", "running"))
    assert in_postgres / 2 < indicator(analysis, ID)["details"]["set_up_ms"] < in_postgres
