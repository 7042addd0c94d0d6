"""The Trends tab, and where its links lead."""

import subprocess

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.widgets.plots import PlotView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.inference.findings.plots import Part, StackedBars
from bperf_gui.report.findings.topics import words_of
from bperf_gui.report.palette import PATH_STATES, SERIES
from tests.gui.user import coloured, pixels, share_asleep, words
from tests.inference.test_serialization import bridge
from tests.simulator import Machine, serve


def bridge_plot(user):
    card = user.tabs.trends.cards.chapter("execution-serialization")
    user.tabs.trends.ensureWidgetVisible(card.plots[0])
    return card.plots[0]


def test_the_answer_comes_first_highlighted_and_its_gain_follows(olb):
    cards, analysis = olb.tabs.trends.cards, olb.library.analysis
    said = words_of(analysis, analysis.detected[0])
    card, alarm = cards.answers[0], olb.window.theme.colours.alarm

    assert card.y() == min(other.y() for other in cards.all)
    assert all(part in words(card) for part in (said.what, said.why, said.cost, said.remedy))
    assert dict(card.answer.facts)["Gain"] in words(card)
    assert coloured(card, alarm)[0].mean() > 0.9 and not coloured(cards.checks[0], alarm).any()
    assert all(folded.body.isHidden() for folded in (*cards.appendix, *cards.checks))
    keys = {key.text for plot in cards.chapter(analysis.detected[0].id).plots for key in plot.legend.keys}
    assert {"linear fit", "95% interval", "knee at 2", "ceiling"} <= keys
    place = bridge_plot(olb).place_of(0, 3)
    assert coloured(bridge_plot(olb).canvas.viewport(), SERIES[0])[place.y(), place.x()]


def test_cannot_tell_says_what_is_missing(olb):
    card = olb.tabs.trends.cards.chapter("allocation-churn")
    olb.tabs.trends.ensureWidgetVisible(card)

    olb.click(card.header)
    olb.settle()

    assert "Cannot tell" in words(card) and "malloc" in words(card.body)


def test_show_me_opens_the_level_request_and_tracks(olb):
    example = olb.library.analysis.detected[0].example
    olb.click_in_studies(olb.library.current, 0)
    olb.tabs.timeline.show_tracks(["messages"])

    olb.push("Show me")

    level, selection = olb.focus.level, olb.focus.selection
    assert (olb.tabs.current_name, level.run.index) == ("Timeline", example.run)
    assert level.behaviour.requests["id"][selection.request] == example.request
    assert olb.focus.view[0] <= example.start_ns < example.end_ns <= olb.focus.view[1]
    # Where room is short, the threads give way to the path.
    assert not (set(example.tracks) - {"threads"}) & set(olb.tabs.timeline.layout_state()["folded"])
    assert f"Request {example.request}" in olb.docks.details.text.toPlainText()
    assert olb.docks.requests.table.current_row == selection.request


def test_show_me_of_a_ramp_has_the_whole_climb_in_view_and_a_point_opens_its_request(user, sample):
    user.open(sample("ramp"))

    user.push("Show me")

    requests, (start, end) = user.focus.level.behaviour.requests, user.focus.view
    assert start <= requests["start"][0] and requests["end"][-1] <= end
    assert user.focus.selection.request > len(requests) / 2

    user.tab("Trends")
    user.click_point(user.tabs.trends.cards.answers[0].plots[0], 0, 99)
    assert (user.tabs.current_name, user.focus.selection.request) == ("Timeline", 99)


def test_a_click_on_a_point_selects_that_level_everywhere(olb):
    olb.click_point(bridge_plot(olb), 0, 3)

    assert (olb.load, olb.tabs.current_name) == (8, "Timeline")
    assert olb.docks.studies.currentItem().text(0) == "load 8"
    assert olb.docks.requests.table.model().rowCount() == 32
    assert "load 8" in olb.window.place.text() and "load 8" in olb.docks.details.text.toPlainText().lower()


