"""Grouped tables, and tables that outgrow memory."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.tables.arrays import Appender, Workspace, group_rows, record

ROW = record(start="i8", key="i8")
PAIRS = st.lists(st.tuples(st.integers(0, 60), st.integers(-1, 3)), max_size=80)


@given(PAIRS, PAIRS)
def test_latest_agrees_with_a_plain_search(rows, questions):
    table = np.array(sorted(rows), ROW)
    grouped, asked = group_rows(table, table["key"], 3 + 1), np.array(questions, ROW)
    listed = grouped.rows.tolist()
    expected = [
        max((at for at, (start, key) in enumerate(listed) if key == group and start <= time), default=-1)
        for time, group in questions
    ]
    assert grouped.latest(asked["key"], asked["start"]).tolist() == expected


def test_a_table_past_the_limit_moves_to_a_file_and_keeps_its_rows(tmp_path):
    workspace = Workspace(lambda: tmp_path, spill_bytes=1024)
    table = Appender(workspace, ROW)
    for first in range(0, 1_000_000, 50_000):
        table.add(start=np.arange(first, first + 50_000))
    rows = table.finish()
    assert np.array_equal(rows["start"], np.arange(1_000_000))
    assert not rows.base.flags.owndata
    assert list(tmp_path.iterdir()) == []
