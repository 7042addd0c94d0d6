"""The tracks one above the other: their order, their heights, and which are folded."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.track import Track

LAYOUT_VERSION = 1
OPEN_AT_FIRST = ("requests", "path", "threads", "resources")

_LOWEST_PX, _HIGHEST_PX = 24, 2000


class TrackStack(QScrollArea):
    rearranged = Signal()

    def __init__(self, scene: Scene, tracks: Sequence[Track]) -> None:
        super().__init__()
        self._scene = scene
        self.tracks = {track.name: track for track in tracks}
        self.order = list(self.tracks)
        self.folded = set(self.tracks) - set(OPEN_AT_FIRST)
        self.heights: dict[str, int] = {}
        """Those that the user has set. The other tracks share what is left."""
        self._before_alone = list(OPEN_AT_FIRST)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(4 * scene.title_px)
        self._sheet = QWidget()
        self.setWidget(self._sheet)
        for track in tracks:
            track.setParent(self._sheet)
            track.fold_asked.connect(functools.partial(self.fold, track.name))
            track.dragged.connect(functools.partial(self._drag, track.name))
            track.resize_asked.connect(functools.partial(self.set_height, track.name))
        self.arrange()

    @property
    def unfolded(self) -> list[Track]:
        return [self.tracks[name] for name in self.order if name not in self.folded]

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
            return [name for name in stored if name in list(self.tracks)] if isinstance(stored, list) else []

        self.order = list(dict.fromkeys(names("order") + list(self.tracks)))
        if "calls" not in names("order"):  # An older layout lacks it: put it above the path.
            self.order.remove("calls")
            self.order.insert(self.order.index("path"), "calls")
        self.folded = set(names("folded"))
        known = names("order") if isinstance(state.get("folded"), list) else []
        self.folded |= set(self.tracks) - set(known) - set(OPEN_AT_FIRST)
        heights = state.get("heights")
        self.heights = {
            name: min(max(height, _LOWEST_PX), _HIGHEST_PX)
            for name, height in (heights.items() if isinstance(heights, dict) else ())
            if name in self.tracks and isinstance(height, int)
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
        self.folded = set(self.tracks) - set(names)
        self._changed()

    def toggle_alone(self, name: str) -> None:
        shown = [track.name for track in self.unfolded]
        self.show_only(self._before_alone if shown == [name] else [name])
        self._before_alone = shown

    def reset(self) -> None:
        self.restore({})
        self.rearranged.emit()

    def feature(self, names: Sequence[str]) -> None:
        """Unfolds these, and folds as many others as it takes to see them well."""
        # Each click on a request asks for one track, and should not rearrange what the user has chosen.
        featured = names if len(names) > 1 or self.folded & set(names) else ()
        self.folded -= set(names)
        if featured:
            # Fold empty tracks left from another study. One that is asked for alone says why it is empty.
            self.folded |= {
                track.name for track in self.unfolded if track.is_empty and [track.name] != [*names]
            }
        others = [track.name for track in self.unfolded if track.name not in names]
        others.sort(key=lambda name: OPEN_AT_FIRST.index(name) if name in OPEN_AT_FIRST else len(self.tracks))
        # Beside a path, the threads only repeat what it shows.
        if "path" in featured and "threads" in names:
            others.insert(0, "threads")
        while names and others and self._needed(featured) > self.viewport().height():
            self.folded.add(others.pop())
        self._changed()
        for name in reversed(names):
            self.reveal(name)

    def _needed(self, featured: Sequence[str]) -> int:
        return sum(self._range(track)[track.name in featured] + track.top for track in self.unfolded)

    def reveal(self, name: str) -> None:
        track, bar = self.tracks[name], self.verticalScrollBar()
        if name not in self.folded:
            bar.setValue(
                min(max(bar.value(), track.geometry().bottom() + 1 - self.viewport().height()), track.y())
            )

    def shift(self, name: str, direction: int) -> None:
        """Past the next track that is unfolded."""
        shown = [track.name for track in self.unfolded]
        if name in shown and 0 <= (to := shown.index(name) + direction) < len(shown):
            place = self.order.index(shown[to])
            self.order.remove(name)
            self.order.insert(place, name)
            self._changed()
            self.reveal(name)

    def set_height(self, name: str, height: int) -> None:
        # Fix the heights of the tracks above, so that the dragged edge stays under the pointer.
        for track in self.unfolded[: self.unfolded.index(self.tracks[name])]:
            if not track.is_empty:
                self.heights[track.name] = track.plot_height
        self.heights[name] = min(max(height, _LOWEST_PX), _HIGHEST_PX)
        self._changed()

    def _drag(self, name: str, y: float) -> None:
        shown, track = self.unfolded, self.tracks[name]
        at = shown.index(track)
        if at and y < -shown[at - 1].height() / 2:
            self.shift(name, -1)
        elif at + 1 < len(shown) and y > shown[at + 1].height() / 2 + track.top:
            self.shift(name, 1)

    def _changed(self) -> None:
        self.arrange()
        self.rearranged.emit()

    def _range(self, track: Track) -> tuple[int, int, int]:
        if track.is_empty:
            return 0, 0, 0
        height = self.heights.get(track.name) if len(self.unfolded) > 1 else None
        return (height, height, height) if height else track.heights()

    def arrange(self) -> None:
        shown = self.unfolded
        least, comfortable, most = np.array([self._range(track) for track in shown], float).reshape(-1, 3).T
        room = self.viewport().height() - sum(track.top for track in shown)
        stretch_factors = np.array([track.stretch_factor for track in shown])
        heights = _grown(_grown(least, comfortable, stretch_factors, room), most, stretch_factors, room)
        heights = _grown(heights, np.where(most > least, np.inf, most), stretch_factors, room)
        self._scene.width = width = self.viewport().width()
        bottoms = np.cumsum(heights + self._scene.title_px).round().astype(int).tolist()
        for track, top, bottom in zip(shown, [0, *bottoms], bottoms, strict=False):
            track.setGeometry(0, top, width, bottom - top)
        for name, track in self.tracks.items():
            track.setVisible(name not in self.folded)
        for above, below in itertools.pairwise(shown):
            QWidget.setTabOrder(above, below)
        self._sheet.resize(width, bottoms[-1] if bottoms else 0)
        self._scene.changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.arrange()


def _grown(heights: np.ndarray, limits: np.ndarray, stretch_factors: np.ndarray, room: float) -> np.ndarray:
    """Shares out the room that is left, to each by its stretch factor and up to its limit."""
    for _ in heights:
        growing = stretch_factors * (heights < limits)
        if growing.any() and (spare := room - heights.sum()) > 0:
            heights = np.minimum(heights + spare * growing / growing.sum(), limits)
    return heights
