"""The triggers, and what follows them."""

import contextlib
import http.server
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds import watching as limits
from bperf_gui.watching.filling import Filling
from bperf_gui.watching.listener import Listener
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.watcher import Watcher
from tests.recording.fakes import eventually, write

ID = "ab12" * 16


class Heard(Listener):
    def __init__(self):
        self.what, self.warnings, self.probes, self.alarms, self.snapshots = [], [], [], [], []
        self.started, self.warned, self.probed = self.what.append, self.warnings.append, self.probes.append
        self.triggered, self.saved = self.alarms.append, self.snapshots.append


@contextlib.contextmanager
def watching(folder, **options):
    usual = {
        "probe_interval": 0.05,
        "pressure": 0,
        "after": 0,
        "buffer_mib": 1,
        "stacks": False,
        "analyse": False,
    }
    heard, progress = Heard(), Progress()
    heard.watcher = Watcher(WatchPlan(folder / "out", **usual | options), heard)
    with ThreadPoolExecutor(1) as pool:
        heard.run = pool.submit(heard.watcher.run, progress)
        try:
            eventually(lambda: heard.what or heard.run.done())
            yield heard
        finally:
            progress.cancel()
        heard.run.result()


@pytest.fixture
def service():
    """It answers while `is_open` is set."""
    state = SimpleNamespace(is_open=threading.Event(), status=200, asked=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append((self.path, self.headers["Authorization"]))
            state.is_open.wait()
            self.send_response_only(state.status)
            self.end_headers()

    state.is_open.set()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        state.url = f"http://me:hunter2@127.0.0.1:{server.server_port}/health?key=hunter2"
        yield state
        state.is_open.set()
        server.shutdown()


def test_a_stalled_probe_saves_the_incident_privately_and_runs_the_hook(fake, tmp_path, service):
    fake.hold_the_vacuum()
    hook = (
        "sh",
        "-c",
        'echo "$0 $BPERF_INCIDENTS $BPERF_SUMMARY" >"$FAKE/told"; mv "$FAKE/told" "$FAKE/hook"',
        "{snapshot}",
    )
    with watching(tmp_path, probe=service.url, analyse=True, hook=hook, buffer_mib=16, after=0.1) as heard:
        eventually(lambda: len(heard.probes) > limits.FEWEST_SAMPLES)
        service.is_open.clear()
        eventually(lambda: heard.alarms)
        service.is_open.set()
        eventually((fake.root / "hook").exists)

    (snapshot,) = heard.snapshots
    (incident,) = snapshot.incidents
    assert (snapshot.trigger, incident["culprit"], heard.warnings) == ("probe", "vacuumdb", [])
    assert (fake.root / "hook").read_text() == f"{snapshot.folder} 1 {incident['title']}\n"
    assert json.loads((snapshot.folder / "snapshot.json").read_text())["incidents"] == [incident]
    assert service.asked[0] == ("/health?key=hunter2", "Basic bWU6aHVudGVyMg==")
    assert list((tmp_path / "out").iterdir()) == [snapshot.folder] and fake.leftovers() == []
    for path in tmp_path / "out", *(tmp_path / "out").rglob("*"):
        assert not path.stat().st_mode & 0o77
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


def test_a_failing_command_triggers_once_and_only_asking_breaks_the_pause(fake, tmp_path):
    flag = tmp_path / "hunter2"
    with watching(tmp_path, probe=f"ls {flag}", pause=600, hook=("false",)) as heard:
        eventually(lambda: heard.warnings)
        flag.touch()
        eventually(lambda: len(heard.probes) > limits.FEWEST_SAMPLES)
        flag.unlink()
        eventually(lambda: len(heard.warnings) == 2)
        answered = len(heard.probes)
        flag.touch()
        eventually(lambda: len(heard.probes) > answered + 3)
        flag.unlink()
        eventually(lambda: len(heard.alarms) == 2)
        assert len(heard.snapshots) == 1
        heard.watcher.ask("why not")
        eventually(lambda: len(heard.snapshots) == 2)
    assert [alarm.trigger for alarm in heard.alarms] == ["probe", "probe"]
    assert "the hook 'false' ended with status 1" in heard.warnings
    assert "hunter2" not in repr((heard.warnings, heard.alarms, heard.snapshots))


def test_a_containers_pressure_triggers_and_the_machines_does_not(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PRESSURE_WINDOW_S", 0.01)
    monkeypatch.setattr(limits, "FEWEST_SAMPLES", 2)
    group, groups = f"/system.slice/docker-{ID}.scope", fake.root / "cgroup"
    write(fake.proc / "mounts", f"tracefs {fake.tracefs} tracefs rw 0 0\nnone {groups} cgroup2 rw 0 0\n")
    write(fake.proc / "7/cgroup", f"0::{group}\n")
    write(
        fake.root / f"var/lib/docker/containers/{ID}/config.v2.json", json.dumps({"ID": ID, "Name": "/web"})
    )
    totals = iter(range(0, 10**12, 10**6))

    def press(file):
        write(tmp_path / "next", f"some avg10=0.00 avg60=0.00 avg300=0.00 total={next(totals)}\n").replace(
            file
        )

    own, whole = write(groups / group[1:] / "memory.pressure", ""), write(fake.proc / "pressure/cpu", "")
    press(own)
    with watching(tmp_path, container="web", pressure=25, probe="true") as heard:
        eventually(lambda: len(heard.probes) > 8)
        eventually(lambda: press(whole) or len(heard.probes) > 14)
        eventually(lambda: press(own) or heard.alarms)
    (snapshot,) = heard.snapshots
    assert snapshot.trigger == "pressure" and "web waited for memory" in snapshot.reason
    assert tomllib.loads((snapshot.folder / "study.toml").read_text())["container"] == "web"


def test_a_full_disk_skips_the_snapshot_and_the_end_of_perf_ends_the_watch(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(BperfError, match="perf ended"), watching(tmp_path) as heard:
        heard.watcher.ask("now")
        eventually(lambda: heard.warnings)
        os.kill(int((fake.root / "ring0.data-pid").read_text()), signal.SIGKILL)
        eventually(heard.run.done)
    assert heard.snapshots == [] and not (tmp_path / "out").exists() and fake.leftovers() == []


def test_the_ring_is_known_to_fill_faster_once_a_snapshot_has_shown_it():
    filling = Filling(64 << 20, 2)
    for second in range(21):
        filling.note(second, f"ctxt {second * 700}\nsoftirq {second * 300} 1 2\n")
    assert filling.share_since(18) < 0.05
    filling.learn(20, seconds=4, share=1)
    assert filling.share_since(18) == pytest.approx(0.5)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_another_machine_is_watched_and_no_ending_leaves_anything(fake, tmp_path, ending):
    options = [
        "--on",
        "back=env",
        "--pressure",
        "0",
        "--after",
        "0",
        "--buffer-mib",
        "1",
        "--no-analysis",
        "--json",
    ]
    command = [sys.executable, "-m", "bperf_gui", "watch", "--output", tmp_path / "out", *options]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watcher:
        try:
            assert watcher.stderr.readline().startswith("Watching")
            watcher.send_signal(signal.SIGUSR1)
            snapshot = json.loads(watcher.stdout.readline())
        finally:
            watcher.send_signal(ending)
    assert watcher.returncode == (0 if ending == signal.SIGTERM else -ending)
    assert (snapshot["trigger"], snapshot["seconds"], snapshot["incidents"]) == ("asked", 9, None)
    eventually(
        lambda: not fake.leftovers() and list(map(str, (tmp_path / "out").iterdir())) == [snapshot["folder"]]
    )


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--probe", "ftp://me:hunter2@host/"], "--probe"),
        (["--probe", "http://me:hunter2@host:port/"], "--probe"),
        (["--probe", "nosuchprogram hunter2"], "--probe"),
        (["--probe", "curl 'hunter2"], "--probe"),
        (["--keep", "0"], "--keep"),
        (["--before", "nan"], "--before"),
        (["--cgroup", "shop"], "cgroup v2"),
        (["--on", "back=false"], "back: "),
    ],
)
def test_bad_input_gets_one_line_without_the_secret(fake, tmp_path, bperf, options, word):
    refusal = bperf("watch", "--output", tmp_path / "out", *options).refusal
    assert word in refusal and "hunter2" not in refusal and not (tmp_path / "out").exists()


def test_a_perf_that_does_not_start_is_quoted(fake, tmp_path, bperf):
    write(fake.root / "refuse-record", "")
    assert "refused" in bperf("watch", "--output", tmp_path / "out", "--pressure", "0").refusal
