"""The summaries that load testers print when they end."""

import re
from collections.abc import Callable
from dataclasses import replace

from bperf_gui.names.routes import endpoint_name
from bperf_gui.results.model import FIRST_ERROR_STATUS, NO_ANSWER, Failure, Results, Unreadable, status_label
from bperf_gui.results.totals import Total, by_endpoint

_NUMBER = r"(\d{1,18}(?:[.,]\d+)?)"
_TIME = r"((?:\d{1,18}(?:[.,]\d+)?(?:ns|[uµμ]s|ms|s|m|h))+)"
_MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ms": 1, "s": 1e3, "m": 6e4, "h": 3.6e6}
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_LONGEST_LINE = 2000


class _Summary:
    """Each pattern is looked for at the start of a line, in which a run of blanks has become one space."""

    def __init__(self, tester: str, text: str) -> None:
        self.tester, self.text = tester, text

    def find(self, pattern: str) -> re.Match[str] | None:
        return re.search(f"^{pattern}", self.text, re.MULTILINE)

    def each(self, pattern: str) -> list[tuple[str, ...]]:
        return [match.groups() for match in re.finditer(f"^{pattern}", self.text, re.MULTILINE)]

    def need(self, pattern: str) -> re.Match[str]:
        if not (match := self.find(pattern)):
            raise Unreadable(f"{self.tester}'s summary is cut short, or the run did not end")
        return match

    def count(self, pattern: str) -> int:
        """0 where the line is missing."""
        return int(match[1]) if (match := self.find(pattern)) else 0

    def number(self, pattern: str) -> float | None:
        return _number(match[1]) if (match := self.find(pattern)) else None


def _number(text: str) -> float:
    """No tester groups digits here, so a comma is a locale's decimal point."""
    return float(text.replace(",", "."))


def _ms(text: str) -> float:
    return sum(_number(value) * _MILLISECONDS[unit] for value, unit in re.findall(r"([\d.,]+)(\D+)", text))


def _failures(counts: dict[str, int], endpoint: str = "") -> dict[Failure, int]:
    return {Failure(endpoint, status): count for status, count in counts.items() if count > 0}


def _wrk(said: _Summary) -> Results:
    done = said.need(rf"(\d{{1,18}}) requests in {_TIME}")
    said.need("Transfer/sec: ")
    errors = said.find(r"Socket errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)")
    *lost, late = map(int, errors.groups()) if errors else (0, 0)
    refused = said.count(r"Non-2xx or 3xx responses: (\d+)")
    # An answer that comes after the time-out is among those that it counts.
    late = min(late, int(done[1]) - refused)
    mean = _ms(latency[1]) if (latency := said.find(rf"Latency {_TIME} ")) else None
    means = said.each(rf"#\[Mean = {_NUMBER}")
    uncorrected = _number(means[-1][0]) if means and "Uncorrected Latency" in said.text else None
    return Results(
        "wrk2" if "HdrHistogram" in said.text or "Thread calibration" in said.text else "wrk",
        int(done[1]) + sum(lost),
        _failures({"4xx or 5xx": refused, NO_ANSWER: sum(lost), "a time-out": late}),
        mean,
        _ms(done[2]) / 1e3,
        latency_has_failures=refused > 0,
        queued_ms=max(mean - uncorrected, 0) if mean and uncorrected else None,
        corrects_latency=True,
        connections=said.count(r"\d+ threads and (\d+) connections") or None,
    )


def _ab(said: _Summary) -> Results:
    requests = int(said.need(r"Complete requests: (\d+)")[1])
    each = _number(said.need(rf"Time per request: {_NUMBER} \[ms\] \(mean\)")[1])
    errors = said.find(r"\(Connect: (\d+), Receive: (\d+), Length: (\d+), Exceptions: (\d+)")
    connect, receive, lengths, exceptions = map(int, errors.groups()) if errors else (0, 0, 0, 0)
    refused = said.count(r"Non-2xx responses: (\d+)")
    # One reset connection counts under both Receive and Exceptions.
    lost = min(connect + max(receive, exceptions), requests - refused)
    # "Time per request" counts the clients that are done already, and "Total" is in whole milliseconds.
    total = said.number(rf"Total: \d+ {_NUMBER}")
    path = said.find(r"Document Path: (\S+)")
    endpoint = endpoint_name("", path[1]) if path else ""
    return Results(
        "ab",
        requests,
        _failures({"a status other than 2xx": refused, NO_ANSWER: lost}, endpoint),
        each if total is None or each <= total + 0.5 else total or 0.5,
        said.number(rf"Time taken for tests: {_NUMBER}"),
        latency_has_failures=refused + lost > 0,
        connect_ms=said.number(rf"Connect: \d+ {_NUMBER}") or None,
        connections=said.count(r"Concurrency Level: (\d+)") or None,
        endpoints={endpoint: requests} if endpoint else {},
        odd_lengths=max(lengths - refused - lost, 0),
    )


