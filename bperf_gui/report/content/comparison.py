"""The report on a change: two studies, before and after."""

from collections.abc import Iterator, Sequence

from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.kind_changes import KindChange, kind_changes
from bperf_gui.inference.comparison.studies import Change, Comparison, LevelChange
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.findings.plots import Part, Plot, Series, StackedBars
from bperf_gui.inference.findings.wording import listed, part_label
from bperf_gui.names.brief import brief
from bperf_gui.report.change_words import gain_sentence, latency_sentences, verdict_sentences
from bperf_gui.report.content import method
from bperf_gui.report.content.requests import shown_request
from bperf_gui.report.document import (
    VERDICT_WORDS,
    Answer,
    Chapter,
    Document,
    Section,
    Table,
    Tone,
    capitalised,
    facts_of,
    joined,
)
from bperf_gui.report.findings.topics import TOPICS, headline_of, words_of
from bperf_gui.report.regressions import (
    blind_spots_of,
    comparison_warnings,
    level_label,
    regressions_of,
    slowdown_words,
)
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE
from bperf_gui.support.units import milliseconds, number, percent

_DIRECTIONS = {"faster": "▼ faster", "slower": "▲ slower", "same": "same"}
# Beyond this, the shorter request would be a sliver on the longer one's axis.
_MOST_RATIO_ON_ONE_AXIS = 25
_PARTS_DRAWN, _PARTS_LISTED, _LEAST_PART = 5, 8, 0.005


def comparison_document(comparison: Comparison, level: LevelChange | None = None) -> Document:
    """`level` is the one whose time is taken apart, by default the heaviest."""
    before, after, level = comparison.before, comparison.after, level or comparison.top
    loads = [str(change.load) for change in comparison.levels]
    only = f", only {brief(after.kind)}" if after.kind else ""
    at = f"at load {listed(loads)}" if loads else "with no load in common"
    sides = ("Before", before), ("After", after)
    return Document(
        "Before and after",
        f"{before.name} → {after.name}",
        f"{after.program or 'All processes'}{only}, {at}",
        [_answer(comparison)],
        _moved_chart(level) if level else None,
        [
            f"{side.name} is judged by changed thresholds: {', '.join(changes.values())}."
            for _, side in sides
            if (changes := side.thresholds.changes())
        ],
        comparison_warnings(comparison),
        list(_evidence(comparison, level)),
        appendix=[_verdicts(comparison), _method(comparison)],
        origin=[f"{label}: {origin}" for label, side in sides if (origin := method.origin_of(side))],
        lossy_loads=frozenset(level.load for _, side in sides for level in side.levels if level.has_gaps),
    )


def _answer(comparison: Comparison) -> Answer:
    after, blind_spots = comparison.after, blind_spots_of(comparison)
    if regressions_of(comparison):
        tone, kind = Tone.ALARM, "A regression"
    elif blind_spots:
        tone, kind = Tone.MUTED, "Cannot tell" if comparison.levels else "No load in common"
    elif any(
        "slower" in (level.mean.direction, level.tail.direction)
        for level in comparison.levels
        if not level.may_seem_slower
    ):
        tone, kind = Tone.MUTED, "Slower, within what is allowed"
    elif comparison.fixed or any(
        level.mean.direction == "faster" and not level.may_seem_faster for level in comparison.levels
    ):
        tone, kind = Tone.GOOD, "An improvement"
    else:
        tone, kind = Tone.MUTED, "No change beyond noise"
    facts = facts_of(
        ("Findings", joined(*verdict_sentences(comparison))),
        ("Worse", _sentence(list(slowdown_words(comparison)))),
        ("Predicted", gain_sentence(comparison.predicted) if comparison.predicted else ""),
        ("Next fix", next((words_of(after, finding).remedy for finding in after.detected), "")),
        ("Not judged", _sentence(blind_spots) if comparison.levels else ""),
    )
    title = joined(*latency_sentences(comparison)) or f"The latencies cannot be compared: {blind_spots[0]}."
    return Answer(tone, kind, title, facts)


def _sentence(clauses: Sequence[str]) -> str:
    """One that begins with a name keeps that as it is."""
    text = "; ".join(clauses)
    return text and f"{capitalised(text) if text.startswith(('the ', 'no ', 'load ')) else text}."


def _evidence(comparison: Comparison, level: LevelChange | None) -> Iterator[Chapter]:
    if not level or not comparison.top:
        return
    rows = [
        [level_label(change), *_change_cells(change.mean), *_change_cells(change.tail)]
        for change in comparison.levels
    ]
    rule = (
        "In brackets: the ratio's 95% interval. "
        f"A change counts only if all of it lies more than {percent(RUN_TO_RUN_NOISE)} from 1."
    )
    table = Table(["Load", "Mean", "Ratio", "Change", "95th percentile", "Ratio", "Change"], rows)
    plots = [
        plot
        for plot in _plots(comparison.before, comparison.after)
        if any(series.x for series in plot.series)
    ]
    yield Chapter(
        "levels", "Latency at each load", [Section("levels", plots=plots, table=table, notes=[rule])]
    )
    yield Chapter("moved", f"Where the time moved, at load {level.load}", [_moved_section(level)])
    if kinds := kind_changes(comparison):
        table = Table(["Kind", "Share", "Mean", "Ratio", "Change"], list(map(_kind_cells, kinds)))
        title = f"Each kind of request, at load {comparison.top.load}"
        yield Chapter("kinds", title, [Section("kinds", table=table)])
    yield from _requests(comparison)


