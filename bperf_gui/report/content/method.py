"""What was analysed, and how."""

from datetime import datetime

from bperf_gui import __version__
from bperf_gui.behaviour.requests.rules import RULE_WORDS
from bperf_gui.inference.analysis import Analysis
from bperf_gui.report.cells import lost_text
from bperf_gui.report.document import Chapter, Section, Table
from bperf_gui.report.hosts import hosts_sentence
from bperf_gui.support.units import duration, number

TITLE = "What was analysed, and how"
HOW = (
    f"B-Perf {__version__} rebuilt the state of each thread from the traces, found the requests, and "
    "followed each one's critical path through the threads that it waited for."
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


def origin_of(analysis: Analysis) -> str:
    """The recording's date, host and kernel, as far as the traces say."""
    recordings = [run.recording for run in analysis.runs]
    first = min((datetime.fromisoformat(made.date) for made in recordings if made.date), default=None)
    hosts = ", ".join(dict.fromkeys(made.host for made in recordings if made.host))
    kernels = ", ".join(dict.fromkeys(made.kernel for made in recordings if made.kernel))
    facts = [
        f"on {first.day} {first:%B %Y at %H:%M %Z}".strip() if first else "",
        hosts and f"on host {hosts}",
        kernels and f"under Linux {kernels}",
    ]
    return f"Recorded {', '.join(filter(None, facts))}." if any(facts) else ""


def subject_facts(analysis: Analysis) -> dict[str, str]:
    def chooser(what: str) -> str:
        return " (chosen by B-Perf)" if what in analysis.chosen else ""

    runs, rule = analysis.runs, analysis.request_rule
    recorded = [words for key, words in _RECORDED.items() if any(key in run.recorded for run in runs)]
    meaning = f": {RULE_WORDS[rule]}" if rule in RULE_WORDS else ""
    return {
        "Read from": ", ".join(analysis.paths),
        "Process": (analysis.program or "all") + chooser("process"),
        "Request rule": rule + meaning + chooser("request rule"),
        "Only the requests": analysis.kind or "",
        "Load": "the measured number of concurrent requests" if analysis.loads_measured else "as given",
        "Command": next((run.recording.command for run in reversed(runs) if run.recording.command), ""),
        "Machines": hosts_sentence(analysis.levels),
        "Recorded": ", ".join(recorded) or "nothing that the indicators use",
        "Thresholds": "; ".join(analysis.thresholds.changes().values()) or "the defaults",
    }


def method_chapter(analysis: Analysis) -> Chapter:
    facts = [[what, value] for what, value in subject_facts(analysis).items() if value]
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
    traces = Table(["Trace", "Format", "Load", "Length", "Events", "Lost events", "Requests"], rows)
    sections = [
        Section("subject", sentences=[HOW], table=Table(["Study", analysis.name], facts), text_columns=2),
        Section("traces", table=traces, text_columns=2),
    ]
    return Chapter("method", TITLE, sections, "The traces, the process and the request rule.")
