"""Summaries in JSON: k6's, vegeta's, Locust's, and the one that `bperf record` keeps."""

import json
from collections import Counter
from typing import Any

from bperf_gui.results.model import Failure, Results, Unreadable
from bperf_gui.results.summaries import vegeta_report
from bperf_gui.results.totals import Total, by_endpoint, masked
from bperf_gui.support.units import printable

FORMAT = 1
_FORMAT_KEY = "bperf_results"
_LONGEST_LABEL = 40
_TIMES = ("latency_ms", "seconds", "queued_ms", "connect_ms")
_FLAGS = ("latency_has_failures", "corrects_latency", "in_transactions")


def read_document(text: str) -> Results | None:
    """None where it is JSON of another kind."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise Unreadable("it is cut short, or is not valid JSON") from None
    try:
        if isinstance(document, list):
            return _locust(document) if document and "num_requests" in document[0] else None
        if _FORMAT_KEY in document:
            return _own(document)
        if "status_codes" in document:
            statuses = {int(code): int(count) for code, count in document["status_codes"].items()}
            nanoseconds = document["duration"] + document["wait"]
            return vegeta_report(statuses, document["latencies"]["mean"] / 1e6, nanoseconds / 1e9)
        return _k6(document["metrics"]) if "http_reqs" in document.get("metrics", ()) else None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise Unreadable("a figure of its summary is missing, or is no number") from None


def _k6(metrics: dict[str, Any]) -> Results:
    """`handleSummary` puts each metric's figures under `values`, and `--summary-export` does not."""
    figures = {name: metric.get("values", metric) for name, metric in metrics.items()}
    requests, rate = int(figures["http_reqs"]["count"]), float(figures["http_reqs"]["rate"])
    failed = int(figures.get("http_req_failed", {}).get("passes", 0))  # A failure "passes" this metric.
    succeeded = figures.get("http_req_duration{expected_response:true}")
    mean = (succeeded or figures["http_req_duration"]).get("avg")
    return Results(
        "k6",
        requests,
        {Failure("", ""): failed} if failed else {},
        mean and float(mean),
        requests / rate if rate else None,
        failed > 0 and not succeeded,
    )


def _locust(entries: list[dict[str, Any]]) -> Results:
    endpoints, failures = by_endpoint(
        Total(entry["method"], entry["name"], int(entry["num_requests"]), int(entry["num_failures"]))
        for entry in entries
    )
    requests, total_ms = sum(endpoints.values()), sum(entry["total_response_time"] for entry in entries)
    first = min(entry["start_time"] for entry in entries)
    seconds = max(entry["last_request_timestamp"] or first for entry in entries) - first
    mean = total_ms / requests if requests else None
    return Results("Locust", requests, failures, mean, seconds or None, bool(failures), endpoints=endpoints)


def as_document(results: Results) -> str:
    figures = ("tester", "requests", *_TIMES, *_FLAGS, "connections", "odd_lengths", "endpoints")
    failures = [failure._asdict() | {"count": count} for failure, count in results.failures.items()]
    document = {_FORMAT_KEY: FORMAT} | {name: getattr(results, name) for name in figures}
    return json.dumps(document | {"failures": failures}, indent=1) + "\n"


def _own(document: dict[str, Any]) -> Results:
    if document[_FORMAT_KEY] != FORMAT:
        raise Unreadable("a later B-Perf wrote it; upgrade to read it")

    def label(text: str) -> str:
        return printable(text)[:_LONGEST_LABEL]

    failures: Counter[Failure] = Counter()
    for failure in document["failures"]:
        failures[Failure(masked("", failure["endpoint"]), label(failure["status"]))] += int(failure["count"])
    figures: dict[str, Any] = {
        key: None if document.get(key) is None else float(document[key]) for key in _TIMES
    }
    figures |= {key: bool(document.get(key)) for key in _FLAGS}
    return Results(
        label(document["tester"]),
        int(document["requests"]),
        dict(+failures),
        connections=int(document.get("connections") or 0) or None,
        odd_lengths=int(document.get("odd_lengths", 0)),
        endpoints={masked("", text): int(count) for text, count in document.get("endpoints", {}).items()},
        **figures,
    )
