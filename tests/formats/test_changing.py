"""A trace whose files change while it is open, and one that is read a few blocks at a time."""

import lzma
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.formats import paged
from bperf_gui.support.errors import BperfError
from tests.formats.perf.writer import busy
from tests.formats.test_perfetto import WHOLE
from tests.formats.text.reading import ftrace
from tests.opening import state_of

TEXT = "".join(ftrace(f"e: x={time % 10}", time) for time in range(1000)).encode()
FILES = {"perf": busy().as_pipe(), "text": TEXT, "perfetto": WHOLE}


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def rewrite_the_middle(file):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        stream.write(b"7")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + 1))


def rewrite_longer(file):
    file.write_bytes(file.read_bytes()[1:] * 2)


@pytest.fixture(params=[*FILES, "ctf"])
def files(request, sample, tmp_path):
    """The trace, and one of its files."""
    if request.param == "ctf":
        folder = shutil.copytree(sample("olb") / "load-1/kernel", tmp_path / "kernel")
        return folder, folder / "kernel_0"
    (file := tmp_path / "trace").write_bytes(FILES[request.param])
    return file, file


@pytest.mark.parametrize("change", [cut, rewrite_the_middle, rewrite_longer])
def test_a_changed_trace_is_refused_or_still_gives_its_own_events(files, change):
    path, file = files
    unindexed, indexed, in_use = (state_of(path, with_events=wanted) for wanted in (False, True, True))
    event = in_use.events[in_use.events["cpu"] == 0][0]
    fields = in_use.event_fields(event)
    change(file)
    for read in lambda: unindexed.events, lambda: indexed.event_fields(event):
        with pytest.raises(BperfError, match=f"{file.name}: has changed since it was opened"):
            read()
    if in_use.format == "perfetto":  # It reads a converted copy.
        assert in_use.event_fields(event) == fields
    else:
        with pytest.raises(BperfError, match="has changed since it was opened"):
            in_use.event_fields(event)


def test_a_trace_that_grows_is_read_as_it_was_opened(files):
    path, file = files
    whole = file.read_bytes()
    file.write_bytes(whole[: -len(whole) // 8])
    trace, before = state_of(path), state_of(path, with_events=True)
    fields = before.event_fields(before.events[-1])
    with file.open("ab") as stream:
        stream.write(whole[-len(whole) // 8 :])
    assert trace.events.tolist() == before.events.tolist()
    assert trace.event_fields(trace.events[-1]) == fields


def test_a_file_that_is_cut_while_its_blocks_are_in_use(tmp_path):
    (file := tmp_path / "trace").write_bytes(b"x" * 100_000)
    opened = paged.PagedFile(file, "it")
    with opened.holding(0, len(opened)):
        os.truncate(file, 0)
        assert opened.data.tobytes() == b"x" * 100_000
    with pytest.raises(BperfError, match="it: has changed"), opened.holding(0, 1):
        pass


@pytest.mark.parametrize("form", ["perf.data", "text", "text in reverse"])
def test_small_blocks_give_the_same_events(read, sample, monkeypatch, form):
    if form == "perf.data":
        content = lzma.decompress((Path(__file__).parent / "perf/data/java-server.data.xz").read_bytes())
    else:
        lines = (sample("olb-perf-script") / "load-16.txt").read_bytes().splitlines(keepends=True)
        content = b"".join(lines[::-1] if "reverse" in form else lines)

    def everything():
        trace = read(content)
        kind = next(at for at, kind in enumerate(trace.reader.types) if kind.name == "sched:sched_switch")
        places = trace.rows["place"][trace.rows["type"] == kind][::-1]
        fields = [trace.fields(index) for index in range(0, len(trace.rows), len(trace.rows) // 20)]
        columns = [trace.rows[name].tolist() for name in trace.rows.dtype.names]
        return columns, fields, trace.reader.column(places, kind, "next_pid").tolist(), trace.warnings

    usual = everything()
    monkeypatch.setattr(paged, "BLOCK", 1 << 16)
    monkeypatch.setattr(paged, "BLOCKS_KEPT", 2)
    monkeypatch.setattr(paged, "BLOCKS_OF_A_PORTION", 1)
    assert len(content) > 4 * paged.BLOCK and np.ptp(usual[2]) > 0
    assert everything() == usual
