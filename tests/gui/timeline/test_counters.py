"""The tracks of counts and sizes, and what an empty track says."""

import copy

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from bperf_gui.behaviour.projections.memory import heap_in_use
from bperf_gui.behaviour.projections.messaging import own_messages
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.timeline.bar_styles import BLUE, GREEN, ORANGE, VERMILION
from bperf_gui.support.units import number, size
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.state import RETRANSMISSION
from tests.gui.timeline.driver import like, pixels


def assert_bars(driver, track, colour, times):
    """Each bar is as high as the number of these times within it."""
    edges, scale = track.bins(), track.scale()
    counts = np.bincount(edges.searchsorted(times, "right"), minlength=len(edges) + 1)[1:-1]
    lefts = driver.scene.axis().xs(edges[:-1]).round().astype(int)
    seen = (lefts >= driver.scene.axis().left) & (lefts < driver.scene.axis().right)
    heights = like(pixels(track)[track.top :], colour, 0).sum(axis=0)[lefts[seen]]
    each = -np.diff(track.ys(scale, np.arange(2)))[0]
    assert counts[seen].any()
    assert heights == pytest.approx(np.where(counts, np.maximum(counts * each, 2), 0)[seen], abs=0.51)


def test_waits_and_wakes_are_counted_in_all_and_for_one_lock(bridge):
    track, calls = bridge.unfold("waits"), bridge.trace.calls.rows
    calls = calls[bridge.focus.level.behaviour.members[calls["thread"]]]
    waits, wakes = calls[calls["op"] == Op.FUTEX_WAIT], calls[calls["op"] == Op.FUTEX_WAKE]
    assert_bars(bridge, track, ORANGE, waits["start"])
    assert_bars(bridge, track, BLUE, wakes["start"])

    bridge.follow_link(track, "All locks")
    menu = QApplication.activePopupWidget()
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(menu.actions()[1]).center())

    addresses, counts = np.unique(waits["subject"], return_counts=True)
    assert bridge.selection.lock == addresses[counts.argmax()]
    assert len(addresses) > 1
    assert_bars(bridge, track, ORANGE, waits["start"][waits["subject"] == bridge.selection.lock])


