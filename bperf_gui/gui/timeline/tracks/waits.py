"""How often the program's threads wait on futexes and wake them, in all or for one lock."""

import functools

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

from bperf_gui.gui.model.describe import describe_call
from bperf_gui.gui.timeline.bar_styles import BLUE, ORANGE
from bperf_gui.gui.timeline.charts import CountChart, Series
from bperf_gui.gui.timeline.track import Key
from bperf_gui.support.units import plural
from bperf_gui.tables.kinds import Op

_MOST_LOCKS_LISTED = 20


class WaitsTrack(CountChart):
    name, title, caption = "waits", "Waits and wakes", "futex calls"

    def why_empty(self) -> str:
        data = self.scene.data
        if len(data.waits) or len(data.wakes):
            return ""
        if data.trace.records(Op.FUTEX_WAIT, Op.FUTEX_WAKE):
            return "None: the program neither waited on a futex nor woke one"
        return "Not recorded: the trace has no futex system calls"

    def series(self) -> list[Series]:
        data, lock = self.scene.data, self.focus.selection.lock
        waits, wakes = (data.waits, data.wakes) if lock is None else data.on_lock(lock)
        describe = functools.partial(describe_call, data.trace)
        return [Series("waits", waits, ORANGE, describe), Series("wakes", wakes, BLUE, describe)]

    def keys(self) -> list[Key]:
        lock = self.focus.selection.lock
        return [
            *super().keys(),
            Key("All locks ▾" if lock is None else f"futex {lock:#x} ▾", click=self._offer_locks),
        ]

    def _offer_locks(self) -> None:
        data, menu = self.scene.data, QMenu(self)
        listed = zip(
            *(column[:_MOST_LOCKS_LISTED].tolist() for column in (data.locks, data.lock_waits)), strict=True
        )
        choices = {None: "All locks"} | {
            lock: f"futex {lock:#x}\t{plural(waits, 'wait')}" for lock, waits in listed
        }
        for lock, text in choices.items():
            action = menu.addAction(text, functools.partial(self.focus.amend, lock=lock))
            action.setCheckable(True)
            action.setChecked(lock == self.focus.selection.lock)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(self.mapToGlobal(QPoint(self.width() - menu.sizeHint().width(), self.top)))
