import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication

from bperf_gui.gui.tables.requests import BAR_COLUMN, RequestsTable
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.support.units import duration

Key, Modifier = Qt.Key, Qt.KeyboardModifier


def test_it_lists_every_request(show, qtmodeltester):
    user = show(RequestsTable)
    assert user.column("Served in") == [duration(time) for time in user.behaviour.latencies.tolist()]
    assert set(user.column("Allocations")) == {"–"}, "not recorded is not zero"
    assert user.panel.status.text() == "64 requests at load 16"
    qtmodeltester.check(user.panel.table.model())


def test_a_click_and_the_arrow_keys_select_a_request_and_ask_for_its_path(show, qtbot):
    user = show(RequestsTable)
    with qtbot.waitSignal(user.focus.timeline_wanted) as wanted:
        user.click(3)
    request = user.behaviour.requests[3]
    assert (user.focus.selection.request, list(wanted.args[0])) == (3, ["path"])
    assert user.focus.view[0] <= request["start"] < request["end"] <= user.focus.view[1]
    user.press(Key.Key_Down)
    assert user.focus.selection.request == 4
    user.focus.back()
    assert user.selected("Id") == [str(request["id"])]


def test_sorting_is_by_value_and_keeps_the_links(show, qtmodeltester):
    user = show(RequestsTable)
    latencies = user.behaviour.latencies
    user.sort_by("Served in")
    assert user.column("Served in") == [duration(time) for time in np.sort(latencies).tolist()]
    user.sort_by("Served in")
    user.click(0)
    assert user.focus.selection.request == latencies.argmax()
    user.focus.select_request(int(latencies.argmin()))
    assert user.selected("Served in") == [duration(int(latencies.min()))]
    qtmodeltester.check(user.panel.table.model())
    user.sort_by("Served in")
    assert user.column("Id") == [str(id_) for id_ in range(1, 65)]


def test_the_keyboard_sorts_too(show):
    user = show(RequestsTable)
    user.click(0)
    user.press(Key.Key_Space)
    user.press(Key.Key_Space)
    assert user.column("Id")[:2] == ["64", "63"]
    assert user.panel.table.model().headerData(0, Qt.Orientation.Horizontal) == "▾ Id"


def test_another_level_keeps_the_sorting(show, open_levels):
    user, lighter = show(RequestsTable), open_levels("olb")[2]
    user.sort_by("Served in")
    user.focus.show_level(lighter.run.index)
    assert user.column("Served in") == [
        duration(time) for time in np.sort(lighter.behaviour.latencies).tolist()
    ]
    user.focus.clear()
    assert user.panel.table.model().rowCount() == 0
    assert not user.panel.export_button.isEnabled()


def test_a_hidden_table_catches_up_when_it_is_shown(show):
    user = show(RequestsTable)
    user.panel.hide()
    user.focus.select_request(40)
    user.panel.show()
    assert user.selected("Id") == ["41"]


def test_the_bar_shows_where_the_time_went(show):
    table = show(RequestsTable).panel.table
    middle = table.visualRect(table.model().index(1, BAR_COLUMN)).center()
    drawn = table.viewport().grab().toImage().pixelColor(middle.x(), middle.y() - 2)
    assert drawn == QColor(PATH_STATES["blocked"])


def test_copy_takes_the_selected_rows_and_no_formula(show, rename_threads):
    rename_threads("=1+1\tx")
    user = show(RequestsTable)
    user.click(1)
    user.click(3, Modifier.ShiftModifier)
    user.press(Key.Key_C, Modifier.ControlModifier)
    head, *rows = (line.split("\t") for line in QGuiApplication.clipboard().text().splitlines())
    assert head == user.titles()
    assert [(row[0], row[1][:5], len(row)) for row in rows] == [(id_, "'=1+1", len(head)) for id_ in "234"]
    assert user.focus.selection.request == 1


def test_export_has_exact_figures_in_the_order_shown_and_no_formula(show, rename_threads, tmp_path):
    rename_threads("@SUM(A1)")
    user = show(RequestsTable)
    user.sort_by("Served in")
    rows = user.export(tmp_path / "requests.csv")
    assert [int(row["latency_ns"]) for row in rows] == sorted(user.behaviour.latencies.tolist())
    assert {(row["thread"], row["allocations"]) for row in rows} == {("'@SUM(A1)", "")}
    assert user.panel.status.text() == "Wrote 64 rows to requests.csv."


def test_a_failed_export_says_why(show, tmp_path):
    user = show(RequestsTable)
    assert user.export(tmp_path / "nowhere" / "a.csv") is None
    assert "there is no folder" in user.panel.status.text()


def test_with_no_requests_it_says_why(show):
    table = show(RequestsTable, "lossy").panel.table
    assert table.model().rowCount() == 0
    assert "no requests by the rule “connect → close”. Lost events may hide them" in table.sheet.why_empty
