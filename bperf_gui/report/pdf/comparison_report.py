"""The report on a change: two studies, before and after."""

from collections.abc import Iterator

from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.kind_changes import kind_changes, kinds_table
from bperf_gui.inference.comparison.studies import Change, Comparison, LevelChange
from bperf_gui.inference.findings.finding import Table, Verdict
from bperf_gui.inference.findings.plots import AnyPlot, Part, StackedBars
from bperf_gui.inference.findings.wording import part_label
from bperf_gui.report.cells import moved_cells
from bperf_gui.report.pdf import blocks, findings
from bperf_gui.report.pdf.charts import charts
from bperf_gui.report.pdf.first_page import recording_lines
from bperf_gui.report.pdf.method import HOW, subject_facts
from bperf_gui.report.pdf.pages import Block
from bperf_gui.report.pdf.paths import path_drawing
from bperf_gui.report.pdf.text import ALARM, ALARM_WASH, BODY, CELL, GOOD, GOOD_WASH, LEAD, MUTED, NOTE, WASH
from bperf_gui.report.pdf.waterfall import shows_more_than_the_path, waterfall_drawing
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE
from bperf_gui.support.units import milliseconds, number, percent

_DIRECTIONS = {
    "faster": CELL._replace(colour=GOOD, bold=True),
    "slower": CELL._replace(colour=ALARM, bold=True),
    "same": CELL,
}
# Beyond this, the shorter request would be a sliver on the longer one's axis.
_MOST_RATIO_ON_ONE_AXIS = 25
_PARTS_DRAWN = 5


def comparison_title(comparison: Comparison) -> str:
    return f"{comparison.before.name} → {comparison.after.name}"


def comparison_report(comparison: Comparison) -> Iterator[Block]:
    loads = ", ".join(str(level.load) for level in comparison.levels) or "none"
    scope = f"Process {comparison.after.process or '(all)'} · loads in common: {loads}"
    recorded = [
        f"{label}: {recording_lines(side)[0]}"
        for label, side in (("Before", comparison.before), ("After", comparison.after))
    ]
    yield from blocks.title("Before and after", comparison_title(comparison), scope, recorded)
    yield from _outcome(comparison)
    yield from blocks.bullets(comparison.warnings, BODY._replace(colour=ALARM))
    plots: list[AnyPlot] = [plot for plot in comparison.plots if any(series.x for series in plot.series)]
    if top := comparison.top:
        plots.insert(0, _moved_chart(top))
    yield from charts(plots, height=150)
    yield from _paths(comparison)
    yield from _verdicts(comparison)
    if top:
        yield from _moved(top)
        yield from _changes(comparison.levels)
    if top and (kinds := kinds_table(kind_changes(comparison))):
        yield from blocks.heading(f"By kind of request, at load {top.load}")
        yield from blocks.table(kinds)
    yield from blocks.heading("What was analysed, and how")
    yield from blocks.paragraph(HOW)
    before, after = (_facts(side) for side in (comparison.before, comparison.after))
    rows = [[what, before[what], after[what]] for what in before]
    yield from blocks.table(Table(["", "Before", "After"], rows), (0, 1, 2), shares=(0.16, 0.42, 0.42))


def _facts(side: Analysis) -> dict[str, str]:
    return {row[0]: row[1] for row in subject_facts(side)} | {"Read from": ", ".join(side.paths)}


def _outcome(comparison: Comparison) -> list[Block]:
    if comparison.regressions:
        title, edge, wash = "A regression", ALARM, ALARM_WASH
    elif comparison.blind_spots:
        title, edge, wash = "Cannot tell" if comparison.levels else "No load in common", MUTED, WASH
    elif comparison.fixed or any(
        level.mean.direction == "faster" and not level.may_seem_faster for level in comparison.levels
    ):
        title, edge, wash = "An improvement", GOOD, GOOD_WASH
    else:
        title, edge, wash = "No change beyond noise", MUTED, WASH
    texts = [(title, LEAD._replace(bold=True, colour=edge)), (comparison.summary, LEAD)]
    if comparison.regressions:
        texts.append((f"What got worse: {'; '.join(comparison.regressions)}.", BODY))
    if comparison.levels and comparison.blind_spots:
        texts.append((f"What cannot be judged: {'; '.join(comparison.blind_spots)}.", BODY))
    remedies = [("Next to change", finding.remedy) for finding in comparison.after.detected[:1]]
    return blocks.card(texts, edge, wash, remedies)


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
        level.label,
        milliseconds(change.before_ms),
        milliseconds(change.after_ms),
        number(change.ratio),
        " to ".join(map(number, change.interval)) if change.interval else "too few requests",
        change.direction,
    ]


def _changes(levels: list[LevelChange]) -> Iterator[Block]:
    yield from blocks.heading("Latency at each load")
    rule = f"A change is “same” unless its whole interval is over {percent(RUN_TO_RUN_NOISE)} from no change."
    yield from blocks.kept(blocks.paragraph(rule, NOTE))
    columns = ["Load", "Before", "After", "After ÷ before", "95% interval", "Change"]
    for title, changes in (
        ("Mean", [level.mean for level in levels]),
        ("95th percentile", [level.tail for level in levels]),
    ):
        styles = {
            (row, len(columns) - 1): _DIRECTIONS[change.direction]
            for row, change in enumerate(changes)
            if not levels[row].flaw
        }
        yield from blocks.subheading(title)
        yield from blocks.table(Table(columns, list(map(_change_row, levels, changes))), styles=styles)


def _moved_chart(level: LevelChange) -> StackedBars:
    times = sorted(level.time_ms.items(), key=lambda part: -max(part[1]))
    looks = {
        part_label(one): group_of(one).look.label for one in (*level.before.time_ms, *level.after.time_ms)
    }
    parts = [Part(label, list(pair), looks.get(label)) for label, pair in times[:_PARTS_DRAWN]]
    if rest := [pair for _, pair in times[_PARTS_DRAWN:]]:
        parts.append(Part("everything else", [sum(side) for side in zip(*rest, strict=True)], "unknown"))
    title = f"Where the time goes at load {level.load}"
    return StackedBars(title, "", "ms for each request", ["before", "after"], parts[::-1])


def _moved(level: LevelChange) -> Iterator[Block]:
    yield from blocks.heading("Where the time moved")
    columns = [f"The mean latency at load {level.load}", "Before", "After", "Change"]
    yield from blocks.table(Table(columns, moved_cells(level)))


def _paths(comparison: Comparison) -> Iterator[Block]:
    pair = comparison.typical
    if not pair or not (pair.before.path and pair.after.path):
        return
    sides = ("Before", comparison.before, pair.before), ("After", comparison.after, pair.after)
    spans = [example.end_ns - example.start_ns for _, _, example in sides]
    one_axis = max(spans) <= _MOST_RATIO_ON_ONE_AXIS * min(spans)
    section = blocks.heading("The critical path of a typical request")
    scales = "Both are on one time scale." if one_axis else "The time scales differ."
    kind = f"Each is the median of the kind that changed most: {pair.kind}. " if pair.kind else ""
    section += blocks.paragraph(kind + scales, NOTE)
    for label, analysis, example in sides:
        section += blocks.subheading(f"{label}: {analysis.name}")
        section += blocks.paragraph(findings.request_words(analysis, example), NOTE)
        draw = waterfall_drawing if shows_more_than_the_path(example) else path_drawing
        section += draw(example, max(spans) if one_axis else None)
    yield from blocks.together(section)
