"""The window has one set of views, so its one focus moves from study to study."""

from dataclasses import dataclass, field

from bperf_gui.gui.focus import Focus, OpenLevel, _Step, _under_load


@dataclass
class Place:
    """Where the user was in a study, and how they got there."""

    now: _Step = field(default_factory=_Step)
    past: list[_Step] = field(default_factory=list)
    future: list[_Step] = field(default_factory=list)


class WindowFocus(Focus):
    def place(self) -> Place:
        return Place(self._now, self._past, self._future)

    def enter(self, levels: dict[int, OpenLevel], place: Place) -> None:
        self.levels, self._past, self._future = levels, place.past, place.future
        self._arrive(place.now)

    def start_at(self, run: int) -> None:
        """Shows a level without a step that Back would undo."""
        if (level := self.levels[run]) is not self.level:
            self._arrive(_Step(level, _under_load(level)))
