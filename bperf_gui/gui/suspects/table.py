"""The ranking as a table."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont

from bperf_gui.gui.widgets.parts import tip
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.suspects.model import Suspect
from bperf_gui.report.suspects import COLUMNS, WORD_COLUMNS, score_text, suspect_row
from bperf_gui.support.units import printable

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole

_NO_PARENT = QModelIndex()
_EXPLANATIONS = {
    "#": "Its place among all suspects",
    "Suspect": "Those in bold are statistically significant",
    "Score": "Signal to noise of the trend of slowness against count",
    "Per call": "What one more call or wait adds to a request at the same load",
    "Trend": "The polynomial of lowest order that fits. For a real cause it rises, and its order is low.",
    "Requests": "How many requests invoke it",
}


class SuspectsTable(QAbstractTableModel):
    def __init__(self, theme: Theme, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._theme = theme
        self._placed: list[tuple[int, Suspect]] = []

    def set_suspects(self, placed: list[tuple[int, Suspect]]) -> None:
        """Each with its place in the whole ranking."""
        self.beginResetModel()
        self._placed = placed
        self.endResetModel()

    def suspect(self, row: int) -> Suspect:
        return self._placed[row][1]

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self._placed)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(COLUMNS):
            return None
        answers: dict[int, Any] = {
            Role.DisplayRole: COLUMNS[section],
            Role.ToolTipRole: _EXPLANATIONS.get(COLUMNS[section]),
            Role.TextAlignmentRole: _alignment(section),
        }
        return answers.get(role)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        place, suspect = self._placed[index.row()]
        if role == Role.DisplayRole:
            return suspect_row(place, suspect)[index.column()]
        if role == Role.TextAlignmentRole:
            return _alignment(index.column())
        if role == Role.ToolTipRole:
            scores = (f"{variant} score: {score_text(score)}" for variant, score in suspect.scores.items())
            return tip("\n".join([printable(suspect.label), *scores]))
        if role == Role.ForegroundRole:
            return QColor(self._theme.colours.text if suspect.stands_out else self._theme.colours.muted)
        if role == Role.FontRole and suspect.stands_out and COLUMNS[index.column()] == "Suspect":
            font = QFont()
            font.setBold(True)
            return font
        return None


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column in WORD_COLUMNS else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter
