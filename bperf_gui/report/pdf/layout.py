"""A document as the blocks of a PDF."""

import dataclasses
import itertools
from collections.abc import Iterator

from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.report.document import (
    VERDICT_WORDS,
    Answer,
    Chapter,
    Document,
    Section,
    Tone,
    checks_by_reason,
)
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import charts
from bperf_gui.report.pdf.flames import flame_blocks
from bperf_gui.report.pdf.pages import HEIGHT, NEW_PAGE, Block, height_of, page_count
from bperf_gui.report.pdf.request import request_blocks
from bperf_gui.report.pdf.text import (
    ALARM,
    ALARM_WASH,
    BODY,
    COLUMN_HEAD,
    GOOD,
    GOOD_WASH,
    LEAD,
    MUTED,
    NOTE,
    TITLE,
    WASH,
)

_COLOURS = {Tone.ALARM: (ALARM, ALARM_WASH), Tone.GOOD: (GOOD, GOOD_WASH), Tone.MUTED: (MUTED, WASH)}
_CHART_HEIGHT, _PLOT_HEIGHT = 180, 150
_MOST_PAGES = 3
_CUTS = (1, 100), (1, 6), (0, 6)
"""Each is how many chapters keep their plots, and how many rows a table keeps."""
_SHORT_CHAPTER = 0.45 * HEIGHT


def blocks_of(document: Document, full: bool) -> list[Block]:
    """Without the appendix, the evidence is cut down until it fits three pages. No answer is."""
    content = list(_all_blocks(document, full))
    for chapters_with_plots, most_rows in () if full else _CUTS:
        if page_count(content) <= _MOST_PAGES:
            break
        content = list(_all_blocks(_cut_down(document, chapters_with_plots, most_rows), full))
    return content


def _cut_down(document: Document, chapters_with_plots: int, most_rows: int) -> Document:
    plotted = [chapter for chapter in document.evidence if any(section.plots for section in chapter.sections)]
    kept = {chapter.id for chapter in plotted[:chapters_with_plots]}

    def cut(section: Section, keeps_plots: bool) -> Section:
        # The table of levels stays whole, as its last row matters most.
        if (table := section.table) and table.rows[most_rows:] and section.id != "levels":
            note = f"These are the first {most_rows} of {len(table.rows)} rows; `--full` has all."
            section = section._replace(table=table._replace(rows=table.rows[:most_rows]), notes=[note])
        return section if keeps_plots else section._replace(plots=())

    chapters = [
        chapter._replace(sections=[cut(section, chapter.id in kept) for section in chapter.sections])
        for chapter in document.evidence
    ]
    has_content = [
        any(block for section in chapter.sections for block in _section(document, section, False))
        for chapter in chapters
    ]
    return dataclasses.replace(document, evidence=list(itertools.compress(chapters, has_content)))


def _all_blocks(document: Document, full: bool) -> Iterator[Block]:
    yield from blocks.title(document.kind, document.title, document.scope, document.origin)
    for note in document.notes:
        yield from blocks.paragraph(note)
    if document.gate:
        yield from _answer(document.gate)
    first, *others = document.answers
    yield from _answer(first)
    if document.chart:
        yield from charts([document.chart], _CHART_HEIGHT, document.lossy_loads)
        yield blocks.gap(8)
    for answer in others:
        yield from _answer(answer)
    for caution in document.cautions:
        yield from blocks.paragraph(caution, BODY._replace(colour=ALARM))
    yield from blocks.bullets(document.warnings, NOTE)
    if document.closing:
        yield from blocks.paragraph(document.closing, NOTE)
    for chapter in document.evidence:
        yield from _chapter(document, chapter, full)
    if not full:
        return
    yield NEW_PAGE
    yield from blocks.kept(blocks.paragraph("Appendix", TITLE))
    for chapter in document.appendix:
        yield from _chapter(document, chapter, full)
    for verdict in Verdict.NOT_DETECTED, Verdict.CANNOT_TELL:
        if checks := checks_by_reason(document, verdict):
            yield from blocks.heading(VERDICT_WORDS[verdict])
            yield from blocks.bullets([f"{label}: {text}" for label, text in checks])


def _answer(answer: Answer) -> list[Block]:
    edge, wash = _COLOURS[answer.tone]
    texts = [(answer.kind, COLUMN_HEAD._replace(colour=edge)), (answer.title, LEAD._replace(bold=True))]
    return blocks.card(texts, edge, wash, answer.facts)


def _chapter(document: Document, chapter: Chapter, full: bool) -> list[Block]:
    parts = blocks.heading(chapter.title)
    parts += [block for section in chapter.sections for block in _section(document, section, full)]
    compares_requests = sum(bool(section.requests) for section in chapter.sections) > 1
    return blocks.together(parts) if compares_requests or height_of(parts) < _SHORT_CHAPTER else parts


def _section(document: Document, section: Section, full: bool) -> Iterator[Block]:
    if section.title:
        yield from blocks.subheading(section.title)
    for sentence in section.sentences:
        yield from blocks.paragraph(sentence)
    yield from charts(section.plots, _PLOT_HEIGHT, document.lossy_loads)
    if section.table and section.table.rows:
        yield from blocks.table(section.table, section.text_columns)
    for request in section.requests if full else section.requests[:1]:
        yield from request_blocks(request)
    if section.flame:
        yield from flame_blocks(section.flame)
    for note in section.notes:
        yield from blocks.paragraph(note, NOTE)
