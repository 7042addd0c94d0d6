"""`--loads auto` stops where throughput does."""

import pytest

from bperf_gui.recording.auto_loads import auto_runs, parse_ramp
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.support.errors import BperfError
from tests.results.summaries import ab_summary


def ramp(tmp_path, text, throughput, repeats=1):
    loads, is_auto = parse_ramp(text)
    plan, warnings = RecordingPlan(loads, tmp_path, ("{load}",), repeats=repeats, auto_loads=is_auto), []
    runs = list(auto_runs(plan, lambda run: throughput(run.load), warnings.append))
    assert len({run.name for run in runs}) == len(runs)
    return [run.load for run in runs], len(warnings)


@pytest.mark.parametrize(
    ("text", "throughput", "expected"),
    [
        ("auto", lambda load: min(load, 1), ([1, 2, 4, 3], 0)),
        ("auto", lambda load: min(load, 4), ([1, 2, 4, 8, 6], 0)),
        ("auto", lambda load: min(load, 12), ([1, 2, 4, 8, 16, 32, 12], 0)),
        ("auto:100", lambda load: min(load, 300), ([100, 200, 400, 800, 300], 0)),
        ("auto", lambda load: 0, ([1, 2, 4], 0)),
        ("auto:2-20", lambda load: load, ([2, 4, 8, 16], 1)),
        ("auto", lambda load: None, ([1, 2, 4], 1)),
    ],
)
def test_the_loads_follow_the_throughput(tmp_path, text, throughput, expected):
    assert ramp(tmp_path, text, throughput) == expected


def test_repeats_go_round_the_loads_that_were_found(tmp_path):
    assert ramp(tmp_path, "auto", lambda load: 1, repeats=2)[0] == [1, 2, 4, 3, 1, 2, 3, 4]


@pytest.mark.parametrize("text", ["auto:0", "auto:8-16", "auto:8-4", "automatic", "auto,4"])
def test_an_unclear_range_is_refused(text):
    with pytest.raises(BperfError, match="--loads"):
        parse_ramp(text)


def test_a_recording_goes_by_what_the_load_tester_prints(fake, bperf, tmp_path):
    summary = ab_summary("$(({load} < 3 ? {load} * 100 : 300))", 1)
    script = f'echo "{summary}"'
    options = "--loads", "auto", "--tracer", "perf", "--no-stacks", "--no-analysis", "--json"
    recording = bperf("record", *options, "-o", tmp_path / "study", "--", "sh", "-c", script).json
    assert list(recording["levels"].values()) == [1, 2, 4, 8, 3]
