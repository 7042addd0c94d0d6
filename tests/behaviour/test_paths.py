"""Critical paths, on built traces."""

import pytest

from tests.builder import BLOCK, FUTEX_WAIT, NET_RX, RUNNABLE, UNINTERRUPTIBLE, Recording, ns, steps

WAITER, OTHER = 10, 11


@pytest.fixture
def log():
    """The waiter runs on CPU 0 and the other on CPU 1, both from time 1."""
    recording = Recording()
    for cpu, tid in enumerate((WAITER, OTHER)):
        recording.thread(tid, "shop", pid=WAITER)
        recording.switch(1, cpu, tid)
    return recording


def path_until(log, folder, end, start=1):
    log.switch(end, 0, 0)
    return steps(log.open(folder).path(thread=WAITER, start_ns=ns(start), end_ns=ns(end)))


def test_the_path_leads_through_a_locks_holder_and_its_sleep(log, tmp_path):
    log.enter(9, 0, "futex", uaddr=0x4040, op=FUTEX_WAIT, val=2)
    log.switch(10, 0, 0)
    log.switch(15, 1, 0)
    log.timer_wakes(40, 1, OTHER)
    log.switch(42, 1, OTHER)
    log.wake(50, 1, WAITER)
    log.switch(53, 0, WAITER)
    assert path_until(log, tmp_path, 60) == [
        (WAITER, "running", 1, 10),
        (OTHER, "running", 10, 15),
        (OTHER, "timer", 15, 40),
        (OTHER, "preempted", 40, 42),
        (OTHER, "running", 42, 50),
        (WAITER, "preempted", 50, 53),
        (WAITER, "running", 53, 60),
    ]


@pytest.mark.parametrize(("vector", "state"), [(1, "timer"), (NET_RX, "network"), (BLOCK, "block-device")])
def test_a_wake_up_in_an_interrupt_is_not_blamed_on_the_running_thread(log, tmp_path, vector, state):
    log.switch(10, 0, 0)
    log.softirq_wakes(30, 1, WAITER, vector)
    log.switch(31, 0, WAITER)
    assert path_until(log, tmp_path, 31, start=10) == [(WAITER, state, 10, 30), (WAITER, "preempted", 30, 31)]


def test_a_disk_that_completes_in_a_hard_irq_is_a_block_device(log, tmp_path):
    log.switch(10, 0, 0, UNINTERRUPTIBLE)
    log.event(29, 1, "irq_handler_entry", irq=24, name="nvme0q1")
    log.wake(30, 1, WAITER)
    log.event(31, 1, "irq_handler_exit", irq=24)
    log.switch(31, 0, WAITER)
    assert path_until(log, tmp_path, 35)[1] == (WAITER, "block-device", 10, 30)


def test_an_interrupt_of_the_running_thread_is_on_the_path(log, tmp_path):
    log.event(4, 0, "irq_handler_entry", irq=24, name="eth0")
    log.event(6, 0, "irq_handler_exit", irq=24)
    assert path_until(log, tmp_path, 9) == [
        (WAITER, "running", 1, 4),
        (WAITER, "interrupted", 4, 6),
        (WAITER, "running", 6, 9),
    ]


def test_a_packet_over_loopback_leads_to_its_sender(log, tmp_path):
    log.thread(30, "ksoftirqd/2")
    log.switch(10, 0, 0)
    log.event(20, 1, "net_dev_queue", skbaddr=0xBEEF, len=100)
    log.switch(22, 2, 30)
    log.softirq_wakes(25, 2, WAITER, NET_RX, packet=0xBEEF)
    log.switch(26, 0, WAITER)
    assert path_until(log, tmp_path, 26, start=10) == [
        (OTHER, "running", 10, 20),
        (WAITER, "network", 20, 25),
        (WAITER, "preempted", 25, 26),
    ]


def test_a_waking_that_overtakes_the_switch_out_is_not_lost(log, tmp_path):
    log.wake(9, 1, WAITER)
    log.switch(10, 0, 0)
    log.switch(14, 0, WAITER)
    assert path_until(log, tmp_path, 15)[1] == (WAITER, "preempted", 10, 14)


def test_sched_wakeup_on_the_targets_cpu_does_not_replace_the_waker(log, tmp_path):
    log.thread(30, "bystander")
    log.switch(10, 0, 30)
    log.wake(20, 1, WAITER)
    log.event(21, 0, "sched_wakeup", comm="shop", tid=WAITER)
    log.switch(22, 0, WAITER, RUNNABLE)
    assert {tid for tid, *_ in path_until(log, tmp_path, 30)} == {WAITER, OTHER}


def test_a_joined_thread_leads_back_to_its_maker(log, tmp_path):
    log.switch(10, 0, 0)
    log.fork(15, 1, 12, pid=WAITER)
    log.switch(17, 2, 12)
    log.wake(30, 2, WAITER)
    log.exit(31, 2)
    log.switch(31, 0, WAITER)
    assert path_until(log, tmp_path, 35, start=10)[:3] == [
        (OTHER, "running", 10, 15),
        (12, "preempted", 15, 17),
        (12, "running", 17, 30),
    ]


def test_nothing_is_guessed_across_lost_events(log, tmp_path):
    log.switch(10, 0, 0)
    log.lose(20, 40, 1, count=9)
    log.wake(50, 1, WAITER)
    log.switch(50, 0, WAITER)
    assert path_until(log, tmp_path, 55, start=10) == [
        (WAITER, "blocked", 10, 20),
        (WAITER, "unknown", 20, 50),
        (WAITER, "running", 50, 55),
    ]


def test_a_chain_of_locks_ten_thousand_deep_has_no_limit(tmp_path):
    log, depth = Recording(), 10_000
    tids = range(1000, 1000 + depth)
    for at, tid in enumerate(tids):
        log.thread(tid, "link", pid=1000)
        log.switch(1 + at, 0, tid)
    for at, tid in enumerate(reversed(tids[:-1])):
        log.wake(2 * depth + at, 0, tid)
        log.switch(2 * depth + at, 0, tid)
    path = log.open(tmp_path).path(thread=1000, start_ns=ns(depth), end_ns=ns(3 * depth - 2))
    assert path["tid"].tolist() == list(reversed(tids[1:]))
    assert set(path["state"]) == {"running"}


@pytest.mark.parametrize("name", ["irq/42-eth0", "ksoftirqd/1"])
def test_a_thread_that_runs_interrupts_is_no_peer(log, tmp_path, name):
    log.thread(42, name)
    log.enter(9, 0, "recvfrom", fd=4)
    log.switch(10, 0, 0)
    log.switch(45, 1, 42, RUNNABLE)
    log.wake(50, 1, WAITER)
    log.switch(53, 0, WAITER)
    log.leave(54, 0, "recvfrom", 100)
    assert path_until(log, tmp_path, 60)[1] == (WAITER, "network", 10, 50)
