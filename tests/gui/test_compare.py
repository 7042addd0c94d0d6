"""Two studies side by side."""

import subprocess

import pytest

from bperf_gui.report.palette import SERIES
from tests.gui.user import coloured, share_asleep, words


@pytest.fixture
def comparing(olb, known):
    olb.choose("Analysis", "Compare")
    olb.push("Open another study…")
    olb.give_file(known("olb-baseline"))
    return olb


def test_the_summary_shows_what_the_fix_did_and_swapped_is_a_regression(comparing):
    view = comparing.tabs.compare
    said = words(view.summary)

    assert "Fixed: One-Lane Bridge" in said and "An improvement" in said
    assert "344 ms → 41.9 ms\n×0.122 (0.107 to 0.14)\n▼ faster" in said
    assert "at load 16" in said and "062a0\n302 ms\n0 ms\n−302 ms" in said
    assert all(
        coloured(view.summary.cards.chapter("levels").plots[0].canvas, colour).any() for colour in SERIES[:2]
    )

    comparing.push("Swap")
    comparing.settle()

    assert "A regression" in words(view.summary) and view.before.currentText() == "olb-baseline"


def test_a_point_opens_both_timelines_on_one_scale(comparing):
    view = comparing.tabs.compare

    comparing.click_point(view.summary.cards.chapter("levels").plots[0], 0, 3)
    comparing.settle()

    upper, lower = view.timelines.sides
    assert "Before: olb, load 8" in words(upper) and "After: olb-baseline, load 8" in words(lower)
    assert upper.y() < lower.y() and comparing.load == 16
    slow, fast = (share_asleep(side.timeline) for side in (upper, lower))
    assert slow > 0.5 and 0.05 < fast < slow / 3

    def widths():
        return [side.focus.view[1] - side.focus.view[0] for side in (upper, lower)]

    before = widths()
    lower.timeline.setFocus()
    comparing.press("W")
    assert widths()[0] == widths()[1] < before[0] == before[1]
    comparing.push("Same time scale")
    lower.timeline.setFocus()
    comparing.press("W")
    assert widths()[0] > widths()[1]


def test_the_pair_follows_a_third_study_but_can_be_chosen_without_it(comparing, sample):
    view = comparing.tabs.compare

    comparing.open(sample("olb") / "load-1")
    assert view.after.currentText() == "load-1"
    view.after.setFocus()
    comparing.press("Home")
    comparing.settle()

    assert (view.before.currentText(), view.after.currentText()) == ("olb-baseline", "olb")


def test_export_pdf_writes_the_comparison_and_closing_a_study_ends_it(comparing, tmp_path):
    comparing.press("Ctrl+E")
    comparing.give_file(report := tmp_path / "change.pdf")

    text = subprocess.run(["pdftotext", report, "-"], capture_output=True, text=True, check=True).stdout
    assert "Fixed: One-Lane Bridge" in " ".join(text.split()) and "olb-baseline" in text
    comparing.press("Ctrl+W")
    assert comparing.tabs.compare.open_button.isVisible()