def test_mallocs_and_frees_are_counted_and_a_click_selects_one(timeline_of, heaviest):
    driver = timeline_of(heaviest("eda"))
    track, heap = driver.unfold("heap-calls"), driver.trace.heap_events
    heap = heap[driver.focus.level.behaviour.members[heap["thread"]]]
    assert_bars(driver, track, BLUE, heap["time"][~heap["is_free"]])
    assert_bars(driver, track, ORANGE, heap["time"][heap["is_free"]])

    block = driver.trace.blocks[len(driver.trace.blocks) // 2]
    driver.focus.fit(int(block["start"]) - 5000, int(block["start"]) + 5000)
    place = driver.x(block["start"]), track.top + 12
    assert f"Allocated {size(block['size'])} Address {block['address']:#x}" in driver.hover(track, *place)
    driver.click(track, *place)

    event = driver.trace.events[driver.selection.event]
    assert (event["kind"], event["time"], event["thread"]) == (Kind.ALLOCATE, block["start"], block["thread"])
    driver.focus.amend(cursor=None)
    assert_bars(driver, track, driver.theme.colours.text, heap["time"][heap["thread"] == block["thread"]])


def test_memory_in_use_reaches_its_peak_however_brief(timeline_of, heaviest):
    driver = timeline_of(heaviest("eda"))
    track, (times, in_use) = driver.unfold("heap"), heap_in_use(driver.focus.level.behaviour)
    driver.press("Home")

    line = like(pixels(track), GREEN, 0)[:, int(driver.x(times[in_use.argmax()]))]

    assert line.argmax() == pytest.approx(track.ys(track.scale(), in_use.max(keepdims=True))[0], abs=2)
    under = driver.scene.axis().time(600)
    assert f"In use {number(in_use[times <= under][-1])} B" in driver.hover(track, 600, track.top + 20)


def test_a_message_is_a_dot_at_its_size(timeline_of, heaviest):
    driver = timeline_of(heaviest("est"))
    track, messages = driver.unfold("messages"), own_messages(driver.focus.level.behaviour)
    message = messages[messages["sent"]][50]
    driver.focus.fit(int(message["start"]) - 20_000, int(message["start"]) + 20_000)

    x, y = driver.x(message["start"]), track.ys(track.scale(), np.array([message["size"]]))[0]

    assert like(pixels(track)[int(y), int(x)], driver.theme.colours.accent, 0)
    assert f"Sent {size(message['size'])}" in driver.hover(track, x, y)
    driver.click(track, x, y)
    assert (driver.selection.cursor, driver.selection.thread) == (message["start"], message["thread"])
    driver.press("Right")
    assert driver.selection.cursor > message["start"]


def test_each_page_fallback_is_a_dot_at_its_order(timeline_of, heaviest):
    driver = timeline_of(heaviest("fragmentation-text"))
    track, events = driver.unfold("fragmentation"), driver.trace.page_fallbacks
    driver.press("Home")

    xs, ys = driver.scene.axis().xs(events["time"]), track.ys(track.scale(), events["fallback_order"])

    assert len(events) > 20
    assert like(pixels(track), VERMILION, 0)[ys.astype(int), xs.astype(int)].all()


def test_retransmissions_are_counted(timeline_of, heaviest):
    level = heaviest("est")
    behaviour = copy.copy(level.behaviour)
    behaviour.trace = copy.copy(level.trace)
    times = np.repeat(behaviour.requests["start"][[2, 9]], [1, 4])
    behaviour.trace.retransmissions = np.array([(time, -1) for time in times], RETRANSMISSION)
    driver = timeline_of(OpenLevel(level.run, behaviour))

    assert_bars(driver, driver.unfold("retransmissions"), VERMILION, times)


@pytest.mark.parametrize(
    ("study", "name", "words"),
    [
        ("olb", "heap", "Not recorded: the trace has no malloc or free events"),
        ("olb", "retransmissions", "Not recorded"),
        ("olb", "messages", "None: the program sent and received nothing"),
    ],
)
def test_an_empty_track_is_one_line_that_says_why(timeline_of, heaviest, study, name, words):
    driver = timeline_of(heaviest(study))

    track = driver.unfold(name)

    assert track.height() == track.top
    assert driver.hover(track, 300, 8).startswith(words)
    assert like(pixels(track)[2:, driver.scene.names_px :], driver.theme.colours.muted, 40).any()


def test_lost_events_are_hatched_across_all_tracks(timeline_of, heaviest):
    driver = timeline_of(heaviest("lossy"))
    driver.press("U", "Home")
    losses = driver.trace.losses
    gap, first = losses[(losses["end"] - losses["start"]).argmax()], int(driver.x(losses["start"].min()))
    left, right = int(driver.x(gap["start"])) + 1, int(driver.x(gap["end"]))
    tracks = [track for track in driver.view.stack.unfolded if not track.is_empty]

    assert len(tracks) >= 4
    for track in tracks:
        plot = pixels(track)[track.top :]
        reddish = plot[:, :, 0] - plot[:, :, 2] > 50
        assert reddish[:, left:right].any(axis=0).all()
        assert reddish[:, left:right].mean() < 0.5
    assert not (np.ptp(pixels(tracks[0])[-5:, driver.scene.names_px + 1 : first], axis=2) > 50).any()
    assert "Lost" in driver.hover(tracks[0], (left + right) / 2, tracks[0].top + 3)


def test_where_every_open_track_is_empty_the_others_unfold(timeline_of, heaviest):
    driver = timeline_of(heaviest("eda"))
    driver.view.stack.show_only(["heap"])
    driver.focus.clear()

    driver.focus.add_level(heaviest("olb"))

    assert driver.tracks["threads"].isVisible()
    assert not driver.tracks["messages"].isVisible()
