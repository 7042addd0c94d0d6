"""The locks that threads wait for, under the names that Details and the findings give them."""

import numpy as np

from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import LOCKS
from bperf_gui.gui.tables.measure import NO_SCHEDULE, Measure, Scope, nothing
from bperf_gui.gui.tables.sheet import DASH, Sheet, figures, words
from bperf_gui.inference.findings.wording import distinct_name
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import duration, number
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.schema import NULL

_HOLDERS_NAMED = 3


def threads_in_words(trace: Trace, threads: np.ndarray, times: np.ndarray) -> str:
    """The holders of some waits, by the time that was waited for each."""
    distinct, which = np.unique(threads[threads >= 0], return_inverse=True)
    order = np.argsort(-np.bincount(which, times[threads >= 0]), kind="stable")
    named = ", ".join(trace.thread_label(int(thread)) for thread in distinct[order[:_HOLDERS_NAMED]])
    return f"{named} and {len(distinct) - _HOLDERS_NAMED:,} more" if len(distinct) > _HOLDERS_NAMED else named


def _in_requests(scope: Scope) -> np.ndarray:
    """By resource: the time that the requests' paths spend on it within the range."""
    behaviour, count = scope.behaviour, len(scope.behaviour.service.resources)
    rows = np.flatnonzero((behaviour.arrivals < scope.end_ns) & (behaviour.departures > scope.start_ns))
    rows = rows if scope.request is None else np.array([scope.request])
    totals = np.zeros(count)
    for batch in behaviour.service.walk(behaviour.rows[rows], into_holders=False):
        totals += np.bincount(batch.segments["resource"], scope.inside(batch.segments), count)
    return totals.astype(np.int64)


def locks(scope: Scope) -> Measure:
    trace, service = scope.behaviour.trace, scope.behaviour.service
    if not trace.records(Kind.SWITCH):
        return nothing(NO_SCHEDULE)
    spans, use, in_requests = trace.spans.rows, service.use, _in_requests(scope)
    rows = np.flatnonzero(service.resources.are(*LOCKS)[use.resource] & (scope.inside(spans) > 0))
    rows = rows[scope.has(spans["thread"][rows]) | (in_requests[use.resource[rows]] > 0)]
    found, lock_of = np.unique(use.resource[rows], return_inverse=True)
    times = scope.inside(rows_at(spans, rows))
    totals, longest = np.bincount(lock_of, times).astype(np.int64), np.zeros(len(found), np.int64)
    np.maximum.at(longest, lock_of, times)
    order, by_lock = np.lexsort((-totals, -in_requests[found])), group_rows(rows, lock_of, len(found))
    listed, counts = [service.resources[lock] for lock in found[order].tolist()], np.diff(by_lock.offsets)
    addresses = np.array([NULL if lock.address is None else lock.address for lock in listed], np.int64)

    def holders(row: int) -> str:
        own = by_lock.of(order[row])
        return threads_in_words(trace, use.holder[own], lengths(rows_at(spans, own))) or DASH

    whose = "By requests" if scope.request is None else "By this request"
    tip = "On the critical path, in any tier"
    columns = [
        words("Lock", "lock", lambda row: distinct_name(listed[row]), len(found), 24),
        words("Process", "process", lambda row: listed[row].process, len(found), 12),
        figures(whose, "requests_waited_ns", in_requests[found][order], duration, tip=tip),
        figures("Waited", "waited_ns", totals[order], duration, 8, "By all threads together"),
        figures("Waits", "waits", counts[order], number, 6),
        figures("Mean", "mean_ns", (totals // counts)[order], duration, 8),
        figures("Longest", "longest_ns", longest[order], duration, 8),
        words("Held by", "holders", holders, len(found), 40),
    ]
    return Measure(
        Sheet(columns, len(found), "No thread waited for a lock in this time."),
        lambda row: {"lock": listed[row].address},
        {"lock": addresses},
    )
