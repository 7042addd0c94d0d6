"""The five request rules, and each request's figures, on built traces."""

import pandas as pd
import pytest

from bperf_gui import BperfError
from tests.builder import FUTEX_WAIT, RUNNABLE, Recording, us


@pytest.fixture
def log():
    recording = Recording()
    recording.thread(10, "shop")
    recording.thread(11, "worker", pid=10)
    recording.switch(1, 0, 10)
    return recording


def bounds(trace):
    return [
        (tid, us(start), us(end))
        for tid, start, end in trace.requests()[["tid", "start_ns", "end_ns"]].values
    ]


def figures(trace, *names):
    return trace.requests()[list(names)].astype(object).values.tolist()


def test_accept_runs_to_the_close_and_its_time_adds_up(log, tmp_path):
    log.call(2, 0, "accept", -11, fd=3)
    log.call(5, 0, "accept", 4, took=5, fd=3)
    log.switch(20, 0, 0, RUNNABLE)
    log.switch(23, 0, 10)
    log.enter(24, 0, "futex", uaddr=0x4040, op=FUTEX_WAIT, val=2)
    log.switch(25, 0, 0)
    log.switch(60, 1, 11)
    log.wake(65, 1, 10)
    log.switch(66, 0, 10)
    log.leave(67, 0, "futex")
    log.call(70, 0, "close", fd=4)
    log.call(80, 0, "accept", 4, fd=3)
    trace = log.open(tmp_path)
    assert bounds(trace) == [(10, 10, 70)]
    states = "running_ns", "preempted_ns", "blocked_ns", "unknown_ns", "lock_wait_ns"
    assert figures(trace, *states) == [[16_000, 4_000, 40_000, 0, 40_000]]


