"""Page 1, for a reader who decides what is to be done: what is slow, why, what to change and the gain."""

import re
from collections.abc import Sequence
from datetime import datetime

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.inference.findings.plots import AnyPlot
from bperf_gui.inference.findings.wording import time_title
from bperf_gui.inference.indicator import plot_by_load
from bperf_gui.inference.levels.costs import cost_sentence
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.names.brief import brief
from bperf_gui.report import suspects as words
from bperf_gui.report.hosts import hosts_sentence
from bperf_gui.report.overview.incidents import incident_remedy, incident_summary, incident_title
from bperf_gui.report.overview.study import Overview
from bperf_gui.report.pdf import blocks
from bperf_gui.report.pdf.charts import charts
from bperf_gui.report.pdf.pages import HEIGHT, WIDTH, Block, height_of
from bperf_gui.report.pdf.text import ALARM, ALARM_WASH, BODY, GOOD, GOOD_WASH, LEAD, MUTED, NOTE, WASH
from bperf_gui.support.units import milliseconds, number, plural

_CARD_TITLE = LEAD._replace(bold=True)
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_COMMAND_LINES = 1.7
_CHART_HEIGHT = 200


def first_page(analysis: Analysis, overview: Overview, suspects: Ranking | None, gain: str) -> list[Block]:
    """`gain` is what it would gain to relieve the blamed resource."""
    page = blocks.title(
        "Performance report", analysis.name, _scope(analysis, overview), recording_lines(analysis)
    )
    served = [level for level in analysis.levels if level.latency]
    cards = [
        _card(analysis, overview.level, place, finding, gain)
        for place, finding in enumerate(analysis.detected, 1)
    ]
    cards += [_incident_card(*pair, len(analysis.runs) > 1) for pair in analysis.incidents]
    if lead := f"{_scaling(served) if analysis.detected or served[1:] else ''} {_tally(analysis)}".strip():
        page += [*blocks.paragraph(lead, LEAD), blocks.gap(6)]
    page += cards[0] if cards else _without_findings(analysis, overview, suspects)
    if lossy := [str(level.load) for level in analysis.levels if level.has_gaps]:
        caution = f"Events were lost at load {', '.join(lossy)}, so the figures there are incomplete."
        page += blocks.paragraph(caution, BODY._replace(colour=ALARM))
    if changes := analysis.thresholds.changes():
        caution = f"These verdicts go by changed thresholds: {', '.join(changes.values())}."
        page += blocks.paragraph(caution, BODY._replace(colour=ALARM))
    drawn = charts(first_plots(analysis, overview), _CHART_HEIGHT)
    others = [block for card in cards[1:] for block in card]
    fits = height_of(page + others + drawn) <= HEIGHT
    return page + others + drawn if fits else page + drawn + [blocks.gap(8), *others]


def has_requests(overview: Overview) -> bool:
    return overview.section("time") is not None


def first_plots(analysis: Analysis, overview: Overview) -> list[AnyPlot]:
    """Where the time goes, beside the latency at each load or else its distribution."""
    served = [(level, latency) for level in analysis.levels if (latency := level.succeeded.latency)]
    if len(served) < 2:
        return overview.plots[:2]
    times: dict[str, Sequence[float]] = {
        "mean": [latency.mean for _, latency in served],
        "95th percentile": [latency.p95 for _, latency in served],
    }
    title = time_title(served[-1][0].has_arrivals)
    return [*overview.plots[:1], plot_by_load(title, "ms", [level for level, _ in served], times)]


def recording_lines(analysis: Analysis) -> list[str]:
    """Its date, host, kernel and command, as far as the traces say."""
    recordings = [run.recording for run in analysis.runs]

    def all_of(field: str) -> str:
        return ", ".join(dict.fromkeys(filter(None, (getattr(one, field) for one in recordings))))

    dates = sorted(datetime.fromisoformat(one.date) for one in recordings if one.date)
    facts = {
        "date": dates and f"on {dates[0].day} {dates[0]:%B %Y at %H:%M %Z}".strip(),
        "host": (hosts := all_of("host")) and f"on host {hosts}",
        "kernel": (kernels := all_of("kernel")) and f"under Linux {kernels}",
    }
    command = next((one.command for one in reversed(recordings) if one.command), "")
    lines = (
        [f"Recorded {', '.join(known)}."] if (known := [str(one) for one in facts.values() if one]) else []
    )
    if missing := [name for name, value in (facts | {"command": command}).items() if not value]:
        listed = " or ".join(filter(None, [", ".join(missing[:-1]), missing[-1]]))
        lines = [" ".join([*lines, f"The traces do not give the recording's {listed}."])]
    lines += filter(None, [hosts_sentence(analysis.levels)])
    return lines + [f"Command: {NOTE.shortened(command, _COMMAND_LINES * WIDTH)}"] * bool(command)


