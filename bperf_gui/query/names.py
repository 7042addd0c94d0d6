"""The tables of names, which are made only when a query asks for them."""

import math

import numpy as np

from bperf_gui.behaviour.kinds.grouping import Endpoints, meeting
from bperf_gui.behaviour.kinds.traits import traits_of
from bperf_gui.behaviour.names.figures import NameFigures, Tally
from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.service import Service
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Blame
from bperf_gui.inference.levels.named_limit import limit_use
from bperf_gui.tables.names import ENDPOINT, NAMED_CALL, NAMED_REQUEST, QUERY
from bperf_gui.tables.schema import NULL


def table_of_names(
    table: str, service: Service, figures: NameFigures | None, limit: Blame | None
) -> np.ndarray | None:
    if table in ("named_requests", "named_calls"):
        return _requests(service) if table == "named_requests" else _calls(service)
    if figures and table in ("endpoints", "queries"):
        return _endpoints(figures, limit) if table == "endpoints" else _queries(figures, limit)
    return None


def kinds_of_requests(behaviour: Behaviour, analysis: Analysis | None) -> tuple[list[str], np.ndarray]:
    """The kinds' names, and by request of any tier a place among them, or NULL."""
    service, kinds = behaviour.service, analysis.kinds if analysis else []
    if not kinds or kinds[0].is_named:
        names = names_of(service)
        return [name.text for name in names.texts], np.append(names.of_requests, NULL)[service.roots]
    count = len(behaviour.requests)
    places = np.full(count + 1, NULL)
    traits = traits_of(behaviour, np.arange(count)) if count and kinds[1:] else {}
    for place, kind in enumerate(kinds):
        assert not isinstance(kind.rule, Endpoints)
        places[:count][meeting(kind.rule, traits, count)] = place
    return [kind.name for kind in kinds], places[behaviour.front_rows(np.arange(len(service.requests)))]


def _or_null(texts: np.ndarray) -> np.ndarray:
    return np.where(texts == "", np.array(None), texts)


def _named(
    kind: np.dtype, service: Service, requests: np.ndarray, texts: np.ndarray, statuses: np.ndarray
) -> np.ndarray:
    names, rows = names_of(service), np.zeros(len(requests), kind)
    rows["request"], rows["root"] = requests, np.append(service.roots, NULL)[requests]
    rows["name"], rows["status"] = _or_null(names.spelt(texts)), _or_null(names.spelt_statuses(statuses))
    rows["failed"] = names.are_failures(statuses)
    return rows


def _requests(service: Service) -> np.ndarray:
    names = names_of(service)
    known = np.flatnonzero((names.of_requests != NULL) | (names.status_of_requests != NULL))
    rows = _named(NAMED_REQUEST, service, known, names.of_requests[known], names.status_of_requests[known])
    rows["start"], rows["end"] = service.arrivals[known], service.departures[known]
    return rows


def _calls(service: Service) -> np.ndarray:
    names = names_of(service)
    calls = names.calls
    rows = _named(NAMED_CALL, service, calls["request"], calls["name"], calls["status"])
    rows["start"], rows["end"], rows["round_trip"] = calls["start"], calls["end"], calls["trip"]
    rows["endpoint"] = _or_null(names.spelt(np.append(names.of_requests, NULL)[rows["root"]]))
    return rows


def _figures(tally: Tally, share: float | None) -> tuple[float, ...]:
    """DuckDB reads NaN as null."""
    others = (
        math.nan if value is None else value for value in (tally.mean_ms, tally.p50_ms, tally.p95_ms, share)
    )
    return tally.number, NULL if tally.failed is None else tally.failed, *others


def _endpoints(figures: NameFigures, limit: Blame | None) -> np.ndarray:
    shares = use.endpoints if (use := limit_use(figures, limit)) else None
    rows = [
        (
            name,
            *_figures(tally, shares.get(name, 0) if shares else None),
            sum(figures.calls_per_request(name).values()),
        )
        for name, tally in figures.endpoints.items()
    ]
    return np.array(rows, ENDPOINT)


def _queries(figures: NameFigures, limit: Blame | None) -> np.ndarray:
    shares = use.queries if (use := limit_use(figures, limit)) else None
    rows = [
        (
            *query,
            *_figures(tally, shares.get(query, 0) if shares else None),
            *next(iter(figures.callers(query).items()), (None, math.nan)),
        )
        for query, tally in figures.queries.items()
    ]
    return np.array(rows, QUERY)
