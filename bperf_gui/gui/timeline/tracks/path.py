"""The critical path of the selected request, or of the selected thread."""

import contextlib
from collections.abc import Iterator

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent

from bperf_gui.gui.model.background import Background
from bperf_gui.gui.model.describe import thread_name
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.track import Key
from bperf_gui.gui.timeline.tracks.path_rows import PathRows
from bperf_gui.gui.timeline.tracks.route import Route, RouteTarget
from bperf_gui.support.units import duration, plural

_EVENTS_WALKED_AT_ONCE = 50_000
_MOST_ROWS = 18
_REST_MS = 150


class PathTrack(PathRows):
    name, title, stretch_factor = "path", "Critical path", 2.5

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._root: int | None = None
        self._keeps_root = False
        self._asked: RouteTarget | None = None
        self._failure = ""
        self._worker = Background(self)
        self._worker.failed.connect(self._fail)
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._walk)
        self.focus.level_changed.connect(self._start_over)
        self.focus.view_changed.connect(self._walk_soon)
        self.focus.selection_changed.connect(self._follow_selection)
        self._follow_selection()

    def _start_over(self) -> None:
        self._worker.cancel()
        self._root = self._asked = None
        self._show(None)

    def _wanted(self) -> RouteTarget | None:
        selection = self.focus.selection
        if not self.focus.level:
            return None
        if selection.request is not None and (stretch := self.scene.request_stretch()):
            return RouteTarget(
                int(self.scene.data.behaviour.requests["thread"][selection.request]),
                *stretch,
                selection.request,
            )
        if self._root is None:
            return None
        (start, end), (born, died) = (
            selection.range or self.focus.view,
            self.scene.data.trace.lifetime(self._root),
        )
        return (
            RouteTarget(self._root, max(start, born), min(end, died)) if born < end and start < died else None
        )

    def _follow_selection(self) -> None:
        if not self._keeps_root:
            self._root = self.focus.selection.thread
        self._walk()

    def _walk_soon(self) -> None:
        """A long path is not walked again at each step of a drag, but when that comes to rest."""
        wanted = self._wanted()
        if wanted and wanted != self._asked and self._is_long(wanted):
            self._rest.start()
        else:
            self._walk()

    def _is_long(self, wanted: RouteTarget) -> bool:
        first, last = self.scene.data.trace.events["time"].searchsorted(wanted[1:3])
        return bool(last - first > _EVENTS_WALKED_AT_ONCE)

    def _walk(self) -> None:
        self._rest.stop()
        if (wanted := self._wanted()) == self._asked:
            return
        self._asked = wanted
        self._worker.cancel()
        if not wanted or self.is_empty:
            self._show(None)
        elif not self._is_long(wanted):
            self._show(Route(self.scene.data.behaviour, wanted, self.most_rows))
        else:
            selection, behaviour = self.focus.selection, self.scene.data.behaviour
            if selection.request is not None or not self.route or self.route.wanted.thread != wanted.thread:
                self._show(None)
            if self.isVisible():
                most_rows = self.most_rows
                self._worker.start(lambda _: Route(behaviour, wanted, most_rows), self._show)

    def _show(self, route: Route | None) -> None:
        self.route, self._failure = route, ""
        self.fit_bar()
        self.update()

    def _fail(self, why: str) -> None:
        self._show(None)
        self._failure = why

    def showEvent(self, _event: QShowEvent) -> None:
        self._asked = self.route.wanted if self.route else None
        self._walk()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._worker.shutdown()

    @contextlib.contextmanager
    def _within_path(self) -> Iterator[None]:
        """A step along a thread's path selects other threads, and the path must stay."""
        self._keeps_root = True
        try:
            yield
        finally:
            self._keeps_root = False

    def why_empty(self) -> str:
        return "" if len(self.scene.data.spans.rows) else "Not recorded: the trace has no sched_switch events"

    def heights(self) -> tuple[int, int, int]:
        row = self.scene.row_px
        wanted = min(max(self.scene.data.path_threads + 1, 4), _MOST_ROWS)
        return min(wanted - 1, 4) * row + 4, min(wanted, 11) * row + 4, (wanted + 1) * row + 4

    def note(self) -> str:
        if not self.route:
            return ""
        data, selection, (thread, start, end, _) = self.scene.data, self.focus.selection, self.route.wanted
        if selection.request is not None:
            whose = f"Request {data.behaviour.requests['id'][selection.request]}"
        else:
            whose = f"{thread_name(data.trace, thread)} in {'the range' if selection.range else 'view'}"
        return f"{whose}: {duration(end - start)}, {plural(len(self.route.threads), 'thread')}"

    def keys(self) -> list[Key]:
        if not self.route:
            has_requests = len(self.scene.data.requests) > 0
            return [Key("Show the slowest request", click=self._show_slowest)] if has_requests else []
        return [
            Key(f"{share} {bar_style.name.lower()}", bar_style)
            for bar_style, share, _ in self.route.causes()[:3]
        ]

    def _show_slowest(self) -> None:
        self.focus.select_request(int(self.scene.data.behaviour.latencies.argmax()))

    def draw(self, brush: Brush) -> None:
        if self.route:
            super().draw(brush)
            return
        axis, middle = brush.axis, self.top + self.plot_height / 2
        words = "Click a request or a thread to see its path"
        if self._asked:
            words = self._failure or "Following the path…"
        elif self._root is not None:
            words = "The selected thread does not exist at this time"
        brush.text(words, axis.left + axis.width / 2, middle, brush.colours.muted, axis.width, "centre")

    def select(self, **parts: int | None) -> None:
        with self._within_path():
            self.focus.amend(event=None, **parts)

    def select_span(self, row: int, cursor: int) -> None:
        with self._within_path():
            super().select_span(row, cursor)

    def go_to_waker(self) -> None:
        with self._within_path():
            super().go_to_waker()

    def step(self, direction: int) -> None:
        if self.route:
            segments = self.route.segments
            if (row := self.scene.beyond(segments["start"], direction)) is not None:
                thread, span = (int(segments[part][row]) for part in ("thread", "span"))
                known = {"thread": thread if thread >= 0 else None, "span": span if span >= 0 else None}
                self.select(cursor=int(segments["start"][row]), **known)

    def climb(self, direction: int) -> None:
        if self.route:
            threads = [thread for thread in self.route.threads.tolist() if thread >= 0]
            chosen = self.focus.selection.thread
            if 0 <= (row := threads.index(chosen) + direction if chosen in threads else 0) < len(threads):
                self.select(thread=threads[row], span=None)
