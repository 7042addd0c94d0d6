"""What system calls do, by their flags and errors."""

import re

import pytest

import bperf_gui
from bperf_gui.events.syscall_numbers import syscall_names
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.state import FdKind, State, Wait
from tests.builder import Recording, ns

EAGAIN, ETIMEDOUT, EINPROGRESS = -11, -110, -115
WAIT_BITSET = 137


@pytest.fixture
def log():
    recording = Recording()
    recording.thread(10, "shop")
    recording.switch(1, 0, 10)
    return recording


@pytest.fixture
def state(tmp_path):
    def of(recording):
        if isinstance(recording, Recording):
            return _state(recording.open(tmp_path))
        lines = [
            f"{task} [000] ..... 100.{time:06}: {event}\n" for time, (task, event) in enumerate(recording, 1)
        ]
        (tmp_path / "trace.txt").write_text("# tracer: nop\n" + "".join(lines))
        return _state(bperf_gui.open_trace(tmp_path / "trace.txt", cache=False))

    return of


def _state(opened):
    return opened._state


def block(log, time, call, result=0, **arguments):
    log.enter(time, 0, call, **arguments)
    log.switch(time + 1, 0, 0)
    log.timer_wakes(time + 5, 0, 10)
    log.switch(time + 6, 0, 10)
    log.leave(time + 7, 0, call, result)


def waits(trace):
    spans = trace.spans.rows
    return [Wait(wait) for wait in spans["wait"][spans["state"] == State.BLOCKED]]


def messages(trace):
    return [(int(trace.descriptors["fd"][m["descriptor"]]), m["sent"], m["size"]) for m in trace.messages]


def names(trace):
    return [trace.call_names[name] for name in trace.calls.rows["name"]]


@pytest.mark.parametrize(
    ("call", "arguments", "wait"),
    [
        ("semop", {"semid": 3}, Wait.SEMAPHORE),
        ("semtimedop_time32", {"semid": 3}, Wait.SEMAPHORE),
        ("ipc", {"number": 4, "first": 3}, Wait.SEMAPHORE),
        ("ipc", {"number": 12, "first": 3}, Wait.OTHER),
        ("futex_time32", {"uaddr": 64, "op": 128, "val": 2}, Wait.FUTEX),
        ("futex_time64", {"uaddr": 64, "op": 128, "val": 2}, Wait.FUTEX),
        ("futex_wait", {"uaddr": 64, "val": 2}, Wait.FUTEX),
        ("nanosleep_time32", {}, Wait.SLEEP),
        ("ppoll_time64", {"tsp": 64, "sigmask": 64, "nfds": 0}, Wait.SLEEP),
        ("ppoll_time32", {"tsp": 64, "sigmask": 0, "nfds": 1}, Wait.POLL),
        ("fcntl", {"fd": 3, "cmd": 7 | 1 << 32}, Wait.FILE_LOCK),
        ("socketcall", {"number": 10}, Wait.SOCKET),
        ("socketcall", {"number": 18}, Wait.ACCEPT),
        ("recvfrom", {"fd": 3, "size": 1, "flags": 2}, Wait.SOCKET),
    ],
)
def test_a_wait_is_known_by_its_call(log, state, call, arguments, wait):
    block(log, 10, call, **arguments)
    assert waits(state(log)) == [wait]


def test_a_restarted_call_goes_on_as_what_it_was(log, state):
    block(log, 10, "nanosleep", -516)
    block(log, 20, "restart_syscall")
    assert waits(state(log)) == [Wait.SLEEP] * 2


