"""The section on what was analysed, and how."""

from collections.abc import Iterator

from bperf_gui import __version__
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Table
from bperf_gui.report.cells import lost_text
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.pages import Block
from bperf_gui.support.units import duration, number

HOW = (
    f"B-Perf {__version__} rebuilt the state of each thread from the traces, found the requests, and "
    "followed each one's critical path through the threads that it waited for. Each indicator then compares "
    "its figures across the load levels, and is detected where its conditions are met."
)
_RECORDED = {
    "schedule": "scheduling",
    "calls": "system calls",
    "messages": "messages",
    "interrupts": "interrupts",
    "heap": "malloc and free",
    "page-fallbacks": "page fallbacks",
    "retransmissions": "retransmissions",
    "functions": "function calls",
    "tcp": "arrivals and answers",
    "stacks": "call stacks",
}


def subject_facts(analysis: Analysis) -> list[list[str]]:
    def origin(what: str) -> str:
        return " (chosen by B-Perf)" if what in analysis.chosen else ""

    recorded = [
        words for key, words in _RECORDED.items() if any(key in run.recorded for run in analysis.runs)
    ]
    return [
        *(["Read from", path] for path in analysis.paths),
        ["Process", (analysis.process or "all") + origin("process")],
        *([["Only the requests", analysis.kind]] if analysis.kind else []),
        ["Request rule", analysis.request_rule + origin("request rule")],
        ["Load", "the measured number of concurrent requests" if analysis.loads_measured else "as given"],
        ["Recorded", ", ".join(recorded) or "nothing that the indicators use"],
        ["Thresholds", "; ".join(analysis.thresholds.changes().values()) or "the defaults"],
    ]


def method_section(analysis: Analysis) -> Iterator[Block]:
    yield from blocks.heading("What was analysed, and how")
    yield from blocks.paragraph(HOW)
    yield from blocks.table(Table(["Study", analysis.name], subject_facts(analysis)), words=(0, 1))
    rows = [
        [
            run.name,
            run.format,
            str(run.load),
            duration(run.end_ns - run.start_ns),
            number(run.events),
            lost_text(run.lost_events, run.has_gaps),
            number(run.requests),
        ]
        for run in analysis.runs
    ]
    columns = ["Trace", "Format", "Load", "Length", "Events", "Lost events", "Requests"]
    yield from blocks.table(Table(columns, rows), words=(0, 1))
