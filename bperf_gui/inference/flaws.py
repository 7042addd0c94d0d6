"""What keeps one level of a study from being compared."""

from typing import NamedTuple

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels import Level
from bperf_gui.inference.tiers import disturbed_loads
from bperf_gui.support.units import plural


class Flaw(NamedTuple):
    label: str
    """For a table."""
    reason: str
    """A clause that names the study and the load."""
    only_slows: bool = False
    """The true times are at most those that were measured. Otherwise they may lie on either side."""


def flaw_of(analysis: Analysis, level: Level) -> Flaw | None:
    limits, where = analysis.thresholds, f"load {level.load} of {analysis.name}"
    if all(run.has_gaps and run.unknown_share > limits.max_unknown_share for run in level.runs):
        return Flaw("events lost", f"too many events are missing at {where}")
    if level.requests < limits.min_requests:
        return Flaw("too few requests", f"{where} has only {plural(level.requests, 'request')}")
    if level.load in disturbed_loads(analysis.levels, limits):
        reason = f"{where} took far more CPU time for each request than lighter loads, and may be disturbed"
        return Flaw("disturbed", reason, only_slows=True)
    return None
