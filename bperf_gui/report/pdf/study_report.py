"""The report on one study: the findings for anyone, then the evidence for an engineer."""

from collections.abc import Iterator, Sequence

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings import Finding, Table, Verdict
from bperf_gui.inference.indicator import plot_by_load
from bperf_gui.inference.levels import Level
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report import suspects as words
from bperf_gui.report.cells import LEVEL_COLUMNS, level_cells, lost_text
from bperf_gui.report.pdf import blocks, findings
from bperf_gui.report.pdf.charts import chart, charts
from bperf_gui.report.pdf.flames import flame_section
from bperf_gui.report.pdf.method import method_section
from bperf_gui.report.pdf.pages import HEIGHT, NEW_PAGE, Block, height_of
from bperf_gui.report.pdf.projections import HEADINGS, projections
from bperf_gui.report.pdf.text import (
    ALARM,
    ALARM_WASH,
    BODY,
    CELL,
    COLUMN_HEAD,
    GOOD,
    GOOD_WASH,
    LEAD,
    MUTED,
    NOTE,
    WASH,
)
from bperf_gui.study.flames import Titled
from bperf_gui.support.units import milliseconds, number, plural

_CARD_TITLE = LEAD._replace(bold=True)
_MOST_SUSPECTS, _MOST_SUSPECT_PLOTS = 10, 2


def study_report(
    analysis: Analysis, suspects: Ranking | None, flames: Sequence[Titled] = ()
) -> Iterator[Block]:
    first, levels = _first_page(analysis, suspects), list(_levels(analysis))
    levels_fit = height_of(first + levels) <= HEIGHT
    yield from first + levels * levels_fit
    if height_of(first) <= HEIGHT:
        yield NEW_PAGE
    for place, finding in enumerate(analysis.detected, 1):
        yield from findings.detected_section(analysis, place, finding)
    for title, flame in flames:
        yield from flame_section(title, flame)
    if not levels_fit:
        yield from levels
    yield from _projections(analysis)
    if suspects:
        yield from blocks.together(list(_suspects(suspects)))
    yield from findings.not_detected_section(analysis)
    yield from findings.cannot_tell_section(analysis)
    yield from blocks.together(list(method_section(analysis)))


def _first_page(analysis: Analysis, suspects: Ranking | None) -> list[Block]:
    page = blocks.title("Performance report", analysis.name, _scope(analysis))
    served = [level for level in analysis.levels if level.response]
    page += blocks.paragraph(f"{_tally(analysis)} {_scaling(served)}".strip(), LEAD)
    page.append(blocks.gap(6))
    for place, finding in enumerate(analysis.detected, 1):
        page += _card(place, finding)
    if not analysis.detected:
        page += _all_clear(analysis)
    if suspects and not analysis.detected and (sentence := words.summary(suspects)):
        page += blocks.paragraph(f"First suspect: {sentence[0].lower()}{sentence[1:]}")
    if lossy := [str(level.load) for level in analysis.levels if level.has_gaps]:
        caution = f"Events were lost at load {', '.join(lossy)}, so the figures there are incomplete."
        page += blocks.paragraph(caution, BODY._replace(colour=ALARM))
    overview = _at_a_glance(analysis, served)
    return page + overview if height_of(page + overview) <= HEIGHT else page


def _scope(analysis: Analysis) -> str:
    loads = [level.load for level in analysis.levels]
    levels = f"{len(loads)} load levels from {loads[0]} to {loads[-1]}" if loads[1:] else f"load {loads[0]}"
    process = f"Process {analysis.process}" if analysis.process else "All processes"
    return f"{process} · {levels} · {plural(sum(run.requests for run in analysis.runs), 'request')}"


def _tally(analysis: Analysis) -> str:
    count = len(analysis.detected)
    if count > 1:
        return f"{count} problems were found; the costliest comes first."
    return "One problem was found." if count else ""


def _scaling(served: Sequence[Level]) -> str:
    if not served:
        return "No requests were found in the traces."
    (light, light_ms), (heavy, heavy_ms) = ((one, _mean(one)) for one in (served[0], served[-1]))
    if light is heavy:
        return (
            f"At load {light.load} a request takes {milliseconds(light_ms)} on average, and "
            f"{number(light.throughput)} are served a second."
        )
    return (
        f"As the load goes from {light.load} to {heavy.load}, the mean response time goes from "
        f"{milliseconds(light_ms)} to {milliseconds(heavy_ms)}, and throughput from "
        f"{number(light.throughput)} to {number(heavy.throughput)} requests a second."
    )


def _mean(level: Level) -> float:
    return level.response.mean if level.response else 0.0


