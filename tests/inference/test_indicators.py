"""The other indicators: each antipattern beside the healthy program that looks like it."""

import random

import pytest

from bperf_gui.inference.findings import Check
from bperf_gui.support.units import percent
from tests.simulator import MS, Lock, analysed, detected, indicator


def study(folder, handle, **options):
    return analysed(folder, lambda _: handle, **{"loads": (1, 2, 4)} | options)


def allocating(blocks):
    def handle(thread, *_):
        for _ in range(blocks):
            thread.malloc(thread.tid << 12, 256)
            yield 5
            thread.free(thread.tid << 12)
        yield from thread.sleep(10 * MS)

    return handle


def test_many_short_lived_blocks_for_each_request_are_churn(tmp_path):
    analysis = study(tmp_path, allocating(120))
    assert detected(analysis) == ["allocation-churn"]
    details = indicator(analysis, "allocation-churn")["details"]
    assert (details["short_lived_per_request"], details["common_bytes"]) == (120, 256)


def test_totals_that_only_follow_the_load_are_no_churn(tmp_path):
    analysis = study(tmp_path, allocating(5), loads=(1, 4, 16), rounds=30)
    assert (analysis.verdicts["allocation-churn"], detected(analysis)) == ("not-detected", [])


def keeping(entries, evicts=True):
    def handle(thread, _, number):
        if number >= entries and evicts:
            thread.free(0x10000 + 0x1000 * (number - entries))
        if number < entries or evicts:
            thread.malloc(0x10000 + 0x1000 * number, 700)
        yield from thread.sleep(5 * MS)

    return handle


def test_a_leak_is_named_by_the_size_that_stays(tmp_path):
    analysis = study(tmp_path, keeping(10**6), rounds=25)
    assert detected(analysis) == ["memory-leak"]
    details = indicator(analysis, "memory-leak")["details"]
    assert details["bytes_per_request"] == 700
    assert details["staying"] == [{"bytes": 700, "blocks": 100}]


@pytest.mark.parametrize("evicts", [True, False])
def test_a_cache_that_fills_is_no_leak(tmp_path, evicts):
    assert study(tmp_path, keeping(60, evicts), rounds=25).verdicts["memory-leak"] == "not-detected"


def sending(count, size, awaits_reply=False, fd=None):
    def handle(thread, own, _):
        for _ in range(count):
            yield from thread.send(fd or own, size)
            if awaits_reply:
                yield from thread.receive(fd or own, 20, MS)
        yield from thread.sleep(MS)

    return handle


def test_a_run_of_small_sends_is_an_empty_semi_truck(tmp_path):
    analysis = study(tmp_path, sending(50, 80))
    assert detected(analysis) == ["small-message-overhead"]
    details = indicator(analysis, "small-message-overhead")["details"]
    assert (details["avoidable_sends"], details["payload_bytes"]) == (49, 80)


@pytest.mark.parametrize("handle", [sending(50, 16_000), sending(2, 80), sending(4, 80, awaits_reply=True)])
def test_large_sends_few_sends_and_replies_are_none(tmp_path, handle):
    assert detected(study(tmp_path, handle, workers=8)) == []


def test_many_round_trips_to_a_back_end_are_chatty(tmp_path):
    analysis = study(tmp_path, sending(30, 80, awaits_reply=True, fd=7))
    assert detected(analysis) == ["chatty-round-trips"]
    assert indicator(analysis, "chatty-round-trips")["details"]["round_trips_per_request"] == 30


def test_sleeping_and_checking_is_polling_and_the_calls_are_named(tmp_path):
    def handle(thread, *_):
        for _ in range(21):
            yield from thread.call("access", -2)
            yield from thread.sleep(500)

    analysis = study(tmp_path, handle)
    assert detected(analysis) == ["polling"]
    details = indicator(analysis, "polling")["details"]
    assert (details["rounds_per_request"], details["calls"]) == (20, ["access", "clock_nanosleep"])


def test_a_stream_that_is_paced_by_sleeps_is_no_polling(tmp_path):
    def handle(thread, fd, _):
        for _ in range(20):
            yield from thread.send(fd, 100)
            yield from thread.sleep(5 * MS)

    assert detected(study(tmp_path, handle)) == []


