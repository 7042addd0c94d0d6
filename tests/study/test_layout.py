import gzip
import shutil
import tarfile
from pathlib import Path

import pytest

from bperf_gui.study.layout import find_levels
from bperf_gui.study.manifest import Manifest, write_manifest
from bperf_gui.support.bundled import SAMPLE_TRACES
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.formats.shelves import TEXT, UST, ctf_members, put, session, tar_of, zip_of

LEVELS = [("load-1", 1), ("load-4", 4), ("load-16", 16)]


@pytest.fixture
def find():
    with Cache() as cache:
        yield lambda *paths, loads=None: find_levels(paths, loads, cache, Progress())


@pytest.fixture
def study(tmp_path):
    for name, _ in LEVELS:
        session(tmp_path / "shop" / name, "kernel", UST)
    return tmp_path / "shop"


def levels(layout):
    return [(trace.name, trace.load) for trace in layout.traces]


def test_a_plain_study(find, study):
    for path in study, put(study / "study.toml", b""):
        layout = find(path)
        assert (layout.name, layout.folder, levels(layout), layout.warnings) == ("shop", study, LEVELS, [])


def test_a_bundled_archive(find):
    layout = find(SAMPLE_TRACES / "olb-perf-script.tar.xz")
    assert (layout.name, layout.folder) == ("olb-perf-script", None)
    assert levels(layout) == [(f"load-{load}.txt", load) for load in (1, 2, 4, 8, 16)]


@pytest.mark.parametrize(
    "pattern", ["load-{}/perf.data", "run2/load-{}.txt", "load-{}/run-1/trace", "{} Users.TXT", "a/b/c{}"]
)
def test_traces_deeper_down(find, tmp_path, pattern):
    for load in 16, 2:
        put(tmp_path / pattern.format(load))
    assert levels(find(tmp_path)) == [(pattern.format(load), load) for load in (2, 16)]


def test_repeats_lie_side_by_side(find, tmp_path):
    names = [f"run{run}/load-{load}" for load in (2, 16) for run in (1, 2, 10)]
    for name in names:
        session(tmp_path / name)
    assert levels(find(tmp_path)) == list(zip(names, [2, 2, 2, 16, 16, 16], strict=True))


def test_snapshots_named_for_their_load_are_levels(find, tmp_path):
    session(tmp_path, "load-2-20260314-091500-0/kernel", "load-8-20260314-091600-1/kernel")
    assert [trace.load for trace in find(tmp_path).traces] == [2, 8]


@pytest.mark.parametrize("inside", ["", "kernel", "kernel/metadata", UST])
def test_several_paths_in_any_order(find, study, inside):
    layout = find(*(study / name / inside for name in ("load-16", "load-1", "load-4", "load-1")))
    assert (layout.name, layout.folder, levels(layout)) == ("shop", study, LEVELS)


@pytest.mark.parametrize("loads", [None, [4], [4, 4]])
def test_parts_of_one_session_join(find, study, loads):
    (trace,) = find(study / "load-4/ust", study / "load-4/kernel", loads=loads).traces
    assert (trace.name, trace.load) == ("load-4", 4)
    assert trace.source.parts == (study / "load-4/kernel", study / "load-4" / UST)


def test_chunks_with_loads_of_their_own_stay_apart(find, tmp_path):
    chunks = [f"s/archives/20260314T09150{at}+0100-20260314T09150{at + 1}+0100-{at}" for at in range(2)]
    paths = [session(tmp_path / chunk) for chunk in chunks]
    assert levels(find(*paths, loads=[2, 8])) == [(chunks[0], 2), (chunks[1], 8)]


@pytest.mark.parametrize("inside", ["", "kernel", "ust/uid/0"])
def test_a_single_trace_has_its_load_and_is_never_written_into(find, study, inside):
    layout = find(study / "load-16" / inside)
    assert (layout.name, layout.folder, levels(layout)) == ("load-16", study, [("load-16", 16)])


def test_a_single_trace_with_no_load(find, tmp_path):
    snapshot = session(tmp_path / "auto/snapshot-1-20260314-091500-0")
    assert levels(find(snapshot)) == [("auto", None)]


def test_scattered_paths_have_no_folder(find, tmp_path):
    layout = find(put(tmp_path / "x7/c8.txt"), put(tmp_path / "y9/deep/c2.txt"))
    assert (layout.folder, levels(layout)) == (None, [("y9/deep/c2.txt", 2), ("x7/c8.txt", 8)])


def test_links_give_the_names_and_double_nothing(find, study, tmp_path):
    (study / "latest").symlink_to("load-16")
    assert levels(find(study)) == LEVELS
    (links := tmp_path / "links").mkdir()
    (links / "c3").symlink_to(study / "load-1")
    (links / "c9").symlink_to(study / "load-4/kernel")
    assert levels(find(links)) == [("c3", 3), ("c9", 9)]


