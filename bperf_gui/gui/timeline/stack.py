"""The lanes one above the other: their order, their heights, and which are folded."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from bperf_gui.gui.timeline.lane import Lane
from bperf_gui.gui.timeline.scene import Scene

LAYOUT_VERSION = 1
OPEN_AT_FIRST = ("requests", "path", "threads", "resources")

_LOWEST_PX, _HIGHEST_PX = 24, 2000


class LaneStack(QScrollArea):
    rearranged = Signal()

    def __init__(self, scene: Scene, lanes: Sequence[Lane]) -> None:
        super().__init__()
        self._scene = scene
        self.lanes = {lane.name: lane for lane in lanes}
        self.order = list(self.lanes)
        self.folded = set(self.lanes) - set(OPEN_AT_FIRST)
        self.heights: dict[str, int] = {}
        """Those that the user has set. The other lanes share what is left."""
        self._before_alone = list(OPEN_AT_FIRST)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(4 * scene.title_px)
        self._sheet = QWidget()
        self.setWidget(self._sheet)
        for lane in lanes:
            lane.setParent(self._sheet)
            lane.fold_asked.connect(functools.partial(self.fold, lane.name))
            lane.dragged.connect(functools.partial(self._drag, lane.name))
            lane.resize_asked.connect(functools.partial(self.set_height, lane.name))
        self.arrange()

    @property
    def unfolded(self) -> list[Lane]:
        return [self.lanes[name] for name in self.order if name not in self.folded]

    def state(self) -> dict[str, Any]:
        folded = [name for name in self.order if name in self.folded]
        return {
            "version": LAYOUT_VERSION,
            "order": list(self.order),
            "folded": folded,
            "heights": dict(self.heights),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """What is missing or makes no sense is as at first."""

        def names(key: str) -> list[str]:
            stored = state.get(key)
            return [one for one in stored if one in list(self.lanes)] if isinstance(stored, list) else []

        self.order = list(dict.fromkeys(names("order") + list(self.lanes)))
        self.folded = set(names("folded"))
        known = names("order") if isinstance(state.get("folded"), list) else []
        self.folded |= set(self.lanes) - set(known) - set(OPEN_AT_FIRST)
        heights = state.get("heights")
        self.heights = {
            name: min(max(height, _LOWEST_PX), _HIGHEST_PX)
            for name, height in (heights.items() if isinstance(heights, dict) else ())
            if name in self.lanes and isinstance(height, int)
        }
        self.arrange()

    def fold(self, name: str) -> None:
        self.folded.add(name)
        self._changed()

    def unfold(self, name: str) -> None:
        self.folded.discard(name)
        self._changed()
        self.reveal(name)

    def show_only(self, names: Iterable[str]) -> None:
        self.folded = set(self.lanes) - set(names)
        self._changed()

    def toggle_alone(self, name: str) -> None:
        shown = [lane.name for lane in self.unfolded]
        self.show_only(self._before_alone if shown == [name] else [name])
        self._before_alone = shown

    def reset(self) -> None:
        self.restore({})
        self.rearranged.emit()

    def feature(self, names: Sequence[str]) -> None:
        """Unfolds these, and folds as many others as it takes to see them well."""
        # Each click on a request asks for one lane, and should not rearrange what the user has chosen.
        featured = names if len(names) > 1 or self.folded & set(names) else ()
        self.folded -= set(names)
        others = [lane.name for lane in self.unfolded if lane.name not in names]
        others.sort(key=lambda name: OPEN_AT_FIRST.index(name) if name in OPEN_AT_FIRST else len(self.lanes))
        while names and others and self._needed(featured) > self.viewport().height():
            self.folded.add(others.pop())
        self._changed()
        for name in reversed(names):
            self.reveal(name)

    def _needed(self, featured: Sequence[str]) -> int:
        return sum(self._range(lane)[lane.name in featured] + lane.top for lane in self.unfolded)

    def reveal(self, name: str) -> None:
        lane, bar = self.lanes[name], self.verticalScrollBar()
        if name not in self.folded:
            bar.setValue(
                min(max(bar.value(), lane.geometry().bottom() + 1 - self.viewport().height()), lane.y())
            )

    def shift(self, name: str, direction: int) -> None:
        """Past the next lane that is unfolded."""
        shown = [lane.name for lane in self.unfolded]
        if name in shown and 0 <= (to := shown.index(name) + direction) < len(shown):
            place = self.order.index(shown[to])
            self.order.remove(name)
            self.order.insert(place, name)
            self._changed()
            self.reveal(name)

    def set_height(self, name: str, height: int) -> None:
        # Those above keep theirs, or the edge would run from the pointer.
        for lane in self.unfolded[: self.unfolded.index(self.lanes[name])]:
            if not lane.is_empty:
                self.heights[lane.name] = lane.plot_height
        self.heights[name] = min(max(height, _LOWEST_PX), _HIGHEST_PX)
        self._changed()

    def _drag(self, name: str, y: float) -> None:
        shown, lane = self.unfolded, self.lanes[name]
        at = shown.index(lane)
        if at and y < -shown[at - 1].height() / 2:
            self.shift(name, -1)
        elif at + 1 < len(shown) and y > shown[at + 1].height() / 2 + lane.top:
            self.shift(name, 1)

    def _changed(self) -> None:
        self.arrange()
        self.rearranged.emit()

    def _range(self, lane: Lane) -> tuple[int, int, int]:
        if lane.is_empty:
            return 0, 0, 0
        height = self.heights.get(lane.name) if len(self.unfolded) > 1 else None
        return (height, height, height) if height else lane.heights()

    def arrange(self) -> None:
        shown = self.unfolded
        least, comfortable, most = np.array([self._range(lane) for lane in shown], float).reshape(-1, 3).T
        room = self.viewport().height() - sum(lane.top for lane in shown)
        appetites = np.array([lane.appetite for lane in shown])
        heights = _grown(_grown(least, comfortable, appetites, room), most, appetites, room)
        heights = _grown(heights, np.where(most > least, np.inf, most), appetites, room)
        self._scene.width = width = self.viewport().width()
        bottoms = np.cumsum(heights + self._scene.title_px).round().astype(int).tolist()
        for lane, top, bottom in zip(shown, [0, *bottoms], bottoms, strict=False):
            lane.setGeometry(0, top, width, bottom - top)
        for name, lane in self.lanes.items():
            lane.setVisible(name not in self.folded)
        for above, below in itertools.pairwise(shown):
            QWidget.setTabOrder(above, below)
        self._sheet.resize(width, bottoms[-1] if bottoms else 0)
        self._scene.changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.arrange()


def _grown(heights: np.ndarray, limits: np.ndarray, appetites: np.ndarray, room: float) -> np.ndarray:
    """Shares out the room that is left, to each by its appetite and up to its limit."""
    for _ in heights:
        hungry = appetites * (heights < limits)
        if hungry.any() and (spare := room - heights.sum()) > 0:
            heights = np.minimum(heights + spare * hungry / hungry.sum(), limits)
    return heights
