"""What the columns of each load tester's table mean. Names are in lower case."""

from dataclasses import replace

import numpy as np

from bperf_gui.names.routes import GRPC
from bperf_gui.results.columns import MICROSECOND, MILLISECOND, SECOND, Columns, is_error, results_of
from bperf_gui.results.model import OWN_TESTER, Results, Unreadable
from bperf_gui.results.summaries import locust_status
from bperf_gui.results.tables import JMETER_TRANSACTION, K6_GRPC, K6_HTTP
from bperf_gui.results.totals import Total, by_endpoint

# gRPC's codes, as its own gateway turns them into HTTP's.
_GRPC_AS_HTTP = np.array(
    [200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401]
)


def hey(table: Columns) -> Results:
    return results_of(
        "hey",
        table.nanoseconds("offset", SECOND),
        table.nanoseconds("response-time", SECOND),
        table.statuses("status-code"),
        connects=table.nanoseconds("dns+dialup", SECOND) if "dns+dialup" in table else None,
    )


def h2load(table: Columns) -> Results:
    return results_of(
        "h2load",
        table.nanoseconds("start", MICROSECOND, whole=True),
        table.nanoseconds("duration", MICROSECOND, whole=True),
        table.statuses("status"),
    )


def vegeta(table: Columns) -> Results:
    statuses = table.statuses("code")
    return results_of(
        "vegeta",
        table.instants("timestamp"),
        table.nanoseconds("latency", 1, whole=True),
        statuses,
        is_error(statuses) | (table.texts("error") != ""),
        methods=table.texts("method"),
        urls=table.texts("url"),
    )


def k6(table: Columns) -> Results:
    metrics = table.texts("metric_name")
    is_http = (metrics == K6_HTTP).any()
    table = table.where(metrics == (K6_HTTP if is_http else K6_GRPC))
    statuses, durations = table.statuses("status"), table.nanoseconds("metric_value", MILLISECOND)
    if not is_http:
        statuses = _GRPC_AS_HTTP.take(statuses, mode="clip")
    by_status = ~is_error(statuses) if "status" in table else np.ones(len(statuses), bool)
    names = table.texts("name")
    return results_of(
        "k6",
        table.instants("timestamp") - durations,
        durations,
        statuses,
        ~table.truths("expected_response", by_status),
        methods=table.texts("method") if is_http else np.full(len(names), GRPC, object),
        urls=np.where(names == "", table.texts("url"), names),
    )


def jmeter(table: Columns) -> Results:
    table = table.where(~_covers_other_samples(table))
    times, durations = table.instants("timestamp"), table.nanoseconds("elapsed", MILLISECOND, whole=True)
    # A setting makes the time that of the end. Rows are written as they end, so their order tells.
    if np.count_nonzero(np.diff(times + durations) < 0) > 2 * np.count_nonzero(np.diff(times) < 0) + 2:
        times = times - durations
    statuses, urls = table.statuses("responsecode"), table.texts("url")
    if (lacking := np.fromiter(map(len, urls.tolist()), int, len(urls)) <= len("null")).any():
        urls = np.where(lacking, table.texts("label"), urls)
    return results_of(
        "JMeter",
        times,
        durations,
        statuses,
        ~table.truths("success", ~is_error(statuses)),
        connects=table.nanoseconds("connect", MILLISECOND, whole=True) if "connect" in table else None,
        urls=urls,
    )


def _covers_other_samples(table: Columns) -> np.ndarray:
    """By row: it is a transaction, or a page whose redirects and parts have rows of their own."""
    frame, covers = table.frame, np.zeros(len(table.frame), bool)
    if "responsemessage" in table:
        messages = [
            text for text in set(table.texts("responsemessage").tolist()) if JMETER_TRANSACTION in text
        ]
        if messages:
            covers |= frame["responsemessage"].isin(messages).to_numpy()
    labels = table.texts("label")
    if parents := [label[:-2] for label in set(labels.tolist()) if label.endswith("-0")]:
        at = np.flatnonzero(frame["label"].isin(parents).to_numpy()[:-1])
        covers[at] |= labels[at + 1] == labels[at] + "-0"
    return covers & ~covers.all()


def locust(table: Columns) -> Results:
    table = table.where((table.frame["response_time_ms"] != "").to_numpy())
    return results_of(
        "Locust",
        table.instants("timestamp"),
        table.nanoseconds("response_time_ms", MILLISECOND),
        table.statuses("status_code"),
        table.texts("exception") != "",
        methods=table.texts("request_type"),
        urls=table.texts("name"),
    )


def locust_totals(table: Columns) -> Results:
    is_total = table.texts("name") == "Aggregated"
    if not is_total.any():
        raise Unreadable("it is cut short: Locust's row `Aggregated` is missing")
    whole, table = table.where(is_total), table.where(np.cumsum(is_total) == 0)
    counts, failed = (
        table.numbers(name, whole=True).astype(int) for name in ("request count", "failure count")
    )
    totals = zip(table.texts("type"), table.texts("name"), counts.tolist(), failed.tolist(), strict=True)
    endpoints, failures = by_endpoint(Total(*total) for total in totals)
    rate, requests = float(whole.numbers("requests/s")[0]), sum(endpoints.values())
    mean = float(whole.numbers("average response time")[0])
    seconds = requests / rate if rate else None
    return Results("Locust", requests, failures, mean, seconds, bool(failures), endpoints=endpoints)


def locust_errors(table: Columns) -> Results:
    """It has no requests: it only gives the statuses of the failures in the file beside it."""
    counts = table.numbers("occurrences", whole=True).astype(int).tolist()
    errors = zip(table.texts("method"), table.texts("name"), counts, table.texts("error"), strict=True)
    totals = (Total(method, url, count, count, locust_status(error)) for method, url, count, error in errors)
    return Results("Locust", 0, by_endpoint(totals)[1], None, None)


def plain(table: Columns) -> Results:
    """What `bperf record` keeps, and what any other load tester can be made to write."""
    starts, statuses = table.nanoseconds("start_ns", 1, whole=True), table.statuses("status")
    named = [name for name in ("name", "url", "path") if name in table]
    results = results_of(
        OWN_TESTER,
        starts,
        table.nanoseconds("end_ns", 1, whole=True) - starts,
        statuses,
        table.truths("failed", is_error(statuses) & ("status" in table)),
        connects=table.nanoseconds("connect_ns", 1, whole=True) if "connect_ns" in table else None,
        methods=table.texts("method"),
        urls=table.texts(named[0]) if named else None,
    )
    return replace(results, tells_failures="status" in table or "failed" in table)
