import pytest
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QToolTip

from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress
from tests.gui.timeline.driver import Driver


@pytest.fixture(scope="session")
def heaviest(sample):
    """heaviest("eda") is that sample's last level alone, which opens sooner than the whole study."""
    studies, levels = [], {}

    def level(name):
        if name not in levels:
            path = max(sample(name).glob("load-*"), key=lambda one: int(one.stem.removeprefix("load-")))
            studies.append(study := Study([path], Options(with_events=True), Progress()))
            run = study.analyse(Progress()).runs[0]
            levels[name] = OpenLevel(run, study.behaviour(run, Progress()))
        return levels[name]

    yield level
    for study in studies:
        study.close()


@pytest.fixture
def timeline_of(qtbot):
    """Takes levels, and shows the last one."""
    drivers = []

    def make(*levels, **options):
        drivers.append(Driver(levels, **options))
        return drivers[-1]

    yield make
    QToolTip.hideText()
    for driver in drivers:
        driver.view.close()
        driver.view.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def bridge(timeline_of, open_levels):
    """Sixteen clients at a one-lane bridge, with the lighter levels at hand."""
    return timeline_of(*open_levels("olb"))


@pytest.fixture
def queued(bridge):
    """The same, with its slowest request selected."""
    bridge.follow_link(bridge.tracks["path"], "Show the slowest")
    return bridge