def _scope(analysis: Analysis, overview: Overview) -> str:
    loads, requests = [level.load for level in analysis.levels], sum(run.requests for run in analysis.runs)
    process = f"Process {analysis.process}" if analysis.process else "All processes"
    if not has_requests(overview) and not loads[1:]:
        return "One trace of the whole machine"
    levels = f"{len(loads)} load levels from {loads[0]} to {loads[-1]}" if loads[1:] else f"load {loads[0]}"
    only = f" · only {brief(analysis.kind)}" if analysis.kind else ""
    return f"{process}{only} · {levels} · {plural(requests, 'request')}"


def _tally(analysis: Analysis) -> str:
    count = len(analysis.detected)
    first = "failures come" if count and analysis.detected[0].comes_first else "costliest comes"
    return f"{count} problems were found; the {first} first." if count > 1 else ""


def _scaling(served: Sequence[Level]) -> str:
    served = [level.succeeded for level in served if level.succeeded.latency]
    if not served:
        return ""
    light, heavy = served[0], served[-1]
    assert light.latency and heavy.latency
    light_ms, heavy_ms = milliseconds(light.latency.mean), milliseconds(heavy.latency.mean)
    if light is heavy:
        return (
            f"At load {light.load} a request takes {light_ms} on average, and "
            f"{number(light.throughput)} are served a second."
        )
    return (
        f"A request takes {light_ms} on average at load {light.load}, and {heavy_ms} at load {heavy.load}. "
        f"Throughput goes from {number(light.throughput)} to {number(heavy.throughput)} requests a second."
    )


def _card(analysis: Analysis, level: Level, place: int, finding: Finding, gain: str) -> list[Block]:
    what, *why = _SENTENCE_END.split(finding.summary)
    if finding.resources and finding.cost_ms:  # The cost has a line of its own.
        why = [sentence for sentence in why if f"({milliseconds(finding.cost_ms)} of" not in sentence]
    numbered = f"{place}. " * (len(analysis.detected) > 1)
    facts = [
        ("Why" if finding.resources else "In detail", " ".join(why)),
        ("What it costs", cost_sentence(finding, level)),
        ("What to change", finding.remedy),
        ("What that gains", gain if finding.resources and gain else _gain(finding, level)),
        ("Known as", finding.headline),
    ]
    title = f"{numbered}{what}", _CARD_TITLE._replace(colour=ALARM)
    return blocks.card([title], ALARM, ALARM_WASH, [fact for fact in facts if fact[1]])


def _incident_card(incident: Incident, run: Run, names_load: bool) -> list[Block]:
    where = f" at load {run.load}" if names_load else ""
    title = f"An incident{where}: {incident_title(incident, run)}.", _CARD_TITLE._replace(colour=ALARM)
    facts = [
        ("What happened", incident_summary(incident, run)),
        ("What to change", incident_remedy(incident, run)),
    ]
    return blocks.card([title], ALARM, ALARM_WASH, facts)


def _gain(finding: Finding, level: Level) -> str:
    if finding.cost_ms is None and finding.costs_cpu_time:
        return "At most that time for each request, and spare capacity on the CPUs."
    if not finding.cost_ms or not level.latency or finding.cost_ms >= level.latency.mean:
        return ""
    left = milliseconds(level.latency.mean - finding.cost_ms)
    return f"Without that time a request would take about {left}, unless something else then fills up."


def _without_findings(analysis: Analysis, overview: Overview, suspects: Ranking | None) -> list[Block]:
    untold = [finding for finding in analysis.findings if finding.verdict == Verdict.CANNOT_TELL]
    clear = len(analysis.findings) - len(untold)
    named = ", ".join(finding.headline.lower() for finding in untold)
    rest = f" The traces cannot tell about: {named}. “What the traces cannot tell” says why."
    checked = f"{clear} of the {len(analysis.findings)} indicators found nothing." + rest * bool(untold)
    remedies = section.sentences if (section := overview.section("resources")) else []
    suspect = suspects and has_requests(overview) and words.summary(suspects)
    facts = [
        (
            "What it shows",
            " ".join(overview.sentences if has_requests(overview) else overview.sentences[:-1]),
        ),
        ("What it lacks", "" if has_requests(overview) else overview.sentences[-1]),
        ("What to change", " ".join(remedies)),
        ("First suspect", suspect or ""),
        (
            "Antipatterns",
            checked if clear else "None could be judged. “What the traces cannot tell” says why.",
        ),
    ]
    if overview.headline:
        title, edge, wash = overview.headline[0].upper() + overview.headline[1:], ALARM, ALARM_WASH
    elif clear >= len(untold) and not any(finding.id == "execution-serialization" for finding in untold):
        title, edge, wash = "No antipattern was detected", GOOD, GOOD_WASH
    else:
        title, edge, wash = "These traces are inconclusive", MUTED, WASH
    return blocks.card(
        [(title, _CARD_TITLE._replace(colour=edge))], edge, wash, [one for one in facts if one[1]]
    )
