"""The Python API is a promise: what stands here may be added to, and never changed."""

import inspect
import subprocess
import sys

import pytest

import bperf_gui

RELEASED = {
    "analyze": "paths process requests loads split thresholds symbols reader cache progress",
    "compare": "before after",
    "open_trace": "path process requests reader cache progress",
    "Analysis.suspects": "self slow_ms variant",
    "Trace.events": "self name start_ns end_ns limit",
    "Trace.path": "self request thread start_ns end_ns",
    "Trace.threads": "self start_ns end_ns",
    "Trace.syscalls": "self start_ns end_ns",
}


@pytest.mark.parametrize("name", RELEASED)
def test_released_arguments_keep_their_names_and_order(name):
    owner, _, method = name.partition(".")
    function = getattr(getattr(bperf_gui, owner), method) if method else getattr(bperf_gui, owner)
    assert " ".join(inspect.signature(function).parameters).startswith(RELEASED[name])


def test_frames_hold_what_the_command_line_prints(bperf, sample):
    level = sample("olb") / "load-4"
    with bperf_gui.open_trace(str(level)) as trace:
        frames = {
            ("requests",): ("requests", trace.requests().drop(columns=["response_ms", "latency_ms"])),
            ("threads",): ("threads", trace.threads()),
            ("events", "--limit", 50): ("events", trace.events(limit=50)),
            ("path", "--request", 4): ("segments", trace.path(4)),
        }
        assert trace.info() == bperf("info", level, "--json").json
    for command, (key, frame) in frames.items():
        assert frame.to_dict("records") == bperf(*command, level, "--json").json[key]


def test_a_study_gives_levels_requests_and_suspects(bperf, sample, tmp_path):
    fractions = []
    with bperf_gui.analyze(sample("olb"), progress=lambda _, done: fractions.append(done)) as analysis:
        assert analysis.to_dict() == bperf("analyze", sample("olb"), "--json").json
        means = analysis.requests().groupby("load")["response_ms"].mean()
        assert means.tolist() == pytest.approx(analysis.levels()["response_ms"].tolist())
        suspects = analysis.suspects()
        analysis.write_csv(tmp_path / "levels.csv")
        analysis.write_pdf(tmp_path / "olb.pdf")
    assert "0x5062a0" in suspects[suspects["kind"] == "lock"]["name"].iloc[0]
    assert len((tmp_path / "levels.csv").read_text().splitlines()) == 6
    assert (tmp_path / "olb.pdf").read_bytes().startswith(b"%PDF")
    assert max(fractions) == 1


def test_a_threshold_can_be_changed(sample):
    analysis = bperf_gui.analyze(sample("eda"), thresholds={"churn_allocations": 1000})
    assert analysis.verdicts["allocation-churn"] == "not-detected"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reader": "fast"}, "no reader 'fast'"),
        ({"thresholds": {"blame": 1}}, "no threshold 'blame'"),
        ({"thresholds": {"blame_share": 2}}, "at most 1"),
        ({"loads": [1, 2]}, "5 traces"),
        ({"symbols": "missing.nm"}, "missing.nm"),
    ],
)
def test_bad_input_raises_one_kind_of_error(sample, options, cause):
    with pytest.raises(bperf_gui.BperfError, match=cause):
        bperf_gui.analyze(sample("olb"), **options)


def test_starting_imports_nothing_heavy():
    script = "import sys, bperf_gui.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numba", "pandas", "statsmodels", "PySide6"}.isdisjoint(imported)


def test_a_range_that_runs_backwards_is_refused(sample):
    with bperf_gui.open_trace(sample("olb") / "load-1") as trace:
        for ask in trace.threads, trace.events, lambda **range_: trace.path(thread=1, **range_):
            with pytest.raises(bperf_gui.BperfError, match="later than"):
                ask(start_ns=5, end_ns=4)


def test_a_path_names_the_resources_of_the_whole_latency(sample):
    with bperf_gui.open_trace(sample("three-tiers-hot-row") / "load-8.txt") as trace:
        named, latency_ms = trace.path(20), trace.requests()["latency_ms"][19]
    waited = (named.end_ns - named.start_ns).groupby([named.resource_process, named.resource_kind]).sum()
    assert waited.sum() == round(1e6 * latency_ms)
    assert waited.idxmax() == ("postgres", "lock")
