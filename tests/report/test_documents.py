"""What a report says, whatever its form."""

import dataclasses

import pytest

from bperf_gui.inference.comparison.studies import compare_analyses
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.inference.levels import trends
from bperf_gui.report.content.comparison import comparison_document
from bperf_gui.report.content.study import study_document
from bperf_gui.report.document import Tone
from bperf_gui.report.findings.topics import TOPICS, words_of
from bperf_gui.support.units import milliseconds, percent


def sections(chapters):
    return {section.id: section for chapter in chapters for section in chapter.sections}


def test_an_answer_is_the_findings_fields_with_the_predicted_gain(analysed):
    analysis, document = analysed("olb")
    (answer,), finding = document.answers, analysis.detected[0]
    facts, said = dict(answer.facts), words_of(analysis, finding)

    assert (answer.tone, answer.id, answer.title) == (Tone.ALARM, finding.id, said.what)
    assert list(facts) == ["Cost", "Why", "Fix", "Gain", "Not seen"]
    assert (facts["Why"], facts["Fix"]) == (said.why, said.remedy)
    assert "--stacks" in facts["Not seen"] and "--names" not in facts["Not seen"]
    assert [check.id for check in document.checks] == [other.id for other in analysis.findings[1:]]
    assert {"gain", "suspects", "flame", "method"} <= {chapter.id for chapter in document.appendix}


@pytest.mark.parametrize("study", ["olb", "three-tiers-hot-row"])
def test_the_wait_has_one_value_in_the_answer_the_chart_and_the_tables(analysed, study):
    analysis, document = analysed(study)
    wait, whole = document.chart.parts[-1].values[-1], sum(part.values[-1] for part in document.chart.parts)
    tables = sections([*document.evidence, *document.appendix])
    cost = words_of(analysis, analysis.detected[0]).cost

    assert milliseconds(wait) in cost and milliseconds(whole) in cost
    assert [milliseconds(wait), percent(wait / whole)] in [row[1:] for row in tables["time"].table.rows]
    assert milliseconds(wait) in [row[-1] for row in tables["resources"].table.rows]
    assert tables["levels"].table.rows[-1][2] == milliseconds(whole)


def test_a_finding_about_memory_leads_with_its_own_plot_and_has_no_path(analysed):
    analysis, document = analysed("eda")
    finding = analysis.detected[0]

    assert document.chart == words_of(analysis, finding).plots[0]
    assert finding.example not in [
        shown.example for shown in sections(document.evidence)["requests"].requests
    ]


def test_only_a_study_that_could_show_a_limit_gets_a_clean_bill(analysed):
    healthy, single, lossy = (analysed(name)[1] for name in ("olb-baseline", "costly-function", "lossy"))

    assert healthy.answers[0].tone == Tone.GOOD and not healthy.cautions
    assert single.answers[0].tone != Tone.GOOD and "Suspect" in dict(single.answers[0].facts)
    assert lossy.answers[0].tone == Tone.MUTED and lossy.cautions and lossy.lossy_loads
    assert {check.verdict for check in lossy.checks} == {Verdict.CANNOT_TELL}


def test_every_finding_is_answered_and_the_later_ones_evidence_is_in_the_appendix(analysed, monkeypatch):
    analysis = analysed("olb")[0]
    bridge = analysis.findings[0]
    for letter in "abc":
        monkeypatch.setitem(TOPICS, letter, TOPICS[bridge.id])
    many = [bridge, *(dataclasses.replace(bridge, id=letter) for letter in "abc")]

    document = study_document(dataclasses.replace(analysis, findings=many))

    assert [answer.id for answer in document.answers] == [finding.id for finding in many]
    assert [chapter.id for chapter in document.evidence] == [bridge.id, "a", "levels"]
    assert [bool(chapter.sections[0].plots) for chapter in document.appendix[:4]] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("before", "after", "tone", "kind"),
    [
        ("olb", "olb-baseline", Tone.GOOD, "An improvement"),
        ("olb-baseline", "olb", Tone.ALARM, "A regression"),
        ("olb", "olb", Tone.MUTED, "No change beyond noise"),
        ("olb", "lossy", Tone.MUTED, "No load in common"),
    ],
)
def test_a_comparison_begins_with_its_outcome(analysed, before, after, tone, kind):
    document = comparison_document(compare_analyses(analysed(before)[0], analysed(after)[0]))

    assert document.answers[0][:2] == (tone, kind)
    assert bool(document.chart) == bool(document.evidence) == (after != "lossy")


def test_a_slowdown_that_is_allowed_is_not_called_noise(analysed):
    healthy, bridged = analysed("olb-baseline")[0], analysed("olb")[0]
    slower = compare_analyses(
        dataclasses.replace(healthy, findings=bridged.findings), bridged, with_prediction=False
    )

    (answer,) = comparison_document(dataclasses.replace(slower, max_slowdown=100.0)).answers

    assert answer.kind == "Slower, within what is allowed"


@pytest.mark.parametrize("study", ["olb", "eda", "est", "fragmentation-text"])
def test_a_document_fits_nothing_as_the_window_would_wait_for_statsmodels(analysed, monkeypatch, study):
    analysis = analysed(study)[0]
    monkeypatch.setattr(trends, "load_statsmodels", lambda: pytest.fail("a line was fitted"))

    assert study_document(analysis).answers[0].id == analysis.detected[0].id
