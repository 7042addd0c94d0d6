"""Everything that the timeline can do from the keyboard."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QCursor, QKeySequence
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.model.focus import Selection
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.stack import TrackStack
from bperf_gui.gui.timeline.track import Track
from bperf_gui.gui.timeline.tracks.threads import ThreadsTrack

_ZOOM = 0.6
_PAN = 0.2


class Commands(QObject):
    """The keys work while the focus is in the timeline, so that they are free for tables elsewhere."""

    def __init__(self, scene: Scene, stack: TrackStack, view: QWidget) -> None:
        super().__init__(view)
        self._scene, self._focus, self._stack = scene, scene.focus, stack
        threads = stack.tracks["threads"]
        assert isinstance(threads, ThreadsTrack)
        self._threads = threads
        self.actions: list[QAction] = []
        """With separators, for a menu."""
        self.by_name: dict[str, QAction] = {}
        for group in self._list():
            self.actions += [self._action(view, *command) for command in group]
            self.actions.append(separator := QAction(view))
            separator.setSeparator(True)

    def _list(self) -> list[list[tuple[str, str, str, Callable[[], object]]]]:
        """(name, text, keys, what it does), in the groups of a menu."""
        scene, focus, stack, threads = self._scene, self._focus, self._stack, self._threads
        return [
            [
                ("zoom-in", "Zoom in", "W; +; =", lambda: self._zoom(_ZOOM)),
                ("zoom-out", "Zoom out", "S; -", lambda: self._zoom(1 / _ZOOM)),
                ("left", "Pan left", "A", lambda: scene.pan(-_PAN)),
                ("right", "Pan right", "D", lambda: scene.pan(_PAN)),
                ("fit", "Fit the selection", "F", self._fit),
                ("undo", "Undo the zoom, or go back", "Ctrl+Z; Backspace", focus.back),
                ("whole", "Show the whole trace", "Home; 0", self._show_whole),
            ],
            [
                ("next-event", "Next event", ".", lambda: self._step_event(1)),
                ("previous-event", "Previous event", ",", lambda: self._step_event(-1)),
                ("next-request", "Next request", "N", lambda: stack.tracks["requests"].step(1)),
                (
                    "previous-request",
                    "Previous request",
                    "Shift+N",
                    lambda: stack.tracks["requests"].step(-1),
                ),
                ("next", "Next item in the track", "Right", self._in_track(lambda track: track.step(1))),
                (
                    "previous",
                    "Previous item in the track",
                    "Left",
                    self._in_track(lambda track: track.step(-1)),
                ),
                ("below", "Row below", "Down", self._in_track(lambda track: track.climb(1))),
                ("above", "Row above", "Up", self._in_track(lambda track: track.climb(-1))),
                ("waker", "Go to the thread that ended the wait", "E", focus.go_to_waker),
                (
                    "link",
                    "Follow the track's link",
                    "Return; Enter",
                    self._in_track(lambda track: track.activate()),
                ),
            ],
            [
                ("measure", "Measure the selection", "M", self._measure),
                ("range-start", "Start the range at the cursor", "[", lambda: self._bound_range(0)),
                ("range-end", "End the range at the cursor", "]", lambda: self._bound_range(1)),
                ("baseline", "Keep the range as the baseline, or forget it", "B", focus.keep_baseline),
                ("clear", "Clear the selection", "Esc", self._clear),
            ],
            [
                ("filter", "Filter threads", "/", self._filter),
                ("pin", "Pin or unpin the thread", "P", lambda: threads.toggle_pin(focus.selection.thread)),
                (
                    "stack",
                    "Open or close its call stack",
                    "C",
                    lambda: threads.toggle_stack(focus.selection.thread),
                ),
                (
                    "process",
                    "Fold or unfold its process",
                    "Shift+C",
                    lambda: threads.toggle_process(focus.selection.thread),
                ),
                ("living", "List all threads, or those in view", "L", threads.toggle_living),
            ],
            [
                ("fold", "Fold the track", "X", lambda: stack.fold(self.track.name)),
                ("only", "Show only this track, or as before", "Z", self._show_alone),
                ("raise", "Move the track up", "Ctrl+Up", lambda: stack.shift(self.track.name, -1)),
                ("lower", "Move the track down", "Ctrl+Down", lambda: stack.shift(self.track.name, 1)),
                (
                    "taller",
                    "Make the track taller",
                    "Shift+Down",
                    self._in_track(lambda track: self._grow(track, 2)),
                ),
                (
                    "shorter",
                    "Make the track shorter",
                    "Shift+Up",
                    self._in_track(lambda track: self._grow(track, -2)),
                ),
                ("unfold", "Unfold all tracks", "U", lambda: stack.show_only(stack.tracks)),
                ("reset", "Reset the tracks", "Shift+U", stack.reset),
            ],
        ]

    def _action(self, view: QWidget, name: str, text: str, keys: str, act: Callable[[], object]) -> QAction:
        action = self.by_name[name] = QAction(text, view)
        action.setObjectName(name)
        action.setShortcuts([QKeySequence(key) for key in keys.split("; ")])
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        action.setToolTip(f"{text} ({keys.split('; ')[0]})")
        action.triggered.connect(lambda: self._focus.level and act())
        view.addAction(action)
        return action

    @property
    def track(self) -> Track:
        """The one that has the focus, or had it last."""
        shown, last = self._stack.unfolded, self._stack.focusWidget()
        return next(
            (track for track in shown if track is last or (last and track.isAncestorOf(last))),
            shown[0] if shown else self._threads,
        )

    def _in_track(self, act: Callable[[Track], object]) -> Callable[[], object]:
        return lambda: self.track in self._stack.unfolded and not self.track.is_empty and act(self.track)

    def _zoom(self, factor: float) -> None:
        """About the pointer, or else the cursor, or else the middle."""
        axis, cursor = self._scene.axis(), self._focus.selection.cursor
        x = self._stack.mapFromGlobal(QCursor.pos()).x()
        if self._stack.underMouse() and axis.holds(x):
            about = axis.time(x)
        else:
            about = (
                cursor
                if cursor is not None and axis.start <= cursor <= axis.end
                else axis.start + axis.span // 2
            )
        self._scene.zoom(factor, about)

    def _selected_stretch(self) -> tuple[int, int] | None:
        trace, selection = self._scene.data.trace, self._focus.selection
        if selection.span is not None:
            return int(trace.spans.rows["start"][selection.span]), int(
                trace.spans.rows["end"][selection.span]
            )
        return self._scene.request_stretch() or (
            None if selection.thread is None else trace.lifetime(selection.thread)
        )

    def _fit(self) -> None:
        if stretch := self._focus.selection.range or self._selected_stretch():
            self._focus.fit(*stretch)

    def _clear(self) -> None:
        if self._threads.filter.hasFocus():
            self._threads.filter.clear()
            self._threads.setFocus()
        else:
            self._focus.select(Selection())

    def _measure(self) -> None:
        self._focus.amend(range=self._selected_stretch() or self._focus.view, cursor=None)

    def _bound_range(self, end: int) -> None:
        if (cursor := self._focus.selection.cursor) is not None:
            other = (self._focus.selection.range or self._focus.view)[1 - end]
            if other != cursor:
                self._focus.amend(range=(min(cursor, other), max(cursor, other)))

    def _show_whole(self) -> None:
        whole = self._scene.axis(whole=True)
        self._focus.fit(whole.start, whole.end)

    def _step_event(self, direction: int) -> None:
        if (row := self._scene.neighbouring_event(direction)) is not None:
            time = int(self._scene.data.trace.events["time"][row])
            self._focus.amend(event=row, span=None, cursor=time)

    def _filter(self) -> None:
        self._stack.unfold(self._threads.name)
        self._threads.filter.setFocus()
        self._threads.filter.selectAll()

    def _show_alone(self) -> None:
        self._stack.toggle_alone(self.track.name)

    def _grow(self, track: Track, rows: int) -> None:
        self._stack.set_height(track.name, track.plot_height + rows * self._scene.row_px)
