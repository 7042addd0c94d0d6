import functools
import threading

import pytest
from PySide6.QtCore import Qt

from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.tables import events
from bperf_gui.gui.tables.events import EventsTable
from bperf_gui.support.progress import Progress

Key = Qt.Key


@functools.cache
def decoded(trace):
    """(name, thread, fields) of each event, one by one, to check the column-wise queries against."""
    return [
        (trace.types[event["type"]].name, trace.thread_label(int(event["thread"])), trace.event_fields(event))
        for event in trace.events
    ]


@pytest.fixture
def user(show, open_levels):
    user, lightest = show(EventsTable), open_levels("olb")[0]
    user.focus.show_level(lightest.run.index)
    user.trace, user.behaviour = lightest.trace, lightest.behaviour
    user.wait()
    return user


def shown_rows(user):
    return list(user.panel.table.sheet_model.rows)


def test_it_lists_every_event_with_every_field(user, qtmodeltester):
    assert user.column("Event") == [name for name, _, _ in decoded(user.trace)]
    for text, (_, _, fields) in zip(user.column("Fields"), decoded(user.trace), strict=True):
        assert all(f"{name}=" in text or f"{name}." in text for name in fields)
    qtmodeltester.check(user.panel.table.model())


@pytest.mark.parametrize(
    ("box", "typed", "passes"),
    [
        ("name", "sched_w*", lambda name, _, __: name.startswith("sched_w")),
        ("name", "FORK, sched_switch", lambda name, _, __: "fork" in name or name == "sched_switch"),
        ("thread", "subject", lambda _, thread, __: thread.startswith("subject ")),
        ("thread", "0", lambda _, thread, __: thread == "idle"),
        ("field", "ret < 0", lambda _, __, fields: fields.get("ret", 0) < 0),
        ("field", "ret>=0x10 ret!=832", lambda _, __, f: f.get("ret", 0) >= 16 and f["ret"] != 832),
        ("field", "next_comm=subject", lambda _, __, fields: fields.get("next_comm") == "subject"),
        ("field", "filename=*.so*", lambda _, __, fields: ".so" in fields.get("filename", "")),
    ],
)
def test_filters(user, box, typed, passes):
    user.enter(getattr(user.panel, f"{box}_filter"), typed)
    expected = [row for row, event in enumerate(decoded(user.trace)) if passes(*event)]
    assert shown_rows(user) == expected != []
    assert user.panel.status.text() == f"{len(expected):,} of 3,903 events"


def test_a_filter_applies_after_a_pause_in_typing(user, qtbot):
    qtbot.keyClicks(user.panel.name_filter, "sched_switch")
    qtbot.waitUntil(lambda: len(shown_rows(user)) < 3903, timeout=120_000)
    assert set(user.column("Event")) == {"sched_switch"}


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("rett=1", "Try ret"),
        ("ret", "is not a condition"),
        ("ret>x", "whole number"),
        ("comm='a", "not closed"),
    ],
)
def test_a_bad_filter_says_why_and_can_be_mended(user, typed, why):
    user.enter(user.panel.field_filter, typed)
    assert shown_rows(user) == []
    assert why in user.panel.table.sheet.why_empty
    user.enter(user.panel.field_filter, "")
    assert len(shown_rows(user)) == 3903


def test_search_goes_forwards_backwards_and_round_the_end(user, qtbot):
    hits = [row for row, (_, _, fields) in enumerate(decoded(user.trace)) if "libc.so" in str(fields)]
    user.enter(user.panel.search_box, "LIBC.so")
    assert user.focus.selection.event == hits[0]
    user.press(Key.Key_Return, Qt.KeyboardModifier.ShiftModifier, user.panel.search_box)
    assert user.focus.selection.event == hits[-1] != hits[0]
    qtbot.mouseClick(user.panel.next_button, Qt.MouseButton.LeftButton)
    assert "libc.so" in user.selected("Fields")[0]
    assert user.focus.selection.event == hits[0]
    user.enter(user.panel.search_box, "no such text")
    assert user.panel.status.text() == "No event has “no such text”."


def test_search_finds_a_number(user):
    first = next(row for row, (_, _, fields) in enumerate(decoded(user.trace)) if -2 in fields.values())
    user.enter(user.panel.search_box, "-2")
    assert user.focus.selection.event <= first
    assert "-2" in user.selected("Fields")[0]


@pytest.mark.parametrize("text", ["LIBC.so", "ld.so.cache", "4096", "-100", "524288", "987654321", "zzz"])
def test_a_search_of_the_bytes_finds_what_decoding_every_field_does(user, monkeypatch, text):
    def search():
        everything = range(len(user.trace.events))
        return [events.find(user.trace, everything, 40, step, text, Progress()) for step in (1, -1)]

    quick = search()
    assert user.trace.sightings(text, None, Progress()) is not None
    monkeypatch.setattr(user.trace, "sightings", lambda *_: None)
    assert quick == search()


def test_a_long_search_can_be_cancelled(user, qtbot, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(events, "find", lambda *_: released.wait(60) and 7)
    qtbot.keyClicks(user.panel.search_box, "x\r")
    assert user.panel.cancel_button.isVisible()
    qtbot.mouseClick(user.panel.cancel_button, Qt.MouseButton.LeftButton)
    released.set()
    user.panel.shutdown()
    qtbot.wait(1)
    assert (user.panel.status.text(), user.focus.selection.event) == ("Cancelled.", None)
    assert not user.panel.cancel_button.isVisible()


def test_it_is_linked_both_ways(user):
    user.enter(user.panel.name_filter, "sched_switch")
    rows, times = shown_rows(user), user.trace.events["time"]
    user.click(20)
    assert (user.focus.selection.event, user.focus.selection.cursor) == (rows[20], times[rows[20]])
    user.press(Key.Key_Down)
    assert user.focus.selection.event == rows[21]
    user.focus.amend(event=None, cursor=int(times[rows[-9]]) - 1)
    assert user.selected("Time") == [exact_time(user.trace, times[rows[-9]])]
    user.enter(user.panel.name_filter, "")
    user.focus.select_request(2)
    assert user.selected("Time") == [exact_time(user.trace, user.behaviour.requests["start"][2])]


def test_sorting_and_export_hold_to_the_filter(user, tmp_path):
    user.enter(user.panel.name_filter, "sched_*")
    user.sort_by("Event")
    names = sorted(name for name, _, _ in decoded(user.trace) if name.startswith("sched_"))
    assert user.column("Event") == names
    rows = user.export(tmp_path / "events.csv")
    assert [row["event"] for row in rows] == names
    assert int(rows[0]["time_ns"]) == user.trace.events["time"][shown_rows(user)[0]]


def test_a_text_trace_is_filtered_alike(show):
    user = show(EventsTable, "three-lanes-ftrace-text")
    user.enter(user.panel.field_filter, "next_comm=subj*")
    assert set(user.column("Event")) == {"sched_switch"}
    assert all("next_comm=subject" in text for text in user.column("Fields"))
