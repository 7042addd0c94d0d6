"""Stretches of one trace in which requests were far slower than usual."""

from pathlib import Path

import pytest

import bperf_gui
from bperf_gui.state.containers import Containers, write_containers
from tests.builder import BLOCK
from tests.network import remote_clients, thread_for_each
from tests.simulator import MS, Lock, Machine

VACUUM = Path(__file__).parent / "data" / "incident-vacuum.data.xz"


def incidents(folder, handle, job=None, cpus=8):
    """Four clients ask 150 times each, 5 ms apart. The job begins after 300 ms."""
    machine, lock = Machine(cpus), Lock(0x4040)
    thread_for_each(
        machine, remote_clients(machine, 4, 150, think=5 * MS), lambda thread, _: handle(thread, lock)
    )

    def later(thread):
        yield from thread.sleep(300 * MS)
        yield from job(thread, lock)

    for _ in range(bool(job) * (3 if cpus == 1 else 1)):
        machine.start(later, "backup", 700)
    machine.run().write(folder / "trace")
    return bperf_gui.analyze(folder / "trace", cache=False).to_dict()["incidents"]


def locked(thread, lock):
    yield from lock.hold(thread, thread.compute(50))
    yield from thread.compute(200)


def test_a_job_that_holds_a_lock_is_the_culprit(tmp_path):
    (found,) = incidents(tmp_path, locked, lambda thread, lock: lock.hold(thread, thread.sleep(400 * MS)))
    assert (found["resource"]["kind"], found["culprit"], found["requests"]) == ("futex", "backup", 4)
    assert (found["end_ns"] - found["start_ns"]) / 1e6 == pytest.approx(400, abs=6)
    assert (found["latency_ms"], found["usual_ms"]) == pytest.approx((398, 0.26), rel=0.1)


def test_a_neighbour_that_takes_the_cpu_is_the_culprit(tmp_path):
    (found,) = incidents(tmp_path, locked, lambda thread, _: thread.compute(100 * MS), cpus=1)
    assert (found["resource"]["kind"], found["culprit"]) == ("cpu", "backup")


class UnderQuota(Machine):
    """From 300 ms to 1.5 s, its threads get a CPU only in the first 20 ms of every 100."""

    def _dispatch(self):
        into_period = self.now % (100 * MS)
        if 300 * MS < self.now < 1500 * MS and into_period > 20 * MS:
            self.later(100 * MS - into_period, self._dispatch)
        else:
            super()._dispatch()


@pytest.mark.parametrize(("group_of_job", "culprit"), [("/shop", "backup"), ("/other", None)])
def test_a_job_that_uses_up_the_services_quota_is_the_culprit(tmp_path, group_of_job, culprit):
    def job(thread):
        yield from thread.sleep(300 * MS)
        while thread.machine.now < 1500 * MS:
            yield from thread.compute(MS)

    machine = UnderQuota(1)
    thread_for_each(
        machine, remote_clients(machine, 4, 300, think=30 * MS), lambda thread, _: thread.compute(200)
    )
    machine.start(job, "backup", 700)
    machine.run().write(tmp_path / "trace")
    write_containers(tmp_path / "trace", Containers(groups={100: "/shop", 700: group_of_job}))
    (found,) = bperf_gui.analyze(tmp_path / "trace", cache=False).to_dict()["incidents"]
    assert (found["resource"]["kind"], found["culprit"]) == ("quota", culprit)


@pytest.mark.parametrize(("is_new_to_the_disk", "culprit"), [(True, "backup"), (False, None)])
def test_a_neighbour_that_takes_the_disk_is_the_culprit_but_no_fellow_victim(
    tmp_path, is_new_to_the_disk, culprit
):
    def sync(thread):
        time = 20 * MS if 400 * MS < thread.machine.now < 700 * MS else MS
        yield from thread.wait("fsync", time, lambda *place: thread.log.softirq_wakes(*place, BLOCK), fd=9)

    def job(thread, _):
        yield from thread.sleep(100 * MS if is_new_to_the_disk else 1)
        while thread.machine.now < 700 * MS:
            yield from sync(thread)

    (found,) = incidents(tmp_path, lambda thread, _: sync(thread), job)
    assert (found["resource"]["kind"], found["culprit"]) == ("disk", culprit)


def test_a_trace_may_begin_within_an_incident(tmp_path):
    def handle(thread, _):
        yield from thread.sleep(20 * MS if thread.machine.now < 300 * MS else MS)

    (found,) = incidents(tmp_path, handle)
    assert found["resource"]["kind"] == "timer"


def test_a_stretch_that_nobody_began_has_no_culprit(tmp_path):
    def handle(thread, _):
        yield from thread.sleep(20 * MS if 300 * MS < thread.machine.now < 600 * MS else MS)

    (found,) = incidents(tmp_path, handle)
    assert (found["resource"]["kind"], found["culprit"]) == ("timer", None)


@pytest.mark.parametrize("blocks_others", [False, True])
def test_a_slow_kind_of_request_is_no_incident(tmp_path, blocks_others):
    numbers = iter(range(600))

    def handle(thread, lock):
        work = thread.sleep(150 * MS if next(numbers) % 50 == 25 else 100)
        yield from lock.hold(thread, work) if blocks_others else work

    assert incidents(tmp_path, handle) == []


@pytest.mark.parametrize(("pid", "times", "expected"), [(100, 1, 1), (100, 6, 0), (700, 6, 5)])
def test_work_that_recurs_is_an_incident_only_if_another_program_does_it(tmp_path, pid, times, expected):
    def upkeep(thread):
        for _ in range(times):
            yield from thread.sleep(400 * MS)
            yield from lock.hold(thread, thread.sleep(150 * MS))

    machine, lock = Machine(8), Lock(0x4040)
    thread_for_each(
        machine, remote_clients(machine, 4, 170, think=15 * MS), lambda thread, _: locked(thread, lock)
    )
    machine.start(upkeep, "server" if pid == 100 else "backup", pid)
    machine.run().write(tmp_path / "trace")
    assert len(bperf_gui.analyze(tmp_path / "trace", cache=False)._found.runs[0].incidents) == expected


def test_a_steady_trace_has_none(tmp_path):
    assert incidents(tmp_path, locked) == []


def test_a_locked_table_is_followed_back_through_the_workers_to_its_job():
    (found,) = bperf_gui.analyze(VACUUM).to_dict()["incidents"]
    assert (found["resource"]["process"], found["resource"]["kind"]) == ("postgres", "lock")
    assert (found["culprit"], found["requests"]) == ("vacuumdb", 55)


def test_a_stretch_is_compared_with_another_or_with_the_rest(bperf):
    found = bperf("analyze", VACUUM, "--json").json
    incident, level = found["incidents"][0], found["levels"][0]
    during = f"{incident['start_ns']}-{incident['end_ns']}"

    rest = bperf("stretch", VACUUM, during, "--json").json
    assert rest["before"]["requests"] + rest["after"]["requests"] == level["requests"]
    assert sum(part["after"] for part in rest["time_ms"]) == pytest.approx(
        rest["after"]["latency_ms"]["mean"]
    )
    assert ("postgres", "lock") in [(part["process"], part["kind"]) for part in rest["time_ms"][:2]]

    early = bperf("stretch", VACUUM, during, "--against", "0-2s", "--json").json["before"]
    assert early["latency_ms"]["p50"] == pytest.approx(incident["usual_ms"], rel=0.2)
    assert early["throughput_per_s"] == pytest.approx(early["requests"] / 2, abs=1)
    for wrong in "4-3", "90-99", "soon":
        assert wrong in bperf("stretch", VACUUM, wrong).refusal
