"""A study from someone else cannot make us wait, and outputs replace their own earlier selves."""

import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from bperf_gui.support.plain_files import has_content, read_up_to


@pytest.fixture(scope="module")
def with_stacks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreign")
    packed = Path(__file__).parents[1] / "state/stacks/ledger.tar.xz"
    subprocess.run(["tar", "-xf", packed, "-C", folder, "./study"], check=True)
    for load in 2, 4:
        (folder / f"study/load-{load}.data").unlink()
    return folder / "study"


@pytest.fixture
def pipes():
    """pipes(paths) makes them. Opening one would wait for ever, so an alarm then fails the test."""
    made = []

    def make(paths):
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            os.mkfifo(path)
            made.append(path)

    def release(*_):
        for path in made:  # A reader in another thread has to get on too.
            os.close(os.open(path, os.O_RDWR))
        pytest.fail("a pipe was opened")

    earlier = signal.signal(signal.SIGALRM, release)
    signal.alarm(400)
    yield make
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)


def test_pipes_anywhere_in_a_study_are_not_opened(bperf, with_stacks, tmp_path, pipes):
    study = shutil.copytree(with_stacks, tmp_path / "study")
    (study / "study.toml").write_text('symbols = "pipe"\n')
    beside = (
        "pipe",
        "load-2.data",
        "kallsyms",
        "results/load-1.log",
        "containers/load-1.json",
        "names/load-1.json",
    )
    pipes([*(study / name for name in beside), *(f for f in (study / "symbols").rglob("*") if f.is_file())])

    done = bperf("flame", study)

    assert done.status == 0 and "symbols names 'pipe'" in done.err


def test_pipes_among_ctf_streams_are_not_opened(bperf, sample, tmp_path, pipes):
    trace = shutil.copytree(sample("olb") / "load-1", tmp_path / "load-1")
    streams = [file for file in (trace / "kernel").iterdir() if file.is_file() and file.name != "metadata"]
    pipes([trace / "kernel/channel0_9", *(trace / f"kernel/index/{file.name}.idx" for file in streams)])
    assert bperf("info", trace, "--json").json["events"] > 0


def test_a_file_that_the_kernel_makes_up_is_not_read():
    """/proc/version stands for /proc/kmsg, whose reader waits."""
    assert (has_content(Path("/proc/version")), read_up_to(Path("/proc/version"), 99)) == (False, b"")


@pytest.mark.parametrize(
    "command",
    [
        "flame --pprof",
        "flame --against 1 --pprof",
        "flame --svg",
        "analyze --csv",
        "export -o",
    ],
)
def test_an_output_replaces_its_earlier_self_and_keeps_its_mode(bperf, with_stacks, tmp_path, command):
    verb, *options = command.split()
    file = tmp_path / "output"
    assert bperf(verb, with_stacks / "load-1.data", *options, file).status == 0
    file.chmod(0o600)
    first = file.stat().st_ino

    assert bperf(verb, with_stacks / "load-1.data", *options, file).status == 0

    assert file.stat().st_ino != first and stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_gzipped_trace_is_still_never_replaced(bperf, with_stacks, tmp_path):
    shutil.copy(with_stacks / "load-1.data", tmp_path / "other")
    subprocess.run(["gzip", "-1", tmp_path / "other"], check=True)
    assert "never replaces" in bperf("flame", with_stacks, "--pprof", tmp_path / "other.gz").refusal