def _plots(before: Analysis, after: Analysis) -> list[Plot]:
    def overlaid(title: str, unit: str, figure: str) -> Plot:
        series = []
        for label, side in ("before", before), ("after", after):
            levels = [level.succeeded for level in side.levels if level.succeeded.latency]
            values = [
                level.throughput if figure == "throughput" else getattr(level.latency, figure)
                for level in levels
            ]
            series.append(Series(label, [float(level.load) for level in levels], values))
        return Plot(title, "Load", unit, series)

    return [
        overlaid("Mean latency", "ms", "mean"),
        overlaid("95th percentile", "ms", "p95"),
        overlaid("Throughput", "Requests/s", "throughput"),
    ]


def _ratio(change: Change) -> str:
    within = " ({} to {})".format(*map(number, change.interval)) if change.interval else ""
    return f"×{number(change.ratio)}{within}"


def _change_cells(change: Change) -> list[str]:
    times = f"{milliseconds(change.before_ms)} → {milliseconds(change.after_ms)}"
    return [times, _ratio(change), _DIRECTIONS[change.direction] if change.interval else "too few"]


def _kind_cells(change: KindChange) -> list[str]:
    sides, mean = (change.before, change.after), change.mean
    if not (change.before and change.after):
        verdict = "gone" if change.before else "new"
    elif not mean:
        verdict = f"{percent(change.before.failed_share)} → {percent(change.after.failed_share)} fail"
    else:
        verdict = _DIRECTIONS[mean.direction] if mean.interval else "too few"
    return [
        brief(change.names[0] or change.names[1] or ""),
        " → ".join(percent(side.share) if side else "–" for side in sides),
        " → ".join(milliseconds(side.latency.mean) if side else "–" for side in sides),
        _ratio(mean) if mean else "–",
        verdict,
    ]


def _moved_section(level: LevelChange) -> Section:
    """Each part of the latency before and after; the largest change first."""
    whole = max(level.mean.before_ms, level.mean.after_ms)
    parts = [part for part in level.time_ms.items() if max(part[1]) >= _LEAST_PART * whole][:_PARTS_LISTED]
    if rest := [times for label, times in level.time_ms.items() if label not in dict(parts)]:
        parts.append(("everything else", (sum(old for old, _ in rest), sum(new for _, new in rest))))

    def signed(change: float) -> str:
        return ("+" if change > 0 else "−" if change else "") + milliseconds(abs(change))

    rows = [[label, milliseconds(old), milliseconds(new), signed(new - old)] for label, (old, new) in parts]
    return Section("moved", table=Table(["For each request", "Before", "After", "Change"], rows))


def _moved_chart(level: LevelChange) -> StackedBars:
    times = sorted(level.time_ms.items(), key=lambda part: -max(part[1]))
    looks = {
        part_label(resource): group_of(resource).look.label
        for resource in (*level.before.time_ms, *level.after.time_ms)
    }
    parts = [Part(label, list(pair), looks.get(label)) for label, pair in times[:_PARTS_DRAWN]]
    if rest := [pair for _, pair in times[_PARTS_DRAWN:]]:
        parts.append(Part("everything else", [sum(side) for side in zip(*rest, strict=True)], "unknown"))
    title = f"Where the time goes at load {level.load}"
    return StackedBars(title, "", "ms for each request", ["before", "after"], parts[::-1])


def _requests(comparison: Comparison) -> Iterator[Chapter]:
    pair = comparison.typical
    if not pair or not (pair.before.path and pair.after.path):
        return
    sides = ("Before", comparison.before, pair.before), ("After", comparison.after, pair.after)
    spans = [example.end_ns - example.start_ns for _, _, example in sides]
    span = max(spans) if max(spans) <= _MOST_RATIO_ON_ONE_AXIS * min(spans) else None
    sections = [
        Section(label.lower(), requests=[shown_request(analysis, label, example, span)])
        for label, analysis, example in sides
    ]
    note = joined(
        pair.kind and f"Each is the median of the kind that changed most: {pair.kind}.",
        "Both are on one time scale." if span else "The time scales differ.",
    )
    yield Chapter("requests", "A typical request", [sections[0], sections[1]._replace(notes=[note])])


def _verdicts(comparison: Comparison) -> Chapter:
    def verdict(side: Analysis, finding: Finding) -> str:
        words = VERDICT_WORDS[finding.verdict]
        return f"{words}: {headline_of(side, finding)}" if finding.is_detected else words

    rows = [
        [TOPICS[before.id].title, verdict(comparison.before, before), verdict(comparison.after, after)]
        for before, after in comparison.findings
    ]
    section = Section("verdicts", table=Table(["Indicator", "Before", "After"], rows), text_columns=3)
    return Chapter("verdicts", "Verdicts", [section], "Each indicator's, before and after.")


def _method(comparison: Comparison) -> Chapter:
    before, after = (method.subject_facts(side) for side in (comparison.before, comparison.after))
    rows = [[what, before[what], after[what]] for what in before if before[what] or after[what]]
    table = Table(["Study", "Before", "After"], rows)
    section = Section("subject", sentences=[method.HOW], table=table, text_columns=3)
    return Chapter("method", method.TITLE, [section], "The traces, the process and the request rule.")
