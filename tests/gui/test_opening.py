"""Opening, cancelling and closing studies."""

import contextlib
import gc
import threading
import weakref
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.model import loading
from bperf_gui.gui.model.samples import DEMO, caption_of, samples
from bperf_gui.study.study import Options, Study
from bperf_gui.support.compiled import compilation_listeners
from tests.gui.user import coloured, words


@pytest.fixture
def held(monkeypatch):
    """Holds a study's analysis, once its levels have been read, until it is set or cancelled."""
    gate, analyse = threading.Event(), Study.analyse

    def slowly(study, progress, on_run):
        analysis = analyse(study, progress, on_run)
        while not gate.wait(0.01):
            progress.check()
        return analysis

    monkeypatch.setattr(Study, "analyse", slowly)
    return gate


def test_the_welcome_page_opens_a_sample(user):
    assert user.window.welcome.isVisible() and not user.window.commands.export_pdf.isEnabled()
    assert set(user.window.welcome.tiles) == {caption_of(name).title for name in {*samples(), *DEMO}}

    user.click(user.window.welcome.tiles["One lock"])
    user.settle()

    assert "One-Lane Bridge on futex 0x5062a0, from load 2" in words(user.tabs.trends)
    assert user.window.windowTitle() == "One lock – B-Perf"


def test_a_folder_is_opened_by_dialog_and_is_recent_at_the_next_start(make_user, known):
    user = make_user()
    user.press("Ctrl+O")
    user.give_file(known("olb-baseline"))
    assert user.names == ["olb-baseline"]
    user.window.close()

    user = make_user()
    assert "Recent" in words(user.window.welcome)
    user.choose("File", "Open recent", "olb-baseline")
    user.settle()

    assert user.library.current.paths == [known("olb-baseline")]


def test_an_archive_is_opened_by_dialog(user):
    user.push("Open files or an archive…")
    user.give_file(samples()["olb-baseline"])

    assert "No limit found" in words(user.tabs.trends)


def test_dropped_levels_make_one_study_and_are_never_moved(user, sample):
    action = user.drop(*(sample("olb") / f"load-{load}" for load in (1, 4, 16)))
    user.settle()

    assert action == Qt.DropAction.CopyAction
    assert [level.load for level in user.library.analysis.levels] == [1, 4, 16]


def test_each_open_study_keeps_its_place(user, known):
    user.open(known("olb"), known("olb-baseline"))
    first, second = user.library.studies
    user.click_in_studies(first, 1)
    user.click_row(user.docks.requests.table, 2)
    user.click_in_studies(second)
    user.click_in_studies(second, 3)
    assert (user.load, user.focus.selection.request) == (8, None)

    user.click_in_studies(first)

    assert (user.load, user.focus.selection.request) == (2, 2)
    user.open(known("olb-baseline"))
    assert user.library.studies == [first, second] and user.library.current is second


@pytest.mark.parametrize("name", ["notes.txt", "empty", "missing", "<b>&.txt"])
def test_a_path_that_is_no_trace_gets_one_message(user, tmp_path, name):
    (tmp_path / "empty").mkdir()
    if name.endswith(".txt"):
        (tmp_path / name).write_text("Dear diary\n")

    user.open(tmp_path / name)

    (message,) = user.messages
    assert str(tmp_path / name) in message and "bug" not in message
    assert user.window.welcome.isVisible() and user.window.settings.recent() == []
    user.push("Dismiss")
    assert not user.window.messages.isVisible()


def test_a_failure_in_the_worker_leaves_the_other_studies_open(olb, sample, monkeypatch, capsys):
    monkeypatch.setattr(loading, "function_namer", lambda *_: 1 / 0)

    olb.open(sample("olb-baseline"))

    (message,) = olb.messages
    assert message.startswith("olb-baseline: ") and "ZeroDivisionError" in message
    assert olb.names == ["olb"] and "One-Lane Bridge" in words(olb.tabs.trends)
    assert "Traceback" in capsys.readouterr().err


