"""How many waits give their stacks, and the estimate of what a recording cost."""

import itertools
import os
import platform
import time

import pytest

from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.recording.tracers import stacks
from bperf_gui.recording.tracers.cost import Meter, Volume
from bperf_gui.support.errors import BperfError
from tests.recording.fakes import write

TICKS = os.sysconf("SC_CLK_TCK")


def stat(busy_s, switches=0):
    return f"cpu  {round(busy_s * TICKS)} 0 0 999999 777 0 0 0 0 0\nctxt {switches}\n"


@pytest.fixture
def recorded(fake, tmp_path, monkeypatch):
    """Records with perf, and gives the events that were asked for with a stack."""
    monkeypatch.setattr(platform, "release", lambda: "6.1.0")
    for number, name in enumerate((stacks.SWITCH, stacks.WAKING), 300):
        write(fake.tracefs / "events" / name.replace(":", "/") / "id", f"{number}\n")
    write(fake.proc / "stat", stat(0))

    def with_stacks(*command, **options):
        record(RecordingPlan((1,), tmp_path / "study", command or ("true",), "perf", **options))
        (call,) = (call for call in fake.calls() if call.startswith("perf record"))
        events = (word.removeprefix("--event=") for word in call.split())
        return [event for event in events if "call-graph" in event and not event.startswith("cpu-clock")]

    return with_stacks


def test_a_busy_machine_gives_the_stacks_of_a_sample_of_its_waits(fake, recorded):
    script = f"""printf '{stat(1, 10**7)}' >{fake.proc}/stat
    until grep -q 'disable waking_stack_1$' "$FAKE/orders"; do sleep 0.02; done"""
    events = recorded("sh", "-c", script, stacks=True, time_limit=60)
    assert [event.split(",")[:2] for event in events] == [
        [f"tracepoint/config={number}", f"period={period}"]
        for number in (300, 301)
        for period in stacks.PERIODS
    ]
    orders = [line.split() for line in (fake.root / "orders").read_text().splitlines()]
    on = {name for event in events for name in [event.split(",")[2].removeprefix("name=")]}
    for verb, name in orders[:10]:
        on = on | {name} if verb == "enable" else on - {name}
    assert on == {"switch_stack_101", "waking_stack_101"}


@pytest.mark.parametrize("cause", ["asked", "refused", "old kernel"])
def test_otherwise_every_wait_gives_its_stack(fake, recorded, monkeypatch, cause):
    if cause == "refused":
        write(fake.root / "refuse--event=tracepoint", "")
    if cause == "old kernel":
        monkeypatch.setattr(platform, "release", lambda: "5.10.0")
    events = recorded(stacks=True, every_wait=cause == "asked")
    assert [event.partition("/")[0] for event in events] == [stacks.SWITCH, stacks.WAKING]


def test_every_wait_needs_stacks(tmp_path):
    with pytest.raises(BperfError, match="--every-wait needs --stacks"):
        RecordingPlan((1,), tmp_path, ("true",), every_wait=True)


def test_the_period_follows_the_switches_of_each_busy_cpu(fake, tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    write(fake.proc / "stat", stat(0))
    pace, totals = stacks.Pace(RecordingPlan((1,), tmp_path, ("true",))), [0, 0]

    def enabled(seconds, busy_cpus, switches):
        now[0] += seconds
        totals[:] = totals[0] + seconds * busy_cpus, totals[1] + switches
        write(fake.proc / "stat", stat(*totals))
        return pace.orders().split()[1:2]

    assert enabled(0.05, 1, 400) == []  # A short run keeps all.
    assert enabled(1, 1, 10_000) == ["switch_stack_23"]
    assert enabled(1, 4, 10_000) == ["switch_stack_5"]
    assert enabled(1, 4, 10_000) == []
    assert enabled(1, 0, 700) == ["switch_stack_1"]


def test_the_estimate_is_the_events_times_what_one_takes_here(fake, monkeypatch):
    def calls_take(seconds):
        calls = itertools.count()
        made = [0]
        monkeypatch.setattr(os, "getppid", lambda: made.__setitem__(0, next(calls) + 1))
        monkeypatch.setattr(time, "perf_counter", lambda: made[0] * seconds)

    monkeypatch.setattr(time, "process_time", lambda: 0)
    calls_take(0.2e-6)
    meter = Meter()
    write(fake.proc / "stat", stat(5))
    meter.begin()
    calls_take(2.2e-6)
    write(fake.proc / "stat", stat(9))
    meter.end()

    plain = meter.cost(Volume(1_000_000))
    assert plain == pytest.approx((1_000_000, 1, 0.25))
    assert meter.cost(Volume(4_000_000)).share is None
    assert meter.cost(Volume(1_000_000, 1000, 8 << 20)).cpu_s > plain.cpu_s
