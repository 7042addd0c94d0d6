import gzip
import os
import shutil
from pathlib import Path

import pytest

from bperf_gui.formats.ctf.errors import UnsupportedLayout
from bperf_gui.formats.reader import Wanted
from bperf_gui.formats.registry import open_reader
from bperf_gui.inputs import finder
from bperf_gui.inputs.sources import locate
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.formats.shelves import METADATA, STREAM, TEXT, UST, put, session, zip_of
from tests.support.unprivileged import as_plain_user, open_folder

CHUNKS = [f"archives/20260314T09150{at}+0100-20260314T09150{at + 1}+0100-{at}" for at in range(2)]


@pytest.fixture
def cache():
    with Cache() as cache:
        yield cache


@pytest.fixture
def find(cache):
    return lambda path: locate(path, cache, Progress())


def parts_of(source, folder):
    return sorted(str(part.relative_to(folder)) for part in source.parts)


@pytest.mark.parametrize(
    "parts",
    [
        ["."],
        ["kernel", UST, "ust/uid/1000/32-bit"],
        ["kernel", "ust/pid/app-812-20260314-091500", "ust/pid/app-813-20260314-091501"],
        ["kernel", "ust/app-812-20120314-091500"],
        ["kernel", "ust"],
        [f"{chunk}/{part}" for chunk in CHUNKS for part in ("kernel", UST)] + ["kernel"],
        [f"{CHUNKS[0]}/kernel", "20260314T091501+0100-1/kernel"],
        ["snapshot-1-20260314-091500-0/kernel", "snapshot-1-20260314-091501-1/kernel"],
        ["slow-20260314-091500-0/kernel", "slow-20260314-091501-1/kernel"],
        ["host/auto-20260314-091500/kernel", f"host/auto-20260314-091500/{UST}"],
    ],
)
def test_the_parts_of_a_session_are_one_trace(find, tmp_path, parts):
    source = find(session(tmp_path / "t", *parts))
    assert (source.format, parts_of(source, tmp_path / "t"), source.warnings) == ("ctf", sorted(parts), ())


@pytest.mark.parametrize(
    ("given", "part"),
    [
        ("kernel", "kernel"),
        ("ust", UST),
        (CHUNKS[0], f"{CHUNKS[0]}/kernel"),
        ("kernel/metadata", "kernel"),
        ("kernel/channel_0", "kernel"),
        ("kernel/zeroed", "kernel"),
        ("kernel/index", "kernel"),
        ("kernel/index/channel_0.idx", "kernel"),
        ("ust/../kernel", "kernel"),
    ],
)
def test_something_inside_a_session_is_read_by_itself(find, tmp_path, given, part):
    session(tmp_path, "kernel", UST, f"{CHUNKS[0]}/kernel")
    put(tmp_path / "kernel/zeroed", bytes(100))
    assert parts_of(find(tmp_path / given), tmp_path) == [part]


def test_a_trace_is_shown_as_it_was_typed(find, tmp_path, monkeypatch):
    monkeypatch.chdir(session(tmp_path / "load-4").parent)
    assert find(Path("load-4")).shown_as == "load-4"
    assert find(Path("load-4/kernel/metadata")).shown_as == "load-4/kernel"
    assert find(Path()).shown_as == str(tmp_path / "load-4")


@pytest.mark.parametrize(
    ("study", "level", "kind"),
    [
        ("olb", "load-1", "ctf"),
        ("olb-perf-data", "load-1.data", "perf-data"),
        ("olb-perf-script", "load-1.txt", "perf-script"),
        ("three-lanes-ftrace-text", "load-1.txt", "ftrace-text"),
    ],
)
def test_the_kind_is_told_by_content(find, sample, tmp_path, study, level, kind):
    (tmp_path / "holiday.zip").symlink_to(sample(study) / level)
    assert find(tmp_path / "holiday.zip").format == kind


def test_litter_does_not_disturb_a_session(find, tmp_path):
    trace = session(tmp_path / "t")
    (trace / UST).mkdir(parents=True)
    put(trace / "metadata", b"recorded after the reboot\n")
    put(trace / "metadata.txt", METADATA)
    put(trace / "._kernel", b"\0\5\x16\7")
    session(trace / "__MACOSX")
    os.mkfifo(trace / "pipe")
    os.mkfifo(trace / "kernel/pipe")
    for name, target in {
        "up": "..",
        "here": ".",
        "self": "self",
        "gone": "nowhere",
        "kernel/up": "..",
    }.items():
        (trace / name).symlink_to(target)
    source = find(trace)
    assert (parts_of(source, trace), source.warnings) == (["kernel"], ())


def test_other_forms_of_a_trace_are_no_second_trace(find, tmp_path):
    for name in "trace.txt.old", "trace.txt", "trace.txt.gz":
        put(tmp_path / name, gzip.compress(TEXT) if name.endswith("gz") else TEXT)
    assert parts_of(find(tmp_path), tmp_path) == ["trace.txt"]


