"""`analyze --fail-on` passes only where it could have failed, and changed thresholds are said."""

import shutil
import subprocess

import pytest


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
