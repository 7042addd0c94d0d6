"""The report on one study: page 1 for anyone, then the evidence for an engineer, and the tables last."""

from collections.abc import Iterator, Sequence

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import ID, queues_of
from bperf_gui.inference.findings.plots import AnyPlot, Graph
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report import suspects as words
from bperf_gui.report.overview.study import Overview, overview_of
from bperf_gui.report.pdf import blocks, findings
from bperf_gui.report.pdf.charts import charts
from bperf_gui.report.pdf.first_page import first_page, first_plots, has_requests
from bperf_gui.report.pdf.flames import flame_section
from bperf_gui.report.pdf.method import method_section
from bperf_gui.report.pdf.pages import HEIGHT, NEW_PAGE, Block, height_of
from bperf_gui.report.pdf.tables import tables_section
from bperf_gui.report.pdf.text import BODY, NOTE
from bperf_gui.report.pdf.waterfall import shows_more_than_the_path
from bperf_gui.study.flames import Titled
from bperf_gui.support.units import number, plural

_MOST_SUSPECT_PLOTS = 2


def study_report(
    analysis: Analysis, suspects: Ranking | None, flames: Sequence[Titled] = ()
) -> Iterator[Block]:
    overview, predicted = overview_of(analysis), None
    if any(finding.id == ID and finding.resources for finding in analysis.findings):
        from bperf_gui.inference.prediction.outlook import outlook

        predicted = outlook(analysis)
    first = first_page(
        analysis, overview, suspects, predicted.paragraph if predicted and predicted.plots else ""
    )
    yield from first
    if analysis.detected and height_of(first) <= HEIGHT:
        yield NEW_PAGE
    for incident, _ in analysis.incidents:
        if incident.example:
            yield from findings.request_section(analysis, incident.example, "A request of the incident")
    for place, finding in enumerate(analysis.detected, 1):
        yield from findings.detected_section(analysis, overview.level, place, finding)
        if finding.resources and predicted:
            yield from blocks.subheading("What the change would gain")
            yield from [] if predicted.plots else blocks.paragraph(predicted.paragraph)
            yield from charts(predicted.plots, 150)
    yield from _overview(analysis, overview)
    for title, flame in flames:
        yield from flame_section(title, flame)
    if suspects and suspects.requests and has_requests(overview):
        yield from blocks.together(list(_suspects(suspects)))
    yield from findings.not_detected_section(analysis)
    yield from findings.cannot_tell_section(analysis)
    yield from tables_section(analysis, overview, predicted.fixes if predicted else None, suspects)
    yield from blocks.together(list(method_section(analysis)))


def _overview(analysis: Analysis, overview: Overview) -> Iterator[Block]:
    """What page 1 and the findings have not shown."""
    run, shown = overview.level.main, first_plots(analysis, overview)
    plots: list[AnyPlot] = [plot for plot in overview.plots if not any(plot is one for one in shown)]
    # A map of the clients and one program says nothing new.
    plots = [plot for plot in plots if not isinstance(plot, Graph) or len(plot.nodes) > 2]
    body = blocks.paragraph(" ".join(overview.sentences)) if analysis.detected or analysis.incidents else []
    body += charts(plots, 150)
    has_a_path = any(one.example and "path" in one.example.tracks for one in analysis.detected)
    example = queues_of(run).example if overview.resources and not has_a_path else None
    if example and shows_more_than_the_path(example):
        body += findings.request_section(analysis, example, "A typical request")
    for section in overview.sections:
        if section.plots or (section.sentences and not section.table):
            said = [block for sentence in section.sentences for block in blocks.paragraph(sentence)]
            body += [*(blocks.subheading(section.title) if said else []), *said, *charts(section.plots, 150)]
    if body:
        yield from blocks.heading(f"Overview at load {run.load}" if analysis.levels[1:] else "Overview")
        yield from body


def _suspects(ranking: Ranking) -> Iterator[Block]:
    yield from blocks.heading("Suspects")
    sentence, notes = words.summary(ranking), ranking.notes
    if lead := [sentence] if sentence else notes[:1]:
        yield from blocks.paragraph(lead[0], BODY._replace(bold=bool(sentence)))
    if plotted := [one.plot for one in ranking.suspects if one.stands_out and one.plot]:
        counted = f"{number(ranking.slow_requests)} of {plural(ranking.requests, 'request')} are slow."
        yield from blocks.paragraph(f"{ranking.slow_means} {counted}")
        yield from charts(plotted[:_MOST_SUSPECT_PLOTS], 150)
    for note in (note for note in notes if note not in lead):
        yield from blocks.paragraph(note, NOTE)
