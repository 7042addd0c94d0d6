"""What tracks draw with. Bars and dots go to the screen as images, and into an SVG as shapes."""

import functools
import itertools
from typing import Literal

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFont,
    QFontMetricsF,
    QImage,
    QPaintEngine,
    QPainter,
    QPen,
    QStaticText,
)

from bperf_gui.gui.timeline.axis import Axis
from bperf_gui.gui.timeline.bar_styles import BarStyle, faded, fill_of, pattern_colour, text_on, tiles
from bperf_gui.gui.timeline.pixels import (
    DOT_RADIUS_PX,
    RING_RADIUS_PX,
    dot_sprite,
    fill_between,
    fill_columns,
    stack_columns,
    stamp,
)
from bperf_gui.gui.widgets.theme import Colours

Side = Literal["left", "right", "centre"]

_ELLIPSIS_STEP_PX = 8
_HEAD_PX = 4.0
_HATCHES = {
    "/": Qt.BrushStyle.BDiagPattern,
    "\\": Qt.BrushStyle.FDiagPattern,
    "x": Qt.BrushStyle.DiagCrossPattern,
    ".": Qt.BrushStyle.Dense6Pattern,
    "|": Qt.BrushStyle.VerPattern,
}


@functools.lru_cache(maxsize=256)
def _swatch(bar_style: BarStyle, colours: Colours, width: int, height: int, ratio: float) -> np.ndarray:
    tile = tiles((bar_style,), colours, round(height * ratio), ratio)[0, :-1]
    return np.ascontiguousarray(tile[np.arange(round(width * ratio)) % len(tile)].T)


def _premultiplied(colour: QColor) -> int:
    red, green, blue = (
        round(part * colour.alphaF()) for part in (colour.red(), colour.green(), colour.blue())
    )
    return colour.alpha() << 24 | red << 16 | green << 8 | blue


