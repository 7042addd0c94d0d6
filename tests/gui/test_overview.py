"""The overview in the window, and the choice of one kind of request."""

from pathlib import Path

from PySide6.QtWidgets import QPushButton

from bperf_gui.gui.shell.kind_chip import KindChip
from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.plots import Edge, Graph, Node
from tests.gui.user import coloured
from tests.inference.test_kinds import with_reports
from tests.inference.test_overview import served
from tests.inference.test_serialization import bridge


def test_trends_opens_with_where_the_time_goes_and_a_bar_leads_to_its_level(olb):
    (bars,) = olb.tabs.trends.cards.answers[0].plots

    assert bars.plot.title == "Where the time goes"
    olb.click_point(bars, len(bars.plot.parts) - 1, 3)
    assert (olb.load, olb.tabs.current_name) == (8, "Timeline")


def test_one_trace_in_which_nothing_is_full_gets_no_tick(user, tmp_path):
    user.open(served(bridge(lanes=4), 4).run().write(tmp_path / "trace"))

    assert "Too little" in user.docks.studies.item(user.library.current, None).toolTip(0)


def test_a_click_on_a_kind_filters_the_views_until_it_is_undone(user, tmp_path):
    user.open(served(with_reports(), 4, rounds=25).run().write(tmp_path / "trace"))
    table, chip = user.docks.requests.table, user.window.findChild(KindChip)

    def card():
        return user.tabs.trends.cards.chapter("kinds")

    user.click(card().kind_buttons[user.library.analysis.kinds[1].name])
    user.settle()
    assert table.model().rowCount() == 10 and "sleeps" in chip.text()
    assert user.focus.level.behaviour.responses.min() > 100e6 and "10 requests" in user.window.place.text()
    assert user.library.analysis.levels[0].requests == 10
    user.click(chip)
    user.settle()
    assert table.model().rowCount() == 100 and not chip.isVisible()

    user.click(next(one for one in card().findChildren(QPushButton) if one.text() == "Show one"))
    user.settle()
    typical = user.library.analysis.kinds[0].levels[4].example.request
    assert user.focus.level.behaviour.requests["id"][user.focus.selection.request] == typical
    assert user.tabs.current_name == "Timeline"


def test_a_graph_runs_from_left_to_right_with_its_knot_marked(qtbot):
    qtbot.addWidget(view := PlotView(theme := Theme()))
    nodes = [Node("disk", marked=True), Node("front"), Node("back")]
    view.set_plot(Graph("Waits", nodes, [Edge(1, 2, "3"), Edge(2, 0, "1")], "waits", mark_label="knot"))
    with qtbot.waitExposed(view):
        view.show()

    marked = coloured(view.canvas.viewport(), theme.colours.alarm).any(axis=0).nonzero()[0]
    assert marked.min() > view.canvas.width() * 2 / 3
    assert [key.text for key in view.legend.keys] == ["waits", "knot"]


def test_an_incident_comes_first_and_leads_to_its_requests(user):
    user.open(Path(__file__).parents[1] / "inference" / "data" / "incident-vacuum.data.xz")
    ((incident, _),) = user.library.analysis.incidents
    assert user.tabs.trends.cards.answers[0].answer.kind == "Incident"

    user.push("Select the stretch")
    user.settle()
    assert user.library.focus.selection.range == (incident.start_ns, incident.end_ns)

    user.tab("Flame")
    user.tabs.flame.views.setCurrentIndex(1)
    user.wait_until(lambda: not user.tabs.flame.busy)
    assert "incident" in user.tabs.flame.shown.title

    user.tab("Trends")
    user.push("Show me")
    user.settle()
    chosen = user.library.focus.level.behaviour.life(user.library.focus.selection.request)
    assert incident.start_ns <= chosen[0] < chosen[1] <= incident.end_ns
