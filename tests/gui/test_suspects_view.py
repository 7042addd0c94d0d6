import dataclasses

import pytest
from PySide6.QtCore import Qt

from bperf_gui.gui.model.focus import Focus
from bperf_gui.gui.suspects.view import SuspectsView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.study.suspects import find_suspects
from bperf_gui.support.progress import Progress


@pytest.fixture
def focus():
    return Focus()


@pytest.fixture
def view(qtbot, focus):
    view = SuspectsView(focus, Theme())
    qtbot.addWidget(view)
    view.resize(900, 430)
    with qtbot.waitExposed(view):
        view.show()
    return view


@pytest.fixture
def ranking(analysed):
    return find_suspects(*analysed("olb"), Progress())


def cells(view, column):
    model = view.table.model()
    return [model.index(row, column).data() for row in range(model.rowCount())]


def test_it_lists_the_ranking_and_plots_the_chosen_suspect(view, ranking, qtbot, qtmodeltester):
    view.set_suspects(ranking)
    qtmodeltester.check(view.table.model())
    assert cells(view, 1) == [suspect.name for suspect in ranking.suspects]
    assert view.plot.plot is ranking.suspects[0].plot
    qtbot.keyClick(view.table, Qt.Key.Key_Down)
    assert view.plot.plot is ranking.suspects[1].plot


def test_calls_are_counted_in_whole_numbers_on_the_axis(view, ranking):
    view.set_suspects(ranking)
    axis = view.plot.canvas.getAxis("bottom")
    assert axis.tickValues(*view.plot.visible_range()[0], 800) == [(1, [0, 1, 2])]


def test_one_kind_alone_keeps_its_places(view, ranking):
    view.set_suspects(ranking)
    view.kinds.setCurrentText("Locks")
    place = [suspect.kind for suspect in ranking.suspects].index("lock") + 1
    assert (cells(view, 0), cells(view, 1)) == ([str(place)], ["0x5062a0"])
    assert view.plot.plot.title == "0x5062a0"


def test_a_click_on_the_highest_point_goes_to_the_slowest_request(view, focus, ranking, open_levels, qtbot):
    for level in open_levels("olb"):
        focus.add_level(level)
    view.set_suspects(ranking)
    qtbot.wait(1)
    slow = view.plot.plot.series[1]
    place = view.plot.place_of(1, slow.y.index(max(slow.y)))
    with qtbot.waitSignal(focus.timeline_wanted) as wanted:
        qtbot.mouseClick(view.plot.canvas.viewport(), Qt.MouseButton.LeftButton, pos=place)
    responses = focus.level.behaviour.latencies
    assert (focus.level.run.load, tuple(wanted.args[0])) == (16, ("path", "threads"))
    assert responses[focus.selection.request] == pytest.approx(responses.max(), rel=0.02)


def test_a_click_before_the_level_is_open_does_nothing(view, focus, ranking, qtbot):
    view.set_suspects(ranking)
    with qtbot.assertNotEmitted(focus.timeline_wanted):
        view.plot.point_clicked.emit(0, 0)


def test_an_empty_view_says_why(view, ranking, analysed):
    view.set_suspects(ranking)
    assert not view.message.isVisible()
    view.set_suspects(find_suspects(*analysed("olb"), Progress(), slow_ms=5000))
    assert view.message.isVisible()
    assert view.message.text().startswith("None of the 124 requests is slow")
    view.set_suspects(None)
    assert (view.message.text(), view.table.isVisible()) == ("Ranking the suspects…", False)


def test_a_suspect_without_a_plot_does_not_show_anothers(view, ranking):
    first, second = ranking.suspects[:2]
    view.set_suspects(dataclasses.replace(ranking, suspects=[first, dataclasses.replace(second, plot=None)]))
    view.table.selectRow(1)
    assert (view.plot.isVisible(), view.no_plot.isVisible()) == (False, True)


def test_a_name_with_markup_stays_text(view, ranking):
    marked = dataclasses.replace(ranking.suspects[0], name="less<b>(int)")
    view.set_suspects(dataclasses.replace(ranking, suspects=[marked], culprit=marked))
    assert "less<b>(int)" in view.headline.text()
    assert view.headline.textFormat() == Qt.TextFormat.PlainText
    assert "less&lt;b&gt;(int)" in view.table.model().index(0, 1).data(Qt.ItemDataRole.ToolTipRole)
