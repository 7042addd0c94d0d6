"""The report on a change: two studies, before and after."""

from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison import NOISE, Change, Comparison, LevelChange
from bperf_gui.inference.findings import Example, Table, Verdict
from bperf_gui.report.cells import signed_milliseconds
from bperf_gui.report.pdf import blocks, findings
from bperf_gui.report.pdf.charts import charts
from bperf_gui.report.pdf.method import HOW, subject_facts
from bperf_gui.report.pdf.pages import Block
from bperf_gui.report.pdf.paths import STATE_WORDS, path_drawing
from bperf_gui.report.pdf.text import ALARM, ALARM_WASH, BODY, CELL, GOOD, GOOD_WASH, LEAD, MUTED, NOTE, WASH
from bperf_gui.support.units import milliseconds, number, percent

_DIRECTIONS = {
    "faster": CELL._replace(colour=GOOD, bold=True),
    "slower": CELL._replace(colour=ALARM, bold=True),
    "same": CELL,
}
# Beyond this, the shorter request would be a sliver on the longer one's axis.
_MOST_RATIO_ON_ONE_AXIS = 25


def comparison_title(comparison: Comparison) -> str:
    return f"{comparison.before.name} → {comparison.after.name}"


def comparison_report(comparison: Comparison) -> Iterator[Block]:
    loads = ", ".join(str(level.load) for level in comparison.levels) or "none"
    scope = f"Process {comparison.after.process or '(all)'} · loads in common: {loads}"
    yield from blocks.title("Before and after", comparison_title(comparison), scope)
    yield from _outcome(comparison)
    yield from _verdicts(comparison)
    if plots := [plot for plot in comparison.plots if any(series.x for series in plot.series)]:
        yield from blocks.heading("Trends")
        yield from charts(plots, height=160)
    if comparison.levels:
        yield from _changes(comparison.levels)
        yield from _moved(comparison.levels[-1])
    yield from _paths(comparison)
    if comparison.warnings:
        yield from blocks.heading("Warnings")
        yield from blocks.bullets(comparison.warnings)
    yield from blocks.heading("What was analysed, and how")
    yield from blocks.paragraph(HOW)
    for label, side in ("Before", comparison.before), ("After", comparison.after):
        yield from blocks.table(Table([label, side.name], subject_facts(side)), words=(0, 1))


def _outcome(comparison: Comparison) -> list[Block]:
    if comparison.regressions:
        title, edge, wash = "A regression", ALARM, ALARM_WASH
    elif comparison.fixed or any(level.mean.direction == "faster" for level in comparison.levels):
        title, edge, wash = "An improvement", GOOD, GOOD_WASH
    else:
        title, edge, wash = (
            "No change beyond noise" if comparison.levels else "No load in common",
            MUTED,
            WASH,
        )
    texts = [(title, LEAD._replace(bold=True, colour=edge)), (comparison.summary, LEAD)]
    if comparison.regressions:
        texts.append((f"What got worse: {'; '.join(comparison.regressions)}.", BODY))
    return blocks.card(texts, edge, wash)


def _verdicts(comparison: Comparison) -> Iterator[Block]:
    rows, styles = [], {}
    for row, pair in enumerate(comparison.findings):
        rows.append([findings.indicator_title(pair[0])])
        for column, finding in enumerate(pair, 1):
            verdict, styles[row, column] = findings.VERDICTS[finding.verdict]
            rows[-1].append(
                f"{verdict}: {finding.headline}" if finding.verdict == Verdict.DETECTED else verdict
            )
    yield from blocks.heading("Verdicts")
    yield from blocks.table(
        Table(["Indicator", "Before", "After"], rows), (0, 1, 2), styles=styles, shares=(0.24, 0.38, 0.38)
    )


def _change_row(level: LevelChange, change: Change) -> list[str]:
    return [
        f"{level.load}{' !' if level.before.has_gaps or level.after.has_gaps else ''}",
        milliseconds(change.before_ms),
        milliseconds(change.after_ms),
        number(change.ratio),
        " to ".join(map(number, change.interval)) if change.interval else "too few requests",
        change.direction,
    ]


def _changes(levels: list[LevelChange]) -> Iterator[Block]:
    yield from blocks.heading("Response time at each load")
    rule = (
        f"A change is “same” unless its whole interval lies more than {percent(NOISE)} away from no change."
    )
    yield from blocks.kept(blocks.paragraph(rule, NOTE))
    columns = ["Load", "Before", "After", "After ÷ before", "95% interval", "Change"]
    for title, changes in (
        ("Mean", [level.mean for level in levels]),
        ("95th percentile", [level.tail for level in levels]),
    ):
        styles = {(row, len(columns) - 1): _DIRECTIONS[one.direction] for row, one in enumerate(changes)}
        yield from blocks.subheading(title)
        yield from blocks.table(Table(columns, list(map(_change_row, levels, changes))), styles=styles)
    if any(level.before.has_gaps or level.after.has_gaps for level in levels):
        yield from blocks.paragraph(findings.LOSS_NOTE, NOTE)


def _moved(level: LevelChange) -> Iterator[Block]:
    parts = [(STATE_WORDS[state], times) for state, times in level.path_ms.items()]
    rows = [
        [what, milliseconds(old), milliseconds(new), signed_milliseconds(new - old)]
        for what, (old, new) in [*parts, ("of all this, in other threads", level.elsewhere_ms)]
    ]
    yield from blocks.heading("Where the time moved")
    yield from blocks.table(
        Table([f"The mean critical path at load {level.load}", "Before", "After", "Change"], rows)
    )


def _typical(analysis: Analysis, indicators: list[str]) -> Example | None:
    """The example of the first of these indicators that has a path at the heaviest load."""
    examples = [one for id_ in indicators if (one := analysis.finding(id_).example) and one.path]
    return max(examples, key=lambda example: analysis.run(example.run).load, default=None)


def _paths(comparison: Comparison) -> Iterator[Block]:
    indicators = [before.id for before, _ in comparison.findings]
    sides = [
        (label, analysis, example)
        for label, analysis in (("Before", comparison.before), ("After", comparison.after))
        if (example := _typical(analysis, indicators))
    ]
    if not sides:
        return
    spans = [example.end_ns - example.start_ns for _, _, example in sides]
    one_axis = max(spans) <= _MOST_RATIO_ON_ONE_AXIS * min(spans)
    section = blocks.heading("The critical path of a typical request")
    if sides[1:]:
        section += blocks.paragraph(
            "Both are on one time scale." if one_axis else "The time scales differ.", NOTE
        )
    for label, analysis, example in sides:
        section += blocks.subheading(f"{label}: {analysis.name}")
        section += blocks.paragraph(findings.request_words(analysis, example), NOTE)
        section += path_drawing(example, max(spans) if one_axis else None)
    yield from blocks.together(section)
