"""What keeps one level of a study from being compared."""

from typing import NamedTuple

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.tiers import disturbed_loads
from bperf_gui.support.units import plural

_NO_LATENCY = (
    Doubt.SHARED_CONNECTIONS,
    Doubt.UNSEEN_SERVER,
    Doubt.UNEXPLAINED_BYTES,
    Doubt.MISSING_TIME,
    Doubt.CUT_REQUESTS,
    Doubt.UNANSWERED_REQUESTS,
)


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
    for doubt in filter(level.main.raises, _NO_LATENCY):
        return Flaw(
            doubt.value, f"{where} raises the counter {doubt.value}, so its latency is not the clients'"
        )
    if level.requests < limits.min_requests:
        return Flaw("too few requests", f"{where} has only {plural(level.requests, 'request')}")
    if level.load in disturbed_loads(analysis.levels, limits):
        reason = f"{where} took far more CPU time for each request than lighter loads, and may be disturbed"
        return Flaw("disturbed", reason, only_slows=True)
    return None
