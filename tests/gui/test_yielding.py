"""Workers pause for the window, but never for long."""

import threading

from PySide6.QtCore import QObject

from bperf_gui.gui.model import yielding
from bperf_gui.gui.model.background import Background


def test_a_worker_pauses_and_the_window_does_not(monkeypatch):
    monkeypatch.setattr(yielding, "_LONGEST_PAUSE_S", 3600)
    worker = threading.Thread(target=yielding.yielding_progress().part(0, 1).check)
    with yielding.workers_paused():
        yielding.yielding_progress().part(0, 1).check()
        worker.start()
        worker.join(0.05)
        assert worker.is_alive()
    worker.join(60)
    assert not worker.is_alive()


def test_a_window_that_waits_for_a_worker_is_no_deadlock():
    worker = threading.Thread(target=yielding.yielding_progress().part(0, 1).check, daemon=True)
    with yielding.workers_paused():
        worker.start()
        worker.join(60)
        assert not worker.is_alive()


def test_the_work_of_a_table_pauses_too(qtbot, monkeypatch):
    monkeypatch.setattr(yielding, "_LONGEST_PAUSE_S", 3600)
    parent, checked, results = QObject(), threading.Event(), []
    background = Background(parent)

    def work(progress):
        progress.check()
        checked.set()
        return "done"

    with yielding.workers_paused():
        background.start(work, results.append)
        assert not checked.wait(0.05)
    qtbot.waitUntil(lambda: results == ["done"])
    background.shutdown()
