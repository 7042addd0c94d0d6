"""The live windows of File > Watch. They end with the main window."""

from pathlib import Path
from typing import TYPE_CHECKING

import shiboken6
from PySide6.QtCore import QObject

from bperf_gui.gui.shell.workspace import Workspace

if TYPE_CHECKING:
    from bperf_gui.gui.watch.window import WatchWindow
    from bperf_gui.watching.plan import WatchPlan


class Watches(QObject):
    def __init__(self, window: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._live: list[WatchWindow] = []

    def ask(self) -> None:
        from bperf_gui.gui.watch.dialog import WatchDialog  # Late, as most never watch.

        WatchDialog(self._window, self._window.settings, self._start).open()

    def shutdown(self) -> None:
        for live in filter(shiboken6.isValid, self._live):
            live.shutdown()

    def _start(self, plan: "WatchPlan") -> None:
        from bperf_gui.gui.watch.window import WatchWindow

        live = WatchWindow(self._window.theme, plan)
        self._live = [*filter(shiboken6.isValid, self._live), live]
        live.snapshot_chosen.connect(self._open)
        live.show()

    def _open(self, paths: list[Path]) -> None:
        self._window.open(paths)
        self._window.raise_()
        self._window.activateWindow()