def _hey(said: _Summary) -> Results:
    said.need("Status code distribution:")
    statuses = {int(status): int(count) for status, count in said.each(r"\[(\d+)\] (\d+) responses")}
    errors = _Summary("hey", said.text.partition("Error distribution:")[2])
    lost = sum(int(count) for (count,) in errors.each(r"\[(\d+)\] "))
    refused = {str(status): count for status, count in statuses.items() if status >= FIRST_ERROR_STATUS}
    requests, seconds = sum(statuses.values()) + lost, said.number(rf"Total: {_NUMBER} secs")
    mean, connect = said.number(rf"Average: {_NUMBER} secs"), said.number(rf"DNS\+dialup: {_NUMBER} secs")
    return Results(
        "hey",
        requests,
        _failures(refused | {NO_ANSWER: lost}),
        mean and mean * 1e3,
        seconds,
        latency_has_failures=bool(refused),
        connect_ms=connect * 1e3 if connect else None,
    )


def _h2load(said: _Summary) -> Results:
    started, succeeded = map(
        int, said.need(r"requests: \d+ total, (\d+) started, \d+ done, (\d+) succ").groups()
    )
    failed = int(said.need(r"requests: .* (\d+) failed")[1])
    client, server = map(int, said.need(r"status codes: .* (\d+) 4xx, (\d+) 5xx").groups())
    # It calls those requests failed that a broken connection kept it from starting.
    failed = min(failed, started - succeeded)
    # The mean is the last time but one, before the deviation.
    mean = said.need(rf"(?:time for request:|request ?:) (?:{_TIME} )+{_TIME} {_NUMBER}%")[1]
    return Results(
        "h2load",
        succeeded + failed,
        _failures({"4xx": client, "5xx": server, NO_ANSWER: failed - client - server}),
        _ms(mean) or None,
        _ms(said.need(f"finished in {_TIME}")[1]) / 1e3,
        latency_has_failures=client + server > 0,
    )


def _pgbench(said: _Summary) -> Results:
    done = int(said.need(r"number of transactions actually processed: (\d+)")[1])
    rate = _number(said.need(rf"tps = {_NUMBER} ")[1])
    failed, skipped = (
        said.count(r"number of failed transactions: (\d+)"),
        said.count(r"number of .* skipped: (\d+)"),
    )
    return Results(
        "pgbench",
        done + failed + skipped,
        _failures({"a serialization failure or deadlock": failed, "a start too late to be tried": skipped}),
        said.number(rf"latency average ?[=:] {_NUMBER} ms"),
        done / rate if rate else None,
        latency_has_failures="(including failures)" in said.text,
        queued_ms=said.number(rf"rate limit schedule lag: avg {_NUMBER}"),
        connect_ms=said.number(rf"average connection time = {_NUMBER}"),
        connections=said.count(r"number of clients: (\d+)") or None,
        in_transactions=True,
    )


def _sysbench(said: _Summary) -> Results:
    done, errors = int(said.need(r"total number of events: (\d+)")[1]), said.count(r"ignored errors: (\d+)")
    total = _number(said.need(rf"sum: {_NUMBER}\n")[1])
    return Results(
        "sysbench",
        done + errors,
        _failures({"an error that was retried": errors}),
        total / done if done else None,
        said.number(rf"(?:total time|time elapsed): {_NUMBER}s"),
        latency_has_failures=errors > 0,
        corrects_latency="Target transaction rate" in said.text,
        connections=said.count(r"Number of threads: (\d+)") or None,
        in_transactions=True,
    )


def _k6(said: _Summary) -> Results:
    dots = r"\.*: "
    requests, rate = said.need(rf"(?:. )?http_reqs{dots}(\d+) {_NUMBER}/s").groups()
    failed = said.count(rf"(?:. )?http_req_failed{dots}\S+% (?:\D )?(\d+) ")
    succeeded = said.find(rf"(?:. )?\{{ expected_response:true \}}{dots}avg={_TIME}")
    mean = succeeded or said.find(rf"(?:. )?http_req_duration{dots}avg={_TIME}")
    return Results(
        "k6",
        int(requests),
        _failures({"": failed}),
        _ms(mean[1]) if mean else None,
        int(requests) / _number(rate) if _number(rate) else None,
        latency_has_failures=failed > 0 and not succeeded,
    )


