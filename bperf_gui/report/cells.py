"""Cells of tables that the terminal, the window and the PDF all show."""

from bperf_gui.inference.comparison.studies import LevelChange
from bperf_gui.inference.levels.level import Level
from bperf_gui.support.units import milliseconds, number

LEVEL_COLUMNS = ("Requests", "Mean", "Median", "95th", "99th", "Requests/s")
_MOST_PARTS, _LEAST_PART = 8, 0.005


def level_cells(level: Level, missing: str = "–") -> list[str]:
    """The load, and then what `LEVEL_COLUMNS` names."""
    figures = [missing] * 5
    if stats := level.succeeded.latency:
        figures = [
            *map(milliseconds, (stats.mean, stats.p50, stats.p95, stats.p99)),
            number(level.succeeded.throughput),
        ]
    if not (level.goes_by_clients and (clients := level.clients)):
        return [str(level.load), number(level.requests), *figures]
    waits = level.clients_latency
    times = [clients.latency_ms, *((waits.p50, waits.p95, waits.p99) if waits else [None] * 3)]
    rate = number((clients.requests - clients.failed) / clients.seconds) if clients.seconds else missing
    cells = [missing if time is None else milliseconds(time) for time in times]
    return [
        str(level.load),
        number(level.requests or clients.requests),
        *cells,
        figures[-1] if stats else rate,
    ]


def lost_text(count: int, has_gaps: bool) -> str:
    return f"{number(count) if count else 'some'} !" if has_gaps else "0"


def signed_milliseconds(change: float) -> str:
    return ("+" if change > 0 else "−" if change else "") + milliseconds(abs(change))


def moved_cells(level: LevelChange) -> list[list[str]]:
    """Each part of the latency before and after, and its change; the largest change first."""
    whole = max(level.mean.before_ms, level.mean.after_ms)
    parts = [part for part in level.time_ms.items() if max(part[1]) >= _LEAST_PART * whole][:_MOST_PARTS]
    if rest := [times for label, times in level.time_ms.items() if label not in dict(parts)]:
        parts.append(("everything else", (sum(old for old, _ in rest), sum(new for _, new in rest))))
    return [
        [label, milliseconds(old), milliseconds(new), signed_milliseconds(new - old)]
        for label, (old, new) in parts
    ]
