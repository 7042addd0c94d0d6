"""What a click or a key selects, and how that shows in the other tracks."""

import numpy as np
import pytest

from bperf_gui.behaviour.waits.paths import breakdown
from bperf_gui.gui.model.describe import exact_time, thread_name
from bperf_gui.gui.timeline.bar_styles import STATES, chosen
from bperf_gui.gui.timeline.tracks import path as path_track
from bperf_gui.support.units import duration
from bperf_gui.tables.requests import PathState
from tests.gui.timeline.driver import CONTROL, like, pixels

TIMER, BLOCKED = STATES[PathState.TIMER], STATES[PathState.BLOCKED]


def test_a_click_on_a_dot_draws_that_requests_path_in_sight(timeline_of, open_levels):
    bridge = timeline_of(*open_levels("olb"), size=(850, 400))
    track, row = bridge.tracks["path"], int(bridge.focus.level.behaviour.responses.argmax())
    assert not like(pixels(track), TIMER.colour).any()

    bridge.click(bridge.tracks["requests"], *bridge.dot_of(row))

    assert bridge.selection.request == row
    assert track.visibleRegion().boundingRect() == track.rect()
    segments, drawn = bridge.focus.level.behaviour.path(row), like(pixels(track), TIMER.colour)
    assert set(track.route.threads) == set(segments["thread"])
    assert 2 < len(track.route.members) < len(track.route.threads)
    assert f"subject ×{max(map(len, track.route.members))}" in track.route.names
    sleeps = segments[segments["end"] - segments["start"] > 20e6]
    assert len(sleeps) >= 14
    for sleep in sleeps:
        top, height = track.place(track.route.row_of[sleep["thread"]])
        left, right = int(bridge.x(sleep["start"])) + 3, int(bridge.x(sleep["end"])) - 3
        assert drawn[top : top + height, left:right].any(axis=0).mean() > 0.3
        assert not drawn[track.top : top, left:right][track.row_px + 1 :].any()
        words = bridge.hover(track, (left + right) / 2, top + 1)
        assert words.startswith(f"On the path Timer Thread {thread_name(bridge.trace, sleep['thread'])}")


def test_a_request_shows_in_threads_and_on_its_cpu(queued):
    thread, track = queued.selection.thread, queued.tracks["threads"]

    y = queued.row_of(thread)

    assert like(pixels(track)[y, 3], queued.theme.colours.selection, 0)
    assert queued.inked(track, BLOCKED)[y - 4].sum() > 0.6 * queued.scene.axis().width
    ran = queued.trace.spans.of(thread)
    ran = ran[ran["cpu"] >= 0]
    queued.focus.fit(*ran[(ran["end"] - ran["start"]).argmax()][["start", "end"]].tolist())
    columns = queued.inked(queued.tracks["resources"], chosen(queued.theme.colours)).any(axis=0)
    assert columns.sum() > 0.8 * queued.scene.axis().width


def test_the_path_has_an_arrow_at_each_handover_and_a_breakdown(queued):
    queued.view.stack.show_only(["path"])
    track, segments = queued.tracks["path"], queued.focus.level.behaviour.path(queued.selection.request)
    handovers = segments["start"][1:][segments["thread"][1:] != segments["thread"][:-1]]
    thread, state, time = breakdown(segments)[0]

    tails, heads = track.arrows()

    assert heads[:, 0].tolist() == pytest.approx([queued.x(time) for time in handovers])
    longest = abs(heads - tails)[:, 1].argmax()
    x, y = ((tails + heads)[longest] / 2).astype(int)
    assert pixels(track)[y, x - 1 : x + 2].min() < 120
    assert track.keys()[0].text.endswith("% timer")
    top, height = track.place(track.route.row_of[thread])
    assert f"{STATES[state].name} {duration(time)}" in queued.hover(track, 60, top + height / 2)


def test_hover_gives_exact_times_and_the_cause(queued):
    row = queued.longest_wait(queued.selection.request)
    wait = queued.trace.spans.rows[row]

    words = queued.hover(queued.tracks["threads"], *queued.middle_of(row))

    assert f"Blocked: futex {wait['resource']:#x}" in words
    assert f"Ended by {thread_name(queued.trace, wait['waker'])}" in words
    assert (
        f"Start {exact_time(queued.trace, wait['start'])} End {exact_time(queued.trace, wait['end'])}"
        in words
    )


@pytest.mark.parametrize("way", ["link", "control click", "arrow", "key"])
def test_from_a_wait_to_whoever_ended_it(queued, way):
    track, row = queued.tracks["threads"], queued.longest_wait(queued.selection.request)
    wait, (x, y) = queued.trace.spans.rows[row], queued.middle_of(row)

    if way == "control click":
        queued.click(track, x, y, CONTROL)
    elif way == "arrow":
        queued.click(track, queued.x(wait["end"]), y)
    else:
        queued.click(track, x, y)
        assert queued.selection.span == row
        queued.press("E") if way == "key" else queued.follow_link(track, "Go to")

    assert (queued.selection.thread, queued.selection.cursor) == (wait["waker"], wait["end"])
    assert like(pixels(track)[queued.row_of(wait["waker"]), 3], queued.theme.colours.selection, 0)
    queued.focus.back()
    assert queued.selection.span == row


