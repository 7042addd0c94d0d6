"""What the window shows while no study is open."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QLabel

from bperf_gui.gui.model.samples import caption_of, samples
from bperf_gui.gui.widgets.parts import OneLine, Page, Tile, button, centred, column, label, row, tip
from bperf_gui.gui.widgets.style import program_icon
from bperf_gui.inputs.file_names import stem_of
from bperf_gui.support.units import printable

_TILES_ACROSS = 4


def recent_name(paths: Sequence[Path]) -> tuple[str, str]:
    """A study's name, and where it is."""
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    folder = paths[0].parent
    where = Path("~", folder.relative_to(Path.home())) if folder.is_relative_to(Path.home()) else folder
    return printable(stem_of(paths[0].name) + more), printable(str(where))


class WelcomePage(Page):
    study_chosen = Signal(list)
    sample_chosen = Signal(str)

    def __init__(self, open_folder: QAction, open_file: QAction, record: QAction) -> None:
        super().__init__()
        self._commands: list[tuple[str, Callable[[], None], str]] = [
            ("Open a folder…", open_folder.trigger, "primary"),
            ("Open files or an archive…", open_file.trigger, ""),
            ("Record a study…", record.trigger, ""),
        ]
        self.tiles: dict[str, Tile] = {}

    def refresh(self, recent: list[list[Path]]) -> None:
        self.tiles = {}
        logo = QLabel()
        logo.setPixmap(program_icon().pixmap(56, 56))
        purpose = "Open the traces of a program under rising load, and learn why it does not scale."
        page = column(
            row(logo, column(label("B-Perf", "brand"), label(purpose, "muted"), spacing=0), None, spacing=14)
        )
        page.addSpacing(8)
        hint = OneLine("Or drop LTTng, perf or ftrace recordings on this window.", "muted")
        page.addLayout(row(*(button(*command) for command in self._commands), hint, None))
        bundled = [(*caption_of(name), name) for name in samples()]
        for title, entries in (
            ("Recent", [(*recent_name(paths), paths) for paths in recent[:_TILES_ACROSS]]),
            ("Samples", bundled),
        ):
            if entries:
                page.addSpacing(4)
                page.addWidget(label(title, "section"))
                page.addLayout(self._tiles(entries))
        self.fill(centred(page, 1060))

    def _tiles(self, entries: Sequence[tuple[str, str, list[Path] | str]]) -> QGridLayout:
        """Each entry is a title, a line below it, and a study's paths or a sample's name."""
        grid = QGridLayout()
        grid.setSpacing(8)
        for across in range(_TILES_ACROSS):
            grid.setColumnStretch(across, 1)
        for position, (name, about, study) in enumerate(entries):
            lines = column(OneLine(name, "strong"), OneLine(about, "muted"), spacing=2)
            lines.setContentsMargins(12, 8, 10, 8)
            tile = Tile(f"{name}: {about}", lines, "tile")
            tile.setToolTip(tip(about))
            tile.clicked.connect(partial(self._choose, study))
            self.tiles.setdefault(name, tile)
            grid.addWidget(tile, *divmod(position, _TILES_ACROSS))
        return grid

    def _choose(self, study: list[Path] | str, _checked: bool = False) -> None:
        (self.sample_chosen if isinstance(study, str) else self.study_chosen).emit(study)
