"""Real recordings, changed as they have been when other tools tripped over them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bperf_gui
from tests.running import in_a_new_process
from tests.simulator import indicator


@pytest.fixture
def text(sample):
    return (sample("three-lanes-ftrace-text") / "load-6.txt").read_text()


def opened(folder, content, **options):
    file = folder / f"trace-{len(list(folder.iterdir()))}.txt"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return bperf_gui.open_trace(file, requests="accept", **options)


@pytest.mark.parametrize("name", [b"a b-1 [002] :x", b"x pid=7", "caf\u00e9".encode()[:-1]])
def test_an_odd_thread_name_changes_only_the_names(tmp_path, text, name):
    plain, odd = opened(tmp_path, text), opened(tmp_path, text.encode().replace(b"subject", name))
    assert odd.process == name.decode(errors="replace")
    assert odd.requests().equals(plain.requests())
    assert odd.threads().drop(columns="name").equals(plain.threads().drop(columns="name"))


def test_lost_lines_are_unknown_on_the_path(tmp_path, text):
    lines = text.splitlines(keepends=True)
    on_cpu_1 = [at for at, line in enumerate(lines) if "[001]" in line]
    lost = set(on_cpu_1[len(on_cpu_1) // 2 :][:500])
    lines[min(lost)] = "CPU:1 [LOST 500 EVENTS]\n"
    whole = opened(tmp_path, text)
    holed = opened(
        tmp_path, "".join(line for at, line in enumerate(lines) if at not in lost or at == min(lost))
    )
    assert holed.info()["lost_events"] == 500
    longest = whole.syscalls().set_index("name")["max_ns"]
    assert all(took <= longest[name] for name, took in holed.syscalls()[["name", "max_ns"]].values)
    spoiled = holed.requests().query("unknown_ns > 0")["id"]
    assert len(spoiled)
    assert all("unknown" in set(holed.path(int(request))["state"]) for request in spoiled)


def test_a_late_thread_with_an_early_ones_tid_is_another_request(tmp_path, text):
    plain = opened(tmp_path, text)
    early, *_, late = plain.requests()["tid"]
    reused = opened(tmp_path, re.sub(rf"(?<=[-=]){late}\b", str(early), text))
    assert (reused.threads()["tid"] == early).sum() == (reused.requests()["tid"] == early).sum() == 2
    assert reused.requests()["response_ms"].equals(plain.requests()["response_ms"])


def test_no_thread_shows_twice(sample):
    threads = bperf_gui.open_trace(sample("three-lanes") / "load-18").threads()
    assert threads["tid"].is_unique
    assert threads[threads["name"] == "subject"]["pid"].nunique() == 1


def test_without_the_kernel_part_the_command_to_record_it_is_given(sample, tmp_path):
    study = shutil.copytree(sample("eda"), tmp_path / "eda", ignore=shutil.ignore_patterns("kernel"))
    analysis = bperf_gui.analyze(study)
    assert set(analysis.verdicts.values()) == {"cannot-tell"}
    assert "lttng enable-event -k 'sched_*'" in indicator(analysis, "execution-serialization")["summary"]


def test_one_bad_level_is_named_and_left_out(sample, tmp_path):
    study = shutil.copytree(sample("olb"), tmp_path / "olb")
    (study / "load-16/kernel/metadata").write_bytes(b"")
    analysis = bperf_gui.analyze(study)
    assert analysis.levels()["load"].tolist() == [1, 2, 4, 8]
    assert analysis.verdicts["execution-serialization"] == "detected"
    assert any("load-16/kernel/metadata" in warning for warning in analysis.warnings)


def test_a_study_opens_without_the_symbols_that_it_names(sample, tmp_path):
    study = shutil.copytree(sample("olb"), tmp_path / "olb")
    (study / "study.toml").write_text('symbols = "gone.nm"\n')
    assert "gone.nm" in bperf_gui.analyze(study).warnings[0]


def test_an_install_with_nowhere_to_write_still_answers(sample, tmp_path):
    """A file in a folder's place stops root too, which permissions would not."""
    package = shutil.copytree(
        Path(bperf_gui.__file__).parent, tmp_path / "bperf_gui", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(place for place in package.rglob("*") if place.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home/cache")}
    done = in_a_new_process(
        "info", sample("olb") / "load-1", "--json", PYTHONPATH=str(tmp_path), PYTHONSAFEPATH="1", **nowhere
    )
    assert "Compiling" in done.err
    assert done.json["events"] > 0


def test_two_processes_index_one_trace_at_once(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, "-m", "bperf_gui", "threads", sample("olb") / "load-16", "--json"]
    twins = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    answers = [twin.communicate()[0] for twin in twins] + [subprocess.check_output(command)]
    assert answers == [subprocess.check_output([*command, "--no-cache"])] * 3


@pytest.mark.parametrize("left_out", [r" sys_\w+(\(| ->)", r" sys_\w+ ->"], ids=["calls", "exits"])
def test_without_whole_system_calls_the_lanes_are_still_counted(sample, tmp_path, left_out):
    for level in sample("three-lanes-ftrace-text").glob("*.txt"):
        kept = (line for line in level.read_text().splitlines(True) if not re.search(left_out, line))
        (tmp_path / level.name).write_text("".join(kept))
    analysis = bperf_gui.analyze(tmp_path)
    found = indicator(analysis, "execution-serialization")
    assert found["headline"] == "N-Lane Bridge (3 lanes) on a pool or semaphore, from load 6"
    assert analysis.verdicts["polling"] == analysis.verdicts["small-message-overhead"] == "cannot-tell"
    assert analysis.requests()[["sends", "lock_wait_ns"]].isna().all(axis=None)
