"""Workers give way to the window, but never for long."""

import threading

from bperf_gui.gui.model import yielding


def test_a_worker_waits_for_the_turn_to_end_and_its_holder_does_not(monkeypatch):
    monkeypatch.setattr(yielding, "_LONGEST_TURN_S", 3600)
    worker = threading.Thread(target=yielding.yielding_progress().part(0, 1).check)
    with yielding.right_of_way():
        yielding.yielding_progress().part(0, 1).check()
        worker.start()
        worker.join(0.05)
        assert worker.is_alive()
    worker.join(60)
    assert not worker.is_alive()


def test_a_turn_that_waits_for_a_worker_is_no_deadlock():
    worker = threading.Thread(target=yielding.yielding_progress().part(0, 1).check, daemon=True)
    with yielding.right_of_way():
        worker.start()
        worker.join(60)
        assert not worker.is_alive()