class Lettering:
    """A font, and the texts that were lately set in it."""

    def __init__(self, font: QFont) -> None:
        self.font = font
        metrics = QFontMetricsF(font)
        self.height = metrics.height()

        @functools.lru_cache(maxsize=2048)
        def typeset(text: str, room: int | None = None) -> tuple[QStaticText, float]:
            # An id or an address at its end is what tells a name from the others.
            where = (
                Qt.TextElideMode.ElideMiddle
                if text[-1:] in "0123456789" or "0x" in text
                else Qt.TextElideMode.ElideRight
            )
            shown = text if room is None else metrics.elidedText(text, where, room)
            made = QStaticText(shown)
            made.setTextFormat(Qt.TextFormat.PlainText)
            return made, metrics.horizontalAdvance(shown)

        self._typeset = typeset

    def width(self, text: str) -> float:
        return self._typeset(text)[1]

    def fitted(self, text: str, room: float) -> tuple[QStaticText, float]:
        whole = self._typeset(text)
        if whole[1] <= room:
            return whole
        return self._typeset(text, int(room) // _ELLIPSIS_STEP_PX * _ELLIPSIS_STEP_PX)


class Brush:
    def __init__(self, painter: QPainter, axis: Axis, colours: Colours, lettering: Lettering) -> None:
        self.painter, self.axis, self.colours, self.lettering = painter, axis, colours, lettering
        self._as_shapes = painter.paintEngine().type() != QPaintEngine.Type.Raster
        painter.setFont(lettering.font)

    def use(self, lettering: Lettering) -> None:
        self.lettering = lettering
        self.painter.setFont(lettering.font)

    def fill(self, x: float, y: float, width: float, height: float, colour: str | QColor) -> None:
        self.painter.fillRect(
            QRectF(x, y, width, height), faded(colour) if isinstance(colour, str) else colour
        )

    def upright(self, x: float, top: float, height: float, colour: str | QColor) -> None:
        """A line on the column that holds `x`."""
        ratio = self.axis.ratio
        column = (x - self.axis.left) * ratio // 1
        self.fill(self.axis.left + column / ratio, top, max(round(ratio), 1) / ratio, height, colour)

    def text(
        self, text: str, x: float, middle: float, colour: str, room: float = 1e6, side: Side = "left"
    ) -> float:
        """Returns its width."""
        shown, width = self.lettering.fitted(text, max(room, 0))
        x -= {"left": 0, "centre": width / 2, "right": width}[side]
        self.painter.setPen(faded(colour))
        self.painter.drawStaticText(round(x), round(middle - self.lettering.height / 2), shown)
        return width

    def label(self, text: str, first: int, stop: int, top: float, height: float, bar_style: BarStyle) -> None:
        """Names a bar that lies between these columns."""
        axis = self.axis
        room = (stop - first) / axis.ratio - 6
        if not text or (room < 48 and self.lettering.width(text) > room):
            return
        shown, width = self.lettering.fitted(text, room)
        x = round(axis.left + (first + stop) / 2 / axis.ratio - width / 2)
        if bar_style.pattern:
            self.painter.fillRect(
                QRectF(x - 2, top + 1, width + 4, height - 2), fill_of(bar_style, self.colours)
            )
        self.painter.setPen(text_on(bar_style, self.colours))
        self.painter.drawStaticText(x, round(top + (height - self.lettering.height) / 2), shown)

    def bars(
        self,
        times: np.ndarray,
        bar_styles: tuple[BarStyle, ...],
        top: float,
        height: float,
        owners: np.ndarray | None = None,
        depth: int = 1,
    ) -> None:
        """A row, from nanoseconds by style and column. Styles that share a column are stacked by their time.

        `owners` sets neighbours of one bar_style apart. `depth` is the number of rows that were added up.
        """
        axis = self.axis
        lines = max(round(height * axis.ratio), 1)
        tops = np.empty(times.shape, np.int16)
        least = max(round(min(3, height / 3) * axis.ratio), 1) if depth == 1 else 1
        apart = np.empty(0, np.int64) if owners is None else owners
        stack_columns(times, axis.edges, apart, depth, lines, least, tops)
        if self._as_shapes:
            self._bars_as_shapes(tops, bar_styles, top + height)
        else:
            pixels = np.zeros((lines, axis.columns), np.uint32)
            fill_columns(tops, tiles(bar_styles, self.colours, lines, axis.ratio), pixels)
            self._image(pixels, axis.left, top)

    def swatch(self, bar_style: BarStyle, x: float, top: float, width: int, height: int) -> None:
        if self._as_shapes:
            self._shape(QRectF(x, top, width, height), bar_style)
        else:
            self._image(_swatch(bar_style, self.colours, width, height, self.axis.ratio), x, top)

    def dots(self, xs: np.ndarray, ys: np.ndarray, colour: str, hollow: bool = False) -> None:
        if not len(xs):
            return
        if self._as_shapes:
            self.painter.setPen(QPen(faded(colour), 1))
            self.painter.setBrush(Qt.BrushStyle.NoBrush if hollow else faded(colour))
            radius = (RING_RADIUS_PX if hollow else DOT_RADIUS_PX) - 0.5
            for x, y in np.unique(np.rint([xs, ys]), axis=1).T.tolist():
                self.painter.drawEllipse(QPointF(x, y), radius, radius)
            return
        ratio = self.axis.ratio
        sprite = dot_sprite(faded(colour).rgba(), hollow, ratio)
        columns = ((xs - self.axis.left) * ratio).astype(np.int64) - len(sprite) // 2
        lines = (ys * ratio).astype(np.int64) - len(sprite) // 2
        left, top = int(columns.min()), int(lines.min())
        pixels = np.zeros((lines.max() - top + len(sprite), columns.max() - left + len(sprite)), np.uint32)
        stamp(columns - left, lines - top, sprite, np.zeros(pixels.shape, bool), pixels)
        self._image(pixels, self.axis.left + left / ratio, top / ratio)

    def boxes(
        self,
        xs: np.ndarray,
        ys: np.ndarray | float,
        widths: np.ndarray | float,
        heights: np.ndarray | float,
        fill: QColor | QBrush,
    ) -> None:
        if len(xs):
            batch = pg.Qt.internals.PrimitiveArray(QRectF, 4)
            batch.resize(len(xs))
            for field, values in zip(batch.ndarray().T, (xs, ys, widths, heights), strict=True):
                field[:] = values
            self.painter.setPen(Qt.PenStyle.NoPen)
            self.painter.setBrush(fill)
            self.painter.drawRects(*batch.drawargs())

    def band(self, tops: np.ndarray, bottoms: np.ndarray, colour: QColor) -> None:
        """Fills each column between two heights."""
        if not self._as_shapes and len(tops):
            # A thousand narrow rectangles take Qt several times as long as one image.
            tops, bottoms = (np.rint(ys * self.axis.ratio).astype(np.int64) for ys in (tops, bottoms))
            top = int(tops.min())
            pixels = np.empty((max(int(bottoms.max()) - top, 0), len(tops)), np.uint32)
            fill_between(
                (tops - top).astype(np.int32),
                (bottoms - top).astype(np.int32),
                _premultiplied(colour),
                pixels,
            )
            self._image(pixels, self.axis.left, top / self.axis.ratio)
            return
        changes = np.flatnonzero((tops[1:] != tops[:-1]) | (bottoms[1:] != bottoms[:-1])) + 1
        firsts, stops = np.append(0, changes), np.append(changes, len(tops))
        seen = bottoms[firsts] > tops[firsts]
        firsts, stops, ratio = firsts[seen], stops[seen], self.axis.ratio
        heights = bottoms[firsts] - tops[firsts]
        self.boxes(self.axis.left + firsts / ratio, tops[firsts], (stops - firsts) / ratio, heights, colour)

    def arrows(self, tails: np.ndarray, heads: np.ndarray, colour: QColor) -> None:
        """Both are (x, y) by arrow."""
        if not len(tails):
            return
        batch = pg.Qt.internals.PrimitiveArray(QLineF, 4)
        batch.resize(3 * len(tails))
        lines = batch.ndarray().reshape(3, -1, 4)
        back = tails - heads
        lengths = np.hypot(back[:, :1], back[:, 1:])
        back *= np.minimum(_HEAD_PX, lengths / 2) / np.maximum(lengths, 1e-9)
        sideways = back[:, ::-1] * (0.6, -0.6)
        lines[:, :, :2], lines[:, :, 2:] = heads, (tails, heads + back + sideways, heads + back - sideways)
        pen = QPen(colour, max(round(self.axis.ratio * 0.75), 1))
        pen.setCosmetic(True)
        self.painter.setPen(pen)
        self.painter.drawLines(*batch.drawargs())

    def outline(self, start_ns: int, end_ns: int, top: float, height: float) -> None:
        left, right = self.axis.x(start_ns), self.axis.x(end_ns)
        self.painter.setPen(QPen(faded(self.colours.text), 2, j=Qt.PenJoinStyle.MiterJoin))
        self.painter.setBrush(Qt.BrushStyle.NoBrush)
        self.painter.drawRect(QRectF(left - 1, top, right - left + 2, height))

    def chevron(self, x: float, middle: float, is_open: bool) -> None:
        corners = ((-3.5, -2), (0, 2), (3.5, -2)) if is_open else ((-2, -3.5), (2, 0), (-2, 3.5))
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.painter.setPen(QPen(faded(self.colours.muted), 1.4))
        self.painter.drawPolyline([QPointF(x + across, middle + down) for across, down in corners])
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _image(self, pixels: np.ndarray, x: float, y: float) -> None:
        image = QImage(pixels.data, pixels.shape[1], len(pixels), QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(self.axis.ratio)
        self.painter.drawImage(QPointF(x, y), image)

    def _bars_as_shapes(self, tops: np.ndarray, bar_styles: tuple[BarStyle, ...], floor: float) -> None:
        ratio, below = self.axis.ratio, np.zeros(tops.shape[1], np.int16)
        for bar_style, above in zip(bar_styles, tops, strict=True):
            changes = (np.flatnonzero((above[1:] != above[:-1]) | (below[1:] != below[:-1])) + 1).tolist()
            for first, stop in zip([0, *changes], [*changes, len(above)], strict=True):
                if (height := (above[first] - below[first]) / ratio) > 0:
                    left, top = self.axis.left + first / ratio, floor - above[first] / ratio
                    self._shape(QRectF(left, top, (stop - first) / ratio, height), bar_style)
            below = above

    def _shape(self, box: QRectF, bar_style: BarStyle) -> None:
        self.painter.fillRect(box, fill_of(bar_style, self.colours))
        if box.width() < 4 or not bar_style.pattern:
            return
        colour = pattern_colour(bar_style, self.colours)
        if bar_style.is_line:
            pen = QPen(colour, 2, c=Qt.PenCapStyle.FlatCap)
            if " " in bar_style.pattern:
                pen.setDashPattern([len(list(run)) / 2 for _, run in itertools.groupby(bar_style.pattern)])
            self.painter.setPen(pen)
            self.painter.drawLine(QLineF(box.left(), box.center().y(), box.right(), box.center().y()))
        else:
            self.painter.fillRect(box, QBrush(colour, _HATCHES[bar_style.pattern]))
