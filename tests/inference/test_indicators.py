"""The other indicators: each antipattern beside the healthy program that looks like it."""

import collections
import itertools
import random

import pytest

import bperf_gui
from bperf_gui.inference.findings.finding import at_least, at_most
from bperf_gui.report.findings.words import condition
from bperf_gui.support.units import percent
from tests import network
from tests.inference.test_servers import recorded
from tests.simulator import MS, Lock, Machine, analysed, detected, indicator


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


def sending(count, size, awaits_reply=False, to_back_end=False):
    def handle(thread, own, _):
        fd = own + 1000 if to_back_end else own
        for _ in range(count):
            yield from thread.send(fd, size)
            if awaits_reply:
                yield from thread.receive(fd, 20, MS)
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
    analysis = study(tmp_path, sending(30, 80, awaits_reply=True, to_back_end=True))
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


def with_arrivals(folder, start, load, rounds, cpus=16):
    """`start(machine, sockets)` sets the server up."""
    machine = Machine(cpus)
    start(machine, network.remote_clients(machine, load, rounds, think=2 * MS))
    machine.run().write(folder / f"load-{load}")
    return bperf_gui.analyze(folder, cache=False)


@pytest.mark.parametrize(("job_ms", "found"), [(60, ["hiccups"]), (1, [])])
def test_a_timer_that_blocks_the_event_loop_is_a_hiccup(tmp_path, job_ms, found):
    def start(machine, sockets):
        due = list(range(100 * MS, 800 * MS, 150 * MS))

        def handle(thread, socket):
            yield from thread.compute(200)
            yield from socket.send(thread)
            if due and machine.now > due[0]:
                del due[0]
                yield from thread.compute(job_ms * MS)

        network.event_loop(machine, sockets, handle)

    analysis = with_arrivals(tmp_path, start, load=2, rounds=220)
    assert detected(analysis) == found
    assert analysis.requests()["response_ms"].max() < 1
    if found:
        details = indicator(analysis, "hiccups")["details"]
        assert (details["period_ms"], details["pause_ms"]) == pytest.approx((150, 60), abs=3)
        assert (details["resource"]["kind"], details["thread"]) == ("thread", "server 100")


@pytest.mark.parametrize(("work", "one_in", "cpus"), [("compute", 3, 1), ("compute", 8, 1), ("sleep", 8, 16)])
def test_a_slow_kind_of_request_is_no_hiccup(tmp_path, work, one_in, cpus):
    asked = collections.Counter()

    def handle(thread, socket):
        asked[socket] += 1
        yield from getattr(thread, work)(200 if asked[socket] % one_in else 40 * MS)

    analysis = with_arrivals(tmp_path, lambda *server: network.thread_for_each(*server, handle), 3, 48, cpus)
    assert analysis.verdicts["hiccups"] == "not-detected"
    assert indicator(analysis, "hiccups")["details"]["pauses"] == 0


def test_a_real_slow_query_in_one_request_of_three_is_no_hiccup():
    assert recorded("django-no-index").verdicts["hiccups"] == "not-detected"


def test_a_real_full_link_is_no_delayed_answer():
    assert recorded("narrow-link").verdicts["delayed-answer"] == "not-detected"


def test_nothing_is_ruled_out_where_requests_share_a_connection():
    verdicts = recorded("grpc-two-workers").verdicts
    assert {verdicts[name] for name in ("ramp", "hiccups", "polling", "chatty-round-trips")} == {
        "cannot-tell"
    }


def test_a_ramp_behind_a_queue_is_put_down_to_the_work_that_grows(tmp_path):
    numbers = itertools.count()

    def handle(thread, socket):
        yield from thread.compute(2 * MS + 50 * next(numbers))
        yield from socket.send(thread)

    analysis = with_arrivals(tmp_path, lambda *server: network.event_loop(*server, handle), 4, 25)
    found = indicator(analysis, "ramp")
    assert (found["verdict"], found["details"]["growing"]) == ("detected", "server: computing")
    assert (found["details"]["first_ms"], found["details"]["last_ms"]) == pytest.approx((2.5, 6.5), rel=0.03)


def test_polling_is_found_behind_a_long_queue_for_its_thread(tmp_path):
    def handle(thread, socket):
        for _ in range(10):
            yield from thread.call("access", -2)
            yield from thread.sleep(MS)
        yield from socket.send(thread)

    analysis = with_arrivals(tmp_path, lambda *server: network.event_loop(*server, handle), 8, 6)
    assert analysis.verdicts["polling"] == "detected"


@pytest.mark.parametrize(("back_ends", "each"), [(1, 9), (9, 1)])
def test_round_trips_are_counted_for_each_back_end(tmp_path, back_ends, each):
    def start(machine, sockets):
        calls = []
        for number in range(back_ends):
            ours, theirs = network.connection(machine, 5000 + number)
            network.thread_for_each(machine, [theirs], lambda t, _: t.compute(MS), f"b{number}", 500 + number)
            calls += [ours] * each

        def handle(thread, _):
            for socket in calls:
                yield from socket.send(thread)
                yield from socket.receive(thread)

        network.thread_for_each(machine, sockets, handle)

    found = indicator(with_arrivals(tmp_path, start, 1, 8), "chatty-round-trips")
    assert found["verdict"] == "detected"
    assert found["details"]["peers"] == {f"b{n} (port {5000 + n})": each for n in range(back_ends)}


@pytest.mark.parametrize(
    ("leaving", "verdict"),
    [
        ([(0, 100), (41, 1000)], "detected"),
        ([(ms, 1000) for ms in range(1, 42, 2)], "not-detected"),
        ([(30, 1000), (55, 1000)], "not-detected"),
    ],
    ids=["nagle", "full-link", "slow-link"],
)
def test_only_a_send_that_leaves_after_a_silence_is_a_delayed_answer(tmp_path, leaving, verdict):
    machine = Machine(4)
    client, server = network.connection(machine, network.SERVER_PORT)

    def ask(thread):
        for _ in range(8):
            yield from client.send(thread)
            for _ in leaving:
                yield from client.receive(thread)

    def answer(thread):
        while True:
            yield from server.receive(thread)
            for after_ms, size in leaving:
                machine.later(after_ms * MS + 1, lambda size=size: client.deliver(size))
            yield from thread.send(server.fd, sum(size for _, size in leaving[:-1]))
            yield from thread.send(server.fd, leaving[-1][1])

    machine.start(answer)
    machine.start(ask, "client", 900)
    machine.run().write(tmp_path / "load-1")
    assert bperf_gui.analyze(tmp_path, process="server", cache=False).verdicts["delayed-answer"] == verdict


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
            yield from sending(10, 80, awaits_reply=True, to_back_end=True)(thread, fd, number)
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
    missed, met = (condition(check(0.803, 0.8), "Share", percent) for check in (at_most, at_least))
    assert missed == ("Share", "just over 80%", "at most 80%", False)
    assert met == ("Share", "80%", "at least 80%", True)
