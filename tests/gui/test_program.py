"""The installed `bperf` command, in a real window on an X server of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bperf_gui.gui.shell import preflight
from bperf_gui.support.errors import BperfError
from tests.recording.fakes import eventually

BPERF = Path(sys.executable).with_name("bperf")


@pytest.fixture
def headless(tmp_path):
    unset = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return {name: value for name, value in os.environ.items() if name not in unset} | {
        "XDG_CONFIG_HOME": str(tmp_path)
    }


@pytest.fixture
def desktop(headless):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield headless | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


@pytest.fixture
def start(desktop, tmp_path):
    programs = []

    def xdotool(*arguments):
        return subprocess.run(["xdotool", *arguments], env=desktop, capture_output=True, text=True).stdout

    def run(study, *arguments):
        programs.append(
            subprocess.Popen(
                [BPERF, *arguments], env=desktop, cwd=tmp_path, stderr=subprocess.PIPE, text=True
            )
        )
        eventually(lambda: xdotool("search", "--onlyvisible", "--name", f"^{study} .*B-Perf"))
        return programs[-1], xdotool

    yield run
    for program in programs:
        program.kill()
        program.communicate()


def test_the_demo_opens_exports_its_report_and_quits(start, tmp_path):
    program, xdotool = start("Slow transaction", "--demo")
    report = tmp_path / "Slow transaction.pdf"

    def bring_forward(title):
        """There is no window manager to do it."""
        found = xdotool("search", "--onlyvisible", "--name", title).split()
        return found and xdotool("windowfocus", found[0], "getwindowfocus")

    def press(title, key):
        """False once there is no such window. A key is lost if it comes before the window is ready."""
        if found := bring_forward(title):
            xdotool("key", key, "sleep", "0.3")
        return bool(found)

    def asks_where():
        return bring_forward("^Export the report") or not press("B-Perf$", "ctrl+e")

    # The key does nothing until the first study has been analysed.
    assert any(asks_where() for _ in range(400) if program.poll() is None)
    eventually(lambda: not press("^Export the report", "Return") and report.exists())
    eventually(lambda: not press("B-Perf$", "ctrl+q"))

    assert (program.communicate(timeout=120)[1], program.returncode) == ("", 0)
    assert report.read_bytes().startswith(b"%PDF") and (tmp_path / "bperf/settings.json").exists()


def test_ctrl_c_in_the_terminal_closes_the_window(start, sample):
    program, _ = start("olb", sample("olb"))

    program.send_signal(signal.SIGINT)

    assert (program.communicate(timeout=120)[1], program.returncode) == ("", 130)


def test_no_display_is_one_line_with_the_remedy(headless):
    ended = subprocess.run([BPERF, "--demo"], env=headless, capture_output=True, text=True)

    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 2 and "DISPLAY is not set" in line and "--pdf" in line


def test_a_missing_library_is_named_with_its_package(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(preflight, "_loads", lambda library: "xcb-cursor" not in library)

    with pytest.raises(BperfError, match=r"needs libxcb-cursor\.so\.0; .* sudo apt install libxcb-cursor0$"):
        preflight.check_desktop()
