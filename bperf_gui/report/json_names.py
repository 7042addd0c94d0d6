"""A run's endpoints and queries as JSON values."""

from typing import Any

from bperf_gui.behaviour.names.figures import NameFigures, Tally
from bperf_gui.inference.findings.finding import Blame
from bperf_gui.inference.levels.named_limit import limit_use
from bperf_gui.report.records import rounded


def _figures(tally: Tally, share: float | None) -> dict[str, Any]:
    return {
        "failed": tally.failed,
        "failures": tally.failures,
        "latency_ms": {
            "mean": rounded(tally.mean_ms),
            "p50": rounded(tally.p50_ms),
            "p95": rounded(tally.p95_ms),
        },
        "limit_share": rounded(share),
    }


def names_json(figures: NameFigures | None, limit: Blame | None) -> dict[str, Any]:
    if not figures:
        return {"endpoints": [], "queries": []}
    use = limit_use(figures, limit)
    of_endpoints, of_queries, absent = (use.endpoints, use.queries, 0.0) if use else ({}, {}, None)
    return {
        "endpoints": [
            {"name": name, "requests": tally.number}
            | _figures(tally, of_endpoints.get(name, absent))
            | {"calls_per_request": rounded(sum(figures.calls_per_request(name).values()))}
            for name, tally in figures.endpoints.items()
        ],
        "queries": [
            {"name": query.text, "peer": query.peer, "calls": tally.number}
            | _figures(tally, of_queries.get(query, absent))
            | {"calls_per_request": {name: rounded(each) for name, each in figures.callers(query).items()}}
            for query, tally in figures.queries.items()
        ],
    }
