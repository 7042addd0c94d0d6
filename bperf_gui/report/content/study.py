"""The report on one study: the answers, their evidence, and an appendix with all the rest."""

from collections.abc import Iterator

from bperf_gui.behaviour.flames.tree import ROOT, Flame, FrameRole
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.findings.finding import Example, Finding
from bperf_gui.inference.findings.plots import AnyPlot, Plot
from bperf_gui.inference.findings.wording import time_title
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.names.brief import brief
from bperf_gui.report import suspects as suspect_words
from bperf_gui.report.cells import levels_table, reported
from bperf_gui.report.content.answers import INCIDENTS_TOLD, answers_of, closing, worst_incidents
from bperf_gui.report.content.material import Material
from bperf_gui.report.content.method import method_chapter, origin_of
from bperf_gui.report.content.requests import shown_request
from bperf_gui.report.document import Chapter, Document, Section, ShownRequest, Table, joined
from bperf_gui.report.findings.figures import plot_by_load
from bperf_gui.report.findings.topics import words_of
from bperf_gui.report.findings.words import Words
from bperf_gui.report.flames.layout import time_of
from bperf_gui.report.hosts import hosts_sentence
from bperf_gui.report.overview.incidents import incidents_section
from bperf_gui.report.overview.projections import projection_sections
from bperf_gui.report.overview.study import Overview, overview_of
from bperf_gui.support.units import duration, number, plural

WordsById = dict[str, Words]

_FINDINGS_WITH_EVIDENCE = 2
_MOST_SUSPECTS, _MOST_SUSPECT_PLOTS = 10, 2
_LOSS_NOTE = "! Events were lost at this load; that time counts as unknown."
_FLAME_NOTE = (
    "Each frame is called by the one above it, and is as wide as its time. Below a pink frame the path "
    "goes on in the thread or the tier that is waited for."
)
_APPENDIX = {
    "time": ("Tiers and resources", ("time", "spread", "tiers", "resources")),
    "more-requests": ("More on the requests", ("endpoints", "queries", "held-up", "slow", "failed-calls")),
    "clients": ("The load tester", ("clients",)),
    "machine": ("The machine", ("wait-for", "cpus", "code")),
    "counters": ("What was not seen, or set aside", ("counters",)),
}


def study_document(analysis: Analysis, material: Material = Material()) -> Document:  # noqa: B008
    overview = overview_of(analysis)
    words = {finding.id: words_of(analysis, finding) for finding in analysis.findings}
    chart = _chart(analysis, overview, words)
    evidence = list(_evidence(analysis, overview, words, material, chart))
    told = {section.id for chapter in evidence for section in chapter.sections}
    return Document(
        "Performance report",
        analysis.name,
        _scope(analysis, overview),
        answers_of(analysis, overview, material.gain.answer, material.suspects),
        chart,
        _cautions(analysis),
        analysis.warnings,
        evidence,
        closing(analysis),
        [
            chapter
            for chapter in _appendix(analysis, overview, words, material, chart, told)
            if chapter.sections
        ],
        [_check(finding, words[finding.id]) for finding in analysis.findings if not finding.is_detected],
        list(filter(None, [origin_of(analysis), hosts_sentence(analysis.levels)])),
        lossy_loads=frozenset(level.load for level in analysis.levels if level.has_gaps),
    )


def _scope(analysis: Analysis, overview: Overview) -> str:
    loads, requests = [level.load for level in analysis.levels], sum(run.requests for run in analysis.runs)
    at = f"{len(loads)} loads from {loads[0]} to {loads[-1]}" if loads[1:] else f"load {loads[0]}"
    if not overview.has_requests:
        subject = analysis.program if overview.level.main.is_inseparable else "The whole machine"
        return f"{subject}, at {at}" if loads[1:] else f"{subject}, in one trace"
    only = f", only {brief(analysis.kind)}" if analysis.kind else ""
    return f"{plural(requests, 'request')} of {analysis.program or 'all processes'}{only}, at {at}"


def _cautions(analysis: Analysis) -> list[str]:
    said = []
    if lossy := [str(level.load) for level in analysis.levels if level.has_gaps]:
        said.append(f"Events were lost at load {', '.join(lossy)}, so the figures there are incomplete.")
    if changes := analysis.thresholds.changes():
        said.append(f"These verdicts go by changed thresholds: {', '.join(changes.values())}.")
    return said


def _chart(analysis: Analysis, overview: Overview, words: WordsById) -> AnyPlot | None:
    """The one that shows the first answer best."""
    first = next(iter(analysis.detected), None)
    shows_the_queue = first and first.resources and overview.has_requests and not analysis.queues_in_front
    if first and words[first.id].plots and not shows_the_queue:
        return words[first.id].plots[0]
    for incident, run in [] if first else worst_incidents(analysis)[:1]:
        title = f"{time_title(run.has_arrivals)} of requests, through the trace"
        return Plot(title, "Time (s)", "ms", [incident.points], by_load=False)
    return overview.chart