def test_archives_as_levels_also_inside_an_archive(find, tmp_path):
    put(tmp_path / "s/load-1.txt.gz", gzip.compress(TEXT))
    zip_of(tmp_path / "s/load-2.zip", ctf_members("load-2"))
    tar_of(tmp_path / "s/load-4.tar.xz", ctf_members("auto-20260314-091500"), "w:xz")
    expected = [("load-1.txt.gz", 1), ("load-2.zip", 2), ("load-4.tar.xz/auto-20260314-091500", 4)]
    assert (levels(find(tmp_path / "s")), find(tmp_path / "s").folder) == (expected, tmp_path / "s")
    assert levels(find(Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "s")))) == expected
    assert [trace.load for trace in find(tmp_path / "s/load-4.tar.xz").traces] == [4]


def test_an_archive_beside_its_content_is_no_repeat(find, study):
    zip_of(study / "load-4.zip", ctf_members("load-4"))
    layout = find(study)
    assert levels(layout) == LEVELS
    assert layout.warnings == [f"{study}/load-4.zip is left out, as another form of load-4"]


def test_stray_files_are_passed_over_silently(find, study):
    for name in "notes 2.txt", "load-4.log", "load-8.png", ".DS_Store", "plots/load-1.svg", "load-4/ab.out":
        put(study / name, b"Requests per second: 24.1\n")
    (study / "empty").mkdir()
    assert (levels(find(study)), find(study).warnings) == (LEVELS, [])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda level: (session(level) / "kernel/metadata").unlink(), "load-8/kernel/metadata: missing"),
        (Path.mkdir, "load-8: an empty folder"),
        (lambda level: level.symlink_to("unplugged"), "load-8: cannot be read"),
        (lambda level: put(level.with_suffix(".zip"), b"PK\3\4cut"), "load-8.zip: this zip file is damaged"),
        (lambda level: put(level.with_suffix(".zst"), b"\x28\xb5\x2f\xfd"), "load-8.zst: this zstd file"),
    ],
)
def test_a_bad_level_is_named_and_left_out(find, study, spoil, cause):
    spoil(study / "load-8")
    layout = find(study)
    (warning,) = layout.warnings
    assert levels(layout) == LEVELS and cause in warning and "left out" in warning
    for loads in [10, 20, 30, 40], [10, 20, 40]:
        assert [trace.load for trace in find(study, loads=loads).traces] == [10, 20, 40]


def test_a_cut_archive_of_a_study_says_so(find, tmp_path):
    archive = tar_of(tmp_path / "s.tar", ctf_members("c1") | ctf_members("c2") | ctf_members("c4"))
    with tarfile.open(archive) as whole:
        cut = whole.getmember("c2/kernel/channel_0").offset_data + 100
    layout = find(put(archive, archive.read_bytes()[:cut]))
    assert [(trace.load, len(trace.source.warnings)) for trace in layout.traces] == [(1, 0), (2, 1)]


def test_with_nothing_left_the_cause_is_the_error(find, study):
    for metadata in list(study.rglob("metadata")):
        metadata.unlink()
    with pytest.raises(BperfError, match="load-1/kernel/metadata: missing"):
        find(study)


def test_everything_in_the_folder_given_by_the_shell(find, study):
    put(study / "study.toml", b'process = "shop"')
    put(study / "notes.txt", b"hello")
    layout = find(*study.iterdir())
    assert (levels(layout), layout.manifest.process, layout.folder) == (LEVELS, "shop", study)
    assert "notes.txt: not a trace" in layout.warnings[0]


def test_a_mistyped_path_is_an_error(find, study):
    with pytest.raises(BperfError, match="laod-4: no such"):
        find(study / "load-1", study / "laod-4")


def test_names_without_numbers_leave_the_loads_to_be_measured(find, tmp_path):
    put(tmp_path / "low"), put(tmp_path / "high")
    assert (levels(find(tmp_path)), find(tmp_path).warnings) == ([("high", None), ("low", None)], [])


@pytest.mark.parametrize("name", ["warm-up", "load-0"])
def test_one_trace_without_a_load_is_named_and_left_out(find, study, name):
    session(study / name)
    layout = find(study)
    assert levels(layout) == LEVELS and name in layout.warnings[0] and "--loads" in layout.warnings[0]


def test_a_folder_of_studies_is_not_mixed_into_one(find, study):
    shutil.copytree(study, study.with_name("fixed"))
    with pytest.raises(BperfError, match=r"fixed/load-1, shop/load-1 .*different studies.*--loads"):
        find(study.parent)
    assert len(find(study.parent, loads=[1, 4, 16] * 2).traces) == 6


def test_loads_follow_the_paths_or_the_natural_order(find, study):
    assert levels(find(study, loads=[30, 20, 10])) == [("load-16", 10), ("load-4", 20), ("load-1", 30)]
    assert levels(find(study / "load-16", study / "load-1", loads=[2, 3])) == [("load-16", 2), ("load-1", 3)]


