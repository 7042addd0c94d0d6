"""Folding, ordering and sizing the tracks; themes, scales and pictures."""

import gc
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QBuffer, QPoint
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgGenerator, QSvgRenderer
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.timeline.view import TRACKS
from bperf_gui.gui.widgets.theme import DARK
from tests.gui.timeline.driver import like, pixels

VERSION_1 = {
    "version": 1,
    "order": [
        *("resources", "waits", "threads", "path", "requests"),
        *("heap-calls", "heap", "fragmentation", "messages", "retransmissions"),
    ],
    "folded": ["threads", "heap-calls", "heap", "fragmentation", "messages", "retransmissions"],
    "heights": {"waits": 120},
}


def shown(driver):
    return sorted(
        (name for name, track in driver.tracks.items() if track.isVisible()),
        key=lambda name: driver.tracks[name].y(),
    )


def test_the_mouse_folds_unfolds_moves_and_resizes_a_track(bridge, qtbot):
    threads, path = bridge.tracks["threads"], bridge.tracks["path"]
    with qtbot.waitSignal(bridge.view.layout_changed):
        bridge.click(threads, 40, 8)
    assert shown(bridge) == ["requests", "path", "resources"]
    bridge.unfold("threads")

    bridge.drag(threads, (40, 8), (40, 8 - path.height()))
    assert shown(bridge) == ["requests", "threads", "path", "resources"]

    top, height = threads.y(), threads.height()
    bridge.drag(threads, (400, height - 2), (400, height - 42))
    assert (threads.y(), threads.height()) == (top, pytest.approx(height - 40, abs=2))


def test_keys_fold_unfold_move_and_resize_a_track(bridge):
    path = bridge.tracks["path"]
    bridge.press("Tab")
    assert path.hasFocus()
    height = path.height()

    bridge.press("Ctrl+Up", "Shift+Down")
    assert shown(bridge)[0] == "path"
    assert path.height() == pytest.approx(height + 2 * bridge.scene.row_px, abs=1)
    bridge.press("Z")
    assert (shown(bridge), path.height()) == (["path"], bridge.view.stack.height())
    bridge.press("Z", "X")
    assert shown(bridge) == ["requests", "threads", "resources"]
    for _ in range(12):
        if QApplication.focusWidget() is not bridge.view.footer.chips["path"]:
            bridge.press("Tab")
    bridge.press("Return")
    assert shown(bridge)[0] == "path"
    bridge.press("Shift+U")
    assert (shown(bridge)[:2], path.height()) == (["requests", "path"], height)


def test_a_stored_layout_opens_whole_and_outlasts_a_change_of_level(bridge):
    bridge.view.restore_layout(VERSION_1)
    bridge.focus.show_level(1)

    assert shown(bridge) == ["resources", "waits", "path", "requests"]
    assert bridge.tracks["waits"].plot_height == 120
    stored = json.loads(json.dumps(bridge.view.layout_state()))
    for names in stored["order"], stored["folded"]:
        names.remove("calls")  # A later track.
    assert stored == VERSION_1


@pytest.mark.parametrize(
    "state", [{}, {"order": 3, "folded": "path", "heights": [1]}, {"order": [[], "gone"]}]
)
def test_a_spoiled_layout_gives_the_first_one(bridge, state):
    first = bridge.view.layout_state()

    bridge.view.restore_layout(state)

    assert bridge.view.layout_state() == first


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("height", [300, 400])
def test_show_me_puts_its_tracks_in_sight_in_a_small_window(
    timeline_of, open_levels, analysed, height, hidden
):
    driver, example = (
        timeline_of(*open_levels("olb"), size=(850, height)),
        analysed("olb")[1].detected[0].example,
    )
    driver.press("U")
    driver.view.setVisible(not hidden)

    driver.focus.show_example(example)
    driver.view.show()
    QApplication.processEvents()

    assert {"path", "waits"} <= set(shown(driver)) & set(example.tracks)
    for name in ["path", "waits"] if height == 400 else ["path"]:
        assert driver.tracks[name].visibleRegion().boundingRect() == driver.tracks[name].rect()
    assert f"{example.lock:#x}" in driver.tracks["waits"].keys()[-1].text


def test_a_request_from_elsewhere_brings_the_folded_path_back(bridge):
    bridge.press("U", "Tab", "X")
    bridge.view.stack.reveal(list(TRACKS)[-1])

    bridge.focus.select_request(3)

    assert bridge.tracks["path"].visibleRegion().boundingRect() == bridge.tracks["path"].rect()


def test_the_dark_theme_reaches_every_part(queued):
    queued.unfold("waits")

    queued.theme.set_colours(DARK)

    for part in queued.view.overview, queued.view.ruler, queued.view.footer, *queued.view.stack.unfolded:
        assert np.median(pixels(part)) < 80
    assert like(pixels(queued.view.ruler), DARK.text, 50).any()


def test_an_svg_has_shapes_and_text_and_looks_like_the_screen(queued):
    queued.unfold("waits")
    view, written, generator = queued.view, QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    generator.setOutputDevice(written)
    generator.setViewBox(view.rect())
    generator.setResolution(view.logicalDpiX())

    with QPainter(generator) as painter:
        view.render(painter, QPoint())

    assert b"waits: futex 0x" in written.data().data()
    image = QImage(view.size(), QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        QSvgRenderer(written.data()).render(painter)
    drawn = np.frombuffer(image.constBits(), np.uint8).reshape(view.height(), -1, 4)[:, :, 2::-1]
    assert like(drawn - pixels(view), "black", 30).mean() > 0.88


@pytest.mark.parametrize("scale", [1, 1.25, 2])
def test_at_any_scale_an_instant_lines_up_and_a_click_picks_what_is_under_it(sample, heaviest, scale):
    heaviest("olb")  # Fills the cache for the other process.
    command = [sys.executable, "-m", "tests.gui.timeline.scaled", sample("olb") / "load-16"]
    environment = os.environ | {"QT_SCALE_FACTOR": str(scale)}

    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[3], capture_output=True, check=True
    )

    found = json.loads(done.stdout)
    assert found["ratio"] == scale
    assert len(found["cursors"]) == 5
    assert len(set(found["cursors"])) == 1
    assert found["borders"] == pytest.approx(found["cursors"][:3], abs=1)
    assert found["clicked"] == found["under"]


def test_nothing_of_a_closed_level_is_kept(timeline_of, heaviest):
    level = OpenLevel(heaviest("olb").run, heaviest("olb").behaviour)
    driver = timeline_of(level)
    driver.follow_link(driver.tracks["path"], "Show the slowest")
    driver.click(driver.tracks["threads"], *driver.middle_of(driver.longest_wait(driver.selection.request)))
    driver.press("P", "U")
    pixels(driver.view)
    kept = weakref.ref(level), weakref.ref(driver.scene.data)

    driver.focus.clear()
    del level
    gc.collect()

    assert [one() for one in kept] == [None, None]