def _evidence(
    analysis: Analysis, overview: Overview, words: WordsById, material: Material, chart: AnyPlot | None
) -> Iterator[Chapter]:
    if analysis.incidents[INCIDENTS_TOLD:]:
        yield Chapter("incidents", "All incidents", [incidents_section(analysis.incidents)])
    for finding in analysis.detected[:_FINDINGS_WITH_EVIDENCE]:
        said = words[finding.id]
        plots = [plot for plot in said.plots if plot is not chart]
        gain = [material.gain.evidence] if finding.resources and material.gain.evidence else []
        sentences = [*said.further, *said.evidence, *gain]
        if sentences or plots:
            section = Section(finding.id, sentences=sentences, plots=plots)
            yield Chapter(finding.id, f"Evidence: {said.headline}", [section])
    if overview.has_requests or any(level.requests or level.clients for level in analysis.levels[1:]):
        yield _levels(analysis, overview)
    for section in overview.sections:
        is_mix = section.id in ("endpoints", "kinds") and section.table and section.table.rows[1:]
        if is_mix or (section.id in ("wait-for", "cpus", "code") and not overview.has_requests):
            yield Chapter(
                section.id, _at_load(section.title, analysis, overview), [section._replace(title="")]
            )
    if requests := _requests(analysis, overview, words, material):
        yield Chapter("requests", "Where a request's time goes", [Section("requests", requests=requests)])
    if "stacks" in overview.level.main.recorded:
        yield from _flames(material, "flame", "Flame graph", folded=True)


def _at_load(title: str, analysis: Analysis, overview: Overview) -> str:
    return f"{title}, at load {overview.level.load}" if analysis.levels[1:] else title


def _levels(analysis: Analysis, overview: Overview) -> Chapter:
    """A blamed resource brings plots of its own."""
    served = [level for level in analysis.levels if reported(level).mean is not None]
    title, plots = time_title(overview.level.has_arrivals or overview.level.goes_by_clients), []
    if served[1:] and not analysis.detected:
        figures = [reported(level) for level in served]
        times = {"mean": [figure.mean or 0 for figure in figures]}
        if all(figure.p95 is not None for figure in figures):
            times["95th percentile"] = [figure.p95 or 0 for figure in figures]
        rates = {"measured": [figure.per_second or 0 for figure in figures]}
        plots = [
            plot_by_load(title, "ms", served, times),
            plot_by_load("Throughput", "Requests/s", served, rates),
        ]
    notes = [_LOSS_NOTE] if any(level.has_gaps for level in analysis.levels) else []
    if any(level.goes_by_clients for level in served):
        notes.append("Requests share their connections, so these times are the load tester's.")
    elif succeeded := [run.without_failures for run in analysis.runs if run.without_failures]:
        is_mixed = any(run.latency_has_failures for run in succeeded)
        what = "The rate leaves" if is_mixed else "The times and the rate leave"
        notes.append(f"{what} out the requests that failed.")
    elif not overview.level.has_arrivals:
        notes.append("Arrivals are not seen, so these times leave out any wait before a request begins.")
    table = levels_table(analysis.levels, analysis.loads_measured)
    section = Section("levels", plots=plots, table=table, text_columns=0, notes=notes)
    return Chapter("levels", f"{title} at each load" if analysis.levels[1:] else title, [section])


def _requests(
    analysis: Analysis, overview: Overview, words: WordsById, material: Material
) -> list[ShownRequest]:
    """Those that show an answer come first."""
    if not material.requests:
        return []
    examples: list[tuple[str, Example | None]] = [
        (
            f"Typical of “{words[finding.id].antipattern}”"
            if analysis.detected[1:]
            else "Typical of the problem",
            finding.example,
        )
        for finding in analysis.detected
    ]
    examples += [("In the incident", incident.example) for incident, _ in worst_incidents(analysis)[:1]]
    if not examples and any(full.is_limit for full in overview.resources):
        examples.append(("One that queues", queues_of(overview.level.main).example))
    # A finding about memory has its evidence in its plots, and not on the path.
    return [
        shown_request(analysis, title, example)
        for title, example in (*examples, *material.requests)
        if example and example.path and "path" in example.tracks
    ]


def _has_own_code(flame: Flame) -> bool:
    return bool(flame.with_roles(FrameRole.PROGRAM, FrameRole.SERVER).any())