def without(file):
    file.unlink()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "t: no such file or folder"),
        (lambda path: path.symlink_to("gone"), "t: a link to something that is not there"),
        (lambda path: path.symlink_to("t"), "t: cannot be read"),
        (Path.mkdir, "t: an empty folder"),
        (Path.touch, "t: an empty file"),
        (os.mkfifo, "t: a pipe, socket or device"),
        (lambda path: put(path, b"Dear diary"), "t: not a trace"),
        (lambda path: put(path / "notes", b"Dear diary"), "t: no trace in it"),
        (lambda path: put(path, b"Rar!\x1a\x071234"), "t: packed with RAR"),
        (lambda path: without(session(path) / "kernel/metadata"), "t/kernel/metadata: missing"),
        (
            lambda path: without(session(path, "kernel", UST) / "kernel/metadata"),
            "t/kernel/metadata: missing",
        ),
        (lambda path: put(path / "kernel/metadata", b""), "t/kernel/metadata: empty"),
        (lambda path: put(path / "kernel/metadata.gz", gzip.compress(METADATA)), "compressed one by one"),
        (lambda path: [session(path / name) for name in ("c16", "c2")], r"2 traces \(c2, c16\).*analyze"),
    ],
)
def test_what_is_no_trace_is_refused_with_the_cause(find, tmp_path, make, message):
    make(tmp_path / "t")
    with pytest.raises(BperfError, match=message):
        find(tmp_path / "t")


def test_damaged_metadata_beside_streams_is_left_for_the_reader_to_explain(find, tmp_path):
    put(session(tmp_path) / "kernel/metadata", b"")
    assert parts_of(find(tmp_path), tmp_path) == ["kernel"]


def test_the_kernel_part_outlives_a_broken_user_space_part(cache, find, sample, tmp_path):
    trace = shutil.copytree(sample("olb") / "load-1", tmp_path / "t")
    put(trace / UST / "channel_0", STREAM)
    (warning,) = open_reader(find(trace), cache, "auto", Progress()).warnings
    assert f"{UST}/metadata: missing" in warning


@pytest.mark.parametrize(
    "closed", ["t/kernel/channel_0", "t/kernel/metadata", "t/kernel", "t", "d/perf.data"]
)
def test_what_may_not_be_read_is_named(find, tmp_path, closed):
    find(put(tmp_path / "loads-the-modules"))
    with open_folder() as folder:
        session(folder / "t", "kernel", UST)
        put(folder / "d/perf.data")
        (folder / closed).chmod(0)
        with (
            as_plain_user(),
            pytest.raises(BperfError, match=f"/{closed}: cannot be read .Permission denied"),
        ):
            find(folder / closed[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda stream: os.truncate(stream, 10),
        lambda stream: put(stream.with_name("channel_1"), STREAM),
        lambda stream: stream.rename(stream.with_name("channel_1")),
        lambda stream: shutil.copy2(stream, stream.with_name("new")).replace(stream),
        without,
    ],
)
def test_the_fingerprint_follows_the_content(find, tmp_path, change):
    before = find(session(tmp_path)).fingerprint
    put(tmp_path / "kernel/.DS_Store", b"Bud1")
    assert find(tmp_path).fingerprint == before
    change(tmp_path / "kernel/channel_0")
    assert find(tmp_path).fingerprint != before


def test_a_large_unrelated_folder_is_left_or_refused(find, tmp_path, monkeypatch):
    monkeypatch.setattr(finder, "MAX_VISITS_IN_SUBFOLDER", 10)
    monkeypatch.setattr(finder, "MAX_VISITS_TO_FIRST", 30)
    for number in range(40):
        put(tmp_path / f"t/album/{number}.jpg", b"JFIF")
    session(tmp_path / "t")
    assert parts_of(find(tmp_path), tmp_path) == ["t/kernel"]
    with pytest.raises(BperfError, match="album: holds too many files"):
        find(tmp_path / "t/album")


def test_a_search_can_be_cancelled(cache, tmp_path):
    (progress := Progress()).cancel()
    with pytest.raises(Cancelled):
        locate(session(tmp_path), cache, progress)


def events_in(source, cache, choice="auto"):
    reader = open_reader(source, cache, choice, Progress())
    try:
        return sum(len(batch) for batch in reader.batches(lambda _: Wanted(), Progress()))
    finally:
        reader.close()


def test_a_packed_text_is_read(cache, find, tmp_path):
    assert events_in(find(put(tmp_path / "t.gz", gzip.compress(TEXT))), cache) == 399


def test_a_packed_session_is_read_alike_by_both_readers(cache, find, sample, tmp_path):
    packed = find(Path(shutil.make_archive(tmp_path / "t", "gztar", sample("olb"), "load-1")))
    plain = events_in(find(sample("olb") / "load-1"), cache)
    assert events_in(packed, cache, "compiled") == events_in(packed, cache, "babeltrace2") == plain > 0


def test_a_readers_error_names_the_file_inside_the_archive(cache, find, tmp_path):
    archive = zip_of(tmp_path / "t.zip", {"t/kernel/metadata": b"", "t/kernel/channel_0": STREAM})
    with pytest.raises(BperfError) as refusal:
        open_reader(find(archive), cache, "auto", Progress())
    assert f"{archive}/kernel/metadata" in str(refusal.value)


def test_only_auto_falls_back_on_babeltrace2(cache, find, sample, monkeypatch):
    def unsupported(folders, stamps):
        raise UnsupportedLayout("an odd layout")

    source = find(sample("olb") / "load-1")
    expected = events_in(source, cache)
    monkeypatch.setattr("bperf_gui.formats.ctf.reader.CtfReader", unsupported)
    assert events_in(source, cache, "auto") == expected
    with pytest.raises(BperfError, match="an odd layout"):
        events_in(source, cache, "compiled")