@pytest.mark.parametrize(
    ("between", "address", "result", "first"),
    [
        ("futex", 64, 0, Wait.FUTEX),
        ("clock_gettime", 68, 0, Wait.FUTEX),
        ("futex", 640, 0, Wait.SLEEP),
        ("access", 64, 0, Wait.SLEEP),
        ("futex", 64, ETIMEDOUT, Wait.SLEEP),
    ],
)
def test_a_futex_wait_that_times_out_is_a_sleep_unless_it_goes_on(
    log, state, between, address, result, first
):
    for time in 10, 20:
        block(log, time, "futex", ETIMEDOUT, uaddr=64, op=WAIT_BITSET, val=0)
        log.call(time + 8, 0, between, uaddr=104, op=129, val=1)
    block(log, 30, "futex", result, uaddr=address, op=WAIT_BITSET, val=0)
    trace = state(log)
    assert waits(trace) == [first, first, Wait.SLEEP if result else Wait.FUTEX]
    assert (trace.calls.rows["op"][0] == Op.SLEEP) == (first == Wait.SLEEP)


@pytest.mark.parametrize(("woken", "wait"), [(1, Wait.FUTEX), (0, Wait.SLEEP)])
def test_one_that_hands_the_lock_on_after_its_time_out_was_waiting_for_it(log, state, woken, wait):
    block(log, 10, "futex", ETIMEDOUT, uaddr=64, op=WAIT_BITSET, val=0)
    log.call(20, 0, "futex", woken, uaddr=68, op=129, val=1)
    assert waits(state(log)) == [wait]


def test_splice_and_sendfile_go_the_way_of_their_socket(log, state):
    log.call(10, 0, "accept", 5, fd=3)
    log.call(11, 0, "splice", 100, fd_in=5, off_in=0, fd_out=9)
    log.call(12, 0, "splice", 200, fd_in=8, off_in=0, fd_out=5)
    log.call(13, 0, "sendfile64", 300, out_fd=5, in_fd=7)
    log.call(14, 0, "sendfile64", 400, out_fd=9, in_fd=5)
    log.call(15, 0, "tee", 500, fdin=8, fdout=11)
    assert messages(state(log)) == [(5, False, 100), (5, True, 200), (5, True, 300), (5, False, 400)]


def test_a_peek_moves_no_data(log, state):
    log.call(10, 0, "recvfrom", 1, fd=5, size=1, flags=2)
    log.call(11, 0, "recvmsg", 2, fd=5, msg=64, flags=0x2000)
    log.call(12, 0, "recvfrom", 90, fd=5, size=4098, flags=0)
    assert messages(state(log)) == [(5, False, 90)]


def test_a_numbered_peek_moves_no_data(state):
    calls = [(45, "5, 7ffc00000000, 1, 2", 1), (45, "5, 7ffc00000000, 62, 0", 90), (202, "40, 81, 1, 0", 0)]
    assert messages(state(numbered("shop-10", calls))) == [(5, False, 90)]


def test_each_way_of_closing_ends_a_connection(log, state):
    for fd in 5, 6, 7, 8:
        log.call(5 + fd, 0, "accept", fd, fd=3)
    log.call(20, 0, "close_range", fd=5, max_fd=2**32 - 1, flags=4)
    log.call(21, 0, "dup2", 5, oldfd=0, newfd=5)
    log.call(22, 0, "close_range", fd=7, max_fd=2**32 - 1, flags=0)
    log.call(23, 0, "close", -9, fd=6)
    log.call(24, 0, "close", -4, fd=6)
    descriptors = state(log).descriptors
    closed = descriptors["closed"][descriptors["kind"] == FdKind.ACCEPTED]
    assert closed.tolist() == [ns(21), ns(24), ns(22), ns(22)]


def test_a_refused_connect_is_no_connection(log, state):
    for time, sent in (10, -111), (20, 80):
        log.call(time, 0, "socket", 5, family=2, type=1)
        log.call(time + 1, 0, "connect", EINPROGRESS, fd=5)
        log.call(time + 2, 0, "sendto", sent, fd=5)
        log.call(time + 3, 0, "close", fd=5)
    assert state(log).descriptors["kind"].tolist() == [FdKind.SOCKET, FdKind.CONNECTED]


def test_a_32_bit_kernels_errors_are_negative(state):
    trace = state([("shop-10", "sys_accept4(fd: 3)"), ("shop-10", "sys_accept4 -> 0xfffffff5")])
    assert trace.calls.rows["result"].tolist() == [EAGAIN]


