"""Cells of tables that the terminal, the window and the PDF all show."""

from bperf_gui.inference.levels import Level
from bperf_gui.support.units import milliseconds, number

LEVEL_COLUMNS = ("Requests", "Mean", "Median", "95th", "99th", "Requests/s")


def level_cells(level: Level, missing: str = "–") -> list[str]:
    """The load, and then what `LEVEL_COLUMNS` names."""
    figures = [missing] * 5
    if stats := level.response:
        figures = [
            *map(milliseconds, (stats.mean, stats.p50, stats.p95, stats.p99)),
            number(level.throughput),
        ]
    return [str(level.load), number(level.requests), *figures]


def lost_text(count: int, has_gaps: bool) -> str:
    return f"{number(count) if count else 'some'} !" if has_gaps else "0"


def signed_milliseconds(change: float) -> str:
    return ("+" if change > 0 else "−" if change else "") + milliseconds(abs(change))
