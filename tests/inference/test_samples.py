"""Real recordings of programs whose behaviour is known."""

import pytest

import bperf_gui
from tests.simulator import detected, indicator

SERIAL = "execution-serialization"
CLIENT = {"process": "subject", "requests": "connect"}


@pytest.mark.parametrize(
    ("name", "kind", "resource", "lanes", "knee"),
    [
        ("olb", "futex", "0x5062a0", 1, 2),
        ("olb-perf-script", "futex", "0x5062a0", 1, 2),
        ("olb-perf-data", "futex", "0x5062a0", 1, 2),
        ("three-lanes", "futex", "0x506280", 3, 6),
        ("three-lanes-ftrace-text", "futex", "0x506280", 3, 6),
        ("few-workers", "thread", "the pool of workers", 3, 6),
        ("cpu-bound", "cpu", "the CPUs", 2, 4),
    ],
)
def test_a_bridge_is_found_with_no_flag(sample, name, kind, resource, lanes, knee):
    analysis = bperf_gui.analyze(sample(name))
    found = indicator(analysis, SERIAL)
    assert (analysis.process, detected(analysis)) == ("subject", [SERIAL])
    assert [found["resources"][0][key] for key in ("kind", "name", "lanes")] == [kind, resource, lanes]
    assert found["knee_load"] == knee


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("eda", {}, {"allocation-churn"}),
        ("est", CLIENT, {"small-message-overhead", "messaging-preemption"}),
        ("fragmentation-text", {}, {"fragmentation-pressure"}),
        ("leak", {}, {"memory-leak"}),
        ("ramp", {}, {"ramp"}),
        ("hiccups", {}, {"hiccups"}),
        ("polling", {}, {"polling"}),
        ("chatty", {}, {"chatty-round-trips"}),
        ("keep-alive", {}, set()),
    ],
)
def test_each_other_antipattern_is_found_alone(sample, name, options, expected):
    """These programs also fill the two CPUs that they were recorded on, so they may serialize as well."""
    assert set(detected(bperf_gui.analyze(sample(name), **options))) - {SERIAL} == expected


@pytest.mark.parametrize(
    ("name", "options"),
    [("olb-baseline", {}), ("eda-baseline", {}), ("est-baseline", CLIENT), ("handoff", {})],
)
def test_a_healthy_program_gets_a_clean_bill(sample, name, options):
    analysis = bperf_gui.analyze(sample(name), **options)
    assert (detected(analysis), analysis.verdicts[SERIAL]) == ([], "not-detected")


@pytest.mark.parametrize(
    ("name", "process", "rule"),
    [("olb", "subject", "thread"), ("chatty", "subject", "accept"), ("keep-alive", "memcached", "message")],
)
def test_the_program_and_its_rule_are_chosen(sample, name, process, rule):
    analysis = bperf_gui.analyze(sample(name))
    assert (analysis.process, analysis.request_rule) == (process, rule)


def test_the_projections_match_what_the_programs_do(sample):
    """eda makes 200 blocks of 4,000 bytes for a request, and est uploads 32 kB in sends of 100 bytes."""
    memory = bperf_gui.analyze(sample("eda")).to_dict()["levels"][-1]
    assert 200 <= memory["memory"]["allocations"]["p50"] <= 210
    assert memory["memory"]["allocation_bytes"]["p50"] == 4000
    assert memory["totals"]["address_reuse"] > 0.9
    assert memory["execution"]["residency_ms"].keys() == {"0", "1"}
    messaging = bperf_gui.analyze(sample("est"), **CLIENT).to_dict()["levels"][-1]
    assert (messaging["messaging"]["sends"]["p99"], messaging["messaging"]["payload_bytes"]["p50"]) == (
        320,
        100,
    )
    assert messaging["totals"]["small_message_ratio"] == 1
    assert messaging["memory"]["allocations"] is None


def test_a_lossy_level_is_marked_and_larger_buffers_are_advised(sample):
    analysis = bperf_gui.analyze(sample("lossy"), **CLIENT)
    assert (
        analysis.levels()["lost_events"][0] == bperf_gui.open_trace(sample("lossy")).info()["lost_events"] > 0
    )
    assert "not-detected" not in analysis.verdicts.values()
    assert any("larger buffers" in warning for warning in analysis.warnings)


def test_both_readers_give_the_same_requests(sample):
    ours, theirs = (
        bperf_gui.open_trace(sample("eda") / "load-1", reader=reader, cache=False).requests()
        for reader in ("compiled", "babeltrace2")
    )
    assert len(ours) == 4
    assert ours.equals(theirs)


def test_a_servers_analysis_points_to_the_client_that_sends_half_empty_trucks(sample):
    analysis = bperf_gui.analyze(sample("est"), process="sink", requests="accept")
    assert analysis.verdicts["small-message-overhead"] == "not-detected"
    assert analysis.warnings[-1].startswith("Another program, subject, makes runs of small sends.")


def test_the_demos_first_study_gets_a_prediction_though_one_client_finishes_alone(sample):
    fixed = bperf_gui.analyze(sample("containers-call-in-transaction")).model().predict(8, fix=True)
    assert fixed["latency_ms"] == pytest.approx(43, rel=0.2)


def test_a_doubt_about_the_blame_at_a_light_load_is_no_warning(sample):
    analysis = bperf_gui.analyze(sample("olb"))
    raised = {counter["name"] for counter in analysis.to_dict()["levels"][1]["counters"] if counter["raised"]}
    assert "unseen-holds" in raised and not any("unseen-holds" in warning for warning in analysis.warnings)
