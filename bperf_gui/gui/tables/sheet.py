"""What a table shows, without a widget: columns that give any row's text on demand."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable

DASH = "–"

_ROWS_BETWEEN_CHECKS = 16


@dataclass(frozen=True)
class SheetColumn:
    title: str
    text: Callable[[int], str]
    keys: Callable[[], np.ndarray] | None
    """By row: what it is sorted by. None if it cannot be."""
    exported: dict[str, Callable[[int], Any]]
    """Its columns in a CSV file, which has exact figures."""
    width: int = 10
    """In digits."""
    numeric: bool = True
    tip: str = ""


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[SheetColumn] = ()
    size: int = 0
    why_empty: str = ""

    def exported_rows(self, rows: Sequence[int] | np.ndarray, progress: Progress) -> Iterator[list[Any]]:
        values = [value for column in self.columns for value in column.exported.values()]
        for row in with_progress(rows, "Exporting", progress):
            yield [value(row) for value in values]

    @property
    def exported_titles(self) -> list[str]:
        return [title for column in self.columns for title in column.exported]


def with_progress(rows: Sequence[int] | np.ndarray, doing: str, progress: Progress) -> Iterator[int]:
    """The rows, with frequent checks of `progress`: the window paints during those."""
    reported = time.monotonic()
    for done, row in enumerate(rows, 1):
        yield int(row)
        if done % _ROWS_BETWEEN_CHECKS == 0:
            progress.check()
            if time.monotonic() - reported > 0.1:
                reported = time.monotonic()
                progress.report(doing, done / len(rows))


def figures(
    title: str, name: str, values: np.ndarray, show: Callable[[Any], str], width: int = 10, tip: str = ""
) -> SheetColumn:
    """`name` heads it in a CSV file. A negative value was not recorded."""
    return SheetColumn(
        title,
        lambda row: DASH if values[row] < 0 else show(values[row].item()),
        lambda: values,
        {name: lambda row: None if values[row] < 0 else values[row].item()},
        width,
        tip=tip,
    )


def words(title: str, name: str, text: Callable[[int], str], size: int, width: int = 20) -> SheetColumn:
    """For short tables: sorting asks for every row's text."""
    return SheetColumn(
        title,
        lambda row: printable(text(row)),
        lambda: ranks([text(row) for row in range(size)]),
        {name: text},
        width,
        numeric=False,
    )


def ranks(names: Sequence[Any]) -> np.ndarray:
    """Each one's place in sorted order."""
    return np.argsort(sorted(range(len(names)), key=names.__getitem__)).astype(np.int32)


def sorted_rows(column: SheetColumn, rows: np.ndarray | None, descending: bool) -> np.ndarray:
    """Rows with equal keys keep their order."""
    assert column.keys
    keys = np.ascontiguousarray(column.keys()) if rows is None else column.keys()[rows]
    order = np.argsort(-keys if descending else keys, kind="stable")
    return order if rows is None else rows[order]
