"""A part of the overview, which the terminal, the window and the PDF each show in their own way."""

from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.inference.findings.finding import Example, Table
from bperf_gui.inference.findings.plots import AnyPlot


class Section(NamedTuple):
    id: str
    title: str
    sentences: Sequence[str] = ()
    plots: Sequence[AnyPlot] = ()
    table: Table | None = None
    text_columns: int = 1
    """The table's first so many columns hold words, and the others figures."""
    is_drawn: bool = False
    """Whether a plot of the overview shows all that the table has, so that only text needs it."""
    kinds: Sequence[str] = ()
    """Where each row is a kind of request: its name."""
    examples: Sequence[Example | None] = ()
    """By row, where they have any: a request that shows it."""
