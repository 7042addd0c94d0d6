"""The Flame tab, on nginx, gunicorn and PostgreSQL with one hot row."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from bperf_gui.behaviour.flames.tree import ROOT, FrameRole
from bperf_gui.gui.flame.source import excerpt, find_source
from tests.gui.user import LEFT, PLAIN, words
from tests.state.stacks.printing import Script


@pytest.fixture
def flame(user, known):
    user.open(known("three-tiers-hot-row"))
    user.tab("Flame")
    return drawn(user)


def drawn(user):
    user.wait_until(lambda: not user.tabs.flame.busy)
    return user.tabs.flame


def cells(table, column=0):
    return [table.model().index(row, column).data() for row in range(table.model().rowCount())]


def chosen(tab):
    return tab.shown.layout.flame.label_of(tab.graph.selected).name


def test_the_path_goes_from_tier_into_tier_and_from_waiter_into_holder(user, flame):
    user.type(flame.search, "PG_SLEEP", Qt.Key.Key_Return)

    graph = flame.shown.layout.flame
    names = [graph.label_of(node).name for node in graph.path(flame.graph.selected)]
    stops = ["nginx", "gunicorn", "postgres", "XactLockTableWait", "[behind the lock's holder]", "pg_sleep"]
    assert [name for name in names if name in stops] == stops
    assert graph.total[ROOT] == pytest.approx(user.focus.level.behaviour.latencies.mean())
    assert int(flame.found.text().partition("%")[0]) > 60
    assert cells(flame.side.callees)[0] == "WaitLatch"


def test_it_opens_with_the_frames_of_libraries_folded(user, flame):
    def libraries():
        return drawn(user).shown.layout.flame.with_roles(FrameRole.RUNTIME, FrameRole.LIBRARY)

    assert not libraries().any()
    flame.runtime.click()
    assert libraries().any()


def test_it_opens_on_the_users_widest_function_with_its_source(user, sample):
    user.open(sample("django-no-index") / "load-4.data")
    user.tab("Flame")
    tab = drawn(user)
    assert (chosen(tab), tab.side.tabs.currentWidget()) == ("order_history", tab.side.source)
    assert "email__iexact" in next(line for line in tab.side.source.toPlainText().splitlines() if "▶" in line)
    graph = tab.shown.layout.flame
    assert {label.role for label in graph.labels if label.name == "str_toupper"} == {FrameRole.SERVER}


def test_mouse_and_keys_select_and_zoom(user, flame):
    graph, wide = flame.graph, flame.graph.viewport().width()
    first = flame.shown.layout.children(ROOT)[0]
    user.click(graph.viewport(), graph.rect_of(graph.box_of(first)).center().toPoint())
    assert chosen(flame) == "nginx"
    for key in Qt.Key.Key_Down, Qt.Key.Key_Right:
        QTest.keyClick(graph, key)
    narrow = graph.selected
    assert graph.box_of(narrow).right - graph.box_of(narrow).left < wide / 2

    QTest.mouseDClick(graph.viewport(), LEFT, PLAIN, graph.rect_of(graph.box_of(narrow)).center().toPoint())
    assert (graph.zoom, graph.box_of(narrow)[2:]) == (narrow, (0, wide))
    user.push("Zoom out")
    assert graph.zoom == ROOT


def test_a_frame_leads_to_its_requests_and_a_request_to_its_own_graph(user, flame):
    user.type(flame.search, "XactLockTableWait", Qt.Key.Key_Return)
    flame.side.tabs.setCurrentWidget(flame.side.requests)
    request = int(cells(flame.side.requests)[0])
    user.click_row(flame.side.requests, 0)

    behaviour, row = user.focus.level.behaviour, user.focus.selection.request
    assert (user.tabs.current_name, behaviour.requests["id"][row]) == ("Timeline", request)
    user.tab("Flame")
    assert drawn(user).title.text() == f"Critical path: request {request}"
    assert flame.shown.layout.flame.total[ROOT] == pytest.approx(behaviour.latencies[row])


def test_what_grew_is_the_wait_and_not_the_requests_own_sleep(user, flame, tmp_path):
    assert "__schedule" not in cells(flame.side.functions)
    user.push("Kernel frames")
    flame.views.setCurrentText("What grew since load 1")

    layout = drawn(user).shown.layout
    assert "__schedule" in cells(flame.side.functions)
    sleeps = np.array([label.name == "pg_sleep" for label in layout.flame.labels])[layout.flame.label]
    own = sleeps & (layout.flame.total_before > 0)
    assert layout.widths[own].sum() < 0.02 * layout.flame.total[own].sum()
    assert layout.widths[sleeps & ~own].sum() > layout.widths[ROOT] / 2
    user.push("Export…")
    user.give_file(tmp_path / "grew.svg")
    user.settle()
    assert "What grew since load 1" in "".join(ElementTree.parse(tmp_path / "grew.svg").getroot().itertext())


def test_a_segments_stack_is_in_details(user, flame):
    behaviour = user.focus.level.behaviour
    segments = behaviour.path(int(behaviour.latencies.argmax()))
    user.tab("Timeline")
    user.focus.select_span(int(segments["span"][(segments["end"] - segments["start"]).argmax()]))
    user.settle()
    assert "pg_sleep" in user.docks.details.text.toPlainText()


def test_a_trace_of_samples_opens_on_its_overview_and_has_a_flame_graph(user, tmp_path):
    script = Script()
    for time in range(8):
        script.sample(1000 * time, 11, "parse", "main")
    user.open(script.write(tmp_path / "profile.txt"))
    assert user.tabs.current_name == "Trends" and "100% in parse (shop)" in words(user.tabs.trends)
    user.tab("Flame")
    assert sorted(cells(drawn(user).side.functions)) == ["main", "parse", "shop"]


def test_a_source_line_is_shown_from_a_file_that_has_moved(tmp_path):
    (tmp_path / "src").mkdir()
    shutil.copy(__file__, tmp_path / "src/app.py")
    found = find_source("/build/1234/src/app.py", [tmp_path])
    assert "▶ 3 import shutil" in excerpt(found, 3)
    assert (excerpt(found, 9999), find_source("/build/other.py", [tmp_path])) == ("", None)