@pytest.mark.parametrize(
    ("loads", "message"),
    [([1, 2], r"--loads gives 2 loads for 3 traces \(load-1, load-4, load-16\)"), ([0, 1, 2], "from 1 up")],
)
def test_wrong_loads(find, study, loads, message):
    with pytest.raises(BperfError, match=message):
        find(study, loads=loads)


@pytest.mark.parametrize(
    "text",
    [
        b"loads = [10, 20, 30]",
        b"[loads]\nload-1 = 10\n'load-4/kernel' = 20\n'./load-16/' = 30",
    ],
)
def test_the_manifest_settles_the_loads_however_the_study_is_opened(find, study, text):
    put(study / "study.toml", b'name = "Till"\n' + text)
    archive = Path(shutil.make_archive(study.parent / "sent", "zip", study.parent, "shop"))
    for layout in find(study), find(archive), find(*study.glob("load-*")):
        assert levels(layout) == [("load-1", 10), ("load-4", 20), ("load-16", 30)]
        assert (layout.name, layout.warnings) == ("Till", [])
    assert levels(find(study / "load-4/kernel")) == [("load-4", 20)]
    assert [trace.load for trace in find(study, loads=[5, 6, 7]).traces] == [5, 6, 7]


def test_a_saved_layout_opens_the_same(find, tmp_path):
    for name in "low/run-1/perf.data", "low/run-2/perf.data", "high.txt":
        put(tmp_path / name)
    layout = find(tmp_path, loads=[9, 2, 2])
    write_manifest(layout.folder / "study.toml", Manifest(loads=dict(levels(layout))))
    assert levels(find(tmp_path)) == levels(layout)
    assert levels(find(tmp_path / "low/run-2")) == [("low/run-2/perf.data", 2)]


def test_unlisted_traces_keep_a_load_that_the_manifest_does_not_discredit(find, study):
    session(study / "quiet")
    put(study / "study.toml", b"[loads]\nquiet = 2\nload-1 = 1\ngone = 3")
    layout = find(study)
    assert [trace.load for trace in layout.traces] == [1, 2, 4, 16]
    assert "'gone', but there is no such trace" in layout.warnings[0]
    assert "load-4 is not under [loads]" in layout.warnings[1]

    put(study / "study.toml", b"[loads]\nload-1 = 100\nload-4 = 400")
    layout = find(study)
    assert levels(layout) == [("load-1", 100), ("load-4", 400)]
    assert "load-16 is not under [loads]" in layout.warnings[0] and "left out" in layout.warnings[0]


def test_a_mistake_in_an_archived_manifest_is_named_as_the_user_knows_it(find, tmp_path):
    archive = zip_of(tmp_path / "s.zip", ctf_members("s/c1") | {"s/study.toml": b"process = shop"})
    with pytest.raises(BperfError, match=r"s\.zip/study\.toml: line 1"):
        find(archive)


def test_a_study_that_holds_an_archive_of_itself_and_an_older_one(find, study, tmp_path):
    shutil.move(shutil.make_archive(tmp_path / "sent", "gztar", study), study)
    session(study / "old/load-4")
    layout = find(study)
    assert levels(layout) == LEVELS
    assert [warning.partition(" is left out")[0] for warning in layout.warnings] == ["old", "sent.tar.gz"]


def test_a_trace_inside_an_archive_opens_by_the_name_that_is_shown(find, tmp_path):
    manifest = {"s/study.toml": b"[loads]\nc1 = 10\nc2 = 20"}
    archive = zip_of(tmp_path / "s.zip", ctf_members("s/c1") | ctf_members("s/c2") | manifest)
    second = find(archive).traces[1]
    layout = find(Path(second.source.shown_as))
    assert (layout.traces, layout.folder, second.load) == ([second], None, 20)
    with pytest.raises(BperfError, match=r"s\.zip/c3: no such file"):
        find(archive / "c3")


def test_parts_of_a_session_that_were_moved_apart_are_one_trace(find, sample, tmp_path):
    for load in 1, 2:
        shutil.copytree(sample("eda") / f"load-{load}/kernel", tmp_path / f"system/c{load}")
        shutil.copytree(sample("eda") / f"load-{load}" / UST, tmp_path / f"heap/c{load}")
    for layout in find(tmp_path), find(*tmp_path.glob("*/c?")):
        assert [trace.load for trace in layout.traces] == [1, 2]
        assert set(layout.traces[1].source.parts) == {tmp_path / "system/c2", tmp_path / "heap/c2"}


def test_copies_of_one_session_stay_apart(find, sample, tmp_path):
    for name in "c1", "c2":
        shutil.copytree(sample("eda") / "load-1", tmp_path / name)
    assert [len(trace.source.parts) for trace in find(tmp_path).traces] == [2, 2]
