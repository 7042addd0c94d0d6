"""A slip of the hand loses nothing, and shows no traceback."""

import shutil
import signal
import subprocess
import sys

import pytest

from bperf_gui.cli.main import run
from bperf_gui.report.files import check_writable
from bperf_gui.support.errors import BperfError


@pytest.mark.parametrize("flag", ["--csv", "--pdf"])
def test_a_report_does_not_replace_a_trace_of_the_study(sample, tmp_path, capsys, flag):
    study = shutil.copytree(sample("olb-perf-script"), tmp_path / "study")
    before = (study / "load-4.txt").read_bytes()

    assert run(["analyze", str(study), flag, str(study / "load-4.txt")]) == 2

    assert "is a trace" in capsys.readouterr().err
    assert (study / "load-4.txt").read_bytes() == before


def test_no_part_of_any_study_can_be_written_over(sample, tmp_path):
    trace = shutil.copytree(sample("olb") / "load-1", tmp_path / "load-1")
    (link := tmp_path / "link.csv").symlink_to(trace / "kernel/metadata")
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "gztar", trace)
    (tmp_path / "perf.data").mkdir()
    (tmp_path / "perf.data/data").write_bytes(b"PERFILE2")
    for file in link, archive, tmp_path / "study.toml", tmp_path / "perf.data/data.0":
        with pytest.raises(BperfError, match="choose another"):
            check_writable(file)

    (earlier := tmp_path / "levels.csv").write_text("load,requests\n1,4\n")
    check_writable(earlier)


INTERRUPTED_IMPORT = """
import runpy, signal, sys, time

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def convert():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialisation failed") from None

def hook(event, arguments):
    if event == "import" and arguments[0] == "typer":
        {}
        time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(hook)
runpy.run_module("bperf_gui", run_name="__main__")
"""


@pytest.mark.parametrize("how", ["signal.raise_signal(signal.SIGINT)", "convert()", "Doomed()"])
def test_ctrl_c_during_the_start_ends_it_in_silence(how):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT.format(how)], capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")


@pytest.mark.parametrize("inside", ["olb/load-4", "load-4"])
def test_a_path_into_an_archive_may_be_spelt_as_it_is_listed(sample, tmp_path, capsys, inside):
    shutil.copytree(sample("olb") / "load-4", tmp_path / "olb/load-4")
    archive = shutil.make_archive(tmp_path / "olb", "tar", tmp_path, "olb")

    assert run(["info", f"{archive}/{inside}", "--json"]) == 0

    assert '"sched_switch"' in capsys.readouterr().out