@pytest.mark.parametrize(
    ("cost_ms", "verdict"),
    [
        (lambda number: 5 + 0.2 * number, "detected"),
        (lambda number: 5 + 0.025 * number, "cannot-tell"),
        (lambda number: 5 + 40 / (1 + number), "not-detected"),
        (lambda number: min(5 + number, 20), "not-detected"),
        (lambda number: 5 if number < 60 else 15, "not-detected"),
    ],
    ids=["ageing", "slight", "warm-up", "levels-off", "one-step"],
)
def test_only_a_steady_climb_is_a_ramp(tmp_path, cost_ms, verdict):
    analysis = study(tmp_path, lambda thread, _, n: thread.compute(cost_ms(n) * MS), loads=(1,), rounds=100)
    assert analysis.verdicts["ramp"] == verdict


def pausing(gaps_ms):
    def program(machine):
        lock = Lock(0x7000)

        def collect(thread):
            for gap in gaps_ms:
                yield from thread.sleep(gap * MS)
                yield from lock.hold(thread, thread.compute(100 * MS))

        def handle(thread, *_):
            yield from lock.hold(thread, thread.compute(10))
            yield from thread.sleep(10 * MS)

        machine.start(lambda thread: thread.sleep(10))
        machine.start(collect, "collector")
        return handle

    return program


def test_hiccups_have_a_period_a_lock_and_a_thread(tmp_path):
    analysis = analysed(tmp_path, pausing([400] * 6), loads=(4,), rounds=260)
    assert detected(analysis) == ["hiccups"]
    details = indicator(analysis, "hiccups")["details"]
    assert (details["period_ms"], details["pause_ms"]) == pytest.approx((500, 100), abs=12)
    assert (details["resource"]["name"], details["thread"]) == ("0x7000", "collector 101")


def test_one_pause_and_a_long_tail_are_no_hiccups(tmp_path):
    chance = random.Random(3)
    once = analysed(tmp_path / "once", pausing([400]), loads=(4,), rounds=200)
    tail = study(tmp_path / "tail", lambda t, *_: t.sleep(10 + chance.expovariate(1 / 20) * MS), rounds=200)
    assert (once.verdicts["hiccups"], tail.verdicts["hiccups"]) == ("not-detected", "not-detected")


@pytest.mark.parametrize(("order", "verdict"), [(3, "detected"), (10, "not-detected")])
def test_only_fallbacks_below_a_pageblock_fragment(tmp_path, order, verdict):
    def handle(thread, *_):
        for _ in range(4):
            thread.log.event(*thread.here, "kmem_mm_page_alloc_extfrag", alloc_order=0, fallback_order=order)
        yield from thread.sleep(MS)

    assert study(tmp_path, handle).verdicts["fragmentation-pressure"] == verdict


def test_several_findings_come_in_order_of_cost(tmp_path):
    def program(_):
        lock = Lock(0x4040)

        def handle(thread, fd, number):
            yield from sending(50, 80)(thread, fd, number)
            yield from sending(10, 80, awaits_reply=True, fd=7)(thread, fd, number)
            yield from lock.hold(thread, thread.sleep(10 * MS))

        return handle

    expected = ["execution-serialization", "chatty-round-trips", "small-message-overhead"]
    assert detected(analysed(tmp_path, program, rounds=10)) == expected


def test_what_is_missing_comes_with_the_command_that_records_it(tmp_path):
    analysis = study(tmp_path, sending(1, 80))
    for name, advice in ("memory-leak", "--malloc"), ("fragmentation-pressure", "kmem_mm_page_alloc_extfrag"):
        found = indicator(analysis, name)
        assert found["verdict"] == "cannot-tell"
        assert advice in found["summary"]


def test_a_near_miss_is_not_rounded_onto_its_threshold():
    assert Check.at_most("Share", 0.803, 0.8, percent) == ("Share", "just over 80%", "at most 80%", False)
    assert Check.at_least("Share", 0.803, 0.8, percent) == ("Share", "80%", "at least 80%", True)
