"""Holds what the load tester wrote against a trace's requests: is it of the same run, and which is which?"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import concurrency
from bperf_gui.results.matching import Pairing, pair, spacing_of
from bperf_gui.results.model import Results
from bperf_gui.results.rows import most_at_once, tick_of
from bperf_gui.support.thresholds import results as limits
from bperf_gui.support.units import milliseconds, plural


class Served(NamedTuple):
    """The requests that the trace shows."""

    arrivals: np.ndarray
    departures: np.ndarray
    connections: int
    load: int | None
    are_bounded: bool
    """Not so on a shared connection, unless the log has given them their bounds."""

    @property
    def most_at_once(self) -> int:
        return int(concurrency(self.arrivals, self.departures)[1].max(initial=0))


class Clients(NamedTuple):
    results: Results
    pairing: Pairing | None = None
    """None for a summary, and for rows that are too coarse or too dense to be paired."""
    misfit: str | None = None
    """Why the results cannot be of this trace."""

    def column(self, name: str) -> np.ndarray:
        """By request: its row's value. It means nothing where there is no row."""
        assert self.pairing and self.results.rows is not None
        return self.results.rows[name][self.pairing.rows]


def hold_against(results: Results, served: Served) -> Clients:
    if not len(served.arrivals) or not served.are_bounded:
        return Clients(results)
    rows, is_fine = results.rows, False
    if rows is not None and (is_fine := limits.TICKS_APART * tick_of(rows) < spacing_of(rows["end"])):
        pairing = pair(rows, served.arrivals, served.departures)
        if _is_paired(rows, served, pairing):
            cut = _why_cut(rows, served, pairing)
            return Clients(results, None if cut else pairing, cut)
    if not _is_of_another_run(results, served, is_fine):
        return Clients(results)
    theirs = f" of {milliseconds(results.latency_ms)}" if results.latency_ms else ""
    ours = milliseconds(float((served.departures - served.arrivals).mean()) / 1e6)
    these = f"its {plural(results.requests, 'request')}{theirs}"
    those = f"the trace's {len(served.arrivals):,} of {ours}"
    return Clients(results, misfit=f"it seems to be of another run: {these} are not {those}")


def _is_paired(rows: np.ndarray, served: Served, pairing: Pairing) -> bool:
    """The trace may cover a part of the test, and other clients may be served beside it."""
    own = np.flatnonzero(pairing.rows >= 0)
    ends = rows["end"][rows["status"] > 0 if rows["status"].any() else slice(None)] + pairing.offset_ns
    if 2 * len(own) < min(len(ends), len(pairing.rows)) or not len(own):
        return False
    theirs = np.count_nonzero((ends >= served.departures.min()) & (ends <= served.departures.max()))
    ours = np.count_nonzero((served.departures >= ends[0]) & (served.departures <= ends[-1]))
    if len(own) >= limits.PAIRED_SHARE * max(ours, theirs):
        return True
    # Any short request lies within some long wait, so where many are left over, the pairs must be close.
    waits = (rows["end"] - rows["start"])[pairing.rows[own]]
    excess = waits - (served.departures - served.arrivals)[own]
    scatter = np.quantile(np.abs(excess - np.median(excess)), limits.PAIRED_SHARE)
    is_close = np.median(excess) < np.median(waits) / 2 or scatter < limits.SLACK_NS
    return bool(len(own) >= limits.PAIRED_SHARE * min(ours, theirs) and is_close) and _is_other_load(
        rows, served
    )


def _is_other_load(rows: np.ndarray, served: Served) -> bool:
    """Whether requests that are left over can be other clients', and not those of a heavier run."""
    return most_at_once(rows) == served.load or served.most_at_once != served.load


def _why_cut(rows: np.ndarray, served: Served, pairing: Pairing) -> str | None:
    """A file that is cut between two rows ends while the load goes on at its pace."""
    paired = served.departures[pairing.rows >= 0]
    others = served.departures[pairing.rows < 0]
    later = others[others > paired.max()]
    if len(later) < max(limits.CUT_SHARE * len(rows), 3) or np.ptp(paired) == 0:
        return None
    pace = (later.max() - paired.max()) / len(later)
    beside = np.count_nonzero((others > paired.min()) & (others < paired.max()))
    if pace > 2 * spacing_of(paired) or 4 * beside > len(paired):
        return None
    return f"it is cut short: the load goes on for {plural(len(later), 'request')} after its last row"


def _is_of_another_run(results: Results, served: Served, has_fine_rows: bool) -> bool:
    count, mean_ms = len(served.arrivals), float((served.departures - served.arrivals).mean()) / 1e6
    their_ms, their_seconds = results.latency_ms or mean_ms, results.seconds or 0
    at_once = results.connections if results.rows is None else most_at_once(results.rows)
    is_other_load = at_once not in (None, served.load)
    # No client has its answer before the server has sent it.
    is_too_fast = their_ms < mean_ms / limits.UNLIKE - limits.FINEST_MEAN_MS and (
        results.latency_has_failures or not results.failed
    )
    if results.in_transactions:
        return is_too_fast or (is_other_load and served.connections == served.load)
    seconds = int(served.departures.max() - served.arrivals.min()) / 1e9
    is_part = seconds < their_seconds / limits.UNLIKE
    expected = results.answered * (seconds / their_seconds if is_part else 1)
    if max(count, expected) <= limits.UNLIKE * min(count, expected) + (at_once or 1):
        # A tester that leaves out its connects may be too fast, but its run lasts as long as ours.
        middle = np.ptp(np.quantile(served.departures - served.departures.min(), [0.1, 0.9])) / 1e9
        is_shorter = 0 < limits.UNLIKE * their_seconds < middle / 0.8 and is_too_fast
        gap_ms = their_ms - mean_ms
        would_pair = -limits.LATENCY_TOLERANCE * mean_ms < gap_ms < min(mean_ms, seconds * 1e3 / count)
        return bool(is_shorter or (has_fine_rows and would_pair))
    if is_too_fast or (is_other_load and served.most_at_once == served.load):
        return True
    # As many under way, but fewer and slower. A whole multiple is a request made of several exchanges.
    under_way, each = expected * their_ms / (count * mean_ms or 1), count / max(expected, 1)
    is_multiple = each > 1 and abs(each - round(each)) < limits.COUNT_TOLERANCE
    return not is_multiple and 1 / limits.UNLIKE < under_way < limits.UNLIKE
