"""The list of threads, their system calls and their call stacks."""

import copy

import numpy as np
from PySide6.QtTest import QTest

from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.timeline.bar_styles import IN_CALL, STATES
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.state import SLEPT, WHOLE, State
from tests.gui.timeline.driver import like, pixels


def listed(driver):
    rows = driver.tracks["threads"].rows
    return [
        row.thread
        for row in map(rows.__getitem__, range(len(rows)))
        if not row.is_heading and row.depth is None
    ]


def test_the_program_comes_first_under_its_heading(bridge):
    members = bridge.focus.level.behaviour.members[listed(bridge)].tolist()

    assert bridge.tracks["threads"].rows[0].is_heading
    assert members == sorted(members, reverse=True)
    assert len(set(members)) == 2


def test_only_the_threads_in_view_are_listed_and_the_selected_one_keeps_its_place(queued):
    track, thread = queued.tracks["threads"], queued.selection.thread
    few, y = listed(queued), queued.row_of(thread)
    assert all(queued.trace.lifetime(one)[1] >= queued.focus.view[0] for one in few)

    queued.follow_link(track, "List all")

    assert set(few) < set(listed(queued))
    assert queued.row_of(thread) == y


def test_the_selected_thread_stays_in_sight_when_the_track_shrinks(bridge):
    track = bridge.tracks["threads"]
    bridge.focus.amend(thread=track.rows[track.rows_in_sight()[-2]].thread)

    bridge.view.resize(900, 330)

    assert like(pixels(track)[:, 3], bridge.theme.colours.selection, 0).sum() >= track.row_px // 2


def test_the_filter_takes_names_and_ids_and_keeps_the_keys(bridge):
    track, view, wanted = bridge.tracks["threads"], bridge.focus.view, int(bridge.requests["thread"][5])

    bridge.press("/")
    QTest.keyClicks(track.filter, f"KSOFTIRQD, sad wasd, subject {bridge.trace.threads['tid'][wanted]}")

    assert {bridge.trace.thread_names[thread][:9] for thread in listed(bridge)[1:]} == {"ksoftirqd"}
    assert listed(bridge)[0] == wanted
    assert bridge.focus.view == view
    bridge.press("Return", "Down")
    assert bridge.selection.thread == wanted
    bridge.press("/", "Esc")
    assert (track.filter.text(), bridge.selection.thread) == ("", wanted)


def test_a_pinned_thread_stays_on_top_through_filter_and_levels(queued):
    track, thread, run = queued.tracks["threads"], queued.selection.thread, queued.focus.level.run.index

    queued.click(track, queued.scene.names_px - 10, queued.row_of(thread))
    queued.press("Esc", "/")
    QTest.keyClicks(track.filter, "no such thread")
    queued.focus.show_level(0)
    assert listed(queued) == []
    queued.focus.show_level(run)

    assert listed(queued) == [thread]
    assert queued.inked(track, STATES[PathState.BLOCKED])[queued.row_of(thread) - 4].any()
    queued.click(track, 60, queued.row_of(thread))
    queued.press("P", "Esc")
    assert listed(queued) == []


def test_a_click_on_a_process_folds_it_and_the_wheel_over_names_scrolls(bridge):
    track, members, view = bridge.tracks["threads"], bridge.focus.level.behaviour.members, bridge.focus.view

    bridge.click(track, 60, track.row_top(0) + 5)
    assert not members[listed(bridge)].any()
    bridge.click(track, 60, track.row_top(0) + 5)
    bridge.wheel(track, 60, 60, -3)

    assert track.rows_in_sight().start == 6
    assert bridge.focus.view == view


def test_a_run_far_shorter_than_a_pixel_leaves_a_mark(queued):
    track, thread = queued.tracks["threads"], queued.selection.thread
    runs = queued.trace.spans.of(thread)
    runs = runs[runs["state"] == State.RUNNING]
    run = runs[(runs["end"] - runs["start"]).argmin()]
    queued.press("Esc", "Home")
    queued.focus.amend(thread=thread)
    assert run["end"] - run["start"] < queued.scene.axis().ns(0.1)

    marks = queued.inked(track, STATES[PathState.RUNNING]) | queued.inked(track, IN_CALL)

    y = queued.row_of(thread)
    assert marks[y - 7 : y + 8, int(queued.x(run["start"]))].any()


def test_a_system_call_is_drawn_and_named_when_there_is_room(queued):
    track, calls = queued.tracks["threads"], queued.trace.calls.rows
    quick = calls[
        (calls["flags"] & (WHOLE | SLEPT) == WHOLE) & queued.focus.level.behaviour.members[calls["thread"]]
    ]
    call = next(
        call
        for call in quick
        if len(queued.trace.spans.between(call["thread"], call["start"], call["end"])) == 1
    )
    queued.focus.amend(thread=int(call["thread"]), request=None)

    queued.focus.fit(int(call["start"]), int(call["end"]))

    y, left, right = queued.row_of(call["thread"]), queued.x(call["start"]), queued.x(call["end"])
    bar = np.flatnonzero(queued.inked(track, IN_CALL)[y - 6 : y + 6].any(axis=0))
    assert {*range(int(left) + 2, int(right) - 1)} <= {*bar}
    assert like(pixels(track)[y - 5 : y + 5, int(left + right) // 2 - 20 :][:, :40], "white", 70).any()
    assert f"System call {queued.trace.call_names[call['name']]}" in queued.hover(track, left + 20, y)


def test_a_call_stack_opens_under_the_selected_thread_with_its_names(timeline_of, heaviest):
    driver = timeline_of(heaviest("costly-function"))
    track = driver.tracks["threads"]
    driver.follow_link(driver.tracks["path"], "Show the slowest")
    thread, frames = driver.selection.thread, driver.trace.frames.of(driver.selection.thread)
    frames = frames[(frames["start"] > driver.focus.view[0]) & (frames["end"] < driver.focus.view[1])]
    frame = frames[(frames["end"] - frames["start"]).argmax()]
    place = (
        driver.x((frame["start"] + frame["end"]) // 2),
        driver.row_of(thread) + track.row_px * (1 + frame["depth"]),
    )
    unnamed = pixels(track)

    driver.view.set_function_names(lambda process, address: f"vector<int>::at{address}")

    assert (pixels(track) != unnamed)[place[1]].any()
    assert f"Function vector<int>::at{frame['address']}" in driver.hover(track, *place)
    driver.click(track, *place)
    assert driver.selection.range == (frame["start"], frame["end"])
    driver.press("C")
    assert track.rows[track.rows.row_of(thread) + 1].depth is None


def test_a_name_from_the_trace_stays_text(timeline_of, heaviest):
    level, name = heaviest("olb"), "<img src=x>&lt;"
    behaviour = copy.copy(level.behaviour)
    behaviour.trace = copy.copy(level.trace)
    behaviour.trace.thread_names = [name + "\n"] * len(level.trace.threads)
    driver = timeline_of(OpenLevel(level.run, behaviour))

    assert f"Thread {name}\ufffd" in driver.hover(
        driver.tracks["threads"], 60, driver.row_of(listed(driver)[0])
    )