def test_the_first_level_can_be_explored_while_the_rest_is_analysed(user, sample, held):
    user.drop(sample("olb"))
    user.wait_until(lambda: "is ready: the Timeline tab shows it" in words(user.tabs.trends))
    user.click_row(user.docks.requests.table, 1)
    load = user.load
    assert (user.tabs.current_name, user.library.analysis) == ("Timeline", None)

    held.set()
    user.settle()

    assert (user.tabs.current_name, user.load, user.focus.selection.request) == ("Timeline", load, 1)
    assert len(user.focus.levels) == 5


def test_compilation_is_explained(user, sample, monkeypatch):
    def compiling(_study, progress, _on_run):
        for listener in compilation_listeners:
            listener("decode")
        while True:
            threading.Event().wait(0.01)
            progress.check()

    monkeypatch.setattr(Study, "analyse", compiling)
    user.drop(sample("olb"))

    user.wait_until(lambda: "That happens once" in words(user.tabs.trends))
    assert user.window.activity.isVisible()


@pytest.mark.parametrize("how", ["page", "status bar", "Ctrl+W"])
def test_cancelling_is_clean_and_the_study_opens_afterwards(user, sample, held, how):
    user.drop(trace := sample("olb") / "load-2")
    user.wait_until(lambda: user.focus.level)

    if how == "Ctrl+W":
        user.press(how)
    else:
        user.push("Cancel", user.tabs.trends if how == "page" else user.window.activity)
    user.settle()

    assert (user.names, user.messages, user.focus.level) == ([], [], None)
    assert user.window.welcome.isVisible() and not user.window.activity.isVisible()
    held.set()
    user.open(trace)
    assert user.library.analysis.levels[0].requests == 8


def test_quitting_during_the_demo_stops_all_work(user, held):
    user.library.open_samples(DEMO, Options())
    user.wait_until(lambda: user.focus.level)
    assert (user.library.current.name, len(user.window.jobs.running)) == (caption_of(DEMO[0]).title, 1)

    user.press("Ctrl+Q")

    assert not user.window.isVisible() and not user.window.jobs.running and user.names == []


def open_descriptors():
    """How many lead to each file, or to each kind of thing that has no path."""
    targets = Counter()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets[str(link.readlink()).partition(":[")[0]] += 1
    return targets


def test_a_closed_study_leaves_nothing_behind(user, sample):
    def open_use_and_close():
        user.open(sample("olb"), sample("olb-baseline"))
        user.click(user.tabs.trends.cards.answers[0].show_me)
        user.tab("Suspects")
        user.tab("Compare")
        user.tabs.compare.views.setCurrentIndex(1)
        readings = [study.reading for study in user.library.studies]
        held = [weakref.ref(level.trace) for one in readings for level in one.levels.values()]
        held += [weakref.ref(one.analysis) for one in readings]
        del readings
        user.press("Ctrl+W")
        user.press("Ctrl+W")
        user.settle()
        gc.collect()
        assert [one() for one in held if one()] == []
        lasting = [one for one in user.window.findChildren(QObject) if not one.inherits("QAbstractAnimation")]
        return len(QApplication.allWidgets()), len(lasting)

    objects, descriptors = open_use_and_close(), open_descriptors()

    assert open_use_and_close() == objects
    # Descriptors of earlier tests may close at any time, so only those that are added count.
    user.wait_until(lambda: not open_descriptors() - descriptors)


def test_levels_with_lost_events_are_marked(user, sample):
    user.open(sample("lossy"))
    study = user.library.current
    run = next(run for run in study.analysis.runs if run.has_gaps)
    user.click_in_studies(study, run.index)

    lost = f"{run.lost_events:,} events lost"
    tree = user.docks.studies
    row = tree.visualItemRect(tree.item(study, run.index))
    assert coloured(tree.viewport(), user.window.theme.colours.alarm, 40)[row.top() : row.bottom()].any()
    assert lost in tree.item(study, run.index).toolTip(0)
    assert lost in user.window.place.text() and lost in words(user.tabs.trends)
