"""The overview's part on what the trace does not show, and on what was set aside."""

from bperf_gui.behaviour.counters import MEANINGS, Severity
from bperf_gui.inference.levels.level import Run
from bperf_gui.report.document import Section, Table


def counters_section(run: Run) -> Section | None:
    rows = [
        [
            doubt.value,
            "raised"
            if run.raises(doubt)
            else "set aside"
            if meaning.severity == Severity.INFO
            else "too few to matter",
            f"{count.failed:,} of {count.total:,} {meaning.counts}",
        ]
        for doubt, meaning in MEANINGS.items()
        if (count := run.counts.get(doubt))
    ]
    table = Table(["Counter", "State", "What was counted"], rows)
    return (
        Section("counters", "What was not seen, or set aside", table=table, text_columns=3) if rows else None
    )
