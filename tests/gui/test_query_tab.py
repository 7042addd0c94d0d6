"""The Query tab."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from bperf_gui.query.examples import EXAMPLES


@pytest.fixture
def tab(olb):
    olb.press("Ctrl+0")
    return olb.tabs.query


def run(user, sql):
    user.type(user.tabs.query.editor, sql)
    user.press("Ctrl+Return")
    user.settle()


def cells(tab):
    sheet = tab.table.sheet
    return [{column.title: column.text(row) for column in sheet.columns} for row in range(sheet.size)]


def test_an_example_runs_and_its_row_leads_to_the_timeline(olb, tab):
    question = "What were the longest waits for a lock?"
    tab.examples.textActivated.emit(question)
    olb.settle()
    assert tab.editor.toPlainText() == EXAMPLES[question] and "Click one" in tab.status.text()
    olb.focus.show_level(0)
    wanted = cells(tab)[2]

    olb.click_row(tab.table, 2)

    stretch, selection = (int(wanted["start_ns"]), int(wanted["end_ns"])), olb.focus.selection
    assert (olb.tabs.current_name, olb.load, selection.range) == ("Timeline", int(wanted["load"]), stretch)
    assert olb.focus.view[0] <= stretch[0] < stretch[1] <= olb.focus.view[1]
    assert stretch[0] in olb.focus.level.trace.spans.of(selection.thread)["start"]


def test_one_level_or_all_and_a_row_with_no_place(olb, tab):
    run(olb, "SELECT load, NULL AS nothing FROM runs")
    assert [row["load"] for row in cells(tab)] == ["1", "2", "4", "8", "16"]
    tab.levels.setCurrentText("Load 4")
    olb.push("Run")
    olb.settle()
    assert cells(tab) == [{"load": "4", "nothing": "NULL"}]

    olb.click_row(tab.table, 0)

    assert olb.tabs.current_name == "Query" and "To open the timeline" in tab.status.text()


def test_the_schema_gives_names_and_a_mistake_is_explained(olb, tab):
    (calls,) = tab.schema.findItems("calls", Qt.MatchFlag.MatchExactly)
    assert "duration_ns" in [calls.child(at).text(0) for at in range(calls.childCount())]
    olb.type(tab.editor, "SELECT nmae FROM ")
    tab.schema.setCurrentItem(calls)
    QTest.keyClick(tab.schema, Qt.Key.Key_Return)

    olb.push("Run")
    olb.settle()

    assert tab.editor.toPlainText() == "SELECT nmae FROM calls"
    assert '"nmae" not found' in tab.table.sheet.why_empty and olb.messages == []


@pytest.mark.parametrize("closing", [False, True])
def test_cancel_or_closing_the_study_ends_an_endless_query(olb, tab, closing):
    olb.type(tab.editor, "SELECT sum(a * b) FROM range(1000000000) t(a), range(1000000000) u(b)")
    olb.push("Run")
    olb.wait_until(lambda: [job.doing for job in olb.window.jobs.running] == ["Running"])

    olb.press("Ctrl+W") if closing else olb.push("Cancel", tab)
    olb.settle()

    assert not tab.cancel_button.isEnabled() and (tab.table.sheet.why_empty == "Cancelled.") != closing
