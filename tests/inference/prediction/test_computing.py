"""Studies of benchmarks/predictions at 1, 2 and 4 clients, against what 8 clients then measured."""

import subprocess
from pathlib import Path

import pytest

import bperf_gui


@pytest.mark.parametrize(
    ("study", "latency_ms"),
    [("python-two-workers", 38.0), ("node-with-pauses", 23.9), ("python-quota", 338.1)],
)
def test_a_load_that_was_left_out(tmp_path, study, latency_ms):
    subprocess.run(
        ["tar", "-xf", Path(__file__).with_name("computing.tar.xz"), "-C", tmp_path, study], check=True
    )
    with bperf_gui.analyze(tmp_path / study) as analysis:
        prediction = analysis.model().predict(8)
    assert prediction["load_is"] == "clients"
    assert prediction["latency_ms"] == pytest.approx(latency_ms, rel=0.12)
