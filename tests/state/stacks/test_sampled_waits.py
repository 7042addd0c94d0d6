"""stock.c under two clients, by `bperf record --stacks`. It switches so often that few waits give a stack."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.tables.origin import Origin
from bperf_gui.tables.state import State, Wait


@pytest.fixture
def trace(tmp_path, opened):
    subprocess.run(["tar", "-xf", Path(__file__).with_name("stock.tar.xz"), "-C", tmp_path], check=True)
    return opened(tmp_path / "stock/load-2.data")


def functions(trace, sites):
    """Of the program, the innermost of each stack."""
    stacks = (trace.stacks.stack(site) for site in np.unique(sites[sites >= 0]).tolist())
    own = (next((one.function for one in stack if one.origin == Origin.PROGRAM), None) for stack in stacks)
    return set(filter(None, own))


def waits(trace, kind):
    return (trace.spans.rows["state"] == State.BLOCKED) & (trace.spans.rows["wait"] == kind)


def test_the_second_records_are_no_events(trace):
    assert trace.warnings == []
    assert [kind.name for kind in trace.types if not kind.is_note].count("sched:sched_switch") == 1


def test_waits_for_the_lock_borrow_both_stacks(trace):
    stacks = trace.stacks.of_spans[waits(trace, Wait.FUTEX)]
    assert 0.5 < stacks["is_borrowed"].mean() < 1 and stacks["is_waker_borrowed"].any()
    for column in "call_site", "waker_site":
        assert (stacks[column] >= 0).mean() > 0.9
        assert functions(trace, stacks[column]) == {"reserve_stock"}


def test_threads_that_wait_alike_in_different_code_keep_their_own(trace):
    rows = np.flatnonzero(waits(trace, Wait.PIPE))
    threads, sites = trace.spans.rows["thread"][rows], trace.stacks.of_spans["call_site"][rows]
    by_thread = [functions(trace, sites[threads == thread]) for thread in np.unique(threads)]
    assert sorted(map(sorted, filter(None, by_thread))) == [["answer_cache"]] * 2 + [["ask_cache"]] * 2
