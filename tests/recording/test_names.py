"""`--names`, with the real sniffer around a ring that replays packets: nothing is captured here."""

import sys
from pathlib import Path

import pytest

from bperf_gui.names.file import read_names
from bperf_gui.recording import names
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.support.errors import BperfError
from tests.names.traffic import exchanges, recorded

REPLAY = """
import os, struct, sys
sys.path.insert(0, {folder!r})
import sniffer

class Ring:
    def __init__(self, number, blocks):
        self.quiet, _ = os.pipe()
    def fileno(self):
        return self.quiet
    def skipped(self):
        return {skipped}
    def take(self):
        if not os.path.exists({sign!r}):
            return []
        os.unlink({sign!r})
        frames = [struct.pack("=IIIII6xH", 28 + len(p), 1700, 5, len(p), len(p), 28) + p for p in {packets!r}]
        block = sniffer.BLOCK_HEADER.pack(1, len(frames), 24, 0) + b"".join(frames)
        return [sniffer.RECORD.pack(sniffer.BLOCK, 0, 1000 * 10**9, len(block)) + block]

sniffer.Ring, sniffer.RETIRE_MS, sniffer.Sniffer.find_namespaces = Ring, 1, lambda self: None
print("Welcome!", flush=True)
sniffer.main()
"""


def recorded_with(tmp_path, monkeypatch, script=REPLAY, skipped=0):
    sign, folder = str(tmp_path / "traffic"), str(Path(names.__file__).parent)
    script = script.format(folder=folder, sign=sign, skipped=skipped, packets=recorded("old"))
    monkeypatch.setattr(names, "sniffer_command", lambda _: [sys.executable, "-I", "-c", script, "1000000"])
    return record(RecordingPlan((1,), tmp_path / "study", ("touch", sign), tracer="perf", names=True))


def test_a_study_gets_the_names_on_the_monotonic_clock_and_no_value(fake, tmp_path, monkeypatch):
    recording = recorded_with(tmp_path, monkeypatch)
    content = read_names(recording.folder / "names" / "load-1.json", "")
    assert (exchanges(content)[0], content.origin_ns) == (("GET /orders/{id}", "503"), 700 * 10**9 + 5)
    assert recording.warnings == []
    assert not any(b"SECRET" in file.read_bytes() for file in recording.folder.rglob("*") if file.is_file())


def test_skipped_packets_are_counted_and_said(fake, tmp_path, monkeypatch):
    recording = recorded_with(tmp_path, monkeypatch, skipped=1234)
    assert read_names(recording.folder / "names" / "load-1.json", "").counters["skipped_packets"] == 1234
    assert "1,234" in recording.warnings[0]


def test_without_the_right_to_capture_nothing_is_recorded(fake, tmp_path, monkeypatch):
    with pytest.raises(BperfError, match=r"--names needs root.*not permitted"):
        recorded_with(tmp_path, monkeypatch, "raise SystemExit('not permitted')")
    assert not (tmp_path / "study").exists()
