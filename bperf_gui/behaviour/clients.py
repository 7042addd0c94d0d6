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
    """Their arrivals and departures are known. On a shared connection that takes the tester's log."""
    traced: tuple[int, int]
    """The trace's start and end."""

    @property
    def seconds(self) -> float:
        return int(self.departures.max() - self.arrivals.min()) / 1e9

    @property
    def longest(self) -> int:
        return int((self.departures - self.arrivals).max())

    def may_be_part_of(self, seconds: float) -> bool:
        """Whether the trace may hold only part of a test of this length: its load reaches an edge."""
        start, end = self.traced
        margin = min(self.arrivals.min() - start, end - self.departures.max())
        is_at_edge = margin < self.longest + limits.EDGE_SPACINGS * spacing_of(self.departures)
        is_long_enough = len(self.arrivals) >= limits.FEWEST_IN_A_PART
        return bool(is_at_edge) and is_long_enough and self.seconds < seconds * (1 - limits.COUNT_TOLERANCE)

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
    theirs = int(np.count_nonzero((ends >= served.traced[0] + served.longest) & (ends <= served.traced[1])))
    ours = int(np.count_nonzero((served.departures >= ends[0]) & (served.departures <= ends[-1])))
    share = limits.PAIRED_SHARE
    if len(own) + 1 >= share * max(len(pairing.rows), len(ends)):
        return len(own) >= share * min(ours, len(ends))
    if len(own) < max(share * min(ours, theirs), limits.FEWEST_IN_A_PART):
        return False
    # By chance, any short request fits inside some long row. So if many stay unpaired, ask for close pairs.
    waits = (rows["end"] - rows["start"])[pairing.rows[own]]
    lateness = served.departures[own] - rows["end"][pairing.rows[own]]
    scatter = max(_scatter(waits - (served.departures - served.arrivals)[own]), _scatter(np.diff(lateness)))
    spacing = min(spacing_of(ends), spacing_of(served.departures))
    by_chance = max(spacing, 3 * _scatter(waits))
    return scatter < tick_of(rows) + limits.CHANCE_DISTANCE * by_chance and _is_other_load(rows, served)


def _scatter(times: np.ndarray) -> float:
    return float(np.median(np.abs(times - np.median(times))))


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
    is_part = served.may_be_part_of(their_seconds)
    expected = results.answered * (served.seconds / their_seconds if is_part else 1)
    each = count / max(expected, 1)
    is_as_many = abs(count - expected) <= limits.COUNT_TOLERANCE * count + (at_once or 1)
    # If we count a whole multiple of the tester's requests, each of its requests is several exchanges.
    is_multiple = each > limits.UNLIKE and abs(each - round(each)) < limits.COUNT_TOLERANCE
    is_multiple &= their_ms * limits.UNLIKE > each * mean_ms
    stretch = 1.0 if is_part or not their_seconds else their_seconds / max(served.seconds, 1e-9)
    if is_other_load and served.most_at_once == served.load and (is_part or not is_as_many):
        return True
    if has_fine_rows:
        # Rows of this run would have been paired, unless the tester counts otherwise or the network is slow.
        is_blurred = their_ms - mean_ms > 2e3 * served.seconds / count
        differs = is_multiple or (is_as_many and (is_blurred or not _is_near(their_ms / (mean_ms or 1))))
        return not (differs and abs(stretch - 1) < 2 * limits.COUNT_TOLERANCE)
    if is_as_many:
        # A set-up makes the test longer, and a slow network its latency. Only another run changes both.
        slowdown = their_ms / (mean_ms or 1)
        return not (_is_near(stretch) or _is_near(slowdown)) and (stretch > 1) == (slowdown > 1)
    if stretch > limits.UNLIKE or is_too_fast:
        return True
    if _is_near(each) or (is_multiple and _is_near(stretch)):
        return False
    if each > 1 and at_once:
        # Other clients' requests would at times be under way beside all of the tester's.
        return served.most_at_once <= at_once
    # By Little's law, a run with as many clients and half as many requests has twice the latency.
    return _is_near(their_ms / (each * mean_ms or 1))


def _is_near(ratio: float) -> bool:
    return 1 / limits.UNLIKE < ratio < limits.UNLIKE