def test_a_click_on_a_request_draws_its_path_and_the_pdf_is_exported(olb, tmp_path):
    timeline, report = olb.tabs.timeline, tmp_path / "report.pdf"
    olb.tab("Timeline")
    assert share_asleep(timeline) < 0.05
    olb.tab("Trends")

    olb.click_row(olb.docks.requests.table, 3)
    olb.settle()

    # It waits for one holder of the lock after another, each of which sleeps.
    assert olb.tabs.current_name == "Timeline"
    assert share_asleep(timeline) > 0.5

    olb.push("Export PDF")
    olb.give_file(report)

    assert olb.messages == [] and olb.window.statusBar().currentMessage() == f"Saved {report}"
    text = subprocess.run(["pdftotext", report, "-"], capture_output=True, text=True, check=True).stdout
    assert "One-Lane Bridge on futex 0x5062a0" in text


def test_stacked_bars_are_drawn_to_scale_and_a_click_names_the_part(qtbot):
    qtbot.addWidget(view := PlotView(Theme()))
    parts = [Part("at work", [10, 10], "running"), Part("asleep", [0, 40], "timer")]
    view.set_plot(StackedBars("Where the time goes", "Load", "ms", ["1", "8"], parts))
    with qtbot.waitExposed(view):
        view.show()

    work, sleep = (coloured(view.canvas.viewport(), PATH_STATES[part.state]).sum() for part in parts)
    assert 1.9 < sleep / work < 2.3 and [key.text for key in view.legend.keys] == ["at work", "asleep"]
    with qtbot.waitSignal(view.point_clicked) as clicked:
        qtbot.mouseClick(view.canvas.viewport(), Qt.MouseButton.LeftButton, pos=view.place_of(1, 1))
    assert clicked.args == [1, 1]


def test_zooming_far_out_stops_at_the_data(olb):
    plot = bridge_plot(olb)
    whole, middle = plot.visible_range(), QPointF(plot.canvas.rect().center())

    def turn(steps):
        for _ in range(abs(steps)):
            held = Qt.MouseButton.NoButton, Qt.KeyboardModifier.ControlModifier, Qt.ScrollPhase.NoScrollPhase
            angle = QPoint(0, 120 if steps > 0 else -120)
            QApplication.sendEvent(
                plot.canvas.viewport(),
                QWheelEvent(middle, plot.canvas.mapToGlobal(middle), QPoint(), angle, *held, False),
            )
        plot.grab()
        return plot.visible_range()

    assert turn(3)[0][0] > whole[0][0]
    assert np.allclose(turn(-200), whole)


def test_a_level_with_lost_events_is_marked_in_the_plots(user, tmp_path):
    for load in 1, 2, 4:
        machine = Machine(8)
        serve(machine, load, 12, bridge()(machine))
        recording = machine.run()
        if load == 4:
            recording.lose(0.50 * machine.now, 0.52 * machine.now, 0, count=321)
        recording.write(tmp_path / f"study/load-{load}")

    user.open(tmp_path / "study")

    plot = bridge_plot(user)
    assert plot.legend.keys[-1].text == "events lost at load 4"
    whole, lossy = (pixels(plot.canvas.viewport())[20:100, plot.place_of(0, at).x() - 4] for at in (1, 2))
    assert (lossy != whole).mean() > 0.8


def test_the_other_end_of_a_connection_is_offered(user, sample):
    user.open(sample("est"))
    user.type(user.window.commands.choosers.process, "sink", Qt.Key.Key_Return)
    user.settle()
    assert not user.library.analysis.detected
    assert words(user.tabs.trends).count("Another program, subject") == 1

    user.push("Analyse subject")
    user.settle()

    analysis = user.library.analysis
    assert "Empty Semi-Trucks" in words_of(analysis, analysis.detected[0]).headline


def test_one_trace_with_varying_load_can_be_split_and_joined_again(user, tmp_path):
    machine = Machine(8)
    handle = bridge()(machine)
    for load in 1, 2, 4, 8:
        serve(machine, load, 12, handle)
        recording = machine.run()
    user.open(recording.write(tmp_path / "trace"))
    assert user.library.analysis.detected[0].knee_load is None

    user.push("Split into levels")
    user.settle()
    assert "One-Lane Bridge" in words(user.tabs.trends) and len(user.focus.levels) >= 3

    user.push("Undo")
    user.settle()
    assert len(user.focus.levels) == 1
