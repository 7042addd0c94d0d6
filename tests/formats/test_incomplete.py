"""A trace that lacks a file."""

import shutil

import pytest


@pytest.mark.parametrize(
    ("lacking", "keeps_index"), [("kernel_0", True), ("kernel_0", False), ("kernel_1", True)]
)
def test_a_missing_stream_file_is_named(bperf, sample, tmp_path, lacking, keeps_index):
    kernel = shutil.copytree(sample("olb") / "load-1", tmp_path / "load-1") / "kernel"
    (kernel / "index").mkdir(exist_ok=True)
    (kernel / "index" / f"{lacking}.idx").touch()
    if not keeps_index:
        shutil.rmtree(kernel / "index")
    (kernel / lacking).unlink()
    assert f"{lacking} is missing" in bperf("info", kernel, "--json").json["warnings"][0]


def test_missing_files_do_not_turn_a_gate_green(bperf, sample, tmp_path):
    study = shutil.copytree(sample("olb"), tmp_path / "olb")
    (study / "load-16/kernel/kernel_0").unlink()
    assert bperf("analyze", study, "--fail-on", "execution-serialization").status == 1
    for file in study.glob("*/kernel/kernel_0"):
        file.unlink()
    outcome = bperf("analyze", study, "--fail-on", "execution-serialization")
    assert outcome.status == 2
    assert "the gate cannot judge" in outcome.err