def _card(place: int, finding: Finding) -> list[Block]:
    texts = [(f"{place}. {finding.headline}", _CARD_TITLE._replace(colour=ALARM)), (finding.summary, BODY)]
    if finding.cost_ms:
        cost = f"Cost: about {milliseconds(finding.cost_ms)} of each request at the heaviest load."
        texts.append((cost, BODY._replace(bold=True)))
    return blocks.card([*texts, (f"What to do: {finding.remedy}", BODY)], ALARM, ALARM_WASH)


def _all_clear(analysis: Analysis) -> list[Block]:
    untold = [finding for finding in analysis.findings if finding.verdict == Verdict.CANNOT_TELL]
    clear = len(analysis.findings) - len(untold)
    named = ", ".join(finding.headline.lower() for finding in untold)
    rest = f" The traces cannot tell about: {named}. “What could not be told” says why."
    ruled_out = f"{clear} of the {len(analysis.findings)} indicators found nothing." + rest * bool(untold)
    if clear >= len(untold):
        title = ("No antipattern was detected", _CARD_TITLE._replace(colour=GOOD))
        return blocks.card([title, (ruled_out, BODY)], GOOD, GOOD_WASH)
    reasons = [finding.summary for finding in untold]
    texts = [ruled_out] * bool(clear) + [max(reasons, key=reasons.count)]
    title = ("These traces cannot settle it", _CARD_TITLE)
    return blocks.card([title, *((text, BODY) for text in texts)], MUTED, WASH)


def _at_a_glance(analysis: Analysis, served: Sequence[Level]) -> list[Block]:
    rows = [[findings.indicator_title(one), findings.VERDICTS[one.verdict][0]] for one in analysis.findings]
    styles = {(row, 1): findings.VERDICTS[one.verdict][1] for row, one in enumerate(analysis.findings)}
    table = Table(["Indicator", "Verdict"], rows)
    if len(served) < 2:
        return [
            *blocks.heading("At a glance"),
            *blocks.table(table, (0, 1), styles=styles, shares=(0.3, 0.7)),
        ]
    verdicts = [blocks.gap(3), *blocks.table(table, (0, 1), styles, shares=(0.6, 0.4))]
    times: dict[str, Sequence[float]] = {
        "mean": [_mean(level) for level in served],
        "95th percentile": [level.response.p95 for level in served if level.response],
    }
    trend = chart(plot_by_load("Response time", "ms", served, times))
    return [*blocks.heading("At a glance"), blocks.beside(verdicts, trend)]


def _levels(analysis: Analysis) -> Iterator[Block]:
    rows = [[*level_cells(one), lost_text(one.lost_events, one.has_gaps)] for one in analysis.levels]
    load = "Measured load" if analysis.loads_measured else "Load"
    columns = [load, *LEVEL_COLUMNS, "Lost events"]
    marked = CELL._replace(colour=ALARM, bold=True)
    styles = {(at, len(columns) - 1): marked for at, level in enumerate(analysis.levels) if level.has_gaps}
    yield from blocks.heading("Response time at each load")
    yield from blocks.table(Table(columns, rows), styles=styles)
    if styles:
        yield from blocks.paragraph(findings.LOSS_NOTE, NOTE)


def _projections(analysis: Analysis) -> Iterator[Block]:
    """Of the heaviest level in full, beside the lightest one's means."""
    levels = [level for level in analysis.levels if level.requests] or analysis.levels
    light, heavy = levels[0], levels[-1]
    yield from blocks.heading("Execution, memory and messaging")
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


def _suspects(ranking: Ranking) -> Iterator[Block]:
    yield from blocks.heading("Suspects")
    sentence, notes = words.summary(ranking), ranking.notes
    if lead := [sentence] if sentence else notes[:1]:
        yield from blocks.paragraph(lead[0], BODY._replace(bold=bool(sentence)))
    if shown := min(sum(one.score > 0 for one in ranking.suspects), _MOST_SUSPECTS):
        counted = f"{number(ranking.slow_requests)} of {plural(ranking.requests, 'request')} are slow."
        score = f"The score is the signal to noise of {ranking.variant.description}."
        yield from blocks.paragraph(f"{ranking.slow_means} {counted} {score} {words.HOW_TO_READ}")
        yield from blocks.table(words.suspects_table(ranking, shown), (0, *words.WORD_COLUMNS))
        plotted = [one for one in ranking.suspects if one.stands_out] or ranking.suspects[:1]
        yield from charts([one.plot for one in plotted[:_MOST_SUSPECT_PLOTS] if one.plot])
    for note in (note for note in notes if note not in lead):
        yield from blocks.paragraph(note, NOTE)
