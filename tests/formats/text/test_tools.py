"""trace.dat, through the real trace-cmd."""

import lzma
import os
import subprocess
from pathlib import Path

import pytest

from bperf_gui.formats.reader import Wanted
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.formats.text.reading import opened


@pytest.fixture(scope="module")
def old_trace_dat():
    """Version 6. The same recording as `ftrace_text`, with only the kernel symbols that it uses."""
    return lzma.decompress((Path(__file__).parent / "data/three-lanes-load-1.dat.xz").read_bytes())


@pytest.fixture(scope="module")
def trace_dat(old_trace_dat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dat")
    (folder / "6").write_bytes(old_trace_dat)
    trace_cmd(
        "convert", "--file-version", "7", "--compression", "zstd", "-i", folder / "6", "-o", folder / "7"
    )
    return (folder / "7").read_bytes()


def trace_cmd(*arguments):
    return subprocess.run(["trace-cmd", *arguments], check=True, capture_output=True).stdout


def without_addresses(kind):
    return Wanted(tuple(sorted(set(kind.fields) - {"hrtimer", "skbaddr", "function"}))[:5])


@pytest.mark.parametrize(("file", "version"), [("old_trace_dat", 6), ("trace_dat", 7)])
def test_trace_dat_gives_the_rows_of_its_text(read, request, ftrace_text, file, version):
    trace_dat = request.getfixturevalue(file)
    assert trace_dat[10:11] == b"%d" % version
    binary, text = (read(data, select=without_addresses) for data in (trace_dat, ftrace_text))
    assert abs(binary.rows["time"] - text.rows["time"]).max() <= 500
    binary.rows["time"], binary.rows["pid"] = text.rows["time"], text.rows["pid"]
    assert binary.table() == text.table()
    assert (binary.reader.format, binary.reader.architecture) == ("trace-dat", "x86_64")
    assert (binary.warnings, binary.losses) == ([], [])


@pytest.mark.parametrize("options", [[], ["-R"], ["-N"]])
def test_trace_cmds_reports_agree(read, trace_dat, ftrace_text, tmp_path, options):
    def select(kind):
        wanted = {"prev_pid", "next_comm", "next_pid", "pid", "child_pid", "vec", "op", "uaddr", "fd", "name"}
        return Wanted(
            ("ret",) if kind.name.startswith("sys_exit") else tuple(sorted(wanted & set(kind.fields)))
        )

    (tmp_path / "dat").write_bytes(trace_dat)
    report = read(trace_cmd("report", *options, "-i", tmp_path / "dat"), select=select)
    text = read(ftrace_text, select=select)
    assert [row[6:] for row in report.table()] == [row[6:] for row in text.table()]
    assert not report.warnings


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("trace_dat", lambda data: data[: len(data) // 2], "cut short or damaged"),
        ("old_trace_dat", lambda data: data[:-5000], "cut short or damaged"),
        ("trace_dat", lambda data: data[:10] + b"9" + data[11:], "version 9"),
        ("trace_dat", lambda data: data.replace(b"zstd", b"zzzz", 1), "zzzz compression"),
    ],
)
def test_a_spoiled_file_is_refused_with_its_cause(read, request, file, change, cause):
    with pytest.raises(BperfError, match=f"^trace.txt: [^\n]*{cause}[^\n]*$"):
        read(change(request.getfixturevalue(file)))


@pytest.mark.parametrize(("file", "package"), [("trace_dat", "trace-cmd")])
def test_a_missing_tool_is_named_with_its_package(read, request, monkeypatch, tmp_path, file, package):
    data = request.getfixturevalue(file)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BperfError, match=f"install .*{package}"):
        read(data)


@pytest.mark.parametrize(("ending", "said"), [("exit 1", "bad record"), ("kill -INT $$", "was stopped")])
def test_what_a_failing_tool_printed_is_not_cached(bperf, trace_dat, monkeypatch, tmp_path, ending, said):
    (file := tmp_path / "trace.dat").write_bytes(trace_dat)
    whole = bperf("threads", file, "--json", "--no-cache").json
    with monkeypatch.context() as patch:
        stand_in(tmp_path, patch, f"echo 'app-7 [000] 1.000000: e: x=1'; echo 'bad record' >&2; {ending}")
        assert said in bperf("threads", file).err
    assert bperf("threads", file, "--json").json == whole
    monkeypatch.setenv("PATH", "")
    assert len(bperf("events", file, "--json", "--limit", "3").json["events"]) == 3


def stand_in(folder, monkeypatch, script):
    (tool := folder / "trace-cmd").write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_cancelling_ends_the_tool(trace_dat, monkeypatch, tmp_path):
    (file := tmp_path / "trace.dat").write_bytes(trace_dat)
    pid = tmp_path / "pid"
    stand_in(tmp_path, monkeypatch, f"echo $$ >'{pid}.new'; mv '{pid}.new' '{pid}'; exec sleep 60")
    progress = Progress(lambda *_: pid.exists() and progress.cancel())
    with pytest.raises(Cancelled):
        opened(file, tmp_path, progress=progress)
    assert not Path("/proc", pid.read_text().strip()).exists()
