"""Fixtures for the window and its views. A test here fails if it leaves a thread behind."""

import gc
import threading

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from bperf_gui.gui.focus import OpenLevel
from bperf_gui.gui.interpreter import much_garbage, shared_interpreter
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress

THREAD_PATIENCE_S = 5


@pytest.fixture(autouse=True)
def no_thread_is_left(qapp):
    before = set(threading.enumerate())
    much_garbage.clear()  # Else each test pays for the window that the last one closed.
    with shared_interpreter():
        yield
        for thread in set(threading.enumerate()) - before:
            thread.join(THREAD_PATIENCE_S * (12 if thread.name == "statsmodels" else 1))
        gc.collect(1)
    assert [thread.name for thread in set(threading.enumerate()) - before] == []


@pytest.fixture(scope="session")
def analysed(sample):
    """analysed("olb") is (study, analysis), made once for all tests."""
    made = {}

    def analyse(name):
        if name not in made:
            study = Study([sample(name)], Options(with_events=True), Progress())
            made[name] = study, study.analyse(Progress())
        return made[name]

    yield analyse
    for study, _ in made.values():
        study.close()


@pytest.fixture(scope="session")
def open_levels(analysed):
    """open_levels("olb") is that sample's levels, lightest first, ready for `Focus.add_level`."""
    made = {}

    def levels(name):
        if name not in made:
            study, analysis = analysed(name)
            made[name] = [OpenLevel(run, study.behaviour(run, Progress())) for run in analysis.runs]
        return made[name]

    yield levels
    for opened in made.values():
        for level in opened:
            level.trace.close()


@pytest.fixture(scope="module")
def own_look(qapp):
    """A window styles the whole application, which the tests of single views must not inherit."""
    palette = qapp.palette()
    yield
    qapp.setStyleSheet("")
    qapp.setPalette(palette)


@pytest.fixture
def make_user(qtbot, tmp_path, own_look):
    """Each call is a new start of the program, with the same stored settings."""
    from bperf_gui.gui.settings import Settings
    from bperf_gui.gui.window import MainWindow
    from tests.gui.user import User

    windows = []

    def make():
        window = MainWindow(Settings(tmp_path / "settings.json"))
        windows.append(window)
        window.resize(1366, 768)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        return User(window, qtbot)

    yield make
    for window in windows:
        window.close()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def user(make_user):
    return make_user()


@pytest.fixture
def olb(user, sample):
    """A user who has opened the sample olb."""
    user.open(sample("olb"))
    return user
