"""The folder of snapshots stays within its bounds, and loses nothing of the user's."""

import json

import pytest

from bperf_gui.support.errors import BperfError
from bperf_gui.watching.store import Snapshot, claimed_store
from tests.recording.fakes import write

INCIDENT = [{"title": "slow", "requests": 3, "latency_ms": 900}]


def add(store, second, incidents=INCIDENT, size=10, trigger="probe"):
    draft = store.scratch / "draft"
    write(draft / "symbols/kept", "code")
    write(draft / "trace.data", "x" * size)
    snapshot = store.add(
        draft, Snapshot(draft, f"2026-03-01T04:00:{second:02}+01:00", trigger, "", 1, incidents)
    )
    store.prune(snapshot.folder)
    return snapshot.folder


def test_the_oldest_go_but_first_those_taken_in_vain(tmp_path):
    with claimed_store(tmp_path, 3, 1) as store:
        folders = [add(store, 1), add(store, 1), add(store, 2, []), add(store, 3, [], trigger="asked")]
        assert [folder.exists() for folder in folders] == [True, True, False, True]
        folders.append(add(store, 4, []))
    assert [folder.name for folder in sorted(tmp_path.iterdir())] == [
        "2026-03-01T03-00-01Z-2",
        "2026-03-01T03-00-03Z",
        "2026-03-01T03-00-04Z",
    ]


def test_the_size_is_bounded_across_restarts_and_the_newest_always_stays(tmp_path):
    for second, size, count in (1, 500_000, 1), (2, 500_000, 2), (3, 500_000, 2), (4, 2_000_000, 1):
        with claimed_store(tmp_path, 9, 1) as store:
            newest = add(store, second, size=size)
        assert newest.exists() and len(list(tmp_path.iterdir())) == count


def test_nothing_is_removed_that_it_did_not_write(tmp_path):
    output, outside = tmp_path / "out", write(tmp_path / "elsewhere/kept", "code")
    with claimed_store(output, 9, 1) as store:
        noted, renamed, linked, changed = (add(store, second) for second in range(4))
    renamed = renamed.rename(output / "2026-03-01T02-00-00Z")
    theirs = [outside, write(noted / "notes.txt", "mine"), write(changed / "trace.data", "another trace")]
    theirs += [write(output / "2020-01-01T00-00-00Z/trace.data", "mine"), renamed / "trace.data"]
    (linked / "symbols/kept").unlink()
    (linked / "symbols").rmdir()
    (linked / "symbols").symlink_to(outside.parent)
    record = json.loads((linked / "snapshot.json").read_text())
    write(
        linked / "snapshot.json",
        json.dumps(record | {"files": record["files"] | {"../../elsewhere/kept": 4}}),
    )

    with claimed_store(output, 1, 1) as store:
        add(store, 9)

    assert all(file.exists() for file in theirs)
    assert [[path.name for path in folder.iterdir()] for folder in (noted, linked, changed)] == [
        ["notes.txt"],
        ["symbols"],
        ["trace.data"],
    ]


def test_one_watcher_at_a_time_and_an_unused_folder_is_not_left(tmp_path):
    output = tmp_path / "new/out"
    with claimed_store(output, 1, 1), pytest.raises(BperfError, match="another"), claimed_store(output, 1, 1):
        pass
    assert list(tmp_path.iterdir()) == []
