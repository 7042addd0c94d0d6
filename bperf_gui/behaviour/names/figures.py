"""A run's endpoints and queries: how many, how slow, how often they fail, and what they use."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.names.table import PASSED_ON, Names, names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.service import Service
from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.names.file import Miss
from bperf_gui.state.endpoints import peer_name
from bperf_gui.state.named_exchanges import latest, numbered
from bperf_gui.tables.aliases import Instants
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import NULL

UNNAMED = "(not named)"

_MOST_LISTED, _MOST_USES = 500, 5000
_DEEPEST_CALL = 8


class Query(NamedTuple):
    """A database's query, or a call to another service."""

    text: str
    peer: str


class Tally(NamedTuple):
    number: int
    failures: dict[str, int]
    """By status."""
    judged: int
    """Those whose status was seen."""
    total_ms: float
    mean_ms: float | None
    p50_ms: float | None
    p95_ms: float | None
    """These three are of those that did not fail."""

    @property
    def failed(self) -> int | None:
        return sum(self.failures.values()) if self.judged else None


class Use(NamedTuple):
    """Time that the requests of one endpoint spend on one resource."""

    resource: Resource
    endpoint: str
    query: Query | None
    """The one that they are in meanwhile."""
    holder: str | None
    """The endpoint of the request that they queue behind."""
    holder_query: Query | None
    ms: float
    """Over all requests, divided by their number."""


@dataclass(frozen=True)
class NameFigures:
    endpoints: dict[str, Tally]
    queries: dict[Query, Tally]
    """Each with the most time first."""
    calls: dict[tuple[str, Query], int]
    """How often each endpoint makes each query."""
    uses: list[Use]
    """From the critical paths, of many requests a sample."""
    requests: int
    serves_queries: bool
    """The program is itself a database."""
    is_sampled: bool
    """There was too much traffic to name it all, so the named requests stand for the others."""

    def calls_per_request(self, endpoint: str) -> dict[Query, float]:
        """The most frequent first."""
        own = Counter({query: count for (name, query), count in self.calls.items() if name == endpoint})
        return {query: count / self.endpoints[endpoint].number for query, count in own.most_common()}

    def callers(self, query: Query) -> dict[str, float]:
        """By endpoint: how often one of its requests makes it. The one that makes most of them is first."""
        own = Counter({name: count for (name, asked), count in self.calls.items() if asked == query})
        return {name: count / self.endpoints[name].number for name, count in own.most_common()}


def endpoints_of(behaviour: Behaviour, rows: np.ndarray) -> np.ndarray:
    """These requests' names, as strings."""
    names = names_of(behaviour.service)
    spelt = np.array([*(name.text for name in names.texts), UNNAMED], object)
    return spelt[names.of_requests[behaviour.rows[rows]]]


def name_figures(behaviour: Behaviour) -> NameFigures | None:
    """None where nothing has a name."""
    service, names = behaviour.service, names_of(behaviour.service)
    if not names.texts or not len(behaviour.rows):
        return None
    queries, roots = Queries(service, names), behaviour.front_rows(names.calls["request"])
    counted = (queries.of_calls != NULL) & (roots != NULL)
    calls, numbers, roots = names.calls[counted], queries.of_calls[counted], roots[counted]
    served, own = np.unique(names.of_requests[behaviour.rows], return_inverse=True)
    if served[-1] == NULL and not len(calls):
        return None
    texts: list[str] = []  # One path can go by two protocols.
    own = numbered(texts, [names.text(number) or UNNAMED for number in served.tolist()])[own]
    endpoints = _tallies(names, own, names.status_of_requests[behaviour.rows], behaviour.latencies)
    asked = _tallies(names, numbers, calls["status"], calls["end"] - calls["start"])
    pairs, counts = np.unique(np.stack([own[roots], numbers]), axis=1, return_counts=True)
    return NameFigures(
        {texts[number]: tally for number, tally in endpoints.items()},
        {queries.each[number]: tally for number, tally in asked.items()},
        {
            (texts[endpoint], queries.each[query]): count
            for (endpoint, query), count in zip(pairs.T.tolist(), counts.tolist(), strict=True)
            if endpoint in endpoints and query in asked
        },
        _uses(behaviour, names, queries),
        len(own),
        any(names.texts[number].is_query for number in served if number != NULL),
        any(names.exchanges.counters.get(miss) for miss in (Miss.SKIPPED_PACKETS, Miss.OVER_LIMIT)),
    )


def _tallies(names: Names, keys: np.ndarray, statuses: np.ndarray, times: np.ndarray) -> dict[int, Tally]:
    order, totals = np.argsort(keys, kind="stable"), np.bincount(keys, times)
    ends, tallies = np.cumsum(np.bincount(keys)), {}
    for key in np.argsort(-totals, kind="stable")[:_MOST_LISTED].tolist():
        if len(rows := order[ends[key - 1] if key else 0 : ends[key]]):
            failed = names.are_failures(statuses[rows])
            good = times[rows[~failed]] / 1e6
            figures = (
                [good.mean().item(), *np.percentile(good, [50, 95]).tolist()] if len(good) else [None] * 3
            )
            failures = dict(Counter(names.spelt_statuses(statuses[rows[failed]]).tolist()).most_common())
            judged = int(np.count_nonzero(statuses[rows] != NULL))
            tallies[key] = Tally(len(rows), failures, judged, float(totals[key]) / 1e6, *figures)
    return tallies


