"""The command line, as a script and as a person meet it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise

import pytest

from tests.builder import Recording
from tests.running import in_a_new_process

INDICATORS = {
    "execution-serialization",
    "allocation-churn",
    "fragmentation-pressure",
    "small-message-overhead",
    "messaging-preemption",
    "memory-leak",
    "ramp",
    "hiccups",
    "polling",
    "chatty-round-trips",
    "connection-churn",
    "delayed-answer",
    "failures",
}


@pytest.fixture
def level(sample):
    return sample("olb") / "load-4"


@pytest.mark.parametrize(
    ("command", "listed", "keys"),
    [
        ("info", None, "format events events_by_name first_ns last_ns lost_events cpus warnings"),
        ("threads", "threads", "tid pid name on_cpu_ns"),
        ("threads", "syscalls", "name count min_ns max_ns total_ns"),
        ("events --limit 1", "events", "time_ns cpu tid name fields"),
        ("requests", "requests", "id tid start_ns end_ns running_ns preempted_ns blocked_ns unknown_ns"),
        ("requests", "requests", "lock_wait_ns allocations bytes_allocated sends bytes_sent"),
        ("path --request 1", "segments", "tid name start_ns end_ns state"),
        ("analyze", None, "schema process request_rule levels indicators warnings"),
        ("analyze", "levels", "load requests response_ms p50_ms p95_ms p99_ms throughput_per_s lost_events"),
        ("analyze", "indicators", "id verdict summary resources knee_load"),
    ],
)
def test_released_json_keys_stay(bperf, level, command, listed, keys):
    document = bperf(*command.split(), level, "--json").json
    assert set(keys.split()) <= set(document[listed][0] if listed else document)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("info", "sched_switch"),
        ("threads", "clock_nanosleep"),
        ("events --name *futex --limit 3", "uaddr="),
        ("requests", "Process subject, requests by thread"),
        ("path --request 4", "timer"),
    ],
)
def test_without_json_there_are_tables(bperf, level, command, words):
    assert words in bperf(*command.split(), level).out


def test_a_ci_job_with_no_display_gets_json_a_pdf_and_a_failed_gate(sample, tmp_path):
    files = "--pdf", tmp_path / "r.pdf", "--csv", tmp_path / "r.csv"
    done = in_a_new_process("analyze", sample("olb"), *files, "--json", "--fail-on", "any")
    assert done.status == 1
    assert {one["id"] for one in json.loads(done.out)["indicators"]} == INDICATORS
    assert "One-Lane Bridge" in subprocess.check_output(["pdftotext", tmp_path / "r.pdf", "-"], text=True)
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(row["load"], row["requests"], row["allocations_mean"]) for row in rows[:2]] == [
        ("1", "4", ""),
        ("2", "8", ""),
    ]


@pytest.mark.parametrize(
    ("name", "gate", "status"),
    [("olb", "ramp,execution-serialization", 1), ("olb", "ramp", 0), ("handoff", "any", 0)],
)
def test_the_gate_fails_only_on_what_it_names(bperf, sample, name, gate, status):
    assert bperf("analyze", sample(name), "--fail-on", gate).status == status


@pytest.mark.parametrize(
    ("before", "after", "status"), [("olb", "olb-baseline", 0), ("olb-baseline", "olb", 1), ("olb", "olb", 0)]
)
def test_compare_is_a_gate(bperf, sample, before, after, status):
    done = bperf("compare", sample(before), sample(after), "--fail-on", "regression")
    assert (done.status, "A regression" in done.out) == (status, bool(status))


def test_a_gate_with_nothing_in_common_does_not_pass(bperf, sample):
    done = bperf("compare", sample("olb") / "load-1", sample("olb") / "load-2", "--fail-on", "regression")
    assert done.status == 2
    assert "cannot judge" in done.err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("path", "either --request ID or --thread TID"),
        ("path --request 99", "has no request 99; its requests are 1 to 16"),
        ("path --thread 999999", "has no thread 999999"),
        ("threads --from 5 --to 4", "later than"),
        ("threads --from soon", "--from"),
        ("analyze --process subjetc", "did you mean 'subject'"),
        ("analyze --fail-on bridge", "no indicator 'bridge'"),
        ("analyze --threshold min_levels", "NAME=NUMBER"),
        ("analyze --pdf no/such/folder/r.pdf", "no folder no/such/folder"),
        ("info --colour", "--colour"),
    ],
)
def test_bad_usage_gets_one_line(bperf, level, command, cause):
    assert cause in bperf(*command.split(), level).refusal


@pytest.mark.parametrize("command", ["info", "threads", "events", "requests", "analyze", "suspects"])
def test_what_is_no_trace_gets_one_line_that_names_it(bperf, tmp_path, command):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("remember to record\n")
    for name in "empty", "notes.txt", "missing":
        assert name in bperf(command, tmp_path / name).refusal


def test_a_report_is_never_written_into_a_trace(bperf, level, tmp_path):
    copy = shutil.copytree(level, tmp_path / "load-4")
    assert "among a trace's own files" in bperf("analyze", copy, "--csv", copy / "kernel/levels.csv").refusal


def test_a_threads_name_cannot_steer_the_terminal(bperf, tmp_path):
    log = Recording()
    log.thread(10, "a\x1b[2Jb")
    log.switch(1, 0, 10)
    for command in "threads", "events", "analyze":
        assert "\x1b" not in bperf(command, log.write(tmp_path / command)).out


def test_a_closed_pipe_is_no_traceback(level):
    command = [sys.executable, "-m", "bperf_gui", "events", level]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 141


def test_the_cache_is_shown_and_cleared(bperf, level, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    fresh = bperf("threads", level, "--json", "--no-cache").json
    assert bperf("cache", "--json").json["bytes"] == 0
    assert [bperf("threads", level, "--json").json for _ in range(2)] == [fresh, fresh]
    assert "load-4" in bperf("cache").out
    assert bperf("cache", "clear", "--json").json["entries"] == []


def test_the_shell_completes_commands_and_flags():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return in_a_new_process(_BPERF_COMPLETE="complete_bash", **words).out.split()

    assert completions("bperf an") == ["analyze"]
    assert completions("bperf analyze --fa") == ["--fail-on"]


def test_the_desktop_entry_comes_and_goes(bperf, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert bperf("desktop").status == 0
    entry = (tmp_path / "applications/bperf.desktop").read_text()
    assert f'Exec="{sys.executable}" -m bperf_gui' in entry
    assert "Icon=bperf" in entry
    assert (tmp_path / "icons/hicolor/scalable/apps/bperf.svg").stat().st_size
    bperf("desktop", "--remove")
    assert not [name for _, _, names in os.walk(tmp_path) for name in names]


def test_trace_events_nest_each_path_under_its_request_to_the_nanosecond(bperf, level, tmp_path):
    assert bperf("export", level, "-o", tmp_path / "t.json", "--json").json["requests"] == 16
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X"}
    rows = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = int(event["ts"] * 1000)  # as Perfetto reads it
            rows[event["cat"], event["tid"]].append((start, start + int(event["dur"] * 1000)))
    assert {category for category, _ in rows} == {"thread", "request", "critical path"}
    for (category, tid), slices in rows.items():
        if category == "thread":
            assert all(a[1] == b[0] for a, b in pairwise(slices))
        elif category == "request":
            for start, end in slices:
                path = [step for step in rows["critical path", tid] if start <= step[0] < end]
                assert [start, *(step[1] for step in path)] == [*(step[0] for step in path), end]


def test_events_says_when_a_name_matches_nothing(bperf, level):
    assert "has no event named 'futex'" in bperf("events", level, "--name", "futex").err
    done = bperf("events", level, "--name", "sched_process_fork", "--limit", 10**30)
    assert (done.status, done.err, "sched_process_fork" in done.out) == (0, "", True)
