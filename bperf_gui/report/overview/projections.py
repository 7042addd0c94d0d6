"""A run's three projections in words and figures."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from bperf_gui.inference.findings.wording import distinct_name
from bperf_gui.inference.levels.level import Level, Run, Stats
from bperf_gui.report.document import Section, Table, joined
from bperf_gui.support.units import milliseconds, number, percent, size

HEADINGS = ("mean", "median", "95th", "99th")

_Totals = dict[str, tuple[str, Callable[[float], str]]]

_LABELS = {
    "latency_ms": "Latency",
    "response_ms": "Response time",
    "allocation_bytes": "Size of an allocation",
    "allocation_lifetime_ms": "Life of an allocation",
    "reused_allocations": "Allocations on a reused address",
    "payload_bytes": "Size of a send",
    "network_interrupted_ms": "Time in network interrupts",
    "network_preemptions": "Preemptions after a send",
    "connection_lifetime_ms": "Life of a connection",
    "connection_sends": "Sends on a connection",
    "connection_bytes_sent": "Bytes sent on a connection",
}
_MEMORY_TOTALS: _Totals = {
    "heap_peak_bytes": ("Peak heap growth", size),
    "heap_final_bytes": ("Final heap growth", size),
    "address_reuse": ("Addresses reused", percent),
    "page_fallbacks": ("Page fallbacks", number),
}
_MESSAGING_TOTALS: _Totals = {
    "sends_per_s": ("Sends a second", number),
    "small_message_ratio": ("Small sends", percent),
    "retransmissions": ("All retransmissions", number),
}
_MOST_CPUS = 8
_LATENCY_AND_RESPONSE_TIME = (
    "Latency runs from a request's arrival to its answer. Response time runs from its start to its end by "
    "the request rule. Running, preempted and blocked divide the response time by the state of the serving "
    "thread, which in an event loop includes work for other requests."
)


class Projection(NamedTuple):
    title: str
    rows: list[list[str]]
    """A label, and a figure for each of the HEADINGS."""
    totals: list[tuple[str, str]]
    remark: str


def projections(run: Run) -> list[Projection]:
    busiest = sorted(run.residency_ms.items(), key=lambda item: -item[1].mean if item[1] else 0)[:_MOST_CPUS]
    places = {f"Running on CPU {cpu}": stats for cpu, stats in sorted(busiest, key=lambda item: item[0])}
    waits = {
        f"Waiting for {distinct_name(resource, run.process)}": stats
        for resource, stats in run.contention_ms.items()
    }
    timed = [_row(label, stats, milliseconds) for label, stats in (places | waits).items() if stats]

    def totals(shown: _Totals) -> list[tuple[str, str]]:
        values = ((label, show, run.totals[key]) for key, (label, show) in shown.items())
        return [(label, show(value)) for label, show, value in values if value is not None]

    def remark(rows: list[list[str]], needs: str, subject: str) -> str:
        if needs not in run.recorded:
            return f"{subject} not recorded."
        return "" if rows else "There are no requests to measure."

    times = _rows({"latency_ms": None} | run.execution) + timed
    heap, messages = _rows(run.memory), _rows(run.messaging)
    explained = _LATENCY_AND_RESPONSE_TIME if run.execution.get("latency_ms") else ""
    return [
        Projection("Execution", times, [], remark(times, "schedule", "Scheduling was") or explained),
        Projection("Memory", heap, totals(_MEMORY_TOTALS), remark(heap, "heap", "Allocations were")),
        Projection(
            "Messaging", messages, totals(_MESSAGING_TOTALS), remark(messages, "messages", "Messages were")
        ),
    ]


def _rows(components: Mapping[str, Stats | None]) -> list[list[str]]:
    return [
        _row(
            _LABELS.get(key) or key.removesuffix("_ms").replace("_", " ").capitalize(),
            stats,
            milliseconds if key.endswith("_ms") else size if "bytes" in key else number,
        )
        for key, stats in components.items()
        if stats
    ]


def _row(label: str, stats: Stats, show: Callable[[float], str]) -> list[str]:
    return [label, *map(show, (stats.mean, stats.p50, stats.p95, stats.p99))]


def projection_sections(levels: Sequence[Level]) -> list[Section]:
    """Of the heaviest level in full, beside the lightest one's means. Rows that are zero are left out."""
    levels = [level for level in levels if level.requests] or levels
    light, heavy, sections = levels[0], levels[-1], []
    for lighter, projection in zip(projections(light.main), projections(heavy.main), strict=True):
        columns, rows = [projection.title, *(heading.capitalize() for heading in HEADINGS)], projection.rows
        if light is not heavy:
            means = {row[0]: row[1] for row in lighter.rows}
            columns.append(f"Mean at load {light.load}")
            rows = [[*row, means.get(row[0], "–")] for row in rows]
        rows = [row for row in rows if any(cell.split()[0] not in ("0", "–") for cell in row[1:])]
        totals = ", ".join(f"{label.lower()} {value}" for label, value in projection.totals)
        remark = joined(projection.remark, totals and f"For the run as a whole: {totals}.")
        if rows:
            sections.append(
                Section("projection", table=Table(columns, rows), notes=[remark] if remark else [])
            )
        elif remark:
            sections.append(Section("projection", projection.title, [remark]))
    return sections