class Queries:
    """Numbers the queries. A request that a proxy passes on under the same name is not a query."""

    def __init__(self, service: Service, names: Names) -> None:
        self._service, trips = service, service.round_trips.rows
        peers, peer_of_trips = peers_of(service)
        spelt = [name.text for name in names.texts]
        same = np.append(np.unique(np.array(spelt, object), return_inverse=True)[1], NULL)
        numbers: dict[Query, int] = {}

        def number(texts: np.ndarray, rows: np.ndarray) -> np.ndarray:
            is_own = (texts != NULL) & (same[texts] != same[names.of_requests[trips["request"][rows]]])
            keys, which = np.unique(
                np.where(is_own, texts * len(peers) + peer_of_trips[rows], NULL), return_inverse=True
            )
            found = (
                NULL
                if key == NULL
                else numbers.setdefault(
                    Query(spelt[key // len(peers)], peers[key % len(peers)]), len(numbers)
                )
                for key in keys.tolist()
            )
            return np.fromiter(found, np.int64)[which]

        self.of_calls = number(names.calls["name"].astype(np.int64), names.calls["trip"])
        self._of_trips = np.append(number(names.of_trips.astype(np.int64), np.arange(len(trips))), NULL)
        self.each = list(numbers)

    def under_way(self, roots: np.ndarray, times: Instants) -> np.ndarray:
        """For each pair: the innermost query that is made for that request then, or NULL."""
        service, trips = self._service, self._service.round_trips.rows
        if not len(trips):
            return np.full(len(roots), NULL)
        made_by = np.full(len(service.requests) + 1, NULL)
        made_by[trips["callee"]] = np.arange(len(trips))
        made_by[NULL] = NULL
        trip = latest(np.append(service.roots, NULL)[trips["request"]], trips["start"], roots, times)
        for _ in range(_DEEPEST_CALL):
            misses = (trip != NULL) & ((times >= trips["arrived"][trip]) | (self._of_trips[trip] == NULL))
            trip[misses] = made_by[trips["request"][trip[misses]]]
        return self._of_trips[trip]


def peers_of(service: Service) -> tuple[list[str], np.ndarray]:
    """The back ends, and each round trip's. One that is not traced goes by its address."""
    trace, trips = service.trace, service.round_trips.rows
    descriptors = rows_at(trace.descriptors, trips["descriptor"])
    addresses = np.append(trace.connections["peer_address"], 0)[descriptors["connection"]].astype(np.int64)
    order = np.argsort(trips["callee"] == NULL, kind="stable")
    keys = addresses << 16 | descriptors["peer_port"]
    distinct, firsts = np.unique(keys[order], return_index=True)
    peers = [
        service.resources.programs[service.program_of[trip["callee"]]]
        if trip["callee"] != NULL
        else peer_name(trace, int(trip["descriptor"]))
        for trip in trips[order[firsts]]
    ]
    return [peer or "a peer" for peer in peers] or [""], distinct.searchsorted(keys)


def _uses(behaviour: Behaviour, names: Names, queries: Queries) -> list[Use]:
    service, segments = behaviour.service, behaviour.sampled_paths.segments
    if not len(segments):
        return []
    roots, times = np.append(service.roots, NULL), (segments["start"] + segments["end"]) // 2
    held = np.flatnonzero((segments["behind"] != NULL) & (segments["thread"] >= 0))
    holders = np.full(len(segments), NULL)
    holders[held] = roots[service.request_at(segments["thread"][held], segments["start"][held])]
    holders[holders == segments["request"]] = NULL
    nobody = NULL - 1
    columns = (
        segments["resource"],
        names.of_requests[segments["request"]],
        queries.under_way(segments["request"], times),
        np.where(holders == NULL, nobody, names.of_requests[holders]),
        queries.under_way(holders, times),
    )
    group = np.zeros(len(segments), np.int64)
    for column in columns:
        _, firsts, group = np.unique(
            group * (column.max() + 3) + column + 2, return_index=True, return_inverse=True
        )
    totals = np.bincount(group, lengths(segments)) / 1e6 / len(np.unique(segments["request"]))
    longest, each = np.argsort(-totals, kind="stable")[:_MOST_USES], [*queries.each, None]

    def inner(query: int, endpoint: int) -> Query | None:
        found = each[query]
        return None if found and found.text + PASSED_ON == names.text(endpoint) else found

    return [
        Use(
            service.resources[resource],
            names.text(endpoint) or UNNAMED,
            inner(query, endpoint),
            None if holder == nobody else names.text(holder) or UNNAMED,
            None if holder == nobody else inner(holder_query, holder),
            ms,
        )
        for resource, endpoint, query, holder, holder_query, ms in zip(
            *(column[firsts[longest]].tolist() for column in columns), totals[longest].tolist(), strict=True
        )
    ]
