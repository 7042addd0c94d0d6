"""Process, rule, loads, thresholds and symbols: changed in the window, and saved when asked."""

import shutil
import tomllib
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from bperf_gui.support.thresholds.settable import Thresholds
from tests.gui.user import words

ENTER = Qt.Key.Key_Return
STORED = '# Before the fix\nname = "shop"\nowner = "me"\n\n[recording]\ntracer = "lttng"\n'


@pytest.fixture
def folder(sample, tmp_path):
    return shutil.copytree(sample("olb"), tmp_path / "study", ignore=shutil.ignore_patterns("load-[28]"))


def test_a_rule_is_chosen_from_the_list(olb):
    rule = olb.window.commands.choosers.rule
    olb.choose("Analysis", "Request rule")
    olb.wait_until(rule.view().isVisible)
    olb.press("Up")
    olb.press("Return")
    olb.settle()

    assert (olb.library.analysis.request_rule, rule.currentText()) == ("connect", "connect → close")
    assert olb.docks.requests.table.model().rowCount() == 0 and not olb.library.analysis.detected


def test_a_wrong_process_is_a_message_and_changes_nothing(olb):
    process, before = olb.window.commands.choosers.process, olb.library.analysis

    olb.type(process, "nobody", ENTER)
    olb.settle()

    assert "nobody" in olb.messages[0] and olb.library.analysis is before
    assert process.currentText() == "subject"


def test_a_study_with_ambiguous_names_opens_once_its_loads_are_given(user, sample, tmp_path):
    for name, load in ("a-3-10", 1), ("a-7-40", 8):
        shutil.copytree(sample("olb") / f"load-{load}", tmp_path / "study" / name)
    user.open(tmp_path / "study")
    assert "could be 3 or 10" in user.messages[0] and not user.library.studies

    user.push("Give the loads…")
    dialog = user.dialog()
    user.type(dialog.edits["a-3-10"], "1")
    user.type(dialog.edits["a-7-40"], "8", ENTER)
    user.settle()

    assert [(level.load, level.requests) for level in user.library.analysis.levels] == [(1, 4), (8, 32)]


def test_thresholds_show_their_reasons_and_change_the_verdict(olb):
    olb.press("Ctrl+T")
    dialog = olb.dialog()
    assert "Two points lie on any line" in words(dialog)
    for name, wrong, why in ("blame_share", "2", "at most 1"), ("blame_share", "half", "must be a number"):
        olb.type(dialog.edits[name], wrong, ENTER)
        assert why in dialog.error.text()
    olb.push("Restore defaults")

    olb.type(dialog.edits["response_growth"], "50", ENTER)
    olb.settle()

    assert olb.library.analysis.thresholds == Thresholds(response_growth=50)
    assert "No limit found" in words(olb.tabs.trends)


def test_changes_are_merged_into_study_toml_only_when_asked(user, folder, tmp_path):
    (file := folder / "study.toml").write_text(STORED)
    (symbols := tmp_path / "nm.txt").write_text("00000000005062a0 0000000000000028 b bridge\n")
    user.open(folder)
    user.press("Ctrl+L")
    dialog = user.dialog()
    user.type(dialog.edits["load-16"], "0", ENTER)
    assert "load-16 must be a whole number" in dialog.error.text()
    user.type(dialog.edits["load-16"], "20", ENTER)
    user.settle()
    user.press("Ctrl+T")
    user.type(user.dialog().edits["pause_ms"], "35", ENTER)
    user.settle()
    user.choose("Analysis", "Symbols")
    user.give_file(symbols)
    assert file.read_text() == STORED and "bridge" in words(user.tabs.trends)

    user.press("Ctrl+S")

    assert file.read_text().startswith("# Before the fix\n")
    assert tomllib.loads(file.read_text()) == tomllib.loads(STORED) | {
        "format": 1,
        "process": "subject",
        "requests": "thread",
        "symbols": "../nm.txt",
        "loads": {"load-1": 1, "load-4": 4, "load-16": 20},
        "thresholds": {"pause_ms": 35},
    }
    file.write_text(file.read_text().replace('"shop"', '"store"'))
    user.press("F5")
    user.settle()
    assert user.names == ["store"]
    user.press("Ctrl+W")
    user.open(folder)
    assert (user.load, user.library.analysis.thresholds.pause_ms) == (20, 35)


def test_nothing_is_saved_into_a_trace_or_a_sample(olb, folder, sample, tmp_path):
    olb.press("Ctrl+S")
    archive = shutil.make_archive(tmp_path / "packed", "zip", folder, "load-1")
    for path in archive, folder / "load-4/kernel", folder / "load-4":
        olb.open(path)
        olb.press("Ctrl+S")

    assert "bundled sample" in olb.messages[0] and "never writes into a trace" in olb.messages[1]
    assert [*folder.rglob("study.toml"), *sample("olb").rglob("study.toml")] == [folder / "study.toml"]


def test_suspects_get_their_names_from_a_chosen_file_and_lead_to_a_request(
    user, without_symbols, costly_symbols
):
    user.open(without_symbols)
    user.tab("Suspects")
    view = user.tabs.suspects.view
    user.push("Choose symbols…")
    user.give_file(costly_symbols)

    assert not user.tabs.suspects.unnamed.isVisible()
    assert view.current.name == "check_access"
    user.click_point(view.plot, 1, 0)
    assert user.tabs.current_name == "Timeline" and user.focus.selection.request is not None


def test_saving_reverts_no_edit_that_was_made_meanwhile(user, folder):
    text = 'format = 1\nprocess = "subject"\nrequests = "thread"\n'
    text += "loads = [1, 4, 16] # ab\n[thresholds]\npause_ms = 30\n"
    (file := folder / "study.toml").write_text(text)
    user.open(folder)
    user.press("Ctrl+L")
    user.type(user.dialog().edits["load-16"], "20", ENTER)
    user.settle()
    file.write_text(text := text.replace("subject", "other").replace("30", "50"))

    user.press("Ctrl+S")

    assert file.read_text() == text.replace("16", "20")


def test_the_chooser_lists_services_with_their_containers_and_studies_the_one_chosen(user):
    user.open(Path(__file__).parents[1] / "inference/data/pods-one-throttled.tar.xz")
    chooser, throttled = user.window.commands.choosers.process, user.library.analysis.container
    services = [chooser.itemText(row) for row in (1, 2)]
    assert all(
        service.startswith("gunicorn in ") and service.endswith(" on port 8000") for service in services
    )

    user.type(chooser, next(service for service in services if throttled not in service), ENTER)
    user.settle()

    assert user.library.analysis.container not in (throttled, None)
    assert not user.library.analysis.finding("execution-serialization").resources
