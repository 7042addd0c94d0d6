"""Opening, pairing, undoing a zoom, and a small screen."""

import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QListView, QTextBrowser

from bperf_gui.gui.details.page import DetailsSection, Fact, Page, as_html
from bperf_gui.gui.model import focus
from bperf_gui.gui.widgets.theme import LIGHT


@pytest.fixture
def asked(user, tmp_path, monkeypatch):
    """What the Open dialog, which starts in a folder with a file and a folder, asks the window to open."""
    (tmp_path / "place/study").mkdir(parents=True)
    (tmp_path / "place/perf.data").touch()
    user.window.settings.merge("folders", {"open": str(tmp_path / "place")})
    paths = []
    monkeypatch.setattr(user.window, "open", paths.append)
    return paths


def click_on(user, name):
    view = user.dialog().findChild(QListView, "listView")
    user.wait_until(lambda: view.model().rowCount(view.rootIndex()) == 2)
    rows = (view.model().index(at, 0, view.rootIndex()) for at in range(2))
    view.setFocus()
    user.click(view.viewport(), view.visualRect(next(row for row in rows if row.data() == name)).center())


@pytest.mark.parametrize("name", ["perf.data", "study"])
def test_open_takes_a_file_or_a_folder(user, asked, tmp_path, name):
    user.press("Ctrl+O")
    click_on(user, name)
    user.push("Open", user.dialog())
    assert asked == [[tmp_path / "place" / name]]


@pytest.mark.parametrize("keys", ["Ctrl+O", "Ctrl+Shift+O"])
def test_a_typed_path_opens_nothing_else(user, asked, tmp_path, keys):
    (file := tmp_path / "place/study/trace.dat").touch()
    user.press(keys)
    click_on(user, "study")
    user.type(user.dialog().findChild(QLineEdit, "fileNameEdit"), file, Qt.Key.Key_Return)
    assert asked == [[file]]


def test_compare_pairs_unrelated_studies_only_when_told_to(olb, sample, tmp_path):
    olb.open(shutil.copytree(sample("olb") / "load-1", tmp_path / "mail/load-1").parent)
    olb.tab("Compare")
    view = olb.tabs.compare
    assert view.comparison is None and "Choose both" in view.message.text()

    QTest.keyClick(view.after, Qt.Key.Key_Home)

    assert (view.comparison.before.name, view.comparison.after.name) == ("mail", "olb")


def test_show_me_folds_the_tracks_that_have_nothing_in_this_study(olb):
    olb.window.resize(1366, 1400)
    stack = olb.tabs.timeline.stack
    stack.show_only(["heap", "heap-calls", "fragmentation"])
    olb.push("Show me")
    olb.settle()
    assert stack.unfolded and not any(track.is_empty for track in stack.unfolded)


def test_a_run_of_zooms_is_undone_in_one_step_and_a_pan_in_another(olb, monkeypatch):
    monkeypatch.setattr(focus, "_GESTURE_PAUSE_S", 3600)
    olb.tab("Timeline")
    views = [olb.focus.view]
    for keys in "WWW", "DD":
        for key in keys:
            olb.press(key)
        views.append(olb.focus.view)
    assert len(set(views)) == 3

    olb.press("Ctrl+Z")
    assert olb.focus.view == views[1]
    olb.press("Alt+Left")
    assert olb.focus.view == views[0]
    olb.press("Alt+Right")
    assert olb.focus.view == views[1]


def test_each_thread_of_a_path_has_a_row_on_a_small_screen(olb):
    olb.push("Show me")
    olb.settle()
    path = olb.tabs.timeline.stack.tracks["path"]
    assert path.visibleRegion().boundingRect() == path.rect()
    assert len(path.route.members) == len(path.route.threads) > 5


def test_ten_threads_fit_on_a_small_screen(olb):
    olb.tab("Timeline")
    olb.settle()
    threads = olb.tabs.timeline.stack.tracks["threads"]
    assert olb.window.size().toTuple() == (1366, 768)
    assert (threads.visibleRegion().boundingRect().height() - threads.rows_top) // threads.row_px >= 10


def test_a_tracks_scroll_bar_is_painted_without_its_rows(olb, monkeypatch):
    olb.tab("Timeline")
    threads, drawn = olb.tabs.timeline.stack.tracks["threads"], []
    monkeypatch.setattr(threads, "draw", drawn.append)
    threads.repaint(threads.bar.geometry())
    assert drawn == []
    threads.repaint()
    assert len(drawn) == 1


def test_details_break_no_address(qtbot):
    qtbot.addWidget(text := QTextBrowser())
    text.resize(240, 300)
    text.show()
    facts = [Fact("futex 0xffff7f7a90001af0", "323 ms · 88% of it")]
    text.setHtml(as_html([Page("", "", [DetailsSection("", facts)])], LIGHT, text.fontMetrics(), 220))
    text.grab()
    found = text.document().find("0xffff7f7a90001af0")
    layout, start = found.block().layout(), found.selectionStart() - found.block().position()
    assert len({layout.lineForTextPosition(at).lineNumber() for at in (start, start + 17)}) == 1