def _flames(material: Material, key: str, heading: str, folded: bool) -> Iterator[Chapter]:
    """Without a function of the program, its libraries' are all that there is to go by."""
    sections = []
    for title, flame in material.flames:
        notes = [_FLAME_NOTE, *flame.notes]
        if folded and _has_own_code(flame):
            flame = flame.without(FrameRole.RUNTIME, FrameRole.LIBRARY, FrameRole.UNNAMED)
            notes[0] += " The time of libraries, runtimes and nameless frames goes to their callers."
        if flame.total[ROOT] > flame.total_before[ROOT]:
            whole = duration(flame.total[ROOT]) if flame.own_before is None else time_of(flame, ROOT)
            sections.append(Section(key, f"{title}: {whole}", flame=flame, notes=notes))
    if sections:
        yield Chapter(key, heading, sections, "Where the time goes, by caller.")


def _appendix(
    analysis: Analysis,
    overview: Overview,
    words: WordsById,
    material: Material,
    chart: AnyPlot | None,
    told: set[str],
) -> Iterator[Chapter]:
    """`told` are the sections that the evidence has."""
    for finding in analysis.detected:
        sections = _verdict_sections(words[finding.id], with_evidence=finding.id not in told)
        title = f"How it was judged: {words[finding.id].headline}"
        yield Chapter(f"{finding.id}-verdict", title, sections, "Its conditions, and its figures.")
    if (outlook := material.outlook) and analysis.levels[1:]:
        section = Section("gain", "", [outlook.paragraph], outlook.plots, outlook.fixes)
        yield Chapter("gain", "What each change would gain", [section], "As a model of the service predicts.")
    for key, (title, wanted) in _APPENDIX.items():
        sections = [
            section._replace(plots=[plot for plot in section.plots if plot is not chart])
            for section in overview.sections
            if section.id in wanted and section.id not in told
        ]
        gist = joined(*(f"{section.title}." for section in sections if section.title not in ("", title)))
        sections = [section._replace(title="") if section.title == title else section for section in sections]
        title = title if key == "clients" else _at_load(title, analysis, overview)
        yield Chapter(key, title, sections, gist)
    if "flame" not in told:
        yield from _flames(material, "flame", "Flame graph", folded=False)
    elif any(_has_own_code(flame) for _, flame in material.flames):
        yield from _flames(material, "whole-flame", "Flame graph with libraries and runtimes", folded=False)
    if overview.has_requests:
        if material.suspects and material.suspects.requests:
            yield _suspects(material.suspects)
        title = _at_load("Execution, memory and messaging", analysis, overview)
        yield Chapter("projections", title, projection_sections(analysis.levels), "For each request.")
    yield method_chapter(analysis)


def _verdict_sections(words: Words, with_evidence: bool) -> list[Section]:
    sentences = [
        *((*words.further, *words.evidence) if with_evidence else ()),
        *words.stacks,
        *words.fits,
    ]
    plots = words.plots if with_evidence else ()
    conditions = [
        [check.what, check.measured, check.needed, "yes" if check.met else "no"] for check in words.conditions
    ]
    sections = []
    if sentences or plots or words.table:
        has_losses = words.table and any(row[0].endswith("!") for row in words.table.rows)
        notes = [_LOSS_NOTE] if has_losses else []
        sections.append(Section("figures", "", sentences, plots, words.table, notes=notes))
    if conditions:
        table = Table(["Condition", "Measured", "Needed", "Met"], conditions)
        sections.append(Section("conditions", table=table))
    return sections


def _check(finding: Finding, words: Words) -> Chapter:
    said = Section("summary", sentences=[words.summary], notes=[f"It looks for: {words.antipattern}."])
    sections = [said, *_verdict_sections(words, with_evidence=True)]
    return Chapter(finding.id, words.headline, sections, words.summary, finding.verdict)


def _suspects(ranking: Ranking) -> Chapter:
    first = suspect_words.summary(ranking) or ""
    counted = f"{number(ranking.slow_requests)} of {plural(ranking.requests, 'request')} are slow."
    plots = [suspect.plot for suspect in ranking.suspects if suspect.stands_out and suspect.plot]
    listed = min(sum(suspect.score > 0 for suspect in ranking.suspects), _MOST_SUSPECTS)
    score = f"The score is the signal to noise of {ranking.variant.description}. {suspect_words.HOW_TO_READ}"
    section = Section(
        "suspects",
        "",
        [joined(first, ranking.slow_means, counted)],
        plots[:_MOST_SUSPECT_PLOTS],
        suspect_words.suspects_table(ranking, listed) if listed else None,
        3,
        notes=[score, *ranking.notes] if listed else ranking.notes,
    )
    return Chapter("suspects", "Suspects", [section], first or "None stands out.")
