"""Fixtures for the window and its views. A test here fails if it leaves a thread behind."""

import functools
import gc
import threading
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from bperf_gui.formats.ctf import metadata
from bperf_gui.gui.model import library
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.model.interpreter import full_collection_wanted, shared_interpreter
from bperf_gui.gui.model.loading import Reading, read
from bperf_gui.gui.shell.workspace import PREPARERS
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress

THREAD_PATIENCE_S = 60

parse_once = functools.lru_cache(maxsize=32)(metadata.parse_tsdl)


@pytest.fixture(scope="module", autouse=True)
def frugal():
    """Else each opening parses the same metadata, and each collection goes through all of pytest."""
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metadata, "parse_tsdl", parse_once)
        yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def no_thread_is_left(qapp):
    before = set(threading.enumerate())
    full_collection_wanted.clear()  # Else each test pays for the window that the last one closed.
    with shared_interpreter():
        yield
        for thread in set(threading.enumerate()) - before:
            thread.join(THREAD_PATIENCE_S)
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
    from bperf_gui.gui.model.settings import Settings
    from bperf_gui.gui.shell.window import MainWindow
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


@pytest.fixture(scope="session")
def read_once():
    made = {}

    def reading_of(path):
        if path not in made:
            made[path] = Reading(Options(with_events=True))
            read(
                [path], made[path], SimpleNamespace(progress=Progress(), post=lambda _: None), PREPARERS, None
            )
        return made[path]

    yield reading_of
    for reading in made.values():
        reading.close()


@pytest.fixture
def known(sample, read_once, monkeypatch):
    """Like `sample`, but all windows share one reading of it. For tests that are not about opening."""
    shared = {}

    def lend(paths, reading, job, preparers, grew):
        whole = shared.get(tuple(paths))
        if not whole or reading.options != whole.options:
            return read(paths, reading, job, preparers, grew)
        vars(reading).update(vars(whole), close=lambda: None)
        return job.post(grew)

    def folder(name):
        shared[sample(name),] = read_once(sample(name))
        return sample(name)

    monkeypatch.setattr(library, "read", lend)
    return folder


@pytest.fixture
def olb(user, known):
    """A user who has opened the sample olb."""
    user.open(known("olb"))
    return user
