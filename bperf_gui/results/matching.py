"""Pairs a load tester's rows with the requests of a trace, whose clock is another.

A client's wait contains the server's, and ends just after it. So the right offset between the clocks is the
one at which the ends coincide, and the durations with them.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.results.rows import tick_of
from bperf_gui.support.thresholds import results as limits
from bperf_gui.support.thresholds.fixed import MOST_DRIFT

_NEIGHBOURS = np.arange(-8, 8)
_SAMPLE, _ANCHORS, _PARTNERS, _EDGE = 300, 6, 16, 4
_MOST_STRETCHES, _LARGEST_STRETCH, _SMALLEST_STRETCH = 300, 50_000, 100
_ROUNDS, _AROUND = 6, 1500
_WRONG_SHIFTS = (-23.3, -17.6, 19.4, 26.7, 29.5)
_FINEST_NS = 5_000


class Pairing(NamedTuple):
    rows: np.ndarray
    """By request: the tester's row, or -1."""
    sure: np.ndarray
    """By request: no row with another name or status fits nearly as well."""
    offset_ns: int
    """Added to a row's end, it gives the time at which the answer left."""


def spacing_of(times: np.ndarray) -> float:
    return float(np.ptp(times)) / max(len(times) - 1, 1)


def nearest(ordered: np.ndarray, times: np.ndarray) -> np.ndarray:
    after = ordered.searchsorted(times).clip(max=len(ordered) - 1)
    before = (after - 1).clip(0)
    return np.where(np.abs(ordered[after] - times) < np.abs(ordered[before] - times), after, before)


