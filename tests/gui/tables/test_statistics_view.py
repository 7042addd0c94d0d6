import numpy as np
import pytest
from PySide6.QtCore import Qt

from bperf_gui.gui.tables.measures import MEASURES
from bperf_gui.gui.tables.statistics import StatisticsView
from bperf_gui.support.units import duration
from bperf_gui.tables.state import WHOLE, State


def turn_to(user, topic):
    tabs = user.panel.topics
    user.qtbot.mouseClick(
        tabs, Qt.MouseButton.LeftButton, pos=tabs.tabRect(list(MEASURES).index(topic)).center()
    )
    user.wait()


def test_cpu_time_is_that_within_the_selected_range(show, tmp_path):
    user = show(StatisticsView)
    request = user.behaviour.requests[20]
    start, end = int(request["start"]) + 12_345, int(request["end"]) - 12_345
    user.focus.amend(range=(end, start))
    user.qtbot.mouseClick(user.panel.only_program, Qt.MouseButton.LeftButton)
    user.wait()
    expected = {}
    for span in user.trace.spans.rows:
        if span["state"] == State.RUNNING and (time := min(span["end"], end) - max(span["start"], start)) > 0:
            tid = user.trace.threads["tid"][span["thread"]]
            expected[tid] = expected.get(tid, 0) + time
    assert {int(row["tid"]): int(row["running_ns"]) for row in user.export(tmp_path / "a.csv")} == expected
    assert user.panel.status.text().startswith("Wrote")


def test_threads_are_linked_both_ways(show):
    user = show(StatisticsView)
    user.click(2)
    assert [user.trace.thread_label(user.focus.selection.thread)] == user.selected("Thread")
    thread = int(user.behaviour.requests["thread"][50])
    user.focus.amend(thread=thread)
    assert user.selected("Thread") == [user.trace.thread_label(thread)]


def test_a_system_call_has_a_histogram_and_leads_to_its_slowest(show):
    user = show(StatisticsView)
    turn_to(user, "System calls")
    calls, at = user.trace.calls.rows, user.column("System call").index("clock_nanosleep")
    sleeps = calls[
        (calls["name"] == user.trace.call_names.index("clock_nanosleep"))
        & user.behaviour.members[calls["thread"]]
    ]
    sleeps = sleeps[sleeps["flags"] & WHOLE == WHOLE]
    slowest = sleeps[np.argmax(sleeps["end"] - sleeps["start"])]
    user.click(at)
    assert user.selected("Calls") == [str(len(sleeps))]
    assert user.selected("Max") == [duration(int(slowest["end"] - slowest["start"]))]
    assert (user.focus.selection.thread, user.focus.selection.cursor) == (slowest["thread"], slowest["start"])
    bars = user.panel.histogram.bars.opts
    assert user.panel.histogram.isVisible()
    assert sum(bars["height"]) == len(sleeps)
    left = bars["x0"][np.argmax(bars["height"])]
    assert 2**left < 40e6 < 2 ** (left + 1), "the program sleeps for 40 ms"


def test_the_blamed_lock_comes_first_with_its_holders(show, analysed):
    user, blamed = show(StatisticsView), analysed("olb")[1].detected[0].resources[0].name
    turn_to(user, "Locks")
    user.click(0)
    assert user.selected("Lock") == [f"futex {blamed}"]
    assert user.selected("Held by")[0].startswith("subject ")
    assert user.focus.selection.lock == int(blamed, 16)


def test_allocations_and_connections(show):
    user = show(StatisticsView, "eda")
    turn_to(user, "Allocations")
    assert dict(zip(user.column("Size up to"), user.column("Bytes"), strict=True))["4,096 B"] == "51.2 MB"
    turn_to(user, "Connections")
    accepted = [
        at for at, name in enumerate(user.column("Connection")) if name.startswith(("accepted", "from "))
    ]
    assert [user.column("Sent")[at] for at in accepted] == ["8.19 kB"] * 64
    user.click(accepted[5])
    assert user.focus.selection.thread in user.behaviour.requests["thread"]


def test_it_follows_the_selected_request(show):
    user = show(StatisticsView)
    whole = len(user.column("Thread"))
    user.focus.select_request(0)
    assert len(user.column("Thread")) < whole
    assert user.panel.status.text().startswith("During request 1:")


@pytest.mark.parametrize("name", ["eda", "lossy", "three-lanes-ftrace-text"])
def test_every_topic_has_sortable_rows_or_says_why_not(show, name, qtmodeltester):
    user = show(StatisticsView, name)
    assert ("events were lost" in user.panel.status.text()) == (name == "lossy")
    for stretch in None, (user.trace.start_ns, user.trace.start_ns):
        user.focus.amend(range=stretch)
        for topic in MEASURES:
            turn_to(user, topic)
            table = user.panel.table
            qtmodeltester.check(table.model())
            assert table.sheet.size or table.sheet.why_empty.startswith(("This trace has no", "No"))
            for title in user.titles():
                before = user.column(title)
                user.sort_by(title)
                assert sorted(user.column(title)) == sorted(before)
            assert "Failed" not in user.panel.status.text()
