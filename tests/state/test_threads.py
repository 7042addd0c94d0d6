"""Threads, processes and system calls, on built traces."""

import pandas as pd
import pytest

from tests.builder import DEAD, RUNNABLE, Recording, ns, steps


@pytest.fixture
def log():
    recording = Recording()
    recording.thread(10, "shop")
    return recording


def listed(trace, **stretch):
    return [(tid, pid, name, cpu / 1000) for tid, pid, name, cpu in trace.threads(**stretch).values]


def test_time_on_cpu_runs_from_switch_in_to_switch_out(log, tmp_path):
    for start, end in (10, 40), (50, 55):
        log.switch(start, 0, 10)
        log.switch(end, 0, 0, RUNNABLE)
    trace = log.open(tmp_path)
    assert listed(trace) == [(10, 10, "shop", 35)]
    assert listed(trace, start_ns=ns(30), end_ns=ns(52)) == [(10, 10, "shop", 12)]


@pytest.mark.parametrize(
    ("prev_state", "state"),
    [(0, "preempted"), (256, "preempted"), (1024, "preempted"), (4096, "preempted")]
    + [(state, "blocked") for state in (1, 2, 128, 130, 1026)],
)
def test_every_kernels_prev_state_is_understood(log, tmp_path, prev_state, state):
    log.switch(10, 0, 10)
    log.switch(20, 0, 0, prev_state)
    log.switch(30, 0, 10)
    path = log.open(tmp_path).path(thread=10, start_ns=ns(20), end_ns=ns(30))
    assert steps(path) == [(10, state, 20, 30)]


def test_a_reused_tid_is_a_new_thread(log, tmp_path):
    log.switch(1, 0, 10)
    for start, took in (10, 5), (40, 7):
        log.fork(start, 0, 11, pid=10)
        log.switch(start + 1, 1, 11)
        log.exit(start + 1 + took, 1)
    trace = log.open(tmp_path, requests="thread")
    assert [row for row in listed(trace) if row[0] == 11] == [(11, 10, "shop", 5), (11, 10, "shop", 7)]
    assert trace.requests()["response_ms"].tolist() == [0.006, 0.008]


def test_a_thread_that_runs_on_after_its_exit_event_is_no_ghost(log, tmp_path):
    log.switch(1, 0, 10)
    log.event(5, 0, "sched_process_exit", comm="shop", tid=10)
    log.switch(6, 0, 0, RUNNABLE)
    log.switch(8, 0, 10)
    log.switch(9, 0, 0, DEAD)
    assert listed(log.open(tmp_path)) == [(10, 10, "shop", 6)]


def test_a_process_goes_by_its_name_after_exec(log, tmp_path):
    log.switch(1, 0, 10)
    log.fork(2, 0, 20)
    log.switch(3, 1, 20)
    log.event(4, 1, "sched_process_exec", filename="/usr/bin/a-very-long-program-name", tid=20, old_tid=20)
    log.call(5, 1, "accept", 4, fd=3)
    log.call(9, 1, "close", fd=4)
    trace = log.open(tmp_path, process="a-very-long-program-name")
    assert trace.threads()["name"].tolist() == ["shop", "a-very-long-pro"]
    assert trace.requests()["tid"].tolist() == [20]


def test_a_thread_that_execs_takes_its_leaders_tid(log, tmp_path):
    log.thread(11, "worker", pid=10)
    log.switch(1, 0, 10)
    log.switch(1, 1, 11)
    log.exit(3, 0)
    log.event(4, 1, "sched_process_exec", filename="/bin/next", tid=10, old_tid=11)
    log.event(9, 1, "sched_switch", prev_comm="next", prev_tid=10, prev_state=1, next_comm="", next_tid=0)
    trace = log.open(tmp_path, process="next")
    assert listed(trace) == [(10, 10, "shop", 2), (10, 10, "next", 8)]
    assert trace.warnings == []


def test_only_calls_with_entry_and_exit_count(log, tmp_path):
    log.switch(1, 0, 10)
    log.leave(2, 0, "read", 5)
    log.call(3, 0, "read", took=2, fd=4)
    log.call(6, 0, "read", took=7, fd=4)
    log.enter(20, 0, "read", fd=4)
    assert log.open(tmp_path).syscalls().values.tolist() == [["read", 2, 2000, 7000, 9000]]


def test_no_call_is_paired_across_lost_events(log, tmp_path):
    log.switch(1, 0, 10)
    log.enter(2, 0, "read", fd=4)
    log.lose(3, 50, 0, count=500)
    log.leave(60, 0, "read")
    log.switch(70, 0, 0)
    trace = log.open(tmp_path)
    assert trace.info()["lost_events"] == 500
    assert trace.syscalls().empty
    assert (10, "unknown", 2, 60) in steps(trace.path(thread=10))


def test_a_user_space_event_without_context_belongs_to_the_running_thread(log, tmp_path):
    log.thread(11, "worker", pid=10)
    log.malloc(0.5, 1, 0x50, 8)
    for time, tid in (1, 10), (5, 11):
        log.switch(time, 0, tid)
        log.malloc(time + 1, 0, 0x100 * tid, 8)
    assert log.open(tmp_path).events("*:malloc")["tid"].tolist() == [pd.NA, 10, 11]


def test_user_space_alone_goes_by_its_vtid(tmp_path):
    log = Recording()
    log.malloc(1, 0, 0x100, 8, vtid=7, vpid=5)
    trace = log.open(tmp_path)
    assert trace.events()["tid"].tolist() == [7]
    assert trace.threads()["on_cpu_ns"].isna().all()


def test_two_containers_with_the_same_ids_stay_two_processes(tmp_path):
    log = Recording()
    for cpu, (tid, blocks) in enumerate([(500, 2), (600, 5)]):
        log.thread(tid, "shop")
        log.switch(1, cpu, tid)
        log.call(2 + cpu, cpu, "accept", 4, fd=3)
        for block in range(blocks):
            log.malloc(5 + block, cpu, 0x1000 + 16 * block, 16, vtid=1, vpid=1)
        log.call(20, cpu, "close", fd=4)
    trace = log.open(tmp_path)
    assert trace.threads()["pid"].tolist() == [500, 600]
    assert trace.requests()[["tid", "allocations"]].values.tolist() == [[500, 2], [600, 5]]
