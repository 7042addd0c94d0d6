"""The tables of figures, at the end of a study's report."""

from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Finding, Table
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report import suspects as words
from bperf_gui.report.cells import LEVEL_COLUMNS, level_cells, lost_text
from bperf_gui.report.overview.projections import HEADINGS, projections
from bperf_gui.report.overview.study import Overview
from bperf_gui.report.pdf import blocks, findings
from bperf_gui.report.pdf.first_page import has_requests
from bperf_gui.report.pdf.pages import Block
from bperf_gui.report.pdf.text import ALARM, CELL, COLUMN_HEAD, NOTE

_MOST_SUSPECTS = 10


def tables_section(
    analysis: Analysis, overview: Overview, fixes: Table | None, suspects: Ranking | None
) -> Iterator[Block]:
    yield from blocks.heading("Tables")
    if has_requests(overview) or analysis.levels[1:] or analysis.levels[0].has_gaps:
        yield from _levels(analysis)
    for place, finding in enumerate(analysis.detected, 1):
        yield from _of_finding(place, finding)
    if fixes:
        yield from blocks.subheading(
            f"What each change would gain at load {overview.level.load}, as predicted"
        )
        yield from blocks.table(fixes, (0, len(fixes.columns) - 1))
    at_load = f", at load {overview.level.load}" * bool(analysis.levels[1:])
    for section in overview.sections:
        if section.table and section.table.rows:
            yield from blocks.subheading(section.title + ("" if section.id == "clients" else at_load))
            for sentence in () if section.plots else section.sentences:
                yield from blocks.kept(blocks.paragraph(sentence, NOTE))
            yield from blocks.table(section.table, range(section.text_columns))
    if suspects and (shown := min(sum(one.score > 0 for one in suspects.suspects), _MOST_SUSPECTS)):
        score = f"The score is the signal to noise of {suspects.variant.description}."
        yield from blocks.subheading("Suspects")
        yield from blocks.kept(blocks.paragraph(f"{score} {words.HOW_TO_READ}", NOTE))
        yield from blocks.table(words.suspects_table(suspects, shown), (0, *words.WORD_COLUMNS))
    if has_requests(overview):
        yield from _projections(analysis)


def _of_finding(place: int, finding: Finding) -> Iterator[Block]:
    if finding.table or finding.checks:
        yield from blocks.subheading(f"Finding {place}: {finding.headline}")
    if finding.table:
        yield from blocks.table(finding.table)
        if any(row[0].endswith("!") for row in finding.table.rows):
            yield from blocks.paragraph(findings.LOSS_NOTE, NOTE)
    if rows := [[one.what, one.measured, one.needed, "yes" if one.met else "no"] for one in finding.checks]:
        yield from blocks.table(Table(["Condition", "Measured", "Needed", "Met"], rows))


def _levels(analysis: Analysis) -> Iterator[Block]:
    rows = [[*level_cells(one), lost_text(one.lost_events, one.has_gaps)] for one in analysis.levels]
    load = "Measured load" if analysis.loads_measured else "Load"
    columns = [load, *LEVEL_COLUMNS, "Lost events"]
    marked = CELL._replace(colour=ALARM, bold=True)
    styles = {(at, len(columns) - 1): marked for at, level in enumerate(analysis.levels) if level.has_gaps}
    yield from blocks.subheading("Latency at each load")
    yield from blocks.table(Table(columns, rows), styles=styles)
    if styles:
        yield from blocks.paragraph(findings.LOSS_NOTE, NOTE)


def _projections(analysis: Analysis) -> Iterator[Block]:
    """Of the heaviest level in full, beside the lightest one's means."""
    levels = [level for level in analysis.levels if level.requests] or analysis.levels
    light, heavy = levels[0], levels[-1]
    yield from blocks.subheading("Execution, memory and messaging")
    lost = ", where events were lost" if heavy.main.has_gaps else ""
    scope = (
        f"At load {heavy.load} ({heavy.main.name}{lost}); for each request, unless the row says otherwise."
    )
    yield from blocks.kept(blocks.paragraph(scope, NOTE))
    for lighter, projection in zip(projections(light.main), projections(heavy.main), strict=True):
        columns, rows = [projection.title, *(heading.capitalize() for heading in HEADINGS)], projection.rows
        if light is not heavy:
            means = {row[0]: row[1] for row in lighter.rows}
            columns.append(f"Mean at load {light.load}")
            rows = [[*row, means.get(row[0], "–")] for row in rows]
        zero = [row for row in rows if all(cell.split()[0] in ("0", "–") for cell in row[1:])]
        if rows := [row for row in rows if row not in zero]:
            shares = [0.37, 0.11, 0.11, 0.11, 0.11, 0.19] if light is not heavy else [0.48, *[0.13] * 4]
            yield from blocks.table(Table(columns, rows), shares=shares)
        totals = ", ".join(f"{label.lower()} {value}" for label, value in projection.totals)
        zeros = ", ".join(row[0][0].lower() + row[0][1:] for row in zero)
        remarks = [
            projection.remark,
            zeros and f"Rows left out, as they are zero: {zeros}.",
            totals and f"For the run as a whole: {totals}.",
        ]
        if remark := " ".join(filter(None, remarks)):
            yield from [] if rows else blocks.kept(blocks.paragraph(projection.title, COLUMN_HEAD))
            yield from blocks.paragraph(remark, NOTE)
            yield blocks.gap(6)
