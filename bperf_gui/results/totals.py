"""A summary's counts by URL, as counts by masked name."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from bperf_gui.names.routes import GRPC, endpoint_name, generalised, grpc_name
from bperf_gui.results.model import Failure


class Total(NamedTuple):
    method: str
    url: str
    requests: int
    failed: int
    status: str = ""


def masked(method: str, url: str) -> str:
    """Empty for an empty URL. A name that is masked already stays as it is."""
    first, _, path = f"{method} {url}".strip().partition(" ")
    if first == GRPC:
        return grpc_name(path)
    return endpoint_name(method, url) if url.strip() else ""


def by_endpoint(totals: Iterable[Total]) -> tuple[dict[str, int], dict[Failure, int]]:
    """The requests of each endpoint, and the failures."""
    named = [(masked(total.method, total.url), total) for total in totals]
    uses: Counter[str] = Counter()
    for name, total in named:
        uses[name] += total.requests
    general = generalised(uses)
    requests: Counter[str] = Counter()
    failures: Counter[Failure] = Counter()
    for name, total in named:
        requests[general[name]] += total.requests
        failures[Failure(general[name], total.status)] += total.failed
    return dict(+requests), dict(+failures)
