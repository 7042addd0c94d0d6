"""Recordings that perf made inside a PID namespace."""

import lzma
from pathlib import Path

import pytest

from bperf_gui.tables.state import State
from tests.formats.perf.oracle import printed
from tests.opening import state_of


def line(time, ids, event):
    return f"{'swapper' if ids == '0/0' else 'app':>16} {ids} [000] 1.{time:06}: {event}\n"


def switch(time, ids, previous, following, state="S"):
    names = {0: "swapper/0", 7: "kworker"}
    leaves = f"prev_comm={names.get(previous, 'app')} prev_pid={previous} prev_prio=120 prev_state={state}"
    enters = f"next_comm={names.get(following, 'app')} next_pid={following} next_prio=120"
    return line(time, ids, f"sched:sched_switch: {leaves} ==> {enters}")


def call(time, ids):
    return line(time, ids, "raw_syscalls:sys_enter: NR 39 (0, 0, 0, 0, 0, 0)") + line(
        time + 1, ids, "raw_syscalls:sys_exit: NR 39 = 0"
    )


def running_us(trace):
    spans = trace.spans.rows[trace.spans.rows["state"] == State.RUNNING]
    times = {}
    for tid, start, end in zip(
        trace.tids(spans["thread"]).tolist(), spans["start"], spans["end"], strict=True
    ):
        times[tid] = times.get(tid, 0) + (end - start) // 1000
    return times


def opened(folder, *lines):
    (folder / "trace.txt").write_text("".join(lines))
    return state_of(folder / "trace.txt")


def test_threads_go_by_the_ids_that_the_recorder_saw(tmp_path):
    trace = opened(
        tmp_path,
        call(0, "5/7"),  # before any switch says that the host calls it 907
        line(5, "5/7", "sched:sched_waking: comm=app pid=908 prio=120 target_cpu=000"),
        switch(10, "5/7", 907, 7),
        switch(30, "0/0", 7, 908),  # a kernel thread, whose id the namespace uses too
        call(40, "5/8"),
        switch(70, "-1/-1", 908, 300, "X"),  # a thread has no id at its last switch
        call(80, "0/0"),
        switch(120, "0/0", 300, 908),  # the host uses the id again
        switch(180, "5/9", 908, 910),
        call(249, "5/10"),  # never switched out
    )
    assert running_us(trace) == {7: 10, 4_000_007: 20, 8: 40, 300: 50, 9: 60, 10: 70}
    assert sorted(trace.tids(trace.calls.rows["thread"]).tolist()) == [7, 8, 10, 300]
    assert trace.thread_names[trace.find_thread(300)] == "app"
    (wait,) = (span for span in trace.spans.of(trace.find_thread(8)) if span["state"] == State.BLOCKED)
    assert wait["waker"] == trace.find_thread(7)
    assert ["inside a PID namespace" in warning for warning in trace.warnings] == [True]


def test_a_text_with_only_the_processes_ids_is_no_namespace(tmp_path):
    trace = opened(tmp_path, switch(0, "5", 6, 7), switch(10, "5", 7, 8), switch(30, "5", 8, 6))
    assert running_us(trace) == {7: 10, 8: 20}


@pytest.mark.parametrize("as_text", [False, True])
def test_a_real_recording(tmp_path, as_text):
    """Process 14 starts three threads that share a mutex, and then a child."""
    file = tmp_path / "perf.data"
    file.write_bytes(lzma.decompress((Path(__file__).parent / "data/in-namespace.data.xz").read_bytes()))
    if as_text:
        file.write_bytes(printed(file, "--show-task-events", "--show-switch-events"))
    trace = state_of(file)
    assert {
        tid: trace.process_names[trace.process_of(trace.find_thread(tid))] for tid in running_us(trace)
    } == {
        **dict.fromkeys(range(14, 18), "shop"),
        18: "true",
    }
    wakers = trace.tids(trace.spans.of(trace.find_thread(15))["waker"]).tolist()
    assert {16, 17} & set(wakers)
