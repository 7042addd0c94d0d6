"""The two readers against each other on real recordings, and how the second one fails."""

import shutil
from collections import Counter

import pytest

from bperf_gui.formats.census import count_events
from bperf_gui.formats.ctf import babeltrace_process
from bperf_gui.formats.reader import Wanted
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.formats.ctf.reading import all_rows, assert_same, compiled, everything, reference
from tests.formats.ctf.writer import EVENTS_AT, Trace, patched, ticks


def summary(reader):
    counts, *rest = count_events(reader, Progress())
    return {kind: count for kind, count in zip(reader.types, counts.tolist(), strict=True) if count}, rest


@pytest.mark.parametrize(
    "level", ["olb/load-8", "eda-baseline/load-1", "est-baseline/load-2", "keep-alive/load-1", "lossy/load-8"]
)
def test_every_field_of_every_event_is_the_same_in_both_readers(sample, tmp_path, level):
    study, name = level.split("/")
    ours = compiled(sample(study) / name)

    with reference(sample(study) / name, tmp_path) as theirs:
        assert_same(everything(ours), everything(theirs))
        assert Counter(ours.losses) == Counter(theirs.losses)
        assert summary(ours) == summary(theirs)

    assert bool(ours.losses) == (study == "lossy") and not ours.warnings
    assert not list(tmp_path.iterdir())


def test_stray_files_and_bare_metadata_do_not_stop_it_and_places_last(sample, tmp_path):
    folder = shutil.copytree(sample("olb") / "load-1/kernel", tmp_path / "odd [name]")
    (folder / "notes.txt").write_text("second try\n")
    Trace(identity=2).write(folder / "only metadata")

    with reference(folder, tmp_path / "scratch") as first, reference(folder, tmp_path / "scratch") as second:
        rows = all_rows(first)
        place, index = rows[["place", "type"]][-1].item()
        assert second.fields(place, index) == first.fields(place, index)

    assert len(rows) == len(all_rows(compiled(folder)))


def test_a_damaged_stream_gets_one_line_that_names_the_recording(tmp_path):
    folder = Trace().write(tmp_path / "trace", chan_0=patched(Trace().packet(ticks([1])), EVENTS_AT, 7, 2))

    with reference(folder, tmp_path / "scratch") as reader, pytest.raises(BperfError) as raised:
        all_rows(reader)

    assert f"cannot read {folder}: " in str(raised.value) and "\n" not in str(raised.value)


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Opens a trace under a stand-in for Python, which says that it has bt2 2.0 and then runs `script`."""

    def opening(script, version=1):
        python = tmp_path / "python"
        python.write_text(f'#!/bin/sh\n[ "$1" = -c ] && echo 2.0.4 && exit\n{script}\n')
        python.chmod(0o755)
        monkeypatch.setattr(babeltrace_process, "INTERPRETERS", (str(python),))
        folder = Trace(version=version).write(tmp_path / "trace", chan_0=Trace().packet(ticks([1])))
        return reference(folder, tmp_path / "scratch")

    return opening


def test_an_abort_is_one_line(pretend):
    with (
        pretend("ulimit -c 0; kill -ABRT $$") as reader,
        pytest.raises(BperfError, match=r"trace: it crashed"),
    ):
        all_rows(reader)


def test_cancelling_does_not_wait_for_the_child(pretend):
    progress = Progress(lambda *_: progress.cancel())

    with pretend("exec sleep 600") as reader, pytest.raises(Cancelled):
        next(reader.batches(lambda _: Wanted(), progress))


def test_ctf_2_is_refused_by_version_2_0(pretend):
    with pytest.raises(BperfError, match=r"metadata is CTF 2, which babeltrace2 2.0.4 cannot read"):
        pretend("", version=2)


def test_missing_bindings_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(babeltrace_process, "INTERPRETERS", (str(tmp_path / "nowhere"), "false"))

    with pytest.raises(BperfError, match="apt install python3-bt2"):
        reference(Trace().write(tmp_path), tmp_path)
