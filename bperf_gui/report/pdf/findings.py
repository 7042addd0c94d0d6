"""The sections on indicators: each detected one in full, the others in brief."""

from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.findings.plots import AnyPlot, Plot
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inference.levels.costs import cost_sentence
from bperf_gui.inference.levels.level import Level
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import chart, charts
from bperf_gui.report.pdf.pages import WIDTH, Block
from bperf_gui.report.pdf.paths import path_breakdown, path_drawing
from bperf_gui.report.pdf.text import ACCENT, ALARM, BODY, CELL, GOOD, HEADING, MUTED, NOTE, WASH
from bperf_gui.report.pdf.waterfall import shows_more_than_the_path, waterfall_drawing
from bperf_gui.support.units import duration

VERDICTS = {
    Verdict.DETECTED: ("Detected", CELL._replace(colour=ALARM, bold=True)),
    Verdict.NOT_DETECTED: ("Not detected", CELL._replace(colour=GOOD)),
    Verdict.CANNOT_TELL: ("Cannot tell", CELL._replace(colour=MUTED)),
}
_BESIDE_A_PLOT = 360
LOSS_NOTE = "! Events were lost at this load; that time counts as unknown."


def indicator_title(finding: Finding) -> str:
    return next((one.title for one in all_indicators() if one.id == finding.id), finding.antipattern)


def request_words(analysis: Analysis, example: Example) -> str:
    run = analysis.run(example.run)
    took = duration(example.end_ns - example.start_ns)
    lost = ", where events were lost" if run.has_gaps else ""
    is_repeated = any(level.load == run.load and len(level.runs) > 1 for level in analysis.levels)
    return f"At load {run.load}{f' ({run.name})' * is_repeated}{lost}, request {example.request} took {took}."


def detected_section(analysis: Analysis, level: Level, place: int, finding: Finding) -> Iterator[Block]:
    """`level` is the heaviest that has requests."""
    yield from blocks.heading(f"{place}. {finding.headline}", HEADING._replace(colour=ALARM))
    yield from blocks.kept(blocks.paragraph(finding.summary))
    yield from blocks.bullets([*finding.evidence, *finding.fits])
    cost = cost_sentence(finding, level)
    yield from blocks.card([], ACCENT, WASH, [("What it costs", cost), ("What to change", finding.remedy)])
    yield from charts(finding.plots, 150)
    # A finding about memory has its evidence in its plots, and not on the path.
    if (example := finding.example) and example.path and "path" in example.tracks:
        yield from request_section(analysis, example, "A typical affected request")


def request_section(analysis: Analysis, example: Example, title: str) -> Iterator[Block]:
    yield from blocks.subheading(title)
    said = request_words(analysis, example)
    if shows_more_than_the_path(example):
        explained = "Each row is a tier's part in it, and the coloured bars are its critical path."
        yield from blocks.kept(blocks.paragraph(f"{said} {explained}", NOTE))
        yield from waterfall_drawing(example)
        said = "The same, by thread."
    explained = "The critical path shows whose work or wait it depended on at each moment."
    yield from blocks.kept(blocks.paragraph(f"{said} {explained}", NOTE))
    yield from path_drawing(example)
    yield from blocks.paragraph(path_breakdown(example), NOTE, commands=False)


def not_detected_section(analysis: Analysis) -> Iterator[Block]:
    findings = [finding for finding in analysis.findings if finding.verdict == Verdict.NOT_DETECTED]
    if findings:
        yield from blocks.heading("Looked for, and not detected")
    for finding in findings:
        plot = next(filter(_shows_a_trend, finding.plots), None)
        unmet = [
            f"{one.what}: {one.measured} (needed: {one.needed})" for one in finding.checks if not one.met
        ]
        words = [
            *blocks.subheading(finding.headline),
            *blocks.paragraph(finding.summary, BODY),
            *blocks.bullets(unmet, NOTE),
        ]
        if plot:
            drawn = [blocks.gap(6), *chart(plot, WIDTH - _BESIDE_A_PLOT - blocks.GUTTER, 125)]
            yield blocks.beside(words, drawn, _BESIDE_A_PLOT)
        else:
            yield from blocks.together(words)


def _shows_a_trend(plot: AnyPlot) -> bool:
    series = plot.series[:1] if isinstance(plot, Plot) else []
    return any(len(set(one.x)) > 1 and any(one.y) for one in series)


def cannot_tell_section(analysis: Analysis) -> Iterator[Block]:
    by_reason: dict[str, list[str]] = {}
    for finding in analysis.findings:
        if finding.verdict == Verdict.CANNOT_TELL:
            by_reason.setdefault(finding.summary, []).append(finding.headline)
    if by_reason or analysis.warnings:
        yield from blocks.heading("What the traces cannot tell")
    for reason, titles in by_reason.items():
        yield from blocks.subheading(", ".join(titles))
        yield from blocks.paragraph(reason)
    if analysis.warnings:
        yield from blocks.subheading("Warnings")
        yield from blocks.bullets(analysis.warnings)
