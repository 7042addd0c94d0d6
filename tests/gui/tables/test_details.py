import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from bperf_gui.gui.details.view import DetailsPanel
from bperf_gui.gui.widgets.theme import DARK
from bperf_gui.support.units import duration
from bperf_gui.tables.state import Cause, Wait


@pytest.fixture
def details(show):
    return lambda name="olb": show(DetailsPanel, name, (250, 700))


def text(user):
    user.wait()
    return " ".join(user.panel.text.toPlainText().split())


def click_on(user, words):
    browser = user.panel.text
    cursor = QTextCursor(browser.document())
    cursor.setPosition(browser.document().find(words).selectionStart() + 2)
    user.qtbot.mouseClick(
        browser.viewport(), Qt.MouseButton.LeftButton, pos=browser.cursorRect(cursor).center()
    )


def a_wait_for_the_lock(user):
    spans = user.trace.spans.rows
    return int(np.flatnonzero((spans["wait"] == Wait.FUTEX) & (spans["waker"] >= 0))[5])


def test_with_nothing_selected_it_describes_the_level(details):
    user = details()
    assert text(user).startswith("Load 16")
    assert "Response time 344 ms" in text(user)
    user.focus.clear()
    assert text(user) == "No trace is open yet."


def test_a_request_shows_where_its_time_went(details):
    user = details()
    user.focus.select_request(2)
    request = user.behaviour.requests[2]
    assert text(user).startswith(
        f"Request 3: {duration(int(user.behaviour.latencies[2]))} From start to end."
    )
    assert f"{duration(int(request['lock_wait']))} · 49% held by subject 346" in text(user)
    assert "timer 80.2 ms · 97%" in text(user)
    assert "Its allocations were not recorded." in text(user)


def test_a_request_shows_its_memory_and_messages(details):
    user = details("eda")
    user.focus.select_request(30)
    assert "Allocations 200 · 800 kB" in text(user)
    assert "Sends 1 · 8.19 kB" in text(user)


def test_a_thread_on_the_path_is_a_link(details):
    user = details()
    user.focus.select_request(2)
    user.wait()
    own = user.trace.thread_label(user.focus.selection.thread)
    user.focus.amend(thread=None)
    click_on(user, own)
    assert user.trace.thread_label(user.focus.selection.thread) == own
    assert user.focus.selection.request == 2


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_one_step_goes_from_a_wait_to_whoever_ended_it(details, by_keyboard):
    user = details()
    row = a_wait_for_the_lock(user)
    wait = user.trace.spans.rows[row]
    user.focus.select_span(row)
    assert f"Go to {user.trace.thread_label(wait['waker'])}, which ended it" in text(user)
    if by_keyboard:
        user.panel.text.setFocus()
        user.press(Qt.Key.Key_Tab, widget=user.panel.text)
        user.press(Qt.Key.Key_Return, widget=user.panel.text)
    else:
        click_on(user, "Go to")
    assert (user.focus.selection.thread, user.focus.selection.cursor) == (wait["waker"], wait["end"])
    assert text(user).startswith("Running")


def test_a_sleep_has_no_waker_to_go_to(details):
    user = details()
    spans = user.trace.spans.rows
    user.focus.select_span(int(np.flatnonzero((spans["cause"] == Cause.TIMER) & (spans["waker"] < 0))[0]))
    assert "Ended by a timer" in text(user)
    assert "Go to" not in text(user)


def test_an_event_and_a_range(details):
    user = details()
    names = [kind.name for kind in user.trace.types]
    row = int(np.flatnonzero(user.trace.events["type"] == names.index("sched_switch"))[9])
    user.focus.select_event(row)
    for field, value in user.trace.event_fields(user.trace.events[row]).items():
        assert f"{field} {value}" in text(user)
    user.focus.amend(range=(user.trace.start_ns, user.trace.end_ns))
    assert "Events 12,090 Requests under way 64 Requests ended 64 Their mean latency 344 ms" in text(user)


def test_markup_in_a_name_stays_text(details, rename_threads):
    rename_threads("<img src=x>&lt;")
    user = details()
    user.focus.select_request(2)
    user.focus.select_span(a_wait_for_the_lock(user))
    for place in "Go to", "held by", "Thread":
        assert f"{place} <img src=x>&lt; " in text(user)
    assert "<img" not in user.panel.text.toHtml()


def test_a_long_name_wraps_within_the_panel(details, rename_threads):
    rename_threads("W" * 80)
    user = details()
    user.focus.select_request(2)
    user.wait()
    assert user.panel.text.document().size().width() <= user.panel.text.viewport().width()


def test_it_takes_the_themes_colours(details):
    user = details()
    user.panel.theme.set_colours(DARK)
    assert DARK.muted in user.panel.text.toHtml()
