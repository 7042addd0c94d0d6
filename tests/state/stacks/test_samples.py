"""What a sample stands for, and how deep its stack may be."""

import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.report.flames.folded import folded_lines
from bperf_gui.tables.stacks import DEEPEST, Cut
from tests.formats.perf.writer import Recording
from tests.opening import state_of
from tests.state.stacks.printing import Script

RAMP = [*((time, 1) for time in range(10, 110, 10)), *((time, 3_000_000) for time in range(1100, 9000, 1000))]
"""Microseconds and cycles, as perf raises a new thread's period."""


def by_function(trace):
    lines = (line.rsplit(" ", 1) for line in folded_lines(flame_of_threads(trace, Time.ON_CPU)))
    return {stack.rpartition(";")[2]: int(ns) for stack, ns in lines}


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_texts_samples_are_weighed_by_their_periods(tmp_path, is_scheduled):
    script = Script()
    for time, period in RAMP:
        script.event(time, 10, f"{period} cycles:P", "", ["begin" if period == 1 else "work"])
    if is_scheduled:
        script.switch(0, 0, 10)
        script.switch(8200, 10, 0)
    times = by_function(state_of(script.write(tmp_path / "trace.txt")))
    assert times.get("begin", 0) < 10
    assert times["work"] == pytest.approx(8_200_000 if is_scheduled else 8_000_000, abs=10)


@pytest.mark.parametrize(("event", "total_ns"), [("cycles", 8_000_000), ("cpu-clock", 24_000_010)])
def test_a_clocks_period_is_time_and_that_of_cycles_is_scaled(tmp_path, event, total_ns):
    recording = Recording(second=event)
    for time, period in RAMP:
        recording.sample(1000 * time)
        recording.records[-1] = recording.records[-1].replace(
            recording.pack("QQ", 1000, 0), recording.pack("QQ", period, 0)
        )
    (tmp_path / "perf.data").write_bytes(recording.as_file())
    times = state_of(tmp_path / "perf.data").stacks.samples.rows["ns"]
    assert times.sum() == pytest.approx(total_ns, abs=10) and times[0] <= 1


@pytest.mark.parametrize(
    ("depth", "cut"), [(126, Cut.WHOLE), (127, Cut.TRACERS_LIMIT), (DEEPEST, Cut.WHOLE), (3000, Cut.TOO_DEEP)]
)
def test_a_stack_that_was_cut_gets_a_note_however_rare(tmp_path, depth, cut):
    script = Script()
    script.sample(0, 10, *(f"f{number}" for number in range(depth)))
    for time in range(1, 300):
        script.sample(1000 * time, 10, "work", "main")
    trace = state_of(script.write(tmp_path / "trace.txt"), with_events=True)
    assert trace.stacks.call_sites["cut"][trace.stacks.of_events[0]] == cut
    assert len(flame_of_threads(trace, Time.ON_CPU).notes) == (cut != Cut.WHOLE)
    assert trace.event_fields(trace.events[0])["stack"][DEEPEST:] == (["…"] if depth > DEEPEST else [])


@pytest.mark.parametrize(
    ("header", "cpus"),
    [
        ("", None),
        ("# nrcpus online : 16\n", 16),
        ("# nrcpus online : 16\n# cmdline : perf record -C 3\n", None),
    ],
)
def test_a_profile_of_one_process_does_not_fill_the_machine(bperf, tmp_path, header, cpus):
    lines = (
        f"app 7/{tid} {1 + time / 1000:.6f}: 1000000 cpu-clock: \n" for time in range(200) for tid in (8, 9)
    )
    (tmp_path / "profile.txt").write_text(header + "\t1100 work (/app)\n\n".join([*lines, ""]))
    machine = bperf("analyze", tmp_path / "profile.txt", "--json").json["overview"]["machine"]
    assert machine["users"][0]["cpus"] == pytest.approx(2, abs=0.02)
    assert (machine["cpus"], machine["use"]) == (cpus, cpus and pytest.approx(2 / cpus, abs=0.01))
    assert " full" not in bperf("analyze", tmp_path / "profile.txt").out


def test_perf_data_says_how_many_cpus_there_are(tmp_path):
    class WithCount(Recording):
        def _sections(self, *flags):
            return dict(sorted((super()._sections(*flags) | {7: self.pack("II", 32, 16)}).items()))

    recording = WithCount(with_cpu=False)
    recording.sample(5)
    (tmp_path / "perf.data").write_bytes(recording.as_file())
    assert state_of(tmp_path / "perf.data").recording.cpus == 16
