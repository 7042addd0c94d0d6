"""Helper threads run on idle cores only, and change no result."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bperf_gui
from bperf_gui.events.read_ahead import read_ahead
from bperf_gui.formats.ctf import merging
from bperf_gui.formats.reader import ROW
from bperf_gui.support import cores
from bperf_gui.support.errors import BperfError


@pytest.fixture
def machine(monkeypatch):
    return lambda count: monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(count))


def test_a_second_job_gets_a_thread_unless_other_levels_fill_the_cores(machine):
    def threads():
        return len(set(cores.side_by_side(threading.get_ident, threading.get_ident)))

    def other_level():
        with cores.occupying_a_core():
            began.set()
            may_end.wait()

    machine(2)
    began, may_end = threading.Event(), threading.Event()
    other = threading.Thread(target=other_level)
    with cores.occupying_a_core():
        alone = threads()
        other.start()
        began.wait()
        beside_another = threads()
        may_end.set()
        other.join()
        assert (alone, beside_another, threads()) == (2, 1, 2)


def numbered_batches(count):
    for number in range(1, count + 1):
        batch = np.zeros(number, ROW)
        batch["time"] = number
        yield batch
    raise BperfError("the file is cut")


@pytest.mark.parametrize("count", [1, 2])
def test_batches_come_whole_and_in_order_and_then_the_readers_error(machine, count):
    machine(count)
    batches = read_ahead(numbered_batches(20))
    for number in range(1, 21):
        assert next(batches)["time"].tolist() == [number] * number
    with pytest.raises(BperfError, match="cut"):
        next(batches)


def test_no_thread_outlives_a_reading_that_is_given_up(machine):
    machine(2)
    before = set(threading.enumerate())
    batches = read_ahead(numbered_batches(20))
    next(batches)
    batches.close()
    assert set(threading.enumerate()) <= before
    assert cores.has_idle_core()


@pytest.mark.parametrize("name", ["lossy", "est", "postgres-hot-row"])
def test_the_findings_are_the_same_with_any_number_of_cores(machine, monkeypatch, sample, name):
    def findings(count):
        machine(count)
        with bperf_gui.analyze(sample(name), cache=False) as analysis:
            return analysis.to_dict()

    alone = findings(1)
    monkeypatch.setattr(merging, "_BATCH_ROWS", 1000)
    assert findings(16) == alone


def test_a_shared_property_is_worked_out_once_and_objects_do_not_wait_for_each_other():
    both_at_work, worked = threading.Barrier(2, timeout=30), []

    class Level:
        @cores.shared_property
        def figure(self):
            worked.append(self)
            return both_at_work.wait()

    levels = [Level(), Level()]
    with ThreadPoolExecutor(6) as pool:
        figures = list(pool.map(lambda level: level.figure, levels * 3))

    assert len(worked) == 2
    assert figures in ([0, 1] * 3, [1, 0] * 3)
