"""Joins the tables of several machines. The declarations say which columns are times, and which are rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from bperf_gui.state.machines import Clock
from bperf_gui.tables.arrays import Workspace, as_words, rows_at
from bperf_gui.tables.schema import TABLES, Column


def firsts(counts: Sequence[int]) -> list[int]:
    """Where each host's rows begin, and then where the last one's end."""
    return [0, *np.cumsum(counts, dtype=np.int64).tolist()]


def shift(column: np.ndarray, by: int) -> None:
    """Leaves the negative numbers, which stand for no row."""
    np.add(column, by, out=column, where=column >= 0)


class Joiner:
    def __init__(self, clocks: Sequence[Clock], starts: dict[str, list[int]], workspace: Workspace) -> None:
        """`starts` has `firsts` for each table that is referred to, and for `cpu` and `type`."""
        self.clocks, self.starts, self._workspace = clocks, starts, workspace

    def rows(self, parts: Sequence[np.ndarray], columns: str | Mapping[str, Column]) -> np.ndarray:
        """One host's after another's. `columns` may be the name of a declared table."""
        declared = TABLES[columns].columns if isinstance(columns, str) else columns
        edges = firsts([len(part) for part in parts])
        whole = self._workspace.zeros(edges[-1], parts[0].dtype)
        for host, part in enumerate(parts):
            own = whole[edges[host] : edges[host + 1]]
            if part.itemsize % 8 or not part.flags.c_contiguous:
                own[:] = part
            else:
                as_words(own)[:] = as_words(part)
            for name, column in declared.items() if host else ():
                if column.unit == "ns" and column.dtype == "i8":
                    own[name] = self.clocks[host].convert(own[name])
                elif (numbered := column.references or name) in self.starts:
                    shift(own[name], self.starts[numbered][host])
        return whole

    def offsets(self, parts: Sequence[np.ndarray], grouped_by: str) -> np.ndarray:
        """Those of a grouped table."""
        rows, groups = firsts([part[-1] for part in parts]), np.diff(self.starts[grouped_by])
        padded = (
            np.pad(part[:-1], (0, int(count) + 1 - len(part)), constant_values=part[-1])
            for part, count in zip(parts, groups, strict=True)
        )
        return np.concatenate([*(own + first for own, first in zip(padded, rows, strict=False)), rows[-1:]])


def time_order(table: np.ndarray) -> np.ndarray:
    return np.argsort(table["time" if "time" in (table.dtype.names or ()) else "start"], kind="stable")


def by_time(table: np.ndarray) -> np.ndarray:
    return rows_at(table, time_order(table))
