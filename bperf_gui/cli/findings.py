"""Findings as text for people."""

from bperf_gui.cli.output import print_table, print_text
from bperf_gui.cli.overview import print_gist, print_sections
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.kind_changes import kind_changes, kinds_table
from bperf_gui.inference.comparison.studies import Change, Comparison
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.report.cells import level_cells, lost_text, moved_cells
from bperf_gui.report.hosts import hosts_sentence
from bperf_gui.report.overview.incidents import incident_remedy, incident_summary, incident_title
from bperf_gui.report.overview.study import overview_of
from bperf_gui.support.units import milliseconds, number


def subject_line(process: str | None, rule: str, chosen: tuple[str, ...]) -> str:
    how = f" ({' and '.join(chosen)} chosen; --process and --requests set them)" if chosen else ""
    return f"Process {process or '(all)'}, requests by {rule}{how}"


def _print_detected(finding: Finding, analysis: Analysis) -> None:
    print()
    print_text(f"DETECTED  {finding.headline}  [{finding.id}]", bold=True)
    for sentence in finding.summary, *finding.evidence:
        print_text(sentence, 2)
    print_text(f"Remedy: {finding.remedy}", 2)
    if finding.example and finding.example.request:
        print_text(
            f"A typical request: number {finding.example.request} of "
            f"{analysis.run(finding.example.run).name}.",
            2,
        )


def print_analysis(analysis: Analysis) -> None:
    print_text(analysis.name, bold=True)
    print_text(subject_line(analysis.program, analysis.request_rule, analysis.chosen))
    if analysis.kind:
        print_text(f"Only the requests {analysis.kind}")
    if hosts := hosts_sentence(analysis.levels):
        print_text(hosts)
    if changes := analysis.thresholds.changes():
        print_text(f"Changed thresholds: {', '.join(changes.values())}")
    for incident, run in analysis.incidents:
        print()
        print_text(f"INCIDENT  {incident_title(incident, run)}  [{run.name}]", bold=True)
        print_text(incident_summary(incident, run), 2)
        print_text(f"Remedy: {incident_remedy(incident, run)}", 2)
        if incident.example:
            print_text(f"A typical request: number {incident.example.request}.", 2)
    overview = overview_of(analysis)
    print_gist(overview, analysis)
    load = "measured load" if analysis.loads_measured else "load"
    mean = "mean latency" if overview.level.has_arrivals else "mean response time"
    columns = [load, "requests", mean, "median", "p95", "p99", "requests/s", "lost events"]
    rows = ([*level_cells(one, "-"), lost_text(one.lost_events, one.has_gaps)] for one in analysis.levels)
    if overview.level.requests:
        print()
        print_table(columns, rows)
    for finding in analysis.detected:
        _print_detected(finding, analysis)
    print_sections(overview)
    for verdict, heading in (Verdict.NOT_DETECTED, "Not detected"), (Verdict.CANNOT_TELL, "Cannot tell"):
        if findings := [finding for finding in analysis.findings if finding.verdict == verdict]:
            print()
            print_text(heading, bold=True)
            for summary in dict.fromkeys(finding.summary for finding in findings):
                print_text(f"{', '.join(one.id for one in findings if one.summary == summary)}: {summary}", 2)
    if analysis.can_split:
        print()
        print_text("The load varies within this trace: --split divides it into levels.")


def _change_cells(change: Change) -> list[str]:
    interval = f" ({number(change.interval[0])} to {number(change.interval[1])})" if change.interval else ""
    return [
        f"{milliseconds(change.before_ms)} -> {milliseconds(change.after_ms)}",
        number(change.ratio) + interval,
        change.direction,
    ]


def print_comparison(comparison: Comparison) -> None:
    print_text(f"{comparison.before.name} -> {comparison.after.name}", bold=True)
    if comparison.after.kind:
        print_text(f"Only the requests {comparison.after.kind}")
    print_text(comparison.summary)
    print()
    verdicts = ([before.id, before.verdict, after.verdict] for before, after in comparison.findings)
    print_table(["indicator", "before", "after"], verdicts, left=(0, 1, 2))
    if top := comparison.top:
        print()
        rows = (
            [level.label, *_change_cells(level.mean), *_change_cells(level.tail)]
            for level in comparison.levels
        )
        print_table(["load", "mean latency", "ratio (95%)", "change", "p95", "ratio (95%)", "change"], rows)
        print()
        print_table([f"latency at load {top.load}", "before", "after", "change"], moved_cells(top), left=(0,))
    if top and (kinds := kinds_table(kind_changes(comparison))):
        print()
        print_text(f"Each kind of request, at load {top.load}", bold=True)
        print_table([column.lower() for column in kinds.columns], kinds.rows, left=(0,))
    for regression in comparison.regressions:
        print_text(f"REGRESSION  {regression}", bold=True)
    for reason in comparison.blind_spots if comparison.levels else ():
        print_text(f"CANNOT TELL  {reason}", bold=True)
