"""Back and Forward, times, bookmarks, the keyboard and the look."""

import re

import pytest
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.dialogs.times import parse_time
from bperf_gui.gui.timeline.view import MOUSE_HELP
from bperf_gui.gui.widgets.theme import DARK, LIGHT
from bperf_gui.support.errors import BperfError
from tests.gui.user import coloured, pixels, words

EPOCH = 1_790_000_000_123_456_789


def test_back_and_forward_retrace_levels_and_requests(olb):
    def place():
        return olb.load, olb.focus.selection.request, olb.focus.view

    assert not olb.window.commands.back.isEnabled()
    steps = [place()]
    for step in lambda: olb.press("Alt+Up"), lambda: olb.click_row(olb.docks.requests.table, 2):
        step()
        steps.append(place())
    assert [step[:2] for step in steps] == [(16, None), (8, None), (8, 2)]

    olb.press("Alt+Left")
    assert place() == steps[1]
    olb.push("Back")
    assert place() == steps[0] and olb.docks.studies.currentItem().text(0) == "load 16"
    olb.press("Alt+Right")
    olb.push("Forward")
    assert place() == steps[2] and not olb.window.commands.forward.isEnabled()


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("1.5", 1_500_000_000),
        (" 1,5 S ", 1_500_000_000),
        ("0,250", 250_000_000),
        ("1,250 ms", 1_250_000_000),
        ("40 µs", 40_000),
        ("1.234 567 891 s", 1_234_567_891),
        (str(EPOCH + 7), 7),
        ("1790000001.123456790", 1_000_000_001),
    ],
)
def test_times_are_read_to_the_nanosecond(text, offset):
    assert parse_time(text, EPOCH, EPOCH + 2 * 10**9) == EPOCH + offset


@pytest.mark.parametrize("text", ["", "soon", "-1", "3", "1e400", "nan", "1.2.3", "9" * 5000])
def test_other_times_are_refused(text):
    with pytest.raises(BperfError, match=r"is not a time|outside this trace"):
        parse_time(text, EPOCH, EPOCH + 2 * 10**9)


def test_go_to_time_says_what_is_wrong_and_then_goes_there(olb):
    olb.click_row(olb.docks.requests.table, 0)
    olb.tab("Trends")
    olb.press("Ctrl+G")
    assert "outside this trace" in words(olb.answer("99 s"))

    olb.answer("2000.000001 ms")

    cursor = olb.focus.level.trace.start_ns + 2_000_000_001
    assert (olb.tabs.current_name, olb.focus.selection.cursor) == ("Timeline", cursor)
    assert olb.focus.view[0] < cursor < olb.focus.view[1]


def test_a_bookmark_is_drawn_kept_renamed_and_removed(make_user, known):
    user = make_user()
    user.open(known("olb"))
    user.press("Alt+Up")
    user.press("Ctrl+G")
    user.answer("0.5")
    user.settle()
    plain = pixels(user.tabs.timeline)
    user.press("Ctrl+B")
    user.answer("<b>queue</b> & more")
    assert (pixels(user.tabs.timeline) != plain).any()
    user.window.close()

    user = make_user()
    user.open(known("olb"))
    user.press("Ctrl+Shift+B")
    assert user.dialog().list.currentItem().text(0) == "<b>queue</b> & more"
    user.push("Rename…")
    user.answer("queue")
    user.push("Go", user.dialog())

    moment = user.focus.level.trace.start_ns + 500_000_000
    assert (user.load, user.focus.selection.cursor) == (8, moment)
    assert user.window.bookmarks.here() == [(moment, "queue")]
    user.choose("Go", "Bookmarks")
    user.push("Remove")
    assert "no bookmarks yet" in words(user.dialog()) and user.window.bookmarks.here() == []


def test_each_view_has_a_key_that_gives_it_the_keyboard(olb):
    tabs, docks = olb.tabs, olb.docks
    views = tabs.trends, tabs.timeline, tabs.suspects, tabs.compare, docks.requests, docks.events
    for digit, view in enumerate((*views, docks.statistics, docks.studies, docks.details), 1):
        olb.press(f"Ctrl+{digit}")
        focused = QApplication.focusWidget()
        assert view.isVisible() and (view is focused or view.isAncestorOf(focused)), digit


def test_tab_and_space_reach_show_me(olb):
    olb.press("Ctrl+1")
    for _ in range(4):
        if not olb.tabs.trends.cards.answers[0].show_me.hasFocus():
            olb.press("Tab")
    olb.press("Space")
    before = olb.focus.view
    olb.press("W")

    assert olb.tabs.current_name == "Timeline" and olb.focus.selection.request is not None
    assert olb.focus.view[0] > before[0]


def test_the_list_of_shortcuts_is_whole_and_no_key_has_two_meanings(user):
    user.press("F1")

    listed = words(user.dialog())
    keys = [one.toString() for action in user.window.findChildren(QAction) for one in action.shortcuts()]
    assert {"Ctrl+G", "W"} <= set(keys) and len(keys) == len(set(keys))
    assert [key for key in keys if key not in listed] == []
    assert all(gesture in listed for gesture, _ in MOUSE_HELP)
    for menu in user.window.commands.menus.values():
        letters = [
            letter.lower() for action in menu.actions() for letter in re.findall("&(.)", action.text())
        ]
        assert len(letters) == len(set(letters)), menu.title()


def test_the_theme_changes_with_a_study_open(olb):
    place = olb.window.centralWidget().geometry()
    for choice, colours, other in ("Dark", DARK, LIGHT), ("Light", LIGHT, DARK):
        olb.choose("View", "Theme", choice)
        for tab in "Timeline", "Trends":
            olb.tab(tab)
            assert coloured(olb.window, colours.surface).mean() > 0.1
            assert coloured(olb.window, other.surface).mean() < 0.005
            assert coloured(olb.window, other.window).mean() < 0.005
        assert olb.window.centralWidget().geometry() == place


def test_every_tab_fits_a_small_screen(olb, known):
    olb.open(known("olb-baseline"))
    olb.tabs.compare.views.setCurrentIndex(1)
    for tab in "Compare", "Trends", "Timeline", "Suspects":
        olb.tab(tab)
        least = olb.window.minimumSizeHint()
        assert least.width() <= 1366 / 1.25 and least.height() <= 680 / 1.25, tab
