"""Named moments in the current study's levels."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.model.library import Library
from bperf_gui.gui.model.settings import Settings, TraceKey


class Bookmark(NamedTuple):
    run: int
    trace: TraceKey
    time_ns: int
    name: str
    where: str


class Bookmarks(QObject):
    changed = Signal()

    def __init__(self, library: Library, settings: Settings, parent: QObject) -> None:
        super().__init__(parent)
        self._library, self._settings = library, settings
        library.focus.level_changed.connect(self.changed)

    def here(self) -> list[tuple[int, str]]:
        level = self._library.focus.level
        return self._settings.bookmarks(_key(level)) if level else []

    def all(self) -> list[Bookmark]:
        focus = self._library.focus
        levels = [level for _, level in sorted(focus.levels.items())] + ([focus.level] if focus.level else [])
        # The levels of a split trace share its bookmarks.
        by_trace = {_key(level): level for level in levels if level}
        return [
            _bookmark(level, *mark)
            for key, level in by_trace.items()
            for mark in self._settings.bookmarks(key)
        ]

    def draft(self) -> Bookmark:
        """At the cursor, or else where the selection starts, or else in the middle of the view."""
        focus = self._library.focus
        level, selection = focus.level, focus.selection
        assert level
        if selection.cursor is not None:
            time_ns = selection.cursor
        elif selection.range:
            time_ns = min(selection.range)
        elif selection.request is not None:
            time_ns = int(level.behaviour.requests["start"][selection.request])
        else:
            time_ns = sum(focus.view) // 2
        known = dict(self.here())
        return _bookmark(level, time_ns, known.get(time_ns, f"Bookmark {len(known) + 1}"))

    def name(self, mark: Bookmark, name: str | None) -> None:
        """Adds or renames it. None removes it."""
        self._settings.set_bookmark(mark.trace, mark.time_ns, name)
        self.changed.emit()

    def go_to(self, mark: Bookmark) -> None:
        if mark in self.all():
            self._library.visit(mark.run, partial(self._library.focus.show_moment, mark.run, mark.time_ns))


def _key(level: OpenLevel) -> TraceKey:
    return TraceKey(level.trace.start_ns, level.trace.end_ns, level.trace.event_count)


def _bookmark(level: OpenLevel, time_ns: int, name: str) -> Bookmark:
    where = f"load {level.run.load}, {exact_time(level.trace, time_ns)}"
    return Bookmark(level.run.index, _key(level), time_ns, name, where)
