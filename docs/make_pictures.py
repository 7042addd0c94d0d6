"""Makes the manual's pictures from the bundled samples: `python docs/make_pictures.py`."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QPushButton

from bperf_gui.gui.model.interpreter import shared_interpreter
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.shell.window import MainWindow
from bperf_gui.gui.trends.cards import Card

PICTURES = Path(__file__).with_name("pictures")
SIZE = 1400, 900


def settle(window: MainWindow) -> None:
    busy = True
    while busy:
        busy = bool(window.jobs.running) or any(card.is_building for card in window.findChildren(Card))
        loop = QEventLoop()
        QTimer.singleShot(200, loop.quit)
        loop.exec()


def open_sample(window: MainWindow, name: str) -> None:
    window.open_sample(name)
    settle(window)


def show_me(window: MainWindow) -> None:
    next(
        button for button in window.tabs.trends.findChildren(QPushButton) if button.text() == "Show me"
    ).click()


def save(window: MainWindow, name: str) -> None:
    settle(window)
    assert not window.messages.shown, list(window.messages.shown)
    window.grab().toImage().convertToFormat(QImage.Format.Format_RGB888).save(
        str(PICTURES / f"{name}.png"), "PNG", 0
    )


def flame(window: MainWindow) -> None:
    tab = window.tabs.flame
    open_sample(window, "three-tiers-hot-row")
    window.tabs.setCurrentWidget(tab)
    tab.runtime.setChecked(False)
    tab.views.setCurrentText("What grew since load 1")
    while tab.busy:
        settle(window)
    save(window, "flame")


def tour(window: MainWindow) -> None:
    tabs = window.tabs
    for name in "java-two-limits", "java-two-limits-fixed":
        open_sample(window, name)
    tabs.setCurrentWidget(tabs.compare)
    save(window, "compare")
    tabs.setCurrentWidget(tabs.trends)
    for name in "node-sync", "three-tiers-hot-row":
        open_sample(window, name)
    save(window, "trends")
    open_sample(window, "containers-call-in-transaction")
    show_me(window)
    save(window, "timeline")
    open_sample(window, "eda")
    window.choose_theme("dark")
    window.docks.reveal("Events")
    settle(window)
    show_me(window)
    save(window, "memory")


def cases(window: MainWindow) -> None:
    open_sample(window, "django-no-index")
    window.tabs.setCurrentWidget(window.tabs.flame)
    while window.tabs.flame.busy:
        settle(window)
    save(window, "case-django")


def main(*scripts: Callable[[MainWindow], None]) -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    application = QApplication([])
    PICTURES.mkdir(exist_ok=True)
    for script in scripts:
        with tempfile.TemporaryDirectory() as folder, shared_interpreter():
            settings = Settings(Path(folder, "settings.json"))
            settings.set("theme", "light")
            window = MainWindow(settings)
            window.resize(*SIZE)
            window.docks.reset()
            window.show()
            try:
                script(window)
            finally:
                window.close()
    application.quit()


if __name__ == "__main__":
    main(tour, flame, cases)
