"""The paper's Algorithm 1, and the further indicators: from the runs' summaries to findings."""

import functools
from dataclasses import dataclass, field, replace

from bperf_gui.behaviour.requests.programs import in_full
from bperf_gui.inference.blame.assessment import Assessment, assess
from bperf_gui.inference.blame.queues import ID as SERIALIZATION
from bperf_gui.inference.findings.finding import Blame, Finding, Verdict
from bperf_gui.inference.findings.wording import LockNamer
from bperf_gui.inference.indicator import Indicator, all_indicators
from bperf_gui.inference.levels.kinds import RequestKind, kinds_of
from bperf_gui.inference.levels.level import Level, Run, levels_of
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.support.thresholds.settable import Thresholds


@dataclass(frozen=True)
class Analysis:
    name: str
    paths: list[str]
    process: str | None
    """None where the traces name no process."""
    request_rule: str
    chosen: tuple[str, ...]
    """Which of "process" and "request rule" the user left to B-Perf."""
    loads_measured: bool
    """No load was given or named, so each is the measured number of concurrent requests."""
    can_split: bool
    """It is one trace in which the load varies enough to be divided into levels."""
    runs: list[Run]
    levels: list[Level]
    findings: list[Finding]
    """Every indicator's: the detected ones first, the costliest of them at the top."""
    thresholds: Thresholds
    warnings: list[str] = field(default_factory=list)
    container: str | None = None
    """That of the program under study, where it has one."""
    port: int | None = None
    """Where only the requests on this one are studied."""
    kind: str | None = None
    """Where only the requests of this one are."""

    @property
    def program(self) -> str | None:
        """The process, with its container and port."""
        return self.process and in_full(self.process, self.container, self.port)

    @property
    def detected(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_detected]

    @property
    def queues_in_front(self) -> bool:
        return self.finding(SERIALIZATION).queues_in_front

    @property
    def limit(self) -> Blame | None:
        """The resource that is blamed first."""
        return next(iter(self.finding(SERIALIZATION).resources), None)

    @property
    def incidents(self) -> list[tuple[Incident, Run]]:
        """Where the trend has found a limit, slow stretches are its symptoms, unless a job began them."""
        has_hiccups = any(finding.id == "hiccups" for finding in self.detected)
        return [
            (incident, run)
            for run in self.runs
            if not (has_hiccups and run.incidents[1:])
            for incident in run.incidents
            if not self.limit or incident.cause.is_from_outside
        ]

    @functools.cached_property
    def kinds(self) -> list[RequestKind]:
        """Of request. Where all requests are alike, there is one."""
        return kinds_of(self.levels)

    @functools.cached_property
    def assessment(self) -> Assessment | None:
        """Which resources are full, and which are to blame. The verdict on serialization uses it."""
        return assess(self.levels, self.thresholds)

    def run(self, index: int) -> Run:
        return {run.index: run for run in self.runs}[index]

    def finding(self, indicator: str) -> Finding:
        return {finding.id: finding for finding in self.findings}[indicator]


def _in_any_tier(
    indicator: Indicator, levels: list[Level], limits: Thresholds, lock_name: LockNamer
) -> Finding:
    """The program's own finding, unless only a tier behind it has the antipattern."""
    finding, top = indicator.conclude(levels, limits, lock_name), levels[-1].main
    for process, tier in top.tiers.items() if indicator.in_every_tier and not finding.is_detected else ():
        runs = [run.tiers[process] for level in levels for run in level.runs if process in run.tiers]
        found = indicator.conclude(levels_of(runs), limits, lock_name)
        if found.is_detected:
            return replace(
                found,
                cost_ms=found.cost_ms and found.cost_ms * tier.requests / top.requests,
                process=process,
            )
    return finding


def infer(levels: list[Level], limits: Thresholds, lock_name: LockNamer) -> list[Finding]:
    findings = [_in_any_tier(indicator, levels, limits, lock_name) for indicator in all_indicators()]
    return sorted(
        findings,
        key=lambda finding: (
            list(Verdict).index(finding.verdict),
            not finding.comes_first,
            -(finding.cost_ms or 0),
        ),
    )
