"""The controls under a bridge's finding, and the predicted gain in a comparison."""

import pytest

from tests.gui.user import words


def opened(user, study):
    user.open(study)
    card = user.tabs.trends.predictions
    assert card.body.isHidden() and card.controls is None
    card.header.click()
    user.wait_until(lambda: not card.is_building)
    user.settle()
    return card


def predicted_at_the_top(card):
    measured, predicted = card.plots[0].plot.series
    (band,) = card.plots[0].plot.bands
    assert measured.y[-1] == pytest.approx(566, rel=0.02)
    assert band.low[-1] < predicted.y[-1] < band.high[-1]
    return predicted.x[-1], predicted.y[-1]


def test_each_control_redraws_the_predicted_curve_beside_the_measured_one(user, known):
    card = opened(user, known("java-two-limits"))
    controls = card.controls
    assert "The next limit is the 3 workers in java" in card.text.text()
    assert predicted_at_the_top(card) == (8, pytest.approx(415, rel=0.1))

    controls.resource.setCurrentText("the workers in java")
    controls.lanes.setValue(12)
    user.settle()
    assert card.text.text().startswith("With 12 workers in java, load 8")
    assert predicted_at_the_top(card) == (8, pytest.approx(566, rel=0.05))

    controls.resource.setCurrentText("the lock in java")
    for percent in range(95, 45, -5):
        controls.hold.setValue(percent)
    controls.load.setValue(16)
    controls.cpus.setValue(4)
    controls.target.setValue(400)
    user.settle()
    assert card.text.text().startswith("With 4 CPUs and half the hold of the lock in java, load 16")
    assert "keeps the mean latency within 400 ms is 9" in card.text.text()
    assert predicted_at_the_top(card) == (16, pytest.approx(700, rel=0.1))
    assert "6 workers in java" in words(card)


def test_a_comparison_holds_the_real_gain_against_the_predicted_one(user, known):
    user.open(known("java-two-limits"))
    user.open(known("java-two-limits-fixed"))
    user.tab("Compare")
    user.settle()
    assert "With no queue for the lock in java" in words(user.tabs.compare.summary)
    assert "of the predicted one" in words(user.tabs.compare.summary)


def test_a_study_with_no_bridge_offers_no_fix(user, known):
    user.open(known("olb-baseline"))
    assert user.tabs.trends.predictions is None
