"""The program's look in a theme's colours: palette, style sheet and icons."""

import dataclasses
import functools
import string

from PySide6.QtCore import QByteArray, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPaintEvent, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from bperf_gui.gui.widgets.theme import DARK, LIGHT, Colours, Theme
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.support.bundled import RESOURCES

THEMES = {"system": "As the &system", "light": "&Light", "dark": "&Dark"}
VERDICT_TONES = {Verdict.DETECTED: "alarm", Verdict.NOT_DETECTED: "good", Verdict.CANNOT_TELL: "muted"}
"""Fields of `Colours`. A verdict's own value names its icon, and its label's role."""

_ICON_PX = 16
_ICON_INK = "#7b8594"


def colours_for(choice: str) -> Colours:
    system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if choice == "dark" or (choice != "light" and system_is_dark) else LIGHT


def apply_style(colours: Colours) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    points = QApplication.font().pointSizeF()
    names = dataclasses.asdict(colours) | {
        "faint": _faint(colours),
        "strong_accent": _mixed(colours.accent, colours.text, 0.25),
        "accent_wash": _mixed(colours.surface, colours.accent, 0.1),
        "alarm_wash": _mixed(colours.surface, colours.alarm, 0.12),
        "icons": str(RESOURCES / "icons").replace("\\", "\\\\").replace('"', '\\"'),
        "medium": round(points * 1.15, 1),
        "large": round(points * 1.5, 1),
        "huge": round(points * 2.4, 1),
    }
    sheet = string.Template((RESOURCES / "window.qss").read_text(encoding="utf-8")).safe_substitute(names)
    if sheet != application.styleSheet():
        if not application.styleSheet():
            application.setStyle("Fusion")
        application.setPalette(_palette(colours))
        application.setStyleSheet(sheet)


def _palette(colours: Colours) -> QPalette:
    palette, role = QPalette(QColor(colours.surface), QColor(colours.window)), QPalette.ColorRole
    for colour, roles in (
        (colours.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (colours.surface, (role.Base, role.ToolTipBase)),
        (colours.alternate, (role.AlternateBase,)),
        (colours.selection, (role.Highlight,)),
        (colours.accent, (role.Link, role.Accent)),
        (colours.border, (role.Mid,)),
        (_faint(colours), (role.PlaceholderText,)),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in role.WindowText, role.Text, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(_faint(colours)))
    return palette


def _faint(colours: Colours) -> str:
    return _mixed(colours.muted, colours.surface, 0.3)


def _mixed(base: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(base[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


@functools.cache
def _drawing(name: str, colour: str) -> QByteArray:
    text = (RESOURCES / "icons" / f"{name}.svg").read_text(encoding="utf-8")
    return QByteArray(text.replace(_ICON_INK, colour).encode())


def icon(name: str, colour: str) -> QIcon:
    made = QIcon()
    for scale in 1, 2, 3:
        pixmap = QPixmap(_ICON_PX * scale, _ICON_PX * scale)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(_drawing(name, colour)).render(painter)
        made.addPixmap(pixmap)
        made.addPixmap(pixmap, QIcon.Mode.Selected)
    return made


def program_icon() -> QIcon:
    return QIcon(str(RESOURCES / "bperf.svg"))


class Glyph(QWidget):
    """An icon beside a text, in the colour that the theme has under the name `tone`."""

    def __init__(self, name: str, tone: str, theme: Theme) -> None:
        super().__init__()
        self.name, self._tone, self._theme = name, tone, theme
        self.setFixedSize(_ICON_PX, _ICON_PX)

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            drawing = _drawing(self.name, getattr(self._theme.colours, self._tone))
            QSvgRenderer(drawing).render(painter, QRectF(self.rect()))
