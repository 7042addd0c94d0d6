"""Reports and pictures from the window."""

import csv
import json
import re
import shutil
import xml.etree.ElementTree as ET

import pytest
from PySide6.QtGui import QContextMenuEvent, QImage
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.dialogs.cover import CoverDialog
from bperf_gui.gui.widgets.theme import LIGHT
from bperf_gui.report.palette import SERIES


def svg_words(file):
    return " ".join(one.text or "" for one in ET.parse(file).iter("{http://www.w3.org/2000/svg}text"))


def test_levels_findings_and_trace_events(olb, tmp_path):
    olb.press("Alt+Up")
    for entry, name in ("Levels as CSV", "levels"), ("Findings", "findings"), ("This level", "level.json"):
        olb.choose("File", "Export as", entry)
        olb.give_file(tmp_path / name)

    rows = csv.DictReader((tmp_path / "levels.csv").read_text().splitlines())
    assert [row["load"] for row in rows] == ["1", "2", "4", "8", "16"]
    assert json.loads((tmp_path / "findings.json").read_text())["indicators"][0]["verdict"] == "detected"
    events = json.loads((tmp_path / "level.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "request" for event in events) == 32


def test_each_view_is_saved_as_png_and_svg(olb, tmp_path):
    olb.push("Show me")
    for tab, entry, text in (
        ("Trends", "Of this tab", "Fix"),
        ("Timeline", "Of this tab", "Critical path"),
        ("Suspects", "Of this tab", "clock_nanosleep"),
        ("Suspects", "Of the table", "Response"),
        ("Suspects", "Of the details", "Request"),
    ):
        olb.tab(tab)
        for suffix in "png", "svg":
            olb.choose("File", "Save picture", entry)
            olb.give_file(tmp_path / f"{text}.{suffix}")
        assert QImage(str(tmp_path / f"{text}.png")).width() > 200
        assert text in svg_words(tmp_path / f"{text}.svg")
    assert QImage(str(tmp_path / "Fix.png")).height() > olb.window.height()


def test_one_plot_is_saved_from_its_menu(olb, tmp_path):
    canvas = olb.tabs.trends.cards.chapter("execution-serialization").plots[1].canvas.viewport()
    olb.tabs.trends.ensureWidgetVisible(canvas)
    middle = canvas.rect().center()
    QApplication.sendEvent(
        canvas, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, middle, canvas.mapToGlobal(middle))
    )
    olb.pick(QApplication.activePopupWidget(), "Save a picture of this plot")
    olb.give_file(tmp_path / "plot.svg")

    assert "ceiling" in svg_words(tmp_path / "plot.svg") and "Fix" not in svg_words(tmp_path / "plot.svg")
    # The measured line is in pixels, where every program draws it equally wide.
    groups = ET.parse(tmp_path / "plot.svg").iter("{http://www.w3.org/2000/svg}g")
    line = next(one for one in groups if one.get("stroke") == SERIES[0] and len(one))
    start = re.match(r"M?([\d.]+),([\d.]+)", line[0].get("d") or line[0].get("points")).groups()
    place = olb.tabs.trends.cards.chapter("execution-serialization").plots[1].place_of(0, 0)
    assert line.get("transform") == "matrix(1,0,0,1,0,0)" and list(map(float, start)) == pytest.approx(
        [place.x(), place.y()], abs=1
    )
    picture = ET.parse(tmp_path / "plot.svg")
    clips = {f"url(#{one.get('id')})": one[0].get("d") for one in picture.iterfind(".//{*}clipPath")}
    grids = [one for one in picture.iterfind(".//{*}g[@clip-path]") if one[0].get("stroke") == LIGHT.grid]
    lefts_and_rights = [re.findall(r"([\d.]+),", clips[one.get("clip-path")]) for one in grids]
    assert len(grids) == 2 and all(max(map(float, xs)) > 0.9 * canvas.width() for xs in lefts_and_rights)


def test_nothing_is_written_among_a_trace_s_files(user, sample, tmp_path):
    trace = shutil.copytree(sample("olb") / "load-1", tmp_path / "trace")
    user.open(trace)
    before = sorted(trace.rglob("*"))

    for keys, name in ("Ctrl+E", "report.pdf"), ("Ctrl+Shift+S", "view.png"):
        user.press(keys)
        user.give_file(trace / "kernel" / name)
        assert name in user.messages[-1]

    assert sorted(trace.rglob("*")) == before


def test_no_thread_of_the_window_draws_the_pdf(olb, tmp_path, monkeypatch):
    """One that made QObjects could deadlock with the window's own."""
    monkeypatch.setattr("bperf_gui.report.pdf.pages.render", None)
    olb.press("Ctrl+E")
    olb.give_file(report := tmp_path / "report.pdf")
    assert olb.messages == [] and report.read_bytes().startswith(b"%PDF")


def test_the_web_page_and_markdown_carry_the_title_and_the_notes(olb, tmp_path):
    olb.choose("File", "Report's title and notes")
    dialog = olb.window.findChild(CoverDialog)
    dialog.title.setText("Before the sale")
    dialog.notes.setPlainText("On staging")
    olb.click(dialog.ok_button)

    for entry, file in ("Web page", tmp_path / "a.html"), ("Markdown", tmp_path / "a.md"):
        olb.choose("File", "Export as", entry)
        olb.give_file(file)
        assert all(said in file.read_text() for said in ("Before the sale", "On staging", "One-Lane Bridge"))
    assert olb.messages == []
