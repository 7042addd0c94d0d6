"""Light and dark."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal


@dataclass(frozen=True)
class Colours:
    dark: bool
    window: str
    surface: str
    """Of plots, tables and cards."""
    alternate: str
    border: str
    grid: str
    text: str
    muted: str
    accent: str
    selection: str
    alarm: str
    good: str


LIGHT = Colours(
    False, "#f2f4f7", "#ffffff", "#f7f8fa", "#d3d8df", "#e6e9ee", "#1b2129", "#5a6472", "#14609f", "#d5e7f8",
    "#b8430a", "#00714f",
)  # fmt: skip
DARK = Colours(
    True, "#1a1d22", "#22262d", "#282d35", "#3b424d", "#30363f", "#e6e9ee", "#a0a9b6", "#6cb4ee", "#274563",
    "#ff9a5c", "#4fd1a1",
)  # fmt: skip


class Theme(QObject):
    """A window has one, and hands it to its views."""

    changed = Signal()

    def __init__(self, colours: Colours = LIGHT, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.colours = colours

    def set_colours(self, colours: Colours) -> None:
        if colours != self.colours:
            self.colours = colours
            self.changed.emit()
