"""Awkward recordings, made by `benchmarks/accuracy/job-situations.sh`, against what the program logged."""

import csv
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import bperf_gui


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("situations")
    subprocess.run(["tar", "-xf", Path(__file__).parent / "data/situations.tar.xz", "-C", folder], check=True)
    return folder


def logged(recorded, name):
    files = sorted((recorded / "truth" / name).iterdir())
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines()[1:])]
    return [{key: int(value) for key, value in row.items()} for row in rows]


@pytest.mark.parametrize("name", ["containers", "per-process-buffers", "fork-wrapped", "fork-unwrapped"])
def test_allocations_land_on_the_right_requests(recorded, name):
    requests = bperf_gui.open_trace(recorded / name).requests()
    assert Counter(requests["allocations"]) == Counter(row["allocations"] for row in logged(recorded, name))
    assert bperf_gui.analyze(recorded / name).levels()["heap_final_bytes"][0] >= 0


def test_each_container_is_one_process_under_its_hosts_id(recorded):
    trace = bperf_gui.open_trace(recorded / "containers")
    served = trace.requests().merge(trace.threads(), on="tid")
    assert served.groupby("pid")["allocations"].agg(set).to_dict() == {243: {10}, 244: {30}}


def test_a_rotated_session_is_one_level_and_a_chunk_opens_alone(recorded):
    assert bperf_gui.analyze(recorded / "rotated").levels()["requests"].tolist() == [
        len(logged(recorded, "rotated"))
    ]
    chunks = [bperf_gui.open_trace(chunk) for chunk in (recorded / "rotated/archives").iterdir()]
    assert 0 < sum(len(chunk.requests()) for chunk in chunks) < len(logged(recorded, "rotated"))


def test_overlapping_snapshots_double_nothing_and_cut_requests_are_left_out(recorded):
    trace = bperf_gui.open_trace(recorded / "snapshots")
    assert not trace.events("sched_switch").duplicated(["time_ns", "cpu"]).any()
    took_ms = [(row["end_ns"] - row["start_ns"]) / 1e6 for row in logged(recorded, "snapshots")[2:]]
    assert 10 < len(trace.requests()) < len(took_ms)
    assert trace.requests()["response_ms"].between(min(took_ms), max(took_ms) + 5).all()
    assert bperf_gui.analyze(recorded / "snapshots").to_dict()["loads_measured"]


def test_an_empty_text_is_not_the_one_before(recorded):
    events = bperf_gui.open_trace(recorded / "empty-text").events()
    assert [fields["msg"] for fields in events["fields"]] == ["abc", "", "def"]


def test_a_compressed_perf_file_is_read(recorded):
    requests = bperf_gui.open_trace(recorded / "perf-compressed").requests()
    assert sorted(requests["tid"]) == sorted(row["tid"] for row in logged(recorded, "perf-compressed"))


def test_a_profile_without_tracepoints_cannot_tell(recorded):
    assert set(bperf_gui.analyze(recorded / "perf-cpu-clock").verdicts.values()) == {"cannot-tell"}


def test_the_ragged_start_of_an_overwritten_buffer_is_unknown(recorded):
    trace = bperf_gui.open_trace(recorded / "ftrace-overwritten")
    assert trace.info()["lost_events"] > 0
    assert [unknown > 0 for unknown in trace.requests()["unknown_ns"]] == [True] + [False] * 7
