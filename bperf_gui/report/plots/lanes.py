"""One request as rows of bars: a row for each call to a tier, or else for each thread on its path."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bperf_gui.behaviour.waits.groups import GROUPS, group_of
from bperf_gui.inference.findings.finding import Example, PathStep
from bperf_gui.inference.findings.waterfall import GUESS_NOTE, Piece
from bperf_gui.names.brief import brief
from bperf_gui.report.plots.ticks import round_ticks, tick_text
from bperf_gui.support.units import duration, plural

STATE_WORDS = {
    "running": "running",
    "preempted": "waiting for a CPU",
    "interrupted": "interrupted",
    "timer": "waiting for a timer",
    "network": "waiting for the network",
    "block-device": "waiting for the disk",
    "blocked": "blocked",
    "unknown": "unknown",
}
DARK_STATES = ("running", "interrupted", "block-device", "blocked")
"""Their colours take white text."""

_MOST_TIERS, _MOST_THREADS = 20, 14
_SLOTS, _GAP_IN_A_LABEL = 600, 0.025


class Bar(NamedTuple):
    left: float
    right: float
    """From 0 to 1."""
    state: str
    words: str
    time_ns: int


class Lane(NamedTuple):
    label: str
    bars: list[Bar]
    """The critical path."""
    captions: list[Bar]
    """The stretches that are worth their words."""
    took: str = ""
    depth: int = 0
    name: str = ""
    """Its endpoint or query."""
    calls: Sequence[Bar] = ()


class Lanes(NamedTuple):
    lanes: list[Lane]
    keys: dict[str, str]
    """By the words of the legend: a state."""
    ticks: list[tuple[float, str]]
    axis: str
    notes: list[str]

    def hops(self) -> list[tuple[float, int, int]]:
        """Where the path moves from one lane to another."""
        path = sorted((bar.left, at) for at, lane in enumerate(self.lanes) for bar in lane.bars)
        return [(left, before, at) for (_, before), (left, at) in itertools.pairwise(path) if before != at]


def is_by_tier(example: Example) -> bool:
    """The request calls another tier, or waits in its socket."""
    rows = example.waterfall
    return len(rows) > 1 or any(piece.in_socket for row in rows for piece in row.pieces)


def lanes_of(example: Example, span_ns: int | None = None) -> Lanes:
    """`span_ns` is the length of the time axis, by default the request's own."""
    scale = _Scale(example.start_ns, max(span_ns or example.end_ns - example.start_ns, 1))
    lanes, keys, notes = _by_tier(example, scale) if is_by_tier(example) else _by_thread(example.path, scale)
    unit, size = next(
        (pair for pair in (("s", 1e9), ("ms", 1e6)) if scale.span_ns >= 2 * pair[1]), ("µs", 1e3)
    )
    ticks = [
        (tick * size / scale.span_ns, tick_text(tick)) for tick in round_ticks(0, scale.span_ns / size, 10)
    ]
    return Lanes(lanes, keys, ticks, f"Time since the request arrived ({unit})", notes)


class _Scale(NamedTuple):
    start_ns: int
    span_ns: int

    def bar(self, start_ns: int, end_ns: int, state: str = "", words: str = "") -> Bar:
        left, right = (min(max((time - self.start_ns) / self.span_ns, 0), 1) for time in (start_ns, end_ns))
        return Bar(left, right, state, words, end_ns - start_ns)


def _thinned(bars: Iterable[Bar]) -> list[Bar]:
    """Of those that begin within one pixel or so, the longest."""
    longest = {int(bar.left * _SLOTS): bar for bar in sorted(bars, key=lambda bar: bar.time_ns)}
    return sorted(longest.values())


def _by_tier(example: Example, scale: _Scale) -> tuple[list[Lane], dict[str, str], list[str]]:
    def bar(piece: Piece) -> Bar:
        return scale.bar(piece.start_ns, piece.end_ns, group_of(piece.resource).look.label, piece.words)

    rows = example.waterfall[:_MOST_TIERS]
    lanes = [
        Lane(
            row.label,
            _thinned(map(bar, row.pieces)),
            list(map(bar, row.to_label(_GAP_IN_A_LABEL * scale.span_ns))),
            duration(row.time_ns),
            row.depth,
            brief(row.name),
            _thinned(scale.bar(*call) for call in row.calls),
        )
        for row in rows
    ]
    seen = {group_of(piece.resource) for row in rows for piece in row.pieces}
    notes = ["Each row is a tier's part in the request, and the coloured bars are its critical path."]
    if any(row.guessed for row in rows):
        notes.append(GUESS_NOTE)
    if left_out := len(example.waterfall) - len(rows):
        notes.append(f"{plural(left_out, 'later call')} not drawn.")
    return lanes, {group.name: group.look.label for group in GROUPS if group in seen}, notes


def _by_thread(steps: Sequence[PathStep], scale: _Scale) -> tuple[list[Lane], dict[str, str], list[str]]:
    names, rows = _thread_rows(steps)
    bars: list[list[Bar]] = [[] for _ in names]
    for step in steps:
        bars[rows[step.thread]].append(
            scale.bar(step.start_ns, step.end_ns, step.state, STATE_WORDS[step.state])
        )
    seen = {step.state for step in steps}
    return (
        [Lane(name, own, own) for name, own in zip(names, bars, strict=True)],
        {words: state for state, words in STATE_WORDS.items() if state in seen},
        ["The bars show whose work or wait the request depended on at each moment. Its own thread is first."],
    )


def _thread_rows(steps: Sequence[PathStep]) -> tuple[list[str], dict[str, int]]:
    """The rows' names, and each thread's row. The request's own thread, on which the path ends, is first."""
    time: Counter[str] = Counter()
    for step in steps:
        time[step.thread] += step.end_ns - step.start_ns
    own = steps[-1].thread
    # The others follow in the order of their longest steps, so that a queue of lock holders is a staircase.
    by_length = sorted(steps, key=lambda step: step.end_ns - step.start_ns)
    main_start = {step.thread: step.start_ns for step in by_length}
    threads = sorted(time, key=lambda thread: (thread != own, main_start[thread]))
    if len(threads) <= _MOST_THREADS:
        return threads, {thread: row for row, thread in enumerate(threads)}
    del time[own]
    longest = {own, *dict(time.most_common(_MOST_THREADS - 2))}
    named = [thread for thread in threads if thread in longest]
    rows = {thread: named.index(thread) if thread in longest else len(named) for thread in threads}
    return [*named, plural(len(threads) - len(named), "other thread")], rows
