"""Grouped tables, and tables that outgrow memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.support.cache.arrays import FilePages, map_tables, pages_of, write_tables
from bperf_gui.tables.arrays import Appender, Workspace, column_at, count_until, group_rows, grown, record
from bperf_gui.tables.schema import NULL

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


@given(*[st.lists(st.integers(-5, 200), max_size=120)] * 2, st.booleans())
def test_count_until_agrees_with_a_plain_count(known, times, in_order):
    times = sorted(times) if in_order else times
    counts = count_until(np.array(sorted(known), np.int64), np.array(times, np.int64))
    assert counts.tolist() == [sum(earlier <= time for earlier in known) for time in times]


def test_a_table_past_the_limit_moves_to_a_file_and_keeps_its_rows(tmp_path):
    workspace = Workspace(lambda: tmp_path, spill_bytes=1024)
    table = Appender(workspace, ROW)
    for first in range(0, 1_000_000, 50_000):
        table.add(start=np.arange(first, first + 50_000))
    rows = table.finish()
    assert np.array_equal(rows["start"], np.arange(1_000_000))
    assert not rows.base.flags.owndata
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("spill_bytes", [1 << 20, 1 << 30])
def test_a_table_that_is_consumed_is_grouped_whole(tmp_path, spill_bytes):
    workspace, numbers = Workspace(lambda: tmp_path, spill_bytes), np.arange(1_000_003)
    table = Appender(workspace, ROW)
    table.add(start=numbers, key=numbers % 3)
    rows = table.finish()
    grouped = group_rows(rows, rows["key"], 3, workspace, consume=True)
    assert all(np.array_equal(grouped.of(key)["start"], numbers[key::3]) for key in range(3))


def test_a_grown_table_keeps_its_used_rows_and_has_zeros_after_them():
    table = np.array([(1, 2), (3, 4)], ROW)
    assert grown(table, 1, 1) is table
    assert grown(table, 2, 3)[:5].tolist() == [(1, 2), (3, 4), (0, 0), (0, 0), (0, 0)]


def test_a_null_row_gives_a_null_value():
    assert column_at(np.array([7, 8]), np.array([1, NULL, 0])).tolist() == [8, NULL, 7]
    assert column_at(np.zeros(0, int), np.array([NULL])).tolist() == [NULL]


def test_finished_tables_move_to_files_once_together_they_pass_the_limit(tmp_path):
    tables = [np.full(1 << 17, number, ROW) for number in range(4)]
    workspace = Workspace(lambda: tmp_path, spill_bytes=tables[0].nbytes)
    kept = [workspace.kept(table) for table in tables]
    assert [isinstance(pages_of(table), FilePages) for table in kept] == [False, False, True, True]
    assert all(np.array_equal(*pair) for pair in zip(tables, kept, strict=True))
    assert workspace.kept(kept[-1]) is kept[-1]
    assert list(tmp_path.iterdir()) == []


def test_a_table_stays_in_memory_when_no_file_can_be_made(tmp_path):
    table = np.ones(1 << 17, ROW)
    assert Workspace(lambda: tmp_path / "missing", spill_bytes=1).kept(table) is table


def test_a_table_in_a_file_is_whole_after_the_cache_has_copied_it(tmp_path):
    numbers = np.arange(9 << 20)
    table = Workspace(lambda: tmp_path, spill_bytes=1).kept(numbers)
    directory, _ = write_tables(tmp_path / "copy", {"numbers": table})
    assert np.array_equal(table, numbers)
    assert np.array_equal(map_tables(tmp_path / "copy", directory)["numbers"], numbers)
