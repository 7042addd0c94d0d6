"""What a click or a key selects, and how that shows in the other lanes."""

import numpy as np
import pytest

from bperf_gui.behaviour.paths import PathState, breakdown, critical_path
from bperf_gui.gui.describe import exact_time, thread_name
from bperf_gui.gui.timeline.inks import STATES, chosen
from bperf_gui.gui.timeline.lanes import path as path_lane
from bperf_gui.support.units import duration
from tests.gui.timeline.driver import CONTROL, like, pixels

TIMER, BLOCKED = STATES[PathState.TIMER], STATES[PathState.BLOCKED]


def test_a_click_on_a_dot_draws_that_requests_path_in_sight(timeline_of, open_levels):
    bridge = timeline_of(*open_levels("olb"), size=(850, 400))
    lane, row = bridge.lanes["path"], int(bridge.focus.level.behaviour.responses.argmax())
    assert not like(pixels(lane), TIMER.colour).any()

    bridge.click(bridge.lanes["requests"], *bridge.dot_of(row))

    assert bridge.selection.request == row
    assert lane.visibleRegion().boundingRect() == lane.rect()
    segments, drawn = bridge.focus.level.behaviour.path(row), like(pixels(lane), TIMER.colour)
    assert set(lane.route.threads) == set(segments["thread"])
    sleeps = segments[segments["end"] - segments["start"] > 20e6]
    assert len(sleeps) >= 14
    for sleep in sleeps:
        top, height = lane.place(lane.route.threads.tolist().index(sleep["thread"]))
        left, right = int(bridge.x(sleep["start"])) + 3, int(bridge.x(sleep["end"])) - 3
        assert drawn[top : top + height, left:right].any(axis=0).mean() > 0.3
        assert not drawn[lane.top : top, left:right][lane.own_px + 1 :].any()
        words = bridge.hover(lane, (left + right) / 2, top + 1)
        assert words.startswith(f"On the path Timer Thread {thread_name(bridge.trace, sleep['thread'])}")


def test_a_request_shows_in_threads_and_on_its_cpu(queued):
    thread, lane = queued.selection.thread, queued.lanes["threads"]

    y = queued.row_of(thread)

    assert like(pixels(lane)[y, 3], queued.theme.colours.selection, 0)
    assert queued.inked(lane, BLOCKED)[y - 4].sum() > 0.6 * queued.scene.axis().width
    ran = queued.trace.spans.of(thread)
    ran = ran[ran["cpu"] >= 0]
    queued.focus.fit(*ran[(ran["end"] - ran["start"]).argmax()][["start", "end"]].tolist())
    columns = queued.inked(queued.lanes["resources"], chosen(queued.theme.colours)).any(axis=0)
    assert columns.sum() > 0.8 * queued.scene.axis().width


def test_the_path_has_an_arrow_at_each_handover_and_a_breakdown(queued):
    lane, segments = queued.lanes["path"], queued.focus.level.behaviour.path(queued.selection.request)
    handovers = segments["start"][1:][segments["thread"][1:] != segments["thread"][:-1]]
    thread, state, time = breakdown(segments)[0]

    tails, heads = lane.arrows()

    assert heads[:, 0].tolist() == pytest.approx([queued.x(time) for time in handovers])
    longest = abs(heads - tails)[:, 1].argmax()
    x, y = ((tails + heads)[longest] / 2).astype(int)
    assert pixels(lane)[y, x - 1 : x + 2].min() < 120
    assert lane.keys()[0].text.endswith("% timer")
    top, height = lane.place(lane.route.threads.tolist().index(thread))
    assert f"{STATES[state].name} {duration(time)}" in queued.hover(lane, 60, top + height / 2)


def test_hover_gives_exact_times_and_the_cause(queued):
    row = queued.longest_wait(queued.selection.request)
    wait = queued.trace.spans.rows[row]

    words = queued.hover(queued.lanes["threads"], *queued.middle_of(row))

    assert f"Blocked: futex {wait['resource']:#x}" in words
    assert f"Ended by {thread_name(queued.trace, wait['waker'])}" in words
    assert (
        f"Start {exact_time(queued.trace, wait['start'])} End {exact_time(queued.trace, wait['end'])}"
        in words
    )


@pytest.mark.parametrize("way", ["link", "control click", "arrow", "key"])
def test_from_a_wait_to_whoever_ended_it(queued, way):
    lane, row = queued.lanes["threads"], queued.longest_wait(queued.selection.request)
    wait, (x, y) = queued.trace.spans.rows[row], queued.middle_of(row)

    if way == "control click":
        queued.click(lane, x, y, CONTROL)
    elif way == "arrow":
        queued.click(lane, queued.x(wait["end"]), y)
    else:
        queued.click(lane, x, y)
        assert queued.selection.span == row
        queued.press("E") if way == "key" else queued.follow_link(lane, "Go to")

    assert (queued.selection.thread, queued.selection.cursor) == (wait["waker"], wait["end"])
    assert like(pixels(lane)[queued.row_of(wait["waker"]), 3], queued.theme.colours.selection, 0)
    queued.focus.back()
    assert queued.selection.span == row


