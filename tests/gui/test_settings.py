"""What the window keeps from one start to the next."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from bperf_gui.gui.model.settings import Settings, TraceKey
from bperf_gui.gui.widgets.theme import DARK
from tests.gui.user import words

FORMAT_1 = Path(__file__).with_name("settings-format-1.json")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


def test_theme_docks_and_tracks_persist(make_user, known):
    user = make_user()
    user.open(known("olb"))
    user.choose("View", "Theme", "Dark")
    user.choose("View", "Panels", "Tables")
    user.choose("View", "Show track", "Messages")
    user.window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, user.docks.by_name["Details"])
    tracks = user.tabs.timeline.layout_state()
    user.window.close()

    user = make_user()
    user.open(known("olb"))

    assert user.window.theme.colours == DARK and user.tabs.timeline.layout_state() == tracks
    assert not user.docks.requests.isVisible()
    user.tab("Timeline")
    assert user.docks.requests.isVisible() and user.docks.by_name["Details"].x() == 0
    user.choose("View", "Panels", "Reset")
    user.settle()
    assert user.docks.by_name["Details"].x() > 1000


def test_a_closed_panel_stays_closed_on_its_tab_only(olb):
    olb.docks.by_name["Studies"].close()
    olb.tab("Timeline")
    assert olb.docks.studies.isVisible()
    olb.tab("Trends")
    assert not olb.docks.studies.isVisible()


def test_format_1_opens_whole(make_user, file, known):
    shutil.copy(FORMAT_1, file)
    stored = json.loads(file.read_text())

    user = make_user()
    assert user.window.theme.colours == DARK and "shop-before" in words(user.window.welcome)
    user.open(known("olb"))
    assert not user.docks.requests.isVisible()
    user.tab("Timeline")

    assert user.messages == [] and user.docks.by_name["Details"].x() == 0
    assert [name for _, name in user.window.bookmarks.here()] == ["the queue forms"]
    tracks = user.tabs.timeline.layout_state()
    assert tracks["order"][0] == "messages" and "threads" in tracks["folded"]
    user.window.close()
    kept = json.loads(file.read_text())
    assert all(kept[key] == stored[key] for key in ("bookmarks", "recent", "record", "folders", "panels"))


@pytest.mark.parametrize("content", ['{"format": 1, "bookm', "[]", "", '{"format": "one"}'])
def test_a_damaged_file_is_kept_aside_and_reported(make_user, file, content):
    file.with_name("settings.json.spoiled").write_text("an earlier one")
    file.write_text(content)

    user = make_user()

    (message,) = user.messages
    aside = {one.read_text(): one.name for one in file.parent.glob("settings.json.spoiled*")}
    assert set(aside) == {"an earlier one", content} and aside[content] in message


def test_a_newer_file_is_left_alone_and_reported(make_user, file):
    file.write_text(content := '{"format": 2, "theme": {"name": "sepia"}}')

    user = make_user()
    user.choose("View", "Theme", "Dark")
    assert "from a newer B-Perf" in user.messages[0] and user.window.theme.colours == DARK
    user.window.close()

    assert file.read_text() == content


@pytest.mark.parametrize(
    "value", [7, "é\ud800", [[3], None], {"Trends": 1, "order": 5, "folded": [[]], "port": 2**70}]
)
def test_values_of_the_wrong_kind_do_no_harm(make_user, file, value):
    keys = json.loads(FORMAT_1.read_text()).keys() - {"format"}
    file.write_text(json.dumps(dict.fromkeys(keys, value) | {"later": "kept"}))

    user = make_user()
    assert user.window.welcome.isVisible()
    user.window.close()

    assert json.loads(file.read_text())["later"] == "kept"


def test_two_windows_keep_each_other_s_bookmarks(file):
    trace, windows = TraceKey(100, 200, 9), [Settings(file), Settings(file)]

    def mark(first):
        for time in range(first, 160, 2):
            windows[first % 2].set_bookmark(trace, time, "a")

    with ThreadPoolExecutor() as pool:
        list(pool.map(mark, [100, 101]))

    assert [[time for time, _ in one.bookmarks(trace)] for one in windows] == [list(range(100, 160))] * 2


def test_traces_that_begin_together_have_their_own_bookmarks(file):
    file.write_text(json.dumps({"format": 1, "bookmarks": {"100": [{"time_ns": 150, "name": "old"}]}}))
    settings, short, long, twin = (
        Settings(file),
        TraceKey(100, 140, 5),
        TraceKey(100, 200, 9),
        TraceKey(100, 200, 8),
    )
    assert (settings.bookmarks(short), settings.bookmarks(long)) == ([], [(150, "old")])

    settings.set_bookmark(short, 120, "short")
    settings.set_bookmark(long, 120, "long")
    settings.set_bookmark(long, 150, "renamed")

    stored = Settings(file)
    assert [stored.bookmarks(trace) for trace in (short, long, twin)] == [
        [(120, "short")],
        [(120, "long"), (150, "renamed")],
        [],
    ]
