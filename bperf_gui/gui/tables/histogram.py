"""Counts by power of two, as bars."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QFrame, QWidget

from bperf_gui.gui.tables.measure import Histograms
from bperf_gui.gui.widgets.theme import Colours
from bperf_gui.support.units import number, printable

_MOST_TICKS = 5


class Histogram(pg.PlotWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, enableMenu=False)
        self.setAccessibleName("Histogram")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.getPlotItem().layout.setContentsMargins(4, 2, 12, 2)
        self.bars = pg.BarGraphItem(x0=[], height=[], width=0.9)
        self.addItem(self.bars)

    def show_counts(self, histograms: Histograms, row: int | None, colours: Colours) -> None:
        """Of one row of the table, or of all."""
        one = row is not None and histograms.names
        counts = histograms.counts[row] if one else histograms.counts.sum(axis=0)
        used = np.flatnonzero(counts)
        first, last = int(used[0]) - 1, int(used[-1])
        self.bars.setOpts(x0=used - 0.95, height=counts[used], brush=colours.accent, pen=pg.mkPen(None))
        self.setRange(xRange=(first - 0.6, last + 0.6), yRange=(0, counts.max() * 1.08), padding=0)
        self.setBackground(colours.surface)
        powers = range(max(first, 0), last + 1, (last - first) // _MOST_TICKS + 1)
        heights = sorted({0, int(counts.max()) // 2, int(counts.max())})
        self.getAxis("bottom").setTicks([[(power, histograms.unit(2**power)) for power in powers]])
        self.getAxis("left").setTicks([[(height, number(height)) for height in heights]])
        for side in "left", "bottom":
            self.getAxis(side).setPen(colours.border)
            self.getAxis(side).setTextPen(colours.muted)
        which = printable(histograms.names[row]) if one and row is not None else "All"
        self.setTitle(html.escape(f"{which} {histograms.noun}"), color=colours.muted, size="9pt")
