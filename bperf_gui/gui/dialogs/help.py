"""The list of shortcuts, and About."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QLabel, QLayout, QMenu, QWidget

from bperf_gui import __version__
from bperf_gui.gui.dialogs.base import Dialog
from bperf_gui.gui.timeline.view import MOUSE_HELP
from bperf_gui.gui.widgets.parts import Page, column, grid_table, label, row
from bperf_gui.gui.widgets.style import program_icon
from bperf_gui.support.units import printable

_PLOT_HELP = [
    ("Click a point", "Open that level or request"),
    ("Ctrl+wheel, drag", "Zoom and pan"),
    ("Double click", "Show all"),
    ("Right click", "Save as a picture"),
]


class ShortcutsDialog(Dialog):
    def __init__(self, parent: QWidget, menus: Sequence[QMenu], in_timeline: Sequence[QAction]) -> None:
        super().__init__(parent, "Shortcuts", None)
        anywhere = [line for menu in menus for line in _menu_lines(menu, "", in_timeline)]
        timeline = [_line(action, "") for action in in_timeline if action.shortcuts()]
        sides = row(spacing=24)
        sides.addLayout(
            column(_section("Anywhere", "Key", anywhere), _section("In a plot", "Mouse", _PLOT_HELP), None), 3
        )
        right = column(
            _section("In the timeline", "Mouse", MOUSE_HELP),
            grid_table(["Key", "Does"], timeline, text_columns=2),
            None,
        )
        sides.addLayout(right, 5)
        page = Page()
        page.fill(sides)
        self.lay_out(page, width=700)
        self.resize(1020, 660)


def _section(title: str, how: str, lines: Sequence[tuple[str, str]]) -> QLayout:
    return column(label(title, "heading"), grid_table([how, "Does"], lines, text_columns=2), spacing=2)


def _line(action: QAction, prefix: str) -> tuple[str, str]:
    keys = ", ".join(keys.toString(QKeySequence.SequenceFormat.NativeText) for keys in action.shortcuts())
    text = action.text().replace("&", "").rstrip("…")
    return keys, f"{prefix} {text.lower()}" if prefix else text


def _menu_lines(menu: QMenu, prefix: str, others: Sequence[QAction]) -> Iterator[tuple[str, str]]:
    inner = {child.menuAction(): child for child in menu.findChildren(QMenu)}
    for action in menu.actions():
        if action in inner:
            yield from _menu_lines(inner[action], inner[action].title().replace("&", ""), others)
        elif action.shortcuts() and action not in others:
            yield _line(action, prefix)


class AboutDialog(Dialog):
    def __init__(self, parent: QWidget, settings_file: Path) -> None:
        super().__init__(parent, "About B-Perf", None)
        logo = QLabel()
        logo.setPixmap(program_icon().pixmap(48, 48))
        self.lay_out(
            row(logo, label(f"B-Perf {__version__}", "title"), None, spacing=12),
            label(
                "Finds performance antipatterns in Linux kernel traces taken under rising load.", wrap=True
            ),
            label(f"MIT licence. Settings are in {printable(str(settings_file))}", "muted", wrap=True),
            width=440,
        )