def test_a_selected_interval_is_outlined_and_a_double_click_fits_it(queued):
    lane, row = queued.lanes["threads"], queued.longest_wait(queued.selection.request)
    wait = queued.trace.spans.rows[row]

    queued.double_click(lane, *queued.middle_of(row))

    assert queued.width_ns == pytest.approx(1.16 * (wait["end"] - wait["start"]), abs=2)
    edge = like(pixels(lane)[queued.row_of(wait["thread"]) - lane.row_px // 2 + 1], queued.theme.colours.text)
    assert edge[int(queued.x(wait["start"])) + 1 : int(queued.x(wait["end"]))].all()


def test_a_threads_path_follows_the_view_or_the_range_and_survives_a_click_on_it(queued):
    lane, thread = queued.lanes["path"], queued.selection.thread
    queued.click(queued.lanes["threads"], 60, queued.row_of(thread))
    queued.wheel(lane, 500, 50, 3)
    assert queued.selection.request is None
    assert np.array_equal(
        lane.route.segments["end"], critical_path(queued.trace, thread, *queued.focus.view)["end"]
    )

    queued.drag(queued.view.ruler, (300, 5), (700, 5))
    assert lane.route.wanted == (thread, *queued.selection.range)

    other = lane.route.threads[2]
    part = lane.route.segments[lane.route.segments["thread"] == other]
    queued.click(lane, queued.x((part["start"][0] + part["end"][-1]) // 2), lane.place(2)[0] + 5)
    assert (queued.selection.thread, lane.route.wanted.thread) == (other, thread)


def test_a_long_path_is_walked_aside_and_when_the_view_rests(queued, monkeypatch, qtbot):
    monkeypatch.setattr(path_lane, "_EVENTS_WALKED_AT_ONCE", 0)
    lane = queued.lanes["path"]
    queued.click(queued.lanes["threads"], 60, queued.row_of(queued.selection.thread))

    queued.wheel(lane, 500, 50, 3)

    assert lane.route.wanted[1:] != queued.focus.view
    qtbot.waitUntil(lambda: lane.route.wanted[1:] == queued.focus.view, timeout=60_000)
    queued.view.hide()
    queued.focus.select_request(3)
    assert lane.route is None
    queued.view.show()
    qtbot.waitUntil(lambda: lane.route is not None, timeout=60_000)
    assert lane.route.wanted[1:] == queued.scene.request_stretch()


def test_a_click_on_a_cpu_selects_the_thread_on_it(bridge):
    lane, slices = bridge.lanes["resources"], bridge.trace.slices.of(1)
    busy = slices[slices["thread"] >= 0]
    longest = busy[(busy["end"] - busy["start"]).argmax()]
    bridge.focus.fit(int(longest["start"]), int(longest["end"]))

    bridge.click(lane, 500, lane.row_top(3) + 5)

    assert bridge.selection.thread == longest["thread"]
    assert bridge.lanes["threads"].rows.row_of(longest["thread"]) in bridge.lanes["threads"].rows_in_sight()
    bridge.press("Right")
    assert bridge.selection.cursor == busy["start"][busy["start"] > longest["start"]][0]


def test_keys_step_through_the_threads_events_with_the_cursor_in_every_lane(queued):
    events, request = queued.trace.events, queued.requests[queued.selection.request]
    own = np.flatnonzero((events["thread"] == request["thread"]) & (events["time"] >= request["start"]))

    queued.press(".", ".", ".", ",")

    assert queued.selection.event == own[1]
    for lane in queued.view.stack.unfolded:
        cursor = like(pixels(lane)[lane.top :], queued.theme.colours.text, 0).all(axis=0)
        assert np.flatnonzero(cursor).tolist() == [int(queued.x(events["time"][own[1]]))]


def test_keys_step_through_requests_path_threads_and_states(queued):
    first = queued.selection.request
    queued.press("Shift+N", "Shift+N", "N")
    assert queued.selection.request == first - 1

    queued.lanes["path"].setFocus()
    queued.press("Right", "Right", "Right", "Left")
    assert queued.selection.cursor == queued.lanes["path"].route.segments["start"][1]
    queued.press("Down")
    assert queued.selection.thread in queued.lanes["path"].route.threads[1:]

    queued.press("Tab")
    above = queued.lanes["threads"].rows.row_of(queued.selection.thread)
    queued.press("Down")
    assert queued.lanes["threads"].rows.row_of(queued.selection.thread) == above + 1
    queued.press("Right")
    span = queued.selection.span
    queued.press("Right")
    assert queued.selection.span == span + 1


@pytest.mark.parametrize("name", ["olb", "lossy"])
def test_every_command_works_with_any_selection_and_with_no_level(timeline_of, heaviest, name):
    driver = timeline_of(heaviest(name))
    for lane in driver.lanes:
        for action in driver.view.commands:
            if not driver.lanes[lane].isVisible():
                driver.view.stack.unfold(lane)
            driver.lanes[lane].setFocus()
            action.trigger()
        assert driver.lanes["threads"].isVisible()
        assert pixels(driver.view).std() > 0
    driver.focus.clear()
    for action in driver.view.commands:
        action.trigger()
    assert not like(pixels(driver.view.stack), STATES[PathState.RUNNING].colour).any()
