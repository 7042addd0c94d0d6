"""The timeline."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QContextMenuEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.timeline.commands import Commands
from bperf_gui.gui.timeline.footer import Footer
from bperf_gui.gui.timeline.ruler import Overview, Ruler
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.stack import TrackStack
from bperf_gui.gui.timeline.track import Track
from bperf_gui.gui.timeline.tracks.calls import CallsTrack
from bperf_gui.gui.timeline.tracks.memory import FragmentationTrack, HeapCallsTrack, HeapTrack
from bperf_gui.gui.timeline.tracks.network import MessagesTrack, RetransmissionsTrack
from bperf_gui.gui.timeline.tracks.path import PathTrack
from bperf_gui.gui.timeline.tracks.requests import RequestsTrack
from bperf_gui.gui.timeline.tracks.resources import ResourcesTrack
from bperf_gui.gui.timeline.tracks.threads import ThreadsTrack
from bperf_gui.gui.timeline.tracks.waits import WaitsTrack
from bperf_gui.gui.widgets.parts import column
from bperf_gui.gui.widgets.theme import Theme

_KINDS: tuple[type[Track], ...] = (
    RequestsTrack,
    CallsTrack,
    PathTrack,
    ThreadsTrack,
    ResourcesTrack,
    WaitsTrack,
    HeapCallsTrack,
    HeapTrack,
    FragmentationTrack,
    MessagesTrack,
    RetransmissionsTrack,
)
TRACKS = {kind.name: kind.title for kind in _KINDS}
MOUSE_HELP: list[tuple[str, str]] = [
    ("Wheel", "Zoom about the pointer"),
    ("Shift+wheel", "Pan"),
    ("Wheel over the names", "Scroll the rows"),
    ("Drag", "Pan"),
    ("Shift+drag, or drag on the ruler", "Measure a range, and compare it in Details"),
    ("Click", "Select a request, a thread, an interval or an event"),
    ("Double click", "Fit an interval"),
    ("Ctrl+click on a wait, or click its arrow's head", "Go to whoever ended it"),
    ("Drag on the overview", "Move or resize the visible range, or draw a new one"),
    ("Click a track's title", "Fold the track, and move it below the others"),
    ("Drag a track's title", "Move the track"),
    ("Drag a track's lower edge", "Resize the track"),
]

_BUTTONS = {"zoom-out": "−", "zoom-in": "+", "fit": "Fit", "whole": "All"}
_IN_CONTEXT_MENU = (
    ("waker", "fit", "measure", "baseline", "clear"),
    ("pin", "living"),
    ("fold", "only", "unfold", "reset"),
)


class TimelineView(QWidget):
    layout_changed = Signal()

    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.scene = scene = Scene(focus, theme, self.font(), self)
        self.overview, self.ruler = Overview(scene), Ruler(scene)
        self.stack = TrackStack(scene, [kind(scene) for kind in _KINDS])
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
        focus.timeline_wanted.connect(self.show_tracks)

    def layout_state(self) -> dict[str, Any]:
        return self.stack.state()

    def restore_layout(self, state: dict[str, Any]) -> None:
        self.stack.restore(state)
        self.footer.arrange()

    def show_tracks(self, names: Iterable[str]) -> None:
        """Unfolds these, and folds others if room is short. The first one is scrolled into sight."""
        known = [name for name in names if name in TRACKS]
        if known[1:] and PathTrack.name in known and not self.stack.tracks[CallsTrack.name].is_empty:
            known = [CallsTrack.name, *known]
        if self.isVisible():
            self.stack.feature(known)
        else:  # A hidden view has no height yet.
            self._featured = known
            self.stack.show_only({track.name for track in self.stack.unfolded} | set(known))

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
        if all(track.is_empty for track in self.stack.unfolded):
            self.stack.folded -= {name for name, track in self.stack.tracks.items() if not track.is_empty}
        selection, shown = self.scene.focus.selection, {track.name for track in self.stack.unfolded}
        # These two show only what is selected, and would leave nothing to click.
        if (
            selection.request is None
            and selection.thread is None
            and shown <= {CallsTrack.name, PathTrack.name}
        ):
            self.stack.folded -= {RequestsTrack.name, ThreadsTrack.name}
        self.footer.arrange()
        self.stack.arrange()

    def _bring_path_into_sight(self) -> None:
        before, self._request = self._request, self.scene.focus.selection.request
        if self._request not in (None, before):
            if PathTrack.name in self.stack.folded:
                self.stack.unfold(PathTrack.name)
            self.stack.reveal(PathTrack.name)
            if not self.stack.tracks[CallsTrack.name].is_empty:
                if CallsTrack.name in self.stack.folded and before is None:
                    self.stack.feature([CallsTrack.name, PathTrack.name])
                self.stack.reveal(CallsTrack.name)