def _vegeta(said: _Summary) -> Results:
    codes = re.findall(r"(\d+):(\d+)", said.need(r"Status Codes \[code:count\](.*)\n")[1])
    labels, values = said.need(r"Latencies \[(.*)\] (.*)").groups()
    mean = re.fullmatch(
        _TIME, dict(zip(labels.split(", "), values.split(", "), strict=False)).get("mean", "")
    )
    seconds = _ms(said.need(rf"Duration \[total.*\] {_TIME}")[1]) / 1e3
    return vegeta_report(
        {int(code): int(count) for code, count in codes}, _ms(mean[1]) if mean else None, seconds
    )


def vegeta_report(statuses: dict[int, int], mean_ms: float | None, seconds: float) -> Results:
    failed = {
        status_label(code): count for code, count in statuses.items() if not 0 < code < FIRST_ERROR_STATUS
    }
    return Results("vegeta", sum(statuses.values()), _failures(failed), mean_ms, seconds, bool(failed))


def _jmeter(said: _Summary) -> Results:
    said.need(r"(?:Tidying up|\.\.\. end of run)")
    totals = said.each(r"\S+ = (\d+) in (\d+):(\d+):(\d+) = .* Avg: (\d+) .* Err: (\d+)")
    if not totals:
        raise Unreadable("JMeter's summary has no total")
    requests, hours, minutes, seconds, mean, failed = map(int, totals[-1])
    seconds += 3600 * hours + 60 * minutes
    # It drops the fraction of a millisecond.
    return Results("JMeter", requests, _failures({"": failed}), mean + 0.5, seconds or None, failed > 0)


def locust_status(error: str) -> str:
    if status := re.search(r"\b([45]\d\d) (?:Client|Server) Error|\bcode=([45]\d\d)\b", error):
        return status[1] or status[2]
    return NO_ANSWER if re.search("Connection|Disconnected|Timeout|timed out", error) else ""


def _locust(said: _Summary) -> Results:
    """It prints the same table every few seconds. The last one has the totals."""
    said.need("Response time percentiles")
    table = _Summary("Locust", said.text.rpartition("# reqs # fails |")[2])
    mean, rate = table.need(rf"Aggregated \d+ \d+\(\S+ \| (\d+) .* \| {_NUMBER}").groups()
    lines = table.each(r"(\S+) (.+) (\d+) (\d+)\(\S+%\) \|")
    endpoints, failures = by_endpoint(
        Total(method, url, int(sent), int(bad)) for method, url, sent, bad in lines
    )
    errors = _Summary("Locust", table.text.partition("Error report")[2]).each(r"(\d+) (\S+) (.+?): (.*)")
    _, by_status = by_endpoint(
        Total(method, url, int(count), int(count), locust_status(error))
        for count, method, url, error in errors
    )
    requests = sum(endpoints.values())
    seconds = requests / _number(rate) if _number(rate) else None
    results = Results(
        "Locust", requests, failures, int(mean) + 0.5, seconds, bool(failures), endpoints=endpoints
    )
    return with_statuses(results, by_status)


def with_statuses(results: Results, failures: dict[Failure, int]) -> Results:
    return replace(results, failures=failures) if sum(failures.values()) == results.failed else results


# Each with a line that it prints once in a run, before the others that we read.
_TESTERS: tuple[tuple[str, str, Callable[[_Summary], Results]], ...] = (
    ("wrk", r"Running \S+ test @ ", _wrk),
    ("ab", r"This is ApacheBench", _ab),
    ("hey", r"Summary:\nTotal: \S+ secs", _hey),
    ("h2load", r"finished in \S+, \S+ req/s", _h2load),
    ("pgbench", r"transaction type: ", _pgbench),
    ("sysbench", r"Running the test with following options", _sysbench),
    ("k6", r"(?:. )?http_req_duration\.+: ", _k6),
    ("vegeta", r"Requests \[total, rate", _vegeta),
    ("JMeter", r"Starting (?:standalone |distributed |the )test.* @ ", _jmeter),
    ("Locust", r"Response time percentiles", _locust),
)


def read_summary(output: str) -> Results | None:
    """None where it holds no tester's summary."""
    lines = (" ".join(line[:_LONGEST_LINE].split()) for line in _COLOUR.sub("", output).splitlines())
    text = "".join(f"{line}\n" for line in lines if line)
    found = [
        (tester, read) for tester, mark, read in _TESTERS for _ in re.finditer(f"^{mark}", text, re.MULTILINE)
    ]
    if len(found) > 1:
        raise Unreadable(f"it holds the summaries of {len(found)} runs; keep only that of its trace")
    if not found:
        return None
    tester, read = found[0]
    return read(_Summary(tester, text))
