"""Stacks in perf's and ftrace's text, and the time that they get."""

import numpy as np
import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.behaviour.flames.weights import weigh_intervals
from bperf_gui.behaviour.waits.lock_sites import lock_sites
from bperf_gui.report.flames.folded import folded_lines
from bperf_gui.tables.state import State
from tests.state.stacks.printing import LIBC, Script, names


@pytest.fixture
def two_threads(tmp_path, opened):
    """11 computes for 3 ms, waits for 4 ms until 12 wakes it, and wants a CPU for 1 ms."""
    script = Script()
    script.switch(0, 0, 11)
    for time, function in (500, "parse"), (1500, "render"), (2500, "render"):
        script.sample(time, 11, function, "main")
    script.switch(3000, 11, 12, f"futex_wait@{LIBC}", "lookup", "main")
    script.wake(7000, 12, 11, f"futex_wake@{LIBC}", "rebuild", "main")
    script.switch(8000, 12, 11, "rest", "main")
    script.switch(9000, 11, 0, "rest", "main")
    return opened(script.write(tmp_path / "trace.txt"))


def test_a_wait_has_its_switch_outs_stack_and_its_wakers(two_threads):
    trace, stacks = two_threads, two_threads.stacks
    rows = np.flatnonzero(trace.spans.rows["thread"] == trace.find_thread(11))
    found = [
        (
            State(trace.spans.rows["state"][row]),
            *(names(stacks, site) for site in stacks.of_spans[["call_site", "waker_site"]][row].item()),
        )
        for row in rows
    ]
    assert found == [
        (State.RUNNING, [], []),
        (State.BLOCKED, ["futex_wait", "lookup", "main"], ["futex_wake", "rebuild", "main"]),
        (State.PREEMPTED, ["futex_wait", "lookup", "main"], []),
        (State.RUNNING, [], []),
    ]
    assert len(stacks.call_sites) == 8  # Each distinct stack is there once.


def test_samples_share_the_running_time_of_their_group(two_threads):
    trace = two_threads
    flame = flame_of_threads(trace, Time.ALL, threads=np.array([trace.find_thread(11)]))
    assert list(folded_lines(flame)) == [
        "shop;main;lookup;futex_wait;[blocked] 4000000",
        "shop;main;lookup;futex_wait;[waiting for a CPU] 1000000",
        "shop;main;parse 1333333",
        "shop;main;render 2666667",
    ]


def test_an_interval_is_cut_to_its_ends_and_one_without_a_sample_keeps_its_time(two_threads):
    trace, at = two_threads, lambda *times: 10**9 + 1000 * np.array(times)
    threads = np.full(2, trace.find_thread(11))
    weighted = weigh_intervals(trace, threads, at(2000, 8200), at(3500, 8700), np.arange(2))
    found = sorted(
        (source, names(trace.stacks, site)[:1], ns) for source, site, _, ns in zip(*weighted, strict=True)
    )
    assert found == [(0, ["futex_wait"], 5e5), (0, ["render"], 1e6), (1, [], 5e5)]


def test_a_trace_of_samples_alone_has_a_flame_graph(tmp_path, opened):
    lines = [
        f"shop 10/10 [000] 1.00{at}000: 1000000 cycles:P:  55d0a1 work+0x1 (/srv/shop)\n" for at in range(5)
    ]
    (tmp_path / "trace.txt").write_text("".join(lines))
    assert list(folded_lines(flame_of_threads(opened(tmp_path / "trace.txt"), Time.ON_CPU))) == [
        "shop;work 5000000"
    ]


def test_a_trace_without_stacks_keeps_nothing_for_them(sample, opened):
    trace = opened(sample("olb") / "load-1")
    assert (len(trace.stack_events), bool(trace.stacks)) == (0, False)


