"""Findings as JSON values. Keys may be added; none may go or change its meaning."""

import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Any

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.comparison.kind_changes import kind_changes
from bperf_gui.inference.comparison.studies import Comparison, LevelChange
from bperf_gui.inference.findings.finding import Blame, Finding
from bperf_gui.inference.findings.wording import name_of
from bperf_gui.inference.levels.level import Level, Run, Stats
from bperf_gui.inference.levels.tiers import tiers_of
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.report.change_words import summary_of
from bperf_gui.report.findings.topics import words_of
from bperf_gui.report.flaws import flaw_words
from bperf_gui.report.hosts import host_records
from bperf_gui.report.json_overview import kind_change_json, overview_json
from bperf_gui.report.overview.incidents import incident_remedy, incident_summary
from bperf_gui.report.overview.study import overview_of
from bperf_gui.report.regressions import blind_spots_of, comparison_warnings, regressions_of

if TYPE_CHECKING:
    from bperf_gui.inference.prediction.gain import Gain
from bperf_gui.report.records import (
    FIGURES,
    clients_record,
    figure_of,
    level_headline,
    level_totals,
    resource_json,
    rounded,
    time_records,
)

SCHEMA = 1


def _stats(stats: Stats | None) -> dict[str, float | None] | None:
    return {figure: rounded(getattr(stats, figure)) for figure in FIGURES} if stats else None


def _blame(blame: Blame) -> dict[str, Any]:
    return {name: value for name, value in vars(blame).items() if name != "resource"} | {
        "kind": str(blame.kind)
    }


def _host_of(run: Run, process: str) -> str | None:
    return ", ".join(queues_of(run).hosts.get(process, ())) or None


def _level(level: Level) -> dict[str, Any]:
    run = level.main
    execution, memory, messaging = (
        {component: _stats(level.stats(component)) for component in projection}
        for projection in (run.execution, run.memory, run.messaging)
    )
    by_resource = run.contention_ms.items()
    return level_headline(level) | {
        "time_ms": time_records(level),
        "clients": clients_record(level),
        "tiers": [
            tier._asdict()
            | {"host": _host_of(run, tier.process), "container": run.programs[tier.process].container}
            for tier in tiers_of(run)
        ],
        "hosts": host_records(run.hosts),
        "counters": [
            {"name": doubt.value, "count": count.failed, "total": count.total, "raised": run.raises(doubt)}
            for doubt, count in run.counts.items()
        ],
        "traces": [repeat.name for repeat in level.runs],
        "execution": execution
        | {
            "residency_ms": {str(cpu): _stats(stats) for cpu, stats in run.residency_ms.items()},
            "contention_ms": [
                resource_json(resource) | (_stats(stats) or {}) for resource, stats in by_resource
            ],
        },
        "memory": memory,
        "messaging": messaging,
        "totals": level_totals(level),
        "histograms": {
            name: {
                str(key): count
                for key, count in sorted(
                    sum((Counter(repeat.histograms[name]) for repeat in level.runs), Counter()).items()
                )
            }
            for name in run.histograms
        },
    }


def _finding(finding: Finding, analysis: Analysis) -> dict[str, Any]:
    example, words = finding.example, words_of(analysis, finding)
    run = analysis.run(example.run) if example else None
    return {
        "id": finding.id,
        "verdict": str(finding.verdict),
        "summary": words.summary,
        "antipattern": words.antipattern,
        "headline": words.headline,
        "process": finding.process or analysis.process,
        "resources": [_blame(blame) for blame in finding.resources],
        "knee_load": finding.knee_load,
        "cost_ms": rounded(finding.cost_ms),
        "remedy": words.remedy,
        "evidence": [*words.evidence, *words.stacks, *words.fits],
        "checks": [check._asdict() for check in words.conditions],
        "details": words.details,
        "example": {
            "trace": run.name,
            "load": run.load,
            "request": example.request,
            "start_ns": example.start_ns,
            "end_ns": example.end_ns,
        }
        if example and run
        else None,
    }


