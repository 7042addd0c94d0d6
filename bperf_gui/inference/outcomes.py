"""How many of a level's requests failed, by whichever source knows best."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from bperf_gui.inference.levels import Level
from bperf_gui.results.model import Failure

ID = "failures"


class Source(StrEnum):
    CLIENTS = "results"
    NAMES = "names"
    TRACE = "trace"
    """It shows only which requests got no answer."""


class Outcomes(NamedTuple):
    source: Source
    requests: int
    failures: dict[Failure, int]
    endpoints: dict[str, int]
    """The requests of each."""

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def share(self) -> float:
        return self.failed / max(self.requests, 1)

    @property
    def has_statuses(self) -> bool:
        return self.source != Source.TRACE


def outcomes_of(level: Level) -> Outcomes | None:
    """Of those of its runs that know statuses, where any does."""
    known: list[Outcomes] = [outcomes for run in level.runs if (outcomes := run.measures[ID].outcomes)]
    known = [outcomes for outcomes in known if outcomes.has_statuses] or known
    if not known:
        return None
    return Outcomes(
        known[0].source,
        sum(outcomes.requests for outcomes in known),
        dict(sum((Counter(outcomes.failures) for outcomes in known), Counter[Failure]())),
        dict(sum((Counter(outcomes.endpoints) for outcomes in known), Counter[str]())),
    )
