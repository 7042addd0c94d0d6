"""File > Watch, on a machine whose perf is a fake."""

import pytest
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.watch.window import WatchWindow
from bperf_gui.watching import glances
from tests.gui.user import words
from tests.recording.fakes import write
from tests.watching.rings import RingMachine


@pytest.fixture
def fake(tmp_path, monkeypatch):
    return RingMachine(tmp_path / "machine", monkeypatch)


def start(user, output, **fields):
    user.choose("File", "Watch")
    dialog = user.dialog()
    for name, text in {"output": output, **fields}.items():
        user.type(getattr(dialog, name), text)
    dialog.pressure.setChecked(False)
    dialog.ring.setValue(16)
    user.push("Watch", dialog)
    shown = (found for found in QApplication.topLevelWidgets() if isinstance(found, WatchWindow))
    return next((found for found in shown if found.isVisible()), dialog)


def test_figures_go_by_and_a_click_opens_the_incident(fake, user, tmp_path, monkeypatch):
    fake.hold_the_vacuum()
    monkeypatch.setattr(glances, "BETWEEN_GLANCES_S", 0)
    live = start(user, tmp_path / "out", machine="env", probe="true hunter2")
    user.wait_until(lambda: live.plots[1].plot.series[0].y)
    monkeypatch.setattr(glances, "BETWEEN_GLANCES_S", 600)
    latency, throughput, resources = (view.plot.series for view in live.plots)
    assert 1 < latency[0].y[0] < 3 and 20 < throughput[0].y[0] < 60
    assert "probe" in [series.label for series in latency] and resources[0].y[0] > 0

    user.push("Take a snapshot", live)
    user.wait_until(lambda: live.open_buttons)
    assert "because of vacuumdb" in words(live.snapshots)
    user.push("Open", live)
    user.settle()
    assert len(user.window.library.analysis.incidents) == 1

    user.window.close()
    assert fake.leftovers() == [] and len(list((tmp_path / "out").iterdir())) == 1
    assert "hunter2" not in (tmp_path / "settings.json").read_text()


def test_what_is_wrong_is_said_in_the_forms_words(fake, user, tmp_path):
    dialog = start(user, tmp_path / "out", probe="ftp://host")
    assert dialog.error.text().startswith("Probe takes")
    user.push("Cancel", dialog)

    write(fake.root / "refuse-record", "")
    live = start(user, tmp_path / "out")
    user.wait_until(lambda: not live.is_watching)
    assert "refused" in words(live.messages) and not live.ask_button.isEnabled()