def evenly(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def align(theirs: np.ndarray, ours: np.ndarray, floor: int, within: tuple[int, int] | None = None) -> int:
    """The offset that brings their times closest to some of ours. Both are in order, and ours may be more."""
    some = theirs[evenly(len(theirs), _SAMPLE)]
    if within:
        firsts = some[evenly(len(some), _ANCHORS)]
        near = (ours.searchsorted(firsts + within[0])[:, None] + np.arange(_PARTNERS)).clip(max=len(ours) - 1)
        offsets = (ours[near] - firsts[:, None]).ravel().clip(*within)
    else:
        edges = [ours[: 4 * _PARTNERS] - theirs[0], ours[-4 * _PARTNERS :] - theirs[-1]]
        pauses = (_largest(np.diff(times, prepend=times[0]), _PARTNERS) for times in (ours, theirs))
        offsets = np.concatenate(
            [*edges, np.subtract.outer(ours[next(pauses)], theirs[next(pauses)]).ravel()]
        )
    spacing = max(spacing_of(ours), floor)

    def distances(offset: int) -> np.ndarray:
        return ours[nearest(ours, some + offset)] - some - offset

    def score(offset: int) -> float:
        return float(np.log(1 + spacing / (np.abs(distances(offset)) + floor / 4)).sum())

    best = max(np.unique(offsets).tolist(), key=score)
    best += int(_densest(distances(best)))
    return int(np.clip(best, *within)) if within else best


class _Sides:
    """Both in order of end."""

    def __init__(self, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self.ends, self.lives = ends, ends - starts
        self.their_ends = np.ascontiguousarray(rows["end"])
        self.waits = rows["end"] - rows["start"]
        self.waits_once_connected = self.waits - rows["connect"]
        self.floor = tick_of(rows) // 2 + _FINEST_NS
        self.spacing = max(spacing_of(self.their_ends), self.floor)

    def excess(self, requests: np.ndarray, rows: np.ndarray, usual: float = 0) -> np.ndarray:
        """How much longer than usual the client waited. Our request may or may not hold the handshake."""
        whole, connected = (
            waits[rows] - self.lives[requests] - usual for waits in (self.waits, self.waits_once_connected)
        )
        return np.where(np.abs(whole) < np.abs(connected), whole, connected)

    def guesses(self) -> list[tuple[int, int]]:
        """Requests and rows that may be the same: the first ones, the last ones, and unusual ones."""
        ours, theirs = len(self.ends), len(self.their_ends)
        edge = [(i, j) for i in range(min(_EDGE, ours)) for j in range(min(_EDGE, theirs))]
        pairs = edge + [(ours - 1 - i, theirs - 1 - j) for i, j in edge]
        # Ranks pair the two where both have all requests, however few stand out.
        pairs += [(i, i * (theirs - 1) // max(ours - 1, 1)) for i in evenly(ours, _ANCHORS).tolist()]
        for mine, others in (
            (self.lives, self.waits_once_connected),
            (np.diff(self.ends, prepend=self.ends[0]), np.diff(self.their_ends, prepend=self.their_ends[0])),
        ):
            usual = np.median(others) - np.median(mine)
            pairs += [(i, j) for i in _largest(mine, _ANCHORS) for j in _closest(others, mine[i] + usual)]
            pairs += [(i, j) for j in _largest(others, _ANCHORS) for i in _closest(mine, others[j] - usual)]
        return pairs

    def score(self, offset: int, anchor: int) -> float:
        """The evidence for an offset: the logarithm of how much closer than chance the two sides come."""
        first, last = self.ends.searchsorted(self.their_ends[[0, -1]] + offset + [-self.floor, self.floor])
        if first == last:
            return 0.0
        # Further from the anchor, the clocks may have drifted apart.
        low, high = max(first, min(anchor, last) - _AROUND), min(last, max(anchor, first) + _AROUND)
        some = low + evenly(high - low, _SAMPLE)
        rows = nearest(self.their_ends, self.ends[some] - offset)
        late, excess = self.ends[some] - offset - self.their_ends[rows], self.excess(some, rows)
        by_end = np.log(self.spacing / (np.abs(late - np.median(late)) + self.floor)).clip(0)
        scatter = np.abs(excess - np.median(excess)) + self.floor
        by_duration = np.log(self.waits[rows].clip(1) / scatter).clip(0)
        return float((by_end + by_duration * (by_end > 1)).mean() * min(last - first, len(self.their_ends)))


def _largest(values: np.ndarray, count: int) -> list[int]:
    return np.argpartition(-values, min(count, len(values)) - 1)[:count].tolist()


def _closest(values: np.ndarray, wanted: float) -> list[int]:
    return _largest(-np.abs(values - wanted), _PARTNERS)


def pair(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Pairing:
    """`rows` are the tester's, in order of end. Neither side is empty."""
    order = np.argsort(ends, kind="stable")
    sides = _Sides(rows, starts[order], ends[order])
    anchors = {int(sides.ends[i] - sides.their_ends[j]): i for i, j in sides.guesses()}
    scores = {offset: sides.score(offset, anchor) for offset, anchor in anchors.items()}
    offset = max(scores, key=scores.__getitem__)

    def is_another(other: int) -> bool:
        drift = abs(int(sides.ends[anchors[other]] - sides.ends[anchors[offset]])) * MOST_DRIFT / 1e6
        return abs(other - offset) > sides.spacing + drift

    rivals = [score for other, score in scores.items() if is_another(other)] or [0.0]
    labels = rows["name"].astype(np.int64) << 17 | rows["status"].astype(np.int64) << 1 | rows["failed"]
    anchor = anchors[offset]
    candidates, costs, offset = _candidates(sides, anchor, offset)
    chosen = _one_each(candidates, costs, len(rows))
    own = np.where(candidates == chosen[:, None], costs, np.inf).min(axis=1)
    other = np.where(labels[candidates] != labels[chosen, None], costs, np.inf).min(axis=1)
    best = max(scores.values())
    # A load as even as a metronome fits at many offsets. Only its first and last requests then tell.
    is_whole = np.count_nonzero(chosen >= 0) == len(rows) == len(ends)
    is_only_fit = is_whole or best > limits.LEAD_OVER_NEXT_OFFSET * max(rivals)
    is_telling = np.ptp(labels) == 0 or (is_only_fit and _beats_chance(sides, anchor, offset))
    sure = (chosen >= 0) & (other > own + limits.LEAD_OVER_NEXT_ROW) & is_telling
    back = np.argsort(order)
    return Pairing(chosen[back], sure[back], offset)


def _beats_chance(sides: _Sides, anchor: int, offset: int) -> bool:
    """Where rows are denser than the network is even, some row fits each request well at any offset."""
    some = np.arange(max(anchor - _SAMPLE, 0), min(anchor + _SAMPLE, len(sides.ends)))

    def distance(shift: float) -> float:
        times = sides.ends[some] - offset - int(shift * sides.spacing)
        near = _near(sides.their_ends, times)
        lateness, excesses = (
            np.abs(times[:, None] - sides.their_ends[near]),
            sides.excess(some[:, None], near),
        )
        usual = _densest(excesses[np.arange(len(some)), lateness.argmin(axis=1)])
        return float(np.quantile((lateness + np.abs(excesses - usual) / 2).min(axis=1), 0.25))

    return bool(
        np.median([distance(shift) for shift in _WRONG_SHIFTS]) > limits.LEAD_OVER_CHANCE * distance(0)
    )


def _candidates(sides: _Sides, anchor: int, offset: int) -> tuple[np.ndarray, np.ndarray, int]:
    """By request: the rows that end near it, and how badly each fits. Then the offset at the anchor.

    Clocks drift, so the offset is carried from stretch to stretch, outwards from the anchor.
    """
    count = len(sides.ends)
    seconds = int(np.ptp(sides.ends)) // 10**9
    pieces = max(min(seconds, _MOST_STRETCHES, count // _SMALLEST_STRETCH), count // _LARGEST_STRETCH, 1)
    stretches = np.array_split(np.arange(count), pieces)
    home = next(at for at, stretch in enumerate(stretches) if anchor <= stretch[-1])
    candidates = np.zeros((count, len(_NEIGHBOURS)), np.int32)
    costs = np.zeros(candidates.shape, np.float32)
    for outwards in stretches[home:], stretches[home::-1]:
        carried = offset
        for stretch in outwards:
            candidates[stretch], costs[stretch], carried = _fit(sides, stretch, carried)
            if stretch is stretches[home]:
                at_home = carried
    return candidates, costs, at_home


def _fit(sides: _Sides, requests: np.ndarray, offset: int) -> tuple[np.ndarray, np.ndarray, int]:
    ends, their_ends = sides.ends[requests], sides.their_ends
    some = requests[evenly(len(requests), _SAMPLE)]
    near = _near(their_ends, sides.ends[some] - offset)
    lateness, excesses = sides.ends[some, None] - offset - their_ends[near], sides.excess(some[:, None], near)
    # The nearest end gives the usual excess. With that, the durations tell rows apart that end together.
    usual = _densest(np.take_along_axis(excesses, np.abs(lateness).argmin(axis=1)[:, None], 1).ravel())
    best = np.arange(len(some)), (np.abs(lateness) + np.abs(excesses - usual) / 2).argmin(axis=1)
    inside = np.abs(lateness[best]) < len(_NEIGHBOURS) * sides.spacing
    inside |= not inside.any()
    lateness, excesses = lateness[best][inside], excesses[best][inside]
    shift, usual = _densest(lateness), _densest(excesses)
    end_scatter = np.median(np.abs(lateness - shift)) + sides.floor
    start_scatter = np.median(np.abs(excesses - usual)) + sides.floor
    offset += int(shift)

    near = _near(their_ends, ends - offset)
    lives = sides.lives[requests, None]
    late = ends[:, None] - offset - their_ends[near]
    early = late + sides.excess(requests[:, None], near, usual)
    costs = np.abs(late) / end_scatter + np.abs(early) / start_scatter
    slack = 4 * sides.floor + limits.SLACK_NS + limits.SLACK_SHARE * lives + 2 * max(-usual, 0)
    spare = sides.waits[near] - lives
    is_within = (spare > -slack) & (late < max(usual, 0) + slack) & (late + spare > -slack)
    return near, np.where(is_within, costs, np.inf), offset


def _near(ordered: np.ndarray, times: np.ndarray) -> np.ndarray:
    return (ordered.searchsorted(times)[:, None] + _NEIGHBOURS).clip(0, len(ordered) - 1)


def _densest(values: np.ndarray) -> float:
    """The middle of the closest third. Unlike a median, it holds where most requests are other clients'."""
    ordered, third = np.sort(values), len(values) // 3
    widths = ordered[third:] - ordered[: len(ordered) - third]
    return float(ordered[int(widths.argmin()) + third // 2])


def _one_each(candidates: np.ndarray, costs: np.ndarray, row_count: int) -> np.ndarray:
    """In each round, a row goes to the request that it fits best among those that ask for it."""
    chosen, taken = np.full(len(costs), -1), np.zeros(row_count, bool)
    waiting = np.arange(len(costs))
    for _ in range(_ROUNDS):
        open_costs = np.where(taken[candidates[waiting]], np.inf, costs[waiting])
        best, least = open_costs.argmin(axis=1), open_costs.min(axis=1)
        order = np.argsort(least, kind="stable")[: np.count_nonzero(np.isfinite(least))]
        waiting, wanted = waiting[order], candidates[waiting, best][order]
        rows, winners = np.unique(wanted, return_index=True)
        chosen[waiting[winners]], taken[rows] = rows, True
        waiting = np.delete(waiting, winners)
    return chosen
