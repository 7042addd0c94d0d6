"""What keeps one level of a study from being compared."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.tiers import disturbed_loads

_NO_LATENCY = (
    Doubt.SHARED_CONNECTIONS,
    Doubt.UNSEEN_SERVER,
    Doubt.UNEXPLAINED_BYTES,
    Doubt.MISSING_TIME,
    Doubt.CUT_REQUESTS,
    Doubt.UNANSWERED_REQUESTS,
)


class Defect(StrEnum):
    EVENTS_LOST = "events lost"
    TOO_FEW_REQUESTS = "too few requests"
    DISTURBED = "disturbed"


class Flaw(NamedTuple):
    cause: Defect | Doubt
    study: str
    level: Level

    @property
    def only_slows(self) -> bool:
        """The true times are at most those that were measured. Otherwise they may lie on either side."""
        return self.cause == Defect.DISTURBED


def flaw_of(analysis: Analysis, level: Level) -> Flaw | None:
    return next((Flaw(cause, analysis.name, level) for cause in _causes(analysis, level)), None)


def _causes(analysis: Analysis, level: Level) -> Iterator[Defect | Doubt]:
    """The weightiest first."""
    limits = analysis.thresholds
    if all(run.has_gaps and run.unknown_share > limits.max_unknown_share for run in level.runs):
        yield Defect.EVENTS_LOST
    yield from filter(level.main.raises, _NO_LATENCY)
    if level.requests < limits.min_requests:
        yield Defect.TOO_FEW_REQUESTS
    if level.load in disturbed_loads(analysis.levels, limits):
        yield Defect.DISTURBED
