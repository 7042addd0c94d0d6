"""The figures that are reported for a level."""

from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.inference.levels.level import Level
from bperf_gui.report.document import Table
from bperf_gui.support.units import milliseconds, number


class Reported(NamedTuple):
    requests: int
    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    """In milliseconds."""
    per_second: float | None = None


def reported(level: Level) -> Reported:
    """The times and the rate are of those that succeeded. On shared connections they are the clients'."""
    stats, figures = level.succeeded.latency, Reported(level.requests)
    if stats:
        figures = Reported(
            level.requests, stats.mean, stats.p50, stats.p95, stats.p99, level.succeeded.throughput
        )
    if not (level.goes_by_clients and (clients := level.clients)):
        return figures
    requests, rate = level.requests or clients.requests, figures.per_second
    if rate is None and clients.seconds:
        rate = (clients.requests - clients.failed) / clients.seconds
    if waits := level.clients_latency:
        return Reported(requests, clients.latency_ms, waits.p50, waits.p95, waits.p99, rate)
    return Reported(requests, clients.latency_ms, per_second=rate)


def levels_table(levels: Sequence[Level], loads_measured: bool) -> Table:
    columns = ["Measured load" if loads_measured else "Load", "Requests", "Mean", "Median", "p95", "p99"]
    columns.append("Requests/s")
    has_gaps, rows = any(level.has_gaps for level in levels), []
    for level in levels:
        requests, *times, rate = reported(level)
        rows.append(
            [
                str(level.load),
                number(requests or 0),
                *("–" if time is None else milliseconds(time) for time in times),
                "–" if rate is None else number(rate),
                *([lost_text(level.lost_events, level.has_gaps)] if has_gaps else []),
            ]
        )
    return Table([*columns, "Lost events"] if has_gaps else columns, rows)


def lost_text(count: int, has_gaps: bool) -> str:
    return f"{number(count) if count else 'some'} !" if has_gaps else "0"
