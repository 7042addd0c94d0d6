"""A gate passes only where it could have failed, and what a study.toml changes is said."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bperf_gui.gates.gate import Gate
from tests.results.summaries import ab_summary


@pytest.fixture
def healthy(sample, tmp_path):
    """It has no malloc events, and its runs are too short to show ageing."""
    return shutil.copytree(sample("olb-baseline"), tmp_path / "study")


def levels(study):
    return sorted(study.glob("load-*"), key=lambda level: int(level.name.removeprefix("load-")))


def status(bperf, study, *options):
    done = bperf("analyze", study, "--fail-on", *options)
    assert ("the gate cannot judge" in done.err) == (done.status == 2)
    return done.status


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("any", 0),
        ("execution-serialization", 0),
        ("allocation-churn", 2),
        ("any,ramp", 2),
        ("any --requests connect", 2),
    ],
)
def test_an_indicator_that_was_asked_for_must_have_a_verdict(bperf, sample, options, expected):
    assert status(bperf, sample("olb-baseline"), *options.split()) == expected


def test_a_finding_fails_the_gate_though_another_indicator_cannot_tell(bperf, sample):
    assert status(bperf, sample("olb"), "allocation-churn,execution-serialization") == 1


@pytest.mark.parametrize(("place", "expected"), [(1, 0), (-1, 2)])
def test_an_empty_level_counts_if_it_may_be_the_heaviest(bperf, healthy, place, expected):
    level = levels(healthy)[place]
    shutil.rmtree(level)
    level.mkdir()
    assert status(bperf, healthy, "any") == expected


def test_so_does_a_level_that_study_toml_lists_in_vain(bperf, healthy):
    listed = [level.name for level in levels(healthy)] + ["load-64"]
    (healthy / "study.toml").write_text("[loads]\n" + "".join(f"{name} = {name[5:]}\n" for name in listed))
    assert status(bperf, healthy, "any") == 2


def test_and_an_archive_that_is_cut_between_two_levels(bperf, healthy, tmp_path):
    names = [level.name for level in levels(healthy)]
    archive = tmp_path / "study.tar"
    subprocess.run(["tar", "-cf", archive, "-C", healthy, *names], check=True)
    content = archive.read_bytes()
    archive.write_bytes(content[: content.index(f"{names[-1]}/".encode()) + 100])
    assert status(bperf, archive, "any") == 2


def test_a_threshold_that_study_toml_changes_is_said_in_text_and_on_page_one(bperf, healthy, tmp_path):
    (healthy / "study.toml").write_text("[thresholds]\nresponse_growth = 100\nmin_levels = 3\n")

    done = bperf("analyze", healthy, "--pdf", pdf := tmp_path / "report.pdf")

    page = subprocess.check_output(["pdftotext", "-l", "1", pdf, "-"], text=True)
    for said in done.out, done.err, page:
        assert "response_growth = 100" in said and "min_levels" not in said


def judged(bperf, *arguments):
    done = bperf(*arguments, "--json")
    gate = json.loads(done.out)["gate"]
    assert done.status == {"passed": 0, "failed": 1, "cannot-judge": 2}[gate["outcome"]]
    return gate


def outcomes(bperf, study, budgets):
    gate = judged(bperf, "analyze", study, *(f"--budget={budget}" for budget in budgets))
    return {check["name"]: check["outcome"] for check in gate["checks"]}


def test_budgets_pass_only_where_they_could_have_failed(bperf, sample):
    """One lock is held for 40 ms, and no statuses were recorded."""
    expected = {
        "p50 <= 60 ms at 1": "passed",
        "median<=0.06s": "failed",
        "throughput >= 15/s": "passed",
        "throughput > 30 at load 4": "failed",
        "p99.9 <= 1 ms": "failed",
        "p99.9 <= 10 s": "cannot-judge",
        "mean <= 10 s at 3": "cannot-judge",
        "mean <= 10 s for /cart": "cannot-judge",
        "failures <= 1%": "cannot-judge",
    }
    assert outcomes(bperf, sample("olb"), expected) == expected


def test_a_level_that_lost_its_events_keeps_no_budget(bperf, sample):
    assert set(outcomes(bperf, sample("lossy"), ["mean < 99 s", "throughput > 0"]).values()) == {
        "cannot-judge"
    }


def test_an_endpoints_budget_has_the_figure_that_the_report_gives(bperf, sample):
    study = sample("containers-call-in-transaction")
    budgets = ["--budget=p95 <= 1 s at 8 for GET /inside", "--budget=failures = 0 for /inside"]
    report = bperf("analyze", study, *budgets, "--json").json
    latency, failures = report["gate"]["checks"]
    assert latency["value"] == pytest.approx(report["levels"][-1]["latency_p95_ms"])
    assert (failures["outcome"], failures["value"]) == ("passed", 0)


def test_the_load_testers_failures_count(bperf, healthy):
    requests = bperf("analyze", healthy, "--json").json["levels"][-1]["requests"]
    (healthy / "results").mkdir()
    (healthy / "results/load-16.txt").write_text(ab_summary(requests, 1, failed=requests // 2))
    expected = {"failures <= 40% at 16": "failed", "failures <= 60% at 16": "passed"}
    assert outcomes(bperf, healthy, expected) == expected


@pytest.mark.parametrize(
    "flag",
    ["p95 <= 50", "p95 >= 50ms", "p100 < 1s", "p95 < 1,5ms", "failures < 0.01", "speed < 3", "p95 < 1s at x"],
)
def test_an_unclear_budget_is_refused(bperf, sample, flag):
    assert flag in bperf("analyze", sample("olb"), "--budget", flag).refusal


def test_a_stored_gate_applies_and_all_that_the_file_decides_is_said(bperf, healthy, tmp_path):
    (healthy / "study.toml").write_text(
        'process = "subject"\nloads = [1, 2, 4, 9, 16]\n'
        '[gate]\nbudgets = ["mean < 1 ms"]\nskip_loads = [16]\n'
    )
    gate = judged(bperf, "analyze", healthy)
    assert gate["outcome"] == "failed" and "16" not in gate["checks"][0]["detail"]
    for said in "1 budget", "skip_loads = [16]", "process = subject", "load 9 for load-8":
        assert said in " ".join(gate["notes"])

    (own := tmp_path / "gate.toml").write_text('[gate]\nbudgets = "mean < 1 s at 16"\n')
    assert judged(bperf, "analyze", healthy, "--gate", own)["outcome"] == "passed"


@pytest.mark.parametrize(
    "text", ["", "[gate]\nbudget = 1", "[gate]\nmax_slowdown = 1.2", "[gate]\nskip_loads = 1"]
)
def test_a_gate_that_asks_nothing_clear_does_not_pass(bperf, sample, tmp_path, text):
    (file := tmp_path / "gate.toml").write_text(text)
    assert str(file) in bperf("analyze", sample("olb-baseline"), "--gate", file).refusal


def test_junit_has_a_case_for_each_check(bperf, sample, tmp_path):
    budgets = [f"--budget={text}" for text in ("mean < 9 s", "mean < 1 ms", "mean < 1 s for <\x01&>")]
    done = bperf("analyze", sample("olb"), *budgets, "--junit", file := tmp_path / "junit.xml")
    suite = ElementTree.parse(file).find("testsuite")
    assert (done.status, *map(suite.get, ("tests", "failures", "errors"))) == (1, "3", "1", "1")
    assert [case[0].tag for case in suite.iter("testcase")] == ["system-out", "failure", "error"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--max-slowdown 10%", "failed"),
        ("--max-slowdown 900%", "passed"),
        ("--max-slowdown 10% --skip-loads 4", "passed"),
    ],
)
def test_a_team_says_how_much_slower_is_a_regression(bperf, sample, tmp_path, options, expected):
    for side, heavy in ("before", "load-2"), ("after", "load-4"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "load-1").symlink_to(sample("olb") / "load-1")
        (tmp_path / side / "load-4").symlink_to(sample("olb") / heavy)
    gate = judged(bperf, "compare", tmp_path / "before", tmp_path / "after", *options.split())
    assert gate["outcome"] == expected


def test_the_manuals_gate_is_understood(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/gates.md").read_text()
    (file := tmp_path / "gate.toml").write_text(manual.split("```toml")[1].split("```")[0])
    gate = Gate().with_file(file)
    assert [budget.limit for budget in gate.budgets] == [50, 200, 300, 0.001]
    assert (gate.budgets[1].endpoint, gate.max_slowdown, gate.skip_loads) == ("POST /orders", 0.1, {1})
