"""Ranges of time over intervals, against a count of each nanosecond."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.tables.arrays import group_rows, record

INTERVAL = record(start="i8", end="i8", group="i4", chosen="?")
RANGE = record(group="i8", start="i8", end="i8")
STEPS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(0, 2), st.booleans()), max_size=20
)
RANGES = st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 90), st.integers(0, 90)), max_size=10)


@given(STEPS, RANGES)
def test_totals_and_weights_are_sums_of_overlaps(steps, ranges):
    rows, now = [], 0
    for gap, length, group, chosen in steps:
        rows.append((now + gap, now + gap + length, group, chosen))
        now += gap + length
    table, asked = np.array(rows, INTERVAL), np.array(ranges, RANGE)
    intervals = group_rows(table, table["group"], 3)
    overlaps = np.zeros((len(ranges), len(rows)), np.int64)
    for at, (group, start, end) in enumerate(ranges):
        for row, (first, last, owner, _) in enumerate(intervals.rows.tolist()):
            overlaps[at, row] = len(set(range(start, end)) & set(range(first, last))) * (owner == group)

    coverage, chosen = (
        Coverage(intervals, asked["group"], asked["start"], asked["end"]),
        intervals.rows["chosen"],
    )

    assert coverage.total(chosen).tolist() == overlaps[:, chosen].sum(axis=1).tolist()
    assert coverage.total_of(np.flatnonzero(chosen)).tolist() == overlaps[:, chosen].sum(axis=1).tolist()
    assert coverage.weights().tolist() == overlaps.sum(axis=0).tolist()
