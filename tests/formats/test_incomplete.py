"""A trace that lacks a file, or loses its end while it is open."""

import os
import shutil
import subprocess
import sys

import pytest

from bperf_gui.support.errors import BperfError
from tests.formats.perf.writer import busy
from tests.formats.text.reading import ftrace


@pytest.mark.parametrize(
    ("lacking", "keeps_index"), [("kernel_0", True), ("kernel_0", False), ("kernel_1", True)]
)
def test_a_missing_stream_file_is_named(bperf, sample, tmp_path, lacking, keeps_index):
    kernel = shutil.copytree(sample("olb") / "load-1", tmp_path / "load-1") / "kernel"
    (kernel / "index").mkdir(exist_ok=True)
    (kernel / "index" / f"{lacking}.idx").touch()
    if not keeps_index:
        shutil.rmtree(kernel / "index")
    (kernel / lacking).unlink()
    assert f"{lacking} is missing" in bperf("info", kernel, "--json").json["warnings"][0]


def test_missing_files_do_not_turn_a_gate_green(bperf, sample, tmp_path):
    study = shutil.copytree(sample("olb"), tmp_path / "olb")
    (study / "load-16/kernel/kernel_0").unlink()
    assert bperf("analyze", study, "--fail-on", "execution-serialization").status == 1
    for file in study.glob("*/kernel/kernel_0"):
        file.unlink()
    outcome = bperf("analyze", study, "--fail-on", "execution-serialization")
    assert outcome.status == 2
    assert "the gate cannot judge" in outcome.err


@pytest.mark.parametrize("content", [busy().as_file(), ftrace("e: x=1").encode() * 500], ids=["perf", "text"])
def test_a_trace_that_shrinks_while_it_is_open_is_refused(read, tmp_path, content):
    trace = read(content)
    os.truncate(tmp_path / "0/trace.txt", 10)
    with pytest.raises(BperfError, match="has changed since it was opened"):
        trace.fields(-1)


def test_reading_pages_that_are_gone_does_not_end_the_process(tmp_path):
    script = """if True:
        import os, pathlib
        from bperf_gui.formats.mapped import MappedFile
        (file := pathlib.Path("trace")).write_bytes(b"x" * 100_000)
        mapped = MappedFile(file, "it")
        os.truncate(file, 0)
        print(mapped.data.sum())
        file.write_bytes(b"x" * 100_000)
        mapped.check()
    """
    script = script.replace('"trace"', repr(str(tmp_path / "trace")))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "0\n")
    assert "it: has changed" in done.stderr