@pytest.mark.parametrize(
    ("frames", "kept", "advice"),
    [
        ([f"read@{LIBC}", "[unknown]@[unknown]", "chance"], ["read"], "no frame pointers"),
        ([f"read@{LIBC}", "void A.b()@/tmp/perf-10.map"], ["read", "A.b"], "perf's unwinder stops"),
        (
            ["[unknown]@/tmp/perf-10.map", "[unknown]@/tmp/perf-10.map"],
            ["[JIT code]"] * 2,
            "--perf-basic-prof",
        ),
        (["Interpreter@/tmp/perf-10.map", "void A.b()@/tmp/perf-10.map"], ["Interpreter", "A.b"], "Warm"),
        (
            ["_PyEval_EvalFrameDefault@/usr/bin/python3", f"clone3@{LIBC}"],
            ["_PyEval_EvalFrameDefault", "clone3"],
            "-X perf",
        ),
        ([f"read@{LIBC}", "serve", f"clone3@{LIBC}"], ["read", "serve", "clone3"], None),
    ],
)
def test_a_stack_that_falls_short_says_why(tmp_path, opened, frames, kept, advice):
    script = Script()
    script.switch(0, 0, 11)
    script.switch(10, 11, 0, *frames)
    script.switch(1000, 0, 11)
    trace = opened(script.write(tmp_path / "trace.txt"))
    assert names(trace.stacks, trace.stacks.of_spans["call_site"].max()) == kept
    assert [advice in note for note in flame_of_threads(trace, Time.OFF_CPU).notes] == [True] * bool(advice)


def test_inlined_frames_source_lines_and_spaces_for_tabs_are_read(tmp_path, opened):
    chain = [
        "14d8 Cache::get(int) const+0x8 (inlined)",
        "  cache.h:9",
        "14d8 serve+0x11 (/srv/my shop (1)/a)",
        "27 main (/srv/a)",
    ]
    event = (
        "shop 10/10 [000] 1.00{}000: 1 cpu-clock: \n" + "".join(f"        {line}\n" for line in chain) + "\n"
    )
    (tmp_path / "trace.txt").write_text("".join(map(event.format, range(4))))
    stacks = opened(tmp_path / "trace.txt").stacks
    assert [
        (one.name, one.binary, one.inlined) for one in stacks.stack(stacks.samples.rows["call_site"][0])
    ] == [
        ("Cache::get", "/srv/my shop (1)/a", True),
        ("serve", "/srv/my shop (1)/a", False),
        ("main", "/srv/a", False),
    ]


def test_an_ftrace_stack_belongs_to_the_event_before_it_on_its_own_cpu(tmp_path, opened):
    switch = (
        "{0}-{1} [00{2}] d..2. 5.0000{3}: sched_switch: prev_comm={0} prev_pid={1} prev_prio=120 "
        "prev_state=S ==> next_comm=c next_pid={4} next_prio=120\n"
    )
    (tmp_path / "trace.txt").write_text(
        "# tracer: nop\n"
        + switch.format("a", 11, 0, 10, 21)
        + switch.format("b", 12, 1, 11, 22)
        + "b-12 [001] d..2. 5.000012: <stack trace>\n"
        + " => schedule+0x5a/0xd0 <ffffffff81c479ba>\n => pipe_read\n"
        + "a-11 [000] d..2. 5.000013: <stack trace>\n => schedule\n => futex_wait\n"
        + "a-11 [000] d..2. 5.000014: <user stack trace>\n"
        + " => /lib/libc.so.6[+0x85b36] <00007f3a1c085b36>\n => ??\n"
        + switch.format("c", 21, 0, 90, 11)
    )
    trace = opened(tmp_path / "trace.txt")
    waits = (
        trace.stacks.of_spans["call_site"][trace.spans.rows["thread"] == trace.find_thread(tid)]
        for tid in (11, 12)
    )
    assert [names(trace.stacks, sites.max()) for sites in waits] == [
        ["schedule", "futex_wait", "[libc.so.6]"],
        ["schedule", "pipe_read"],
    ]


def test_waits_are_one_lock_where_one_function_wakes_the_other(tmp_path, opened):
    script, waits = Script(), [("add", "remove", 30), ("remove", "add", 20), ("borrow", "give_back", 40)]
    waits.append((f"PyEval_RestoreThread@{LIBC}", "add", 10))
    script.switch(0, 0, 12, cpu=1)
    for number, (waiter, waker, length) in enumerate(waits):
        script.switch(100 * number, 0, 11)
        script.switch(100 * number + 10, 11, 0, f"futex_wait@{LIBC}", waiter, "main")
        script.wake(100 * number + 10 + length, 12, 11, f"futex_wake@{LIBC}", waker, "main", cpu=1)
    trace = opened(script.write(tmp_path / "trace.txt"))
    locks, sites = lock_sites(trace, np.flatnonzero(trace.spans.rows["state"] == State.BLOCKED))
    assert [sites[lock] for lock in locks] == ["add", "add", "borrow", "the interpreter's global lock"]
