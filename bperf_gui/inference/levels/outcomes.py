"""How many of a level's requests failed, by whichever source knows best."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.inference.levels.level import Level
from bperf_gui.names.file import Miss
from bperf_gui.results.model import NO_ANSWER, Failure
from bperf_gui.support.thresholds import results as limits
from bperf_gui.tables.schema import NULL

ID = "failures"
_LIST_ONLY_ANSWERS = ("hey", "h2load")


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


def find_outcomes(behaviour: Behaviour) -> Outcomes | None:
    unanswered = behaviour.service.left_open.unanswered if behaviour.is_whole else 0
    lost = Counter({Failure("", NO_ANSWER): unanswered} if unanswered >= limits.FEWEST_UNANSWERED else {})
    named, clients = _by_names(behaviour), behaviour.clients
    if clients and not clients.misfit and clients.results.tells_failures:
        results = clients.results
        unanswered = results.requests - results.answered
        if unanswered or results.tester not in _LIST_ONLY_ANSWERS:
            lost.clear()
        # The messages tell more than a summary, but miss what a machine in front refuses.
        refused = (results.failed - unanswered) / max(results.answered, 1)
        is_vague = results.rows is None or not results.endpoints
        says_more = is_vague and names_of(behaviour.service).exchanges.were_recorded
        if not (named and says_more and named.share * limits.UNLIKE >= refused):
            failures = dict(Counter(results.failures) + lost)
            return Outcomes(Source.CLIENTS, results.requests + lost.total(), failures, results.endpoints)
        lost[Failure("", NO_ANSWER)] += unanswered
    if named:
        # Where the names are a sample, the requests with no answer count in the same proportion.
        lost = Counter({cause: round(n * named.requests / len(behaviour.rows)) for cause, n in lost.items()})
        return named._replace(
            requests=named.requests + lost.total(), failures=dict(Counter(named.failures) + lost)
        )
    requests = len(behaviour.rows) + lost.total()
    return Outcomes(Source.TRACE, requests, dict(lost), {}) if requests else None


def _by_names(behaviour: Behaviour) -> Outcomes | None:
    """Of the requests whose status was seen. None where those are not a fair part of all."""
    names = names_of(behaviour.service)
    rows = behaviour.rows[names.status_of_requests[behaviour.rows] != NULL]
    is_sampled = any(names.exchanges.counters.get(miss) for miss in (Miss.SKIPPED_PACKETS, Miss.OVER_LIMIT))
    if not len(rows) or (len(rows) < limits.JUDGED_SHARE * len(behaviour.rows) and not is_sampled):
        return None
    failed = rows[names.failed[rows]]
    endpoints, statuses = (
        names.spelt(names.of_requests[failed]),
        names.spelt_statuses(names.status_of_requests[failed]),
    )
    failures = Counter(map(Failure, endpoints.tolist(), statuses.tolist()))
    asked = Counter(names.spelt(names.of_requests[rows]).tolist())
    return Outcomes(Source.NAMES, len(rows), dict(failures), {name: n for name, n in asked.items() if name})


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
