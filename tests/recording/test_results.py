from pathlib import Path

import pytest

from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.results.files import read_all
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

DATA = Path(__file__).parent.parent / "results/data"


def recorded(tmp_path, script, **options):
    return record(
        RecordingPlan((2,), tmp_path / "study", ("sh", "-c", f"cd {DATA}; {script}"), "ftrace", **options)
    )


def kept(recording):
    files = sorted((recording.folder / "results").iterdir())
    assert not any(b"PLANTED" in file.read_bytes() for file in recording.folder.rglob("*") if file.is_file())
    results, warnings = read_all([(file, file.name) for file in files], None, Progress())
    assert warnings == []
    return [file.name for file in files], results.tester, results.requests, results.failed


def test_the_testers_file_is_kept_reduced_and_without_the_warm_up(fake, tmp_path):
    recording = recorded(tmp_path, "cat written/vegeta.json >>{results}", warm_up=1)
    assert kept(recording) == (["load-2.csv"], "vegeta", 4, 1)
    assert recording.warnings == []


def test_what_the_tester_prints_is_kept_as_figures(fake, tmp_path):
    assert kept(recorded(tmp_path, "cat real/wrk.txt", warm_up=1)) == (["load-2.json"], "wrk", 96, 32)


def test_a_tester_that_exits_with_an_error_because_requests_failed_is_recorded(fake, tmp_path):
    script = "for f in _stats _failures; do cat real/locust$f.csv >{results}$f.csv; done"
    recording = recorded(tmp_path, f"{script}; cat real/locust.txt; exit 1")
    assert kept(recording) == (["load-2.json", "load-2_failures.csv", "load-2_stats.csv"], "Locust", 12, 2)
    assert len(recording.warnings) == 1


def test_a_tester_that_breaks_off_fails_the_recording(fake, tmp_path):
    with pytest.raises(BperfError, match="status 1"):
        recorded(tmp_path, "head -n 3 real/wrk.txt; exit 1")


def test_a_file_that_cannot_be_reduced_stays_outside_the_study(fake, tmp_path):
    recording = recorded(tmp_path, "echo PLANTED >{results}")
    assert not (recording.folder / "results").exists()
    assert (recording.logs / "load-2.log").read_text() == "PLANTED\n"
    assert len(recording.warnings) == 1
