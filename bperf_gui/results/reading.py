"""Tells by its content which load tester wrote a file, and joins the files of one run."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bperf_gui.results.documents import read_document
from bperf_gui.results.json_lines import json_form_of
from bperf_gui.results.model import NO_ANSWER, OWN_TESTER, Failure, Results, Unreadable
from bperf_gui.results.summaries import read_summary, with_statuses
from bperf_gui.results.tables import layout_of
from bperf_gui.results.text import Text, opened
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.results import LONGEST_SUMMARY

_LARGEST_FIGURE = 1e15
_UNKNOWN_FORM = (
    "it is in no known form (k6, JMeter, Locust, vegeta, hey, h2load, wrk, wrk2, ab, pgbench, sysbench, or "
    "CSV with `start_ns` and `end_ns`)"
)
_OTHER_FORMS = {
    r"\s*<\?xml|\s*<testResults": "it is XML; run JMeter with `-Jjmeter.save.saveservice.output_format=csv`",
    r"(?s).{0,40}Result.{0,20}Attack": "it is vegeta's binary form; convert it with `vegeta encode --to csv`",
    r"starttime\tseconds\t": "it is from `ab -g`, which has no statuses; keep what ab prints instead",
}


class NoResults(Unreadable):
    """Nothing shows that a load tester wrote it."""


def read_file(file: Path, progress: Progress) -> Results:
    """Raises `Unreadable`."""
    with opened(file, progress) as text:
        return read_text(text)


def read_text(text: Text) -> Results:
    # pandas is imported only for a table.
    if form := json_form_of(text.head):
        from bperf_gui.results.frames import read_json_lines

        return _checked(read_json_lines(text, form))
    if layout := layout_of(text.head):
        from bperf_gui.results.frames import read_table

        return _checked(read_table(text, layout))
    return read_summary_in(text)


def read_summary_in(text: Text) -> Results:
    if not (head := text.head.lstrip()):
        raise NoResults("it is empty")
    for pattern, advice in _OTHER_FORMS.items():
        if re.match(pattern, head):
            raise Unreadable(advice)
    end = ""
    for lines in text:
        end = end[-LONGEST_SUMMARY:] + lines
    is_json = re.match(r'\{\s*"|\[\s*\{', head)
    if not (results := read_summary(end) or (read_document(end) if is_json else None)):
        raise NoResults(_UNKNOWN_FORM)
    if not results.requests:
        raise Unreadable(f"{results.tester} made no request")
    return _checked(results)


def _checked(results: Results) -> Results:
    times = (results.latency_ms, results.seconds, results.queued_ms, results.connect_ms)
    if not all(0 <= (figure or 0) < _LARGEST_FIGURE for figure in (*times, results.requests)):
        raise Unreadable("a figure in it is out of range")
    if 0 < results.requests < results.failed:
        raise Unreadable("it has more failures than requests")
    return results


def joined(parts: Sequence[Results]) -> Results | None:
    """One run's files as one. Rows say the most, and a summary adds what they leave out."""
    whole = [part for part in parts if part.requests]
    if not whole:
        return None
    if len({part.requests for part in whole if part.rows is not None}) > 1:
        raise Unreadable("they list different requests; keep the one that is of the trace's run")
    best = max(whole, key=lambda part: (part.rows is not None, len(part.endpoints), part.requests))
    for part in parts:
        if not part.requests and best.rows is None:
            best = with_statuses(best, part.failures)
        elif best.rows is not None and part.rows is None and part.requests:
            best = _with_summary(best, part)
    return best


def _with_summary(listed: Results, summary: Results) -> Results:
    """h2load's log leaves out the requests that got no answer."""
    if listed.requests - listed.failed != summary.requests - summary.failed:
        return listed
    unlisted = max(summary.failed - listed.failed, 0)
    return replace(
        listed,
        tester=summary.tester if listed.tester == OWN_TESTER else listed.tester,
        requests=listed.requests + unlisted,
        failures=dict(Counter(listed.failures) + Counter({Failure("", NO_ANSWER): unlisted})),
        connections=summary.connections,
    )