def test_before_a_hand_over_the_states_are_the_acceptors(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.fork(15, 0, 12, pid=10)
    log.switch(16, 0, 0)
    log.switch(18, 1, 12)
    log.call(30, 1, "close", fd=4)
    trace = log.open(tmp_path, requests="accept")
    assert bounds(trace) == [(12, 10, 30)]
    assert figures(trace, "running_ns", "preempted_ns", "blocked_ns") == [[17_000, 3_000, 0]]


def test_a_forked_child_holds_the_connection_after_its_parent_closed_it(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.fork(11, 0, 20)
    log.call(12, 0, "close", fd=4)
    log.switch(13, 1, 20)
    log.call(20, 1, "write", 64, fd=4)
    log.exit(30, 1)
    trace = log.open(tmp_path, requests="accept")
    assert bounds(trace) == [(20, 10, 30)]
    assert figures(trace, "sends", "bytes_sent") == [[1, 64]]


def test_a_duplicate_keeps_the_connection_open(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.call(11, 0, "dup", 9, fildes=4)
    log.call(12, 0, "close", fd=4)
    log.call(40, 0, "close", fd=9)
    assert bounds(log.open(tmp_path)) == [(10, 10, 40)]


def test_connect_runs_from_its_entry_and_a_refused_one_is_no_request(log, tmp_path):
    for time, result in (10, -111), (30, 0), (50, -115):
        log.call(time - 1, 0, "socket", 5, family=2, type=1)
        log.call(time, 0, "connect", result, took=3, fd=5)
        log.call(time + 9, 0, "close", fd=5)
    trace = log.open(tmp_path)
    assert (trace.request_rule, bounds(trace)) == ("connect", [(10, 30, 39), (10, 50, 59)])


def test_the_tracers_own_thread_is_no_request(log, tmp_path):
    for time, tid, name in (10, 12, "shop"), (30, 13, "shop-ust"):
        log.fork(time, 0, tid, pid=10, name=name)
        log.switch(time + 1, 1, tid)
        log.exit(time + 9, 1)
    log.exit(50, 0)
    trace = log.open(tmp_path)
    assert (trace.request_rule, bounds(trace)) == ("thread", [(12, 10, 19)])


def test_a_message_runs_from_its_first_receive_to_the_last_send(log, tmp_path):
    log.call(2, 0, "accept", 4, fd=3)
    for time in range(10, 70, 10):
        for step, call in enumerate(["recvfrom", "recvfrom", "sendto", "sendto"]):
            log.call(time + step, 0, call, 20, fd=4)
    log.call(80, 0, "recvfrom", 20, fd=4)
    trace = log.open(tmp_path)
    assert trace.request_rule == "message"
    assert bounds(trace) == [(10, time, time + 3) for time in range(10, 70, 10)]


def test_named_events_pair_by_thread_or_by_field(log, tmp_path):
    log.switch(1, 1, 11)
    for time, cpu, name, order in (
        (10, 0, "begin", 1),
        (12, 1, "begin", 2),
        (20, 1, "end", 1),
        (30, 0, "end", 2),
    ):
        log.event(time, cpu, f"shop:{name}", order=order)
    by_thread = log.open(tmp_path / "a", requests="events:begin,end")
    by_field = log.open(tmp_path / "b", requests="events:shop:begin,shop:end,order")
    assert bounds(by_thread) == [(10, 10, 30), (11, 12, 20)]
    assert bounds(by_field) == [(11, 10, 20), (10, 12, 30)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"process": "shpo"}, "has no process 'shpo'; did you mean 'shop'"),
        ({"requests": "acept"}, "no request rule 'acept'"),
        ({"requests": "events:sched_swich,x"}, "did you mean sched_switch"),
        ({"requests": "events:sched_switch,sched_switch,id"}, "has no field 'id'"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(log, tmp_path, options, cause):
    with pytest.raises(BperfError, match=cause):
        log.open(tmp_path, **options)


def test_an_event_loop_serves_the_connection_that_it_touched_last(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.call(11, 0, "accept", 5, fd=3)
    for time, fd, blocks in (20, 4, 3), (30, 5, 1):
        log.call(time, 0, "read", 10, fd=fd)
        for block in range(blocks):
            log.malloc(time + 1 + block, 0, 0x100 * time + block, 8)
        log.call(time + 5, 0, "write", 100 * fd, fd=fd)
    for time, fd in (40, 4), (41, 5):
        log.call(time, 0, "close", fd=fd)
    assert figures(log.open(tmp_path), "allocations", "bytes_sent") == [[3, 400], [1, 500]]


def test_writes_to_files_are_no_messages(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.call(11, 0, "openat", 5, dfd=-100)
    for fd in 5, 2, 4:
        log.call(12 + fd, 0, "write", 10 * fd, fd=fd)
    log.call(30, 0, "close", fd=4)
    assert figures(log.open(tmp_path), "sends", "bytes_sent") == [[1, 40]]


def test_every_kind_of_allocation_is_counted_in_bytes(log, tmp_path):
    log.call(10, 0, "accept", 4, fd=3)
    log.malloc(11, 0, 0x100, 10)
    log.malloc(12, 0, 0, 1 << 40)
    log.event(13, 0, "lttng_ust_libc:calloc", nmemb=4, size=25, ptr=0x200)
    log.event(14, 0, "lttng_ust_libc:realloc", in_ptr=0x100, size=1000, ptr=0x300)
    log.event(15, 0, "lttng_ust_libc:posix_memalign", out_ptr=0x400, alignment=64, size=10_000, result=0)
    log.free(16, 0, 0x999)
    log.call(30, 0, "close", fd=4)
    assert figures(log.open(tmp_path), "allocations", "bytes_allocated") == [[4, 11_110]]


def test_what_was_not_recorded_is_null_and_never_zero(log, tmp_path):
    log.fork(10, 0, 12, pid=10)
    log.switch(11, 1, 12)
    log.exit(20, 1)
    missing = figures(
        log.open(tmp_path), "lock_wait_ns", "allocations", "bytes_allocated", "sends", "bytes_sent"
    )
    assert all(figure is pd.NA for figure in missing[0])
