"""The timeline."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QContextMenuEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from bperf_gui.gui.focus import Focus
from bperf_gui.gui.theme import Theme
from bperf_gui.gui.timeline.commands import Commands
from bperf_gui.gui.timeline.footer import Footer
from bperf_gui.gui.timeline.lane import Lane
from bperf_gui.gui.timeline.lanes.memory import FragmentationLane, HeapCallsLane, HeapLane
from bperf_gui.gui.timeline.lanes.network import MessagesLane, RetransmissionsLane
from bperf_gui.gui.timeline.lanes.path import PathLane
from bperf_gui.gui.timeline.lanes.requests import RequestsLane
from bperf_gui.gui.timeline.lanes.resources import ResourcesLane
from bperf_gui.gui.timeline.lanes.threads import ThreadsLane
from bperf_gui.gui.timeline.lanes.waits import WaitsLane
from bperf_gui.gui.timeline.ruler import Overview, Ruler
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.stack import LaneStack
from bperf_gui.gui.widgets import column

_KINDS: tuple[type[Lane], ...] = (
    RequestsLane,
    PathLane,
    ThreadsLane,
    ResourcesLane,
    WaitsLane,
    HeapCallsLane,
    HeapLane,
    FragmentationLane,
    MessagesLane,
    RetransmissionsLane,
)
LANES = {kind.name: kind.title for kind in _KINDS}
MOUSE_HELP: list[tuple[str, str]] = [
    ("Wheel", "Zoom about the pointer"),
    ("Shift+wheel", "Pan"),
    ("Wheel over the names", "Scroll the rows"),
    ("Drag", "Pan"),
    ("Shift+drag, or drag on the ruler", "Measure a range"),
    ("Click", "Select a request, a thread, an interval or an event"),
    ("Double click", "Fit an interval"),
    ("Ctrl+click on a wait, or click its arrow's head", "Go to whoever ended it"),
    ("Drag on the overview", "Move or resize the visible range, or draw a new one"),
    ("Click a lane's title", "Fold the lane; it waits below the others"),
    ("Drag a lane's title", "Move the lane"),
    ("Drag a lane's lower edge", "Resize the lane"),
]

_BUTTONS = {"zoom-out": "−", "zoom-in": "+", "fit": "Fit", "whole": "All"}
_IN_CONTEXT_MENU = (
    ("waker", "fit", "measure", "clear"),
    ("pin", "living"),
    ("fold", "only", "unfold", "reset"),
)


class TimelineView(QWidget):
    layout_changed = Signal()

    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.scene = scene = Scene(focus, theme, self.font(), self)
        self.overview, self.ruler = Overview(scene), Ruler(scene)
        self.stack = LaneStack(scene, [kind(scene) for kind in _KINDS])
        self.footer = Footer(scene, self.stack)
        self.setLayout(column(self.overview, self.ruler, self.stack, self.footer, spacing=0))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._commands = Commands(scene, self.stack, self)
        self.commands: list[QAction] = self._commands.actions
        self._add_buttons()
        self._request: int | None = None
        self._featured: list[str] = []
        self.stack.rearranged.connect(self.footer.arrange)
        self.stack.rearranged.connect(self.layout_changed)
        focus.level_changed.connect(self._arrange)
        focus.selection_changed.connect(self._bring_path_into_sight)
        focus.timeline_wanted.connect(self.show_lanes)

    def layout_state(self) -> dict[str, Any]:
        return self.stack.state()

    def restore_layout(self, state: dict[str, Any]) -> None:
        self.stack.restore(state)
        self.footer.arrange()

    def show_lanes(self, names: Iterable[str]) -> None:
        """Unfolds these, and folds others if room is short. The first one is scrolled into sight."""
        known = [name for name in names if name in LANES]
        if self.isVisible():
            self.stack.feature(known)
        else:  # Its height is not known yet.
            self._featured = known
            self.stack.show_only({lane.name for lane in self.stack.unfolded} | set(known))

    def set_bookmarks(self, bookmarks: list[tuple[int, str]]) -> None:
        """(time, name) of those in the level that is shown."""
        self.scene.bookmarks = list(bookmarks)
        self.scene.changed.emit()

    def set_function_names(self, name_of: Callable[[int, int], str]) -> None:
        """`name_of` takes a process and an address."""
        self.scene.function_name = name_of
        self.scene.changed.emit()

    def showEvent(self, _event: QShowEvent) -> None:
        featured, self._featured = self._featured, []
        if featured:
            self.stack.feature(featured)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        for group in _IN_CONTEXT_MENU:
            menu.addActions([self._commands.by_name[name] for name in group])
            menu.addSeparator()
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(event.globalPos())

    def _add_buttons(self) -> None:
        width = (self.scene.names_px - 12) // len(_BUTTONS)
        for place, (name, text) in enumerate(_BUTTONS.items()):
            action, button = self._commands.by_name[name], QToolButton(self.overview)
            action.setIconText(text)
            button.setDefaultAction(action)
            button.setAccessibleName(action.text())
            button.setAutoRaise(True)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setStyleSheet("QToolButton { padding: 0 }")
            button.setGeometry(4 + place * width, 1, width, self.overview.height() - 2)

    def _arrange(self) -> None:
        self._request = None
        if all(lane.is_empty for lane in self.stack.unfolded):
            self.stack.folded -= {name for name, lane in self.stack.lanes.items() if not lane.is_empty}
        self.footer.arrange()
        self.stack.arrange()

    def _bring_path_into_sight(self) -> None:
        before, self._request = self._request, self.scene.focus.selection.request
        if self._request not in (None, before):
            if PathLane.name in self.stack.folded:
                self.stack.unfold(PathLane.name)
            self.stack.reveal(PathLane.name)
