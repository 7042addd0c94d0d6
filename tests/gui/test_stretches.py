"""Any two stretches of time can be held against each other."""

import pytest
from PySide6.QtCore import QUrl

from bperf_gui.behaviour.flames.tree import ROOT
from bperf_gui.gui.details.stretches import FORGET, TO_FLAME
from bperf_gui.support.units import milliseconds


def select_level(user, load):
    """Returns its mean latency."""
    run = next(run for run in user.library.analysis.runs if run.load == load)
    user.focus.show_level(run.index)
    user.focus.amend(range=(run.start_ns, run.end_ns))
    return run.latency.mean


def test_a_range_is_held_against_the_baseline_in_details_and_in_the_flame_graph(olb):
    details, flame = olb.docks.details, olb.tabs.flame
    olb.tab("Timeline")
    before = select_level(olb, 1)
    olb.press("B")
    after = select_level(olb, 8)
    olb.wait_until(lambda: not details.busy)
    said = details.text.toPlainText()
    assert f"{milliseconds(before)} → {milliseconds(after)}" in said
    assert said.partition("time moved")[2].split()[1] == "futex"

    details.text.anchorClicked.emit(QUrl(TO_FLAME.target))
    olb.wait_until(lambda: not flame.busy)
    graph = flame.shown.layout.flame
    assert (graph.total_before[ROOT] / 1e6, graph.total[ROOT] / 1e6) == pytest.approx((before, after))

    details.text.anchorClicked.emit(QUrl(FORGET.target))
    olb.wait_until(lambda: not flame.busy)
    assert olb.focus.baseline is None and flame.shown is None


def test_the_baseline_stays_with_its_study(olb, known):
    select_level(olb, 1)
    olb.focus.keep_baseline()
    kept = olb.focus.baseline
    olb.open(known("olb-baseline"))
    assert olb.focus.baseline is None
    olb.library.show(olb.library.studies[0])
    assert olb.focus.baseline == kept
