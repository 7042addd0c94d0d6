"""The paper's Algorithm 1, and the further indicators: from the runs' summaries to findings."""

from dataclasses import dataclass, field

from bperf_gui.inference.findings import Finding, Verdict
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inference.levels import Level, Run
from bperf_gui.inference.thresholds import Thresholds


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

    @property
    def detected(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == Verdict.DETECTED]

    def run(self, index: int) -> Run:
        return {run.index: run for run in self.runs}[index]

    def finding(self, indicator: str) -> Finding:
        return {finding.id: finding for finding in self.findings}[indicator]


def infer(levels: list[Level], limits: Thresholds) -> list[Finding]:
    findings = [indicator.conclude(levels, limits) for indicator in all_indicators()]
    return sorted(
        findings, key=lambda finding: (list(Verdict).index(finding.verdict), -(finding.cost_ms or 0))
    )
