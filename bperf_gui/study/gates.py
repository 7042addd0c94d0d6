"""Whether `analyze --fail-on` may pass. Finding nothing counts only where it could have been found."""

from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inputs.file_names import natural_order
from bperf_gui.study.layout import Layout
from bperf_gui.study.naming import pattern_of
from bperf_gui.support.errors import BperfError
from bperf_gui.support.notices import LeftOut

ANY = "any"
# These look for a course within one long run, which a study of rising load need not have.
_OF_A_LONG_RUN = {"ramp", "hiccups", "memory-leak"}


def parse_gates(fail_on: str | None) -> set[str]:
    known = [indicator.id for indicator in all_indicators()]
    named = set() if fail_on is None else {name.strip() for name in fail_on.split(",")}
    if unknown := sorted(named - {*known, ANY}):
        raise BperfError(
            f"--fail-on: there is no indicator {unknown[0]!r}; choose from {ANY}, {', '.join(known)}"
        )
    return named


def fails(analysis: Analysis, gates: set[str]) -> bool:
    return any(ANY in gates or finding.id in gates for finding in analysis.detected)


def blind_spots(analysis: Analysis, layout: Layout, gates: set[str]) -> Iterator[str]:
    """Why the gate cannot judge, the weightiest reason first."""
    if not gates:
        return
    yield from unread_levels(analysis, layout)
    heaviest, most_unknown = analysis.levels[-1], analysis.thresholds.max_unknown_share
    if all(run.has_gaps and (run.unknown_share > most_unknown or not run.requests) for run in heaviest.runs):
        yield f"too many events are missing at load {heaviest.load}, the heaviest"
    asked = gates | _recorded_for(analysis) if ANY in gates else gates
    for finding in analysis.findings:
        if finding.id in asked and finding.verdict == Verdict.CANNOT_TELL:
            yield f"{finding.id} is cannot-tell. {finding.summary.removesuffix('.')}"
    if ANY in gates and not heaviest.requests:
        yield f"no request was found at load {heaviest.load}"
    if all(finding.verdict == Verdict.CANNOT_TELL for finding in analysis.findings):
        yield "every indicator is cannot-tell"


def unread_levels(analysis: Analysis, layout: Layout) -> Iterator[str]:
    """Why the study may have a heavier level than those that were read."""
    yield from layout.archive_faults
    for warning in analysis.warnings:
        if isinstance(warning, LeftOut) and not _is_lighter(warning.trace, analysis):
            yield f"{warning.trace} could not be read, and it may have the heaviest load"


def _recorded_for(analysis: Analysis) -> set[str]:
    recorded = {what for run in analysis.runs for what in run.recorded}
    return {indicator.id for indicator in all_indicators() if recorded >= {*indicator.needs}} - _OF_A_LONG_RUN


def _is_lighter(trace: str, analysis: Analysis) -> bool:
    """Its name tells so only where it is like the others', and those rise with their loads."""
    names = [run.name for level in analysis.levels for run in level.runs]
    return (
        not analysis.loads_measured
        and names == sorted(names, key=natural_order)
        and pattern_of(trace) == pattern_of(names[-1])
        and natural_order(trace) < natural_order(names[-1])
    )