def test_a_failed_retransmission_is_none(state):
    event = "tcp_retransmit_skb: skaddr=00000000b1b2c3d4 sport=40000 dport=80 err="
    assert len(state([("shop-10", event + error) for error in ("-16", "0")]).retransmissions) == 1


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_lttngs_unknown_calls_are_named_by_their_id(log, state, architecture):
    table = syscall_names(architecture)
    for name in [name for number, name in table.items() if number < 270]:
        log.leave(2, 1, name)
    statx = next(number for number, name in table.items() if name == "statx")
    for time, prefix, number in (10, "", statx), (20, "", 441), (30, "compat_", 422):
        log.event(time, 0, f"{prefix}syscall_entry_unknown", id=number)
        log.event(time + 1, 0, f"{prefix}syscall_exit_unknown", id=number, ret=0)
    assert names(state(log)) == ["statx", "epoll_pwait2", "futex_time64"]


def test_descriptors_are_still_known_after_very_many_others(log, state):
    files = 70_000  # Enough for the table of their numbers to grow.
    for number in range(files):
        log.call(2 + number, 0, "eventfd2", result=3 + number)
    for number in range(0, files, 1000):
        log.call(2 + files + number, 0, "close", fd=3 + number)
    descriptors = state(log).descriptors
    assert descriptors["fd"][descriptors["closed"] > 0].tolist() == list(range(3, 3 + files, 1000))


def test_a_recorded_clone3_has_its_name(sample):
    trace = _state(bperf_gui.open_trace(sample("olb") / "load-4"))
    assert "clone3" in names(trace)
    assert not any(re.fullmatch(r"unknown|syscall_\d+", name) for name in names(trace))


def numbered(task, calls):
    return [
        (task, event)
        for number, arguments, result in calls
        for event in (f"sys_enter: NR {number} ({arguments}, 0, 0)", f"sys_exit: NR {number} = {result}")
    ]


def test_a_32_bit_program_gets_its_own_table(state):
    wide = [(number, "5, 7ffc00000000, 1, 0", 0) for number in (0, 1, 202, 232)]
    narrow = [(number, "5, ffc00000, 1, 0", 0) for number in (3, 4, 240)]
    execs = [("old-11", "sched_process_exec: filename=/old pid=11 old_pid=11")]
    trace = state(
        numbered("shop-10", wide * 3) + numbered("old-11", wide) + execs + numbered("old-11", narrow)
    )
    assert names(trace) == ["read", "write", "futex", "epoll_wait"] * 4 + ["read", "write", "futex"]
    assert "32-bit" in trace.warnings[0]


@pytest.mark.parametrize(("wakes", "before"), [(True, State.PREEMPTED), (False, State.UNKNOWN)])
def test_without_wake_ups_nobody_is_presumed_runnable(log, state, wakes, before):
    log.thread(11, "other")
    log.switch(50, 0, 11)
    if wakes:
        log.wake(60, 0, 10)
    trace = state(log)
    assert trace.spans.of(trace.find_thread(11))["state"][0] == before


@pytest.mark.parametrize(
    ("call", "name"), [("prctl(option: f, arg2: 40)", "worker"), ("write(fd: 5, buf: 40, count: 6)", "shop")]
)
def test_a_rename_without_a_pid_is_the_callers_only_in_prctl(state, call, name):
    events = f"sys_{call}", "task_rename: oldcomm=shop newcomm=worker oom_score_adj=0", "sys_getpid()"
    assert state([("shop-10", event) for event in events]).thread_names == [name]


@pytest.mark.parametrize(
    ("threads", "name"),
    [(["VM Periodic Tas", "pool-1", "pool-1"], "java"), (["timer", "shop", "shop"], "shop")],
)
def test_a_process_whose_main_thread_is_never_seen_is_named_by_the_others(state, threads, name):
    events = [(f"{thread}-{tid} (10)", "sys_getpid()") for tid, thread in enumerate(threads, 11)]
    assert state(events).process_names == [name]