def test_a_selected_interval_is_outlined_and_a_double_click_fits_it(queued):
    track, row = queued.tracks["threads"], queued.longest_wait(queued.selection.request)
    wait = queued.trace.spans.rows[row]

    queued.double_click(track, *queued.middle_of(row))

    assert queued.width_ns == pytest.approx(1.16 * (wait["end"] - wait["start"]), abs=2)
    edge = like(
        pixels(track)[queued.row_of(wait["thread"]) - track.row_px // 2 + 1], queued.theme.colours.text
    )
    assert edge[int(queued.x(wait["start"])) + 1 : int(queued.x(wait["end"]))].all()


def test_a_threads_path_follows_the_view_or_the_range_and_survives_a_click_on_it(queued):
    track, thread = queued.tracks["path"], queued.selection.thread
    queued.click(queued.tracks["threads"], 60, queued.row_of(thread))
    queued.wheel(track, 500, 50, 3)
    assert queued.selection.request is None
    assert np.array_equal(
        track.route.segments["end"],
        queued.focus.level.behaviour.service.thread_path(thread, *queued.focus.view)["end"],
    )

    queued.drag(queued.view.ruler, (300, 5), (700, 5))
    assert track.route.wanted == (thread, *queued.selection.range, None)

    other = track.route.threads[2]
    part = track.route.segments[track.route.segments["thread"] == other]
    queued.click(track, queued.x((part["start"][0] + part["end"][-1]) // 2), track.place(2)[0] + 5)
    assert (queued.selection.thread, track.route.wanted.thread) == (other, thread)


def test_a_long_path_is_walked_aside_and_when_the_view_rests(queued, monkeypatch, qtbot):
    monkeypatch.setattr(path_track, "_EVENTS_WALKED_AT_ONCE", 0)
    track = queued.tracks["path"]
    queued.click(queued.tracks["threads"], 60, queued.row_of(queued.selection.thread))

    queued.wheel(track, 500, 50, 3)

    assert track.route.wanted[1:3] != queued.focus.view
    qtbot.waitUntil(lambda: track.route.wanted[1:3] == queued.focus.view, timeout=60_000)
    queued.view.hide()
    queued.focus.select_request(3)
    assert track.route is None
    queued.view.show()
    qtbot.waitUntil(lambda: track.route is not None, timeout=60_000)
    assert track.route.wanted[1:3] == queued.scene.request_stretch()


def test_a_click_on_a_cpu_selects_the_thread_on_it(bridge):
    track, slices = bridge.tracks["resources"], bridge.trace.slices.of(1)
    busy = slices[slices["thread"] >= 0]
    longest = busy[(busy["end"] - busy["start"]).argmax()]
    bridge.focus.fit(int(longest["start"]), int(longest["end"]))

    bridge.click(track, 500, track.row_top(3) + 5)

    assert bridge.selection.thread == longest["thread"]
    assert bridge.tracks["threads"].rows.row_of(longest["thread"]) in bridge.tracks["threads"].rows_in_sight()
    bridge.press("Right")
    assert bridge.selection.cursor == busy["start"][busy["start"] > longest["start"]][0]


def test_keys_step_through_the_threads_events_with_the_cursor_in_every_track(queued):
    events, request = queued.trace.events, queued.requests[queued.selection.request]
    own = np.flatnonzero((events["thread"] == request["thread"]) & (events["time"] >= request["start"]))

    queued.press(".", ".", ".", ",")

    assert queued.selection.event == own[1]
    for track in queued.view.stack.unfolded:
        cursor = like(pixels(track)[track.top :], queued.theme.colours.text, 0).all(axis=0)
        assert np.flatnonzero(cursor).tolist() == [int(queued.x(events["time"][own[1]]))]


def test_keys_step_through_requests_path_threads_and_states(queued):
    first = queued.selection.request
    queued.press("Shift+N", "Shift+N", "N")
    assert queued.selection.request == first - 1

    queued.tracks["path"].setFocus()
    queued.press("Right", "Right", "Right", "Left")
    assert queued.selection.cursor == queued.tracks["path"].route.segments["start"][1]
    queued.press("Down")
    assert queued.selection.thread in queued.tracks["path"].route.threads[1:]

    queued.press("Tab")
    above = queued.tracks["threads"].rows.row_of(queued.selection.thread)
    queued.press("Down")
    assert queued.tracks["threads"].rows.row_of(queued.selection.thread) == above + 1
    queued.press("Right")
    span = queued.selection.span
    queued.press("Right")
    assert queued.selection.span == span + 1


@pytest.mark.parametrize("name", ["olb", "lossy"])
def test_every_command_works_with_any_selection_and_with_no_level(timeline_of, heaviest, name):
    driver = timeline_of(heaviest(name))
    for track in driver.tracks:
        for action in driver.view.commands:
            if not driver.tracks[track].isVisible():
                driver.view.stack.unfold(track)
            driver.tracks[track].setFocus()
            action.trigger()
        assert driver.tracks["threads"].isVisible()
        assert pixels(driver.view).std() > 0
    driver.focus.clear()
    for action in driver.view.commands:
        action.trigger()
    assert not like(pixels(driver.view.stack), STATES[PathState.RUNNING].colour).any()
