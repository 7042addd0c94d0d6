"""Kinds of request."""

import random

import pytest

from tests.inference.test_overview import overview, served
from tests.inference.test_servers import recorded
from tests.simulator import MS, Lock


def with_reports(every=10, report_ms=100):
    """A report has a longer question, and holds the lock far longer."""

    def program(_):
        lock, chance = Lock(0x4040), random.Random(1)

        def handle(thread, fd, number):
            is_report = number % every == 3
            yield from thread.receive(fd, 41 if is_report else 40, 10)
            yield from thread.sleep(5 * MS * chance.uniform(0.9, 1.1))
            yield from lock.hold(thread, thread.sleep(report_ms * MS if is_report else 100))
            yield from thread.send(fd, 200)

        return handle

    return program


def test_the_shop_has_the_four_kinds_of_its_mix():
    kinds = recorded("shop").to_dict()["overview"]["kinds"]

    tops = [kind["levels"][-1] for kind in kinds[:4]]
    assert [top["share"] for top in tops] == pytest.approx([4 / 8, 2 / 8, 1 / 8, 1 / 8], abs=0.03)
    assert kinds[1]["name"] == "calls payments, writes shop.db-wal"
    assert tops[1]["behind_ms"][kinds[1]["name"]] > 0.9 * sum(tops[1]["behind_ms"].values())
    assert [top["tail"]["added_ms"][0]["kind"] for top in tops[:2]] == ["cpu", "file-lock"]


def test_one_request_in_ten_holds_up_the_others(tmp_path):
    usual, report = overview(served(with_reports(), 4, rounds=25), tmp_path)["kinds"]

    own = usual["levels"][0]
    assert (own["requests"], report["levels"][0]["requests"]) == (90, 10)
    assert report["name"].startswith("sleeps 1")
    assert own["behind_ms"][report["name"]] > 0.7 * own["latency_ms"]["mean"]
    tail = own["tail"]
    assert tail["added_ms"][0]["kind"] == "futex"
    assert tail["added_ms"][0]["ms"] == pytest.approx(tail["slow_ms"] - tail["usual_ms"], rel=0.05)


def test_noise_longer_ids_and_a_flushed_log_make_no_kind(tmp_path):
    def program(_):
        chance = random.Random(1)

        def handle(thread, fd, number):
            digits = chance.randrange(3)
            yield from thread.receive(fd, 40 + digits, 10)
            yield from thread.compute(MS * chance.lognormvariate(0, 1))
            if number % 7 == 0:
                yield from thread.call("fdatasync", fd=5)
            yield from thread.send(fd, 200 + digits)

        return handle

    assert [kind["name"] for kind in overview(served(program, 4, rounds=40), tmp_path)["kinds"]] == [
        "all requests"
    ]


def test_compare_pairs_like_with_like_though_the_mix_and_the_work_change(bperf, tmp_path):
    before, after = (
        served(program, 1, rounds=60).run().write(tmp_path / name / "load-1")
        for name, program in (("before", with_reports(10, 100)), ("after", with_reports(4, 50)))
    )

    found = bperf("compare", before, after, "--json").json

    assert found["levels"][0]["response_ratio"] > 1.1
    changes = [(one["before"]["share"], one["after"]["share"], one["change"]) for one in found["kinds"]]
    assert changes == [(0.9, 0.75, "same"), (0.1, 0.25, "faster")]
    assert "10% → 25%" in bperf("compare", before, after).out
