"""Zooming, panning and measuring."""

from functools import partial

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.model.describe import exact_time
from bperf_gui.support.units import duration
from tests.gui.timeline.driver import SHIFT, like, pixels


@pytest.mark.parametrize("name", ["requests", "path", "threads", "resources"])
def test_the_wheel_zooms_about_the_pointer(bridge, name):
    before, under = bridge.width_ns, bridge.scene.axis().time(400)

    bridge.wheel(bridge.tracks[name], 400, 40, 5)

    assert bridge.width_ns < before / 2
    assert bridge.x(under) == pytest.approx(400, abs=0.01)


def test_zooming_ends_at_the_whole_trace_and_at_a_hundred_nanoseconds(bridge):
    bridge.wheel(bridge.view.ruler, 400, 5, -50)
    assert bridge.focus.view == (bridge.trace.start_ns, bridge.trace.end_ns)
    bridge.wheel(bridge.view.ruler, 400, 5, 200)
    assert bridge.width_ns == 100
    bridge.wheel(bridge.view.ruler, 400, 5, -1)
    assert bridge.width_ns == 125


def test_a_drag_carries_the_picture_along_and_selects_nothing(queued):
    track, selection = queued.tracks["path"], queued.selection
    queued.wheel(track, 500, 60, 3)
    under, before = queued.scene.axis().time(400), pixels(track)

    queued.drag(track, (400, 60), (460, 60))

    assert queued.x(under) == pytest.approx(460, abs=0.01)
    assert queued.selection == selection
    assert like(pixels(track)[30:, 360:760] - before[30:, 300:700], "black").mean() > 0.95


def test_keys_and_the_shifted_wheel_zoom_and_pan(queued):
    fitted = queued.focus.view
    queued.press("W", "W")
    closer = queued.focus.view
    assert queued.width_ns < (fitted[1] - fitted[0]) / 2
    queued.press("D")
    assert queued.focus.view[0] > closer[0]
    queued.press("A")
    assert queued.focus.view == closer
    queued.wheel(queued.tracks["path"], 400, 40, 1, SHIFT)
    assert queued.focus.view[0] < closer[0]
    assert queued.width_ns == closer[1] - closer[0]
    queued.press("S")
    assert queued.width_ns > closer[1] - closer[0]
    queued.press("Home")
    assert queued.focus.view == (queued.trace.start_ns, queued.trace.end_ns)
    queued.press("F")
    assert queued.focus.view == fitted


@pytest.mark.parametrize("on_ruler", [True, False])
def test_a_measured_range_shows_in_every_track_and_is_one_step_back(bridge, on_ruler):
    axis, ruler = bridge.scene.axis(), bridge.view.ruler

    if on_ruler:
        bridge.drag(ruler, (500, 5), (300, 5))
    else:
        bridge.drag(bridge.tracks["threads"], (300, 40), (500, 40), SHIFT)

    assert bridge.selection.range == (axis.time(300), axis.time(500))
    assert [flag[1] for flag in ruler.flags()] == [duration(axis.time(500) - axis.time(300))]
    for track in bridge.view.stack.unfolded:
        edges = like(pixels(track)[track.top :], bridge.theme.colours.accent, 0).all(axis=0)
        assert np.flatnonzero(edges).tolist() == pytest.approx([300, 500], abs=1)
    bridge.focus.back()
    assert bridge.selection.range is None


def test_a_range_is_made_from_the_keyboard(queued):
    queued.press(".")
    first = queued.selection.cursor
    queued.press("[", ".", ".", ".", "]")
    assert queued.selection.range == (first, queued.selection.cursor)
    queued.press("M")
    assert queued.selection.range == queued.scene.request_stretch()
    queued.press("Esc")
    assert (queued.selection.range, queued.selection.request) == (None, None)


def test_the_overview_moves_resizes_and_draws_the_visible_range(queued):
    strip, whole = queued.view.overview, queued.scene.axis(whole=True)
    (left, right), (start, end) = strip.window_edges(), queued.focus.view
    framed = np.flatnonzero(like(pixels(strip)[1], queued.theme.colours.accent, 0))
    assert [framed[0], framed[-1]] == pytest.approx([left, right], abs=3)

    middle = round((left + right) / 2)
    queued.drag(strip, (middle, 10), (middle - 20, 10))
    assert queued.focus.view == (start - whole.ns(20), end - whole.ns(20))
    queued.drag(strip, (right - 20, 10), (round(right) - 60, 10))
    assert queued.focus.view == (start - whole.ns(20), whole.time(round(right) - 60))
    queued.drag(strip, (whole.right - 8, 10), (whole.right - 30, 10))
    assert queued.focus.view == (whole.time(whole.right - 30), whole.time(whole.right - 8))
    queued.click(strip, 400, 10)
    assert sum(strip.window_edges()) / 2 == pytest.approx(400, abs=1)


def test_the_ruler_is_exact_at_a_microsecond_at_the_end(bridge):
    trace, ruler = bridge.trace, bridge.view.ruler
    bridge.focus.set_view(trace.end_ns - 1000, trace.end_ns)

    labels = ruler.labels()

    assert len(labels) >= 3
    for x, label in labels:
        time = trace.start_ns + int(label.removesuffix("s").replace(".", "").replace(" ", ""))
        assert x == pytest.approx(
            bridge.scene.axis().left + (time - trace.end_ns + 1000) / 1000 * bridge.scene.axis().width
        )
        assert label == exact_time(trace, time)
    assert min(np.diff([x for x, _ in labels])) > bridge.scene.small.width(labels[0][1])


def test_a_bookmark_is_marked_named_and_clickable(bridge):
    time, name = sum(bridge.focus.view) // 2, "<b>slow</b> & odd"
    before = pixels(bridge.tracks["path"])

    bridge.view.set_bookmarks([(time, name)])

    changed = (pixels(bridge.tracks["path"]) != before).any(axis=(0, 2))
    assert np.flatnonzero(changed).tolist() == [int(bridge.x(time))]
    assert name in bridge.hover(bridge.view.ruler, bridge.x(time) + 3, 6)
    bridge.click(bridge.view.ruler, bridge.x(time) + 3, 6)
    assert bridge.selection.cursor == time


def test_after_a_move_the_screen_is_as_if_all_were_drawn_anew(queued):
    view = queued.view
    for move in [partial(queued.scene.pan, 0.4)] * 3 + [
        partial(queued.scene.zoom, 9, queued.focus.view[0])
    ] * 2:
        move()
        QApplication.processEvents()
        shown = view.screen().grabWindow(view.winId()).toImage()
        assert shown == view.grab().toImage().convertToFormat(shown.format())