def _incident(incident: Incident, run: Run) -> dict[str, Any]:
    resource, culprit = incident.cause.resource, incident.cause.culprit
    home = run.programs[resource.process]
    return {
        "trace": run.name,
        "load": run.load,
        "start_ns": incident.start_ns,
        "end_ns": incident.end_ns,
        "requests": incident.requests,
        "latency_ms": rounded(incident.latency_ms),
        "usual_ms": rounded(incident.usual_ms),
        "summary": incident_summary(incident, run),
        "remedy": incident_remedy(incident, run),
        "resource": {
            "kind": str(resource.kind),
            "name": name_of(resource),
            "process": home.name,
            "container": home.container,
            "share": rounded(incident.cause.share),
        },
        "culprit": run.programs[culprit.program].name if culprit and culprit.program else None,
        "example": incident.example and incident.example.request,
    }


def analysis_json(analysis: Analysis, gate: dict[str, Any] | None = None) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "study": analysis.name,
        "process": analysis.process,
        "container": analysis.container,
        "request_rule": analysis.request_rule,
        "kind": analysis.kind,
        "loads_measured": analysis.loads_measured,
        "overview": overview_json(overview_of(analysis)),
        "incidents": [_incident(*pair) for pair in analysis.incidents],
        "levels": [_level(level) for level in analysis.levels],
        "indicators": [_finding(finding, analysis) for finding in analysis.findings],
        "thresholds": dataclasses.asdict(analysis.thresholds),
        "warnings": analysis.warnings,
        "gate": gate,
    }


def _both(before: float | None, after: float | None) -> dict[str, float | None]:
    return {"before": rounded(before), "after": rounded(after)}


def _change(level: LevelChange) -> dict[str, Any]:
    return {
        "load": level.load,
        "response_ratio": rounded(level.mean.ratio),
        "change": level.mean.direction,
        "latency_ratio": rounded(level.mean.ratio),
        "latency_interval": level.mean.interval,
        "latency_ms": _both(level.mean.before_ms, level.mean.after_ms),
        "response_ms": _both(*(figure_of(side.response, "mean") for side in (level.before, level.after))),
        "p95_ratio": rounded(level.tail.ratio),
        "p95_change": level.tail.direction,
        "p95_interval": level.tail.interval,
        "flaw": flaw_words(level.flaw) if level.flaw else None,
        "time_ms": [{"part": label} | _both(*times) for label, times in level.time_ms.items()],
        "throughput_per_s": _both(level.before.throughput, level.after.throughput),
    }


def _limit(analysis: Analysis) -> dict[str, Any] | None:
    return _blame(analysis.limit) if analysis.limit else None


def _gain(gain: "Gain") -> dict[str, Any]:
    value, low, high = map(rounded, gain.predicted_ms)
    return {
        "load": gain.load,
        "change": gain.change,
        "latency_ms": _both(gain.before_ms, gain.after_ms) | {"predicted": value},
        "interval": [low, high],
        "share_of_gain": rounded(gain.share),
    }


def comparison_json(comparison: Comparison, gate: dict[str, Any] | None = None) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "before": comparison.before.name,
        "after": comparison.after.name,
        "summary": summary_of(comparison),
        "indicators": [
            {"id": before.id, "before": str(before.verdict), "after": str(after.verdict)}
            for before, after in comparison.findings
        ],
        "levels": [_change(level) for level in comparison.levels],
        "limit": {"before": _limit(comparison.before), "after": _limit(comparison.after)},
        "kinds": [kind_change_json(change) for change in kind_changes(comparison)],
        "predicted": comparison.predicted and _gain(comparison.predicted),
        "regressions": regressions_of(comparison),
        "blind_spots": blind_spots_of(comparison),
        "warnings": comparison_warnings(comparison),
        "gate": gate,
    }
