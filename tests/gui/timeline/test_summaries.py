"""The summaries by column, against the plainest way to compute each."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.gui.timeline.axis import Axis, tick_label
from bperf_gui.gui.timeline.bar_styles import IN_CALL, STATES, tiles
from bperf_gui.gui.timeline.intervals import Intervals
from bperf_gui.gui.timeline.pixels import stack_columns
from bperf_gui.gui.timeline.series import Marks, Values
from bperf_gui.gui.widgets.theme import DARK, LIGHT
from bperf_gui.tables.arrays import Grouped, record

EPOCH = 1_790_000_000_000_000_000
seeds, widths = st.integers(0, 2**32), st.integers(1, 60)


@given(seeds, st.integers(0, 400), widths, st.integers(1, 3000))
def test_a_track_sums_each_kind_in_each_column(seed, count, columns, span):
    random = np.random.default_rng(seed)
    rows = np.zeros(2 * count, record(start="i8", end="i8"))
    lengths, gaps = random.integers(1, 9, count), random.choice([0, 0, 3, 40], count)
    rows["end"] = np.tile(EPOCH + np.cumsum(lengths + gaps), 2)
    rows["start"] = rows["end"] - np.tile(lengths, 2)
    kinds, start = random.integers(0, 3, 2 * count), EPOCH + int(random.integers(-20, 500))
    edges = Axis(start, start + span, 0, columns).edges

    times, owners = Intervals(Grouped(rows, np.array([0, count, 2 * count])), kinds, 3).summary(1, edges)

    for column in range(columns):
        begin, end = edges[column], max(edges[column + 1], edges[column] + 1)
        overlaps = (np.minimum(rows["end"], end) - np.maximum(rows["start"], begin)).clip(0)[count:]
        assert times[:, column].tolist() == np.bincount(kinds[count:], overlaps, 3).tolist()
        assert owners[column] == next(iter(count + np.flatnonzero(overlaps == end - begin)), -1)


def test_a_large_group_seen_from_afar_is_within_a_fraction_of_a_column():
    random, count = np.random.default_rng(0), 30_000
    lengths, kinds = random.integers(1, 900, count), random.integers(0, 3, count)
    lengths[20_000] = 2_000_000
    rows = np.zeros(count, record(start="i8", end="i8"))
    rows["end"] = EPOCH + np.cumsum(lengths)
    rows["start"] = rows["end"] - lengths
    intervals = Intervals(Grouped(rows, np.array([0, count])), kinds, 3)
    edges = Axis(EPOCH - 1_000_000, int(rows["end"][-1]) + 1_000_000, 0, 1000).edges

    times, owners = intervals.summary(0, edges)

    exact = [intervals.summary(0, edges[column : column + 2]) for column in range(1000)]
    assert abs(times - np.hstack([column.times for column in exact])).max() < (edges[1] - edges[0]) / 5
    assert np.count_nonzero(owners != [column.owners[0] for column in exact]) <= 2
    assert (times[kinds[20_000]] == np.diff(edges))[owners == 20_000].all() and 20_000 in owners
    assert not times[:, :50].any() and not times[:, -50:].any()


@given(seeds, st.integers(0, 2000), widths)
def test_steps_and_samples_keep_each_columns_extremes(seed, count, columns):
    random = np.random.default_rng(seed)
    times, values = (
        EPOCH + np.sort(random.choice(5000, count, replace=False)),
        random.integers(-99, 999, count),
    )
    series, edges = Values(times, values), Axis(EPOCH - 50, EPOCH + 4000, 0, columns).edges

    (least, most), drawn = series.steps(edges), series.sample(edges)

    for column, (begin, end) in enumerate(itertools.pairwise(edges)):
        held = [np.append(0, values[times <= begin])[-1], *values[(times > begin) & (times <= end)]]
        assert (least[column], most[column]) == (min(held), max(held))
        there = (times >= begin) & (times < end)
        assert {*np.sort(values[there])[:1], *np.sort(values[there])[-1:]} <= {*values[drawn[there[drawn]]]}


def test_marks_are_counted_in_all_and_by_thread():
    marks = Marks(np.array([25, 5, 10, 12]), np.array([1, 1, 2, 1], np.int32), np.arange(4))
    edges = np.array([0, 10, 20, 30])

    assert [marks.counts(edges, thread).tolist() for thread in (None, 1, 7)] == [
        [1, 2, 1],
        [1, 1, 1],
        [0, 0, 0],
    ]
    assert marks.rows[marks.of_thread(1, 10, 30)].tolist() == [3, 0]


@pytest.mark.parametrize(
    ("times", "heights"),
    [
        ([[0, 1, 0], [1000, 999, 1000]], [[0, 3, 0], [14, 11, 14]]),
        ([[0, 1, 0], [0, 0, 0]], [[0, 3, 0], [0, 0, 0]]),
        ([[1000, 700, 0], [0, 300, 1000]], [[14, 14, 0], [0, 0, 14]]),
        ([[500, 500, 500], [500, 500, 500]], [[7, 7, 7], [7, 7, 7]]),
    ],
    ids=["a nanosecond in a long wait", "a nanosecond alone", "a border", "half and half"],
)
def test_what_shares_a_column_is_stacked(times, heights):
    tops = np.zeros((2, 3), np.int16)

    stack_columns(np.array(times), np.arange(4) * 1000, np.zeros(0, np.int64), 1, 14, 3, tops)

    assert np.diff(tops, axis=0, prepend=0).tolist() == heights


def test_the_axis_is_exact_far_from_the_epoch():
    axis = Axis(EPOCH + 1, EPOCH + 1001, 100, 500, 1.25)

    assert (axis.x(EPOCH + 3), axis.time(101), axis.edges[5], axis.edges[-1]) == (
        101,
        EPOCH + 3,
        EPOCH + 9,
        axis.end,
    )


@pytest.mark.parametrize(
    ("offset", "step", "label"),
    [
        (10 * 10**9, 5 * 10**9, "10 s"),
        (1_500_000_000, 500_000_000, "1.5 s"),
        (1_250_000_000, 2_000_000, "1.250 s"),
        (300_500_000, 500_000, "0.300 500 s"),
        (56_000_000_200, 200, "56.000 000 200 s"),
    ],
)
def test_a_tick_gives_the_whole_time(offset, step, label):
    assert tick_label(offset, step) == label


@pytest.mark.parametrize("colours", [LIGHT, DARK])
def test_no_two_states_have_the_same_pattern(colours):
    drawn = tiles((*STATES.values(), IN_CALL), colours, 14, 1.0)

    assert len({(tile[:-1] != tile[-1]).tobytes() for tile in drawn}) == len(STATES) + 1
