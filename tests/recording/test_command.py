import json
import os
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from bperf_gui.cli.main import app_for
from tests.recording.fakes import eventually, is_alive


def bperf(*arguments):
    return CliRunner().invoke(app_for(arguments[0]), list(map(str, arguments)), catch_exceptions=False)


def test_record_prints_only_json(fake, tmp_path):
    options = "--loads", "1,2", "--output", tmp_path / "s", "--tracer", "perf", "--json"

    planned = bperf("record", *options, "--dry-run", "--", "sh", "-c", "echo {load}")
    done = bperf("record", *options, "--no-analysis", "--", "sh", "-c", "echo {load}")

    assert json.loads(planned.stdout)["commands"][-1].endswith("-- sh -c 'echo 2'")
    assert json.loads(done.stdout)["levels"] == {"load-1.data": 1, "load-2.data": 2}
    assert "Recording load-2" in done.stderr


def test_doctor_names_the_default_and_the_remedies(fake):
    (fake.proc / "lttng").unlink()

    report = json.loads(bperf("doctor", "--json").stdout)

    assert report["default"] == "perf"
    assert [found["works"] for found in report["tracers"][:3]] == [False, True, True]
    assert "remedy: install lttng-modules-dkms" in bperf("doctor").stdout


def start_recording(fake, study):
    """In a process of its own, which is in the middle of its second level on return."""
    script = '[ {load} = 1 ] || { echo $$ >"$FAKE/workload-pid"; exec sleep 600; }'
    options = ["--loads", "1,2", "--output", study, "--user-space-only", "--user-event=a", "--no-analysis"]
    process = subprocess.Popen(
        [sys.executable, "-m", "bperf_gui", "record", *options, "--", "sh", "-c", script],
        env=os.environ | {"TMPDIR": str(fake.root), "LTTNG_UST_REGISTER_TIMEOUT": "0"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    pid_file = fake.root / "workload-pid"
    eventually(lambda: (pid_file.exists() and pid_file.read_text()) or process.poll() is not None)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_cleanly(fake, tmp_path, number):
    process = start_recording(fake, tmp_path / "s")

    process.send_signal(number)

    assert "Stopped: load-1 kept in" in process.communicate()[1]
    assert process.returncode == 130
    assert fake.leftovers() == []


def test_the_workload_ends_even_if_bperf_is_killed(fake, tmp_path):
    (fake.root / "daemon").touch()
    process = start_recording(fake, tmp_path / "s")
    assert is_alive(fake.root / "workload-pid")

    process.kill()
    process.communicate()

    eventually(lambda: not is_alive(fake.root / "workload-pid"))


def test_recording_loads_neither_numba_nor_qt():
    script = "import sys, bperf_gui.cli.record, bperf_gui.recording.run; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout

    assert not {"numba", "PySide6"} & set(modules.split())


def test_recording_does_without_numpy():
    """It runs on the machine under study, whose CPU may be too old for NumPy's wheels."""
    script = """import pkgutil, sys, bperf_gui.recording as folder
import bperf_gui.cli.main, bperf_gui.cli.record, bperf_gui.cli.watch, bperf_gui.watching.watcher
for module in pkgutil.walk_packages(folder.__path__, "bperf_gui.recording."): __import__(module.name)
sys.exit("numpy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
